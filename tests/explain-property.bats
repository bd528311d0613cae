#!/usr/bin/env bats
# lab: 6.1
# What --explain says is what the kernel does. CORDON_SEED and CORDON_CASES choose other cases.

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

@test "for random trees and policies, the kernel allows exactly what --explain says" {
    cases=1000
    [[ -z ${CORDON_LAB:-} ]] || cases=16
    cases=${CORDON_CASES:-$cases}
    run -0 explain-property "${CORDON_SEED:-1}" "$cases" "$IN_TMP" "$ELSEWHERE"
    read -r allowed _ denied _ cured _ refused _ <<<"${lines[-1]}"
    ((allowed > 5 * cases && denied > 5 * cases && cured >= cases / 20 && refused <= cases / 4))
}
