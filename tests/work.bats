#!/usr/bin/env bats
# Ordinary work that sandboxes are known to break, under llwrap with scwrap and under cordon.
# lab: 6.1 6.12
# user: ordinary
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

# bats test_tags=kernel
@test "a file can be renamed between directories of the workspace" {
    mkdir a b
    # cordon then pins the directory, which must not make it a mount point.
    echo secret >a/.env
    for confine in "${CHAINS[@]}"; do
        touch a/file
        $confine "$ATTEMPT" rename a/file b/file
        rm b/file
    done
}

# bats test_tags=kernel
@test "a file can be renamed between directories under two stacked llwraps" {
    mkdir a b
    touch a/file
    llwrap -p base "${GRANT_ATTEMPT[@]}" --rw . llwrap "${GRANT_ATTEMPT[@]}" -p base --rw . \
        "$ATTEMPT" rename a/file b/file
    [[ -e b/file ]]
}

# bats test_tags=kernel
@test "every path flag takes a file, a device and a FIFO" {
    echo text >"$OUTSIDE/file"
    mkfifo "$OUTSIDE/fifo"
    for confine in "${CHAINS[@]}"; do
        for flag in --ro --rox --rw --rwx; do
            background sh -c 'echo piped >"$1"' - "$OUTSIDE/fifo"
            run -0 "$confine" $flag "$OUTSIDE/file" $flag /dev/null $flag "$OUTSIDE/fifo" \
                cat "$OUTSIDE/file" /dev/null "$OUTSIDE/fifo"
            [[ $output == $'text\npiped' ]]
        done
    done
    launched --unix "$OUTSIDE/file" --unix /dev/null --unix "$OUTSIDE/fifo" true
    llwrap -p base --best-effort=unix --unix "$OUTSIDE/file" --unix /dev/null --unix "$OUTSIDE/fifo" true
}

# bats test_tags=kernel
@test "stdio works on /dev/null, a pipe and a file outside the grants" {
    echo input >"$OUTSIDE/in"
    for confine in "${CHAINS[@]}"; do
        $confine sh -c 'cat; echo a >/dev/stdout' </dev/null >/dev/null 2>&1
        [[ $(echo piped | $confine cat) == piped ]]
        $confine sh -c 'cat /dev/stdin; echo problem >/dev/stderr' \
            <"$OUTSIDE/in" >"$OUTSIDE/out" 2>"$OUTSIDE/err"
        [[ $(<"$OUTSIDE/out") == input && $(<"$OUTSIDE/err") == problem ]]
    done
}

@test "closed stdio stays closed, and no file of the sandbox takes its place" {
    for confine in "${CHAINS[@]}"; do
        $confine --events "$OUTSIDE/events" sh -c \
            'for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] && exit 1; done; touch ran' <&- >&- 2>&-
        rm ran
    done
}

# bats test_tags=kernel
@test "process substitution works inside, and as an argument from outside" {
    for confine in "${CHAINS[@]}"; do
        [[ $($confine bash -c 'cat <(echo inner)') == inner ]]
        [[ $($confine cat <(echo outer)) == outer ]]
    done
}

# bats test_tags=kernel
@test "raw mode on /dev/tty, ttyname and openpty work" {
    script="$ATTEMPT raw-mode && tty && $PYTHON -Sc 'import os; print(os.ttyname(os.openpty()[1]))'"
    for chain in "llwrap -p base ${GRANT_ATTEMPT[*]} scwrap" "cordon ${GRANT_ATTEMPT[*]}"; do
        # shellcheck disable=SC2086 # several words
        terminal $chain sh -c "$script" <<'END'
see /dev/\w+.*\s+/dev/pts/\d
exit 0
END
    done
}

@test "an interactive shell keeps Ctrl-C, Ctrl-Z and resizing" {
    for chain in "llwrap -p base scwrap" cordon "cordon --timeout 10m"; do
        # shellcheck disable=SC2086 # several words
        terminal $chain bash --norc -i <<'END'
type sh -c 'echo $((20 + 1)); exec sleep 100'
see 21
key c
see \^C
type echo status $?
see status 130
type sh -c 'echo $((30 + 1)); read line; echo got $line'
see 31
key z
see Stopped
type fg
see fg\s.*read line
type word
see got word
type sh -c 'trap "stty size; exit" WINCH; echo $((40 + 1)); while sleep 0.1; do :; done'
see 41
resize 33 111
see 33 111
type exit 7
exit 7
END
    done
}

