#include "net/nameserver.h"

#include <errno.h>
#include <resolv.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/strlist.h"
#include "base/text.h"

enum {
    STREAMS = 64,
    SOCKETS = 4,
    LONGEST_QUERY = 1232,
    LENGTH_SIZE = 2,
    QUERIES_A_TURN = 16
};

struct port {
    struct watcher watcher;
    struct nameserver *server;
};

struct stream {
    struct port port;
    uint64_t number;
    /* Queries that await their answer, which a client that has finished sending still gets. */
    unsigned pending;
    bool ended;
    size_t filled;
    uint8_t buffer[LENGTH_SIZE + LONGEST_QUERY];
};

struct nameserver {
    struct nameserver_config config;
    struct port sockets[SOCKETS];
    size_t socket_count;
    struct stream streams[STREAMS];
    uint64_t streams_opened;

    /* From resolv.conf, which a sandboxed process shares with the host. */
    bool read_search;
    struct strlist search;
    size_t ndots;
};

static void close_stream(struct stream *stream)
{
    if (stream->number != 0)
        close(stream->port.watcher.fd);
    stream->port.watcher.fd = -1;
    stream->number = 0;
}

void nameserver_reply(struct nameserver *server, const struct exchange *exchange,
                      const struct dns_answer *answer)
{
    uint8_t framed[LENGTH_SIZE + DNS_MESSAGE_SIZE];
    size_t length = dns_write_answer(&exchange->query, answer, framed + LENGTH_SIZE);
    if (exchange->stream == 0) {
        const struct msghdr message = {
            .msg_name = (void *)&exchange->peer,
            .msg_namelen = exchange->peer_size,
            .msg_iov = &(struct iovec){framed + LENGTH_SIZE, length},
            .msg_iovlen = 1,
            .msg_control = (void *)exchange->control,
            .msg_controllen = exchange->control_size,
        };
        sendmsg(exchange->fd, &message, 0);
        return;
    }
    struct stream *stream = &server->streams[exchange->stream % STREAMS];
    if (stream->number != exchange->stream)
        return;
    ip_to_bytes(length, framed, LENGTH_SIZE);
    length += LENGTH_SIZE;
    stream->pending--;
    /* A client that does not read its answers loses its stream. */
    if (send(exchange->fd, framed, length, MSG_NOSIGNAL) != (ssize_t)length ||
        (stream->ended && stream->pending == 0))
        close_stream(stream);
}

static void read_search_list(struct nameserver *server)
{
    struct __res_state state = {0};
    server->read_search = true;
    if (res_ninit(&state) < 0)
        return;
    for (char **domain = state.dnsrch; *domain != NULL; domain++) {
        char name[HOST_NAME_SIZE];
        if (host_name_canonical(*domain, strlen(*domain), name))
            strlist_add(&server->search, name);
    }
    server->ndots = state.ndots;
    res_nclose(&state);
}

static bool is_named_exactly(const struct net_rule *rule)
{
    return rule != NULL && rule->host.kind == HOST_NAME;
}

/*
 * With ndots:5, as in a Kubernetes pod, a resolver asks for a.test.svc.cluster.local before a.test.
 * An address for that would be the wrong name's, and a denial would be no fault of the command's.
 */
static bool is_search_attempt(struct nameserver *server, const char *name)
{
    if (!server->read_search)
        read_search_list(server);
    const size_t length = strlen(name);
    vec_each (domain, &server->search) {
        size_t suffix = strlen(*domain) + 1;
        if (length <= suffix || name[length - suffix] != '.' ||
            !str_equal(name + length - suffix + 1, *domain))
            continue;
        AUTO_FREE char *stem = str_copy_n(name, length - suffix);
        size_t dots = 0;
        for (const char *c = stem; *c != '\0'; c++)
            dots += *c == '.';
        const struct net_rule *rule = net_rule_for_name(server->config.rules, stem);
        if (dots < server->ndots &&
            (dots == 0 ? is_named_exactly(rule)
                       : rule != NULL || server->config.audit || server->config.asks))
            return true;
    }
    return false;
}

/* Programs look up their own host's name, and addresses in reverse, without meaning to connect. */
static bool is_habit(const char *name)
{
    char own[HOST_NAME_SIZE] = "";
    gethostname(own, sizeof(own) - 1);
    const char *last = strrchr(name, '.');
    return strcasecmp(name, own) == 0 || (last != NULL && str_equal(last, ".arpa"));
}

static bool is_own_name(const struct nameserver *server, const char *name)
{
    for (const char *const *own = server->config.own_names; own != NULL && *own != NULL; own++) {
        if (str_equal(*own, name))
            return true;
    }
    return false;
}

static struct decision judge(struct nameserver *server, const struct dns_query *query, bool address)
{
    struct decision decision = {.event = "dns", .target.name = query->name};
    decision.verdict.reason = query->valid_name ? REASON_NOT_LISTED : REASON_BAD_NAME;
    decision.harmless = *query->name == '\0';
    if (!query->valid_name)
        return decision;

