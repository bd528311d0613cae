#!/usr/bin/env bats
# otelwrap: the span, the trace context, and what the chain adds. otelwrap-send.bats has the rest.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the single quotes are for jq and the shells inside

load helpers/common
load otel/common

setup() {
    otel_setup
}

teardown() {
    common_teardown
}

@test "a command becomes one client span, and its streams pass byte for byte" {
    head -c 300000 /dev/urandom >data
    before=$(date +%s%N)
    traced /bin/cat <data >copy 2>errors
    cmp data copy
    [[ ! -s errors && $(wc -l <"$SPANS") == 1 ]]
    span '.name == "cat" and .kind == 3 and .status == null and .parentSpanId == null'
    span '.a | .["process.executable.name"] == "cat" and .["process.exit.code"] == 0
        and .["error.type"] == null and .["cordon.tier"] == "none" and .["cordon.peak_memory"] > 0'
    span ".startTimeUnixNano >= \"$before\" and .endTimeUnixNano > .startTimeUnixNano"
    pid=$(traced sh -c 'echo $$')
    span ".a[\"process.pid\"] == $pid and .r[\"service.name\"] == \"cordon\""
    [[ $(jq -r '.resourceSpans[].scopeSpans[].spans[].traceId' "$SPANS" | sort -u | wc -l) == 2 ]]
}

@test "each way to fail keeps its status, and makes the span an error" {
    run -3 traced sh -c 'exit 3'
    span '.status.code == 2 and .a["process.exit.code"] == 3 and .a["error.type"] == "3"'
    run -143 traced sh -c 'kill $$'
    span '.a["error.type"] == "signal"'
    run -127 traced no-such-command
    span '.name == "no-such-command" and .a["error.type"] == "127"'
    run -137 traced cordon sh -c 'kill -KILL $$'
    span '.a["error.type"] == "signal"'
    run -124 traced cordon --timeout 0.2 sleep 100
    span '.a["error.type"] == "time-limit" and .a["cordon.reason"] == "time-limit"'
    run -124 traced cgwrap cgwrap --timeout 0.2 sleep 100
    span '.a["error.type"] == "time-limit"'
    run -125 traced cordon --ro /no/such/path true
    span '.name == "cordon" and .status.code == 2'
}

@test "--tool makes it a GenAI tool call, and the user's labels win" {
    traced --tool bash --call-id call_1 --attribute team=a=b --attribute cordon.tier=mine true
    span '.name == "execute_tool bash true" and .kind == 1'
    span '.a | .["gen_ai.operation.name"] == "execute_tool" and .["gen_ai.tool.name"] == "bash"
        and .["gen_ai.tool.call.id"] == "call_1" and .team == "a=b" and .["cordon.tier"] == "mine"'
    traced --name $'a "b"\n\xff' true
    span '.name == "a \"b\"\n\ufffd" and .a["gen_ai.operation.name"] == null'
}

@test "a wrong command line is refused before the command runs" {
    ln -s "$OUTSIDE/other" link
    for options in "--call-id 1" "--attribute x" "--attribute =x" --name= --wait "--file link" \
        "--file no/such/file"; do
        # shellcheck disable=SC2086 # several words
        run -125 traced $options touch ran
    done
    run -125 traced
    [[ ! -e ran && ! -e $OUTSIDE/other ]]
    run -3 otelwrap --file /dev/full sh -c 'exit 3'
    said "warning: cannot write the span"
}

@test "it joins TRACEPARENT, and the command continues from this span" {
    export TRACESTATE='a=1, b@c=x y'
    for header in "00-$TRACE-$PARENT-01" " 00-$TRACE-$PARENT-f1 " "cc-$TRACE-$PARENT-01-more"; do
        TRACEPARENT=$header run -0 traced printenv TRACEPARENT TRACESTATE
        span ".traceId == \"$TRACE\" and .parentSpanId == \"$PARENT\" and .spanId != \"$PARENT\"
            and .flags == 769 and .traceState == \"$TRACESTATE\""
        passed_on "${lines[0]}"
        [[ ${lines[1]} == "$TRACESTATE" ]]
    done
    passed_on "$(TRACEPARENT=00-$TRACE-$PARENT-03 traced printenv TRACEPARENT)" 03
    TRACEPARENT=00-$TRACE-$PARENT-01 TRACESTATE='Not valid' run -1 traced printenv TRACESTATE
    span ".traceId == \"$TRACE\" and .traceState == null"
}

