#!/usr/bin/env bats
# fcboot with real VMs: QEMU, or Firecracker in the lab and from fcboot-kvm.bats.
# A boot takes seconds under emulation, so one boot answers many questions.
# lab: 6.12
# before-lab: vm/files
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets $stderr
# bats file_tags=slow

load helpers/common
load vm/common

setup_file() {
    find_guest
    [[ ! $OBSTACLE ]] || return 0
    [[ $VMM == qemu ]] || echo "# $(firecracker --version | head -n 1)" >&3
    run_project
}

# Only root is sure to have a cgroup for the VMM.
choose_options() {
    VM=(fcboot --vmm "$VMM" --rootfs "$FILES/root.ext4" --kernel "$FILES/6.12" --ram 256M)
    limits_must_work || VM+=(--best-effort)
}

setup() {
    [[ ! $OBSTACLE ]] || skip "$OBSTACLE"
    common_setup
    choose_options
    PROJECT=$BATS_FILE_TMPDIR/project
}

teardown() {
    common_teardown
    [[ ! ${PUBLIC-} ]] || rm -r "$PUBLIC"
}

# Whether the pipe on the standard input would make its writer wait.
stdin_is_full() {
    /usr/bin/python3 -Sc 'import os, select
raise SystemExit(any(select.select([], [os.open("/dev/stdin", os.O_WRONLY)], [], 0)))'
}

# The boot that the first group of tests examines.
run_project() {
    cd "$BATS_FILE_TMPDIR" || return
    cp -r "$BATS_TEST_DIRNAME/vm/project" project
    mkdir data runtime
    echo dataset >data/set
    echo outside >not-shared
    echo "token=$RANDOM-hidden-marker" >project/secret
    echo "token=$RANDOM-shown-marker" >project/shown
    echo obsolete >project/obsolete
    echo one >project/first
    ln project/first project/second
    truncate -s 1G project/holes
    echo middle >>project/holes
    truncate -s 2G project/holes
    stat -c '%s %y' "$FILES/root.ext4" >image-before
    choose_options
    date +%s >began
    local status=0
    XDG_RUNTIME_DIR=$PWD/runtime PASSED=yes WITHHELD=yes "${VM[@]}" --vcpus 2 --disk 16M --workspace project \
        --hide project/secret --ro data --env PASSED --env 'SET=a b' --mode apply \
        --changes changes.tar --events events -- sh examine.sh </dev/null >out 2>err || status=$?
    date +%s >ended
    echo "$status" >status
}

# Prints what examine.sh found under a name.
fact() {
    sed -n "s/^$1: //p" "$BATS_FILE_TMPDIR/out"
}

# bats test_tags=kernel
@test "a C project compiles and passes its test in the VM" {
    cd "$BATS_FILE_TMPDIR"
    cat out err
    [[ $(<status) == 0 && $(fact make) == "6 * 7 = 42" ]]
}

# bats test_tags=kernel
@test "Python's unittest runs in the VM, with threads, a semaphore and a loopback server" {
    [[ $(fact unittest) == OK ]]
}

# bats test_tags=kernel
# bats test_tags=kernel
@test "the guest is offered no virtualization of its own" {
    [[ $(fact nesting) == sse2 || $(fact nesting) == "started at EL1" ]]
}

@test "the command has a kernel of its own, and the processors and memory asked for" {
    [[ $(fact kernel) =~ ^6\.12\..*(cloud|cordon) && $(fact processors) == 2 ]]
    grep -qaF "Linux version $(fact kernel) " -R "$FILES/6.12"
    [[ $(fact boot_id) == ?* && $(fact boot_id) != "$(</proc/sys/kernel/random/boot_id)" ]]
    (($(fact memory_kb) > 150000 && $(fact memory_kb) < 262144))
}

# bats test_tags=kernel
@test "the guest's clock is the host's" {
    cd "$BATS_FILE_TMPDIR"
    (($(fact time) >= $(<began) && $(fact time) <= $(<ended)))
}

# bats test_tags=kernel
@test "the command starts in the workspace, at its path outside, and sees nothing beside it" {
    [[ $(fact directory) == "$PROJECT" && $(fact beside) == "data project" ]]
}

