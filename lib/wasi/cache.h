/*
 * Compiled code, kept between runs.
 *
 * An entry is native code, so whoever can forge one escapes the sandbox. Each ends in a message
 * authentication code, whose secret lies with the user's profiles, apart from the cache: a sandbox
 * that was granted ~/.cache can damage an entry, which is then rebuilt, but cannot plant one.
 *
 * The cache only saves time. Where it cannot be had, nothing is found and nothing is stored.
 */
#pragma once

#include "base/text.h"

struct cache {
    /* Real paths, or NULL. */
    char *directory;
    char *secret_file;
};

void cache_open(struct cache *cache);
void cache_free(struct cache *cache);

/* The name of the entry for a binary; `variant` has all else that its compiled code depends on. */
char *cache_name(const struct text *binary, const char *variant);
/* Whether there is a sound entry. If so, `code` has it. */
bool cache_find(const struct cache *cache, const char *name, struct text *code);
/* Also removes the entries that were used longest ago, down to `most` bytes. */
void cache_store(const struct cache *cache, const char *name, struct text *code, uint64_t most);
