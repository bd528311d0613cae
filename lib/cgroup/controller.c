#include "cgroup/controller.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    CONTROL_FILE_MOST = 1 << 16,
    /* The scheduler's times, in microseconds. */
    PERIOD_USUAL = 100000,
    PERIOD_MOST = 1000000,
    QUOTA_LEAST = 1000,
    /* The kernel refuses a higher pids.max, and cannot have more processes. */
    PIDS_MOST = 1 << 22,
    /* A million processors: more than any machine, and a quota that the kernel can still hold. */
    THOUSANDTHS_MOST = 1000000000,
};

static int put_number(int directory, const char *file, uint64_t number, struct error *error)
{
    AUTO_FREE char *value = str_format("%" PRIu64, number);
    return file_put(directory, file, value, error);
}

static bool host_may_swap(void)
{
    struct sysinfo info;
    return sysinfo(&info) < 0 || info.totalswap > 0;
}

/* The files for swap are absent when the kernel has no swap, or does not account for it. */
static int set_memory(int directory, bool unified, uint64_t bytes, struct error *error)
{
    if (put_number(directory, unified ? "memory.max" : "memory.limit_in_bytes", bytes, error) < 0)
        return -1;
    int result = unified ? file_put(directory, "memory.swap.max", "0", error)
                         : put_number(directory, "memory.memsw.limit_in_bytes", bytes, error);
    if (result == 0 || error->code != ENOENT)
        return result;
    if (!unified)
        return file_put(directory, "memory.swappiness", "0", error);
    return host_may_swap() ? fail(error, "the kernel does not account for swap; "
                                         "boot without swapaccount=0")
                           : 0;
}

/* Whether a v1 cgroup above `directory` is held to `thousandths` or fewer. */
static bool ancestor_is_slower(int directory, uint64_t thousandths)
{
    AUTO_CLOSE int parent = openat(directory, "..", O_PATH | O_CLOEXEC);
    int64_t period = control_read(parent, "cpu.cfs_period_us", NULL);
    if (period <= 0)
        return false;
    int64_t quota = control_read(parent, "cpu.cfs_quota_us", NULL);
    return quota < 0 ? ancestor_is_slower(parent, thousandths)
                     : (uint64_t)quota * 1000 <= thousandths * (uint64_t)period;
}

static int set_cpu(int directory, bool unified, uint64_t thousandths, struct error *error)
{
    if (thousandths > THOUSANDTHS_MOST)
        thousandths = THOUSANDTHS_MOST;
    uint64_t period = thousandths * PERIOD_USUAL / 1000 < QUOTA_LEAST ? PERIOD_MOST : PERIOD_USUAL;
    uint64_t quota = thousandths * period / 1000;
    if (unified) {
        AUTO_FREE char *value = str_format("%" PRIu64 " %" PRIu64, quota, period);
        return file_put(directory, "cpu.max", value, error);
    }
    if (put_number(directory, "cpu.cfs_period_us", period, error) < 0)
        return -1;
    if (put_number(directory, "cpu.cfs_quota_us", quota, error) == 0)
        return 0;
    /* v1 rejects a quota above an ancestor's, which then holds the command back anyway. */
    return error->code == EINVAL && ancestor_is_slower(directory, thousandths) ? 0 : -1;
}

static int set_pids(int directory, bool unified, uint64_t count, struct error *error)
{
    (void)unified;
    return put_number(directory, "pids.max", count < PIDS_MOST ? count : PIDS_MOST, error);
}

static const struct {
    const char *name;
    const char *feature;
    const char *unified_file;
    int (*set)(int directory, bool unified, uint64_t limit, struct error *error);
} controllers[CONTROLLER_COUNT] = {
    [CONTROLLER_MEMORY] = {"memory", "memory", "memory.max", set_memory},
    [CONTROLLER_CPU] = {"cpu", "cpus", "cpu.max", set_cpu},
    [CONTROLLER_PIDS] = {"pids", "pids", "pids.max", set_pids},
};

const char *controller_name(enum controller controller)
{
    return controllers[controller].name;
}

const char *controller_feature(enum controller controller)
{
    return controllers[controller].feature;
}

int controller_set(enum controller controller, int directory, bool unified, uint64_t limit,
                   struct error *error)
{
    return controllers[controller].set(directory, unified, limit, error);
}

int controller_adopt_limits(const char *path, struct cgroup_limits *limits, struct error *error)
{
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        AUTO_FREE char *file = path_join(path, controllers[each].unified_file);
        AUTO_TEXT struct text contents = {0};
        uint64_t limit;
        if (file_read(AT_FDCWD, file, CONTROL_FILE_MOST, &contents, error) < 0) {
            if (error->code == ENOENT)
                continue;
            return -1;
        }
        if (control_parse_limit(each, text_string(&contents), &limit, error) < 0)
            return fail_prefix(error, "cannot read %s", file);
        if (limit < limits->of[each])
            limits->of[each] = limit;
    }
    return 0;
}

/* The number that `*next` starts with, or -1. Moves past it and one separator. */
static int64_t take_number(const char **next)
{
    if (!isdigit((unsigned char)**next))
        return -1;
    char *end;
    errno = 0;
    int64_t number = strtoll(*next, &end, 10);
    if (errno != 0 || (*end != '\0' && *end != ' ' && *end != '\n'))
        return -1;
    *next = end + (*end != '\0');
    return number;
}

int64_t control_parse(const char *contents, const char *key)
{
    if (key == NULL)
        return take_number(&contents);
    for (const char *line = contents; *line != '\0';) {
        const char *rest = str_after(line, key);
        if (rest != NULL && *rest++ == ' ')
            return take_number(&rest);
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return -1;
}

int64_t control_read(int directory, const char *file, const char *key)
{
    AUTO_CLOSE int fd = openat(directory, file, O_RDONLY | O_CLOEXEC);
    AUTO_TEXT struct text contents = {0};
    if (fd < 0 || read_all(fd, CONTROL_FILE_MOST, &contents) < 0)
        return -1;
    return control_parse(text_string(&contents), key);
}

int control_parse_limit(enum controller controller, const char *contents, uint64_t *limit,
                        struct error *error)
{
    *limit = CGROUP_UNLIMITED;
    if (str_after(contents, "max") != NULL)
        return 0;
    int64_t number = take_number(&contents);
    if (controller == CONTROLLER_CPU) {
        int64_t period = take_number(&contents);
        bool valid = number >= 0 && number <= INT64_MAX / 1000 && period > 0;
        number = valid ? number * 1000 / period : -1;
    }
    if (number < 0)
        return fail(error, "it holds no limit");
    *limit = (uint64_t)number;
    return 0;
}