# bats test_tags=kernel
@test "a hidden file is not in the VM, not even on its disk" {
    [[ $(fact shown) == 1 && $(fact hidden) == 0 && $(fact secret) == absent ]]
    grep -q hidden-marker "$PROJECT/secret"
}

# bats test_tags=kernel
@test "--ro brings a directory that can be read and not written" {
    [[ $(fact data) == dataset && $(fact data_write) == *"Read-only file system" ]]
}

# bats test_tags=kernel
@test "only the variables that are named reach the command" {
    [[ $(fact variables) == "PASSED=yes SET=a b WITHHELD= HOME=/root" ]]
}

# bats test_tags=kernel
@test "there is no network device but the loopback" {
    [[ $(fact devices) == lo ]]
}

# bats test_tags=kernel
@test "the root can be written, and the image cannot, even by the guest's root" {
    [[ $(fact root_write) == written && $(fact image_write) == refused ]]
    [[ $(stat -c '%s %y' "$FILES/root.ext4") == "$(<"$BATS_FILE_TMPDIR/image-before")" ]]
}

# bats test_tags=kernel
@test "apply brings back what changed, and --changes saves just that" {
    [[ -x $PROJECT/answer && ! -e $PROJECT/obsolete ]]
    run -0 tar -tf "$BATS_FILE_TMPDIR/changes.tar"
    said answer
    said .wh.obsolete
    never_said Makefile
}

# bats test_tags=kernel
@test "hard links and holes go into the VM, and come back from it" {
    [[ $(fact names) == 2 && $(fact holes) == "$((2 << 30)) middle" ]]
    cd "$PROJECT"
    [[ first -ef second && first -ef third && $(<second) == $'one\ntwo' ]]
    [[ $(stat -c %s holes) == $(((2 << 30) + 4)) && $(tail -c 4 holes) == end ]]
    [[ $(tail -c +$(((1 << 30) + 1)) holes | head -c 6) == middle ]]
    (($(du -k holes | cut -f1) < 1024))
}

# bats test_tags=kernel
@test "a daemon that holds stdout open does not hold the run up, and success prints nothing" {
    [[ $(fact daemon) == started ]]
    run -1 grep -v '^fcboot: warning: .*best-effort' "$BATS_FILE_TMPDIR/err"
}

# bats test_tags=kernel
@test "the events name the VMM and the ending, and nothing is left in the state directory" {
    cd "$BATS_FILE_TMPDIR"
    grep -q "\"event\":\"boot\",\"vmm\":\"$VMM\"" events
    ended_with events exit 0
    [[ -d runtime/cordon/vm && -z $(ls -A runtime/cordon/vm) ]]
}

# bats test_tags=kernel
@test "100 MB go in, 10 MB reach a reader that waits, and stderr and the status stay apart" {
    head -c 100000000 /dev/urandom >input
    {
        "${VM[@]}" -- sh -c 'head -c 10000000 >/big; md5sum >&2; cat /big; exit 3' \
            < <(cat input) 2>errors || echo "$?" >status
    } | {
        until stdin_is_full || [[ -e status ]]; do sleep 0.2; done
        cat >output
    }
    [[ $(<status) == 3 ]]
    head -c 10000000 input | cmp - output
    grep -qx "$(tail -c +10000001 input | md5sum)" errors
}

