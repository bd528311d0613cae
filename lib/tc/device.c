#include "tc/device.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "net/sockets.h"

int device_find(const char *name, struct error *error)
{
    AUTO_CLOSE int fd = socket_open(IP_LOOPBACK4, SOCK_DGRAM);
    struct ifreq request = {0};
    unsigned index = strlen(name) < IFNAMSIZ ? if_nametoindex(name) : 0;
    if (index == 0)
        return fail(error, "there is no device %s", name);
    memcpy(request.ifr_name, name, strlen(name));
    if (fd < 0 || ioctl(fd, SIOCGIFHWADDR, &request) < 0)
        return fail_errno(error, "cannot examine %s", name);
    if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return fail(error, "%s carries no Ethernet frames; give a TAP or a veth", name);
    return (int)index;
}

int link_add_source(struct link_config *link, struct ip_prefix prefix, struct error *error)
{
    if (link->source_count == LINK_SOURCES)
        return fail(error, "a guest can have at most %d sources", LINK_SOURCES);
    prefix.first &= ~ip_prefix_last((struct ip_prefix){0, prefix.bits});
    link->sources[link->source_count].first = ip_to_wide(prefix.first);
    link->sources[link->source_count++].last = ip_to_wide(ip_prefix_last(prefix));
    return 0;
}

static struct ip_prefix subnet_of(const struct ifaddrs *entry, ip_address address)
{
    ip_address mask = endpoint_from_socket(entry->ifa_netmask).address;
    unsigned host_bits = 0;
    while (host_bits < 128 && !(mask >> host_bits & 1))
        host_bits++;
    return (struct ip_prefix){address, 128 - host_bits};
}

int device_survey(const char *name, struct link_config *link, struct ip_list *own,
                  struct error *error)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) < 0)
        return fail_errno(error, "cannot list this host's addresses");
    const bool guess = link->source_count == 0;
    int result = 0;
    for (const struct ifaddrs *entry = list; entry != NULL && result == 0;
         entry = entry->ifa_next) {
        ip_address address = entry->ifa_addr ? endpoint_from_socket(entry->ifa_addr).address : 0;
        if (address == 0)
            continue;
        vec_push(own, address);
        if (!str_equal(entry->ifa_name, name) || address >> 118 == 0xfe80 >> 6)
            continue;
        struct wide_address *first = ip_is_v4(address) ? &link->own4 : &link->own6;
        if (ip_from_wide(*first) == 0)
            *first = ip_to_wide(address);
        if (guess && entry->ifa_netmask != NULL && subnet_of(entry, address).bits < 128)
            result = link_add_source(link, subnet_of(entry, address), error);
    }
    freeifaddrs(list);
    if (result == 0 && link->source_count == 0)
        return fail(error, "%s has no subnet to tell the guest's address by; give --source", name);
    return result;
}

int host_addresses(struct ip_list *own, struct error *error)
{
    return device_survey("", &(struct link_config){.source_count = 1}, own, error);
}
