/* Everything that cordon stores for a user, as a table. A new store is one more row. */
#pragma once

#include <stdint.h>

#include "base/dirs.h"
#include "base/text.h"

/* How much to remove. Each level includes those before it. */
enum level {
    /* What later runs remove by themselves. */
    LEVEL_SWEEP,
    /* Also what cordon makes again when it needs it. */
    LEVEL_SAFE,
    /* Also what may be missed: a command's downloads, or a kernel that a snapshot names. */
    LEVEL_ALL,
    LEVEL_NEVER,
};

struct item {
    const struct kind *kind;
    char *path;
    /* The lowest level that removes it. */
    enum level level;
    /* What the user should know of it, safe to print; or NULL. */
    char *remark;
    uint64_t bytes;
    /* Part of it could not be read, so it may be larger. */
    bool is_larger;
    bool in_use;
    bool removed;
    /* Where it is while it is being removed. */
    char *aside;
};

struct kind {
    const char *title;
    enum area area;
    /* The directories of the area that hold its items, apart by commas. */
    const char *directories;
    /* A glob for their names. Nothing else is touched, as a link may lead to any directory. */
    const char *pattern;
    enum level level;
    /* A line for the whole kind, or NULL. */
    const char *remark;
    /* Sets the level and the remark of an item, which then has a line of its own. May be NULL. */
    void (*judge)(struct item *item);
    /* Runs hold a flock on the item's path with this suffix, which may be empty. NULL for none. */
    const char *lock;
    /* The suffixes of the files that go with an item, apart by commas, in the order of removal. */
    const char *notes;
    /* A command that has it in a variable is using it, even without a lock. */
    bool in_environment;
    /* A sweep calls it for each item that stays. May be NULL. */
    void (*maintain)(const struct item *item);
};

/* Ends in a row without a title. */
extern const struct kind kinds[];
