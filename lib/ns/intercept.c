#include "ns/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/packet.h"
#include "chain/walls.h"
#include "ns/caller.h"

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* Newer than the headers of Debian 12. */
#define SYS_FCHMODAT2 452
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIFY_SYNC_WAKE_UP 1UL

enum {
    WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC,
    FIRST_X32_CALL = 0x40000000,
};

/* Where a call has each argument, counted from 1. */
static const struct shape {
    int number;
    enum call_kind kind;
    uint8_t directory, path, flags, mode, source_directory, source;
} shapes[] = {
    {SYS_openat, CALL_OPEN, 1, 2, 3, 4},
    {SYS_openat2, CALL_OPEN, 1, 2},
    {SYS_mkdirat, CALL_MKDIR, 1, 2, 0, 3},
    {SYS_mknodat, CALL_MKNOD, 1, 2, 0, 3},
    {SYS_symlinkat, CALL_SYMLINK, 2, 3, .source = 1},
    {SYS_linkat, CALL_LINK, 3, 4, 0, 0, 1, 2},
    {SYS_renameat, CALL_RENAME, 3, 4, 0, 0, 1, 2},
    {SYS_renameat2, CALL_RENAME, 3, 4, 5, 0, 1, 2},
    {SYS_unlinkat, CALL_UNLINK, 1, 2, 3},
    {SYS_fchmodat, CALL_CHMOD, 1, 2, 0, 3},
    {SYS_FCHMODAT2, CALL_CHMOD, 1, 2, 0, 3},
    {SYS_chdir, CALL_CHDIR, 0, 1},
    {SYS_io_uring_setup, CALL_UNHEARD},
    {SYS_setuid, CALL_SETUID, .flags = 1},
    {SYS_setreuid, CALL_SETUID, .flags = 2},
    {SYS_setresuid, CALL_SETUID, .flags = 2},
#ifdef __x86_64__
    {SYS_open, CALL_OPEN, 0, 1, 2, 3},
    {SYS_creat, CALL_OPEN, 0, 1, 0, 2},
    {SYS_mkdir, CALL_MKDIR, 0, 1, 0, 2},
    {SYS_mknod, CALL_MKNOD, 0, 1, 0, 2},
    {SYS_symlink, CALL_SYMLINK, 0, 2, .source = 1},
    {SYS_link, CALL_LINK, 0, 2, .source = 1},
    {SYS_rename, CALL_RENAME, 0, 2, .source = 1},
    {SYS_unlink, CALL_UNLINK, 0, 1},
    {SYS_rmdir, CALL_RMDIR, 0, 1},
    {SYS_chmod, CALL_CHMOD, 0, 1, 0, 2},
#endif
};

const struct telling_call telling_calls[TELLING_CALLS] = {
    {"ptrace", "@debug", SYS_ptrace},
    {"unshare", "@namespaces", SYS_unshare, ~(uint32_t)(CLONE_FS | CLONE_FILES | CLONE_SYSVSEM)},
    {"clone", "@namespaces", SYS_clone,
     CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |
         CLONE_NEWNET},
    {"setns", "@namespaces", SYS_setns},
    {"mount", "@mount", SYS_mount},
    {"chroot", "@mount", SYS_chroot},
    {"pivot_root", "@mount", SYS_pivot_root},
    {"perf_event_open", "@perf", SYS_perf_event_open},
    {"bpf", "@bpf", SYS_bpf},
};

void call_free(struct write_call *call)
{
    free(call->path);
    free(call->source);
}

bool call_makes_name(const struct write_call *call)
{
    /* The flags of openat2 are in memory, like its path. */
    if (call->kind == CALL_OPEN && call->number != SYS_openat2)
        return (call->flags & O_CREAT) != 0;
    return call->kind < CALL_UNLINK;
}

static bool may_only_read(const struct shape *shape)
{
    return shape->kind == CALL_OPEN && shape->flags != 0;
}

bool intercept_awaits_tracer(const struct seccomp_data *call)
{
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (shape->number == call->nr)
            return may_only_read(shape) ? (call->args[shape->flags - 1] & WRITING) != 0
                                        : shape->path != 0;
    }
    return false;
}

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset))
#define JUMP(test, value, yes, no) \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no))
#define RETURN(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))

#define ARGUMENT(position) (offsetof(struct seccomp_data, args) + 8U * ((position)-1U))

