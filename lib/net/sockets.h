/* Sockets by ip_address. Each is non-blocking and closes at exec. These set errno only. */
#pragma once

#include <sys/socket.h>

#include "plan/address.h"

#define IP_LOOPBACK4 IP4(INADDR_LOOPBACK)
#define IP_LOOPBACK6 IP6(0, 1)

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct endpoint {
    ip_address address;
    uint16_t port;
};

socklen_t endpoint_to_socket(struct endpoint endpoint, union socket_address *address);
struct endpoint endpoint_from_socket(const struct sockaddr *address);
/* Where the peer sent its packets. All zeroes on failure. */
struct endpoint socket_local(int fd);

int socket_open(ip_address address, int type);
int socket_option(int fd, int level, int name, int value);

enum {
    /* Takes connections for any address, and answers from any. */
    LISTEN_TRANSPARENT = 1,
    /* A successor may bind the port before this socket is closed. */
    LISTEN_SHARED = 2,
};

/* A listening stream or a bound datagram socket. The address :: takes IPv4 too. */
int socket_listen(struct endpoint endpoint, int type, unsigned flags);
/* Closes it with a reset, so that the peer cannot take a cut stream for a whole one. */
void socket_abort(int *fd);
