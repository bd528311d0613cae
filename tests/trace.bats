#!/usr/bin/env bats
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr

load helpers/common
load helpers/process
load helpers/trace

@test "each kind of denied path is named, with lines that then allow it" {
    mkdir "$OUTSIDE"/{in,out,v1,shown}
    echo data | tee "$OUTSIDE"/{in/file,shown/log,shown/mode} >/dev/null
    cp /bin/true "$OUTSIDE/v1/tool"
    ln -s v1 "$OUTSIDE/current"
    script='cd "$0"; s=0; cat in/file || s=1; echo >out/new || s=1; echo >>shown/log || s=1
        chmod 600 shown/mode || s=1; current/tool || s=1; exit $s'
    run -1 --separate-stderr traced --ro "$OUTSIDE/shown" sh -c "$script" "$OUTSIDE"
    listed 1 read "$OUTSIDE/in/file"
    listed 1 create "$OUTSIDE/out/new"
    listed 1 write "$OUTSIDE/shown/log"
    listed 1 change "$OUTSIDE/shown/mode"
    listed 1 execute "$OUTSIDE/v1/tool"
    advised >~/more.ini
    run -0 --separate-stderr traced -p default -p ~/more.ini sh -c "$script" "$OUTSIDE"
    [[ $output == data && $stderr == "cordon-trace: nothing was denied"* ]]
}

@test "a secret's line is a comment, and a hidden file is named though reading it succeeds" {
    make_repository
    mkdir ~/.aws
    echo hunter2 | tee .env >~/.aws/config
    echo '-----BEGIN PRIVATE KEY-----' >"$OUTSIDE/one.pem"
    echo '-----BEGIN CERTIFICATE-----' >"$OUTSIDE/other.pem"
    run -0 --separate-stderr traced sh -c 'cat ~/.aws/config "$0"/one.pem "$0"/other.pem; cat .env' "$OUTSIDE"
    listed 1 read "$WORK/.env" 'hidden by.*profile guard.*(secret)'
    said '# ro = ~/.aws/config  # secret'
    said "# ro = $OUTSIDE/one.pem  # secret"
    [[ $(advised | grep -v '^[#[]') == "ro = $OUTSIDE/other.pem" ]]
    never_said hunter2
}

@test "a protected path, an interpreter and a socket are each blamed rightly" {
    make_repository
    cp /bin/sh "$OUTSIDE/shell"
    printf '#!%s\n' "$OUTSIDE/shell" >script
    chmod +x script
    ./script
    serve unix "$OUTSIDE/socket"
    run -1 --separate-stderr traced --protect script sh -c 'echo >>script; ./script; "$0" send unix "$1"' "$ATTEMPT" "$PLACE"
    listed 1 write "$WORK/script" 'protect = script'
    listed 1 execute "$OUTSIDE/shell"
    listed 1 connect "$OUTSIDE/socket"
    said "unix = $OUTSIDE/socket"
}

@test "harmless probes are left out, unless nothing else explains a failure" {
    run -0 --separate-stderr traced sh -c 'test -d "$0"; true' "$OUTSIDE"
    [[ $stderr == "cordon-trace: nothing was denied, leaving out "*" harmless probe"* && $stderr != *$'\n'* ]]
    recorded '.event == "probe" and .harmless'
    run -1 --separate-stderr traced test -d "$OUTSIDE"
    listed 1 look "$OUTSIDE"
}

@test "a refused call is named whether it kills or is let through, and a rule is cited" {
    run -159 --separate-stderr traced --on-violation kill "$ATTEMPT" call keyctl
    listed 1 call keyctl
    run -0 --separate-stderr traced --on-violation log --deny-syscall getppid "$ATTEMPT" call getppid
    listed 1 call getppid 'let through; by `deny = getppid`'
    recorded '.syscall == "getppid" and .verdict == "audit"'
    run -126 --separate-stderr traced --no-exec env true
    said "--no-exec lets"
}

@test "a traced command has the same environment, descriptors and errors as ever" {
    script='env; ls /proc/self/fd; grep -E "^(Cap|NoNew|Seccomp|Sig[BI])" /proc/self/status
        for call in keyctl clone3 1000; do "$0" call $call; done; "$0" ioctl 0 0x5412; cat; exit 7'
    run -7 --separate-stderr launched sh -c "$script" "$ATTEMPT" <<<input
    plain=$output
    run -7 --separate-stderr traced sh -c "$script" "$ATTEMPT" <<<input
    [[ $output == "$plain" && $output == *EPERM*ENOSYS*input ]]
    recorded '.tool == "cordon-trace" and .event == "end" and .status == 7 and .denied == 2'
}

