#!/usr/bin/env bats
# Every kind of copy behaves as the workspace does, and its changes come back by the same rules.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # shell lines are quoted for another shell; bats sets $output
# shellcheck disable=SC2030,SC2031,SC2317 # in_each_copy calls a test's story

load helpers/common
load vm/common
load helpers/hold
load helpers/copies

kept_layer() {
    sed -n 's/.* kept in //p' <<<"$output"
}

@test "a directory can be renamed, and the repository cloned" {
    story() {
        mkdir -p old/deep/er old/empty
        echo text >old/deep/er/file
        ln -s deep old/link
        chmod 750 old/deep
        git add old
        git commit -qm old
        run -0 inside 'git mv old new; git commit -qm moved; git clone -q . clone'
        [[ ! $output && ! -e old && -d new/empty && $(stat -c %a new/deep) == 750 ]]
        [[ $(cat new/link/er/file clone/new/deep/er/file) == $'text\ntext' ]]
        [[ $(git status --porcelain) == "?? clone/" ]]
    }
    in_each_copy
}

@test "holes, FIFOs, hard links and the root's mode go in and come back" {
    story() {
        truncate -s 1G sparse
        echo end >>sparse
        mkfifo fifo
        ln file twin
        chmod 750 .
        run -0 inside 'test -p fifo; test file -ef twin; test $(stat -c %a .) = 750
            test $(du -k sparse | cut -f1) -lt 1024; test $(tail -c 4 sparse) = end
            echo start >made; truncate -s 500M made; echo middle >>made; truncate -s 1G made
            mkfifo pipe; echo x >one; ln one two; chmod 700 .'
        [[ ! $output && -p pipe && one -ef two && $(stat -c %a .) == 700 ]]
        [[ $(du -k made | cut -f1) -lt 1024 && $(stat -c %s made) == $((1 << 30)) ]]
        [[ $(head -n 1 made) == start && $(tail -c +$((500 * 2 ** 20 + 1)) made | head -c 6) == middle ]]
    }
    in_each_copy
}

