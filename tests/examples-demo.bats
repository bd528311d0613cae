#!/usr/bin/env bats
# The three-tier script, as ./bootstrap demo shows it.
# bats file_tags=slow

load helpers/common
load examples/common
load net/bed

teardown() {
    [[ ! ${PUBLIC-} ]] || rm -rf "$PUBLIC"
    bed_stop
}

@test "the demo lints, fetches behind the gate and tests in a VM, for an ordinary user without KVM" {
    needs egressctl curl openssl ip
    needs_vm
    local as_user=()
    ((EUID != 0)) || as_user=("$SOURCE_TREE/tests/helpers/as-user")
    PUBLIC=$(mktemp -d)
    mkdir -p "$PUBLIC/.cache/cordon-lab"
    cp "$KERNEL" "$PUBLIC/.cache/cordon-lab/"
    ((EUID != 0)) || chown -R 65534 "$PUBLIC"

    run -0 "${as_user[@]}" env -u TMPDIR HOME="$PUBLIC" "$EXAMPLES/tour/run" 20-three-tiers.sh
    never_said Skipped
    said "src/greet.c:9: warning: strcpy"
    said $'\n  fetched from a.test\n  could not reach b.test\n'
    said "with network devices: lo"$'\n  found no .env\n'
    never_said "passed on Linux $(uname -r),"
    said $'\ngreet\n'
}

@test "unconfined, the demo's project does reach the other host and the .env" {
    start_project
    echo PASSWORD=hunter2 >.env
    run -0 on_host make -s fetch test
    said "  reached b.test"
    said "  read .env"
}

@test "a native linter runs under Landlock, and its error stops the script before the fetch" {
    start_project
    cc -w -o "$OUTSIDE/lint" "$EXAMPLES"/wasi/{lint,rules}.c
    echo 'void ask(char *line) { gets(line); }' >src/ask.c
    ln -s ~/secret src/link.c
    LINTER=$OUTSIDE/lint REGISTRY=a.test run -1 on_host "$EXAMPLES/three-tiers/build.sh"
    said "src/ask.c:1: error: gets"
    said "src/link.c: Permission denied"
    [[ ! -e vendor ]]
    "$OUTSIDE/lint" src/link.c
}
