/*
 * The mounts that enforce hide and protect.
 *
 * A hidden path gets an empty file or directory over it, and a protected one itself, read-only.
 * When the command wants to write there, a stand-in goes on top: a private file, or for a directory
 * an overlay, which keeps the inode numbers and times that git compares.
 *
 * This is for process 1 once the view is built. Its root is then the host's, and its working
 * directory the sandbox's /proc. The functions that take no error set errno.
 */
#pragma once

#include "guard/admit.h"
#include "ns/view.h"

enum cover_kind {
    COVER_HIDDEN,
    COVER_PROTECTED,
    /* A writable directory inside a protected one. */
    COVER_HOLE,
    /* The lock that git takes on a protected file. It is always a stand-in. */
    COVER_LOCK,
};

/* A file that the command has a version of its own of. */
struct private_file {
    /* Below the cover; empty if the cover is the file. */
    char *name;
    /*
     * The version whose difference from the command's is yet to be admitted, and the host's then.
     */
    struct version seen;
    struct version host;
    /* The command's version as last judged, and whether some of it was withheld. */
    struct version made;
    bool withheld;
    bool told;
};

struct cover {
    char *path;
    enum cover_kind kind;
    mode_t type;
    /* The name in the store of what is mounted there, or NULL for the path itself. */
    char *source;
    /* The root of the mount, and for a protected directory what lies under it. */
    int fd;
    int under;
    uint64_t mount;
    /* The host's file or directory was made only so that there is something to mount on. */
    bool placeholder;
    /* One side may have changed since they were last compared. */
    bool unsettled;
    VEC(struct private_file) files;
};

struct covers {
    const struct view *view;
    VEC(struct cover *) list;
    unsigned serial;
};

/* Whether the view shows the path in a way that a guard of this kind must change. */
bool covers_are_needed(const struct view *view, const struct guard *guard);
/* On the stage: keeps the directories and links that lead to guards from being moved. */
MUST_CHECK int covers_pin(const struct view *view, struct error *error);

/* The innermost cover at or above a path, or NULL. */
struct cover *covers_find(const struct covers *covers, const char *path);
/* The cover at exactly that path, or NULL. */
struct cover *covers_at(const struct covers *covers, const char *path);
/* Makes a file in the store, and gives its name, or NULL. */
char *covers_store(struct covers *covers, const struct version *version);
/* Mounts a new cover, which takes `source` over. NULL after a failure. */
struct cover *covers_add(struct covers *covers, const char *path, enum cover_kind kind, mode_t type,
                         char *source);
/* Forgets a cover, and with `unmount` takes off all that is mounted at its path. */
void covers_remove(struct covers *covers, struct cover *cover, bool unmount);

/* Follows a cover to where it is now. False if it is no longer mounted, or no longer on top. */
bool cover_locate(const struct covers *covers, struct cover *cover);
/* Mounts it again, or for the first time. */
int cover_lay(struct covers *covers, struct cover *cover);
/*
 * Makes a protected directory writable, privately. Its changes go to `source`/upper in the store.
 */
int cover_overlay(struct covers *covers, struct cover *cover);
/* Has an overlay look again for the files that the host has replaced below it. */
void cover_refresh(const struct cover *cover);
/* Lets a directory inside a protected one be written. NULL after a failure. */
struct cover *covers_open_hole(struct covers *covers, struct cover *around, const char *path);
