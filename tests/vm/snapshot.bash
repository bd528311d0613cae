# What the tests of snapshots share. Load helpers/common and vm/common first.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

# For setup_file. Sets $OBSTACLE if no VM can run.
find_machine() {
    export OBSTACLE SNAP=$BATS_FILE_TMPDIR/snap
    if ((EUID != 0)); then
        OBSTACLE="only root can count on a cgroup"
    elif ! limits_must_work; then
        OBSTACLE="this host's cgroups are read-only, or lack a controller"
    else
        find_guest fcsnap
        choose_machine
    fi
}

choose_machine() {
    MACHINE=(--vmm "$VMM" --rootfs "$FILES/root.ext4" --kernel "$FILES/6.12" --ram 192M)
}

# Each VMM, and the chain above it, has its working directory in the test's runtime directory.
snapshot_setup() {
    [[ ! $OBSTACLE ]] || skip "$OBSTACLE"
    common_setup
    choose_machine
    export XDG_RUNTIME_DIR=$BATS_TEST_TMPDIR/runtime
    POOL=$BATS_TEST_TMPDIR/pool
    EVENTS=$BATS_TEST_TMPDIR/events
}

no_vmm_is_left() {
    [[ ! $(find /proc/[0-9]*/cwd -maxdepth 0 -lname "$XDG_RUNTIME_DIR/*" 2>/dev/null) ]]
}

# start_pool SIZE: its pid is $POOL_PID.
start_pool() {
    rm -f "$POOL.events"
    background fcsnap pool "$SNAP" --size "$1" --listen "$POOL" --events "$POOL.events"
    POOL_PID=$!
    eventually pool_has "$1"
}

pool_has() {
    [[ -s $POOL.events && $(tail -n 1 "$POOL.events") == *"\"ready\":$1,"* ]]
}

# How the machines in $EVENTS started, on one line.
starts() {
    sed -n 's/.*"event":"boot".*"start":"\([a-z]*\)".*/\1/p' "$EVENTS" | paste -sd ' '
}
