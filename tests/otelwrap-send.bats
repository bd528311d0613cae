#!/usr/bin/env bats
# otelwrap with a collector, which judges each span by OpenTelemetry's own protobuf definitions.
# shellcheck disable=SC2016,SC2030,SC2031 # the single quotes are for jq; each test has its variables

load helpers/common
load otel/common

setup_file() {
    export POST=$BATS_FILE_TMPDIR COLLECTOR_PID=
    [[ -d $OTLP_PROTO ]] || return 0
    start_collector "$POST"
    COLLECTOR_PID=$!
}

teardown_file() {
    [[ ! $COLLECTOR_PID ]] || kill "$COLLECTOR_PID"
}

setup() {
    needs otelwrap-send
    [[ $COLLECTOR_PID ]] || skip "OpenTelemetry's protobuf definitions were not fetched"
    otel_setup
    BOX=test$BATS_TEST_NUMBER
    SPANS=$POST/$BOX
    COLLECTOR=http://127.0.0.1:$(<"$POST/port")/$BOX
    export OTEL_EXPORTER_OTLP_ENDPOINT=$COLLECTOR OTEL_EXPORTER_OTLP_TIMEOUT=120000
}

teardown() {
    [[ ! ${SPANS-} ]] || touch "$SPANS.go"
    common_teardown
}

requests() {
    [[ -e $SPANS && $(wc -l <"$SPANS") == "$1" ]]
}

# Runs a command, which must print nothing on stderr: the collector has then accepted the span.
delivered() {
    run --separate-stderr -0 otelwrap --wait "$@"
    [[ -z $stderr ]]
}

# Runs a shell line in a network of its own, where nothing listens unless that starts it.
alone() {
    unshare --user --map-root-user --net sh -ec "ip link set lo up; $1"
}

@test "the definitions accept a span with every part, and refuse one with a wrong part" {
    export TRACEPARENT=00-$TRACE-$PARENT-01 TRACESTATE=a=1 OTEL_SPAN_EVENT_COUNT_LIMIT=2 \
        OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT=2
    run -3 otelwrap --wait --tool $'t\xff\e' cordon --timeout 1m sh -c 'exit 3'
    [[ -z $output ]]
    span ".path == \"/$BOX/v1/traces\" and .status.code == 2 and .droppedEventsCount == 1"
    span '.headers["user-agent"] | startswith("otelwrap/")'

    otelwrap --file line cordon true
    post() {
        sed "$1" line | curl -sS -o /dev/null -w '%{http_code}' -H 'Content-Type: application/json' \
            --data-binary @- "$COLLECTOR"
    }
    [[ $(post '') == 200 ]]
    [[ $(post s/startTimeUnixNano/startTime/) == 400 && $(post 's/"intValue":"/&x/') == 400 ]]
}

