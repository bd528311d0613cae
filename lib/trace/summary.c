#include "trace/summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "chain/walls.h"
#include "plan/secret.h"

/* Prints nothing for an empty list, and empties the list. */
static void add_row(struct text *out, const char *title, struct strlist *items)
{
    for (size_t i = 0; i < items->count; i++) {
        text_addf(out, "%s%s ", i ? "" : title, i ? "," : ":");
        text_add_printable(out, items->items[i]);
    }
    text_add(out, items->count ? "\n" : "");
    strlist_free(items);
}

static void add_once(struct strlist *items, const char *item)
{
    if (item != NULL && !strlist_has(items, item))
        strlist_add(items, item);
}

/* The built-in profiles name dozens of files that nobody needs to be told of. May give NULL. */
static const char *shorten(const struct grant *grant)
{
    if (!rule_is_built_in(grant->rule))
        return grant->path;
    if (path_below(grant->path, "/etc"))
        return grant->access == ACCESS_READ ? "the harmless files of /etc" : NULL;
    if (path_below(grant->path, "/dev"))
        return grant->access == ACCESS_READ ? NULL : "the usual devices";
    return grant->path;
}

static bool adds_nothing(const struct grants *grants, const struct grant *grant)
{
    AUTO_FREE char *above = str_copy(grant->path);
    return grant->rule == NULL ||
           (path_up(above) && (grant->access & ~grants_access(grants, above)) == 0);
}

