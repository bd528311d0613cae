#!/usr/bin/env bats
# user: ordinary, slow
# shellcheck disable=SC2016,SC2153 # the inner shells expand these, and the helper sets CLIENT

load helpers/common
load helpers/net

setup_file() { net_setup_file; }
teardown_file() { bed_stop; }
setup() { net_setup; }
teardown() { common_teardown; }

GET_A='GET / HTTP/1.1\r\nHost: a.test\r\n\r\n'
GET_B='GET / HTTP/1.1\r\nHost: b.test\r\n\r\n'

gateway_of() {
    pgrep -P "$1" -x cordon-gateway
}

@test "the gate reaches a chain that egressctl executes, and none behind another program" {
    run -0 gated --allow a.test -- cordon -- curl -sS http://a.test/
    run -0 gated --allow a.test -- nswrap -p base curl -sS http://a.test/
    # Root cannot even start it, since egressctl leaves another program no capability.
    run gated --allow a.test -- env nswrap -p base curl -sS http://a.test/
    ((status == 6 || status == 125))
}

@test "an allowed host is reached with no proxy settings, and no other" {
    run -0 on_host curl -sS https://b.test/
    run -0 --separate-stderr gated --allow a.test -- curl -sS https://a.test/
    [[ $output == "this is a.test" && -z $stderr ]]
    event '{event: "connect", name: "a.test", address: "203.0.113.10", port: 443,
            verdict: "allow", reason: "rule", rule: "allow = a.test"}'
    jq -es 'any(.[]; .sent > 0 and .received > 0)' "$EVENTS"
    run -6 gated --allow a.test -- curl -sS https://b.test/
    run -6 gated -- curl -sS https://a.test/
}

@test "the command keeps its stdio, its status and its user, and has no capability" {
    run -7 gated -- sh -c 'cat; id -u; grep CapEff /proc/self/status; exit 7' <<<input
    [[ $output == $'input\n'"$EUID"$'\nCapEff:\t0000000000000000' ]]
    event '{event: "end", reason: "exit", status: 7}'
    run -143 gated -- sh -c 'kill $$'
    event '{event: "end", reason: "signal", signal: 15}'
    run -127 gated -- no-such-command
    run -125 gated
}

