# For the tests of cgwrap. Load it after helpers/common.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

SHOW_LIMITS=$BATS_TEST_DIRNAME/helpers/show-limits
PENS=()
PEN_ENTRIES=()

# Makes a pen: cgroups of the test's own, which bound a runaway and hold only this test's runs.
# `penned COMMAND` runs in it. In v2 it is one delegated cgroup, $PEN, with a leaf to start from.
make_pen() {
    needs_limits
    local name=cgwrap-test-$BASHPID-$RANDOM controllers path
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
        PEN=/sys/fs/cgroup/$name
        mkdir "$PEN" "$PEN/leaf"
        PENS=("$PEN") PEN_ENTRIES=("$PEN/leaf/cgroup.procs")
        [[ ! -d /run/systemd/system ]] || setfattr -n user.delegate -v 1 "$PEN"
    else
        while IFS=: read -r _ controllers path; do
            [[ ,$controllers, =~ ,(memory|cpu|pids), ]] || continue
            path=/sys/fs/cgroup/$controllers${path%/}/$name
            mkdir "$path"
            PENS+=("$path") PEN_ENTRIES+=("$path/tasks")
        done </proc/self/cgroup
    fi
    for path in "${PENS[@]}"; do
        [[ ! -e $path/pids.max ]] || echo 600 >"$path/pids.max"
    done
    {
        echo '#!/bin/sh'
        printf 'echo 0 >%q || exit\n' "${PEN_ENTRIES[@]}"
        echo 'exec "$@"'
    } >"$BATS_TEST_TMPDIR/penned"
    chmod +x "$BATS_TEST_TMPDIR/penned"
    PATH=$PATH:$BATS_TEST_TMPDIR
}

runs_in_pen() {
    find "${PENS[@]}" -name 'cordon-*' -prune
}

pen_is_clean() {
    [[ -z $(runs_in_pen) ]]
}

members_of() {
    find "$@" -name cgroup.procs -exec cat {} +
}

pen_is_empty() {
    [[ -z $(members_of "${PENS[@]}") ]]
}

empty_and_remove_pen() {
    members_of "$1" | xargs -r kill -KILL
    find "$1" -depth -type d -exec rmdir {} +
} 2>/dev/null

remove_pen() {
    local pen
    for pen in "${PENS[@]}"; do eventually empty_and_remove_pen "$pen"; done
}

# A zombie counts as gone: whether it is reaped is up to this machine's init.
is_gone() {
    local stat
    ! { read -r stat <"/proc/$1/stat"; } 2>/dev/null || [[ ${stat##*) } == Z* ]]
}

# The last event of the file `events` makes this jq expression true.
last_event() {
    jq -es "last | .tool == \"cgwrap\" and .event == \"end\" and ($1)" events >/dev/null || {
        cat events >&2
        return 1
    }
}

# For `sh -c`: leaves a daemon that ignores SIGTERM, and waits until the file `daemon` has its pid.
# shellcheck disable=SC2016 # that shell expands it
DAEMON='(setsid sh -c "trap \"\" TERM; echo \$\$ >pid; mv pid daemon; exec sleep 300" &) \
    </dev/null >/dev/null 2>&1 3>&-; until [ -e daemon ]; do sleep 0.05; done'
