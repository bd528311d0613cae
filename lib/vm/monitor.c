#include "vm/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/packet.h"

enum {
    HEARD_MOST = 64 * 1024,
    /* For a kernel without dnotify. */
    LOOK_AGAIN_MS = 50,
};

/* Closing an inotify descriptor takes milliseconds; dnotify has none to close. */
int monitor_expect_socket(struct monitor *monitor, int directory, const char *name,
                          struct error *error)
{
    monitor->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (monitor->fd < 0)
        return fail_errno(error, "cannot make a socket");
    monitor->socket = name;
    monitor->directory = directory;
    if (fcntl(directory, F_SETSIG, SIGURG) == 0)
        fcntl(directory, F_NOTIFY, DN_CREATE);
    return 0;
}

void monitor_say(struct monitor *monitor, char *message, int fd, const char *answer)
{
    vec_push(&monitor->script, (struct exchange){.message = message, .fd = fd, .answer = answer});
}

bool monitor_is_done(const struct monitor *monitor)
{
    return monitor->answered == monitor->script.count;
}

void monitor_close(struct monitor *monitor)
{
    cleanup_close(&monitor->fd);
    vec_each (exchange, &monitor->script)
        free(exchange->message);
    free(monitor->script.items);
    text_free(&monitor->heard);
    *monitor = MONITOR_CLOSED;
}

int monitor_watch(const struct monitor *monitor, struct watch *watch)
{
    if (monitor->socket != NULL)
        return monitor->refused ? 1 : LOOK_AGAIN_MS;
    if (!monitor_is_done(monitor))
        watch_add(watch, monitor->fd, monitor->sent == monitor->answered ? POLLOUT : POLLIN);
    return INT_MAX;
}

/* The directory is the VMM's, so a link there must not lead this process to another socket. */
static int dial(struct monitor *monitor, struct error *error)
{
    AUTO_CLOSE int name =
        openat(monitor->directory, monitor->socket, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (name < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot find the VMM's socket");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", name);
    if (connect(monitor->fd, (const struct sockaddr *)&address, sizeof(address)) < 0) {
        monitor->refused = errno == ECONNREFUSED;
        return monitor->refused ? 0 : fail_errno(error, "cannot connect to the VMM");
    }
    monitor->socket = NULL;
    return 0;
}

static int hear(struct monitor *monitor, struct error *error)
{
    char bytes[4096];
    const ssize_t count = recv(monitor->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN)
        return 0;
    if (count <= 0 || monitor->heard.length > HEARD_MOST)
        return fail(error, "the VMM gave no answer");
    text_add_n(&monitor->heard, bytes, (size_t)count);
    for (const char *const *words = monitor->failure_words; *words != NULL; words++) {
        const char *found = strstr(monitor->heard.data, *words);
        if (found != NULL)
            return fail(error, "the VMM said %.*s", (int)strcspn(found, "}\r\n"), found);
    }
    if (strstr(monitor->heard.data, monitor->script.items[monitor->answered].answer) != NULL) {
        text_truncate(&monitor->heard, 0);
        monitor->answered++;
    }
    return 0;
}

int monitor_step(struct monitor *monitor, const struct watch *watch, struct error *error)
{
    if (monitor->socket != NULL && dial(monitor, error) < 0)
        return -1;
    if (monitor->sent > monitor->answered && watch_ready(watch, monitor->fd, POLLIN) &&
        hear(monitor, error) < 0)
        return -1;
    if (monitor->socket != NULL || monitor->sent > monitor->answered || monitor_is_done(monitor))
        return 0;
    struct exchange *next = &monitor->script.items[monitor->sent++];
    const struct packet packet = {.bytes = next->message,
                                  .size = strlen(next->message),
                                  .fds = &next->fd,
                                  .fd_count = next->fd >= 0};
    /* This is a stream, but a short message that is alone on it goes whole or not at all. */
    if (packet_send(monitor->fd, &packet, MSG_DONTWAIT) < 0)
        return fail_errno(error, "cannot talk to the VMM");
    return 0;
}
