#!/usr/bin/env bats
# --hold and --join with a real VM, booted once: QEMU, or Firecracker in the lab.
# Then a holder against a stand-in guest that misbehaves, which is no evidence about a VMM.
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets $stderr
# shellcheck disable=SC2030,SC2031 # each test has its own $SOCKET

load helpers/common
load vm/common
load helpers/hold

setup() {
    needs fcboot
    common_setup
    EXCUSE=()
    limits_must_work || EXCUSE=(--best-effort)
}

teardown() {
    common_teardown
}

hold_vm() {
    needs_guest
    hold cordon --vmm "$VMM" --rootfs "$FILES/root.ext4" --kernel "$FILES/6.12" --ram 256M \
        "${EXCUSE[@]}" "$@"
    JOIN=(fcboot --join "$SOCKET")
}

# bats test_tags=slow
@test "a held VM keeps its state, ends commands alone, exchanges changes, and dies with its holder" {
    echo old | tee file gone .env >/dev/null
    SOCKET=$WORK/socket
    hold_vm --disk 32M --user nobody --env SET=holder
    run -7 --separate-stderr "${JOIN[@]}" -- sh -c 'cat; id -un; ls -A; echo $SET >&2; exit 7' <<<in
    [[ $output == $'in\nnobody\nfile\ngone' && $stderr == holder ]]
    run -125 joined --user root true

    joined 'echo kept >/tmp/note; sleep 1001 &'
    started 'echo; timeout 900 sleep 1002; :'
    run -124 joined --timeout 1s 'sleep 1003'
    eventually runs 'sleep 1002'
    kill -KILL "$JOINER"
    eventually has_ended 'sleep 1002'
    run -0 joined --tty 'tty; pgrep -a sleep; cat /tmp/note'
    [[ $output == /dev/pts/*'sleep 1001'*kept* && ${#lines[@]} == 3 ]]

    echo host >file
    rm gone
    joined --changes "$OUTSIDE/out.tar" '! test -e gone && echo guest >>file'
    [[ $(<file) == host && $(tar -tf "$OUTSIDE/out.tar") == file ]]
    joined --mode apply 'echo again >>file'
    run -125 joined --mode apply 'echo last >>file; touch socket'
    [[ $(<file) == $'host\nguest\nagain\nlast' && -S socket ]]

    started 'echo; sleep 1004'
    vmm_of "$HOLDER"
    kill_and_expect_nothing_left "$HOLDER"
    finished "$JOINER"
    ((status == 125))
}

@test "a guest that breaks the protocol ends its holder, and one that hangs cannot keep it" {
    needs python3
    mkdir "$OUTSIDE"/{bin,kernel}
    touch "$OUTSIDE"/kernel/{vmlinux,initrd}
    ln -s "$BATS_TEST_DIRNAME/vm/hostile_vmm.py" "$OUTSIDE/bin/$QEMU"
    PATH=$OUTSIDE/bin:$PATH
    for manner in wrong-job past-credit shout hang; do
        printf '%s\n%*s\x53\xef%966s' "$manner" $((1079 - ${#manner})) '' '' >"$OUTSIDE/root"
        hold fcboot --vmm qemu --rootfs "$OUTSIDE/root" --kernel "$OUTSIDE/kernel" --disk 8M \
            "${EXCUSE[@]}"
        if [[ $manner == hang ]]; then
            started true
            stop
            continue
        fi
        mkfifo "$OUTSIDE/$manner"
        exec {unread}<>"$OUTSIDE/$manner"
        run -125 bash -c '"$@" -- true >&$0' "$unread" "${JOIN[@]}"
        [[ $output == *'broke the protocol'* || $output == *'the VM died'* ]]
        finished "$HOLDER"
        [[ $status == 125 && ! -e $SOCKET ]]
    done
}
