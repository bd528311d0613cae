#!/usr/bin/env bats
# The plan that links hand on, the duties that they must meet, and the one supervisor of a run.
# lab: 6.1 6.12
# user: ordinary, slow
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

@test "a link without a policy takes that of the link before it" {
    printf '[env]\nset = A=1\n[syscalls]\ndeny = uname\n[files]\nro = %s\n' "$OUTSIDE" >p.ini
    echo outside >"$OUTSIDE/file"
    local probe='printenv A; cat "$0/file"; uname'
    for chain in "nswrap -p base -p p.ini llwrap scwrap" "llwrap -p base -p p.ini scwrap" \
        "scwrap -p base -p p.ini llwrap" "cgwrap -p base -p p.ini nswrap llwrap scwrap"; do
        # shellcheck disable=SC2086 # several words
        run -1 $chain sh -c "$probe" "$OUTSIDE"
        [[ $output == $'1\noutside\n'*"not permitted" ]]
    done
    nswrap -p base llwrap scwrap uname
}

@test "a link with a policy of its own takes nothing from the one before" {
    nswrap -p base --ro /var llwrap ls /var
    run -2 nswrap -p base --ro /var llwrap -p base ls /var
    said "Permission denied"
}

@test "a restricting rule that no link enforces is refused before the command, and names the link" {
    local rule section link
    while IFS=: read -r section rule link; do
        printf '[%s]\n%s\n' "$section" "$rule" >p.ini
        run -125 llwrap -p base -p workspace -p p.ini touch ran
        said "p.ini:2: cannot enforce '${rule%% *}' without $link"
        [[ ! -e ran ]]
    done <<END
limits:timeout = 1m:cgwrap
limits:memory = 1G:cgwrap
limits:pids = 99:cgwrap
limits:file-size = 1G:cgwrap
limits:fuel = 99:wasiwrap
syscalls:deny = bpf:scwrap
syscalls:on-violation = kill:scwrap
files:hide = -secret:nswrap
files:protect-git = yes:nswrap
workspace:mode = discard:nswrap
END
    printf '[limits]\ntimeout = 1m\n[syscalls]\ndeny = bpf\n' >p.ini
    cgwrap -p p.ini llwrap -p base -p workspace -p p.ini scwrap touch ran
    [[ -e ran ]]
}

@test "a link does not vouch for a policy that it was not given" {
    printf '[limits]\ntimeout = 1s\n' >p.ini
    run -125 cgwrap --timeout 1h llwrap -p base -p p.ini true
    said "cannot enforce 'timeout'"
    run -125 cgwrap -p p.ini --no-timeout true
    said "cannot enforce 'timeout'"
}

@test "--best-effort excuses such a rule by its feature, with a warning" {
    printf '[limits]\ntimeout = 1m\n' >p.ini
    run -0 llwrap -p base -p p.ini --best-effort=timeout scwrap true
    said "warning: p.ini:2: cannot enforce 'timeout'"
    run -125 llwrap -p base -p p.ini --best-effort=memory scwrap true
}

@test "a rule that only gives, or that narrows a network which is not there, needs no link" {
    printf '[network]\nallow = a.test\nmax-sent = 1M\n[vm]\nram = 1G\n[syscalls]\nallow = bpf\n' >p.ini
    nswrap -p base -p p.ini true
    llwrap -p base -p p.ini true
    run -125 cgwrap -p p.ini true
    said "cannot enforce 'max-sent'"
}

@test "the policy is resolved once: the links after nswrap open no policy file and no repository" {
    make_repository
    printf '[files]\nro = /var\n' >"$OUTSIDE/p.ini"
    strace -f -o "$OUTSIDE/calls" -e trace=%file cordon -p default -p "$OUTSIDE/p.ini" true
    [[ $(grep -c "open.*p\.ini\", O_RDONLY" "$OUTSIDE/calls") == 1 ]]
    local pid
    pid=$(awk '/execve\(.*\/llwrap"/ { print $1 }' "$OUTSIDE/calls")
    grep -q "^$pid .*/scwrap\"" "$OUTSIDE/calls"
    run -1 grep -E "^$pid .*(open|stat).*(p\.ini|\.git/)" "$OUTSIDE/calls"
}

@test "a run with limits has two processes around the command, and one end event" {
    needs_limits
    background cordon --memory 64M --pids 20 --timeout 1m --events "$OUTSIDE/events" \
        -c 'touch started; until [ -e go ]; do sleep 0.05; done; exit 3'
    local front=$! init status=0
    eventually test -e started
    init=$(pgrep -P "$front")
    [[ $(<"/proc/$front/comm") == nswrap && $(<"/proc/$init/comm") == nswrap ]]
    [[ $(ps -o comm= --ppid "$init") == sh ]]
    # Only the command is in the cgroup.
    run -1 grep cordon- "/proc/$init/cgroup"
    grep -q cordon- "/proc/$(pgrep -P "$init")/cgroup"
    touch go
    wait "$front" || status=$?
    ((status == 3))
    jq -es 'map(select(.event == "end")) | length == 1 and
        (.[0] | .status == 3 and .peak_of == "tree" and .wall_ms >= 0)' "$OUTSIDE/events"
}

