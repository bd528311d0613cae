/*
 * Tetragon acts on the first selector that matches, and takes five a hook. So addresses with the
 * same ports share a selector that stays silent, and a last one catches the rest. The addresses
 * come from the compiled table, which has already taken out what a rule cannot reach.
 */
#include "net/tetragon.h"

#include <stdlib.h>

#include "net/table.h"

enum {
    MOST_GROUPS = 4,
    PORTS = 65536
};

struct group {
    struct text ports;
    struct text addresses;
};

struct groups {
    struct group items[MOST_GROUPS];
    size_t count;
};

static void write_ports(const struct net_table *table, const struct table_segment *segment,
                        struct text *yaml)
{
    const uint32_t plane = segment->class == CLASS_PRIVATE ? SERVICE_PRIVATE : 0;
    AUTO_FREE bool *open = mem_alloc((PORTS + 1) * sizeof(*open));
    for (uint32_t i = segment->prefix; i != TABLE_NONE; i = table->prefixes.items[i].outer) {
        const struct table_prefix *prefix = &table->prefixes.items[i];
        for (uint32_t j = 0; j < prefix->spans; j++) {
            const struct table_span *span = &table->spans.items[prefix->first_span + j];
            for (uint32_t at = span->first; at - plane < PORTS && at <= span->last; at++)
                open[at - plane] = true;
        }
    }
    for (unsigned first = 0, last; first < PORTS; first = last + 1) {
        for (last = first; open[first] && open[last + 1];)
            last++;
        if (open[first] && first == last)
            text_addf(yaml, "        - \"%u\"\n", first);
        else if (open[first])
            text_addf(yaml, "        - \"%u:%u\"\n", first, last);
    }
}

/* The fewest prefixes that cover a range. */
static void write_range(ip_address first, ip_address last, struct text *yaml)
{
    for (;;) {
        struct ip_prefix prefix = {first, 128};
        while (prefix.bits > 0 && !(first >> (128 - prefix.bits) & 1) &&
               ip_prefix_last((struct ip_prefix){first, prefix.bits - 1}) <= last)
            prefix.bits--;
        text_addf(yaml, "        - \"%s\"\n", ip_prefix_format(prefix).text);
        if (ip_prefix_last(prefix) == last)
            return;
        first = ip_prefix_last(prefix) + 1;
    }
}

static int sort_into_groups(const struct net_table *table, struct groups *groups,
                            struct error *error)
{
    vec_each (segment, &table->segments) {
        AUTO_TEXT struct text ports = {0};
        if (segment->class != CLASS_FORBIDDEN && segment->prefix != TABLE_NONE)
            write_ports(table, segment, &ports);
        if (ports.length == 0)
            continue;
        size_t i = 0;
        while (i < groups->count && !str_equal(groups->items[i].ports.data, ports.data))
            i++;
        if (i == MOST_GROUPS)
            return fail(error,
                        "Tetragon has room for %d different sets of ports, and these rules "
                        "make more",
                        MOST_GROUPS);
        if (i == groups->count)
            text_add(&groups->items[groups->count++].ports, ports.data);
        /* The last segment is multicast, so this one has a successor. */
        write_range(ip_from_wide(segment->first), ip_from_wide(segment[1].first) - 1,
                    &groups->items[i].addresses);
    }
    return 0;
}

static void write_last_selector(const struct net_settings *settings, const struct strlist *binaries,
                                struct text *yaml)
{
    static const char *const actions[] = {
        [RESPONSE_LOG] = "Post",
        [RESPONSE_FREEZE] = "Signal\n        argSig: 19",
        [RESPONSE_KILL] = "Sigkill",
    };
    text_addf(yaml, "    - matchActions:\n      - action: %s\n", actions[settings->on_violation]);
    if (binaries->count > 0)
        text_add(yaml, "      matchBinaries:\n      - operator: In\n        followChildren: true\n"
                       "        values:\n");
    vec_each (binary, binaries) {
        text_add(yaml, "        - ");
        text_add_json(yaml, *binary);
        text_add(yaml, "\n");
    }
}

int tetragon_write(const struct net_settings *settings, const char *name,
                   const struct strlist *binaries, struct text *yaml, struct error *error)
{
    struct net_table table;
    struct groups groups = {0};
    net_table_build(&table, &settings->rules, &(struct ip_list){0});
    int result = sort_into_groups(&table, &groups, error);
    net_table_free(&table);

    text_add(yaml, "apiVersion: cilium.io/v1alpha1\nkind: TracingPolicy\nmetadata:\n  name: ");
    text_add_json(yaml, name);
    text_add(yaml, "\nspec:\n  kprobes:\n  - call: tcp_connect\n    syscall: false\n"
                   "    args:\n    - index: 0\n      type: sock\n    selectors:\n");
    for (struct group *group = groups.items; group < groups.items + groups.count; group++) {
        text_addf(yaml,
                  "    - matchArgs:\n"
                  "      - index: 0\n        operator: DAddr\n        values:\n%s"
                  "      - index: 0\n        operator: DPort\n        values:\n%s"
                  "      matchActions:\n      - action: NoPost\n",
                  group->addresses.data, group->ports.data);
        text_free(&group->addresses);
        text_free(&group->ports);
    }
    write_last_selector(settings, binaries, yaml);
    return result;
}
