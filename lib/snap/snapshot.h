/*
 * A snapshot on disk: a directory with a manifest and the files that it lists. Nothing here writes
 * to one, and nothing on the host looks inside its files.
 */
#pragma once

#include "snap/manifest.h"

#define SNAP_MANIFEST "manifest"

struct snapshot {
    /* A real path. */
    char *path;
    int directory;
    struct snap_manifest manifest;
    /* Checks read every byte. Otherwise a large file passes if its size and time are unchanged. */
    bool thorough;
};

/* Reads the manifest, and looks at no other file. NULL after a failure. */
struct snapshot *snapshot_open(const char *path, struct error *error);
void snapshot_close(struct snapshot *snapshot);

/* Whether one of its own files, if it has that one, is what the manifest says. */
MUST_CHECK int snapshot_check_part(const struct snapshot *snapshot, enum snap_part part,
                                   struct error *error);
/* Whether `path` is the root image, kernel or initrd that it was made with. */
MUST_CHECK int snapshot_check_outside(const struct snapshot *snapshot, enum snap_part part,
                                      const char *path, struct error *error);
/* Whether the size and time of `path` say that it is that file still. */
bool snapshot_knows(const struct snapshot *snapshot, enum snap_part part, const char *path);
/* Whether its path still leads to it. */
MUST_CHECK int snapshot_check_in_place(const struct snapshot *snapshot, struct error *error);

/* Opens one of its own files for reading. Sets errno only. */
int snapshot_open_part(const struct snapshot *snapshot, enum snap_part part);
/* Returns a copy of one, unpacked, in a memfd. A disk or the memory cannot grow there. */
MUST_CHECK int snapshot_copy_part(const struct snapshot *snapshot, enum snap_part part,
                                  struct error *error);

enum remedy {
    /* The set-up's files are good, and only the machine must be saved again. */
    REMEDY_RESAVE,
    REMEDY_REMAKE
};

/* The shell line for that. The caller frees it. */
char *snapshot_remedy(const struct snapshot *snapshot, enum remedy remedy);
/* Puts the snapshot's name in front of the error, and that line behind it. Returns -1. */
int snapshot_refuse(const struct snapshot *snapshot, enum remedy remedy, struct error *error);

/* Describes a file outside for a manifest. */
MUST_CHECK int snap_file_describe(const char *path, struct snap_file *file, struct error *error);
