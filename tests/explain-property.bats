#!/usr/bin/env bats
# lab: 6.1
# What --explain says is what the kernel does. CORDON_SEED and CORDON_CASES choose other cases.
# bats file_tags=slow,kernel

load helpers/common

setup() {
    common_setup
    # The sandbox's own /tmp makes paths there a case apart.
    ELSEWHERE=$(mktemp -d /var/tmp/cordon.XXXXXX)
    IN_TMP=$(mktemp -d /tmp/cordon.XXXXXX)
}

teardown() {
    rm -rf "$ELSEWHERE" "$IN_TMP"
}

# explain_holds CASES SHARE: at most one policy in SHARE may be refused.
explain_holds() {
    cases=$1
    [[ -z ${CORDON_LAB:-} ]] || cases=16
    cases=${CORDON_CASES:-$cases}
    run -0 explain-property "${CORDON_SEED:-1}" "$cases" "$IN_TMP" "$ELSEWHERE"
    read -r allowed _ denied _ cured _ refused _ <<<"${lines[-1]}"
    ((allowed > 5 * cases && denied > 5 * cases && cured >= cases / 20 && refused <= cases / $2))
}

@test "for random trees and policies, the kernel allows exactly what --explain says" {
    explain_holds 1000 4
}

@test "that holds too with a private or a kept home in the tree" {
    # A home that is granted, or is the workspace, cannot be kept elsewhere.
    XDG_CACHE_HOME=$HOME/.cache CORDON_PROPERTY_HOME=yes explain_holds 600 2
}
