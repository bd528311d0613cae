#include "vm/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/duties.h"
#include "chain/limits.h"
#include "chain/walls.h"
#include "changes/handover.h"
#include "channel/caller.h"
#include "vm/held.h"
#include "vm/inherit.h"
#include "vm/restore.h"
#include "vm/steps.h"
#include "vm/wall.h"
#include "vm/writeback.h"

struct vm_job {
    struct plan *plan;
    const char *changes;
    /* Its layer is a file for the guest's changes, or -1 if none are wanted. */
    struct handover handover;
    bool has_changes;
    struct writeback writeback;
    struct baseline baseline;
    /* NOTE_LIMITS_LINE, or -1. */
    int limits;
    /* Or NULL. */
    const struct follow_up *follow_up;
    struct vm_spec *spec;
    struct shares shares;
    /* From inherit_edits, or -1. */
    int edits;
    struct command command;
    struct session session;
    /* With --hold; otherwise its options are NULL. */
    struct holder holder;

    enum outcome outcome;
    int status;
};

static void describe_command(struct vm_job *run)
{
    struct plan *plan = run->plan;
    const struct rule *user = plan_last(plan, KEY_USER);
    const struct snapshot *snapshot = run->spec->snapshot;
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !terminal_in_background();
    run->command = (struct command){
        .argv = run->plan->command,
        .user = user                                 ? user->value
                : plan_number(plan, KEY_ROOT, false) ? "0"
                : snapshot                           ? snapshot->manifest.user
                                                     : NULL,
        .directory = run->shares.in_guest,
        .wants_terminal = plan_number(plan, KEY_TTY, interactive),
    };
    const char *here = run->shares.in_guest ? plan->places.directory : NULL;
    if (here != NULL && path_below(here, run->shares.in_guest))
        run->command.directory = here;
    strlist_add_all(&run->command.variables, plan->variables.items);
}

static int check_user(const struct vm_job *run, struct error *error)
{
    if (run->shares.ledger < 0)
        return 0;
    const char *owner = run->spec->snapshot->manifest.user;
    if (str_equal(run->command.user ?: "", owner ?: ""))
        return 0;
    return fail(error,
                "the workspace in the snapshot %s belongs to %s; leave out --user and --root",
                run->spec->snapshot->path, owner ?: "the image's user");
}

static int settle(struct vm_job *run, struct error *error)
{
    const struct plan *plan = run->plan;
    if (run->follow_up != NULL) {
        vec_each (path, &run->follow_up->own)
            strlist_add(&run->shares.own, *path);
        return 0;
    }
    /* A held VM can be saved, which takes a VMM of the holder's own. */
    const bool holds = run->holder.options != NULL;
    if ((plan_last(plan, KEY_SNAPSHOT) || plan_last(plan, KEY_POOL)
             ? restore_settle(run->spec, run->plan, !holds, error)
             : vm_spec_settle(run->spec, run->plan, error)) < 0)
        return -1;
    run->spec->goes_on = holds;
    return holds ? vm_spec_prepare_saving(run->spec, error) : 0;
}

bool vm_wants_changes(const struct plan *plan, const char *changes)
{
    return plan_number(plan, KEY_MODE, MODE_DISCARD) == MODE_APPLY || changes != NULL ||
           plan_last(plan, KEY_KEEP) != NULL;
}

static int prepare(struct vm_job *run, struct error *error)
{
    struct plan *plan = run->plan;
    uint64_t mode = plan_number(plan, KEY_MODE, MODE_DISCARD);
    if (mode == MODE_DIRECT) {
        error_set(error, "a VM works on a copy of the workspace; choose apply or discard");
        return fail_at(plan_last(plan, KEY_MODE), error);
    }
    duties_note(plan);
    handover_recover(plan);
    if ((vm_wants_changes(plan, run->changes) && handover_check(run->changes, error) < 0) ||
        settle(run, error) < 0 || shares_open(&run->shares, plan, run->spec, error) < 0)
        return -1;
    run->handover = (struct handover){
        .plan = plan,
        .workspace = run->shares.workspace,
        .own = &run->shares.own,
        .layer = -1,
        .changes = run->changes,
        .apply = mode == MODE_APPLY,
        .keeps = &plan->keeps,
        .baseline = &run->baseline,
    };
    describe_command(run);
    if (check_user(run, error) < 0)
        return -1;
    duties_meet(plan, FOR_FCBOOT);
    if (run->spec->tap.device == NULL)
        duties_meet_without_network(plan);
    return duties_check(error);
}

