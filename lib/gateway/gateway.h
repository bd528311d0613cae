/*
 * The DNS gate and the gateway. They live in the host's network namespace, and serve listeners that
 * were made in the command's. One thread and one epoll loop carry every connection.
 */
#pragma once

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
    const struct net_settings *settings;
    struct journal *journal;
    /* Whether the command is a VMM, so that published ports are its guest's. */
    bool (*has_guest)(void *context);
    /* Returns a stream socket of the command's namespace, for this address's family. */
    int (*open_inside)(void *context, ip_address address);
    void *context;
};

/* The configuration must outlast it. */
struct gateway *gateway_create(const struct gateway_config *config, int loop, struct error *error);
MUST_CHECK int gateway_listen(struct gateway *gateway, int fd, enum listener_role role,
                              struct error *error);
/* One turn of the loop. */
MUST_CHECK int gateway_turn(struct gateway *gateway, struct error *error);
/*
 * Delivers what the command wrote before it ended, and closes and records every connection.
 * Returns whether all of it was taken in time.
 */
bool gateway_finish(struct gateway *gateway);
