#include "plan/rights.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

uint64_t plan_grants_hash(const struct plan *plan)
{
    uint64_t hash = 0;
    vec_each (rule, &plan->rules) {
        if (access_of_key(rule->key) != 0 || rule->key == KEY_TOOLCHAINS)
            hash += hash_bytes(rule->value, strlen(rule->value)) * (2U * rule->key + 1);
    }
    return hash;
}

static void add_directory(struct grants *rights, const char *path, unsigned access)
{
    vec_push(&rights->list,
             (struct grant){.path = str_copy(path), .type = S_IFDIR, .access = access});
}

/* A view shows its grants, each of which but `unix` allows reading, and its private places. */
static bool may_read_all(const struct plan *plan)
{
    return plan->places.image != NULL ||
           (grants_find(&plan->grants, "/proc", ACCESS_READ) &&
            grants_find(&plan->grants, "/dev/pts", ACCESS_READ) && !plan_last(plan, KEY_UNIX));
}

bool rights_in_view(const struct plan *plan, bool is_own_view, struct grants *rights)
{
    const bool reads_all = is_own_view && may_read_all(plan);
    add_directory(rights, "/tmp", ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE);
    add_directory(rights, "/dev/shm", ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE);
    if (plan->places.home != NULL)
        add_directory(rights, plan->places.home, ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE);
    if (plan->places.image != NULL)
        add_directory(rights, "/", ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE);
    else if (is_own_view)
        add_directory(rights, "/", reads_all ? ACCESS_READ : ACCESS_LIST);
    vec_each (grant, &plan->grants.list) {
        /* The user's own are still looked for, so that one which is hidden is an error. */
        const bool is_users = grant->rule != NULL && !rule_is_built_in(grant->rule);
        /* Such as /bin below /usr. The list is sorted, so what is above a grant came before it. */
        const struct grant *above =
            rights->list.count ? &rights->list.items[rights->list.count - 1] : NULL;
        const bool adds_nothing = (reads_all && grant->access == ACCESS_READ) ||
                                  (above && above->rule && (grant->access & ~above->access) == 0 &&
                                   path_below(grant->path, above->path));
        if (adds_nothing && !is_users)
            continue;
        struct grant copy = *grant;
        copy.path = str_copy(grant->path);
        vec_push(&rights->list, copy);
    }
    grants_sort(rights);
    return reads_all;
}
