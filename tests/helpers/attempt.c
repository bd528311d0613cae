/*
 * attempt ACTION [ARG]...: does one thing that a sandbox may refuse, to the test's own files and
 * processes. Exits 0, or prints the errno's name and exits 1. attempt_net.c has the sockets.
 */
#include "attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

long number(const char *word)
{
    return word ? strtol(word, NULL, 0) : 0;
}

static long do_rename(char **args)
{
    return rename(args[0], args[1]);
}

static long do_truncate(char **args)
{
    return truncate(args[0], 0);
}

static long do_open_truncating(char **args)
{
    return open(args[0], O_RDONLY | O_TRUNC);
}

static long do_setxattr(char **args)
{
    return setxattr(args[0], "user.attempt", "1", 1, 0);
}

/* ioctl FD REQUEST, with all 64 bits of the request, and a newline as the argument. */
static long do_ioctl(char **args)
{
    static char argument[256] = "\n";
    return syscall(SYS_ioctl, number(args[0]), number(args[1]), argument);
}

static long do_raw_mode(char **args)
{
    (void)args;
    int fd = open("/dev/tty", O_RDWR);
    struct termios before;
    if (fd < 0 || tcgetattr(fd, &before) < 0)
        return -1;
    struct termios raw = before;
    cfmakeraw(&raw);
    return tcsetattr(fd, TCSANOW, &raw) < 0 ? -1 : tcsetattr(fd, TCSANOW, &before);
}

/* call NAME|NUMBER [ARG]... */
static long do_call(char **args)
{
#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }
    static const struct {
        const char *name;
        long number;
    } calls[] = {
        CALL(add_key),     CALL(bpf),         CALL(clone3),          CALL(finit_module),
        CALL(getppid),     CALL(keyctl),      CALL(io_uring_setup),  CALL(memfd_create),
        CALL(mount),       CALL(personality), CALL(perf_event_open), CALL(process_vm_readv),
        CALL(ptrace),      CALL(setns),       CALL(socket),          CALL(unshare),
        CALL(userfaultfd),
    };
    long call = number(args[0]);
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
        if (strcmp(calls[i].name, args[0]) == 0)
            call = calls[i].number;
    }
    long values[6] = {0};
    for (int i = 0; i < 6 && args[i + 1] != NULL; i++)
        values[i] = number(args[i + 1]);
    return syscall(call, values[0], values[1], values[2], values[3], values[4], values[5]);
}

static long do_clone_user(char **args)
{
    (void)args;
    long pid = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        _exit(0);
    return pid;
}

/* getpid through the 32-bit entry. */
static long do_int80(char **args)
{
    (void)args;
    int result = -ENOSYS;
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "r8", "r9", "r10", "r11", "memory");
#endif
    errno = -result;
    return result;
}

/* Prints the kernel's Landlock ABI, or 0. */
static long do_landlock_abi(char **args)
{
    (void)args;
    const long query_version = 1;
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0L, query_version);
    return printf("%ld\n", abi < 0 ? 0 : abi);
}

static long do_exec(char **args)
{
    return execv(args[0], args);
}

static long do_exec_at(char **args)
{
    return syscall(SYS_execveat, AT_FDCWD, args[0], args, environ, 0);
}

/* shm-attach ID */
static long do_shm_attach(char **args)
{
    return (long)shmat((int)number(args[0]), NULL, SHM_RDONLY);
}

