#include "gateway/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "gateway/divert.h"
#include "net/netlink.h"
#include "net/synthetic.h"

enum {
    LOOPBACK_INDEX = 1,
    TAP_PREFIX = 30
};

static int make_tap(struct error *error)
{
    AUTO_CLOSE int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "cannot open /dev/net/tun");
        return fail_advise(error, "a guest's network needs it, with its usual mode of 0666");
    }
    struct ifreq request = {.ifr_name = TAP_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI};
    /* As its owner the VMM opens it without a capability. */
    unsigned index = 0;
    if (ioctl(fd, TUNSETIFF, &request) < 0 || ioctl(fd, TUNSETOWNER, (long)geteuid()) < 0 ||
        ioctl(fd, TUNSETPERSIST, 1L) < 0 || (index = if_nametoindex(TAP_NAME)) == 0)
        return fail_errno(error, "cannot make a TAP device");
    return (int)index;
}

static struct nlmsghdr *bring_up(struct netlink *netlink, int device)
{
    const struct ifinfomsg link = {.ifi_index = device, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return netlink_add(netlink, RTM_NEWLINK, 0, &link, sizeof(link));
}

static void change_address(struct netlink *netlink, uint16_t type, int device, ip_address address,
                           uint8_t prefix)
{
    const struct ifaddrmsg header = {
        .ifa_family = AF_INET, .ifa_prefixlen = prefix, .ifa_index = (unsigned)device};
    const uint16_t flags = type == RTM_NEWADDR ? NLM_F_CREATE : 0;
    netlink_put_address(netlink_add(netlink, type, flags, &header, sizeof(header)), IFA_LOCAL,
                        address);
}

/* In the main table, so that the route to the guest can be the longer match. */
static struct nlmsghdr *make_all_local(struct netlink *netlink, uint8_t family)
{
    const struct rtmsg route = {.rtm_family = family,
                                .rtm_table = RT_TABLE_MAIN,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    struct nlmsghdr *message =
        netlink_add(netlink, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &route, sizeof(route));
    netlink_put_number(message, RTA_OIF, LOOPBACK_INDEX);
    return message;
}

int namespace_route(struct error *error)
{
    AUTO_NETLINK struct netlink *netlink = netlink_open(NETLINK_ROUTE, error);
    if (netlink == NULL)
        return -1;
    bring_up(netlink, LOOPBACK_INDEX);
    /* Without an address outside 127/8, lookups with AI_ADDRCONFIG would fail. */
    change_address(netlink, RTM_NEWADDR, LOOPBACK_INDEX, INSIDE_ADDRESS, 32);
    netlink_put_address(make_all_local(netlink, AF_INET), RTA_PREFSRC, INSIDE_ADDRESS);
    if (netlink_commit(netlink) < 0)
        return fail_errno(error, "cannot set up the network namespace");

    /* On a kernel without IPv6 this fails, and nothing is lost. */
    make_all_local(netlink, AF_INET6);
    netlink_commit(netlink);
    return divert_connections(error);
}

int namespace_add_tap(struct error *error)
{
    static const uint8_t gate_mac[] = {0x02, 0x00, 0xc6, 0x12, 0x00, 0x01};
    const int tap = make_tap(error);
    AUTO_NETLINK struct netlink *netlink = tap < 0 ? NULL : netlink_open(NETLINK_ROUTE, error);
    if (netlink == NULL)
        return -1;
    netlink_put(bring_up(netlink, tap), IFLA_ADDRESS, gate_mac, sizeof(gate_mac));
    change_address(netlink, RTM_DELADDR, LOOPBACK_INDEX, INSIDE_ADDRESS, 32);
    change_address(netlink, RTM_NEWADDR, tap, GATE_ADDRESS, TAP_PREFIX);
    netlink_put_address(make_all_local(netlink, AF_INET), RTA_PREFSRC, GATE_ADDRESS);
    return netlink_commit(netlink) < 0 ? fail_errno(error, "cannot set up the TAP device") : tap;
}

char *namespace_describe_tap(void)
{
    static const uint8_t mac[] = TAP_GUEST_MAC;
    return str_format(TAP_NAME ",%02x:%02x:%02x:%02x:%02x:%02x,%s/%d,%s", mac[0], mac[1], mac[2],
                      mac[3], mac[4], mac[5], ip_format(INSIDE_ADDRESS).text, TAP_PREFIX,
                      ip_format(GATE_ADDRESS).text);
}
