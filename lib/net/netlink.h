/*
 * Requests to the kernel's routing and netfilter subsystems, sent together and answered together.
 * nswrap makes them and is linked statically, and distributions have no static libmnl.
 */
#pragma once

#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "plan/address.h"

struct netlink *netlink_open(int family, struct error *error);
void netlink_close(struct netlink **netlink);
#define AUTO_NETLINK __attribute__((cleanup(netlink_close)))

/* Starts the next message, with a copy of its fixed header. Attributes go after it. */
struct nlmsghdr *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags,
                             const void *header, size_t size);
void netlink_put(struct nlmsghdr *message, uint16_t type, const void *bytes, size_t size);
void netlink_put_number(struct nlmsghdr *message, uint16_t type, uint32_t number);
void netlink_put_string(struct nlmsghdr *message, uint16_t type, const char *string);
/* The attributes between these two calls are nested in one. */
struct nlattr *netlink_begin_nest(struct nlmsghdr *message, uint16_t type);
void netlink_end_nest(struct nlmsghdr *message, struct nlattr *nest);
void netlink_put_address(struct nlmsghdr *message, uint16_t type, ip_address address);
/* Sends them. Sets errno to the first failure. */
int netlink_commit(struct netlink *netlink);

/* Whether packets to the address stay on this host. True also if the kernel cannot be asked. */
bool netlink_is_local(struct netlink *netlink, ip_address address);
