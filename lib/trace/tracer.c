#include "trace/tracer.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "ns/intercept.h"

enum {
    /* SYS_SECCOMP, which the C library's headers lack. */
    CAUSED_BY_SECCOMP = 1,
    /* The stop at the end of a call, under PTRACE_O_TRACESYSGOOD. */
    CALL_STOP = SIGTRAP | 0x80,
    SMALLEST_PAGE = 4096
};

#if defined(__x86_64__)
#define NUMBER(r) (r).orig_rax
#define ARGUMENTS(r) (r).rdi, (r).rsi, (r).rdx, (r).r10, (r).r8, (r).r9
#define SIXTH(r) (r).r9
#define RESULT(r) (r).rax
#elif defined(__aarch64__)
#define NUMBER(r) (r).regs[8]
#define ARGUMENTS(r) (r).regs[0], (r).regs[1], (r).regs[2], (r).regs[3], (r).regs[4], (r).regs[5]
#define SIXTH(r) (r).regs[5]
#define RESULT(r) (r).regs[0]
#endif

size_t tracee_read(pid_t thread, uint64_t address, void *bytes, size_t size)
{
    /* A read stops only between pieces, and the next page may not be mapped. */
    const size_t first = MIN(size, SMALLEST_PAGE - address % SMALLEST_PAGE);
    const struct iovec pieces[] = {{(void *)address, first},
                                   {(void *)(address + first), size - first}};
    const ssize_t length = process_vm_readv(thread, &(struct iovec){bytes, size}, 1, pieces, 2, 0);
    return length < 0 ? 0 : (size_t)length;
}

static bool can_kill(const struct filter *filter)
{
    return filter->foreign == SECCOMP_RET_KILL_PROCESS;
}

int tracer_attach(const struct tracer *tracer, pid_t pid, struct error *error)
{
    const long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                         PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                         PTRACE_O_TRACEEXEC | (can_kill(&tracer->filter) ? PTRACE_O_TRACEEXIT : 0);
    if (ptrace(PTRACE_SEIZE, pid, 0L, options) == 0)
        return 0;
    error_set_errno(error, "cannot trace the command");
    return fail_advise(error, "another tracer, a sandbox around this one or "
                              "kernel.yama.ptrace_scope may forbid ptrace");
}

static bool set_sixth(pid_t thread, uint64_t value)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof(registers)};
    if (ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &set) < 0)
        return false;
    SIXTH(registers) = value;
    return ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &set) == 0;
}

/* Gives the call that it has ended, which is all zeroes if there was none. */
static struct unfinished finish(struct tracer *tracer, pid_t thread, pid_t now, long result)
{
    vec_each (each, &tracer->unfinished) {
        if (each->thread != thread)
            continue;
        const struct unfinished call = *each;
        *each = tracer->unfinished.items[--tracer->unfinished.count];
        if (call.state != NULL)
            tracer->hooks.finished(tracer->hooks.context, now, call.state, result);
        return call;
    }
    return (struct unfinished){0};
}

/* Returns whether to stop again when the call ends. */
static bool on_call(struct tracer *tracer, pid_t thread)
{
    const struct tracer_hooks *hooks = &tracer->hooks;
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info) < 0 ||
        info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return false;
    struct seccomp_data call = {.nr = (int)info.seccomp.nr, .arch = info.arch};
    memcpy(call.args, info.seccomp.args, sizeof(call.args));
    if (filter_decide(&tracer->filter, &call) == SECCOMP_RET_LOG)
        hooks->refused(hooks->context, thread, &call);
    void *state = hooks->starting(hooks->context, thread, &call);
    const bool is_marked = call.arch == tracer->filter.arch && intercept_awaits_tracer(&call) &&
                           set_sixth(thread, INTERCEPT_TRACED);
    if (state != NULL || is_marked)
        vec_push(&tracer->unfinished, (struct unfinished){.thread = thread,
                                                          .state = state,
                                                          .is_marked = is_marked,
                                                          .sixth = call.args[5]});
    return state != NULL || is_marked;
}

static void on_result(struct tracer *tracer, pid_t thread)
{
    struct __ptrace_syscall_info info = {0};
    const bool known = ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info) > 0 &&
                       info.op == PTRACE_SYSCALL_INFO_EXIT;
    const struct unfinished call = finish(tracer, thread, thread, known ? info.exit.rval : -EINTR);
    if (call.is_marked)
        set_sixth(thread, call.sixth);
}

/*
 * The kernel has put the registers back as they were before a call that it skipped. Returns whether
 * the filter answers that call with `kind`, a SECCOMP_RET_ action.
 */
static bool on_skipped(const struct tracer *tracer, pid_t thread, uint32_t kind)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof(registers)};
    if (ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &set) < 0 ||
        set.iov_len != sizeof(registers))
        return false;
    const struct seccomp_data call = {
        .nr = (int)NUMBER(registers), .arch = tracer->filter.arch, .args = {ARGUMENTS(registers)}};
    const uint32_t action = filter_decide(&tracer->filter, &call);
    if (call.nr < 0 || (action & SECCOMP_RET_ACTION_FULL) != kind)
        return false;
    tracer->hooks.refused(tracer->hooks.context, thread, &call);
    RESULT(registers) = -(uint64_t)(action & SECCOMP_RET_DATA);
    return ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &set) == 0;
}

/* Returns the signal to deliver. */
static int on_signal(const struct tracer *tracer, pid_t thread, int signal)
{
    siginfo_t info;
    const bool refusal = signal == SIGSYS && ptrace(PTRACE_GETSIGINFO, thread, 0L, &info) == 0 &&
                         info.si_code == CAUSED_BY_SECCOMP && info.si_errno == TRACED_MARK;
    return refusal && on_skipped(tracer, thread, SECCOMP_RET_ERRNO) ? 0 : signal;
}

static int event_message(pid_t thread)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, thread, 0L, &message);
    return (int)message;
}

/* A thread that executes takes its leader's id, and the leader goes without a word. */
static void on_exec(struct tracer *tracer, pid_t leader)
{
    const pid_t former = event_message(leader);
    if (former != leader)
        finish(tracer, leader, leader, -EINTR);
    finish(tracer, former, leader, 0);
}

void tracer_step(struct tracer *tracer, pid_t thread, int wait_status)
{
    if (!WIFSTOPPED(wait_status)) {
        finish(tracer, thread, thread, -EINTR);
        return;
    }
    const int signal = WSTOPSIG(wait_status);
    const int event = wait_status >> 16;
    enum __ptrace_request resume = PTRACE_CONT;
    long deliver = 0;
    if (event == PTRACE_EVENT_SECCOMP) {
        finish(tracer, thread, thread, -EINTR);
        resume = on_call(tracer, thread) ? PTRACE_SYSCALL : PTRACE_CONT;
    } else if (event == PTRACE_EVENT_EXEC) {
        on_exec(tracer, thread);
    } else if (event == PTRACE_EVENT_EXIT && (event_message(thread) & 0x7f) == SIGSYS) {
        on_skipped(tracer, thread, SECCOMP_RET_KILL_PROCESS);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* Job control: it stays stopped until SIGCONT. */
        resume = PTRACE_LISTEN;
    } else if (event == 0 && signal == CALL_STOP) {
        on_result(tracer, thread);
    } else if (event == 0) {
        deliver = on_signal(tracer, thread, signal);
    }
    /* This fails only if it was killed meanwhile. */
    ptrace(resume, thread, 0L, deliver);
}
