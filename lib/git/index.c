#include "git/index.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    SIGNATURE = 0x44495243,
    FLAG_EXTENDED = 0x4000,
    MODE_SUBMODULE = 0160000,
    /* Two times of two fields each, device, inode, mode, user, group and size. */
    STATUS_FIELDS = 10,
};

/* Version 4 says how much of the name before to drop. */
static bool drop_suffix(struct cursor *cursor, struct text *name)
{
    uint64_t byte = cursor_be(cursor, 1);
    uint64_t count = byte & 0x7f;
    while ((byte & 0x80) != 0 && count <= name->length) {
        byte = cursor_be(cursor, 1);
        count = (count + 1) << 7 | (byte & 0x7f);
    }
    if (count > name->length)
        return false;
    text_truncate(name, name->length - count);
    return true;
}

static bool read_entry(struct cursor *cursor, uint64_t version, size_t hash_size,
                       struct git_query *entry, struct text *name, uint64_t *meaning)
{
    const size_t before = cursor->left;
    uint32_t fields[STATUS_FIELDS];
    const uint8_t *status = cursor_take(cursor, sizeof(fields));
    if (status == NULL)
        return false;
    memcpy(fields, status, sizeof(fields));
    entry->ctime_seconds = be32toh(fields[0]);
    entry->ctime_nanoseconds = be32toh(fields[1]);
    entry->mtime_seconds = be32toh(fields[2]);
    entry->mtime_nanoseconds = be32toh(fields[3]);
    entry->inode = be32toh(fields[5]);
    entry->mode = be32toh(fields[6]);
    entry->size = be32toh(fields[9]);
    const uint8_t *object = cursor_take(cursor, hash_size);
    /* How the name of the empty blob starts. A size of 0 says less: git also writes that for
     * "unknown". */
    const char *empty = hash_size == 20 ? "\xe6\x9d\xe2\x9b\xb2\xd1" : "\x47\x3a\x0f\x4c\x3b\xe8";
    entry->is_empty = object != NULL && memcmp(object, empty, strlen(empty)) == 0;
    uint64_t flags = cursor_be(cursor, 2);
    if (flags & FLAG_EXTENDED)
        flags |= cursor_be(cursor, 2) << 16;
    if (meaning != NULL && object != NULL)
        *meaning = hash_bytes(object, hash_size) ^ flags ^ (uint64_t)entry->mode << 32;
    if (version < 4)
        text_truncate(name, 0);
    else if (!drop_suffix(cursor, name))
        return false;
    const char *suffix = cursor_string(cursor);
    if (suffix == NULL)
        return false;
    text_add(name, suffix);
    if (version < 4)
        cursor_take(cursor, (8 - (before - cursor->left) % 8) % 8);
    return !cursor->overrun;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct git_query *const *)a)->name, (*(struct git_query *const *)b)->name);
}

/* Whether a sorted index can have nothing more for the query, once it has reached `name`. */
static bool is_past(const char *name, const struct git_query *query)
{
    const char *rest = str_after(name, query->name);
    return query->tracked || (rest ? (unsigned char)*rest > '/' : strcmp(name, query->name) > 0);
}

/* Gives the version, or 0 if this is no index that can be read. */
static uint64_t read_header(struct cursor *cursor, uint64_t *entries)
{
    const bool is_index = cursor_be(cursor, 4) == SIGNATURE;
    const uint64_t version = cursor_be(cursor, 4);
    *entries = cursor_be(cursor, 4);
    return is_index && version >= 2 && version <= 4 && !cursor->overrun ? version : 0;
}

void git_index_directories(const void *index, size_t length, size_t hash_size,
                           struct strlist *directories)
{
    struct cursor cursor = cursor_over(index, length);
    uint64_t entries;
    const uint64_t version = read_header(&cursor, &entries);
    AUTO_TEXT struct text name = {0};
    AUTO_TEXT struct text last = {0};
    struct git_query entry;
    while (version && entries-- > 0 &&
           read_entry(&cursor, version, hash_size, &entry, &name, NULL)) {
        if (entry.mode == MODE_SUBMODULE)
            strlist_add(directories, name.data);
        /* The names are sorted, so a directory is new unless the name before was in it too. */
        size_t same = 0;
        while (same < last.length && last.data[same] == name.data[same])
            same++;
        for (const char *slash = name.data + same; (slash = strchr(slash, '/')) != NULL; slash++)
            strlist_adopt(directories, str_copy_n(name.data, (size_t)(slash - name.data)));
        text_truncate(&last, same);
        text_add(&last, name.data + same);
    }
}

