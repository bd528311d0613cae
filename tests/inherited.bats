#!/usr/bin/env bats
# No variable that the caller has inherited removes a wall, in cordon or in any link.
# lab: 6.1 6.12
# user: ordinary, slow
# shellcheck disable=SC2016,SC2153 # the single quotes are for the shells inside, and serve sets PLACE

load helpers/common
load helpers/process

# forge OWNER NOTE... -- COMMAND...: runs COMMAND with a descriptor such as a link leaves. OWNER is
# "self", as only the process that executes a link can arrange, or "parent".
forge() {
    "$PYTHON" -Sc '
import fcntl, os, sys
end = sys.argv.index("--")
fd = os.memfd_create("notes", os.MFD_ALLOW_SEALING)
os.pwrite(fd, "".join(word + "\0" * 5 for word in sys.argv[2:end]).encode(), 0)
fcntl.fcntl(fd, fcntl.F_ADD_SEALS, 15)
fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid() if sys.argv[1] == "self" else os.getppid())
fcntl.fcntl(fd, fcntl.F_SETSIG, 61)
os.execvp(sys.argv[end + 1], sys.argv[end + 1:])' "$@" 3<&-
}

@test "a claim that a gate stands leaves no link in the host's network" {
    serve tcp
    export CORDON_CHAIN=egressctl
    unreachable tcp cordon "${GRANT_ATTEMPT[@]}"
    unreachable tcp nswrap -p base "${GRANT_ATTEMPT[@]}"
    unreachable tcp llwrap -p base "${GRANT_ATTEMPT[@]}" scwrap
    unreachable tcp scwrap
    unreachable tcp otelwrap --file "$OUTSIDE/spans" cgwrap --timeout 1m cordon "${GRANT_ATTEMPT[@]}"
}

# bats test_tags=kernel
@test "notes count only if the process that executes a link has left them" {
    serve tcp
    forge self gate -- cordon "${GRANT_ATTEMPT[@]}" "$ATTEMPT" send tcp "$PLACE"
    eventually heard 1
    unreachable tcp forge parent gate -- cordon "${GRANT_ATTEMPT[@]}"
    unreachable tcp forge self gate -- sh -c '"$@"; exit' sh cordon "${GRANT_ATTEMPT[@]}"
}

@test "a descriptor of the caller's in the notes' place is neither believed nor touched" {
    printf 'gate\0\0\0\0\0' >notes
    serve tcp
    unreachable tcp sh -c 'exec "$@" 3<notes' sh cordon "${GRANT_ATTEMPT[@]}"
    [[ $(cordon --keep-fd 3 sh -c 'cat <&3' 3< <(echo whole)) == whole ]]
}

@test "a claim that nswrap has run makes llwrap neither grant /dev/shm nor skip a guard" {
    run -0 nswrap -p default llwrap -p default true
    CORDON_CHAIN=nswrap run -125 llwrap -p default true
    said "without nswrap"
    ls /dev/shm
    CORDON_CHAIN=nswrap run -2 llwrap -p base ls /dev/shm
}

@test "no variable of the chain names a directory to grant, a copy, a value or a descriptor" {
    echo outside >"$OUTSIDE/file"
    run -0 cordon --ro "$OUTSIDE" cat "$OUTSIDE/file"
    CORDON_CHAIN_SCRATCH=$OUTSIDE run -1 cordon cat "$OUTSIDE/file"
    CORDON_CHAIN_HELD_COPY=$OUTSIDE run -1 cordon --mode discard cat file
    CORDON_CHAIN_HELD_COPY=$WORK cordon --mode discard touch made
    [[ ! -e made ]]
    echo kept >notes
    [[ $(CORDON_CHAIN_HELD_SOCKET=$WORK/notes cordon cat notes) == kept ]]
    [[ $(A=own CORDON_CHAIN_SET_A=forged cordon --env A printenv A) == own ]]
    CORDON_CHAIN_EVENTS=7:/x cordon true 7>"$OUTSIDE/events"
    [[ ! -s $OUTSIDE/events ]]
    CORDON_CHAIN=llwrap CORDON_CHAIN_KEPT_HOME=$OUTSIDE cordon true
    [[ ! -e $OUTSIDE/.cache && -d ~/.cache/cordon ]]
}

@test "a claim that a proxy or a trace was set up passes no variable" {
    export https_proxy=http://user:made-up@proxy.test TRACESTATE=a=made-up
    run -0 cordon --env https_proxy --env TRACESTATE env
    said made-up
    CORDON_CHAIN=proxy-env,trace-context run -0 cordon env
    never_said made-up
}

