#!/usr/bin/env bats
# shellcheck disable=SC2016 # the single quotes are for the shells inside
# bats file_tags=slow

load helpers/common
load helpers/process

# Every tenth run is killed, after 0 to 30 ms. Some work on a copy, and some leave a daemon.
one_run() {
    local number=$1 modes=(direct discard discard) status=0
    shift
    cordon "$@" --mode "${modes[number % 3]}" --rox "$ATTEMPT" --env "STRESS_MARK=$HOME" \
        sh -c '"$0" daemon /tmp/lock && { [ $(($1 % 10)) != 0 ] || sleep 0.02; }' "$ATTEMPT" "$number" &
    if ((number % 10 == 0)); then
        sleep "$(printf '0.%03d' $((RANDOM % 30)))"
        kill -KILL $!
    fi 2>/dev/null
    wait $! 2>/dev/null || status=$?
    ((status == 0 || (number % 10 == 0 && status == 137))) || echo "run $number: status $status"
}

no_process_is_left() {
    ! grep -qsa "STRESS_MARK=$HOME" /proc/[0-9]*/environ
}

cgroups() {
    find /sys/fs/cgroup -type d -name 'cordon-*' 2>/dev/null | sort
}

@test "1,000 runs, 16 at a time, a tenth of them killed, leave nothing behind" {
    make_repository
    echo secret >.env
    limits=(--timeout 5m)
    if limits_must_work; then
        limits+=(--memory 256M --pids 64)
    else
        echo "# without limits on memory and processes: this user cannot count on a cgroup" >&3
    fi
    files=$(find . | sort)
    earlier=$(cgroups)

    export -f one_run
    export ATTEMPT
    run -0 bash -c 'seq 1000 | xargs -P 16 -I{} bash -c "one_run {} $*"' - "${limits[@]}"
    [[ $output == "" ]]
    eventually no_process_is_left
    run -1 grep "$BATS_TEST_TMPDIR" /proc/self/mountinfo

    # Other tests may be running, but none of their cgroups lasts.
    before=$(comm -13 <(echo "$earlier") <(cgroups))
    swept() {
        cordon "${limits[@]}" true
        [[ -z $(comm -12 <(echo "$before") <(cgroups)) ]]
    }
    eventually swept
    [[ -z $(ls ~/.cache/cordon/copies) && $(find . | sort) == "$files" ]]
}
