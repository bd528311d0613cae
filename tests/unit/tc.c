/* The TC and XDP programs against net_decide, by BPF_PROG_TEST_RUN, which sends nothing. */
#include <linux/pkt_cls.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "../net/frames.h"
#include "net/dns.h"
#include "net/synthetic.h"

#undef fail
#include <cmocka.h>

#include "skip.h"

enum {
    POLICIES = 10,
    PACKETS = 10000,
    MOST_RULES = 240,
    IP = ETHERNET_HEADER
};

struct trial {
    struct net_rules rules;
    struct ip_list own;
    struct tc_filter filter;
    uint64_t expected[REASON_COUNT + MOST_RULES];
};

/* At or near the edge of a rule or of a special range, where mistakes would be. */
static ip_address draw_address(const struct net_rules *rules)
{
    struct ip_prefix near = ip_ranges[draw((uint32_t)ip_range_count)].prefix;
    if (draw(2))
        near = draw(2) ? (struct ip_prefix){IP4(0xcb007100), 120}
                       : (struct ip_prefix){IP6(0x20010db800010000, 0), 64};
    if (rules->count > 0 && draw(3))
        near = rules->items[draw((uint32_t)rules->count)].host.prefix;
    ip_address noise = 0;
    for (int i = 0; i < 4; i++)
        noise = noise << 32 | draw(UINT32_MAX);
    const ip_address last = ip_prefix_last(near);
    const ip_address choices[] = {near.first, last, near.first - 1, last + 1};
    ip_address address = draw(3) ? near.first | (noise & (last ^ near.first)) : choices[draw(4)];
    return ip_is_v4(address) && draw(16) == 0 ? IP6(WIDE_NAT64, (uint32_t)address) : address;
}

static uint16_t draw_port(void)
{
    static const uint16_t ports[] = {1, 21, 22, 23, 24, 53, 80, 443, 3305, 3306, 5432, 6379, 65535};
    return draw(8) ? ports[draw(COUNT_OF(ports))] : (uint16_t)(1 + draw(UINT16_MAX));
}

static void draw_policy(struct trial *trial, size_t count)
{
    while (trial->rules.count < count) {
        struct host_rule host = {.prefix.first = draw_address(&trial->rules)};
        host.udp = draw(4) == 0;
        host.prefix.bits = 128 - draw(1 + draw(ip_is_v4(host.prefix.first) ? 33 : 129));
        if (draw(40) == 0)
            host.prefix.bits = ip_is_v4(host.prefix.first) ? 96 : 0;
        host.first_port = draw_port();
        host.last_port = draw(3) ? host.first_port : draw_port();
        if (trial->rules.count > 0 && draw(10) == 0)
            host = trial->rules.items[draw((uint32_t)trial->rules.count)].host;
        add_rule(&trial->rules, host, draw(4) == 0);
    }
    for (int i = 0; i < 4; i++)
        vec_push(&trial->own, ip_meaning(draw_address(&trial->rules)));
}

static uint32_t verdict_on(const struct trial *trial, struct net_target target)
{
    vec_each (address, &trial->own)
        target.own |= *address == ip_meaning(target.address);
    struct net_verdict verdict = net_decide(&trial->rules, &target);
    return verdict.rule ? REASON_COUNT + (uint32_t)(verdict.rule - trial->rules.items)
                        : verdict.reason;
}

/* Spoils a frame in one way, and returns why it must be dropped. */
static enum net_reason spoil(struct frame *frame, bool v4)
{
    const bool coin = draw(2);
    const unsigned any = draw(0x1fff);
    const struct {
        enum net_reason reason;
        size_t offset;
        unsigned value;
    } faults[] = {
        {REASON_VLAN, 12, coin ? 0x8100 : 0x88a8},
        {REASON_ETHERTYPE, 12, 0x88b5 + any % 64},
        {REASON_SPOOFED, IP + (v4 ? 14 : 22), 0x6403 + any},
        {REASON_FRAGMENT, IP + 6, v4 ? (coin ? 0x2000 : 1 + any) : 44 << 8},
        {REASON_OPTIONS, IP + (v4 ? 0 : 6),
         (v4     ? 0x46 + any % 10
          : coin ? 43
                 : 60)
             << 8},
        {REASON_PROTOCOL, IP + (v4 ? 8 : 6), v4 ? (coin ? 1U : 47U) : (coin ? 58U : 132U) << 8},
        {REASON_MALFORMED, IP, 0x5500},
        {REASON_MALFORMED, IP + (v4 ? 2 : 4), any % (v4 ? 28 : 8)},
    };
    const size_t chosen = draw(COUNT_OF(faults) + 1);
    if (chosen == COUNT_OF(faults)) {
        frame->length -= 1 + any % 8;
        return REASON_MALFORMED;
    }
    ip_to_bytes(faults[chosen].value, frame->bytes + faults[chosen].offset, 2);
    return faults[chosen].reason;
}

