#!/usr/bin/env bats
# cgwrap: limits, the time limit, and the end of the whole tree.
# lab: 6.1 6.12
# shellcheck disable=SC2016,SC2154 # quoted scripts are for the wrapped shell; run sets $stderr

load helpers/common
load helpers/cgroup

setup() {
    common_setup
}

teardown() {
    common_teardown
    [[ ! -e daemon ]] || is_gone "$(<daemon)" || kill -KILL "$(<daemon)"
    remove_pen
}

# Writes 96 MiB to memory that it holds, and then ends.
HOG=(dd if=/dev/zero of=/dev/null bs=96M count=1 status=none)

# Runs a command to its time limit, for which the word SOON stands. If the command had not yet made
# the file `ready` by then, it tries again with a longer one. Sets $SOON, in seconds.
time_out() {
    local limits=(1 4 16 64)
    [[ -z ${CORDON_LAB:-} ]] || limits=(5 20 80)
    for SOON in "${limits[@]}"; do
        run -124 "${@/#SOON/$SOON}"
        [[ ! -e ready ]] || return 0
        rm -f daemon
    done
    false
}

# Starts cgwrap with these options on a daemon and a sleeper. Sets FRONT and KEEPER.
start_tree() {
    background "$@" sh -c 'echo $PPID >keeper; '"$DAEMON"'; touch ready; exec sleep 300'
    FRONT=$!
    eventually test -e ready
    KEEPER=$(<keeper)
}

@test "no-timeout leaves the policy's time limit to a later program" {
    run -124 cgwrap --timeout 1ms sleep 60
    run -0 cgwrap --timeout 1ms --no-timeout --best-effort=timeout sleep 0.1
    run -124 cgwrap --timeout 1ms --no-timeout cgwrap sleep 60
    run -125 cgwrap --timeout 1ms --no-timeout true
    said "cannot enforce 'timeout'"
}

@test "the command's streams and status pass through, and success prints nothing" {
    run -3 --separate-stderr cgwrap --timeout 1h sh -c 'cat; echo err >&2; exit 3' <<<in
    [[ $output == in && $stderr == err ]]
    run -143 cgwrap sh -c 'kill $$'
    [[ -z $output ]]
    run -127 cgwrap no-such-program
    run -126 cgwrap /etc/passwd
}

@test "the command gets the caller's descriptors and signal state, and nothing of cgwrap's" {
    make_pen
    local show=(env '--ignore-signal=CHLD,HUP' --block-signal=USR1)
    local status_lines=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    [[ $("${show[@]}" "${status_lines[@]}") == "$("${show[@]}" cgwrap "${status_lines[@]}")" ]]
    [[ $(ls /proc/self/fd) == "$(penned cgwrap --memory 1G --events events ls /proc/self/fd)" ]]
}

@test "a bad value or a missing command is refused" {
    local option
    for option in --memory=lots --memory=0 --cpus=0 --cpus=-1 --pids=0 --timeout=0 --timeout= \
        --kill-after=soon --file-size=1X --open-files=1.5 --memry=1G; do
        run -125 cgwrap "$option" touch ran
        said "cgwrap: "
    done
    [[ ! -e ran ]]
    run -125 cgwrap --timeout 1
}

@test "the time limit gives 124, and sends SIGTERM to the whole tree first" {
    time_out cgwrap --timeout SOON --kill-after 1m --events events sh -c \
        'sh -c "trap \"sleep 0.2; echo tidied; exit\" TERM; sleep 300 & : >ready; wait"; echo went on'
    said tidied
    said "time limit of $SOON s"
    never_said 'went on'
    last_event '.reason == "time-limit" and .status == 124 and .wall_ms >= '"$SOON"000
}

@test "what ignores SIGTERM is killed after --kill-after" {
    time_out cgwrap --timeout SOON --kill-after 100ms sh -c "trap '' TERM; $DAEMON; : >ready; sleep 300"
    is_gone "$(<daemon)"
}

@test "the time limit ends a stopped command" {
    run -124 cgwrap --timeout 1 --kill-after 1h sh -c 'kill -STOP $$'
}

