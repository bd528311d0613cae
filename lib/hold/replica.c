#include "hold/replica.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "channel/tree.h"
#include "guard/shown.h"

static bool admit(void *context, const struct walk_entry *entry)
{
    const struct terms *terms = context;
    return !shown_is_absent(terms->guards, entry->path, S_ISDIR(entry->status.st_mode));
}

static int show(void *context, const char *path, int fd, struct text *shown, struct error *error)
{
    const struct terms *terms = context;
    return shown_read(terms->guards, path, fd, shown, error);
}

static int copy_tree(const struct terms *terms, const char *target, struct text *records,
                     struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    const pid_t packer = fork();
    if (packer == 0) {
        close(ends[0]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const struct tree_source source = {terms->workspace, admit, show, (void *)terms};
        const int result = privilege_drop(error) < 0 ? -1 : tree_pack(&source, ends[1], error);
        _exit(result < 0 && error->code != EPIPE ? refuse(error) : 0);
    }
    cleanup_close(&ends[1]);
    /* That fails unless it has seen the tree's last entry. */
    const int result = packer < 0 ? fail_errno(error, "cannot start a process")
                                  : tree_unpack(ends[0], target, records, error);
    close(ends[0]);
    if (packer > 0)
        waitpid(packer, NULL, 0);
    return result;
}

/* nswrap needs something to lay its covers on. */
static int make_places(const struct terms *terms, const char *target, struct error *error)
{
    vec_each (guard, &terms->guards->found) {
        const char *below = path_below(guard->path, terms->workspace);
        AUTO_FREE char *path = below ? path_join(target, below) : NULL;
        struct stat status;
        if (path == NULL || lstat(path, &status) == 0)
            continue;
        AUTO_FREE char *parent = str_copy(path);
        path_up(parent);
        if (stat(parent, &status) < 0 || chmod(parent, S_IRWXU) < 0 ||
            (S_ISDIR(guard->type) ? mkdir(path, 0) : mknod(path, S_IFREG, 0)) < 0 ||
            chmod(parent, status.st_mode & ALLPERMS) < 0)
            return fail_errno(error, "cannot make a place for %s", guard->path);
    }
    return 0;
}

char *replica_make(const struct terms *terms, struct run_directory *place, struct text *records,
                   struct error *error)
{
    AUTO_FREE char *parent = dirs_cache("copies", error);
    if (parent == NULL || run_directory_make(parent, place, error) < 0)
        return NULL;
    AUTO_FREE char *real = realpath(place->path, NULL);
    if (real == NULL || path_below(real, terms->workspace)) {
        error_set(error, "the copy would be kept in %s, inside the workspace; set XDG_CACHE_HOME",
                  parent);
        return NULL;
    }
    char *target = path_join(real, "copy");
    if (copy_tree(terms, target, records, error) == 0 && make_places(terms, target, error) == 0)
        return target;
    free(target);
    return NULL;
}
