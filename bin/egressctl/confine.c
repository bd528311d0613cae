#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/privilege.h"
#include "commands.h"
#include "landlock/ruleset.h"
#include "seccomp/filter.h"

enum {
    NOBODY = 65534
};

/*
 * What getaddrinfo and its modules read. All of /etc, because resolv.conf and hosts are replaced by
 * rename, which a rule for the file itself would not survive.
 */
static const char resolver_policy[] = "[files]\n"
                                      "ro = -/etc\n"
                                      "ro = -/etc/resolv.conf\n"
                                      "ro = -/etc/hosts\n"
                                      "ro = -/etc/nsswitch.conf\n"
                                      "ro = -/run/systemd/resolve\n"
                                      "ro = -/run/NetworkManager\n"
                                      "ro = -/run/resolvconf\n"
                                      "ro = -/usr/lib\n"
                                      "ro = -/usr/lib64\n"
                                      "ro = -/lib\n"
                                      "ro = -/lib64\n"
                                      "ro = -/nix/store\n"
                                      "unix = -/run/systemd/resolve\n"
                                      "unix = -/run/nscd\n"
                                      "unix = -/run/avahi-daemon\n";

static const char calls[] =
    /* The loop. */
    "read write close pipe2 fcntl splice epoll_ctl epoll_wait epoll_pwait accept4 socket connect "
    "shutdown getsockname getsockopt setsockopt sendto recvfrom sendmsg recvmsg "
    /* getaddrinfo. */
    "openat fstat newfstatat stat statx lseek pread64 writev ioctl poll ppoll sendmmsg bind uname "
    "getrandom getpid gettid "
    /* Memory, threads and time. */
    "brk mmap munmap mremap mprotect madvise clone futex rseq set_robust_list rt_sigaction "
    "rt_sigprocmask rt_sigreturn sched_getaffinity clock_gettime gettimeofday restart_syscall "
    "exit exit_group";

static int apply_landlock(int *abi, struct error *error)
{
    struct ruleset ruleset;
    AUTO_POLICY struct policy policy = {0};
    AUTO_GRANTS struct grants grants = {.visitor = ruleset_allow_grant, .context = &ruleset};
    if (ruleset_create(&ruleset, true, error) < 0 ||
        policy_add_text(&policy, "the gateway's own policy", resolver_policy,
                        sizeof(resolver_policy) - 1, error) < 0 ||
        grants_resolve(&grants, &policy, error) < 0 || ruleset_enforce(&ruleset, error) < 0)
        return -1;
    *abi = ruleset.abi;
    return 0;
}

static int apply_seccomp(int abi, const char *more_calls, struct error *error)
{
    /* Where Landlock cannot say which Unix sockets, there are none, and lookups fall back on DNS.
     */
    struct filter_options options = {
        .base = BASE_NOTHING,
        .sockets = SOCKETS_TCP | SOCKETS_UDP | SOCKETS_ROUTE | (abi >= ABI_UNIX ? SOCKETS_UNIX : 0),
        .no_truncate = abi < ABI_TRUNCATE,
    };
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, calls, ' ');
    strlist_add_split(&names, more_calls, ' ');
    vec_each (name, &names) {
        if (filter_options_set(&options, *name, true, error) < 0)
            return -1;
    }
    return filter_apply(&options, error);
}

int confine_self(struct best_effort *effort, const char *more_calls, struct error *error)
{
    /* Root owns /etc/shadow even without capabilities. A user namespace may have no such user. */
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0)
        (void)!setresuid(NOBODY, NOBODY, NOBODY);
    if (prctl(PR_SET_DUMPABLE, 0L) < 0)
        return fail_errno(error, "cannot keep debuggers out");
    int abi = 0;
    if (privilege_drop(error) < 0 ||
        (apply_landlock(&abi, error) < 0 && best_effort_excuse(effort, "landlock", error) < 0) ||
        (apply_seccomp(abi, more_calls, error) < 0 &&
         best_effort_excuse(effort, "seccomp", error) < 0))
        return fail_prefix(error, "the gateway cannot confine itself");
    return 0;
}
