/* Bytes that are pulled a piece at a time. A kind of stream has this struct as its first member. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct stream {
    /* Gives the length of the next piece, which lasts until the next call; 0 at the end; or -1. */
    ssize_t (*pull)(struct stream *stream, const void **bytes, struct error *error);
};

struct file_stream {
    struct stream stream;
    int fd;
    uint8_t buffer[128 * 1024];
};

struct memory_stream {
    struct stream stream;
    const void *bytes;
    size_t length;
};

/* The caller frees the stream and closes the descriptor. */
struct file_stream *file_stream_new(int fd);
struct memory_stream memory_stream_over(const void *bytes, size_t length);

/* Appends the rest of a stream, which may have `limit` bytes at most. */
MUST_CHECK int stream_collect(struct stream *stream, size_t limit, struct text *contents,
                              struct error *error);
/* Discards the rest of a stream, which may have `limit` bytes at most. */
MUST_CHECK int stream_drain(struct stream *stream, uint64_t limit, struct error *error);
