/*
 * intrude PID FILE
 *
 * intruder.c for a program that is linked statically, or is already running. It has a process that
 * waits in a system call try what a confined reader must not do, prints what worked, and lets the
 * process go on.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    CALL_STOP = SIGTRAP | 0x80,
    SYSCALL_INSTRUCTION_SIZE = 2,
    /* Below the stack pointer, and its red zone. */
    SCRATCH = 2048,
};

static pid_t victim;

static void run_to_call_stop(void)
{
    for (long pending = 0;;) {
        int status;
        if (ptrace(PTRACE_SYSCALL, victim, 0L, pending) < 0 || waitpid(victim, &status, 0) < 0 ||
            !WIFSTOPPED(status))
            errx(1, "lost the process");
        if (WSTOPSIG(status) == CALL_STOP)
            return;
        pending = status >> 16 ? 0 : WSTOPSIG(status);
    }
}

static struct user_regs_struct get_registers(void)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, victim, 0L, &registers) < 0)
        err(1, "cannot read the registers");
    return registers;
}

static void set_registers(struct user_regs_struct registers)
{
    if (ptrace(PTRACE_SETREGS, victim, 0L, &registers) < 0)
        err(1, "cannot set the registers");
}

/* The process is stopped at the start of its own call, before and after. */
static long inject(long number, long first, long second, long third)
{
    struct user_regs_struct own = get_registers();
    struct user_regs_struct ours = own;
    ours.orig_rax = (unsigned long)number;
    ours.rdi = (unsigned long)first;
    ours.rsi = (unsigned long)second;
    ours.rdx = (unsigned long)third;
    ours.r10 = 0;
    set_registers(ours);
    run_to_call_stop();
    const long result = (long)get_registers().rax;
    own.rip -= SYSCALL_INSTRUCTION_SIZE;
    own.rax = own.orig_rax;
    set_registers(own);
    run_to_call_stop();
    return result;
}

static void try_opening(const char *what, long number, long first, long second, long third)
{
    const long fd = inject(number, first, second, third);
    if (fd >= 0 && inject(SYS_close, fd, 0, 0) == 0)
        printf(" %s", what);
}

int main(int argc, char **argv)
{
    if (argc != 3 || strlen(argv[2]) >= SCRATCH / 2)
        errx(2, "usage: intrude PID FILE");
    victim = (pid_t)strtol(argv[1], NULL, 10);
    if (ptrace(PTRACE_SEIZE, victim, 0L, (long)PTRACE_O_TRACESYSGOOD) < 0 ||
        ptrace(PTRACE_INTERRUPT, victim, 0L, 0L) < 0 || waitpid(victim, NULL, 0) < 0)
        err(1, "cannot attach");
    run_to_call_stop();
    const long path = (long)get_registers().rsp - SCRATCH;
    const size_t size = strlen(argv[2]) + 1;
    if (process_vm_writev(victim, &(struct iovec){argv[2], size}, 1,
                          &(struct iovec){(void *)path, size}, 1, 0) < 0)
        err(1, "cannot write the path");

    printf("could:");
    try_opening("read", SYS_openat, AT_FDCWD, path, O_RDONLY);
    try_opening("write", SYS_openat, AT_FDCWD, path, O_WRONLY);
    try_opening("socket", SYS_socket, AF_INET, SOCK_STREAM, 0);
    /* These arguments name nothing, so a call that is let through fails in a way of its own. */
    if (inject(SYS_execve, 1, 1, 1) == -EFAULT)
        printf(" execute");
    if (inject(SYS_ptrace, PTRACE_SEIZE, -1, 0) == -ESRCH)
        printf(" trace");
    printf(".\n");
    return ptrace(PTRACE_DETACH, victim, 0L, 0L) < 0;
}
