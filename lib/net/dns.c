#include "net/dns.h"

#include <stdio.h>
#include <string.h>

#include "base/cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CLASS_IN = 1,
    HEADER_SIZE = 12,
    ANSWER_COUNT_OFFSET = 6,
    /* A pointer to the name in the question. */
    QUESTION_NAME = 0xc000 | HEADER_SIZE,
    RECORD_HEADER_SIZE = 12,
    LONGEST_LABEL = 63,
    LONGEST_NAME = 255,
};

/* The first name in a message has nothing to point back to, so compression is an error. */
static bool read_name(struct cursor *cursor, struct dns_query *query)
{
    char *out = query->name;
    size_t total = 1;
    for (size_t size; (size = cursor_be(cursor, 1)) != 0;) {
        const uint8_t *label = cursor_take(cursor, size);
        total += size + 1;
        if (label == NULL || size > LONGEST_LABEL || total > LONGEST_NAME)
            return false;
        if (out != query->name)
            *out++ = '.';
        for (size_t i = 0; i < size; i++) {
            if (label[i] > ' ' && label[i] < 0x7f && label[i] != '.' && label[i] != '\\')
                *out++ = (char)label[i];
            else
                out += snprintf(out, sizeof("\\255"), "\\%03u", label[i]);
        }
    }
    char canonical[HOST_NAME_SIZE];
    query->valid_name = host_name_canonical(query->name, (size_t)(out - query->name), canonical);
    if (query->valid_name)
        memcpy(query->name, canonical, strlen(canonical));
    return true;
}

bool dns_parse_query(const void *message, size_t length, struct dns_query *query)
{
    struct cursor cursor = cursor_over(message, length);
    *query = (struct dns_query){0};
    query->id = (uint16_t)cursor_be(&cursor, 2);
    query->flags = (uint16_t)cursor_be(&cursor, 2);
    uint64_t questions = cursor_be(&cursor, 2);
    cursor_take(&cursor, 6);
    if (cursor.overrun || (query->flags & FLAG_RESPONSE))
        return false;

    const uint8_t *question = cursor.next;
    bool whole = questions == 1 && read_name(&cursor, query);
    uint16_t type = (uint16_t)cursor_be(&cursor, 2);
    query->type = cursor_be(&cursor, 2) == CLASS_IN ? type : 0;
    if (query->flags & FLAG_OPCODE) {
        query->status = DNS_NOTIMP;
    } else if (!whole || cursor.overrun) {
        query->status = DNS_FORMERR;
    } else {
        query->question_length = (size_t)(cursor.next - question);
        memcpy(query->question, question, query->question_length);
    }
    return true;
}

static uint8_t *put(uint8_t *out, ip_address number, size_t size)
{
    ip_to_bytes(number, out, size);
    return out + size;
}

size_t dns_write_answer(const struct dns_query *query, const struct dns_answer *answer,
                        uint8_t message[DNS_MESSAGE_SIZE])
{
    unsigned flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                     (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | answer->status;
    uint8_t *out = put(message, query->id, 2);
    out = put(out, flags, 2);
    out = put(out, query->question_length != 0, 2);
    out = put(out, 0, 6);
    out = mempcpy(out, query->question, query->question_length);

    unsigned records = 0;
    for (size_t i = 0; i < answer->count && query->question_length != 0; i++) {
        bool v4 = ip_is_v4(answer->addresses[i]);
        size_t size = v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
        if (query->type != (v4 ? DNS_TYPE_A : DNS_TYPE_AAAA) ||
            (size_t)(out - message) + RECORD_HEADER_SIZE + size > DNS_MESSAGE_SIZE)
            continue;
        out = put(out, QUESTION_NAME, 2);
        out = put(out, query->type, 2);
        out = put(out, CLASS_IN, 2);
        out = put(out, answer->ttl, 4);
        out = put(out, size, 2);
        out = put(out, answer->addresses[i], size);
        records++;
    }
    put(message + ANSWER_COUNT_OFFSET, records, 2);
    return (size_t)(out - message);
}
