#include "gateway/gate.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "base/tool.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "confine/landlock.h"
#include "gateway/talk.h"
#include "net/secrets.h"

enum {
    /* Beyond this, the listeners might not fit in the socket to a gateway that is yet to start. */
    MOST_WAITING_PORTS = 16
};

static int check_rules(struct gate *gate, struct error *error)
{
    vec_each (rule, &gate->settings.rules) {
        if (!rule->host.udp)
            continue;
        error_set(error, "%s: the gateway carries only TCP, so `%s` allows nothing", rule->origin,
                  rule->text);
        if (best_effort_excuse(&gate->plan->effort, "udp", error) < 0)
            return -1;
    }
    const struct rule *proxy = plan_last(gate->plan, KEY_UPSTREAM_PROXY);
    return proxy_configure(&gate->settings.proxy, proxy ? proxy->value : NULL, error);
}

static int check_host(struct gate *gate, struct error *error)
{
    AUTO_FREE char *program = program_find("cordon-gateway", error);
    return program == NULL ? -1 : check_rules(gate, error);
}

int gate_open(struct gate *gate, struct plan *plan, struct error *error)
{
    const struct net_settings *settings = &gate->settings;
    gate->plan = plan;
    gate->gateway = gate->opener = gate->tap_line = gate->to_opener = -1;
    gate->gateway_orders = gate->opener_orders = gate->opened = gate->tally = -1;
    gate->holder = note_take_fd(NOTE_ORDERS_FROM_HOLDER);
    gate->asker = note_take_fd(NOTE_QUESTIONS);
    proxy_save_variables(&gate->variables);
    if (net_settings_load(&gate->settings, plan, error) < 0 ||
        (!gate->is_dormant &&
         (check_host(gate, error) < 0 || gate_start_opener(gate, error) < 0)) ||
        packet_pair(gate->to_front, false, error) < 0 ||
        packet_pair(gate->to_gateway, false, error) < 0)
        return -1;
    if (!settings->asks)
        close(fd_take(&gate->asker));
    if (gate->is_dormant)
        return 0;
    /* A port that is taken, or a gateway that cannot confine itself, is a refusal up front. */
    gate->is_eager = settings->published.count > 0 || gate->opener >= 0 ||
                     settings->host_ports.count > MOST_WAITING_PORTS || landlock_abi() == 0;
    const bool sets_variables = plan_number(plan, KEY_PROXY_ENV, false);
    proxy_set_variables(sets_variables);
    note_mark(NOTE_GATE);
    if (settings->on_violation == RESPONSE_FREEZE)
        note_mark(NOTE_FREEZES);
    note_set(NOTE_PROXY_ENV, sets_variables ? "" : NULL);
    /* Those of a gate around this one. */
    note_set(NOTE_TAP, NULL);
    note_set_fd(NOTE_TAP_LINE, -1);
    variable_set("CORDON_TAP", NULL);
    return 0;
}

int gate_offer_orders(struct gate *gate, struct error *error)
{
    int ends[2];
    if (gate->holder >= 0)
        return 0;
    if (packet_pair(ends, false, error) < 0)
        return -1;
    gate->holder = ends[0];
    note_set_fd(NOTE_ORDERS_TO_GATE, ends[1]);
    return 0;
}

/* It is executed, so that its memory holds none of the caller's variables or arguments. */
static int execute_gateway(struct gate *gate, int orders, struct error *error)
{
    /* The resolver's time limits and the like. LOCALDOMAIN could give a name to a stranger. */
    if (getenv("RES_OPTIONS") != NULL)
        strlist_adopt(&gate->variables, str_format("RES_OPTIONS=%s", getenv("RES_OPTIONS")));
    notes_forget();
    helper_hand_plan(gate->plan, FOR_EGRESSCTL);
    note_set_list(NOTE_GATEWAY_VARIABLES, &gate->variables);
    note_set_fd(NOTE_GATEWAY_KEEPER, gate->to_gateway[1]);
    note_set_fd(NOTE_GATEWAY_FRONT, orders);
    note_set_list(NOTE_BINDINGS, &gate->bindings);
    note_set_fd(NOTE_OPENED, gate->opened);
    note_set_fd(NOTE_TALLY, gate->tally);
    note_set_fd(NOTE_QUESTIONS, gate->asker);
    return tool_execute_bare("cordon-gateway", error);
}

/* The keeper notices a failure, since its socket to the gateway closes. */
static void start_gateway(struct gate *gate)
{
    struct error error;
    int orders[2] = {-1, -1};
    const pid_t pid = gate->holder >= 0 && packet_pair(orders, false, &error) < 0 ? -1 : fork();
    if (pid == 0) {
        execute_gateway(gate, orders[1], &error);
        _exit(refuse(&error));
    }
    if (pid < 0) {
        error_set_errno(&error, "cannot start the gateway");
        refuse(&error);
    } else {
        gate->gateway = (int)syscall(SYS_pidfd_open, pid, 0);
    }
    gate->gateway_orders = orders[0];
    int *const given[] = {&gate->to_gateway[1], &orders[1], &gate->opened, &gate->tally,
                          &gate->asker};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        close(fd_take(given[i]));
}

