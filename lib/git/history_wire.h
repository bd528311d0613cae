/* What passes between history.c and cordon-history. Both are of one build, on one machine. */
#pragma once

#include "base/text.h"

#define HISTORY_PROGRAM "cordon-history"

enum {
    /* `number` is the file's mode. The answer's is 1, 0 or -1. */
    HISTORY_HOLDS = 1,
    /* The same. With a 1 come the offset of the entry's flags, and the index's new checksum. */
    HISTORY_OVERLOOK,
    /* `number` is the size of the checksum that ends the index. With a 1 comes the right one. */
    HISTORY_CHECKSUM,
    HISTORY_ANSWER,
};

enum {
    FIELD_COMMON_DIR,
    FIELD_NAME,
    FIELD_CONTENT,
    /* The tips, one to a line; or the index. */
    FIELD_SOURCE,
    FIELD_COUNT,

    /* In an answer. */
    FIELD_ERROR = 0,
    FIELD_OFFSET,
    FIELD_CHECKSUM,
};

enum {
    LARGEST_FIELD = 512 << 20,
    /* In the first byte of the flags of an entry of the index. */
    INDEX_ASSUME_UNCHANGED = 0x80,
};

struct history_message {
    int32_t kind;
    int32_t number;
    struct text fields[FIELD_COUNT];
};

void history_message_free(struct history_message *message);
#define AUTO_HISTORY_MESSAGE __attribute__((cleanup(history_message_free)))

/* Both set errno only. They wait until `deadline`, as now_ms counts, or for ever if that is 0. */
MUST_CHECK int history_send(int socket, const struct history_message *message, uint64_t deadline);
/* The end of the stream is EPIPE. */
MUST_CHECK int history_receive(int socket, struct history_message *message, uint64_t deadline);
/* Appends exactly `length` bytes to `text`. */
MUST_CHECK int history_receive_bytes(int socket, size_t length, struct text *text,
                                     uint64_t deadline);
/* Waits until poll(2) has one of the events. */
MUST_CHECK int history_await(int socket, short events, uint64_t deadline);
