/*
 * Serves DNS over UDP and TCP. It answers a name that no rule allows itself, at once, and never
 * forwards a query. Its owner gives the addresses of the allowed names.
 */
#pragma once

#include "net/dns.h"
#include "net/journal.h"
#include "net/loop.h"
#include "net/sockets.h"

/* A query and the way back to its client. A copy can be answered later. */
struct exchange {
    struct dns_query query;
    /* The rule for its name; NULL under --audit if there is none. */
    const struct net_rule *rule;

    int fd;
    /* Over TCP, the number of the stream; else 0. */
    uint64_t stream;
    union socket_address peer;
    socklen_t peer_size;
    /* The address that was asked, as the kernel reported it, to answer from. */
    _Alignas(struct cmsghdr) char control[64];
    size_t control_size;
};

struct nameserver_config {
    int loop;
    const struct net_rules *rules;
    struct journal *journal;
    bool audit;
    /* A name without a rule is answered too, since the user will be asked at its connection. */
    bool asks;
    /* Names that are answered without a rule. Ends in NULL, or is NULL. */
    const char *const *own_names;
    /* Gets each A and AAAA query for an allowed name, and calls nameserver_reply. */
    void (*resolve)(void *context, const struct exchange *exchange);
    void *context;
};

struct nameserver *nameserver_create(const struct nameserver_config *config);
/* Takes a socket from socket_listen, of either type. Sets errno only. */
int nameserver_serve(struct nameserver *server, int fd, int type);
/* Takes a connection. If there are too many, the oldest is closed. */
void nameserver_adopt(struct nameserver *server, int fd);
void nameserver_reply(struct nameserver *server, const struct exchange *exchange,
                      const struct dns_answer *answer);
