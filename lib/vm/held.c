#include "vm/held.h"

static void watch_vm(void *context, struct watch *watch)
{
    const struct session *session = context;
    watch_add(watch, session->vmm.console.fd, POLLIN);
}

static bool attend(void *context, const struct watch *watch)
{
    struct console *console = &((struct session *)context)->vmm.console;
    if (!watch_ready(watch, console->fd, POLLIN))
        return true;
    console_read(console);
    return !console_says_halted(console);
}

int held_serve(struct holder *holder, struct session *session, struct policy *policy,
               const struct shares *shares, const struct command *command, struct error *error)
{
    holder->terms = (struct terms){
        .policy = policy,
        .mode = (enum mode)policy_number(policy, KEY_MODE, MODE_DISCARD),
        .workspace = shares->workspace,
        .directory = command->directory,
        .user = command->user,
        .variables = &command->variables,
        .guards = &shares->guards,
    };
    holder->tier = (struct tier){true, session, watch_vm, attend};
    holder->client = &session->client;
    holder->signals = &session->signals;
    struct copy copy = {
        .terms = &holder->terms,
        .own = &shares->own,
        /* Headers, and hard links sent as copies, can make a layer larger than the disk. */
        .limit = 2 * session->spec->disk,
        .client = holder->client,
        .signals = holder->signals,
    };
    holder->copy = shares->workspace ? &copy : NULL;

    int result = holder->copy ? copy_open(&copy, error) : 0;
    if (result == 0)
        result = step_put(session, shares, command->user, error);
    if (result == 0)
        result = holder_serve(holder, error);
    if (holder->copy != NULL)
        copy_close(&copy);
    holder->copy = NULL;
    session->died |= holder->died;
    if (result == 0 || holder->insisted)
        session->fatal_signal = holder->signal;
    return result;
}