# bats test_tags=kernel
@test "true ends while stdin is held open, on Linux 6.1, from a long and littered state directory" {
    export XDG_RUNTIME_DIR
    XDG_RUNTIME_DIR=$OUTSIDE/$(printf '%0200d' 0)
    local old=$XDG_RUNTIME_DIR/cordon/vm/run-before
    mkdir -p "$old"
    (cd "$old" && /usr/bin/python3 -Sc 'import _socket as s
for name in "vsock", "vsock_1": s.socket(s.AF_UNIX).bind(name)')
    mkfifo held
    run -0 "${VM[@]}" --kernel "$FILES/6.1" -- true 0<>held
    [[ -z $(ls -A "${old%/*}") ]]
}

@test "yes piped into head ends by SIGPIPE, for a user who owns the workspace and stdout" {
    echo text >file
    local script='{ id -un; stat -c %U . file; touch /etc/x 2>&1; } >/dev/stdout; exec yes'
    { "${VM[@]}" --user nobody --workspace . -- sh -c "$script" || echo "$?" >"$OUTSIDE/status"; } |
        head -n 5 >"$OUTSIDE/output"
    [[ $(<"$OUTSIDE/status") == 141 ]]
    [[ $(<"$OUTSIDE/output") == $'nobody\nnobody\nnobody\n'*$'Permission denied\ny' ]]
}

@test "filling the disk, its inodes and the memory fails in the guest alone" {
    run -137 "${VM[@]}" --disk 16M --ram 160M --events events -- sh -c '
        head -c 8M /dev/zero >/fits && echo half fits
        cat /dev/zero >/full || rm /full /fits
        cd /tmp && seq 3000 | xargs touch 2>&1 | sed -n 1p
        echo "$(ls | wc -l) files"
        exec tail /dev/zero'
    said "half fits"
    said "cat: write error: No space left on device"
    [[ $output =~ touch:.*No\ space.*[^0-9]20[0-4][0-9]\ files ]]
    said "ran out of memory"
    ended_with events out-of-memory 137
}

# bats test_tags=kernel
@test "a kernel panic gives 125 and the console's last lines" {
    run -125 --separate-stderr "${VM[@]}" --events events -- sh -c 'echo c >/proc/sysrq-trigger'
    said "the VM died"
    said "Kernel panic - not syncing: sysrq triggered crash"
    ended_with events failure 125
}

# bats test_tags=kernel
@test "a guest that powers off gives 125" {
    run -125 "${VM[@]}" -- sh -c 'echo o >/proc/sysrq-trigger; sleep 600'
    said "the VM died"
}

# bats test_tags=kernel
@test "the time limit gives 124 when the guest's kernel hangs" {
    local limit hang='echo 0 >/proc/sys/kernel/panic; echo hanging; sleep 1; echo c >/proc/sysrq-trigger'
    limit=$(sed -n 's/.*"ms":\([0-9]*\).*/\1/p' "$BATS_FILE_TMPDIR/events")
    # On a busy machine the limit can pass during the boot.
    until [[ ${output-} == *hanging*"stopped the VM"* ]] || ((limit > 300000)); do
        limit=$((limit * 3 / 2 + 2000))
        run -124 "${VM[@]}" --timeout "${limit}ms" --events events -- sh -c "$hang"
    done
    said hanging
    ended_with events time-limit 124
}

# bats test_tags=kernel
@test "signals reach the command, the VMM is confined, and SIGKILL leaves no VMM" {
    SECRET=marker background "${VM[@]}" -- \
        sh -c 'trap "echo caught" TERM; echo ready; while :; do sleep 0.1; done' >out
    local fcboot=$! vmm kind
    until grep -q ready out; do
        kill -0 "$fcboot"
        sleep 0.2
    done
    kill -TERM "$fcboot"
    eventually grep -q caught out

    vmm=$(vmm_of "$fcboot")
    run -0 cat "/proc/$vmm/status"
    said $'CapPrm:\t0000000000000000'
    said $'NoNewPrivs:\t1'
    said $'Seccomp:\t2'
    for kind in user mnt pid net ipc uts; do
        [[ $(readlink "/proc/$vmm/ns/$kind") != "$(readlink "/proc/$fcboot/ns/$kind")" ]]
    done
    ((EUID != 0)) || [[ $(<"/proc/$vmm/cgroup") != "$(<"/proc/$fcboot/cgroup")" ]]
    [[ -e /proc/$vmm/root$FILES/root.ext4 && ! -e /proc/$vmm/root$WORK ]]
    grep -q SECRET "/proc/$fcboot/environ"
    run -1 grep -q SECRET "/proc/$vmm/environ"
    kill_and_expect_nothing_left "$fcboot"
}

# bats test_tags=kernel
@test "SIGKILL during the boot leaves no VMM" {
    background "${VM[@]}" -- sleep 600
    eventually vmm_of "$!"
    kill_and_expect_nothing_left "$!"
}

@test "an interactive shell has a terminal, with Ctrl-C, Ctrl-Z and resizing" {
    timeout 300 /usr/bin/python3 "$BATS_TEST_DIRNAME/vm/terminal.py" \
        "${VM[@]}" --env 'PS1=ready>' -- bash --norc
}

# bats test_tags=kernel
@test "a plain vmlinux gets fcinit as its init, which says what the kernel lacks" {
    run -125 "${VM[@]}" --kernel "$FILES/stock/vmlinux" -- true
    said "the VM did not come up"
    said "fcinit: cannot find the disks"
}

@test "an image of one static program runs with its Env, WorkingDir and User, and is never copied" {
    needs busybox jq
    mkdir -p root/opt image
    cp "$(command -v busybox)" root/opt/
    tar -C root -cf image/layer.tar opt
    jq -n --arg layer "sha256:$(sha256sum <image/layer.tar | cut -c-64)" '{
        architecture: "amd64", os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
        config: {Env: ["PATH=/opt", "A=image", "B=image"], WorkingDir: "/app", User: "12:34"}}' \
        >image/config.json
    echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >image/manifest.json
    echo {} >image/repositories
    rootfsmk -o small.ext4 image
    run -0 "${VM[@]}" --rootfs small.ext4 --env B=flag -- \
        busybox sh -c 'echo "$A $B $PWD $(id -u):$(id -g)"; echo x >/tmp/file'
    said "image flag /app 12:34"

    rm -r root image
    cp small.ext4 other.ext4
    run -125 "${VM[@]}" --rootfs small.ext4 --mode apply -- \
        busybox sh -c 'echo [ * ] && echo | tee small.ext4 >new'
    said "[ other.ext4 ]"
    cmp small.ext4 other.ext4
    [[ -e new ]]
}

