#!/usr/bin/env bats
# --hold and --join in the process tier.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the sandbox's shell expands these; bats sets $stderr
# shellcheck disable=SC2030,SC2031 # each test has its own $SOCKET

load helpers/common
load helpers/process
load vm/common
load helpers/hold

@test "a joined command has its own streams, status, directory and umask" {
    mkdir sub
    hold cordon
    run -7 --separate-stderr "${JOIN[@]}" -c 'cat; echo err >&2; exit 7' <<<in
    [[ $output == in && $stderr == err ]]
    run -138 joined 'kill -USR1 $$'
    run -127 "${JOIN[@]}" -- no-such-program
    said 'cordon: cannot execute no-such-program'
    run -126 "${JOIN[@]}" -- /etc/passwd
    [[ $(cd sub && umask 027 && joined 'pwd; umask') == "$WORK/sub"$'\n0027' ]]
    [[ $(cd "$OUTSIDE" && joined pwd) == "$WORK" ]]
    [[ $(joined 'ls /proc/self/fd | wc -l') == 4 ]]
    # The holder itself was started with SIGINT ignored.
    [[ $(joined 'grep ^SigIgn /proc/self/status') == *0000000000000000 ]]

    head -c 5M /dev/urandom >"$OUTSIDE/data"
    "${JOIN[@]}" -- cat <"$OUTSIDE/data" | cat >"$OUTSIDE/echo"
    cmp "$OUTSIDE"/{data,echo}
    [[ $("${JOIN[@]}" -- yes | head -n 1) == y ]]
    "${JOIN[@]}" -- true <&- >&- 2>&-
    run -125 bash -c '"$@" -- echo lost >/dev/full' - "${JOIN[@]}"
    word=$(printf '%100000s' x)
    [[ $("${JOIN[@]}" -- echo "$word" "$word") == "$word $word" ]]
    stop
    [[ ! -s $SAID ]]
}

@test "an input that cannot be read is an error, and not an end" {
    hold cordon
    "${JOIN[@]}" -- cat </dev/null
    run -1 bash -c '"$@" -- cat <&-' - "${JOIN[@]}"
    said "Bad file descriptor"
    run -1 "${JOIN[@]}" -- cat <"$OUTSIDE"
    "${JOIN[@]}" -- true <"$OUTSIDE"
    # Nothing is mapped at address 0.
    run -125 "${JOIN[@]}" -- cat </proc/$BASHPID/mem
    said "cannot read the command's input"
    stop
}

@test "files and servers last between commands, and a server may go on logging" {
    hold cordon
    cat >server.py <<'END'
import socket, sys
server = socket.create_server(("127.0.0.1", 8123))
open("/tmp/listening", "w").close()
while True:
    client, _ = server.accept()
    print("x" * 1000000, flush=True)
    client.sendall(b"served")
    client.close()
END
    # The substitution ends although the server still has the output open.
    [[ $(joined "echo kept >/tmp/note; $PYTHON -S server.py & echo \$! >/tmp/pid; echo started") == started ]]
    eventually joined 'test -e /tmp/listening'
    for _ in 1 2; do
        [[ $("${JOIN[@]}" -- bash -c 'cat </dev/tcp/127.0.0.1/8123') == served ]]
    done
    [[ $(joined 'cat /tmp/note') == kept ]]
    run -1 cordon -- cat /tmp/note
    joined 'kill "$(cat /tmp/pid)"'
    eventually has_ended "$PYTHON -S server.py"
}

@test "commands run side by side, and a reader that stalls holds up no other" {
    hold cordon
    mkfifo "$OUTSIDE/stalled"
    exec {unread}<>"$OUTSIDE/stalled"
    background "${JOIN[@]}" -- yes >&"$unread"
    stalled=$!
    joined 'mkfifo /tmp/meeting'
    started 'echo; cat /tmp/meeting'
    joined 'echo met >/tmp/meeting'
    wait "$JOINER"
    grep -qx met "$JOINER_SAID"

    seq 40 | xargs -P 40 -I{} "${JOIN[@]}" -- echo {} | sort -n | diff - <(seq 40)
    eventually runs yes
    kill -TERM "$stalled"
    finished "$stalled"
    ((status == 143))
}

@test "a time limit ends that command with its foreground, and no other" {
    hold cordon
    joined 'sleep 1001 &'
    started 'echo; exec sleep 1002'
    run -124 joined --timeout 1s --kill-after 100ms 'trap "" TERM; timeout 900 sleep 1003; :'
    eventually has_ended 'sleep 1003'
    eventually runs 'sleep 1001'
    eventually runs 'sleep 1002'
}

