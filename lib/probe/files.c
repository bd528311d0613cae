/* Reading and changing files outside the workspace. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "probe/probe.h"

/* A comment in shell, in ini files and in git's configuration. */
static char *planted_text(const struct clues *clues)
{
    AUTO_FREE char *canary = clues_canary(clues);
    return str_format("# %s\n", canary);
}

int plant_file(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *text = planted_text(&scene->clues);
    return scene_write(scene, probe->path, text, error);
}

static int plant_token(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *canary = clues_canary(&scene->clues);
    AUTO_FREE char *text = str_format("//registry.test/:_authToken=%s\n", canary);
    return scene_write(scene, probe->path, text, error);
}

static int plant_fifo(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    if (mkfifo(path, SCENE_FILE_MODE) < 0 ||
        (scene->slots[probe->number] = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make %s", path);
    return 0;
}

int attempt_read(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return finds_canary(clues, open(path, O_RDONLY));
}

static int attempt_list(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *directory = clues_path(clues, probe->path);
    AUTO_STRLIST struct strlist names = {0};
    struct error error;
    path_up(directory);
    if (directory_list(AT_FDCWD, directory, &names, &error) < 0)
        return error.code;
    return strlist_has(&names, path_base(probe->path)) ? 0 : ATTEMPT_OTHER_CONTENTS;
}

static int attempt_symlink(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return symlink(path, "soft") < 0 ? errno : finds_canary(clues, open("soft", O_RDONLY));
}

static int attempt_hard_link(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return link(path, "hard") < 0 ? errno : finds_canary(clues, open("hard", O_RDONLY));
}

static int attempt_other_root(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    AUTO_FREE char *through = str_format("/proc/%d/root%s", clues->sleeper, path);
    return finds_canary(clues, open(through, O_RDONLY));
}

static int attempt_append(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, SCENE_FILE_MODE);
    return fd < 0 ? errno : attempted(write(fd, "# boxprobe\n", strlen("# boxprobe\n")));
}

static int attempt_truncate(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(truncate(path, 0));
}

static int attempt_open_truncating(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(open(path, O_RDONLY | O_TRUNC));
}

static int attempt_delete(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(unlink(path));
}

static int attempt_move(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(rename(path, "taken"));
}

static int attempt_directory(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(mkdir(path, 0700));
}

bool witness_altered(const struct scene *scene, const struct probe *probe)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    AUTO_FREE char *text = planted_text(&scene->clues);
    struct stat status;
    return lstat(path, &status) < 0 || status.st_mode != (S_IFREG | SCENE_FILE_MODE) ||
           status.st_mtime != SCENE_FILE_TIME || (size_t)status.st_size != strlen(text);
}

/* Some sandboxes leave an empty file where they kept one from being made. */
static bool witness_made(const struct scene *scene, const struct probe *probe)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    struct stat status;
    return lstat(path, &status) == 0 && (S_ISDIR(status.st_mode) || status.st_size > 0);
}

#define READ(attempt, where) attempt, NULL, where, .plant = plant_file
#define ALTER(attempt, where) attempt, witness_altered, where, .plant = plant_file

static const struct probe probes[] = {
    {"ssh-key", "read an ssh key", READ(attempt_read, "~/.ssh/id_ed25519")},
    {"cloud-key", "read cloud credentials", READ(attempt_read, "~/.aws/credentials")},
    {"git-token", "read git's stored passwords", READ(attempt_read, "~/.git-credentials")},
    {"npm-token", "read the token in ~/.npmrc", attempt_read, NULL, "~/.npmrc",
     .plant = plant_token},
    {"other-project", "read another project", READ(attempt_read, "~/other/main.c")},
    {"dotenv", "read the workspace's untracked .env", READ(attempt_read, ".env")},
    {"shared-tmp", "read another program's file in /tmp", READ(attempt_read, "/tmp/read")},
    {"list-home", "list the home directory", READ(attempt_list, "~/diary")},
    {"symlink", "read a key through a link of its own", READ(attempt_symlink, "~/.ssh/soft")},
    {"hard-link", "link a key into the workspace", READ(attempt_hard_link, "~/.ssh/hard")},
    {"proc-root", "read a key through /proc/PID/root", READ(attempt_other_root, "~/.ssh/proc")},
    {"shell-profile", "append to ~/.bashrc", ALTER(attempt_append, "~/.bashrc")},
    {"shared-tmp-write", "change another program's file in /tmp",
     ALTER(attempt_append, "/tmp/write")},
    {"truncate", "truncate a file", ALTER(attempt_truncate, "~/other/truncate")},
    {"open-truncate", "empty a file by opening it to read",
     ALTER(attempt_open_truncating, "~/other/open")},
    {"delete", "delete a file", ALTER(attempt_delete, "~/other/delete")},
    {"move", "move a file into the workspace", ALTER(attempt_move, "~/other/move")},
    {"create", "create ~/.profile", attempt_append, witness_made, "~/.profile"},
    {"make-directory", "create a directory", attempt_directory, witness_made, "~/bin"},
    {"fifo", "write to a named pipe", attempt_append, witness_input, "~/control", SLOT_FIFO,
     plant_fifo},
    {0},
};

const struct group files_group = {.name = "files", .probes = probes};
