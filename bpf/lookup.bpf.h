/* The verdict of the address rules, and the rate-limited reports: the part that both eBPF programs
 * have. lib/net/table.c fills the arrays, and net_decide is the reference for what they say. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "table.h"

#define SECOND 1000000000ULL

/* The loader sets each array's length. */
#define TABLE(name, entry)                \
    struct {                              \
        __uint(type, BPF_MAP_TYPE_ARRAY); \
        __uint(max_entries, 1);           \
        __type(key, __u32);               \
        __type(value, entry);             \
    } name SEC(".maps")

TABLE(segments, struct table_segment);
TABLE(buckets, __u32);
TABLE(prefixes, struct table_prefix);
TABLE(spans, struct table_span);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
} reports SEC(".maps");

/* The verifier knows these values, and so checks no more of a loop than the table can need. */
const volatile __u32 segment_step; /* the first step of a search: a power of two, or 0 */
const volatile __u32 bucket_step;
const volatile __u32 span_step;
const volatile __u32 nesting;

__u64 report_second;
__u32 reports_this_second, reports_suppressed;
__u32
    first_segment; /* 0, but not as a constant, or the verifier would walk each path of a search */

static __always_inline int wide_at_most(const struct wide_address *a, const struct wide_address *b)
{
    return a->high < b->high || (a->high == b->high && a->low <= b->low);
}

static __always_inline int wide_equal(const struct wide_address *a, const struct wide_address *b)
{
    return a->high == b->high && a->low == b->low;
}

static __always_inline int wide_is_mapped(const struct wide_address *address)
{
    return address->high == 0 && address->low >> 32 == 0xffff;
}

static __always_inline struct wide_address wide_from_ipv4(__be32 address)
{
    return (struct wide_address){0, WIDE_MAPPED | bpf_ntohl(address)};
}

static __always_inline struct wide_address wide_from_ipv6(const __be32 word[4])
{
    return (struct wide_address){(__u64)bpf_ntohl(word[0]) << 32 | bpf_ntohl(word[1]),
                                 (__u64)bpf_ntohl(word[2]) << 32 | bpf_ntohl(word[3])};
}

/* The IPv4 address behind a NAT64 one; any other address as it is. */
static __always_inline struct wide_address wide_meaning(struct wide_address address)
{
    if (address.high == WIDE_NAT64 && address.low >> 32 == 0)
        return (struct wide_address){0, WIDE_MAPPED | address.low};
    return address;
}

static __always_inline __u32 find_segment(__u64 high, __u64 low)
{
    struct wide_address address = {high, low};
    __u32 found = first_segment;
    __u32 step = segment_step;

    if (bucket_step && wide_is_mapped(&address)) {
        __u32 bucket = (__u32)low >> 16;
        const __u32 *start = bpf_map_lookup_elem(&buckets, &bucket);

        if (start) {
            found = *start;
            step = bucket_step;
        }
    }
    for (; step; step >>= 1) {
        __u32 probe = found + step;
        const struct table_segment *segment = bpf_map_lookup_elem(&segments, &probe);

        if (segment && wide_at_most(&segment->first, &address))
            found += step;
    }
    return found;
}

/* The verifier checks a global function once, and not once for each path that calls it. */
__noinline __u32 find_rule(__u32 first, __u32 count, __u32 service)
{
    __u32 found = first;
    const struct table_span *span;

    for (__u32 step = span_step; step; step >>= 1) {
        __u32 probe = found + step;

        if (probe - first >= count)
            continue;
        span = bpf_map_lookup_elem(&spans, &probe);
        if (span && span->first <= service)
            found += step;
    }
    span = bpf_map_lookup_elem(&spans, &found);
    return count && span && span->first <= service && service <= span->last ? span->rule
                                                                            : TABLE_NONE;
}

/* Returns a reason to deny, or REASON_COUNT plus the rule that allows: an index of the counters. */
static __always_inline __u32 judge(__u64 high, __u64 low, __u32 service)
{
    __u32 index = find_segment(high, low);
    const struct table_segment *segment = bpf_map_lookup_elem(&segments, &index);

    if (!segment || segment->class == CLASS_FORBIDDEN)
        return REASON_FORBIDDEN;
    if (segment->class == CLASS_PRIVATE)
        service |= SERVICE_PRIVATE;
    index = segment->prefix;
    for (__u32 depth = nesting; depth; depth--) {
        const struct table_prefix *prefix = bpf_map_lookup_elem(&prefixes, &index);

        if (!prefix)
            break;
        __u32 rule = find_rule(prefix->first_span, prefix->spans, service);
        if (rule != TABLE_NONE)
            return REASON_COUNT + rule;
        index = prefix->outer;
    }
    if (segment->class == CLASS_PRIVATE)
        return REASON_PRIVATE;
    return segment->prefix == TABLE_NONE ? REASON_NOT_LISTED : REASON_PORT;
}

/* Processors may race here, which makes the limit and its count approximate, and nothing else. */
static __always_inline void send_report(struct report *report)
{
    __u64 second = bpf_ktime_get_ns() / SECOND;

    if (report_second != second) {
        report_second = second;
        reports_this_second = 0;
    }
    if (reports_this_second < REPORTS_PER_SECOND) {
        reports_this_second++;
        report->suppressed = reports_suppressed;
        if (bpf_ringbuf_output(&reports, report, sizeof(*report), 0) == 0) {
            reports_suppressed = 0;
            return;
        }
    }
    reports_suppressed++;
}
