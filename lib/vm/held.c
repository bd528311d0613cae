#include "vm/held.h"

#include "vm/fork.h"

static void watch_vm(void *context, struct watch *watch)
{
    const struct forking *forking = context;
    watch_add(watch, forking->session->vmm.console.fd, POLLIN);
}

static bool attend(void *context, const struct watch *watch)
{
    struct console *console = &((struct forking *)context)->session->vmm.console;
    if (!watch_ready(watch, console->fd, POLLIN))
        return true;
    console_read(console);
    return !console_says_halted(console);
}

static int save(void *context, const char *target, int asker, struct error *error)
{
    return forking_save(context, target, asker, error);
}

/* A fork's copy may have changes of commands that began at any time before. */
static int open_copy(struct holder *holder, const struct shares *shares, struct error *error)
{
    if (shares->ledger < 0)
        return copy_open(holder->copy, -1, error);
    holder->unapplied_since = 0;
    return copy_open(holder->copy, shares->ledger, error);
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
    struct forking forking = {session, holder, shares};
    holder->tier = (struct held_tier){
        .is_vm = true, .context = &forking, .watch = watch_vm, .attend = attend, .save = save};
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

    int result = holder->copy ? open_copy(holder, shares, error) : 0;
    if (forking_open(&forking, error) < 0 || result < 0 || step_ask_age(session, error) < 0 ||
        step_put(session, shares, command->user, error) < 0)
        result = -1;
    copy.is_plain = session->is_plain;
    if (result == 0)
        result = holder_serve(holder, error);
    if (holder->copy != NULL)
        copy_close(&copy);
    holder->copy = NULL;
    forking_close(&forking);
    session->died |= holder->died;
    if (result == 0 || holder->insisted)
        session->fatal_signal = holder->signal;
    return result;
}
