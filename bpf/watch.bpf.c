/* Watches the TCP connections that a tree of processes makes.
 *
 * The tracepoint fires inside connect(2), in the caller, once the kernel has its own copy of the
 * address. So no second thread can change what was checked, the 32-bit call and TCP Fast Open are
 * seen too, and the host's other system calls cost no more than before. */
#include "lookup.bpf.h"

#include <bpf/bpf_tracing.h>

#define TCP_SYN_SENT 2
#define AF_INET 2

/* The fields in use. The kernel fills in their offsets at load time. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct {
    struct task_struct *group_leader;
    int tgid;
};

struct sock_common {
    __be32 skc_daddr;
    __be16 skc_dport;
    unsigned short skc_family;
};

struct sock {
    struct sock_common __sk_common;
};
#pragma clang attribute pop

/* A kernel built without IPv6 has no such field. */
struct in6_addr {
    __be32 words[4];
};

struct sock_common___ipv6 {
    struct in6_addr skc_v6_daddr;
} __attribute__((preserve_access_index));

/* The processes of the tree, by their first thread. An entry ends with its process. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} members SEC(".maps");

const volatile __u32 violation_signal;

static __always_inline int is_member(struct task_struct *task)
{
    return bpf_task_storage_get(&members, task->group_leader, 0, 0) != 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(egress_fork, struct task_struct *parent, struct task_struct *child)
{
    if (is_member(parent))
        bpf_task_storage_get(&members, child, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(egress_connect, struct sock *sock, int before, int after)
{
    if (after != TCP_SYN_SENT || !is_member(bpf_get_current_task_btf()))
        return 0;

    struct sock_common___ipv6 *ipv6 = (void *)sock;
    struct report report = {.destination = wide_from_ipv4(sock->__sk_common.skc_daddr),
                            .service = bpf_ntohs(sock->__sk_common.skc_dport),
                            .pid = bpf_get_current_pid_tgid() >> 32};

    /* An IPv6 socket that connects to a mapped address has that address in both fields. */
    if (sock->__sk_common.skc_family != AF_INET &&
        __builtin_preserve_field_info(ipv6->skc_v6_daddr, 2 /* does it exist? */)) {
        struct in6_addr address = {0};

        bpf_probe_read_kernel(&address, sizeof(address), &ipv6->skc_v6_daddr);
        report.destination = wide_from_ipv6(address.words);
    }

    struct wide_address meant = wide_meaning(report.destination);
    report.reason = judge(meant.high, meant.low, report.service);
    if (report.reason >= REASON_COUNT)
        return 0;
    if (violation_signal)
        bpf_send_signal(violation_signal);
    send_report(&report);
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
