#include "plan/grants.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"

static const unsigned access_of[KEY_COUNT] = {
    [KEY_RO] = ACCESS_READ,
    [KEY_ROX] = ACCESS_READ | ACCESS_EXECUTE,
    [KEY_RW] = ACCESS_READ | ACCESS_WRITE,
    [KEY_RWX] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
    [KEY_UNIX] = ACCESS_CONNECT,
    [KEY_WORKSPACE] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
    [KEY_SCRATCH] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
};

unsigned access_of_key(enum key key)
{
    return access_of[key];
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct grant *)a)->path, ((const struct grant *)b)->path);
}

void grants_sort(struct grants *grants)
{
    if (grants->list.count > 0)
        qsort(grants->list.items, grants->list.count, sizeof(struct grant), by_path);
}

void grants_free(struct grants *grants)
{
    vec_each (grant, &grants->list)
        free(grant->path);
    free(grants->list.items);
    steps_free(&grants->steps);
    *grants = (struct grants){0};
}

/* The index of the first grant that does not sort before `path`. */
static size_t lower_bound(const struct grants *grants, const char *path)
{
    size_t low = 0;
    for (size_t high = grants->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (path_compare(grants->list.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct grant *grants_find(const struct grants *grants, const char *path, unsigned access)
{
    AUTO_FREE char *ancestor = str_copy(path);
    do {
        for (size_t i = lower_bound(grants, ancestor);
             i < grants->list.count && str_equal(grants->list.items[i].path, ancestor); i++) {
            if (grants->list.items[i].access & access)
                return &grants->list.items[i];
        }
    } while (path_up(ancestor));
    return NULL;
}

unsigned grants_access(const struct grants *grants, const char *path)
{
    unsigned access = 0;
    for (const struct grant *grant; (grant = grants_find(grants, path, ~access)) != NULL;)
        access |= grant->access;
    return access;
}