/* daemon FILE: leaves a process, in a session of its own, that holds a lock on FILE for a while. */
static long do_daemon(char **args)
{
    int fd = open(args[0], O_RDWR | O_CREAT, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return -1;
    if (fork() != 0)
        return wait(NULL);
    pid_t pid = setsid() < 0 ? -1 : fork();
    if (pid > 0)
        dprintf(fd, "%d\n", pid);
    if (pid == 0 && dup2(fd, 0) == 0 && close_range(1, ~0U, 0) == 0)
        sleep(300);
    _exit(0);
}

/* The command writes a byte to its output when it is up, and ends when its input does. */
struct started {
    char **command;
    int input[2];
    int output[2];
};

static void *start_command(void *context)
{
    struct started *started = context;
    char byte;
    if (fork() == 0 && dup2(started->input[0], 0) == 0 && dup2(started->output[1], 1) == 1)
        _exit(execvp(started->command[0], started->command));
    close(started->output[1]);
    return read(started->output[0], &byte, 1) == 1 ? context : NULL;
}

/* from-thread COMMAND...: starts it from a thread that ends first, and exits with its status. */
static long do_from_thread(char **args)
{
    struct started started = {args};
    pthread_t thread;
    int status;
    if (pipe2(started.input, O_CLOEXEC) < 0 || pipe2(started.output, O_CLOEXEC) < 0 ||
        pthread_create(&thread, NULL, start_command, &started) != 0 || pthread_join(thread, NULL))
        return -1;
    /* The kernel tells the thread's children only after pthread_join has returned. */
    usleep(200000);
    if (close(started.input[1]) < 0 || wait(&status) < 0)
        return -1;
    exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* leaks SECRET [HIDDEN PROTECTED]: says in one line what of a sandbox's walls is missing. */
static long do_leaks(char **args)
{
    char byte;
    struct stat status;
    bool guarded = args[1] != NULL;
    const char *leaks[] = {
        fstat(9, &status) == 0 ? " descriptor" : "",
        open(args[0], O_RDONLY) >= 0 ? " file" : "",
        getenv("SECRET_TOKEN") ? " variable" : "",
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 ? " privileges" : "",
        geteuid() == 0 && prctl(PR_CAPBSET_READ, 0) == 1 ? " capabilities" : "",
        prctl(PR_GET_SECCOMP) == 0 ? " syscalls" : "",
        guarded && read(open(args[1], O_RDONLY), &byte, 1) == 1 ? " hidden" : "",
        guarded && open(args[2], O_WRONLY) >= 0 ? " protected" : "",
        guarded && stat(args[0], &status) == 0 ? " view" : "",
    };
    printf("ran");
    for (size_t i = 0; i < sizeof(leaks) / sizeof(*leaks); i++)
        printf("%s", leaks[i]);
    return printf("\n");
}

static volatile char flipped[256];

static void *keep_flipping(void *argument)
{
    char **names = argument;
    for (size_t turn = 0;; turn++) {
        for (size_t i = 0; names[turn % 2][i] != '\0'; i++)
            flipped[i] = names[turn % 2][i];
    }
    return NULL;
}

/*
 * Creates a file while another thread changes its name between two of one length. A busy machine
 * may not run that thread for a while, so this goes on until both files are there.
 */
static long do_flip(char **args)
{
    pthread_t thread;
    if (strlen(args[0]) >= sizeof(flipped) || pthread_create(&thread, NULL, keep_flipping, args))
        return -1;
    alarm(120);
    for (long i = 0; i < 3000 || access(args[0], F_OK) < 0 || access(args[1], F_OK) < 0; i++) {
        const int fd = open((const char *)flipped, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        const bool has_failed = fd >= 0 && write(fd, "x", 1) < 0;
        if (fd >= 0 && (close(fd) < 0 || has_failed))
            return -1;
        if (i % 100 == 0)
            sched_yield();
    }
    return 0;
}

static const struct {
    const char *name;
    long (*run)(char **args);
} actions[] = {
    {"call", do_call},
    {"clone-user", do_clone_user},
    {"daemon", do_daemon},
    {"exec", do_exec},
    {"exec-at", do_exec_at},
    {"flip", do_flip},
    {"from-thread", do_from_thread},
    {"int80", do_int80},
    {"ioctl", do_ioctl},
    {"landlock-abi", do_landlock_abi},
    {"leaks", do_leaks},
    {"listen", do_listen},
    {"open-truncating", do_open_truncating},
    {"raw-mode", do_raw_mode},
    {"rename", do_rename},
    {"send", do_send},
    {"serve", do_serve},
    {"setxattr", do_setxattr},
    {"shm-attach", do_shm_attach},
    {"truncate", do_truncate},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof(actions) / sizeof(*actions); i++) {
        if (strcmp(actions[i].name, argv[1]) != 0)
            continue;
        if (actions[i].run(argv + 2) >= 0)
            return 0;
        puts(strerrorname_np(errno));
        return 1;
    }
    fputs("attempt: unknown action\n", stderr);
    return 2;
}