@test "a write to one name of a file reaches its others, or one line says that it has not" {
    story() {
        ln file twin
        run -0 inside 'echo two >>file'
        if [[ $COPY == overlay ]]; then
            [[ ${#lines[@]} == 1 && $(<twin) == one ]]
            said "file had other names"
        else
            [[ ! $output && file -ef twin && $(<twin) == $'one\ntwo' ]]
        fi
    }
    in_each_copy
}

@test "what is too deep is refused in words, and the rest is applied" {
    story() {
        run -125 inside 'echo x >result; mkdir -p "$(printf "d/%.0s" $(seq 2000))"'
        said "over 256 directories deep"
        [[ -s result ]]
    }
    in_each_copy
}

@test "a file that the command did not see is a conflict, whatever its times say" {
    story() {
        mkdir data other
        echo old >data/f
        echo 'only copy' >other/f
        run -125 meanwhile 'mv data old && mv other data && touch data/stamp' 'echo sandbox >>data/f; touch new'
        said "conflict at data/f"
        [[ $(<data/f) == "only copy" && ! -e new ]]
        run -125 sh -c "$(sed -n 's/.*to apply them, run: //p' <<<"$output")"
        said "conflict at data/f"
    }
    in_each_copy
}

@test "a change to a file that the host has moved away is a conflict" {
    story() {
        run -125 meanwhile 'mv file moved' 'echo sandbox >file'
        said "conflict at file"
        [[ ! -e file && $(tar -xOf "$(kept_layer)" file) == sandbox ]]
    }
    in_each_copy
}

@test "the same change on both sides, and the host's work beside the command's, are no conflict" {
    story() {
        mkdir d gone
        touch d/ours gone/f
        run -0 meanwhile 'echo same | tee file >new; touch d/theirs; chmod 700 d; rm -r gone' \
            'echo same | tee file >new; echo x >d/ours; rm -f gone/f'
        [[ ! $output && $(cat file new d/ours) == $'same\nsame\nx' && $(stat -c %a d) == 700 && ! -e gone ]]
    }
    in_each_copy
}

@test "a refresh of git's index on either side is no conflict, and staging on both is" {
    story() {
        local refresh='touch -d @$RANDOM file && git status >/dev/null'
        run -0 meanwhile "$refresh" 'touch new; git add new; git commit -qm new'
        [[ $(git ls-files | xargs) == "file new" ]]
        run -0 meanwhile 'touch staged && git add staged' 'touch -d @1 new; git status >/dev/null'
        [[ $(git ls-files | xargs) == "file new staged" ]]
        run -125 meanwhile 'touch a && git add a' 'touch b; git add b'
        said "conflict at .git/index"
    }
    in_each_copy
}

@test "--keep brings named files back from a command that fails, and one line says the rest is gone" {
    story() {
        local line='mkdir -p out/reports; echo x | tee out/reports/a.xml out/junk b.log c.tmp >file'
        run -3 inside --keep out/reports --keep '*.log' "$line; exit 3"
        [[ $(git status --porcelain -uall | xargs) == "?? b.log ?? out/reports/a.xml" ]]
        [[ $COPY != held ]] || output=$(<"$BATS_TEST_TMPDIR/holder-said")
        [[ $(grep -c 'were dropped' <<<"$output") == 1 ]]
        [[ $COPY == held ]] || said 'apart from those that --keep names'
        run -3 inside --keep absent "$line; exit 3"
        never_said 'apart from'
        [[ $COPY == held ]] || said '--keep matches none of them'
        run -0 inside --mode discard --keep c.tmp "$line"
        [[ ! $output && -s c.tmp && $(<file) == one ]]
        run -125 inside --keep ../elsewhere true
        said "is not in the workspace"
    }
    in_each_copy
}

@test "--keep brings its files back despite a conflict elsewhere, and the rest stays kept" {
    story() {
        local line='echo sandbox | tee file report clash.log >other'
        run -125 meanwhile 'echo host | tee file >clash.log' "$line" --keep report --keep '*.log'
        said 'only what --keep names was applied'
        [[ $(cat report file clash.log | xargs) == 'sandbox host host' && ! -e other ]]
        sh -c "$(sed -n 's/.*to apply them, run: //p' <<<"$output") --force"
        [[ $(cat file clash.log other | xargs) == 'sandbox sandbox sandbox' ]]
        run -125 meanwhile 'echo host >file' 'echo again | tee file >report'
        said 'nothing was applied'
        [[ $(<report) == sandbox ]]
    }
    in_each_copy
}

@test "without a copy, --keep is refused as a flag and harmless as a key" {
    run -125 cordon --keep report true
    said '--keep needs a copy'
    run -125 cordon --keep report --hold "$OUTSIDE/socket"
    said '--keep needs a copy'
    printf '[workspace]\nkeep = report\n' >"$OUTSIDE/keep.ini"
    cordon -p default -p "$OUTSIDE/keep.ini" true
    hold cordon -p default -p "$OUTSIDE/keep.ini"
    run -125 joined --keep report true
    said 'hold it with --mode discard'
    joined true
}

@test "a lock that the host's git holds on its index stays out of the copy, and the copy's stays in" {
    story() {
        touch .git/index.lock
        run -0 inside --mode discard 'touch new; git add new'
        run -125 inside 'touch new; git add new'
        said 'another git holds .git/index.lock; nothing was applied'
        [[ ! -e new ]]
        rm .git/index.lock
        inside 'touch new; git add new; touch .git/index.lock'
        [[ $(git ls-files | xargs) == 'file new' && ! -e .git/index.lock ]]
    }
    in_each_copy
}

@test "commits come back whole while the host refreshes its index without a pause" {
    story() {
        background sh -c 'while :; do touch -d "@$((time += 1))" file; git status >/dev/null; done'
        local refresher=$! round
        for round in 1 2 3 4 5 6; do
            inside "touch f$round; git add f$round; git commit -qm $round"
            git diff --cached --exit-code
        done
        kill "$refresher"
        [[ $(git rev-list --count HEAD) == 7 && -z $(find . -name '*set-aside*') ]]
    }
    in_each_copy
}

@test "a refresh of the index is no conflict even before a slow baseline has reached it" {
    needs strace
    # The child that takes the baseline stops at its first call, until the host has run its line.
    # shellcheck disable=SC2094 # the host waits for what the command writes there
    with_late_baseline() {
        local ready=$BATS_TEST_TMPDIR/ready calls=$BATS_TEST_TMPDIR/calls
        rm -f "$ready" "$ready.ended"
        {
            eventually test -s "$ready" && eventually grep -q 'stopped by SIGSTOP' "$calls" && eval "$1"
            kill -CONT "$(awk '/setsid/ { print $1; exit }' "$calls")" && echo
            # cordon-history makes that call too.
            until [[ -e $ready.ended ]]; do
                kill -CONT "$(awk '/setsid/ { last = $1 } END { print last }' "$calls")" 2>/dev/null
                sleep 0.05
            done
        } | (
            trap 'touch "$ready.ended"' EXIT
            strace -f -o "$calls" -e trace=setsid -e inject=setsid:signal=STOP \
                cordon --mode apply -c "echo ready; read go; touch $2; git add $2" >"$ready"
        )
    }
    run -0 with_late_baseline 'touch -d @1 file; git status >/dev/null' new
    [[ $(git ls-files | xargs) == 'file new' ]]
    run -125 with_late_baseline 'touch host; git add host' other
    said 'conflict at .git/index'
}

@test "touching a file that has other names brings no warning" {
    ln file "$SHARED/twin"
    run -0 inside 'touch -d @5 file'
    [[ ! $output && $(stat -c %Y file) == 5 ]]
    ln -f file "$SHARED/twin"
    run -0 inside 'echo two >file'
    said 'file had other names'
}

@test "directories come back with their times" {
    story() {
        mkdir old untouched
        touch -d @7 untouched
        inside 'mkdir -p new/deep; touch new/deep/f; touch -d @5 new/deep new old; ls untouched'
        [[ $(stat -c %Y new new/deep untouched | xargs) == '5 5 7' ]]
        [[ $COPY != overlay || $(stat -c %Y old) == 5 ]]
    }
    in_each_copy
}

@test "a directory that the host has moved away is made again for a new file, with a warning" {
    story() {
        mkdir -p src/deep
        run -0 meanwhile 'mv src lib' 'mkdir -p src/deep; touch src/deep/new'
        [[ ${#lines[@]} == 1 && -e src/deep/new ]]
        said 'src was moved or removed outside the sandbox'
    }
    in_each_copy
}

@test "status 124 means that nothing was applied, also if the command then exits 0" {
    story() {
        run -124 inside --timeout 2 --keep new 'trap "exit 0" TERM; touch new other; sleep 100 & wait'
        [[ ! -e new && ! -e other ]]
    }
    in_each_copy
}

@test "limits bind the command, and not the write-back" {
    for COPY in overlay held; do
        new_workspace
        inside --file-size 1M --open-files 16 'for i in 1 2 3; do head -c 900k /dev/urandom >f$i; done
            mkdir -p $(printf "d/%.0s" $(seq 40))'
        [[ -s f3 && -d d/d/d ]]
        run ! inside --file-size 1M 'head -c 2M /dev/zero >large'
    done
}

@test "a write-back that outlasts the time limit goes on" {
    local lock=$HOME/.cache/cordon/locks/workspaces
    cordon --mode apply touch first
    # Another write-back seems to be under way until the limit has passed.
    background python3 -c 'import fcntl, sys, time
fcntl.lockf(held := open(sys.argv[1], "w"), fcntl.LOCK_EX); print(flush=True); time.sleep(4)' "$lock" >"$OUTSIDE/locked"
    eventually test -s "$OUTSIDE/locked"
    cordon --timeout 2 --kill-after 0 --mode apply touch second
    [[ -e second ]]
}

@test "of parallel runs that append to one file, each has its line there or reports a conflict" {
    seq 48 | xargs -P8 -I{} sh -c 'cordon --mode apply -c "echo {} >>file" 2>>../said && echo {}; true' >../applied
    [[ -s ../applied && $(sed 1d file | sort) == "$(sort ../applied)" ]]
    (($(grep -c 'conflict at file' ../said) + $(wc -l <../applied) == 48))
}
