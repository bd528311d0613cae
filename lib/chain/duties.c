#include "chain/duties.h"

#include <stdio.h>
#include <string.h>

#include "base/notes.h"

/* A list: the refusal, the feature that would excuse it or "", and "yes" if its link did. */
#define OWED "owed:"
#define MET "met:"

/* The first that takes a key is the one to advise. */
static const struct {
    unsigned program;
    const char *advice;
} enforcers[] = {
    {FOR_NSWRAP, "nswrap; move the policy's options to an nswrap in front"},
    {FOR_CGWRAP, "cgwrap; give this policy to a cgwrap in front"},
    {FOR_EGRESSCTL, "a gate; give this policy to egressctl run, or to nswrap --gate"},
    {FOR_LLWRAP, "llwrap; give this policy to llwrap"},
    {FOR_SCWRAP, "scwrap, which confines only a process; give this policy to scwrap"},
    {FOR_FCBOOT, "fcboot"},
    {FOR_WASIWRAP, "wasiwrap, which runs only WebAssembly"},
};

/* One duty stands for all the rules with one key in one source, or for one flag. */
struct duty_name {
    char text[sizeof(OWED) + 17];
};

static uint64_t identity(const struct rule *rule)
{
    return (rule->source ? rule->source->hash : hash_bytes(rule->value, strlen(rule->value))) +
           rule->key;
}

static struct duty_name name_of(const char *state, const struct rule *rule)
{
    struct duty_name name;
    char *next = stpcpy(name.text, state);
    for (uint64_t rest = identity(rule); rest != 0; rest >>= 4)
        *next++ = (char)('a' + (rest & 15));
    *next = '\0';
    return name;
}

bool duty_is_met(const struct rule *rule)
{
    return note_has(name_of(MET, rule).text);
}

static bool may_be_duty(const struct rule *rule)
{
    return rule->source ? key_specs[rule->key].restricts != NULL : rule->key != KEY_INCLUDE;
}

static bool is_duty(const struct plan *plan, const struct rule *rule)
{
    const struct key_spec *spec = &key_specs[rule->key];
    if (!may_be_duty(rule))
        return false;
    if (spec->restricts == NULL || spec->kind == VALUE_GLOB || spec->list)
        return true;
    /*
     * The first choice asks for nothing, and neither does logging a call in place of refusing it.
     */
    const bool has_choices = spec->kind == VALUE_SWITCH || spec->kind == VALUE_CHOICE;
    const bool only_logs = rule->key == KEY_ON_VIOLATION && rule->number == VIOLATION_LOG;
    return rule == plan_last(plan, rule->key) && !(has_choices && rule->number == 0) && !only_logs;
}

static void owe(const char *name, const char *refusal, const char *feature, bool is_excused)
{
    AUTO_STRLIST struct strlist fields = {0};
    strlist_add(&fields, refusal);
    strlist_add(&fields, feature);
    strlist_add(&fields, is_excused ? "yes" : "");
    note_set_list(name, &fields);
}

static void owe_rule(const struct plan *plan, const struct rule *rule)
{
    const struct key_spec *spec = &key_specs[rule->key];
    size_t i = 0;
    while (i + 1 < COUNT_OF(enforcers) && (spec->programs & enforcers[i].program) == 0)
        i++;
    struct error refusal;
    error_set(&refusal, "cannot enforce '%s' without %s", spec->name, enforcers[i].advice);
    rule_locate(rule, &refusal);
    const char *feature = spec->restricts ? spec->restricts : "";
    owe(name_of(OWED, rule).text, refusal.text, feature,
        *feature && best_effort_allows(&plan->effort, feature));
}

static bool repeats(const struct rule *rule, const struct rule *last)
{
    return last != NULL && rule->source != NULL && rule->source == last->source &&
           rule->key == last->key;
}

void duties_note(const struct plan *plan)
{
    const struct rule *last = NULL;
    vec_each (rule, &plan->rules) {
        if (repeats(rule, last) || !is_duty(plan, rule))
            continue;
        last = rule;
        if (!duty_is_met(rule) && !note_has(name_of(OWED, rule).text))
            owe_rule(plan, rule);
    }
}

void duty_meet_rule(const struct rule *rule)
{
    note_set(name_of(OWED, rule).text, NULL);
    note_mark(name_of(MET, rule).text);
}

static void meet(const struct plan *plan, unsigned programs, enum key key)
{
    const struct rule *last = NULL;
    vec_each (rule, &plan->rules) {
        if ((rule->key != key && (key_specs[rule->key].programs & programs) == 0) ||
            repeats(rule, last) || !may_be_duty(rule))
            continue;
        last = rule;
        duty_meet_rule(rule);
    }
}

void duties_meet(const struct plan *plan, unsigned programs)
{
    meet(plan, programs, KEY_COUNT);
}

void duties_meet_key(const struct plan *plan, enum key key)
{
    meet(plan, 0, key);
}

void duties_meet_without_network(const struct plan *plan)
{
    static const enum key keys[] = {KEY_MAX_CONNECTIONS, KEY_MAX_SENT, KEY_NET_VIOLATION, KEY_DENY,
                                    KEY_PUSH};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        meet(plan, 0, keys[i]);
}

void duty_note(const char *name, const char *refusal)
{
    AUTO_FREE char *note = str_format(OWED "%s", name);
    owe(note, refusal, "", false);
}

void duty_meet(const char *name)
{
    AUTO_FREE char *note = str_format(OWED "%s", name);
    note_set(note, NULL);
}

void duties_advise(const char *advice)
{
    AUTO_STRLIST struct strlist names = {0};
    notes_list(OWED, &names);
    vec_each (name, &names) {
        AUTO_STRLIST struct strlist fields = {0};
        note_get_list(*name, &fields);
        if (fields.count != 3)
            continue;
        AUTO_FREE char *refusal = str_format("%s; %s", fields.items[0], advice);
        owe(*name, refusal, fields.items[1], *fields.items[2] != '\0');
    }
}

int duties_check(struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    __attribute__((cleanup(best_effort_free))) struct best_effort effort = {0};
    notes_list(OWED, &names);
    best_effort_inherit(&effort);
    vec_each (name, &names) {
        AUTO_STRLIST struct strlist fields = {0};
        note_get_list(*name, &fields);
        if (fields.count != 3)
            return fail(error, "cannot understand the program before; is it of another version?");
        const char *feature = fields.items[1];
        if (*fields.items[2] != '\0')
            best_effort_allow(&effort, feature);
        error_set(error, "%s", fields.items[0]);
        if (*feature == '\0' || best_effort_excuse(&effort, feature, error) < 0)
            return -1;
        note_set(*name, NULL);
    }
    return 0;
}
