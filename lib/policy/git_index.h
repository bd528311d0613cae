/* What git's index says of a path. See gitformat-index(5). Does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct git_query {
    /* From the top of the work tree. A directory is tracked if anything below it is. */
    const char *name;
    bool tracked;
    /* What git saw when it last looked at the file. */
    uint32_t ctime_seconds;
    uint32_t ctime_nanoseconds;
    uint32_t inode;
};

/*
 * Answers the queries, reading no further than the last name needs. `hash_size` is 20 or 32. False
 * if the index cannot be understood.
 */
bool git_index_query(const void *index, size_t length, size_t hash_size, struct git_query *queries,
                     size_t count);
