#!/usr/bin/env bats
# cordon --gc, and the sweep that runs start.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the sandbox's shell expands these; bats sets $stderr

load helpers/common
load helpers/hold

# Some stores are shared by all of a user's runs, whatever the home. So each test has a mount
# namespace in which those are empty, and `apart COMMAND` runs there.
setup() {
    needs cordon-gc
    common_setup
    unset XDG_STATE_HOME
    # A longer path would move scratch to /tmp.
    TOP=$(mktemp -d /tmp/gc.XXXXXX)
    export XDG_CACHE_HOME=$TOP
    CACHE=$TOP/cordon
    background unshare -Umc --keep-caps sh -ec '
        for shared; do
            mkdir -pm 700 "$shared"
            mount -t tmpfs -o mode=700 none "$shared"
        done
        echo ready; exec sleep infinity' - {/tmp,/dev/shm}/cordon-"$UID" \
        {/var/tmp,/dev/shm}/cordon-changes-"$UID" >"$OUTSIDE/apart"
    APART=$!
    eventually test -s "$OUTSIDE/apart"
    ENTER=(nsenter -t "$APART" --user --mount --preserve-credentials)
}

teardown() {
    [[ -n ${TOP:-} ]] || return 0
    common_teardown
    chmod -R u+rwx "$TOP" 2>/dev/null || true
    rm -rf "$TOP"
}

apart() {
    "${ENTER[@]}" env -C "$PWD" "$@"
}

gc() {
    apart cordon "--gc${1:+=$1}"
}

# used DIRECTORY [SHELL-LINE]: runs there, without a sweep, and sets SCRATCH.
used() {
    apart mkdir -p "$1"
    SCRATCH=$(apart env -C "$1" nswrap -p default llwrap -p default \
        sh -ec 'cd "$TMPDIR/.."; pwd; head -c 1M /dev/urandom >data; '"${2:-}")
    apart test -s "$SCRATCH/data"
    # nswrap returns before the sandbox's first process, which shares its lock, has gone.
    eventually apart flock -n "$SCRATCH.lock" true
}

is_gone() {
    ! compgen -G "$1*" >/dev/null
}

@test "--gc removes the scratch of a deleted workspace, and only --gc=all that of a live one" {
    used "$WORK/live"
    live=$SCRATCH
    used "$WORK/tree/dead"
    dead=$SCRATCH
    rm -r tree
    run -0 gc
    [[ $output =~ scratch\ +2\ +2\.[0-9]\ MiB\ +1\.[0-9]\ MiB ]]
    said "of $WORK/tree/dead, which was deleted"
    said "--gc=all would also remove 1."
    is_gone "$dead"
    [[ -s $live/data ]]
    run -0 gc all
    is_gone "$live"
    used "$WORK/live"
}

@test "--gc=list and --doctor give sizes, and change nothing" {
    run -0 gc list
    [[ $output =~ total\ +0\ +0\ B && ! -e $CACHE ]]
    used "$WORK/dead" 'ln data same; truncate -s 1G sparse; ln -s /usr link'
    rmdir dead
    before=$(find "$CACHE" -printf '%p %m %C@\n')
    run -0 gc list
    [[ $output =~ removable\ +1\.[0-9]\ MiB\ +$SCRATCH ]]
    [[ $(find "$CACHE" -printf '%p %m %C@\n') == "$before" ]]
    run apart cordon --doctor
    [[ $output =~ stored\ files\ +yes\ +1\.[0-9]\ MiB,\ of\ which\ cordon\ --gc\ would\ remove\ 1\. ]]
    [[ -s $SCRATCH/data ]]
}

@test "a mistaken command line removes nothing" {
    used "$WORK/dead"
    rmdir dead
    for words in '--gc list' '--gc=lsit' '--gc=' '--gc=sweep' '--print --gc' '--gc=list --gc'; do
        # shellcheck disable=SC2086 # several words
        run -125 apart cordon $words
    done
    run -125 apart cordon-gc lsit
    run -125 apart cordon-gc all list
    [[ -s $SCRATCH/data ]]
    gc safe
    is_gone "$SCRATCH"
}

