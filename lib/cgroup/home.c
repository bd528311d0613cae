#include "cgroup/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cgroup/node.h"
#include "cgroup/systemd.h"

#define OWN_LEAF "supervisor"
#define CURE "run it as root or from a leaf of a cgroup that is delegated to this user"

enum {
    LIST_MOST = 4096
};

static int put_in(const char *cgroup, const char *file, const char *value, struct error *error)
{
    AUTO_FREE char *path = path_join(cgroup, file);
    return file_put(AT_FDCWD, path, value, error);
}

static int access_in(const char *cgroup, const char *file, int mode)
{
    AUTO_FREE char *path = path_join(cgroup, file);
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}

/* The contents of a short file, without the final newline; empty if it cannot be read. */
static char *read_in(const char *cgroup, const char *file)
{
    AUTO_FREE char *path = path_join(cgroup, file);
    AUTO_TEXT struct text contents = {0};
    struct error ignored;
    if (file_read(AT_FDCWD, path, LIST_MOST, &contents, &ignored) < 0 || contents.length == 0)
        return str_copy("");
    return str_copy(str_trim(contents.data));
}

/* The top of a cgroup namespace looks like the root, but has this file. */
static bool is_root(const struct location *own)
{
    return own->top && access_in(own->path, "cgroup.type", F_OK) < 0 && errno == ENOENT;
}

/* systemd rewrites the controllers of any cgroup that it has not delegated. */
static bool may_manage(const char *path)
{
    const char *name = path_base(path);
    return access_in(path, "cgroup.procs", W_OK) == 0 &&
           (node_is_name(name, "") || node_is_name(name, SCOPE_SUFFIX) || !systemd_is_running() ||
            systemd_has_delegated(path));
}

static bool is_alone_in(const char *path)
{
    AUTO_FREE char *members = read_in(path, "cgroup.procs");
    AUTO_FREE char *self = str_format("%d", getpid());
    return str_equal(members, self);
}

/* The command of another run must stay where that run can count and kill it. */
static bool leaves_a_run(const char *own, const char *home)
{
    AUTO_FREE char *path = str_copy(own);
    while (home == NULL || path_below(home, path) == NULL) {
        if (node_is_name(path_base(path), ""))
            return true;
        if (!path_up(path))
            break;
    }
    return false;
}

static int step_down(const char *path, struct error *error)
{
    AUTO_FREE char *leaf = path_join(path, OWN_LEAF);
    if (directory_make(AT_FDCWD, leaf, 0755, error) < 0)
        return -1;
    return put_in(leaf, "cgroup.procs", "0", error);
}

static int settle_in_scope(struct home *home, struct error *error)
{
    AUTO_LAYOUT struct layout moved = {0};
    if (systemd_enter_scope(error) < 0 || layout_read(&moved, error) < 0)
        return -1;
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        const struct location *now = &moved.of[each];
        if (now->unified && now->path != NULL && node_is_name(path_base(now->path), SCOPE_SUFFIX)) {
            *home = (struct home){.path = str_copy(now->path), .scope = true};
            return step_down(home->path, error);
        }
    }
    return fail(error, "no mount shows the cgroup that systemd gave");
}

static int choose(const struct location *own, struct home *home, struct error *error)
{
    AUTO_FREE char *parent = path_parent(own->path);
    if (is_root(own) && access_in(own->path, "cgroup.procs", W_OK) == 0) {
        home->path = str_copy(own->path);
        return 0;
    }
    if (!own->top && may_manage(parent) && !leaves_a_run(own->path, parent)) {
        home->path = str_copy(parent);
        return 0;
    }
    if (may_manage(own->path) && is_alone_in(own->path)) {
        *home = (struct home){.path = str_copy(own->path), .vacated = true};
        return step_down(home->path, error);
    }
    if (systemd_is_running() && !leaves_a_run(own->path, NULL))
        return settle_in_scope(home, error);
    if (access_in(own->path, "cgroup.procs", W_OK) < 0)
        return fail(error, "the cgroup %s is not writable; " CURE, own->path);
    return fail(error, "the cgroup %s holds other processes; move them all into a leaf below it",
                own->path);
}

