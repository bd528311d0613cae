/*
 * The nftables rules of the command's namespace:
 *
 *     table inet cordon { chain gate { type filter hook prerouting priority mangle
 *         meta l4proto tcp ip daddr != 127.0.0.0/8 ip daddr != 198.18.0.2 tproxy ip to :53
 *         meta l4proto tcp ip6 daddr != ::1 tproxy ip6 to :53
 *
 * They only make things work. What keeps the command in is that the namespace has no way out.
 * Port 53 is taken for DNS anyway, so the listener is in the way of none of the command's servers.
 */
#pragma once

#include "base/error.h"

MUST_CHECK int divert_connections(struct error *error);
