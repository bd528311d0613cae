#include "ns/hiding.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/path.h"
#include "ns/host_file.h"

static int cover_with(struct covers *covers, const char *path, const struct version *version)
{
    char *source = covers_store(covers, version);
    return source && covers_add(covers, path, COVER_HIDDEN, version->mode & S_IFMT, source) ? 0
                                                                                            : -1;
}

/*
 * Has git ignore a hidden file that it does not track, or `git add -A` would commit it empty. Gives
 * 1, or 0 if the repository has no exclude file to lay ours over, or -1.
 */
static int exclude_from_git(struct covers *covers, const struct guard *guard)
{
    AUTO_FREE char *path = path_join(guard->repository, "info/exclude");
    const struct cover *cover = covers_at(covers, path);
    const bool is_ours = cover != NULL && cover->kind == COVER_HIDDEN;
    const int store = covers->view->store;
    AUTO_VERSION struct version lines =
        is_ours ? version_read(store, cover->source) : version_read(covers->view->root, path + 1);
    if (!S_ISREG(lines.mode) || strchr(guard->path, '\n') != NULL)
        return 0;
    text_add(&lines.content, "\n/");
    glob_add_literal(&lines.content, guard->path + guard->name_start);
    const int result = is_ours ? version_overwrite(store, cover->source, &lines)
                               : cover_with(covers, path, &lines);
    return result < 0 ? -1 : 1;
}

int hiding_cover(struct covers *covers, const struct guard *guard)
{
    const int ignored = guard->tracked      ? 0
                        : guard->repository ? exclude_from_git(covers, guard)
                                            : 1;
    if (ignored < 0)
        return -1;
    AUTO_VERSION struct version blank = {S_ISDIR(guard->type) ? S_IFDIR : S_IFREG};
    if (ignored)
        blank.mode |= S_ISDIR(guard->type) ? 0555 : 0444;
    if (guard->shown != NULL)
        text_add(&blank.content, guard->shown);
    return cover_with(covers, guard->path, &blank);
}
