/*
 * A repository's objects, from a `git cat-file --batch` that can start no other program. Neither
 * git nor the files that it reads are believed: an object counts only if it has the hash asked for.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"
#include "git/history_formats.h"

/* Set `git` and `common_dir`, which must outlive it, and leave the rest zero. */
struct store {
    const char *git;
    const char *common_dir;
    /* 0 while no git runs. */
    pid_t pid;
    int socket;
    struct text unread;
};

struct object {
    char type[8];
    struct text content;
};

/*
 * 1 with the object; 0 if it is missing, forged or too large, or git stalls on it for `patience_ms`
 * or dies of it; or -1 if git cannot read the repository at all.
 */
MUST_CHECK int store_read_object(struct store *store, const struct object_id *id,
                                 uint64_t patience_ms, struct object *object, struct error *error);
/* Ends git. The next read starts it again. */
void store_close(struct store *store);
