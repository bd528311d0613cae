/* `egressctl run`, and its front process. */
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "base/units.h"
#include "cgroup/tree.h"
#include "run.h"

enum {
    KILL_ROUND_MS = 10,
    KILL_PATIENCE_MS = 10000
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    ((struct run *)context)->tap = true;
    return 0;
}

static const struct usage usage = {
    "run [OPTION]... [--] COMMAND [ARG]...",
    "Runs a command in a network namespace that leads only to the hosts allowed.",
    (const struct option_spec[]){{0, "tap", NULL, "make a TAP for a VMM, as for fcboot"}, {0}},
    on_option,
};

void kill_descendants(struct child *child)
{
    for (const uint64_t start = now_ms();
         !tree_is_empty() && now_ms() - start < KILL_PATIENCE_MS;) {
        tree_signal(SIGKILL);
        poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, KILL_ROUND_MS);
        child_step(child);
    }
}

static int check_request(struct run *run, struct error *error)
{
    struct invocation *invocation = &run->request.invocation;
    struct net_settings *settings = &run->request.settings;
    vec_each (rule, &settings->rules) {
        if (!rule->host.udp)
            continue;
        error_set(error, "%s: the gateway carries only TCP, so `%s` allows nothing", rule->origin,
                  rule->text);
        if (best_effort_excuse(&invocation->effort, "udp", error) < 0)
            return -1;
    }
    run->tap |= str_list_has("fcboot,fcsnap", ',', path_base(invocation->operands[0]));
    const struct rule *proxy = policy_last(&invocation->policy, KEY_UPSTREAM_PROXY);
    return proxy_configure(&settings->proxy, proxy ? proxy->value : NULL, error);
}

struct front {
    /* A socket to the keeper, and a pidfd. */
    int keeper;
    int gateway;
    pid_t gateway_pid;
    /* A shell can leave this process children of its own, which are not ours to kill. */
    bool adopts;
};

static int start_processes(struct run *run, struct front *front, struct error *error)
{
    int lifeline[2];
    int control[2];
    front->adopts = tree_is_empty();
    if (child_prepare(&run->child, error) < 0)
        return -1;
    if ((front->adopts && prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, lifeline) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) < 0 ||
        (run->child.pid = fork()) < 0)
        return fail_errno(error, "cannot start a process");
    if (run->child.pid == 0) {
        close(lifeline[0]);
        close(control[1]);
        _exit(keeper_main(run, lifeline[1], control[0]));
    }
    close(lifeline[1]);
    close(control[0]);
    front->keeper = lifeline[0];
    front->gateway_pid = fork();
    if (front->gateway_pid == 0)
        _exit(gateway_main(run, control[1]));
    if (front->gateway_pid < 0)
        return fail_errno(error, "cannot start the gateway");
    close(control[1]);
    front->gateway = (int)syscall(SYS_pidfd_open, front->gateway_pid, 0);
    return 0;
}

/* Returns how the command ended, as the keeper said, or -1 if that never did. */
static int supervise(struct run *run, int keeper, struct guard *guard)
{
    int outcome = -1;
    while (keeper >= 0 || !run->child.ended) {
        struct pollfd watched[] = {
            {.fd = keeper, .events = POLLIN},
            {.fd = run->child.signals, .events = POLLIN},
            {.fd = guard_fd(guard), .events = POLLIN},
        };
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents != 0) {
            struct message message = message_receive(keeper, NULL);
            /* child_step forwards nothing from `parent`: the command has its own copy of that. */
            if (message.kind == MESSAGE_STARTED)
                run->child.parent = message.number;
            else if (message.kind == MESSAGE_ENDED)
                outcome = message.number;
            else
                keeper = -1;
        }
        if (watched[1].revents != 0)
            child_step(&run->child);
        if (watched[2].revents != 0)
            guard_step(guard);
    }
    return outcome;
}

static int conclude(const struct run *run, enum outcome outcome, int status)
{
    struct event event = event_begin_end(outcome, status);
    event_end(&event);
    return child_finish(&run->child, status);
}

int command_run(int argc, char **argv)
{
    /* Static, because the probe's thread may still be at work when this returns. */
    static struct run run;
    int status = request_parse(&run.request, &usage, ANY_NUMBER, argc, argv, &run);
    if (status != PROCEED)
        return status;

    struct error error;
    struct front front = {-1, -1};
    struct guard *guard = NULL;
    if (check_request(&run, &error) < 0)
        return conclude(&run, OUTCOME_FAILURE, refuse(&error));
    run.ebpf = run.tap && guard_possible();
    if (start_processes(&run, &front, &error) < 0 ||
        (run.ebpf && guard_start(&guard, &run, front.keeper, &error) < 0))
        return conclude(&run, OUTCOME_FAILURE, refuse(&error));

    int outcome = supervise(&run, front.keeper, guard);
    guard_finish(guard);
    if (syscall(SYS_pidfd_send_signal, front.gateway, SIGKILL, NULL, 0) == 0)
        waitpid(front.gateway_pid, NULL, 0);
    if (outcome >= 0 && WIFEXITED(run.child.wait_status))
        return conclude(&run, (enum outcome)outcome, WEXITSTATUS(run.child.wait_status));
    if (front.adopts)
        kill_descendants(&run.child);
    report("stopped the command: its keeper process was killed");
    return conclude(&run, OUTCOME_FAILURE, EXIT_REFUSED);
}
