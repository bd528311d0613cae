# For the .bats files of egressctl: one bed a file, and a clean record of it for each test.
# shellcheck source=../net/bed.bash
source "$BATS_TEST_DIRNAME/net/bed.bash"

# net_setup_file [PROGRAM]...: starts the bed, unless there is an $OBSTACLE for the tests to skip on.
net_setup_file() {
    export OBSTACLE=${OBSTACLE:-}
    local program
    for program in egressctl ip openssl curl jq "$PYTHON" "$@"; do
        command -v "$program" >/dev/null || OBSTACLE="$program is not on PATH"
    done
    unshare --user --map-root-user --net true 2>/dev/null || OBSTACLE="this host allows no user namespaces"
    [[ $OBSTACLE ]] || bed_start "$BATS_FILE_TMPDIR/bed"
}

net_setup() {
    [[ ! $OBSTACLE ]] || skip "$OBSTACLE"
    common_setup
    bed_environment
    EVENTS=$BATS_TEST_TMPDIR/events
    : >"$BED/log"
    rm -f "$BED/release"
    echo 'nameserver 203.0.113.53' >"$BED/resolv.conf"
}

# gated [OPTION]... -- COMMAND
gated() {
    on_host egressctl run --events "$EVENTS" "$@"
}

# Some event has all these fields, given as a jq object.
event() {
    jq -es --argjson wanted "$(jq -n "$1")" \
        'any(.[]; . as $event | $wanted | to_entries | all($event[.key] == .value))' "$EVENTS" \
        >/dev/null 2>&1 || {
        [[ ${2:-} == quietly ]] || printf 'no event %s in:\n%s\n' "$1" "$(cat "$EVENTS")" >&2
        return 1
    }
}

# How many lines of the world's log match.
world_saw() {
    grep -cE -- "$1" "$BED/log" || true
}

# Zombies count as gone.
is_gone() {
    [[ ! -e /proc/$1 || $(ps -o stat= -p "$1") == Z* ]]
}

is_stopped() {
    [[ $(ps -o stat= -p "$1") == T* ]]
}

needs_ebpf() {
    needs_root "load eBPF"
    needs bpftool
    bpftool prog show >/dev/null 2>&1 || skip "this host allows no eBPF"
}

# A namespace behind the host's device guest0, which the host routes: 198.51.100.2, 2001:db8:2::2.
# `in_guest` runs a command there, with the host as its resolver.
guest_start() {
    echo 'nameserver 198.51.100.1' >resolv.conf
    background "${ON_HOST[@]}" unshare --net --mount sh -c \
        'mount --bind resolv.conf /etc/resolv.conf && touch guest-ready && exec sleep 600'
    IN_GUEST=(nsenter --target $! --net --mount env --chdir "$PWD")
    eventually test -e guest-ready
    on_host ip -batch - <<END
link add guest0 address 02:00:00:00:00:01 type veth peer name eth0 netns $!
address add 198.51.100.1/30 dev guest0
address add 2001:db8:2::1/64 dev guest0 nodad
link set guest0 up
END
    in_guest ip -batch - <<END
address add 198.51.100.2/30 dev eth0
address add 2001:db8:2::2/64 dev eth0 nodad
link set eth0 up
route add 203.0.113.0/24 via 198.51.100.1
route add 192.0.2.0/24 via 198.51.100.1
route add 2001:db8:1::/64 via 2001:db8:2::1
END
    on_host sh -c 'cd /proc/sys/net && echo 1 >ipv4/ip_forward && echo 1 >ipv6/conf/all/forwarding &&
        echo 0 >ipv4/conf/all/rp_filter && echo 0 >ipv4/conf/guest0/rp_filter'
}

guest_stop() {
    [[ -z ${IN_GUEST:-} ]] || on_host ip link delete guest0 2>/dev/null || true
}

in_guest() {
    "${IN_GUEST[@]}" "$@"
}

# The packets on the line of `egressctl status guest0` that ends in this text.
counted() {
    on_host egressctl status guest0 |
        awk -v what="  $1" 'substr($0, length($0) - length(what) + 1) == what { n += $1 } END { print n + 0 }'
}
