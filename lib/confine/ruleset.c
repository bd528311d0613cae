#include "confine/ruleset.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RULE_PATH_BENEATH = 1,
    RULE_NET_PORT = 2
};
enum {
    RESTRICT_LOG_AFTER_EXEC = 0x2,
    RESTRICT_ALL_THREADS = 0x8
};

/* The rights that make sense on something other than a directory; any other gives EINVAL. */
static const uint64_t file_rights =
    FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX;

/* Nothing grants making devices. Every layer denies REFER unless it grants it. */
static const struct {
    unsigned access;
    uint64_t rights;
} meanings[] = {
    {ACCESS_READ, FS_READ_FILE | FS_READ_DIR},
    {ACCESS_EXECUTE, FS_EXECUTE},
    {ACCESS_WRITE, FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV | FS_REMOVE_DIR | FS_REMOVE_FILE |
                       FS_MAKE_DIR | FS_MAKE_REG | FS_MAKE_SOCK | FS_MAKE_FIFO | FS_MAKE_SYM |
                       FS_REFER},
    {ACCESS_CONNECT, FS_RESOLVE_UNIX},
    {ACCESS_LIST, FS_READ_DIR},
};

int ruleset_create(struct ruleset *ruleset, struct rights left, struct error *error)
{
    *ruleset = (struct ruleset){.fd = -1, .abi = landlock_abi()};
    if (ruleset->abi == 0) {
        error_set_errno(error, "cannot use Landlock");
        return fail_advise(error, "it needs Linux 5.13 with landlock in its lsm= list, and a "
                                  "container that lets its system calls through");
    }
    ruleset->handled = landlock_rights(ruleset->abi);
    ruleset->handled.files &= ~left.files;
    ruleset->handled.network &= ~left.network;
    ruleset->handled.scopes &= ~left.scopes;
    /* An older kernel takes the longer structure as long as the rest is zero. */
    ruleset->fd =
        (int)syscall(SYS_landlock_create_ruleset, &ruleset->handled, sizeof(ruleset->handled), 0);
    return ruleset->fd < 0 ? fail_errno(error, "cannot create a Landlock ruleset") : 0;
}

static long allow_file(const struct ruleset *ruleset, int fd, uint64_t rights)
{
    struct __attribute__((packed)) {
        uint64_t allowed;
        int32_t fd;
    } rule = {rights & ruleset->handled.files, fd};
    if (rule.allowed == 0)
        return 0;
    return syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH_BENEATH, &rule, 0);
}

int ruleset_allow_grant(void *context, const struct grant *grant, int fd, struct error *error)
{
    uint64_t rights = 0;
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (grant->access & meanings[i].access)
            rights |= meanings[i].rights;
    }
    if (allow_file(context, fd, S_ISDIR(grant->type) ? rights : rights & file_rights) < 0)
        return fail_errno(error, "cannot add a Landlock rule for %s", grant->path);
    return 0;
}

int ruleset_allow_descriptor(struct ruleset *ruleset, int fd, struct error *error)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot look at descriptor %d", fd);
    if ((flags & O_PATH) != 0 || S_ISDIR(status.st_mode) || S_ISSOCK(status.st_mode))
        return 0;
    uint64_t rights = FS_IOCTL_DEV;
    if ((flags & O_ACCMODE) != O_WRONLY)
        rights |= FS_READ_FILE;
    if ((flags & O_ACCMODE) != O_RDONLY)
        rights |= FS_WRITE_FILE | FS_TRUNCATE;
    /* EBADFD is for pipes and the like, which Landlock never restricts. */
    if (allow_file(ruleset, fd, rights) < 0 && errno != EBADFD)
        return fail_errno(error, "cannot add a Landlock rule for descriptor %d", fd);
    return 0;
}

int ruleset_allow_port(struct ruleset *ruleset, uint64_t right, uint64_t port, struct error *error)
{
    const uint64_t rule[] = {right, port};
    if ((right & ruleset->handled.network) != 0 &&
        syscall(SYS_landlock_add_rule, ruleset->fd, RULE_NET_PORT, rule, 0) < 0)
        return fail_errno(error, "cannot add a Landlock rule for port %" PRIu64, port);
    return 0;
}

int ruleset_enforce(struct ruleset *ruleset, struct error *error)
{
    unsigned flags = ruleset->abi >= ABI_THREADS ? RESTRICT_ALL_THREADS : 0;
    if (ruleset->audit && ruleset->abi >= ABI_AUDIT)
        flags |= RESTRICT_LOG_AFTER_EXEC;
    AUTO_CLOSE int fd = fd_take(&ruleset->fd);
    if (syscall(SYS_landlock_restrict_self, fd, flags) == 0)
        return 0;
    if (errno == E2BIG)
        return fail(error, "cannot enforce Landlock: 16 sandboxes are nested already");
    return fail_errno(error, "cannot enforce Landlock");
}
