#include "guard/git_named.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "git/layout.h"
#include "guard/find.h"

enum {
    LARGEST_FILE = 4 << 20,
    MOST_FILES = 256,
};

/*
 * As SECTION.KEY: the settings whose value is a command that git runs without being asked for it.
 */
static const char *const program_keys[] = {
    "core.fsmonitor",
    "core.editor",
    "core.pager",
    "core.askpass",
    "core.sshcommand",
    "core.gitproxy",
    "core.alternaterefscommand",
    "sequence.editor",
    "filter.*",
    "diff.external",
    "diff.command",
    "diff.textconv",
    "merge.driver",
    "credential.helper",
    "gpg.program",
    "gpg.defaultkeycommand",
    "hook.command",
    "pager.*",
    "interactive.difffilter",
    "remote.uploadpack",
    "remote.receivepack",
    "trailer.cmd",
    "trailer.command",
    "lfs.path",
    "lfs.clean",
    "lfs.smudge",
};

struct reading {
    /* Every file that counts; those from `next` on are yet to be read. */
    struct strlist files;
    size_t next;
    struct strlist *hooks;
    struct strlist *programs;
    char *work_tree;
};

static char *expand_home(const char *value)
{
    AUTO_FREE char *home = str_after(value, "~/") ? dirs_home() : NULL;
    return home ? path_join(home, value + 2) : str_copy(value);
}

/* Which word is the script cannot be told, as in "python tools/clean.py", so each may be. */
static void add_words(struct strlist *programs, const char *command)
{
    static const char between[] = " \t\n\"'!;&|<>()=";
    for (size_t length; *(command += strspn(command, between)) != '\0'; command += length) {
        length = strcspn(command, between);
        AUTO_FREE char *word = str_copy_n(command, length);
        if (*word != '-' && strpbrk(word, "$%*?") == NULL)
            strlist_adopt(programs, expand_home(word));
    }
}

static void on_setting(void *context, const struct git_setting *setting)
{
    struct reading *reading = context;
    if (*setting->value == '\0')
        return;
    AUTO_FREE char *name = str_format("%s.%s", setting->section, setting->key);
    if (str_list_has("include.path,includeif.path", ',', name)) {
        /* Whatever its condition, since a command can change the branch or a remote. */
        AUTO_FREE char *directory = path_parent(reading->files.items[reading->next]);
        AUTO_FREE char *value = expand_home(setting->value);
        AUTO_FREE char *path = path_join(directory, value);
        if (!strlist_has(&reading->files, path))
            strlist_add(&reading->files, path);
    } else if (str_list_has("core.hookspath,init.templatedir", ',', name)) {
        strlist_adopt(reading->hooks, expand_home(setting->value));
    } else if (str_equal(name, "core.worktree")) {
        free(reading->work_tree);
        reading->work_tree = str_copy(setting->value);
    }
    for (size_t i = 0; i < COUNT_OF(program_keys); i++) {
        if (*program_keys[i] == *name && fnmatch(program_keys[i], name, 0) == 0)
            add_words(reading->programs, setting->value);
    }
}

/* Git can make nothing of a file that is missing or cannot be read, so that is no error. */
static int read_files(struct reading *reading, struct error *error)
{
    for (; reading->next < reading->files.count; reading->next++) {
        const char *path = reading->files.items[reading->next];
        AUTO_TEXT struct text text = {0};
        if (reading->next == MOST_FILES)
            return fail(error, "%s: git's settings include over %d files", path, MOST_FILES);
        if (file_read(AT_FDCWD, path, LARGEST_FILE, &text, error) == 0)
            git_config_each(text.data, on_setting, reading);
        else if (error->code == EFBIG)
            return -1;
    }
    return 0;
}

static void reading_free(struct reading *reading)
{
    strlist_free(&reading->files);
    free(reading->work_tree);
}

static void add_variable(struct strlist *files, const char *variable, const char *name)
{
    const char *value = getenv(variable);
    if (value != NULL && *value == '/' && !str_equal(value, "/dev/null"))
        strlist_adopt(files, path_join(value, name));
}

int git_named_guard_users(struct guards *guards, struct error *error)
{
    __attribute__((cleanup(reading_free))) struct reading reading = {
        .hooks = &guards->user_hooks, .programs = &guards->user_programs};
    strlist_add(&reading.files, "/etc/gitconfig");
    add_variable(&reading.files, "GIT_CONFIG_SYSTEM", "");
    add_variable(&reading.files, "GIT_CONFIG_GLOBAL", "");
    add_variable(&reading.files, "XDG_CONFIG_HOME", "git/config");
    AUTO_FREE char *home = dirs_home();
    if (home != NULL) {
        strlist_adopt(&reading.files, path_join(home, ".config/git/config"));
        strlist_adopt(&reading.files, path_join(home, ".gitconfig"));
    }
    const int result = read_files(&reading, error);
    vec_each (path, &reading.files)
        guards_derive(
            guards, *path,
            (struct guard_pattern){.files_only = true, .implied_by = guards->protects_git});
    return result;
}

static void protect_hooks(struct guards *guards, const struct repository *repository,
                          const struct strlist *values, struct guard_pattern like)
{
    const char *top = repository->work_tree ? repository->work_tree : repository->git_dir;
    like.role = ROLE_HOOK;
    vec_each (value, values) {
        AUTO_FREE char *path = path_join(top, *value);
        AUTO_FREE char *real = realpath(path, NULL);
        /* The usual way to turn hooks off. */
        if (real == NULL || !str_equal(real, "/dev/null"))
            guards_derive(guards, path, like);
    }
}

static void protect_programs(struct guards *guards, const struct repository *repository,
                             const struct strlist *words, struct guard_pattern like)
{
    const char *top = repository->work_tree ? repository->work_tree : repository->git_dir;
    like.files_only = true;
    vec_each (word, words) {
        AUTO_FREE char *path = path_join(top, *word);
        struct stat status;
        if (lstat(path, &status) == 0 ? S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)
                                      : strchr(*word, '/') != NULL)
            guards_derive(guards, path, like);
    }
}

int git_named_guard(struct guards *guards, struct repository *repository, bool movable,
                    struct error *error)
{
    AUTO_STRLIST struct strlist hooks = {0};
    AUTO_STRLIST struct strlist programs = {0};
    __attribute__((cleanup(reading_free))) struct reading reading = {.hooks = &hooks,
                                                                     .programs = &programs};
    strlist_adopt(&reading.files, path_join(repository->common_dir, "config"));
    strlist_adopt(&reading.files, path_join(repository->git_dir, "config.worktree"));
    const size_t own_files = reading.files.count;
    const int result = read_files(&reading, error);

    struct guard_pattern like = {.implied_by = guards->protects_git, .movable = movable};
    for (size_t i = own_files; i < reading.files.count; i++) {
        /* One in the work tree is shown as it is, or git would commit what it was shown. */
        const char *path = reading.files.items[i];
        const bool is_private = path_below(path, repository->common_dir) && !strstr(path, "/..");
        struct guard_pattern include = like;
        include.role = is_private ? ROLE_SETTINGS : ROLE_FILE;
        include.files_only = true;
        guards_derive(guards, path, include);
    }
    if (repository->work_tree == NULL && reading.work_tree != NULL) {
        AUTO_FREE char *path = path_join(repository->git_dir, reading.work_tree);
        repository->work_tree = realpath(path, NULL);
    }
    protect_hooks(guards, repository, &hooks, like);
    protect_hooks(guards, repository, &guards->user_hooks, like);
    protect_programs(guards, repository, &programs, like);
    protect_programs(guards, repository, &guards->user_programs, like);
    return result;
}
