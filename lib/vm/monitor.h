/*
 * A talk with a VMM's control socket, Firecracker's API or QMP, that never blocks.
 *
 * A guest may have taken the VMM over, so its answers are not parsed: each is only searched for
 * the words that mean success or failure.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"
#include <sys/types.h>

struct exchange {
    char *message;
    /* Goes with the message, unless it is -1, and is then closed. */
    int fd;
    const char *answer;
};

/* A file that goes to the VMM through a pipe, or comes from it. */
struct pouring {
    /* Both are -1 when there is none, or it has ended. */
    int file;
    int pipe;
    bool is_into_file;
    off_t offset;
    off_t most;
};

struct monitor {
    int fd;
    /* Until `fd` is connected: the socket that the VMM will make, and where. */
    const char *socket;
    int directory;
    /* The words of failure, up to a NULL. */
    const char *const *failure_words;

    VEC(struct exchange) script;
    size_t sent;
    size_t answered;
    struct text heard;
    /* The socket is there, but not yet listening. */
    bool refused;
    struct pouring pouring;
};

#define MONITOR_CLOSED ((struct monitor){.fd = -1, .pouring = {-1, -1}})

/*
 * Connects to a socket as soon as it appears. Until then, SIGURG says that it may have. Our own
 * socket is made now, since a confined process can make none.
 */
MUST_CHECK int monitor_expect_socket(struct monitor *monitor, int directory, const char *name,
                                     struct error *error);
/* Adds to what is to be said, in turn. Takes the message and the descriptor over. */
void monitor_say(struct monitor *monitor, char *message, int fd, const char *answer);
/* These return the VMM's end of a pipe. The second empties the file, and takes `most` bytes. */
MUST_CHECK int monitor_pour_from(struct monitor *monitor, int file, struct error *error);
MUST_CHECK int monitor_pour_into(struct monitor *monitor, int file, off_t most,
                                 struct error *error);
/* Whether everything has been answered and poured. */
bool monitor_is_done(const struct monitor *monitor);
void monitor_close(struct monitor *monitor);

/* Returns the longest that the turn may sleep, in milliseconds. */
int monitor_watch(const struct monitor *monitor, struct watch *watch);
MUST_CHECK int monitor_step(struct monitor *monitor, const struct watch *watch,
                            struct error *error);
