#!/usr/bin/env bats
# --ask, --grant and --revoke: the network's rules change while a sandbox lives.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr

load helpers/common
load helpers/net
load helpers/lend

setup_file() { net_setup_file askwrap cordon-opener; }
teardown_file() { bed_stop; }
setup() { lend_setup; }
teardown() { common_teardown; }

PROMPT="Then Enter:"
TWICE='curl -sS https://a.test/; curl -sS https://a.test/'

# asked ANSWER... SHELL-LINE
asked() {
    local script=() answer
    for answer in "${@:1:$#-1}"; do script+=("$PROMPT" "$answer"); done
    on_host "$PYTHON" "$NET_TESTS/typist.py" "${script[@]}" -- cordon --ask --events "$EVENTS" -- bash -c "${*: -1}"
}

count() {
    grep -cF -- "$1" <<<"$output" || true
}

@test "once is for one connection, a run for the run, and a no is not asked again" {
    run ! asked once n "$TWICE; curl -sS https://a.test/"
    [[ $(count "wants to connect to a.test.") == 2 && $(count "this is a.test") == 1 ]]
    event '{event: "connect", name: "a.test", verdict: "deny", reason: "declined"}'
    run -0 asked "fix the tests" r "$TWICE"
    [[ $(count "wants to connect") == 1 && $(count "this is a.test") == 2 && ! -e ~/.config/cordon ]]
}

@test "always is saved, and holds for later runs that ask" {
    run -0 asked a a "$TWICE; curl -sS http://b.test:8080/"
    [[ $(grep -v '^#' ~/.config/cordon/answers.ini) == $'[network]\nallow = a.test\nallow = b.test:8080' ]]
    run -0 asked "$TWICE"
    [[ $(count "wants to connect") == 0 && $(count "this is a.test") == 2 ]]
    run -6 on_host cordon -- curl -sS https://a.test/
}

@test "with no terminal, or no answer, the answer is no" {
    run -6 on_host setsid -w cordon --ask -- curl -sS https://a.test/ </dev/null
    run ! asked $'\x04' 'curl -sS https://a.test/'
    said "no answer, so no"
    [[ $(world_saw a.test) == 0 ]]
}

@test "a private address is asked for as such, and one that no rule can reach or a deny rule names is not" {
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --bind 192.0.2.1 8021 2>/dev/null >&2
    eventually on_host curl -sf http://192.0.2.1:8021/
    run -0 asked o o 'curl -fsS http://own.test:8021/'
    said "own.test:8021, at a private address"
    run -0 asked r 'curl -sS http://203.0.113.10/'
    said "connect to 203.0.113.10:80."
    run -0 asked r 'curl -sS http://loopback.test/'
    said "no rule can reach this address"
    [[ $(count "wants to connect") == 1 ]]
    run -6 on_host "$PYTHON" "$NET_TESTS/typist.py" -- cordon --ask --deny a.test -- curl -sS https://a.test/
    never_said "wants to connect"
}

