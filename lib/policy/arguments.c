#include "policy/arguments.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/events.h"
#include "base/notes.h"
#include "base/program.h"
#include "base/suggest.h"
#include "base/units.h"

/* Above any program's own ids. A key's option has OPTION_KEYS plus the key. */
enum {
    OPTION_EVENTS = 1 << 16,
    OPTION_EVENTS_FD,
    OPTION_BEST_EFFORT,
    OPTION_KEYS
};

static const struct option_spec common[] = {
    {OPTION_EVENTS, "events", "FILE", "append events as JSON Lines"},
    {OPTION_EVENTS_FD, "events-fd", "N", "write them to a descriptor"},
    {OPTION_BEST_EFFORT, "best-effort", "[=FEATURE,...]",
     "warn of what cannot be enforced, and go on"},
    {0},
};

/* Whatever any program passes to best_effort_excuse, since each is given them all. */
static const char features[] =
    "audit,cpus,ebpf,events,file-size,fuel,guard,host-port,landlock,max-connections,max-sent,"
    "memory,names,namespaces,new-paths,on-violation,open-files,pids,proxy-env,publish,seccomp,"
    "siblings,tcp,timeout,udp,unix";

/* Only the first program of a chain warns. */
static void check_features(const char *list)
{
    AUTO_STRLIST struct strlist given = {0};
    strlist_add_split(&given, list, ',');
    vec_each (name, &given) {
        AUTO_FREE char *word = str_format("no-feature-%s", *name);
        if (str_list_has(features, ',', *name) || note_has(word))
            continue;
        note_mark(word);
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
    struct plan *plan;
    const struct usage *usage;
    void *context;
};

static int take_events_fd(struct plan *plan, const char *value, struct error *error)
{
    static char path[sizeof("/dev/fd/2147483647")];
    uint64_t fd;
    if (parse_number(value, 1, INT_MAX, &fd, error) < 0)
        return -1;
    const int flags = fcntl((int)fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fcntl((int)fd, F_GETFD) != 0)
        return fail(error, "descriptor %s is not open for writing", value);
    snprintf(path, sizeof(path), "/dev/fd/%d", (int)fd);
    plan->events = path;
    return 0;
}

static int on_option(void *context, int id, const char *value, struct error *error)
{
    const struct parsing *parsing = context;
    struct plan *plan = parsing->plan;
    if (id >= OPTION_KEYS)
        return policy_add_flag(plan, (enum key)(id - OPTION_KEYS), value ? value : "yes", error);
    if (id == OPTION_EVENTS_FD)
        return take_events_fd(plan, value, error);
    if (id == OPTION_BEST_EFFORT)
        check_features(value);
    if (id == OPTION_EVENTS)
        plan->events = value;
    else if (id == OPTION_BEST_EFFORT)
        best_effort_allow(&plan->effort, value);
    else
        return parsing->usage->handler(parsing->context, id, value, error);
    return 0;
}

int arguments_parse(struct plan *plan, unsigned programs, const struct usage *usage, int argc,
                    char **argv, void *context, struct error *error)
{
    VEC(struct option_spec) options = {0};
    for (int key = 0; key < KEY_COUNT; key++) {
        const struct key_spec *spec = &key_specs[key];
        if (spec->help != NULL && (spec->programs & programs))
            vec_push(&options,
                     (struct option_spec){OPTION_KEYS + key, key_flag((enum key)key, programs),
                                          spec->value ? spec->value : "[=yes|no]", spec->help,
                                          key == KEY_INCLUDE ? 'p' : 0});
    }
    for (const struct option_spec *own = usage->options; own != NULL && own->name != NULL; own++)
        vec_push(&options, *own);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        vec_push(&options, common[i]);

    struct usage whole = *usage;
    whole.options = options.items;
    whole.handler = on_option;
    int first = options_parse(&whole, argc, argv, &(struct parsing){plan, usage, context}, error);
    free(options.items);
    if (first <= 0)
        return first;
    plan->command = argv + first;
    best_effort_hand_on(&plan->effort);
    return 1;
}
