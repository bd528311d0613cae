#include "plan/wire.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"

/* Counts and indexes have this many bytes. An index counts from 1, and 0 stands for NULL. */
enum {
    COUNT = 4
};

struct writer {
    const struct plan *plan;
    struct text *bytes;
    /* For each of the plan's rules, its index among those written. */
    uint32_t *indexes;
};

static void put_string(struct text *bytes, const char *string)
{
    text_add_le(bytes, string != NULL, 1);
    if (string != NULL)
        text_add_n(bytes, string, strlen(string) + 1);
}

static char *get_string(struct cursor *rest)
{
    const char *string = cursor_le(rest, 1) ? cursor_string(rest) : NULL;
    return string ? str_copy(string) : NULL;
}

static char *get_present(struct cursor *rest)
{
    char *string = get_string(rest);
    rest->overrun |= string == NULL;
    return string ? string : str_copy("");
}

#define each_item(rest) \
    for (size_t left_ = cursor_le(rest, COUNT); left_ > 0 && !(rest)->overrun; left_--)

static void put_list(struct text *bytes, const struct strlist *list)
{
    text_add_le(bytes, list->count, COUNT);
    vec_each (item, list)
        put_string(bytes, *item);
}

static void get_list(struct cursor *rest, struct strlist *list)
{
    each_item (rest)
        strlist_adopt(list, get_present(rest));
}

static void put_origin(const struct writer *writer, const struct rule *rule)
{
    text_add_le(writer->bytes, rule ? writer->indexes[rule - writer->plan->rules.items] : 0, COUNT);
}

static const struct rule *get_origin(struct cursor *rest, const struct plan *plan)
{
    const size_t index = cursor_le(rest, COUNT);
    return index > 0 && index <= plan->rules.count ? &plan->rules.items[index - 1] : NULL;
}

static size_t index_of_source(const struct plan *plan, const struct source *source)
{
    for (size_t i = 0; i < plan->sources.count; i++) {
        if (plan->sources.items[i] == source)
            return i + 1;
    }
    return 0;
}

static void put_rules(const struct writer *writer, unsigned programs)
{
    const struct plan *plan = writer->plan;
    struct text *bytes = writer->bytes;
    text_add_le(bytes, plan->sources.count, COUNT);
    vec_each (source, &plan->sources) {
        put_string(bytes, (*source)->name);
        text_add_le(bytes, (*source)->built_in, 1);
        text_add_le(bytes, (*source)->is_file, 1);
        text_add_le(bytes, (*source)->hash, 8);
    }
    uint32_t count = 0;
    for (size_t i = 0; i < plan->rules.count; i++) {
        const enum key key = plan->rules.items[i].key;
        /* A resolved plan has its variables instead. */
        const bool is_spent = plan->is_resolved && (key == KEY_PASS || key == KEY_SET) &&
                              plan->rules.items[i].source != NULL;
        const bool is_wanted = (key_specs[key].programs & programs) && key != KEY_INCLUDE;
        writer->indexes[i] = is_wanted && !is_spent ? ++count : 0;
    }
    text_add_le(bytes, count, COUNT);
    vec_each (rule, &plan->rules) {
        if (writer->indexes[rule - plan->rules.items] == 0)
            continue;
        text_add_le(bytes, rule->key, 1);
        put_string(bytes, rule->value);
        text_add_le(bytes, rule->number, 8);
        text_add_le(bytes, rule->optional, 1);
        put_string(bytes, rule->with_comment);
        text_add_le(bytes, index_of_source(plan, rule->source), COUNT);
        text_add_le(bytes, rule->line, COUNT);
        put_string(bytes, rule_is_built_in(rule) ? NULL : rule->path);
    }
}

static void get_rules(struct cursor *rest, struct plan *plan)
{
    each_item (rest) {
        struct source *source = mem_alloc(sizeof(*source));
        source->name = get_present(rest);
        source->built_in = cursor_le(rest, 1);
        source->is_file = cursor_le(rest, 1);
        source->hash = cursor_le(rest, 8);
        vec_push(&plan->sources, source);
    }
    each_item (rest) {
        struct rule rule = {.key = (enum key)(cursor_le(rest, 1) % KEY_COUNT)};
        rule.value = get_present(rest);
        rule.number = cursor_le(rest, 8);
        rule.optional = cursor_le(rest, 1);
        rule.with_comment = get_string(rest);
        const size_t source = cursor_le(rest, COUNT);
        if (source > 0 && source <= plan->sources.count)
            rule.source = plan->sources.items[source - 1];
        rule.line = (unsigned)cursor_le(rest, COUNT);
        rule.path = get_string(rest);
        vec_push(&plan->rules, rule);
    }
}

#define PLACES(places)                                                                   \
    {                                                                                    \
        &(places).directory, &(places).workspace, &(places).project, &(places).scratch,  \
            &(places).git_dir, &(places).git_common_dir, &(places).home, &(places).image \
    }

static void put_places(const struct writer *writer)
{
    char *const *all[] = PLACES(writer->plan->places);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        put_string(writer->bytes, *all[i]);
}

