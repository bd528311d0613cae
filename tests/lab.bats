#!/usr/bin/env bats
# The lab itself. Each test boots a kernel, so there are few.
# bats file_tags=slow

load helpers/common

setup() {
    lab=$BATS_TEST_DIRNAME/lab/run
    needs qemu-system-x86_64
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the lab passes arguments, variables, streams and status, and only --write reaches the host" {
    needs_kernel 6.1
    mkdir 'out, put'
    # shellcheck disable=SC2016 # the lab's shell expands these
    CORDON_WORD=$'two\nlines' OTHER=leak run --separate-stderr "$lab" --kernel 6.1 \
        --write 'out, put' -- sh -c '
            printf "%s|" "$1" "$CORDON_LAB" "$CORDON_WORD" "${OTHER-}" "$(uname -r | cut -d. -f-2)"
            echo complaint >/dev/stderr
            echo kept >"out, put/file"
            touch lost && unshare -Urm true && test -c /dev/kvm && exit 7' - "it's \$here"
    [ "$status" = 7 ]
    [ "$output" = $'it\'s $here|6.1|two\nlines||6.1|' ]
    # shellcheck disable=SC2154 # set by run
    [ "$stderr" = complaint ]
    [ "$(cat 'out, put/file')" = kept ]
    [ ! -e lost ]
}

@test "a kernel panic in the lab gives 125 and the console" {
    needs_kernel 6.1
    [ -z "${CORDON_LAB-}" ]
    # shellcheck disable=SC2016 # the lab's shell expands it
    run -125 "$lab" --kernel 6.1 -- sh -c '[ "$CORDON_LAB" ] && echo c >/proc/sysrq-trigger'
    [[ $output == *'Kernel panic'* ]]
}

@test "the lab's time limit gives 124" {
    needs_kernel 6.1
    run -124 "$lab" --kernel 6.1 --timeout 1 -- sleep 60
    [[ $output == *'time limit of 1 s'* ]]
}

@test "the lab names a kernel that the distribution lacks, and a bad option" {
    XDG_CACHE_HOME=$PWD run -125 "$lab" --kernel 2.2 -- true
    [[ $output == *'Linux 2.2'* ]]
    run -125 "$lab" --arch vax -- true
    [[ $output == *"--arch 'vax'"* ]]
    run -125 "$lab" --timeout soon -- true
    [[ $output == *"--timeout 'soon'"* ]]
}
