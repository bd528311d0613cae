#!/usr/bin/env bats
# Random sequences of everyday git, outside and inside. GIT_SEED and GIT_SEQUENCES choose others.
# user: ordinary, slow
# bats file_tags=slow

load helpers/common

setup() {
    needs git git-lfs python3
    common_setup
}

compare() {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/differential/compare.py" "$WORK" "$@"
}

@test "random sequences of git commands give the same refs, index, tree and tracking as outside" {
    run -0 compare
    echo "# ${lines[-1]}" >&3
    said " 0 different"
}

@test "a sandbox that loses changes is told apart" {
    GIT_SEED=2 GIT_SEQUENCES=1 run -1 compare --mode discard
    said " 1 different"
}

@test "git takes the files that a run wrote for unchanged, also where it does not look again" {
    # A merge that is aborted on the host, after a direct run and a held copy; a sparse checkout inside.
    for seed in 226 231 105 283; do
        GIT_SEED=$seed GIT_SEQUENCES=1 run -0 compare
        said "1 equal"
        chmod -R u+w "$WORK" && rm -r "${WORK:?}"/*
    done
}
