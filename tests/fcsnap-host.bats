#!/usr/bin/env bats
# What fcsnap does alike for both VMMs: refusals, moves, kills, and the pool's bookkeeping.
# CORDON_KILLS is at how many moments each party is killed.
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets $stderr
# bats file_tags=slow

load helpers/common
load vm/common
load vm/snapshot

setup_file() {
    find_machine
    [[ ! $OBSTACLE ]] || return 0
    fcsnap create "$SNAP" "${MACHINE[@]}" --disk 32M --env TOKEN=s3cret -- \
        sh -c 'echo one >/opt/one; rm /etc/debian_version' </dev/null
}

setup() { snapshot_setup; }
teardown() { common_teardown; }

copy() {
    rm -rf "$1"
    cp -a "$SNAP" "$1"
}

# forge SED-SCRIPT: a copy in ./forged, with its manifest edited and summed again.
forge() {
    needs xxhsum
    copy forged
    sed -e '$d' -e "$1" "$SNAP/manifest" >body
    { cat body && echo "sum $(xxhsum -H2 <body | cut -d ' ' -f 1)"; } >forged/manifest
}

# refused SNAP TEXT [OPTION]...: by verify and by fcboot.
refused() {
    run -1 fcsnap verify "$1" "${@:3}"
    said "$2"
    run -125 fcboot --snapshot "$1" "${@:3}" -- true
    said "$2"
    said "the snapshot $PWD/$1: "
}

@test "info shows the machine and how to remake it, without the value of any variable" {
    run -0 fcsnap info "$SNAP"
    said "ram          192M"
    said "fcsnap create $SNAP --vmm $VMM"
    said "--env TOKEN -- sh -c 'echo one"
    never_said s3cret
    needs jq
    fcsnap info --json "$SNAP" | jq -e '.version == 1 and .ram == 192 * 1048576 and .network'
}

@test "info prints a manifest's control characters as text" {
    forge 's/^cpu .*/cpu %1b[2J%0a/'
    run -0 fcsnap info forged
    said '\x1b[2J\x0a'
}

@test "a damaged, cut, missing or linked file is refused by name" {
    local file
    for file in memory state disk layer; do
        copy bad
        printf 'damage' | dd of="bad/$file" bs=1 seek=5000 conv=notrunc status=none
        refused bad "its file '$file' has other contents"
        said "remake it with: "
    done
    said "-- sh -c 'echo one"
    copy bad
    truncate -s 1M bad/memory
    refused bad "'memory' has 1048576 bytes"
    said "fcsnap create $PWD/bad --from $PWD/bad"
    ln -sf "$SNAP/disk" bad/disk
    refused bad "'disk' cannot be opened"
    sed -i 's/^vcpus 1/vcpus 2/' bad/manifest
    refused bad "its manifest is damaged"
    rm bad/manifest
    refused bad "fcsnap create makes one"
}

@test "verify finds damage that keeps a file's size and time" {
    copy bad
    fcsnap verify bad
    printf 'damage' | dd of=bad/memory bs=1 seek=5000 conv=notrunc status=none
    touch -r "$SNAP/memory" bad/memory
    run -1 fcsnap verify bad
}

@test "a snapshot from another format, VMM version or CPU is refused by name" {
    forge ''
    fcsnap verify forged
    forge '1s/1$/2/'
    refused forged "has version 2, and this cordon reads 1"
    forge 's/^vmm-version .*/vmm-version 0.9/; s/^file-program [0-9]*/file-program 1/'
    refused forged "another VMM version: 0.9, not"
    forge 's/^cpu .*/cpu Z80/'
    refused forged "another CPU: Z80, not"
    said "remake it with: fcsnap create $PWD/forged --from $PWD/forged"
    forge 's/^cpu-bits .*/cpu-bits 0/'
    fcsnap verify forged
    forge 's/^cpu-bits .*/cpu-bits 0/; s/^cpu-flags .*/& avx1024/'
    refused forged "CPU features that this host lacks: avx1024"
}

@test "options that disagree with a snapshot are refused, and those that agree are not" {
    copy snap
    fcsnap verify snap "${MACHINE[@]}"
    refused snap "made with --ram 192M" --ram 1G
    said "--from $PWD/snap --ram 1G"
    refused snap "another guest kernel" --kernel "$FILES/6.1"
    refused snap "another VMM" --vmm "$([[ $VMM == qemu ]] && echo firecracker || echo qemu)"
    head -c 4096 "$FILES/root.ext4" >other.ext4
    truncate -r "$FILES/root.ext4" other.ext4
    refused snap "another root image" --rootfs other.ext4
}

