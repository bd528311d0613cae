/*
 * Each path has a byte of one file: a write-back locks its workspace's alone, and shares those of
 * the directories above. A lock on the directory itself could be held by any command that can read
 * it.
 */
#include "changes/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "base/units.h"

enum {
    PAUSE_US = 2000,
    NOTICE_MS = 10 * 1000,
    PATIENCE_MS = 10 * 60 * 1000,
};

int lock_open(struct error *error)
{
    AUTO_FREE char *directory = dirs_cache("locks", error);
    if (directory == NULL)
        return -1;
    AUTO_FREE char *path = path_join(directory, "workspaces");
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno(error, "cannot open %s", path) : fd;
}

static int try_lock(int fd, const char *workspace)
{
    AUTO_FREE char *path = str_copy(workspace);
    short type = F_WRLCK;
    do {
        const struct flock byte = {
            .l_type = type, .l_start = (off_t)(hash_bytes(path, strlen(path)) >> 2), .l_len = 1};
        if (fcntl(fd, F_OFD_SETLK, &byte) < 0)
            return -1;
        type = F_RDLCK;
    } while (path_up(path));
    return 0;
}

int lock_workspace(int fd, const char *workspace, const volatile sig_atomic_t *interrupted,
                   struct error *error)
{
    const uint64_t start = now_ms();
    for (bool told = false; try_lock(fd, workspace) < 0; usleep(PAUSE_US)) {
        if (errno != EAGAIN || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) < 0)
            return fail_errno(error, "cannot lock %s", workspace);
        if (*interrupted)
            return fail(error, "interrupted");
        if (now_ms() - start > PATIENCE_MS)
            return fail(error, "another run has been applying changes to %s for %d minutes",
                        workspace, PATIENCE_MS / 60000);
        if (!told && (told = now_ms() - start > NOTICE_MS))
            report("waiting for another run to apply its changes to %s", workspace);
    }
    return 0;
}
