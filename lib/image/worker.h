/*
 * The steps that read hostile bytes and write more than one file. Each runs in a child that is
 * confined to its sources and its output, which the parent then puts in place. A child says why it
 * has failed, and then the error's text is "".
 */
#pragma once

#include "base/effort.h"
#include "confine/confine.h"
#include "image/image.h"

/* None of these changes a file by its name, or is ioctl, through which a capability would count. */
#define SOURCE_CALLS                                                                   \
    "open openat openat2 lseek pread64 pwrite64 fcntl fsync fallocate ftruncate stat " \
    "lstat fstat newfstatat statx access faccessat faccessat2 getdents64 readlinkat "  \
    "llistxattr lgetxattr"

/* Lets these sources, which end in NULL, be read. */
MUST_CHECK int worker_allow_sources(struct confine_rules *rules, char *const *sources,
                                    struct error *error);

enum work_kind {
    /* These two write the image under the name `form`, and its settings beside that. */
    WORK_DIRECTORY,
    WORK_EXT4,
    /* Writes a layout that has the sources as one layer. */
    WORK_FLATTEN,
    /* Writes a layout that has the one source's layers, which must be there already, and `upper`.
     */
    WORK_SAVE,
};

struct work {
    enum work_kind kind;
    char *const *sources;
    /* A directory that exists. */
    const char *output;
    const char *form;
    const char *upper;
    const struct strlist *left_out;
    /* What the user calls the sources, or NULL. */
    const char *title;
    const struct image_options *options;
    struct best_effort *effort;
};

MUST_CHECK int worker_run(const struct work *work, struct error *error);
/* Makes the directory `path`, which appears whole. `work` needs no kind, output or form. */
MUST_CHECK int worker_make_directory(struct work work, const char *path, struct error *error);
