/* The names that git gives to objects, and to a file of a work tree. Does no I/O. */
#pragma once

#include "base/text.h"
#include "git/history_formats.h"

/*
 * SHA-1 or SHA-256, by `hash_size`. A `type` of NULL hashes the bytes without an object's header.
 */
struct object_id history_hash(size_t hash_size, const char *type, const void *bytes, size_t length);

/*
 * Adds the blobs that git could check out as this file: its bytes, those with LF for CRLF if every
 * line ends so, and the pointer that git-lfs would store for it.
 */
void history_blobs(size_t hash_size, uint32_t mode, const struct text *content, object_ids *blobs);

/*
 * If the index has this file with this content, gives the offset of its entry's flags, and the
 * checksum that the index has once INDEX_ASSUME_UNCHANGED is set there. It sets that in `index`.
 */
bool history_mark(struct text *index, const char *name, uint32_t mode, const struct text *content,
                  size_t *offset, struct object_id *checksum);
