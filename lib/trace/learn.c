#include "trace/learn.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "trace/known_paths.h"
#include "trace/syscalls.h"
#include "trace/tracer.h"

enum {
    MOST_LINES = 1000
};

/* The keys whose rules the run replaces. Any other rule of the user's is carried over. */
static const bool learnt[KEY_COUNT] = {
    [KEY_INCLUDE] = true,       [KEY_RO] = true,
    [KEY_ROX] = true,           [KEY_RW] = true,
    [KEY_RWX] = true,           [KEY_UNIX] = true,
    [KEY_ALLOW] = true,         [KEY_ALLOW_PRIVATE] = true,
    [KEY_AUDIT] = true,         [KEY_HOST_PORT] = true,
    [KEY_SYSCALL_ALLOW] = true,
};

struct lookup {
    char *host;
    char *line;
};

int learner_open(struct learner *learner, const char *path, output_replaceable *is_policy,
                 struct error *error)
{
    *learner = (struct learner){0};
    return output_open(&learner->output, path, is_policy, error);
}

/* What a profile beyond the default does besides granting, no run can show. */
static bool is_carried(const struct learner *learner, const struct rule *rule)
{
    if (!rule_is_built_in(rule))
        return !learnt[rule->key] || (rule->key == KEY_HOST_PORT && strchr(rule->value, ':'));
    vec_each (source, &learner->plan.sources) {
        if (str_equal((*source)->name, rule->source->name))
            return false;
    }
    return rule->key == KEY_CACHES || rule->key == KEY_SET || rule->key == KEY_SECRET;
}

void learner_add_rules(struct learner *learner, const struct plan *given)
{
    vec_each (rule, &given->rules) {
        const bool bears = str_list_has("workspace,files", ',', key_specs[rule->key].section);
        if (!bears || !is_carried(learner, rule))
            continue;
        struct rule copy = *rule;
        copy.value = str_copy(rule->value);
        copy.with_comment = copy.path = NULL;
        vec_push(&learner->plan.rules, copy);
    }
}

int learner_begin(struct learner *learner, const struct sandbox *given, const struct filter *filter,
                  struct traced_reply *reply, struct error *error)
{
    const struct plan *plan = &learner->plan;
    if (sandbox_load(&learner->baseline, plan, error) < 0 ||
        syscalls_filter(plan, given->has_view, false, &learner->filter, error) < 0)
        return fail_prefix(error, "cannot compare with the default policy");
    learner->needs = (struct needs){.given = given, .baseline = &learner->baseline};
    for (int call = 0; call < CALL_LIMIT; call++) {
        const bool allowed = filter->actions[call] == SECCOMP_RET_ALLOW;
        reply->watched[call] |= allowed && (learner->filter.actions[call] != SECCOMP_RET_ALLOW ||
                                            syscalls_depends_on_arguments(&learner->filter, call) >
                                                syscalls_depends_on_arguments(filter, call));
    }
    return output_prepare(&learner->output, error);
}

static void add_once(struct strlist *list, const char *string)
{
    if (list->count < MOST_LINES && !strlist_has(list, string))
        strlist_add(list, string);
}

void learner_note_call(struct learner *learner, pid_t thread, const struct seccomp_data *call)
{
    if (filter_decide(&learner->filter, call) == SECCOMP_RET_ALLOW)
        return;
    struct seccomp_data same = *call;
    /* Without clone3 the C library falls back on clone, with the same flags. */
    if (call->nr == call_number(call->arch, "clone3")) {
        same.nr = call_number(call->arch, "clone");
        tracee_read(thread, call->args[0], &same.args[0], sizeof(same.args[0]));
    }
    AUTO_RULING struct ruling ruling = syscalls_judge(&learner->plan, &learner->filter, &same);
    if (ruling.cure[0].value == NULL || ruling.cure[0].key != KEY_SYSCALL_ALLOW || ruling.harmless)
        return;
    AUTO_FREE char *line = line_format(&ruling.cure[0]);
    add_once(&learner->calls, line);
    if (str_equal(ruling.cure[0].value, "io_uring_enter"))
        add_once(&learner->calls, "allow = io_uring_setup");
}

void learner_note_host(struct learner *learner, const struct gate_event *event)
{
    const struct line *cure = &event->ruling.cure[0];
    if (str_equal(event->ruling.verdict, "deny") || cure->value == NULL)
        return;
    plan_each (rule, learner->needs.given ? learner->needs.given->plan : &learner->plan,
               KEY_HOST_PORT) {
        if (cure->key == KEY_HOST_PORT && is_carried(learner, rule) &&
            rule->number == strtoul(cure->value, NULL, 10))
            return;
    }
    AUTO_FREE char *line = line_format(cure);
    if (!event->is_lookup) {
        add_once(&learner->hosts, line);
        add_once(&learner->reached, event->host);
    } else if (learner->lookups.records.count < MOST_LINES &&
               table_find(&learner->lookups, event->host) == NULL) {
        struct lookup *lookup = table_add(&learner->lookups, event->host, sizeof(*lookup));
        lookup->line = str_copy(line);
    }
}

static void add_comment(struct text *out, const char *what, const char *name)
{
    text_addf(out, "# %s: ", what);
    text_add_printable(out, name);
    text_add(out, "\n");
}

