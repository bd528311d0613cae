#include "base/strlist.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void strlist_free(struct strlist *list)
{
    vec_each (item, list)
        cleanup_free(item);
    cleanup_free(&list->items);
    *list = (struct strlist){0};
}

void strlist_adopt(struct strlist *list, char *string)
{
    list->items = vec_reserve(list->items, list->count + 2, &list->capacity, sizeof(char *));
    list->items[list->count++] = string;
    list->items[list->count] = NULL;
}

void strlist_add(struct strlist *list, const char *string)
{
    strlist_adopt(list, str_copy(string));
}

void strlist_add_all(struct strlist *list, char *const *strings)
{
    for (; strings != NULL && *strings != NULL; strings++)
        strlist_add(list, *strings);
}

void strlist_add_split(struct strlist *list, const char *string, char separator)
{
    while (string != NULL && *string != '\0') {
        const char *end = strchrnul(string, separator);
        if (end > string)
            strlist_adopt(list, str_copy_n(string, (size_t)(end - string)));
        string = *end ? end + 1 : end;
    }
}

bool strlist_has(const struct strlist *list, const char *string)
{
    vec_each (item, list) {
        if (str_equal(*item, string))
            return true;
    }
    return false;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof(char *), compare);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (str_equal(list->items[i], list->items[kept - 1]))
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

bool strlist_search(const struct strlist *list, const char *string)
{
    return list->count > 0 &&
           bsearch(&string, list->items, list->count, sizeof(char *), compare) != NULL;
}