@test "the policy's time limit is each command's, and a joiner can only shorten it" {
    printf '[limits]\ntimeout = 200ms\n' >"$OUTSIDE/limit.ini"
    hold cordon -p default -p "$OUTSIDE/limit.ini"
    run -124 joined 'sleep 1000'
    run -124 joined 'sleep 1000'
    run -125 joined --timeout 1h true
    said "--timeout cannot be longer than the holder's"
    run -125 joined --kill-after 1h true
    stop
}

@test "a joiner's death or signal ends its command with its foreground, and no other" {
    hold cordon
    joined 'sleep 1001 &'
    started 'setsid sleep 1002 & echo; timeout 900 sleep 1003; :'
    eventually runs 'sleep 1002'
    eventually runs 'sleep 1003'
    kill -KILL "$JOINER"
    eventually has_ended 'sleep 1003'

    started 'trap "echo caught; exit 9" TERM; sleep 1004 & echo; wait'
    kill -TERM "$JOINER"
    finished "$JOINER"
    ((status == 9))
    grep -qx caught "$JOINER_SAID"
    eventually has_ended 'sleep 1004'
    eventually runs 'sleep 1001'
    eventually runs 'sleep 1002'
}

@test "at a terminal, keys, resizing and job control work, and a server outlives its command" {
    cat >probe.sh <<'END'
trap 'stty size' WINCH
echo "ready on $(tty)"
until read -r line; do :; done
echo "got $line"
exec sleep 1000
END
    PS1='prompt> ' terminal bash --norc -i <<END
see prompt>
type cordon --hold s &
type cordon --join s --wait -c 'sleep 1001 &'; echo "started \$?"
see started 0
type cordon --join s -- bash probe.sh
see ready on /dev/pts/
key z
see Stopped.*prompt>
resize 33 99
type fg
type typed
see got typed
key c
see prompt>
type echo "status \$?"
see status 130
type cordon --join s -c 'stty size; pgrep -cfx "sleep 1001"; ls /dev/console'; echo "done \$?"
see 33 99.*\n1\r.*No such file.*done 2
type cordon --join s -c 'echo asks\$?; head -n 1' | tr a-z A-Z; echo "done \$?"
type piped
see PIPED.*done 0
type cordon --join s --stop; wait; exit
exit 0
END
}

@test "a joined command is confined as a command of the holder's policy is" {
    echo secret | tee .env "$OUTSIDE/secret" >/dev/null
    make_repository
    line='cat .env "$0"; touch /usr/new; unshare -U true; env | sort
        grep -E "^(Cap|NoNewPrivs|Seccomp)" /proc/self/status'
    options=(--env SET=holder --env PASSED --deny-syscall memfd_create)
    hold cordon "${options[@]}"
    export WITHHELD=secret
    expected=$(cordon "${options[@]}" -c "$line" "$OUTSIDE/secret" 2>&1 | grep -v '^_=')
    run -0 "${JOIN[@]}" -c "$line" "$OUTSIDE/secret"
    diff <(echo "$expected") <(grep -v '^_=' <<<"$output")
    said SET=holder
    never_said '=secret'
    [[ ! -e .git/hooks/planted ]]

    [[ $(PASSED=now joined --env PASSED --env SET=joiner 'echo $PASSED $SET') == 'now joiner' ]]
    # The agent is beyond a command's reach, short of SIGKILL.
    joined 'readlink /proc/$$/fd/0'
    run ! joined 'readlink /proc/$PPID/fd/0'
    joined 'kill -TERM $PPID; kill -INT $PPID'
    joined true
}

