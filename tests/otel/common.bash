# What the tests of otelwrap share. Load helpers/common first.
# shellcheck disable=SC2034,SC2016 # the tests use these variables, and "$" is jq's too

# build-aux/packages/otel.sh fetches it.
OTLP_PROTO=${XDG_DATA_HOME:-$REAL_HOME/.local/share}/cordon/otlp-1.45.0
TRACE=0af7c1d9be07a4c38a1d64e0b9c7f3a5
PARENT=b3e86f1a0d94c275

otel_setup() {
    needs otelwrap jq
    common_setup
    unset TRACEPARENT TRACESTATE "${!OTEL_@}" {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
    SPANS=$OUTSIDE/spans.jsonl
}

traced() {
    otelwrap --file "$SPANS" "$@"
}

# span EXPRESSION [FILE]: jq finds it true of the last span, whose attributes are the object .a,
# and its resource's .r. Its request's path and headers are there too, if a collector noted them.
span() {
    local flat
    flat=$(tail -n 1 "${2:-$SPANS}" | jq -c '
        def plain: if has("intValue") then .intValue | tonumber
            elif has("arrayValue") then .arrayValue.values | map(plain) else first(.[]) end;
        def flat: .attributes | map({(.key): (.value | plain)}) | add // {};
        {path, headers} + (.resourceSpans[0] | {r: (.resource | flat)} + .scopeSpans[0].spans[0])
        | .a = flat | del(.attributes) | .events |= map({name, timeUnixNano, a: flat})')
    [[ $(jq "$1" <<<"$flat") == true ]] || {
        printf 'expected: %s\n      of: %s\n' "$1" "$flat" >&2
        return 1
    }
}

# The command printed the context of the last span.
passed_on() {
    span "\"00-\(.traceId)-\(.spanId)-${2:-01}\" == \"$1\""
}

# start_collector DIRECTORY [CERTIFICATE KEY]: its pid is $!.
start_collector() {
    PYTHONPATH=$OTLP_PROTO /usr/bin/python3 "$SOURCE_TREE/tests/otel/collector.py" "$@" \
        >"$1/log" 2>&1 3>&- &
    eventually test -s "$1/port"
}
