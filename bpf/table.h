/* What the eBPF programs and egressctl both know: the layout of the maps, and the reason codes.
 *
 * The address rules are compiled into three sorted arrays, so that a verdict is two binary
 * searches. `segments` cuts the address space wherever a prefix starts or ends, and leads to the
 * longest prefix there. Each of `prefixes` has a run of `spans` (its ports), and a link to the
 * prefix around it, since grants add up. A large table also has `buckets`: for each IPv4 /16, the
 * segment where the search may start. */
#pragma once

#include <linux/types.h>

enum net_reason {
#define REASON(id, name, text) REASON_##id,
#include "reasons.def"
#undef REASON
    REASON_COUNT
};

enum net_class {
    CLASS_PUBLIC,
    CLASS_PRIVATE,
    CLASS_FORBIDDEN,
};

/* An IPv6 address in host byte order. An IPv4 address is held in its mapped form. */
struct wide_address {
    __u64 high, low;
};

#define WIDE_MAPPED 0xffff00000000ULL
#define WIDE_NAT64 0x0064ff9b00000000ULL

/* The addresses that the DNS gate makes up: 198.18.0.0/15. */
#define SYNTHETIC_BASE 0xc6120000U
#define SYNTHETIC_SIZE 0x20000U

#define TABLE_BUCKETS 0x10000U
#define TABLE_NONE 0xffffffffU
#define TABLE_DEPTH 129 /* prefixes within prefixes */

struct table_segment {
    struct wide_address first;
    __u32 prefix;
    __u32 class;
};

struct table_prefix {
    __u32 outer;
    __u32 first_span, spans;
};

/* A service is a port with these bits above it. */
#define SERVICE_UDP 0x10000U
#define SERVICE_PRIVATE 0x20000U

struct table_span {
    __u32 first, last; /* services */
    __u32 rule;
};

/* One for each reason, then one for each rule. */
struct table_counter {
    __u64 packets, bytes;
};

#define LINK_SOURCES 8

/* Who is on the other side of the device, and what on this side answers them. */
struct link_config {
    struct {
        struct wide_address first, last;
    } sources[LINK_SOURCES];
    struct wide_address own4, own6; /* the device's addresses, or zero */
    __u32 source_count;
    __u8 mac[6];
    __u8 check_mac;
    __u8 gateway; /* one IPv4 source; own4 answers DNS, and the gateway takes synthetic addresses */
    __u8 names;   /* own4 and own6 answer DNS; `admitted` and `flows` are in use */
    __u8 audit;   /* the gateway also takes TCP that no rule allows */
    __u8 xdp;     /* an XDP program drops what it can before the TC program */
    __u8 padding;
};

#define ADMITTED_PORTS 24

/* The ports that the resolver has opened at one address. Times are CLOCK_BOOTTIME's. */
struct admitted_address {
    struct {
        __u64 until;
        struct table_span span;
        __u32 sensitive; /* the span names its port exactly */
    } ports[ADMITTED_PORTS];
};

struct flow_key {
    struct wide_address source, destination;
    __u32 source_port, service;
};

struct flow {
    __u64 until;
    __u32 rule;
    __u32 closing;
};

#define REPORTS_PER_SECOND 64

/* A dropped packet, or a watched process's connection. */
struct report {
    struct wide_address destination;
    __u32 service;
    __u32 reason;
    __u32 bytes;
    __u32 pid;
    __u32 suppressed; /* reports that the rate limit held back before this one */
    __u32 padding;
};

/* Ports that reach a shell, a database or a mail relay. A range of ports never includes them. */
// clang-format off
#define SENSITIVE_PORTS(X) \
    X(22) X(23) X(25) X(445) X(1433) X(2375) X(2376) X(3306) X(3389) X(5432) X(6379) X(11211) X(27017)
// clang-format on

static inline int port_is_sensitive(__u32 port)
{
#define IS_PORT(number) port == (number) ||
    return SENSITIVE_PORTS(IS_PORT) 0;
}