static int install(enum hearing hearing, unsigned refused)
{
    const bool is_traced = note_has(NOTE_TRACED);
    struct sock_filter program[8 + 8 * COUNT_OF(shapes) + 5 * TELLING_CALLS];
    struct sock_filter *next = program;
    *next++ = LOAD(offsetof(struct seccomp_data, arch));
    *next++ = JUMP(BPF_JEQ, ARCHITECTURE, 0, 3);
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    /* A tracer cancels a call by giving it the number -1. */
    *next++ = JUMP(BPF_JEQ, UINT32_MAX, 2, 0);
    *next++ = JUMP(BPF_JGE, FIRST_X32_CALL, 0, 1);
    *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (hearing == HEARS_MOVES && shape->kind != CALL_RENAME && shape->kind != CALL_LINK)
            continue;
        if (shape->kind == CALL_SETUID && !note_has(NOTE_ROOT))
            continue;
        struct sock_filter *test = next++;
        if (may_only_read(shape)) {
            *next++ = LOAD(ARGUMENT(shape->flags));
            *next++ = JUMP(BPF_JSET, WRITING, 1, 0);
            *next++ = RETURN(SECCOMP_RET_ALLOW);
        }
        if (is_traced && shape->path != 0) {
            *next++ = LOAD(ARGUMENT(6));
            *next++ = JUMP(BPF_JEQ, INTERCEPT_TRACED, 1, 0);
            *next++ = RETURN(SECCOMP_RET_ALLOW);
        }
        *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
        *test = JUMP(BPF_JEQ, (unsigned)shape->number, 0, (uint8_t)(next - test - 1));
    }
    for (size_t i = 0; i < TELLING_CALLS; i++) {
        const struct telling_call *call = &telling_calls[i];
        if (!(refused & 1U << i))
            continue;
        *next++ = JUMP(BPF_JEQ, (unsigned)call->number, 0, call->bits ? 4 : 1);
        if (call->bits != 0) {
            *next++ = LOAD(ARGUMENT(1));
            *next++ = JUMP(BPF_JSET, call->bits, 1, 0);
            *next++ = RETURN(SECCOMP_RET_ALLOW);
        }
        *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
    }
    *next++ = RETURN(SECCOMP_RET_ALLOW);
    /* Once a call has been taken, no signal may restart it, for it may have been carried out. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &(struct sock_fprog){(unsigned short)(next - program), program});
}

int intercept_offer(int socket, enum hearing hearing, unsigned refused)
{
    AUTO_CLOSE int listener = hearing == HEARS_NOTHING ? -1 : install(hearing, refused);
    if ((hearing != HEARS_NOTHING && listener < 0 && errno != EBUSY) ||
        packet_send(socket, &(struct packet){"", 1, &listener, listener >= 0}, 0) < 0)
        return -1;
    return listener >= 0;
}

bool intercept_accept(int socket, int *listener)
{
    *listener = -1;
    if (packet_receive(socket, &(struct packet){&(char){0}, 1, listener, 1}, 0) != 1)
        return false;
    if (*listener < 0)
        return true;
    /* From Linux 6.6, the listener then runs at once on the caller's processor. */
    ioctl(*listener, NOTIFY_SET_FLAGS, NOTIFY_SYNC_WAKE_UP);
    return true;
}

static uint64_t argument(const struct seccomp_data *data, unsigned position, uint64_t otherwise)
{
    return position ? data->args[position - 1] : otherwise;
}

static bool follows_last_link(const struct write_call *call)
{
    if (call->kind == CALL_OPEN)
        return !(call->flags & (O_NOFOLLOW | O_EXCL));
    return call->kind == CALL_CHMOD || call->kind == CALL_CHDIR;
}

static void decode(const struct shape *shape, const struct seccomp_data *data, int root,
                   struct write_call *call)
{
    const uint64_t here = (uint64_t)AT_FDCWD;
    call->kind = shape->kind;
    call->flags = (int)argument(data, shape->flags,
                                shape->kind == CALL_OPEN ? O_WRONLY | O_CREAT | O_TRUNC : 0);
    call->mode = (mode_t)argument(data, shape->mode, 0) & ACCESSPERMS;
    if (shape->number == SYS_openat2) {
        struct open_how how = {0};
        caller_read(call->thread, data->args[2], &how, sizeof(how));
        call->flags = (int)how.flags;
        call->mode = (mode_t)how.mode & ACCESSPERMS;
    }
    if (call->kind == CALL_UNLINK && (call->flags & AT_REMOVEDIR))
        call->kind = CALL_RMDIR;
    const mode_t type = (mode_t)argument(data, shape->mode, 0);
    if (call->kind == CALL_MKNOD && note_has(NOTE_ROOT) && (S_ISCHR(type) || S_ISBLK(type)))
        call->kind = CALL_MKDEV;
    const bool writes_no_name =
        call->kind == CALL_OPEN && (!(call->flags & WRITING) || (call->flags & O_DIRECTORY));
    if (shape->path == 0 || writes_no_name)
        return;
    call->path = caller_path(call->thread, root, (int)argument(data, shape->directory, here),
                             argument(data, shape->path, 0), follows_last_link(call));
    if (call->kind == CALL_SYMLINK)
        call->source = caller_string(call->thread, argument(data, shape->source, 0));
    else if (shape->source != 0)
        call->source =
            caller_path(call->thread, root, (int)argument(data, shape->source_directory, here),
                        argument(data, shape->source, 0), false);
}

bool intercept_take(int listener, int root, struct write_call *call)
{
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return false;
    *call = (struct write_call){notice.id, (pid_t)notice.pid, notice.data.nr, CALL_UNHEARD};
    for (size_t i = 0; notice.data.arch == ARCHITECTURE && i < COUNT_OF(shapes); i++) {
        if (shapes[i].number == notice.data.nr)
            decode(&shapes[i], &notice.data, root, call);
    }
    for (int i = 0; notice.data.arch == ARCHITECTURE && i < TELLING_CALLS; i++) {
        if (telling_calls[i].number == notice.data.nr) {
            call->kind = CALL_TELLING;
            call->flags = i;
        }
    }
    return true;
}

/* A caller that got no answer would wait for ever. */
static void respond(int listener, const struct write_call *call, struct seccomp_notif_resp answer)
{
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno != ENOENT)
        kill(call->thread, SIGKILL);
}

void intercept_continue(int listener, const struct write_call *call)
{
    respond(listener, call,
            (struct seccomp_notif_resp){call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

void intercept_answer(int listener, const struct write_call *call, int code)
{
    respond(listener, call, (struct seccomp_notif_resp){call->id, .error = -code});
}

void intercept_give(int listener, const struct write_call *call, int fd)
{
    const struct seccomp_notif_addfd gift = {call->id, SECCOMP_ADDFD_FLAG_SEND, (unsigned)fd,
                                             .newfd_flags = (unsigned)call->flags & O_CLOEXEC};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0)
        intercept_answer(listener, call, errno);
}