static void expect(struct trial *trial, const struct frame *frame, uint32_t outcome,
                   const struct net_target *target)
{
    const bool passes = outcome >= REASON_COUNT || net_reason_allows(outcome);
    const bool early = trial->filter.xdp >= 0;
    if (early &&
        frame_run(trial->filter.xdp, frame, 1, &(uint32_t){0}) != (passes ? XDP_PASS : XDP_DROP))
        fail_msg("XDP is wrong on %s, of outcome %u", ip_format(target->address).text, outcome);
    /* As on a device, TC sees only what XDP has passed, and a frame is counted once. */
    if (((passes || !early) && frame_run(trial->filter.program, frame, 1, &(uint32_t){0}) !=
                                   (passes ? TC_ACT_UNSPEC : TC_ACT_SHOT)) ||
        tc_filter_count(&trial->filter, outcome).packets != ++trial->expected[outcome])
        fail_msg("%s should have been counted under %u", ip_format(target->address).text, outcome);
}

static void load(struct trial *trial, const struct link_config *link)
{
    struct error error;
    if (tc_filter_load(&trial->filter, &trial->rules, &trial->own, link, &error) < 0)
        fail_msg("%s", error.text);
    assert_int_equal(trial->filter.xdp >= 0, link->xdp);
}

static void finish(struct trial *trial)
{
    tc_filter_close(&trial->filter);
    net_rules_free(&trial->rules);
    free(trial->own.items);
}

static void need_ebpf(void)
{
    if (geteuid() != 0)
        SKIP("only root can load eBPF");
    if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SCHED_CLS, NULL) != 1)
        SKIP("this host allows no eBPF");
    assert_true(programs_may_load());
}

static void agree_on_100000_packets(bool xdp)
{
    need_ebpf();
    struct link_config link = guest_link();
    link.xdp = xdp;
    uint64_t seen[REASON_COUNT] = {0};
    for (size_t plan = 0; plan < POLICIES; plan++) {
        struct trial trial = {0};
        draw_policy(&trial, MOST_RULES * plan * plan / POLICIES / POLICIES);
        load(&trial, &link);
        for (int i = 0; i < PACKETS; i++) {
            struct net_target target = {draw_address(&trial.rules), .has_address = true};
            target.udp = draw(4) == 0;
            target.port = draw_port();
            struct frame frame = frame_to(&target);
            uint32_t outcome = verdict_on(&trial, target);
            if (draw(5) == 0 && target.address >> 112 != 0xff02)
                outcome = spoil(&frame, ip_is_v4(target.address));
            expect(&trial, &frame, outcome, &target);
            seen[outcome < REASON_COUNT ? outcome : REASON_RULE]++;
        }
        finish(&trial);
    }
    for (enum net_reason reason = REASON_NOT_LISTED; reason <= REASON_FORBIDDEN; reason++)
        assert_in_range(seen[reason], 2000, 50000);
    assert_in_range(seen[REASON_RULE], 5000, 50000);
}

static void tc_agrees_with_the_decision_on_100000_packets(void **state)
{
    (void)state;
    agree_on_100000_packets(false);
}

static void xdp_agrees_with_the_decision_on_100000_packets(void **state)
{
    (void)state;
    agree_on_100000_packets(true);
}

static void note_reason(void *context, const struct decision *decision)
{
    *(enum net_reason *)context = decision->verdict.reason;
}

