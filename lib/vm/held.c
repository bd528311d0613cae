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

int held_serve(struct holder *holder, struct session *session, struct plan *plan,
               const struct shares *shares, const struct command *command, struct error *error)
{
    holder->terms = (struct terms){
        .plan = plan,
        .mode = (enum mode)plan_number(plan, KEY_MODE, MODE_DISCARD),
        .workspace = shares->workspace,
        .directory = command->directory,
        .user = command->user,
        .variables = &command->variables,
        .guards = &shares->guards,
    };
    holder->tier =
        (struct held_tier){.is_vm = true, .context = session, .watch = watch_vm, .attend = attend};
    holder->client = &session->client;
    holder->signals = &session->signals;
    struct copy copy = {
        .terms = &holder->terms,
        .own = &shares->own,
        /* Headers can make a layer larger than the disk, and so can an old guest's hard links. */
        .limit = 2 * session->spec->disk,
        .client = holder->client,
        .signals = holder->signals,
    };
    holder->copy = shares->workspace ? &copy : NULL;

    int result = holder->copy ? copy_open(&copy, error) : 0;
    if (result == 0)
        result = step_put(session, shares, command->user, error);
    copy.is_plain = session->is_plain;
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