# bats test_tags=kernel
@test "nswrap keeps the memory and process limits itself" {
    needs_limits
    local fill=(dd if=/dev/zero of=/dev/null bs=100M count=1)
    cordon --memory 200M "${fill[@]}"
    run -137 cordon --memory 32M "${fill[@]}"
    said "memory limit of 32 MiB"
    cordon --pids 3 -c 'true | true'
    run ! cordon --pids 1 -c 'echo started; /bin/true | /bin/true'
    said started
}

# bats test_tags=kernel
@test "when nswrap is killed, its process 1 removes the cgroup and writes the end" {
    needs_limits
    background cordon --pids 20 --events "$OUTSIDE/events" -c 'cat /proc/self/cgroup >groups; exec sleep 600'
    local front=$! name
    eventually test -s groups
    name=$(grep -om1 'cordon-[0-9a-f]*' groups | tail -n 1)
    [[ -n $(find /sys/fs/cgroup -name "$name") ]]
    kill -KILL "$front"
    eventually grep -q '"end".*"failure"' "$OUTSIDE/events"
    eventually eval '[[ -z $(find /sys/fs/cgroup -name "$name") ]]'
}

@test "at the time limit every process of the sandbox gets SIGTERM, and the grace" {
    run -124 cordon --timeout 1s --kill-after 1m -c '
        (trap "sleep 0.2; touch tidied; exit" TERM; while :; do sleep 0.05; done) & wait'
    [[ -e tidied ]]
    run -124 cordon --timeout 0.3s --kill-after 0.1s -c 'trap "" TERM; while :; do sleep 0.05; done'
}

@test "a file that is given as input cannot be emptied, nor one given as output read" {
    local empty='import os; print("started"); os.truncate("/proc/self/fd/0", 0)'
    echo whole >"$OUTSIDE/file"
    run -1 cordon "$PYTHON" -Sc "$empty" <"$OUTSIDE/file"
    said started
    [[ $(<"$OUTSIDE/file") == whole ]]
    cordon -c 'exec 3>&1; cat /proc/self/fd/3 >seen; true' >>"$OUTSIDE/file" 2>/dev/null
    [[ -e seen && ! -s seen ]]
    "$PYTHON" -Sc "$empty" <"$OUTSIDE/file"
    [[ ! -s $OUTSIDE/file ]]
}

# bats test_tags=kernel
@test "with only pipes around it, a command still cannot empty a file that it may only read" {
    echo whole >"$OUTSIDE/file"
    local empty='import os, sys; print("started"); os.truncate(sys.argv[1], 0)'
    run -1 cordon --ro "$OUTSIDE/file" "$PYTHON" -Sc "$empty" "$OUTSIDE/file" </dev/null
    said started
    [[ $(<"$OUTSIDE/file") == whole ]]
    cordon --rw "$OUTSIDE/file" "$PYTHON" -Sc "$empty" "$OUTSIDE/file" </dev/null
    [[ ! -s $OUTSIDE/file ]]
}

@test "one Ctrl-C reaches the command once, and ends the calling script, behind any links" {
    local count='trap "echo caught >>count" INT; echo started; sleep 600; sleep 0.3
        trap - INT; kill -INT $$'
    local chain
    for chain in "" "cgwrap --timeout 10m egressctl run" \
        "otelwrap --file $OUTSIDE/spans cgwrap --timeout 10m egressctl run"; do
        rm -f count
        # shellcheck disable=SC2086 # several words
        "$PYTHON" "$BATS_TEST_DIRNAME/helpers/terminal.py" bash -c '"$@"; touch went-on' - \
            $chain nswrap -p default llwrap scwrap sh -c "$count" <<<$'see started\nkey c\nexit -2'
        [[ $(<count) == caught && ! -e went-on ]]
    done
}

@test "a refusal names the link whose flags replaced the policy, or the order of the links" {
    printf '[syscalls]\ndeny = mkdir,mkdirat\n' >"$OUTSIDE/deny.ini"
    run -125 nswrap -p default -p "$OUTSIDE/deny.ini" llwrap scwrap --allow @debug true
    said "scwrap has a policy of its own"
    nswrap -p default -p "$OUTSIDE/deny.ini" --allow-syscall @debug llwrap scwrap true
    run -125 nswrap -p default llwrap --env CI scwrap true
    said "no path is granted; llwrap has a policy of its own"
    nswrap -p default --env CI llwrap scwrap true
    run -125 llwrap -p base -p workspace nswrap true
    said "the links go in this order"
    run -125 scwrap nswrap -p default llwrap true
    said "the links go in this order"
}

@test "cordon-sh adds the default to a policy that grants no path" {
    printf '[limits]\ntimeout = 1s\n' >"$OUTSIDE/time.ini"
    ln -s "$(command -v cordon)" "$OUTSIDE/cordon-sh"
    CORDON_POLICY=$OUTSIDE/time.ini run -124 "$OUTSIDE/cordon-sh" -c 'touch ran; sleep 600'
    [[ -e ran ]]
}

@test "behind a gate, cordon does not say that there is no network" {
    run -0 cordon --summary
    said "Network: none"
    run -0 egressctl run --allow a.test --upstream-proxy none cordon --summary
    said "what the egressctl in front allows"
    run -125 egressctl run --allow a.test --upstream-proxy none cordon --explain a.test:443
    said "ask egressctl check"
    run -0 egressctl run --allow a.test --upstream-proxy none cordon --trace --print true
    [[ $output != *--gate* ]]
}