# bats test_tags=kernel
@test "a daemon dies with the command, with no cgroup and with one" {
    sh -c "$DAEMON"
    run ! is_gone "$(<daemon)"
    kill -KILL "$(<daemon)"
    rm daemon
    cgwrap sh -c "$DAEMON"
    is_gone "$(<daemon)"
    make_pen
    rm daemon
    penned cgwrap --memory 1G sh -c "$DAEMON"
    is_gone "$(<daemon)"
    pen_is_clean
}

@test "a child that cgwrap inherited from a shell is not the command's, and lives" {
    sh -c 'sleep 300 3>&- & echo $! >daemon; exec cgwrap true' >/dev/null 2>&1
    run ! is_gone "$(<daemon)"
}

@test "signals reach the command once" {
    background cgwrap sh -c \
        'trap "echo usr1" USR1; trap "exit 9" TERM; touch ready; while :; do sleep 0.05; done' >log
    eventually test -e ready
    kill -USR1 $!
    eventually test -s log
    kill -TERM $!
    wait $! || [[ $? == 9 ]]
    [[ $(<log) == usr1 ]]
    # A second copy would arrive before the signal that another process then sends through cgwrap.
    run -0 setsid -w cgwrap sh -c 'trap "echo usr1" USR1; trap "exit 0" TERM
        kill -USR1 0; (kill -TERM $(ps -o sid= -p $$)); for i in $(seq 1200); do sleep 0.05; done; false'
    [[ $output == usr1 ]]
}

@test "SIGKILL to cgwrap kills the tree, with no cgroup" {
    start_tree cgwrap --events events
    kill -KILL "$FRONT"
    eventually is_gone "$KEEPER"
    is_gone "$(<daemon)"
    last_event '.reason == "failure"'
}

# bats test_tags=kernel
@test "SIGKILL to cgwrap's whole process group kills the tree and removes the cgroup" {
    make_pen
    start_tree setsid penned cgwrap --memory 1G --pids 50
    run ! pen_is_clean
    kill -KILL -- "-$FRONT"
    eventually is_gone "$KEEPER"
    is_gone "$(<daemon)"
    pen_is_clean
}

@test "SIGKILL to the keeper kills the tree and gives 125" {
    start_tree cgwrap 2>log
    kill -KILL "$KEEPER"
    wait "$FRONT" || echo $? >status
    [[ $(<status) == 125 && $(<log) == *keeper* ]]
    is_gone "$(<daemon)"
}

# bats test_tags=kernel
@test "what a kill of both processes leaves, the next run ends, sparing live runs and strangers" {
    make_pen
    background penned cgwrap --memory 1G --pids 50 sh -c 'touch live; exec sleep 300'
    local live=$!
    eventually test -e live
    mkdir "${PENS[0]}/cordon-of-somebody-else"
    local before
    before=$(runs_in_pen)
    start_tree penned cgwrap --memory 1G --pids 50
    kill -STOP "$FRONT" "$KEEPER"
    kill -KILL "$FRONT" "$KEEPER"
    eventually is_gone "$KEEPER"
    eventually is_gone "$FRONT"
    run ! is_gone "$(<daemon)"
    penned cgwrap --memory 1G --pids 50 true
    is_gone "$(<daemon)"
    [[ $(runs_in_pen) == "$before" ]]
    run ! is_gone "$live"
}

# bats test_tags=slow
@test "runs 16 at a time, a tenth of them killed at random moments, all work and leave nothing" {
    make_pen
    # The moments are up to 9 ms in.
    cat >one <<'END'
set -- "$1" cgwrap --memory 64M --cpus 1 --pids 20 sh -c 'setsid sleep 300 &'
case $1 in
*0) shift; timeout -s KILL "0.00$(($$ % 9 + 1))" "$@"; true ;;
*) shift; exec "$@" ;;
esac
END
    seq 1000 | penned xargs -P 16 -n 1 sh one >log 2>&1 3>&- ||
        echo "xargs: status $?" >>log
    run ! grep -v Killed log
    eventually pen_is_empty
    penned cgwrap --memory 64M --cpus 1 --pids 20 true
    pen_is_clean
}

