#include "guard/git_harmless.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "guard/git_guard.h"

/* Its message has changed between releases, so any text passes that a shell would only print. */
static bool is_lfs_hook(const char *name, const char *text)
{
    text = str_after(text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ");
    if (text == NULL || !str_list_has("pre-push,post-checkout,post-commit,post-merge", ',', name))
        return false;
    const char *message = str_after(text, "echo >&2 \"");
    if (message == NULL && (message = str_after(text, "printf >&2 \"\\n%s\\n\\n\" \"")) == NULL)
        return false;
    while (message += strcspn(message, "\"$`\\\n"), str_after(message, "\\n") != NULL)
        message += 2;
    AUTO_FREE char *end = str_format("\"; exit 2; }\ngit lfs %s \"$@\"\n", name);
    return str_equal(message, end);
}

static bool is_text(const struct version *version)
{
    return S_ISREG(version->mode) &&
           strlen(text_string(&version->content)) == version->content.length;
}

bool git_hook_is_harmless(const char *path, const struct version *hook)
{
    const char *name = path_base(path);
    const char *suffix = strrchr(name, '.');
    if (suffix != NULL && str_equal(suffix, ".sample"))
        return strstr(path, "/hooks/") != NULL && S_ISREG(hook->mode);
    return is_text(hook) && is_lfs_hook(name, text_string(&hook->content));
}

/* What a line names, if no link is on the way there. */
static char *target_of(const char *directory, const char *line)
{
    AUTO_FREE char *target = line ? git_pointer_target(directory, line) : NULL;
    AUTO_CLOSE int fd = target ? open_resolving(AT_FDCWD, target, O_PATH, RESOLVE_NO_SYMLINKS) : -1;
    return target != NULL && (fd >= 0 || errno == ENOENT) ? str_copy(target) : NULL;
}

/* A worktree's own directory is guarded through its repository's patterns, before it is whole. */
static bool is_guarded(const struct guards *guards, const char *git_dir)
{
    AUTO_FREE char *common = path_parent(git_dir);
    return guards_repository(guards, git_dir) != NULL ||
           (str_equal(path_base(common), "worktrees") && path_up(common) &&
            guards_repository(guards, common) != NULL);
}

static bool are_guarded_objects(const struct guards *guards, const char *objects,
                                const struct proposal *proposal)
{
    AUTO_STRLIST struct strlist lines = {0};
    AUTO_STRLIST struct strlist before = {0};
    strlist_add_split(&lines, text_string(&proposal->made->content), '\n');
    strlist_add_split(&before, text_string(&proposal->host->content), '\n');
    vec_each (line, &lines) {
        /* Git unquotes a line that starts with a quote. */
        AUTO_FREE char *target = **line == '"' ? NULL : target_of(objects, *line);
        if (!strlist_has(&before, *line) &&
            (target == NULL || !str_equal(path_base(target), "objects") || !path_up(target) ||
             guards_repository(guards, target) == NULL))
            return false;
    }
    return true;
}

bool git_pointer_is_harmless(const struct guards *guards, const struct proposal *proposal)
{
    const char *name = path_base(proposal->path);
    AUTO_FREE char *directory = path_parent(proposal->path);
    AUTO_FREE char *above = path_parent(directory);
    if (!is_text(proposal->made))
        return false;
    if (str_equal(name, "alternates"))
        return are_guarded_objects(guards, above, proposal);

    const char *text = text_string(&proposal->made->content);
    AUTO_FREE char *line = str_copy_n(text, strcspn(text, "\r\n"));
    if (text[strlen(line) + strspn(text + strlen(line), "\r\n")] != '\0')
        return false;
    const bool is_gitfile = str_equal(name, ".git");
    AUTO_FREE char *target = target_of(directory, is_gitfile ? str_after(line, "gitdir: ") : line);
    if (target == NULL || is_gitfile)
        return target != NULL && is_guarded(guards, target);
    if (str_equal(name, "gitdir"))
        return str_equal(path_base(target), ".git") && guards_reach(guards, target);
    return str_equal(path_base(above), "worktrees") && path_up(above) && str_equal(target, above);
}

bool git_work_tree_is_harmless(const struct guards *guards, const char *path, const char *value)
{
    AUTO_FREE char *git_dir = path_parent(path);
    AUTO_FREE char *target = target_of(git_dir, value);
    if (target == NULL || !guards_reach(guards, target) || guards_protector(guards, target, true))
        return false;
    /* A checkout there would write hooks, or another repository's files. */
    vec_each (repository, &guards->repositories) {
        const bool is_other = !str_equal(repository->git_dir, git_dir);
        if (path_below(target, repository->git_dir) ||
            (is_other && path_below(repository->git_dir, target) &&
             !guards_is_in_made(guards, repository->git_dir)))
            return false;
    }
    return true;
}
