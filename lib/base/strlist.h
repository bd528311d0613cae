/* A list of strings that it owns, usable as an argument vector or an environment. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* All zeroes is empty. After any addition, items ends in NULL. vec_each walks it. */
struct strlist {
    char **items;
    size_t count;
    size_t capacity;
};

void strlist_free(struct strlist *list);
#define AUTO_STRLIST __attribute__((cleanup(strlist_free)))

void strlist_add(struct strlist *list, const char *string);
/* Adds an allocated string without copying it. */
void strlist_adopt(struct strlist *list, char *string);
/* Adds each string of a vector that ends in NULL. */
void strlist_add_all(struct strlist *list, char *const *strings);
/* Adds the items of a list such as "a,b,c", but for empty ones. A NULL list adds nothing. */
void strlist_add_split(struct strlist *list, const char *string, char separator);

bool strlist_has(const struct strlist *list, const char *string);
/* Sorts by bytes and drops repeats, which strlist_search needs. */
void strlist_sort(struct strlist *list);
bool strlist_search(const struct strlist *list, const char *string);