static void announce_boot(const struct session *session, uint64_t began)
{
    const struct vm_spec *spec = session->spec;
    const char *start = spec->snapshot ? "restore" : "cold";
    struct event event = event_begin("boot");
    event_string(&event, "vmm", spec->vmm.kind == VMM_QEMU ? "qemu" : "firecracker");
    event_bool(&event, "kvm", spec->vmm.accelerated);
    event_bool(&event, "network", spec->tap.device != NULL);
    event_number(&event, "ms", (int64_t)(now_ms() - began));
    event_string(&event, "start", session->vmm.pool >= 0 ? "pool" : start);
    event_bool(&event, "restored", spec->snapshot != NULL);
    event_end(&event);
}

struct time_limit vm_time_limit(const struct plan *plan)
{
    return (struct time_limit){.timeout = plan_number(plan, KEY_TIMEOUT, 0),
                               .kill_after =
                                   plan_number(plan, KEY_KILL_AFTER, DEFAULT_KILL_AFTER_MS)};
}

static int collect(struct vm_job *run, struct error *error)
{
    struct handover *handover = &run->handover;
    if (!handover_is_wanted(handover))
        return 0;
    const bool has_kept_limits = limits_ask(run->limits, LIMITS_END) && !run->session.timed_out;
    if (!has_kept_limits)
        handover->keeps = NULL;
    if (handover->apply && (run->status != 0 || !has_kept_limits))
        handover_drop(handover);
    if (!handover_is_wanted(handover))
        return 0;
    /* Headers can make a layer larger than the disk, and so can an old guest's hard links. */
    if (step_get(&run->session, handover->workspace, 2 * run->spec->disk, handover->layer, error) <
        0) {
        if (run->session.fatal_signal != 0)
            report("interrupted while the changes were fetched from the VM, so they are lost");
        return -1;
    }
    run->has_changes = true;
    return 0;
}

static bool has_shares(const struct vm_job *run)
{
    return run->shares.workspace != NULL || run->shares.read_only.count > 0;
}

/*
 * Call it before anything is read from the VM. A holder writes back after each command, and
 * a follow-up starts another VMM, so neither can stand behind the wall.
 */
static int confine_self(struct vm_job *run, struct error *error)
{
    struct handover *handover = &run->handover;
    if (run->holder.options != NULL)
        return vm_wall_drop_capabilities(error);
    if (handover_is_wanted(handover) &&
        ((handover->layer = spool_open(error)) < 0 ||
         writeback_start(&run->writeback, handover, &run->session, run->limits, error) < 0))
        return -1;
    if (run->follow_up != NULL)
        return 0;
    return vm_wall_raise(&run->session, has_shares(run) ? &run->shares : NULL, error);
}

/* The guest has its copies before the command starts, so the right to read them goes too. */
static int put_shares(struct vm_job *run, struct error *error)
{
    struct session *session = &run->session;
    const char *user = run->command.user;
    if ((has_shares(run) && step_ask_age(session, error) < 0) ||
        step_put(session, &run->shares, user, error) < 0 ||
        (run->edits >= 0 &&
         step_update(session, run->shares.workspace, user, run->edits, error) < 0))
        return -1;
    return has_shares(run) && run->follow_up == NULL ? vm_wall_raise(&run->session, NULL, error)
                                                     : 0;
}

static int write_back(struct vm_job *run, struct error *error)
{
    run->session.died = false;
    const int status = writeback_run(&run->writeback, &run->handover, error);
    /* cordon-changes has said why. */
    return status > 0 ? fail(error, "%s", "") : status;
}

/* Notes the versions of the host's files that the guest will have. A holder does that itself. */
static int look_at_workspace(struct vm_job *run, struct error *error)
{
    const struct shares *shares = &run->shares;
    if (run->holder.options != NULL || shares->workspace == NULL)
        return 0;
    if (shares->ledger >= 0)
        return run->edits = inherit_edits(shares, run->plan, &run->baseline, error);
    const bool may_apply = run->handover.apply || run->plan->keeps.count > 0;
    return may_apply ? baseline_take(&run->baseline, shares->workspace, error) : 0;
}

