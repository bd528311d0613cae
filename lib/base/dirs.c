#include "base/dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/path.h"

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value == '/' ? value : NULL;
}

char *dirs_account_home(void)
{
    /* getpwuid would load shared libraries into a static program. */
    FILE *users = fopen("/etc/passwd", "re");
    if (users == NULL)
        return NULL;
    const struct passwd *user = fgetpwent(users);
    while (user != NULL && user->pw_uid != geteuid())
        user = fgetpwent(users);
    char *home = user != NULL && *user->pw_dir == '/' ? str_copy(user->pw_dir) : NULL;
    fclose(users);
    return home;
}

char *dirs_home(void)
{
    const char *variable = absolute_variable("HOME");
    return variable ? str_copy(variable) : dirs_account_home();
}

static char *user_directory(const char *variable, const char *under_home)
{
    const char *base = absolute_variable(variable);
    if (base != NULL)
        return path_join(base, "cordon");
    AUTO_FREE char *home = under_home ? dirs_home() : NULL;
    return home ? path_join(home, under_home) : NULL;
}

char *dirs_config(void)
{
    return user_directory("XDG_CONFIG_HOME", ".config/cordon");
}

static int make_private(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0) {
        if (directory_make(AT_FDCWD, path, 0700, error) < 0)
            return -1;
        if (lstat(path, &status) < 0)
            return fail_errno(error, "cannot use %s", path);
    }
    /* The user's own link may move it to another disk. */
    if (S_ISLNK(status.st_mode) && status.st_uid == geteuid() && stat(path, &status) < 0)
        return fail_errno(error, "cannot use %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail(error, "cannot use %s: it is not a directory of this user's", path);
    if ((status.st_mode & 077) != 0 && chmod(path, 0700) < 0)
        return fail_errno(error, "cannot make %s private", path);
    return 0;
}

static char *private_directory(const char *preferred, const char *shared, const char *name,
                               struct error *error)
{
    AUTO_FREE char *fallback = NULL;
    if (preferred == NULL || make_private(preferred, error) < 0) {
        fallback = str_format("%s/cordon-%u", shared, geteuid());
        if (make_private(fallback, error) < 0)
            return NULL;
    }
    char *path = path_join(fallback ? fallback : preferred, name);
    if (directory_make(AT_FDCWD, path, 0700, error) == 0)
        return path;
    free(path);
    return NULL;
}

char *dirs_cache(const char *name, struct error *error)
{
    AUTO_FREE char *preferred = user_directory("XDG_CACHE_HOME", ".cache/cordon");
    return private_directory(preferred, "/tmp", name, error);
}

char *dirs_temporary(const char *name, struct error *error)
{
    return private_directory(NULL, "/tmp", name, error);
}

char *dirs_runtime(const char *name, struct error *error)
{
    AUTO_FREE char *preferred = user_directory("XDG_RUNTIME_DIR", NULL);
    return private_directory(preferred, "/dev/shm", name, error);
}

void dirs_of_area(enum area area, struct strlist *paths)
{
    AUTO_FREE char *own = area == AREA_CACHE ? user_directory("XDG_CACHE_HOME", ".cache/cordon")
                          : area == AREA_RUNTIME
                              ? user_directory("XDG_RUNTIME_DIR", NULL)
                              : user_directory("XDG_STATE_HOME", ".local/state/cordon");
    if (own != NULL)
        strlist_adopt(paths, area == AREA_CHANGES ? path_join(own, "changes") : str_copy(own));
    const uid_t user = geteuid();
    if (area == AREA_CHANGES) {
        strlist_adopt(paths, str_format("/var/tmp/cordon-changes-%u", user));
        strlist_adopt(paths, str_format("/dev/shm/cordon-changes-%u", user));
    } else {
        strlist_adopt(paths,
                      str_format("%s/cordon-%u", area == AREA_CACHE ? "/tmp" : "/dev/shm", user));
    }
}

int run_directory_claim(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || access(path, F_OK) < 0)
        return -1;
    return fd_take(&fd);
}

void run_directory_sweep(const char *parent)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, parent, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(parent, *name);
        AUTO_CLOSE int lock = str_after(*name, "run-") ? run_directory_claim(path) : -1;
        if (lock >= 0)
            tree_remove(AT_FDCWD, path, &ignored);
    }
}

int run_directory_make(const char *parent, struct run_directory *run, struct error *error)
{
    run_directory_sweep(parent);
    /* Another run's sweep can take the directory before it is locked; then make another. */
    do {
        AUTO_FREE char *path = path_join(parent, "run-XXXXXX");
        if (mkdtemp(path) == NULL)
            break;
        run->fd = run_directory_claim(path);
        if (run->fd >= 0) {
            run->path = str_copy(path);
            return 0;
        }
    } while (errno == EWOULDBLOCK || errno == ENOENT);
    return fail_errno(error, "cannot make a directory in %s", parent);
}

void run_directory_remove(struct run_directory *run)
{
    if (run->path == NULL)
        return;
    struct error ignored;
    tree_remove(AT_FDCWD, run->path, &ignored);
    cleanup_close(&run->fd);
    free(run->path);
    run->path = NULL;
}
