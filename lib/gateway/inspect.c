#include "gateway/inspect.h"

#include <string.h>

#include "gateway/tls.h"

static const char version_mark[] = "http/";
enum {
    MARK_LENGTH = sizeof(version_mark) - 1,
    SWITCHING_PROTOCOLS = 101
};

bool port_needs_name(uint16_t port)
{
    return port == HTTP_PORT || port == 443;
}

/*
 * Looks for "HTTP/" in the first line, more leniently than any server would, so that no request
 * passes for another protocol. It can go on from where it stopped.
 */
static enum protocol scan_first_line(struct inspector *state, struct cursor *cursor)
{
    while (cursor->left > 0) {
        uint8_t byte = (uint8_t)cursor_be(cursor, 1);
        if (byte == '\0' || (byte == '\n' && state->line_begun))
            return PROTOCOL_OTHER;
        state->line_begun |= byte > ' ';
        uint8_t lower = byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
        if (lower == (uint8_t)version_mark[state->matched])
            state->matched++;
        else
            state->matched = lower == (uint8_t)version_mark[0];
        if (state->matched == MARK_LENGTH)
            return PROTOCOL_HTTP;
    }
    return PROTOCOL_UNKNOWN_YET;
}

enum protocol protocol_sniff(const void *bytes, size_t length)
{
    struct cursor record = cursor_over(bytes, length);
    uint64_t type = cursor_be(&record, 1);
    bool is_record = type >= TLS_CHANGE_CIPHER_SPEC && type <= TLS_APPLICATION_DATA;
    if (is_record && cursor_be(&record, 1) == TLS_MAJOR_VERSION)
        return PROTOCOL_TLS;
    struct cursor cursor = cursor_over(bytes, length);
    return scan_first_line(&(struct inspector){0}, &cursor);
}

static struct inspection outcome(enum parse result, uint64_t cleared)
{
    return (struct inspection){.reason = result == PARSE_BAD ? REASON_MALFORMED : REASON_RULE,
                               .cleared = result == PARSE_DONE ? cleared : 0};
}

static struct inspection check_name(const struct inspector *inspector, const char *name)
{
    struct inspection result = {.reason = REASON_RULE};
    if (inspector->host->has_address || str_equal(name, inspector->host->name))
        return result;
    result.reason = *name ? REASON_MISMATCH : REASON_NO_NAME;
    memcpy(result.claimed, name, strlen(name));
    return result;
}

static struct inspection inspect_hello(struct inspector *inspector, struct cursor bytes,
                                       enum inspect_stage next)
{
    struct tls_hello hello;
    enum parse parsed = tls_parse_hello(bytes.next, bytes.left, &hello);
    if (parsed != PARSE_DONE)
        return outcome(parsed, 0);
    struct inspection result = check_name(inspector, hello.name);
    result.cleared = hello.length;
    inspector->stage = next;
    return result;
}

/* Early data and a ChangeCipherSpec may come before the second hello. */
static struct inspection inspect_second_hello(struct inspector *inspector, struct cursor bytes)
{
    struct cursor record = bytes;
    uint64_t type = cursor_be(&record, 1);
    cursor_take(&record, 2);
    uint64_t size = cursor_be(&record, 2);
    if (type == TLS_HANDSHAKE)
        return inspect_hello(inspector, bytes, INSPECT_OPEN);
    return outcome(record.overrun ? PARSE_MORE : PARSE_DONE, bytes.left - record.left + size);
}

static struct inspection inspect_request(struct inspector *inspector, struct cursor bytes,
                                         struct text *head)
{
    struct http_request request;
    enum parse parsed = http_parse_request(bytes.next, bytes.left, &request);
    if (parsed != PARSE_DONE || request.connect)
        return outcome(parsed == PARSE_DONE ? PARSE_BAD : parsed, 0);
    struct inspection result = check_name(inspector, request.host.name);

    /* Only the reply to a first request can be found without following every response. */
    bool upgrade = request.websocket && !inspector->had_request && !request.chunked &&
                   request.content_length == 0;
    const struct http_rewrite rewrite = {
        .url_host = inspector->proxy_fields ? inspector->host : NULL,
        .fields = inspector->proxy_fields,
        .keep_upgrade = upgrade,
        .close = inspector->single_request && !upgrade,
    };
    http_write_request(&request, &rewrite, head);
    result.replaced = request.length;
    result.cleared = request.content_length;
    inspector->had_request = true;
    inspector->stage = request.chunked ? INSPECT_CHUNK_SIZE : INSPECT_REQUEST;
    if (upgrade)
        inspector->stage = INSPECT_UPGRADE_REPLY;
    return result;
}

static struct inspection inspect_chunk_part(struct inspector *inspector, struct cursor bytes)
{
    size_t used = 2;
    uint64_t size = 0;
    enum parse parsed;
    enum inspect_stage next;
    if (inspector->stage == INSPECT_CHUNK_SIZE) {
        parsed = http_parse_chunk_size(bytes.next, bytes.left, &used, &size);
        next = size > 0 ? INSPECT_CHUNK_END : INSPECT_TRAILER;
    } else if (inspector->stage == INSPECT_CHUNK_END) {
        parsed = http_parse_chunk_end(bytes.next, bytes.left);
        next = INSPECT_CHUNK_SIZE;
    } else {
        parsed = http_parse_trailer(bytes.next, bytes.left, &used);
        next = INSPECT_REQUEST;
    }
    if (parsed == PARSE_DONE)
        inspector->stage = next;
    return outcome(parsed, used + size);
}

