/* Where a path leads, for a command that may see less than the host has. Only looks. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "plan/mounts.h"

/* A link that the path follows, or a directory that it leaves again by "..". */
struct detour {
    char *path;
    /* The whole path, written from here on. */
    char *name;
    /* The command's own view has it. */
    bool inside;
};

struct place {
    /* The real path, as far as it exists. */
    char *path;
    VEC(struct detour) detours;
    /* The nearest directory above it that exists. */
    char *directory;
    /* All zeroes if it does not exist. */
    struct stat status;
    /* Why no file can be there, such as ELOOP; ENOENT if its directory is missing; or 0. */
    int obstacle;
    /* The command's own view has it, and has that directory. */
    bool inside;
    bool directory_inside;
};

/*
 * Follows an absolute path, with `follow` also its last link. `root` is the command's root
 * directory, or -1; what is not there is looked for on the host. Nothing in /proc is followed.
 */
void place_find(struct place *place, int root, const char *path, bool follow);
/* The same where no command runs. It sees what a kept home or a lent cache would show. */
void place_foresee(struct place *place, const mount_list *mounts, const char *path, bool follow);
void place_free(struct place *place);
#define AUTO_PLACE __attribute__((cleanup(place_free)))

static inline bool place_exists(const struct place *place)
{
    return place->status.st_mode != 0;
}
