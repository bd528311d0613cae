/*
 * The DNS gate and the gateway. They live in the host's network namespace, and serve listeners that
 * were made in the command's. One thread and one epoll loop carry every connection.
 */
#pragma once

#include "gateway/opened.h"
#include "gateway/talk.h"
#include "net/journal.h"
#include "net/settings.h"
#include "net/sockets.h"

enum listener_role {
    /* Every TCP connection that leaves the command, and DNS over TCP. */
    LISTENER_GATE,
    LISTENER_DNS,
    LISTENER_HOST_PORT,
    /* The only one that is on the host's side. */
    LISTENER_PUBLISHED,
};

struct gateway_config {
    struct net_settings *settings;
    struct tally *tally;
    /* Sockets to the opener and to askwrap, or -1. */
    int opener;
    int asker;
    struct journal *journal;
    /* Whether the command is a VMM, so that published ports are its guest's. */
    bool (*has_guest)(void *context);
    /* Returns a stream socket of the command's namespace, for this address's family. */
    int (*open_inside)(void *context, ip_address address);
    /* Returns a listener there, on a loopback address. */
    int (*listen_inside)(void *context, struct endpoint endpoint);
    void *context;
};

/* The configuration must outlast it. */
struct gateway *gateway_create(const struct gateway_config *config, int loop, struct error *error);
MUST_CHECK int gateway_listen(struct gateway *gateway, int fd, enum listener_role role,
                              struct error *error);
/* Listens on the host's loopback for a port that is published. */
MUST_CHECK int gateway_publish(struct gateway *gateway, uint16_t port, struct error *error);
/* Grants or revokes a rule, and ends the connections that are no longer allowed. */
MUST_CHECK int gateway_change(struct gateway *gateway, bool grants, enum key key, const char *value,
                              struct error *error);
/* One turn of the loop. */
MUST_CHECK int gateway_turn(struct gateway *gateway, struct error *error);
/*
 * Delivers what the command wrote before it ended, and closes and records every connection.
 * Returns whether all of it was taken in time.
 */
bool gateway_finish(struct gateway *gateway);
/* After that: adds the hosts that were reached and sent next to nothing, as one that wants a token
 * does. */
void gateway_curt_hosts(const struct gateway *gateway, struct strlist *names);
