/*
 * Which parts of a tree may have changed since it was last compared, from inotify(7). It can only
 * save time: whenever it cannot tell, the answer is the whole tree.
 *
 * A process that lasts opens it. Its children use it one after another, and leave what they know
 * in a file.
 */
#pragma once

#include <sys/stat.h>

#include "base/strlist.h"
#include "base/text.h"

/* Without either of these, which is -1, it can never tell. */
struct notifier {
    int inotify;
    /* An unnamed file. */
    int memory;
};

/* Takes the file over. */
struct notifier notifier_open(int memory);
void notifier_close(struct notifier *notifier);
/* Between comparisons: has the next one look at a path. */
void notifier_recheck(const struct notifier *notifier, const char *below);

enum recheck {
    /* At the next comparison, and at the next that finds anything else to look at. */
    RECHECK_ALWAYS = -1,
    RECHECK_WITH_OTHERS = -2,
};

/* One comparison's use of it. */
struct notices {
    /* All of the tree must be looked at; or else these paths in it, and all below them. */
    bool everything;
    struct strlist paths;

    const struct notifier *notifier;
    VEC(struct watched_directory) watches;
    struct text rechecks;
    size_t most_watches;
    dev_t device;
    bool is_blind;
};

/* `notifier` may be NULL. Unless notices_end follows, the next answer is the whole tree. */
void notices_begin(struct notices *notices, const struct notifier *notifier, const char *root);
/* For each directory that is looked at, before its entries are. */
void notices_watch(struct notices *notices, const char *path, const char *below,
                   const struct stat *status);
void notices_recheck(struct notices *notices, const char *below, enum recheck when);
void notices_end(struct notices *notices);
void notices_free(struct notices *notices);
#define AUTO_NOTICES __attribute__((cleanup(notices_free)))
