#!/usr/bin/env bats
# fcboot and fcinit's agent with no VM between them, and fcboot against a guest that misbehaves.
# Stand-ins take QEMU's place, so nothing here is evidence about a VMM: fcboot.bats is.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets $stderr

load helpers/common
load helpers/intrude
load vm/common

setup() {
    needs fcboot agent-vmm
    common_setup
    # The stand-in can make its copies only in its own /tmp, away from the image's path.
    SHARED=$(mktemp -d /tmp/cordon-vm.XXXXXX)
    WORK=$SHARED/work
    mkdir "$WORK"
    cd "$WORK" || return
    mkdir "$OUTSIDE"/{bin,kernel}
    touch "$OUTSIDE"/kernel/{vmlinux,initrd}
    PATH=$OUTSIDE/bin:$PATH
    VM=(fcboot --vmm qemu --rootfs "$OUTSIDE/root" --kernel "$OUTSIDE/kernel" --disk 8M)
    ((EUID == 0)) || VM+=(--best-effort)
    stand_in "$CORDON_BUILD/agent-vmm" honest
}

teardown() {
    common_teardown
    [[ ! ${SHARED-} ]] || { chmod -R u+w "$SHARED" && rm -r "$SHARED"; }
}

# stand_in PROGRAM MANNER [LAYER]: the image has ext4's magic number, and tells PROGRAM what to do.
stand_in() {
    ln -sf "$1" "$OUTSIDE/bin/$QEMU"
    { printf '%s\n%*s\x53\xef%966s' "$2" $((1079 - ${#2})) '' '' && cat "${3-/dev/null}"; } \
        >"$OUTSIDE/root"
}

hostile() {
    stand_in "$BATS_TEST_DIRNAME/vm/hostile_vmm.py" "$@"
}

# fcboot, without the warning that an ordinary user may get about the cgroup.
vm() {
    if ((EUID == 0)); then
        "${VM[@]}" "$@"
    else
        local code=0
        { "${VM[@]}" "$@" || code=$?; } 2> >(grep -av '^fcboot: warning: .*\(memory\|pids\)' >&2)
        # grep may still be writing.
        wait $! || true
        return "$code"
    fi
}

@test "a command that writes and exits at once loses no byte, 200 times" {
    for round in {1..200}; do
        [[ $("${VM[@]}" -- printf '%*s|' $((round * 997)) "$round" 2>/dev/null) == \
            "$(printf '%*s|' $((round * 997)) "$round")" ]]
    done
}

@test "empty, small and 100 MB of stdin come through cat unchanged" {
    for size in 0 5 100000000; do
        head -c "$size" /dev/urandom >input
        vm -- cat < <(cat input) | cmp - input
    done
}

@test "stdout and stderr stay apart, and keep their order when they go to one place" {
    local script='for n in $(seq 500); do echo $((2 * n - 1)); echo $((2 * n)) >&2; done'
    run -0 --separate-stderr vm -- sh -c "$script"
    [[ $output == "$(seq 1 2 999)" && $stderr == "$(seq 2 2 1000)" ]]
    "${VM[@]}" -- sh -c "$script" 2>&1 | grep -v '^fcboot: warning' | cmp - <(seq 1000)
}

@test "closed standard streams are no obstacle, and a full disk under stdout is an error" {
    run -4 bash -c '"$@" <&- >&- 2>&-' - "${VM[@]}" -- sh -c 'cat; exit 4'
    run -125 bash -c '"$@" >/dev/full' - "${VM[@]}" -- echo lost
    said "cannot write the command's output: No space left on device"
}

@test "the caller's pipes stay blocking" {
    run -0 bash -c '{ "$@"; grep flags /proc/self/fdinfo/[01]; } < <(:) | cat' - "${VM[@]}" -- true
    for line in "${lines[@]: -2}"; do
        ((!(${line##*[[:space:]]} & 04000)))
    done
}

@test "the status is the command's: its own, 128 plus a signal, 126 or 127" {
    run -42 vm -- sh -c 'exit 42'
    run -138 vm --events events -- sh -c 'kill -USR1 $$'
    ended_with events signal 138
    run -126 vm -- /etc/passwd
    run -127 vm -- no-such-program
    said "fcboot: cannot execute no-such-program: command not found"
}

@test "arguments arrive as they are, even a megabyte of them" {
    local words=('' 'a b' $'\n\xff' arg=x) long
    long=$(printf '%0100000d' 7)
    for _ in {1..10}; do words+=("$long"); done
    vm -- printf '[%s]' "${words[@]}" | cmp - <(printf '[%s]' "${words[@]}")
}

@test "the time limit sends SIGTERM, then SIGKILL, and the changes are still saved" {
    run -124 vm --timeout 3s --changes "$OUTSIDE/changes.tar" --mode apply -- \
        sh -c 'trap "echo polite" TERM; echo >partial; while :; do sleep 0.1; done'
    said polite
    [[ $(tar -tf "$OUTSIDE/changes.tar") == *partial && ! -e partial ]]
}

@test "a signal ends fcboot although its reader has stalled" {
    mkfifo stalled
    background "${VM[@]}" -- sh -c 'echo ready >&2; exec yes' 1<>stalled 2>errors
    eventually grep -q ready errors
    kill -TERM "$!"
    finished "$!"
    ((status == 143))
}

@test "a signal that the caller ignores, as under nohup, is not forwarded" {
    background nohup "${VM[@]}" -- sh -c 'trap "echo hup" HUP; trap "exit 9" TERM; echo ready
        while :; do sleep 0.1; done' >out
    eventually grep -q ready out
    kill -HUP "$!"
    kill -TERM "$!"
    finished "$!"
    [[ $status == 9 && $(<out) == ready ]]
}

# Every name, type, mode, time, target and content below the working directory.
SURVEY='find . -mindepth 1 \( -type d -printf "%p %m\n" -o -printf "%p %y %m %T@ %l\n" \) | sort
    find . -type f -exec cksum {} + | sort'

make_awkward_tree() {
    local deep
    deep=$(printf 'level-%02d/' {1..40})
    mkdir -p "$deep" empty locked
    for name in 'two words' $'new\nline' $'\xff\xfe' é -rf "$deep/é$(printf '%0200d' 0)" locked/in; do
        echo "$name" >"./$name"
    done
    seq 100000 >large
    : >nothing
    chmod 751 large
    chmod 555 locked
    ln -s "$deep" long-link
    ln -s /nowhere dangling
    touch -d '2001-02-03 04:05:06.789' nothing
}

@test "the workspace arrives whole: names, modes, times, links and empty directories" {
    make_awkward_tree
    [[ $(vm --workspace . -- sh -c "export LC_ALL=C; $SURVEY") == "$(LC_ALL=C sh -c "$SURVEY")" ]]
}

@test "such a tree comes back whole" {
    run -0 vm --mode apply -- bash -c "export LC_ALL=C; $(declare -f make_awkward_tree)
        make_awkward_tree; ${SURVEY/\%T@/}"
    [[ $output == "$(LC_ALL=C sh -c "${SURVEY/\%T@/}")" ]]
}

@test "deletions, renames and changes of type are applied as the command made them" {
    local script='rm -r gone dir-to-file file-to-dir; mv old new; echo >dir-to-file; chmod +x mode
        mkdir file-to-dir; echo >file-to-dir/in; mv a swap; mv b a; mv swap b; rm -r again
        mkdir again; echo new >again/second; cp -p same was; echo SAME >same; touch -r was same'
    mkdir -p gone/deep old/deep dir-to-file again
    for name in gone/deep/f old/deep/f dir-to-file/f file-to-dir mode a b again/first same; do
        echo "$name" >"$name"
    done
    cp -a . "$OUTSIDE/control"
    (cd "$OUTSIDE/control" && sh -c "$script")
    vm --mode apply -- sh -c "sleep 0.05; $script"
    diff -r . "$OUTSIDE/control"
    [[ -x mode ]]
}

@test "changes are discarded by default, and not applied after a failure" {
    vm --workspace . -- touch file
    run -1 vm --mode apply -- sh -c 'touch file; false'
    [[ ! -e file ]]
    vm --mode apply -- touch file
    [[ -e file ]]
}

@test "a workspace that was only read has no changes" {
    make_awkward_tree
    vm --changes "$OUTSIDE/changes.tar" -- sh -c "$SURVEY" >/dev/null
    [[ -z $(tar -tf "$OUTSIDE/changes.tar") ]]
}

@test "a hidden file stays out, and outlives the deletion of its directory" {
    mkdir config
    echo secret | tee config/key >config/plain
    run -0 vm --workspace . --hide config/key -- ls config
    [[ $output == plain ]]
    run -125 vm --hide config/key --mode apply -- rm -r config
    said config
    [[ $(<config/key) == secret ]]
}

@test "a file whose name is a whiteout's deletes nothing" {
    echo kept >file
    run -125 vm --mode apply -- touch .wh.file
    said .wh.file
    [[ $(<file) == kept ]]
}

@test "a policy file says it all, and the built-in profiles bring only the workspace" {
    mkdir sub "$SHARED/data"
    echo set >"$SHARED/data/file"
    ln -s data "$SHARED/alias"
    cat >"$OUTSIDE/vm.ini" <<END
[policy]
include = base
include = workspace
[workspace]
path = $WORK
[files]
ro = $SHARED/alias
ro = -$OUTSIDE/missing
rw = $OUTSIDE/bin
[env]
set = GREETING=hello
[vm]
rootfs = $OUTSIDE/root
ram = 1G
END
    cd sub
    run -0 vm -p "$OUTSIDE/vm.ini" -- \
        sh -c 'echo "$GREETING $PWD ${GIT_CONFIG_GLOBAL-none} $(cat "$0/alias/file")"' "$SHARED"
    said "hello $WORK/sub none set"
    said "vm.ini:9: a VM does not get $OUTSIDE/bin"
}

@test "cordon picks this tier for a root image, with its default guards" {
    needs cordon git
    git init -q .
    echo secret >.env
    run -125 cordon "${VM[@]:1}" --mode apply -- \
        sh -c 'ls -A >listing; echo planted >.git/hooks/pre-commit'
    said ".git/hooks"
    [[ $(<listing) == $'.git\nlisting' && ! -e .git/hooks/pre-commit ]]
}

@test "what cannot work is refused before a boot, with the cure" {
    run -125 fcboot -- true
    said "name one with --image"
    tar -cf root.tar -C "$OUTSIDE" kernel
    run -125 vm --rootfs root.tar -- true
    said "is not an ext4 image"
    run -125 vm --kernel missing -- true
    said "cannot read the kernel $WORK/missing"
    run -125 vm --mode direct -- true
    said "choose apply or discard"
    run -125 vm --ro missing -- true
    said "--ro: "
    ln -s "$HOME" link
    run -125 vm --workspace . --ro link -- true
    said "is a link out of"
    run -125 vm --changes missing/changes.tar -- true
    said "cannot save changes"
    run -125 vm --user no-such-user -- true
    said "the image has no user no-such-user"
    run -125 fcinit
    said "only the kernel of a microVM"
}

@test "without Firecracker the default refuses, and auto says that it falls back" {
    run -125 env PATH="$OUTSIDE/bin" "$CORDON_BUILD/fcboot" --rootfs "$OUTSIDE/root" -- true
    said "cannot use Firecracker"
    said "--vmm qemu"
    run -0 env PATH="$OUTSIDE/bin" "$CORDON_BUILD/fcboot" "${VM[@]:1}" --vmm auto -- true
    said "falling back to QEMU"
}

@test "the VMM can neither write its image, read the home, nor open a socket" {
    echo key >"$HOME/key"
    local probe='import os, socket, sys
for act in (lambda: open(sys.argv[1], "a"), lambda: os.chmod(sys.argv[1], 0o644),
            lambda: open(sys.argv[2]), socket.socket):
    try: act(); print("yes", end=" ")
    except OSError: print("no", end=" ")'
    run -0 /usr/bin/python3 -c "$probe" "$OUTSIDE/root" "$HOME/key"
    [[ $output == "yes yes yes yes " ]]
    run -0 vm -- /usr/bin/python3 -c "$probe" "$OUTSIDE/root" "$HOME/key"
    said "no no no no "
}

@test "fcboot can read neither the host nor the workspace while its command runs, and still writes back" {
    needs_intruding
    echo old >file
    mkfifo "$OUTSIDE/input"
    local line fcboot
    exec {line}<>"$OUTSIDE/input"
    background bash -c 'exec "$@" <"$0"' "$OUTSIDE/input" "${VM[@]}" --workspace . --mode apply -- \
        sh -c 'echo ready; read -r word; echo $word >file' >"$OUTSIDE/out"
    fcboot=$!
    eventually grep -q ready "$OUTSIDE/out"
    could "$fcboot"
    TARGET=$WORK/file could "$fcboot"
    has_capabilities "$fcboot" 0x1b
    echo new >&"$line"
    wait "$fcboot"
    [[ $(<file) == new ]]
}

@test "fcboot is confined before its guest has said a word, and can then only read the workspace" {
    needs_intruding
    echo old >file
    hostile mute
    background "${VM[@]}" --workspace . --mode apply -- true
    local fcboot=$!
    eventually vmm_of "$fcboot"
    eventually could "$fcboot"
    TARGET=$WORK/file could "$fcboot" read
}

@test "a signal to fcboot interrupts a write-back that waits, and the changes are kept" {
    local kept=$HOME/.local/state/cordon/changes fcboot
    vm --workspace . --mode apply -- touch first
    # Another write-back seems to be under way.
    background /usr/bin/python3 -c 'import fcntl, signal, sys
fcntl.lockf(held := open(sys.argv[1], "w"), fcntl.LOCK_EX); print(flush=True); signal.pause()' \
        "$HOME/.cache/cordon/locks/workspaces" >"$OUTSIDE/locked"
    eventually test -s "$OUTSIDE/locked"
    background "${VM[@]}" --workspace . --mode apply -- touch second 2>"$OUTSIDE/errors"
    fcboot=$!
    eventually sh -c 'tar -tf "$0"/kept-*/layer.tar | grep -q second' "$kept"
    kill -TERM "$fcboot"
    finished "$fcboot"
    ((status == 125))
    grep -q interrupted "$OUTSIDE/errors"
    [[ -e first && ! -e second && $(tar -tf "$kept"/kept-*/layer.tar) == *second ]]
}

@test "a VMM that cannot have a cgroup is refused, unless that is excused" {
    limits_cannot_work || skip "this user may have a cgroup"
    run -125 "${VM[@]:0:${#VM[@]}-1}" -- true
    said "cannot give the VMM a cgroup"
    said "--best-effort"
    run -0 "${VM[@]}" -- true
    said "warning"
}

@test "whichever system call of the start fails, no VMM runs unconfined" {
    needs strace
    local call nth
    for call in setsid fchdir dup2 close_range prlimit64 execve prctl clone symlinkat mkdir access; do
        for nth in 1 2 3; do
            run strace -qqfo /dev/null -e "trace=$call" -e "inject=$call:error=EIO:when=$nth" \
                "${VM[@]}" -- sh -c 'test -e "$0" && echo exposed; grep Seccomp: /proc/self/status' "$HOME"
            never_said exposed
            never_said $'Seccomp:\t0'
        done
    done
    run -0 vm -- grep Seccomp: /proc/self/status
    said $'Seccomp:\t2'
}

@test "Ctrl-Z stops the command with fcboot, and both go on afterwards" {
    # In a process group of its own, since an orphaned one cannot be stopped.
    set -m
    background "${VM[@]}" -- sh -c 'echo ready; exec sleep 600' >out
    set +m
    local fcboot=$! shell
    eventually grep -q ready out
    shell=$(pgrep -P "$(vmm_of "$fcboot")")
    kill -TSTP "$fcboot"
    eventually grep -q '^State:.T' "/proc/$fcboot/status"
    eventually grep -q '^State:.T' "/proc/$shell/status"
    kill -CONT "$fcboot"
    eventually grep -q '^State:.S' "/proc/$shell/status"
}

@test "--tty gives a terminal even to piped input, and ends that input" {
    run -0 vm --tty -- sh -c 'test -t 0 && test -t 1 && stty size && wc -c' < <(printf 'a\nb')
    said "24 80"
    said $'3\r'
    run -1 vm -- test -t 1 </dev/null
}

@test "malformed, oversized, misplaced and endless frames end the run with 125" {
    for manner in noise oversized empty-frames credit-flood answer-flood greeting-flood exit-flood \
        wrong-job wrong-way own-request wild-status; do
        hostile "$manner"
        run -125 vm -- true
        said "the guest broke the protocol"
    done
    hostile past-credit
    mkfifo stalled
    run -125 bash -c '"$@" 1<>stalled' - "${VM[@]}" -- true
    said "more data than there is credit for"
    hostile old
    run -125 vm -- true
    said "remake the kernel with rootfsmk"
}

@test "endless output does not grow fcboot's memory" {
    hostile endless-output
    mkfifo output
    exec {reader}<>output
    background "${VM[@]}" -- true >output
    head -c 500000000 <&"$reader" >/dev/null
    (($(awk '/^VmHWM/ { print $2 }' "/proc/$!/status") < 4096))
}

@test "a flooded console is cut to its end, and cannot drive the terminal" {
    hostile shout
    run -125 vm -- true
    said '\x1b]0;title\x07last words'
    ((${#output} < 20000))
}

@test "an endless or unfinished layer is refused, and nothing of it is applied" {
    hostile endless-layer
    run -125 vm --mode apply -- true
    said "the changes are over 16 MiB"
    echo text | tee "$OUTSIDE/one" >"$OUTSIDE/two"
    tar -C "$OUTSIDE" -cf "$OUTSIDE/layer" one two
    hostile cut-layer "$OUTSIDE/layer"
    run -125 vm --mode apply -- true
    said "the VM died"
    [[ -z $(ls -A) ]]
    hostile layer "$OUTSIDE/layer"
    vm --mode apply -- true
    [[ -e one && -e two ]]
}

@test "a guest's layer cannot write outside the workspace" {
    ln -s "$OUTSIDE" door
    echo text >"$OUTSIDE/one"
    for name in ../planted "$OUTSIDE/planted" door/planted; do
        tar -C "$OUTSIDE" -cPf "$OUTSIDE/layer" --transform "s,one,$name," one
        hostile layer "$OUTSIDE/layer"
        run -125 vm --mode apply -- true
        said "cordon-changes: refused"
        [[ ! -e $OUTSIDE/planted && ! -e $SHARED/planted ]]
    done
}

@test "the time limit gives 124 when the guest never speaks, or falls silent" {
    for manner in mute hang-at-put hang; do
        hostile "$manner"
        run -124 vm --workspace . --timeout 1s -- true
    done
}

@test "SIGTERM ends a run whose guest does not answer" {
    for manner in hang-at-put hang; do
        hostile "$manner"
        background "${VM[@]}" --workspace . -- true &>"$OUTSIDE/$manner"
        eventually grep -q hanging "$OUTSIDE/$manner"
        kill -TERM "$!"
        finished "$!"
        ((status == 143))
    done
}

@test "SIGKILL at each phase leaves no process, and after the next run no directory" {
    export XDG_RUNTIME_DIR=$OUTSIDE
    head -c 2000000 /dev/zero >large
    for manner in mute hang-at-put hang hang-at-get; do
        hostile "$manner"
        background "${VM[@]}" --mode apply -- true &>"$OUTSIDE/$manner"
        eventually vmm_of "$!"
        [[ $manner == mute ]] || eventually grep -q hanging "$OUTSIDE/$manner"
        kill_and_expect_nothing_left "$!"
    done
    [[ -z $(ls -A "$OUTSIDE/cordon/vm") ]]
}

@test "the guest gets borrowed objects, and does not prune sibling worktrees" {
    needs git
    printf '[user]\nname = Test\nemail = test@cordon.test\n' >~/.gitconfig
    git init -q "$SHARED/lender"
    git -C "$SHARED/lender" commit -q --allow-empty -m borrowed
    git clone -q --shared "$SHARED/lender" .
    git worktree add -q "$SHARED/sibling"
    [[ $(vm -p default --mode apply -- sh -c 'git worktree prune; git log --format=%s') == borrowed ]]
    git -C "$SHARED/sibling" status
}

@test "an inherited variable gives the VMM no TAP, and does not leave it in the host's network" {
    CORDON_CHAIN=egressctl CORDON_TAP=tap0,02:00:00:00:00:01,192.0.2.2/24,192.0.2.1 \
        run -0 vm -- readlink /proc/self/ns/net
    [[ $output == net:* && $output != "$(readlink /proc/self/ns/net)" ]]
}
