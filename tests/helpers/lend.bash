# For the tests of secrets and opened hosts. Load helpers/common and helpers/net first.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

# Makes up a token, which the hosts named then demand.
lend_setup() {
    net_setup
    TOKEN=tk$(head -c 18 /dev/urandom | od -An -tx1 | tr -d ' \n')Z
    export TOKEN
    rm -rf "$BED/tokens" "$BED/git"
    mkdir "$BED/tokens" "$BED/git"
    demand "$@"
    cp "$NET_TESTS/opened.py" "$OUTSIDE/"
    OPENED=("$PYTHON" "$OUTSIDE/opened.py")
}

demand() {
    local host
    for host; do echo "$TOKEN" >"$BED/tokens/$host"; done
}

# inside [OPTION]... -- COMMAND
inside() {
    on_host cordon --events "$EVENTS" --ro "$OUTSIDE/opened.py" "$@"
}

# lent [OPTION]... SHELL-LINE: with the token as a secret for a.test.
lent() {
    inside --secret TOKEN@a.test "${@:1:$#-1}" -- bash -c "${*: -1}"
}

# The server got the token so many times.
token_arrived() {
    [[ $(world_saw "^credential .*$TOKEN") == "$1" ]] || {
        cat "$BED/log" >&2
        return 1
    }
}

# Neither the last output nor the events have it.
token_stayed_out() {
    never_said "$TOKEN" && ! grep -qF "$TOKEN" "$EVENTS"
}

# A shell line that prints all that a command can read of its own, for a search outside.
# shellcheck disable=SC2016
EVERYTHING='{ env; cat /proc/[0-9]*/{environ,cmdline}; find . ~ /tmp /dev/shm "${TMPDIR%/tmp}" \
    -type f -exec cat {} +; } 2>/dev/null | grep -aoE "TWIN=[[:print:]]*|tk[0-9a-f]{8,}Z?|bWU6[[:alnum:]]+" | sort -u'
