#include "cgroup/node.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "cgroup/controller.h"

enum {
    NAME_DIGITS = 16,
    MAKE_TRIES = 100,
    PROCS_FILE_MOST = 1 << 26,
    /* How long a killed run's programs get to tidy up, and how long the dying may take. */
    GRACE_MS = 1000,
    PATIENCE_MS = 5000,
};

char *node_name(struct error *error)
{
    uint64_t unique;
    if (getrandom(&unique, sizeof(unique), 0) == sizeof(unique))
        return str_format(NODE_PREFIX "%016" PRIx64, unique);
    error_set_errno(error, "cannot name a cgroup");
    return NULL;
}

bool node_is_name(const char *name, const char *suffix)
{
    const char *digits = str_after(name, NODE_PREFIX);
    return digits != NULL && strspn(digits, "0123456789abcdef") == NAME_DIGITS &&
           str_equal(digits + NAME_DIGITS, suffix);
}

static int open_directory(int parent, const char *path)
{
    return openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_locked(const char *path)
{
    AUTO_CLOSE int fd = open_directory(AT_FDCWD, path);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return -1;
    /* Whoever had the lock before may have removed the directory. */
    return faccessat(fd, "cgroup.procs", F_OK, 0) < 0 ? -1 : fd_take(&fd);
}

int node_make(const char *parent, struct node *node, struct error *error)
{
    struct statfs system;
    if (statfs(parent, &system) < 0)
        return fail_errno(error, "cannot make a cgroup in %s", parent);
    if (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC)
        return fail(error, "cannot make a cgroup in %s: another file system covers it", parent);

    for (int tries = 0; tries < MAKE_TRIES; tries++) {
        AUTO_FREE char *name = node_name(error);
        if (name == NULL)
            return -1;
        AUTO_FREE char *path = path_join(parent, name);
        if (mkdir(path, 0755) < 0)
            return fail_errno(error, "cannot make a cgroup in %s", parent);
        node->fd = open_locked(path);
        if (node->fd >= 0) {
            node->path = str_copy(path);
            return 0;
        }
        error_set_errno(error, "cannot lock the cgroup %s", path);
        rmdir(path);
        /* Until it is locked, another run's sweep can take it for a leftover. */
        if (error->code != ENOENT && error->code != ENODEV && error->code != EWOULDBLOCK)
            break;
    }
    return -1;
}

static void read_members(int directory, struct strlist *pids)
{
    AUTO_TEXT struct text contents = {0};
    struct error ignored;
    if (file_read(directory, "cgroup.procs", PROCS_FILE_MOST, &contents, &ignored) == 0)
        strlist_add_split(pids, text_string(&contents), '\n');
}

/* v1 has no cgroup.kill. A pid that is still listed once it is pinned has not been reused. */
static void kill_members(int directory)
{
    AUTO_STRLIST struct strlist before = {0};
    AUTO_STRLIST struct strlist after = {0};
    int pinned[256];
    read_members(directory, &before);
    size_t count = before.count < COUNT_OF(pinned) ? before.count : COUNT_OF(pinned);
    for (size_t i = 0; i < count; i++)
        pinned[i] = (int)syscall(SYS_pidfd_open, strtol(before.items[i], NULL, 10), 0);
    read_members(directory, &after);
    strlist_sort(&after);
    for (size_t i = 0; i < count; i++) {
        if (pinned[i] >= 0 && strlist_search(&after, before.items[i]))
            syscall(SYS_pidfd_send_signal, pinned[i], SIGKILL, NULL, 0);
        cleanup_close(&pinned[i]);
    }
}

/* One attempt, deepest first. The kernel refuses with EBUSY while processes or cgroups remain. */
static int remove_tree(int parent, const char *path, bool kill)
{
    if (unlinkat(parent, path, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno != EBUSY)
        return -1;
    int fd = open_directory(parent, path);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing == NULL) {
        cleanup_close(&fd);
        return -1;
    }
    struct error ignored;
    if (kill && file_put(fd, "cgroup.kill", "1", &ignored) < 0) {
        (void)!file_put(fd, "pids.max", "0", &ignored);
        kill_members(fd);
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (entry->d_type == DT_DIR && !str_equal(entry->d_name, ".") &&
            !str_equal(entry->d_name, ".."))
            remove_tree(fd, entry->d_name, kill);
    }
    closedir(listing);
    return unlinkat(parent, path, AT_REMOVEDIR);
}

static int remove_patiently(const char *path, uint64_t grace_ms)
{
    const uint64_t start = now_ms();
    while (remove_tree(AT_FDCWD, path, now_ms() - start >= grace_ms) < 0) {
        if (errno != EBUSY || now_ms() - start > grace_ms + PATIENCE_MS)
            return -1;
        poll(NULL, 0, 2);
    }
    return 0;
}

int node_remove(struct node *node, struct error *error)
{
    int result = 0;
    if (remove_patiently(node->path, 0) < 0)
        result = fail_errno(error, "cannot remove the cgroup %s", node->path);
    close(node->fd);
    free(node->path);
    *node = (struct node){.fd = -1};
    return result;
}

static void empty_patiently(int node)
{
    const uint64_t start = now_ms();
    struct error ignored;
    while (control_read(node, "cgroup.events", "populated") > 0 &&
           now_ms() - start <= GRACE_MS + PATIENCE_MS) {
        if (now_ms() - start >= GRACE_MS)
            (void)!file_put(node, "cgroup.kill", "1", &ignored);
        poll(NULL, 0, 2);
    }
}

void node_sweep(const char *parent, enum sweep how)
{
    AUTO_STRLIST struct strlist names = {0};
    struct error ignored;
    if (directory_list(AT_FDCWD, parent, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        if (!node_is_name(*name, ""))
            continue;
        AUTO_FREE char *path = path_join(parent, *name);
        AUTO_CLOSE int fd = open_locked(path);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
            continue;
        if (how == SWEEP_REMOVE)
            remove_patiently(path, GRACE_MS);
        else
            empty_patiently(fd);
    }
}
