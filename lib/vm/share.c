#include "vm/share.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "channel/tree.h"
#include "guard/shown.h"
#include "vm/inherit.h"

void shares_free(struct shares *shares)
{
    strlist_free(&shares->read_only);
    guards_free(&shares->guards);
    strlist_free(&shares->own);
    cleanup_close(&shares->ledger);
}

static bool is_hidden(const struct shares *shares, const char *path, bool is_directory)
{
    return guards_judge(&shares->guards, path, is_directory) == GUARD_HIDE;
}

static void list_read_only(struct shares *shares)
{
    const char *last = NULL;
    vec_each (grant, &shares->grants->list) {
        if ((last != NULL && path_below(grant->path, last)) ||
            (shares->workspace != NULL && path_below(grant->path, shares->workspace)) ||
            is_hidden(shares, grant->path, S_ISDIR(grant->type)))
            continue;
        last = grant->path;
        strlist_add(&shares->read_only, last);
    }
}

static void list_own(struct shares *shares, const struct vm_spec *spec)
{
    strlist_add_all(&shares->own,
                    (char *[]){spec->rootfs, spec->kernel.elf, spec->kernel.initrd, NULL});
    if (spec->snapshot == NULL)
        return;
    const struct snap_file *files = spec->snapshot->manifest.files;
    strlist_add(&shares->own, spec->snapshot->path);
    for (enum snap_part part = PART_KERNEL; part <= PART_INITRD; part++) {
        if (files[part].present && snapshot_knows(spec->snapshot, part, files[part].path))
            strlist_add(&shares->own, files[part].path);
    }
}

static int list_trees(struct shares *shares, struct plan *plan, const struct vm_spec *spec,
                      struct error *error)
{
    shares->in_guest = shares->workspace = plan->copied;
    shares->grants = &plan->grants;
    list_own(shares, spec);
    if (shares->workspace == NULL && plan->grants.list.count == 0)
        return 0;
    vec_each (path, &shares->own) {
        if (shares->workspace != NULL && path_below(*path, shares->workspace))
            guard_rules_add(&plan->guards, GUARD_PROTECT, *path);
    }
    if (guards_open(&shares->guards, plan, error) < 0)
        return -1;
    if (shares->workspace != NULL && is_hidden(shares, shares->workspace, true))
        return fail(error, "the workspace %s is hidden", shares->workspace);
    list_read_only(shares);
    return 0;
}

int shares_open(struct shares *shares, struct plan *plan, const struct vm_spec *spec,
                struct error *error)
{
    if (list_trees(shares, plan, spec, error) < 0)
        return -1;
    return spec->snapshot ? inherit_trees(shares, spec->snapshot, error) : 0;
}

bool shares_hold(const struct shares *shares, const char *path)
{
    return grants_find(shares->grants, path, ACCESS_READ) ||
           (shares->workspace != NULL && path_below(path, shares->workspace));
}

struct packing {
    const struct shares *shares;
    /* A directory that goes as a tree of its own, or NULL. */
    const char *apart;
};

/* Far quicker than a whole verdict, which also weighs each protected pattern. */
static bool may_be_hidden(const struct guards *guards, const char *path)
{
    return guards_cover(guards, path, GUARD_HIDE) != NULL || guards_name_secret(guards, path);
}

static bool admit(void *context, const struct walk_entry *entry)
{
    const struct packing *packing = context;
    if (packing->apart != NULL && path_below(entry->path, packing->apart))
        return str_equal(entry->path, packing->apart);
    const struct guards *guards = &packing->shares->guards;
    return !strlist_has(&packing->shares->own, entry->path) &&
           !(may_be_hidden(guards, entry->path) &&
             shown_is_absent(guards, entry->path, S_ISDIR(entry->status.st_mode)));
}

static int show(void *context, const char *path, int fd, struct text *shown, struct error *error)
{
    const struct packing *packing = context;
    return shown_read(&packing->shares->guards, path, fd, shown, error);
}

int shares_pack(const struct shares *shares, const char *path, bool is_plain, int fd,
                struct error *error)
{
    struct packing packing = {.shares = shares,
                              .apart = path == shares->workspace ? NULL : shares->workspace};
    return tree_pack(
        &(struct tree_source){
            .root = path, .admit = admit, .show = show, .context = &packing, .is_plain = is_plain},
        fd, error);
}
