# Runs a test's story in an overlay, in a held copy, and through fcboot and its agent with no VM
# between. Load helpers/common, vm/common and helpers/hold first.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

setup() {
    needs git cordon-changes cordon-history fcboot agent-vmm
    common_setup
    unset XDG_STATE_HOME
    umask 022
    # The stand-in for a VMM can make its copies only in its own /tmp.
    SHARED=$(mktemp -d /tmp/cordon-vm.XXXXXX)
    mkdir "$OUTSIDE"/{bin,kernel}
    touch "$OUTSIDE"/kernel/{vmlinux,initrd}
    ln -s "$CORDON_BUILD/agent-vmm" "$OUTSIDE/bin/$QEMU"
    printf 'honest\n%1073s\x53\xef%966s' '' '' >"$OUTSIDE/root"
    PATH=$OUTSIDE/bin:$PATH
    VM=(fcboot --vmm qemu --rootfs "$OUTSIDE/root" --kernel "$OUTSIDE/kernel" --disk 8M)
    ((EUID == 0)) || VM+=(--best-effort)
    GIT='git() { command git -c user.name=T -c user.email=t@example.test -c protocol.file.allow=always -c init.defaultBranch=main "$@"; }'
    eval "$GIT"
    MARK=$OUTSIDE/ran
    COPY=overlay
    new_workspace
}

teardown() {
    common_teardown
    [[ ! ${SHARED-} ]] || { chmod -R u+w "$SHARED" && rm -r "$SHARED"; }
}

in_each_copy() {
    for COPY in overlay held vm; do
        echo "in the copy of kind $COPY"
        new_workspace
        story
    done
}

# inside [OPTION]... SHELL-LINE: runs it in a copy of the kind $COPY, and applies the changes.
inside() {
    local line="$GIT; set -e; ${*: -1}" result=0
    local options=(-p default --mode apply "${@:1:$#-1}")
    case $COPY in
    overlay) cordon "${options[@]}" -- sh -c "$line" ;;
    vm)
        # Those warnings come from --best-effort, where an ordinary user may make no cgroup.
        "${VM[@]}" "${options[@]}" -- sh -c "$line" 2>"$BATS_TEST_TMPDIR/vm-said" || result=$?
        sed '/^fcboot: warning: cannot limit /d' "$BATS_TEST_TMPDIR/vm-said" >&2
        return $result
        ;;
    held)
        hold cordon "${options[@]}" || return
        joined "$line" || result=$?
        "${JOIN[@]}" --stop
        wait "$HOLDER" || true
        return $result
        ;;
    esac
}

# meanwhile HOST-LINE SHELL-LINE [OPTION]...: the host runs its line once the copy is made.
# shellcheck disable=SC2094 # the host waits for what the command writes there
meanwhile() {
    local host=$1 result=0 ready=$BATS_TEST_TMPDIR/copied
    shift
    rm -f "$ready"
    if [[ $COPY == held ]]; then
        hold cordon -p default --mode apply "${@:2}" || return
        { eventually test -s "$ready" && eval "$host" && echo; } |
            "${JOIN[@]}" -- sh -c "$GIT; set -e; echo copied; read go; $1" >"$ready" || result=$?
        stop && return $result
    else
        { eventually test -s "$ready" && eval "$host" && echo; } |
            inside "${@:2}" "echo copied; read go; $1" >"$ready"
    fi
}
