/* What --hold adds to a chain, and --join, which needs none. */
#include <stdlib.h>

#include "base/chain.h"
#include "base/exec.h"
#include "base/program.h"
#include "base/text.h"
#include "hold/join.h"
#include "launch.h"

/* A joiner with --otel runs itself again under otelwrap, and then must not a third time. */
#define UNDER_OTELWRAP "join-span"

static void add_option(struct strlist *argv, const char *name, const char *value)
{
    strlist_adopt(argv, str_format("--%s", name));
    strlist_add(argv, value);
}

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
    if (asks_for_vm(&launch->invocation.policy))
        return 0;
    AUTO_FREE char *found = chain_find("cordon-agent", error);
    if (found == NULL)
        return -1;
    AUTO_FREE char *agent = realpath(found, NULL);
    if (agent == NULL)
        return fail_errno(error, "cannot resolve %s", found);
    strlist_add(&launch->command, agent);
    return policy_add_flag(&launch->invocation.policy, KEY_ROX, agent, error);
}

void hold_add_options(const struct launch *launch, const char *link, struct strlist *argv)
{
    const bool is_holdwrap = str_equal(link, "holdwrap");
    if (str_equal(link, "cgwrap"))
        strlist_add(argv, "--no-timeout");
    if (!is_holdwrap && !str_equal(link, "fcboot"))
        return;
    add_option(argv, "hold", launch->hold.hold);
    if (launch->hold.ready_fd != 0)
        strlist_adopt(argv, str_format("--ready-fd=%d", (int)launch->hold.ready_fd));
    if (launch->changes != NULL)
        add_option(argv, "changes", launch->changes);
    vec_each (argument, &launch->invocation.policy.arguments) {
        const enum key key = argument->key;
        if (is_holdwrap && (key == KEY_TIMEOUT || key == KEY_KILL_AFTER || key == KEY_PASS))
            add_option(argv, key_flag(key, FOR_CORDON), argument->value);
    }
}

int join(struct launch *launch, bool prints, char *const *arguments)
{
    struct error error;
    if (prints)
        error_set(&error, "--join makes no chain for --print to show");
    if (prints || check_own_options(launch, &error) < 0)
        return refuse(&error);
    if (!launch->otel || chain_has(UNDER_OTELWRAP))
        return join_run(&launch->hold, &launch->invocation, launch->command.items, launch->changes);
    AUTO_STRLIST struct strlist argv = {0};
    if (add_otelwrap(launch, &argv, &error) < 0)
        return refuse(&error);
    chain_announce(UNDER_OTELWRAP);
    strlist_add(&argv, "cordon");
    strlist_add_all(&argv, arguments);
    return exec_command(argv.items);
}
