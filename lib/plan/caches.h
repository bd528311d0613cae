/* The package caches that `caches` lends. */
#pragma once

#include <stddef.h>

#define PNPM_STORE "data/pnpm/store"

struct package_cache {
    const char *tool;
    /* Where the profiles have the tool look, from scratch. */
    const char *inside;
    /*
     * On the host it is `below` the directory that `variable` names, or else `usual` in the home.
     */
    const char *variable;
    const char *below;
    const char *usual;
};

extern const struct package_cache package_caches[];
extern const size_t package_cache_count;

/*
 * Where the tool would have it on the host, as the tool spells that; or NULL. The caller frees it.
 */
char *package_cache_name(const struct package_cache *cache);
/* Its real path, which the caller frees; NULL unless the host has one. */
char *package_cache_find(const struct package_cache *cache);
