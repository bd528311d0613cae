#include "overlay.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "chain/limits.h"
#include "guard/shown.h"

static bool applies(const struct plan *plan)
{
    return plan_number(plan, KEY_MODE, MODE_DIRECT) == MODE_APPLY;
}

/*
 * An overlay remembers a name that it has found below. So the lock that the host's `git status`
 * holds for a moment would stop git in the copy for good, unless a whiteout covers it.
 */
static void cover_index_locks(const struct guards *guards, const char *workspace, const char *layer)
{
    vec_each (repository, &guards->repositories) {
        const char *below = path_below(repository->git_dir, workspace);
        AUTO_FREE char *path = below ? path_join(layer, below) : NULL;
        AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && mknodat(fd, "index.lock", S_IFCHR, 0) == 0)
            futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
    }
}

int overlay_prepare(struct overlay *overlay, struct view *view, struct error *error)
{
    const char *workspace = view->plan->copied;
    const bool may_apply = applies(view->plan) || view->plan->keeps.count > 0;
    if (((may_apply || overlay->changes != NULL) && handover_check(overlay->changes, error) < 0) ||
        (may_apply && baseline_start(&overlay->baseline, workspace, &view->guards, error) < 0))
        return -1;
    AUTO_FREE char *parent = dirs_cache("copies", error);
    if (parent == NULL || run_directory_make(parent, &overlay->layers, error) < 0)
        return -1;
    AUTO_FREE char *real = realpath(parent, NULL);
    if (real == NULL || path_below(real, workspace))
        return fail(error, "the copy would be kept in %s, inside the workspace; set XDG_CACHE_HOME",
                    parent);
    view->layers = overlay->layers.path;
    AUTO_FREE char *shown = path_join(overlay->layers.path, "shown");
    if (shown_make_layer(&view->guards, workspace, shown, error) < 0)
        return fail_prefix(error, "cannot prepare a copy of %s", workspace);
    cover_index_locks(&view->guards, workspace, shown);
    return 0;
}

/* Takes the copy out of the way of this run's tidying, and of later runs'. */
static void keep_layers(struct run_directory *layers)
{
    AUTO_FREE char *path = layers->path;
    AUTO_FREE char *upper = path_join(path, "upper");
    layers->path = NULL;
    if (access(upper, F_OK) < 0)
        return;
    struct error ignored;
    tree_remove(layers->fd, "work", &ignored);
    const char *name = path_base(path);
    AUTO_FREE char *kept = str_format("%.*skept-%s", (int)(name - path), path, name);
    report("the changes are kept in %s/upper", rename(path, kept) == 0 ? kept : path);
}

static bool has_changes(const char *upper, const char *workspace)
{
    struct error unreadable;
    struct stat ours, theirs;
    AUTO_STRLIST struct strlist names = {0};
    return directory_list(AT_FDCWD, upper, &names, &unreadable) < 0 || names.count > 0 ||
           stat(upper, &ours) < 0 || stat(workspace, &theirs) < 0 || ours.st_mode != theirs.st_mode;
}

void overlay_write_back(struct overlay *overlay, const struct plan *plan, struct run *run,
                        int limits, const struct child *signals)
{
    if (overlay->layers.path == NULL)
        return;
    AUTO_FREE char *upper = path_join(overlay->layers.path, "upper");
    /* The sandbox failed before it had a copy. */
    if (access(upper, F_OK) < 0)
        return;
    const bool is_sound = limits_ask(limits, LIMITS_END) && run_was_undisturbed(run);
    const bool is_changed = has_changes(upper, plan->copied);
    struct handover handover = {
        .plan = plan,
        .workspace = plan->copied,
        .upper = upper,
        .changes = overlay->changes,
        .apply = is_changed && is_sound && applies(plan) && run->end.status == 0,
        .keeps = is_changed && is_sound ? &plan->keeps : NULL,
        .baseline = &overlay->baseline,
    };
    if (is_changed && applies(plan) && !handover.apply)
        handover_drop(&handover);
    const int written = handover_is_wanted(&handover) ? handover_run(&handover, signals) : 0;
    if (written != 0)
        run_fail(run, NULL);
    if (written != 0 && written != EXIT_REFUSED)
        keep_layers(&overlay->layers);
}

void overlay_remove(struct overlay *overlay)
{
    baseline_close(&overlay->baseline);
    run_directory_remove(&overlay->layers);
}

void overlays_sweep(void)
{
    struct error none;
    AUTO_FREE char *copies = dirs_cache("copies", &none);
    if (copies != NULL)
        run_directory_sweep(copies);
}
