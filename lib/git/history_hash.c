#include "git/history_hash.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/nettle.h"
#include "git/history_wire.h"
#include "git/index.h"

enum {
    /* In an entry of the index; see gitformat-index(5). */
    BEFORE_MODE = 24,
    AFTER_MODE = 12,
    FLAGS_STAGE = 0x3000,
    FLAGS_NAME_LENGTH = 0xfff,
};

struct object_id history_hash(size_t hash_size, const char *type, const void *bytes, size_t length)
{
    char header[32] = "";
    const size_t header_length =
        type ? (size_t)snprintf(header, sizeof(header), "%.7s %zu", type, length) + 1 : 0;
    struct object_id id = {.size = (uint8_t)hash_size};
    if (hash_size == SHA1_BYTES) {
        struct sha1_ctx state;
        uint8_t digest[SHA1_DIGEST_SIZE];
        sha1_init(&state);
        sha1_update(&state, header_length, (const uint8_t *)header);
        sha1_update(&state, length, bytes);
        NETTLE_DIGEST(sha1_digest, &state, digest);
        memcpy(id.bytes, digest, sizeof(digest));
    } else {
        struct sha256_ctx state;
        sha256_init(&state);
        sha256_update(&state, header_length, (const uint8_t *)header);
        sha256_update(&state, length, bytes);
        NETTLE_DIGEST(sha256_digest, &state, id.bytes);
    }
    return id;
}

/*
 * A file in which only some lines end in CRLF does not count. A carriage return after a backslash
 * changes what a script means, so a command must not get to choose the lines.
 */
static bool undo_crlf(const struct text *content, struct text *plain)
{
    const char *next = text_string(content);
    const char *const end = next + content->length;
    for (const char *newline; (newline = memchr(next, '\n', (size_t)(end - next))) != NULL;) {
        if (newline == next || newline[-1] != '\r')
            return false;
        text_add_n(plain, next, (size_t)(newline - next) - 1);
        text_add(plain, "\n");
        next = newline + 1;
    }
    text_add_n(plain, next, (size_t)(end - next));
    return plain->length < content->length;
}

void history_blobs(size_t hash_size, uint32_t mode, const struct text *content, object_ids *blobs)
{
    vec_push(blobs, history_hash(hash_size, "blob", text_string(content), content->length));
    if (!S_ISREG(mode))
        return;
    AUTO_TEXT struct text plain = {0};
    if (undo_crlf(content, &plain))
        vec_push(blobs, history_hash(hash_size, "blob", plain.data, plain.length));

    const struct object_id sum =
        history_hash(SHA256_BYTES, NULL, text_string(content), content->length);
    AUTO_FREE char *digits = object_id_format(&sum);
    AUTO_FREE char *pointer =
        str_format("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %zu\n", digits,
                   content->length);
    vec_push(blobs, history_hash(hash_size, "blob", pointer, strlen(pointer)));
}

/* Gives the offset of the flags, or 0. */
static size_t find_entry(const struct text *index, size_t hash_size, const char *name,
                         uint32_t mode, const struct text *content)
{
    struct git_query query = {.name = name};
    if (index->length < hash_size ||
        !git_index_query(index->data, index->length - hash_size, hash_size, &query, 1) ||
        !query.tracked)
        return 0;
    struct cursor entry = cursor_over(index->data, index->length);
    cursor_take(&entry, query.offset + BEFORE_MODE);
    const uint32_t staged_mode = tree_mode((uint32_t)cursor_be(&entry, 4));
    cursor_take(&entry, AFTER_MODE);
    const uint8_t *staged = cursor_take(&entry, hash_size);
    const size_t offset = index->length - entry.left;
    const uint64_t flags = cursor_be(&entry, 2);
    if (entry.overrun || (flags & (FLAGS_STAGE | FLAGS_NAME_LENGTH)) != strlen(name) ||
        staged_mode != tree_mode(mode))
        return 0;

    object_ids blobs = {0};
    bool same = false;
    history_blobs(hash_size, mode, content, &blobs);
    vec_each (blob, &blobs)
        same |= memcmp(blob->bytes, staged, hash_size) == 0;
    free(blobs.items);
    return same ? offset : 0;
}

bool history_mark(struct text *index, const char *name, uint32_t mode, const struct text *content,
                  size_t *offset, struct object_id *checksum)
{
    /* The index does not say which hash it uses, but only the right one finds the blob's name. */
    static const size_t sizes[] = {SHA1_BYTES, SHA256_BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes) && tree_mode(mode) != 0; i++) {
        *offset = find_entry(index, sizes[i], name, mode, content);
        if (*offset != 0) {
            ((uint8_t *)index->data)[*offset] |= INDEX_ASSUME_UNCHANGED;
            *checksum = history_hash(sizes[i], NULL, index->data, index->length - sizes[i]);
            return true;
        }
    }
    return false;
}
