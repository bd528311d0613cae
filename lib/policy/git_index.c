#include "policy/git_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    SIGNATURE = 0x44495243,
    FLAG_EXTENDED = 0x4000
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
                       struct git_query *entry, struct text *name)
{
    const size_t before = cursor->left;
    entry->ctime_seconds = (uint32_t)cursor_be(cursor, 4);
    entry->ctime_nanoseconds = (uint32_t)cursor_be(cursor, 4);
    cursor_take(cursor, 12);
    entry->inode = (uint32_t)cursor_be(cursor, 4);
    cursor_take(cursor, 16 + hash_size);
    if (cursor_be(cursor, 2) & FLAG_EXTENDED)
        cursor_take(cursor, 2);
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

bool git_index_query(const void *index, size_t length, size_t hash_size, struct git_query *queries,
                     size_t count)
{
    struct cursor cursor = cursor_over(index, length);
    bool is_index = cursor_be(&cursor, 4) == SIGNATURE;
    uint64_t version = cursor_be(&cursor, 4);
    uint64_t entries = cursor_be(&cursor, 4);
    if (!is_index || version < 2 || version > 4 || cursor.overrun)
        return false;

    AUTO_FREE struct git_query **sorted = mem_resize(NULL, count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &queries[i];
    qsort(sorted, count, sizeof(void *), by_name);

    AUTO_TEXT struct text name = {0};
    for (size_t open = 0; open < count && entries > 0; entries--) {
        struct git_query entry = {.tracked = true};
        if (!read_entry(&cursor, version, hash_size, &entry, &name))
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
