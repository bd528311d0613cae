#include "guest/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_clock.h"
#include "base/first_names.h"
#include "base/path.h"
#include "guest/tar.h"

#define WHITEOUT ".wh."

struct loosened {
    char *path;
    mode_t mode;
};

struct collection {
    const char *root;
    FILE *layer;
    struct first_names links;
    VEC(struct loosened) loosened;
};

/* Without privilege, an owner must grant itself what it lacks. Returns whether it can read now. */
static bool loosen(void *context, const struct walk_entry *entry)
{
    struct collection *collection = context;
    const mode_t mode = entry->status.st_mode;
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((mode & needed) == needed ||
        faccessat(entry->directory, entry->name, S_ISDIR(mode) ? R_OK | X_OK : R_OK, 0) == 0)
        return true;
    if (fchmodat(entry->directory, entry->name, (mode & ALLPERMS) | needed, 0) < 0)
        return false;
    vec_push(&collection->loosened,
             (struct loosened){.path = str_copy(entry->path), .mode = mode & ALLPERMS});
    return true;
}

static void tighten(struct collection *collection, size_t down_to)
{
    while (collection->loosened.count > down_to) {
        const struct loosened *last = &collection->loosened.items[--collection->loosened.count];
        chmod(last->path, last->mode);
        free(last->path);
    }
}

static int add_file(struct collection *collection, struct walk_entry *entry, const char *name,
                    struct error *error)
{
    const size_t loosened = collection->loosened.count;
    AUTO_CLOSE int fd =
        loosen(collection, entry)
            ? openat(entry->directory, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
            : -1;
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot read %s", entry->path);
    tighten(collection, loosened);
    const char *first =
        *name == '/' ? NULL : first_names_meet(&collection->links, &entry->status, name);
    if (first != NULL)
        tar_entry(collection->layer, name, &entry->status, first);
    else if (tar_file(collection->layer, name, &entry->status, fd) < 0)
        return fail_errno(error, "cannot copy %s", entry->path);
    return 0;
}

static int add_entry(struct collection *collection, int top, const struct difference *difference,
                     struct error *error)
{
    const char *below = difference->below;
    /* Such a name would delete a file. A leading slash makes the host refuse it instead. */
    AUTO_FREE char *name =
        str_format("%s%s", str_after(path_base(below), WHITEOUT) ? "/" : "", *below ? below : ".");
    if (S_ISDIR(difference->stamp.mode)) {
        const lldiv_t time = lldiv(MAX((long long)difference->stamp.modified, 0), 1000000000);
        const struct stat status = {.st_mode = difference->stamp.mode,
                                    .st_mtim = {time.quot, time.rem}};
        tar_entry(collection->layer, name, &status, "");
        return 0;
    }
    AUTO_FREE char *path = path_join(collection->root, below);
    AUTO_FREE char *above = str_format("./%.*s", (int)(path_base(below) - below), below);
    AUTO_CLOSE int parent = open_resolving(top, above, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    struct walk_entry entry = {
        .directory = parent, .name = path_base(below), .path = path, .below = below};
    if (parent < 0 || fstatat(parent, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot read %.500s", path);
    if (S_ISREG(entry.status.st_mode))
        return add_file(collection, &entry, name, error);
    AUTO_FREE char *target =
        S_ISLNK(entry.status.st_mode) ? walk_read_link(&entry, error) : str_copy("");
    if (target == NULL)
        return error->code == ENOENT ? 0 : -1;
    if (!S_ISSOCK(entry.status.st_mode))
        tar_entry(collection->layer, name, &entry.status, target);
    return 0;
}

/* One whiteout stands for all that was below it, and so does a file in a directory's place. */
static void add_whiteouts(const struct collection *collection, int top, const struct diff *diff)
{
    const char *last = NULL;
    vec_each (gone, &diff->gone) {
        if (last != NULL && path_below(gone->below, last))
            continue;
        last = gone->below;
        const char *name = path_base(last);
        AUTO_FREE char *above = str_format("./%.*s", (int)(name - last), last);
        AUTO_CLOSE int parent =
            open_resolving(top, above, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
        AUTO_FREE char *whiteout = str_format("%s" WHITEOUT "%s", above + 2, name);
        if (parent >= 0)
            tar_entry(collection->layer, whiteout, &(struct stat){.st_mode = S_IFREG}, "");
    }
}

static int collect(struct collection *collection, const struct diff *diff, struct error *error)
{
    AUTO_CLOSE int top = open(collection->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return fail_errno(error, "cannot open %s", collection->root);
    vec_each (difference, &diff->present) {
        if (add_entry(collection, top, difference, error) < 0)
            return -1;
    }
    add_whiteouts(collection, top, diff);
    return tar_finish(collection->layer) < 0 ? fail_errno(error, "cannot send them") : 0;
}

int changes_write(struct diff_scan scan, FILE *layer, struct text *proposals, struct error *error)
{
    struct collection collection = {.root = scan.root, .layer = layer};
    scan.enter = loosen;
    scan.context = &collection;
    AUTO_DIFF struct diff diff = {0};
    int result = diff_find(&scan, &diff, error);
    if (proposals != NULL && diff.present.count > 0)
        file_clock_mark();
    if (result == 0)
        result = collect(&collection, &diff, error);
    if (proposals != NULL)
        diff_note(&diff, 0, proposals);
    tighten(&collection, 0);
    free(collection.loosened.items);
    first_names_free(&collection.links);
    return result;
}

int changes_probe(struct diff_scan scan, FILE *layer, struct error *error)
{
    struct collection collection = {scan.root, layer};
    scan.enter = loosen;
    scan.context = &collection;
    AUTO_DIFF struct diff diff = {0};
    int result = diff_find(&scan, &diff, error);
    if (diff.present.count + diff.gone.count > 0)
        tar_entry(layer, ".", &(struct stat){.st_mode = S_IFDIR}, "");
    if (result == 0 && tar_finish(layer) < 0)
        result = fail_errno(error, "cannot send them");
    tighten(&collection, 0);
    free(collection.loosened.items);
    return result;
}
