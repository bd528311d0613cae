#!/usr/bin/env bats
# lab: 6.1 6.12
# user: ordinary
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

# Prints which of reading, listing, writing, creating and executing work in $OUTSIDE.
rights() {
    cp /bin/true "$OUTSIDE/file"
    "$@" sh -c 'cd "$0"; exec 2>/dev/null
        head -c1 file >/dev/null && echo read; ls >/dev/null && echo list
        true >>file && echo write; mkdir new && rmdir new && echo create; ./file && echo execute' \
        "$OUTSIDE" | xargs
}

# bats test_tags=kernel
@test "each path flag gives its rights and no others" {
    [[ $(rights) == "read list write create execute" ]]
    [[ $(rights llwrap -p base) == "" ]]
    [[ $(rights llwrap -p base --ro "$OUTSIDE") == "read list" ]]
    [[ $(rights llwrap -p base --rox "$OUTSIDE") == "read list execute" ]]
    [[ $(rights llwrap -p base --rw "$OUTSIDE") == "read list write create" ]]
    [[ $(rights llwrap -p base --rwx "$OUTSIDE") == "read list write create execute" ]]
    [[ $(rights llwrap -p base --workspace "$OUTSIDE") == "read list write create execute" ]]
}

@test "the environment is empty but for what is passed or set" {
    export A=1 B=2 MYAPP_X=3 MYAPP_Y=4
    [[ $(llwrap --rox /usr env) == "" ]]
    run -0 llwrap --rox /usr --env A --env 'MYAPP_*' --env UNSET --env C=old --env 'C=x ${y}' scwrap env
    [[ $output == $'A=1\nC=x ${y}\nMYAPP_X=3\nMYAPP_Y=4' ]]
}

# bats test_tags=kernel
@test "the command has no capabilities and cannot gain any" {
    run -0 unshare --user --map-root-user cat /proc/self/status
    never_said $'CapEff:\t0000000000000000'
    for program in "llwrap -p base" scwrap "nswrap -p base" cgwrap; do
        # shellcheck disable=SC2086 # several words
        run -0 unshare --user --map-root-user $program cat /proc/self/status
        [[ $(grep -c '^Cap.*0000000000000000' <<<"$output") == 5 ]]
        said $'NoNewPrivs:\t1'
        said $'Uid:\t0\t'
    done
}

@test "the exit status is the command's, or 125, 126 or 127" {
    run -42 llwrap -p base sh -c 'exit 42'
    [[ $output == "" ]]
    run -143 llwrap -p base sh -c 'kill $$'
    run -125 llwrap -p base
    run -125 llwrap --rxo /usr true
    said "did you mean --r"
    run -125 llwrap --require 1 true
    run -125 llwrap --keep-fd 77 true
    touch plain
    run -126 llwrap -p base --rox . ./plain
    said "not executable"
    run -127 llwrap -p base no-such-command
}

@test "options end at the command" {
    [[ $(llwrap -p base echo --ro -p --help) == "--ro -p --help" ]]
}

# bats test_tags=kernel
@test "--connect-tcp and --bind-tcp open their ports alone" {
    needs_abi 4
    serve tcp
    confine=(llwrap "${GRANT_ATTEMPT[@]}")
    unreachable tcp "${confine[@]}" --connect-tcp 1
    "${confine[@]}" --connect-tcp "$PLACE" scwrap --network "$ATTEMPT" send tcp "$PLACE"
    eventually heard 2
    run -1 "${confine[@]}" "$ATTEMPT" listen tcp 0
    said EACCES
    "${confine[@]}" --bind-tcp 0 scwrap --network "$ATTEMPT" listen tcp 0
}

@test "--connect-udp and --bind-udp open their ports alone" {
    needs_abi 10
    serve udp
    confine=(llwrap "${GRANT_ATTEMPT[@]}")
    unreachable udp "${confine[@]}" --connect-udp 1
    "${confine[@]}" --connect-udp "$PLACE" scwrap --network "$ATTEMPT" send udp "$PLACE"
    eventually heard 2
    run -1 "${confine[@]}" "$ATTEMPT" listen udp 0
    "${confine[@]}" --bind-udp 0 "$ATTEMPT" listen udp 0
}

@test "--unix opens one socket, which a writable grant does not" {
    needs_abi 9
    serve unix "$OUTSIDE/socket"
    unreachable unix llwrap "${GRANT_ATTEMPT[@]}" --rw "$OUTSIDE"
    wrapped --unix "$PLACE" "$ATTEMPT" send unix "$PLACE"
    eventually heard 2
}

# bats test_tags=kernel
@test "signals and abstract sockets stay inside" {
    needs_abi 6
    serve abstract "cordon-test-$$"
    unreachable abstract llwrap "${GRANT_ATTEMPT[@]}"
    kill -0 $!
    run -1 llwrap -p base bash -c "kill -0 $!"
}

# bats test_tags=kernel
@test "a device that is only readable takes no ioctl" {
    needs_abi 5
    run -1 llwrap -p base "${GRANT_ATTEMPT[@]}" sh -c '"$0" ioctl 0 0x80045200 </dev/urandom' "$ATTEMPT"
    said EACCES
    llwrap -p base "${GRANT_ATTEMPT[@]}" --rw /dev/urandom sh -c '"$0" ioctl 0 0x80045200 </dev/urandom' "$ATTEMPT"
}

