#include "guest/changes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "channel/walk.h"
#include "guest/tar.h"

#define WHITEOUT ".wh."

/*
 * A manifest is these, each followed by its path and a NUL. The change time alone would miss a
 * write in the same clock tick as the unpacking.
 */
struct stamp {
    uint64_t mode;
    uint64_t inode;
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct known {
    const char *path;
    const uint8_t *stamp;
    bool present;
    bool is_directory;
};

struct comparison {
    VEC(struct known) known;
    FILE *layer;
};

static struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_mode, status->st_ino, status->st_size, status->st_mtim,
                          status->st_ctim};
}

void manifest_add(void *manifest, const char *below, const struct stat *status)
{
    struct stamp stamp = stamp_of(status);
    text_add_n(manifest, &stamp, sizeof(stamp));
    text_add_n(manifest, below, strlen(below) + 1);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct known *)a)->path, ((const struct known *)b)->path);
}

static void index_manifest(struct comparison *comparison, const struct text *manifest)
{
    struct cursor records = cursor_over(manifest->data, manifest->length);
    while (records.left > 0) {
        struct known known = {.stamp = cursor_take(&records, sizeof(struct stamp))};
        known.path = cursor_string(&records);
        if (records.overrun)
            break;
        vec_push(&comparison->known, known);
    }
    if (comparison->known.count > 0)
        qsort(comparison->known.items, comparison->known.count, sizeof(struct known), by_path);
}

static struct known *look_up(const struct comparison *comparison, const char *path)
{
    if (comparison->known.count == 0)
        return NULL;
    return bsearch(&(struct known){path}, comparison->known.items, comparison->known.count,
                   sizeof(struct known), by_path);
}

static int add_entry(FILE *layer, const struct walk_entry *entry, struct error *error)
{
    /* Such a name would delete a file. A leading slash makes the host refuse it instead. */
    AUTO_FREE char *path =
        str_format("%s%s", str_after(entry->name, WHITEOUT) ? "/" : "", entry->below);
    if (S_ISLNK(entry->status.st_mode)) {
        AUTO_FREE char *target = walk_read_link(entry, error);
        if (target == NULL)
            return -1;
        tar_header(layer, path, &entry->status, target);
        return 0;
    }
    tar_header(layer, path, &entry->status, "");
    if (S_ISDIR(entry->status.st_mode))
        return 0;
    AUTO_CLOSE int fd = openat(entry->directory, entry->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || tar_contents(layer, fd, (uint64_t)entry->status.st_size) < 0)
        return fail_errno(error, "cannot copy %s", entry->path);
    return 0;
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    struct comparison *comparison = context;
    mode_t mode = entry->status.st_mode;
    if (*entry->below == '\0' || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)))
        return 0;

    struct known *known = look_up(comparison, entry->below);
    if (known != NULL) {
        struct stamp stamp = stamp_of(&entry->status);
        known->present = true;
        known->is_directory = S_ISDIR(mode);
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a stamp has no padding. */
        if (memcmp(known->stamp, &stamp, sizeof(stamp)) == 0)
            return 0;
    }
    return add_entry(comparison->layer, entry, error);
}

/* One whiteout stands for all that was below it. */
static void add_whiteout(const struct comparison *comparison, const char *path)
{
    const char *name = path_base(path);
    if (name != path) {
        AUTO_FREE char *above = str_copy_n(path, (size_t)(name - path) - 1);
        const struct known *parent = look_up(comparison, above);
        if (parent == NULL || !parent->is_directory)
            return;
    }
    AUTO_FREE char *whiteout = str_format("%.*s" WHITEOUT "%s", (int)(name - path), path, name);
    tar_header(comparison->layer, whiteout, &(struct stat){.st_mode = S_IFREG}, "");
}

int changes_write(const char *root, int manifest, FILE *layer, struct error *error)
{
    AUTO_TEXT struct text records = {0};
    if (lseek(manifest, 0, SEEK_SET) < 0 || read_all(manifest, SIZE_MAX / 2, &records) < 0)
        return fail_errno(error, "cannot read the list of files");
    struct comparison comparison = {.layer = layer};
    index_manifest(&comparison, &records);

    int result = walk_tree(root, &(struct walker){visit, NULL, &comparison}, error);
    vec_each (known, &comparison.known) {
        if (result == 0 && !known->present)
            add_whiteout(&comparison, known->path);
    }
    free(comparison.known.items);
    if (result == 0 && tar_finish(layer) < 0)
        return fail_errno(error, "cannot send them");
    return result;
}
