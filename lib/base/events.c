#include "base/events.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/inherited.h"
#include "base/json.h"
#include "base/notes.h"
#include "base/packet.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"

/* "FD:PATH", with the path as it was given but absolute; and whether that FD is a listener's. */
#define OPEN_FILE "events"
#define IS_LISTENER "events-listener"
/* Real paths, one a line. */
#define UNPROTECTED "event-files"
/* How a message for the listener alone starts. */
#define LINK_NOTE "{\"link\":"

enum {
    /* Room for two paths whose every byte is escaped. */
    MESSAGE_SIZE = 64 << 10
};

static int output = -1;
/* Empty while the events go to a listener and to no file. */
static char *output_path;
static bool output_is_listener;
/* The writing end of this program's own listener, which the next one gets in place of `output`. */
static int inlet = -1;

static void set_path(const char *path)
{
    free(output_path);
    output_path = str_copy(path);
}

static int inherit(struct error *error)
{
    const char *value = note_get(OPEN_FILE);
    if (value == NULL)
        return 0;
    size_t digits = strcspn(value, ":");
    AUTO_FREE char *number = str_copy_n(value, digits);
    uint64_t fd;
    if (value[digits] != ':' || parse_number(number, 3, INT_MAX, &fd, error) < 0 ||
        fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        return fail(error, "cannot take over the events file: it is not open");
    output = (int)fd;
    output_is_listener = note_has(IS_LISTENER);
    set_path(value + digits + 1);
    note_set(OPEN_FILE, NULL);
    return 0;
}

/* No open(2) reaches a socket. Sets errno only. */
static int reach_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1
                                                                                   : fd_take(&fd);
}

/*
 * An earlier command may have left a link where the events go, to have them written over some
 * other file. Links such as /dev/stderr and /dev/fd/N are the caller's own.
 */
int events_open_record(const char *path, const char *what, struct error *error)
{
    bool device = str_after(path, "/dev/") && !str_after(path, "/dev/shm/");
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC;
    bool follow = device || str_after(path, "/proc/");
    AUTO_CLOSE int fd = open(path, follow ? flags : flags | O_NOFOLLOW, 0666);
    const int named = inherited_named_by(path);
    /* Such as a socket, or the pipe of another user. */
    if (fd < 0 && named >= 0 && (errno == ENXIO || errno == EACCES))
        fd = inherited_copy(named);
    else if (fd < 0 && errno == ENXIO)
        fd = reach_socket(path);
    /* Or the command could write events of its own. */
    if (fd >= 0 && named > STDERR_FILENO)
        fcntl(named, F_SETFD, FD_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ELOOP)
        return fail(error, "cannot open %s for %s: it is a symbolic link", path, what);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open %s for %s", path, what);
    if (inherited_share_offset(&fd, path))
        lseek(fd, 0, SEEK_END);
    if (!S_ISREG(status.st_mode) || status.st_nlink == 0)
        return fd_take(&fd);

    AUTO_FREE char *real = realpath(path, NULL);
    if (real == NULL)
        return fail_errno(error, "cannot resolve %s", path);
    if (strchr(real, '\n') != NULL)
        return fail(error, "cannot use %s for %s: its path has a newline", path, what);
    const char *others = note_get(UNPROTECTED);
    AUTO_FREE char *all = str_format("%s%s\n", others ? others : "", real);
    note_set(UNPROTECTED, all);
    return fd_take(&fd);
}

/*
 * Makes `file` the place for events, and takes it. Under a listener the file is sent to that, which
 * does the writing, so that each program has only one descriptor for events.
 */
static int redirect(int file, const char *path)
{
    set_path(path);
    if (!output_is_listener) {
        cleanup_close(&output);
        output = file;
        return 0;
    }
    const struct packet packet = {
        .bytes = output_path, .size = strlen(output_path), .fds = &file, .fd_count = 1};
    const int sent = packet_send(output, &packet, 0);
    cleanup_close(&file);
    return sent;
}

int events_open(const char *path, struct error *error)
{
    if (inherit(error) < 0)
        return -1;
    if (path == NULL)
        return 0;
    AUTO_FREE char *absolute = path_absolute(path, error);
    if (absolute == NULL)
        return -1;
    if (output >= 0 && str_equal(absolute, output_path))
        return 0;
    int file = events_open_record(absolute, "events", error);
    if (file < 0)
        return -1;
    return redirect(file, absolute) < 0 ? fail_errno(error, "cannot use %s for events", path) : 0;
}

int events_fd(void)
{
    return output;
}

bool events_have_file(void)
{
    return output >= 0 && *output_path != '\0';
}

void events_unprotected(struct strlist *paths)
{
    strlist_add_split(paths, note_get(UNPROTECTED), '\n');
}

void events_protected(void)
{
    note_set(UNPROTECTED, NULL);
}

