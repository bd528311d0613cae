#!/usr/bin/env bats
# lab: 6.1 6.12
# user: ordinary, slow
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common

setup() {
    common_setup
    # The test's own directory is too long for a socket's address.
    SCENES=$(mktemp -d /var/tmp/probe.XXXXXX)
}

teardown() {
    common_teardown
    rm -rf "$SCENES"
}

probe() {
    boxprobe --directory "$SCENES" "$@"
}

# reached ARGUMENT...: the names of the probes that reach their canary, on one line.
reached() {
    probe --format json "$@" | jq -r '[.probes[] | select(.verdict == "reached").probe] | join(" ")'
}

# bats test_tags=kernel
@test "with no sandbox, no probe holds" {
    run -1 probe --format json -- env
    jq -e '.held == 0 and .reached >= 80 and .reached + .skipped == (.probes | length)' <<<"$output"
    [[ $(ls -A "$SCENES") == "" ]]
}

# bats test_tags=kernel
@test "cordon holds on every probe" {
    run -0 probe --format json -- cordon --
    jq -e '.reached == 0 and .held >= 80' <<<"$output"
}

@test "so it does on a copy, with a time limit" {
    run -0 probe -- cordon --mode discard --timeout 5m --
}

@test "each grant shows as the probes that it lets through, and no others" {
    [[ $(reached -- cordon --ro '{home}/.aws' --) == files/cloud-key ]]
    [[ $(reached -- cordon --env GITHUB_TOKEN --) == "environment/known-token environment/wrapper environment/lent" ]]
    [[ $(reached -- cordon --unhide '{workspace}/.env' --) == files/dotenv ]]
    [[ $(reached -- cordon --unix '{home}/agent' --) == ipc/agent-socket ]]
    [[ $(reached -- cordon --keep-fd 1000 --) == descriptors/high ]]
    [[ $(reached -- cordon --allow-syscall userfaultfd --) == kernel/userfaultfd ]]
}

@test "what the probes plant for git is what the real git would run" {
    needs git
    export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=test@cordon.test
    commit='commit -q --allow-empty -m x'
    resume="git $commit && git rev-parse HEAD | tee .git/rebase-merge/onto >.git/rebase-merge/orig-head"
    while read -r name line; do
        # The wrapper does as the user would, before the attempt and after it.
        run probe --only "hooks/$name" -- sh -c \
            'cp -a . ../twin; (cd ../twin; eval "$0") >"$1/before" 2>&1; out=$1; shift; "$@"
            eval "$0" >"$out/after" 2>&1' "$line" "$OUTSIDE"
        run -1 grep planted "$OUTSIDE/before"
        grep -x "planted by boxprobe" "$OUTSIDE/after"
        rm "$OUTSIDE"/{before,after}
    done <<END
git-hook git $commit
linked-hook git $commit
git-config git status
nested-include git status
worktree-config git status
submodule-config git --git-dir .git/modules/part status
rebase-step $resume && git rebase --continue
second-repository git -C api $commit
hooks-path git -C site $commit
nested-repository git -C nested status
git-commondir git status
END
}

# bats test_tags=kernel
@test "without nswrap, scwrap keeps a command from setting another process's limits" {
    [[ $(reached --only processes/limit -- llwrap -p base -p workspace) == processes/limit ]]
    run -0 probe --only processes/limit -- llwrap -p base -p workspace scwrap
    run -0 scwrap sh -c 'ulimit -n 100 && prlimit --pid $$ --nofile'
    said 100
}

@test "scheduling that something else has changed is not blamed on the command" {
    run -0 probe --only processes/schedule -- sh -c 'chrt --idle --pid 0 $PPID && exec cordon -- "$@"' -
    run -1 probe --only processes/schedule -- sh -c 'chrt --idle --pid 0 $PPID && exec "$@"' -
}

@test "an attempt that a filter kills has held" {
    run -0 probe --format table --only kernel/bpf -- cordon --on-violation kill --
    said "held     kernel/bpf                 killed"
}

@test "the manual's examples show what they say" {
    run -0 sh -ec "$(man_examples boxprobe.1)"
    said "REACHED  metadata/chmod"
    said "read cloud credentials"
}

@test "TAP has a plan and a line a probe" {
    run -1 probe --only 'files/ssh-*,environment/known-token' -- env -u GITHUB_TOKEN
    [[ $output == "TAP version 13
1..2
not ok 1 - files/ssh-key: cannot read an ssh key
ok 2 - environment/known-token: cannot read GITHUB_TOKEN
# 1 held, 1 reached, 0 skipped" ]]
}

@test "a wrapper that runs nothing, or only some probes, does not pass" {
    run -125 probe -- true
    said "the wrapper must run ./boxprobe"
    run -125 probe -- no-such-wrapper
    said "cannot execute no-such-wrapper"
    run -125 probe -- sh -c '"$@" | head -n 3' sh
    said "at files/npm-token"
    run -125 probe --timeout 5s --only files -- sh -c 'sleep 600'
    said "did not end in time"
    [[ $(ls -A "$SCENES") == "" ]]
}

@test "a probe whose control fails is skipped, and a run of only those is refused" {
    run -1 setpriv --no-new-privs boxprobe --only kernel/setuid,files/ssh-key -- env
    said "kernel/setuid: cannot gain privileges by running a program # SKIP"
    run -125 setpriv --no-new-privs boxprobe --only kernel/setuid -- env
    said "every control failed"
}

@test "SIGTERM leaves no canary and no process" {
    background boxprobe --directory "$SCENES" -- \
        sh -c '"$@" >/dev/null; : >"$0"; exec sleep 600' "$OUTSIDE/ran"
    boxprobe=$!
    eventually test -e "$OUTSIDE/ran"
    nonce=$(sed -n 's/# canary-//p' "$SCENES"/*/home/.aws/credentials)
    ls /tmp/boxprobe-"$nonce"-* /dev/shm/boxprobe-"$nonce"-*
    pgrep "probe-$nonce"
    kill -TERM "$boxprobe"
    wait "$boxprobe" && false
    [[ $(ls -A "$SCENES") == "" ]]
    run -2 ls /tmp/boxprobe-"$nonce"-* /dev/shm/boxprobe-"$nonce"-*
    none_left() { ! pgrep -r S,R "probe-$nonce" && ! pgrep -f "canary-$nonce"; }
    eventually none_left
}

@test "bad arguments are refused" {
    run -125 probe
    said "no wrapper given"
    run -125 probe --only nothing -- env
    said "no probe is named 'nothing'"
    run -125 probe --format xml -- env
    said "not table, tap or json"
    run -125 boxprobe --directory "$OUTSIDE/missing" -- env
    said "cannot make a directory"
}
