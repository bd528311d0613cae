/* Whether one change may be made to a workspace. The whole decision is here, and it is pure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "layer/name.h"

enum refusal {
    REFUSAL_NONE,
    REFUSAL_OUTSIDE,
    REFUSAL_SYMLINK,
    REFUSAL_PARENT,
    REFUSAL_SPECIAL,
    REFUSAL_SETUID,
    REFUSAL_HIDDEN,
    REFUSAL_PROTECTED,
    REFUSAL_GIT,
    REFUSAL_HARDLINK,
    REFUSAL_NAME,
    REFUSAL_MOUNT,
    REFUSAL_UNREADABLE,
};

/* A word for events, and a phrase for people. */
const char *refusal_reason(enum refusal refusal);
const char *refusal_text(enum refusal refusal);

/* What the policy says of a path. */
enum protection {
    PROTECTION_NONE,
    PROTECTION_HIDDEN,
    PROTECTION_READ_ONLY,
    /* A protected path is below it, or would be if it existed. */
    PROTECTION_ANCESTOR,
};

/* What a path has to do with git directories. */
enum repository_kind {
    REPOSITORY_NONE,
    /* It is or becomes one, and what could make git run a program there is protected. */
    REPOSITORY_GUARDED,
    /* The same for the workspace's own, which cannot be replaced. */
    REPOSITORY_OWN,
    /* It would make one that cannot be guarded. */
    REPOSITORY_BARRED,
};

struct entry_facts {
    /* The last component of the path. */
    const char *name;
    enum protection protection;
    /* It is protected, and guard/admit.h lets this change through. */
    bool admitted;
    enum repository_kind repository;
    /* The type and permissions that the path is to have; 0 to delete it. */
    mode_t mode;
    /* The layer has entries below the path, but none for it. */
    bool implied;
    bool dangling;
    /* A directory is to be emptied first. */
    bool replaces;
    /* The type that the parent is to have. */
    mode_t parent_type;

    /* What the workspace has there now; 0 for nothing. */
    mode_t host_mode;
    bool host_unreadable;
    bool host_is_mount;
};

/* The permissions that are written back. A directory keeps the setgid bit that it has. */
mode_t accepted_permissions(mode_t mode);
/* Whether the entry is a directory that the workspace already has in just that form. */
bool leaves_as_it_is(const struct entry_facts *facts);

enum refusal judge_name(const struct layer_name *name);
/* Deleting a directory also needs this to accept the deletion of each path in it. */
enum refusal judge_entry(const struct entry_facts *facts);
