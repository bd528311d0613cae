#include "base/events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"

/* "FD:PATH", with the path as it was given but absolute. */
#define OPEN_FILE CHAIN_PREFIX "_EVENTS"
/* Real paths, one a line. */
#define UNPROTECTED CHAIN_PREFIX "_EVENT_FILES"

static int output = -1;
static char *output_path;

static int inherit(struct error *error)
{
    const char *value = getenv(OPEN_FILE);
    if (value == NULL)
        return 0;
    size_t digits = strcspn(value, ":");
    AUTO_FREE char *number = str_copy_n(value, digits);
    uint64_t fd;
    if (value[digits] != ':' || parse_number(number, 3, INT_MAX, &fd, error) < 0 ||
        fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        return fail(error, "cannot take over the events file: %s is wrong", OPEN_FILE);
    output = (int)fd;
    output_path = str_copy(value + digits + 1);
    chain_setenv(OPEN_FILE, NULL);
    return 0;
}

/*
 * An earlier command may have left a link where the events go, to have them written over some
 * other file. Links such as /dev/stderr and /dev/fd/N are the caller's own.
 */
static int open_output(const char *path, struct error *error)
{
    bool device = str_after(path, "/dev/") && !str_after(path, "/dev/shm/");
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC;
    bool follow = device || str_after(path, "/proc/");
    output = open(path, follow ? flags : flags | O_NOFOLLOW, 0666);
    struct stat status;
    if (output < 0 && errno == ELOOP)
        return fail(error, "cannot open %s for events: it is a symbolic link", path);
    if (output < 0 || fstat(output, &status) < 0)
        return fail_errno(error, "cannot open %s for events", path);
    if (!S_ISREG(status.st_mode) || status.st_nlink == 0)
        return 0;

    AUTO_FREE char *real = realpath(path, NULL);
    if (real == NULL)
        return fail_errno(error, "cannot resolve %s", path);
    if (strchr(real, '\n') != NULL)
        return fail(error, "cannot use %s for events: its path has a newline", path);
    const char *others = getenv(UNPROTECTED);
    AUTO_FREE char *all = str_format("%s%s\n", others ? others : "", real);
    chain_setenv(UNPROTECTED, all);
    return 0;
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
    cleanup_close(&output);
    free(output_path);
    output_path = str_copy(absolute);
    return open_output(absolute, error);
}

int events_fd(void)
{
    return output;
}

void events_unprotected(struct strlist *paths)
{
    strlist_add_split(paths, getenv(UNPROTECTED), '\n');
}

void events_protected(void)
{
    chain_setenv(UNPROTECTED, NULL);
}

int events_hand_on(bool to_toolchain, struct error *error)
{
    if (output >= 0 && fcntl(output, F_SETFD, to_toolchain ? 0 : FD_CLOEXEC) < 0)
        return fail_errno(error, "cannot pass on the events file");
    if (output < 0 || !to_toolchain)
        return 0;
    AUTO_FREE char *value = str_format("%d:%s", output, output_path);
    chain_setenv(OPEN_FILE, value);
    return 0;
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
    text_add(&event.line, "{\"v\":1,\"time\":");
    add_time(&event.line);
    event_string(&event, "tool", program_name());
    event_string(&event, "event", name);
    return event;
}

void event_string(struct event *event, const char *key, const char *value)
{
    if (output < 0)
        return;
    text_addf(&event->line, ",\"%s\":", key);
    text_add_json(&event->line, value);
}

void event_number(struct event *event, const char *key, int64_t value)
{
    if (output >= 0)
        text_addf(&event->line, ",\"%s\":%" PRId64, key, value);
}

void event_bool(struct event *event, const char *key, bool value)
{
    if (output >= 0)
        text_addf(&event->line, ",\"%s\":%s", key, value ? "true" : "false");
}

void event_end(struct event *event)
{
    static bool warned;
    if (output < 0)
        return;
    text_add(&event->line, "}\n");
    if (write_all(output, event->line.data, event->line.length) < 0 && !warned) {
        warned = true;
        report("warning: cannot write events to %s: %s", output_path, strerror(errno));
    }
    text_free(&event->line);
}

struct event event_begin_end(enum outcome outcome, int status)
{
    static const char *const reasons[] = {
        [OUTCOME_EXIT] = "exit",
        [OUTCOME_SIGNAL] = "signal",
        [OUTCOME_TIME_LIMIT] = "time-limit",
        [OUTCOME_OUT_OF_MEMORY] = "out-of-memory",
        [OUTCOME_FAILURE] = "failure",
    };
    struct event event = event_begin("end");
    event_string(&event, "reason", reasons[outcome]);
    event_number(&event, "status", status);
    if (outcome != OUTCOME_EXIT && status > EXIT_SIGNAL_BASE)
        event_number(&event, "signal", status - EXIT_SIGNAL_BASE);
    return event;
}
