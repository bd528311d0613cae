/* --explain, --summary, --trace and --learn, whose work is for two programs in libexec. */
#include <fcntl.h>

#include "base/program.h"
#include "base/tool.h"
#include "chain/walls.h"
#include "launch.h"

enum {
    /* Out of the way of the descriptors that the links before scwrap open for themselves. */
    FIRST_TRACER = 40
};

static int begin(const struct launch *launch, const char *name, unsigned programs,
                 struct strlist *argv, struct error *error)
{
    char *path = program_find(name, error);
    if (path == NULL)
        return -1;
    const bool first = argv->count == 0;
    strlist_adopt(argv, path);
    if (first && launch->plan.events != NULL)
        strlist_adopt(argv, str_format("--events=%s", launch->plan.events));
    add_policy(launch, FOR_ALL, (programs & FOR_WASIWRAP) == 0, argv);
    return 0;
}

int insight_explain(const struct launch *launch, unsigned programs, struct strlist *argv,
                    struct error *error)
{
    if (launch->trace || launch->learn != NULL)
        return fail(error, "--explain and --summary run no command, so there is none to trace");
    if (begin(launch, "cordon-explain", programs, argv, error) < 0)
        return -1;
    if ((programs & FOR_SCWRAP) == 0)
        strlist_add(argv, programs & FOR_WASIWRAP ? "--tier=wasi" : "--tier=vm");
    if (launch->json)
        strlist_add(argv, "--json");
    if (launch->summary)
        strlist_add(argv, "--summary");
    if (launch->access != NULL)
        strlist_adopt(argv, str_format("--access=%s", launch->access));
    strlist_add_all(argv, launch->scwrap_options.items);
    strlist_add(argv, "--");
    strlist_add_all(argv, launch->subjects.items);
    return 0;
}

/*
 * With no network a lookup fails before the name is sent anywhere. A gate that allows nothing hears
 * it. But a gate opens IP sockets and acts on its own keys, so it is added only where the command
 * has a loopback anyway, and the policy has no such key.
 */
bool insight_wants_gate(const struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    if (!launch->trace || note_has(NOTE_GATE) ||
        !plan_number(plan, KEY_LOOPBACK, gets_default(plan)) ||
        best_effort_allows(&launch->plan.effort, "namespaces"))
        return false;
    vec_each (rule, &plan->rules) {
        if (key_specs[rule->key].programs == FOR_EGRESSCTL)
            return false;
    }
    struct error unusable;
    return tool_try((char *[]){"nswrap", "--policy=base", "--gate", "--upstream-proxy=none",
                               "/bin/sh", "-c", "", NULL},
                    (char *[]){NULL}, &unusable) == 0;
}

int insight_trace(struct launch *launch, unsigned programs, struct strlist *argv,
                  struct error *error)
{
    if ((programs & FOR_WASIWRAP) != 0)
        return fail(error, "--trace and --learn cannot see into a component; --summary says what "
                           "it is given");
    if ((programs & FOR_SCWRAP) == 0 && (launch->learn != NULL || !(programs & FOR_EGRESSCTL)))
        return fail(error, "%s",
                    launch->learn ? "--learn cannot see into a VM; --trace --audit lists its hosts"
                                  : "--trace sees only a VM's hosts, and this one has no network");
    if (begin(launch, "cordon-trace", programs, argv, error) < 0)
        return -1;
    if (launch->trace)
        strlist_add(argv, "--trace");
    if (launch->learn != NULL)
        strlist_adopt(argv, str_format("--learn=%s", launch->learn));
    if ((programs & FOR_SCWRAP) == 0)
        return 0;
    int fd = FIRST_TRACER;
    while (fcntl(fd, F_GETFD) >= 0)
        fd++;
    strlist_adopt(argv, str_format("--tracer=%d", fd));
    strlist_adopt(&launch->llwrap_options, str_format("--keep-fd=%d", fd));
    strlist_adopt(&launch->scwrap_options, str_format("--tracer=%d", fd));
    return 0;
}
