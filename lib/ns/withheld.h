/* Keeps what was withheld from the workspace in the user's cache, and says so. */
#pragma once

#include "guard/admit.h"

struct withheld_file {
    /* Where it belongs. */
    char *path;
    struct version seen;
    struct version made;
    struct version host;
    /* The command's file, open for reading; or -1 if that is not a regular file. */
    int fd;
};

/* The files at or below one protected path. */
typedef VEC(struct withheld_file) withheld_list;

/* Copies the versions. `directory` and `name` lead to the command's file. */
void withheld_add(withheld_list *list, const struct proposal *proposal, int directory,
                  const char *name);
/* Saves the files, adds lines for the user, and empties the list. */
void withheld_conclude(withheld_list *list, struct judge *judge, const char *top,
                       struct text *lines);
