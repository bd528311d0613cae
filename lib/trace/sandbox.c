#include "trace/sandbox.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "confine/landlock.h"
#include "ns/covers.h"
#include "ns/own_proc.h"
#include "ns/warden.h"
#include "plan/rights.h"
#include "trace/known_paths.h"

const char *const action_names[ACTION_COUNT] = {
    "look", "read", "write", "execute", "load", "create", "remove", "change", "connect",
};

static const struct {
    /* What Landlock asks for, and the key that gives it. */
    unsigned access;
    enum key key;
    /* What the file's mode must allow, as for access(2). */
    int mode;
    const char *reason;
    const char *why;
} needs[ACTION_COUNT] = {
#define READING "no-read", "no rule allows reading it"
#define WRITING "read-only", "no rule allows writing there"
#define EXECUTING "no-execute", "no rule allows executing it"
    [ACTION_LOOK] = {0, KEY_RO, F_OK, READING},
    [ACTION_READ] = {ACCESS_READ, KEY_RO, R_OK, READING},
    [ACTION_WRITE] = {ACCESS_WRITE, KEY_RW, W_OK, WRITING},
    [ACTION_EXECUTE] = {ACCESS_EXECUTE, KEY_ROX, X_OK, EXECUTING},
    [ACTION_LOAD] = {0, KEY_ROX, F_OK, EXECUTING},
    [ACTION_CREATE] = {ACCESS_WRITE, KEY_RW, W_OK | X_OK, WRITING},
    [ACTION_REMOVE] = {ACCESS_WRITE, KEY_RW, W_OK | X_OK, WRITING},
    [ACTION_CHANGE] = {0, KEY_RW, F_OK, WRITING},
    [ACTION_CONNECT] = {ACCESS_CONNECT, KEY_UNIX, W_OK, "no-connect",
                        "no rule allows connecting to it"},
};

/* llwrap looks for each grant inside the view, and refuses to go on without one. */
static int check_reach(const struct sandbox *sandbox, struct error *error)
{
    vec_each (grant, &sandbox->plan->grants.list) {
        const struct guard *guard = guards_cover(&sandbox->guards, grant->path, GUARD_HIDE);
        if (guard == NULL || str_equal(guard->path, grant->path) || grant->rule == NULL ||
            grant->rule->optional)
            continue;
        error_set(error, "cannot grant %s, which is in the hidden %s", grant->path, guard->path);
        return fail_at(grant->rule, error);
    }
    return 0;
}

int sandbox_load(struct sandbox *sandbox, const struct plan *plan, struct error *error)
{
    *sandbox =
        (struct sandbox){.plan = plan, .has_view = plan->mounts.count > 0, .abi = landlock_abi()};
    if (!sandbox->has_view)
        return 0;
    rights_in_view(plan, true, &sandbox->landlock);
    return guards_open(&sandbox->guards, plan, error) < 0 ? -1 : check_reach(sandbox, error);
}

void sandbox_free(struct sandbox *sandbox)
{
    grants_free(&sandbox->landlock);
    guards_free(&sandbox->guards);
    *sandbox = (struct sandbox){0};
}

static bool has_step_below(const step_list *steps, const char *path)
{
    vec_each (step, steps) {
        if (path_below(step->path, path))
            return true;
    }
    return false;
}

/* Whether nswrap makes this link or bare directory on the way to something else. */
static bool is_made_on_the_way(const struct sandbox *sandbox, const char *path)
{
    vec_each (entry, &sandbox->plan->mounts) {
        if (path_below(entry->path, path))
            return true;
    }
    return has_step_below(&sandbox->plan->grants.steps, path) ||
           path_below(sandbox->plan->places.directory, path) ||
           str_list_has("/dev/fd,/dev/stdin,/dev/stdout,/dev/stderr,/dev/ptmx", ',', path);
}

bool sandbox_shows(const struct sandbox *sandbox, const char *path)
{
    return !sandbox->has_view || mount_is_hosts(mounts_find(&sandbox->plan->mounts, path)) ||
           is_made_on_the_way(sandbox, path);
}

/* Where systems keep their own files, what an image lacks is not something of the host's denied. */
static bool is_images(const struct sandbox *sandbox, const char *path)
{
    AUTO_FREE char *top = str_copy_n(path + 1, strcspn(path + 1, "/"));
    const struct mount *holder = mounts_find(&sandbox->plan->mounts, path);
    return holder != NULL && holder->kind == MOUNT_IMAGE && !path_below(path, "/var/tmp") &&
           str_list_has("bin,etc,lib,lib32,lib64,libx32,opt,run,sbin,usr,var", ',', top);
}

