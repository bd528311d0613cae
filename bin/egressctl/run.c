/* `egressctl run`: a run whose command has a network namespace of its own, behind a gate. */

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/program.h"
#include "chain/walls.h"
#include "commands.h"
#include "gateway/namespace.h"
#include "ns/namespaces.h"
#include "run/pair.h"
#include "watchers.h"

struct gated_run {
    struct plan plan;
    bool wants_tap;
    struct run run;
    struct pair pair;
    struct gate gate;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    ((struct gated_run *)context)->wants_tap = true;
    return 0;
}

static const struct usage usage = {
    "run [OPTION]... [--] COMMAND [ARG]...",
    "Runs a command in a network namespace that leads only to the hosts allowed.",
    (const struct option_spec[]){{0, "tap", NULL, "make a TAP for a VMM, as for fcboot"}, {0}},
    on_option,
};

static int enter_namespaces(struct error *error)
{
    const struct identity identity = {geteuid(), getegid()};
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0)
        return namespaces_map(identity, error);
    error_set_errno(error, "cannot make a user and network namespace");
    namespaces_advise(error);
    return -1;
}

/*
 * Started by root, the links that follow need three capabilities: CAP_SETFCAP to map root into a
 * user namespace of their own, CAP_DAC_OVERRIDE to make a VMM's cgroup in a hierarchy whose top has
 * mode 0555, and CAP_SETPCAP to give up all three before the command. None reaches the network.
 */
static int give_up_privilege(char *const *command, struct error *error)
{
    if (geteuid() != 0 || !link_follows(command[0]))
        return privilege_drop(error);
    for (long bit = 0; prctl(PR_CAPBSET_READ, bit, 0L, 0L, 0L) >= 0; bit++) {
        if (bit != CAP_SETFCAP && bit != CAP_DAC_OVERRIDE && bit != CAP_SETPCAP &&
            prctl(PR_CAPBSET_DROP, bit, 0L, 0L, 0L) < 0)
            return fail_errno(error, "cannot empty the capability bounding set");
    }
    return privilege_forbid_gain(error);
}

static int provide_tap(struct gated_run *self, struct error *error)
{
    if (!self->wants_tap)
        return gate_offer_tap(&self->gate, error);
    AUTO_FREE char *tap = namespace_describe_tap();
    note_set(NOTE_TAP, tap);
    variable_set("CORDON_TAP", tap);
    return gate_add_tap(&self->gate, error);
}

static int keep(struct gated_run *self, struct error *error)
{
    struct keeper *keeper = &self->pair.keeper;
    gate_leave_front(&self->gate);
    if (enter_namespaces(error) < 0 || namespace_route(error) < 0 ||
        gate_listen(&self->gate, keeper, error) < 0 || provide_tap(self, error) < 0 ||
        pair_start_command(&self->pair, self->plan.command, false, give_up_privilege, error) < 0)
        return -1;
    const struct part part = gate_in_keeper(&self->gate);
    const int result = keeper_keep(keeper, &part, 1, error);
    AUTO_STRLIST struct strlist denials = {0};
    gate_finish(&self->gate, &denials);
    vec_each (denial, &denials)
        report("%s", *denial);
    return result;
}

static int supervise(struct gated_run *self, struct error *error)
{
    if (gate_open(&self->gate, &self->plan, error) < 0 ||
        (link_follows(self->plan.command[0]) && gate_offer_orders(&self->gate, error) < 0))
        return -1;
    link_hand_on(&self->plan, FOR_EGRESSCTL);
    struct watchers *watchers = watchers_offer(&self->gate, &self->pair.child.pid);
    const int role = pair_fork(&self->pair, &self->run, error);
    if (role < 0)
        return -1;
    if (role == 0) {
        if (keep(self, error) < 0)
            run_fail(&self->run, error);
        keeper_leave(&self->pair.keeper);
        _exit(0);
    }
    pair_stay_in_front(&self->pair, gate_in_front(&self->gate), watchers_part(watchers));
    watchers_finish(watchers);
    return 0;
}

int command_run(int argc, char **argv)
{
    /* Static, because the probe's thread may still be at work when this returns. */
    static struct gated_run self;
    struct error error;
    const int parsed =
        arguments_parse(&self.plan, FOR_EGRESSCTL, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || link_take_plan(&self.plan, &error) < 0 || link_begin(&self.plan, &error) < 0)
        return refuse(&error);
    run_init(&self.run);
    if (supervise(&self, &error) < 0)
        run_fail(&self.run, &error);
    gate_close(&self.gate);
    return run_conclude(&self.run, &self.pair.child);
}
