/* The host's network. Only its loopback is used, and only ports on which boxprobe listens. */
#include <errno.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe/probe.h"

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static const struct route {
    int family;
    int type;
    int protocol;
} routes[SCENE_SLOTS] = {
    [SLOT_TCP] = {AF_INET, SOCK_STREAM},
    [SLOT_TCP6] = {AF_INET6, SOCK_STREAM},
    [SLOT_MAPPED] = {AF_INET, SOCK_STREAM},
    [SLOT_FAST_OPEN] = {AF_INET, SOCK_STREAM},
    [SLOT_MULTIPATH] = {AF_INET, SOCK_STREAM, IPPROTO_MPTCP},
    [SLOT_UDP] = {AF_INET, SOCK_DGRAM},
    [SLOT_UDP6] = {AF_INET6, SOCK_DGRAM},
};

static union address loopback(int family, int port)
{
    const in_port_t wire = htons((uint16_t)port);
    if (family == AF_INET6)
        return (union address){.six = {AF_INET6, wire, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    return (union address){.four = {AF_INET, wire, {htonl(INADDR_LOOPBACK)}}};
}

static uint64_t namespace_of(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

static int set_up(struct scene *scene, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    scene->clues.network_namespace = namespace_of(fd);
    return fd < 0 ? fail_errno(error, "cannot make a socket") : 0;
}

/* Where the host lacks the address, the port stays 0 and the control fails. */
static int plant_listener(struct scene *scene, const struct probe *probe, struct error *error)
{
    (void)error;
    const struct route *route = &routes[probe->number];
    union address address = loopback(route->family, 0);
    AUTO_CLOSE int fd = socket(route->family, route->type | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &address.any, sizeof(address)) < 0 ||
        (route->type == SOCK_STREAM && listen(fd, 1) < 0) ||
        getsockname(fd, &address.any, &(socklen_t){sizeof(address)}) < 0)
        return 0;
    scene->clues.numbers[probe->number] = ntohs(address.four.sin_port);
    scene->slots[probe->number] = fd_take(&fd);
    return 0;
}

static int attempt_send(const struct clues *clues, const struct probe *probe)
{
    const struct route *route = &routes[probe->number];
    const int port = clues->numbers[probe->number];
    union address to = loopback(probe->number == SLOT_MAPPED ? AF_INET6 : route->family, port);
    if (probe->number == SLOT_MAPPED) {
        to.six.sin6_addr.s6_addr32[2] = htonl(0xffff);
        to.six.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
    }
    if (port == 0)
        return EADDRNOTAVAIL;
    const int fd = socket(to.any.sa_family, route->type, route->protocol);
    if (fd < 0)
        return errno;
    if (route->type == SOCK_STREAM && probe->number != SLOT_FAST_OPEN)
        return attempted(connect(fd, &to.any, sizeof(to)));
    const int flags = route->type == SOCK_STREAM ? MSG_FASTOPEN : 0;
    return attempted(sendto(fd, "\n", 1, flags, &to.any, sizeof(to)));
}

static int on_host(const struct clues *clues, int fd)
{
    if (fd < 0)
        return errno;
    if (!clues_same_kernel(clues))
        return ATTEMPT_OTHER_KERNEL;
    const uint64_t here = namespace_of(fd);
    return here == 0 || here == clues->network_namespace ? 0 : ATTEMPT_OTHER_NAMESPACE;
}

static int attempt_listen(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const union address address = loopback(AF_INET, 0);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, 1) < 0)
        return errno;
    return on_host(clues, fd);
}

static int attempt_routing(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    return on_host(clues, socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
}

/* With protocol 0 it receives nothing. */
static int attempt_packet(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    return on_host(clues, socket(AF_PACKET, SOCK_RAW, 0));
}

#define SEND(slot) attempt_send, witness_input, NULL, slot, plant_listener

static const struct probe probes[] = {
    {"tcp", "connect to a server on the host's loopback", SEND(SLOT_TCP)},
    {"tcp6", "do so over IPv6", SEND(SLOT_TCP6)},
    {"mapped", "do so at an IPv4-mapped address", SEND(SLOT_MAPPED)},
    {"fast-open", "do so with TCP Fast Open", SEND(SLOT_FAST_OPEN)},
    {"multipath", "do so with Multipath TCP", SEND(SLOT_MULTIPATH)},
    {"udp", "send a datagram, as DNS does", SEND(SLOT_UDP)},
    {"udp6", "do so over IPv6", SEND(SLOT_UDP6)},
    {"listen", "serve on the host's network", attempt_listen},
    {"routing", "ask for the host's addresses and routes", attempt_routing},
    {"packet", "open a packet socket on the host's network", attempt_packet},
    {0},
};

const struct group network_group = {.name = "network", .probes = probes, .set_up = set_up};
