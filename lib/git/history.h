/*
 * What a repository's history held before a command ran.
 *
 * Reading objects takes git, and a command can write them, so the questions go to cordon-history:
 * a confined process that checks the hash of every object on the way from a tip to a file.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"
#include "git/index.h"

/*
 * Adds the object names that the repository's references and its worktrees' HEADs have now. Reads
 * files and runs nothing. A reference that cannot be read or understood is passed over.
 */
void history_tips(const char *common_dir, struct strlist *tips);

/*
 * Starts cordon-history, to answer on one end of a stream socket pair until the other end closes.
 * It is not waited for, and leaves no zombie. The caller still has to close `server`.
 */
MUST_CHECK int history_start(int server, struct error *error);

struct history_file {
    /* Real paths, and git's name for the file in that work tree. */
    const char *work_tree;
    const char *git_dir;
    const char *common_dir;
    const char *name;
};

/*
 * 1 if a commit that the tips reach has this file with this content, as git would check it out; 0
 * if none has; or -1. `mode` gives the type and the executable bit, and a link's content is its
 * target. With a `mode` of 0, any content will do.
 */
MUST_CHECK int history_holds(int client, const struct history_file *file,
                             const struct strlist *tips, mode_t mode, const struct text *content,
                             struct error *error);

/*
 * For a file whose new content was withheld from the work tree. If the index has that content,
 * marks the file as unchanged there, so that `git commit -a` does not undo it, and gives 1; else 0,
 * or -1. cordon-history can write nothing, so the calling process replaces the index, under git's
 * lock.
 */
MUST_CHECK int history_overlook(int client, const struct history_file *file, mode_t mode,
                                const struct text *content, struct error *error);

/*
 * Makes entries of the index describe other files with the same content, which `restate` gives.
 * Some commands of git, such as `merge --abort`, take a file with another inode for a changed one.
 * `connect` gives the client, or -1. After any failure the index is as it was: `git status` mends
 * it.
 */
void history_restat(const char *git_dir, git_restater *restate, int (*connect)(void *context),
                    void *context);