# bats test_tags=kernel
@test "a rule that this kernel cannot enforce is a refusal, or with --best-effort one warning" {
    (($(landlock_abi) < 10)) || skip "this kernel's Landlock enforces every rule"
    run -125 llwrap -p base --connect-udp 53 true
    said "--best-effort=udp"
    run -125 llwrap -p base --best-effort=tcp --connect-udp 53 true
    run -0 llwrap -p base --best-effort=udp --connect-udp 53 --bind-udp 54 true
    ((${#lines[@]} == 1))
    said "warning"
}

@test "without Landlock it refuses" {
    without=(scwrap --deny landlock_create_ruleset llwrap)
    run -125 "${without[@]}" -p base true
    said "cannot use Landlock"
    run -1 "${without[@]}" --status
    run -0 "${without[@]}" --best-effort=landlock -p base true
    run -125 "${without[@]}" --best-effort --require-abi 1 -p base true
}

# bats test_tags=kernel
@test "--audit asks the kernel to log what happens after exec" {
    needs strace
    if (($(landlock_abi) < 7)); then
        run -125 llwrap -p base --audit true
        return
    fi
    flags() {
        strace -X raw -e trace=landlock_restrict_self llwrap -p base "$@" true 2>&1 |
            sed -n 's/^landlock_restrict_self(.*, \(.*\)).*/\1/p'
    }
    ((($(flags --audit) ^ $(flags)) == 2))
}

# bats test_tags=kernel
@test "--require-abi refuses an older kernel" {
    abi=$(landlock_abi)
    llwrap -p base --require-abi "$abi" true
    run -125 llwrap -p base --require-abi $((abi + 1)) true
}

# bats test_tags=kernel
@test "--status names what is enforced, what is open, and what closes it" {
    run -0 llwrap --status
    said "enforced  reading, writing"
    [[ $output =~ open\ +chmod.*closed\ by\ nswrap ]]
    if (($(landlock_abi) >= 4)); then said "enforced  TCP"; else said "open      TCP"; fi
}

@test "rules for nswrap are refused without it, or behind one with another policy" {
    touch secret
    printf '[policy]\ninclude = base\n[files]\nrw = .\nhide = secret\n' >"$OUTSIDE/p.ini"
    run -125 llwrap -p "$OUTSIDE/p.ini" true
    said "p.ini:5: cannot enforce 'hide' without nswrap"
    run -125 nswrap -p default --ro "$OUTSIDE" llwrap -p "$OUTSIDE/p.ini" true
    nswrap -p "$OUTSIDE/p.ini" llwrap -p "$OUTSIDE/p.ini" true

    printf '[workspace]\nmode = discard\n' >"$OUTSIDE/copy.ini"
    run -125 llwrap -p base -p "$OUTSIDE/copy.ini" true
}

@test "loopback and allow open no network without nswrap or egressctl" {
    serve tcp
    printf '[network]\nloopback = yes\nallow = a.test\n' >"$OUTSIDE/p.ini"
    unreachable tcp llwrap "${GRANT_ATTEMPT[@]}" -p "$OUTSIDE/p.ini" scwrap -p "$OUTSIDE/p.ini"
}

# bats test_tags=kernel
@test "llwrap and scwrap work in either order, with one policy file" {
    export POLICIES=$OUTSIDE
    printf '[syscalls]\ndeny = getppid\n' >"$OUTSIDE/calls.ini"
    printf '[policy]\ninclude = ${POLICIES}/calls.ini\n[files]\nrox = %s\n' "$ATTEMPT" >"$OUTSIDE/p.ini"
    "$ATTEMPT" call getppid
    for order in "llwrap scwrap" "scwrap llwrap"; do
        run -1 "${order% *}" -p "$OUTSIDE/p.ini" "${order#* }" -p "$OUTSIDE/p.ini" "$ATTEMPT" call getppid
        said EPERM
    done
}

@test "the next program is the toolchain's, whatever PATH says" {
    printf '#!/bin/sh\necho impostor\n' >scwrap
    chmod +x scwrap
    [[ $(PATH=$PWD:$PATH wrapped grep Seccomp: /proc/self/status) == *2 ]]
}

@test "scratch is one a workspace, outside it, executable, and kept between runs" {
    first=$(wrapped sh -c 'cp /bin/true "$TMPDIR" && echo "$TMPDIR"')
    [[ $first != "$WORK"* ]]
    launched sh -c '"$TMPDIR/true"'
    [[ $(wrapped --scratch "$OUTSIDE/moved" printenv TMPDIR) == "$OUTSIDE/moved/tmp" ]]
    cd "$OUTSIDE"
    run -2 wrapped ls "$first"
}

@test "the home directory is not taken for a workspace unless it is named" {
    cd ~
    for confine in "${CHAINS[@]}"; do
        run -125 "$confine" cat .gitconfig
        said "holds your home"
    done
    wrapped --workspace . cat .gitconfig
}
