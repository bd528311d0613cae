#!/usr/bin/env bats
# cordon-changes loses nothing: not to a conflict, a signal or a full disk.
# shellcheck disable=SC2016 # shell lines are quoted for another shell
# shellcheck disable=SC2317 # eventually and run call the tests' functions

load helpers/common
load helpers/changes

three_files() {
    echo -n old | tee a b c >/dev/null
    mkdir gone && touch gone/f
    start
    layer 'file a data=new' 'file b data=new' 'file c data=new' 'file .wh.gone'
}

all_applied() {
    [[ $(cat a b c) == newnewnew && $(echo .[!.]* *) == '.[!.]* a b c' ]]
    nothing_is_kept
}

# injecting CALLS WHAT OPTION...: runs cordon-changes with a fault at a system call.
injecting() {
    needs strace
    ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e "trace=$1" -e "inject=$1:$2" \
        cordon-changes --workspace "$WORK" --since "$SINCE" --apply "${@:3}"
}

# Runs a shell line as root of a new mount namespace, with spare places that are its own.
in_namespace() {
    needs_user_namespaces
    export KEPT LAYER SINCE UPPER WORK
    unshare -Urm bash -ec "mount -t tmpfs spare /dev/shm
        [[ \$WORK == /var/tmp/* ]] ||
            { mount --rbind /var/tmp /var/tmp && mount -o remount,bind,ro /var/tmp; }
        $1"
}

@test "a file that both sides changed is a conflict: nothing is applied, and both are kept" {
    three_files
    echo -n host >b
    run -125 apply
    said 'conflict at b'
    said 'nothing was applied'
    [[ $(cat a b c) == oldhostold && -e gone/f && $(tar -xOf "$(kept_path)" b) == new ]]
    [[ $(cordon-changes --kept)/layer.tar == "$(kept_path)" ]]

    command=$(by_hand)
    run -125 sh -c "$command"
    (cd / && sh -c "$command --force")
    all_applied
}

@test "a change that keeps the size and the modification time is still a conflict" {
    three_files
    touch -r b "$OUTSIDE/time" && echo -n odd >b && touch -r "$OUTSIDE/time" b
    run -125 apply
    said 'conflict at b'
}

@test "a file that the host made or changed below a deleted directory is a conflict" {
    mkdir -p d/deep && touch d/deep/f
    for whiteout in .wh.d d/.wh..wh..opq d; do
        layer "file $whiteout"
        start
        echo "$whiteout" >d/deep/f
        run -125 apply
        said 'conflict at d'
        [[ $(cat d/deep/f) == "$whiteout" ]]
    done
    start
    touch d/new
    run -125 apply
    [[ -e d/new ]]
}

@test "a new file on both sides, a chmod, and a directory moved into place are conflicts" {
    mkdir d other && echo old >d/f && echo precious >other/f && touch script
    start
    echo host >new && chmod +x script && mv d d.old && mv other d
    layer 'file new data=x' 'file script data=x' 'dir d' 'file d/f data=x'
    run -125 apply
    said 'conflict at new'
    said 'conflict at script'
    said 'conflict at d/f'
}

@test "the host's changes to other files, or to the same effect, are no conflict" {
    mkdir d && touch d/theirs
    three_files
    echo host >d/theirs && touch d/more && echo -n new >a
    layer 'file a data=new' 'dir d' 'file d/ours'
    apply
    [[ $(cat d/theirs) == host && -e d/more && -e d/ours ]]
}

@test "a file that the host changes while the others are staged is a conflict too" {
    three_files
    background injecting fchmod signal=STOP:when=3 --layer "$LAYER" 2>"$OUTSIDE/said"
    job=$!
    staged() { compgen -G "$KEPT/*/stage/3"; }
    eventually staged
    echo -n host >b
    wake() {
        kill -CONT "$(pgrep -P "$(pgrep -P "$job")")" || true
        grep -q 'kept in' "$OUTSIDE/said"
    }
    eventually wake
    grep 'conflict at b' "$OUTSIDE/said"
    [[ $(cat a b c) == oldhostold && -e gone/f ]]
}

@test "SIGTERM, SIGINT or SIGHUP while files are written leaves the workspace as it was" {
    three_files
    before=$(describe .)
    for signal in TERM INT HUP; do
        rm -rf "$KEPT"
        run -125 injecting sendfile "signal=$signal:when=2" --layer - <"$LAYER"
        said 'interrupted; nothing was applied'
        [[ $(describe .) == "$before" ]]
    done
    sh -c "$(by_hand)"
    all_applied
}

@test "a signal while the changes arrive waits until they are safe" {
    three_files
    run -125 injecting flock signal=TERM:when=1 --layer - <"$LAYER"
    cmp "$LAYER" "$(kept_path)"
    [[ $(cat a b c) == oldoldold ]]
}

@test "a signal while files are renamed into place lets that finish" {
    three_files
    run -0 injecting renameat signal=TERM:when=3 --layer - <"$LAYER"
    all_applied
}

@test "after SIGKILL before any step, the next use says how to apply the changes" {
    three_files
    run -137 injecting sendfile signal=KILL:when=2 --layer - <"$LAYER"
    [[ $(cat a b c) == oldoldold && $(echo .[!.]* *) == '.[!.]* a b c gone' ]]
    run -0 cordon-changes --workspace . --layer "$LAYER" --list
    said 'an earlier run was killed, and nothing of it is applied'
    command=$(by_hand)
    run -0 cordon-changes --workspace . --layer "$LAYER" --list
    never_said killed
    sh -c "$command"
    all_applied
}

@test "a run that applies nothing also tells of the changes that a killed one has kept, once" {
    three_files
    run -137 injecting sendfile signal=KILL:when=2 --layer - <"$LAYER"
    run -0 cordon --mode discard true
    said 'an earlier run was killed'
    run -0 cordon --mode discard true
    [[ ! $output ]]
}

@test "a signal between the command's end and the write-back does not end the run in silence" {
    needs strace
    # signalled SIGNAL FILE: nswrap gets the signal as it looks for changes in the upper directory.
    signalled() {
        local calls=$OUTSIDE/calls before
        strace -o "$calls" -e trace=getdents64,openat nswrap -p default --mode apply true
        before=$(sed '/upper"/q' "$calls" | grep -c ^getdents64)
        strace -o "$calls" -e trace=getdents64 -e "inject=getdents64:signal=$1:when=$((before + 1))" \
            nswrap -p default --mode apply touch "$2"
    }
    nswrap -p default --mode apply touch first
    # It counts as the terminal's, which cordon-changes was not yet there to get.
    run -0 signalled INT second
    [[ -e second ]]
    hold_workspace_lock
    run -125 signalled TERM third
    said 'interrupted; nothing was applied'
    kill "$LOCKER"
    [[ ! -e third ]]
    sh -c "$(by_hand)"
    [[ -e third ]]
}

# A layer with an index in which `new` is staged, for a repository whose own has only `old`.
staged_in_layer() {
    git init -q && touch old new && git add old
    mkdir "$OUTSIDE/.git" && cp .git/index "$OUTSIDE/.git/index"
    GIT_INDEX_FILE=$OUTSIDE/.git/index git add new
    tar -C "$OUTSIDE" -cf "$LAYER" .git/index
    start
}

@test "git's index may be refreshed until the moment that it is replaced, but not changed" {
    # The host runs its line after the review, while the new index is being staged.
    at_last_moment() {
        rm -rf .git "$OUTSIDE/.git" "$KEPT"
        staged_in_layer
        background injecting fchmod signal=STOP:when=1 --layer "$LAYER" 2>"$OUTSIDE/said"
        local job=$!
        eventually compgen -G "$KEPT/*/stage/1"
        eval "$1"
        wake() {
            kill -CONT "$(pgrep -P "$(pgrep -P "$job")")" || true
            ! kill -0 "$job"
        }
        eventually wake
    }
    at_last_moment 'inode=$(stat -c %i .git/index); touch -d @1 old; git status; [[ $(stat -c %i .git/index) != "$inode" ]]'
    [[ $(git ls-files | xargs) == 'new old' && ! -s $OUTSIDE/said ]]
    at_last_moment 'touch host; git add host'
    grep 'conflict at .git/index' "$OUTSIDE/said"
    [[ $(git ls-files | xargs) == 'host old' && ! -e .git/index.lock ]]
}

@test "the next run removes the lock on git's index that SIGKILL has left" {
    staged_in_layer
    run -137 injecting renameat2 signal=KILL:when=2 --layer - <"$LAYER"
    [[ -e .git/index.lock ]]
    run -0 cordon true
    said 'all of them are applied now'
    [[ ! -e .git/index.lock && $(git ls-files | xargs) == 'new old' ]]
}

# The first exchange only tries the file system out.
killed_half_way() {
    three_files
    run -137 injecting renameat2 signal=KILL:when=3 --layer - <"$LAYER"
    [[ $(cat a b c) == newoldold ]]
}

@test "after SIGKILL half way, the next run finishes the job before its command starts" {
    killed_half_way
    run -0 cordon cat a b c
    said "all of them are applied now"
    said newnewnew
    all_applied
}

@test "if the host has edited a file meanwhile, it undoes the job instead" {
    killed_half_way
    echo -n host >c
    run -0 cordon true
    said "that has been undone"
    [[ $(cat a b c) == oldoldhost && -e gone/f && $(tar -xOf "$(kept_path)" c) == new ]]
    run -125 sh -c "$(by_hand)"
    [[ $(grep -c 'conflict at' <<<"$output") == 1 ]]
}

@test "the command that was printed for the changes also works on a workspace that is half changed" {
    killed_half_way
    sh "$KEPT"/kept-*/README
    all_applied
}

@test "after SIGKILL while an upper directory is read, that directory is safe" {
    on_overlay 'mkdir d; echo work >f'
    run -137 injecting fgetxattr signal=KILL:when=1 --upper "$UPPER"
    rm -rf "$UPPER"
    run -0 cordon-changes --kept
    said 'an earlier run was killed'
    [[ $(cat "$(kept_path)/f") == work ]]
    sh -c "$(by_hand)"
    [[ $(cat f) == work ]]
    nothing_is_kept
}

@test "a stage that had to be in the workspace is cleared away after SIGKILL" {
    three_files
    needs strace
    run -0 in_namespace 'mount -t tmpfs other-disk "$HOME"
        strace -o /dev/null -e inject=sendfile:signal=KILL:when=2 \
            cordon-changes --workspace . --since "$SINCE" --apply --layer "$LAYER" && exit 1
        [[ $(cat a b c .cordon-apply-*/*) == oldoldoldnew ]]
        cordon-changes --kept'
    said 'an earlier run was killed'
    [[ $(echo .[!.]* *) == '.[!.]* a b c gone' ]]
}

@test "a workspace whose disk fills is left as it was, and can be finished once there is room" {
    start
    layer 'file a data=new' "file big{} count=8 data=$(printf '%065536d' 0)"
    run -0 in_namespace 'mount -t tmpfs -o size=1m small "$WORK"; cd "$WORK"; echo -n old >a
        head -c 800K /dev/zero >filler
        status=0; cordon-changes --workspace . --force --layer - --apply <"$LAYER" || status=$?
        [[ $status == 125 && $(ls -A | xargs) == "a filler" && $(cat a) == old ]]
        rm filler; sh "$KEPT"/*/README; [[ $(cat a) == new && -s big7 ]]'
    said 'No space left on device; nothing was applied'
    said 'to apply them, run'
    nothing_is_kept
}

@test "a disk that fills while files are renamed leaves the workspace as it was" {
    three_files
    before=$(describe .)
    run -125 injecting renameat error=ENOSPC:when=3 --layer - <"$LAYER"
    said 'cannot write gone/f: No space left on device; nothing was applied'
    [[ $(describe .) == "$before" ]]
    sh -c "$(by_hand)"
    all_applied
}

@test "a file system that cannot exchange two files gets the same result" {
    three_files
    injecting renameat2 error=EINVAL --layer "$LAYER"
    all_applied
}

@test "a file that the host has open for writing is a conflict, since its next write would be lost" {
    three_files
    exec 8>>b
    run -125 apply 8>&-
    said 'conflict at b'
    echo -n more >&8
    exec 8>&-
    [[ $(cat a b c) == oldoldmoreold ]]
}

@test "when the state directory's disk fills, the changes are kept somewhere else" {
    start
    echo host >big0
    layer "file big{} count=8 data=$(printf '%065536d' 0)"
    run -0 in_namespace 'mount -t tmpfs -o size=256k small "$HOME"
        cordon-changes --workspace . --since "$SINCE" --layer - --apply < <(cat "$LAYER") && exit 1
        cmp "$LAYER" /dev/shm/cordon-changes-0/kept-*/layer.tar; [[ -z $(ls "$KEPT") ]]'
    said 'kept in /dev/shm/cordon-changes-0/'
}

@test "when no disk has room for a layer, the upper directory itself is kept" {
    on_overlay 'echo work >f'
    limited() { (ulimit -f 1 && "$@" 2>&1) | cat; }
    run limited cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --apply
    said 'File too large'
    [[ $(cat "$(kept_path)/f") == work && ! -e f ]]
    sh -c "$(by_hand)"
    [[ $(cat f) == work ]]
}

@test "an upper directory that can be neither archived nor moved stays, and the status says so" {
    on_overlay 'head -c 1M /dev/urandom >f'
    run -1 in_namespace 'mount -t tmpfs -o size=64k small "$HOME"; mount -t tmpfs -o ro full /dev/shm
        cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --apply'
    said "No space left on device; the changes are still in $UPPER"
    [[ -s $UPPER/f ]]
}

@test "a policy that has gone bad since the start loses nothing" {
    three_files
    echo '[nonsense' >"$OUTSIDE/p.ini"
    run -125 cordon-changes -p "$OUTSIDE/p.ini" --since "$SINCE" --apply --layer - <"$LAYER"
    said p.ini:1
    : >"$OUTSIDE/p.ini"
    sh -c "$(by_hand)"
    all_applied
}

@test "a --changes file that cannot be written loses nothing" {
    three_files
    run -125 cordon-changes --workspace . --layer - --changes "$OUTSIDE/absent/out.tar" <"$LAYER"
    said 'cannot write'
    cmp "$LAYER" "$(kept_path)"
}
