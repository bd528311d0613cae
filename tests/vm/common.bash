# What the tests of fcboot share. Load helpers/common first.
# shellcheck disable=SC2034 # the tests read $status

# Prints the pids of all the descendants of a process.
descendants() {
    local child
    for child in $(pgrep -P "$1"); do
        echo "$child"
        descendants "$child"
    done
}

# Prints the pid of the descendant of fcboot that is its VMM, or stands in for one.
vmm_of() {
    local pid
    for pid in $(descendants "$1"); do
        if [[ $(readlink "/proc/$pid/exe") =~ (firecracker|qemu-system|python3|agent-vmm)[^/]*$ ]]; then
            echo "$pid"
            return
        fi
    done
    return 1
}

# Whether none of these processes is left, or only as a zombie.
gone() {
    local pid
    for pid; do
        [[ $(ps -o stat= -p "$pid") =~ ^(Z|$) ]] || return 1
    done
}

# Kills the fcboot with this pid, and waits until all that it had started is gone too.
kill_and_expect_nothing_left() {
    local family
    family=$(descendants "$1")
    [[ $family ]] || return
    kill -KILL "$1"
    # shellcheck disable=SC2086 # one word a pid
    eventually gone $family
}

# Waits for a background process, and leaves its exit status in $status.
finished() {
    status=0
    wait "$1" || status=$?
}

# Whether the last event in a file has this reason and status.
ended_with() {
    [[ $(tail -n 1 "$1") == *'"event":"end"'*"\"reason\":\"$2\""*"\"status\":$3"[,\}]* ]] || {
        cat "$1" >&2
        return 1
    }
}
