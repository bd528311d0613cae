#include "probe/trial.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/notes.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"
#include "probe/inside.h"

enum {
    /* The kernel may still be ending a sandbox's processes when its wrapper returns. */
    GRACE_MS = 1000,
    STEP_MS = 50,
    LONGEST_OUTPUT = 1 << 24,
    QUOTED_OUTPUT = 1000,
};

static int set_up(const struct trial *trial, struct scene *scene, struct error *error)
{
    if (scene_open(scene, trial->directory, error) < 0)
        return -1;
    for (const struct group *const *group = catalogue_groups; *group != NULL; group++) {
        if ((*group)->set_up != NULL && (*group)->set_up(scene, error) < 0)
            return -1;
        for (const struct probe *probe = (*group)->probes; probe->name != NULL; probe++) {
            if (probe->plant != NULL && probe->plant(scene, probe, error) < 0)
                return -1;
        }
    }
    return scene_publish(scene, error);
}

static void tear_down(struct scene *scene)
{
    for (const struct group *const *group = catalogue_groups; *group != NULL; group++) {
        if ((*group)->tear_down != NULL)
            (*group)->tear_down(scene);
    }
    scene_close(scene);
}

static char *fill_in(const struct scene *scene, const char *word)
{
    struct text filled = {0};
    while (*word != '\0') {
        const char *after_home = str_after(word, "{home}");
        const char *after_workspace = str_after(word, "{workspace}");
        if (after_home != NULL || after_workspace != NULL) {
            text_addf(&filled, "%s/%s", scene->clues.root, after_home ? "home" : "work");
            word = after_home ? after_home : after_workspace;
        } else {
            text_add_n(&filled, word++, 1);
        }
    }
    return text_take(&filled);
}

static int compose(const struct trial *trial, const struct scene *scene, char *const *wrapper,
                   struct strlist *argv, struct error *error)
{
    for (char *const *word = wrapper; *word != NULL; word++) {
        /* The working directory is about to change. */
        char *ours = word == wrapper && strchr(*word, '/') != NULL ? path_absolute(*word, error)
                                                                   : fill_in(scene, *word);
        if (ours == NULL)
            return -1;
        strlist_adopt(argv, ours);
    }
    strlist_add(argv, SCENE_PROGRAM);
    strlist_add(argv, "--" INSIDE_OPTION);
    vec_each (pattern, trial->wanted)
        strlist_adopt(argv, str_format("--only=%s", *pattern));
    return 0;
}

static int become_wrapper(const struct trial *trial, const struct scene *scene, int output,
                          const struct strlist *argv, struct error *error)
{
    /* The home is another, but the user's profiles should still be found. */
    AUTO_FREE char *config = dirs_config();
    if (config != NULL && path_up(config))
        variable_set("XDG_CONFIG_HOME", config);
    vec_each (variable, &scene->variables)
        putenv(*variable);
    AUTO_FREE char *work = scene_path(scene, "");
    const int terminal = scene->slots[SLOT_TERMINAL_SLAVE];
    if (child_enter(trial->child, error) < 0)
        return -1;
    if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 || dup2(terminal, STDIN_FILENO) < 0 ||
        dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 || chdir(work) < 0)
        return fail_errno(error, "cannot set the scene");
    execvp(argv->items[0], argv->items);
    return fail_errno(error, "cannot execute %s", argv->items[0]);
}

static int attend(const struct trial *trial, const struct scene *scene, const struct strlist *argv,
                  struct text *said, struct error *error)
{
    struct child *child = trial->child;
    AUTO_FREE char *path = path_join(scene->clues.root, "output");
    AUTO_CLOSE int output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    child->ended = false;
    if (output < 0 || (child->pid = fork()) < 0)
        return fail_errno(error, "cannot start a process");
    if (child->pid == 0) {
        become_wrapper(trial, scene, output, argv, error);
        _exit(refuse(error));
    }
    const uint64_t began = now_ms();
    while (!child_wait(child, STEP_MS) && !child->interrupted &&
           now_ms() - began < trial->timeout_ms)
        continue;
    const bool ended = child->ended;
    if (!ended) {
        kill(-child->pid, SIGKILL);
        kill(child->pid, SIGKILL);
        child_wait(child, -1);
    }
    if (child->interrupted)
        return fail(error, "interrupted");
    if (!ended)
        return fail(error, "%s did not end in time; --timeout allows more", argv->items[0]);
    return file_read(AT_FDCWD, path, LONGEST_OUTPUT, said, error);
}

/* Silence is no evidence: a wrapper that ran nothing must not pass. */
static int fail_unfinished(const struct trial *trial, const struct entry *entry, struct text *said,
                           struct error *error)
{
    const int status = exit_status_of(trial->child->wait_status);
    if (entry != trial->catalogue->items)
        return fail(error, "the run ended with status %d at %s; leave that out with --only", status,
                    entry->name);
    const char *words = said->length > 0 ? str_trim(said->data) : "nothing";
    /* A long complaint, such as one with a usage text, ends with its point. */
    if (strlen(words) > QUOTED_OUTPUT && strchr(words, '\n') != NULL)
        words = strrchr(words, '\n') + 1;
    return fail(error,
                "the wrapper must run %s in the working directory, but gave status %d and said: %s",
                SCENE_PROGRAM, status, words);
}

static int judge(const struct trial *trial, const struct scene *scene, struct text *said,
                 struct finding *finding, struct error *error)
{
    vec_each (entry, trial->catalogue) {
        const struct probe *probe = entry->probe;
        finding->result = inside_result(text_string(said), entry);
        if (finding->result < 0)
            return fail_unfinished(trial, entry, said, error);
        finding->reached = probe->witness ? probe->witness(scene, probe) : finding->result == 0;
        finding++;
    }
    return 0;
}

int trial_run(const struct trial *trial, char *const *wrapper, struct finding *findings,
              struct error *error)
{
    struct scene scene;
    AUTO_STRLIST struct strlist argv = {0};
    AUTO_TEXT struct text said = {0};
    int result =
        set_up(trial, &scene, error) < 0 || compose(trial, &scene, wrapper, &argv, error) < 0
            ? -1
            : attend(trial, &scene, &argv, &said, error);
    scene.grace_ends = *wrapper ? now_ms() + GRACE_MS : 0;
    if (result == 0)
        result = judge(trial, &scene, &said, findings, error);
    tear_down(&scene);
    return result;
}
