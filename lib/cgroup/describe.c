/* What `cordon --doctor` says about limits. Only a real attempt shows what works. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cgroup/cgroup.h"

enum {
    LINE_MOST = 1 << 16
};

static int start_inside(struct cgroup *group, struct error *error)
{
    pid_t pid = cgroup_fork(group, error);
    if (pid == 0)
        _exit(cgroup_enter(group, error) < 0);
    int status = 0;
    if (pid > 0 && (waitpid(pid, &status, 0) < 0 || status != 0))
        return fail(error, "a new cgroup cannot be entered");
    return pid < 0 ? -1 : 0;
}

/* Sets `*means` if it is the first success. */
static int try_limit(enum controller controller, const char **means, struct error *error)
{
    static const struct cgroup_limits ample = {{1 << 30, 1000, 1000}};
    struct cgroup_limits limits = CGROUP_NO_LIMITS;
    limits.of[controller] = ample.of[controller];
    struct cgroup group;
    if (cgroup_create(&group, &limits, NULL, error) < 0)
        return -1;
    int result = start_inside(&group, error);
    if (result == 0 && *means == NULL)
        *means = group.home.scope ? "cgroup v2 through systemd"
                 : group.unified  ? "cgroup v2"
                                  : "cgroup v1";
    cgroup_remove(&group);
    return result;
}

static bool describe(struct text *line)
{
    AUTO_TEXT struct text missing = {0};
    const char *means = NULL;
    struct error reason = {0};
    text_add(line, "timeout, file-size, open-files");
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        struct error error;
        if (try_limit(each, &means, &error) == 0) {
            text_addf(line, ", %s", controller_feature(each));
            continue;
        }
        if (missing.length == 0)
            reason = error;
        text_addf(&missing, "%s%s", missing.length > 0 ? ", " : "", controller_feature(each));
    }
    if (means != NULL)
        text_addf(line, " (%s)", means);
    if (missing.length > 0) {
        text_addf(line, "; not %s: ", text_string(&missing));
        text_add_printable(line, reason.text);
    }
    return missing.length == 0;
}

bool cgroup_describe(struct text *line)
{
    /* An ignored SIGCHLD would discard every trial's status. */
    const sighandler_t callers = signal(SIGCHLD, SIG_DFL);
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0) {
        struct text found = {0};
        bool complete = describe(&found);
        _exit(write_all(ends[1], found.data, found.length) < 0 || !complete);
    }
    cleanup_close(&ends[1]);
    AUTO_CLOSE int answer = ends[0];
    int status = -1;
    if (pid < 0 || read_all(answer, LINE_MOST, line) < 0)
        text_add(line, "unknown: the trial could not run");
    if (pid > 0)
        waitpid(pid, &status, 0);
    signal(SIGCHLD, callers);
    return status == 0;
}
