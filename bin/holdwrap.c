/* holdwrap: keeps a sandbox of the process tier, and runs in it the commands that join. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/deputy.h"
#include "base/file.h"
#include "base/packet.h"
#include "base/program.h"
#include "chain/duties.h"
#include "chain/limits.h"
#include "chain/walls.h"
#include "changes/handover.h"
#include "channel/request.h"
#include "hold/chain.h"
#include "hold/replica.h"
#include "hold/wall.h"
#include "policy/arguments.h"
#include "workspace/resolver.h"

enum {
    OPTION_CHANGES
};

#define NEEDS_NSWRAP "nswrap must come next, since it keeps the socket from the sandbox"

/* As much as cordon-changes takes. */
#define LARGEST_LAYER (UINT64_C(16) << 30)

static const struct option_spec option_specs[] = {
    HOLDER_OPTIONS,
    {OPTION_CHANGES, "changes", "FILE", "at the end, save the changes to a copy as an OCI layer"},
    {0},
};

struct holdwrap {
    struct plan plan;
    struct hold_options options;
    struct guards guards;
    struct run_directory place;
    struct copy copy;
    struct held_chain chain;
    struct holder holder;
    /* Removes the copy and the socket, which the confined holder may not. */
    struct deputy remover;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct holdwrap *self = context;
    if (is_hold_option(id))
        return hold_option(&self->options, id, value, error);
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
    if (link_take_plan(&self->plan, error) < 0 || link_begin(&self->plan, error) < 0)
        return -1;
    AUTO_FREE char *next = link_find(self->plan.command[0]);
    return next ? 0 : fail(error, "%s", NEEDS_NSWRAP);
}

/* These are for each command, and not for the agent that collects the changes. */
static void take_limits(struct holdwrap *self)
{
    const struct plan *plan = &self->plan;
    struct text *limits = &self->holder.terms.limits;
    limits_defer(RLIMIT_FSIZE, plan_number(plan, KEY_FILE_SIZE, UINT64_MAX));
    limits_defer(RLIMIT_NOFILE, plan_number(plan, KEY_OPEN_FILES, UINT64_MAX));
    const uint64_t file_size = limits_take(RLIMIT_FSIZE), open_files = limits_take(RLIMIT_NOFILE);
    if (file_size != UINT64_MAX || open_files != UINT64_MAX) {
        request_add_number(limits, "file-size", file_size);
        request_add_number(limits, "open-files", open_files);
    }
    static const enum key keys[] = {KEY_TIMEOUT, KEY_KILL_AFTER, KEY_FILE_SIZE, KEY_OPEN_FILES,
                                    KEY_PASS,    KEY_SET,        KEY_KEEP};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        duties_meet_key(plan, keys[i]);
}

static int settle_terms(struct holdwrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    struct terms *terms = &self->holder.terms;
    if (resolve_plan(plan, &(struct resolving){.makes_view = true, .is_dry = true}, error) < 0)
        return -1;
    /* A policy need not have a workspace, unless it is to be copied. */
    (void)!resolve_workspace(plan, error);
    handover_recover(plan);
    const char *workspace = plan->places.workspace;
    *terms = (struct terms){
        .plan = plan,
        .mode = (enum mode)plan_number(plan, KEY_MODE, MODE_DIRECT),
        .workspace =
            workspace && grants_find(&plan->grants, workspace, ACCESS_READ) ? workspace : NULL,
        .directory = plan->places.directory,
        .grants = &plan->grants,
        .guards = &self->guards,
    };
    take_limits(self);
    if (terms->mode == MODE_DIRECT && handover_check_direct(plan, self->holder.changes, error) < 0)
        return -1;
    if (terms->mode != MODE_DIRECT && terms->workspace == NULL)
        return fail(error, "there is no workspace to copy; name one with --workspace");
    return guards_open(&self->guards, plan, error);
}

static int make_copy(struct holdwrap *self, struct error *error)
{
    self->copy = (struct copy){.terms = &self->holder.terms,
                               .limit = LARGEST_LAYER,
                               .client = &self->chain.client,
                               .signals = &self->chain.child,
                               .is_replica = true};
    self->holder.copy = &self->copy;
    if (copy_open(&self->copy, -1, error) < 0 ||
        ((self->holder.terms.mode == MODE_APPLY || self->holder.changes != NULL) &&
         handover_check(self->holder.changes, error) < 0))
        return -1;
    AUTO_TEXT struct text records = {0};
    AUTO_FREE char *path = replica_make(&self->holder.terms, &self->place, &records, error);
    note_set(NOTE_COPY, path);
    return path ? copy_describe_replica(&self->copy, &records, error) : -1;
}

static int remove_files(void *context, struct error *error)
{
    (void)error;
    struct holdwrap *self = context;
    struct error ignored;
    if (self->place.path != NULL)
        tree_remove(AT_FDCWD, self->place.path, &ignored);
    listener_remove(&self->holder.listener);
    return 0;
}

static int confine_self(struct holdwrap *self, struct error *error)
{
    const struct deputy_task task = {
        .act = remove_files, .context = self, .only_fd = self->holder.listener.directory};
    if (deputy_start(&self->remover, task, error) < 0)
        return -1;
    return holder_confine(&self->holder, &self->plan.effort, error);
}

/* Unless a gate stands in front, any gate is nswrap's. */
static int start_chain(struct holdwrap *self, struct error *error)
{
    int ends[2] = {self->holder.gate, -1};
    struct error ignored;
    if (self->holder.gate < 0 && packet_pair(ends, false, &ignored) == 0)
        self->holder.gate = ends[0];
    note_set_fd(NOTE_ORDERS_FROM_HOLDER, ends[1]);
    const int result = held_chain_start(&self->chain, self->plan.command, error);
    AUTO_CLOSE int given = note_take_fd(NOTE_ORDERS_FROM_HOLDER);
    AUTO_CLOSE int questions = note_take_fd(NOTE_QUESTIONS);
    return result;
}

static int hold(struct holdwrap *self, struct error *error)
{
    struct holder *holder = &self->holder;
    const int limits = note_take_fd(NOTE_LIMITS_LINE);
    if (holder_listen(holder, &self->options, &self->plan, error) < 0 ||
        settle_terms(self, error) < 0 || (self->plan.copied && make_copy(self, error) < 0))
        return -1;
    note_set(NOTE_HIDE, holder->listener.path);
    duty_note(NOTE_HIDE, NEEDS_NSWRAP);
    holder->tier = held_chain_tier(&self->chain);
    holder->client = &self->chain.client;
    holder->signals = &self->chain.child;
    int result = start_chain(self, error);
    limits_ask(limits, LIMITS_LEAVE);
    if (result == 0)
        result = confine_self(self, error);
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
    int parsed = arguments_parse(&self.plan, FOR_PROCESS, &usage, argc, argv, &self, &error);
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
    if (self.remover.pid == 0)
        run_directory_remove(&self.place);
    else if (deputy_ask(&self.remover, &error) < 0)
        report("warning: %s", error.text);
    deputy_dismiss(&self.remover);
    struct event event = event_begin_end(outcome, status);
    event_end(&event);
    holder_close(&self.holder, status);
    return child_finish(&self.chain.child, status);
}
