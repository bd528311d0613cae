#!/usr/bin/env bats
# Snapshots and the pool with real VMs: QEMU, or Firecracker in the lab and from fcboot-kvm.bats.
# CORDON_CLONES is how many clones run at once; the full size is 50.
# lab: 6.12
# before-lab: vm/files
# shellcheck disable=SC2016,SC2030,SC2031 # the guest's shell expands these; each test has its own
# bats file_tags=slow,kernel

load helpers/common
load vm/common
load vm/snapshot

setup_file() {
    find_machine
    [[ ! $OBSTACLE ]] || return 0
    cd "$BATS_FILE_TMPDIR" || return
    mkdir project
    echo marker-of-the-workspace >project/file
    fcsnap create "$SNAP" "${MACHINE[@]}" --workspace project --env SECRET=marker-of-a-variable \
        --env KEPT=marker-that-was-stored -- sh -ec '
        read -r line <file && [ "$line" -a "$SECRET" ]
        echo "$KEPT" >/opt/installed
        rm /etc/debian_version' </dev/null
}

setup() { snapshot_setup; }
teardown() { common_teardown; }

@test "a clone has the set-up's files, the host's time, and a workspace whose changes come back" {
    echo first >notes
    local began=$EPOCHSECONDS
    run -0 fcboot --snapshot "$SNAP" --mode apply --events "$EVENTS" --env NEW=yes -- sh -ec '
        date +%s
        read -r line </opt/installed && echo "$line,$NEW,$SECRET,$KEPT"
        [ ! -e /etc/debian_version ] && [ ! -e "$0/file" ]
        echo second >>notes' "$BATS_FILE_TMPDIR/project"
    ((lines[0] >= began - 1 && lines[0] <= EPOCHSECONDS + 1))
    [[ ${lines[1]} == marker-that-was-stored,yes,, && $(<notes) == $'first\nsecond' ]]
    [[ $(starts) == restore ]]
    eventually no_vmm_is_left
}

@test "the snapshot is sparse, and holds neither the set-up's variables nor its workspace" {
    (($(du -sm "$SNAP" | cut -f 1) < 150))
    [[ $(tar -C "$SNAP" -cS . | grep -aoE 'marker-(of|that)-[a-z-]*' | sort -u) == marker-that-was-stored ]]
}

@test "clones differ in random bytes and boot id, see none of each other's writes, and change no file" {
    local count=${CORDON_CLONES:-2} n before
    before=$(stat -c '%n %s %z' "$SNAP"/*)
    mkfifo gate
    exec 4<>gate
    for ((n = 0; n < count; n++)); do
        # Each looks only when all have written.
        fcboot --snapshot "$SNAP" -- sh -ec '
            echo "$0" >>/opt/installed && echo "$0" >>/dev/shm/own && : >"/opt/$0"
            echo "random $(od -An -N16 -tx8 /dev/urandom)"
            read -r id </proc/sys/kernel/random/boot_id && echo "boot $id"
            read -r _ || true
            echo /opt/* $(cat /opt/installed /dev/shm/own)' "$n" <gate >"out$n" 3>&- 4>&- &
        BACKGROUND+=($!)
        eventually grep -qs '^boot' "out$n"
    done
    exec 4>&-
    for ((n = 0; n < count; n++)); do
        wait "${BACKGROUND[n]}"
        [[ $(tail -n 1 "out$n") == "/opt/$n /opt/installed marker-that-was-stored $n $n" ]]
    done
    [[ $(grep -hE '^random( +[0-9a-f]{16}){2}$' out* | sort -u | wc -l) == "$count" ]]
    [[ $(grep -hE '^boot [0-9a-f-]{36}$' out* | sort -u | wc -l) == "$count" ]]
    [[ $(stat -c '%n %s %z' "$SNAP"/*) == "$before" ]]
}

@test "a clone's VMM is confined, maps the memory privately, and dies with fcboot" {
    background fcboot --snapshot "$SNAP" -- sh -c 'echo up; exec sleep 600' >out
    eventually test -s out
    local vmm
    vmm=$(vmm_of $!)
    grep -qE " rw-p .* $SNAP/memory$" "/proc/$vmm/maps"
    [[ $(grep -cE '^(CapEff:.0+|NoNewPrivs:.1|Seccomp:.2)$' "/proc/$vmm/status") == 3 ]]
    [[ -w $SNAP/memory && -e /proc/$vmm/root$SNAP/memory && ! -w /proc/$vmm/root$SNAP/memory ]]
    [[ ! -e /proc/$vmm/root$SNAP/manifest ]]
    [[ $(readlink "/proc/$vmm/ns/net") != "$(readlink /proc/self/ns/net)" ]]
    run ! no_vmm_is_left
    kill -KILL $!
    eventually no_vmm_is_left
}

@test "a pool's clone serves once, a caller's own network applies, and a kill ends only the idle" {
    start_pool 1
    local caller=(fcboot --pool "$POOL" --events "$EVENTS")
    run -3 "${caller[@]}" -- sh -c 'echo used >/opt/installed; exit 3'
    eventually pool_has 1
    # The gate answers by itself, so nothing leaves the namespace.
    run -2 egressctl run --allow a.test -- "${caller[@]}" -- getent ahostsv4 a.test b.test
    said "STREAM a.test"
    never_said "STREAM b.test"

    eventually pool_has 1
    mkfifo gate
    exec 4<>gate
    "${caller[@]}" -- sh -c 'cat /opt/installed; read -r _; echo on' <gate >out 3>&- 4>&- &
    local busy=$!
    BACKGROUND+=("$busy")
    eventually test -s out
    eventually pool_has 1
    kill -KILL "$POOL_PID"
    exec 4>&-
    wait "$busy"
    [[ $(<out) == $'marker-that-was-stored\non' && $(starts) == "pool pool pool" ]]
    eventually no_vmm_is_left
}

@test "a caller's limits bind the clone that it takes from a pool" {
    start_pool 1
    local caller=(fcboot --pool "$POOL" --events "$EVENTS") vmm
    local fill='head -c 60M /dev/zero | tr "\\0" x >/dev/shm/fill; echo filled'
    run -0 cgwrap --memory 1G "${caller[@]}" -- sh -c "$fill"
    said filled
    eventually pool_has 1
    run -137 cgwrap --memory 30M "${caller[@]}" -- sh -c "$fill"
    never_said filled

    eventually pool_has 1
    vmm=$(vmm_of "$(pgrep -n -P "$POOL_PID")")
    background cgwrap --pids 500 --cpus 0.9 --open-files 300 "${caller[@]}" -- \
        sh -c 'echo up; exec sleep 600' >out
    eventually test -s out
    # The VMM's own cgroup is within the run's, as after a restore.
    local run thread
    run=$(grep -m 1 -oE 'cordon-[0-9a-f]+' "/proc/$(pgrep -nf "^fcboot --pool $POOL")/cgroup")
    for thread in "/proc/$vmm/task/"*; do
        grep -q "$run" "$thread/cgroup"
    done
    grep -qE '^Max open files +300 +300' "/proc/$vmm/limits"
    [[ $(starts) == "pool pool pool" ]]
    kill -KILL $!
    eventually gone "$vmm"
}
