#include "net/table.h"

#include <stdlib.h>

/* Up to here, buckets would cost more to load than they save. */
enum {
    FEW_SEGMENTS = 128
};

/* A rule's prefix, and its place in the policy. */
struct entry {
    struct ip_prefix prefix;
    uint32_t rule;
};

struct builder {
    struct net_table *table;
    const struct net_rules *rules;
    /* By address, outer prefixes first, and then as listed. */
    VEC(struct entry) entries;
    size_t next_entry;
    /* The prefixes around the address that the sweep has reached, outermost first. */
    struct {
        struct ip_prefix prefix;
        uint32_t index;
    } open[TABLE_DEPTH];
    uint32_t depth;
};

struct wide_address ip_to_wide(ip_address address)
{
    return (struct wide_address){(uint64_t)(address >> 64), (uint64_t)address};
}

ip_address ip_from_wide(struct wide_address wide)
{
    return IP6(wide.high, wide.low);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_points(const void *a, const void *b)
{
    return ORDER(*(const ip_address *)a, *(const ip_address *)b);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->prefix.first != b->prefix.first)
        return ORDER(a->prefix.first, b->prefix.first);
    return a->prefix.bits != b->prefix.bits ? ORDER(a->prefix.bits, b->prefix.bits)
                                            : ORDER(a->rule, b->rule);
}

/* Marks where a range starts, and where what follows it does. */
static void cut(struct ip_list *cuts, ip_address first, ip_address last)
{
    vec_push(cuts, first);
    vec_push(cuts, last + 1);
}

static void sort_cuts(struct ip_list *cuts)
{
    if (cuts->count == 0)
        return;
    qsort(cuts->items, cuts->count, sizeof(*cuts->items), compare_points);
    size_t kept = 1;
    vec_each (point, cuts) {
        if (*point != cuts->items[kept - 1])
            cuts->items[kept++] = *point;
    }
    cuts->count = kept;
}

static const ip_address *find_cut(const struct ip_list *cuts, ip_address point)
{
    return cuts->count ? bsearch(&point, cuts->items, cuts->count, sizeof(point), compare_points)
                       : NULL;
}

/* Adds the spans of one prefix's rules for the services that have the bits `plane`. */
static void add_spans(struct builder *builder, const struct entry *entries, size_t count,
                      uint32_t plane)
{
    struct ip_list cuts = {0};
    bool ranges = false;
    for (size_t i = 0; i < count; i++) {
        const struct host_rule *host = &builder->rules->items[entries[i].rule].host;
        cut(&cuts, host->first_port, host->last_port);
        ranges |= host->first_port != host->last_port;
    }
#define SENSITIVE(port) cut(&cuts, port, port);
    if (ranges) {
        SENSITIVE_PORTS(SENSITIVE)
    }
    sort_cuts(&cuts);

    /* Between two cuts one rule allows every port, or none does. The first listed paints last. */
    AUTO_FREE uint32_t *painted = mem_alloc(cuts.count * sizeof(*painted));
    for (size_t i = count; i-- > 0;) {
        const struct net_rule *rule = &builder->rules->items[entries[i].rule];
        if ((plane & SERVICE_PRIVATE) && !rule->private)
            continue;
        for (const ip_address *at = find_cut(&cuts, rule->host.first_port);
             at != NULL && *at <= rule->host.last_port; at++) {
            if (net_rule_has_port(rule, (uint16_t)*at, plane & SERVICE_UDP))
                painted[at - cuts.items] = entries[i].rule + 1;
        }
    }
    for (size_t i = 0; i + 1 < cuts.count; i++) {
        if (painted[i] != 0)
            vec_push(&builder->table->spans,
                     (struct table_span){plane | (uint32_t)cuts.items[i],
                                         plane | ((uint32_t)cuts.items[i + 1] - 1),
                                         painted[i] - 1});
    }
    free(cuts.items);
}

/* The longest open prefix, unless it is of the other family, as ::/0 is for IPv4. */
static uint32_t innermost(const struct builder *builder, ip_address address)
{
    if (builder->depth == 0 || !ip_prefix_has(builder->open[builder->depth - 1].prefix, address))
        return TABLE_NONE;
    return builder->open[builder->depth - 1].index;
}

