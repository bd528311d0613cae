#!/usr/bin/env bats
# A held sandbox's copy of the workspace: the host's edits go in, and its changes come out.
# Both tiers share this code, and hold-vm.bats runs it in a VM.
# user: ordinary
# shellcheck disable=SC2016,SC2154 # the sandbox's shell expands these; bats sets $stderr

load helpers/common
load helpers/changes
load vm/common
load helpers/hold

same_on_both_sides() {
    diff <(describe "$WORK") <("${JOIN[@]}" -- bash -c "$(declare -f describe); describe ." </dev/null)
}

@test "every kind of edit on the host reaches the next command" {
    mkdir -p gone/deep to-file locked
    echo old | tee in-place renamed-over gone/deep/f to-file/f to-directory locked/f mode >/dev/null
    ln -s in-place link
    chmod 555 locked
    hold cordon --mode discard
    joined 'cat in-place renamed-over; ! test -e new'

    echo new >in-place
    sed -i s/old/new/ renamed-over
    rm -r gone to-file to-directory
    mkdir -p to-directory 'new/a b'
    echo new | tee to-file to-directory/f $'new/a b/line\nbreak' locked/f >/dev/null
    head -c 1M /dev/urandom >new/large
    ln -sf renamed-over link
    chmod 751 mode
    same_on_both_sides
    for round in 1 2 3 4 5; do
        echo "$round" >in-place
        [[ $(joined 'cat in-place') == "$round" ]]
    done
    # None of that is the sandbox's work.
    joined --changes "$LAYER" true
    run -0 cordon-changes --workspace . --layer "$LAYER" --list
    [[ ! $output ]]
}

@test "with --mode apply each command that succeeds is written back, and the rest with the next" {
    echo 0 >count
    mkdir old && touch old/f
    hold cordon --mode apply --events events --deny-syscall memfd_create
    for round in 1 2 3; do
        joined 'echo $(($(cat count) + 1)) >count'
        [[ $(<count) == "$round" ]]
    done
    echo 10 >count
    joined 'echo $(($(cat count) + 1)) >count; mv old new'
    [[ $(<count) == 11 && -e new/f && ! -e old ]]

    run -1 joined 'touch pending; false'
    [[ ! -e pending ]]
    run -125 joined --mode discard true
    joined true
    [[ -e pending ]]
    rm pending
    run -0 joined '! test -e pending'
    [[ ! $output ]]
    joined 'mkdir new/closed; echo x >new/closed/f; chmod 0 new/closed/f new/closed'
    [[ $(stat -c %a new/closed) == 0 ]]
    chmod -R u+rX new
    [[ $(<new/closed/f) == x ]]
    nothing_is_kept
}

@test "with --mode discard changes stay inside until a joiner saves or applies them" {
    echo old >file
    hold cordon --mode discard --changes "$OUTSIDE/last.tar"
    joined 'echo new >file'
    run -4 joined --changes "$LAYER" 'touch second; exit 4'
    [[ $(<file) == old && $(tar -tf "$LAYER" | xargs) == 'file second' ]]
    joined --mode apply true
    [[ $(<file) == new && -e second ]]
    joined 'touch third'
    stop
    [[ ! -e third && $(tar -tf "$OUTSIDE/last.tar") == third ]]
}

@test "a server's open file keeps working while it is applied again and again" {
    hold cordon --mode apply
    joined 'mkfifo /tmp/in; cat <>/tmp/in >log &'
    for round in 1 2 3; do
        run -0 joined "echo $round >/tmp/in; until grep -q $round log; do sleep 0.01; done"
        [[ ! $output && $(<log) == "$(seq "$round")" ]]
    done
}

@test "when both sides change a file, neither version is lost" {
    echo old | tee between during deleted >/dev/null
    hold cordon --mode discard
    joined 'echo sandbox | tee between deleted'
    echo host >between
    rm deleted
    run -0 joined 'cat between between.set-aside-* deleted.set-aside-*; ! test -e deleted'
    said 'both changed between'
    said $'host\nsandbox\nsandbox'

    started --mode apply 'echo sandbox >during; echo; until test -e /tmp/done; do sleep 0.01; done'
    other=$JOINER
    started 'trap "touch /tmp/done" USR1; echo; until test -e /tmp/done; do sleep 0.01; done'
    echo host >during
    kill -USR1 "$JOINER"
    finished "$other"
    [[ $status == 125 && $(<during) == host ]]
    [[ $(tar -xOf "$KEPT"/kept-*/layer.tar during) == sandbox ]]

    joined --mode apply true
    [[ $(cat during during.set-aside-*) == $'host\nsandbox' ]]
}

@test "what is hidden stays out, also if the host makes it later, and what is protected stays in" {
    git init -q
    echo secret >.env
    SOCKET=$WORK/socket hold cordon --mode apply
    echo secret | tee .env .env.local >/dev/null
    echo shown >.env.example
    run joined 'cat .env .env.local .env.example'
    said shown
    never_said secret
    copy=$(echo ~/.cache/cordon/copies/*/copy)
    [[ -s $copy/.env.example && ! -s $copy/.env && ! -e $copy/.env.local ]]

    run -125 joined 'mkdir .vscode; touch .vscode/tasks.json fine'
    [[ -e fine && ! -e .vscode && -S socket ]]
    # It is refused once, and is no obstacle afterwards.
    joined 'touch later'
    [[ -e later && ! -e .vscode && $(<.env) == secret ]]

    git config user.name Other
    run -0 joined true
    said '.git/config is guarded'
}