/* The keeper may have asked for the gateway of its own accord, which answers this as well. */
static int wake(struct gate *gate, struct error *error)
{
    if (gate->is_dormant && check_host(gate, error) < 0)
        return -1;
    talk_send(gate->to_front[1], TALK_WAKE, 0, -1);
    const struct talk answer = talk_receive(gate->to_front[1], NULL);
    if (answer.kind != TALK_WANT_GATEWAY)
        return fail(error, "cannot make a gate: %s", answer.text);
    start_gateway(gate);
    return 0;
}

/* The command has trusted the run's certificate since it started, and that names its hosts. */
static int check_reach(const struct gate *gate, const struct talk *order, struct error *error)
{
    struct host_rule host;
    struct error other;
    const bool is_for_host = order->number == KEY_ALLOW || order->number == KEY_ALLOW_PRIVATE ||
                             order->number == KEY_DENY;
    if (order->kind == TALK_GRANT && is_for_host &&
        host_rule_parse(order->text, &host, &other) == 0 && host_rule_is_narrow(&host) &&
        !hosts_cover(&gate->openable, &host))
        return fail(error,
                    "the sandbox has no certificate for %s; hold it with a secret or a path "
                    "rule for that host",
                    host.name);
    if (order->number == KEY_PUSH && gate->opener < 0)
        return fail(error,
                    "the sandbox reads no host's pushes; hold it with a secret for that host");
    return 0;
}

static int obey(struct gate *gate, const struct talk *order, struct error *error)
{
    if (check_reach(gate, order, error) < 0 ||
        (gate->to_gateway[1] >= 0 && wake(gate, error) < 0) ||
        talk_order(gate->gateway_orders, order, error) < 0)
        return -1;
    /* The opener lacks the rules that the user's answers have added. */
    return gate->opener_orders < 0 || talk_order(gate->opener_orders, order, error) == 0 ||
                   str_after(error->text, "there is no rule")
               ? 0
               : -1;
}

static void serve_holder(struct gate *gate)
{
    const struct talk order = talk_receive(gate->holder, NULL);
    struct error error = {0};
    if (order.kind != TALK_GRANT && order.kind != TALK_REVOKE) {
        close(fd_take(&gate->holder));
        return;
    }
    const int result = obey(gate, &order, &error);
    talk_say(gate->holder, TALK_REPLY, result, error.text);
}

static void load_filter(const struct gate *gate)
{
    struct error error;
    int program = -1;
    const int result =
        gate->filter->load(gate->filter->context, gate->to_front[1], &program, &error);
    if (result < 0)
        refuse(&error);
    talk_send(gate->to_front[1], TALK_FILTER, result, program);
}

static void watch_front(void *context, struct watch *watch)
{
    const struct gate *gate = context;
    watch_add(watch, gate->to_front[1], POLLIN);
    watch_add(watch, gate->holder, POLLIN);
}

static void serve_keeper(struct gate *gate)
{
    const struct talk talk = talk_receive(gate->to_front[1], NULL);
    if (talk.kind == TALK_WANT_GATEWAY && gate->to_gateway[1] >= 0)
        start_gateway(gate);
    else if (talk.kind == TALK_WANT_FILTER && gate->filter != NULL)
        load_filter(gate);
    else if (talk.kind == TALK_CURT_HOST)
        strlist_add(&gate->curt_hosts, talk.text);
    else if (talk.kind == TALK_CLOSED)
        close(fd_take(&gate->to_front[1]));
}

static int step_front(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct gate *gate = context;
    if (watch_ready(watch, gate->to_front[1], POLLIN))
        serve_keeper(gate);
    else if (watch_ready(watch, gate->holder, POLLIN))
        serve_holder(gate);
    return 0;
}

struct part gate_in_front(struct gate *gate)
{
    close(fd_take(&gate->to_front[0]));
    close(fd_take(&gate->to_gateway[0]));
    close(fd_take(&gate->to_opener));
    if (gate->is_eager)
        start_gateway(gate);
    return (struct part){gate, watch_front, step_front};
}

static void end_process(int *pidfd)
{
    siginfo_t info;
    if (*pidfd >= 0 && syscall(SYS_pidfd_send_signal, *pidfd, SIGKILL, NULL, 0) == 0)
        waitid(P_PIDFD, (id_t)*pidfd, &info, WEXITED);
    close(fd_take(pidfd));
}

void gate_close(struct gate *gate)
{
    if (gate->plan == NULL)
        return;
    const bool has_served = gate->gateway >= 0;
    end_process(&gate->gateway);
    end_process(&gate->opener);
    if (gate->trust.path != NULL)
        run_directory_remove(&gate->trust);
    while (has_served && gate->to_front[1] >= 0 &&
           poll(&(struct pollfd){gate->to_front[1], POLLIN}, 1, 0) > 0)
        serve_keeper(gate);
    if (gate->curt_hosts.count > 0)
        gate_name_tokens(gate);
    gate->plan = NULL;
}
