/* The TC program, on the ingress of the host's end of a TAP or veth: it sees each frame that the
 * guest sends before the host's stack does, and drops it unless it finds a reason not to.
 * The XDP program makes the same decision earlier. */
#include "lookup.bpf.h"

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>

#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_HEADER 20
#define UDP_HEADER 8
#define NEIGHBOUR_SOLICIT 135
#define NEIGHBOUR_ADVERT 136
#define NEIGHBOUR_HEADER 24
#define LONGEST_HEADERS (ETH_HLEN + sizeof(struct ipv6hdr) + NEIGHBOUR_HEADER)

/* Longer than the two hours after which TCP sends its first keep-alive. */
#define TCP_IDLE (3 * 3600 * SECOND)
#define SHORT_IDLE (120 * SECOND)

#define UNDECIDED TABLE_NONE

const volatile struct link_config link;

/* There is a program for each, since a VM waits while the verifier reads the whole of one. */
enum role {
    /* For `attach`: it alone enforces. */
    ROUTER,
    /* On the TAP of `run`, which has one guest address and no IPv6. */
    GATE,
    /* The same without address rules, and so without a table. */
    BARE_GATE,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct table_counter);
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct wide_address);
    __type(value, struct admitted_address);
} admitted SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct flow_key);
    __type(value, struct flow);
} flows SEC(".maps");

struct packet {
    struct flow_key key;
    __u32 tcp_flags;
};

struct arp {
    __be16 hardware, protocol;
    __u8 hardware_size, protocol_size;
    __be16 operation;
    __u8 sender_mac[ETH_ALEN];
    __be32 sender;
    __u8 target_mac[ETH_ALEN];
    __be32 target;
} __attribute__((packed));

#define WIDE(field) ((struct wide_address){(field).high, (field).low})

static __always_inline int is_own(const struct wide_address *address)
{
    return (address->high || address->low) &&
           (wide_equal(address, &WIDE(link.own4)) || wide_equal(address, &WIDE(link.own6)));
}

static __always_inline int is_source(struct wide_address address)
{
    if (is_own(&address))
        return 0;
    for (__u32 i = 0; i < LINK_SOURCES && i < link.source_count; i++)
        if (wide_at_most(&WIDE(link.sources[i].first), &address) &&
            wide_at_most(&address, &WIDE(link.sources[i].last)))
            return 1;
    return 0;
}

/* Off the busy path, a call costs less than another copy for the verifier to check. */
__noinline int is_guest(__u64 high, __u64 low)
{
    return is_source((struct wide_address){high, low});
}

static __always_inline int is_gate_guest(struct wide_address address)
{
    return address.low == link.sources[0].first.low;
}

static __always_inline int is_link_local(const struct wide_address *address)
{
    return address->high == 0xfe80ULL << 48;
}

static __always_inline int is_link_multicast(const struct wide_address *address)
{
    return address->high == 0xff02ULL << 48;
}

/* `length` is what the IP header says of its payload, since a frame may have padding after it. */
static __always_inline __u32 read_ports(struct packet *packet, __u8 protocol, const __u8 *header,
                                        __u32 length, const void *end)
{
    if (protocol == IPPROTO_TCP) {
        if (length < TCP_HEADER || (const void *)(header + TCP_HEADER) > end)
            return REASON_MALFORMED;
        packet->tcp_flags = header[13];
    } else if (protocol == IPPROTO_UDP) {
        if (length < UDP_HEADER || (const void *)(header + UDP_HEADER) > end)
            return REASON_MALFORMED;
        packet->key.service = SERVICE_UDP;
    } else {
        return REASON_PROTOCOL;
    }
    packet->key.source_port = header[0] << 8 | header[1];
    packet->key.service |= header[2] << 8 | header[3];
    return UNDECIDED;
}

static __always_inline __u32 read_arp(const struct arp *arp, const void *end, enum role role)
{
    if ((const void *)(arp + 1) > end || arp->hardware != bpf_htons(1) ||
        arp->protocol != bpf_htons(ETH_P_IP) || arp->hardware_size != ETH_ALEN ||
        arp->protocol_size != sizeof(arp->sender))
        return REASON_MALFORMED;

    struct wide_address sender = wide_from_ipv4(arp->sender);
    int known = role == ROUTER ? is_guest(sender.high, sender.low) : is_gate_guest(sender);

    return known ? REASON_NEIGHBOUR : REASON_SPOOFED;
}

static __always_inline __u32 read_ipv4(struct packet *packet, const struct iphdr *ip,
                                       const void *end)
{
    if ((const void *)(ip + 1) > end || ip->version != 4 || ip->ihl < 5 ||
        bpf_ntohs(ip->tot_len) < sizeof(*ip))
        return REASON_MALFORMED;
    packet->key.source = wide_from_ipv4(ip->saddr);
    packet->key.destination = wide_from_ipv4(ip->daddr);
    if (ip->ihl > 5)
        return REASON_OPTIONS;
    if (ip->frag_off & bpf_htons(0x3fff))
        return REASON_FRAGMENT;
    return read_ports(packet, ip->protocol, (const __u8 *)(ip + 1),
                      bpf_ntohs(ip->tot_len) - sizeof(*ip), end);
}