int events_hand_on(bool to_toolchain, struct error *error)
{
    /* cordon writes no events, but may have been handed them. */
    if (output < 0 && inherit(error) < 0)
        return -1;
    const int fd = inlet >= 0 ? inlet : output;
    if (fd >= 0 && fcntl(fd, F_SETFD, to_toolchain ? 0 : FD_CLOEXEC) < 0)
        return fail_errno(error, "cannot pass on the events file");
    if (fd < 0 || !to_toolchain)
        return 0;
    AUTO_FREE char *value = str_format("%d:%s", fd, output_path ? output_path : "");
    note_set(OPEN_FILE, value);
    note_set(IS_LISTENER, inlet >= 0 || output_is_listener ? "" : NULL);
    return 0;
}

/* A listener that has gone was killed, and its chain is on the way out. */
static void put_line(const struct text *line)
{
    static bool warned;
    if (write_all(output, line->data, line->length) < 0 && !warned && !output_is_listener) {
        warned = true;
        report("warning: cannot write events to %s: %s", output_path, strerror(errno));
    }
}

void events_note_link(const char *command)
{
    if (!output_is_listener)
        return;
    AUTO_TEXT struct text note = {0};
    json_begin_object(&note, NULL);
    json_add_string(&note, "link", program_name());
    if (command != NULL)
        json_add_string(&note, "command", path_base(command));
    json_end_object(&note);
    text_add(&note, "\n");
    put_line(&note);
}

int events_listen(struct error *error)
{
    /* Unlike a pipe, this keeps long lines of several writers apart. */
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return fail_prefix(error, "cannot listen to the chain's events");
    inlet = ends[1];
    return ends[0];
}

bool events_hear(int listener, struct text *line)
{
    static char bytes[MESSAGE_SIZE];
    int file;
    struct packet packet = {.bytes = bytes, .size = sizeof(bytes), .fds = &file, .fd_count = 1};
    const ssize_t length = packet_receive(listener, &packet, MSG_DONTWAIT);
    if (length <= 0)
        return false;
    text_truncate(line, 0);
    text_add_n(line, bytes, (size_t)length);
    if (packet.fd_count > 0) {
        redirect(file, line->data);
        text_truncate(line, 0);
    } else if (output_is_listener || (output >= 0 && !str_after(line->data, LINK_NOTE))) {
        put_line(line);
    }
    return true;
}

/* By hand, because gmtime_r reads the time zone's file, which a confined program may not. */
static void add_time(struct text *line)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    long day = now.tv_sec / 86400;
    int year = 1970;
    int month = 0;
    for (;;) {
        bool leap = month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        if (day < lengths[month] + leap)
            break;
        day -= lengths[month] + leap;
        month = (month + 1) % 12;
        year += month == 0;
    }
    long second = now.tv_sec % 86400;
    text_addf(line, "\"%04d-%02d-%02ldT%02ld:%02ld:%02ld.%06ldZ\"", year, month + 1, day + 1,
              second / 3600, second / 60 % 60, second % 60, now.tv_nsec / 1000);
}

struct event event_begin(const char *name)
{
    struct event event = {0};
    if (output < 0)
        return event;
    json_begin_object(&event.line, NULL);
    event_number(&event, "v", 1);
    json_add_key(&event.line, "time");
    add_time(&event.line);
    event_string(&event, "tool", program_name());
    event_string(&event, "event", name);
    return event;
}

void event_string(struct event *event, const char *key, const char *value)
{
    if (output >= 0)
        json_add_string(&event->line, key, value);
}

void event_number(struct event *event, const char *key, int64_t value)
{
    if (output >= 0)
        json_add_number(&event->line, key, value);
}

void event_bool(struct event *event, const char *key, bool value)
{
    if (output >= 0)
        json_add_bool(&event->line, key, value);
}

void event_end(struct event *event)
{
    if (output < 0)
        return;
    json_end_object(&event->line);
    text_add(&event->line, "\n");
    put_line(&event->line);
    text_free(&event->line);
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const reasons[] = {
        [OUTCOME_EXIT] = "exit",
        [OUTCOME_SIGNAL] = "signal",
        [OUTCOME_TIME_LIMIT] = "time-limit",
        [OUTCOME_OUT_OF_MEMORY] = "out-of-memory",
        [OUTCOME_FAILURE] = "failure",
    };
    return reasons[outcome];
}

struct event event_begin_end(enum outcome outcome, int status)
{
    struct event event = event_begin("end");
    event_string(&event, "reason", outcome_name(outcome));
    event_number(&event, "status", status);
    if (outcome != OUTCOME_EXIT && status > EXIT_SIGNAL_BASE)
        event_number(&event, "signal", status - EXIT_SIGNAL_BASE);
    return event;
}
