#include "policy/grants.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/chain.h"
#include "base/path.h"
#include "policy/caller.h"
#include "policy/expand.h"
#include "policy/places.h"

static const unsigned access_of[KEY_COUNT] = {
    [KEY_RO] = ACCESS_READ,
    [KEY_ROX] = ACCESS_READ | ACCESS_EXECUTE,
    [KEY_RW] = ACCESS_READ | ACCESS_WRITE,
    [KEY_RWX] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
    [KEY_UNIX] = ACCESS_CONNECT,
    [KEY_WORKSPACE] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
    [KEY_SCRATCH] = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE,
};

void grants_free(struct grants *grants)
{
    vec_each (grant, &grants->list)
        free(grant->path);
    free(grants->list.items);
    steps_free(&grants->steps);
    *grants = (struct grants){0};
}

/* A link in a repository, or one that an earlier command left, must not redirect a grant. */
static int check_steps(const struct grants *grants, size_t first, const struct places *places,
                       const char *real, struct error *error)
{
    const char *const untrusted[] = {places->workspace, places->scratch};
    for (size_t i = first; i < grants->steps.count; i++) {
        const struct step *step = &grants->steps.items[i];
        for (size_t j = 0; step->target != NULL && j < COUNT_OF(untrusted); j++) {
            if (untrusted[j] && path_below(step->path, untrusted[j]) &&
                !path_below(real, untrusted[j]))
                return fail(error, "%s is a link out of %s; grant %s itself if you mean it",
                            step->path, untrusted[j], real);
        }
    }
    return 0;
}

static int add(struct grants *grants, const char *path, struct grant grant,
               const struct places *places, struct error *error)
{
    const size_t first_step = grants->steps.count;
    struct resolved found;
    AUTO_CLOSE int fd = resolve_path(path, &found, &grants->steps, error);
    if (fd < 0) {
        bool absent = error->code == ENOENT || error->code == ENOTDIR || error->code == EACCES;
        if (absent && grant.rule != NULL && grant.rule->optional)
            return 0;
        if (error->code == ENOENT && grant.rule != NULL)
            error_advise(error, "a '-' before the path makes it optional");
        return fail_prefix(error, "cannot grant");
    }
    grant.path = found.path;
    grant.type = found.type;
    vec_push(&grants->list, grant);
    if (places != NULL && check_steps(grants, first_step, places, grant.path, error) < 0)
        return -1;
    return grants->visitor ? grants->visitor(grants->context, &grant, fd, error) : 0;
}

int grants_add(struct grants *grants, const char *path, unsigned access, struct error *error)
{
    return add(grants, path, (struct grant){.access = access}, NULL, error);
}

int grants_add_chain(struct grants *grants, const struct policy *policy, const char *program,
                     struct error *error)
{
    vec_each (source, &policy->sources) {
        if ((*source)->built_in || (*source)->once_only)
            continue;
        AUTO_FREE char *path = path_absolute((*source)->name, error);
        if (path == NULL || grants_add(grants, path, ACCESS_READ, error) < 0)
            return -1;
    }
    return grants_add(grants, program, ACCESS_READ | ACCESS_EXECUTE, error);
}

int grants_add_view(struct grants *grants, const struct policy *policy, bool exact,
                    struct error *error)
{
    const unsigned all = ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE;
    if (grants_add(grants, "/tmp", all, error) < 0 ||
        grants_add(grants, "/dev/shm", all, error) < 0)
        return -1;
    if (!exact)
        return 0;
    /* With base and no directory that is there only for its sockets, one rule does for fifty. */
    vec_each (source, &policy->sources)
        grants->all_readable |= str_equal((*source)->name, "profile base") && (*source)->built_in;
    grants->all_readable &= policy_last(policy, KEY_UNIX) == NULL;
    return grants_add(grants, "/", grants->all_readable ? ACCESS_READ : ACCESS_LIST, error);
}

/* Finds the workspace and scratch first, if the policy has them, for check_steps. */
static int find_places(struct policy *policy, struct error *error)
{
    bool workspace = policy_last(policy, KEY_WORKSPACE) != NULL;
    bool scratch = policy_last(policy, KEY_SCRATCH) != NULL;
    vec_each (rule, &policy->rules) {
        workspace |= access_of[rule->key] && str_after(rule->value, "${CORDON_WORKSPACE}");
        scratch |= access_of[rule->key] && str_after(rule->value, "${CORDON_SCRATCH}");
    }
    if (workspace && places_workspace(policy, error) == NULL)
        return -1;
    return scratch && places_scratch(policy, error) == NULL ? -1 : 0;
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct grant *)a)->path, ((const struct grant *)b)->path);
}

int grants_resolve(struct grants *grants, struct policy *policy, struct error *error)
{
    if (find_places(policy, error) < 0)
        return -1;
    const struct rule *workspace = policy_last(policy, KEY_WORKSPACE);
    const struct rule *scratch = policy_last(policy, KEY_SCRATCH);
    vec_each (rule, &policy->rules) {
        bool is_place = rule->key == KEY_WORKSPACE || rule->key == KEY_SCRATCH;
        if (access_of[rule->key] == 0 || (is_place && rule != workspace && rule != scratch))
            continue;
        if (grants->all_readable && rule->key == KEY_RO && rule_is_built_in(rule))
            continue;
        AUTO_TEXT struct text path = {0};
        int found = expand_path(policy, rule, &path, error);
        if (found < 0)
            return -1;
        struct grant grant = {.access = access_of[rule->key], .rule = rule};
        if (found > 0 && add(grants, path.data, grant, &policy->places, error) < 0)
            return fail_at(rule, error);
    }
    AUTO_FREE char *jobserver = caller_jobserver_fifo(policy);
    if (jobserver != NULL && grants_add(grants, jobserver, ACCESS_READ | ACCESS_WRITE, error) < 0)
        return -1;
    if (grants->list.count > 0)
        qsort(grants->list.items, grants->list.count, sizeof(struct grant), by_path);
    return 0;
}

static char *view_word(const struct policy *policy)
{
    uint64_t hash = 0;
    vec_each (rule, &policy->rules) {
        if (access_of[rule->key] != 0)
            hash += hash_bytes(rule->value, strlen(rule->value));
    }
    return str_format("view-%" PRIx64, hash);
}

void grants_announce(const struct policy *policy)
{
    AUTO_FREE char *word = view_word(policy);
    chain_announce(word);
}

bool grants_are_announced(const struct policy *policy)
{
    AUTO_FREE char *word = view_word(policy);
    return chain_has(word);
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
