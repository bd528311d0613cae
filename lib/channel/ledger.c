#include "channel/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

void ledger_free(struct ledger *ledger)
{
    text_free(&ledger->records);
    free(ledger->known.items);
}

static struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_mode, status->st_ino, status->st_size, status->st_mtim,
                          status->st_ctim};
}

static void add(struct text *records, const char *below, struct stamp stamp)
{
    text_add_n(records, &stamp, sizeof(stamp));
    text_add_n(records, below, strlen(below) + 1);
}

void ledger_note(void *records, const char *below, const struct stat *status)
{
    add(records, below, status ? stamp_of(status) : (struct stamp){0});
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct known *)a)->path, ((const struct known *)b)->path);
}

static int by_path_and_age(const void *a, const void *b)
{
    const struct known *first = a, *second = b;
    const int order = by_path(a, b);
    return order ? order : (first->path > second->path) - (first->path < second->path);
}

static void keep_latest(struct ledger *ledger)
{
    struct known *items = ledger->known.items;
    const size_t count = ledger->known.count;
    if (count > 0)
        qsort(items, count, sizeof(*items), by_path_and_age);
    ledger->known.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].stamp.mode != 0 && (i + 1 == count || by_path(&items[i], &items[i + 1]) != 0))
            items[ledger->known.count++] = items[i];
    }
}

int ledger_load(struct ledger *ledger, int fd, bool accept_proposals, struct error *error)
{
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, SIZE_MAX / 2, &ledger->records) < 0)
        return fail_errno(error, "cannot read the list of files");
    struct cursor records = cursor_over(ledger->records.data, ledger->records.length);
    while (records.left > 0) {
        const uint8_t *stamp = cursor_take(&records, sizeof(struct stamp));
        struct known known = {cursor_string(&records)};
        if (records.overrun)
            break;
        memcpy(&known.stamp, stamp, sizeof(known.stamp));
        if (*known.path == '/' && !accept_proposals)
            continue;
        known.path += *known.path == '/';
        vec_push(&ledger->known, known);
    }
    keep_latest(ledger);
    return 0;
}

int ledger_store(const struct ledger *ledger, const struct text *further, int fd,
                 struct error *error)
{
    AUTO_TEXT struct text records = {0};
    vec_each (known, &ledger->known)
        add(&records, known->path, known->stamp);
    text_add_n(&records, text_string(further), further->length);
    if (lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, records.data, records.length) < 0 ||
        ftruncate(fd, (off_t)records.length) < 0)
        return fail_errno(error, "cannot record the files");
    return 0;
}

struct known *ledger_find(const struct ledger *ledger, const char *below)
{
    if (ledger->known.count == 0)
        return NULL;
    return bsearch(&(struct known){below}, ledger->known.items, ledger->known.count,
                   sizeof(struct known), by_path);
}

bool known_is_unchanged(const struct known *known, const struct stat *status)
{
    const struct stamp stamp = stamp_of(status);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a stamp has no padding. */
    return known != NULL && memcmp(&known->stamp, &stamp, sizeof(stamp)) == 0;
}

uint64_t change_time(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;
}
