/*
 * An output file that appears whole or not at all. Where the file system allows, it has no name
 * until then, so even SIGKILL leaves nothing behind.
 */
#pragma once

#include "base/error.h"

struct draft {
    /* A regular file, open for reading and writing. */
    int fd;

    /* The file to replace, or else a descriptor to copy to. */
    char *path;
    int stream;
    char *temporary;
};

#define DRAFT_NONE             \
    {                          \
        .fd = -1, .stream = -1 \
    }

/* `path` may be a device or a pipe, or NULL for standard output: these get a copy at the end. */
MUST_CHECK int draft_open(struct draft *draft, const char *path, struct error *error);
MUST_CHECK int draft_publish(struct draft *draft, struct error *error);
void draft_close(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_close)))

/* Gives a file that was opened with O_TMPFILE a name. Sets errno only. */
MUST_CHECK int unnamed_link(int fd, int directory, const char *name);
/* Appends the whole of a regular file to `to`. Sets errno only. */
MUST_CHECK int file_copy_all(int from, int to);
