/*
 * What a command may see of the settings of package managers: an allowlist of keys for each, and
 * addresses without their credentials. Does no I/O.
 *
 * Each function adds that part of a file to `shown`, and returns whether anything that could be a
 * secret was left out. A comment could be one.
 */
#pragma once

#include "base/strlist.h"
#include "base/text.h"

/* How a copy of the user's own settings learns what the file alone does not say. */
struct package_host {
    /* The path inside of the CA bundle that is at `path` outside. The caller frees it. */
    char *(*carry)(void *context, const char *path);
    /* The value of one of the caller's variables, or NULL. */
    char *(*variable)(const char *name);
    void *context;
};

bool npm_settings_show(const char *npmrc, struct text *shown);
bool npm_settings_copy(const char *npmrc, const struct package_host *host, struct text *shown);
void npm_settings_keys(const char *npmrc, struct strlist *keys);
/* The last value of a key, with variables expanded, or NULL. The caller frees it. */
char *npm_settings_get(const char *npmrc, const char *key, const struct package_host *host);

/*
 * `files` holds the texts of pip.conf files, the weakest first, and one file is made of them.
 * `inside` is the command's environment, in which indexes can be named too.
 */
bool pip_settings_copy(const struct strlist *files, const struct strlist *inside,
                       const struct package_host *host, struct text *shown);
/* Adds the addresses of its indexes as they are, tokens and all. */
void pip_settings_indexes(const struct strlist *files, struct strlist *urls);
/* Whether an index loses its token, and uv could then take its packages from another. */
bool uv_settings_would_fall_back(const char *toml);
void uv_settings_show(const char *toml, bool forbids_indexes, struct text *shown);
bool cargo_settings_copy(const char *toml, const struct package_host *host, struct text *shown);
bool go_settings_show(const char *env, struct text *shown);
/* Only the versions of its tools. */
void mise_settings_show(const char *toml, struct text *shown);
