#!/usr/bin/env bats
# tests/run on a small tree of its own, and the marks of the real one.

load helpers/common

setup() {
    common_setup
    mkdir -p tests/{helpers,unit} build/unit
    cp "$BATS_TEST_DIRNAME"/{run,expected-skips} tests/
    cp "$BATS_TEST_DIRNAME/helpers/host.bash" tests/helpers/
    given passes 'TEST "passes" { true; }'
}

# given NAME LINE...: a .bats file. bats would take the real word for a test of this one.
given() {
    printf '%s\n' "${@:2}" | sed 's/^TEST/@test/; s/^TAGS /# bats /' >"tests/$1.bats"
}

# unit NAME TEXT: a unit test that prints it.
unit() {
    touch "tests/unit/$1.c"
    printf '#!/bin/sh\nprintf "%s"\n' "$2" >"build/unit/$1"
    chmod +x "build/unit/$1"
}

runner() {
    env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" CORDON_ANY_SKIP="${ANY:-}" tests/run "$@" 3>&-
}

@test "a skip passes only for a reason on the list" {
    given host 'TEST "a" { skip "this host has no hardware KVM"; }'
    run -0 runner
    said "skipped   1: this host has no hardware KVM"
    [[ ${lines[-1]} == "1 passed, 0 failed, 1 skipped" ]]
    given tier 'TEST "b" { skip "wasiwrap is not on PATH"; }' 'TEST "c" { skip; }'
    run -1 runner
    said "FAILED: tier.bats: unexpected skip: 1 b"
    [[ ${lines[-1]} == "1 passed, 2 failed, 1 skipped" ]]
    ANY=yes run -0 runner
}

@test "a unit test fails if it is not built, ends early, or skips without a reason on the list" {
    unit one '1..1\n# skip this kernel has no Landlock\nnot ok 1 # SKIP name\n'
    run -0 runner unit
    for tap in '' '1..2\nok 1 - name\n' '1..1\nnot ok 1 # SKIP name\n' '1..1\nok 1 # SKIP name\n' \
        '1..1\n# skip git is not installed\nnot ok 1 # SKIP name\n'; do
        unit two "$tap"
        run -1 runner unit
        said "FAILED: unit/two"
    done
    rm build/unit/two
    run -1 runner unit
    said "unit/two was not built"
}

@test "each test is in one suite, and none runs twice" {
    given mixed 'TAGS test_tags=slow' 'TEST "long" { true; }' 'TAGS test_tags=kernel' 'TEST "short" { true; }' \
        'TAGS test_tags=lab-only' 'TEST "lab" { false; }' 'TAGS test_tags=agents' 'TEST "agent" { true; }'
    given whole 'TAGS file_tags=slow,kernel' 'TEST "whole" { true; }'
    given real 'TAGS file_tags=corpus' 'TEST "project" { true; }'
    ran() { runner "$@" | sed -n 's/^ok [0-9]* //p' | sort | xargs; }
    [[ $(ran) == "passes short" && $(ran slow) == "long whole" && $(ran agents) == agent ]]
    [[ $(ran mixed.bats) == "long short" && $(ran quick slow mixed.bats) == "long passes short whole" ]]
    [[ $(ran corpus) == project && $(ran real.bats) == project ]]
    run -2 runner absent.bats
}

@test "a file names kernels just if it has tests for the lab, and no mark or tag is misspelt" {
    cd "$BATS_TEST_DIRNAME"
    diff <(grep -l '^# lab:' ./*.bats) <(grep -lE '^# bats .*[=,](kernel|lab-only)' ./*.bats)
    local tag='(slow|corpus|agents|kernel|lab-only)'
    run -1 grep -vxE "# (user: ordinary(, slow)?|lab:( 6\.12?)+|bats (file|test)_tags=$tag(,$tag)*)" \
        <(grep -hE '^# (user:|lab:|bats [a-z]*_tags)' ./*.bats)
}
