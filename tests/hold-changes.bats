#!/usr/bin/env bats
# A held sandbox's copy of the workspace: the host's edits go in, and its changes come out.
# Both tiers share this code, and hold-vm.bats runs it in a VM.
# user: ordinary, slow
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

@test "changes that a join leaves unapplied are named by it, and by the join that applies them" {
    echo old >file
    hold cordon --mode apply
    run -1 joined false
    [[ ! $output ]]
    run -0 joined 'touch first'
    [[ ! $output ]]

    then_both_say() {
        said 'in the copy, and the next apply includes them'
        [[ ! -e $1 ]]
        run -0 joined true
        said 'this also applied any changes that an earlier command had left'
        [[ -e $1 ]]
        run -0 joined "rm $1"
        [[ ! $output ]]
    }
    run -3 joined 'touch failed; exit 3'
    [[ ${#lines[@]} == 1 ]]
    then_both_say failed
    run -124 joined --timeout 2 'touch late; sleep 100'
    then_both_say late
    run -1 joined --keep report 'touch report junk; false'
    then_both_say junk

    started 'trap "echo sandbox >file; touch beside; exit" USR1; echo; while :; do sleep 0.01; done'
    echo host >file
    kill -USR1 "$JOINER"
    finished "$JOINER"
    output=$(<"$JOINER_SAID")
    then_both_say beside

    run -1 joined --keep report 'echo more >report; false'
    [[ ! $output && -s report ]]
    stop
    run -1 grep dropped "$SAID"
}

@test "when both sides commit, the sandbox's commit gets a branch, and nothing else is left in .git" {
    commit() { echo "touch $1; git add $1; git -c user.name=T -c user.email=t@example.test commit -qm $1"; }
    git init -q -b main
    eval "$(commit first)"
    hold cordon --mode discard
    joined "$(commit sandbox)"
    eval "$(commit host)"
    run -0 joined --mode apply true
    branch=$(sed -n 's/.*commits are on the branch //p' <<<"$output")
    said 'both changed .git/index'
    [[ $(git log --format=%s "$branch" | xargs) == 'sandbox first' && $(git log -1 --format=%s) == host ]]
    [[ $(find .git -name '*set-aside*') == ".git/refs/heads/$branch" ]]
    git fsck --no-dangling
}

@test "a signal to a joiner during its write-back is answered with a line" {
    hold cordon --mode apply
    hold_workspace_lock
    started 'touch file; echo'
    eventually compgen -G "$KEPT/kept-*"
    kill -TERM "$JOINER"
    finished "$JOINER"
    [[ $status == 143 && ! -e file ]]
    grep 'interrupted during the write-back' "$JOINER_SAID"
    kill "$LOCKER"
    eventually test -e file
}

@test "a copy that does not fit on the disk gets no advice about a VM's disk" {
    needs_user_namespaces
    head -c 1M /dev/urandom >large
    mkdir "$OUTSIDE/small"
    XDG_CACHE_HOME=$OUTSIDE/small run -125 unshare -Urm sh -c \
        'mount -t tmpfs -o size=256k small "$XDG_CACHE_HOME" && exec cordon --mode apply --hold "$0"' "$OUTSIDE/socket"
    said 'cannot copy ./large: No space left on device'
    never_said --disk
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
    [[ $(joined "git config user.name") == Other ]]
}

# slow LINE: joins in the background with a command that has read f, and runs the line at a signal.
slow() {
    started 'old=$(cat f); trap "'"$1"'; exit" USR1; echo; while :; do sleep 0.01; done'
}

@test "an edit of the host's stays a conflict when another joiner has brought it in meanwhile" {
    echo base >f
    hold cordon --mode apply
    slow 'echo \$old sandbox >f'
    echo host >>f
    [[ $(joined 'cat f') == $'base\nhost' ]]
    kill -USR1 "$JOINER"
    finished "$JOINER"
    [[ $status == 125 && $(<f) == $'base\nhost' ]]
    run -0 joined 'cat f.set-aside-*'
    said "base sandbox"
}

@test "beside a long command, another can change what the host has edited, whose version is saved" {
    echo base >f
    hold cordon --mode apply
    slow true
    echo host >>f
    run -0 joined 'echo later >>f'
    [[ $(<f) == $'base\nhost\nlater' && $(tar -xOf "$(kept_path)" f) == $'base\nhost' ]]
    # Some of these write within the clock's tick in which they began.
    for round in {1..30}; do
        echo host >f
        run -0 joined "echo $round >>f"
        [[ $(<f) == $'host\n'"$round" ]]
    done
}

@test "a joiner that does not read what it is told holds up nobody" {
    hold cordon --mode apply
    mkfifo "$OUTSIDE/full" "$OUTSIDE/unread"
    exec 7<>"$OUTSIDE/full"
    dd if=/dev/zero of="$OUTSIDE/full" oflag=nonblock bs=4k 2>/dev/null || true
    background "${JOIN[@]}" -- sh -c 'touch first s; chmod u+s s' 2>&7
    eventually test -e first
    background "${JOIN[@]}" --changes "$OUTSIDE/unread" -- touch second
    eventually test -e second
    joined 'touch third'
    kill -TERM "$HOLDER"
    finished "$HOLDER"
    [[ $status == 143 && -e third ]]
}

@test "a joiner's --keep brings a file back each time, and nothing else" {
    hold cordon --mode discard
    for round in 1 2 3; do
        run -1 joined --keep report "echo $round | tee junk >report; false"
        [[ ! $output && $(<report) == "$round" && ! -e junk ]]
    done
}

@test "a join to a copy that nobody has changed looks at none of its files" {
    needs strace
    mkdir -p deep/er
    touch deep/er/unchanged
    local SOCKET=$OUTSIDE/socket
    background strace -f -o "$OUTSIDE/calls" -e trace=%%stat cordon --mode apply --hold "$SOCKET"
    JOIN=(cordon --join "$SOCKET")
    joined --wait true
    joined true
    before=$(grep -c unchanged "$OUTSIDE/calls")
    echo host >file
    joined 'cp file other'
    joined true
    [[ $(<other) == host && $before -gt 0 && $(grep -c unchanged "$OUTSIDE/calls") == "$before" ]]
    "${JOIN[@]}" --stop
}

@test "git knows a copy's files for those of its index, at the start and after the host's commit" {
    git init -q
    mkdir kept dropped
    echo one | tee kept/f dropped/f same-size >/dev/null
    git add . && git -c user.name=a -c user.email=a@a.test commit -qm first
    # Only its contents and its change time tell that this file has changed.
    touch -r same-size "$OUTSIDE/time" && echo two >same-size && touch -r "$OUTSIDE/time" same-size
    cp -a . "$OUTSIDE/control"
    run -0 git -C "$OUTSIDE/control" diff-files --name-only
    [[ $output == *dropped/f* ]]

    hold cordon --mode discard
    [[ $(joined 'git diff-files --name-only') == same-size ]]
    echo two >dropped/f
    git -c user.name=a -c user.email=a@a.test commit -qam second
    [[ ! $(joined 'git diff-files --name-only') ]]
    joined 'git sparse-checkout set kept && ! test -e dropped'
}

@test "a file that the host only touches, or puts back, leaves the sandbox's change to it alone" {
    mkdir deep
    echo old | tee edited removed mode deep/moved really left >/dev/null
    ln -s edited link
    hold cordon --mode discard
    joined 'echo new >edited; rm removed really; chmod +x mode; mv deep deeper; ln -sf mode link'
    touch edited mode
    touch -d 2020-02-02 left
    rm -r removed deep link
    mkdir deep
    echo old | tee removed deep/moved >/dev/null
    ln -s edited link
    echo host >really
    run -0 --separate-stderr joined --mode apply 'date -r left +%Y'
    [[ $output == 2020 && $stderr == *"had removed really"* && $stderr != *$'\n'* ]]
    [[ $(echo *) == "deeper edited left link mode really" && -x mode && $(readlink link) == mode ]]
    [[ $(cat edited really) == $'new\nhost' ]]
}
