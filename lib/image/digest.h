/* SHA-256 digests as OCI images write them, of bytes or of a stream in passing. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>

#include "layer/stream.h"

#define DIGEST_PREFIX "sha256:"
enum {
    DIGEST_DIGITS = 2 * SHA256_DIGEST_SIZE
};

struct digest {
    /* In lower-case hexadecimal. Empty if unknown. */
    char hex[DIGEST_DIGITS + 1];
};

/* Whether `text` starts with the digits of a digest. */
bool digest_starts(const char *text);
/* Reads "sha256:DIGITS". */
bool digest_parse(const char *text, struct digest *digest);
struct digest digest_of(const void *bytes, size_t length);
/* Passes if nothing is expected. */
MUST_CHECK int digest_check(const struct digest *expected, const struct digest *found,
                            struct error *error);

struct digest_stream {
    struct stream stream;
    struct stream *source;
    struct sha256_ctx context;
};

struct digest_stream digest_stream_over(struct stream *source);
struct digest digest_stream_result(struct digest_stream *stream);
