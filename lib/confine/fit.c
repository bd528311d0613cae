#include "confine/fit.h"

#include "confine/landlock.h"

int filter_read_policy(struct filter_options *options, const struct plan *plan, struct error *error)
{
    vec_each (rule, &plan->rules) {
        const bool allow = rule->key == KEY_SYSCALL_ALLOW;
        if ((allow || rule->key == KEY_SYSCALL_DENY) &&
            filter_options_set(options, rule->value, allow, error) < 0)
            return fail_at(rule, error);
    }
    options->on_violation = (enum on_violation)plan_number(plan, KEY_ON_VIOLATION, VIOLATION_ERRNO);
    return 0;
}

void filter_fit(struct filter_options *options, const struct surroundings *around)
{
    const bool exposed = around->with_llwrap && !around->in_view;
    unsigned sockets = options->sockets;
    if (around->network || around->own_network)
        sockets |= SOCKETS_TCP;
    if (around->own_network ||
        (around->network && (!around->with_llwrap || around->abi >= ABI_UDP || around->uses_udp)))
        sockets |= SOCKETS_UDP;
    /* listen(2) on an unbound TCP socket takes a port without asking Landlock. */
    if (around->own_network || !exposed || (sockets & SOCKETS_TCP) == 0 || around->binds_tcp)
        sockets |= SOCKETS_LISTEN;
    if (!exposed || around->abi >= ABI_UNIX || around->uses_unix)
        sockets |= SOCKETS_UNIX;
    if ((sockets & (SOCKETS_TCP | SOCKETS_UDP)) != 0 || around->in_view)
        sockets |= SOCKETS_ROUTE;
    options->sockets = sockets;
    /* Only after llwrap, which itself needs openat2. */
    options->no_truncate = exposed && around->after_llwrap && around->abi < ABI_TRUNCATE;
    options->no_ipc = exposed;
}
