# Trying a running program's confinement from inside it. Load helpers/common first.

# Skips unless this user can attach to any process, and shows that an unconfined one can do it all.
needs_intruding() {
    needs_root "attach to any process"
    [[ $(uname -m) == x86_64 ]] || skip "this host is not x86-64"
    echo secret >"$OUTSIDE/secret"
    background tail -f /dev/null
    could $! read write socket execute trace
    run ! has_capabilities $! 0x1b
}

# could PID [WORD]...: just these of helpers/intrude.c's attempts work, on $TARGET or a file outside.
could() {
    local found
    found=$("$CORDON_BUILD/helpers/intrude" "$1" "${TARGET:-$OUTSIDE/secret}")
    [[ $found == "could:${2:+ }${*:2}." ]] || {
        echo "$found" >&2
        return 1
    }
}

# has_capabilities PID MASK: it has none beyond these.
has_capabilities() {
    ((($(sed -n 's/^CapPrm:./0x/p' "/proc/$1/status") & ~$2) == 0))
}