@test "a later run removes the scratch of a deleted workspace, and nothing else" {
    used "$WORK/live"
    live=$SCRATCH
    used "$WORK/dead"
    rmdir dead
    touch "$CACHE/surveys/0123456789abcdef"
    cd live
    run -0 apart cordon true
    [[ -z $output ]]
    eventually is_gone "$SCRATCH"
    eventually is_gone "$CACHE/scratch/run-"
    [[ -s $live/data && -e $CACHE/surveys/0123456789abcdef ]]
}

@test "a run starts a sweep only after a new scratch, or after an hour" {
    needs strace
    sweeps() {
        apart strace -fqq -s 4096 -e trace=execve -o "$OUTSIDE/calls" cordon true
        grep -c 'cordon-gc", "sweep"' "$OUTSIDE/calls" || true
    }
    used "$WORK"
    [[ $(sweeps) == 0 ]]
    used "$OUTSIDE/new"
    [[ $(sweeps) == 1 ]]
    [[ $(sweeps) == 0 ]]
    touch -d '2 hours ago' "$CACHE/scratch/swept"
    [[ $(sweeps) == 1 ]]
}

@test "a run does not wait for its sweep, which has none of its descriptors" {
    mkdir "$OUTSIDE/bin"
    cp "$CORDON_BUILD"/{cordon,nswrap,llwrap,scwrap} "$OUTSIDE/bin"
    mkfifo "$OUTSIDE/hang"
    printf '#!/bin/sh\nread -r line <"%s"\n' "$OUTSIDE/hang" >"$OUTSIDE/bin/cordon-gc"
    chmod +x "$OUTSIDE/bin/cordon-gc"
    used "$WORK"
    touch -d '2 hours ago' "$CACHE/scratch/swept"
    [[ $(apart "$OUTSIDE/bin/cordon" echo ran 2>&1 7>&1) == ran ]]
    timeout 60 sh -c 'echo >"$0"' "$OUTSIDE/hang"
}

@test "the scratch of a workspace on a disk that is not mounted stays" {
    mkdir -p disk media/stick "$OUTSIDE"/disk/{project,dead} "$OUTSIDE/stick"
    apart unshare -Umc --keep-caps sh -ec '
        mount --bind "$0/disk" disk; mount --bind "$0/stick" media/stick
        for workspace in disk/project disk/dead media/stick; do
            env -C $workspace llwrap -p base -p scratch true
        done
        rmdir disk/dead; cordon --gc' "$OUTSIDE" >"$OUTSIDE/mounted"
    grep -q "of $WORK/disk/dead, which was deleted" "$OUTSIDE/mounted"
    rmdir media/stick
    run -0 gc
    said "of $WORK/disk/project, which is absent"
    said "of $WORK/media/stick, which is absent"
    [[ $output =~ scratch\ +2\ .*\ 0\ B ]]
    never_said ' removed '
}

@test "scratch without notes keeps working, is listed, and is not taken for deleted" {
    used "$WORK/gone"
    gone=$SCRATCH
    used "$WORK/nameless"
    nameless=$SCRATCH
    used "$WORK/live"
    live=$SCRATCH
    rm "$CACHE"/scratch/{*.lock,*.volume,swept} "$nameless.workspace"
    rmdir gone
    used "$WORK/live" 'test -e tmp'
    [[ $SCRATCH == "$live" ]]
    rmdir live
    run -0 gc
    said "of $WORK/gone, which is absent"
    said "of an unknown workspace"
    is_gone "$live"
    [[ -s $gone/data && -s $nameless/data ]]
    gc all
    is_gone "$gone"
    is_gone "$nameless"
}

