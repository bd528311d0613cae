/*
 * The TC program, as loaded for one policy. A new policy is a new program with maps of its own, so
 * no packet ever sees half of each.
 */
#pragma once

#include "tc/programs.h"

/* Descriptors, each -1 if absent. */
struct tc_filter {
    int program;
    int counters;
    int reports;
    int admitted;
    int flows;
    /* Only after tc_filter_label. */
    int labels;
    /* Only when loaded for a link with `xdp`. It shares the maps. */
    int xdp;
};

#define FILTER_NONE ((struct tc_filter){-1, -1, -1, -1, -1, -1, -1})
#define FILTER_NAME "egressctl"
#define FILTER_XDP_NAME "egressctl_xdp"
enum {
    MOST_ADMITTED = 4096,
    MOST_FLOWS = 65536
};

/* `own` holds the host's addresses. */
MUST_CHECK int tc_filter_load(struct tc_filter *filter, const struct net_rules *rules,
                              const struct ip_list *own, const struct link_config *link,
                              struct error *error);
/* Finds the maps of a program that an earlier egressctl attached. Takes the descriptor. */
MUST_CHECK int tc_filter_reopen(struct tc_filter *filter, int program, struct error *error);
void tc_filter_close(struct tc_filter *filter);
#define AUTO_FILTER __attribute__((cleanup(tc_filter_close)))

struct label {
    char text[320];
};

/*
 * Stores text with the program, for a later egressctl: label 0 is `note`, and the rest are the
 * rules in order.
 */
MUST_CHECK int tc_filter_label(struct tc_filter *filter, const char *note,
                               const struct net_rules *rules, struct error *error);
bool tc_filter_read_label(const struct tc_filter *filter, uint32_t index, struct label *label);
/* The sum over all processors. `index` is a reason, or REASON_COUNT plus a rule's. */
struct table_counter tc_filter_count(const struct tc_filter *filter, uint32_t index);
