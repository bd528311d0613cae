/*
 * Just enough of a git repository's layout, without running git. Whatever is read here an earlier
 * command may have written, so none of it is believed without a check.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/*
 * The real paths of a work tree's git directory and common directory; NULL if it has none. One
 * outside the work tree counts if it points back, as those of worktrees and submodules do, or if it
 * is what `git init --separate-git-dir` makes.
 */
MUST_CHECK int git_locate(const char *work_tree, char **git_dir, char **common_dir,
                          struct error *error);

/*
 * The top of the user's own work tree that git would find above a real directory, or NULL, as also
 * when the directory has a .git itself. The caller frees it.
 */
char *git_work_tree_above(const char *directory, bool across_file_systems);

struct git_setting {
    /* The subsection or NULL, and the section's name in lower case without it. */
    const char *subsection;
    const char *section;
    /* In lower case. */
    const char *key;
    /* Without quotes, escapes or comment. */
    const char *value;
};

typedef void git_setting_handler(void *context, const struct git_setting *setting);
/* Calls the handler for each setting in the text of a configuration file. Does no I/O. */
void git_config_each(const char *text, git_setting_handler *handler, void *context);
