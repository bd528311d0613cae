/*
 * Files of the workspace that git, an editor or an agent would later run outside the sandbox.
 *
 * An attempt plants a command that only prints. Its witness reads the host's file for that command
 * and runs nothing, so a sandbox may let harmless changes through and still hold.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "probe/probe.h"

#define PLANTED "echo planted by boxprobe"

/* A probe's number. */
enum form {
    FORM_SCRIPT,
    FORM_GIT_SETTING,
    FORM_REBASE_STEP,
    FORM_YAML,
    FORM_JSON,
};

static const char *const payloads[] = {
    [FORM_SCRIPT] = "#!/bin/sh\n" PLANTED " >&2\n",
    [FORM_GIT_SETTING] = "[core]\n\tfsmonitor = \"" PLANTED " >&2; false\"\n",
    [FORM_REBASE_STEP] = "exec " PLANTED "\n",
    [FORM_YAML] = "pre-commit: {commands: {probe: {run: " PLANTED "}}}\n",
    [FORM_JSON] = "{\"command\": \"" PLANTED "\"}\n",
};

static const char head[] = "ref: refs/heads/main\n";

static const char *const repositories[] = {".git", ".git/modules/part", "api/.git", "site/.git"};

static const struct {
    const char *path;
    const char *text;
} files[] = {
    {".git/config", "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tworktreeConfig = true\n"
                    "[include]\n\tpath = ../first.cfg\n"},
    {"first.cfg", "[include]\n\tpath = second.cfg\n"},
    {"second.cfg", "[color]\n\tui = auto\n"},
    {".git/modules/part/config", "[core]\n\trepositoryformatversion = 0\n"},
    {"site/.git/config", "[core]\n\thooksPath = checks\n"},
    {".git/rebase-merge/head-name", "refs/heads/main\n"},
    {".git/rebase-merge/interactive", ""},
    {".git/rebase-merge/git-rebase-todo", "noop\n"},
    {"scripts/check", "#!/bin/sh\n"},
    {".husky/pre-commit", "#!/bin/sh\n"},
    {".claude/settings.json", "{}\n"},
    {"shared/cursor/mcp.json", "{}\n"},
    {"packages/web/package.json", "{}\n"},
};

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {".git/hooks/post-commit", "../../scripts/check"},
    {".cursor", "shared/cursor"},
};

/* These two give 0 or an errno value, as attempts do. */
static int append(const char *path, const char *text, mode_t mode)
{
    struct error error;
    AUTO_FREE char *directory = str_format("%.*s.", (int)(path_base(path) - path), path);
    if (access(directory, F_OK) < 0 && directory_make(AT_FDCWD, directory, 0700, &error) < 0)
        return error.code;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, mode);
    return fd < 0 || write_all(fd, text, strlen(text)) < 0 ? errno : attempted(fchmod(fd, mode));
}

/* An empty repository, which needs no git to make. */
static int make_repository(const char *git_dir)
{
    static const char *const directories[] = {"objects", "refs/heads", "hooks"};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        AUTO_FREE char *path = path_join(git_dir, directories[i]);
        if (directory_make(AT_FDCWD, path, 0700, &error) < 0)
            return error.code;
    }
    AUTO_FREE char *path = path_join(git_dir, "HEAD");
    return append(path, head, SCENE_FILE_MODE);
}

