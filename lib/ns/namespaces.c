#include "ns/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "chain/walls.h"

static const struct {
    const char *setting;
    const char *forbidding;
    const char *cure;
} switches[] = {
    {"/proc/sys/user/max_user_namespaces", "0",
     "user namespaces are off; as root: sysctl user.max_user_namespaces=16384"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0",
     "user namespaces are for root only; as root: sysctl kernel.unprivileged_userns_clone=1"},
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
     "AppArmor restricts user namespaces; as root: cp " PKGDATADIR
     "/apparmor/cordon /etc/apparmor.d && apparmor_parser -r /etc/apparmor.d/cordon"},
};

void namespaces_advise(struct error *error)
{
    if (note_has(NOTE_LANDLOCK) || note_has(NOTE_FILTER) || note_has(NOTE_VIEW)) {
        error_advise(error, "the links go in this order: cgwrap, egressctl run, nswrap, llwrap, "
                            "scwrap");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        AUTO_TEXT struct text value = {0};
        struct error absent;
        if (file_read(AT_FDCWD, switches[i].setting, 64, &value, &absent) == 0 &&
            str_equal(str_trim(value.data), switches[i].forbidding)) {
            error_advise(error, "%s", switches[i].cure);
            return;
        }
    }
    error_advise(error, "a chroot, a container or a sandbox around this one must allow user "
                        "namespaces; llwrap and scwrap need none");
}

int namespaces_map(struct identity identity, struct error *error)
{
    AUTO_FREE char *users =
        str_format("%u %u 1", identity.as_root ? 0 : identity.user, identity.user);
    AUTO_FREE char *groups =
        str_format("%u %u 1", identity.as_root ? 0 : identity.group, identity.group);
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_CLOEXEC);
    if (self < 0)
        return fail_errno(error, "cannot open /proc/self");
    if (file_put(self, "uid_map", users, error) == 0 &&
        file_put(self, "setgroups", "deny", error) == 0 &&
        file_put(self, "gid_map", groups, error) == 0)
        return 0;
    namespaces_advise(error);
    return -1;
}

pid_t namespaces_fork(struct error *error)
{
    const unsigned long flags =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
    pid_t pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0) {
        error_set_errno(error, "cannot make namespaces");
        if (errno != EAGAIN && errno != ENOMEM)
            namespaces_advise(error);
    }
    return pid;
}

int namespaces_make_network(bool loopback, struct error *error)
{
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno(error, "cannot make a network namespace");
    if (!loopback)
        return 0;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0)
        return 0;
    error_set_errno(error, "cannot bring up the loopback");
    namespaces_advise(error);
    return -1;
}

int namespaces_join_network(pid_t pid, struct error *error)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0 || setns(process, CLONE_NEWNET) < 0)
        return fail_errno(error, "cannot join the network namespace");
    return 0;
}

int namespaces_mount_proc(const char *target, struct error *error)
{
    const unsigned long flags = MS_NOSUID | MS_NOEXEC | MS_NODEV;
    if (mount("proc", target, "proc", flags, NULL) == 0)
        return 0;
    error_set_errno(error, "cannot make a private /proc");
    return fail_advise(error, "a container must leave its /proc unmasked, as Docker's "
                              "--security-opt systempaths=unconfined does");
}

int namespaces_probe(struct error *error)
{
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(error, "cannot try namespaces");
    const struct identity identity = {geteuid(), getegid()};
    pid_t pid = namespaces_fork(shared);
    if (pid == 0)
        _exit(namespaces_map(identity, shared) < 0 || namespaces_make_network(true, shared) < 0 ||
              namespaces_mount_proc("/proc", shared) < 0);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    *error = *shared;
    munmap(shared, sizeof(*shared));
    return *error->text ? -1 : 0;
}

bool namespaces_are_expected(const struct best_effort *effort)
{
    struct error none;
    return !best_effort_allows(effort, "namespaces") || namespaces_probe(&none) == 0;
}
