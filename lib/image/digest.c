#include "image/digest.h"

#include <nettle/base16.h>
#include <string.h>

#include "base/nettle.h"

bool digest_starts(const char *text)
{
    return strspn(text, "0123456789abcdef") == DIGEST_DIGITS;
}

bool digest_parse(const char *text, struct digest *digest)
{
    const char *digits = str_after(text, DIGEST_PREFIX);
    if (digits == NULL || !digest_starts(digits) || digits[DIGEST_DIGITS] != '\0')
        return false;
    memcpy(digest->hex, digits, sizeof(digest->hex));
    return true;
}

int digest_check(const struct digest *expected, const struct digest *found, struct error *error)
{
    if (*expected->hex == '\0' || str_equal(expected->hex, found->hex))
        return 0;
    return fail(error, "wrong digest: expected " DIGEST_PREFIX "%s, found " DIGEST_PREFIX "%s",
                expected->hex, found->hex);
}

static ssize_t pull(struct stream *stream, const void **bytes, struct error *error)
{
    struct digest_stream *self = (struct digest_stream *)stream;
    ssize_t length = self->source->pull(self->source, bytes, error);
    if (length > 0)
        sha256_update(&self->context, (size_t)length, *bytes);
    return length;
}

struct digest_stream digest_stream_over(struct stream *source)
{
    struct digest_stream stream = {.stream = {pull}, .source = source};
    sha256_init(&stream.context);
    return stream;
}

struct digest digest_stream_result(struct digest_stream *stream)
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    NETTLE_DIGEST(sha256_digest, &stream->context, bytes);
    struct digest digest = {0};
    base16_encode_update(digest.hex, sizeof(bytes), bytes);
    return digest;
}

struct digest digest_of(const void *bytes, size_t length)
{
    struct digest_stream stream = digest_stream_over(NULL);
    sha256_update(&stream.context, length, bytes);
    return digest_stream_result(&stream);
}
