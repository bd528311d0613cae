/* The first name under which each file was met, to find its hard links. */
#pragma once

#include <sys/stat.h>

/* All zeroes is empty. */
struct first_names {
    void *tree;
};

/* Gives the earlier name of a file with several. Without one, remembers this and gives NULL. */
const char *first_names_meet(struct first_names *names, const struct stat *status,
                             const char *name);
void first_names_free(struct first_names *names);
