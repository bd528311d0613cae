/* Where cordon keeps things for a user. Each function returns a path that the caller frees. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* The home that the password file gives this user, or NULL. */
char *dirs_account_home(void);
/* $HOME, or the password file's word if that is unset. NULL if there is neither. */
char *dirs_home(void);
/* $XDG_CONFIG_HOME/cordon or ~/.config/cordon; it may not exist. NULL without a home. */
char *dirs_config(void);
/*
 * `name` in $XDG_CACHE_HOME/cordon or ~/.cache/cordon, made if need be and private to the user.
 * Without a usable home it is in /tmp/cordon-UID. No built-in profile grants these directories,
 * apart from one workspace's scratch.
 */
char *dirs_cache(const char *name, struct error *error);
/* The same, always in /tmp/cordon-UID. */
char *dirs_temporary(const char *name, struct error *error);
/* The same in $XDG_RUNTIME_DIR/cordon, or else /dev/shm/cordon-UID: small, and gone at a reboot. */
char *dirs_runtime(const char *name, struct error *error);

enum area {
    /* Of dirs_cache and dirs_temporary. */
    AREA_CACHE,
    AREA_RUNTIME,
    /* Of changes/record.h. */
    AREA_CHANGES,
};

/*
 * Adds each directory that an area can be in. They may be missing, or another user's. What is
 * stored in them needs a row in store/kinds.c, or `cordon --gc` will not know of it.
 */
void dirs_of_area(enum area area, struct strlist *paths);

/* A directory for the life of one run. */
struct run_directory {
    char *path;
    /* Holds the lock that says the run lives. */
    int fd;
};

/* Makes one in `parent`, after removing those that killed runs left there. */
MUST_CHECK int run_directory_make(const char *parent, struct run_directory *run,
                                  struct error *error);
void run_directory_remove(struct run_directory *run);
/* Opens and locks a directory. Gives -1 if a run has it, or it has been removed meanwhile. */
int run_directory_claim(const char *path);
/* Removes what killed runs left in `parent`. */
void run_directory_sweep(const char *parent);
