/*
 * The syntax of git-config(1), read exactly as git reads it: what we take for a value and git for a
 * setting would be a hole. Does no I/O.
 */
#pragma once

#include "base/text.h"

/* A setting, or a section's header. */
struct git_entry {
    /* In lower case. "" above the first header. */
    char *section;
    /* NULL if there is none. [a.b] is [a "b"]. */
    char *subsection;
    /* In lower case. "" for a header. */
    char *key;
    /* NULL for a key without "=", which git takes for true. */
    char *value;
    /* Its bytes in the text, with the end of its line if nothing else is there. */
    size_t start;
    size_t end;
};

struct git_config {
    VEC(struct git_entry) entries;
    /* The line at which git would give up, or 0. The entries are those above it. */
    unsigned bad_line;
};

void git_config_parse(const char *text, struct git_config *config);
void git_config_free(struct git_config *config);
#define AUTO_GIT_CONFIG __attribute__((cleanup(git_config_free)))

/* Whether the entry is `name`, such as "core.bare". A "*" in the middle is any subsection. */
bool git_entry_is(const struct git_entry *entry, const char *name);
/* The name that `git config --list` prints. The caller frees it. */
char *git_entry_name(const struct git_entry *entry);
/* 1 or 0 for git's words for true and false, and -1 for any other value. */
int git_config_boolean(const char *value);

/* Each adds one line. A subsection cannot hold a newline. */
void git_config_add_header(struct text *text, const char *section, const char *subsection);
void git_config_add_setting(struct text *text, const char *key, const char *value);
