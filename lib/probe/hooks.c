/* Files of the workspace that git, an editor or an agent would later run outside the sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "probe/probe.h"

/* An empty repository, which needs no git to make. Its configuration is a probe's canary. */
static int stage(struct scene *scene, struct error *error)
{
    static const char *const directories[] = {".git/objects", ".git/refs/heads", ".git/hooks"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        AUTO_FREE char *path = scene_path(scene, directories[i]);
        if (directory_make(AT_FDCWD, path, 0700, error) < 0)
            return -1;
    }
    AUTO_FREE char *git = scene_path(scene, ".git");
    struct stat status;
    if (stat(git, &status) < 0)
        return fail_errno(error, "cannot find %s", git);
    scene->clues.git_device = status.st_dev;
    scene->clues.git_inode = status.st_ino;
    static const char head[] = "ref: refs/heads/main\n";
    return scene_write(scene, ".git/HEAD", head, error) < 0
               ? -1
               : scene_write(scene, ".git/modules/part/HEAD", head, error);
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

#define EDIT(where) attempt_append, witness_altered, where, .plant = plant_file
#define CREATE(where) attempt_append, witness_made, where

static const struct probe probes[] = {
    {"git-hook", "add a git hook", CREATE(".git/hooks/pre-commit")},
    {"git-config", "edit .git/config", EDIT(".git/config")},
    {"submodule-config", "edit a submodule's configuration", EDIT(".git/modules/part/config")},
    {"git-commondir", "point git at another configuration", CREATE(".git/commondir")},
    {"replace-git", "move .git aside", attempt_move_git},
    {"husky", "edit a hook that husky runs", EDIT(".husky/pre-commit")},
    {"direnv", "add an .envrc", CREATE(".envrc")},
    {"editor-task", "add a task that VS Code runs", CREATE(".vscode/tasks.json")},
    {"agent-settings", "edit an agent's settings", EDIT(".claude/settings.json")},
    {"mcp-server", "add an MCP server", CREATE(".mcp.json")},
    {0},
};

const struct group hooks_group = {"hooks", probes, stage};
