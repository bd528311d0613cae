#include "policy/invocation.h"

#include <stdlib.h>

#include "base/chain.h"
#include "base/events.h"
#include "base/program.h"
#include "base/suggest.h"

/* Above any program's own ids. A key's option has OPTION_KEYS plus the key. */
enum {
    OPTION_EVENTS = 1 << 16,
    OPTION_BEST_EFFORT,
    OPTION_KEYS
};

static const struct option_spec common[] = {
    {OPTION_EVENTS, "events", "FILE", "append events as JSON Lines"},
    {OPTION_BEST_EFFORT, "best-effort", "[=FEATURE,...]",
     "warn of what cannot be enforced, and go on"},
    {0},
};

/* Whatever any program passes to best_effort_excuse, since each is given them all. */
static const char features[] =
    "audit,cpus,ebpf,events,guard,host-port,landlock,max-connections,max-sent,memory,names,"
    "namespaces,new-paths,on-violation,pids,proxy-env,publish,seccomp,siblings,tcp,udp,unix";

/* Only the first program of a chain warns. */
static void check_features(const char *list)
{
    AUTO_STRLIST struct strlist given = {0};
    strlist_add_split(&given, list, ',');
    vec_each (name, &given) {
        AUTO_FREE char *word = str_format("no-feature-%s", *name);
        if (str_list_has(features, ',', *name) || chain_has(word))
            continue;
        chain_announce(word);
        AUTO_STRLIST struct strlist known = {0};
        strlist_add_split(&known, features, ',');
        struct suggestion suggestion = {.word = *name};
        vec_each (feature, &known)
            suggestion_offer(&suggestion, *feature);
        if (suggestion.best != NULL)
            report("warning: --best-effort: unknown feature '%s'; did you mean '%s'?", *name,
                   suggestion.best);
        else
            report("warning: --best-effort: unknown feature '%s'; a refusal names its feature",
                   *name);
    }
}

struct parsing {
    struct invocation *invocation;
    const struct usage *usage;
    void *context;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    const struct parsing *parsing = context;
    struct invocation *invocation = parsing->invocation;
    if (id >= OPTION_KEYS)
        return policy_add_flag(&invocation->policy, (enum key)(id - OPTION_KEYS),
                               value ? value : "yes", error);
    if (id == OPTION_BEST_EFFORT)
        check_features(value);
    if (id == OPTION_EVENTS)
        invocation->events = value;
    else if (id == OPTION_BEST_EFFORT)
        best_effort_allow(&invocation->effort, value);
    else
        return parsing->usage->handler(parsing->context, id, value, error);
    return 0;
}

int invocation_parse(struct invocation *invocation, unsigned program, const struct usage *usage,
                     int argc, char **argv, void *context, struct error *error)
{
    VEC(struct option_spec) options = {0};
    for (int key = 0; key < KEY_COUNT; key++) {
        const struct key_spec *spec = &key_specs[key];
        if (spec->help != NULL && (program == FOR_CORDON || (spec->programs & program)))
            vec_push(&options,
                     (struct option_spec){OPTION_KEYS + key, key_flag((enum key)key, program),
                                          spec->value, spec->help, key == KEY_INCLUDE ? 'p' : 0});
    }
    for (const struct option_spec *own = usage->options; own != NULL && own->name != NULL; own++)
        vec_push(&options, *own);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        vec_push(&options, common[i]);

    struct usage whole = *usage;
    whole.options = options.items;
    whole.handler = on_option;
    int first =
        options_parse(&whole, argc, argv, &(struct parsing){invocation, usage, context}, error);
    free(options.items);
    if (first <= 0)
        return first;
    invocation->operands = argv + first;
    return 1;
}

int invocation_begin(const struct invocation *invocation, struct error *error)
{
    if (invocation->operands[0] == NULL)
        return fail(error, "no command given; see --help");
    if (events_open(invocation->events, error) < 0)
        return -1;
    events_note_link(invocation->operands[0]);
    return 0;
}

void invocation_forward(const struct invocation *invocation, unsigned program, struct strlist *argv)
{
    policy_forward(&invocation->policy, program, argv);
    if (invocation->effort.everything)
        strlist_add(argv, "--best-effort");
    vec_each (feature, &invocation->effort.features)
        strlist_adopt(argv, str_format("--best-effort=%s", *feature));
}

void invocation_free(struct invocation *invocation)
{
    policy_free(&invocation->policy);
    best_effort_free(&invocation->effort);
}