bool git_index_query(const void *index, size_t length, size_t hash_size, struct git_query *queries,
                     size_t count)
{
    struct cursor cursor = cursor_over(index, length);
    uint64_t entries;
    const uint64_t version = read_header(&cursor, &entries);
    if (version == 0)
        return false;

    AUTO_FREE struct git_query **sorted = mem_resize(NULL, count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &queries[i];
    qsort(sorted, count, sizeof(void *), by_name);

    AUTO_TEXT struct text name = {0};
    for (size_t open = 0; open < count && entries > 0; entries--) {
        struct git_query entry = {.tracked = true, .offset = length - cursor.left};
        if (!read_entry(&cursor, version, hash_size, &entry, &name, NULL))
            return false;
        for (size_t i = open; i < count && strcmp(sorted[i]->name, name.data) <= 0; i++) {
            const char *rest = str_after(name.data, sorted[i]->name);
            entry.name = sorted[i]->name;
            if (rest != NULL && (*rest == '\0' || *rest == '/'))
                *sorted[i] = entry;
        }
        while (open < count && is_past(name.data, sorted[open]))
            open++;
    }
    return true;
}

static uint64_t mix(uint64_t digest, uint64_t more)
{
    return hash_bytes((uint64_t[]){digest, more}, 2 * sizeof(uint64_t));
}

static uint64_t digest_with(struct cursor cursor, size_t hash_size)
{
    uint64_t entries, digest = 0, meaning = 0;
    const uint64_t version = read_header(&cursor, &entries);
    AUTO_TEXT struct text name = {0};
    struct git_query entry;
    while (version && entries-- > 0) {
        if (!read_entry(&cursor, version, hash_size, &entry, &name, &meaning))
            return 0;
        digest = mix(mix(digest, meaning), hash_bytes(name.data, name.length));
    }
    while (version && cursor.left > hash_size && !cursor.overrun) {
        const uint8_t *signature = cursor_take(&cursor, 4);
        const uint64_t size = cursor_be(&cursor, 4);
        const uint8_t *extension = cursor_take(&cursor, size);
        /* Those in capitals are caches that git can do without, but for the record of a merge. */
        if (extension != NULL && (*signature > 'Z' || memcmp(signature, "REUC", 4) == 0))
            digest = mix(digest, hash_bytes(extension, size));
    }
    return version && cursor.left == hash_size && !cursor.overrun ? digest | 1 : 0;
}

uint64_t git_index_digest(const void *index, size_t length)
{
    const uint64_t digest = digest_with(cursor_over(index, length), 20);
    return digest ? digest : digest_with(cursor_over(index, length), 32);
}

bool git_entry_fits(const struct git_query *entry, const struct stat *status)
{
    return entry->size == (uint32_t)status->st_size &&
           entry->mtime_seconds == (uint32_t)status->st_mtim.tv_sec &&
           entry->mtime_nanoseconds == (uint32_t)status->st_mtim.tv_nsec;
}

/* The mode is git's own word on the file, and stays. Gives whether anything has changed. */
static bool write_status(uint8_t *entry, uint32_t mode, const struct stat *status)
{
    uint32_t fields[] = {(uint32_t)status->st_ctim.tv_sec,
                         (uint32_t)status->st_ctim.tv_nsec,
                         (uint32_t)status->st_mtim.tv_sec,
                         (uint32_t)status->st_mtim.tv_nsec,
                         (uint32_t)status->st_dev,
                         (uint32_t)status->st_ino,
                         mode,
                         status->st_uid,
                         status->st_gid};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = htobe32(fields[i]);
    const bool differs = memcmp(entry, fields, sizeof(fields)) != 0;
    memcpy(entry, fields, sizeof(fields));
    return differs;
}

size_t git_index_restat(void *index, size_t length, git_restater *restate, void *context)
{
    struct cursor cursor = cursor_over(index, length);
    const size_t hash_size = digest_with(cursor, 20) ? 20 : digest_with(cursor, 32) ? 32 : 0;
    uint64_t entries;
    const uint64_t version = read_header(&cursor, &entries);
    AUTO_TEXT struct text name = {0};
    bool has_changed = false;
    while (hash_size != 0 && entries-- > 0) {
        struct git_query entry = {.tracked = true, .offset = length - cursor.left};
        struct stat status;
        if (!read_entry(&cursor, version, hash_size, &entry, &name, NULL))
            break;
        entry.name = text_string(&name);
        if (entry.mode != MODE_SUBMODULE && restate(context, &entry, &status))
            has_changed |= write_status((uint8_t *)index + entry.offset, entry.mode, &status);
    }
    return has_changed ? hash_size : 0;
}
