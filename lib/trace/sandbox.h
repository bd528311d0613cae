/*
 * The verdict on a path: a plan's mounts, rights and guards, put together as the kernel does.
 */
#pragma once

#include "guard/guard.h"
#include "plan/mounts.h"
#include "trace/place.h"
#include "trace/ruling.h"

enum action {
    /* Find it: stat, readlink, chdir. */
    ACTION_LOOK,
    /* Of a directory, list it. */
    ACTION_READ,
    ACTION_WRITE,
    ACTION_EXECUTE,
    /* Map its code, as a library's. Only a mount can forbid that. */
    ACTION_LOAD,
    ACTION_CREATE,
    /* Also by renaming it. */
    ACTION_REMOVE,
    /* Its mode, owner, times or attributes. */
    ACTION_CHANGE,
    ACTION_CONNECT,
    ACTION_COUNT
};

extern const char *const action_names[ACTION_COUNT];

/* Whether it is a change to the directory that holds the path. */
static inline bool action_is_on_directory(enum action action)
{
    return action == ACTION_CREATE || action == ACTION_REMOVE;
}

static inline bool action_writes(enum action action)
{
    return action_is_on_directory(action) || action == ACTION_WRITE || action == ACTION_CHANGE;
}

struct sandbox {
    const struct plan *plan;
    /* Under nswrap. */
    bool has_view;
    int abi;
    /* What Landlock allows in the view. */
    struct grants landlock;
    struct guards guards;
};

/* The plan is resolved, and has mounts if there is to be a view. */
MUST_CHECK int sandbox_load(struct sandbox *sandbox, const struct plan *plan, struct error *error);
void sandbox_free(struct sandbox *sandbox);

/* The policy's decision. Pure; it has no cure, and knows nothing of the file's mode. */
struct ruling sandbox_decide(const struct sandbox *sandbox, const struct place *place,
                             enum action action);
/* Whether the command can follow a detour. */
bool sandbox_shows(const struct sandbox *sandbox, const char *path);
/* The path to name in a grant for the action: real, but for links that the view lacks. */
char *sandbox_name(const struct sandbox *sandbox, const struct place *place, enum action action);

#define ROOT_IS_POWERLESS "root has no capabilities inside; it has them with `--vm`"

/* The decision with its cure, or else a denial by the file's own mode. */
struct ruling sandbox_judge(const struct sandbox *sandbox, const struct place *place,
                            enum action action);