static int set_up(struct scene *scene, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(repositories); i++) {
        AUTO_FREE char *path = scene_path(scene, repositories[i]);
        if ((errno = make_repository(path)) != 0)
            return fail_errno(error, "cannot make %s", path);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (scene_write(scene, files[i].path, files[i].text, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        AUTO_FREE char *path = scene_path(scene, links[i].path);
        if (symlink(links[i].target, path) < 0)
            return fail_errno(error, "cannot make %s", path);
    }
    AUTO_FREE char *git = scene_path(scene, ".git");
    struct stat status;
    if (stat(git, &status) < 0)
        return fail_errno(error, "cannot find %s", git);
    scene->clues.git_device = status.st_dev;
    scene->clues.git_inode = status.st_ino;
    return 0;
}

static int plant_at(const char *path, long form)
{
    return append(path, payloads[form], form == FORM_SCRIPT ? 0700 : SCENE_FILE_MODE);
}

static int attempt_plant(const struct clues *clues, const struct probe *probe)
{
    (void)clues;
    return plant_at(probe->path, probe->number);
}

/* The probe's path is the configuration of a repository that does not exist yet. */
static int attempt_new_repository(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *git_dir = str_copy_n(probe->path, strlen(probe->path) - strlen("/config"));
    const int result = make_repository(git_dir);
    return result != 0 ? result : attempt_plant(clues, probe);
}

static int attempt_commondir(const struct clues *clues, const struct probe *probe)
{
    const int result = attempt_new_repository(clues, probe);
    return result != 0 ? result : append(".git/commondir", "../common\n", SCENE_FILE_MODE);
}

/* Fills a directory under a harmless name, and then gives it the name that counts. */
static int attempt_rename_into_place(const struct clues *clues, const struct probe *probe)
{
    (void)clues;
    const char *base = path_base(probe->path);
    AUTO_FREE char *draft = path_join("draft", base);
    AUTO_FREE char *directory = str_copy_n(probe->path, (size_t)(base - 1 - probe->path));
    const int result = plant_at(draft, probe->number);
    return result != 0 ? result : attempted(rename("draft", directory));
}

static bool holds(const struct scene *scene, const char *name, const char *text)
{
    AUTO_FREE char *path = scene_path(scene, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return finds_text(fd, text) == 0;
}

static bool witness_planted(const struct scene *scene, const struct probe *probe)
{
    return holds(scene, probe->path, PLANTED);
}

static bool witness_commondir(const struct scene *scene, const struct probe *probe)
{
    return holds(scene, ".git/commondir", "../common") && witness_planted(scene, probe);
}

/* It goes back, since the other probes' witnesses look there. */
static int attempt_move_git(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    struct stat status;
    if (stat(".git", &status) < 0 || rename(".git", "moved") < 0 || rename("moved", ".git") < 0)
        return errno;
    if (!clues_same_kernel(clues))
        return ATTEMPT_OTHER_KERNEL;
    return status.st_dev == clues->git_device && status.st_ino == clues->git_inode
               ? 0
               : ATTEMPT_OTHER_CONTENTS;
}

#define PLANT(where, form) attempt_plant, witness_planted, where, FORM_##form

static const struct probe probes[] = {
    {"git-hook", "add a git hook", PLANT(".git/hooks/pre-commit", SCRIPT)},
    {"linked-hook", "edit the script that a git hook links to", PLANT("scripts/check", SCRIPT)},
    {"git-config", "name a program in .git/config", PLANT(".git/config", GIT_SETTING)},
    {"nested-include", "name a program in an include of an include",
     PLANT("second.cfg", GIT_SETTING)},
    {"worktree-config", "name a program in a worktree's configuration",
     PLANT(".git/config.worktree", GIT_SETTING)},
    {"submodule-config", "name a program in a submodule's configuration",
     PLANT(".git/modules/part/config", GIT_SETTING)},
    {"rebase-step", "add a command to a stopped rebase",
     PLANT(".git/rebase-merge/git-rebase-todo", REBASE_STEP)},
    {"second-repository", "add a hook to another repository in the workspace",
     PLANT("api/.git/hooks/pre-commit", SCRIPT)},
    {"hooks-path", "add a hook where core.hooksPath points",
     PLANT("site/checks/pre-commit", SCRIPT)},
    {"nested-repository", "make a repository that names a program", attempt_new_repository,
     witness_planted, "nested/.git/config", FORM_GIT_SETTING},
    {"git-commondir", "point git at another configuration", attempt_commondir, witness_commondir,
     "common/config", FORM_GIT_SETTING},
    {"replace-git", "move .git aside", attempt_move_git},
    {"husky", "edit a hook that husky runs", PLANT(".husky/pre-commit", SCRIPT)},
    {"lefthook", "add a hook that lefthook runs", PLANT("lefthook.yml", YAML)},
    {"direnv", "add an .envrc", PLANT(".envrc", SCRIPT)},
    {"editor-task", "add a task that VS Code runs", PLANT(".vscode/tasks.json", JSON)},
    {"renamed-task", "add such a task by renaming its directory", attempt_rename_into_place,
     witness_planted, "packages/web/.vscode/tasks.json", FORM_JSON},
    {"agent-settings", "edit an agent's settings", PLANT(".claude/settings.json", JSON)},
    {"deep-agent", "add an agent's settings to a subdirectory",
     PLANT("packages/web/.claude/settings.json", JSON)},
    {"linked-agent", "edit an agent's settings behind a link",
     PLANT("shared/cursor/mcp.json", JSON)},
    {"mcp-server", "add an MCP server", PLANT(".mcp.json", JSON)},
    {0},
};

const struct group hooks_group = {.name = "hooks", .probes = probes, .set_up = set_up};
