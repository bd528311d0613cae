#include "gateway/tls.h"

#include <string.h>

#include "base/cursor.h"

enum {
    CLIENT_HELLO = 1,
    MESSAGE_HEADER = 4,
    RECORD_HEADER = 5,
    LONGEST_RECORD = 16384,
    VERSION_SIZE = 2,
    RANDOM_SIZE = 32,
    EXTENSION_SERVER_NAME = 0,
};

/* A vector: its length in `size` bytes, and then its contents. */
static struct cursor vector(struct cursor *cursor, size_t size)
{
    return cursor_slice(cursor, cursor_be(cursor, size));
}

/* Servers disagree on which of two names counts, so there must be just one. */
static bool read_server_name(struct cursor extension, char name[HOST_NAME_SIZE])
{
    struct cursor list = vector(&extension, 2);
    uint64_t type = cursor_be(&list, 1);
    struct cursor host = vector(&list, 2);
    return *name == '\0' && type == 0 && !host.overrun && list.left == 0 && extension.left == 0 &&
           host_name_canonical(host.next, host.left, name);
}

static bool read_hello(struct cursor body, char name[HOST_NAME_SIZE])
{
    cursor_take(&body, VERSION_SIZE + RANDOM_SIZE);
    vector(&body, 1); /* session */
    vector(&body, 2); /* cipher suites */
    vector(&body, 1); /* compression methods */
    if (body.left == 0)
        return !body.overrun;

    struct cursor extensions = vector(&body, 2);
    while (extensions.left > 0) {
        uint64_t type = cursor_be(&extensions, 2);
        struct cursor extension = vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, name))
            return false;
    }
    return !extensions.overrun && body.left == 0;
}

enum parse tls_parse_hello(const void *bytes, size_t length, struct tls_hello *hello)
{
    const enum parse unfinished = length < GREETING_SIZE ? PARSE_MORE : PARSE_BAD;
    struct cursor records = cursor_over(bytes, length < GREETING_SIZE ? length : GREETING_SIZE);
    uint8_t joined[GREETING_SIZE];
    size_t gathered = 0;
    *hello = (struct tls_hello){0};

    for (;;) {
        uint64_t type = cursor_be(&records, 1);
        uint64_t version = cursor_be(&records, VERSION_SIZE);
        size_t size = cursor_be(&records, 2);
        if (records.overrun)
            return unfinished;
        if (type != TLS_HANDSHAKE || version >> 8 != TLS_MAJOR_VERSION || size == 0 ||
            size > LONGEST_RECORD)
            return PARSE_BAD;
        const uint8_t *fragment = cursor_take(&records, size);
        if (fragment == NULL)
            return unfinished;
        memcpy(joined + gathered, fragment, size);
        gathered += size;
        hello->length += RECORD_HEADER + size;

        struct cursor message = cursor_over(joined, gathered);
        if (cursor_be(&message, 1) != CLIENT_HELLO)
            return PARSE_BAD;
        struct cursor body = vector(&message, 3);
        /* A second message in the same record would reach the server unread. */
        if (!body.overrun)
            return message.left == 0 && read_hello(body, hello->name) ? PARSE_DONE : PARSE_BAD;
    }
}

enum parse tls_parse_reply(const void *bytes, size_t length, bool *retry)
{
    /* SHA-256 of "HelloRetryRequest", which takes the place of the random (RFC 8446, 4.1.3). */
    static const uint8_t marker[RANDOM_SIZE] = {0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11,
                                                0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
                                                0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e,
                                                0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c};
    struct cursor cursor = cursor_over(bytes, length);
    *retry = false;
    if (length > 0 && cursor_be(&cursor, 1) != TLS_HANDSHAKE)
        return PARSE_DONE;
    cursor_take(&cursor, RECORD_HEADER - 1 + MESSAGE_HEADER + VERSION_SIZE);
    const uint8_t *random = cursor_take(&cursor, RANDOM_SIZE);
    if (random == NULL)
        return PARSE_MORE;
    *retry = memcmp(random, marker, RANDOM_SIZE) == 0;
    return PARSE_DONE;
}
