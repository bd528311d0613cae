#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/connection.h"
#include "net/request.h"

enum {
    PATIENCE_MS = 30000,
    /* For an address with others behind it, so that broken IPv6 costs little. */
    ATTEMPT_MS = 2000,
};

static void begin_relay(struct connection *connection)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    size_t sent = 0;
    if (connection->connect_length > 0) {
        stream_send(&connection->client, established, strlen(established), &sent);
        if (sent < strlen(established) ||
            !stream_discard(&connection->client, connection->connect_length)) {
            connection_close(connection, true);
            return;
        }
    }
    free(connection->candidates);
    connection->candidates = NULL;
    connection_enter(connection, RELAYING, 0);
    const struct net_target target = connection_target(connection);
    if (net_is_opened(&connection->gateway->settings->rules, &target))
        connection_hand_over(connection);
    else
        relay_step(connection);
}

static uint16_t port_to_dial(const struct connection *connection)
{
    const struct net_settings *settings = connection->gateway->settings;
    const uint16_t port = connection->host.port;
    if (connection->route == ROUTE_HOST_PORT)
        return port_list_find(&settings->host_ports, port);
    if (connection->route == ROUTE_PUBLISHED)
        return port_list_find(&settings->published, port);
    return connection->proxy ? connection->proxy->host.port : port;
}

static int start_connect(struct connection *connection, ip_address address)
{
    struct gateway *gateway = connection->gateway;
    const struct gateway_config *config = gateway->config;
    int fd = connection->route == ROUTE_PUBLISHED ? config->open_inside(config->context, address)
                                                  : socket_open(address, SOCK_STREAM);
    connection->server.watcher.fd = fd;
    union socket_address remote;
    const uint16_t port =
        connection->guest == TO_FORWARDER ? FORWARDER_PORT : port_to_dial(connection);
    socklen_t size = endpoint_to_socket((struct endpoint){address, port}, &remote);
    if (fd < 0 || socket_option(fd, SOL_TCP, TCP_NODELAY, 1) < 0 ||
        (connect(fd, &remote.any, size) < 0 && errno != EINPROGRESS))
        return -1;
    return loop_add(gateway->loop, &connection->server.watcher, STREAM_EVENTS);
}

/* `code` is why the attempt before this one failed. */
static void try_next(struct connection *connection, int code)
{
    struct addresses *left = connection->candidates;
    if (connection->guest == TO_GUEST && code == ECONNREFUSED) {
        connection->guest = TO_FORWARDER;
        left->items[left->count++] = INSIDE_ADDRESS;
    }
    while (left->count > 0) {
        ip_address address = left->items[0];
        memmove(left->items, left->items + 1, --left->count * sizeof(address));
        stream_close(&connection->server, false);
        connection->address = connection->proxy ? 0 : address;
        if (start_connect(connection, address) == 0) {
            connection_enter(connection, DIALLING, left->count > 0 ? ATTEMPT_MS : PATIENCE_MS);
            return;
        }
        code = errno;
    }
    connection_fail(connection, strerror(code));
}

static void dial(struct connection *connection, const struct addresses *addresses)
{
    connection->candidates = mem_alloc(sizeof(*addresses));
    *connection->candidates = *addresses;
    try_next(connection, EHOSTUNREACH);
}

/* Keeps the addresses that may be dialled. Nothing is looked up again after this check. */
static void check_and_dial(struct connection *connection, const struct addresses *found)
{
    struct net_target target = connection_target(connection);
    struct addresses good = {0};
    struct net_verdict verdict = {REASON_MISMATCH, NULL};
    connection->address = connection->pinned;
    target.has_address = true;
    for (size_t i = 0; i < found->count; i++) {
        target.address = found->items[i];
        if (connection->pinned != 0 && target.address != connection->pinned)
            continue;
        struct net_verdict each = connection_decide(connection, target);
        if (good.count == 0) {
            verdict = each;
            connection->address = target.address;
        }
        if (each.rule != NULL || connection_audits(connection, each.reason))
            good.items[good.count++] = target.address;
    }
    /* To an audit, a missing allow-private says more than a missing name. */
    if (verdict.reason == REASON_PRIVATE)
        connection->verdict.reason = REASON_RULE;
    if (connection_judge(connection, verdict, NULL))
        dial(connection, &good);
}

static void resolved(struct lookup_waiter *waiter, const struct lookup_result *result)
{
    struct connection *connection = CONTAINER_OF(waiter, struct connection, waiter);
    if (result->failure != 0)
        connection_fail(connection, gai_strerror(result->failure));
    else if (connection->proxy)
        dial(connection, &result->addresses);
    else
        check_and_dial(connection, &result->addresses);
}

/* Unless the client has had to speak first, only the port tells. */
static enum scheme scheme_of(const struct connection *connection)
{
    const enum protocol protocol = connection->inspector.protocol;
    const bool plain = protocol == PROTOCOL_HTTP ||
                       (protocol != PROTOCOL_TLS && connection->host.port == HTTP_PORT);
    return plain ? SCHEME_HTTP : SCHEME_OTHER;
}

