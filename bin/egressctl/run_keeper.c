/* The keeper process of `egressctl run`. */
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/exec.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "cgroup/tree.h"
#include "net/dns.h"
#include "net/gateway.h"
#include "net/hook.h"
#include "net/namespace.h"
#include "ns/namespaces.h"
#include "run.h"

enum {
    MOST_DENIALS = 10,
    /* A pass misses what is forked meanwhile, but a stopped process forks no more. */
    FREEZE_PASSES = 3,
    /* Longer than the gateway takes to deliver what is left. */
    GATEWAY_PATIENCE_MS = 12000,
};

struct keeper {
    struct run *run;
    /* Sockets; -1 once closed. */
    int front;
    int gateway;
    pid_t front_pid;
    /* By an outer link. */
    bool denials_are_listed;
    struct strlist denials;
    bool frozen;
    /* Why the command must die, or NULL. */
    char *sentence;
};

static int hand_over(const struct keeper *keeper, struct endpoint endpoint, enum listener_role role)
{
    AUTO_CLOSE int fd = socket_listen(endpoint, role == LISTENER_DNS ? SOCK_DGRAM : SOCK_STREAM,
                                      role == LISTENER_HOST_PORT ? 0 : LISTEN_TRANSPARENT);
    /* A gateway that has gone is noticed when it fails to say that it is ready. */
    if (fd >= 0)
        message_send(keeper->gateway, MESSAGE_LISTENER, (int)role, fd);
    return fd < 0 ? -1 : 0;
}

static int make_listeners(const struct keeper *keeper, struct error *error)
{
    struct endpoint everywhere = {0, DNS_PORT};
    if (hand_over(keeper, everywhere, LISTENER_GATE) < 0) {
        everywhere.address = IP4(INADDR_ANY);
        if (errno != EAFNOSUPPORT || hand_over(keeper, everywhere, LISTENER_GATE) < 0)
            return fail_errno(error, "cannot listen for connections");
    }
    if (hand_over(keeper, everywhere, LISTENER_DNS) < 0)
        return fail_errno(error, "cannot listen for DNS");
    vec_each (port, &keeper->run->request.settings.host_ports) {
        if (hand_over(keeper, (struct endpoint){IP_LOOPBACK4, *port}, LISTENER_HOST_PORT) < 0)
            return fail_errno(error, "cannot take host-port %u", *port);
        hand_over(keeper, (struct endpoint){IP_LOOPBACK6, *port}, LISTENER_HOST_PORT);
    }
    message_send(keeper->gateway, MESSAGE_START, 0, -1);
    return 0;
}

static int enter_namespaces(struct error *error)
{
    const struct identity identity = {geteuid(), getegid()};
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0)
        return namespaces_map(identity, error);
    error_set_errno(error, "cannot make a user and network namespace");
    namespaces_advise(error);
    return -1;
}

/* Leaves the error empty if another process has already said what is wrong. */
static int make_network(const struct keeper *keeper, struct error *error)
{
    const struct run *run = keeper->run;
    if (enter_namespaces(error) < 0)
        return -1;
    int tap = run->tap ? namespace_make_tap(error) : 0;
    if (tap < 0 || namespace_route(tap, error) < 0 || make_listeners(keeper, error) < 0)
        return -1;
    *error->text = '\0';
    AUTO_CLOSE int program = -1;
    if (message_receive(keeper->gateway, NULL).kind != MESSAGE_READY ||
        (run->ebpf && message_receive(keeper->front, &program).kind != MESSAGE_FILTER))
        return -1;
    return program < 0 ? 0 : hook_attach(tap, program, -1, error);
}

/*
 * Started by root, the toolchain's programs need two capabilities, which they give up before their
 * command runs: CAP_SETFCAP to map root into a user namespace of their own, and CAP_DAC_OVERRIDE to
 * make a VMM's cgroup in a hierarchy whose top has mode 0555. Neither reaches the network.
 */
static int give_up_privilege(const char *command, struct error *error)
{
    AUTO_FREE char *tool = geteuid() == 0 ? chain_next(command) : NULL;
    if (tool == NULL || !str_list_has("holdwrap,nswrap,fcboot,fcsnap", ',', path_base(tool)))
        return privilege_drop(error);
    for (long bit = 0; prctl(PR_CAPBSET_READ, bit, 0L, 0L, 0L) >= 0; bit++) {
        if (bit != CAP_SETFCAP && bit != CAP_DAC_OVERRIDE &&
            prctl(PR_CAPBSET_DROP, bit, 0L, 0L, 0L) < 0)
            return fail_errno(error, "cannot empty the capability bounding set");
    }
    return privilege_forbid_gain(error);
}

static int become_command(const struct run *run)
{
    const struct invocation *invocation = &run->request.invocation;
    struct error error;
    if (give_up_privilege(invocation->operands[0], &error) < 0 ||
        child_enter(&run->child, &error) < 0)
        return refuse(&error);
    AUTO_FREE char *tap = run->tap ? namespace_describe_tap() : NULL;
    chain_setenv("CORDON_TAP", tap);
    chain_announce(CHAIN_EGRESSCTL);
    const bool proxy_env = policy_number(&invocation->policy, KEY_PROXY_ENV, false);
    proxy_set_variables(proxy_env);
    if (proxy_env)
        chain_announce(CHAIN_PROXY_ENV);
    return exec_command(invocation->operands);
}

/*
 * vfork saves copying this process and tearing the copy down. What the child changes in the memory
 * that they share is the environment, which the keeper has no more use for.
 */