static void get_places(struct cursor *rest, struct plan *plan)
{
    char **all[] = PLACES(plan->places);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        *all[i] = get_string(rest);
}

/* What the command is given. */
static void put_gifts(const struct writer *writer)
{
    const struct plan *plan = writer->plan;
    text_add_le(writer->bytes, plan->grants.list.count, COUNT);
    vec_each (grant, &plan->grants.list) {
        put_string(writer->bytes, grant->path);
        text_add_le(writer->bytes, grant->type, 2);
        text_add_le(writer->bytes, grant->access, 1);
        put_origin(writer, grant->rule);
    }
    put_list(writer->bytes, &plan->variables);
    text_add_le(writer->bytes, plan->descriptors.count, COUNT);
    vec_each (fd, &plan->descriptors)
        text_add_le(writer->bytes, (unsigned)*fd, COUNT);
}

static void get_gifts(struct cursor *rest, struct plan *plan)
{
    each_item (rest) {
        struct grant grant = {.path = get_present(rest)};
        grant.type = (mode_t)cursor_le(rest, 2);
        grant.access = (unsigned)cursor_le(rest, 1);
        grant.rule = get_origin(rest, plan);
        vec_push(&plan->grants.list, grant);
    }
    get_list(rest, &plan->variables);
    each_item (rest)
        vec_push(&plan->descriptors, (int)cursor_le(rest, COUNT));
}

static void put_guards(const struct writer *writer)
{
    const struct guard_rules *guards = &writer->plan->guards;
    struct text *bytes = writer->bytes;
    text_add_le(bytes, guards->patterns.count, COUNT);
    vec_each (pattern, &guards->patterns) {
        put_string(bytes, pattern->glob);
        const uint8_t traits[] = {(uint8_t)pattern->kind, (uint8_t)pattern->lifts,
                                  (uint8_t)pattern->role, pattern->files_only,
                                  pattern->untracked_only};
        text_add_n(bytes, traits, sizeof(traits));
        text_add_le(bytes, pattern->surveyed ? (size_t)(pattern->surveyed - pattern->glob) : 0,
                    COUNT);
        put_origin(writer, pattern->rule);
        put_origin(writer, pattern->implied_by);
    }
    put_list(bytes, &guards->trees);
    put_origin(writer, guards->protects_git);
}

static void get_guards(struct cursor *rest, struct plan *plan)
{
    each_item (rest) {
        struct guard_pattern pattern = {.glob = get_present(rest)};
        pattern.kind = (enum guard_kind)cursor_le(rest, 1);
        pattern.lifts = (enum guard_kind)cursor_le(rest, 1);
        pattern.role = (enum guard_role)cursor_le(rest, 1);
        pattern.files_only = cursor_le(rest, 1);
        pattern.untracked_only = cursor_le(rest, 1);
        const size_t surveyed = cursor_le(rest, COUNT);
        if (surveyed > 0 && surveyed <= strlen(pattern.glob))
            pattern.surveyed = pattern.glob + surveyed;
        pattern.rule = get_origin(rest, plan);
        pattern.implied_by = get_origin(rest, plan);
        vec_push(&plan->guards.patterns, pattern);
    }
    get_list(rest, &plan->guards.trees);
    plan->guards.protects_git = get_origin(rest, plan);
}

void plan_write(const struct plan *plan, unsigned programs, struct text *bytes)
{
    AUTO_FREE uint32_t *indexes = mem_resize(NULL, plan->rules.count + 1, sizeof(*indexes));
    const struct writer writer = {.plan = plan, .bytes = bytes, .indexes = indexes};
    const unsigned readers = plan->is_resolved ? programs & (FOR_LLWRAP | FOR_CHANGES) : 0;
    text_add_le(bytes, plan->done, COUNT);
    text_add_le(bytes, readers, COUNT);
    text_add_le(bytes, plan->effort.everything, 1);
    put_list(bytes, &plan->effort.features);
    put_rules(&writer, programs);
    if (readers != 0)
        put_places(&writer);
    if (readers & FOR_LLWRAP)
        put_gifts(&writer);
    if (readers & FOR_CHANGES)
        put_guards(&writer);
}

int plan_read(struct plan *plan, const struct text *bytes, struct error *error)
{
    struct cursor rest = cursor_over(bytes->data, bytes->length);
    plan->done = (unsigned)cursor_le(&rest, COUNT);
    const uint64_t readers = cursor_le(&rest, COUNT);
    plan->is_resolved = readers != 0;
    plan->effort.everything |= cursor_le(&rest, 1) != 0;
    get_list(&rest, &plan->effort.features);
    get_rules(&rest, plan);
    if (readers != 0)
        get_places(&rest, plan);
    if (readers & FOR_LLWRAP)
        get_gifts(&rest, plan);
    if (readers & FOR_CHANGES)
        get_guards(&rest, plan);
    return rest.overrun || rest.left > 0
               ? fail(error, "cannot read the plan; is the program before of another version?")
               : 0;
}
