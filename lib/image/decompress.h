/*
 * A stream with its compression, if it has one, taken off. gzip goes through ISA-L, which checks
 * the CRC that libarchive ignores and is several times as fast. libarchive does the rest.
 */
#pragma once

#include "layer/reader.h"

struct gunzip;

struct decompressor {
    /* Hands the bytes that were looked at, and then the others, to one of the two below. */
    struct stream replay;
    struct stream *source;
    uint8_t magic[3];
    size_t magic_length;
    const uint8_t *rest;
    size_t rest_length;

    struct gunzip *gunzip;
    struct reader other;

    /* The result, and whether it differs from the source. */
    struct stream *output;
    bool compressed;
};

/* It must not move afterwards, and needs decompressor_close even if this fails. */
MUST_CHECK int decompressor_open(struct decompressor *decompressor, struct stream *source,
                                 struct error *error);
void decompressor_close(struct decompressor *decompressor);
#define AUTO_DECOMPRESSOR __attribute__((cleanup(decompressor_close)))

/* Appends the decompressed form of some bytes, which may be `limit` long at most. */
MUST_CHECK int decompress_bytes(const void *bytes, size_t length, size_t limit, struct text *result,
                                struct error *error);
