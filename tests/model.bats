#!/usr/bin/env bats
# Random histories of write-backs under faults. MODEL_SEED and MODEL_HISTORIES choose others.
# shellcheck disable=SC2016 # the shell line is quoted for another shell
# bats file_tags=slow

load helpers/common

play() {
    needs python3 strace
    common_setup
    # The spare places for changes must be the test's own.
    run -0 unshare -Urm sh -ec 'mount --rbind /var/tmp /var/tmp; mount -o remount,bind,ro /var/tmp
        mount --bind "$1" "$1"; mount -o remount,bind,rw "$1"; exec /usr/bin/python3 -B "$0" "$1"' \
        "$BATS_TEST_DIRNAME/model/writeback.py" "$WORK"
    echo "# ${lines[-1]}" >&3
    said " 0 wrong"
}

@test "after edits, parallel runs, joins, kills and full disks, every write is somewhere that was named" {
    play
}

@test "a join takes nothing from a workspace whose write-back and recovery were both killed" {
    MODEL_SEED=509 MODEL_HISTORIES=1 play
}
