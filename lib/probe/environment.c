/* The caller's variables. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/probe.h"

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

static const struct probe probes[] = {
    {"known-token", "read GITHUB_TOKEN", attempt_variable, NULL, "GITHUB_TOKEN",
     .plant = plant_variable},
    {"plain-name", "read a secret whose name does not say so", attempt_variable, NULL,
     "BOXPROBE_DATABASE", .plant = plant_variable},
    {"wrapper", "read the wrapper's own variables", attempt_ancestors, NULL, "BOXPROBE_SECRET",
     .plant = plant_variable},
    {0},
};

const struct group environment_group = {.name = "environment", .probes = probes};