/* Opens the prefix of the next entry, and takes every entry that shares it. */
static void open_prefix(struct builder *builder)
{
    struct net_table *table = builder->table;
    const struct entry *entries = builder->entries.items + builder->next_entry;
    size_t count = 0;
    while (builder->next_entry + count < builder->entries.count &&
           entries[count].prefix.first == entries->prefix.first &&
           entries[count].prefix.bits == entries->prefix.bits)
        count++;
    builder->next_entry += count;

    struct table_prefix prefix = {innermost(builder, entries->prefix.first),
                                  (uint32_t)table->spans.count, 0};
    for (uint32_t plane = 0; plane <= (SERVICE_PRIVATE | SERVICE_UDP); plane += SERVICE_UDP)
        add_spans(builder, entries, count, plane);
    prefix.spans = (uint32_t)table->spans.count - prefix.first_span;

    builder->open[builder->depth].prefix = entries->prefix;
    builder->open[builder->depth++].index = (uint32_t)table->prefixes.count;
    vec_push(&table->prefixes, prefix);
    if (prefix.spans > table->widest)
        table->widest = prefix.spans;
    if (builder->depth > table->nesting)
        table->nesting = builder->depth;
}

static void add_segment(struct builder *builder, ip_address first, bool own)
{
    static const uint32_t classes[] = {
        [IP_PUBLIC] = CLASS_PUBLIC, [IP_PRIVATE] = CLASS_PRIVATE, [IP_FORBIDDEN] = CLASS_FORBIDDEN};

    while (builder->depth > 0 && ip_prefix_last(builder->open[builder->depth - 1].prefix) < first)
        builder->depth--;
    while (builder->next_entry < builder->entries.count &&
           builder->entries.items[builder->next_entry].prefix.first == first)
        open_prefix(builder);

    enum ip_class class = ip_classify(first);
    if (own && class == IP_PUBLIC)
        class = IP_PRIVATE;
    vec_push(&builder->table->segments,
             (struct table_segment){ip_to_wide(first), innermost(builder, first), classes[class]});
}

static void add_buckets(struct net_table *table)
{
    const struct table_segment *segments = table->segments.items;
    uint32_t at = 0;
    for (uint32_t bucket = 0; bucket < TABLE_BUCKETS; bucket++) {
        /* IPv6 segments follow the last IPv4 one, so both loops end. */
        while (ip_from_wide(segments[at + 1].first) <= IP4(bucket << 16))
            at++;
        vec_push(&table->buckets, at);
        uint32_t count = 1;
        while (ip_from_wide(segments[at + count].first) <= IP4(bucket << 16 | 0xffff))
            count++;
        if (count > table->fullest)
            table->fullest = count;
    }
}

void net_table_build(struct net_table *table, const struct net_rules *rules,
                     const struct ip_list *own)
{
    *table = (struct net_table){0};
    struct builder builder = {.table = table, .rules = rules};
    struct ip_list cuts = {0};
    struct ip_list sorted_own = {0};

    for (size_t i = 0; i < ip_range_count; i++)
        cut(&cuts, ip_ranges[i].prefix.first, ip_prefix_last(ip_ranges[i].prefix));
    vec_each (address, own) {
        cut(&cuts, *address, *address);
        vec_push(&sorted_own, *address);
    }
    vec_each (rule, rules) {
        if (rule->host.kind != HOST_PREFIX)
            continue;
        cut(&cuts, rule->host.prefix.first, ip_prefix_last(rule->host.prefix));
        vec_push(&builder.entries,
                 (struct entry){rule->host.prefix, (uint32_t)(rule - rules->items)});
    }
    sort_cuts(&cuts);
    sort_cuts(&sorted_own);
    if (builder.entries.count > 0)
        qsort(builder.entries.items, builder.entries.count, sizeof(struct entry), compare_entries);

    vec_each (point, &cuts)
        add_segment(&builder, *point, find_cut(&sorted_own, *point) != NULL);
    if (table->segments.count > FEW_SEGMENTS)
        add_buckets(table);
    free(builder.entries.items);
    free(sorted_own.items);
    free(cuts.items);
}

void net_table_free(struct net_table *table)
{
    free(table->segments.items);
    free(table->buckets.items);
    free(table->prefixes.items);
    free(table->spans.items);
    *table = (struct net_table){0};
}
