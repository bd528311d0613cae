/*
 * Which of git's settings a command may see, and which of its changes to them may reach the host.
 * Both are allowlists. Everything here works on the text of git-config(1) files, and does no I/O.
 */
#pragma once

#include "base/strlist.h"
#include "base/text.h"

/* Adds what a command sees of a repository's configuration file: no credential, and no comment. */
void git_settings_show(const char *config, struct text *shown);

struct git_merge {
    /*
     * What the command was shown, what it made of that, and the file that it is to be merged into.
     */
    const char *seen;
    const char *made;
    const char *host;
    /* The command made this file, so it may also say what kind of repository this is. */
    bool is_new;
    /* Whether core.worktree may have this value. NULL allows none. */
    bool (*allows_work_tree)(void *context, const char *value);
    void *context;
    /* Takes every change, for a file that only the command reads. */
    bool trusting;
    /*
     * Whether a new remote or submodule may be at this path, as written, of the local file system.
     * A push runs the hooks that are there. NULL allows any.
     */
    bool (*allows_repository)(void *context, const char *path);
};

/*
 * Adds to `merged` the host's text with the harmless part of the difference between `seen` and
 * `made`. The rest of that text stays byte for byte. Each change that is left out is added to
 * `dropped`, as the arguments of `git config` that would make it, quoted for a shell.
 */
void git_settings_merge(const struct git_merge *merge, struct text *merged,
                        struct strlist *dropped);

/* The paths, from a git directory, that git_steps_merge knows. The last is NULL. */
extern const char *const git_steps_names[];

/*
 * The same for a file in which a stopped rebase, am, cherry-pick or revert keeps what is to do.
 * `name` is its path from the git directory. What would run a program is kept only if `host` has it
 * too, and `dropped` gets each line that is left out.
 */
void git_steps_merge(const char *name, const char *made, const char *host, struct text *merged,
                     struct strlist *dropped);