static const struct detour *first_unshown(const struct sandbox *sandbox, const struct place *place)
{
    vec_each (detour, &place->detours) {
        if (!detour->inside && !sandbox_shows(sandbox, detour->path) &&
            !is_images(sandbox, detour->path))
            return detour;
    }
    return NULL;
}

char *sandbox_name(const struct sandbox *sandbox, const struct place *place, enum action action)
{
    const struct detour *detour = first_unshown(sandbox, place);
    const char *real = action_is_on_directory(action) ? place->directory : place->path;
    char *name = str_copy(detour ? detour->name : real);
    if (detour == NULL || !action_is_on_directory(action))
        return name;
    while (path_up(name)) {
        AUTO_FREE char *resolved = realpath(name, NULL);
        if (resolved != NULL && str_equal(resolved, real))
            return name;
    }
    free(name);
    return str_copy(real);
}

/* Whether nswrap lays a cover there, as it does only over the host's files. */
static bool is_covered(const struct sandbox *sandbox, const struct guard *guard)
{
    bool covered = mount_is_hosts(mounts_find(&sandbox->plan->mounts, guard->path));
    vec_each (entry, &sandbox->plan->mounts)
        covered |= mount_is_hosts(entry) && path_below(entry->path, guard->path);
    return covered;
}

/*
 * A pattern hides only what was there at the start. Of several guards, this prefers a covered one.
 */
static const struct guard *hider(const struct sandbox *sandbox, const struct place *place)
{
    const struct guard *found = guards_cover(&sandbox->guards, place->path, GUARD_HIDE);
    vec_each (detour, &place->detours) {
        const struct guard *guard = guards_cover(&sandbox->guards, detour->path, GUARD_HIDE);
        if (guard != NULL && (found == NULL || !is_covered(sandbox, found)) &&
            (!str_equal(guard->path, detour->path) || !is_covered(sandbox, guard)))
            found = guard;
    }
    return found;
}

/* A read-only mount leaves devices, FIFOs and sockets open to writing. */
static bool needs_writable_mount(const struct place *place, enum action action)
{
    const mode_t mode = place->status.st_mode;
    return action_writes(action) && (action != ACTION_WRITE || S_ISREG(mode) || S_ISDIR(mode));
}

static struct ruling deny_protected(const struct guard_pattern *pattern)
{
    const struct rule *rule = pattern->rule ? pattern->rule : pattern->implied_by;
    return ruling_deny("protected",
                       rule ? "it is protected by" : "policy and event files are always protected",
                       rule);
}

static bool is_in_own_home(const struct sandbox *sandbox, const char *path)
{
    const struct mount *holder = mounts_find(&sandbox->plan->mounts, path);
    return holder != NULL && (holder->kind == MOUNT_HOME || holder->kind == MOUNT_IMAGE);
}

/* Whether nswrap covers a guard above the path, or with `below` one that the path leads to. */
static bool has_cover(const struct sandbox *sandbox, const char *path, bool below)
{
    const struct view view = {.plan = sandbox->plan, .guards = sandbox->guards};
    vec_each (guard, &sandbox->guards.found) {
        const bool related = below ? !guard->movable && path_below(guard->path, path)
                                   : path_below(path, guard->path) != NULL;
        if (related && covers_are_needed(&view, guard))
            return true;
    }
    return false;
}

/* A home has none of the host's files, so only a cover for a grant in it protects anything. */
static bool can_be_protected(const struct sandbox *sandbox, const char *path)
{
    return !is_in_own_home(sandbox, path) || has_cover(sandbox, path, false);
}

static bool is_pinned(const struct sandbox *sandbox, const char *path)
{
    const struct mount *holder = mounts_find(&sandbox->plan->mounts, path);
    vec_each (guard, &sandbox->guards.found) {
        const bool is_judged_later =
            holder && holder->kind == MOUNT_COPY && guard->kind == GUARD_PROTECT &&
            sandbox->guards.patterns.items[guard->pattern].role != ROLE_OWN;
        if (!guard->movable && !is_judged_later && path_below(guard->path, path))
            return true;
    }
    return (holder && str_equal(holder->path, path)) ||
           has_step_below(&sandbox->guards.steps, path);
}

static struct ruling allow_by_grant(const struct sandbox *sandbox, const char *path,
                                    unsigned access)
{
    const struct grant *grant = grants_find(&sandbox->plan->grants, path, access ? access : ~0U);
    if (grant == NULL)
        grant = grants_find(&sandbox->plan->grants, path, ~0U);
    if (grant == NULL || grant->rule == NULL)
        return ruling_allow("implied", "the sandbox itself needs it", NULL);
    return ruling_allow("rule", "by", grant->rule);
}

