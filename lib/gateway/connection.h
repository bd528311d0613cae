/*
 * One connection through the gateway, as the gateway's own files share it.
 *
 *     route.c       where the client wants to go, and whether it may      GREETING
 *     asking.c      the user's word on a host that is not listed            ASKING
 *     dial.c        the lookup, the check of each address, the proxy      RESOLVING to TUNNELLING
 *     relay.c       the bytes, past the inspector                         RELAYING
 *     connection.c  deadlines, refusals and the one event                 REFUSING, LINGERING
 */
#pragma once

#include "gateway/gateway.h"
#include "gateway/inspect.h"
#include "gateway/stream.h"
#include "net/lookup.h"
#include "net/netlink.h"
#include "net/synthetic.h"

enum stage {
    GREETING,
    ASKING,
    RESOLVING,
    DIALLING,
    TUNNELLING,
    RELAYING,
    /* Waits for a first byte, to say no in the client's own protocol. */
    REFUSING,
    /* Has said no, and reads on, since a reset could destroy the answer. */
    LINGERING,
    CLOSED,
};

enum route {
    /* To a synthetic address. */
    ROUTE_NAME,
    /* To a real one, perhaps from /etc/hosts. */
    ROUTE_ADDRESS,
    /* To the gateway as a proxy. */
    ROUTE_PROXY,
    ROUTE_HOST_PORT,
    ROUTE_PUBLISHED,
};

TAILQ_HEAD(connections, connection);

struct listener {
    struct watcher watcher;
    struct gateway *gateway;
    enum listener_role role;
    uint16_t port;
};

struct reached_host {
    char *name;
    /* Over any one connection. */
    uint64_t most_received;
};

struct gateway {
    const struct gateway_config *config;
    struct net_settings *settings;
    int loop;
    struct journal *journal;
    struct lookups *lookups;
    struct nameserver *nameserver;
    struct synthetic *names;
    struct netlink *routes;
    /* Ends in NULL. */
    const char *own_names[SCHEME_COUNT + 2];
    VEC(struct listener *) listeners;

    /* `timed` has those of `open` with a deadline, in the order that they got it. */
    struct connections open, timed, closed;
    uint64_t open_count;
    uint64_t most_open;
    uint64_t next_sweep;
    VEC(struct reached_host) reached;

    /* Its descriptor is -1 if nobody can be asked. */
    struct watcher asker;
    /* Lines of a policy: those that await an answer, and those that have had a no. */
    struct strlist questions;
    struct strlist declined;
};

struct connection {
    struct gateway *gateway;
    struct stream client, server;
    enum stage stage;
    enum route route;
    /* As it was accepted. */
    struct endpoint destination;
    /* While it is ASKING. */
    char *question;
    /* What the user has allowed for this connection alone. */
    struct net_rules once;

    struct authority host;
    /* The address that the client chose itself, if `host` came from its greeting; else 0. */
    ip_address pinned;
    struct net_verdict verdict;
    /* The address that was dialled or refused; else 0. */
    ip_address address;

    struct lookup_waiter waiter;
    /* Those left to try. */
    struct addresses *candidates;
    /* NULL if the connection is direct. */
    const struct upstream *proxy;
    /* A guest's own address is tried first, and then its forwarder: see guest/forwarder.h. */
    enum {
        NOT_TO_GUEST,
        TO_GUEST,
        TO_FORWARDER
    } guest;
    /* The length of a CONNECT request that awaits its answer. */
    size_t connect_length;

    struct inspector inspector;
    /* The client's bytes that may go on unread, and how much of a rewritten head has gone. */
    uint64_t cleared;
    size_t head_sent;

    /* What to tell the client, as an HTTP status and a line. */
    unsigned refusal_status;
    char *refusal;
    bool recorded;

    uint64_t deadline;
    TAILQ_ENTRY(connection) link, timed_link;
};

/* NULL, with the socket closed, if there is no room for it. */
struct connection *connection_open(struct gateway *gateway, int fd, struct endpoint destination);
/* Goes to a stage, for at most `timeout_ms`, or with 0 for as long as it takes. */
void connection_enter(struct connection *connection, enum stage stage, unsigned timeout_ms);
struct net_target connection_target(const struct connection *connection);
/* The gateway's rules first, and then the connection's own. */
struct net_verdict connection_decide(const struct connection *connection, struct net_target target);
/* Notes a verdict, and returns whether to go on, as --audit mostly does. If not, it has refused, or
 * is asking. */
bool connection_judge(struct connection *connection, struct net_verdict verdict,
                      const char *claimed);
bool connection_audits(const struct connection *connection, enum net_reason reason);
/* Ends an allowed connection that cannot be made. */
void connection_fail(struct connection *connection, const char *why);
/* Gives the client the refusal that was noted. */
void connection_refuse(struct connection *connection);
void connection_close(struct connection *connection, bool reset);
/* Resets a connection whose server has not taken the client's last bytes, and records that. */
void connection_abandon(struct connection *connection);
/* Gives both sockets to the opener. */
void connection_hand_over(struct connection *connection);
/* After a change of the rules. */
void connections_judge_again(struct gateway *gateway);
void connections_sweep(struct gateway *gateway);

void route_begin(struct connection *connection, enum listener_role role);
void route_greet(struct connection *connection);
void route_time_out(struct connection *connection);

/* Gives true if the connection now waits for an answer. Otherwise it may sharpen the verdict. */
bool asking_begin(struct connection *connection, struct net_verdict *verdict);
void asking_hear(struct watcher *asker, uint32_t events);

void dial_begin(struct connection *connection);
void dial_step(struct connection *connection, uint32_t server_events);
void dial_time_out(struct connection *connection);

void relay_step(struct connection *connection);
