#include "changes/wall.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "confine/confine.h"
#include "git/history.h"

enum {
    READ_WRITE = ACCESS_READ | ACCESS_WRITE
};

#define CALLS                                                                              \
    CONFINE_FILE_CALLS " " DEPUTY_CALLS " openat2 chmod fchmod fchmodat fchmodat2 fchown " \
                       "utimensat fsetxattr recvfrom poll ppoll nanosleep clock_nanosleep"

static int start_history(void *server, struct error *error)
{
    return history_start(*(const int *)server, error);
}

static int prepare_history(struct wall *wall, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket");
    AUTO_CLOSE int client = ends[0];
    AUTO_CLOSE int server = ends[1];
    const struct deputy_task task = {.act = start_history, .context = &server};
    if (deputy_start(&wall->starter, task, error) < 0)
        return -1;
    wall->history = fd_take(&client);
    return 0;
}

int wall_connect_history(void *wall, struct error *error)
{
    struct wall *self = wall;
    return deputy_ask(&self->starter, error) < 0 ? -1 : fd_take(&self->history);
}

void wall_close(struct wall *wall)
{
    if (wall->starter.pid != 0)
        cleanup_close(&wall->history);
    deputy_dismiss(&wall->starter);
}

static void allow_all(struct confine_rules *rules, const struct strlist *paths, unsigned access)
{
    vec_each (path, paths)
        confine_allow(rules, *path, access);
}

/* Only the parts that finding guards uses: the rest holds other workspaces' files, and code. */
static void allow_cache(struct confine_rules *rules)
{
    static const char *const names[] = {"untracked", "surveys"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error ignored;
        AUTO_FREE char *path = dirs_cache(names[i], &ignored);
        confine_allow(rules, path, READ_WRITE);
    }
}

static int enforce(const struct wall *wall, struct confine_rules *rules, struct error *error)
{
    rules->overrides_modes = true;
    rules->moves_files = true;
    rules->signals_children = true;
    allow_cache(rules);
    return confine(rules, wall->effort, error) < 0 ? fail_prefix(error, "cannot confine itself")
                                                   : 0;
}

int wall_raise_outer(struct wall *wall, const struct plan *plan, const struct origin *origin,
                     struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {.calls = CALLS " " CONFINE_AGAIN_CALLS};
    confine_allow(&rules, "/", ACCESS_READ);
    /* A workspace that cannot be found is an error later, once the changes are safe. */
    confine_allow(&rules, plan->places.workspace, READ_WRITE);
    AUTO_STRLIST struct strlist places = {0};
    stores_writable(true, &places);
    allow_all(&rules, &places, READ_WRITE);
    /* An upper directory is moved away while it is read. */
    AUTO_FREE char *around = origin->upper ? realpath(origin->upper, NULL) : NULL;
    if (around != NULL)
        path_up(around);
    confine_allow(&rules, around, READ_WRITE);
    return prepare_history(wall, error) < 0 ? -1 : enforce(wall, &rules, error);
}

static void allow_git_settings(struct confine_rules *rules)
{
    static const char *const in_home[] = {".gitconfig", ".config/git/config"};
    AUTO_FREE char *home = dirs_home();
    for (size_t i = 0; home != NULL && i < COUNT_OF(in_home); i++) {
        AUTO_FREE char *path = path_join(home, in_home[i]);
        confine_allow(rules, path, ACCESS_READ);
    }
    confine_allow(rules, "/etc/gitconfig", ACCESS_READ);
}

int wall_raise_inner(struct wall *wall, const struct plan *plan, const struct guards *guards,
                     struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {.calls = CALLS};
    confine_allow(&rules, plan->places.workspace, READ_WRITE);
    confine_allow(&rules, plan->places.project, ACCESS_READ);
    confine_allow(&rules, plan->places.git_dir, ACCESS_READ);
    confine_allow(&rules, plan->places.git_common_dir, ACCESS_READ);
    allow_git_settings(&rules);
    /* Among these are the files that git's settings include. */
    vec_each (guard, &guards->found) {
        if (guard->kind == GUARD_PROTECT && !path_below(guard->path, plan->places.workspace))
            confine_allow(&rules, guard->path, ACCESS_READ);
    }
    AUTO_STRLIST struct strlist places = {0};
    stores_writable(false, &places);
    allow_all(&rules, &places, READ_WRITE);
    return enforce(wall, &rules, error);
}
