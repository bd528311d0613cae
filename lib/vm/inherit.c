#include "vm/inherit.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file_clock.h"
#include "base/path.h"
#include "channel/caller.h"
#include "channel/ledger.h"
#include "guard/shown.h"
#include "hold/scan.h"

static int check_hidden(const struct shares *shares, struct error *error)
{
    AUTO_LEDGER struct ledger ledger = {0};
    if (ledger_load(&ledger, shares->ledger, error) < 0)
        return -1;
    vec_each (known, &ledger.known) {
        AUTO_FREE char *path = path_join(shares->workspace, known->path);
        if (known->stamp.mode != 0 && known->stamp.inode != 0 &&
            shown_is_absent(&shares->guards, path, S_ISDIR(known->stamp.mode)))
            return fail(error, "it holds %s, which this policy hides", path);
    }
    return 0;
}

static int inherit(struct shares *shares, const struct snapshot *snapshot, struct error *error)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    const char *saved = manifest->workspace;
    struct strlist fresh = {0};
    vec_each (path, &shares->read_only) {
        if (!strlist_has(&manifest->read_only, *path))
            strlist_add(&fresh, *path);
    }
    strlist_free(&shares->read_only);
    shares->read_only = fresh;
    if (saved == NULL)
        return 0;
    if (shares->workspace != NULL && !str_equal(shares->workspace, saved))
        return fail(error,
                    "it holds the workspace %s, and cannot take %s; give --workspace that one",
                    saved, shares->workspace);
    vec_each (path, &shares->read_only) {
        if (path_below(saved, *path))
            return fail(error, "a copy of %s would cover its workspace, %s", *path, saved);
    }
    shares->in_guest = saved;
    shares->ledger = snapshot_copy_part(snapshot, PART_LEDGER, error);
    if (shares->ledger < 0)
        return -1;
    return shares->workspace ? check_hidden(shares, error) : 0;
}

int inherit_trees(struct shares *shares, const struct snapshot *snapshot, struct error *error)
{
    return inherit(shares, snapshot, error) < 0
               ? fail_prefix(error, "the snapshot %s", snapshot->path)
               : 0;
}

int inherit_edits(const struct shares *shares, const struct plan *plan, struct baseline *baseline,
                  struct error *error)
{
    const struct terms terms = {
        .plan = plan, .workspace = shares->workspace, .guards = &shares->guards};
    const struct copy copy = {
        .terms = &terms, .own = &shares->own, .ledger = shares->ledger, .notifier = {-1, -1}};
    AUTO_CLOSE int edits = spool_open(error);
    if (edits < 0 || scan_host(&copy, edits, shares->ledger, error) < 0)
        return -1;
    baseline->since = file_clock_mark();
    baseline->fd = fcntl(shares->ledger, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return baseline->fd < 0 ? fail_errno(error, "cannot keep the ledger") : fd_take(&edits);
}
