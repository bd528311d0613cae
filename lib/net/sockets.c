#include "net/sockets.h"

#include <netinet/tcp.h>
#include <string.h>

#include "base/memory.h"

enum {
    KEEPALIVE_SECONDS = 60
};

socklen_t endpoint_to_socket(struct endpoint endpoint, union socket_address *address)
{
    if (ip_is_v4(endpoint.address)) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
        ip_to_bytes(endpoint.address, &address->v4.sin_addr, sizeof(address->v4.sin_addr));
        return sizeof(address->v4);
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    ip_to_bytes(endpoint.address, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
    return sizeof(address->v6);
}

struct endpoint endpoint_from_socket(const struct sockaddr *address)
{
    union socket_address copy;
    if (address->sa_family == AF_INET) {
        memcpy(&copy, address, sizeof(copy.v4));
        return (struct endpoint){IP4(ntohl(copy.v4.sin_addr.s_addr)), ntohs(copy.v4.sin_port)};
    }
    if (address->sa_family != AF_INET6)
        return (struct endpoint){0};
    memcpy(&copy, address, sizeof(copy.v6));
    return (struct endpoint){ip_from_bytes(&copy.v6.sin6_addr, sizeof(copy.v6.sin6_addr)),
                             ntohs(copy.v6.sin6_port)};
}

struct endpoint socket_local(int fd)
{
    union socket_address address = {0};
    if (getsockname(fd, &address.any, &(socklen_t){sizeof(address)}) < 0)
        return (struct endpoint){0};
    return endpoint_from_socket(&address.any);
}

int socket_open(ip_address address, int type)
{
    return socket(ip_is_v4(address) ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int socket_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

int socket_listen(struct endpoint endpoint, int type, unsigned flags)
{
    const bool v4 = ip_is_v4(endpoint.address);
    const bool stream = type == SOCK_STREAM;
    /* Accepted sockets inherit these. The keep-alive finds a guest that went away in silence. */
    const struct {
        bool wanted;
        int level, name, value;
    } options[] = {
        {!v4, SOL_IPV6, IPV6_V6ONLY, 0},
        {flags & LISTEN_TRANSPARENT, SOL_IP, IP_TRANSPARENT, 1},
        {flags & LISTEN_SHARED, SOL_SOCKET, SO_REUSEPORT, 1},
        {stream, SOL_SOCKET, SO_REUSEADDR, 1},
        {stream, SOL_SOCKET, SO_OOBINLINE, 1},
        {stream, SOL_SOCKET, SO_KEEPALIVE, 1},
        {stream, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS},
        {stream, SOL_TCP, TCP_NODELAY, 1},
        {!stream, v4 ? SOL_IP : SOL_IPV6, v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, 1},
    };
    AUTO_CLOSE int fd = socket_open(endpoint.address, type);
    if (fd < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].wanted &&
            socket_option(fd, options[i].level, options[i].name, options[i].value) < 0)
            return -1;
    }
    union socket_address address;
    socklen_t size = endpoint_to_socket(endpoint, &address);
    if (bind(fd, &address.any, size) < 0 || (stream && listen(fd, SOMAXCONN) < 0))
        return -1;
    return fd_take(&fd);
}

void socket_abort(int *fd)
{
    const struct linger now = {.l_onoff = 1};
    if (*fd >= 0)
        setsockopt(*fd, SOL_SOCKET, SO_LINGER, &now, sizeof(now));
    cleanup_close(fd);
    *fd = -1;
}
