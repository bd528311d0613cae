# What the tests of --hold and --join share. Load helpers/common and vm/common first.
# shellcheck disable=SC2034 # the tests use these variables

# hold PROGRAM [OPTION]...: starts a holder, sets HOLDER to its pid, and waits until it is ready.
hold() {
    : "${SOCKET:=$OUTSIDE/socket}"
    JOIN=("$1" --join "$SOCKET")
    SAID=$BATS_TEST_TMPDIR/holder-said
    local ready=$BATS_TEST_TMPDIR/ready line
    rm -f "$ready"
    mkfifo "$ready"
    "$@" --hold "$SOCKET" --ready-fd 1 >"$ready" 2>"$SAID" 3>&- &
    HOLDER=$!
    BACKGROUND+=("$HOLDER")
    read -r line <"$ready" || {
        wait "$HOLDER" || line=$?
        cat "$SAID" >&2
        return "${line:-1}"
    }
}

# joined [OPTION]... SHELL-LINE
joined() {
    "${JOIN[@]}" "${@:1:$#-1}" -- sh -c "${*: -1}" </dev/null
}

# started SHELL-LINE: joins in the background, sets JOINER, and waits for the line to print.
started() {
    local out
    out=$(mktemp "$BATS_TEST_TMPDIR/out.XXXXXX")
    background "${JOIN[@]}" "${@:1:$#-1}" -- sh -c "${*: -1}" >"$out" 2>&1
    JOINER=$!
    JOINER_SAID=$out
    eventually test -s "$out"
}

# Whether the sandbox has a process with this command line.
runs() {
    "${JOIN[@]}" -- pgrep -fx "$1" >/dev/null </dev/null
}

has_ended() {
    local status=0
    runs "$1" || status=$?
    ((status == 1))
}

stop() {
    "${JOIN[@]}" --stop
    finished "$HOLDER"
    # shellcheck disable=SC2154 # set by finished
    ((status == 0)) && [[ ! -e $SOCKET ]]
}