@test "the command does not get the notes, whichever link is last" {
    local probe='ls -l /proc/$$/fd; true' chain
    run -0 forge self -- sh -c "$probe"
    said memfd:
    for chain in cordon "cgwrap --timeout 1m nswrap -p base" "scwrap llwrap -p base --ro /proc"; do
        # shellcheck disable=SC2086 # several words
        run -0 $chain sh -c "$probe"
        said " 2 -> "
        never_said memfd:
        [[ ${lines[-1]} == *" -> "* ]]
    done
}

@test "after another program, a link knows nothing of the links before" {
    echo secret >.env
    local grants=(-p default --rox "$CORDON_BUILD/llwrap")
    run -0 nswrap "${grants[@]}" llwrap "${grants[@]}" cat .env
    [[ -z $output ]]
    run -125 nswrap "${grants[@]}" env llwrap "${grants[@]}" cat .env
    said "without nswrap"
}

# bats test_tags=kernel
@test "the notes arrive under a small limit on files, and where memfd_create is denied" {
    local long
    printf -v long '%100000s' ''
    cordon true
    [[ $(cordon --file-size 1K --env A="$long" printenv A) == "$long" ]]
    [[ $(cordon --env A="$long" --env B="$long" --env C="$long" printenv C) == "$long" ]]
    run -0 scwrap --deny memfd_create --on-violation kill --no-exec llwrap -p base true
    run -0 scwrap --deny memfd_create --no-exec llwrap -p base scwrap true
}

@test "MAKEFLAGS passes a variable only if it shows the value itself" {
    [[ $(A='x $y' MAKEFLAGS=' -- A=x\ $$y' cordon printenv A) == 'x $y' ]]
    A=made-up MAKEFLAGS=' -- A=' run -1 cordon printenv A
    A=made-up MAKEFLAGS=' -- A:=$(A)' run -1 cordon printenv A
}

@test "MAKEFLAGS opens up a jobserver's FIFO, and no other" {
    mkfifo "$OUTSIDE/GMfifo12" "$OUTSIDE/control"
    ln -s control "$OUTSIDE/GMfifo13"
    local open='exec 5<>"${MAKEFLAGS#*:}" && test -p /dev/fd/5'
    MAKEFLAGS=--jobserver-auth=fifo:$OUTSIDE/GMfifo12 cordon sh -c "$open"
    MAKEFLAGS=--jobserver-auth=fifo:$OUTSIDE/control run ! cordon sh -c "$open"
    MAKEFLAGS=--jobserver-auth=fifo:$OUTSIDE/GMfifo13 run ! cordon sh -c "$open"
}

@test "a variable that locates a toolchain or certificates does not give away the home" {
    mkdir ~/.ssh ~/sdk
    echo made-up | tee ~/.ssh/key >~/sdk/file
    ln -s ~ "$OUTSIDE/link"
    local name place
    for name in GOROOT VIRTUAL_ENV CONDA_PREFIX NVM_DIR RUSTUP_HOME SSL_CERT_DIR SSL_CERT_FILE; do
        env "$name=$HOME/sdk" cordon cat ~/sdk/file
        for place in ~ / "$OUTSIDE/link" ../home ~/sdk/..; do
            run -1 env "$name=$place" cordon cat ~/.ssh/key
        done
    done
}

@test "with HOME pointing elsewhere, the account's home is still no workspace" {
    mkdir "$OUTSIDE/project"
    echo "user:x:0:0::$OUTSIDE:/bin/sh" >passwd
    local as_account=(unshare -Urm sh -c 'mount --bind passwd /etc/passwd && cd "$0" && cordon true')
    run -0 "${as_account[@]}" "$OUTSIDE/project"
    run -125 "${as_account[@]}" "$OUTSIDE"
    said "holds your home"
}

@test "the variables of cordon-sh and of a policy's places mean nothing to cordon" {
    echo outside >"$OUTSIDE/file"
    printf '[files]\nro = %s\n' "$OUTSIDE" >~/wide.ini
    CORDON_POLICY=default:~/wide.ini cordon-sh -c 'cat "$0"' "$OUTSIDE/file"
    CORDON_POLICY=default:~/wide.ini CORDON_WORKSPACE=$OUTSIDE CORDON_SCRATCH=$OUTSIDE \
        CORDON_GIT_DIR=$OUTSIDE GIT_DIR=$OUTSIDE TMPDIR=$OUTSIDE run -1 cordon cat "$OUTSIDE/file"
}
