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

int gate_open(struct gate *gate, struct plan *plan, struct error *error)
{
    *gate = (struct gate){.plan = plan, .gateway = -1, .tap_line = -1};
    const struct net_settings *settings = &gate->settings;
    AUTO_FREE char *program = program_find("cordon-gateway", error);
    if (program == NULL || net_settings_load(&gate->settings, plan, error) < 0 ||
        check_rules(gate, error) < 0 || packet_pair(gate->to_front, false, error) < 0 ||
        packet_pair(gate->to_gateway, false, error) < 0)
        return -1;
    /* A port that is taken, or a gateway that cannot confine itself, is a refusal up front. */
    gate->is_eager = settings->published.count > 0 ||
                     settings->host_ports.count > MOST_WAITING_PORTS || landlock_abi() == 0;
    proxy_save_variables(&gate->variables);
    const bool sets_variables = plan_number(plan, KEY_PROXY_ENV, false);
    proxy_set_variables(sets_variables);
    note_mark(NOTE_GATE);
    note_set(NOTE_PROXY_ENV, sets_variables ? "" : NULL);
    /* Those of a gate around this one. */
    note_set(NOTE_TAP, NULL);
    note_set_fd(NOTE_TAP_LINE, -1);
    variable_set("CORDON_TAP", NULL);
    return 0;
}

/* It is executed, so that its memory holds none of the caller's variables or arguments. */
static int execute_gateway(struct gate *gate, struct error *error)
{
    AUTO_FREE char *program = program_find("cordon-gateway", error);
    /* The resolver's time limits and the like. LOCALDOMAIN could give a name to a stranger. */
    if (getenv("RES_OPTIONS") != NULL)
        strlist_adopt(&gate->variables, str_format("RES_OPTIONS=%s", getenv("RES_OPTIONS")));
    notes_forget();
    helper_hand_plan(gate->plan, FOR_EGRESSCTL);
    note_set_list(NOTE_GATEWAY_VARIABLES, &gate->variables);
    note_set_fd(NOTE_GATEWAY_KEEPER, gate->to_gateway[1]);
    if (program == NULL || tool_hand_on(error) < 0)
        return -1;
    /* Where the toolchain needs that variable to start, so does the gateway. */
    const char *libraries = getenv("LD_LIBRARY_PATH");
    AUTO_FREE char *entry = libraries ? str_format("LD_LIBRARY_PATH=%s", libraries) : NULL;
    execve(program, (char *[]){"cordon-gateway", NULL}, (char *[]){entry, NULL});
    return fail_errno(error, "cannot start the gateway");
}

/* The keeper notices a failure, since its socket to the gateway closes. */
static void start_gateway(struct gate *gate)
{
    struct error error;
    const pid_t pid = fork();
    if (pid == 0) {
        execute_gateway(gate, &error);
        _exit(refuse(&error));
    }
    if (pid < 0) {
        error_set_errno(&error, "cannot start the gateway");
        refuse(&error);
    } else {
        gate->gateway = (int)syscall(SYS_pidfd_open, pid, 0);
    }
    close(fd_take(&gate->to_gateway[1]));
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

static void watch_keeper(void *context, struct watch *watch)
{
    watch_add(watch, ((const struct gate *)context)->to_front[1], POLLIN);
}

static int serve_keeper(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct gate *gate = context;
    if (!watch_ready(watch, gate->to_front[1], POLLIN))
        return 0;
    const enum talk_kind kind = talk_receive(gate->to_front[1], NULL).kind;
    if (kind == TALK_WANT_GATEWAY && gate->to_gateway[1] >= 0)
        start_gateway(gate);
    else if (kind == TALK_WANT_FILTER && gate->filter != NULL)
        load_filter(gate);
    else if (kind == TALK_CLOSED)
        close(fd_take(&gate->to_front[1]));
    return 0;
}

struct part gate_in_front(struct gate *gate)
{
    close(fd_take(&gate->to_front[0]));
    close(fd_take(&gate->to_gateway[0]));
    if (gate->is_eager)
        start_gateway(gate);
    return (struct part){gate, watch_keeper, serve_keeper};
}

void gate_close(struct gate *gate)
{
    siginfo_t info;
    if (gate->gateway >= 0 && syscall(SYS_pidfd_send_signal, gate->gateway, SIGKILL, NULL, 0) == 0)
        waitid(P_PIDFD, (id_t)gate->gateway, &info, WEXITED);
    cleanup_close(&gate->gateway);
}
