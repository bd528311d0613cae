# What the tests of --trace and --learn share. Load it after process.
# shellcheck disable=SC2154 # bats sets stderr

traced() {
    launched --trace --events "$EVENTS" "$@"
}
EVENTS=$BATS_TEST_TMPDIR/events

# listed COUNT ACTION SUBJECT [REGEX]: the last run's list has this row.
listed() {
    grep -E "^ +$1x $2 +" <<<"$stderr" | grep -F " $3 " | grep -q -- "${4:-}" || {
        printf 'no row %s in:\n%s\n' "$*" "$stderr" >&2
        return 1
    }
}

# The lines of a policy that the last run advised.
advised() {
    sed -n '/would allow that:$/,/^cordon-trace: /s/^    //p' <<<"$stderr"
}

# Some event passes this test of jq's.
recorded() {
    jq -es "any(.[]; $1)" "$EVENTS" >/dev/null || {
        cat "$EVENTS" >&2
        return 1
    }
}

# learnt FILE LINE...: beside the include, the file has exactly these rules.
learnt() {
    diff <(grep '^[a-z]' "$1" | sed 's/  #.*//' | sort) <(printf '%s\n' 'include = default' "${@:2}" | sort)
}