@test "an invalid TRACEPARENT starts a new trace, without the old state" {
    for header in "" junk "ff-$TRACE-$PARENT-01" "00-${TRACE^^}-$PARENT-01" "00-$TRACE-$PARENT-1" \
        "00-$TRACE-$PARENT-01-more" "cc-$TRACE-$PARENT-01x" "00-${TRACE//?/0}-$PARENT-01" \
        "00-$TRACE-${PARENT//?/0}-01"; do
        TRACEPARENT=$header TRACESTATE=a=1 run -0 traced sh -c 'echo "$TRACEPARENT$TRACESTATE"'
        span ".traceId != \"$TRACE\" and .parentSpanId == null and .traceState == null
            and \"00-\(.traceId)-\(.spanId)-01\" == \"$output\""
    done
}

@test "sampling follows the parent, the sampler, and the trace's id" {
    flags() {
        local passed
        passed=$(TRACEPARENT=$1 OTEL_TRACES_SAMPLER=$2 OTEL_TRACES_SAMPLER_ARG=${3-} traced printenv TRACEPARENT)
        echo "${passed##*-}"
    }
    local low=00-${TRACE:0:18}3fffffffffffff-$PARENT high=00-${TRACE:0:18}c0000000000000-$PARENT
    [[ $(flags "$low-00" "") == 00 && $(flags "$low-01" always_off) == 00 ]]
    [[ $(flags "" parentbased_always_off) == 00 && $(flags "" traceidratio 0) == 00 ]]
    [[ $(flags "$low-01" traceidratio 0.75) == 00 && $(flags "$high-00" traceidratio 0.24) == 00 ]]
    [[ ! -s $SPANS ]]
    [[ $(flags "$low-00" ALWAYS_ON) == 01 && $(flags "$low-01" parentbased_traceidratio 0) == 01 ]]
    [[ $(flags "$high-00" traceidratio 0.25) == 01 && $(flags "" traceidratio) == 01 ]]
    [[ $(wc -l <"$SPANS") == 4 ]]
}

@test "switched off, it records nothing and passes the caller's context on" {
    export TRACEPARENT=00-$TRACE-$PARENT-01
    [[ $(OTEL_SDK_DISABLED=True traced cordon printenv TRACEPARENT) == "$TRACEPARENT" ]]
    [[ ! -s $SPANS ]]
    OTEL_PROPAGATORS=none run -1 traced cordon printenv TRACEPARENT
    span '.parentSpanId == null'
}

@test "the resource and the limits come from the standard variables" {
    export OTEL_RESOURCE_ATTRIBUTES='service.name=old, team = a%2Cb%20c ,'
    traced true
    span '.r["service.name"] == "old" and .r.team == "a,b c"'
    OTEL_SERVICE_NAME=new OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=2 traced --attribute x=éèe true
    span '.r["service.name"] == "new" and .a.x == "éè"'
    OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=2 OTEL_SPAN_EVENT_COUNT_LIMIT=0 traced cordon true
    span '(.a | length) == 2 and .droppedAttributesCount > 2 and .events == [] and .droppedEventsCount > 2'
}

@test "a wrong variable is ignored with a warning that does not show it" {
    for setting in OTEL_RESOURCE_ATTRIBUTES=a=1,hunter2 OTEL_RESOURCE_ATTRIBUTES=a=hunter2%zz \
        OTEL_TRACES_SAMPLER=hunter2 OTEL_TRACES_SAMPLER_ARG=hunter2 OTEL_SDK_DISABLED=hunter2 \
        OTEL_SPAN_EVENT_COUNT_LIMIT=hunter2; do
        rm -f "$SPANS"
        OTEL_TRACES_SAMPLER=traceidratio run -0 env "$setting" otelwrap --file "$SPANS" true
        said "warning: ${setting%%=*} is ignored"
        never_said hunter2
        span '.r.a == null'
    done
}

