#include "ns/plan.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* In the order of path_compare. */
static const struct entry private_entries[] = {
    {"/dev/pts", ENTRY_TERMINALS, true, true, true},
    {"/dev/shm", ENTRY_TEMPORARY, true, true, true},
    {"/proc", ENTRY_PROC, true, false, true},
    {"/tmp", ENTRY_TEMPORARY, true, true, true},
};

bool entry_is_hosts(const struct entry *entry)
{
    return entry != NULL && (entry->kind == ENTRY_BIND || entry->kind == ENTRY_COPY);
}

static const struct entry *enclosing(const view_plan *plan, int index, const char *path)
{
    while (index >= 0 && !path_below(path, plan->items[index].path))
        index = plan->items[index].parent;
    return index < 0 ? NULL : &plan->items[index];
}

const struct entry *view_plan_find(const view_plan *plan, const char *path)
{
    size_t after = 0;
    for (size_t high = plan->count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (path_compare(plan->items[middle].path, path) <= 0)
            after = middle + 1;
        else
            high = middle;
    }
    return enclosing(plan, (int)after - 1, path);
}

static void add(view_plan *plan, struct entry entry)
{
    const struct entry *parent = enclosing(plan, (int)plan->count - 1, entry.path);
    entry.parent = parent ? (int)(parent - plan->items) : -1;
    vec_push(plan, entry);
}

static void add_private(view_plan *plan, const struct grants *grants, struct entry entry)
{
    if (entry.kind == ENTRY_PROC)
        entry.writable = grants_find(grants, entry.path, ACCESS_WRITE) != NULL;
    /* A grant of /tmp itself can only mean the host's. */
    const struct grant *grant = grants_find(grants, entry.path, ~0U);
    if (!str_equal(entry.path, "/tmp") || grant == NULL || !str_equal(grant->path, "/tmp"))
        add(plan, entry);
}

static void add_grant(view_plan *plan, const struct grants *grants, const struct grant *grant,
                      const char *copied)
{
    const char *path = grant->path;
    const struct entry *parent = enclosing(plan, (int)plan->count - 1, path);
    if (str_equal(path, "/dev/ptmx") ||
        (parent != NULL && (str_equal(parent->path, path) || parent->kind == ENTRY_PROC ||
                            parent->kind == ENTRY_TERMINALS)))
        return;

    const unsigned access = grants_access(grants, path);
    const struct entry entry = {
        .path = path,
        .kind = copied && str_equal(path, copied) ? ENTRY_COPY : ENTRY_BIND,
        .is_directory = S_ISDIR(grant->type),
        /* Devices, sockets and FIFOs take writes on a read-only mount, which still stops chmod. */
        .writable = (access & ACCESS_WRITE) && (S_ISDIR(grant->type) || S_ISREG(grant->type)),
        /* Executing is Landlock's to judge, except where llwrap grants all of a private place. */
        .executable = (access & ACCESS_EXECUTE) ||
                      !(path_below(path, "/tmp") || path_below(path, "/dev/shm")),
    };
    if (!entry_is_hosts(parent) || entry.kind == ENTRY_COPY || entry.writable > parent->writable ||
        entry.executable > parent->executable)
        add(plan, entry);
}

void view_plan_make(const struct grants *grants, const char *copied, view_plan *plan)
{
    size_t next = 0;
    vec_each (grant, &grants->list) {
        for (; next < COUNT_OF(private_entries) &&
               path_compare(private_entries[next].path, grant->path) <= 0;
             next++)
            add_private(plan, grants, private_entries[next]);
        add_grant(plan, grants, grant, copied);
    }
    for (; next < COUNT_OF(private_entries); next++)
        add_private(plan, grants, private_entries[next]);
}
