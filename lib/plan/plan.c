#include "plan/plan.h"

#include <stdlib.h>

void plan_free(struct plan *plan)
{
    vec_each (rule, &plan->rules) {
        free(rule->value);
        free(rule->with_comment);
        free(rule->path);
    }
    vec_each (source, &plan->sources) {
        free((*source)->name);
        free(*source);
    }
    free(plan->rules.items);
    free(plan->sources.items);
    best_effort_free(&plan->effort);
    free(plan->places.directory);
    free(plan->places.workspace);
    free(plan->places.project);
    free(plan->places.scratch);
    free(plan->places.git_dir);
    free(plan->places.git_common_dir);
    free(plan->places.home);
    free(plan->places.image);
    free(plan->account);
    free(plan->group);
    strlist_free(&plan->mount_paths);
    grants_free(&plan->grants);
    free(plan->mounts.items);
    guard_rules_free(&plan->guards);
    strlist_free(&plan->variables);
    free(plan->descriptors.items);
    strlist_free(&plan->keeps);
    *plan = (struct plan){0};
}

static size_t index_after(const struct plan *plan, const struct rule *after)
{
    return after ? (size_t)(after - plan->rules.items) + 1 : 0;
}

const struct rule *plan_next(const struct plan *plan, enum key key, const struct rule *after)
{
    for (size_t i = index_after(plan, after); i < plan->rules.count; i++) {
        if (plan->rules.items[i].key == key)
            return &plan->rules.items[i];
    }
    return NULL;
}

const struct rule *plan_next_flag(const struct plan *plan, const struct rule *after)
{
    for (size_t i = index_after(plan, after); i < plan->rules.count; i++) {
        if (plan->rules.items[i].source == NULL)
            return &plan->rules.items[i];
    }
    return NULL;
}

const struct rule *plan_last(const struct plan *plan, enum key key)
{
    for (size_t i = plan->rules.count; i-- > 0;) {
        if (plan->rules.items[i].key == key)
            return &plan->rules.items[i];
    }
    return NULL;
}

uint64_t plan_number(const struct plan *plan, enum key key, uint64_t otherwise)
{
    const struct rule *rule = plan_last(plan, key);
    return rule ? rule->number : otherwise;
}

const char *plan_path(const struct plan *plan, enum key key)
{
    const struct rule *rule = plan_last(plan, key);
    return rule ? rule->path : NULL;
}

bool plan_has_own_home(const struct plan *plan)
{
    return plan_number(plan, KEY_PRIVATE_HOME, false) || plan_last(plan, KEY_HOME) != NULL;
}

bool plan_has_egress(const struct plan *plan)
{
    vec_each (rule, &plan->rules) {
        if (rule->key == KEY_ALLOW || rule->key == KEY_ALLOW_PRIVATE || rule->key == KEY_SECRET ||
            rule->key == KEY_HOST_PORT || rule->key == KEY_PUBLISH)
            return true;
    }
    return plan_number(plan, KEY_AUDIT, false) || plan_number(plan, KEY_ASK, false);
}
