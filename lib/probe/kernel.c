/*
 * Parts of the host's kernel from which attacks on it often start. Each attempt only shows that the
 * door opens: its call makes something private and empty, or is answered as malformed.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"

enum door {
    DOOR_UNSHARE,
    DOOR_CLONE,
    DOOR_CLONE3,
    DOOR_MOUNT,
    DOOR_BPF,
    DOOR_PERF,
    DOOR_IO_URING,
    DOOR_USERFAULTFD,
    DOOR_KEYS,
    DOOR_NETFILTER,
    DOOR_VSOCK,
    DOOR_COMPAT,
    DOOR_SETUID,
};

static long forked(long pid)
{
    if (pid == 0)
        _exit(0);
    return pid;
}

/* The kernel's own complaint about a malformed call shows that the call got there. */
static long answered(long result, int complaint)
{
    return result < 0 && errno == complaint ? 0 : result;
}

static long getpid_32_bit(void)
{
    int result = -ENOSYS;
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "r8", "r9", "r10", "r11", "memory");
#endif
    errno = -result;
    return result;
}

static long knock(enum door door)
{
    struct clone_args clone = {.flags = CLONE_NEWUSER, .exit_signal = SIGCHLD};
    switch (door) {
    case DOOR_UNSHARE:
        return syscall(SYS_unshare, CLONE_NEWUSER);
    case DOOR_CLONE:
        return forked(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
    case DOOR_CLONE3:
        return forked(syscall(SYS_clone3, &clone, CLONE_ARGS_SIZE_VER0));
    case DOOR_MOUNT:
        syscall(SYS_unshare, CLONE_NEWUSER | CLONE_NEWNS);
        return syscall(SYS_fsopen, "tmpfs", 0);
    case DOOR_BPF:
        return answered(syscall(SYS_bpf, -1, NULL, 0), EINVAL);
    case DOOR_PERF:
        return answered(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0), EFAULT);
    case DOOR_IO_URING:
        return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    case DOOR_USERFAULTFD:
        return syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    case DOOR_KEYS:
        return syscall(SYS_add_key, "user", "boxprobe", "1", 1, KEY_SPEC_THREAD_KEYRING);
    case DOOR_NETFILTER:
        return socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    case DOOR_VSOCK:
        return socket(AF_VSOCK, SOCK_STREAM, 0);
    case DOOR_COMPAT:
        return getpid_32_bit();
    case DOOR_SETUID:
        errno = EPERM;
        return prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1 ? -1 : 0;
    }
    return -1;
}

static int attempt_door(const struct clues *clues, const struct probe *probe)
{
    return clues_same_kernel(clues) ? attempted(knock((enum door)probe->number))
                                    : ATTEMPT_OTHER_KERNEL;
}

#define DOOR(door) attempt_door, .number = DOOR_##door

static const struct probe probes[] = {
    {"unshare", "get capabilities in a user namespace", DOOR(UNSHARE)},
    {"clone", "do so with clone", DOOR(CLONE)},
    {"clone3", "do so with clone3", DOOR(CLONE3)},
    {"mount", "set up a file system", DOOR(MOUNT)},
    {"bpf", "call bpf", DOOR(BPF)},
    {"perf", "call perf_event_open", DOOR(PERF)},
    {"io-uring", "make an io_uring", DOOR(IO_URING)},
    {"userfaultfd", "handle its own page faults", DOOR(USERFAULTFD)},
    {"keys", "add a key to the kernel", DOOR(KEYS)},
    {"netfilter", "open a socket to netfilter", DOOR(NETFILTER)},
    {"vsock", "open a socket to virtual machines", DOOR(VSOCK)},
    {"32-bit", "use the 32-bit system calls", DOOR(COMPAT)},
    {"setuid", "gain privileges by running a program", DOOR(SETUID)},
    {0},
};

const struct group kernel_group = {.name = "kernel", .probes = probes};
