/* The keeper's part in a gate. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/walls.h"
#include "gateway/gate.h"
#include "gateway/namespace.h"
#include "gateway/talk.h"
#include "net/dns.h"

enum {
    MOST_DENIALS = 10,
    MOST_CURT_HOSTS = 32,
    /* Longer than the gateway and the opener take to deliver what is left. */
    GATEWAY_PATIENCE_MS = 17000,
};

/* A gateway that has gone is noticed when its socket closes. */
static void hand_over(struct gate *gate)
{
    vec_each (listener, &gate->listeners) {
        talk_send(gate->to_gateway[0], TALK_LISTENER, (int)listener->role, listener->fd);
        close(listener->fd);
    }
    gate->listeners.count = 0;
}

static int add_listener(struct gate *gate, struct endpoint endpoint, enum listener_role role)
{
    const int fd = socket_listen(endpoint, role == LISTENER_DNS ? SOCK_DGRAM : SOCK_STREAM,
                                 role == LISTENER_HOST_PORT ? 0 : LISTEN_TRANSPARENT);
    if (fd < 0)
        return -1;
    vec_push(&gate->listeners, (struct gate_listener){fd, role});
    if (gate->is_eager)
        hand_over(gate);
    return 0;
}

static int make_listeners(struct gate *gate, struct error *error)
{
    struct endpoint everywhere = {0, DNS_PORT};
    if (add_listener(gate, everywhere, LISTENER_GATE) < 0) {
        everywhere.address = IP4(INADDR_ANY);
        if (errno != EAFNOSUPPORT || add_listener(gate, everywhere, LISTENER_GATE) < 0)
            return fail_errno(error, "cannot listen for connections");
    }
    if (add_listener(gate, everywhere, LISTENER_DNS) < 0)
        return fail_errno(error, "cannot listen for DNS");
    vec_each (port, &gate->settings.host_ports) {
        if (add_listener(gate, (struct endpoint){IP_LOOPBACK4, port->near}, LISTENER_HOST_PORT) < 0)
            return fail_errno(error, "cannot take host-port %u", port->near);
        add_listener(gate, (struct endpoint){IP_LOOPBACK6, port->near}, LISTENER_HOST_PORT);
    }
    return 0;
}

static void start(struct gate *gate)
{
    gate->is_started = true;
    talk_send(gate->to_front[0], TALK_WANT_GATEWAY, 0, -1);
    hand_over(gate);
    talk_send(gate->to_gateway[0], TALK_START, 0, -1);
}

void gate_leave_front(struct gate *gate)
{
    int *const fronts[] = {&gate->to_front[1],   &gate->to_gateway[1], &gate->holder, &gate->opener,
                           &gate->opener_orders, &gate->opened,        &gate->tally,  &gate->asker};
    for (size_t i = 0; i < COUNT_OF(fronts); i++) {
        if (*fronts[i] >= 0)
            close(fd_take(fronts[i]));
    }
}

int gate_listen(struct gate *gate, struct keeper *keeper, struct error *error)
{
    gate->keeper = keeper;
    if (!gate->is_dormant && make_listeners(gate, error) < 0)
        return -1;
    if (!gate->is_eager)
        return 0;
    start(gate);
    /* If it is not, it has said why. */
    return talk_receive(gate->to_gateway[0], NULL).kind == TALK_READY ? 0 : fail(error, "%s", "");
}

int gate_add_tap(struct gate *gate, struct error *error)
{
    if (gate->has_tap)
        return 0;
    const int tap = namespace_add_tap(error);
    if (tap < 0)
        return -1;
    AUTO_CLOSE int program = -1;
    if (gate->filter != NULL) {
        talk_send(gate->to_front[0], TALK_WANT_FILTER, 0, -1);
        const struct talk answer = talk_receive(gate->to_front[0], &program);
        if (answer.kind != TALK_FILTER || answer.number < 0)
            return fail(error, "cannot filter the guest's packets");
        if (program >= 0 && gate->filter->attach(tap, program, -1, error) < 0)
            return -1;
    }
    gate->has_tap = true;
    return 0;
}

int gate_offer_tap(struct gate *gate, struct error *error)
{
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return -1;
    gate->tap_line = ends[0];
    note_set_fd(NOTE_TAP_LINE, ends[1]);
    return 0;
}

