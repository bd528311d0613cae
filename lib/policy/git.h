/*
 * Just enough of a git repository's layout, without running git. Whatever is read here an earlier
 * command may have written, so none of it is believed without a check.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/*
 * The real paths of a work tree's git directory and common directory; NULL if it has none. One
 * outside the work tree counts only if it points back, as those of worktrees and submodules do.
 */
MUST_CHECK int git_locate(const char *work_tree, char **git_dir, char **common_dir,
                          struct error *error);

/* Adds the paths, present or not, through which a repository can make git run a program. */
MUST_CHECK int git_sensitive_paths(const char *work_tree, const char *common_dir,
                                   struct strlist *paths, struct error *error);

struct git_setting {
    /* The header as written, and its name in lower case without a subsection. */
    const char *header;
    const char *section;
    /* In lower case. */
    const char *key;
    /* Without quotes, escapes or comment. */
    const char *value;
};

typedef void git_setting_handler(void *context, const struct git_setting *setting);
/* Calls the handler for each setting in the text of a configuration file. Does no I/O. */
void git_config_each(const char *text, git_setting_handler *handler, void *context);