@test "while a question is up, the command can neither write to the terminal nor read the answer" {
    local noisy='(while :; do echo noise; sleep 0.01; done) &
        (read -r line </dev/tty; echo "read $line") & curl -sS https://a.test/; kill $(jobs -p)'
    local next_line=$'^[^\n]*\nAllow[^\n]*'
    run -0 asked run "$noisy"
    [[ ${output#*wants to connect} =~ $next_line"$PROMPT run" ]]
    said "this is a.test"
    never_said "read run"
    for reader in cat '{ sleep 0.5; cat; }'; do
        run -0 on_host "$PYTHON" "$NET_TESTS/typist.py" "$PROMPT" run -- \
            bash -c 'cordon --ask -- bash -c "echo first; $0" | '"$reader" "$noisy"
        [[ $output == *first*"wants to connect"* && ${output#*wants to connect} =~ $next_line"$PROMPT run" ]]
    done
}

@test "nothing is asked, and the answer is no, while the command's output waits in a pipe" {
    local line='cordon --ask -- bash -c "$0; curl -sS https://a.test/; touch ended" |
        { until [ -e ended ]; do sleep 0.05; done; rm ended; cat; }'
    run -0 on_host "$PYTHON" "$NET_TESTS/typist.py" "$PROMPT" run -- bash -c "$line" 'echo unread'
    never_said "wants to connect"
    [[ $(world_saw a.test) == 0 ]]
    run -0 on_host "$PYTHON" "$NET_TESTS/typist.py" "$PROMPT" run -- bash -c "$line" true
    said "this is a.test"
}

@test "a question that the command prints itself grants nothing" {
    run ! asked a n "read -rp '$PROMPT ' answer; echo \"got \$answer\"; curl -sS https://a.test/"
    said "got a"
    [[ $(world_saw a.test) == 0 && ! -e ~/.config/cordon ]]
}

@test "under --ask the command has its keyboard, its status, Ctrl-C and Ctrl-Z" {
    local typist=(on_host "$PYTHON" "$NET_TESTS/typist.py")
    run -3 "${typist[@]}" ready hello -- cordon --ask -- sh -c 'echo ready; read -r x; test -t 0 -a -t 1 && echo "got $x"; exit 3'
    said "got hello"
    # A shell can sit on a signal that comes while it starts its next command.
    run -130 "${typist[@]}" ready $'\x03' -- cordon --ask -- perl -e '$| = 1; print "ready\n"; sleep 60'
    PS1='shell> ' run -0 "${typist[@]}" 'shell> ' "cordon --ask -- sh -c 'echo rea''dy; read x; read y; echo got \$x\$y'" \
        ready $'\x1a' Stopped 'fg; exit' 'got $x' $'one\rtwo' -- bash --norc -i
    said "got "
    said one
}

@test "the manual's example works" {
    run -0 on_host "$PYTHON" "$NET_TESTS/typist.py" "$PROMPT" o -- sh -ec "$(man_examples askwrap.1)"
    said "this is a.test"
}

hold() {
    background "${ON_HOST[@]}" cordon --hold "$OUTSIDE/box" --events "$EVENTS" "$@"
    JOIN=(cordon --join "$OUTSIDE/box" --wait)
}

joined() {
    "${JOIN[@]}" -- "$@" </dev/null
}

@test "a held sandbox without rules is granted a host, and revoking it ends its connections" {
    hold
    run -6 joined curl -sS https://a.test/
    "${JOIN[@]}" --grant a.test
    run -0 joined curl -sS https://a.test/
    background joined curl -sSN -o part https://a.test/held
    eventually test -s part
    "${JOIN[@]}" --revoke a.test
    status=0 && wait $! || status=$?
    ((status != 0))
    [[ $(<part) == 12 ]]
    run -6 joined curl -sS https://a.test/
    event '{event: "revoke", rule: "allow = a.test"}'
    run -125 "${JOIN[@]}" --revoke a.test
    said "there is no rule"
    run -125 "${JOIN[@]}" --grant 169.254.0.0/16
    said "no rule can reach"
    run -125 "${JOIN[@]}" --grant secret=TOKEN@a.test
    said "cannot change"
    run -125 "${JOIN[@]}" --grant 'GET a.test/x'
    said "no certificate for a.test"
    run -125 "${JOIN[@]}" --grant a.test -- true
}

@test "rules for an opened host change too, and end a request that is under way" {
    hold --allow 'GET a.test/events' --allow 'GET a.test/other'
    run -22 joined curl -fsS https://a.test/echo
    "${JOIN[@]}" --grant 'GET,HEAD a.test/echo'
    joined curl -fsS https://a.test/echo
    for change in --revoke='GET a.test/events' --grant='deny = a.test'; do
        "${JOIN[@]}" --grant 'GET a.test/events'
        rm -f part
        background joined curl -sSN -o part https://a.test/events
        eventually test -s part
        "${JOIN[@]}" "$change"
        status=0 && wait $! || status=$?
        ((status != 0))
    done
    "${JOIN[@]}" --revoke deny=a.test
    joined curl -fsS https://a.test/echo
}

@test "ports are granted and revoked" {
    echo outside >"$OUTSIDE/index.html"
    echo inside >index.html
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --directory "$OUTSIDE" --bind 127.0.0.1 8022 2>/dev/null >&2
    eventually on_host curl -sf http://localhost:8022/
    hold
    background joined "$PYTHON" -m http.server --bind 127.0.0.1 3000 2>/dev/null >&2
    eventually joined curl -sf http://localhost:3000/
    run -125 "${JOIN[@]}" --grant publish=8022:3000
    said "cannot publish port 8022"
    "${JOIN[@]}" --grant publish=8023:3000 --grant 'host-port 4000:8022'
    [[ $(on_host curl -sS http://127.0.0.1:8023/) == inside && $(joined curl -sS http://localhost:4000/) == outside ]]
    "${JOIN[@]}" --revoke publish=8023 --revoke host-port=4000:8022
    run -7 on_host curl -sS http://127.0.0.1:8023/
    run -7 joined curl -sS http://localhost:4000/
}

@test "a sandbox that may have no IP sockets says that it has no gate" {
    hold --loopback=no
    run -125 "${JOIN[@]}" --grant a.test
    said "has no gate"
    joined true
}