/* Clears all the chunks that are there, or small ones would each cost several system calls. */
static struct inspection inspect_chunks(struct inspector *inspector, struct cursor bytes)
{
    struct inspection result = inspect_chunk_part(inspector, bytes);
    for (uint64_t last = result.cleared;
         last > 0 && last < bytes.left && inspector->stage != INSPECT_REQUEST;) {
        cursor_take(&bytes, last);
        /* A part that is bad clears nothing here, and is objected to when it comes first. */
        last = inspect_chunk_part(inspector, bytes).cleared;
        result.cleared += last;
    }
    return result;
}

/* The start of the line has gone out, so if it turns into a request, it is too late to check it. */
static struct inspection inspect_first_line(struct inspector *inspector, struct cursor bytes)
{
    size_t length = bytes.left;
    enum protocol protocol = scan_first_line(inspector, &bytes);
    if (protocol == PROTOCOL_OTHER)
        inspector->stage = INSPECT_OPEN;
    return outcome(protocol == PROTOCOL_HTTP ? PARSE_BAD : PARSE_DONE, length);
}

/* Whether the bytes begin as HTTP/2 without TLS does. No HTTP/1 server reads on after that. */
static enum parse find_preface(struct cursor bytes)
{
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    const size_t length = bytes.left < strlen(preface) ? bytes.left : strlen(preface);
    /* Fewer letters could be all that some other protocol has to say. */
    if (length < strlen("PRI *") || memcmp(bytes.next, preface, length) != 0)
        return PARSE_BAD;
    return length == strlen(preface) ? PARSE_DONE : PARSE_MORE;
}

static struct inspection inspect_first_bytes(struct inspector *inspector, struct cursor bytes,
                                             struct text *head)
{
    const bool strict = port_needs_name(inspector->host->port);
    const enum parse preface = strict ? PARSE_BAD : find_preface(bytes);
    if (preface != PARSE_BAD) {
        inspector->protocol = PROTOCOL_OTHER;
        inspector->stage = preface == PARSE_DONE ? INSPECT_OPEN : INSPECT_FIRST_BYTES;
        return outcome(preface, bytes.left);
    }
    inspector->protocol = protocol_sniff(bytes.next, bytes.left);
    if (inspector->protocol == PROTOCOL_TLS)
        return inspect_hello(inspector, bytes, INSPECT_TLS_REPLY);
    if (inspector->protocol == PROTOCOL_HTTP)
        return inspect_request(inspector, bytes, head);

    /* One byte alone may yet begin a TLS record. */
    bool may_be_record = bytes.left == 1 && bytes.next[0] >= TLS_CHANGE_CIPHER_SPEC &&
                         bytes.next[0] <= TLS_APPLICATION_DATA;
    if (inspector->protocol == PROTOCOL_UNKNOWN_YET && bytes.left < GREETING_SIZE &&
        (strict || !inspector->paused || may_be_record))
        return outcome(PARSE_MORE, 0);
    if (strict)
        return (struct inspection){.reason = REASON_NO_NAME};
    inspector->protocol = PROTOCOL_OTHER;
    inspector->stage = INSPECT_FIRST_LINE;
    return inspect_first_line(inspector, bytes);
}

struct inspection inspect(struct inspector *inspector, const void *bytes, size_t length,
                          struct text *head)
{
    struct cursor cursor = cursor_over(bytes, length);
    switch (inspector->stage) {
    case INSPECT_FIRST_BYTES:
        return inspect_first_bytes(inspector, cursor, head);
    case INSPECT_FIRST_LINE:
        return inspect_first_line(inspector, cursor);
    case INSPECT_REQUEST:
        return inspect_request(inspector, cursor, head);
    case INSPECT_CHUNK_SIZE:
    case INSPECT_CHUNK_END:
    case INSPECT_TRAILER:
        return inspect_chunks(inspector, cursor);
    case INSPECT_SECOND_HELLO:
        return inspect_second_hello(inspector, cursor);
    case INSPECT_OPEN:
        return outcome(PARSE_DONE, length);
    default:
        return outcome(PARSE_MORE, 0);
    }
}

bool inspect_awaits_reply(const struct inspector *inspector)
{
    return inspector->stage == INSPECT_TLS_REPLY || inspector->stage == INSPECT_UPGRADE_REPLY;
}

void inspect_reply(struct inspector *inspector, const void *bytes, size_t length)
{
    if (inspector->stage == INSPECT_TLS_REPLY) {
        bool retry;
        if (tls_parse_reply(bytes, length, &retry) != PARSE_MORE)
            inspector->stage = retry ? INSPECT_SECOND_HELLO : INSPECT_OPEN;
    } else if (inspector->stage == INSPECT_UPGRADE_REPLY) {
        struct http_response response;
        if (http_parse_response(bytes, length, &response) != PARSE_MORE)
            inspector->stage =
                response.status == SWITCHING_PROTOCOLS ? INSPECT_OPEN : INSPECT_REQUEST;
    }
}
