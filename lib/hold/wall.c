#include "hold/wall.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/deputy.h"
#include "base/dirs.h"
#include "base/path.h"
#include "changes/stores.h"
#include "channel/caller.h"
#include "confine/confine.h"

#define SERVING_CALLS                                                                         \
    CONFINE_FILE_CALLS " " DEPUTY_CALLS " poll ppoll accept4 getsockopt setsockopt recvfrom " \
                       "sendmsg recvmsg pidfd_open pidfd_send_signal kill"

/* Its children do the syncs. They run git and cordon-changes, which confines itself further. */
#define SYNCING_CALLS \
    CONFINE_PROGRAM_CALLS " " CONFINE_AGAIN_CALLS " @metadata @memory @identity socketpair"

enum {
    READ_WRITE = ACCESS_READ | ACCESS_WRITE
};

/* A regular file is replaced by a new one, which takes the right to write its directory. */
static void allow_output(struct confine_rules *rules, const char *path)
{
    struct stat status;
    struct error ignored;
    if (stat(path, &status) == 0)
        confine_allow(rules, path, READ_WRITE);
    else
        status.st_mode = S_IFREG;
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *directory = real ? str_copy(real) : path_absolute(path, &ignored);
    if (S_ISREG(status.st_mode) && directory != NULL && path_up(directory))
        confine_allow(rules, directory, READ_WRITE);
}

static void allow_syncs(struct confine_rules *rules, const struct holder *holder)
{
    static const char *const caches[] = {"locks", "surveys", "untracked"};
    rules->calls = SERVING_CALLS " " SYNCING_CALLS;
    rules->overrides_modes = rules->moves_files = true;
    /* Git's settings can include any file. */
    confine_allow(rules, "/", ACCESS_READ | ACCESS_EXECUTE);
    confine_allow(rules, "/dev/null", READ_WRITE);
    confine_allow(rules, SPOOL_DIRECTORY, READ_WRITE);
    confine_allow(rules, holder->terms.workspace, READ_WRITE);
    AUTO_STRLIST struct strlist stores = {0};
    stores_writable(true, &stores);
    vec_each (path, &stores)
        confine_allow(rules, *path, READ_WRITE);
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        struct error ignored;
        AUTO_FREE char *path = dirs_cache(caches[i], &ignored);
        confine_allow(rules, path, READ_WRITE);
    }
    if (holder->changes != NULL)
        allow_output(rules, holder->changes);
}

int holder_confine(const struct holder *holder, struct best_effort *effort, struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {.calls = SERVING_CALLS, .signals_children = true};
    /* To tell which PID namespace a joiner is in. */
    confine_allow(&rules, "/proc/self/fdinfo", ACCESS_READ);
    if (holder->copy != NULL)
        allow_syncs(&rules, holder);
    return confine(&rules, effort, error) < 0 ? fail_prefix(error, "cannot confine itself") : 0;
}
