#!/usr/bin/env bats
# attach, status and watch, which need root.
# shellcheck disable=SC2016,SC2153 # the inner shells expand these, and the helper sets CLIENT

load helpers/common
load helpers/net

setup_file() { net_setup_file; }
teardown_file() { bed_stop; }
setup() {
    net_setup
    needs_ebpf
    guest_start
}
teardown() {
    guest_stop
    common_teardown
}

get() {
    in_guest curl -sf --connect-timeout 10 "$@"
}

drops() {
    on_host egressctl status guest0 | awk '$3 == "drop" && $4 != "link-multicast" { n += $1 } END { print n + 0 }'
}

times_out_and_counts() {
    local before status=0
    before=$(drops)
    in_guest curl -s --connect-timeout 0.3 "$@" || status=$?
    ((status == 28)) || touch got-through
    (($(drops) > before)) || [[ -e got-through ]]
}

# A dropped packet gets no answer, so curl waits only a little, and the counters say the rest.
dropped() {
    eventually times_out_and_counts "$@"
    [[ ! -e got-through ]]
}

# Like dropped, for an address that may still be open.
has_lapsed() {
    rm -f got-through
    dropped --output /dev/null "$@"
}

attach() {
    on_host egressctl attach guest0 --hook "${HOOK:-tc}" "$@"
}

# Starts `attach` as a resolver, whose pid is then $RESOLVER.
resolver() {
    : >"$EVENTS"
    background "${ON_HOST[@]}" egressctl attach guest0 --hook "${HOOK:-tc}" --events "$EVENTS" "$@"
    RESOLVER=$!
    eventually event '{event: "attach"}' quietly
}

rules_pass_and_count() {
    get http://203.0.113.20/
    get 'http://[2001:db8:1::10]:8080/'
    attach --allow '203.0.113.0/28:*' --allow '203.0.113.0/28:*' \
        --allow '[2001:db8:1::/64]:80' --allow 203.0.113.10:7000/udp
    in_guest ip neighbour flush all
    get http://203.0.113.10:8080/
    get 'http://[2001:db8:1::10]/'
    in_guest "${CLIENT[@]}" udp 203.0.113.10:7000 hello
    dropped http://203.0.113.20/
    dropped 'http://[2001:db8:1::10]:8080/'
    dropped http://203.0.113.10:22/
    (($(counted "allow = 203.0.113.10:7000/udp") == 1 && $(counted "allow = [2001:db8:1::/64]:80") > 1))
    (($(counted not-listed) >= 1 && $(counted port-not-listed) >= 2 && $(world_saw banner) == 0))
    run -0 on_host egressctl status
    said "guest0: attached"
}

@test "prefixes, ports and protocols of both families pass, and each rule is counted" {
    rules_pass_and_count
    never_said xdp
}

@test "with XDP too, the rules pass and are counted" {
    HOOK=xdp rules_pass_and_count
    said "behind native xdp"
}

@test "the host's own addresses need allow-private" {
    background "${ON_HOST[@]}" "$PYTHON" -m http.server 8001 2>/dev/null >&2
    eventually get http://192.0.2.1:8001/
    on_host egressctl attach guest0 --allow '0.0.0.0/0:*'
    dropped http://192.0.2.1:8001/
    dropped http://198.51.100.1:8001/
    (($(counted private-address) >= 2))
    on_host egressctl attach guest0 --allow-private 192.0.2.1:8001
    get http://192.0.2.1:8001/
}

raw_frames_stay_in() {
    send() { in_guest "${CLIENT[@]}" frames eth0 198.51.100.2 02:00:00:00:00:01; }
    send
    for trick in spoofed options fragment "vlan'" plain; do eventually grep -q "udp b'$trick" "$BED/log"; done
    attach --allow 203.0.113.10:7000/udp
    : >"$BED/log"
    send
    eventually grep -q plain "$BED/log"
    [[ $(<"$BED/log") == "udp b'plain'" ]]
    (($(counted spoofed-source) == 1 && $(counted ip-options) == 1 && $(counted fragment) == 2))
    (($(counted vlan) == 2 && $(counted ethertype) == 1))

    background "${ON_HOST[@]}" egressctl status guest0 --events "$EVENTS"
    local follower=$!
    eventually event '{event: "packet", reason: "fragment", address: "203.0.113.10"}' quietly
    on_host egressctl detach guest0
    wait "$follower"
}