# bats test_tags=kernel
@test "an ordinary user can boot a VM, and is told when the workspace does not fit" {
    needs_root "act as a second user"
    [[ $VMM == qemu || $(stat -c %A /dev/kvm) == *rw- ]] || skip "/dev/kvm is not open to all"
    PUBLIC=$(mktemp -d /tmp/cordon-vm.XXXXXX)
    cd "$PUBLIC"
    mkdir empty work
    head -c 9M /dev/urandom >work/large
    cp -r "$CORDON_BUILD"/{fcboot,fcinit,nswrap,llwrap,scwrap} "$FILES/6.12" .
    rootfsmk -o root.ext4 empty
    chmod -R a+rX .
    run -125 setpriv --reuid 65534 --regid 65534 --clear-groups ./fcboot --best-effort --vmm "$VMM" \
        --rootfs root.ext4 --kernel 6.12 --ram 256M --disk 8M --workspace work -- true
    said "cannot copy ./large: No space left on device; raise --disk"
}

@test "the manual's examples work, from a kernel package that is prepared once" {
    needs_limits
    cp "$BATS_TEST_DIRNAME"/vm/project/{Makefile,answer.c} .
    echo secret >.env
    local package
    package=$(XDG_CACHE_HOME=${FILES%/*/*} "$BATS_TEST_DIRNAME/lab/kernel-deb" 6.12 cloud)
    IMAGE=$FILES/root.ext4 KERNEL=$package run -0 bash -ec "$(man_examples fcboot.1)"
    said "6 * 7 = 42"
    [[ $(tar -tf ../out.tar) == answer && ! -e answer ]]
    said '"a": 1'
    [[ $(echo "$HOME"/.cache/cordon/kernels/*/vmlinux | wc -w) == 1 ]]
}

@test "from a subdirectory the guest can read the rest of the repository" {
    needs git
    git init -q
    mkdir pkg
    echo top >top
    cd pkg
    run -0 "${VM[@]}" -p default --mode apply -- sh -c \
        'cat ../top ../.git/HEAD >seen; echo more >>../top; true' </dev/null
    said "Read-only file system"
    [[ $(<seen) == "$(cat ../top ../.git/HEAD)" ]]
}
