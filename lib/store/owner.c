#include "store/owner.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "store/scratch.h"

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/*
 * A workspace on a disk that is not mounted is missing too. It was deleted only if what remains of
 * its path is on the file system that it was on, mounted at the same place.
 */
static bool was_deleted(const char *scratch, const char *workspace)
{
    AUTO_FREE char *rest = str_copy(workspace);
    struct stat status;
    while (lstat(rest, &status) < 0) {
        if ((errno != ENOENT && errno != ENOTDIR) || !path_up(rest))
            return false;
    }
    /* A link may lead to where it has moved. */
    AUTO_FREE char *real = realpath(rest, NULL);
    if (real == NULL || !str_equal(real, rest) ||
        (str_equal(rest, workspace) && S_ISDIR(status.st_mode)))
        return false;
    AUTO_FREE char *then = scratch_note(scratch, SCRATCH_VOLUME);
    AUTO_FREE char *now = scratch_volume_of(rest);
    return then != NULL && now != NULL && str_equal(then, now);
}

static char *workspace_of(const struct item *item)
{
    AUTO_FREE char *workspace = scratch_note(item->path, SCRATCH_WORKSPACE);
    return workspace != NULL && *workspace == '/' ? str_copy(workspace) : NULL;
}

void owner_judge(struct item *item)
{
    AUTO_FREE char *workspace = workspace_of(item);
    const bool deleted = workspace != NULL && was_deleted(item->path, workspace);
    struct text remark = {0};
    text_add(&remark, "of ");
    text_add_printable(&remark, workspace ? workspace : "an unknown workspace");
    if (deleted)
        text_add(&remark, ", which was deleted");
    else if (workspace != NULL && !is_directory(workspace))
        text_add(&remark, ", which is absent and may come back");
    item->level = deleted ? LEVEL_SWEEP : LEVEL_ALL;
    free(item->remark);
    item->remark = text_take(&remark);
}

void owner_note(const struct item *item)
{
    AUTO_FREE char *workspace = workspace_of(item);
    AUTO_FREE char *real = workspace ? realpath(workspace, NULL) : NULL;
    if (real != NULL && str_equal(real, workspace))
        scratch_note_volume(item->path, workspace);
}
