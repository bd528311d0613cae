/*
 * One of git's configuration files, to look settings up in and to edit. What is not edited stays
 * byte for byte, and what is added comes from our own serialiser. Does no I/O.
 */
#pragma once

#include "git/config.h"

struct git_file {
    char *text;
    struct git_config config;
    /* The entries by section, subsection, key and place. */
    const struct git_entry **sorted;
    /* For each entry, what becomes of it. */
    struct git_edit *edits;
    /* New sections, and the last setting added to them. */
    struct text tail;
    const struct git_entry *last_in_tail;
};

/* Entries of a file that sort next to each other. vec_each walks them. */
struct git_range {
    const struct git_entry **items;
    size_t count;
};

void git_file_open(struct git_file *file, const char *text);
void git_file_free(struct git_file *file);
#define AUTO_GIT_FILE __attribute__((cleanup(git_file_free)))

/*
 * The values of `key` in the section and subsection of `like`. "" gives the headers, and NULL the
 * settings. Edits do not show here.
 */
struct git_range git_file_find(const struct git_file *file, const struct git_entry *like,
                               const char *key);

/* Renames a subsection at once. Call it before any other edit; it ends the file's ranges. */
void git_file_rename(struct git_file *file, const struct git_entry *like, const char *subsection);
void git_file_remove(struct git_file *file, const struct git_entry *entry);
/* Adds a setting where git would. `like` must last as long as the file. */
void git_file_add(struct git_file *file, const struct git_entry *like, const char *value);
/* Removes the headers of a section if edits have removed its last setting. */
void git_file_tidy(struct git_file *file, const struct git_entry *like);
void git_file_write(const struct git_file *file, struct text *out);
