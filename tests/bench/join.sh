#!/usr/bin/env bash
# What joining a held sandbox of the process tier adds to a command.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

export XDG_CACHE_HOME=$BENCH_DIR/cache
holders=()
trap 'kill "${holders[@]}"; wait; rm -rf "$BENCH_DIR"' EXIT

# hold NAME FILES [OPTION]...: a holder with a repository of that many files as its workspace.
hold() {
    local name=$1 files=$2 directory
    shift 2
    git init -q "$BENCH_DIR/$name"
    cd "$BENCH_DIR/$name"
    for ((directory = 0; directory < files / 100; directory++)); do
        mkdir -p "src/$directory"
        touch "src/$directory"/{1..100}
    done
    cordon --hold "$BENCH_DIR/$name.socket" "$@" &
    holders+=($!)
    cordon --join "$BENCH_DIR/$name.socket" --wait -- true
}

hold small 100 --mode discard
hold large 10000 --mode discard
hold direct 100

measure 10 100 \
    bare /bin/true \
    'cordon --join' "cordon --join $BENCH_DIR/direct.socket -- /bin/true" \
    'cordon, a new sandbox' 'cordon -- /bin/true'
measure 5 20 \
    'join a copy of 100 files' "cordon --join $BENCH_DIR/small.socket -- /bin/true" \
    'join a copy of 10,000 files' "cordon --join $BENCH_DIR/large.socket -- /bin/true"
target 'ms that --join adds in the process tier' "${MEDIAN[cordon --join]} - ${MEDIAN[bare]}" 1
