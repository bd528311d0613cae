#include "ns/blame.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "ns/caller.h"

static void start(struct blame *blame)
{
    /* Files get their times from this clock. */
    if (blame->since.tv_sec == 0)
        clock_gettime(CLOCK_REALTIME_COARSE, &blame->since);
    blame->has_called = true;
}

void blame_deafen(struct blame *blame)
{
    start(blame);
    blame->deaf = true;
}

void blame_retire(struct blame *blame)
{
    size_t kept = 0;
    vec_each (call, &blame->pending) {
        if (call->returned)
            free(call->path);
        else
            blame->pending.items[kept++] = *call;
    }
    blame->pending.count = kept;
}

void blame_note(struct blame *blame, const struct write_call *call)
{
    if (call->kind == CALL_UNHEARD)
        blame_deafen(blame);
    if (!call_makes_name(call))
        return;
    start(blame);
    vec_each (earlier, &blame->pending)
        earlier->returned |= earlier->thread == call->thread;
    blame_retire(blame);
    vec_push(&blame->pending, (struct pending_call){call->thread, call->number,
                                                    str_copy(call->path ? call->path : "")});
}

bool blame_is_claimed(const struct blame *blame, const char *path)
{
    vec_each (call, &blame->pending) {
        if (str_equal(call->path, path))
            return true;
    }
    return false;
}

bool blame_appearance(struct blame *blame, const char *path)
{
    const bool may_be = blame->deaf || blame->pending.count > 0;
    /* With two calls under way, one could have made the name that the other claimed. */
    if (blame->pending.count == 1 && str_equal(blame->pending.items[0].path, path)) {
        blame->pending.items[0].returned = true;
        blame_retire(blame);
    }
    return may_be;
}

void blame_check(struct blame *blame)
{
    vec_each (call, &blame->pending)
        call->returned = caller_has_returned(call->thread, call->number, &call->runtime);
}

static bool is_below_any(const struct strlist *directories, const char *path)
{
    vec_each (directory, directories) {
        if (path_below(path, *directory))
            return true;
    }
    return false;
}

bool blame_falls_on(const struct blame *blame, const char *path)
{
    struct stat status;
    if (!blame->has_called || is_below_any(&blame->innocent, path) || lstat(path, &status) < 0)
        return false;
    const struct timespec changed = status.st_ctim;
    /* Some file systems keep whole seconds only, and some of those only even ones. */
    if (is_below_any(&blame->moved, path) || changed.tv_nsec == 0)
        return is_below_any(&blame->moved, path) || changed.tv_sec >= blame->since.tv_sec - 1;
    return changed.tv_sec != blame->since.tv_sec ? changed.tv_sec > blame->since.tv_sec
                                                 : changed.tv_nsec >= blame->since.tv_nsec;
}

void blame_reset(struct blame *blame)
{
    blame->has_called = blame->deaf || blame->pending.count > 0;
    strlist_free(&blame->innocent);
    if (!blame->has_called)
        strlist_free(&blame->moved);
}
