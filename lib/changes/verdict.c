#include "changes/verdict.h"

#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"

static const struct {
    const char *reason;
    const char *text;
} refusals[] = {
    [REFUSAL_NONE] = {"none", "accepted"},
    [REFUSAL_OUTSIDE] = {"outside", "it is not a path within the workspace"},
    [REFUSAL_SYMLINK] = {"symlink", "the change would go through a symbolic link"},
    [REFUSAL_PARENT] = {"parent", "the change would go through a file"},
    [REFUSAL_SPECIAL] = {"special", "it is a device or a socket"},
    [REFUSAL_SETUID] = {"setuid", "it has the setuid or setgid bit"},
    [REFUSAL_HIDDEN] = {"hidden", "it is hidden, or holds a hidden path"},
    [REFUSAL_PROTECTED] = {"protected", "it is protected, or leads to a protected path"},
    [REFUSAL_GIT] = {"git", "git would take it for a new repository"},
    [REFUSAL_HARDLINK] = {"hardlink", "it is a hard link to no file of the layer"},
    [REFUSAL_NAME] = {"name", "it is over 256 directories deep, or its name is too long or starts "
                              "with .wh."},
    [REFUSAL_MOUNT] = {"mount", "it is on another file system, or holds one"},
    [REFUSAL_UNREADABLE] = {"unreadable", "what the workspace has there cannot be examined"},
};

const char *refusal_reason(enum refusal refusal)
{
    return refusals[refusal].reason;
}

const char *refusal_text(enum refusal refusal)
{
    return refusals[refusal].text;
}

mode_t accepted_permissions(mode_t mode)
{
    return mode & (ACCESSPERMS | S_ISVTX);
}

bool leaves_as_it_is(const struct entry_facts *facts)
{
    return S_ISDIR(facts->mode) && S_ISDIR(facts->host_mode) &&
           (facts->implied ||
            accepted_permissions(facts->mode) == accepted_permissions(facts->host_mode));
}

enum refusal judge_name(const struct layer_name *name)
{
    if (name->kind == NAME_RESERVED || name->kind == NAME_TOO_LONG)
        return REFUSAL_NAME;
    /* A file that is really called .wh.NAME is archived with a leading slash. */
    if (name->absolute)
        return name->kind == NAME_WHITEOUT || name->kind == NAME_OPAQUE ? REFUSAL_NAME
                                                                        : REFUSAL_OUTSIDE;
    return name->kind == NAME_LEAVES_ROOT || name->went_up ? REFUSAL_OUTSIDE : REFUSAL_NONE;
}

/* Other spellings count, because some file systems ignore case. */
static bool makes_repository(const struct entry_facts *facts)
{
    if (facts->mode == 0 || facts->repository == REPOSITORY_BARRED)
        return facts->mode != 0;
    if (!str_equal(facts->name, ".git"))
        return strcasecmp(facts->name, ".git") == 0;
    if (!S_ISDIR(facts->mode))
        return !S_ISREG(facts->mode) || !facts->admitted;
    return facts->repository != REPOSITORY_GUARDED &&
           (!S_ISDIR(facts->host_mode) || facts->replaces);
}

enum refusal judge_entry(const struct entry_facts *facts)
{
    const mode_t mode = facts->mode;
    /* What the layer only passes through has to be a directory, unless it says to replace that. */
    const mode_t way = facts->implied && !facts->replaces && facts->host_mode != 0
                           ? facts->host_mode
                           : facts->parent_type;
    if (!S_ISDIR(way))
        return S_ISLNK(way) ? REFUSAL_SYMLINK : REFUSAL_PARENT;
    if (facts->host_unreadable)
        return REFUSAL_UNREADABLE;
    if (facts->host_is_mount)
        return REFUSAL_MOUNT;
    if (facts->dangling)
        return REFUSAL_HARDLINK;
    if (mode != 0 && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode))
        return REFUSAL_SPECIAL;
    if (!S_ISDIR(mode) && (mode & (S_ISUID | S_ISGID)) != 0)
        return REFUSAL_SETUID;
    if (makes_repository(facts))
        return REFUSAL_GIT;
    if (leaves_as_it_is(facts) || (mode == 0 && facts->host_mode == 0))
        return REFUSAL_NONE;

    switch (facts->protection) {
    case PROTECTION_NONE:
        return REFUSAL_NONE;
    case PROTECTION_ANCESTOR:
        /* A link that comes or goes here changes which file the protected path means. */
        return S_ISLNK(mode) || S_ISLNK(facts->host_mode) ? REFUSAL_PROTECTED : REFUSAL_NONE;
    case PROTECTION_HIDDEN:
        return REFUSAL_HIDDEN;
    default:
        return facts->admitted ? REFUSAL_NONE : REFUSAL_PROTECTED;
    }
}
