#include "gateway/connection.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/packet.h"
#include "base/units.h"
#include "net/request.h"

enum {
    REFUSAL_MS = 2000,
    SWEEP_MS = 50,
    MOST_REACHED = 32,
    FORBIDDEN = 403,
    BAD_GATEWAY = 502
};

void connection_enter(struct connection *connection, enum stage stage, unsigned timeout_ms)
{
    struct connections *timed = &connection->gateway->timed;
    if (connection->deadline != 0)
        TAILQ_REMOVE(timed, connection, timed_link);
    connection->stage = stage;
    connection->deadline = timeout_ms ? now_ms() + timeout_ms : 0;
    if (connection->deadline != 0)
        TAILQ_INSERT_TAIL(timed, connection, timed_link);
}

struct net_target connection_target(const struct connection *connection)
{
    const struct authority *host = &connection->host;
    return (struct net_target){
        .name = host->has_address ? NULL : host->name,
        .address = host->has_address ? host->address : connection->address,
        .has_address = host->has_address || connection->address != 0,
        .port = host->port,
    };
}

struct net_verdict connection_decide(const struct connection *connection, struct net_target target)
{
    const struct gateway *gateway = connection->gateway;
    target.own = target.has_address && netlink_is_local(gateway->routes, target.address);
    const struct net_verdict verdict = net_decide(&gateway->settings->rules, &target);
    if (verdict.rule != NULL || verdict.denial != NULL || connection->once.count == 0)
        return verdict;
    const struct net_verdict own = net_decide(&connection->once, &target);
    return own.rule != NULL || own.reason == REASON_PRIVATE ? own : verdict;
}

static struct decision decision_of(const struct connection *connection)
{
    return (struct decision){
        .event = "connect",
        .target = connection_target(connection),
        .verdict = connection->verdict,
        .sent = connection->client.taken,
        .received = connection->server.taken,
        .audited = !net_reason_allows(connection->verdict.reason) && connection->stage != ASKING,
    };
}

static void record(struct connection *connection, const struct decision *decision)
{
    if (!connection->recorded)
        journal_write(connection->gateway->journal, decision);
    connection->recorded = true;
}

static void note_reached(const struct connection *connection)
{
    struct gateway *gateway = connection->gateway;
    const uint64_t received = connection->server.taken;
    if (received == 0 || connection->host.has_address)
        return;
    vec_each (host, &gateway->reached) {
        if (str_equal(host->name, connection->host.name)) {
            host->most_received = received > host->most_received ? received : host->most_received;
            return;
        }
    }
    if (gateway->reached.count < MOST_REACHED)
        vec_push(&gateway->reached,
                 (struct reached_host){str_copy(connection->host.name), received});
}

void connection_close(struct connection *connection, bool reset)
{
    struct gateway *gateway = connection->gateway;
    /* A client that leaves before it has said anything has asked for no decision. */
    if (connection->stage != GREETING) {
        struct decision decision = decision_of(connection);
        record(connection, &decision);
    }
    note_reached(connection);
    lookup_cancel(&connection->waiter);
    stream_close(&connection->client, reset);
    stream_close(&connection->server, reset);
    connection_enter(connection, CLOSED, 0);
    TAILQ_REMOVE(&gateway->open, connection, link);
    TAILQ_INSERT_TAIL(&gateway->closed, connection, link);
    gateway->open_count--;
}

void connection_abandon(struct connection *connection)
{
    struct decision decision = decision_of(connection);
    decision.failure = "the last bytes were not delivered";
    record(connection, &decision);
    connection_close(connection, true);
}

void connection_hand_over(struct connection *connection)
{
    static struct opened opened;
    struct gateway *gateway = connection->gateway;
    const struct text *start = &connection->client.start;
    const char *fields = connection->inspector.proxy_fields;
    int sockets[] = {connection->client.watcher.fd, connection->server.watcher.fd};
    memcpy(opened.name, connection->host.name, sizeof(opened.name));
    opened.port = connection->host.port;
    opened.address = connection->address;
    opened.single_request = connection->inspector.single_request;
    opened.goes_to_proxy = fields != NULL;
    snprintf(opened.proxy_fields, sizeof(opened.proxy_fields), "%s", fields ? fields : "");
    opened.start_length = (uint32_t)start->length;
    memcpy(opened.start, text_string(start), start->length);
    const struct packet packet = {&opened, offsetof(struct opened, start) + start->length, sockets,
                                  COUNT_OF(sockets)};
    gateway->config->tally->opened++;
    if (strlen(fields ? fields : "") >= sizeof(opened.proxy_fields) ||
        packet_send(gateway->config->opener, &packet, 0) < 0) {
        gateway->config->tally->opened--;
        connection_fail(connection, "its requests cannot be checked");
        return;
    }
    loop_remove(gateway->loop, &connection->client.watcher);
    loop_remove(gateway->loop, &connection->server.watcher);
    connection->recorded = true;
    connection_close(connection, false);
}

