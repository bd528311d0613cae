#include "channel/ledger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "git/index.h"

enum {
    LARGEST_INDEX = 1 << 30,
    FEW_RECORDS = 4096,
};

void ledger_free(struct ledger *ledger)
{
    text_free(&ledger->records);
    free(ledger->known.items);
    free(ledger->slots);
    *ledger = (struct ledger){0};
}

static uint32_t *slot_for(const struct ledger *ledger, const char *below)
{
    size_t at = hash_bytes(below, strlen(below));
    for (;; at++) {
        uint32_t *slot = &ledger->slots[at & (ledger->slot_count - 1)];
        if (*slot == 0 || str_equal(ledger->known.items[*slot - 1].path, below))
            return slot;
    }
}

const char *ledger_next(struct cursor *records, struct stamp *stamp)
{
    const uint8_t *bytes = cursor_take(records, sizeof(*stamp));
    const char *path = cursor_string(records);
    if (records->overrun)
        return NULL;
    memcpy(stamp, bytes, sizeof(*stamp));
    return path;
}

/* Gives the length of the whole records. */
static size_t index_records(struct ledger *ledger)
{
    for (ledger->slot_count = 1;
         ledger->slot_count < 3 * ledger->records.length / (2 * sizeof(struct stamp)) + 2;)
        ledger->slot_count *= 2;
    ledger->slots = mem_alloc(ledger->slot_count * sizeof(*ledger->slots));
    struct cursor records = cursor_over(ledger->records.data, ledger->records.length);
    for (;; ledger->record_count++) {
        const size_t left = records.left;
        struct stamp stamp;
        const char *path = ledger_next(&records, &stamp);
        if (path == NULL)
            return ledger->records.length - left;
        uint32_t *slot = slot_for(ledger, path);
        if (*slot == 0) {
            vec_push(&ledger->known, (struct known){path});
            *slot = (uint32_t)ledger->known.count;
        }
        ledger->known.items[*slot - 1].stamp = stamp;
    }
}

static int read_whole(int fd, struct text *records, struct error *error)
{
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, SIZE_MAX / 2, records) < 0)
        return fail_errno(error, "cannot read the list of files");
    return 0;
}

int ledger_load(struct ledger *ledger, int fd, struct error *error)
{
    if (read_whole(fd, &ledger->records, error) < 0)
        return -1;
    if (index_records(ledger) != ledger->records.length)
        return fail(error, "the list of files is cut short");
    return 0;
}

struct known *ledger_find(const struct ledger *ledger, const char *below)
{
    const uint32_t position = ledger->slot_count ? *slot_for(ledger, below) : 0;
    struct known *known = position ? &ledger->known.items[position - 1] : NULL;
    return known != NULL && known->stamp.mode != 0 ? known : NULL;
}

void ledger_note(struct text *records, const char *below, const struct stamp *stamp)
{
    text_add_n(records, stamp ? stamp : &(struct stamp){0}, sizeof(struct stamp));
    text_add_n(records, below, strlen(below) + 1);
}

int ledger_append(int fd, const struct text *records, struct error *error)
{
    const off_t end = lseek(fd, 0, SEEK_END);
    if (end >= 0 && write_all(fd, records->data, records->length) == 0)
        return 0;
    error_set_errno(error, "cannot record the files");
    (void)!ftruncate(fd, end);
    return -1;
}

int ledger_append_file(int fd, int from, struct error *error)
{
    AUTO_TEXT struct text records = {0};
    return read_whole(from, &records, error) < 0 ? -1 : ledger_append(fd, &records, error);
}

int ledger_compact(const struct ledger *ledger, int fd, struct error *error)
{
    size_t present = 0;
    vec_each (known, &ledger->known)
        present += known->stamp.mode != 0;
    if (ledger->record_count < 2 * present + FEW_RECORDS)
        return 0;
    AUTO_TEXT struct text records = {0};
    vec_each (known, &ledger->known) {
        if (known->stamp.mode != 0)
            ledger_note(&records, known->path, &known->stamp);
    }
    if (lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, records.data, records.length) < 0 ||
        ftruncate(fd, (off_t)records.length) < 0)
        return fail_errno(error, "cannot record the files");
    return 0;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){
        .mode = status->st_mode,
        .linked = status->st_nlink > 1 && !S_ISDIR(status->st_mode),
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified = nanoseconds(status->st_mtim),
        .changed = nanoseconds(status->st_ctim),
    };
}

bool is_in_git_directory(const char *below)
{
    return str_after(below, ".git/") || strstr(below, "/.git/");
}

bool is_git_index(const char *below)
{
    return str_equal(path_base(below), "index") && is_in_git_directory(below);
}

bool is_git_index_lock(const char *below)
{
    return str_equal(path_base(below), "index.lock") && is_in_git_directory(below);
}

uint64_t digest_read(int directory, const char *name)
{
    struct error unreadable;
    AUTO_TEXT struct text index = {0};
    return file_read(directory, name, LARGEST_INDEX, &index, &unreadable) < 0
               ? 0
               : git_index_digest(index.data, index.length);
}

struct stamp stamp_read(int directory, const char *name, const char *below,
                        const struct stat *status)
{
    struct stamp stamp = stamp_of(status);
    if (S_ISREG(stamp.mode) && is_git_index(below))
        stamp.digest = digest_read(directory, name);
    return stamp;
}

bool known_holds(const struct known *known, int directory, const char *name,
                 const struct stamp *now)
{
    if (known == NULL)
        return false;
    const struct stamp *then = &known->stamp;
    if (S_ISDIR(now->mode))
        return then->mode == now->mode;
    /* Making or removing one name of a file moves the change time that its other names show. */
    if (then->mode == now->mode && then->inode == now->inode && then->size == now->size &&
        then->modified == now->modified &&
        (then->changed == now->changed || then->linked || now->linked))
        return true;
    return then->digest != 0 && S_ISREG(now->mode) && then->digest == digest_read(directory, name);
}
