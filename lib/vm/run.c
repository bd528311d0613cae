#include "vm/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "base/units.h"
#include "changes/clock.h"
#include "changes/handover.h"
#include "policy/environment.h"
#include "policy/places.h"
#include "vm/held.h"
#include "vm/restore.h"
#include "vm/steps.h"

enum {
    KILL_AFTER_MS = 2000
};

struct run {
    struct invocation *invocation;
    const char *changes;
    bool applies;
    /* Or NULL. */
    const struct sequel *sequel;
    struct vm_spec *spec;
    struct shares shares;
    struct command command;
    struct session session;
    /* With --hold; otherwise its options are NULL. */
    struct holder holder;

    uint64_t since;
    /* The guest's changes, or -1. */
    int layer;
    enum outcome outcome;
    int status;
};

static int describe_command(struct run *run, struct error *error)
{
    struct policy *policy = &run->invocation->policy;
    const struct rule *user = policy_last(policy, KEY_USER);
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !terminal_in_background();
    run->command = (struct command){
        .argv = run->invocation->operands,
        .user = user ? user->value : NULL,
        .directory = run->shares.workspace,
        .wants_terminal = policy_number(policy, KEY_TTY, interactive),
    };
    const char *here = run->shares.workspace ? places_directory(policy, error) : NULL;
    if (here != NULL && path_below(here, run->shares.workspace))
        run->command.directory = here;
    return environment_build(policy, true, &run->command.variables, error);
}

static int settle(struct run *run, struct error *error)
{
    const struct policy *policy = &run->invocation->policy;
    if (run->sequel != NULL) {
        vec_each (path, &run->sequel->own)
            strlist_add(&run->shares.own, *path);
        return 0;
    }
    const bool restores = policy_last(policy, KEY_SNAPSHOT) || policy_last(policy, KEY_POOL);
    return (restores ? restore_settle : vm_spec_settle)(run->spec, run->invocation, error);
}

static int plan(struct run *run, struct error *error)
{
    struct policy *policy = &run->invocation->policy;
    uint64_t mode = policy_number(policy, KEY_MODE, MODE_DISCARD);
    if (mode == MODE_DIRECT) {
        error_set(error, "a VM works on a copy of the workspace; choose apply or discard");
        return fail_at(policy_last(policy, KEY_MODE), error);
    }
    run->applies = mode == MODE_APPLY;
    bool wants_changes = run->applies || run->changes != NULL;
    if ((wants_changes && handover_check(run->changes, error) < 0) || settle(run, error) < 0 ||
        shares_resolve(&run->shares, policy, run->spec, wants_changes, error) < 0)
        return -1;
    return describe_command(run, error);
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

struct time_limit vm_time_limit(const struct policy *policy)
{
    return (struct time_limit){policy_number(policy, KEY_TIMEOUT, 0),
                               policy_number(policy, KEY_KILL_AFTER, KILL_AFTER_MS)};
}

static int attend(struct run *run, struct error *error)
{
    struct policy *policy = &run->invocation->policy;
    struct session *session = &run->session;
    const struct time_limit limit =
        run->holder.options ? (struct time_limit){0} : vm_time_limit(policy);
    const uint64_t began = now_ms();
    if (session_open(session, run->spec, limit, error) < 0)
        return -1;
    if (run->applies || run->changes != NULL)
        run->since = changes_clock();
    if (session_await_guest(session, error) < 0)
        return -1;
    announce_boot(session, began);
    if (step_setup(session, run->spec, error) < 0)
        return -1;
    if (run->holder.options != NULL)
        return held_serve(&run->holder, session, policy, &run->shares, &run->command, error);
    if (step_put(session, &run->shares, run->command.user, error) < 0)
        return -1;

    run->status = step_run(session, &run->command, &run->outcome, error);
    if (run->status < 0)
        return -1;
    if (run->outcome == OUTCOME_OUT_OF_MEMORY)
        report("the command ran out of memory in the VM; --ram gives it more");
    const bool succeeded = run->status == 0 && !session->timed_out;
    if (succeeded && run->sequel != NULL && step_settle(session, true, error) < 0)
        return -1;
    run->applies &= succeeded;
    if (!run->applies && run->changes == NULL)
        return 0;
    /* Headers, and hard links sent as copies, can make a layer larger than the disk. */
    run->layer = step_get(session, run->shares.workspace, 2 * run->spec->disk, error);
    return run->layer < 0 ? -1 : 0;
}

static int hand_over_changes(const struct run *run, struct error *error)
{
    AUTO_STRLIST struct strlist words = {0};
    handover_words(&(struct handover){&run->invocation->policy, run->shares.workspace,
                                      &run->shares.own, run->since, run->changes, run->applies},
                   &words);
    int status = tool_run(&words, run->layer, error);
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "signal %d ended cordon-changes", status - EXIT_SIGNAL_BASE);
    return status > 0 ? fail(error, "%s", "") : status;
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

static void conclude(struct run *run, const struct error *failure)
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

static int proceed(struct run *run, struct error *error)
{
    memset(&run->session, 0, sizeof(run->session));
    run->status = run->sequel->proceed(run->sequel->context, &run->session, error);
    return run->status < 0 ? -1 : 0;
}

static int perform(struct invocation *invocation, const char *changes, const struct sequel *sequel,
                   const struct hold_options *hold)
{
    struct vm_spec spec = VM_SPEC_EMPTY;
    AUTO_FREE struct run *run = mem_alloc(sizeof(*run));
    run->invocation = invocation;
    run->changes = run->holder.changes = changes;
    run->sequel = sequel;
    run->spec = sequel ? sequel->spec : &spec;
    run->layer = -1;

    struct error error;
    int result = hold ? holder_listen(&run->holder, hold, &invocation->policy, &error) : 0;
    if (result == 0)
        result = plan(run, &error);
    if (result == 0 && (sequel == NULL || invocation->operands[0] != NULL)) {
        result = attend(run, &error);
        session_close(&run->session);
    }
    if (result == 0 && run->layer >= 0) {
        run->session.died = false;
        result = hand_over_changes(run, &error);
    }
    if (result == 0 && sequel != NULL && run->status == 0 && !run->session.timed_out)
        result = proceed(run, &error);
    conclude(run, result < 0 ? &error : NULL);
    holder_close(&run->holder, run->status);

    cleanup_close(&run->layer);
    strlist_free(&run->command.variables);
    shares_free(&run->shares);
    vm_spec_free(&spec);
    return child_finish(&run->session.signals, run->status);
}

int vm_run(struct invocation *invocation, const char *changes, const struct hold_options *hold)
{
    return perform(invocation, changes, NULL, hold->hold ? hold : NULL);
}

int vm_run_before(struct invocation *invocation, const char *changes, const struct sequel *sequel)
{
    return perform(invocation, changes, sequel, NULL);
}
