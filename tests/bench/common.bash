# Sourced by every benchmark. Gives it $SOURCE_TREE, and $BENCH_DIR, which is removed at its end.
# shellcheck disable=SC2034 # the benchmarks use these variables

set -euo pipefail
BENCH_DIR=$(mktemp -d "${TMPDIR:-/var/tmp}/cordon-bench.XXXXXX")
trap 'rm -rf "$BENCH_DIR"' EXIT
SOURCE_TREE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
declare -A MEDIAN

# Whether a peer is installed; says so by name if not.
peer() {
    command -v "$1" >/dev/null || {
        echo "skipped: $1 is not installed"
        return 1
    }
}

# works NAME COMMAND...: whether a peer that is installed can run here; says why not.
works() {
    local said
    said=$("${@:2}" 2>&1 </dev/null) || {
        echo "skipped: $1 does not run here: $(tail -n 1 <<<"$said")"
        return 1
    }
}

# Runs copies of the programs from here on, as `make install` makes them and as the peers are. The
# linker's own output lies in the page cache in small pieces, which makes each exec slower.
use_copies() {
    mkdir "$BENCH_DIR/programs"
    find "$CORDON_BUILD" -maxdepth 1 -type f -perm -u+x -exec install -t "$BENCH_DIR/programs" {} +
    PATH=$BENCH_DIR/programs:${PATH#"$CORDON_BUILD":}
}

# versions PROGRAM...: names the versions of those that are installed.
versions() {
    local program found=
    for program; do
        command -v "$program" >/dev/null || continue
        found+=", $program $({ "$program" --version || "$program" -v; } 2>&1 | grep -oE -m 1 '[0-9]+[._][0-9][0-9.~_]*' | head -n 1 || true)"
    done
    [[ -z $found ]] || echo "peers: ${found#, }"
}

# The figures that follow make one table.
heading() {
    printf '\n### %s\n' "$1"
}

# figure NAME NUMBER UNIT, in one of the units that report.py knows. Times are rounded.
figure() {
    local -A formats=([ms]=.2f [ns]=.1f)
    printf "%-44s %9${formats[$3]:-s} %s\n" "$@"
}

# measure ROUNDS RUNS NAME COMMAND [NAME COMMAND]...
# Sets MEDIAN[NAME] in ms. The commands take turns, round by round, so that a change in the
# machine's load falls on all of them.
measure() {
    local rounds=$1 runs=$2 arguments=() round name median
    shift 2
    while (($#)); do
        arguments+=(--command-name "$1" "$2")
        shift 2
    done
    for ((round = 0; round < rounds; round++)); do
        hyperfine --shell=none --style none --warmup $(((runs + 9) / 10)) --runs "$runs" \
            --export-json "$BENCH_DIR/round-$round.json" "${arguments[@]}" 2>"$BENCH_DIR/errors" || {
            cat "$BENCH_DIR/errors" >&2
            return 1
        }
    done
    while IFS=$'\t' read -r name median; do
        MEDIAN[$name]=$median
        figure "$name" "$median" ms
    done < <(jq -rs '[.[].results[]] | group_by(.command)
        | map({name: .[0].command, median: ([.[].times[]] | sort | .[length / 2 | floor] * 1000)})
        | sort_by(.median)[] | [.name, .median] | @tsv' "$BENCH_DIR"/round-*.json)
    rm "$BENCH_DIR"/round-*.json
}

# target TITLE EXPRESSION LIMIT: prints the value of an awk expression against its upper limit.
target() {
    awk -v title="$1" -v limit="$3" "BEGIN { value = $2"'
        printf "%-60s %8.3f  target %s  %s\n", title, value, limit, value <= limit ? "met" : "MISSED" }'
}
