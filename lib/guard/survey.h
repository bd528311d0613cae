/*
 * A search of a whole tree for certain names, quick enough for every start.
 *
 * It enters each directory that holds tracked files. Of the others it enters a limited number,
 * nearest first, and no dependency folder. A directory whose change time is the same as in the last
 * survey is not read again, so a tree that is known costs one stat(2) a directory.
 */
#pragma once

#include <time.h>

#include "base/strlist.h"
#include "base/text.h"

enum {
    SURVEY_MOST_UNTRACKED = 4096
};

/* Set `root`, and leave the rest zero. */
struct survey_tree {
    /* A real path. */
    char *root;
    /* The paths whose last component matched, and the directories that were entered. */
    struct strlist matches;
    struct strlist directories;
    /* Directories of this user's that cannot be read now, but could be after a chmod. */
    struct strlist closed;
    /* What each directory held. */
    struct text listings;
};

void survey_free(struct survey_tree *tree);

/*
 * Looks for `names`, which are globs of one component, and must be the same at each call. The first
 * call for a tree uses and updates a file in the user's cache, which can only save time. An
 * untracked directory that has changed since `recent` does not count towards the limit, unless that
 * is 0.
 */
void survey_run(struct survey_tree *tree, const struct strlist *names, time_t recent);

/*
 * Whether a relative path goes through a folder in which a package manager or a build keeps files.
 */
bool survey_is_dependency(const char *path, size_t length);
