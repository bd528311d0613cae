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

static char *tail_of(struct nlmsghdr *message)
{
    return (char *)message + message->nlmsg_len;
}

static char *end_of(struct netlink *netlink)
{
    return netlink->last ? tail_of(netlink->last) : netlink->buffer;
}

static void append(struct nlmsghdr *message, const void *bytes, size_t size)
{
    memset(mempcpy(tail_of(message), bytes, size), 0, NLMSG_ALIGN(size) - size);
    message->nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
}

struct nlmsghdr *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags,
                             const void *header, size_t size)
{
    struct nlmsghdr *message = (void *)end_of(netlink);
    *message = (struct nlmsghdr){
        .nlmsg_len = sizeof(*message), .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    append(message, header, size);
    netlink->last = message;
    return message;
}

void netlink_put(struct nlmsghdr *message, uint16_t type, const void *bytes, size_t size)
{
    const struct nlattr head = {.nla_len = (uint16_t)(sizeof(head) + size), .nla_type = type};
    append(message, &head, sizeof(head));
    append(message, bytes, size);
}

void netlink_put_number(struct nlmsghdr *message, uint16_t type, uint32_t number)
{
    netlink_put(message, type, &number, sizeof(number));
}

void netlink_put_string(struct nlmsghdr *message, uint16_t type, const char *string)
{
    netlink_put(message, type, string, strlen(string) + 1);
}

struct nlattr *netlink_begin_nest(struct nlmsghdr *message, uint16_t type)
{
    struct nlattr *nest = (void *)tail_of(message);
    netlink_put(message, type | NLA_F_NESTED, "", 0);
    return nest;
}

void netlink_end_nest(struct nlmsghdr *message, struct nlattr *nest)
{
    nest->nla_len = (uint16_t)(tail_of(message) - (char *)nest);
}

void netlink_put_address(struct nlmsghdr *message, uint16_t type, ip_address address)
{
    struct in6_addr bytes;
    size_t size = ip_is_v4(address) ? sizeof(struct in_addr) : sizeof(bytes);
    ip_to_bytes(address, &bytes, size);
    netlink_put(message, type, &bytes, size);
}

/* The kernel has done the work by the time send returns, so every answer is there to be read. */
int netlink_commit(struct netlink *netlink)
{
    const size_t length = (size_t)(end_of(netlink) - netlink->buffer);
    netlink->last = NULL;
    if (send(netlink->fd, netlink->buffer, length, 0) < 0)
        return -1;
    int code = 0;
    for (ssize_t left;
         (left = recv(netlink->fd, netlink->buffer, sizeof(netlink->buffer), MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *answer = (void *)netlink->buffer; NLMSG_OK(answer, left);
             answer = NLMSG_NEXT(answer, left)) {
            const void *payload = NLMSG_DATA(answer);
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
