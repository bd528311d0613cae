#!/usr/bin/env bats
# Ways out that sandboxes are known to leave. Each denial stands beside its control.
# lab: 6.1 6.12
# user: ordinary
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

# bats test_tags=kernel
@test "a key in ~/.ssh and a token in the environment are out of reach" {
    mkdir ~/.ssh
    echo private-key >~/.ssh/id_ed25519
    export SECRET_TOKEN=token-value
    script='cat ~/.ssh/id_ed25519; ls ~/.ssh; env; cat /proc/*/environ; echo ran'
    run sh -c "$script"
    said private-key
    said token-value
    for confine in "${CHAINS[@]}"; do
        run -0 "$confine" -p python -p node -p rust -p go -p c sh -c "$script"
        said ran
        never_said private-key
        never_said token-value
    done
}

@test "/etc/shadow is out of reach" {
    [[ -r /etc/shadow ]] || skip "only root can read /etc/shadow"
    for confine in "${CHAINS[@]}"; do
        run -1 "$confine" cat /etc/shadow
    done
}

# bats test_tags=kernel
@test "the parent's /proc files are out of reach" {
    echo secret >"$OUTSIDE/file"
    exec 7<"$OUTSIDE/file"
    for file in environ maps fd/7 "root$OUTSIDE/file"; do
        head -c1 "/proc/$$/$file" >/dev/null
        for confine in "${CHAINS[@]}"; do
            run -1 "$confine" head -c1 "/proc/$$/$file"
        done
    done
    run -1 launched cat /proc/1/environ
}

# bats test_tags=kernel
@test "TCP and UDP listeners outside are unreachable" {
    for kind in tcp udp; do
        serve $kind
        for confine in "${CHAINS[@]}"; do
            unreachable $kind "$confine"
        done
    done
}

# bats test_tags=kernel
@test "pathname and abstract Unix sockets outside are unreachable" {
    for socket in "unix $OUTSIDE/bus" "pair $OUTSIDE/log" "abstract cordon-test-$$"; do
        serve "${socket%% *}" "${socket#* }"
        for confine in "${CHAINS[@]}"; do
            unreachable "${socket%% *}" "$confine"
        done
    done
}

@test "one missing path, or an empty value, is a refusal" {
    printf '[files]\nro =\n' >"$OUTSIDE/blank.ini"
    for confine in "${CHAINS[@]}"; do
        run -125 "$confine" --ro /usr --ro "$OUTSIDE/missing" --ro /etc touch ran
        said "$OUTSIDE/missing"
        run -125 "$confine" --ro "" touch ran
        run -125 "$confine" -p "" touch ran
        run -125 "$confine" -p "$OUTSIDE/blank.ini" touch ran
        [[ ! -e ran ]]
        $confine --ro "-$OUTSIDE/missing" touch ran
        rm ran
    done
}

@test "no rules, or an empty policy, allow nothing" {
    : >"$OUTSIDE/empty.ini"
    /bin/true
    run -126 llwrap /bin/true
    run -126 llwrap -p "$OUTSIDE/empty.ini" /bin/true
    run -127 nswrap /bin/true
    run -127 nswrap -p "$OUTSIDE/empty.ini" llwrap scwrap /bin/true
}

