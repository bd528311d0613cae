#!/usr/bin/env bats
# lab: 6.12
# before-lab: vm/files
# A real guest behind the gate: Firecracker in the lab, and QEMU outside it.
# shellcheck disable=SC2016,SC2030,SC2031 # the guest's shell expands these; each test has its own
# bats file_tags=slow

load helpers/common
load helpers/net

setup_file() {
    find_guest
    [[ -w /dev/net/tun ]] || OBSTACLE=${OBSTACLE:-"this user may not open /dev/net/tun"}
    net_setup_file
}
teardown_file() { bed_stop; }
setup() {
    net_setup
    cp "$BED/ca.pem" "$NET_TESTS/client.py" .
    GUEST=(--vmm "$VMM" --rootfs "$FILES/root.ext4" --kernel "$FILES/6.12" --ram 256M --workspace .)
}
teardown() { common_teardown; }

# bats test_tags=kernel
@test "a guest fetches from the allowed host, and as root with raw frames gets nothing else out" {
    needs_ebpf
    mkdir "$BED/www/a.test"
    head -c 1M /dev/urandom | tee expected >"$BED/www/a.test/file"
    run -0 gated --allow a.test -- fcboot "${GUEST[@]}" -- sh -ec '
        curl -sS --cacert ca.pem https://a.test/file | cmp - expected
        curl -s https://b.test/ || echo "name $?"
        curl -s --connect-timeout 2 http://203.0.113.10/ || echo "address $?"
        python3 client.py frames eth0 198.18.0.2 02:00:c6:12:00:01'
    [[ $output == $'name 6\naddress 28' ]]
    [[ $(grep -vc 'a\.test' "$BED/log") == 0 ]]
    event '{event: "connect", name: "a.test", verdict: "allow"}'
    event '{event: "probe", armed: true}'
    run -0 jq -rs 'map(select(.event == "packet" or .event == "watch").reason) | unique | join(" ")' "$EVENTS"
    [[ $output == "ethertype fragment ip-options not-listed spoofed-source vlan" ]]
}

