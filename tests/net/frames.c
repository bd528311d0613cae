#include "frames.h"

#include <linux/if_ether.h>
#include <stdlib.h>

uint32_t draw(uint32_t below)
{
    static uint64_t state = 5;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)((state >> 32) * below >> 32);
}

void add_rule(struct net_rules *rules, struct host_rule host, bool private)
{
    struct error error;
    host.kind = HOST_PREFIX;
    host.prefix.first &= ~ip_prefix_last((struct ip_prefix){0, host.prefix.bits});
    AUTO_FREE char *text = host_rule_format(&host);
    (void)!net_rules_add(rules, text, private, "", &error);
}

struct link_config guest_link(void)
{
    return (struct link_config){
        .sources = {{ip_to_wide(GUEST4), ip_to_wide(GUEST4)},
                    {ip_to_wide(GUEST6), ip_to_wide(GUEST6)}},
        .source_count = 2,
    };
}

static void put(struct frame *frame, ip_address number, uint32_t size)
{
    ip_to_bytes(number, frame->bytes + frame->length, size);
    frame->length += size;
}

struct frame frame_to(const struct net_target *target)
{
    struct frame frame = {.bytes = {2, [6] = 2, [11] = 2}, .length = 2 * ETH_ALEN};
    const unsigned protocol = target->udp ? IPPROTO_UDP : IPPROTO_TCP;
    const unsigned payload = target->udp ? 8 : 20;
    if (ip_is_v4(target->address)) {
        put(&frame, ETH_P_IP, 2);
        put(&frame, 0x45000014 + payload, 4);
        put(&frame, 0x4000, 4);
        put(&frame, 0x40000000 | protocol << 16, 4);
        put(&frame, GUEST4, 4);
        put(&frame, target->address, 4);
    } else {
        put(&frame, ETH_P_IPV6, 2);
        put(&frame, 0x60000000, 4);
        put(&frame, payload << 16 | protocol << 8 | 64, 4);
        put(&frame, GUEST6, 16);
        put(&frame, target->address, 16);
    }
    put(&frame, 40000U << 16 | target->port, 4);
    if (target->udp)
        put(&frame, payload << 16, 4);
    else
        put(&frame, IP6(0, 0x5002ffff00000000), 16);
    return frame;
}

int frame_run(int program, const struct frame *frame, int repeat, uint32_t *nanoseconds)
{
    struct bpf_test_run_opts run = {.sz = sizeof(run),
                                    .data_in = frame->bytes,
                                    .data_size_in = frame->length,
                                    .repeat = repeat};
    if (bpf_prog_test_run_opts(program, &run) < 0)
        abort();
    *nanoseconds = run.duration;
    return (int)run.retval;
}
