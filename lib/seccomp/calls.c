#include "seccomp/calls.h"

#include <seccomp.h>
#include <string.h>

#include "base/strlist.h"
#include "base/suggest.h"
#include "base/text.h"

/* A call in no group gets ENOSYS. That includes clone3, whose flags a filter cannot read. */
const struct call_group call_groups[] = {
    {"io", true,
     "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
     "close_range dup dup2 dup3 pipe pipe2 fcntl flock ioctl sendfile splice tee vmsplice "
     "copy_file_range fsync fdatasync sync syncfs sync_file_range readahead fadvise64 fallocate "
     "ftruncate cachestat io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents"},
    {"files", true,
     "open openat openat2 creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat "
     "faccessat2 getcwd chdir fchdir getdents getdents64 mkdir mkdirat rmdir rename renameat "
     "renameat2 link linkat unlink unlinkat symlink symlinkat readlink readlinkat mknod mknodat "
     "truncate umask getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr "
     "listxattrat inotify_init inotify_init1 inotify_add_watch inotify_rm_watch"},
    {"metadata", true,
     "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes utimensat "
     "futimesat setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr "
     "removexattrat"},
    {"events", true,
     "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
     "epoll_pwait2 eventfd eventfd2 futex futex_waitv futex_wake futex_wait futex_requeue"},
    {"memory", true,
     "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
     "munlockall membarrier memfd_create mseal pkey_alloc pkey_free pkey_mprotect "
     "map_shadow_stack get_mempolicy set_mempolicy mbind"},
    {"process", true,
     "clone fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
     "getpgrp getsid setpgid setsid set_tid_address set_robust_list rseq arch_prctl prctl "
     "personality unshare pidfd_open getrlimit setrlimit prlimit64 getrusage times getpriority "
     "setpriority ioprio_get ioprio_set sched_yield sched_getaffinity sched_setaffinity "
     "sched_getparam sched_setparam sched_getscheduler sched_setscheduler sched_getattr "
     "sched_setattr sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu "
     "uname sysinfo getrandom restart_syscall"},
    {"identity", true,
     "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
     "setresuid setresgid setfsuid setfsgid setgroups capget capset"},
    {"signals", true,
     "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
     "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd "
     "signalfd4 pause"},
    {"time", true,
     "time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer "
     "setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun "
     "timerfd_create timerfd_gettime timerfd_settime"},
    {"sockets", true,
     "socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
     "getsockopt setsockopt sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg"},
    {"ipc", true,
     "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
     "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr"},
    {"sandbox", true, "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self"},

    {"debug", false,
     "ptrace process_vm_readv process_vm_writev process_madvise process_mrelease pidfd_getfd kcmp "
     "get_robust_list move_pages migrate_pages"},
    {"namespaces", false, "setns sethostname setdomainname", "clone clone3 unshare"},
    {"mount", false,
     "mount umount2 pivot_root chroot open_tree open_tree_attr move_mount fsopen fsconfig fsmount "
     "fspick mount_setattr open_by_handle_at"},
    {"bpf", false, "bpf"},
    {"perf", false, "perf_event_open"},
    {"keyring", false, "add_key request_key keyctl"},
    {"io-uring", false, "io_uring_setup io_uring_enter io_uring_register"},
    {"userfaultfd", false, "userfaultfd"},
    {"modules", false, "init_module finit_module delete_module kexec_load kexec_file_load"},
    {"system", false,
     "reboot swapon swapoff acct syslog quotactl quotactl_fd vhangup iopl ioperm modify_ldt "
     "settimeofday clock_settime clock_adjtime adjtimex fanotify_init fanotify_mark "
     "lsm_set_self_attr"},
    {NULL},
};

/* Newer than libseccomp 2.5.4. These numbers are the same on every architecture. */
enum {
    FIRST_RECENT = 451
};
static const char recent[] = "cachestat fchmodat2 map_shadow_stack futex_wake futex_wait "
                             "futex_requeue statmount listmount lsm_get_self_attr "
                             "lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat "
                             "listxattrat removexattrat open_tree_attr file_getattr file_setattr ";

int call_number(uint32_t arch, const char *name)
{
    int number = seccomp_syscall_resolve_name_arch(arch, name);
    if (number != __NR_SCMP_ERROR)
        return number >= 0 && number < CALL_LIMIT ? number : CALL_NOT_ON_ARCH;
    number = FIRST_RECENT;
    for (const char *known = recent; *known != '\0'; known += strcspn(known, " ") + 1, number++) {
        const char *rest = str_after(known, name);
        if (rest != NULL && *rest == ' ')
            return number;
    }
    return CALL_UNKNOWN;
}

int call_next(uint32_t arch, const char **names)
{
    while (*names != NULL && **names != '\0') {
        char name[32] = "";
        size_t length = strcspn(*names, " ");
        memcpy(name, *names, length < sizeof(name) ? length : 0);
        *names += length + ((*names)[length] == ' ');
        int number = call_number(arch, name);
        if (number >= 0)
            return number;
    }
    return -1;
}

const struct call_group *call_group_find(const char *name)
{
    for (const struct call_group *group = call_groups; group->name != NULL; group++) {
        if (str_equal(group->name, name))
            return group;
    }
    return NULL;
}

void call_explain_unknown(const char *name, struct error *error)
{
    AUTO_STRLIST struct strlist known = {0};
    for (const struct call_group *group = call_groups; group->name != NULL; group++) {
        strlist_adopt(&known, str_format("@%s", group->name));
        strlist_add_split(&known, group->calls, ' ');
    }
    struct suggestion suggestion = {.word = name};
    vec_each (candidate, &known)
        suggestion_offer(&suggestion, *candidate);
    error_set(error, "unknown %s '%s'", *name == '@' ? "group" : "system call", name);
    if (suggestion.best != NULL)
        error_advise(error, "did you mean '%s'?", suggestion.best);
    else
        error_advise(error, "scwrap --list shows them");
}
