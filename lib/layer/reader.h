/*
 * Reads an archive from a stream with libarchive, and is stricter than that: damage is an error,
 * one entry's headers are bounded, and data comes in order and within its entry's size.
 *
 * Names stay the bytes that they are only while the program is in the C locale.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>

#include "layer/stream.h"

enum reader_format {
    /* A tar archive with its end marker, which shows that nothing was cut off. */
    READ_TAR,
    /* One that may lack the marker and its last padding, or be empty, because a digest vouches for
     * it. */
    READ_LAX_TAR,
    READ_AR,
    /* One entry: the stream, decompressed if libarchive knows how. */
    READ_RAW,
};

struct reader {
    /* The current entry's data, if it has no holes. */
    struct stream data;
    struct archive_entry *entry;

    struct archive *archive;
    enum reader_format format;
    struct stream *source;
    bool source_failed;
    struct error source_error;
    int64_t supplied;
    /* Bytes pulled since this entry's headers began, or -1 outside them. */
    int64_t header_bytes;
    int64_t data_end;
    bool data_done;
};

/* The reader must not move afterwards, and needs reader_close even if this fails. */
MUST_CHECK int reader_open(struct reader *reader, enum reader_format format, struct stream *source,
                           struct error *error);
void reader_close(struct reader *reader);
#define AUTO_READER __attribute__((cleanup(reader_close)))

/* Gives 1 and sets reader->entry, which has a path; 0 at the end; or -1. */
MUST_CHECK int reader_next(struct reader *reader, struct error *error);
/* Gives the length of the entry's next piece of data, and where it belongs; 0 at its end; or -1. */
MUST_CHECK ssize_t reader_data(struct reader *reader, const void **bytes, uint64_t *offset,
                               struct error *error);