static void add_grants(const struct sandbox *sandbox, struct text *out)
{
    static const struct {
        unsigned access;
        const char *title;
    } rows[] = {
        {ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE, "Read, write and execute"},
        {ACCESS_READ | ACCESS_WRITE, "Read and write"},
        {ACCESS_READ | ACCESS_EXECUTE, "Read and execute"},
        {ACCESS_READ, "Read"},
        {ACCESS_CONNECT, "Connect to Unix sockets"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_STRLIST struct strlist paths = {0};
        vec_each (grant, &sandbox->plan->grants.list) {
            const unsigned access = grant->access == ACCESS_CONNECT
                                        ? ACCESS_CONNECT
                                        : grants_access(&sandbox->plan->grants, grant->path) &
                                              ~(unsigned)ACCESS_CONNECT;
            if (access == rows[i].access && !adds_nothing(&sandbox->plan->grants, grant))
                add_once(&paths, shorten(grant));
        }
        add_row(out, rows[i].title, &paths);
    }
    AUTO_STRLIST struct strlist own = {0};
    vec_each (entry, &sandbox->plan->mounts) {
        if (mount_is_transient(entry))
            strlist_add(&own, entry->path);
    }
    add_row(out, "Private, writable and gone at the end", &own);
}

static void add_guards(const struct sandbox *sandbox, struct text *out)
{
    AUTO_STRLIST struct strlist hidden = {0};
    AUTO_STRLIST struct strlist kept = {0};
    vec_each (guard, &sandbox->guards.found) {
        if (sandbox_shows(sandbox, guard->path))
            strlist_add(guard->kind == GUARD_HIDE ? &hidden : &kept, guard->path);
    }
    vec_each (pattern, &sandbox->guards.patterns) {
        if (pattern->kind == GUARD_PROTECT && pattern->rule && !rule_is_built_in(pattern->rule))
            add_once(&kept, pattern->glob);
    }
    vec_each (pattern, &sandbox->guards.patterns) {
        if (pattern->kind == GUARD_PROTECT && pattern->rule && rule_is_built_in(pattern->rule))
            add_once(&kept, "the workspace's editor, agent and hook settings");
    }
    add_row(out, "Hidden, so empty or unreadable", &hidden);
    add_row(out, "Protected from changes", &kept);
}

/* Where the built-in profiles do not apply: the user's own rules for some keys. */
static void add_own_paths(const struct plan *plan, const char *title, enum key one, enum key other,
                          struct text *out)
{
    AUTO_STRLIST struct strlist paths = {0};
    vec_each (rule, &plan->rules) {
        if ((rule->key == one || rule->key == other) && !rule_is_built_in(rule) && rule->path)
            add_once(&paths, rule->path);
    }
    add_row(out, title, &paths);
}

static void add_guest_files(const struct plan *plan, struct text *out)
{
    const char *workspace = plan->tier == TIER_VM ? plan->copied : plan->places.workspace;
    AUTO_STRLIST struct strlist one = {0};
    if (workspace != NULL && (plan->copied || grants_find(&plan->grants, workspace, ACCESS_WRITE)))
        strlist_add(&one, workspace);
    add_row(out, plan->tier == TIER_VM ? "A copy of the workspace" : "The workspace", &one);
    if (plan->tier == TIER_WASI)
        add_own_paths(plan, "Read and write", KEY_RW, KEY_RWX, out);
    add_own_paths(plan, "Read", KEY_RO, KEY_ROX, out);
    add_own_paths(plan, "Hidden", KEY_HIDE, KEY_HIDE_UNTRACKED, out);
    add_own_paths(plan, "Protected from changes", KEY_PROTECT, KEY_PROTECT, out);
}

static void add_values(const struct plan *plan, enum key key, const char *prefix,
                       struct strlist *items)
{
    plan_each (rule, plan, key) {
        AUTO_FREE char *shown = key == KEY_SECRET ? secret_rule_show(rule->value) : NULL;
        AUTO_FREE char *item = str_format("%s%s", prefix, shown ? shown : rule->value);
        add_once(items, item);
    }
}

static void add_network(const struct plan *plan, enum tier tier, bool has_view, struct text *out)
{
    AUTO_STRLIST struct strlist items = {0};
    if (tier != TIER_WASI) {
        add_values(plan, KEY_ALLOW, "", &items);
        add_values(plan, KEY_ALLOW_PRIVATE, "", &items);
        add_values(plan, KEY_HOST_PORT, "the host's port ", &items);
        add_values(plan, KEY_PUBLISH, "connections from the host to port ", &items);
        add_values(plan, KEY_SECRET, "with the secret ", &items);
        if (plan_number(plan, KEY_ASK, false))
            strlist_add(&items, "any other host that the user allows when asked");
        if (plan_number(plan, KEY_AUDIT, false))
            strlist_add(&items, "any other host, which is reported");
    }
    if (tier != TIER_WASI && items.count == 0 && note_has(NOTE_GATE))
        strlist_add(&items, "what the egressctl in front allows");
    const bool loopback =
        tier == TIER_VM || items.count > 0 || (has_view && plan_number(plan, KEY_LOOPBACK, false));
    if (items.count == 0)
        strlist_add(&items, loopback ? "none but a loopback of its own" : "none");
    else
        strlist_add(&items, "a loopback of its own");
    add_row(out, items.count > 1 ? "Network (TCP; port 443 unless given)" : "Network", &items);
    add_values(plan, KEY_DENY, "", &items);
    add_row(out, "Denied all the same", &items);
    add_values(plan, KEY_PUSH, "", &items);
    add_row(out, "Branches that git may push to", &items);
}

static void add_calls(const struct plan *plan, bool no_exec, struct text *out)
{
    AUTO_STRLIST struct strlist items = {0};
    const uint64_t response = plan_number(plan, KEY_ON_VIOLATION, VIOLATION_ERRNO);
    if (response == VIOLATION_LOG)
        strlist_add(&items, "any, with a report of each that is not among these");
    strlist_add(&items, "those of ordinary work (no ptrace, mounts or namespaces unless named)");
    add_values(plan, KEY_SYSCALL_ALLOW, "also ", &items);
    add_values(plan, KEY_SYSCALL_DENY, "not ", &items);
    if (no_exec)
        strlist_add(&items, "no other program can be run");
    if (response == VIOLATION_KILL)
        strlist_add(&items, "any other kills the process");
    add_row(out, "System calls", &items);
}

static void add_limits(const struct plan *plan, struct text *out)
{
    static const enum key others[] = {KEY_VCPUS, KEY_RAM, KEY_DISK, KEY_MAX_CONNECTIONS,
                                      KEY_MAX_SENT};
    AUTO_STRLIST struct strlist items = {0};
    for (enum key key = 0; key < KEY_COUNT; key++) {
        bool limits = str_equal(key_specs[key].section, "limits");
        for (size_t i = 0; i < COUNT_OF(others); i++)
            limits |= key == others[i];
        const struct rule *rule = plan_last(plan, key);
        if (limits && rule != NULL)
            strlist_adopt(&items, str_format("%s %s", key_specs[key].name, rule->value));
    }
    add_row(out, "Limits", &items);
}

static void add_variables(const struct plan *plan, struct text *out)
{
    AUTO_STRLIST struct strlist names = {0};
    vec_each (variable, &plan->variables)
        strlist_adopt(&names, str_copy_n(*variable, strcspn(*variable, "=")));
    add_row(out, "Variables from outside or from the policy", &names);
}

void summary_write(const struct plan *plan, const struct sandbox *sandbox, bool no_exec,
                   struct text *out)
{
    const enum tier tier = plan->tier;
    static const char *const openings[] = {
        [TIER_PROCESS] = "The command runs as a confined process, and can reach only this.\n",
        [TIER_VM] = "The command runs in a throw-away VM, and can reach only its files and this.\n",
        [TIER_WASI] = "The command is a WebAssembly component, and can reach only this.\n",
    };
    static const char *const endings[] = {
        [MODE_DIRECT] = "",
        [MODE_DISCARD] = "Changes to the workspace are thrown away at the end.\n",
        [MODE_APPLY] = "Changes to the workspace are kept only if the command succeeds.\n",
    };
    const bool has_view = tier == TIER_PROCESS && sandbox->has_view;
    text_add(out, openings[tier]);
    if (tier == TIER_PROCESS) {
        add_grants(sandbox, out);
        add_guards(sandbox, out);
        AUTO_STRLIST struct strlist image = {0};
        strlist_add_all(&image, (char *[]){plan->places.image, NULL});
        add_row(out, "Any other path is in the image", &image);
        if (plan->places.image == NULL)
            text_addf(out, "Any other path %s.\n", has_view ? "seems not to exist" : "is refused");
    } else {
        add_guest_files(plan, out);
    }
    text_add(out,
             endings[plan_number(plan, KEY_MODE, tier == TIER_VM ? MODE_DISCARD : MODE_DIRECT)]);
    add_network(plan, tier, has_view, out);
    if (tier == TIER_PROCESS)
        add_calls(plan, no_exec, out);
    add_limits(plan, out);
    add_variables(plan, out);
}