@test "a command cannot change the notes beside its scratch" {
    used "$WORK"
    forge='ln -sfn /nowhere "$0.workspace"; rm -f "$0.volume" "$0.lock"; true'
    run -0 apart cordon sh -c "$forge" "$SCRATCH"
    run -0 apart llwrap -p base -p scratch sh -c "$forge" "$SCRATCH"
    [[ $(readlink "$SCRATCH.workspace") == "$WORK" && -L $SCRATCH.volume && -f $SCRATCH.lock ]]
    sh -c "$forge" "$SCRATCH"
    [[ $(readlink "$SCRATCH.workspace") == /nowhere && ! -e $SCRATCH.lock ]]
}

@test "what a running command uses stays until it has ended" {
    used "$WORK"
    mkfifo "$OUTSIDE/input"
    for chain in 'cordon env -i' 'cordon --mode discard' 'llwrap -p base -p scratch'; do
        rm -f "$OUTSIDE/ready"
        # shellcheck disable=SC2086 # several words
        apart $chain sh -c 'echo ready; read -r line' <>"$OUTSIDE/input" >"$OUTSIDE/ready" 3>&- &
        BACKGROUND+=($!)
        eventually test -s "$OUTSIDE/ready"
        run -0 gc all
        [[ $output =~ in\ use\ [^/]*$SCRATCH && -d $SCRATCH/tmp ]]
        [[ $chain != *discard || $output =~ in\ use\ [^/]*$CACHE/copies/run- ]]
        echo >"$OUTSIDE/input"
        wait $!
        eventually eval 'gc all && is_gone "$SCRATCH"'
    done
}

@test "a holder keeps its scratch between commands" {
    used "$WORK"
    hold cordon
    run -0 gc all
    said 'in use'
    joined 'test -s "$TMPDIR/../data"'
    "${JOIN[@]}" --stop
    eventually eval 'gc all && is_gone "$SCRATCH"'
}

@test "a WebAssembly guest keeps its scratch" {
    needs wasiwrap
    used "$WORK"
    # A module whose _start loops for ever.
    printf '\0asm\1\0\0\0\1\4\1\140\0\0\3\2\1\0\7\12\1\6_start\0\0\12\11\1\7\0\3\100\14\0\13\13' >loop.wasm
    printf '[files]\nrw = ${CORDON_SCRATCH}\n' >"$OUTSIDE/scratch.ini"
    background wasiwrap -p "$OUTSIDE/scratch.ini" --events "$OUTSIDE/events" loop.wasm
    eventually grep -qs '"start"' "$OUTSIDE/events"
    run -0 gc all
    [[ $output == *'in use'* && -s $SCRATCH/data ]]
    kill $!
    eventually eval 'gc all && is_gone "$SCRATCH"'
}

@test "runs beside --gc=all never lose their scratch" {
    background "${ENTER[@]}" sh -c 'while cordon --gc=all >/dev/null; do :; done; touch "$0"' "$OUTSIDE/failed"
    for _ in {1..40}; do
        apart cordon sh -ec 'echo x >"$TMPDIR/file"; sleep 0.01; test -s "$TMPDIR/file"'
    done
    [[ ! -e $OUTSIDE/failed ]]
}

@test "links, closed directories, depth and odd names in scratch do no harm" {
    echo precious >"$OUTSIDE/file"
    chmod 500 "$OUTSIDE"
    odd=$WORK/$'odd\e[2J\nname'
    used "$odd" 'ln -s '"$OUTSIDE"' link; mkfifo fifo; mkdir -p closed/in; chmod 0 closed/in closed
        perl -e "mkdir q(d) and chdir q(d) or die for 1..3000; open F, q(>last); print F 1 x 2**21"'
    rmdir "$odd"
    run -0 apart prlimit --nofile=32 cordon --gc=list
    said 'odd\x1b[2J\x0aname'
    [[ $output =~ removable\ +\>?([3-9]|[0-9]{2,})\.[0-9]\ MiB && $(stat -c %a "$SCRATCH/closed") == 0 ]]
    ((UID == 0)) || said ' >'
    chmod 0 "$SCRATCH"
    run -0 apart prlimit --nofile=32 cordon --gc
    [[ $(ls "$CACHE/scratch") == swept ]]
    [[ $(<"$OUTSIDE/file") == precious && $(stat -c %a "$OUTSIDE") == 500 ]]
    chmod 700 "$OUTSIDE"
}

