# For the tests of cordon-changes.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

setup() {
    common_setup
    needs cordon-changes python3
    unset XDG_STATE_HOME
    umask 022
    KEPT=$HOME/.local/state/cordon/changes
    LAYER=$BATS_TEST_TMPDIR/layer.tar
    UPPER=$BATS_TEST_TMPDIR/upper
}

teardown() {
    common_teardown
    chmod -R u+rwX "$BATS_TEST_TMPDIR"
}

layer() {
    "$SOURCE_TREE/tests/helpers/make-layer" "$@" >"$LAYER"
}

# The copy is made now. Files are stamped by a clock that lags by up to two ticks.
start() {
    SINCE=$(date +%s%N)
    sleep 0.03
}

apply() {
    cordon-changes --workspace "$WORK" --since "$SINCE" --layer "$LAYER" --apply "$@"
}

# Runs a shell line on a real overlay of the workspace, which leaves its changes in $UPPER.
on_overlay() {
    needs_user_namespaces
    mkdir "$UPPER" "$UPPER.work"
    start
    # shellcheck disable=SC2016
    unshare -Urm sh -ec 'mount -t overlay -o "userxattr,lowerdir=$0,upperdir=$1,workdir=$1.work" \
        overlay "$0" && cd "$0" && eval "$2"' "$WORK" "$UPPER" "$1"
}

# Everything about a tree that writing back should get right.
describe() {
    (cd "$1" && find . -mindepth 1 \( -type d -printf '%M %p\n' -o -printf '%M %n %s %p %l\n' \) &&
        find . -type f -readable -size -10M -exec cksum {} +) | LC_ALL=C sort
}

nothing_is_kept() {
    [[ -z $(ls -A "$KEPT" 2>/dev/null) ]]
}

# The path and the command that the last `run` printed.
kept_path() {
    sed -n 's/.* kept in //p' <<<"$output"
}

by_hand() {
    sed -n 's/.*to apply them, run: //p' <<<"$output"
}

# Makes another write-back seem to be under way, until the process $LOCKER is killed.
hold_workspace_lock() {
    (umask 077 && mkdir -p "$HOME/.cache/cordon/locks")
    background python3 -c 'import fcntl, signal, sys
fcntl.lockf(held := open(sys.argv[1], "w"), fcntl.LOCK_EX); print(flush=True); signal.pause()' \
        "$HOME/.cache/cordon/locks/workspaces" >"$OUTSIDE/locked"
    LOCKER=$!
    eventually test -s "$OUTSIDE/locked"
}
