#!/usr/bin/env bats
# How `make bench` gets what the benchmarks print into the pages.

load helpers/common

setup() {
    needs python3
    common_setup
    mkdir -p docs/benchmarks tests/bench
    PUBLIC=$PWD/docs/benchmarks
    touch "$PUBLIC/README.md"
    cd tests/bench || return
    printf '%s\n' before '<!-- targets -->' '<!-- end -->' after >README.md
    printf '%s\n' '<!-- measured: one -->' stale '<!-- end -->' method >one.md
}

# log NAME STATE SCRIPT: what a benchmark prints on an idle or a loaded machine.
log() {
    { echo "machine: $2, a test's" && TMPDIR=$WORK bash -c ". \"\$0\"; $3" "$SOURCE_TREE/tests/bench/common.bash"; } >"$1.txt"
}

report() {
    python3 -B "$SOURCE_TREE/tests/bench/report.py" ../.. "$@"
}

@test "a run replaces its own targets and figures, and no others" {
    log one idle 'target old 1 2'
    log two loaded 'target "a | b" "3 / 2" 1'
    report one.txt two.txt
    log one idle 'peer absent-peer || heading Times; figure "a thing" 1.50 ms; target new "1 / 4" 0.25'
    report one.txt
    diff - <(grep -v '^|-\|^| benchmark' README.md) <<'END'
before
<!-- targets -->
| [one](one.md) | new | 0.250 | 0.25 | met |
| two (loaded) | a \| b | 1.500 | 1 | **missed** |
<!-- end -->
after
END
    diff - one.md <<'END'
<!-- measured: one -->
- machine: idle, a test's
- skipped: absent-peer is not installed

| Times | median |
|---|--:|
| a thing | 1.50 ms |
<!-- end -->
method
END
    log one idle 'peer absent-peer || true'
    report one.txt
    grep -q '| new |' README.md
}

@test "start-up times go into the chart alone, on a logarithmic axis" {
    log one idle 'heading "Start-up of /bin/true"; figure "<peer>" 200 ms; figure cordon 2 ms; figure other 20 ms'
    report one.txt
    run ! grep 200 one.md
    python3 -c 'import xml.etree.ElementTree as xml
chart = xml.parse("../../docs/benchmarks/start-up.svg")
a, b, c = (float(dot.get("cx")) for dot in chart.findall("{*}circle"))
assert a < b and abs((b - a) - (c - b)) < 0.2
assert {"<peer>", "200 ms", "2.00 ms"} <= {text.text for text in chart.findall("{*}text")}'
}

@test "the users' page takes the tables that it names, which then stand nowhere else" {
    printf '<!-- compared: one, Boot -->\n<!-- end -->\n' >"$PUBLIC/README.md"
    printf '<!-- compared: %s -->\nold\n<!-- end -->\n' 'one, Rates' 'one, Gone' 'two, Boot' >>"$PUBLIC/README.md"
    log one idle 'heading "Boot (emulated)"; figure bare 1 ms; figure "ours, small" 2 ms
        heading Rates; figure "bulk, ours" 3 /s; figure "bulk, peer" 4 /s; figure "churn, peer" 5 /s
        heading Detail; figure inner 6 ns'
    run -0 report one.txt
    said "keeps its old table for 'compared: one, Gone'"
    diff - <(grep -v '^<!--\|^|-\|^$' "$PUBLIC/README.md") <<'END'
|  | bare | ours, small |
| Boot (emulated) | 1.00 ms | 2.00 ms |
<sub>machine: idle, a test's</sub>
|  | ours | peer |
| bulk | 3 /s | 4 /s |
| churn |  | 5 /s |
<sub>machine: idle, a test's</sub>
old
old
END
    [[ $(grep '^| ' one.md | xargs) == "| Detail | median | | inner | 6.0 ns |" ]]
}

@test "a list of benchmarks is checked first, and each is reported before the next starts" {
    needs jq
    cp "$SOURCE_TREE"/tests/bench/{run,report.py,chart.py} .
    mkdir bin
    ln -s /bin/true bin/hyperfine
    ln -s /bin/true bin/sleep
    echo 'echo "first 1  target 2  met"' >one.sh
    echo 'grep -q first README.md && echo "second 1  target 2  met"' >two.sh
    echo 'echo "third 1  target 2  met"; false' >broken.sh
    bench() { CORDON_BUILD=$PWD/bin bash ./run "$@"; }
    run -1 bench one,absent
    said "no benchmark 'absent'; choose among broken one two"
    run ! grep first README.md
    run -1 bench broken,one two
    [[ $(grep -oE 'first|second|third' README.md | xargs) == "first second" ]]
}
