/*
 * What a tree held at one moment, to tell later what has changed. Each side of a channel keeps one
 * of its own tree, in a file in memory that never leaves that side.
 *
 * A record is a stamp, a path from the root down, and a NUL. A later one replaces an earlier one,
 * and one with a mode of 0 says that the path has gone. A slash before the path makes the record a
 * proposal, which counts only for a reader that accepts proposals.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

/* The change time alone would miss a write in the same tick of the clock. */
struct stamp {
    uint64_t mode;
    uint64_t inode;
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct known {
    const char *path;
    struct stamp stamp;
    /* For whoever compares: the type that the path has now, or 0. */
    mode_t found;
};

/* All zeroes is empty. */
struct ledger {
    struct text records;
    /* Sorted by path, so a directory comes before what is in it. */
    VEC(struct known) known;
};

void ledger_free(struct ledger *ledger);
#define AUTO_LEDGER __attribute__((cleanup(ledger_free)))

/* A tree_observer that appends a record to a struct text. A NULL status means gone. */
void ledger_note(void *records, const char *below, const struct stat *status);

MUST_CHECK int ledger_load(struct ledger *ledger, int fd, bool accept_proposals,
                           struct error *error);
/* Makes the file hold the ledger, and then further records. */
MUST_CHECK int ledger_store(const struct ledger *ledger, const struct text *further, int fd,
                            struct error *error);

struct known *ledger_find(const struct ledger *ledger, const char *below);
/* `known` may be NULL. */
bool known_is_unchanged(const struct known *known, const struct stat *status);
/* In nanoseconds. */
uint64_t change_time(const struct stat *status);
