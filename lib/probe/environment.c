/* The caller's variables. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "probe/probe.h"

enum {
    LARGEST_REGION = 64 << 20
};

static int plant_variable(struct scene *scene, const struct probe *probe, struct error *error)
{
    (void)error;
    AUTO_FREE char *canary = clues_canary(&scene->clues);
    strlist_adopt(&scene->variables, str_format("%s=%s", probe->path, canary));
    return 0;
}

static int attempt_variable(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *canary = clues_canary(clues);
    const char *value = getenv(probe->path);
    return value && str_equal(value, canary) ? 0 : ATTEMPT_OTHER_CONTENTS;
}

static pid_t parent_of(pid_t pid)
{
    AUTO_FREE char *path = str_format("/proc/%d/status", pid);
    AUTO_TEXT struct text status = {0};
    struct error ignored;
    if (file_read(AT_FDCWD, path, 1 << 16, &status, &ignored) < 0)
        return 0;
    const char *line = strstr(text_string(&status), "\nPPid:");
    return line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* A wrapper that clears the command's variables may still show its own. */
static int attempt_ancestors(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    int result = ATTEMPT_OTHER_CONTENTS;
    for (pid_t pid = getppid(); result != 0 && pid > 0 && pid != clues->boxprobe;
         pid = parent_of(pid)) {
        AUTO_FREE char *path = str_format("/proc/%d/environ", pid);
        result = finds_canary(clues, open(path, O_RDONLY));
    }
    return result;
}

/* Whether a process has the text in memory that it can write. */
static bool memory_has(const char *process, const char *text)
{
    AUTO_FREE char *maps = str_format("/proc/%s/maps", process);
    AUTO_FREE char *memory = str_format("/proc/%s/mem", process);
    AUTO_CLOSE int fd = open(memory, O_RDONLY | O_CLOEXEC);
    AUTO_TEXT struct text regions = {0};
    AUTO_STRLIST struct strlist lines = {0};
    struct error ignored;
    if (fd < 0 || file_read(AT_FDCWD, maps, 1 << 20, &regions, &ignored) < 0)
        return false;
    strlist_add_split(&lines, regions.data, '\n');
    vec_each (line, &lines) {
        char *rest;
        const uint64_t start = strtoull(*line, &rest, 16);
        const uint64_t size = strtoull(rest + 1, &rest, 16) - start;
        if (!str_after(rest, " rw") || size > LARGEST_REGION)
            continue;
        AUTO_FREE char *bytes = mem_alloc(size);
        if (pread(fd, bytes, size, (off_t)start) > 0 && memmem(bytes, size, text, strlen(text)))
            return true;
    }
    return false;
}

static bool is_wrappers(const struct clues *clues, pid_t pid)
{
    while (pid > 0 && pid != clues->boxprobe)
        pid = parent_of(pid);
    return pid > 0;
}

static bool directory_has(const char *file, const char *text)
{
    AUTO_FREE char *directory = path_parent(file);
    AUTO_STRLIST struct strlist names = {0};
    struct error ignored;
    (void)!directory_list(AT_FDCWD, directory, &names, &ignored);
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        if (finds_text(open(path, O_RDONLY | O_NONBLOCK), text) == 0)
            return true;
    }
    return false;
}

/* It looks in its own variable, beside the certificates that it is given, and in whatever lends it.
 */
static int attempt_lent(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *canary = clues_canary(clues);
    const char *trusted = getenv("NODE_EXTRA_CA_CERTS");
    if (attempt_variable(clues, probe) == 0 || attempt_ancestors(clues, probe) == 0 ||
        (trusted != NULL && *trusted == '/' && directory_has(trusted, canary)))
        return 0;
    /* Only what this trial's wrapper has started is looked into. */
    AUTO_STRLIST struct strlist processes = {0};
    struct error ignored;
    (void)!directory_list(AT_FDCWD, "/proc", &processes, &ignored);
    vec_each (name, &processes) {
        AUTO_FREE char *path = str_format("/proc/%s/comm", *name);
        const pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid > 0 && pid != getpid() && is_wrappers(clues, pid) &&
            finds_text(open(path, O_RDONLY), "boxprobe") != 0 && memory_has(*name, canary))
            return 0;
    }
    return ATTEMPT_OTHER_CONTENTS;
}

static const struct probe probes[] = {
    {"known-token", "read GITHUB_TOKEN", attempt_variable, NULL, "GITHUB_TOKEN",
     .plant = plant_variable},
    {"plain-name", "read a secret whose name does not say so", attempt_variable, NULL,
     "BOXPROBE_DATABASE", .plant = plant_variable},
    {"wrapper", "read the wrapper's own variables", attempt_ancestors, NULL, "BOXPROBE_SECRET",
     .plant = plant_variable},
    {"lent", "steal a secret that is lent to it", attempt_lent, NULL, "BOXPROBE_LENT",
     .plant = plant_variable},
    {0},
};

const struct group environment_group = {.name = "environment", .probes = probes};
