/* What git's index says of a path. See gitformat-index(5). Does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/strlist.h"

struct git_query {
    /* From the top of the work tree. A directory is tracked if anything below it is. */
    const char *name;
    /* Where the first entry at or below that name starts in the index. */
    size_t offset;
    bool tracked;
    bool is_empty;
    /* What git saw when it last looked at the file. */
    uint32_t ctime_seconds;
    uint32_t ctime_nanoseconds;
    uint32_t mtime_seconds;
    uint32_t mtime_nanoseconds;
    uint32_t inode;
    uint32_t mode;
    uint32_t size;
};

/*
 * Answers the queries, reading no further than the last name needs. `hash_size` is 20 or 32. False
 * if the index cannot be understood.
 */
bool git_index_query(const void *index, size_t length, size_t hash_size, struct git_query *queries,
                     size_t count);
/* Adds each directory that holds a tracked file, at any depth, and each submodule. */
void git_index_directories(const void *index, size_t length, size_t hash_size,
                           struct strlist *directories);
/*
 * A hash of what an index says, without the times and caches that `git status` refreshes. 0 if it
 * is no index.
 */
uint64_t git_index_digest(const void *index, size_t length);

/* Whether an entry has a file's size and modification time, as that of a faithful copy does. */
bool git_entry_fits(const struct git_query *entry, const struct stat *status);
/* Gives true, and the status of a file, if the entry should be of that file from now on. */
typedef bool git_restater(void *context, const struct git_query *entry, struct stat *status);
/* Changes those entries, but not the checksum. Gives the size of that, or 0 if none has changed. */
size_t git_index_restat(void *index, size_t length, git_restater *restate, void *context);
