#!/usr/bin/env bats
# lab: 6.1 6.12
# What depends on the kernel's age: the verifier, clsact in place of TCX, XDP, the tracepoints, nftables.
# shellcheck disable=SC2016 # the inner shells expand these
# bats file_tags=kernel

load helpers/common
load helpers/net

setup_file() { net_setup_file; }
teardown_file() { bed_stop; }
setup() { net_setup; }
teardown() {
    guest_stop
    common_teardown
}

# bats test_tags=lab-only
@test "the TC and XDP programs load and agree with the decision" {
    needs_ebpf
    run -0 "$CORDON_BUILD/unit/tc"
    never_said "# skip"
}

@test "attach enforces, attaching again replaces, and detach lifts it" {
    needs_ebpf
    guest_start
    fetch() { in_guest bash -c 'exec 4<>/dev/tcp/203.0.113.10/22 && head -n 1 <&4'; }
    on_host egressctl attach guest0 --allow 203.0.113.11:22
    run -124 "${IN_GUEST[@]}" timeout 1 bash -c ': </dev/tcp/203.0.113.10/22'
    on_host egressctl attach guest0 --allow 203.0.113.0/24:22
    run -0 fetch
    (($(counted "allow = 203.0.113.0/24:22") > 0))
    on_host egressctl attach guest0
    on_host egressctl detach guest0
    run -0 fetch
    run -1 on_host egressctl detach guest0
}

# tricks COMMAND...: has a client send its raw frames to guest0. Only the plain one may get out, and
# the file `seen` names those that reached the host's stack.
tricks() {
    rm -f sniffing
    : >"$BED/log"
    background "${ON_HOST[@]}" "${CLIENT[@]}" sniff guest0 sniffing >seen
    local sniffer=$!
    eventually test -e sniffing
    "$@" 198.51.100.2 02:00:00:00:00:01
    wait "$sniffer"
    eventually grep -q plain "$BED/log"
    [[ $(<"$BED/log") == "udp b'plain'" ]]
}

attach_to() {
    on_host egressctl attach guest0 --hook "$1" --allow 203.0.113.10:7000/udp
}

@test "XDP drops before the host's stack, and goes with detach or another hook" {
    needs_ebpf
    guest_start
    attach_to xdp
    tricks in_guest "${CLIENT[@]}" frames eth0
    [[ ! -s seen ]]
    attach_to tc
    tricks in_guest "${CLIENT[@]}" frames eth0
    grep -q spoofed seen
    attach_to xdp
    on_host egressctl detach guest0
    in_guest "${CLIENT[@]}" frames eth0 198.51.100.2 02:00:00:00:00:01
    for trick in spoofed options fragment "vlan'" plain; do eventually grep -q "udp b'$trick" "$BED/log"; done
}

@test "what a guest redirects past XDP, or tags beside the frame, is dropped all the same" {
    needs_ebpf
    guest_start
    # A frame that arrives on `in` loses its outer tag to the kernel's own record of it.
    in_guest sh -ec 'ip link add name out up type veth peer name in; ip link set dev in up; tc qdisc add dev in ingress
        tc filter add dev in ingress u32 match u32 0 0 action mirred egress redirect dev eth0'
    in_guest "${CLIENT[@]}" frames out 198.51.100.2 02:00:00:00:00:01
    for trick in spoofed options fragment "vlan'" plain; do eventually grep -q "udp b'$trick" "$BED/log"; done
    # A veth's driver refuses a program that takes no fragments if a frame may not fit in a page.
    for mode in native:1500 generic:65535; do
        in_guest ip link set eth0 mtu "${mode#*:}"
        attach_to xdp
        run -0 on_host egressctl status guest0
        said "behind ${mode%:*} xdp"
        tricks in_guest "${CLIENT[@]}" frames out
        (($(counted vlan) == 2))
        on_host egressctl detach guest0
    done
}

@test "XDP on a TAP drops short and long frames before the host's stack" {
    needs_ebpf
    guest_start
    on_host ip -batch - <<END
link delete guest0
tuntap add guest0 mode tap
link set guest0 address 02:00:00:00:00:01 up
address add 198.51.100.1/30 dev guest0
END
    attach_to tc
    tricks on_host "${CLIENT[@]}" tap_frames guest0
    [[ $(grep -c spoofed seen) == 2 ]]
    attach_to xdp
    tricks on_host "${CLIENT[@]}" tap_frames guest0
    [[ ! -s seen && $(counted spoofed-source) == 2 ]]
}

@test "behind a TAP the gate answers, and every other frame is dropped and reported" {
    needs_ebpf
    run -0 gated --tap --allow a.test -- "${CLIENT[@]}" vmm
    [[ $output == 198.1[89].* && ! -s $BED/log ]]
    run -0 jq -rs 'map(select(.event == "packet").reason) | unique | join(" ")' "$EVENTS"
    [[ $output == "ethertype fragment ip-options not-listed spoofed-source vlan" ]]
}

@test "a VMM that makes a connection of its own is killed" {
    needs_ebpf
    local vmm='until grep -q armed "$0"; do sleep 0.1; done; head -n 1 </dev/tcp/a.test/22 && sleep "$1"'
    run -0 gated --on-violation kill --allow a.test:22 -- bash -c 'head -n 1 </dev/tcp/a.test/22'
    said SSH-2.0
    run -137 gated --on-violation kill --allow a.test:22 --tap -- bash -c "$vmm" "$EVENTS" 60
    never_said SSH-2.0
    event '{event: "watch", port: 22, verdict: "deny"}'
}
