#!/usr/bin/env bash
# egressctl beside bubblewrap, pasta and Squid, all inside the namespaces of tests/net/bed.
# PARTS picks among start, traffic, hooks and verdict.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=../net/bed.bash
source "$(dirname "$0")/../net/bed.bash"
peer egressctl || exit 0

if [[ -z ${BED:-} ]]; then
    trap 'bed_stop; rm -rf "$BENCH_DIR"' EXIT
    bed_start "$BENCH_DIR/bed"
    bed_environment
    on_host bash "$0"
    exit
fi
bed_environment
servers=()
trap 'kill -KILL "${servers[@]}" 2>/dev/null || true; rm -rf "$BENCH_DIR"' EXIT

start() {
    peer bwrap || return 0
    local run="egressctl run --allow a.test" taps=()
    [[ ! -w /dev/net/tun ]] || taps=(tap "$run --tap -- /bin/true"
        "tap, with an address rule" "$run --allow 203.0.113.10 --tap -- /bin/true")
    # This one capability is enough to map root, and not to load eBPF.
    local plain="setpriv --bounding-set=-all,+setfcap --"
    ((EUID != 0)) || taps+=("no eBPF" "$plain $run -- /bin/true" "no eBPF, tap" "$plain $run --tap -- /bin/true")
    heading "Start-up of /bin/true behind the gate"
    measure 10 30 true /bin/true bwrap "bwrap --unshare-all --ro-bind / / /bin/true" \
        egressctl "$run -- /bin/true" "${taps[@]}"
    target "run adds, as a share of what bwrap --unshare-all adds" \
        "(${MEDIAN[egressctl]} - ${MEDIAN[true]}) / (${MEDIAN[bwrap]} - ${MEDIAN[true]})" 0.6
    [[ -v "MEDIAN[tap]" ]] || return 0
    target "a TAP adds, in ms" "${MEDIAN[tap]} - ${MEDIAN[egressctl]}" 5
    target "a TAP with an address rule adds, in ms" "${MEDIAN[tap, with an address rule]} - ${MEDIAN[egressctl]}" 5
    ((EUID != 0)) || target "a TAP without eBPF adds, in ms" "${MEDIAN[no eBPF, tap]} - ${MEDIAN[no eBPF]}" 5
}

start_squid() {
    chmod 755 "$BENCH_DIR"
    printf '%s\n' 'http_port 127.0.0.1:3128' 'acl named dstdomain a.test' 'http_access allow named' \
        'cache deny all' 'access_log none' 'cache_log /dev/null' 'pid_filename none' 'netdb_filename none' \
        'pinger_enable off' 'visible_hostname bed.test' 'max_filedescriptors 4096' >"$BENCH_DIR/squid.conf"
    squid -N -n "bed$$" -f "$BENCH_DIR/squid.conf" 2>/dev/null &
    servers+=($!)
    disown
    curl -s -o /dev/null --retry 20 --retry-connrefused --retry-delay 1 -x 127.0.0.1:3128 http://a.test/
}

through() {
    case $1 in
    direct) net-load "$2" a.test ;;
    egressctl) egressctl run --allow a.test:9000 -- net-load "$2" a.test ;;
    squid) net-load "$2" a.test 127.0.0.1 ;;
    pasta) pasta --quiet -4 --config-net --runas "$EUID" --netns-only -t none -u none -T none -U none -- net-load "$2" 203.0.113.10 2>/dev/null ;;
    esac
}

middle() {
    sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] + 0 }'
}

traffic() {
    local ways=(direct egressctl) mode way best
    # pasta copies the default route. This one ends in the bed's world.
    if ((EUID == 0)) && peer pasta; then ip route add default via 192.0.2.2 && ways+=(pasta); fi
    if peer squid; then start_squid && ways+=(squid); fi
    heading Traffic
    for mode in bulk churn; do
        for _ in 1 2 3 4 5; do
            for way in "${ways[@]}"; do
                { through "$way" "$mode" || echo "$way failed a round" >&2; } >>"$BENCH_DIR/$mode.$way"
            done
        done
        best=0
        for way in "${ways[@]}"; do
            MEDIAN[$way]=$(middle <"$BENCH_DIR/$mode.$way")
            figure "$mode, $way" "${MEDIAN[$way]}" "$([[ $mode == bulk ]] && echo MB/s || echo /s)"
            [[ $way != @(pasta|squid) ]] || ((MEDIAN[$way] < best)) || best=${MEDIAN[$way]}
        done
        ((best == 0)) || target "$mode: the faster peer's rate over egressctl's" "$best / ${MEDIAN[egressctl]}" 1
    done
    # shellcheck disable=SC2016 # for the inner shell
    target "MiB resident in egressctl's processes with 5,000 connections" "$(
        egressctl run --allow a.test:9000 -- net-load hold a.test \
            'front=$(ps -o ppid= $PPID); ps -o rss= -p $front --ppid $front | paste -sd + | sed "s/.*/(&)/"'
    ) / 1024" 16
}

may_load() {
    ((EUID == 0)) || {
        echo "skipped: loading eBPF takes root"
        return 1
    }
}

# Here the bed's host is the guest, and the world's end of the veth has the policy.
hooks() {
    may_load || return 0
    local hook mode
    for _ in 1 2 3; do
        for hook in tc xdp; do
            "${IN_WORLD[@]}" egressctl attach downlink --hook "$hook" --allow 203.0.113.10:9000
            for mode in bulk churn flood; do net-load "$mode" 203.0.113.10 >>"$BENCH_DIR/$mode.$hook"; done
        done
    done
    "${IN_WORLD[@]}" egressctl detach downlink
    heading "attach, by hook"
    for mode in bulk churn flood; do
        for hook in tc xdp; do
            figure "$mode, $hook" "$(middle <"$BENCH_DIR/$mode.$hook")" "$([[ $mode == bulk ]] && echo MB/s || echo /s)"
        done
    done
}

verdict() {
    may_load || return 0
    heading "A verdict"
    for rules in -1 10 10000; do
        MEDIAN[$rules]=$(for _ in 1 2 3 4 5; do net-load verdict "$rules"; done | middle)
        figure "TC, ${rules/-1/empty program, no} rules" "${MEDIAN[$rules]}" ns
    done
    for rules in 10 10000; do figure "XDP, $rules rules" "$(net-load verdict "$rules" xdp)" ns; done
    target "a verdict with 10,000 rules over an empty program" "${MEDIAN[10000]} / ${MEDIAN[-1]}" 4
}

"${IN_WORLD[@]}" net-load serve &
servers+=($!)
disown
versions bwrap squid
for part in ${PARTS:-start traffic hooks verdict}; do "$part"; done