@test "a copy works in another directory, with its root image beside it, and stays out of the workspace" {
    forge 's|^\(file-rootfs [^/]*\).*|\1/gone/root.ext4|'
    refused forged "its root image /gone/root.ext4 is gone"
    mkdir 'new, place'
    cp -r forged 'new, place/snap'
    ln -s "$FILES/root.ext4" 'new, place/'
    run -0 fcboot --snapshot 'new, place/snap' --workspace 'new, place' -- sh -c 'cat /opt/one; ls'
    [[ $output == $'one\nroot.ext4' ]]
}

@test "--from adds to a snapshot in its place, and a --warm server runs in clones with boot ids of their own" {
    copy snap
    SNAP=$PWD/snap start_pool 1
    fcsnap create snap --from snap --warm 'cat /proc/sys/kernel/random/boot_id >/opt/id
        mkfifo /opt/ask; (echo served >/opt/ask) >/dev/null 2>&1 &' -- \
        sh -c 'cat /opt/one /opt/one >/opt/two' </dev/null
    local script='cat /opt/two /opt/ask /opt/id /proc/sys/kernel/random/boot_id; ! test -e /etc/debian_version'
    fcboot --pool "$POOL" --events "$EVENTS" -- sh -c "$script" >first
    # The pool drops the clone of the old snapshot, and goes on with the new.
    eventually awk '/"ready":1/ { n++ } END { exit n < 2 }' "$POOL.events"
    fcboot --pool "$POOL" --events "$EVENTS" -- sh -c "$script" >second
    [[ $(head -n 3 first | paste -sd ' ') == "one one served" && $(starts) == "restore pool" ]]
    [[ $(head -n 4 first) == "$(head -n 4 second)" ]]
    [[ $(tail -qn 2 first second | sort -u | wc -l) == 3 ]]
    [[ $(ls -A) == $'first\nsecond\nsnap' ]]
}

@test "a failed set-up gives its status and leaves nothing" {
    run -7 fcsnap create new "${MACHINE[@]}" --events "$EVENTS" -- sh -c 'exit 7'
    ended_with "$EVENTS" exit 7
    [[ ! $(ls -A) ]]
}

@test "create replaces nothing but a snapshot, and bad usage is named" {
    mkdir kept
    echo mine | tee kept/memory >file
    run -125 fcsnap create kept "${MACHINE[@]}"
    said "it holds memory, so it is no snapshot"
    run -125 fcsnap create file "${MACHINE[@]}"
    [[ $(cat kept/memory file) == $'mine\nmine' ]]
    run -125 fcsnap create missing/snap "${MACHINE[@]}"
    said "cannot write missing/snap"
    run -125 fcsnap create "${MACHINE[@]}" -- true
    said "usage: fcsnap create OUT"
    run -125 fcsnap create new "${MACHINE[@]}" --env A=b --warm true
    said "--env has no effect without a command"
    run -125 fcsnap pool "$SNAP"
    said --listen
    run -125 fcsnap pool "$SNAP" --listen "$POOL" --workspace .
    said "give it to fcboot"
    run -125 fcsnap verfy
    said "did you mean 'verify'"
}

@test "the time limit ends a clone's command, and cordon takes the snapshot from a policy" {
    printf '%s\n' '[vm]' "snapshot = $SNAP" >vm.ini
    run -0 cordon -p vm.ini -- cat /opt/one
    run -124 fcboot -p vm.ini --timeout 1s -- sleep 600
    eventually no_vmm_is_left
}

@test "an empty pool, a gate that may freeze, and no pool at all fall back to a restore" {
    start_pool 1
    local caller=(fcboot --pool "$POOL" --events "$EVENTS") keeper
    egressctl run --allow a.test --on-violation freeze -- "${caller[@]}" -- true
    run -125 fcsnap pool "$SNAP" --listen "$POOL"
    said "in use"
    # With a file in the place of its directory, the pool cannot replace the clone that dies.
    keeper=$(pgrep -P "$POOL_PID")
    mv "$XDG_RUNTIME_DIR/cordon/vm" "$OUTSIDE/"
    touch "$XDG_RUNTIME_DIR/cordon/vm"
    kill -KILL "$keeper"
    eventually pool_has 0
    XDG_RUNTIME_DIR=$OUTSIDE "${caller[@]}" -- true
    rm "$XDG_RUNTIME_DIR/cordon/vm"
    eventually pool_has 1

    kill "$POOL_PID"
    wait "$POOL_PID"
    [[ ! -e $POOL ]]
    run -125 "${caller[@]}" -- true
    said "fcsnap pool starts a pool"
    "${caller[@]}" --snapshot "$SNAP" -- true
    [[ $(starts) == "restore restore restore" ]]
    eventually no_vmm_is_left
}

