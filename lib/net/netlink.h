/* Requests to the kernel's routing and netfilter subsystems, sent together and answered together.
 */
#pragma once

#include <libmnl/libmnl.h>

#include "base/error.h"
#include "policy/address.h"

struct netlink *netlink_open(int family, struct error *error);
void netlink_close(struct netlink **netlink);
#define AUTO_NETLINK __attribute__((cleanup(netlink_close)))

/* Starts the next message, with a copy of its fixed header. Attributes go after it. */
struct nlmsghdr *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags,
                             const void *header, size_t size);
void netlink_put_address(struct nlmsghdr *message, uint16_t type, ip_address address);
/* Sends them. Sets errno to the first failure. */
int netlink_commit(struct netlink *netlink);

/* Whether packets to the address stay on this host. True also if the kernel cannot be asked. */
bool netlink_is_local(struct netlink *netlink, ip_address address);