@test "the calling shell can suspend, resume and interrupt a sandbox" {
    for chain in "llwrap -p base scwrap" cordon "cordon --timeout 10m"; do
        for tail in "" "| cat"; do
            terminal bash --norc -i <<END
type $chain sh -c 'echo \$((20 + 1)); read a; echo got \$a; exec sleep 100' $tail
see 21
key z
see Stopped
type fg
see fg\s.*read a
type word
see got word
key c
see \^C
type echo status \$?
see status 130
type exit 0
exit 0
END
        done
    done
}

@test "Ctrl-C ends the script around the sandbox too" {
    terminal bash -c "cordon sh -c 'echo ready; exec sleep 100'; echo went on" <<'END'
see ready
key c
exit -2
END
}

@test "a script gets its terminal back after a shell has run in the sandbox" {
    terminal sh -c 'cordon sh -i; read -r line; echo "script got $line"' <<'END'
type echo $((20 + 1)); exit
see 21
type word
see script got word
exit 0
END
}

# bats test_tags=kernel
@test "Python's Lock, Pool and threads work with no network" {
    cat >pool.py <<'END'
import multiprocessing, sys, threading
if __name__ == "__main__":
    for method in sys.argv[1:]:
        context = multiprocessing.get_context(method)
        with context.Lock(), context.Pool(2) as pool:
            print(sum(pool.map(abs, [-1, -2])))
    threading.Thread(target=print, args=["thread"]).start()
END
    [[ $(launched "$PYTHON" pool.py fork forkserver) == $'3\n3\nthread' ]]
    # The forkserver needs a Unix socket, which scwrap leaves only where Landlock can judge it.
    (($(landlock_abi) >= 9)) || unix=(--network=unix)
    [[ $(llwrap -p base -p workspace -p python \
        scwrap "${unix[@]}" "$PYTHON" pool.py fork forkserver) == $'3\n3\nthread' ]]
}

@test "Node's spawnSync works with no network" {
    needs node
    lend_toolchains
    script='process.stdout.write(require("child_process").spawnSync("echo", ["child"]).stdout)'
    for confine in "${CHAINS[@]}"; do
        [[ $($confine -p node node -e "$script") == child ]]
    done
}

@test "git commits in a plain clone, a linked worktree and a submodule" {
    make_repository "$OUTSIDE/library"
    make_repository clone
    git -C clone worktree add -q "$OUTSIDE/linked"
    git -C clone -c protocol.file.allow=always submodule -q add "$OUTSIDE/library"
    for confine in "${CHAINS[@]}"; do
        for place in "$WORK/clone" "$OUTSIDE/linked" "$WORK/clone/library"; do
            cd "$place"
            run -0 "$confine" sh -c 'echo x >>file && git add file && git commit -qm "$0"' "$confine"
            [[ $output == "" && $(git log -1 --format='%s %an %ae') == "$confine Test test@cordon.test" ]]
        done
    done
}

@test "a granted file that is a link to somewhere else can be read" {
    mkdir "$OUTSIDE/etc" "$OUTSIDE/run"
    echo nameserver >"$OUTSIDE/run/resolv.conf"
    ln -s ../run/resolv.conf "$OUTSIDE/etc/resolv.conf"
    for confine in "${CHAINS[@]}"; do
        [[ $($confine --ro "$OUTSIDE/etc/resolv.conf" cat "$OUTSIDE/etc/resolv.conf") == nameserver ]]
        for file in /etc/localtime /etc/resolv.conf; do
            [[ ! -e $file ]] || $confine cat $file | cmp - $file
        done
    done
}

# bats test_tags=kernel
@test "a child of the command can read its own /proc/self" {
    for confine in "${CHAINS[@]}"; do
        [[ $($confine sh -c 'cat /proc/self/comm; true') == cat ]]
    done
}

# bats test_tags=kernel
@test "a test suite can serve and connect on a loopback that is not the host's" {
    serve tcp
    run -0 launched sh -c '"$0" serve tcp 0 port >got &
        until [ -s port ]; do sleep 0.1; done
        "$0" send tcp "$(cat port)" && until [ -s got ]; do sleep 0.1; done' "$ATTEMPT"
    [[ $(<got) == hello ]]
    unreachable tcp launched
}

@test "the error names a loader or an interpreter that lacks a grant" {
    cp /bin/true program
    cp /bin/sh "$OUTSIDE/interpreter"
    printf '#!%s\n' "$OUTSIDE/interpreter" >script
    chmod +x script
    ./program
    ./script
    for confine in "${CHAINS[@]}"; do
        run -126 "$confine" ./script
        said "its interpreter $OUTSIDE/interpreter"
        said "grant"
    done
    for chain in "llwrap --rox ." "llwrap --rox . scwrap" "nswrap --rox ."; do
        # shellcheck disable=SC2086 # several words
        run -126 $chain ./program
        said "its loader /lib"
    done
    run -126 llwrap --ro /usr --rox . ./program
    said "its loader /lib"
}

