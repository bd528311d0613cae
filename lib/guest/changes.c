#include "guest/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "changes/clock.h"
#include "channel/walk.h"
#include "guest/tar.h"

#define WHITEOUT ".wh."

struct loosened {
    char *path;
    mode_t mode;
};

struct comparison {
    const struct ledger *ledger;
    FILE *layer;
    struct text *proposals;
    VEC(struct loosened) loosened;
};

static void propose(const struct comparison *comparison, const char *below,
                    const struct stat *status)
{
    if (comparison->proposals == NULL)
        return;
    AUTO_FREE char *path = str_format("/%s", below);
    ledger_note(comparison->proposals, path, status);
    /* A further write in the same tick of the clock would leave no trace, so that must be over. */
    if (status != NULL && change_time(status) >= changes_nanoseconds(CLOCK_REALTIME_COARSE))
        changes_clock();
}

/* Without privilege, an owner must grant itself what it lacks. Returns whether it can read now. */
static bool loosen(struct comparison *comparison, const struct walk_entry *entry)
{
    const mode_t mode = entry->status.st_mode;
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((mode & needed) == needed ||
        faccessat(entry->directory, entry->name, S_ISDIR(mode) ? R_OK | X_OK : R_OK, 0) == 0)
        return true;
    if (fchmodat(entry->directory, entry->name, (mode & ALLPERMS) | needed, 0) < 0)
        return false;
    vec_push(&comparison->loosened, (struct loosened){str_copy(entry->path), mode & ALLPERMS});
    return true;
}

static int add_entry(const struct comparison *comparison, const struct walk_entry *entry,
                     struct error *error)
{
    /* Such a name would delete a file. A leading slash makes the host refuse it instead. */
    AUTO_FREE char *path =
        str_format("%s%s", str_after(entry->name, WHITEOUT) ? "/" : "", entry->below);
    const mode_t mode = entry->status.st_mode;
    AUTO_FREE char *target = S_ISLNK(mode) ? walk_read_link(entry, error) : str_copy("");
    AUTO_CLOSE int fd = S_ISREG(mode) ? openat(entry->directory, entry->name,
                                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                                      : -1;
    if (target == NULL || (S_ISREG(mode) && fd < 0))
        return errno == ENOENT ? 0 : fail_errno(error, "cannot copy %s", entry->path);
    propose(comparison, entry->below, &entry->status);
    tar_header(comparison->layer, path, &entry->status, target);
    if (fd >= 0 && tar_contents(comparison->layer, fd, (uint64_t)entry->status.st_size) < 0)
        return fail_errno(error, "cannot copy %s", entry->path);
    return 0;
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    struct comparison *comparison = context;
    mode_t mode = entry->status.st_mode;
    if (*entry->below == '\0' || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)))
        return 0;

    struct known *known = ledger_find(comparison->ledger, entry->below);
    if (known != NULL)
        known->found = mode & S_IFMT;
    const bool unchanged = known_is_unchanged(known, &entry->status);
    if ((!unchanged || S_ISDIR(mode)) && !loosen(comparison, entry))
        return unchanged ? WALK_SKIP : fail_errno(error, "cannot read %s", entry->path);
    return unchanged ? 0 : add_entry(comparison, entry, error);
}

/* One whiteout stands for all that was below it. */
static void add_whiteout(const struct comparison *comparison, const char *path)
{
    propose(comparison, path, NULL);
    const char *name = path_base(path);
    if (name != path) {
        AUTO_FREE char *above = str_copy_n(path, (size_t)(name - path) - 1);
        const struct known *parent = ledger_find(comparison->ledger, above);
        if (parent == NULL || !S_ISDIR(parent->found))
            return;
    }
    AUTO_FREE char *whiteout = str_format("%.*s" WHITEOUT "%s", (int)(name - path), path, name);
    tar_header(comparison->layer, whiteout, &(struct stat){.st_mode = S_IFREG}, "");
}

int changes_write(const char *root, const struct ledger *ledger, FILE *layer,
                  struct text *proposals, struct error *error)
{
    struct comparison comparison = {ledger, layer, proposals};
    int result = walk_tree(root, &(struct walker){visit, NULL, &comparison}, error);
    for (size_t i = comparison.loosened.count; i-- > 0;) {
        chmod(comparison.loosened.items[i].path, comparison.loosened.items[i].mode);
        free(comparison.loosened.items[i].path);
    }
    free(comparison.loosened.items);
    vec_each (known, &ledger->known) {
        if (result == 0 && known->found == 0)
            add_whiteout(&comparison, known->path);
    }
    if (result == 0 && tar_finish(layer) < 0)
        return fail_errno(error, "cannot send them");
    return result;
}