@test "no variable, argument or header reaches the span, and no header the command" {
    export OTEL_EXPORTER_OTLP_HEADERS=key=hunter2 OTEL_EXPORTER_OTLP_LOGS_HEADERS=key=hunter2 \
        OTEL_EXPORTER_OTLP_CLIENT_KEY=/hunter2.pem OTEL_EXPORTER_OTLP_ENDPOINT=https://me:hunter2@c.test/
    run -0 sh -c 'env'
    said hunter2
    run -0 traced sh -c 'env; tr "\0" "\n" </proc/$PPID/environ || true'
    said OTEL_EXPORTER_OTLP_ENDPOINT=https://c.test/
    never_said hunter2
    run -0 cordon --otel="$SPANS" --env 'OTEL_*' env
    said OTEL_EXPORTER_OTLP_ENDPOINT
    never_said hunter2
    OTEL_SDK_DISABLED=true run -0 traced env
    never_said hunter2
    OTHER=hunter2 run -0 traced cordon --env TOKEN=hunter2 --env OTHER sh -c 'echo "$TOKEN $OTHER" hunter2'
    [[ $output == "hunter2 hunter2 hunter2" ]]
    run -1 grep hunter2 "$SPANS"
}

@test "cordon --otel heads the chain, and the span names the command and the tier" {
    [[ $(cordon --otel --print true) == "otelwrap nswrap "* ]]
    TRACEPARENT=00-$TRACE-$PARENT-01 run -1 cordon printenv TRACEPARENT
    passed_on "$(cordon --otel="$SPANS" --timeout 1m /usr/bin/printenv TRACEPARENT)"
    span '.name == "printenv" and .a["cordon.chain"] == ["nswrap", "llwrap", "scwrap"]'
    span '.a | .["cordon.tier"] == "process" and .["gen_ai.agent.execution.sandbox"] == "process"
        and .["cordon.violations"] == 0'
    span '[.events[] | .name + " " + .a["cordon.tool"]] ==
        ["cordon.confined llwrap", "cordon.confined scwrap", "cordon.end nswrap"]'
    span '.a["cordon.peak_memory"] == .events[-1].a["cordon.peak_memory"]'
    span '[.startTimeUnixNano, .events[].timeUnixNano] | . == sort and .[0] < .[-1]'
    passed_on "$(traced scwrap llwrap -p base printenv TRACEPARENT)"
    passed_on "$(traced cordon-sh -c 'printenv TRACEPARENT')"
    span '.name == "sh" and .a["cordon.tier"] == "process"'
}

@test "the peak memory is the command's, through the sandbox" {
    traced cordon dd if=/dev/zero of=/dev/null bs=40M count=1 status=none
    span '.a["cordon.peak_memory"] > 40e6'
    traced cordon true
    span '.a["cordon.peak_memory"] < 40e6'
}

@test "the events file is the same wherever --events stands, and ends with the span's ids" {
    for chain in "--events $OUTSIDE/events cordon" "cordon --events $OUTSIDE/events" \
        "nswrap --events $OUTSIDE/events -p base llwrap -p base scwrap --events $OUTSIDE/events" \
        "otelwrap --file $OUTSIDE/inner cordon --events $OUTSIDE/events"; do
        rm -f "$OUTSIDE/events"
        # shellcheck disable=SC2086 # several words
        traced $chain true
        [[ $(jq -r '.tool + " " + .event' "$OUTSIDE/events" | uniq | xargs) == \
            "llwrap confined scwrap confined nswrap end otelwrap end" ]]
        span "$(tail -n 1 "$OUTSIDE/events") as \$last | .traceId == \$last.trace_id
            and .spanId == \$last.span_id and .name == \"true\" and .events[2].name == \"cordon.end\""
    done
    span ".parentSpanId == $(tail -n 1 "$OUTSIDE/events" | jq .span_id)" "$OUTSIDE/inner"
}

