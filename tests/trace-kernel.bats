#!/usr/bin/env bats
# user: ordinary, slow
# lab: 6.1
# What depends on the kernel's ptrace and seccomp, in few processes.
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr
# bats file_tags=kernel

load helpers/common
load helpers/process
load helpers/trace

@test "--trace tells an ungranted path from a missing one, counts, and names a refused call" {
    echo data >"$OUTSIDE/present"
    run -1 --separate-stderr traced sh -c 'cat "$0/present" "$0/missing" "$0/present"; "$1" call keyctl' \
        "$OUTSIDE" "$ATTEMPT"
    [[ $output == EPERM ]]
    listed 2 read "$OUTSIDE/present"
    listed 1 call keyctl
    [[ $(advised) == "[files]"$'\n'"ro = $OUTSIDE/present"$'\n[syscalls]\nallow = keyctl' ]]
    recorded ".event == \"denied\" and .path == \"$OUTSIDE/present\" and .reason == \"not-granted\" and .program == \"cat\""
    run -1 grep missing "$EVENTS"
}

@test "--learn grants the file that was read, and not the one beside it" {
    echo data | tee "$OUTSIDE/used" >"$OUTSIDE/unused"
    run -0 cordon --rwx "$OUTSIDE" --learn ~/p.ini cat "$OUTSIDE/used"
    [[ $output == data ]]
    learnt ~/p.ini "ro = $OUTSIDE/used"
}