    /* _http._tcp.NAME and the like ask about NAME. */
    const char *name = query->name;
    while (!address && *name == '_' && strchr(name, '.') != NULL)
        name = strchr(name, '.') + 1;
    decision.target.name = name;
    const struct net_rule *rule = net_rule_for_name(server->config.rules, name);
    if (is_own_name(server, name))
        decision.verdict.reason = REASON_GATE;
    else if (!is_named_exactly(rule) &&
             (is_search_attempt(server, name) || (!rule && is_habit(name))))
        decision.harmless = true;
    else if ((decision.verdict.denial = net_denial_for_name(server->config.rules, name)) != NULL)
        decision.verdict.reason = REASON_DENIED;
    else if (rule != NULL)
        decision.verdict = (struct net_verdict){REASON_RULE, rule};
    else if (server->config.asks)
        decision.verdict = (struct net_verdict){REASON_GATE};
    else
        decision.audited = server->config.audit;
    return decision;
}

static void answer(struct nameserver *server, struct exchange *exchange)
{
    const struct dns_query *query = &exchange->query;
    struct dns_answer empty = {.status = query->status};
    if (query->status == DNS_NOERROR) {
        bool address = query->type == DNS_TYPE_A || query->type == DNS_TYPE_AAAA;
        struct decision decision = judge(server, query, address);
        journal_write(server->config.journal, &decision);
        if (!net_reason_allows(decision.verdict.reason) && !decision.audited) {
            empty.status = DNS_NXDOMAIN;
        } else if (address) {
            exchange->rule = decision.verdict.rule;
            server->config.resolve(server->config.context, exchange);
            return;
        }
    }
    nameserver_reply(server, exchange, &empty);
}

static void read_datagrams(struct watcher *watcher, uint32_t events)
{
    (void)events;
    for (int i = 0; i < QUERIES_A_TURN; i++) {
        uint8_t bytes[LONGEST_QUERY];
        struct exchange exchange = {.fd = watcher->fd};
        struct msghdr message = {
            .msg_name = &exchange.peer,
            .msg_namelen = sizeof(exchange.peer),
            .msg_iov = &(struct iovec){bytes, sizeof(bytes)},
            .msg_iovlen = 1,
            .msg_control = exchange.control,
            .msg_controllen = sizeof(exchange.control),
        };
        ssize_t length = recvmsg(watcher->fd, &message, 0);
        if (length < 0)
            return;
        exchange.peer_size = message.msg_namelen;
        exchange.control_size = message.msg_controllen;
        if (dns_parse_query(bytes, (size_t)length, &exchange.query))
            answer(CONTAINER_OF(watcher, struct port, watcher)->server, &exchange);
    }
}

/* Answers the first query in the buffer. False if that is not whole yet, or the stream is gone. */
static bool take_query(struct stream *stream)
{
    struct cursor cursor = cursor_over(stream->buffer, stream->filled);
    size_t length = cursor_be(&cursor, LENGTH_SIZE);
    const uint8_t *bytes = cursor_take(&cursor, length);
    if (bytes == NULL && length <= LONGEST_QUERY)
        return false;
    struct exchange exchange = {.fd = stream->port.watcher.fd, .stream = stream->number};
    if (bytes == NULL || !dns_parse_query(bytes, length, &exchange.query)) {
        close_stream(stream);
        return false;
    }
    stream->filled = cursor.left;
    memmove(stream->buffer, cursor.next, cursor.left);
    stream->pending++;
    answer(stream->port.server, &exchange);
    return stream->number != 0;
}

static void read_stream(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct stream *stream = CONTAINER_OF(watcher, struct stream, port.watcher);
    ssize_t got = recv(watcher->fd, stream->buffer + stream->filled,
                       sizeof(stream->buffer) - stream->filled, 0);
    if (got > 0) {
        stream->filled += (size_t)got;
        while (take_query(stream))
            continue;
    } else if (got == 0 && stream->pending > 0 && !stream->ended) {
        stream->ended = true;
        loop_again(stream->port.server->config.loop, watcher, 0);
    } else if (got == 0 || errno != EAGAIN) {
        close_stream(stream);
    }
}

void nameserver_adopt(struct nameserver *server, int fd)
{
    const uint64_t number = ++server->streams_opened;
    struct stream *stream = &server->streams[number % STREAMS];
    close_stream(stream);
    *stream = (struct stream){.port = {{fd, read_stream}, server}, .number = number};
    if (loop_add(server->config.loop, &stream->port.watcher, EPOLLIN) < 0)
        close_stream(stream);
}

static void accept_stream(struct watcher *watcher, uint32_t events)
{
    (void)events;
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        nameserver_adopt(CONTAINER_OF(watcher, struct port, watcher)->server, fd);
}

int nameserver_serve(struct nameserver *server, int fd, int type)
{
    if (server->socket_count == SOCKETS) {
        errno = EMFILE;
        return -1;
    }
    struct port *port = &server->sockets[server->socket_count++];
    *port = (struct port){{fd, type == SOCK_STREAM ? accept_stream : read_datagrams}, server};
    return loop_add(server->config.loop, &port->watcher, EPOLLIN);
}

struct nameserver *nameserver_create(const struct nameserver_config *config)
{
    struct nameserver *server = mem_alloc(sizeof(*server));
    server->config = *config;
    return server;
}