@test "raw frames get nothing out: fragments, options, VLAN tags, ethertypes, a spoofed source" {
    raw_frames_stay_in
}

@test "with XDP too, raw frames get nothing out, and status reports them" {
    HOOK=xdp raw_frames_stay_in
}

@test "source and mac narrow who the guest may claim to be" {
    on_host egressctl attach guest0 --allow 203.0.113.10:80 --source 198.51.100.2
    get http://203.0.113.10/
    for option in "--source=198.51.100.3" "--mac=02:00:00:00:00:99"; do
        on_host egressctl attach guest0 --allow 203.0.113.10:80 "$option"
        dropped http://203.0.113.10/
        (($(counted spoofed-source) >= 1))
    done
}

# swap_under_fire HOOK...: attaches 15 times, with the hooks in turn.
swap_under_fire() {
    HOOK=$1 attach --allow 203.0.113.10:80
    background "${IN_GUEST[@]}" bash -c 'exec 4>/dev/udp/203.0.113.10/7000
        for ((i = 0; i < 2000000; i++)); do echo leak >&4; [[ ! -e stop ]] || break; done'
    "${IN_GUEST[@]}" sh -c 'until [ -e stop ]; do curl -sf --connect-timeout 20 http://203.0.113.10/ || exit; done' >got 3>&- &
    local client=$!
    local hooks=("$@")
    for port in {1..15}; do HOOK=${hooks[port % $#]} attach --allow 203.0.113.10:80 --allow "203.0.113.9:$port"; done
    eventually test -s got
    touch stop
    touch "$BED/release"
    wait "$client"
    [[ $(world_saw leak) == 0 ]]
}

# A SYN that was dropped would have been sent again.
lost_no_syn() {
    [[ $(in_guest nstat -asz TcpExtTCPSynRetrans | awk 'NR == 2 { print $2 }') == 0 ]]
}

@test "swapping policies leaves no gap either way" {
    swap_under_fire tc
    lost_no_syn
}

@test "swapping policies under XDP leaves no gap either way" {
    swap_under_fire xdp
    lost_no_syn
}

# A veth may lose the frames in its queue when XDP comes or goes.
@test "swapping hooks lets nothing through" {
    swap_under_fire tc xdp
}

@test "another's XDP program is never replaced or removed" {
    needs clang
    echo '__attribute__((section("xdp"))) int other(void *frame) { return 2; }' |
        clang -target bpf -O2 -x c -c -o other.o -
    for mode in xdpdrv xdpgeneric; do
        on_host ip link set guest0 "$mode" object other.o section xdp
        attach --allow 203.0.113.10:80
        HOOK=xdp run -125 attach --allow 203.0.113.20:80
        said "has another XDP program"
        get http://203.0.113.10/
        dropped http://203.0.113.20/
        on_host egressctl detach guest0
        on_host ip link show guest0 | grep -q prog/xdp
        on_host ip link set guest0 "$mode" off
    done
}

@test "a name's addresses open when it is asked for, on its ports alone" {
    resolver --allow alias.a.test --allow six.a.test --allow own.test
    dropped https://203.0.113.10/
    run -0 get https://alias.a.test/ https://six.a.test/
    dropped http://alias.a.test/
    for transport in udp tcp; do
        run -0 in_guest "${CLIENT[@]}" dns target.test A "$transport" 198.51.100.1
        [[ $output == NXDOMAIN ]]
        run -0 in_guest "${CLIENT[@]}" dns alias.a.test A "$transport" 198.51.100.1
        [[ $output == "NOERROR 203.0.113.10" ]]
    done
    PATIENCE=0.3 run -1 in_guest "${CLIENT[@]}" dns target.test
    run -6 get https://own.test/
    [[ $(world_saw target.test) == 0 ]]
    event '{event: "admit", name: "own.test", address: "192.0.2.1", reason: "private-address"}'
    event '{event: "packet", address: "203.0.113.10", port: 80, verdict: "deny"}'
    grep -qx $'Seccomp:\t2' "/proc/$RESOLVER/status"
}

@test "a name opens its range of ports even if both ends are sensitive ones" {
    resolver --allow a.test:22-3306
    get http://a.test/
    dropped http://a.test:22/
}

# connection_outlives_swap HOOK HOOK
connection_outlives_swap() {
    HOOK=$1 resolver --allow rotate.a.test --admit-for 1s
    local first=$RESOLVER address
    # A client that a busy machine holds up for the whole second has to ask again.
    eventually get https://rotate.a.test/held >got 3>&- &
    local client=$!
    eventually grep -q /held "$BED/log"
    address=$(jq -r 'select(.event == "admit").address' "$EVENTS" | tail -n 1)
    eventually has_lapsed -k "https://$address/"
    HOOK=$2 resolver --allow b.test --allow rotate.a.test
    wait "$first"
    get https://b.test/
    touch "$BED/release"
    wait "$client"
    [[ $(<got) == 12345 ]]
    on_host egressctl detach guest0
    wait "$RESOLVER"
}

@test "an open connection outlives its address's time and a swap, and the old resolver leaves" {
    connection_outlives_swap tc tc
}

@test "names work under XDP, and an open connection outlives a swap there too" {
    connection_outlives_swap xdp xdp
    event '{event: "attach", hook: "xdp"}'
}

@test "when the resolver dies nothing opens up" {
    resolver --allow a.test --admit-for 1s
    eventually get https://a.test/
    kill -KILL "$RESOLVER"
    eventually has_lapsed -k https://203.0.113.10/
    run -6 get https://a.test/
}

@test "attach refuses what it cannot enforce, and leaves the device as it was" {
    run -125 on_host egressctl attach guest0 --max-sent 1M
    said "attach cannot enforce max-sent"
    HOOK=tcx run -125 attach
    said "'tcx' is not tc or xdp"
    run -125 on_host egressctl attach lo
    run -125 on_host egressctl attach nothing0
    run -125 on_host setpriv --bounding-set=-all egressctl attach guest0
    said "it takes root"
    run -1 on_host egressctl status guest0
}

# Starts a tree whose daemon, which is older than the watch, connects to each port in turn.
watched() {
    background "${ON_HOST[@]}" bash -c '(
        until [ -e go ]; do sleep 0.05; done
        (setsid bash -c "for port in 22 2222; do head -n 1 </dev/tcp/203.0.113.10/\$port >>got || sleep 30; done; touch end" &)
    ) & until [ -e end ]; do sleep 0.05; done'
    TREE=$!
    background "${ON_HOST[@]}" egressctl watch --events "$EVENTS" --allow 203.0.113.10:22 "$@" "$TREE"
    WATCH=$!
    eventually event '{event: "probe", armed: true}' quietly
    on_host bash -c ': </dev/tcp/203.0.113.10/7000'
    touch go
}

@test "watch reports a connection outside the policy, by an orphan too, and no stranger's" {
    watched
    local status=0
    wait "$WATCH" || status=$?
    [[ $status == 1 && $(wc -l <got) == 2 ]]
    [[ $(jq -cs 'map(select(.event == "watch") | [.address, .port])' "$EVENTS") == '[["203.0.113.10",2222]]' ]]
}

@test "watch kills or freezes the tree before the connection is used" {
    watched --on-violation kill
    eventually is_gone "$WATCH"
    is_gone "$TREE"
    [[ $(wc -l <got) == 1 && ! -e end ]]

    rm go got "$EVENTS"
    watched --on-violation freeze
    eventually is_stopped "$TREE"
    [[ $(wc -l <got) == 1 ]]
    kill -CONT -- "$TREE" "-$(ps -o pgid= -p "$(jq 'select(.pid).pid' "$EVENTS")" | xargs)"
}