/* A router forwards a solicitation like any other packet, so it must not leave the link. */
static __always_inline __u32 read_icmpv6(const struct packet *packet, const struct ipv6hdr *ip,
                                         const void *end)
{
    const struct wide_address *from = &packet->key.source, *to = &packet->key.destination;
    const __u8 *icmp = (const __u8 *)(ip + 1);

    if ((const void *)(icmp + NEIGHBOUR_HEADER) > end || ip->hop_limit != 255 ||
        (icmp[0] != NEIGHBOUR_SOLICIT && icmp[0] != NEIGHBOUR_ADVERT) ||
        !(is_link_multicast(to) || is_link_local(to) || is_own(to)))
        return REASON_PROTOCOL;
    if ((from->high || from->low) && !is_link_local(from) && !is_guest(from->high, from->low))
        return REASON_SPOOFED;

    struct wide_address target = wide_from_ipv6((const __be32 *)(icmp + 8));
    if (icmp[0] == NEIGHBOUR_ADVERT && !is_link_local(&target) &&
        !is_guest(target.high, target.low))
        return REASON_SPOOFED;
    return REASON_NEIGHBOUR;
}

static __always_inline __u32 read_ipv6(struct packet *packet, const struct ipv6hdr *ip,
                                       const void *end)
{
    __u32 reason;

    if ((const void *)(ip + 1) > end || ip->version != 6)
        return REASON_MALFORMED;
    packet->key.source = wide_from_ipv6(ip->saddr.in6_u.u6_addr32);
    packet->key.destination = wide_from_ipv6(ip->daddr.in6_u.u6_addr32);
    if (wide_is_mapped(&packet->key.source) || wide_is_mapped(&packet->key.destination))
        return REASON_MALFORMED;
    switch (ip->nexthdr) {
    case IPPROTO_FRAGMENT:
        return REASON_FRAGMENT;
    case IPPROTO_HOPOPTS:
    case IPPROTO_ROUTING:
    case IPPROTO_DSTOPTS:
        reason = REASON_OPTIONS;
        break;
    case IPPROTO_ICMPV6:
        reason = read_icmpv6(packet, ip, end);
        break;
    default:
        return read_ports(packet, ip->nexthdr, (const __u8 *)(ip + 1), bpf_ntohs(ip->payload_len),
                          end);
    }
    /* Every Linux guest sends these when its link comes up. They are no violation. */
    if ((reason == REASON_OPTIONS || reason == REASON_PROTOCOL) &&
        is_link_multicast(&packet->key.destination))
        return REASON_CHATTER;
    return reason;
}

static __always_inline int has_guest_mac(const struct ethhdr *frame)
{
    __u8 difference = 0;

#pragma unroll
    for (int i = 0; i < ETH_ALEN; i++)
        difference |= frame->h_source[i] ^ link.mac[i];
    return difference == 0;
}

static __always_inline __u32 read_frame(struct packet *packet, const struct ethhdr *frame,
                                        const void *end, enum role role)
{
    if ((const void *)(frame + 1) > end)
        return REASON_MALFORMED;
    if (link.check_mac && !has_guest_mac(frame))
        return REASON_SPOOFED;
    switch (bpf_ntohs(frame->h_proto)) {
    case ETH_P_IP:
        return read_ipv4(packet, (const void *)(frame + 1), end);
    case ETH_P_IPV6:
        if (role != ROUTER)
            return frame->h_dest[0] & 1 ? REASON_CHATTER : REASON_ETHERTYPE;
        return read_ipv6(packet, (const void *)(frame + 1), end);
    case ETH_P_ARP:
        return read_arp((const void *)(frame + 1), end, role);
    case ETH_P_8021Q:
    case ETH_P_8021AD:
        return REASON_VLAN;
    default:
        return REASON_ETHERTYPE;
    }
}

static __always_inline __u32 read_skb(struct packet *packet, struct __sk_buff *skb, enum role role)
{
    __u32 wanted = skb->len < LONGEST_HEADERS ? skb->len : LONGEST_HEADERS;

    if (skb->vlan_present)
        return REASON_VLAN;
    if (skb->data_end - skb->data < wanted && bpf_skb_pull_data(skb, wanted) != 0)
        return REASON_MALFORMED;
    return read_frame(packet, (void *)(long)skb->data, (void *)(long)skb->data_end, role);
}

static __always_inline __u32 admitting_rule(const struct flow_key *key, __u64 now)
{
    const struct admitted_address *admission = bpf_map_lookup_elem(&admitted, &key->destination);
    __u32 sensitive = port_is_sensitive(key->service & 0xffff);

    for (int i = 0; admission && i < ADMITTED_PORTS; i++)
        if (now < admission->ports[i].until && admission->ports[i].span.first <= key->service &&
            key->service <= admission->ports[i].span.last &&
            admission->ports[i].sensitive >= sensitive)
            return admission->ports[i].span.rule;
    return TABLE_NONE;
}