/* For a path that the view has. `holder` is NULL where mounts forbid nothing. */
static struct ruling decide_shown(const struct sandbox *sandbox, const struct place *place,
                                  enum action action, const char *path, const struct mount *holder)
{
    unsigned wanted = needs[action].access;
    if (action == ACTION_CONNECT && sandbox->abi < ABI_UNIX && sandbox->has_view)
        wanted = 0;
    unsigned access =
        grants_access(sandbox->has_view ? &sandbox->landlock : &sandbox->plan->grants, path);
    if ((access & ACCESS_LIST) != 0 && S_ISDIR(place->status.st_mode))
        access |= ACCESS_READ;
    const bool runs = action == ACTION_EXECUTE || action == ACTION_LOAD;
    if ((wanted & ~access) != 0 || (holder && runs && !holder->executable) ||
        (holder && needs_writable_mount(place, action) && !holder->writable))
        return ruling_deny(needs[action].reason, needs[action].why, NULL);
    if (action == ACTION_REMOVE && is_pinned(sandbox, place->path))
        return ruling_deny("pinned", "a grant or a guard holds it in its place", NULL);
    return allow_by_grant(sandbox, path, wanted);
}

/* Of what is in a place of the sandbox's own. In a home, the way to a grant can be renamed. */
static bool is_removable(const struct sandbox *sandbox, const struct place *place)
{
    if (!is_made_on_the_way(sandbox, place->path))
        return place->inside;
    return is_in_own_home(sandbox, place->path) &&
           !str_equal(place->path, sandbox->plan->places.home) &&
           !has_cover(sandbox, place->path, true) &&
           !has_step_below(&sandbox->guards.steps, place->path);
}

/* For a path where the view has none of the host's files. */
static struct ruling decide_unshown(const struct sandbox *sandbox, const struct place *place,
                                    enum action action, const char *path,
                                    const struct mount *holder)
{
    const bool furniture = is_made_on_the_way(sandbox, path);
    const bool inside = action_is_on_directory(action) ? place->directory_inside : place->inside;
    if (holder && holder->kind == MOUNT_IMAGE && (inside || furniture || is_images(sandbox, path)))
        return ruling_allow("own", "it is not the host's, but in the image of",
                            plan_last(sandbox->plan, KEY_IMAGE));
    const bool is_homes = holder && holder->kind == MOUNT_HOME && furniture;
    const bool own =
        holder && (str_equal(holder->path, path) || is_homes || (inside && !furniture));
    if (own && (action != ACTION_REMOVE || is_removable(sandbox, place)))
        return holder->source != NULL
                   ? ruling_allow("own", "it is in the home that is kept by",
                                  plan_last(sandbox->plan, KEY_HOME))
                   : ruling_allow("own", "it is the sandbox's own, and ends with it", NULL);
    if (furniture && (action == ACTION_LOOK || action == ACTION_READ))
        return ruling_allow("bare", "it shows only the way to what is granted", NULL);
    if (furniture && !own)
        return ruling_deny(needs[action].reason, needs[action].why, NULL);
    return ruling_deny("not-granted", "no rule grants it, so it is absent", NULL);
}

static struct ruling decide_unhidden(const struct sandbox *sandbox, const struct place *place,
                                     enum action action, const char *path)
{
    const bool is_directory = S_ISDIR(place->status.st_mode);
    if (needs_writable_mount(place, action) && can_be_protected(sandbox, place->path) &&
        guards_judge(&sandbox->guards, place->path, is_directory) >= GUARD_PROTECT) {
        const struct guard_pattern *pattern =
            guards_protector(&sandbox->guards, place->path, is_directory);
        if (pattern != NULL)
            return deny_protected(pattern);
    }
    if (first_unshown(sandbox, place) != NULL)
        return ruling_deny("not-granted", "no rule grants the way to it, so it is absent", NULL);

    if (str_equal(path, "/dev/ptmx"))
        path = "/dev/pts/ptmx";
    const struct mount *holder = mounts_find(&sandbox->plan->mounts, path);
    if (holder != NULL && holder->kind == MOUNT_BARE)
        holder = NULL;
    if (holder == NULL || mount_is_transient(holder) || holder->kind == MOUNT_HOME)
        return decide_unshown(sandbox, place, action, path, holder);
    if (holder->kind == MOUNT_PROC && !holder->writable && action == ACTION_WRITE &&
        own_proc_is_harmless(path) && warden_hears_writes(sandbox->plan, &sandbox->guards))
        return ruling_allow("own", "a process may change this about itself", NULL);
    if (holder->kind == MOUNT_COPY && action == ACTION_CONNECT)
        return ruling_deny("in-copy", "in a copy of the workspace a socket leads nowhere", NULL);
    return decide_shown(sandbox, place, action, path, holder);
}

