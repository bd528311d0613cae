#!/usr/bin/env bats
# How `make bench` gets what the benchmarks print into docs/benchmarks.

load helpers/common

setup() {
    needs python3
    common_setup
    printf '%s\n' before '<!-- targets -->' '<!-- end -->' after >README.md
    printf '%s\n' '<!-- measured: one -->' stale '<!-- end -->' method >page.md
}

# log NAME STATE SCRIPT: what a benchmark prints on an idle or a loaded machine.
log() {
    { echo "machine: $2, a test's" && TMPDIR=$WORK bash -c ". \"\$0\"; $3" "$SOURCE_TREE/tests/bench/common.bash"; } >"$1.txt"
}

report() {
    python3 -B "$SOURCE_TREE/tests/bench/report.py" . "$@"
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
| [one](page.md) | new | 0.250 | 0.25 | met |
| two (loaded) | a \| b | 1.500 | 1 | **missed** |
<!-- end -->
after
END
    diff - page.md <<'END'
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
    run ! grep 200 page.md
    python3 -c 'import xml.etree.ElementTree as xml
chart = xml.parse("start-up.svg")
a, b, c = (float(dot.get("cx")) for dot in chart.findall("{*}circle"))
assert a < b and abs((b - a) - (c - b)) < 0.2
assert {"<peer>", "200 ms", "2.00 ms"} <= {text.text for text in chart.findall("{*}text")}'
}