@test "the command cannot reconfigure its namespace or enter the host's" {
    run -0 on_host unshare --user --map-root-user --net ip link set lo up
    run -2 gated -- ip link set lo down
    run ! gated -- unshare --user --map-root-user ip route flush table main
    ((status < 125))
    run -1 gated -- nsenter --target "$BED_HOST" --net true
    run -0 gated -- ip -o link show up
    [[ ${#lines[@]} == 1 && $output == *" lo: "* ]]
}

@test "a denied name gets NXDOMAIN over UDP and TCP, and the upstream resolver sees nothing" {
    run -0 on_host "${CLIENT[@]}" dns secret.b.test
    [[ $output == "NOERROR 203.0.113.10" && $(world_saw secret) == 1 ]]
    for transport in udp tcp; do
        run -0 gated --allow a.test -- "${CLIENT[@]}" dns secret.b.test A "$transport"
        [[ $output == NXDOMAIN ]]
        run -0 gated --allow a.test -- "${CLIENT[@]}" dns a.test A "$transport"
        [[ $output == "NOERROR 198.1"[89].* ]]
    done
    [[ $(world_saw dns) == 1 ]]
    event '{event: "dns", name: "secret.b.test", verdict: "deny", reason: "not-listed",
            advice: "allow = secret.b.test"}'
}

@test "SRV, HTTPS, TXT and AAAA for an allowed name get an empty answer" {
    for query in "_http._tcp.a.test SRV" "a.test HTTPS" "a.test TXT" "a.test AAAA"; do
        # shellcheck disable=SC2086 # a name and a type
        run -0 gated --allow a.test -- "${CLIENT[@]}" dns $query
        [[ $output == NOERROR ]]
    done
    [[ $(world_saw dns) == 0 ]]
}

@test "the gate answers at whatever address resolv.conf names, with the same address each run" {
    run -0 gated --allow a.test -- "${CLIENT[@]}" dns a.test
    local first=$output
    for server in 127.0.0.53 2001:db8:1::53; do
        for transport in udp tcp; do
            run -0 gated --allow b.test --allow a.test -- "${CLIENT[@]}" dns a.test A "$transport" "$server"
            [[ $output == "$first" ]]
        done
    done
}

@test "a search list with ndots:5 is no violation and misleads no wildcard" {
    printf '%s\n' 'search corp.test' 'options ndots:5' >>"$BED/resolv.conf"
    run -0 gated --on-violation kill --allow a.test --allow '*.corp.test' -- curl -sS https://a.test/
}

@test "a name whose second lookup gives a private address is dialled only where it was checked" {
    local name=rebind.$EUID.test
    run -0 gated --allow "$name:80" -- timeout 60 sh -c \
        'while curl -sS "http://$0/" | tee -a said | grep "this is" >/dev/null; do sleep 0.1; done' "$name"
    run -0 uniq said
    [[ ${lines[0]} == "this is $name" && ${lines[1]} == *"add \`allow-private = $name:80\`" ]]
    [[ $(world_saw "dns 1 $name") == 2 && $(world_saw "http $name") == $(grep -c "this is" said) ]]
    event '{address: "192.0.2.1", verdict: "deny", reason: "private-address"}'
}

@test "the host's own address needs allow-private, and its loopback is out of every rule's reach" {
    background "${ON_HOST[@]}" "$PYTHON" -m http.server 8001 2>/dev/null >&2
    eventually on_host curl -sf http://loopback.test:8001/
    run -22 gated --allow own.test:8001 -- curl -sf http://own.test:8001/
    run -22 gated --allow 192.0.2.0/24:8001 -- curl -sf http://192.0.2.1:8001/
    run -0 gated --allow-private own.test:8001 -- curl -sf http://own.test:8001/
    run -0 gated --allow-private 192.0.2.1:8001 -- curl -sf http://192.0.2.1:8001/
    run -22 gated --audit --allow-private loopback.test:8001 -- curl -sf http://loopback.test:8001/
    event '{name: "loopback.test", verdict: "deny", reason: "forbidden-address"}'
    run -0 gated --allow mixed.test:80 -- curl -sS http://mixed.test/
    [[ $output == "this is mixed.test" ]]
}

@test "a neighbour on the same address is refused, by a wrong or a missing server name" {
    run -0 on_host "${CLIENT[@]}" greet a.test:443 b.test
    [[ $output == accepted ]]
    : >"$BED/log"
    for port in 443 8443; do
        for name in b.test "" 'a.test\0.b.test'; do
            run -0 gated --allow "a.test:$port" -- "${CLIENT[@]}" greet "a.test:$port" "$name"
            [[ $output == alert ]]
        done
    done
    run -0 gated --allow a.test -- "${CLIENT[@]}" talk a.test:443 'SSH-2.0-x\r\n'
    [[ $output == "[reset]" && $(world_saw hello) == 0 ]]
    event '{name: "a.test", claimed: "b.test", reason: "name-mismatch"}'
    event '{name: "a.test", reason: "no-server-name"}'
}

@test "a second ClientHello cannot change the name" {
    run -0 gated --allow a.test -- "${CLIENT[@]}" greet_twice a.test:443 a.test a.test
    [[ $output == accepted ]]
    run -0 gated --allow a.test -- "${CLIENT[@]}" greet_twice a.test:443 a.test b.test
    [[ $output != accepted && $(world_saw "hello b.test") == 0 ]]
    event '{claimed: "b.test", verdict: "deny"}'
}

@test "a long ClientHello with a decoy ECH passes however it is split" {
    run -0 gated --allow a.test -- "${CLIENT[@]}" greet_in_pieces a.test:443 a.test
    [[ $output == accepted ]]
}

@test "each request of a connection is checked, and a denied one gets a 403 with the rule to add" {
    run -0 on_host "${CLIENT[@]}" talk a.test:80 "$GET_A$GET_B"
    said "this is b.test"
    : >"$BED/log"
    for port in 80 8080; do
        run -0 gated --allow "a.test:$port" -- "${CLIENT[@]}" talk "a.test:$port" "$GET_A$GET_A$GET_B"
        [[ $output == *"this is a.test"*"this is a.test"*"HTTP/1.1 403"*"allow = b.test:$port"* ]]
    done
    for request in 'GET / HTTP/1.0\r\n\r\n' 'GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n' \
        'GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n' '\r\nget\t/\thttp/1.1\r\nHost: b.test\r\n\r\n'; do
        run -0 gated --allow a.test:8080 -- "${CLIENT[@]}" talk a.test:8080 "$request"
        said "HTTP/1.1 403"
    done
    run -0 gated --allow a.test:8080 -- "${CLIENT[@]}" talk a.test:8080 'GET /' @0.6 ' HTTP/1.1\r\nHost: b.test\r\n\r\n'
    [[ $(world_saw "http b.test") == 0 ]]
    run -0 gated --allow a.test -- curl -sS http://a.test/
    said 'add `allow = a.test:80`'
}

@test "uploads and downloads arrive whole, plain, chunked, encrypted and in a crowd" {
    head -c 20M /dev/urandom >big
    mkdir -p "$BED/www/a.test" && cp big "$BED/www/a.test/"
    local sum
    sum=$(sha256sum <big | cut -d ' ' -f 1)
    run -0 gated --allow a.test:80 --allow a.test -- sh -c '
        curl -sS -w "\n" --data-binary @big http://a.test/ http://a.test/ https://a.test/
        curl -sS -w "\n" -H "Transfer-Encoding: chunked" --data-binary @big http://a.test/ http://a.test/
        curl -sS http://a.test/big | sha256sum | cut -d " " -f 1
        "$@" crowd /big' - "${CLIENT[@]}"
    [[ ${#lines[@]} == 7 && $(sort -u <<<"$output") == "$sum" ]]
}

@test "a WebSocket passes, but no other upgrade ends the checks" {
    local upgrade='HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade:'
    run -0 gated --allow a.test:80 -- "${CLIENT[@]}" talk a.test:80 "GET /socket $upgrade websocket\r\n\r\n" @read '\x81frame\n'
    said frame
    for protocol in websocket h2c; do
        run -0 gated --allow a.test:80 -- "${CLIENT[@]}" talk a.test:80 "GET / $upgrade $protocol\r\n\r\n$GET_B"
        said "HTTP/1.1 403"
    done
    [[ $(world_saw "b.test|h2c") == 0 ]]
}

@test "a CNAME chain works and allows nothing more" {
    run -0 gated --allow alias.a.test -- curl -sS https://alias.a.test/
    run -6 gated --allow alias.a.test -- sh -c 'curl -sS https://alias.a.test/; curl -sS https://target.test/'
}

@test "a download outlasts a TTL of one second and a rotating address" {
    run -0 gated --allow rotate.a.test -- timeout 60 sh -c '
        curl -sS https://rotate.a.test/held &
        until grep -q /held "$BED/log"; do kill -0 $! && sleep 0.05 || exit; done
        until [ $(grep -c "dns 1 rotate" "$BED/log") -gt 1 ]; do
            sleep 0.1; curl -sS https://rotate.a.test/ >/dev/null || exit
        done
        touch "$BED/release"; wait $!'
    [[ $output == 12345 ]]
    [[ $(jq -r 'select(.event == "connect").address' "$EVENTS" | sort -u | wc -l) == 2 ]]
}

@test "case and a final dot mean the same in rules, DNS, TLS and HTTP, and odd bytes stay text" {
    run -0 gated --allow A.Test. -- "${CLIENT[@]}" greet a.TEST.:443 A.tESt.
    [[ $output == accepted ]]
    run -0 gated --allow a.test:80 -- "${CLIENT[@]}" talk A.TEST:80 'GET / HTTP/1.1\r\nhost: A.test.:80\r\n\r\n'
    said "200 OK"
    for name in 'x\0.a.test' 'x\x2ea.test' '\x1b[2J"\xff.a.test'; do
        run -1 on_host egressctl run --allow '*.a.test' -- sh -c '"$@"; exit 1' - "${CLIENT[@]}" dns "$name"
        [[ ${lines[0]} == NXDOMAIN && ${lines[1]} == *"not a host name" && $output != *$'\e'* ]]
        run -0 gated --allow '*.a.test' -- "${CLIENT[@]}" dns "$name"
    done
    event '{name: "\\027[2J\"\\255.a.test", reason: "bad-name"}'
}

@test "a wildcard matches the names below it and no look-alike" {
    run -0 gated --allow '*.a.test' -- curl -sS https://x.a.test/
    for name in xa.test a.test.b a.test; do
        run -0 gated --allow '*.a.test' -- "${CLIENT[@]}" dns "$name"
        [[ $output == NXDOMAIN ]]
    done
}

@test "an address is reached by its own rule, in whatever form it is written" {
    for host in 203.0.113.10 '[::ffff:203.0.113.10]' 0xcb00710a 0313.0.113.10 '[2001:db8:1::10]'; do
        run -0 gated --allow 203.0.113.0/28:80 --allow '[2001:db8:1::/64]:80' -- curl -sf "http://$host/"
        run -22 gated --allow a.test:80 --allow 203.0.113.16/28:80 -- curl -sf "http://$host/"
    done
    run -0 gated --allow six.a.test -- curl -sS https://six.a.test/
    event '{name: "six.a.test", address: "2001:db8:1::10", verdict: "allow"}'
}

@test "a name from /etc/hosts works, but an allowed name opens no other address" {
    run -0 gated --allow listed.a.test -- curl -sS https://listed.a.test/
    run -35 gated --allow a.test -- curl -sS https://listed.a.test/
    run -0 on_host curl -sS --resolve a.test:443:203.0.113.11 https://a.test/
    run -35 gated --allow a.test -- curl -sS --resolve a.test:443:203.0.113.11 https://a.test/
}

@test "other protocols pass by a name with its port, and a range leaves ssh out" {
    run -0 gated --allow a.test:22 -- "${CLIENT[@]}" talk a.test:22 @read 'no newline' @read
    [[ $output == $'SSH-2.0-standin\r\nno newline' ]]
    run -0 gated --allow 'a.test:*' -- "${CLIENT[@]}" talk a.test:2222 @read
    said SSH-2.0
    run -0 gated --allow 'a.test:*' -- "${CLIENT[@]}" talk a.test:22 'SSH-2.0-x\r\n'
    [[ $output == "[reset]" && $(world_saw banner) == 2 ]]
}

@test "UDP gets nowhere, and a rule for it is refused" {
    run -0 on_host "${CLIENT[@]}" udp 203.0.113.10:7000 control
    run -1 gated --allow 203.0.113.10:7000 -- "${CLIENT[@]}" udp 203.0.113.10:7000 secret
    [[ $(world_saw secret) == 0 ]]
    run -125 gated --allow 203.0.113.10:7000/udp -- true
    said "carries only TCP"
}

@test "what the command wrote just before it ended is delivered" {
    run -0 gated --allow a.test:7000 -- bash -c 'head -c 3000000 /dev/zero >/dev/tcp/a.test/7000'
    eventually grep -qx "sink 3000000" "$BED/log"
}

# fill PORT: sends until the connection takes no more, prints the count, and ends.
fill() {
    gated --events events.jsonl --allow "a.test:$1" -- "$PYTHON" -c '
import contextlib, socket, sys
line, total = socket.create_connection(("a.test", sys.argv[1])), 0
line.settimeout(0.3)
with contextlib.suppress(TimeoutError):
    while total < 1 << 28:
        total += line.send(bytes(65536))
print(total)' "$1"
}

@test "the last bytes wait for a late server, and their loss to a deaf one is reported" {
    run -0 --separate-stderr fill 7001
    eventually grep -qx "sink $output" "$BED/log"
    [[ -z $stderr ]]
    run -1 grep failure events.jsonl

    run -0 --separate-stderr fill 7002
    [[ $stderr == *"warning: a server did not take the last bytes"* ]]
    grep -q '"port":7002,.*"failure":"the last bytes were not delivered"' events.jsonl
}

@test "a client that insists on a proxy gets one, under the same rules" {
    local rules=(--proxy-env --allow a.test --allow a.test:80)
    run -0 gated "${rules[@]}" -- sh -c 'curl -sS -x "${https_proxy:?}" https://a.test/ http://a.test/ http://a.test/'
    [[ ${#lines[@]} == 3 && $(sort -u <<<"$output") == "this is a.test" ]]
    run -0 gated "${rules[@]}" -- curl -sS http://a.test/ http://b.test/
    said 'add `allow = b.test:80`'
    run -56 gated "${rules[@]}" -- curl -sS https://b.test/
    said 403
    run -35 gated "${rules[@]}" -- curl -sS --connect-to b.test:443:a.test:443 https://b.test/
    for host in 127.1 0x7f000001 0177.0.0.1 '[::ffff:127.0.0.1]'; do
        run -0 gated --allow '*:*' -- "${CLIENT[@]}" talk 198.18.0.1:3128 "CONNECT $host:8001 HTTP/1.1\r\n\r\n"
        said "HTTP/1.1 403"
    done
    [[ $(world_saw b.test) == 0 ]]
}

@test "a company's proxy carries the traffic, and the command never sees its password" {
    export {http,https}_proxy=http://user:p%40ss@proxy.test:3128
    local rules=(--allow a.test --allow a.test:80)
    for client in "curl -sS" "curl -sS --noproxy *" "curl -sS -x proxy.test:3128"; do
        : >"$BED/log"
        run -0 gated "${rules[@]}" -- sh -fc "$client https://a.test/ http://a.test/; env"
        [[ ${lines[0]}${lines[1]} == "this is a.testthis is a.test" && $output != *p%40ss* ]]
        [[ $(world_saw "proxy (CONNECT a.test:443|GET http://a.test:80/)") == 2 ]]
    done
    run -56 gated "${rules[@]}" -- curl -sS https://b.test/
    no_proxy=.a.test run -0 gated "${rules[@]}" -- curl -sS https://a.test/
    run -0 gated "${rules[@]}" --upstream-proxy none -- curl -sS https://a.test/
    [[ $(world_saw "^proxy") == 2 ]]
    run ! gated "${rules[@]}" --upstream-proxy http://proxy.test:3128 -- curl -sS https://a.test/
    event '{failure: "the upstream proxy answered 407"}'
    http_proxy='' https_proxy=socks5://user:p%40ss@proxy.test run -125 gated -- true
    never_said p%40ss
}

@test "the upstream proxy is the one that curl would choose" {
    local good=http://user:p%40ss@proxy.test:3128 bad=http://other.test:81 variables expected
    local fetch=(curl -sS https://a.test/ http://a.test/)
    for variables in "http_proxy=$good" "https_proxy=$good" "HTTP_PROXY=$bad" "HTTPS_PROXY=$good" \
        "ALL_PROXY=$good" "http_proxy= all_proxy=$good" "http_proxy=$good HTTPS_PROXY=$good all_proxy=$bad" \
        "http_proxy=$good https_proxy=$bad no_proxy= NO_PROXY=a.test"; do
        : >"$BED/log"
        # shellcheck disable=SC2086 # several words
        on_host env $variables "${fetch[@]}"
        expected=$(sed -n 's/^proxy \([A-Z]*\).*/\1/p' "$BED/log")
        : >"$BED/log"
        # shellcheck disable=SC2086
        run -0 on_host env $variables egressctl run --allow a.test --allow a.test:80 -- "${fetch[@]}"
        [[ $output == $'this is a.test\nthis is a.test' ]]
        [[ $(sed -n 's/^proxy \([A-Z]*\).*/\1/p' "$BED/log") == "$expected" ]]
    done
}

@test "each scheme has its own proxy, and one that cannot be used fails only its connections" {
    local rules=(--allow a.test --allow a.test:80)
    export https_proxy=http://user:p%40ss@proxy.test:3128
    http_proxy=http://proxy.test:3128 run -0 gated "${rules[@]}" -- \
        curl -sS -w '%{http_code} ' -o /dev/null https://a.test/ -o /dev/null http://a.test/
    [[ $output == "200 407 " ]]
    all_proxy=socks5://proxy.test run -0 gated "${rules[@]}" -- curl -sS https://a.test/ http://a.test/
    said "this is a.test"
    said "all_proxy is not an http:// URL"
}

@test "the gateway holds none of the caller's variables, nor a value that the chain forwards" {
    needs_root "read the gateway's memory"
    background "${ON_HOST[@]}" env -u LD_LIBRARY_PATH TOKEN=made-up-one \
        cordon --allow a.test --env OTHER=made-up-two -- sh -c 'getent hosts a.test; touch started; exec sleep 600'
    local front=$! gateway
    eventually test -e started
    gateway=$(gateway_of "$front")
    [[ $(wc -c <"/proc/$gateway/environ") == 0 ]]
    "${CLIENT[@]}" remembers "$front" made-up-one
    "${CLIENT[@]}" remembers "$front" made-up-two
    "${CLIENT[@]}" remembers "$gateway" a.test
    run -1 "${CLIENT[@]}" remembers "$gateway" made-up
}

@test "HTTP/2 without TLS passes on a named port, however it is cut, and not on port 80" {
    local rest=' HTTP/2.0\r\n\r\nSM\r\n\r\nframes'
    run -0 gated --allow a.test:2222 -- "${CLIENT[@]}" talk a.test:2222 "PRI *$rest"
    said frames
    run -0 gated --allow a.test:2222 -- "${CLIENT[@]}" talk a.test:2222 'PRI *' @0.5 "$rest"
    said frames
    run -0 gated --allow a.test:80 -- "${CLIENT[@]}" talk a.test:80 "PRI *$rest"
    said "HTTP/1.1 403"
    run -0 gated --allow a.test:2222 -- "${CLIENT[@]}" talk a.test:2222 'PRI * HTTP/2.0\r\n' "$GET_B"
    never_said "Host: b.test"
}

@test "a healthy host is reached while 100 lookups stall" {
    # The resolver never answers these, and the gateway waits for longer than the client does.
    RES_OPTIONS="timeout:30 attempts:5" run -0 gated --allow '*.a.test:80' -- sh -c '
        "$@" stall 100 "$0" && curl -sS -m 20 http://www.a.test/' "$BED/log" "${CLIENT[@]}"
    said "this is www.a.test"
}

@test "HTTP that is cut at random points, between slow peers, arrives whole" {
    local shredder=("$PYTHON" "$NET_TESTS/shredder.py") seed=${SEED:-1}
    background "${ON_HOST[@]}" "${shredder[@]}" mirror 192.0.2.80 8080 "$PWD/ready"
    eventually test -e ready
    cp "$BED/hosts" hosts
    echo '192.0.2.80 mirror.test' >>"$BED/hosts"
    run -0 on_host "${shredder[@]}" send mirror.test 8080 "$seed" 2
    run gated --allow-private mirror.test:8080 -- "${shredder[@]}" send mirror.test 8080 "$seed" "${SEEDS:-40}"
    cp hosts "$BED/hosts"
    ((status == 0))
    event '{name: "mirror.test", verdict: "allow"}'
}

@test "a host that is down or unknown gives a 502, not a denial" {
    run -0 gated --allow a.test:81 --allow missing.test:80 -- curl -sS http://a.test:81/ http://missing.test/
    said "cannot reach a.test:81: Connection refused"
    said "cannot reach missing.test:80"
    event '{port: 81, verdict: "allow", failure: "Connection refused"}'
}

@test "host-port opens one port of the host's loopback, and the command's own servers work" {
    echo outside >index.html
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --bind 127.0.0.1 8002 2>/dev/null >&2
    eventually on_host curl -sf http://localhost:8002/
    run -7 gated -- curl -sS http://localhost:8002/
    run -0 gated --host-port 8002 -- curl -sS http://localhost:8002/ http://host.cordon.internal:8002/
    [[ $output == $'outside\noutside' ]]
    run -0 gated --allow a.test:8080 -- sh -c "$PYTHON -m http.server 8080 >/dev/null 2>&1 &
        curl -s --retry 30 --retry-connrefused --retry-delay 1 http://localhost:8080/ http://a.test:8080/"
    [[ $output == $'outside\nthis is a.test' ]]
}

@test "publish shows one port of the sandbox on the host's loopback" {
    echo inside >index.html
    background "${ON_HOST[@]}" egressctl run --publish 8003 -- sh -c "
        $PYTHON -m http.server --bind ::1 8003 & $PYTHON -m http.server 8004" 2>/dev/null >&2
    eventually on_host curl -sf http://127.0.0.1:8003/
    run -7 on_host curl -sS http://127.0.0.1:8004/
    run -7 on_host curl -sS http://192.0.2.1:8003/
    run -125 gated --publish 8003 -- touch ran
    [[ $output == "egressctl: cannot publish port 8003: Address already in use" && ! -e ran ]]
}

@test "max-connections and max-sent hold" {
    run -0 gated --allow a.test:22 -- "${CLIENT[@]}" hold a.test:22 5
    [[ $output == 5 ]]
    run -0 gated --allow a.test:22 --max-connections 3 -- "${CLIENT[@]}" hold a.test:22 5
    [[ $output == 3 ]]
    event '{name: "a.test", reason: "max-connections"}'
    run gated --allow a.test:7000 --max-sent 100K -- bash -c '
        for i in 1 2 3; do head -c 60K /dev/zero >/dev/tcp/a.test/7000; sleep 0.1; done'
    event '{verdict: "deny", reason: "max-sent"}'
    [[ $(jq -s 'map(.sent) | add' "$EVENTS") == 102400 ]]
    (($(awk '/^sink/ { total += $2 } END { print total + 0 }' "$BED/log") <= 102400))
}

@test "audit lets through and reports what it would deny" {
    run -0 gated --audit --allow a.test -- curl -sS https://a.test/ https://b.test/ http://203.0.113.10/
    event '{event: "connect", name: "a.test", verdict: "allow"}'
    event '{event: "connect", name: "b.test", verdict: "audit", advice: "allow = b.test"}'
    event '{address: "203.0.113.10", port: 80, verdict: "audit"}'
    run -0 on_host egressctl run --audit --on-violation kill -- curl -sS https://b.test/
    said 'would deny b.test'
}

@test "denials are named when the command fails, and a success prints nothing" {
    run -6 on_host egressctl run -- curl -s https://b.test/
    [[ $output == 'egressctl: denied b.test: no rule names this host; add `allow = b.test`' ]]
    run -0 on_host egressctl run -- sh -c 'curl -s https://b.test/; true'
    [[ -z $output ]]
}

@test "on-violation kill ends the whole tree before the client hears of the denial" {
    run -0 gated --on-violation kill --allow a.test -- curl -sS https://a.test/
    run -137 gated --on-violation kill -- sh -c 'setsid sleep 100 & echo $! >pid; curl -s https://b.test/; touch after'
    said "killed the command: denied b.test"
    [[ ! -e after ]] && is_gone "$(<pid)"
}

@test "on-violation freeze stops the tree until egressctl is continued" {
    background "${ON_HOST[@]}" egressctl run --on-violation freeze --allow a.test -- \
        sh -c 'echo $$ >pid; curl -s http://a.test/; touch after' >/dev/null 2>said
    local front=$!
    eventually grep -q "kill -CONT $front" said
    eventually is_stopped "$(<pid)"
    [[ ! -e after ]]
    kill -CONT "$front"
    wait "$front"
    [[ -e after ]]
}

@test "signals are forwarded, and a daemon dies with the command or with egressctl" {
    run -0 gated -- sh -c '(setsid sleep 100 & echo $! >pid)'
    is_gone "$(<pid)"
    for signal in TERM KILL; do
        rm pid
        background "${ON_HOST[@]}" egressctl run -- sh -c 'trap "exit 9" TERM; getent hosts a.test; setsid sleep 100 & echo $! >pid; wait'
        local front=$! gateway status=0
        eventually test -s pid
        gateway=$(gateway_of "$front")
        kill "-$signal" "$front"
        wait "$front" || status=$?
        [[ $signal$status == @(TERM9|KILL137) ]]
        eventually is_gone "$(<pid)"
        eventually is_gone "$gateway"
    done
}

@test "Ctrl-Z, fg and Ctrl-C work at a terminal" {
    on_host env --default-signal "${CLIENT[@]}" terminal egressctl run --
}

@test "the gateway is confined, and when it is killed nothing gets out" {
    background "${ON_HOST[@]}" egressctl run --allow a.test --allow a.test -- sh -c '
        curl -sS https://a.test/ >first; until [ -e killed ]; do sleep 0.05; done; curl -s https://a.test/after' 2>said
    local front=$! gateway status=0
    eventually test -s first
    gateway=$(gateway_of "$front")
    run -0 grep -E '^(Uid|CapEff|NoNewPrivs|Seccomp):' "/proc/$gateway/status"
    [[ $output == *$'CapEff:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2' && $output != $'Uid:\t0'* ]]
    kill -KILL "$gateway"
    touch killed
    wait "$front" || status=$?
    [[ $status == 125 && $(<said) == *"the gateway has died" && $(world_saw /after) == 0 ]]
}

@test "slow, silent and flooding clients neither stall the others nor grow the gateway" {
    # While the gateway waits for a processor, the flood can push a good query out of its socket.
    RES_OPTIONS=attempts:5 run -0 gated --allow a.test --allow a.test:80 --allow '*.a.test:80' --max-connections 250 -- sh -c '
        getent hosts a.test; pgrep -x cordon-gateway -P $(ps -o ppid= $PPID) >gateway; exec "$@"' - "${CLIENT[@]}" misbehave gateway
    [[ $output =~ grew\ by\ ([0-9]+) ]]
    # It holds the first 16 KiB of each of 150 unfinished ClientHellos.
    ((BASH_REMATCH[1] < 4096 + 150 * 16))
    event '{event: "suppressed"}'
}

@test "the gateway starts at the first lookup, and is not needed before" {
    local link front
    for link in "egressctl run" cordon; do
        rm -f started go got
        # shellcheck disable=SC2086 # several words
        background "${ON_HOST[@]}" $link --allow a.test:80 -- sh -c '
            touch started; until [ -e go ]; do sleep 0.05; done; curl -sS http://a.test/ >got; exec sleep 600'
        front=$!
        eventually test -e started
        run -1 gateway_of "$front"
        touch go
        eventually test -s got
        gateway_of "$front"
        kill "$front"
    done
}

@test "under cordon a denied host freezes or kills the command, as under egressctl" {
    run -137 on_host cordon --allow a.test --on-network-violation kill -c 'curl -s http://b.test/; touch after'
    said "killed the command: denied b.test"
    [[ ! -e after ]]
    background "${ON_HOST[@]}" cordon --allow a.test --on-network-violation freeze \
        -c 'curl -s http://b.test/; touch after' 2>said
    local front=$!
    eventually grep -q "kill -CONT $front" said
    [[ ! -e after ]]
    kill -CONT "$front"
    wait "$front"
    [[ -e after ]]
}

@test "nswrap opens a gate only when it is told to" {
    printf '[network]\nallow = a.test:80\n' >p.ini
    run -0 on_host nswrap -p base -p p.ini --gate llwrap scwrap curl -sS http://a.test/
    said "this is a.test"
    run ! on_host nswrap -p base -p p.ini llwrap scwrap sh -c 'echo started; curl -sS http://a.test/'
    said started
    never_said "this is a.test"
    run -125 on_host nswrap -p base --allow a.test:80 true
    said "nswrap --gate"
}