void dial_begin(struct connection *connection)
{
    static const struct addresses loopback = {{IP_LOOPBACK4, IP_LOOPBACK6}, 2};
    static const struct addresses guest = {{INSIDE_ADDRESS}, 1};
    struct gateway *gateway = connection->gateway;
    connection_enter(connection, RESOLVING, PATIENCE_MS);
    if (connection->route == ROUTE_HOST_PORT || connection->route == ROUTE_PUBLISHED) {
        if (connection->route == ROUTE_PUBLISHED &&
            gateway->config->has_guest(gateway->config->context))
            connection->guest = TO_GUEST;
        dial(connection, connection->guest == TO_GUEST ? &guest : &loopback);
        return;
    }
    const struct upstream *proxy =
        proxy_choose(&gateway->settings->proxy, scheme_of(connection), &connection->host);
    if (proxy != NULL && !proxy->usable) {
        AUTO_FREE char *why = str_format("%s is not an http:// URL", proxy->source);
        connection_fail(connection, why);
        return;
    }
    connection->proxy = proxy;
    const struct authority *peer = proxy ? &proxy->host : &connection->host;
    if (peer->has_address) {
        dial(connection, &(struct addresses){{peer->address}, 1});
        return;
    }
    connection->waiter.done = resolved;
    lookup_start(gateway->lookups, peer->name, &connection->waiter);
}

static void ask_for_tunnel(struct connection *connection)
{
    AUTO_TEXT struct text host = {0};
    authority_write(&connection->host, &host);
    AUTO_FREE char *request = str_format("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host.data,
                                         host.data, connection->proxy->fields);
    size_t sent = 0;
    stream_send(&connection->server, request, strlen(request), &sent);
    if (sent < strlen(request))
        connection_fail(connection, "the upstream proxy took no request");
    else
        connection_enter(connection, TUNNELLING, PATIENCE_MS);
}

static void read_tunnel_answer(struct connection *connection)
{
    struct peeked answer = stream_peek(&connection->server);
    struct http_response response;
    enum parse parsed = http_parse_response(answer.bytes, answer.length, &response);
    const unsigned status = response.status;
    if (answer.step == FLOW_MOVED && parsed == PARSE_MORE)
        answer.step = stream_await_more(&connection->server);
    if (answer.step == FLOW_BLOCKED)
        return;
    if (parsed == PARSE_DONE && status / 100 == 2 &&
        stream_discard(&connection->server, response.length)) {
        begin_relay(connection);
        return;
    }
    AUTO_FREE char *why = status ? str_format("the upstream proxy answered %u", status)
                                 : str_copy("the upstream proxy gave no answer");
    connection_fail(connection, why);
}

static void ask_forwarder(struct connection *connection)
{
    const in_port_t port = htons(port_to_dial(connection));
    size_t sent = 0;
    stream_send(&connection->server, (const char *)&port, sizeof(port), &sent);
    if (sent < sizeof(port))
        connection_fail(connection, strerror(ECONNREFUSED));
    else
        connection_enter(connection, TUNNELLING, PATIENCE_MS);
}

static void read_forwarder_answer(struct connection *connection)
{
    const struct peeked answer = stream_peek(&connection->server);
    if (answer.step == FLOW_MOVED && stream_discard(&connection->server, 1))
        begin_relay(connection);
    else if (answer.step != FLOW_BLOCKED)
        connection_fail(connection, strerror(ECONNREFUSED));
}

void dial_step(struct connection *connection, uint32_t server_events)
{
    if (connection->stage == TUNNELLING) {
        (connection->guest == TO_FORWARDER ? read_forwarder_answer
                                           : read_tunnel_answer)(connection);
        return;
    }
    if (server_events == 0)
        return;
    if (server_events & (EPOLLERR | EPOLLHUP)) {
        /* A server that spoke and then reset the connection was reached. */
        ssize_t got = recv(connection->server.watcher.fd, &(char){0}, 1, MSG_PEEK);
        if (got < 0) {
            try_next(connection, errno);
            return;
        }
    }
    if (connection->guest == TO_FORWARDER) {
        ask_forwarder(connection);
        return;
    }
    if (connection->proxy && connection->inspector.protocol != PROTOCOL_HTTP) {
        ask_for_tunnel(connection);
        return;
    }
    /* Proxies mostly refuse a tunnel to port 80, and want such requests as URLs. */
    if (connection->proxy)
        connection->inspector.proxy_fields = connection->proxy->fields;
    begin_relay(connection);
}

void dial_time_out(struct connection *connection)
{
    if (connection->stage == DIALLING)
        try_next(connection, ETIMEDOUT);
    else
        connection_fail(connection, strerror(ETIMEDOUT));
}
