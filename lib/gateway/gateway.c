#include "gateway/gateway.h"

#include <unistd.h>

#include "base/privilege.h"
#include "base/units.h"
#include "gateway/connection.h"
#include "net/nameserver.h"

enum {
    ACCEPTS_A_TURN = 32,
    TICK_MS = 50,
    /* For pipes, DNS streams and listeners. */
    SPARE_DESCRIPTORS = 192,
    /* The addresses never change, but the policy of a snapshot's next run may. */
    SYNTHETIC_TTL = 60,
    DRAIN_IDLE_MS = 5000,
    DRAIN_MS = 10000,
    /* A handshake, and a few refusals. */
    CURT_BYTES = 16 << 10,
};

static void accept_clients(struct watcher *watcher, uint32_t events)
{
    (void)events;
    const struct listener *listener = CONTAINER_OF(watcher, struct listener, watcher);
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        const struct endpoint destination = socket_local(fd);
        if (listener->role == LISTENER_GATE && destination.port == DNS_PORT) {
            nameserver_adopt(listener->gateway->nameserver, fd);
            continue;
        }
        struct connection *connection = connection_open(listener->gateway, fd, destination);
        if (connection != NULL)
            route_begin(connection, listener->role);
    }
}

static void answer_name(void *context, const struct exchange *exchange)
{
    struct gateway *gateway = context;
    const char *name = exchange->query.name;
    bool own = false;
    for (const char *const *each = gateway->own_names; *each != NULL; each++)
        own |= str_equal(name, *each);
    ip_address address = own ? GATE_ADDRESS : synthetic_address(gateway->names, name);
    nameserver_reply(gateway->nameserver, exchange,
                     &(struct dns_answer){DNS_NOERROR, &address, 1, SYNTHETIC_TTL});
}

/* Each connection takes two descriptors. Staying below the limit keeps accept from failing. */
static uint64_t room_for_connections(const struct net_settings *settings, uint64_t files)
{
    uint64_t spare = SPARE_DESCRIPTORS + 2 * (lookups_at_once() + settings->host_ports.count +
                                              settings->published.count);
    uint64_t room = files > 2 * spare ? (files - spare) / 2 : files / 4;
    return room < settings->max_connections ? room : settings->max_connections;
}

struct gateway *gateway_create(const struct gateway_config *config, int loop, struct error *error)
{
    struct net_settings *settings = config->settings;
    const uint64_t files = descriptors_raise_limit();
    struct lookups *lookups = lookups_create(loop, error);
    struct netlink *routes = lookups ? netlink_open(NETLINK_ROUTE, error) : NULL;
    if (routes == NULL)
        return NULL;

    struct gateway *gateway = mem_alloc(sizeof(*gateway));
    *gateway = (struct gateway){
        .config = config,
        .settings = settings,
        .loop = loop,
        .journal = config->journal,
        .lookups = lookups,
        .names = synthetic_create(&settings->rules),
        .routes = routes,
        .own_names = {GATE_NAME},
        .most_open = room_for_connections(settings, files),
        .asker = {config->asker, asking_hear},
    };
    if (config->asker >= 0 && loop_add(loop, &gateway->asker, EPOLLIN) < 0)
        gateway->asker.fd = -1;
    /* A client that is configured for the company's proxy finds the gateway under its name. */
    for (size_t i = 0, count = 1; i < SCHEME_COUNT; i++) {
        if (*settings->proxy.upstreams[i].host.name != '\0')
            gateway->own_names[count++] = settings->proxy.upstreams[i].host.name;
    }
    TAILQ_INIT(&gateway->open);
    TAILQ_INIT(&gateway->timed);
    TAILQ_INIT(&gateway->closed);
    gateway->nameserver = nameserver_create(&(struct nameserver_config){
        .loop = loop,
        .rules = &settings->rules,
        .journal = config->journal,
        .audit = settings->audit,
        .asks = gateway->asker.fd >= 0 && !settings->audit,
        .own_names = gateway->own_names,
        .resolve = answer_name,
        .context = gateway,
    });
    return gateway;
}

int gateway_listen(struct gateway *gateway, int fd, enum listener_role role, struct error *error)
{
    int result;
    if (role == LISTENER_DNS) {
        result = nameserver_serve(gateway->nameserver, fd, SOCK_DGRAM);
    } else {
        struct listener *listener = mem_alloc(sizeof(*listener));
        *listener = (struct listener){{fd, accept_clients}, gateway, role, socket_local(fd).port};
        vec_push(&gateway->listeners, listener);
        result = loop_add(gateway->loop, &listener->watcher, EPOLLIN);
    }
    return result < 0 ? fail_errno(error, "the gateway cannot take a listener") : 0;
}

