/* Compiles the address rules into the arrays that bpf/table.h describes. It does no I/O. */
#pragma once

#include "net/decide.h"

struct ip_list {
    ip_address *items;
    size_t count;
    size_t capacity;
};

struct net_table {
    VEC(struct table_segment) segments;
    VEC(uint32_t) buckets;
    VEC(struct table_prefix) prefixes;
    VEC(struct table_span) spans;
    /* The most segments in a bucket, spans of a prefix, and prefixes around an address. */
    uint32_t fullest;
    uint32_t widest;
    uint32_t nesting;
};

/* `own` holds the host's addresses, which count as private. */
void net_table_build(struct net_table *table, const struct net_rules *rules,
                     const struct ip_list *own);
void net_table_free(struct net_table *table);

struct wide_address ip_to_wide(ip_address address);
ip_address ip_from_wide(struct wide_address wide);