@test "the endpoint, headers and compression are the standard variables'" {
    export OTEL_EXPORTER_OTLP_HEADERS='Authorization=Bearer%20a%2Cb==, x-empty='
    OTEL_EXPORTER_OTLP_ENDPOINT="$COLLECTOR/a/?q=1" OTEL_EXPORTER_OTLP_COMPRESSION=gzip \
        OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf delivered env
    never_said Bearer
    span ".path == \"/$BOX/a/v1/traces?q=1\""
    span '.headers | .authorization == "Bearer a,b==" and .["x-empty"] == "" and .["content-encoding"] == "gzip"'
    span 'del(.headers) | tostring | contains("Bearer") | not'

    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${COLLECTOR/\/\////me:pw@}/as/it/is \
        OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-own=1 delivered true
    span ".path == \"/$BOX/as/it/is\" and .headers[\"x-own\"] == \"1\""
    span '.headers.authorization == "Basic bWU6cHc="'
}

@test "nothing is sent with --file, without an exporter, or for a trace that is not sampled" {
    OTEL_TRACES_EXPORTER=none otelwrap --file spans true
    OTEL_TRACES_EXPORTER=none delivered true
    for exporter in console zipkin,console; do
        OTEL_TRACES_EXPORTER=$exporter run -0 otelwrap --wait true
        said "no span is sent"
    done
    TRACEPARENT=00-$TRACE-$PARENT-00 delivered true
    [[ -s spans && ! -e $SPANS ]]
    delivered true
    requests 1
    OTEL_TRACES_EXPORTER=console,otlp delivered true
    requests 2
}

@test "wrong settings are warnings that show no secret" {
    OTEL_EXPORTER_OTLP_HEADERS='a=hunter2%0d%0ax-more: 1' OTEL_EXPORTER_OTLP_PROTOCOL=grpc \
        run -0 otelwrap --wait true
    said "warning: OTEL_EXPORTER_OTLP_HEADERS is ignored"
    said "warning: OTEL_EXPORTER_OTLP_PROTOCOL is ignored"
    never_said hunter2
    span '.headers["x-more"] == null and .headers.a == null'
}

@test "an endpoint without a scheme or a host is refused, not guessed at" {
    needs ip unshare
    for endpoint in "file://$OUTSIDE/hunter2" ftp://localhost/hunter2 localhost:4318/hunter2 http:// \
        http:/hunter2 http:///hunter2; do
        OTEL_EXPORTER_OTLP_ENDPOINT=$endpoint run -0 alone 'otelwrap --wait true'
        said "starts with http://"
        never_said hunter2
    done
}

@test "a transient failure is tried again with the same span" {
    OTEL_EXPORTER_OTLP_ENDPOINT=$COLLECTOR/503,drop delivered true
    requests 3
    [[ $(jq -c .resourceSpans "$SPANS" | uniq | wc -l) == 1 ]]
}

@test "a refusal, a rejection or a long Retry-After is final, and leaves the status alone" {
    export OTEL_EXPORTER_OTLP_ENDPOINT=${COLLECTOR/\/\////me:hunter2@}/401,307,reject,429/hunter2 \
        OTEL_EXPORTER_OTLP_HEADERS=key=hunter2
    count=0
    for why in "status 401" "status 307" "rejected the span" "status 429"; do
        run -7 otelwrap --wait sh -c 'exit 7'
        [[ $output == "otelwrap: warning: cannot send the span to 127.0.0.1:"*"$why" ]]
        never_said hunter2
        requests $((count += 1))
    done
}

@test "a collector that does not answer holds up neither the command nor a reader of its output" {
    # With no time limit, this would never end if anything waited for the answer.
    OTEL_EXPORTER_OTLP_TIMEOUT=0 OTEL_EXPORTER_OTLP_ENDPOINT=$COLLECTOR/hold \
        run -7 timeout 100 bash -o pipefail -c 'otelwrap sh -c "echo out; exit 7" 2>&1 7>&1 | cat'
    [[ $output == out ]]
    eventually requests 1
}

@test "the helper goes on trying after otelwrap has gone" {
    OTEL_EXPORTER_OTLP_ENDPOINT=$COLLECTOR/503,503 run -0 otelwrap true
    eventually requests 3
}

@test "--wait ends at the time limit, or at a signal" {
    export OTEL_EXPORTER_OTLP_ENDPOINT=$COLLECTOR/hold,hold
    background otelwrap --wait sh -c 'exit 7'
    eventually requests 1
    kill -TERM $!
    wait $! || ended=$?
    [[ $ended == 7 ]]
    OTEL_EXPORTER_OTLP_TIMEOUT=200 run -7 otelwrap --wait sh -c 'exit 7'
    said "Timeout was reached"
}

@test "the default collector is on localhost, and a dead one changes no result" {
    needs ip unshare
    unset OTEL_EXPORTER_OTLP_ENDPOINT
    OTEL_EXPORTER_OTLP_TIMEOUT=100 run -7 --separate-stderr alone 'otelwrap --wait sh -c "echo out; exit 7"'
    [[ $output == out ]]
    said "warning: cannot send the span to localhost:4318"
}

@test "a proxy is used for other hosts, and not for the loopback" {
    export http_proxy=${COLLECTOR%/*}
    delivered true
    span ".path == \"/$BOX/v1/traces\""
    OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.test/$BOX delivered true
    span ".path == \"http://collector.test/$BOX/v1/traces\""
}

@test "TLS checks the collector's certificate, and shows the client's" {
    needs openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=collector.test \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null
    start_collector "$OUTSIDE" "$PWD/certificate.pem" "$PWD/key.pem"
    BACKGROUND+=($!)
    SPANS=$OUTSIDE/$BOX
    OTEL_EXPORTER_OTLP_ENDPOINT=https://127.0.0.1:$(<"$OUTSIDE/port")/$BOX
    export OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=certificate.pem OTEL_EXPORTER_OTLP_CLIENT_KEY=key.pem
    run -0 otelwrap --wait true
    said certificate
    export OTEL_EXPORTER_OTLP_CERTIFICATE=certificate.pem
    OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE='' OTEL_EXPORTER_OTLP_CLIENT_KEY='' \
        OTEL_EXPORTER_OTLP_TIMEOUT=1000 run -0 otelwrap --wait true
    said "cannot send"
    [[ ! -e $SPANS ]]
    delivered true
    requests 1
}

@test "a WebAssembly guest gets the context" {
    needs wasiwrap wat2wasm
    wat2wasm -o env.wasm "$SOURCE_TREE/tests/otel/environment.wat"
    otelwrap --wait cordon env.wasm | tr -d '\0' >seen
    passed_on "$(sed -n 's/^TRACEPARENT=//p' seen)"
    span '.name == "env.wasm" and .a["cordon.tier"] == "wasi" and .events[0].name == "cordon.start"'
    [[ $(cordon env.wasm | tr -d '\0') == "" ]]
}

# bats test_tags=slow
@test "a microVM's command gets the context, and the span has the boot or the restore" {
    needs_limits
    needs_guest fcsnap
    machine=(--vmm "$VMM" --rootfs "$FILES/root.ext4" --kernel "$FILES/6.12" --ram 256M)
    passed_on "$(otelwrap --wait cordon "${machine[@]}" printenv TRACEPARENT </dev/null)"
    span '.name == "printenv" and .a["cordon.tier"] == "microvm" and .a["cordon.vm.vmm"] == env.VMM'
    span '.a["cordon.vm.boot_ms"] == (.events[] | select(.name == "cordon.boot").a["cordon.ms"])'
    span '.a["cordon.vm.boot_ms"] > 0 and .a["cordon.peak_memory"] > 30e6'

    fcsnap create "$OUTSIDE/snapshot" "${machine[@]}" </dev/null
    passed_on "$(otelwrap --wait cordon --snapshot "$OUTSIDE/snapshot" printenv TRACEPARENT </dev/null)"
    span '.a["cordon.vm.restore_ms"] > 0 and .a["cordon.vm.boot_ms"] == null'
}

@test "the manual's examples work" {
    printf 'test:\n\t@touch tested\n' >Makefile
    COLLECTOR=$COLLECTOR run -0 sh -ec "$(man_examples otelwrap.1)"
    said cordon.tier
    span '.name == "execute_tool bash sh" and .r["service.name"] == "reviewer" and .parentSpanId != null'
}
