#include "workspace/variables.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chain/walls.h"
#include "settings/redact.h"
#include "workspace/caller.h"
#include "workspace/in_image.h"
#include "workspace/paths.h"

/* What a built-in profile passes, such as a registry's address, it passes without a token. */
static void add_passed(const struct rule *rule, const char *entry, struct strlist *entries)
{
    struct text text = {0};
    if (rule_is_built_in(rule))
        redact_variable(&text, entry);
    else
        text_add(&text, entry);
    strlist_adopt(entries, text_take(&text));
}

static void pass(const struct rule *rule, struct strlist *entries)
{
    const size_t fixed = strcspn(rule->value, "*");
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        if ((fixed > 0 && **entry != *rule->value) || strncmp(*entry, rule->value, fixed) != 0 ||
            strchr(*entry, '=') == NULL)
            continue;
        AUTO_FREE char *name = str_copy_n(*entry, strcspn(*entry, "="));
        if (rule->value[fixed] ? fnmatch(rule->value, name, 0) == 0 : name[fixed] == '\0')
            add_passed(rule, *entry, entries);
    }
}

static int compare_names(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, "=") + 1);
}

static int by_name_and_place(const void *a, const void *b)
{
    char *const *first = *(char *const *const *)a;
    char *const *second = *(char *const *const *)b;
    int order = compare_names(*first, *second);
    return order ? order : (first > second) - (first < second);
}

/* These come last, so that no rule brings a secret's value in. */
static void add_gates(struct strlist *entries)
{
    AUTO_STRLIST struct strlist additions = {0};
    note_get_list(NOTE_GATE_VARIABLES, entries);
    note_get_list(NOTE_GATE_ADDITIONS, &additions);
    vec_each (addition, &additions) {
        const char *value = strchr(*addition, '=') + 1;
        const char *before = NULL;
        vec_each (entry, entries)
            before = compare_names(*addition, *entry) == 0 ? *entry : before;
        if (before == NULL || strstr(before, value) == NULL)
            strlist_adopt(entries,
                          before ? str_format("%s %s", before, value) : str_copy(*addition));
    }
}

static int add_rule(struct plan *plan, const struct rule *rule, struct strlist *entries,
                    struct error *error)
{
    if (rule->key == KEY_PASS)
        pass(rule, entries);
    if (rule->key != KEY_SET)
        return 0;
    AUTO_TEXT struct text entry = {0};
    if (paths_expand_assignment(plan, rule, &entry, error) < 0)
        return -1;
    strlist_adopt(entries, text_take(&entry));
    return 0;
}

/* An image's variables win over the profiles', and the user's own rules over both. */
static int add_images(struct plan *plan, const struct image_settings *settings,
                      struct strlist *entries, struct error *error)
{
    vec_each (rule, &plan->rules) {
        AUTO_STRLIST struct strlist found = {0};
        if (rule_is_built_in(rule) && add_rule(plan, rule, &found, error) < 0)
            return -1;
        vec_each (entry, &found) {
            if (in_image_keeps(plan, rule, *entry))
                strlist_add(entries, *entry);
        }
    }
    in_image_add_variables(plan, settings, entries);
    return 0;
}

int variables_resolve(struct plan *plan, bool own_only, const struct image_settings *image_settings,
                      struct error *error)
{
    /* What resolving the grants has added comes first, so that any rule wins over it. */
    AUTO_STRLIST struct strlist entries = plan->variables;
    plan->variables = (struct strlist){0};
    AUTO_STRLIST struct strlist implied = {0};
    if (!own_only)
        caller_make_variables(plan, &implied);
    if (note_has(NOTE_PROXY_ENV))
        strlist_add_split(&implied,
                          "http_proxy,https_proxy,no_proxy,HTTP_PROXY,HTTPS_PROXY,NO_PROXY", ',');
    if (note_has(NOTE_TRACE_CONTEXT))
        strlist_add_split(&implied, "TRACEPARENT,TRACESTATE", ',');
    vec_each (name, &implied) {
        const char *value = getenv(*name);
        if (value != NULL)
            strlist_adopt(&entries, str_format("%s=%s", *name, value));
    }
    const bool has_image = plan->places.image != NULL;
    if (has_image && add_images(plan, image_settings, &entries, error) < 0)
        return -1;
    vec_each (rule, &plan->rules) {
        const bool is_skipped = (own_only || has_image) && rule_is_built_in(rule);
        if (!is_skipped && add_rule(plan, rule, &entries, error) < 0)
            return -1;
    }
    add_gates(&entries);

    AUTO_FREE char ***order = mem_resize(NULL, entries.count, sizeof(*order));
    for (size_t i = 0; i < entries.count; i++)
        order[i] = &entries.items[i];
    qsort(order, entries.count, sizeof(*order), by_name_and_place);
    for (size_t i = 0; i < entries.count; i++) {
        if (i + 1 == entries.count || compare_names(*order[i], *order[i + 1]) != 0)
            strlist_add(&plan->variables, *order[i]);
    }
    return 0;
}