# bats test_tags=kernel
@test "with user namespaces off, llwrap and scwrap work and the others name the cure" {
    # The limit is the test's own: it belongs to the namespace made here.
    off=(unshare --user --map-root-user sh -c
        'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"' -)
    "${off[@]}" llwrap -p base -p workspace scwrap true
    for program in nswrap cordon; do
        run -125 "${off[@]}" $program -p base touch ran
        said "user namespaces are off"
        said "sysctl user.max_user_namespaces"
    done
    run -1 "${off[@]}" cordon --doctor
    said "sysctl user.max_user_namespaces"
    [[ ! -e ran ]]

    run -0 "${off[@]}" cordon --best-effort=namespaces,guard sh -c "touch ran; ! cat ~/.gitconfig"
    said "warning: cannot make namespaces"
    [[ -e ran ]]
}

@test "SIGKILL while a missing path is protected leaves no placeholder" {
    make_repository
    before=$(find . | sort)
    background cordon --protect -deploy --rw "$OUTSIDE" flock "$OUTSIDE/lock" \
        sh -c 'touch "$0"; sleep 100' "$OUTSIDE/up"
    eventually test -e "$OUTSIDE/up"
    [[ $(find . | sort) == "$before" ]]
    kill -KILL $!
    eventually is_unlocked "$OUTSIDE/lock"
    [[ $(find . | sort) == "$before" ]]
}

@test "git shows and commits nothing bogus with an ignored, an untracked and a tracked .env" {
    make_repository
    mkdir app
    echo .env.local >.gitignore
    echo tracked >.env.test
    git add .
    git commit -qm files
    echo ignored >.env.local
    echo untracked | tee .env >app/.env

    run -0 cordon sh -c 'cat .env .env.local app/.env .env.test; git status --porcelain'
    [[ $output == tracked ]]
    cordon sh -c 'echo new >file; git add -A; echo more >>.env.test; git commit -qam inside'
    [[ $(git show --format= --name-only | xargs) == ".env.test file" ]]
    [[ $(git show HEAD:.env.test) == $'tracked\nmore' && $(<.env) == untracked ]]
    [[ $(git status --porcelain | xargs) == "?? .env ?? app/" ]]
}

@test "a tracked file that the policy hides is never committed emptied" {
    make_repository
    mkdir keys
    echo secret | tee token >keys/one
    git add .
    git commit -qm files
    run -0 cordon --hide token --hide keys sh -c \
        'cat token keys/one; git add -A; git commit -am inside; git commit --allow-empty -m last'
    [[ $(git log -1 --format=%s) == last ]]
    never_said secret
    [[ $(git show HEAD:token HEAD:keys/one) == $'secret\nsecret' ]]
}

@test "from a subdirectory, --workspace gives the settings above it" {
    needs cargo
    lend_toolchains
    make_repository
    mkdir -p .cargo part
    printf '[alias]\nours = "version"\n' >.cargo/config.toml
    echo system >.python-version
    cd part
    script='cargo ours; python3 -Sc "import sys; print(sys.executable)"; git rev-parse --show-toplevel'
    expected=$(sh -c "$script")
    for confine in "${CHAINS[@]}"; do
        [[ $($confine -p rust -p python --workspace .. sh -c "$script") == "$expected" ]]
    done
}

@test "as make's SHELL, variables and the jobserver reach a sub-make" {
    mkdir sub
    printf 'all:\n\t@echo "top $$V"\n\t@$(MAKE) -s -C sub\n' >Makefile
    # Each of the two ends only if the other is running at the same time.
    cat >sub/Makefile <<'END'
all: a b
	@echo "sub $(V) $$V $${SECRET_TOKEN-unset}"
a b:
	@touch $@.up; timeout 60 sh -c 'until [ -e a.up -a -e b.up ]; do sleep 0.1; done'
END
    SECRET_TOKEN=x run -0 make -j4 V=1 SHELL=cordon-sh
    [[ $output == $'top 1\nsub 1 1 unset' ]]
}

# bats test_tags=kernel
@test "the command outlives the thread that started its wrapper" {
    for chain in "llwrap -p base scwrap" cordon "cordon --timeout 10m"; do
        # shellcheck disable=SC2086 # several words
        run -5 "$ATTEMPT" from-thread $chain sh -c 'echo; cat; exit 5'
    done
}
