/*
 * What a tree held, path by path, to tell later what has changed. The host's ledger of the
 * workspace says which versions a copy was made from, and so what is a conflict. An agent keeps one
 * of the copy.
 *
 * It is a file of records: a stamp, a path from the root down, and a NUL. A later record replaces
 * an earlier one, and one with a mode of 0 says that the path has gone.
 */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

/* Kept changes hold these, so the layout is a stored format. Times are in nanoseconds. */
struct stamp {
    uint32_t mode;
    /* The file has other names. */
    uint32_t linked;
    /* 0 matches no file. */
    uint64_t inode;
    uint64_t size;
    uint64_t modified;
    uint64_t changed;
    /* Of git's index: git_index_digest. */
    uint64_t digest;
    union {
        /* On the host: when this version went into a copy where commands were at work; or 0. */
        uint64_t arrived;
        /* In a copy: entry_hash of what the host sent; or 0. */
        uint64_t contents;
    };
};

struct known {
    const char *path;
    struct stamp stamp;
    /* For whoever compares. */
    bool marked;
};

/* All zeroes is empty. */
struct ledger {
    struct text records;
    size_t record_count;
    VEC(struct known) known;
    /* A hash table of positions in `known`, counted from 1. */
    uint32_t *slots;
    size_t slot_count;
};

void ledger_free(struct ledger *ledger);
#define AUTO_LEDGER __attribute__((cleanup(ledger_free)))

MUST_CHECK int ledger_load(struct ledger *ledger, int fd, struct error *error);
/* NULL if the path is not known, or has gone. */
struct known *ledger_find(const struct ledger *ledger, const char *below);

/* Adds a record. A NULL stamp says that the path has gone. */
void ledger_note(struct text *records, const char *below, const struct stamp *stamp);
/* Takes the next record, and gives its path; or NULL. */
const char *ledger_next(struct cursor *records, struct stamp *stamp);
/* These add records to a ledger's file: from memory, and from another file. */
MUST_CHECK int ledger_append(int fd, const struct text *records, struct error *error);
MUST_CHECK int ledger_append_file(int fd, int from, struct error *error);
/* Writes the file that the ledger was loaded from anew, if most of its records are outdated. */
MUST_CHECK int ledger_compact(const struct ledger *ledger, int fd, struct error *error);

struct stamp stamp_of(const struct stat *status);
/* The same with the digest, for the file that is `name` in `directory` and `below` in the tree. */
struct stamp stamp_read(int directory, const char *name, const char *below,
                        const struct stat *status);
bool is_in_git_directory(const char *below);
bool is_git_index(const char *below);
bool is_git_index_lock(const char *below);
uint64_t digest_read(int directory, const char *name);
/*
 * Whether the file is still that version; `known` may be NULL. A directory is while it has its
 * permissions, and git's index while it says the same.
 */
bool known_holds(const struct known *known, int directory, const char *name,
                 const struct stamp *now);
