#include "trace/table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void *table_find(const struct table *table, const char *name)
{
    void *const *node = tfind(&name, &table->tree, by_name);
    return node ? *node : NULL;
}

void *table_add(struct table *table, const char *name, size_t size)
{
    char **record = mem_alloc(size);
    *record = str_copy(name);
    if (tsearch(record, &table->tree, by_name) == NULL)
        out_of_memory();
    vec_push(&table->records, record);
    return record;
}

void table_free(struct table *table, void (*release)(void *record))
{
    vec_each (record, &table->records) {
        if (release != NULL)
            release(*record);
        free(*(char **)*record);
    }
    tdestroy(table->tree, free);
    free(table->records.items);
    *table = (struct table){0};
}