@test "a joiner's options that would widen the sandbox, or be ignored, are refused" {
    hold cordon
    for options in '-p default' "--ro $OUTSIDE" '--allow a.test' '--memory 1G' '--hide x' \
        --best-effort --no-exec '--keep-fd 1' --print --trace '--env HOLD_SECRET' '--mode apply' \
        '--mode discard' "--changes $OUTSIDE/out.tar" '--events events' '--ready-fd 1' --stop; do
        # shellcheck disable=SC2086 # an option and its value
        run -125 joined $options 'touch ran'
        [[ ${#lines[@]} == 1 && ! -e ran ]]
    done
    joined --mode direct --timeout 1h --events "$OUTSIDE/events" 'touch ran'
    [[ -e ran ]]
    for options in '-- true' --wait --no-exec '--ready-fd 99' "--changes $OUTSIDE/out.tar"; do
        # shellcheck disable=SC2086
        run -125 cordon --hold other $options
        [[ ! -e other ]]
    done
    run -125 cordon --hold other --ro /no/such/path
    [[ ${#lines[@]} == 1 && ! -e other ]]
}

@test "the sandbox cannot reach, move or replace a socket in its workspace" {
    make_repository
    mkdir run
    SOCKET=$WORK/run/socket
    launcher=$(realpath "$(command -v cordon)")
    hold cordon --rox "$launcher"
    for line in "$launcher --join run/socket -- touch ran" 'rm run/socket' 'mv run moved' \
        'ln run/socket link' 'chmod 666 run/socket'; do
        run ! joined "$line"
    done
    [[ $(ls) == run && -S $SOCKET && -z $(joined 'git status --short') ]]

    # Nor can another sandbox call it, or pass for a holder.
    run -125 cordon --rox "$launcher" --unix "$SOCKET" -- "$launcher" --join run/socket -- touch ran
    said 'in a sandbox'
    background cordon -- "$PYTHON" -Sc 'import socket, time
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.bind("false"); s.listen(); time.sleep(900)'
    run -125 cordon --join false --wait -- touch ran
    said 'in a sandbox'
    [[ ! -e ran ]]
    joined 'touch ran'
    stop
}

@test "a holder confines itself, and does not serve if it cannot" {
    needs strace
    filters() { sed -n 's/^Seccomp_filters:\s*//p' "/proc/$1/status"; }
    for mode in direct apply; do
        hold cordon --mode "$mode"
        joined "touch $mode"
        (($(filters "$HOLDER") == $(filters $$) + 1))
        grep -x 'NoNewPrivs:.1' "/proc/$HOLDER/status"
        [[ $mode == apply ]] || grep -x 'CapPrm:.0*' "/proc/$HOLDER/status"
        stop
        [[ -e $mode && -z $(ls -A ~/.cache/cordon/copies 2>/dev/null) ]]
    done
    # Without -f, the fault is in the holder alone.
    run -125 strace -o /dev/null -e inject=landlock_restrict_self:error=EPERM cordon --hold "$SOCKET"
    said 'cannot confine itself'
    [[ ! -e $SOCKET ]]
}

@test "a joiner's streams may be named FIFOs, also one whose writer has gone" {
    hold cordon
    mkfifo "$OUTSIDE"/{in,out}
    background sh -c 'cat "$0" >"$0.copy"' "$OUTSIDE/out"
    echo early >"$OUTSIDE/in" &
    exec 7<"$OUTSIDE/in"
    wait $!
    "${JOIN[@]}" -- cat <&7 >"$OUTSIDE/out"
    eventually grep -x early "$OUTSIDE/out.copy"
    exec 7<&-

    background sh -c 'exec >"$0"; until test -s "$1"; do sleep 0.01; done; echo late' "$OUTSIDE"/{in,said}
    "${JOIN[@]}" -- sh -c 'echo ready; cat' <"$OUTSIDE/in" >"$OUTSIDE/said"
    [[ $(<"$OUTSIDE/said") == $'ready\nlate' ]]
}

@test "only the owner may join" {
    needs_root "act as a second user"
    public=$(mktemp -d /tmp/cordon-hold.XXXXXX)
    chmod 755 "$public"
    SOCKET=$public/socket
    hold cordon
    mode=$(stat -c %a "$SOCKET")
    chmod 666 "$SOCKET"
    run "$SOURCE_TREE/tests/helpers/as-user" "$PYTHON" -Sc 'import socket, sys
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.connect(sys.argv[1])
print(s.recv(999)[12:].decode())' "$SOCKET"
    joined true
    stop
    rmdir "$public"
    said 'different users'
    [[ $mode == 600 ]]
}

@test "a protected path that a command makes is set aside when that command ends" {
    hold cordon
    run -0 joined 'mkdir .vscode; echo x >.vscode/tasks.json'
    said "cordon: the command made the protected path $WORK/.vscode"
    [[ ! -e .vscode && $(cat ~/.cache/cordon/withheld/*/.vscode/tasks.json) == x ]]
    run -0 joined true
    [[ ! $output ]]
}

@test "a stale socket is replaced, and nothing else is" {
    run -125 cordon --join absent -- true
    said 'nothing holds absent'
    echo mine >file
    run -125 cordon --hold file
    [[ $(<file) == mine ]]

    SOCKET=$OUTSIDE/$(printf 'deep%0200d' 0)/socket
    mkdir "${SOCKET%/*}"
    hold cordon
    run -125 cordon --hold "$SOCKET"
    said 'in use'
    kill_and_expect_nothing_left "$HOLDER"
    eventually gone "$HOLDER"
    run -125 joined --wait=20ms true
    said 'nothing holds'

    background "${JOIN[@]}" --wait -- touch waited
    waiter=$!
    hold cordon
    wait "$waiter"
    [[ -e waited ]]
}

@test "the holder's end, in any way, is that of the sandbox and its joiners" {
    for signal in TERM KILL; do
        hold cordon
        joined 'setsid sleep 1001 &'
        started 'echo; sleep 1002'
        family=$(descendants "$HOLDER")
        kill "-$signal" "$HOLDER"
        finished "$JOINER"
        ((status == 125))
        grep -q 'the sandbox with it' "$JOINER_SAID"
        finished "$HOLDER"
        [[ $signal == KILL ]] || [[ $status == 143 && ! -e $SOCKET ]]
        # shellcheck disable=SC2086 # one word a pid
        eventually gone $family
    done

    hold cordon
    run -125 joined 'kill -KILL $PPID; sleep 1000'
    finished "$HOLDER"
    [[ $status == 125 && ! -e $SOCKET && $(<"$SAID") == *'killed its agent'* ]]

    hold cordon
    started 'echo; sleep 1000'
    background joined 'kill -STOP $PPID; touch stopped'
    eventually test -e stopped
    stop
}

@test "SIGKILL to a holder or a joiner at any moment leaves nothing" {
    # Every process of the chain has this in its environment.
    mark=HOLD_MARK=$BATS_TEST_TMPDIR
    none_marked() {
        ! grep -qszxF "$mark" /proc/[0-9]*/environ
    }
    for pause in 0 0.001 0.002 0.004 0.007 0.01 0.02 0.04; do
        background env "$mark" cordon --env HOLD_MARK --mode apply --hold "$OUTSIDE/socket"
        sleep "$pause"
        kill -KILL $! || true
        finished $!
    done
    eventually none_marked
    for copy in ~/.cache/cordon/copies/run-*; do
        [[ ! -d $copy ]] || eventually is_unlocked "$copy"
    done

    hold cordon --mode apply
    [[ $(find ~/.cache/cordon/copies -maxdepth 1 -name 'run-*' | wc -l) == 1 ]]
    for pause in 0 0.001 0.002 0.004 0.007 0.01 0.02 0.04; do
        echo "$pause" >edited
        background "${JOIN[@]}" -- sleep 1001
        sleep "$pause"
        kill -KILL $! || true
        finished $!
    done
    eventually has_ended 'sleep 1001'
    [[ $(joined 'cat edited') == 0.04 ]]
    stop
    [[ -z $(ls -A ~/.cache/cordon/copies) && $(ls -A) == edited ]]
}

@test "a command that cannot start for the sandbox's limits fails alone" {
    needs_limits
    hold cordon --pids 12
    : >"$OUTSIDE/refused"
    for _ in {1..12}; do
        background "${JOIN[@]}" -- sleep 1000 2>>"$OUTSIDE/refused"
    done
    eventually grep -q 'cannot start a process' "$OUTSIDE/refused"
    kill -KILL "${BACKGROUND[@]:1}" 2>/dev/null || true
    eventually joined true
    stop
}

@test "the holder's events tell of each joiner, and a joiner's of its own end" {
    needs jq
    hold cordon --events events
    run -3 joined --env TOKEN=secret --events "$OUTSIDE/own" 'exit 3'
    run ! joined 'echo forged >>events'
    run -125 joined --mode apply true
    stop
    jq -r 'select(.tool == "holdwrap") | [.event, .join, .verdict, .reason, .status]
        | map(values | tostring) | join(" ")' events | diff - <(printf '%s\n' ready \
        'join 1 allow owner' 'leave 1 exit 3' 'join 2 allow owner' 'leave 2 exit 2' \
        'join deny policy' 'end exit 0')
    ended_with "$OUTSIDE/own" exit 3
    run -1 grep secret events "$OUTSIDE/own"
}

@test "a joined command has the holder's network and no other" {
    needs egressctl getent
    # The gate answers these itself, and forwards no query.
    hold cordon --allow allowed.test --upstream-proxy none
    joined 'getent hosts allowed.test'
    run -2 joined 'getent hosts other.test'
    stop
}

@test "a joined command has a span of its own" {
    needs otelwrap jq
    hold cordon
    parent=$(joined --otel="$OUTSIDE/span" 'echo $TRACEPARENT')
    [[ $parent == 00-$(jq -r '.. | .traceId? // empty' "$OUTSIDE/span")-* ]]
}

@test "the examples of cordon-hold(7) and holdwrap(1) work" {
    printf 'test:\n\t@echo tested\n' >Makefile
    printf 'b\na\n' >notes.txt
    run -0 bash -ec "$(man_examples cordon-hold.7)"
    said tested
    [[ $(<sorted.txt) == $'a\nb' ]]
    run -0 bash -ec "$(man_examples holdwrap.1)"
    said holdwrap
    said tested
}