# bats test_tags=kernel
@test "the limits reach the kernel, from flags and from a policy" {
    make_pen
    run -0 penned cgwrap --memory 64M --cpus 0.5 --pids 7 "$SHOW_LIMITS"
    [[ $output == '67108864 0 50000/100000 7' ]]
    printf '[limits]\nmemory = 1G\ncpus = 64\npids = 9\n' >policy.ini
    run -0 penned cgwrap -p policy.ini --pids 8 "$SHOW_LIMITS"
    [[ $output == '1073741824 0 6400000/100000 8' ]]
    pen_is_clean
}

# bats test_tags=kernel
@test "a memory hog ends at its limit with all its tree, while a process outside runs on" {
    make_pen
    background penned sleep 300
    penned cgwrap --memory 200M --events events "${HOG[@]}"
    last_event '.reason == "exit" and .peak_of == "tree" and .peak_memory > 96 * 1048576'
    run -137 penned cgwrap --memory 48M --events events sh -c "$DAEMON; ${HOG[*]}; sleep 300"
    said 'memory limit of 48 MiB'
    last_event '.reason == "out-of-memory" and .status == 137 and .peak_memory < 50 * 1048576'
    is_gone "$(<daemon)"
    run ! is_gone $!
}

# bats test_tags=kernel
@test "filling the page cache is not running out of memory" {
    make_pen
    [[ $(stat -fc %T .) != tmpfs ]] || skip 'this file system is memory'
    penned cgwrap --memory 24M dd if=/dev/zero of=big bs=1M count=48 oflag=dsync status=none
}

# bats test_tags=kernel
@test "a fork bomb stops at its limit and dies at the time limit, while a process outside runs on" {
    make_pen
    background penned sleep 300
    # At most 127 processes, which then stay.
    local bomb='alarm 120; unlink "born"; fork for 1 .. 7; open my $f, ">>", "born"; print $f "x";
        close $f; open $f, ">", "ready" if -s "born" >= 20; sleep'
    time_out penned cgwrap --pids 20 --timeout SOON --events events perl -e "$bomb"
    [[ $(wc -c <born) == 20 ]]
    last_event '.refused_forks > 0'
    pen_is_clean
    run ! is_gone $!
    penned cgwrap --pids 200 --events events perl -e 'fork for 1 .. 5; 1 while wait > 0'
    last_event '.refused_forks == 0'
}

@test "a tree that keeps forking is killed without a cgroup" {
    make_pen
    run -124 penned cgwrap --timeout 1 --kill-after 0 perl -e \
        '$SIG{TERM} = "IGNORE"; fork and sleep; fork; while (time < $^T + 60) { exit if fork }'
    never_said warning
    pen_is_empty
}

# bats test_tags=kernel
@test "a busy command is throttled to its share of a processor" {
    make_pen
    run -124 penned cgwrap --cpus 0.1 --timeout 2 --events events sh -c 'while :; do :; done'
    last_event '.cpu_us > 0 and .cpu_us / 1000 < .wall_ms * 0.2'
}

# bats test_tags=kernel
@test "the last event tells an exit from a signal, and counts orphans' time" {
    run -137 cgwrap --events events sh -c 'exit 137'
    last_event '.reason == "exit" and .status == 137 and .peak_of == "process"'
    run -137 cgwrap --events events sh -c 'kill -KILL $$'
    last_event '.reason == "signal" and .signal == 9'
    cgwrap --events events sh -c "(${HOG[*]} 4>&1 &) | cat"
    last_event '.peak_memory > 96 * 1048576 and .cpu_us > 0 and .cpu_us == .user_us + .system_us'
}

