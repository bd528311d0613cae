#!/usr/bin/env bats
# What cordon says when a command fails.
# lab: 6.1 6.12
# user: ordinary, slow
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

@test "a plain failure prints nothing, and nor does a success that was refused something" {
    echo made-up >.env
    run -3 cordon -c 'exit 3'
    [[ -z $output ]]
    run -0 cordon -c 'cat .env; unshare --user true 2>/dev/null; true'
    [[ -z $output ]]
}

@test "a command that fails after trying the network is told that it has none" {
    needs_user_namespaces
    # The sandbox's namespace has no route, so nothing is sent.
    local try='import socket, sys; socket.socket().connect_ex((sys.argv[1], 9)); sys.exit(1)'
    run -1 cordon -- "$PYTHON" -c "$try" 192.0.2.1
    said "tried the network, and has none"
    run -1 cordon -- "$PYTHON" -c "$try" 127.0.0.1
    [[ -z $output ]]
}

# bats test_tags=kernel
@test "a refused call is named with the flag that allows it, and is still refused" {
    needs_user_namespaces
    run -1 cordon unshare --user true
    said "Operation not permitted"
    said 'refused the system call unshare; `cordon --allow-syscall @namespaces` allows it'
    cordon --allow-syscall @namespaces unshare --user true
    run -1 cordon --quiet unshare --user true
    said "Operation not permitted"
    never_said nswrap
}

@test "each call that process 1 refuses in scwrap's place gives EPERM, and threads still start" {
    local try='import ctypes, os, platform, threading
libc = ctypes.CDLL(None, use_errno=True)
x86 = platform.machine() == "x86_64"
for name, numbers, first in [("ptrace", (101, 117), 0), ("unshare", (272, 97), 0x10000000),
        ("clone", (56, 220), 0x10000011), ("setns", (308, 268), 0), ("mount", (165, 40), 0),
        ("chroot", (161, 51), 0), ("pivot_root", (155, 41), 0),
        ("perf_event_open", (298, 241), 0), ("bpf", (321, 280), 999)]:
    assert libc.syscall(numbers[not x86], first, 0, 0, 0, 0) == -1 and ctypes.get_errno() == 1, name
assert libc.unshare(0x200) == 0
threading.Thread(target=print, args=["threaded"]).start()'
    [[ $(cordon "$PYTHON" -Sc "$try") == threaded ]]
    [[ $(cordon --quiet "$PYTHON" -Sc "$try") == threaded ]]
    [[ $(cordon --mode discard "$PYTHON" -Sc "$try") == threaded ]]
    [[ $(cordon -p base "$PYTHON" -Sc "$try") == threaded ]]
    run -159 cordon --on-violation kill "$PYTHON" -Sc "$try"
}

@test "a hidden file that the command opened is named, with a flag that can be pasted" {
    mkdir "it's [odd]"
    echo made-up | tee .env >"it's [odd]/.env"
    run -1 cordon grep made-up "it's [odd]/.env"
    ((${#lines[@]} == 1))
    [[ $output =~ \`(cordon --unhide .*)\`\ shows ]]
    [[ $(eval "${BASH_REMATCH[1]}" 'grep made-up "it'\''s [odd]/.env"') == made-up ]]
}

@test "a cache is named only if the command used its own, and the host has one" {
    unset GOPATH GOMODCACHE
    local miss='mkdir -p "$GOMODCACHE/cache"; touch "$GOMODCACHE/cache/lock"; false'
    run -1 cordon -c "$miss"
    [[ -z $output ]]
    mkdir -p ~/go/pkg/mod
    run -1 cordon -c "$miss"
    said '`cordon -p caches` lends it'
    run -1 cordon false
    [[ -z $output ]]
    run -1 cordon -p caches -c "$miss"
    [[ -z $output ]]
}

@test "a write to the rest of the work tree, or beside it, is named with a flag that cures it" {
    make_repository
    git config user.name Test
    git config user.email test@cordon.test
    mkdir sub
    cd sub
    run -128 cordon git commit --allow-empty -m x
    [[ $output =~ \`(cordon --workspace .*)\`\ allows ]]
    eval "${BASH_REMATCH[1]} git commit --allow-empty -m x"
    cd "$WORK"
    run -128 cordon git worktree add --detach ../other
    [[ $output =~ make\ it\ first,\ and\ \`(cordon --rw .*/other)\`\ allows ]]
    mkdir ../other
    eval "${BASH_REMATCH[1]} git worktree add --detach ../other"
    [[ $(git -C ../other log -1 --format=%s) == x ]]
}

@test "a write that a program does without is not blamed for a failure" {
    make_repository
    mkdir sub
    echo 'x = 1' >module.py
    cd sub
    run -3 cordon -c 'git status >/dev/null; mkdir -p "$PWD/made"
        PYTHONPATH=.. "$0" -Sc "import module"; exit 3' "$PYTHON"
    [[ -z $output ]]
}

@test "there are three lines at most" {
    touch {a,b,c,d,e}.env
    run -1 cordon -c 'cat ./*.env; false'
    ((${#lines[@]} == 3))
}