/* A host that has come to need the opener gets it at the client's next connection. */
static struct net_verdict judge_again(const struct connection *connection)
{
    const struct net_settings *settings = connection->gateway->settings;
    const struct net_target target = connection_target(connection);
    if (connection->route == ROUTE_HOST_PORT || connection->route == ROUTE_PUBLISHED) {
        const bool is_listed =
            port_list_find(connection->route == ROUTE_PUBLISHED ? &settings->published
                                                                : &settings->host_ports,
                           target.port) != 0;
        return (struct net_verdict){is_listed ? REASON_HOST_PORT : REASON_NOT_LISTED};
    }
    return connection->stage == RELAYING && net_is_opened(&settings->rules, &target)
               ? (struct net_verdict){REASON_REQUEST}
               : connection_decide(connection, target);
}

void connections_judge_again(struct gateway *gateway)
{
    for (struct connection *each = TAILQ_FIRST(&gateway->open), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        /* The rules have moved. */
        each->verdict.rule = NULL;
        if (each->stage <= ASKING || each->stage > RELAYING)
            continue;
        const struct net_verdict verdict = judge_again(each);
        if (net_reason_allows(verdict.reason) && net_reason_allows(each->verdict.reason))
            each->verdict = verdict;
        if (net_reason_allows(verdict.reason) || connection_audits(each, verdict.reason))
            continue;
        struct decision decision = decision_of(each);
        decision.verdict = verdict;
        decision.audited = false;
        /* The command has done nothing that was forbidden at the time. */
        decision.harmless = true;
        record(each, &decision);
        connection_close(each, true);
    }
}

static void linger(struct connection *connection)
{
    struct peeked peeked = stream_peek(&connection->client);
    if (peeked.step == FLOW_MOVED && stream_discard(&connection->client, peeked.length))
        loop_again(connection->gateway->loop, &connection->client.watcher, STREAM_EVENTS);
    else if (peeked.step != FLOW_BLOCKED)
        connection_close(connection, false);
}

static void answer_refusal(struct connection *connection)
{
    /* A fatal alert: access_denied, or internal_error. */
    const char alert[] = {21, 3, 3, 0, 2, 2, connection->refusal_status == FORBIDDEN ? 49 : 80};
    struct peeked peeked = stream_peek(&connection->client);
    enum protocol protocol = protocol_sniff(peeked.bytes, peeked.length);
    if (peeked.step == FLOW_MOVED && protocol == PROTOCOL_UNKNOWN_YET)
        peeked.step = stream_await_more(&connection->client);
    if (peeked.step == FLOW_BLOCKED)
        return;

    AUTO_TEXT struct text answer = {0};
    if (protocol == PROTOCOL_TLS)
        text_add_n(&answer, alert, sizeof(alert));
    if (protocol == PROTOCOL_HTTP)
        http_write_refusal(connection->refusal_status, connection->refusal, &answer);
    size_t sent = 0;
    if (answer.length > 0)
        stream_send(&connection->client, answer.data, answer.length, &sent);
    if (sent == 0 || sent < answer.length) {
        connection_close(connection, true);
        return;
    }
    shutdown(connection->client.watcher.fd, SHUT_WR);
    connection_enter(connection, LINGERING, REFUSAL_MS);
    linger(connection);
}

void connection_refuse(struct connection *connection)
{
    lookup_cancel(&connection->waiter);
    stream_close(&connection->server, true);
    stream_finish(&connection->client);
    connection->client.readable = true;
    connection_enter(connection, REFUSING, REFUSAL_MS);
    answer_refusal(connection);
}

bool connection_audits(const struct connection *connection, enum net_reason reason)
{
    return connection->gateway->settings->audit && reason != REASON_FORBIDDEN &&
           reason != REASON_SENT && reason != REASON_DENIED;
}

bool connection_judge(struct connection *connection, struct net_verdict verdict,
                      const char *claimed)
{
    if (net_reason_allows(verdict.reason) || connection_audits(connection, verdict.reason)) {
        /* Under --audit the first objection is the one to report. */
        if (net_reason_allows(connection->verdict.reason))
            connection->verdict = verdict;
        return true;
    }
    if (asking_begin(connection, &verdict))
        return false;
    struct decision decision = decision_of(connection);
    decision.verdict = verdict;
    decision.audited = false;
    decision.claimed = claimed && *claimed ? claimed : NULL;
    AUTO_FREE char *narrow =
        net_narrow_advice(&connection->gateway->settings->rules, &decision.target, verdict.reason);
    decision.advice = narrow;
    record(connection, &decision);

    AUTO_FREE char *line = decision_describe(&decision);
    connection->refusal = str_format("egressctl %s", line);
    connection->refusal_status = FORBIDDEN;
    /* The answers to earlier requests are still due, and come first. */
    if (connection->inspector.had_request && connection->inspector.stage == INSPECT_REQUEST &&
        connection->cleared == 0 && !connection->server.finished) {
        stream_finish(&connection->client);
        shutdown(connection->server.watcher.fd, SHUT_WR);
    } else {
        connection_refuse(connection);
    }
    return false;
}

