/*
 * An output file that appears whole or not at all. Where the file system allows, it has no name
 * until then, so even SIGKILL leaves nothing behind.
 */
#pragma once

#include <stdbool.h>

#include "base/deputy.h"
#include "base/error.h"

struct draft {
    /* A regular file, open for reading and writing. */
    int fd;

    /* The file to replace or the FIFO to copy to, or else a descriptor to copy to. */
    char *path;
    bool is_fifo;
    int stream;
    char *temporary;
    struct deputy publisher;
};

#define DRAFT_NONE             \
    {                          \
        .fd = -1, .stream = -1 \
    }

/*
 * `path` may be a device or a pipe, or NULL for standard output: these get a copy at the end. The
 * caller may then confine itself, and needs no right to any path to publish or close the draft.
 */
MUST_CHECK int draft_open(struct draft *draft, const char *path, struct error *error);
MUST_CHECK int draft_publish(struct draft *draft, struct error *error);
void draft_close(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_close)))

/*
 * Puts the directory `name` of `parent` in the place of `target`. A directory that was there is
 * left in `parent`: under that name, or on a file system that cannot exchange names, such as NFS,
 * as `aside`. Only there is `target` missing for a moment. With a NULL `aside` that fails instead.
 * Sets errno only.
 */
MUST_CHECK int directory_publish(int parent, const char *name, const char *target,
                                 const char *aside);
/* Gives a file that was opened with O_TMPFILE a name. Sets errno only. */
MUST_CHECK int unnamed_link(int fd, int directory, const char *name);
/* Appends the whole of a regular file to `to`. Sets errno only. */
MUST_CHECK int file_copy_all(int from, int to);
