/* Reading the user's settings, and storing their copies in scratch, which commands can write. */
#pragma once

#include "base/text.h"
#include "plan/plan.h"

struct copier {
    struct plan *plan;
    const char *scratch;
    int directory;
    /* "" if there is none. */
    const char *home;
    /* As for settings_copy. */
    struct strlist *harmless;
    /* After a failure, nothing more is stored. */
    struct error *error;
    bool failed;
    /* Unless NULL, these get the path and then the text of each file, and the bundles it names. */
    struct strlist *files;
    struct text *bundles;
};

/* The caller frees each path that these return. */

/* `name` in the directory that a variable names, or else in `otherwise` in the home; or NULL. */
char *copier_place(const struct copier *copier, const char *variable, const char *otherwise,
                   const char *name);
/* The absolute path that a setting means, with "~/" as the home; NULL if it is relative. */
char *copier_absolute(const struct copier *copier, const char *named);
/* `path` without links, as far as it is outside the project and scratch. */
char *copier_resolve(const struct copier *copier, const char *path, bool *writable);
/* Where a program on the caller's PATH is installed, such as "/usr"; or NULL. */
char *copier_prefix_of(const char *program);

/* Inside another sandbox, the variables already lead to the copies. `path` may be NULL. */
bool copier_made(const struct copier *copier, const char *path);
/* Appends a file, and returns whether there is one. `path` may be NULL. */
bool copier_read(struct copier *copier, const char *path, struct text *text);
/* The same for a file that shows whole. It follows no link that a command could have made. */
bool copier_read_whole(struct copier *copier, const char *path, struct text *text);
/* Writes `to`, a path from scratch, if it differs. A missing copy stands for an empty one. */
void copier_store(struct copier *copier, const char *to, const struct text *text);
/* Makes `to` a directory that holds nothing but these programs, which all have the same text. */
void copier_store_programs(struct copier *copier, const char *to, const struct strlist *names,
                           const struct text *text);
/* The name in scratch for the copy of something that a setting names. */
char *copier_name(const char *kind, const char *path);
/* Copies a file that a setting names, or a CA bundle's certificates. Returns the name inside. */
char *copier_carry(struct copier *copier, const char *named, bool is_bundle);

/* One for each tool. */
void copy_git_settings(struct copier *copier);
void copy_pip_settings(struct copier *copier);
void copy_uv_settings(struct copier *copier);
void copy_npm_settings(struct copier *copier);
void copy_cargo_settings(struct copier *copier);
void copy_go_settings(struct copier *copier);
void copy_mise_settings(struct copier *copier);
void start_claude_settings(struct copier *copier);
void start_codex_settings(struct copier *copier);