void connection_fail(struct connection *connection, const char *why)
{
    struct decision decision = decision_of(connection);
    decision.failure = why;
    record(connection, &decision);

    AUTO_FREE char *target = net_target_format(&decision.target);
    connection->refusal = str_format("egressctl cannot reach %s: %s", target, why);
    connection->refusal_status = BAD_GATEWAY;
    connection_refuse(connection);
}

static void step(struct connection *connection, uint32_t server_events)
{
    switch (connection->stage) {
    case GREETING:
        route_greet(connection);
        break;
    case DIALLING:
    case TUNNELLING:
        dial_step(connection, server_events);
        break;
    case RELAYING:
        relay_step(connection);
        break;
    case REFUSING:
        answer_refusal(connection);
        break;
    case LINGERING:
        linger(connection);
        break;
    default:
        break;
    }
}

static void client_ready(struct watcher *watcher, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, client.watcher);
    stream_note(&connection->client, events);
    /* What it sent before its reset still goes on, as it would without a gateway. */
    if ((events & EPOLLERR) && (connection->stage != RELAYING || connection->client.finished ||
                                inspect_awaits_reply(&connection->inspector)))
        connection_close(connection, true);
    else
        step(connection, 0);
}

static void server_ready(struct watcher *watcher, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, server.watcher);
    stream_note(&connection->server, events);
    if ((events & EPOLLERR) && connection->stage == RELAYING && connection->server.finished)
        connection_close(connection, false);
    else
        step(connection, events);
}

/* Silent clients must not keep out those that have something to say. */
static bool make_room(struct gateway *gateway)
{
    if (gateway->open_count + gateway->config->tally->opened < gateway->most_open)
        return true;
    for (struct connection *old = TAILQ_FIRST(&gateway->timed); old != NULL;
         old = TAILQ_NEXT(old, timed_link)) {
        if (old->stage == GREETING || old->stage >= REFUSING) {
            if (old->stage == GREETING) {
                struct decision decision = decision_of(old);
                decision.verdict = (struct net_verdict){REASON_CONNECTIONS, NULL};
                decision.audited = false;
                record(old, &decision);
            }
            connection_close(old, true);
            return true;
        }
    }
    return false;
}

struct connection *connection_open(struct gateway *gateway, int fd, struct endpoint destination)
{
    if (!make_room(gateway)) {
        const struct decision decision = {
            .event = "connect",
            .target = {.address = destination.address,
                       .name = synthetic_name(gateway->names, destination.address),
                       .has_address = !synthetic_holds(destination.address),
                       .port = destination.port},
            .verdict.reason = REASON_CONNECTIONS,
        };
        journal_write(gateway->journal, &decision);
        socket_abort(&fd);
        return NULL;
    }
    struct connection *connection = mem_alloc(sizeof(*connection));
    connection->gateway = gateway;
    connection->client = (struct stream){.watcher = {fd, client_ready}, .writable = true};
    connection->server.watcher = (struct watcher){-1, server_ready};
    connection->destination = destination;
    connection->host = (struct authority){destination.address, true, destination.port, ""};
    connection->inspector.host = &connection->host;
    TAILQ_INSERT_TAIL(&gateway->open, connection, link);
    gateway->open_count++;
    if (loop_add(gateway->loop, &connection->client.watcher, STREAM_EVENTS) == 0)
        return connection;
    connection_close(connection, true);
    return NULL;
}

static void time_out(struct connection *connection)
{
    if (connection->stage == GREETING) {
        route_time_out(connection);
    } else if (connection->stage < RELAYING) {
        dial_time_out(connection);
    } else if (connection->stage == RELAYING) {
        connection->inspector.paused = connection->client.readable = true;
        connection_enter(connection, RELAYING, 0);
        relay_step(connection);
    } else {
        connection_close(connection, connection->stage == REFUSING);
    }
}

void connections_sweep(struct gateway *gateway)
{
    const uint64_t now = TAILQ_EMPTY(&gateway->timed) ? 0 : now_ms();
    if (now > gateway->next_sweep) {
        gateway->next_sweep = now + SWEEP_MS;
        for (struct connection *each = TAILQ_FIRST(&gateway->timed), *next; each; each = next) {
            next = TAILQ_NEXT(each, timed_link);
            if (each->deadline <= now)
                time_out(each);
        }
    }
    for (struct connection *each = TAILQ_FIRST(&gateway->closed), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each->candidates);
        free(each->refusal);
        free(each->question);
        net_rules_free(&each->once);
        free(each);
    }
    TAILQ_INIT(&gateway->closed);
}
