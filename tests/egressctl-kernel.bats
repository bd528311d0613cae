#!/usr/bin/env bats
# lab: 6.1
# What depends on the kernel's age: the verifier, clsact in place of TCX, the tracepoints, nftables.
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
@test "the TC program loads and agrees with the decision" {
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