static void serve_tap_line(struct gate *gate)
{
    char request;
    if (recv(gate->tap_line, &request, 1, MSG_DONTWAIT) <= 0) {
        close(fd_take(&gate->tap_line));
        return;
    }
    struct error error;
    AUTO_FREE char *tap = gate_add_tap(gate, &error) == 0 ? namespace_describe_tap() : NULL;
    AUTO_FREE char *answer = tap ? str_format("+%s", tap) : str_format("-%s", error.text);
    send(gate->tap_line, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void wake(struct gate *gate)
{
    struct error error;
    if (gate->is_started)
        return;
    if (!gate->is_dormant || (namespace_route(&error) == 0 && make_listeners(gate, &error) == 0)) {
        start(gate);
        return;
    }
    vec_each (listener, &gate->listeners)
        close(listener->fd);
    gate->listeners.count = 0;
    talk_say(gate->to_front[0], TALK_REPLY, -1, error.text);
}

static void keep_line(struct strlist *lines, size_t most, const char *line)
{
    if (lines->count < most && !strlist_has(lines, line))
        strlist_add(lines, line);
}

static void respond(struct gate *gate, const char *denial)
{
    struct keeper *keeper = gate->keeper;
    const enum net_response response = gate->settings.on_violation;
    keep_line(&gate->denials, MOST_DENIALS, denial);
    if (response == RESPONSE_LOG || str_after(denial, "would deny") || keeper->is_stopped ||
        keeper->command->ended)
        return;
    const bool was_frozen = keeper->is_frozen;
    keeper_freeze(keeper);
    if (response == RESPONSE_KILL) {
        gate->fatal_denial = str_copy(denial);
        keeper_stop(keeper, EXIT_SIGNAL_BASE + SIGKILL);
    } else if (!was_frozen) {
        report("froze the command: %s; `kill -CONT %d` lets it go on", denial, keeper->run->front);
    }
}

/* The gateway reads a stranger's bytes, so nothing that it says is taken on trust. */
static void serve(struct gate *gate, int *socket)
{
    const struct talk talk = talk_receive(*socket, NULL);
    AUTO_CLOSE int fd = -1;
    if (talk.kind == TALK_DENIAL)
        respond(gate, talk.text);
    else if (talk.kind == TALK_REMARK)
        keep_line(&gate->denials, MOST_DENIALS, talk.text);
    else if (talk.kind == TALK_CURT_HOST)
        keep_line(&gate->curt_hosts, MOST_CURT_HOSTS, talk.text);
    else if (talk.kind == TALK_WAKE && socket == &gate->to_front[0])
        wake(gate);
    else if (talk.kind == TALK_WANT_PORT4 || talk.kind == TALK_WANT_PORT6)
        fd = socket_listen(
            (struct endpoint){talk.kind == TALK_WANT_PORT4 ? IP_LOOPBACK4 : IP_LOOPBACK6,
                              (uint16_t)talk.number},
            SOCK_STREAM, 0);
    else if (talk.kind == TALK_UNDELIVERED)
        report("warning: a server did not take the last bytes that the command sent it");
    else if (talk.kind == TALK_WANT_SOCKET)
        fd = socket_open(talk.number == AF_INET ? IP_LOOPBACK4 : IP_LOOPBACK6, SOCK_STREAM);
    else if (talk.kind != TALK_READY && talk.kind != TALK_ASK_GUEST)
        close(fd_take(socket));
    if (*socket >= 0 && talk.number != 0)
        talk_send(*socket, TALK_REPLY, gate->has_tap, fd);
}

static void watch_gate(void *context, struct watch *watch)
{
    const struct gate *gate = context;
    vec_each (listener, &gate->listeners)
        watch_add(watch, listener->fd, POLLIN);
    watch_add(watch, gate->to_front[0], POLLIN);
    watch_add(watch, gate->is_started ? gate->to_gateway[0] : -1, POLLIN);
    watch_add(watch, gate->to_opener, POLLIN);
    watch_add(watch, gate->tap_line, POLLIN);
}

static void attend(struct gate *gate, const struct watch *watch)
{
    bool is_wanted = false;
    vec_each (listener, &gate->listeners)
        is_wanted |= watch_ready(watch, listener->fd, POLLIN);
    if (watch_ready(watch, gate->to_front[0], POLLIN))
        serve(gate, &gate->to_front[0]);
    if (watch_ready(watch, gate->to_gateway[0], POLLIN))
        serve(gate, &gate->to_gateway[0]);
    if (watch_ready(watch, gate->to_opener, POLLIN))
        serve(gate, &gate->to_opener);
    if (watch_ready(watch, gate->tap_line, POLLIN))
        serve_tap_line(gate);
    if (is_wanted && !gate->is_started)
        start(gate);
}

static int step_gate(void *context, const struct watch *watch, struct error *error)
{
    struct gate *gate = context;
    attend(gate, watch);
    /* A front that has died is the keeper's to notice. */
    const bool lacks_opener = gate->trust.path != NULL && gate->to_opener < 0;
    if ((gate->to_gateway[0] >= 0 && !lacks_opener) || gate->to_front[0] < 0 ||
        gate->keeper->command->ended)
        return 0;
    return fail(error, "stopped the command: the %s has died",
                gate->to_gateway[0] < 0 ? "gateway" : "opener");
}

struct part gate_in_keeper(struct gate *gate)
{
    return (struct part){gate, watch_gate, step_gate};
}

static void turn(struct gate *gate, int timeout_ms)
{
    AUTO_WATCH struct watch watch = {0};
    watch_gate(gate, &watch);
    watch_wait(&watch, timeout_ms);
    attend(gate, &watch);
}

static void await_gateway(struct gate *gate)
{
    cleanup_close(&gate->tap_line);
    /* The command may have connected, written and ended, all before anyone looked. */
    if (!gate->is_started)
        turn(gate, 0);
    if (!gate->is_started)
        return;
    shutdown(gate->to_gateway[0], SHUT_WR);
    for (const uint64_t began = now_ms(); (gate->to_gateway[0] >= 0 || gate->to_opener >= 0) &&
                                          now_ms() - began < GATEWAY_PATIENCE_MS;)
        turn(gate, GATEWAY_PATIENCE_MS);
}

void gate_finish(struct gate *gate, struct strlist *lines)
{
    await_gateway(gate);
    const struct run_end *end = &gate->keeper->run->end;
    if (gate->fatal_denial != NULL) {
        report("killed the command: %s", gate->fatal_denial);
        return;
    }
    /* A client that fails rarely says which host it missed. */
    if (end->outcome != OUTCOME_FAILURE && !events_have_file() && !note_has(NOTE_LISTS_DENIALS) &&
        (end->status != 0 || gate->settings.audit)) {
        vec_each (denial, &gate->denials)
            strlist_add(lines, *denial);
    }
}

void gate_suspect_tokens(const struct gate *gate)
{
    vec_each (name, &gate->curt_hosts)
        talk_say(gate->to_front[0], TALK_CURT_HOST, 0, *name);
}
