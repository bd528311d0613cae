#include "vm/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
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

static int begin_pouring(struct monitor *monitor, int file, bool is_into_file, off_t most,
                         struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int theirs = ends[is_into_file];
    monitor->pouring = (struct pouring){fcntl(file, F_DUPFD_CLOEXEC, 0), ends[!is_into_file],
                                        is_into_file, .most = most};
    if (monitor->pouring.file < 0 || fcntl(monitor->pouring.pipe, F_SETFL, O_NONBLOCK) < 0 ||
        (is_into_file && ftruncate(file, 0) < 0))
        return fail_errno(error, "cannot prepare the VM's state");
    return fd_take(&theirs);
}

int monitor_pour_from(struct monitor *monitor, int file, struct error *error)
{
    return begin_pouring(monitor, file, false, INT64_MAX, error);
}

int monitor_pour_into(struct monitor *monitor, int file, off_t most, struct error *error)
{
    return begin_pouring(monitor, file, true, most, error);
}

static void end_pouring(struct pouring *pouring)
{
    cleanup_close(&pouring->file);
    cleanup_close(&pouring->pipe);
    *pouring = (struct pouring){-1, -1};
}

static int pour(struct pouring *pouring, struct error *error)
{
    char bytes[64 * 1024];
    ssize_t count = pouring->is_into_file
                        ? read(pouring->pipe, bytes, sizeof(bytes))
                        : pread(pouring->file, bytes, sizeof(bytes), pouring->offset);
    if (count > 0)
        count = pouring->is_into_file ? pwrite(pouring->file, bytes, (size_t)count, pouring->offset)
                                      : write(pouring->pipe, bytes, (size_t)count);
    /* A VMM that stops reading says why by itself. */
    if (count == 0 || (count < 0 && errno == EPIPE))
        end_pouring(pouring);
    else if (count < 0 && errno != EAGAIN)
        return fail_errno(error, "cannot move the VM's state");
    else if (count > 0 && (pouring->offset += count) > pouring->most)
        return fail(error, "the VM's state is too large");
    return 0;
}

static bool is_answered(const struct monitor *monitor)
{
    return monitor->answered == monitor->script.count;
}

bool monitor_is_done(const struct monitor *monitor)
{
    return is_answered(monitor) && monitor->pouring.pipe < 0;
}

void monitor_close(struct monitor *monitor)
{
    cleanup_close(&monitor->fd);
    end_pouring(&monitor->pouring);
    vec_each (exchange, &monitor->script) {
        free(exchange->message);
        cleanup_close(&exchange->fd);
    }
    free(monitor->script.items);
    text_free(&monitor->heard);
    *monitor = MONITOR_CLOSED;
}

int monitor_watch(const struct monitor *monitor, struct watch *watch)
{
    if (monitor->socket != NULL)
        return monitor->refused ? 1 : LOOK_AGAIN_MS;
    watch_add(watch, monitor->pouring.pipe, monitor->pouring.is_into_file ? POLLIN : POLLOUT);
    if (!is_answered(monitor))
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
    if (watch_ready(watch, monitor->pouring.pipe, POLLIN | POLLOUT) &&
        pour(&monitor->pouring, error) < 0)
        return -1;
    if (monitor->sent > monitor->answered && watch_ready(watch, monitor->fd, POLLIN) &&
        hear(monitor, error) < 0)
        return -1;
    if (monitor->socket != NULL || monitor->sent > monitor->answered || is_answered(monitor))
        return 0;
    struct exchange *next = &monitor->script.items[monitor->sent++];
    const struct packet packet = {.bytes = next->message,
                                  .size = strlen(next->message),
                                  .fds = &next->fd,
                                  .fd_count = next->fd >= 0};
    /* This is a stream, but a short message that is alone on it goes whole or not at all. */
    if (packet_send(monitor->fd, &packet, MSG_DONTWAIT) < 0)
        return fail_errno(error, "cannot talk to the VMM");
    cleanup_close(&(int){fd_take(&next->fd)});
    return 0;
}