@test "only its owner can use a pool, whatever the socket's mode" {
    start_pool 1
    [[ $(stat -c %a "$POOL") == 600 ]]
    chmod 666 "$POOL"
    local greeting='import os, socket, sys
os.chdir(sys.argv[1]); os.chmod(".", 0o755); os.setuid(int(sys.argv[2]))
line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
line.connect("pool")
print(line.recv(13).decode())'
    [[ $(python3 -c "$greeting" "${POOL%/*}" 0) == "cordon pool 1" ]]
    run -0 python3 -c "$greeting" "${POOL%/*}" 65534
    [[ ! $output ]]
    copy other
    run -125 fcboot --pool "$POOL" --snapshot other -- true
    said "serves $SNAP, not $PWD/other"
}

@test "a pool tells systemd when it is full, as the unit in examples expects" {
    local words
    mkdir "$HOME/snapshots" "$XDG_RUNTIME_DIR"
    ln -s "$SNAP" "$HOME/snapshots/py.snap"
    read -ra words < <(sed -n "s|%h|$HOME|; s|%t|$XDG_RUNTIME_DIR|; s|%i|py|g; s/^ExecStart=//p" \
        "$SOURCE_TREE/examples/snapshot/fcsnap-pool@.service")
    run -0 python3 -c 'import os, socket, subprocess, sys
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind("notify")
manager.settimeout(120)
pool = subprocess.Popen(sys.argv[1:], env=dict(os.environ, NOTIFY_SOCKET="notify"))
try:
    print(manager.recv(99).decode())
finally:
    pool.terminate()
sys.exit(pool.wait())' "${words[@]}" --size 2 --events "$POOL.events"
    [[ $output == READY=1 ]]
    grep -q '"ready":2' "$POOL.events"
    eventually no_vmm_is_left
}

@test "SIGKILL to a pooled VM's caller, keeper or VMM leaves no VMM, and the pool goes on" {
    start_pool 1
    local party keeper caller
    for party in caller keeper vmm; do
        keeper=$(pgrep -n -P "$POOL_PID")
        # shellcheck disable=SC2034 # read as ${!party}
        local vmm && vmm=$(vmm_of "$keeper")
        background fcboot --pool "$POOL" -- sh -c 'echo up; exec sleep 600' >"$party"
        caller=$!
        eventually test -s "$party"
        kill -KILL "${!party}"
        finished "$caller"
        [[ $party == caller || $status == 125 ]]
        eventually gone "$vmm" "$keeper"
        eventually pool_has 1
    done
}

# kill_at_moments MILLISECONDS COMMAND...: kills it, and then its VMM, at moments spread over that time.
# The moments only vary the test: what is asserted holds at any.
kill_at_moments() {
    local span=$1 moments=${CORDON_KILLS:-1} moment party pid
    shift
    for ((moment = 0; moment < moments; moment++)); do
        for party in parent vmm; do
            background "$@" </dev/null
            pid=$!
            sleep "$(((moment * span + RANDOM % span) / moments))e-3"
            [[ $party == parent ]] || kill -KILL "$(vmm_of "$pid")" 2>/dev/null || true
            # Whatever outlives its VMM has had the chance to publish what it should not.
            if [[ $party == vmm && $2 == create ]]; then wait "$pid" || true; fi
            kill -KILL "$pid" 2>/dev/null || true
            finished "$pid"
            eventually no_vmm_is_left
            [[ ! -e new ]] || fcsnap verify new
        done
    done
}

@test "SIGKILL at any moment of a create, a restore or a pool's start leaves no VMM and no half snapshot" {
    local began=${EPOCHREALTIME/./} restore
    fcboot --snapshot "$SNAP" -- true
    restore=$(((${EPOCHREALTIME/./} - began) / 1000))
    kill_at_moments "$restore" fcboot --snapshot "$SNAP" --workspace . -- true
    kill_at_moments $((2 * restore)) fcsnap pool "$SNAP" --size 2 --listen "$POOL"
    kill_at_moments $((10 * restore)) fcsnap create new "${MACHINE[@]}" -- true
}

@test "SIGKILL to the VMM that is about to be saved fails the create, and keeps the old snapshot" {
    copy snap
    background fcsnap create snap --from snap --warm 'echo warm; exec sleep 600' 2>"$OUTSIDE/out"
    eventually grep -q warm "$OUTSIDE/out"
    kill -KILL "$(vmm_of $!)"
    finished $!
    [[ $status == 125 && $(ls -A) == snap ]]
    cmp snap/manifest "$SNAP/manifest"
    eventually no_vmm_is_left
}

@test "the manual's examples work" {
    IMAGE=$FILES/root.ext4 KERNEL=$FILES/6.12 run -0 bash -ec "$(man_examples fcsnap.1)
        wait"
    said $'installed\nLinux\nstate: good'
    eventually no_vmm_is_left
}