@test "threads, children and many denials are all followed, and the list stays short" {
    (cd "$OUTSIDE" && touch {1..40} $'\033[2J')
    run -0 --separate-stderr traced "$PYTHON" -S -c '
import os, sys, threading
names = [str(n) for n in range(1, 41)] + ["\033[2J"]
for name in names:
    thread = threading.Thread(target=os.path.exists, args=[sys.argv[1] + "/" + name])
    thread.start()
    thread.join()
threading.Thread(target=os.execv, args=["/bin/sh", ["sh", "-c", "echo replaced"]]).start()
threading.Event().wait()' "$OUTSIDE"
    [[ $output == replaced && $stderr != *$'\033'* ]]
    said "and 21 more"
    [[ $(grep -c "\"denied\",\"path\":\"$OUTSIDE" "$EVENTS") == 41 ]]
}

@test "signals, the time limit and the tracer's death all end the command" {
    background cordon --trace sh -c 'trap "exit 3" TERM; touch ready; while :; do sleep 0.1; done'
    eventually test -e ready
    kill -TERM $!
    status=0
    wait $! || status=$?
    ((status == 3))
    run -124 traced --timeout 0.5 sleep 100
    recorded '.tool == "cordon-trace" and .reason == "time-limit"'
    background cordon --trace flock lock sh -c 'touch locked; sleep 100'
    eventually test -e locked
    kill -KILL $!
    eventually is_unlocked lock
}

@test "the calling shell can suspend, resume and interrupt a traced command" {
    for tail in "" "| cat"; do
        terminal env --default-signal bash --norc -i <<END
type cordon --trace sh -c 'echo \$((20 + 1)); read a; echo got \$a; exec sleep 100' $tail
see 21
key z
see Stopped
type fg
see fg\s.*read a
type word
see got word
key c
see was denied
type echo status \$?
see status 130
type exit 0
exit 0
END
    done
}

@test "a server on the host's loopback is named, and one that is nowhere is not" {
    serve tcp
    run -1 --separate-stderr traced "$ATTEMPT" send tcp "$PLACE"
    said "host-port = $PLACE"
    common_teardown
    run -1 --separate-stderr traced "$ATTEMPT" send tcp 1
    never_said host-port
    run -1 --separate-stderr cordon -p base "${GRANT_ATTEMPT[@]}" --trace "$ATTEMPT" send tcp 1
    said "loopback = yes"
}

@test "without namespaces, what Landlock refuses is named" {
    echo data >"$OUTSIDE/file"
    run -1 --separate-stderr scwrap --allow @debug \
        cordon --best-effort=namespaces,guard --trace cat "$OUTSIDE/file"
    said "Permission denied"
    listed 1 read "$OUTSIDE/file"
}

@test "where ptrace is refused, so is the command" {
    run -125 scwrap cordon --best-effort=namespaces,guard --trace touch ran
    said "cannot trace the command"
    [[ ! -e ran ]]
}

@test "a component is refused, and so is a VM where nothing could be seen" {
    run -125 cordon --trace tool.wasm
    said "cannot see into a component"
    run -125 cordon --rootfs r.ext4 --trace true
    said "only a VM's hosts"
    run -125 cordon --rootfs r.ext4 --allow a.test --learn p.ini true
    said "cannot see into a VM"
    run -125 cordon --trace --summary
}

@test "a printed chain with the tracer in it can be pasted" {
    touch "$OUTSIDE/file"
    run -1 --separate-stderr sh -c "$(cordon --trace --print cat "$OUTSIDE/file")"
    listed 1 read "$OUTSIDE/file"
}

@test "the examples of cordon-trace(1) work" {
    printf 'test:\n\t@cat %s >tested\n' /var/lib/dpkg/status >Makefile
    [[ -r /var/lib/dpkg/status ]] || skip "this host has no dpkg database"
    run -0 sh -ec "$(man_examples cordon-trace.1)"
    said "see above"
    grep -qx 'ro = /var/lib/dpkg/status' build.ini
    [[ -s tested ]]
}
