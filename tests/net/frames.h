/* Seeded rules and frames for BPF_PROG_TEST_RUN, which hands a frame to a program and sends
 * nothing. */
#pragma once

#include "tc/filter.h"

#define GUEST4 IP4(0xc6336402)
#define GUEST6 IP6(0x20010db800020000, 2)

enum {
    ETHERNET_HEADER = 14
};

struct frame {
    uint8_t bytes[128];
    uint32_t length;
};

/* The same sequence in every run. */
uint32_t draw(uint32_t below);
/* Adds a rule, unless the grammar refuses it. */
void add_rule(struct net_rules *rules, struct host_rule host, bool private);
/* A link to a guest with both addresses above. */
struct link_config guest_link(void);
/* A SYN or a datagram from the guest. */
struct frame frame_to(const struct net_target *target);
/* Returns the program's verdict, and in `*nanoseconds` the mean time of a run. */
int frame_run(int program, const struct frame *frame, int repeat, uint32_t *nanoseconds);