@test "--file-size and --open-files hold, and cannot be raised by an ordinary process" {
    cgwrap --file-size 8K dd if=/dev/zero of=file bs=4K count=2 status=none
    run -153 cgwrap --file-size 8K dd if=/dev/zero of=file bs=4K count=3 status=none
    [[ $(stat -c %s file) == 8192 ]]
    run -0 cgwrap --open-files 20 cgwrap --open-files 30 sh -c 'ulimit -Sn; ulimit -Hn'
    [[ $output == $'20\n20' ]]
}

# bats test_tags=kernel
@test "a run inside a run stays inside it, and may ask for more without getting it" {
    make_pen
    run -0 penned cgwrap --cpus 1 cgwrap --cpus 2 --pids 9 cat /proc/self/cgroup
    [[ $output == */cordon-*/cordon-* ]]
    run -137 penned cgwrap --memory 48M --events events cgwrap --memory 1G "${HOG[@]}"
    last_event '.reason == "out-of-memory"'
    run -5 penned cgwrap --memory 1G sh -c "cgwrap --memory 48M ${HOG[*]} || exit 5"
    pen_is_clean
}

# bats test_tags=kernel
@test "nswrap gets to tidy the workspace after a time limit and after running out of memory" {
    needs nswrap git
    make_pen
    git init -q
    local plant='trap "" TERM; echo planted >.mcp.json'
    time_out cordon --timeout SOON --kill-after 0 -- sh -c "$plant; : >ready; sleep 300"
    said 'set aside'
    [[ ! -e .mcp.json ]]
    run -137 penned cordon --memory 48M -- sh -c "$plant; ${HOG[*]}; sleep 300"
    said 'set aside'
    [[ ! -e .mcp.json ]]
}

# bats test_tags=kernel
@test "a limit that cannot be set is a refusal, or with --best-effort one warning" {
    needs_root "hide the cgroups"
    local hidden=(unshare -m sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"' -)
    run -125 "${hidden[@]}" cgwrap --memory 1G --events events touch ran
    said 'cannot limit memory'
    last_event '.reason == "failure"'
    run -125 "${hidden[@]}" cgwrap --memory 1G --pids 9 --best-effort=memory touch ran
    said '--best-effort=pids'
    [[ ! -e ran ]]
    run -0 "${hidden[@]}" cgwrap --memory 1G --best-effort touch ran
    [[ ${#lines[@]} == 1 && $output == *warning* && -e ran ]]
    run -124 "${hidden[@]}" cgwrap --timeout 0.1 sleep 300
}

@test "the doctor's trial gives the same answer to a caller that ignores SIGCHLD" {
    make_pen
    run -0 penned env --ignore-signal=CHLD "$CORDON_BUILD/helpers/describe-limits"
    said 'memory, cpus, pids (cgroup'
}

# bats test_tags=kernel
@test "whichever system call of the set-up fails, the command never runs without its limits" {
    make_pen
    cat >each <<'END'
for process in 1 2 3; do
    call=0 status=0
    until [ $status = 99 ]; do
        call=$((call + 1))
        helpers/fail-call $process $call ./cgwrap --memory 64M --cpus 4 --pids 7 --file-size 1M \
            --open-files 20 /bin/sh -c 'ulimit -f; ulimit -n; . "$0"' "$1" 2>/dev/null
        status=$?
        echo "process $process: $status"
    done
done
END
    (cd "$CORDON_BUILD" && penned sh "$WORK/each" "$SHOW_LIMITS") >log
    run ! grep -vxE 'process .*|2048|20|67108864 0 400000/100000 7' log
    grep -qx '67108864 0 400000/100000 7' log
    [[ $(grep ': 125' log | sort -u | wc -l) == 3 ]]
    penned cgwrap --memory 64M --cpus 4 --pids 7 true
    pen_is_clean
}

@test "Ctrl-C, Ctrl-Z, resizing and an interactive shell work on a terminal" {
    needs python3
    python3 "$BATS_TEST_DIRNAME/helpers/cgwrap-terminal.py" cgwrap --timeout 1h
}

@test "the manual's examples work" {
    make_pen
    man_examples cgwrap.1 >examples
    run -0 penned sh -e examples
    said '"reason": "out-of-memory"'
    said 'status 124'
}