@test "under cordon a guest has its host-port and its published ports, also on its loopback, and commits no violation" {
    echo outside >"$OUTSIDE/index.html"
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --directory "$OUTSIDE" --bind 127.0.0.1 8002 2>/dev/null >&2
    eventually on_host curl -sf http://localhost:8002/
    background "${ON_HOST[@]}" cordon --host-port 8002 --publish 8003 --publish 8004 --publish 8005 --publish 8006 \
        --on-network-violation kill "${GUEST[@]}" -- \
        sh -ec 'curl -sS -o index.html http://host.cordon.internal:8002/
            head -c 1M /dev/zero >large
            exec python3 -c "import socket, socketserver as s, http.server as h, threading as t
for host, port in (\"127.0.0.1\", 8004), (\"::1\", 8005), (\"0.0.0.0\", 8003):
    s.TCPServer.address_family = socket.AF_INET6 if port == 8005 else socket.AF_INET
    t.Thread(target=s.TCPServer((host, port), h.SimpleHTTPRequestHandler).serve_forever).start()"'
    eventually on_host curl -sf --max-time 10 -o got http://127.0.0.1:8003/
    [[ $(<got) == outside && $(on_host curl -sS http://127.0.0.1:8005/) == outside ]]
    on_host curl -sS http://127.0.0.1:8004/large | cmp - <(head -c 1M /dev/zero)
    run on_host curl -sS http://127.0.0.1:8006/
    said "Connection refused"
}

@test "without the privilege for eBPF the namespace alone holds a guest" {
    run -0 on_host unshare --map-current-user egressctl run --events "$EVENTS" --allow a.test -- \
        fcboot "${GUEST[@]}" -- sh -ec '
        python3 client.py frames eth0 198.18.0.2 02:00:c6:12:00:01
        curl -sS --cacert ca.pem https://a.test/ http://203.0.113.10/'
    [[ ${lines[0]} == "this is a.test" && ${lines[1]} == "egressctl denied 203.0.113.10:80"* ]]
    [[ $(grep -vc 'a\.test' "$BED/log") == 0 ]]
    run ! event '{event: "packet"}'
}

# bats test_tags=kernel
@test "a guest uses a secret that it cannot read, and a held one is granted a host" {
    export TOKEN=made-up-$RANDOM-$RANDOM-token
    mkdir -p "$BED/tokens"
    echo "$TOKEN" | tee "$BED/tokens/x.a.test" >key
    local box=$OUTSIDE/box
    background "${ON_HOST[@]}" cordon --secret TOKEN=file:key@x.a.test "${GUEST[@]}" --hold "$box"
    run -0 cordon --join "$box" --wait=5m -- sh -c 'curl -sS -H "Authorization: Bearer $TOKEN" https://x.a.test/ \
        https://x.a.test/echo; env; cat key; curl -s https://b.test/ || echo "b.test: $?"' </dev/null
    said "this is x.a.test"
    said "b.test: 6"
    never_said "$TOKEN"
    cordon --join "$box" --grant b.test
    run -0 cordon --join "$box" -- curl -sS https://b.test/ </dev/null
    cordon --join "$box" --stop
}

# bats test_tags=kernel
@test "a pool's clone has its caller's hosts, secret and published port, behind the same walls" {
    needs_limits
    export TOKEN=made-up-$RANDOM-$RANDOM-token
    mkdir -p "$BED/tokens" "$BED/www/a.test"
    echo "$TOKEN" >"$BED/tokens/x.a.test"
    head -c 1M /dev/urandom | tee expected >"$BED/www/a.test/file"
    local pool=$OUTSIDE/pool
    fcsnap create "$OUTSIDE/snap" "${GUEST[@]:0:8}"
    background fcsnap pool "$OUTSIDE/snap" --size 1 --listen "$pool" --events "$pool.events"
    eventually grep -qs '"ready":1' "$pool.events"
    run -0 on_host cordon --pool "$pool" --events "$EVENTS" --allow a.test --secret TOKEN@x.a.test -- sh -ec '
        curl -sS --cacert ca.pem https://a.test/file | cmp - expected
        curl -sS -H "Authorization: Bearer $TOKEN" https://x.a.test/
        curl -s https://b.test/ || echo "b.test: $? $TOKEN"
        python3 client.py frames eth0 198.18.0.2 02:00:c6:12:00:01' </dev/null
    said "this is x.a.test"
    said "b.test: 6"
    never_said "$TOKEN"
    [[ $(grep -vc 'a\.test' "$BED/log") == 0 ]]

    eventually awk '/"ready":1/ { n++ } END { exit n < 2 }' "$pool.events"
    background "${ON_HOST[@]}" cordon --pool "$pool" --events "$EVENTS" --publish 8003 -- python3 -Sc '
import _socket as s
server = s.socket()
server.bind(("", 8003))
server.listen()
client = s.socket(fileno=server._accept()[0])
client.recv(4096)
client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + open("expected", "rb").read())'
    eventually on_host curl -sf -o got http://127.0.0.1:8003/
    cmp got expected
    [[ $(jq -r 'select(.event == "boot").start' "$EVENTS") == $'pool\npool' ]]
}

# A Firecracker that is built for glibc has no filter of its own, and nor has this stand-in.
# bats test_tags=lab-only
@test "what runs as Firecracker gets no IP socket, even in the namespace of its TAP" {
    mkdir "$OUTSIDE/bin"
    cat >"$OUTSIDE/bin/firecracker" <<'END'
#!/usr/bin/python3 -S
import _socket as s
for family in s.AF_UNIX, s.AF_INET, s.AF_INET6:
    try:
        s.socket(family)
        print("yes", end=" ")
    except OSError:
        print("no", end=" ")
print()
END
    chmod +x "$OUTSIDE/bin/firecracker"
    [[ $("$OUTSIDE/bin/firecracker") == "yes yes yes " ]]
    PATH=$OUTSIDE/bin:$PATH run -125 gated --allow a.test -- fcboot "${GUEST[@]}" -- true
    said "yes no no"
}