int gateway_publish(struct gateway *gateway, uint16_t port, struct error *error)
{
    const int fd = socket_listen((struct endpoint){IP_LOOPBACK4, port}, SOCK_STREAM, 0);
    return fd < 0 ? fail_errno(error, "cannot publish port %u", port)
                  : gateway_listen(gateway, fd, LISTENER_PUBLISHED, error);
}

static int take_host_port(struct gateway *gateway, uint16_t port, struct error *error)
{
    const struct gateway_config *config = gateway->config;
    const int four = config->listen_inside(config->context, (struct endpoint){IP_LOOPBACK4, port});
    if (four < 0)
        return fail(error, "cannot take host-port %u; is it in use in the sandbox?", port);
    const int six = config->listen_inside(config->context, (struct endpoint){IP_LOOPBACK6, port});
    return gateway_listen(gateway, four, LISTENER_HOST_PORT, error) < 0 ? -1
           : six < 0                                                    ? 0
                     : gateway_listen(gateway, six, LISTENER_HOST_PORT, error);
}

/* A listener stays in memory, since this turn of the loop may still come to it. */
static void close_stale_listeners(struct gateway *gateway)
{
    const struct net_settings *settings = gateway->settings;
    vec_each (item, &gateway->listeners) {
        struct listener *listener = *item;
        const struct port_list *ports =
            listener->role == LISTENER_PUBLISHED ? &settings->published : &settings->host_ports;
        if (listener->role == LISTENER_GATE || listener->watcher.fd < 0 ||
            port_list_find(ports, listener->port) != 0)
            continue;
        loop_remove(gateway->loop, &listener->watcher);
        close(fd_take(&listener->watcher.fd));
    }
}

int gateway_change(struct gateway *gateway, bool grants, enum key key, const char *value,
                   struct error *error)
{
    struct net_settings *settings = gateway->settings;
    struct port_list *ports = key == KEY_PUBLISH ? &settings->published : &settings->host_ports;
    const size_t before = ports->count;
    int result = net_settings_change(settings, grants, key, value, error);
    if (ports->count > before) {
        result = (key == KEY_PUBLISH ? gateway_publish
                                     : take_host_port)(gateway, ports->items[before].near, error);
        ports->count = result < 0 ? before : ports->count;
    }
    close_stale_listeners(gateway);
    connections_judge_again(gateway);
    return result;
}

void gateway_curt_hosts(const struct gateway *gateway, struct strlist *names)
{
    vec_each (host, &gateway->reached) {
        if (host->most_received < CURT_BYTES)
            strlist_add(names, host->name);
    }
}

int gateway_turn(struct gateway *gateway, struct error *error)
{
    if (loop_turn(gateway->loop, TAILQ_EMPTY(&gateway->timed) ? -1 : TICK_MS) < 0)
        return fail_errno(error, "the gateway cannot wait");
    connections_sweep(gateway);
    return 0;
}

static bool has_more_to_send(struct connection *connection)
{
    struct stream *client = &connection->client;
    return connection->stage < REFUSING && connection->stage != ASKING && !client->finished &&
           (client->pipe != NULL || stream_peek(client).step == FLOW_MOVED);
}

static bool any_has_more_to_send(struct gateway *gateway)
{
    for (struct connection *each = TAILQ_FIRST(&gateway->open); each != NULL;
         each = TAILQ_NEXT(each, link)) {
        if (has_more_to_send(each))
            return true;
    }
    return false;
}

static void drain(struct gateway *gateway)
{
    const uint64_t start = now_ms();
    uint64_t progress = start;
    for (uint64_t now = start; now - progress < DRAIN_IDLE_MS && now - start < DRAIN_MS;
         now = now_ms()) {
        const uint64_t sent = gateway->config->tally->sent;
        const bool waiting = any_has_more_to_send(gateway);
        if (loop_turn(gateway->loop, waiting ? TICK_MS : 0) <= 0 && !waiting)
            break;
        connections_sweep(gateway);
        if (gateway->config->tally->sent != sent)
            progress = now;
    }
}

bool gateway_finish(struct gateway *gateway)
{
    drain(gateway);
    bool delivered = true;
    while (!TAILQ_EMPTY(&gateway->open)) {
        struct connection *connection = TAILQ_FIRST(&gateway->open);
        if (connection->stage == GREETING) {
            route_time_out(connection);
        } else if (has_more_to_send(connection)) {
            connection_abandon(connection);
            delivered = false;
        } else {
            connection_close(connection, false);
        }
    }
    connections_sweep(gateway);
    journal_flush(gateway->journal);
    return delivered;
}
