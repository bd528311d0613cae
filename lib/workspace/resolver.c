#include "workspace/resolver.h"

#include "base/glob.h"
#include "chain/walls.h"
#include "settings/redact.h"
#include "workspace/caller.h"
#include "workspace/furnishing.h"
#include "workspace/granting.h"
#include "workspace/guarding.h"
#include "workspace/paths.h"
#include "workspace/places.h"
#include "workspace/settings.h"
#include "workspace/variables.h"

static int resolve_keeps(struct plan *plan, const char *workspace, struct error *error)
{
    plan_each (rule, plan, KEY_KEEP) {
        const int found = paths_resolve(plan, rule, error);
        if (found < 0)
            return -1;
        if (found == 0)
            continue;
        char *glob = glob_make_real(rule->path);
        strlist_adopt(&plan->keeps, glob);
        if (glob_relate(glob, workspace) == GLOB_UNRELATED) {
            error_set(error, "%s is not in the workspace, %s", rule->value, workspace);
            return fail_at(rule, error);
        }
    }
    return 0;
}

/* Without a view, a tool reads some of the user's files wherever it is pointed. */
static int copy_settings(struct plan *plan, const struct resolving *how, struct error *error)
{
    AUTO_STRLIST struct strlist harmless = {0};
    if (settings_copy(plan, how->makes_view ? NULL : &harmless, error) < 0)
        return -1;
    vec_each (path, &harmless) {
        if (granting_add(plan, how, *path, ACCESS_READ, error) < 0)
            return -1;
    }
    if (harmless.count > 0)
        grants_sort(&plan->grants);
    return 0;
}

static bool needs_guards(const struct plan *plan, const struct resolving *how)
{
    return how->tier == TIER_PROCESS ? how->makes_view
                                     : plan->copied != NULL || plan->grants.list.count > 0;
}

int resolve_plan(struct plan *plan, const struct resolving *how, struct error *error)
{
    const bool is_process = how->tier == TIER_PROCESS;
    plan->tier = how->tier;
    if (how->makes_view && plan->places.image == NULL && plan_last(plan, KEY_IMAGE) != NULL)
        plan->places.image = str_copy(plan_last(plan, KEY_IMAGE)->value);
    AUTO_STRLIST struct strlist served = {0};
    note_get_list(NOTE_SERVED, &served);
    vec_each (host, &served)
        redact_spare(*host);
    if ((how->tier == TIER_VM && resolve_machine(plan, error) < 0) ||
        granting_resolve(plan, how, error) < 0 ||
        variables_resolve(plan, !is_process, how->image_settings, error) < 0 ||
        (plan->copied != NULL && resolve_keeps(plan, plan->copied, error) < 0))
        return -1;
    if (needs_guards(plan, how) &&
        (places_directory(plan, error) == NULL || guarding_resolve(plan, error) < 0))
        return -1;
    if (!how->is_in_view && guarding_secret_files(plan, needs_guards(plan, how), error) < 0)
        return -1;
    if (is_process && !how->is_in_view && !how->is_dry && copy_settings(plan, how, error) < 0)
        return -1;
    if (is_process && !how->is_dry)
        caller_pipes(plan);
    plan->is_resolved = true;
    return how->makes_view ? furnishing_resolve(plan, how, error) : 0;
}

int resolve_machine(struct plan *plan, struct error *error)
{
    static const enum key keys[] = {KEY_ROOTFS, KEY_SNAPSHOT, KEY_POOL, KEY_KERNEL};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct rule *rule = plan_last(plan, keys[i]);
        if (rule != NULL && paths_resolve(plan, rule, error) < 0)
            return -1;
    }
    return 0;
}

int resolve_order(struct plan *plan, struct error *error)
{
    return resolve_keeps(plan, "/", error) < 0 ? -1 : variables_resolve(plan, true, NULL, error);
}

int resolve_workspace(struct plan *plan, struct error *error)
{
    return places_workspace(plan, error) ? 0 : -1;
}

int resolve_guards(struct plan *plan, struct error *error)
{
    if (!plan->is_resolved && guarding_resolve(plan, error) < 0)
        return -1;
    plan->is_resolved = true;
    return 0;
}
