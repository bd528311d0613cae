/* --summary --json. */

#include <string.h>

#include "base/events.h"
#include "base/json.h"
#include "plan/secret.h"
#include "trace/summary.h"

static void add_grants(const struct plan *plan, struct text *out)
{
    json_begin_array(out, "grants");
    /* The list is sorted, and has a path once for each rule that leads to it. */
    const struct grant *grants = plan->grants.list.items;
    for (size_t i = 0, count = plan->grants.list.count; i < count;) {
        const char *path = grants[i].path;
        unsigned access = 0;
        for (; i < count && str_equal(grants[i].path, path); i++)
            access |= grants[i].access;
        json_begin_object(out, NULL);
        json_add_string(out, "path", path);
        json_add_bool(out, "read", access & ACCESS_READ);
        json_add_bool(out, "write", access & ACCESS_WRITE);
        json_add_bool(out, "execute", access & ACCESS_EXECUTE);
        json_add_bool(out, "connect", access & ACCESS_CONNECT);
        json_end_object(out);
    }
    json_end_array(out);
    json_begin_array(out, "private");
    vec_each (entry, &plan->mounts) {
        if (mount_is_transient(entry))
            json_add_string(out, NULL, entry->path);
    }
    json_end_array(out);
}

static void add_patterns(const struct plan *plan, const char *key, enum guard_kind kind,
                         enum guard_kind lifts, struct text *out)
{
    json_begin_array(out, key);
    vec_each (pattern, &plan->guards.patterns) {
        if (pattern->kind == kind && pattern->lifts == lifts)
            json_add_string(out, NULL, pattern->glob);
    }
    json_end_array(out);
}

static void add_section(const struct plan *plan, const char *section, struct text *out)
{
    json_begin_object(out, section);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct key_spec *spec = &key_specs[key];
        const struct rule *last = plan_last(plan, key);
        if (last == NULL || !str_equal(spec->section, section))
            continue;
        if (spec->list || spec->kind == VALUE_HOST || key == KEY_SECRET) {
            json_begin_array(out, spec->name);
            plan_each (rule, plan, key) {
                AUTO_FREE char *shown = key == KEY_SECRET ? secret_rule_show(rule->value) : NULL;
                json_add_string(out, NULL, shown ? shown : rule->value);
            }
            json_end_array(out);
        } else if (spec->kind == VALUE_SWITCH) {
            json_add_bool(out, spec->name, last->number);
        } else if (spec->kind >= VALUE_NUMBER && spec->kind <= VALUE_THOUSANDTHS) {
            json_add_number(out, spec->name, (int64_t)last->number);
        } else if (spec->kind != VALUE_PROXY) {
            /* A proxy's URL can hold a password. */
            json_add_string(out, spec->name, last->value);
        }
    }
    json_end_object(out);
}

void summary_record(const struct plan *plan)
{
    static const char *const tiers[] = {
        [TIER_PROCESS] = "process", [TIER_VM] = "microvm", [TIER_WASI] = "wasi"};
    static const char *const modes[] = {
        [MODE_DIRECT] = "direct", [MODE_DISCARD] = "discard", [MODE_APPLY] = "apply"};
    struct event event = event_begin("summary");
    struct text *out = &event.line;
    json_add_string(out, "tier", tiers[plan->tier]);
    json_add_string(
        out, "mode",
        modes[plan_number(plan, KEY_MODE, plan->tier == TIER_VM ? MODE_DISCARD : MODE_DIRECT)]);
    if (plan->places.workspace != NULL)
        json_add_string(out, "workspace", plan->places.workspace);
    add_grants(plan, out);
    add_patterns(plan, "hide", GUARD_HIDE, GUARD_NONE, out);
    add_patterns(plan, "unhide", GUARD_NONE, GUARD_HIDE, out);
    add_patterns(plan, "protect", GUARD_PROTECT, GUARD_NONE, out);
    add_patterns(plan, "unprotect", GUARD_NONE, GUARD_PROTECT, out);
    add_section(plan, "network", out);
    add_section(plan, "syscalls", out);
    add_section(plan, "limits", out);
    json_begin_array(out, "variables");
    vec_each (variable, &plan->variables) {
        AUTO_FREE char *name = str_copy_n(*variable, strcspn(*variable, "="));
        json_add_string(out, NULL, name);
    }
    json_end_array(out);
    event_end(&event);
}