static void add_line(struct text *out, const char *prefix, enum key key, const char *value,
                     const char *remark)
{
    text_addf(out, "%s%s = %s%s%s\n", prefix, key_specs[key].name, value, remark ? "  # " : "",
              remark ? remark : "");
}

static void add_need(const struct need *need, struct text *grants, struct text *remarks)
{
    static const enum key keys[2][2] = {{KEY_RO, KEY_ROX}, {KEY_RW, KEY_RWX}};
    AUTO_FREE char *value = line_path(need->name, need->guard == GUARD_HIDE);
    const char *caution = known_path_caution_for(need->path, need->access & ACCESS_WRITE);
    if (value == NULL) {
        add_comment(remarks, "used, but no line can name it", need->name);
    } else if (need->guard == GUARD_HIDE) {
        add_line(grants, "", KEY_UNHIDE, value, "secret");
    } else if (need->guard == GUARD_PROTECT) {
        add_comment(remarks, "changed, but the default policy protects it", need->name);
    } else if (need->access == 0) {
        add_line(remarks, "# ", KEY_RO, value,
                 need->listed ? "listed; it now shows only what is granted"
                              : "found, but not opened");
    } else {
        if ((need->access & ACCESS_READ) != 0)
            add_line(grants, "",
                     keys[(need->access & ACCESS_WRITE) != 0][(need->access & ACCESS_EXECUTE) != 0],
                     value, need->widened ? "more than was used, to keep this short" : caution);
        if ((need->access & ACCESS_CONNECT) != 0)
            add_line(grants, "", KEY_UNIX, value, caution);
    }
}

static int by_name(const void *a, const void *b)
{
    return path_compare((*(struct need *const *)a)->name, (*(struct need *const *)b)->name);
}

static void add_needs(struct needs *needs, struct text *out)
{
    needs_tidy(needs);
    if (needs->table.records.count > 0)
        qsort(needs->table.records.items, needs->table.records.count, sizeof(void *), by_name);
    AUTO_TEXT struct text remarks = {0};
    vec_each (record, &needs->table.records) {
        const struct need *need = *record;
        if (!need->covered)
            add_need(need, out, &remarks);
    }
    text_add(out, text_string(&remarks));
}

/* The value of --env NAME=VALUE may be a secret, so that becomes a `pass`. */
static void carry_over(const struct learner *learner, const struct plan *plan, const char *section,
                       struct text *out)
{
    vec_each (rule, &plan->rules) {
        if (!str_equal(key_specs[rule->key].section, section) || !is_carried(learner, rule) ||
            (rule->key == KEY_ON_VIOLATION && rule->number == VIOLATION_LOG))
            continue;
        const bool had_value = rule->key == KEY_SET && rule->source == NULL;
        AUTO_FREE char *value = had_value ? str_copy_n(rule->value, strcspn(rule->value, "="))
                                          : line_of_rule(rule).value;
        if (value != NULL)
            add_line(out, "", had_value ? KEY_PASS : rule->key, value,
                     had_value ? "export it, or give --env again" : NULL);
        else
            add_comment(out, "no line can hold a rule that was given", key_specs[rule->key].name);
    }
}

static void add_sorted(struct strlist *lines, struct text *out)
{
    strlist_sort(lines);
    vec_each (line, lines)
        text_addf(out, "%s\n", *line);
}

static void add_section(struct learner *learner, const char *section, struct text *out)
{
    AUTO_TEXT struct text body = {0};
    if (str_equal(section, "files"))
        add_needs(&learner->needs, &body);
    if (str_equal(section, "network"))
        add_sorted(&learner->hosts, &body);
    if (str_equal(section, "syscalls"))
        add_sorted(&learner->calls, &body);
    carry_over(learner, learner->needs.given->plan, section, &body);
    if (body.length > 0)
        text_addf(out, "\n[%s]\n%s", section, body.data);
}

int learner_write(struct learner *learner, struct error *error)
{
    vec_each (record, &learner->lookups.records) {
        const struct lookup *lookup = *record;
        if (!strlist_has(&learner->reached, lookup->host))
            add_once(&learner->hosts, lookup->line);
    }
    AUTO_TEXT struct text file = {0};
    text_add(&file,
             "# What one run used, as cordon --learn saw it. Read it before you rely on it.\n"
             "\n[policy]\ninclude = default\n");
    AUTO_STRLIST struct strlist sections = {0};
    for (int key = 0; key < KEY_COUNT; key++) {
        if (key != KEY_INCLUDE && !strlist_has(&sections, key_specs[key].section))
            strlist_add(&sections, key_specs[key].section);
    }
    vec_each (section, &sections)
        add_section(learner, *section, &file);
    return output_write(&learner->output, &file, error);
}

static void release(void *record)
{
    free(((struct lookup *)record)->line);
}

void learner_free(struct learner *learner)
{
    needs_free(&learner->needs);
    sandbox_free(&learner->baseline);
    plan_free(&learner->plan);
    strlist_free(&learner->calls);
    strlist_free(&learner->hosts);
    strlist_free(&learner->reached);
    table_free(&learner->lookups, release);
    output_close(&learner->output);
}
