#include "plan/mounts.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* In the order of path_compare. */
static const struct mount private_entries[] = {
    {"/dev/pts", MOUNT_TERMINALS, true, true, true},
    {"/dev/shm", MOUNT_TEMPORARY, true, true, true},
    {"/proc", MOUNT_PROC, true, false, true},
    {"/tmp", MOUNT_TEMPORARY, true, true, true},
};

bool mount_is_hosts(const struct mount *entry)
{
    return entry != NULL && (entry->kind == MOUNT_BIND || entry->kind == MOUNT_COPY);
}

bool mount_is_transient(const struct mount *entry)
{
    return entry->kind == MOUNT_TEMPORARY || entry->kind == MOUNT_IMAGE ||
           (entry->kind == MOUNT_HOME && entry->source == NULL);
}

static const struct mount *enclosing(const mount_list *mounts, int index, const char *path)
{
    while (index >= 0 && !path_below(path, mounts->items[index].path))
        index = mounts->items[index].parent;
    return index < 0 ? NULL : &mounts->items[index];
}

const struct mount *mounts_find(const mount_list *mounts, const char *path)
{
    size_t after = 0;
    for (size_t high = mounts->count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (path_compare(mounts->items[middle].path, path) <= 0)
            after = middle + 1;
        else
            high = middle;
    }
    return enclosing(mounts, (int)after - 1, path);
}

static void add(mount_list *mounts, struct mount entry)
{
    const struct mount *parent = enclosing(mounts, (int)mounts->count - 1, entry.path);
    entry.parent = parent ? (int)(parent - mounts->items) : -1;
    vec_push(mounts, entry);
}

static void add_private(mount_list *mounts, const struct grants *grants, struct mount entry)
{
    if (entry.kind == MOUNT_PROC)
        entry.writable = grants_find(grants, entry.path, ACCESS_WRITE) != NULL;
    /* A grant of /tmp itself can only mean the host's. */
    const struct grant *grant = grants_find(grants, entry.path, ~0U);
    if (!str_equal(entry.path, "/tmp") || grant == NULL || !str_equal(grant->path, "/tmp"))
        add(mounts, entry);
}

static bool is_in_own_place(const mount_list *mounts, const struct mount *entry)
{
    while (entry != NULL && entry->kind != MOUNT_HOME && entry->kind != MOUNT_IMAGE)
        entry = entry->parent < 0 ? NULL : &mounts->items[entry->parent];
    return entry != NULL;
}

static void add_grant(mount_list *mounts, const struct grants *grants, const struct grant *grant,
                      const char *copied)
{
    const char *path = grant->path;
    const struct mount *parent = enclosing(mounts, (int)mounts->count - 1, path);
    if (str_equal(path, "/dev/ptmx") ||
        (parent != NULL && (str_equal(parent->path, path) || parent->kind == MOUNT_PROC ||
                            parent->kind == MOUNT_TERMINALS)))
        return;

    const unsigned access = grants_access(grants, path);
    const struct mount entry = {
        .path = path,
        .kind = copied && str_equal(path, copied) ? MOUNT_COPY : MOUNT_BIND,
        .is_directory = S_ISDIR(grant->type),
        /* Devices, sockets and FIFOs take writes on a read-only mount, which still stops chmod. */
        .writable = (access & ACCESS_WRITE) && (S_ISDIR(grant->type) || S_ISREG(grant->type)),
        /* Executing is Landlock's to judge, except where llwrap grants all of a private place. */
        .executable = (access & ACCESS_EXECUTE) ||
                      !(path_below(path, "/tmp") || path_below(path, "/dev/shm") ||
                        is_in_own_place(mounts, parent)),
    };
    if (!mount_is_hosts(parent) || entry.kind == MOUNT_COPY || entry.writable > parent->writable ||
        entry.executable > parent->executable)
        add(mounts, entry);
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct mount *)a)->path, ((const struct mount *)b)->path);
}

void mounts_make(const struct grants *grants, const char *copied, const mount_list *own,
                 mount_list *mounts)
{
    mount_list others = {0};
    for (size_t i = 0; i < COUNT_OF(private_entries); i++)
        vec_push(&others, private_entries[i]);
    for (size_t i = 0; own != NULL && i < own->count; i++)
        vec_push(&others, own->items[i]);
    qsort(others.items, others.count, sizeof(struct mount), by_path);
    size_t next = 0;
    vec_each (grant, &grants->list) {
        for (; next < others.count && path_compare(others.items[next].path, grant->path) <= 0;
             next++)
            add_private(mounts, grants, others.items[next]);
        add_grant(mounts, grants, grant, copied);
    }
    for (; next < others.count; next++)
        add_private(mounts, grants, others.items[next]);
    free(others.items);
}
