/* What --hold adds to a chain, and --join, which needs none. */
#include <stdlib.h>

#include "base/notes.h"
#include "base/program.h"
#include "base/text.h"
#include "chain/exec.h"
#include "hold/join.h"
#include "launch.h"
#include "workspace/resolver.h"

/* A joiner with --otel runs itself again under otelwrap, and then must not a third time. */
#define UNDER_OTELWRAP "join-span"

static int check_own_options(const struct launch *launch, struct error *error)
{
    const char *role = launch->hold.hold ? "hold" : "join";
    if (launch->llwrap_options.count + launch->scwrap_options.count > 0)
        return fail(error, "--keep-fd and --no-exec cannot go with --%s", role);
    if (launch->trace || launch->learn || launch->access || insight_only_asks(launch))
        return fail(error, "--trace, --learn, --explain and --summary cannot go with --%s", role);
    return 0;
}

int hold_prepare(struct launch *launch, struct error *error)
{
    if (check_own_options(launch, error) < 0)
        return -1;
    if (asks_for_vm(&launch->plan))
        return 0;
    AUTO_FREE char *found = program_find("cordon-agent", error);
    if (found == NULL)
        return -1;
    AUTO_FREE char *agent = realpath(found, NULL);
    if (agent == NULL)
        return fail_errno(error, "cannot resolve %s", found);
    strlist_add(&launch->command, agent);
    return policy_add_flag(&launch->plan, KEY_ROX, agent, error);
}

void hold_add_options(const struct launch *launch, struct strlist *argv)
{
    strlist_add(argv, "--hold");
    strlist_add(argv, launch->hold.hold);
    if (launch->hold.ready_fd != 0)
        strlist_adopt(argv, str_format("--ready-fd=%d", (int)launch->hold.ready_fd));
}

int join(struct launch *launch, bool prints, char *const *arguments)
{
    struct error error;
    if (prints)
        error_set(&error, "--join makes no chain for --print to show");
    if (prints || check_own_options(launch, &error) < 0)
        return refuse(&error);
    if (!launch->otel || note_has(UNDER_OTELWRAP))
        return resolve_order(&launch->plan, &error) < 0
                   ? refuse(&error)
                   : join_run(&launch->hold, &launch->plan, launch->command.items, launch->changes);
    AUTO_STRLIST struct strlist argv = {0};
    if (add_otelwrap(launch, &argv, &error) < 0)
        return refuse(&error);
    note_mark(UNDER_OTELWRAP);
    strlist_add(&argv, "cordon");
    strlist_add_all(&argv, arguments);
    return exec_command(argv.items);
}