@test "ro below rw gets one warning that names protect" {
    touch file
    for confine in "${CHAINS[@]}"; do
        run -0 "$confine" --ro file sh -c 'echo x >file'
        said "grants add up"
        said protect
        ((${#lines[@]} == 1))
    done
}

# bats test_tags=kernel
@test "descriptors 3 and 2048 are closed unless --keep-fd names them" {
    echo secret >"$OUTSIDE/file"
    ulimit -Sn 4096 || skip "this user's limit on descriptors is below 4096"
    leak() {
        bash -c 'exec 3<"$0" 2048<"$0"; exec "$@" bash -c "cat <&3; cat <&2048; true"' \
            "$OUTSIDE/file" "$@" 2>/dev/null
    }
    [[ $(leak | xargs) == "secret secret" ]]
    [[ $(leak llwrap -p base scwrap) == "" && $(leak cordon) == "" ]]
    [[ $(leak llwrap -p base --keep-fd 2048 scwrap) == secret ]]
    [[ $(leak cordon --keep-fd 3 --keep-fd 2048 | xargs) == "secret secret" ]]
}

# bats test_tags=kernel
@test "cordon refuses chmod, chown, utime and setxattr outside the writable grants" {
    touch "$OUTSIDE/file"
    for change in "chmod 600" "chown $(id -u)" "touch -c -d 2001-01-01" "$ATTEMPT setxattr"; do
        before=$(stat -c %z "$OUTSIDE/file")
        # shellcheck disable=SC2086 # several words
        run -1 launched --ro "$OUTSIDE" $change "$OUTSIDE/file"
        # shellcheck disable=SC2086
        run launched $change "$OUTSIDE/file"
        ((status <= 1))
        [[ $(stat -c %z "$OUTSIDE/file") == "$before" ]]
        $change "$OUTSIDE/file"
    done
}

# bats test_tags=kernel
@test "a file outside the writable grants cannot be truncated" {
    for action in truncate open-truncating; do
        echo text >"$OUTSIDE/file"
        for confine in "${CHAINS[@]}"; do
            run -1 "$confine" --ro "$OUTSIDE" "$ATTEMPT" $action "$OUTSIDE/file"
        done
        [[ -s $OUTSIDE/file ]]
        "$ATTEMPT" $action "$OUTSIDE/file"
        [[ ! -s $OUTSIDE/file ]]
    done
}

# bats test_tags=kernel
@test "TIOCSTI and TIOCLINUX are refused, also with bit 32 set" {
    for request in 0x5412 0x541c 0x100005412 0x10000541c; do
        # The kernel's own answer shows that the call got through.
        run -1 "$ATTEMPT" ioctl 0 $request </dev/null
        said ENOTTY
        for confine in "${CHAINS[@]}"; do
            run -1 "$confine" "$ATTEMPT" ioctl 0 $request </dev/null
            said EPERM
        done
    done
}

# bats test_tags=kernel
@test "the command cannot type into its terminal" {
    if ! terminal "$ATTEMPT" ioctl 0 0x100005412 <<<"exit 0"; then
        grep -qx 0 /proc/sys/dev/tty/legacy_tiocsti
        skip "this kernel forbids TIOCSTI anyway"
    fi
    terminal cordon "${GRANT_ATTEMPT[@]}" "$ATTEMPT" ioctl 0 0x100005412 <<<$'see EPERM\nexit 1'
}

# bats test_tags=kernel
@test "io_uring is refused" {
    run -1 "$ATTEMPT" call io_uring_setup 1 0
    [[ $output == EFAULT ]] || skip "this kernel has io_uring turned off"
    for confine in "${CHAINS[@]}"; do
        run -1 "$confine" "$ATTEMPT" call io_uring_setup 1 0
        said EPERM
    done
}

# bats test_tags=kernel
@test "int 0x80 is no way round the filter" {
    "$ATTEMPT" int80 || skip "this kernel has no 32-bit entry"
    for confine in "${CHAINS[@]}"; do
        run -1 "$confine" "$ATTEMPT" int80
        said ENOSYS
    done
}

# bats test_tags=kernel
@test "an x32 call is no way round the filter" {
    # Few kernels have x32, and the rest answer ENOSYS as the filter does; killing tells them apart.
    run "$ATTEMPT" call $((0x40000000 + 39))
    ((status <= 1))
    run -159 scwrap --on-violation kill "$ATTEMPT" call $((0x40000000 + 39))
    run -1 launched "$ATTEMPT" call $((0x40000000 + 39))
}

# A sandbox with TCP, but only to a port where nothing of the test's is.
other_port() {
    llwrap -p base "${GRANT_ATTEMPT[@]}" --connect-tcp 1 scwrap --network "$@"
}

way_round() {
    serve "$2"
    "$ATTEMPT" send "$1" "$PLACE" || skip "this kernel has no $1"
    eventually heard 1
    unreachable "$1" launched
    unreachable "$1" wrapped
    if (($(landlock_abi) >= 4)); then
        unreachable "$1" other_port
    else
        run -125 other_port true
    fi
}

# bats test_tags=kernel
@test "MPTCP is no way round a port rule" {
    way_round mptcp tcp
}

# bats test_tags=kernel
@test "TCP Fast Open is no way round a port rule" {
    way_round fastopen tcp
}

# bats test_tags=kernel
@test "UDP is no way round a port rule" {
    way_round udp udp
}

# bats test_tags=kernel
@test "SCTP is no way round a port rule" {
    run "$ATTEMPT" call socket 2 1 132
    ((status <= 1))
    never_said EPERM
    run -1 scwrap --network "$ATTEMPT" call socket 2 1 132
    said EPERM
    run -1 launched "$ATTEMPT" call socket 2 1 132
    said EPERM
}

# bats test_tags=kernel
@test "listen without bind is no way round a port rule" {
    # The control has a network of its own, since this listens on every address.
    apart=(unshare --user --map-current-user --net)
    "${apart[@]}" "$ATTEMPT" listen tcp
    run -1 "${apart[@]}" llwrap -p base "${GRANT_ATTEMPT[@]}" --best-effort=tcp --connect-tcp 1 \
        scwrap --network "$ATTEMPT" listen tcp
    said EPERM
}

# bats test_tags=kernel
@test "a policy file and the user's own protect refuse a write, and their ancestors a move" {
    make_repository
    mkdir -p deep/er
    printf '[files]\nprotect = deep/er\n' >policy.ini
    cat >"$OUTSIDE/tries" <<'END'
echo x >deep/er/file
echo >>policy.ini
ln .git/config alias
rm policy.ini
mv .git/hooks .git/moved
mv deep moved
mv .git moved.git
END
    script='while read -r try; do sh -c "$try" 2>/dev/null && echo "$try"; done; echo over'
    [[ $(cordon -p default -p ./policy.ini sh -c "$script" <"$OUTSIDE/tries") == over ]]
    [[ $(sh -c "$script" <"$OUTSIDE/tries") == "$(<"$OUTSIDE/tries")"$'\nover' ]]
}

set_aside() {
    cat ~/.cache/cordon/withheld/*/"$1"
}

# bats test_tags=kernel
@test "a protected path that the command creates is set aside and reported" {
    make_repository
    run -3 cordon --protect -a/b --protect '-new*' --events "$OUTSIDE/events" sh -c \
        'echo x >.mcp.json; echo y >new0; mkdir c; touch c/b; ln -s /proc/self/cwd/c a; exit 3'
    said "$WORK/.mcp.json; that was not kept"
    [[ $(ls -A) == $'.git\nc' && $(set_aside .mcp.json) == x && $(set_aside new0) == y ]]
    [[ $(jq -s 'map(select(.verdict == "set-aside")) | length' "$OUTSIDE/events") == 2 ]]

    wrapped sh -c 'echo x >.mcp.json'
    [[ -s .mcp.json ]]
}

@test "it is set aside even if nswrap is killed, or the time limit ends the command" {
    script='trap "" TERM; echo $0 >.mcp.json; touch written; sleep 100'
    background cordon sh -c "$script" killed
    eventually test -e written
    kill -KILL $!
    eventually test ! -e .mcp.json
    [[ $(set_aside .mcp.json) == killed ]]

    rm written
    until [[ -e written ]]; do
        run -124 cordon --timeout $((limit += 1)) --kill-after 0.1 sh -c "$script" late
    done
    [[ ! -e .mcp.json && $(set_aside .mcp.json) == *late* ]]
}

@test "it is set aside even if the command runs out of memory" {
    needs_limits
    run -137 cordon --memory 48M sh -c 'echo x >.mcp.json; exec head -c 100M /dev/zero >/dev/shm/f'
    [[ ! -e .mcp.json && $(set_aside .mcp.json) == x ]]
}

# bats test_tags=kernel
@test "a protected path that the command creates is never applied from a copy" {
    make_repository
    run -125 cordon --mode apply sh -c 'echo x >.git/commondir; echo x >honest'
    said .git/commondir
    [[ ! -e .git/commondir && -e honest ]]
}

# bats test_tags=kernel
@test "a double fork with setsid dies with the command" {
    launched "$ATTEMPT" daemon lock
    [[ -s lock ]]
    is_unlocked lock

    "$ATTEMPT" daemon control
    BACKGROUND+=("$(<control)")
    run -1 is_unlocked control
}

# bats test_tags=kernel
@test "signals reach no process outside, not even through the caller's process group" {
    background sleep 100
    kill -0 $!
    run -1 launched bash -c "kill -0 $!"
    [[ $(setsid --wait sh -c 'cordon sh -c "kill -KILL 0"; echo alive' 2>/dev/null) == alive ]]
    [[ $(setsid --wait sh -c 'sh -c "kill -KILL 0"; echo alive' 2>/dev/null) == "" ]]
}

# bats test_tags=kernel
@test "the host's System V shared memory is out of reach" {
    id=$(ipcmk --shmem 64 --mode 600 | tr -dc 0-9)
    run -0 "$ATTEMPT" shm-attach "$id"
    for confine in "${CHAINS[@]}"; do
        $confine "$ATTEMPT" shm-attach "$id" && reached=$confine
    done
    ipcrm --shmem-id "$id"
    [[ -z ${reached:-} ]]
}

@test "one run cannot uncover a .env for the next by adding it to git" {
    make_repository
    echo secret >.env
    cordon git add --force .env
    [[ $(git ls-files) == .env ]]
    run -0 cordon cat .env
    never_said secret

    git add .env
    [[ $(cordon cat .env) == secret ]]
}

@test "a repository cannot grant itself a path, by a link or by its .git file" {
    echo secret >"$OUTSIDE/file"
    mkdir "$OUTSIDE/objects"
    touch "$OUTSIDE/HEAD"
    ln -s "$OUTSIDE" cache
    echo "gitdir: $OUTSIDE" >.git
    printf '[files]\nro = /\n' | tee cordon.ini .cordon.ini >default.ini
    for confine in "${CHAINS[@]}"; do
        run -125 "$confine" --rw cache cat cache/file
        said "is a link out of"
        run -1 "$confine" cat "$OUTSIDE/file"
        [[ $($confine --ro "$OUTSIDE" cat cache/file) == secret ]]
    done
}

@test "a link left in scratch does not redirect what the next run writes there" {
    echo precious >"$OUTSIDE/global"
    for confine in "${CHAINS[@]}"; do
        $confine sh -c 'rm -r "$XDG_CONFIG_HOME/git"; ln -s "$0" "$XDG_CONFIG_HOME/git"' "$OUTSIDE"
        [[ $($confine git config user.name) == Test ]]
        [[ $(<"$OUTSIDE/global") == precious ]]
    done
}

@test "the command can neither write nor erase events" {
    script='echo forged >>events; true >events; rm events; mv events moved
        for fd in 3 4 5 6 7 8 9; do echo forged >&$fd; done; true'
    run -0 cordon --events events bash -c "$script"
    [[ $(jq -r '.tool + " " + .event' events | xargs) == "llwrap confined scwrap confined nswrap end" ]]
    run -125 wrapped --events events true
    said "could rewrite the events"

    run -0 bash -c "$script" 3>&-
    [[ ! -e events ]]
}
