/* holdwrap: keeps a sandbox of the process tier, and runs in it the commands that join. */
#include <stdlib.h>

#include "base/path.h"
#include "base/program.h"
#include "changes/handover.h"
#include "hold/announce.h"
#include "hold/chain.h"
#include "hold/replica.h"
#include "ns/repository.h"
#include "policy/places.h"

enum {
    OPTION_CHANGES = KEY_COUNT
};

/* As much as cordon-changes takes. */
#define LARGEST_LAYER (UINT64_C(16) << 30)

static const struct option_spec option_specs[] = {
    HOLDER_OPTIONS,
    {KEY_TIMEOUT, "timeout", "TIME", "end each command after this long"},
    {KEY_KILL_AFTER, "kill-after", "TIME", "follow the time limit's SIGTERM with SIGKILL"},
    {KEY_PASS, "env", "NAME", "let a joiner pass a variable"},
    {OPTION_CHANGES, "changes", "FILE", "at the end, save the changes to a copy as an OCI layer"},
    {0},
};

struct holdwrap {
    struct invocation invocation;
    struct hold_options options;
    struct view view;
    struct run_directory place;
    struct copy copy;
    struct held_chain chain;
    struct holder holder;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct holdwrap *self = context;
    if (is_hold_option(id))
        return hold_option(&self->options, id, value, error);
    if (id != OPTION_CHANGES)
        return policy_add_flag(&self->invocation.policy, (enum key)id, value, error);
    self->holder.changes = value;
    return 0;
}

static const struct usage usage = {
    "--hold SOCKET [OPTION]... [--] nswrap ... AGENT",
    "Keep a sandbox for the commands that join it. cordon --hold assembles this line.",
    option_specs,
    on_option,
};

static int check_line(struct holdwrap *self, struct error *error)
{
    if (self->options.hold == NULL)
        return fail(error, "no socket given; name one with --hold");
    if (invocation_begin(&self->invocation, error) < 0)
        return -1;
    AUTO_FREE char *next = chain_next(self->invocation.operands[0]);
    if (next == NULL || !str_equal(path_base(next), "nswrap"))
        return fail(error, "nswrap must come next, since it keeps the socket from the sandbox");
    return 0;
}

static int settle_terms(struct holdwrap *self, struct error *error)
{
    struct policy *policy = &self->invocation.policy;
    struct view *view = &self->view;
    struct terms *terms = &self->holder.terms;
    *terms = (struct terms){
        .policy = policy,
        .mode = (enum mode)policy_number(policy, KEY_MODE, MODE_DIRECT),
        .directory = places_directory(policy, error),
        .grants = &view->grants,
        .guards = &view->guards,
    };
    if (terms->directory == NULL || grants_resolve(&view->grants, policy, error) < 0 ||
        guards_resolve(&view->guards, policy, error) < 0)
        return -1;
    /* A policy need not have one, unless it is to be copied. */
    terms->workspace = places_workspace(policy, error);
    if (terms->mode == MODE_DIRECT && self->holder.changes != NULL)
        return fail(error, "--changes needs a copy to compare; add --mode discard or --mode apply");
    if (terms->workspace != NULL && !grants_find(&view->grants, terms->workspace, ACCESS_READ))
        terms->workspace = NULL;
    if (terms->mode != MODE_DIRECT && terms->workspace == NULL)
        return fail(error, "there is no workspace to copy; name one with --workspace");
    view->copied = terms->mode == MODE_DIRECT ? NULL : terms->workspace;
    if (view->copied != NULL && repository_make_read_only(&view->grants, policy, error) < 0)
        return -1;
    view_plan_make(&view->grants, view->copied, &view->plan);
    return 0;
}

static int make_copy(struct holdwrap *self, struct error *error)
{
    self->copy = (struct copy){.terms = &self->holder.terms,
                               .limit = LARGEST_LAYER,
                               .client = &self->chain.client,
                               .signals = &self->chain.child,
                               .is_replica = true};
    self->holder.copy = &self->copy;
    if (copy_open(&self->copy, error) < 0 ||
        ((self->holder.terms.mode == MODE_APPLY || self->holder.changes != NULL) &&
         handover_check(self->holder.changes, error) < 0))
        return -1;
    AUTO_FREE char *path = replica_make(&self->holder.terms, &self->place, error);
    chain_setenv(HELD_COPY, path);
    return path ? 0 : -1;
}

static int hold(struct holdwrap *self, struct error *error)
{
    struct holder *holder = &self->holder;
    chain_setenv(HELD_COPY, NULL);
    if (holder_listen(holder, &self->options, &self->invocation.policy, error) < 0 ||
        settle_terms(self, error) < 0 || (self->view.copied && make_copy(self, error) < 0))
        return -1;
    chain_setenv(HELD_SOCKET, holder->listener.path);
    self->chain.view = &self->view;
    holder->tier = held_chain_tier(&self->chain);
    holder->client = &self->chain.client;
    holder->signals = &self->chain.child;
    int result = held_chain_start(&self->chain, self->invocation.operands, error);
    if (result == 0)
        result = holder_serve(holder, error);
    const int status = held_chain_end(&self->chain);
    /* Then a link of the chain has said why. */
    if (status == EXIT_REFUSED && (result == 0 || holder->died))
        return fail(error, "%s", "");
    if (holder->died && status > EXIT_SIGNAL_BASE)
        return fail(error, "the sandbox has ended: signal %d killed its agent",
                    status - EXIT_SIGNAL_BASE);
    return result;
}

int main(int argc, char **argv)
{
    static struct holdwrap self;
    struct error error;
    if (program_start("holdwrap", &error) < 0)
        return refuse(&error);
    int parsed = invocation_parse(&self.invocation, FOR_NSWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || check_line(&self, &error) < 0)
        return refuse(&error);

    enum outcome outcome = OUTCOME_EXIT;
    int status = 0;
    if (hold(&self, &error) < 0) {
        outcome = OUTCOME_FAILURE;
        status = *error.text ? refuse(&error) : EXIT_REFUSED;
    } else if (self.holder.signal != 0) {
        outcome = OUTCOME_SIGNAL;
        status = EXIT_SIGNAL_BASE + self.holder.signal;
    }
    if (self.holder.copy != NULL)
        copy_close(&self.copy);
    run_directory_remove(&self.place);
    struct event event = event_begin_end(outcome, status);
    event_end(&event);
    holder_close(&self.holder, status);
    return child_finish(&self.chain.child, status);
}