struct ruling sandbox_decide(const struct sandbox *sandbox, const struct place *place,
                             enum action action)
{
    const char *path = action_is_on_directory(action) ? place->directory : place->path;
    if (!sandbox->has_view)
        return decide_shown(sandbox, place, action, path, NULL);
    const struct ruling ruling = decide_unhidden(sandbox, place, action, path);
    const struct guard *hidden = sandbox->guards.patterns.items ? hider(sandbox, place) : NULL;
    return hidden != NULL && (is_covered(sandbox, hidden) || !ruling_allows(&ruling))
               ? ruling_deny("hidden", "it is hidden by",
                             sandbox->guards.patterns.items[hidden->pattern].rule)
               : ruling;
}

/* The command has no capabilities, so root too is bound by the mode. Gives why not, or NULL. */
static const char *mode_refusal(const char *path, int wanted)
{
    struct stat status;
    if (wanted == F_OK || path_below(path, "/proc") || lstat(path, &status) < 0)
        return NULL;
    const unsigned shift = status.st_uid == geteuid() ? 6 : group_member(status.st_gid) ? 3 : 0;
    const bool binds_root = geteuid() == 0 && ((unsigned)wanted & ~(status.st_mode >> shift)) != 0;
    /* No capability executes a file that nobody may. */
    const bool is_no_program =
        (wanted & X_OK) && !S_ISDIR(status.st_mode) && (status.st_mode & 0111) == 0;
    if (binds_root && !is_no_program)
        return "the policy allows it, but its own mode does not, and " ROOT_IS_POWERLESS;
    return binds_root || faccessat(AT_FDCWD, path, wanted, AT_EACCESS) < 0
               ? "the policy allows it, but its own mode or mount does not"
               : NULL;
}

static void add_grant(const struct sandbox *sandbox, const struct place *place, enum action action,
                      struct ruling *ruling)
{
    const mode_t mode = place->status.st_mode;
    /* mkdir -p, stopped at a directory that the host has. */
    if (action == ACTION_CREATE && S_ISDIR(mode))
        action = ACTION_WRITE;
    /* A search of PATH, stopped at its first look. */
    const bool program = action == ACTION_LOOK && S_ISREG(mode) && (mode & 0111) != 0;
    AUTO_FREE char *name = sandbox_name(sandbox, place, action);
    const enum key key = S_ISSOCK(mode) && action == ACTION_LOOK ? KEY_UNIX : needs[action].key;
    ruling_add_cure(ruling, program ? KEY_ROX : key, line_path(name, false));
    if (ruling->caution == NULL)
        ruling->caution = known_path_caution_for(
            action_is_on_directory(action) ? place->directory : place->path, action_writes(action));
}

static void add_cure(const struct sandbox *sandbox, const struct place *place, enum action action,
                     struct ruling *ruling)
{
    struct sandbox unguarded = *sandbox;
    unguarded.guards = (struct guards){0};
    if (str_equal(ruling->reason, "hidden")) {
        ruling_add_cure(ruling, KEY_UNHIDE, line_path(hider(sandbox, place)->match, true));
        ruling->caution = "secret";
    } else if (ruling->rule != NULL && ruling->rule->key == KEY_PROTECT_GIT) {
        ruling_add_cure(ruling, KEY_PROTECT_GIT, str_copy("no"));
        ruling->caution = "git would run what the command plants";
    } else if (str_equal(ruling->reason, "protected") && ruling->rule != NULL) {
        const struct guards *guards = &sandbox->guards;
        const bool is_directory = S_ISDIR(place->status.st_mode);
        const struct guard_pattern *pattern = guards_protector(guards, place->path, is_directory);
        AUTO_FREE char *match =
            str_copy_n(place->path, guards_match(guards, pattern, place->path, is_directory));
        ruling_add_cure(ruling, KEY_UNPROTECT, line_path(match, true));
        ruling->caution = rule_is_built_in(ruling->rule)
                              ? "an editor or an agent would run what the command plants"
                              : NULL;
    } else if (str_list_has("protected,pinned,in-copy", ',', ruling->reason)) {
        return;
    }
    const struct ruling rest = sandbox_decide(&unguarded, place, action);
    if (!ruling_allows(&rest) && !str_list_has("pinned,in-copy", ',', rest.reason))
        add_grant(sandbox, place, action, ruling);
}

struct ruling sandbox_judge(const struct sandbox *sandbox, const struct place *place,
                            enum action action)
{
    struct ruling ruling = sandbox_decide(sandbox, place, action);
    const char *path = action_is_on_directory(action) ? place->directory : place->path;
    if (!ruling_allows(&ruling)) {
        add_cure(sandbox, place, action, &ruling);
        return ruling;
    }
    const char *why = str_list_has("own,bare", ',', ruling.reason)
                          ? NULL
                          : mode_refusal(path, needs[action].mode);
    return why ? ruling_deny("mode", why, NULL) : ruling;
}
