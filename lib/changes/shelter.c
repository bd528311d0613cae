#include "changes/shelter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

/* Under a "**" everything is above a possible match, which is no reason to refuse every link. */
static bool spells_out(const char *glob, const char *path)
{
    for (const char *slash = glob; (slash = strchr(slash + 1, '/')) != NULL;) {
        AUTO_FREE char *start = str_copy_n(glob, (size_t)(slash - glob));
        if (!str_equal(path_base(start), "**") && glob_relate(start, path) == GLOB_MATCH)
            return true;
    }
    return false;
}

static bool leads_to_guard(const struct guards *guards, const char *path)
{
    vec_each (step, &guards->steps) {
        if (path_below(step->path, path))
            return true;
    }
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind == GUARD_PROTECT && spells_out(pattern->glob, path))
            return true;
    }
    return false;
}

enum shelter shelter_of(const struct guards *guards, const char *path, mode_t type,
                        mode_t host_type)
{
    const bool is_directory =
        (type == 0 || S_ISDIR(type)) && (host_type == 0 || S_ISDIR(host_type));
    const enum guard_kind kind = guards_judge(guards, path, is_directory);
    if (kind == GUARD_HIDE || kind == GUARD_PROTECT)
        return kind == GUARD_HIDE ? SHELTER_HIDDEN : SHELTER_PROTECTED;
    const bool involves_link = S_ISLNK(type) || S_ISLNK(host_type);
    return involves_link && leads_to_guard(guards, path) ? SHELTER_ANCESTOR : SHELTER_NONE;
}
