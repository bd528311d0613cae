#include <stdio.h>

#include "gateway/connection.h"
#include "gateway/listed.h"
#include "gateway/tls.h"
#include "net/request.h"

enum {
    GREETING_MS = 30000,
    /* For a connection that is denied unless it gives a good name. */
    LAST_CHANCE_MS = 1000,
};

static struct net_verdict decide(const struct connection *connection)
{
    const struct net_target target = connection_target(connection);
    if (target.has_address && synthetic_holds(target.address))
        return (struct net_verdict){REASON_NO_NAME, NULL};
    return connection_decide(connection, target);
}

static void take_name(struct connection *connection, const char *name)
{
    connection->host = (struct authority){.port = connection->host.port};
    snprintf(connection->host.name, sizeof(connection->host.name), "%s", name);
}

static bool undo_synthetic(struct connection *connection)
{
    const char *name = synthetic_name(connection->gateway->names, connection->host.address);
    if (name != NULL)
        take_name(connection, name);
    return name != NULL;
}

static bool is_proxy(const struct connection *connection)
{
    const struct proxy *proxy = &connection->gateway->settings->proxy;
    const struct authority *host = &connection->host;
    for (size_t i = 0; i < SCHEME_COUNT; i++) {
        const struct upstream *upstream = &proxy->upstreams[i];
        if (upstream->usable && host->address == upstream->host.address &&
            host->port == upstream->host.port)
            return true;
    }
    return host->address == GATE_ADDRESS;
}

static void pass_unread(struct connection *connection, enum route route, struct net_verdict verdict)
{
    connection->route = route;
    connection->verdict = verdict;
    connection->inspector.stage = INSPECT_OPEN;
    dial_begin(connection);
}

/* Whether a name of /etc/hosts has this address, and rules that a pass by address would skip. */
static bool awaits_name(const struct connection *connection, struct net_verdict by_address)
{
    const struct net_rules *rules = &connection->gateway->settings->rules;
    AUTO_STRLIST struct strlist names = {0};
    listed_names(connection->host.address, &names);
    vec_each (name, &names) {
        const struct net_target named = {.name = *name, .port = connection->host.port};
        if (net_is_opened(rules, &named) || net_decide(rules, &named).denial != NULL ||
            (by_address.rule == NULL && port_needs_name(named.port)))
            return true;
    }
    return false;
}

static bool passes_by_address(const struct connection *connection, struct net_verdict verdict)
{
    return verdict.rule != NULL || (connection_audits(connection, verdict.reason) &&
                                    !synthetic_holds(connection->host.address));
}

static void begin_with_address(struct connection *connection)
{
    struct net_verdict verdict = decide(connection);
    connection->route = ROUTE_ADDRESS;
    if (passes_by_address(connection, verdict) && !awaits_name(connection, verdict))
        pass_unread(connection, ROUTE_ADDRESS, verdict);
    else if (verdict.reason == REASON_FORBIDDEN || verdict.reason == REASON_DENIED)
        connection_judge(connection, verdict, NULL);
    else
        connection_enter(connection, GREETING, LAST_CHANCE_MS);
}

void route_begin(struct connection *connection, enum listener_role role)
{
    const struct net_verdict forwarded = {REASON_HOST_PORT, NULL};
    const struct authority *host = &connection->host;
    if (role == LISTENER_PUBLISHED) {
        pass_unread(connection, ROUTE_PUBLISHED, forwarded);
    } else if (role == LISTENER_HOST_PORT ||
               (host->address == GATE_ADDRESS &&
                port_list_find(&connection->gateway->settings->host_ports, host->port) != 0)) {
        pass_unread(connection, ROUTE_HOST_PORT, forwarded);
    } else if (is_proxy(connection)) {
        connection->route = ROUTE_PROXY;
        connection_enter(connection, GREETING, GREETING_MS);
    } else if (!undo_synthetic(connection)) {
        begin_with_address(connection);
    } else if (connection_judge(connection, decide(connection), NULL)) {
        /* Elsewhere the server may be the one to speak first. */
        if (port_needs_name(host->port))
            connection_enter(connection, GREETING, GREETING_MS);
        else
            dial_begin(connection);
    }
}

/* Refuses a greeting that leads nowhere, even under --audit. */
static void turn_down(struct connection *connection, struct net_verdict verdict)
{
    if (connection_judge(connection, verdict, NULL))
        connection_fail(connection, "the client named no host");
}

static void go_by_address(struct connection *connection)
{
    const struct net_verdict verdict = decide(connection);
    if (passes_by_address(connection, verdict))
        pass_unread(connection, ROUTE_ADDRESS, verdict);
    else
        turn_down(connection, verdict);
}