@test "unapplied changes are listed with what to do, and never removed" {
    needs cordon-changes
    echo old >file
    kept=("$HOME/.local/state/cordon/changes/kept-1" "/var/tmp/cordon-changes-$UID/kept-2"
        "/dev/shm/cordon-changes-$UID/kept-3")
    others=("$CACHE/copies/kept-run-abcdef" "$CACHE/withheld/0123456789abcdef")
    (umask 077 && apart mkdir -p "${kept[@]}" "${others[0]}/upper" "${others[1]}")
    apart touch "${kept[@]/%//layer.tar}" "${kept[@]/%//announced}"
    echo new >"${others[0]}/upper/file"
    [[ $(apart cordon-changes --kept) == "$(printf '%s\n' "${kept[@]}")" ]]
    run -0 gc all
    for path in "${kept[@]}" "${others[@]}"; do
        said "to remove: rm -rf $path"
        apart test -d "$path"
    done
    said "${kept[0]}/README"
    apart sh -c "$(grep -o 'cordon-changes --upper.*' <<<"$output")"
    [[ $(<file) == new ]]
}

@test "a secret stays hidden after --gc=all" {
    git init -q
    echo TOKEN=old >.env
    apart cordon true
    git add .env
    rm .env
    run -0 gc all
    said 'marks of hidden files'
    echo TOKEN=secret >.env
    run -0 apart cordon cat .env
    never_said TOKEN=secret
    rm .env "$CACHE"/untracked/*
    echo TOKEN=secret >.env
    run -0 apart cordon cat .env
    said TOKEN=secret
}

@test "caches and what killed runs left go, but not what is locked or what cordon did not make" {
    hex=0123456789abcdef
    files=("$CACHE"/{"wasi/$hex$hex$hex$hex-wasmtime-1","surveys/$hex","checked/$hex$hex-1-2-3"})
    left=("$CACHE"/{copies,kernels,registry,scratch}/run-abcdef "/dev/shm/cordon-$UID/vm/run-abcdef")
    kernel=$CACHE/kernels/$hex-$hex
    apart mkdir -p "${left[@]}" "$kernel" "$CACHE"/{surveys,checked}
    ln -s "$OUTSIDE" "$CACHE/wasi"
    touch "${files[@]}" "$OUTSIDE/thesis"
    run -0 gc
    for path in "${files[@]}" "${left[@]}"; do
        apart test ! -e "$path"
    done
    [[ -d $kernel && -e $OUTSIDE/thesis ]]
    run -0 apart flock -s "$kernel" cordon --gc=all
    [[ $output == *'in use'* && -d $kernel ]]
    gc all
    [[ ! -e $kernel ]]
}

@test "scratch in /tmp is found too" {
    XDG_CACHE_HOME=$WORK/cache used "$WORK"
    [[ $SCRATCH == /tmp/cordon-$UID/scratch/* ]]
    run -0 gc all
    said "$SCRATCH"
    apart test ! -e "$SCRATCH"
}

@test "each directory of the cache that the source makes has a row in the table" {
    names=$(grep -rhoE 'dirs_(cache|temporary|runtime)\("[^"]+' "$SOURCE_TREE"/{bin,lib} | cut -d '"' -f 2)
    [[ $names == *copies* ]]
    for name in $names; do
        grep -qE "[\",]${name}[\",]" "$SOURCE_TREE/lib/store/kinds.c" || { echo "$name" && false; }
    done
}

@test "the example of cordon-gc(1) works" {
    used "$WORK/dead"
    rmdir dead
    run -0 apart sh -ec "$(man_examples cordon-gc.1)"
    said removable
    is_gone "$SCRATCH"
}
