#include "gateway/wall.h"

#include <errno.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "confine/confine.h"

enum {
    NOBODY = 65534
};

/*
 * What getaddrinfo and its modules read. All of /etc, because resolv.conf and hosts are replaced by
 * rename, which a rule for the file itself would not survive.
 */
static const struct {
    const char *path;
    unsigned access;
} resolver_paths[] = {
    {"/etc", ACCESS_READ},
    {"/etc/resolv.conf", ACCESS_READ},
    {"/etc/hosts", ACCESS_READ},
    {"/etc/nsswitch.conf", ACCESS_READ},
    {"/run/systemd/resolve", ACCESS_READ | ACCESS_CONNECT},
    {"/run/NetworkManager", ACCESS_READ},
    {"/run/resolvconf", ACCESS_READ},
    {"/usr/lib", ACCESS_READ},
    {"/usr/lib64", ACCESS_READ},
    {"/lib", ACCESS_READ},
    {"/lib64", ACCESS_READ},
    {"/nix/store", ACCESS_READ},
    {"/run/nscd", ACCESS_CONNECT},
    {"/run/avahi-daemon", ACCESS_CONNECT},
};

static const char calls[] =
    /* The loop. */
    "pipe2 fcntl splice epoll_ctl epoll_wait epoll_pwait accept4 socket connect shutdown "
    "getsockname getsockopt setsockopt sendto recvfrom sendmsg recvmsg "
    /* getaddrinfo. */
    "openat fstat newfstatat stat statx lseek pread64 ioctl poll ppoll sendmmsg bind uname "
    /* Threads. */
    "clone rseq set_robust_list sched_getaffinity";

/* Root owns /etc/shadow even without capabilities. */
static int leave_root(struct error *error)
{
    if (geteuid() != 0 || (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
                           setresuid(NOBODY, NOBODY, NOBODY) == 0))
        return 0;
    /* A user namespace may have no such user, and a container's root no right to become one. */
    return errno == EINVAL || errno == EPERM ? 0 : fail_errno(error, "cannot change its user");
}

int wall_forbid_dumps(struct error *error)
{
    return prctl(PR_SET_DUMPABLE, 0L) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0
               ? fail_errno(error, "cannot keep debuggers out")
               : 0;
}

int opener_confine(struct best_effort *effort, struct error *error)
{
    const struct confine_rules rules = {.calls =
                                            "epoll_ctl epoll_wait epoll_pwait shutdown setsockopt "
                                            "sendto recvfrom sendmsg recvmsg dup2 dup3 time"};
    /* A change of user makes a process as dumpable as the system says. */
    if (leave_root(error) < 0 || wall_forbid_dumps(error) < 0 || confine(&rules, effort, error) < 0)
        return fail_prefix(error, "the opener cannot confine itself");
    return 0;
}

int gateway_confine(struct best_effort *effort, const char *more_calls, struct error *error)
{
    AUTO_FREE char *all_calls = str_format("%s %s", calls, more_calls);
    /* Without Unix sockets, lookups fall back on DNS. */
    AUTO_CONFINE struct confine_rules rules = {
        .calls = all_calls,
        .sockets = SOCKETS_TCP | SOCKETS_UDP | SOCKETS_ROUTE | SOCKETS_UNIX |
                   (str_list_has(more_calls, ' ', "listen") ? SOCKETS_LISTEN : 0),
    };
    for (size_t i = 0; i < COUNT_OF(resolver_paths); i++)
        confine_allow(&rules, resolver_paths[i].path, resolver_paths[i].access);
    if (leave_root(error) < 0 || wall_forbid_dumps(error) < 0 || confine(&rules, effort, error) < 0)
        return fail_prefix(error, "the gateway cannot confine itself");
    return 0;
}