/* Each of these returns false if it needs more bytes. */

static bool greet_by_name(struct connection *connection, struct peeked greeting)
{
    struct inspector trial = connection->inspector;
    AUTO_TEXT struct text head = {0};
    struct inspection result = inspect(&trial, greeting.bytes, greeting.length, &head);
    if (result.reason == REASON_RULE && result.cleared == 0 && result.replaced == 0)
        return false;
    connection->inspector.protocol = trial.protocol;
    if (result.reason == REASON_RULE ||
        connection_judge(connection, (struct net_verdict){result.reason, NULL}, result.claimed))
        dial_begin(connection);
    return true;
}

/*
 * The client found the address elsewhere: in /etc/hosts, or in a cache from before a snapshot. It
 * passes if it gives an allowed name, and that name has this very address.
 */
static bool greet_by_address(struct connection *connection, struct peeked greeting)
{
    struct gateway *gateway = connection->gateway;
    struct tls_hello hello = {0};
    struct http_request request = {0};
    enum protocol protocol = protocol_sniff(greeting.bytes, greeting.length);
    enum parse parsed = protocol == PROTOCOL_TLS
                            ? tls_parse_hello(greeting.bytes, greeting.length, &hello)
                            : http_parse_request(greeting.bytes, greeting.length, &request);
    if (parsed == PARSE_MORE)
        return false;

    const ip_address address = connection->host.address;
    const struct net_target named = {.name =
                                         protocol == PROTOCOL_TLS ? hello.name : request.host.name,
                                     .port = connection->host.port};
    struct net_verdict verdict = connection_decide(connection, named);
    AUTO_STRLIST struct strlist listed = {0};
    listed_names(address, &listed);
    const bool is_allowed = verdict.rule != NULL || connection_audits(connection, verdict.reason);
    /* A refusal or a question is about a listed name, as it would be after a lookup. */
    const bool is_about_name = strlist_has(&listed, named.name) &&
                               (verdict.denial != NULL || decide(connection).rule == NULL);
    if (parsed == PARSE_BAD || *named.name == '\0' || !(is_allowed || is_about_name) ||
        (synthetic_holds(address) && synthetic_address(gateway->names, named.name) != address)) {
        go_by_address(connection);
        return true;
    }
    take_name(connection, named.name);
    connection->pinned = synthetic_holds(address) ? 0 : address;
    if (!is_allowed && !connection_judge(connection, verdict, NULL))
        return true;
    connection->verdict = verdict;
    connection->inspector.protocol = protocol;
    dial_begin(connection);
    return true;
}

static bool greet_as_proxy(struct connection *connection, struct peeked greeting)
{
    struct http_request request;
    enum parse parsed = http_parse_request(greeting.bytes, greeting.length, &request);
    if (parsed == PARSE_MORE)
        return false;
    if (parsed == PARSE_BAD || !(request.connect || request.absolute)) {
        turn_down(connection, (struct net_verdict){REASON_MALFORMED, NULL});
        return true;
    }
    connection->host = request.host;
    connection->host.port = request.host.port ? request.host.port : HTTP_PORT;
    undo_synthetic(connection);
    if (request.connect) {
        connection->connect_length = request.length;
        connection->inspector.stage =
            connection->host.has_address ? INSPECT_OPEN : INSPECT_FIRST_BYTES;
    } else {
        connection->inspector.protocol = PROTOCOL_HTTP;
        connection->inspector.single_request = true;
    }
    if (connection_judge(connection, decide(connection), NULL))
        dial_begin(connection);
    return true;
}

void route_time_out(struct connection *connection)
{
    if (connection->route == ROUTE_ADDRESS)
        go_by_address(connection);
    else
        connection_close(connection, true);
}

void route_greet(struct connection *connection)
{
    static bool (*const greeters[])(struct connection *, struct peeked) = {
        [ROUTE_NAME] = greet_by_name,
        [ROUTE_ADDRESS] = greet_by_address,
        [ROUTE_PROXY] = greet_as_proxy,
    };
    struct peeked greeting = stream_peek(&connection->client);
    if (greeting.step == FLOW_MOVED && !greeters[connection->route](connection, greeting))
        greeting.step = stream_await_more(&connection->client);
    if (greeting.step == FLOW_MOVED || greeting.step == FLOW_BLOCKED)
        return;
    if (connection->route == ROUTE_NAME && greeting.length > 0)
        turn_down(connection, (struct net_verdict){REASON_NO_NAME, NULL});
    else
        route_time_out(connection);
}