static int attend(struct vm_job *run, struct error *error)
{
    struct plan *plan = run->plan;
    struct session *session = &run->session;
    const struct time_limit limit =
        run->holder.options ? (struct time_limit){0} : vm_time_limit(plan);
    const uint64_t began = now_ms();
    if (session_open(session, run->spec, limit, error) < 0 || look_at_workspace(run, error) < 0 ||
        confine_self(run, error) < 0 || session_await_guest(session, error) < 0)
        return -1;
    announce_boot(session, began);
    if (step_setup(session, error) < 0)
        return -1;
    if (run->holder.options != NULL) {
        limits_ask(run->limits, LIMITS_LEAVE);
        return held_serve(&run->holder, session, plan, &run->shares, &run->command, error);
    }
    if (put_shares(run, error) < 0)
        return -1;

    run->status = step_run(session, &run->command, &run->outcome, error);
    if (run->status < 0)
        return -1;
    if (run->outcome == OUTCOME_OUT_OF_MEMORY)
        report("the command ran out of memory in the VM; --ram gives it more");
    const bool succeeded = run->status == 0 && !session->timed_out;
    if (succeeded && run->follow_up != NULL && step_settle(session, true, error) < 0)
        return -1;
    return collect(run, error);
}

static void add_usage(struct event *event, const struct cgroup_usage *usage)
{
    if (usage->peak_bytes >= 0) {
        event_number(event, "peak_memory", usage->peak_bytes);
        event_string(event, "peak_of", "tree");
    }
    if (usage->user_us >= 0 && usage->system_us >= 0)
        event_number(event, "cpu_us", usage->user_us + usage->system_us);
}

static void conclude(struct vm_job *run, const struct error *failure)
{
    const struct session *session = &run->session;
    if (failure != NULL)
        session_report(session, failure);

    if (session->fatal_signal != 0) {
        run->outcome = OUTCOME_SIGNAL;
        run->status = EXIT_SIGNAL_BASE + session->fatal_signal;
    } else if (session->timed_out) {
        run->outcome = OUTCOME_TIME_LIMIT;
        run->status = EXIT_TIME_LIMIT;
    } else if (failure != NULL) {
        run->outcome = OUTCOME_FAILURE;
        run->status = EXIT_REFUSED;
    }
    struct event event = event_begin_end(run->outcome, run->status);
    if (session->vmm.has_usage)
        add_usage(&event, &session->vmm.usage);
    event_end(&event);
}

static int proceed(struct vm_job *run, struct error *error)
{
    memset(&run->session, 0, sizeof(run->session));
    run->status = run->follow_up->proceed(run->follow_up->context, &run->session, error);
    return run->status < 0 ? -1 : 0;
}

static int perform(struct plan *plan, const char *changes, const struct follow_up *follow_up,
                   const struct hold_options *hold)
{
    struct vm_spec spec = VM_SPEC_EMPTY;
    AUTO_FREE struct vm_job *run = mem_alloc(sizeof(*run));
    run->plan = plan;
    run->changes = run->holder.changes = changes;
    run->follow_up = follow_up;
    run->spec = follow_up ? follow_up->spec : &spec;
    run->shares = SHARES_NONE;
    run->handover.layer = run->edits = -1;
    run->limits = note_take_fd(NOTE_LIMITS_LINE);

    struct error error;
    int result = hold ? holder_listen(&run->holder, hold, plan, &error) : 0;
    /* Only a holder gives a gate orders, and this process reads what a guest sends. */
    cleanup_close(&(int){note_take_fd(NOTE_ORDERS_TO_GATE)});
    if (result == 0)
        result = prepare(run, &error);
    if (result == 0 && (follow_up == NULL || plan->command[0] != NULL)) {
        result = attend(run, &error);
        session_close(&run->session);
    }
    if (result == 0 && run->has_changes)
        result = write_back(run, &error);
    writeback_close(&run->writeback);
    if (result == 0 && follow_up != NULL && run->status == 0 && !run->session.timed_out)
        result = proceed(run, &error);
    conclude(run, result < 0 ? &error : NULL);
    holder_close(&run->holder, run->status);

    cleanup_close(&run->handover.layer);
    cleanup_close(&run->edits);
    baseline_close(&run->baseline);
    strlist_free(&run->command.variables);
    shares_free(&run->shares);
    vm_spec_free(&spec);
    return child_finish(&run->session.signals, run->status);
}

int vm_run(struct plan *plan, const char *changes, const struct hold_options *hold)
{
    return perform(plan, changes, NULL, hold->hold ? hold : NULL);
}

int vm_run_before(struct plan *plan, const char *changes, const struct follow_up *follow_up)
{
    return perform(plan, changes, follow_up, NULL);
}