/* A connection begins while its address is admitted, and then lasts as long as it is used. */
__noinline __u32 rule_by_name(const struct packet *packet)
{
    if (!packet)
        return TABLE_NONE;

    /* Linux 6.1 takes no key from an argument's memory. */
    const struct flow_key key = packet->key;
    __u64 now = bpf_ktime_get_boot_ns();
    struct flow *flow = bpf_map_lookup_elem(&flows, &key);
    int udp = key.service & SERVICE_UDP;

    if (flow && now < flow->until && !(packet->tcp_flags & TCP_SYN)) {
        flow->closing |= packet->tcp_flags & (TCP_FIN | TCP_RST);
        flow->until = now + (udp || flow->closing ? SHORT_IDLE : TCP_IDLE);
        return flow->rule;
    }

    struct flow opened = {now + SHORT_IDLE, admitting_rule(&key, now), 0};
    if (opened.rule != TABLE_NONE)
        bpf_map_update_elem(&flows, &key, &opened, BPF_ANY);
    return opened.rule;
}

static __always_inline __u32 decide_as_router(const struct packet *packet)
{
    const struct flow_key *key = &packet->key;

    if (!is_source(key->source))
        return REASON_SPOOFED;
    if (link.names && (key->service & 0xffff) == 53 && is_own(&key->destination))
        return REASON_GATE;

    struct wide_address meant = wide_meaning(key->destination);
    __u32 outcome = judge(meant.high, meant.low, key->service);

    if (link.names && outcome < REASON_COUNT && outcome != REASON_FORBIDDEN) {
        __u32 rule = rule_by_name(packet);

        if (rule != TABLE_NONE)
            return REASON_COUNT + rule;
    }
    return outcome;
}

static __always_inline __u32 decide_as_gate(const struct flow_key *key, enum role role)
{
    const __u64 to = key->destination.low;
    const int tcp = !(key->service & SERVICE_UDP);

    if (!is_gate_guest(key->source))
        return REASON_SPOOFED;
    if (tcp ? to - (WIDE_MAPPED | SYNTHETIC_BASE) < SYNTHETIC_SIZE
            : key->service == (SERVICE_UDP | 53) && to == link.own4.low)
        return REASON_GATE;
    /* Whoever reads the report tells a private or forbidden address from the rest. */
    if (role == BARE_GATE)
        return REASON_NOT_LISTED;

    __u32 outcome = judge(0, to, key->service);

    return tcp && link.audit && outcome != REASON_FORBIDDEN ? REASON_GATE : outcome;
}

__noinline int drop(const struct packet *packet, __u32 reason, __u32 bytes)
{
    if (packet && reason != REASON_CHATTER)
        send_report(&(struct report){.destination = packet->key.destination,
                                     .service = packet->key.service,
                                     .reason = reason,
                                     .bytes = bytes});
    return TC_ACT_SHOT;
}

static __always_inline int allows(__u32 outcome)
{
    return outcome >= REASON_COUNT || outcome == REASON_GATE || outcome == REASON_NEIGHBOUR;
}

/* Counts a frame and reports a drop. Returns TC's verdict. */
static __always_inline int conclude(const struct packet *packet, __u32 outcome, __u32 bytes)
{
    __u32 index = outcome;
    struct table_counter *counter = bpf_map_lookup_elem(&counters, &index);

    if (!counter)
        return TC_ACT_SHOT;
    counter->packets++;
    counter->bytes += bytes;
    /* Passing is no final word: the user's own filters on the device still run. */
    if (allows(outcome))
        return TC_ACT_UNSPEC;
    return drop(packet, outcome, bytes);
}

static __always_inline int filter(struct __sk_buff *skb, enum role role)
{
    struct packet packet = {0};
    __u32 outcome = read_skb(&packet, skb, role);

    if (outcome == UNDECIDED)
        outcome = role == ROUTER ? decide_as_router(&packet) : decide_as_gate(&packet.key, role);
    return conclude(&packet, outcome, skb->len);
}

SEC("tc")
int egressctl(struct __sk_buff *skb)
{
    return filter(skb, ROUTER);
}

SEC("tc")
int egressctl_gate(struct __sk_buff *skb)
{
    return filter(skb, GATE);
}

SEC("tc")
int egressctl_bare(struct __sk_buff *skb)
{
    return filter(skb, BARE_GATE);
}

/* XDP cannot be the only wall. It does not see a VLAN tag that a veth carries beside the frame, and
 * generic XDP skips any frame that the sender's TC has redirected. So the TC program, with the same
 * maps, judges and counts whatever passes here. Since this is not "xdp.frags", the kernel hands
 * over a frame in one piece; headers that were cut off would be malformed. */
SEC("xdp")
int egressctl_xdp(struct xdp_md *context)
{
    const void *start = (void *)(long)context->data, *end = (void *)(long)context->data_end;
    struct packet packet = {0};
    __u32 outcome = read_frame(&packet, start, end, ROUTER);

    if (outcome == UNDECIDED)
        outcome = decide_as_router(&packet);
    if (allows(outcome))
        return XDP_PASS;
    conclude(&packet, outcome, bpf_xdp_get_buff_len(context));
    return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