static void a_gate_agrees_too_and_reports_the_same_reasons_without_a_table(void **state)
{
    (void)state;
    need_ebpf();
    struct link_config link = guest_link();
    link.gateway = link.check_mac = true;
    link.mac[0] = link.mac[5] = 2;
    link.own4 = ip_to_wide(GATE_ADDRESS);
    for (size_t round = 0; round < 20; round++) {
        struct trial trial = {0};
        const bool bare = round % 2;
        draw_policy(&trial, bare ? 0 : 40);
        trial.own.count = 0;
        load(&trial, &link);
        struct error error;
        enum net_reason reported;
        struct journal journal = {note_reason, &reported};
        struct reports *reports = reports_open(trial.filter.reports, "packet", &journal, &error);
        for (int i = 0; i < REPORTS_PER_SECOND; i++) {
            struct net_target target = {GATE_ADDRESS + draw(2), .has_address = true};
            if (draw(4) != 0)
                target.address = IP4((uint32_t)draw_address(&trial.rules));
            target.udp = draw(2);
            target.port = draw(2) ? DNS_PORT : draw_port();
            struct frame frame = frame_to(&target);
            uint32_t outcome = verdict_on(&trial, target);
            if (target.udp ? target.address == GATE_ADDRESS && target.port == DNS_PORT
                           : synthetic_holds(target.address))
                outcome = REASON_GATE;
            if (draw(8) == 0) {
                frame.bytes[draw(2) ? 6 + draw(6) : IP + 12 + draw(4)] ^= 4;
                outcome = REASON_SPOOFED;
            }
            const bool by_class = outcome == REASON_PRIVATE || outcome == REASON_FORBIDDEN;
            expect(&trial, &frame, bare && by_class ? REASON_NOT_LISTED : outcome, &target);
            reported = REASON_GATE;
            reports_drain(reports);
            assert_int_equal(reported, outcome < REASON_COUNT ? outcome : REASON_GATE);
        }
        reports_close(reports);
        finish(&trial);
    }
}

static void the_deepest_and_widest_policy_loads(void **state)
{
    (void)state;
    need_ebpf();
    struct trial trial = {0};
    struct net_target target = {IP6(0x20010db800010000, 1), .has_address = true, .port = 1000};
    for (unsigned bits = 0; bits <= 128; bits++) {
        const uint16_t port = (uint16_t)(1000 + bits);
        add_rule(&trial.rules, (struct host_rule){{target.address, bits}, 0, port, port}, false);
    }
    for (uint16_t port = 2000; trial.rules.count < 10000; port += 2)
        add_rule(&trial.rules, (struct host_rule){{target.address, 128}, 0, port, port}, true);
    struct link_config link = guest_link();
    link.names = link.check_mac = link.xdp = true;
    link.source_count = LINK_SOURCES;
    link.mac[0] = link.mac[5] = 2;
    load(&trial, &link);
    for (; target.port < 1140; target.port++) {
        const struct frame frame = frame_to(&target);
        expect(&trial, &frame, verdict_on(&trial, target), &target);
    }
    finish(&trial);
}

static void count_report(void *context, const struct decision *decision)
{
    assert_int_equal(decision->verdict.reason, REASON_FORBIDDEN);
    assert_string_equal(ip_format(decision->target.address).text, "169.254.169.254");
    ++*(int *)context;
}

static void a_flood_is_all_counted_but_little_reported(void **state)
{
    (void)state;
    need_ebpf();
    struct trial trial = {0};
    struct link_config link = guest_link();
    link.gateway = link.audit = true;
    load(&trial, &link);
    const struct frame frame = frame_to(&(struct net_target){IP4(0xa9fea9fe), .port = 80});
    assert_int_equal(frame_run(trial.filter.program, &frame, 5000, &(uint32_t){0}), TC_ACT_SHOT);
    assert_int_equal(tc_filter_count(&trial.filter, REASON_FORBIDDEN).packets, 5000);

    int reported = 0;
    struct error error;
    struct journal journal = {count_report, &reported};
    struct reports *reports = reports_open(trial.filter.reports, "packet", &journal, &error);
    reports_drain(reports);
    reports_close(reports);
    assert_in_range(reported, REPORTS_PER_SECOND, 10 * REPORTS_PER_SECOND);
    finish(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tc_agrees_with_the_decision_on_100000_packets),
        cmocka_unit_test(xdp_agrees_with_the_decision_on_100000_packets),
        cmocka_unit_test(a_gate_agrees_too_and_reports_the_same_reasons_without_a_table),
        cmocka_unit_test(the_deepest_and_widest_policy_loads),
        cmocka_unit_test(a_flood_is_all_counted_but_little_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