int home_find(const struct location *own, struct cgroup_limits *limits, struct home *home,
              struct error *error)
{
    /* systemd may remove a cgroup as soon as this process has left it, so they are read first. */
    VEC(struct cgroup_limits) upward = {0};
    AUTO_FREE char *path = str_copy(own->path);
    struct cgroup_limits tightest = *limits;
    int result = 0;
    for (bool more = !own->top; more && result == 0;) {
        result = controller_adopt_limits(path, &tightest, error);
        vec_push(&upward, tightest);
        more = path_up(path) && (access_in(path, "cgroup.type", F_OK) == 0 || errno != ENOENT);
    }
    if (result == 0)
        result = choose(own, home, error);

    AUTO_FREE char *left = str_copy(own->path);
    vec_each (level, &upward) {
        if (result < 0 || path_below(home->path, left) != NULL)
            break;
        *limits = *level;
        path_up(left);
    }
    free(upward.items);
    return result;
}

static bool lists(const struct home *home, const char *file, enum controller controller)
{
    AUTO_FREE char *names = read_in(home->path, file);
    return str_list_has(names, ' ', controller_name(controller));
}

int home_enable(const struct home *home, enum controller controller, struct error *error)
{
    const char *name = controller_name(controller);
    AUTO_FREE char *change = str_format("+%s", name);
    if (lists(home, "cgroup.subtree_control", controller) ||
        put_in(home->path, "cgroup.subtree_control", change, error) == 0)
        return 0;
    if (lists(home, "cgroup.controllers", controller))
        return -1;
    if (home->scope && geteuid() != 0)
        return fail(error,
                    "systemd does not delegate the %s controller to users; as root, add "
                    "\"Delegate=cpu memory pids\" with: systemctl edit user@.service",
                    name);
    /* An enclosing run has only the controllers that it needed itself. */
    if (node_is_name(path_base(home->path), "")) {
        AUTO_FREE char *above = path_parent(home->path);
        if (home_enable(&(struct home){.path = above}, controller, error) < 0)
            return -1;
        return put_in(home->path, "cgroup.subtree_control", change, error);
    }
    return fail(error, "the cgroup %s has no %s controller; enable it in the cgroups above",
                home->path, name);
}

/*
 * systemd removes a scope once it is empty. If a directory goes from under it meanwhile, it gives
 * up and leaves the rest for good. So only the processes are ended here.
 */
void home_sweep_scopes(const struct home *home)
{
    if (!home->scope)
        return;
    AUTO_FREE char *slice = path_parent(home->path);
    AUTO_STRLIST struct strlist names = {0};
    struct error ignored;
    if (directory_list(AT_FDCWD, slice, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *scope = path_join(slice, *name);
        if (node_is_name(*name, SCOPE_SUFFIX))
            node_sweep(scope, SWEEP_EMPTY);
    }
}

/* No process could enter the cgroup again while its children have controllers. */
static void step_up(const char *path)
{
    /* Its links are its name, "." and each child's "..". Another child still needs its limits. */
    struct stat status;
    if (stat(path, &status) < 0 || status.st_nlink > 3)
        return;
    AUTO_FREE char *leaf = path_join(path, OWN_LEAF);
    struct error ignored;
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        AUTO_FREE char *change = str_format("-%s", controller_name(each));
        put_in(path, "cgroup.subtree_control", change, &ignored);
    }
    put_in(path, "cgroup.procs", "0", &ignored);
    rmdir(leaf);
}

void home_leave(struct home *home)
{
    if (home->vacated)
        step_up(home->path);
    free(home->path);
    *home = (struct home){0};
}