@test "the command can change neither the spans nor the events, and gets no descriptor of theirs" {
    cordon sh -c 'echo forged >>spans'
    run ! cordon --otel=spans sh -c 'echo started; echo again >>spans || rm spans'
    said started
    run ! traced cordon --events events sh -c 'echo started; echo again >>events'
    said started
    run -1 grep again spans events
    run -125 otelwrap --file spans llwrap -p base --rw . true
    [[ $(traced ls /proc/self/fd) == "$(ls /proc/self/fd)" ]]
    [[ $(traced cordon ls /proc/self/fd | xargs) == "0 1 2 3" ]]
    [[ $(traced grep CapEff /proc/self/status) == *0000000000000000 ]]
}

@test "denials become events and are all counted, and the ending outlasts them at the limit" {
    needs egressctl
    lookups='for n in 1 2 3 4 5 6 7 8; do getent ahostsv4 no$n.test.; done'
    run -2 cordon --otel="$SPANS" --allow a.test -c "$lookups"
    said "denied no1.test"
    span '.a["cordon.violations"] == 8 and .a["cordon.chain"][0] == "nswrap"'
    span 'any(.events[]; .name == "cordon.dns" and .a["cordon.name"] == "no8.test"
        and .a["cordon.verdict"] == "deny")'
    OTEL_SPAN_EVENT_COUNT_LIMIT=4 run -2 cordon --otel="$SPANS" --allow a.test -c "$lookups"
    span '.a["cordon.violations"] == 8 and .droppedEventsCount >= 7'
    span '[.events[] | .a["cordon.name"] // .name] | sort == ["cordon.end", "no1.test", "no2.test", "no3.test"]'
}

@test "under --trace, a denied file is a violation" {
    needs cordon-trace
    echo secret >"$OUTSIDE/key"
    cordon --otel="$SPANS" --trace --ro "$OUTSIDE/key" cat "$OUTSIDE/key"
    span '.a["cordon.violations"] == 0'
    run -1 cordon --otel="$SPANS" --trace cat "$OUTSIDE/key"
    span '.name == "cat" and .a["cordon.violations"] == 1'
    span 'any(.events[]; .name == "cordon.denied" and (.a["cordon.path"] | endswith("/key")))'
}

@test "each command that joins a held sandbox has its own span and context" {
    needs holdwrap
    background cordon --hold "$OUTSIDE/box"
    for round in 1 2; do
        passed_on "$(cordon --otel="$SPANS" --join "$OUTSIDE/box" --wait printenv TRACEPARENT </dev/null)"
        [[ $(wc -l <"$SPANS") == "$round" ]]
    done
    span '.name == "printenv" and .a["cordon.tier"] == "process" and .a["cordon.peak_memory"] == null'
    run -1 cordon --join "$OUTSIDE/box" printenv TRACEPARENT </dev/null
    cordon --join "$OUTSIDE/box" --stop
}

@test "a signal is passed on and recorded, and SIGKILL takes the command along" {
    background otelwrap --file "$SPANS" sh -c 'echo $$ >pid; exec sleep 100'
    eventually test -s pid
    kill -TERM $!
    wait $! || ended=$?
    [[ $ended == 143 ]]
    span '.a["error.type"] == "signal"'
    background otelwrap --file "$SPANS" cordon --timeout 5m flock lock sh -c 'echo >locked; sleep 100'
    eventually test -s locked
    kill -KILL $!
    eventually flock --nonblock lock true
}

@test "at a terminal, Ctrl-Z, fg and Ctrl-C work, and the span is still written" {
    /usr/bin/python3 -S "$SOURCE_TREE/tests/helpers/terminal.py" env PS1='$ ' bash --norc -i <<END
type otelwrap --file $SPANS cordon sh -c 'echo \$((6 * 7))x; read -r word; echo "got \$word"; exec sleep 100'
see 42x
key z
see Stopped.*?sleep 100
key e
type fg
see sleep 100
type hello
see got hello
key c
see \\$ $
type exit \$?
exit 130
END
    span '.a["process.exit.code"] == 130'
}

@test "runs at once append whole lines to one file" {
    seq 20 | xargs -P 10 -n 1 otelwrap --file "$SPANS" cordon true
    [[ $(jq '.resourceSpans[].scopeSpans[].spans[].spanId' "$SPANS" | sort -u | wc -l) == 20 ]]
}