static int start_command(struct run *run, struct error *error)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t pid = vfork();
    if (pid == 0)
        _exit(become_command(run));
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    run->child.pid = pid;
    return pid < 0 ? fail_errno(error, "cannot start a process") : 0;
}

static void respond(struct keeper *keeper, const char *denial)
{
    const struct net_settings *settings = &keeper->run->request.settings;
    if (keeper->denials.count < MOST_DENIALS && !strlist_has(&keeper->denials, denial))
        strlist_add(&keeper->denials, denial);
    if (settings->on_violation == RESPONSE_LOG || str_after(denial, "would deny") ||
        keeper->sentence != NULL || keeper->run->child.ended)
        return;
    for (int pass = 0; pass < FREEZE_PASSES; pass++)
        tree_signal(SIGSTOP);
    if (settings->on_violation == RESPONSE_KILL) {
        keeper->sentence = str_format("killed the command: %s", denial);
    } else if (!keeper->frozen) {
        keeper->frozen = true;
        report("froze the command: %s; `kill -CONT %d` lets it go on", denial, keeper->front_pid);
    }
}

/* The gateway reads a stranger's bytes, so nothing that it says is taken on trust. */
static void serve(struct keeper *keeper, int *channel)
{
    struct message message = message_receive(*channel, NULL);
    AUTO_CLOSE int fd = -1;
    if (message.kind == MESSAGE_DENIAL) {
        respond(keeper, message.text);
    } else if (message.kind == MESSAGE_UNDELIVERED) {
        report("warning: a server did not take the last bytes that the command sent it");
    } else if (message.kind == MESSAGE_WANT_SOCKET) {
        fd = socket_open(message.number == AF_INET ? IP_LOOPBACK4 : IP_LOOPBACK6, SOCK_STREAM);
    } else {
        close(*channel);
        *channel = -1;
    }
    if (*channel >= 0 && message.number != 0)
        message_send(*channel, MESSAGE_REPLY, 0, fd);
}

/* A stopped process cannot act on a request to end, so any of those thaws the tree too. */
static void thaw_if_asked(struct keeper *keeper)
{
    static const int requests[] = {SIGCONT, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(requests) && keeper->frozen; i++) {
        keeper->frozen = !sigismember(&pending, requests[i]);
        if (keeper->frozen)
            continue;
        if (requests[i] != SIGCONT)
            tree_signal(requests[i]);
        tree_signal(SIGCONT);
    }
}

static void step(struct keeper *keeper, int timeout_ms)
{
    struct pollfd watched[] = {
        {.fd = keeper->run->child.signals, .events = POLLIN},
        {.fd = keeper->front, .events = POLLIN},
        {.fd = keeper->gateway, .events = POLLIN},
    };
    poll(watched, COUNT_OF(watched), timeout_ms);
    if (watched[1].revents != 0)
        serve(keeper, &keeper->front);
    if (watched[2].revents != 0)
        serve(keeper, &keeper->gateway);
    if (watched[0].revents != 0) {
        thaw_if_asked(keeper);
        child_step(&keeper->run->child);
    }
}

static void await_gateway(struct keeper *keeper)
{
    shutdown(keeper->gateway, SHUT_WR);
    for (const uint64_t start = now_ms();
         keeper->gateway >= 0 && now_ms() - start < GATEWAY_PATIENCE_MS;)
        step(keeper, GATEWAY_PATIENCE_MS);
}

static int leave(const struct keeper *keeper, enum outcome outcome, int status)
{
    message_send(keeper->front, MESSAGE_ENDED, (int)outcome, -1);
    return status;
}

static int keep(struct keeper *keeper)
{
    struct child *command = &keeper->run->child;
    while (!command->ended && keeper->sentence == NULL && keeper->front >= 0 &&
           keeper->gateway >= 0)
        step(keeper, -1);
    const bool abandoned = !command->ended && keeper->sentence == NULL;
    kill_descendants(command);
    await_gateway(keeper);

    if (abandoned) {
        if (keeper->front >= 0)
            report("stopped the command: the gateway has died");
        return leave(keeper, OUTCOME_FAILURE, EXIT_REFUSED);
    }
    if (keeper->sentence != NULL) {
        report("%s", keeper->sentence);
        return leave(keeper, OUTCOME_FAILURE, EXIT_SIGNAL_BASE + SIGKILL);
    }
    /* A client that fails rarely says which host it missed. */
    const int status = exit_status_of(command->wait_status);
    if (!events_have_file() && !keeper->denials_are_listed &&
        (status != 0 || keeper->run->request.settings.audit)) {
        vec_each (denial, &keeper->denials)
            report("%s", *denial);
    }
    return leave(keeper, outcome_of(command->wait_status), status);
}

int keeper_main(struct run *run, int front, int gateway)
{
    struct keeper keeper = {run, front, gateway, run->child.parent, chain_has(CHAIN_LISTS_DENIALS)};
    struct error error;
    run->child.parent = getpid();
    if (make_network(&keeper, &error) < 0 || tree_adopt_orphans(&error) < 0 ||
        start_command(run, &error) < 0)
        return leave(&keeper, OUTCOME_FAILURE, *error.text ? refuse(&error) : EXIT_REFUSED);

    /* So that a SIGKILL to the caller's process group leaves someone to clean up. */
    setsid();
    prctl(PR_SET_NAME, "cordon-keeper");
    message_send(front, MESSAGE_STARTED, run->child.pid, -1);
    return keep(&keeper);
}
