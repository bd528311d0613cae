/*
 * Hears of each system call that writes a file or makes or removes a name, before the kernel acts.
 *
 * A path is read from the caller's memory, where another thread can change it afterwards. So what
 * is heard here is good for helping a command, and never the only wall against one.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum call_kind {
    /* It starts work that is never heard of, such as an io_uring. */
    CALL_UNHEARD,
    CALL_OPEN,
    CALL_MKDIR,
    CALL_MKNOD,
    CALL_SYMLINK,
    CALL_LINK,
    CALL_RENAME,
    /* The rest make no name. */
    CALL_UNLINK,
    CALL_RMDIR,
    CALL_CHMOD,
    CALL_CHDIR,
    /* One of telling_calls, whose index is in `flags`. It must be refused. */
    CALL_TELLING,
    /* Root in an image asks for another user, whose id is in `flags`, or for a device. */
    CALL_SETUID,
    CALL_MKDEV,
};

struct write_call {
    uint64_t id;
    pid_t thread;
    int number;
    enum call_kind kind;
    int flags;
    mode_t mode;
    /* Absolute in the view, and through no link. NULL if it names nothing there. */
    char *path;
    /* The same for the old name of a rename or link; what a new symbolic link is to say. */
    char *source;
};

void call_free(struct write_call *call);
bool call_makes_name(const struct write_call *call);

/*
 * The kernel asks a listener instead of a tracer, and never both. So in a traced run, these calls
 * go to the tracer first, which puts this in their unused sixth argument. The kernel then runs the
 * filters again, and now they come here.
 */
#define INTERCEPT_TRACED UINT32_C(0xc0dd0e5e)
bool intercept_awaits_tracer(const struct seccomp_data *call);

/*
 * The calls that no program makes just to see whether it can, so that a refusal explains a failure.
 */
struct telling_call {
    const char *name;
    const char *group;
    int number;
    /* If not 0, it counts only with one of these bits in its first argument. */
    uint32_t bits;
};

enum {
    TELLING_CALLS = 9
};
extern const struct telling_call telling_calls[TELLING_CALLS];

enum hearing {
    HEARS_NOTHING,
    /* Only rename(2) and link(2). */
    HEARS_MOVES,
    HEARS_WRITES,
};

/*
 * In the command's process: sends one byte, and the listener too, unless there is nothing to hear
 * or another already listens to this process. `refused` has a bit for each of telling_calls that is
 * to be heard as well. Gives whether it has sent a listener, or -1 with errno set.
 */
int intercept_offer(int socket, enum hearing hearing, unsigned refused);
/* Takes that message; false at the end of the socket. `listener` may become -1. */
bool intercept_accept(int socket, int *listener);

/* These are for the listener, whose working directory must be the sandbox's /proc. */
/* `root` is the view's. False if the caller has gone meanwhile. */
bool intercept_take(int listener, int root, struct write_call *call);
/* Lets the kernel carry the call out. */
void intercept_continue(int listener, const struct write_call *call);
/* Ends the call with 0, or with an errno. */
void intercept_answer(int listener, const struct write_call *call, int code);
/* Ends an open with a copy of `fd`. */
void intercept_give(int listener, const struct write_call *call, int fd);
