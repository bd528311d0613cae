#include "net/netlink.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct netlink {
    int fd;
    /* The message being built, or NULL. */
    struct nlmsghdr *last;
    /* The type of the last route that the kernel described. */
    unsigned char route_type;
    _Alignas(struct nlmsghdr) char buffer[8192];
};

struct netlink *netlink_open(int family, struct error *error)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, family);
    if (fd < 0) {
        error_set_errno(error, "cannot open a netlink socket");
        return NULL;
    }
    struct netlink *netlink = mem_alloc(sizeof(*netlink));
    netlink->fd = fd;
    return netlink;
}

void netlink_close(struct netlink **netlink)
{
    if (*netlink != NULL)
        cleanup_close(&(*netlink)->fd);
    cleanup_free((void *)netlink);
}

static char *end_of(struct netlink *netlink)
{
    return netlink->last ? mnl_nlmsg_get_payload_tail(netlink->last) : netlink->buffer;
}

struct nlmsghdr *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags,
                             const void *header, size_t size)
{
    struct nlmsghdr *message = mnl_nlmsg_put_header(end_of(netlink));
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(message, size), header, size);
    netlink->last = message;
    return message;
}

void netlink_put_address(struct nlmsghdr *message, uint16_t type, ip_address address)
{
    struct in6_addr bytes;
    size_t size = ip_is_v4(address) ? sizeof(struct in_addr) : sizeof(bytes);
    ip_to_bytes(address, &bytes, size);
    mnl_attr_put(message, type, size, &bytes);
}

/* The kernel has done the work by the time send returns, so every answer is there to be read. */
int netlink_commit(struct netlink *netlink)
{
    const size_t length = (size_t)(end_of(netlink) - netlink->buffer);
    netlink->last = NULL;
    if (send(netlink->fd, netlink->buffer, length, 0) < 0)
        return -1;
    int code = 0;
    for (int left; (left = (int)recv(netlink->fd, netlink->buffer, sizeof(netlink->buffer),
                                     MSG_DONTWAIT)) > 0;) {
        for (const struct nlmsghdr *answer = (void *)netlink->buffer; mnl_nlmsg_ok(answer, left);
             answer = mnl_nlmsg_next(answer, &left)) {
            const void *payload = mnl_nlmsg_get_payload(answer);
            if (answer->nlmsg_type == NLMSG_ERROR && code == 0)
                code = -((const struct nlmsgerr *)payload)->error;
            if (answer->nlmsg_type == RTM_NEWROUTE) {
                netlink->route_type = ((const struct rtmsg *)payload)->rtm_type;
                return 0;
            }
        }
    }
    if (code != 0)
        errno = code;
    return errno == EAGAIN && code == 0 ? 0 : -1;
}

bool netlink_is_local(struct netlink *netlink, ip_address address)
{
    address = ip_meaning(address);
    const bool v4 = ip_is_v4(address);
    const struct rtmsg route = {.rtm_family = v4 ? AF_INET : AF_INET6,
                                .rtm_dst_len = v4 ? 32 : 128};
    netlink_put_address(netlink_add(netlink, RTM_GETROUTE, 0, &route, sizeof(route)), RTA_DST,
                        address);
    netlink->route_type = RTN_LOCAL;
    /* These say that there is no route, or one that leads nowhere. */
    if (netlink_commit(netlink) < 0)
        return errno != ENETUNREACH && errno != EHOSTUNREACH && errno != EACCES &&
               errno != EINVAL && errno != EOPNOTSUPP;
    return netlink->route_type != RTN_UNICAST;
}
