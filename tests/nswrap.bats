#!/usr/bin/env bats
# lab: 6.1 6.12
# user: ordinary
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

# bats test_tags=kernel
@test "only granted paths are there, and read-only unless granted for writing" {
    mkdir "$OUTSIDE"/{read,write,other}
    script='cd "$0"; ls; touch read/file 2>/dev/null; touch write/file'
    [[ $(nswrap -p base --ro "$OUTSIDE/read" --rw "$OUTSIDE/write" sh -c "$script" "$OUTSIDE" | xargs) == "read write" ]]
    [[ ! -e $OUTSIDE/read/file && -e $OUTSIDE/write/file ]]
    run -1 cordon cat ~/.gitconfig
    said "No such file"
    sh -c "$script" "$OUTSIDE" | grep -q other
    [[ -e $OUTSIDE/read/file ]]
}

# bats test_tags=kernel
@test "a grant of / shows everything, read-only, and hide still beats it" {
    echo secret >~/key
    run -0 cordon -p base --ro / --ro ~ --hide ~/key sh -c 'ls -d /var; cat ~/key; ! touch ~/new /var/tmp/new'
    said /var
    never_said secret
    [[ ! -e ~/new ]]
}

# bats test_tags=kernel
@test "/tmp, /dev/shm, processes, the host name and terminals are private" {
    name=cordon-test-$$
    cordon sh -c 'echo x >"/tmp/$0" && echo x >"/dev/shm/$0"' "$name"
    [[ ! -e /tmp/$name && ! -e /dev/shm/$name ]]
    [[ $(cordon sh -c 'cd /proc; echo [0-9]* /dev/pts/*') == "1 2 /dev/pts/ptmx" ]]
    for kind in user mnt pid ipc uts net; do
        [[ $(nswrap -p base readlink /proc/self/ns/$kind) != "$(readlink /proc/self/ns/$kind)" ]]
    done
    [[ $(cordon cat /proc/1/net/dev | grep -c :) == "$(unshare -Urn grep -c : /proc/self/net/dev)" ]]
}

# bats test_tags=kernel
@test "the command cannot undo the view" {
    echo secret >.env
    script='umount .env; unshare -Urm sh -c "umount .env; cat .env"; cat .env /proc/1/root/$PWD/.env; echo ran'
    run -0 nswrap -p default sh -c "$script"
    said ran
    never_said secret
    run -0 unshare -Urm sh -c "mount --bind /dev/null .env && $script"
    said secret
}

# bats test_tags=kernel
@test "hide takes globs, covers files and directories, and yields to unhide" {
    mkdir -p packages/{a,b}/deep keys
    for file in packages/{a,b}/.env.local packages/a/deep/x.pem keys/one shown.pem plain; do
        echo "in $file" >"$file"
    done
    ln -s plain link
    run -0 cordon -p base --workspace . --hide 'packages/*/.env.local' --hide '**/*.pem' --hide keys \
        --hide link --unhide shown.pem --unhide packages/b/.env.local grep -rh ^in .
    [[ $(sort <<<"$output" | xargs) == "in packages/b/.env.local in shown.pem" ]]
    run -125 cordon --hide keys --unhide keys/one true
    run -125 cordon --hide 'absent*' true
    said "nothing matches"
}

# bats test_tags=kernel
@test "hide and protect beat a grant below them" {
    mkdir -p "$OUTSIDE"/{hidden,protected}/inner
    echo secret >"$OUTSIDE/hidden/inner/file"
    grants=(--rw "$OUTSIDE/hidden/inner" --rw "$OUTSIDE/protected/inner")
    script='cat "$0/hidden/inner/file"; touch "$0/protected/inner/new"'
    run -1 nswrap -p base "${grants[@]}" --hide "$OUTSIDE/hidden" --protect "$OUTSIDE/protected" sh -c "$script" "$OUTSIDE"
    never_said secret
    said "Read-only"
    run -0 nswrap -p base "${grants[@]}" sh -c "$script" "$OUTSIDE"
    said secret
}

# bats test_tags=kernel
@test "a protected link, and what it leads to, both stay" {
    make_repository
    mkdir scripts
    rm -r .git/hooks
    ln -s ../scripts .git/hooks
    run -1 cordon rm .git/hooks
    cordon touch scripts/pre-commit
    [[ ! -e scripts/pre-commit ]]
    wrapped sh -c 'touch scripts/pre-commit && rm .git/hooks'
}

@test "guard protects the directory that core.hooksPath names" {
    make_repository
    mkdir -p tools/hooks
    git config core.hooksPath tools/hooks
    cordon touch tools/hooks/pre-commit tools/other
    [[ ! -e tools/hooks/pre-commit && -e tools/other ]]
}

@test "guard leaves a virtual environment named .env, examples, and a submodule's tracked .env" {
    make_repository
    make_repository part
    mkdir .env
    echo shown | tee .env/file .env.example >part/.env
    echo secret >part/.env.local
    git -C part add .env
    [[ $(cordon cat .env/file .env.example part/.env part/.env.local | xargs) == "shown shown shown" ]]
    [[ $(cordon git -C part status --porcelain) == "A  .env" ]]
}

@test "guard reads git's index in every version" {
    for format in "--index-version 2" "--index-version 4" --split-index; do
        rm -rf .git
        git init -q --object-format="$([[ $format == *4 ]] && echo sha256 || echo sha1)"
        [[ $format != --split-index ]] || git config core.splitIndex true
        mkdir -p app
        echo tracked | tee .editorconfig .env.ci app/.en >app/.env
        echo secret >.env.local
        git add .editorconfig .env.ci app
        # shellcheck disable=SC2086 # several words
        git update-index $format
        [[ $(cordon cat .env.ci .env.local app/.env | xargs) == "tracked tracked" ]]
    done
}

@test "guard tells tracked files from secrets at both ends of a large index" {
    git init -q
    mkdir web
    echo tracked | tee .env.ci >web/.env.ci
    echo secret | tee .env >web/.env
    git add .env.ci web/.env.ci
    seq 2000 | sed "s,^,100644 $(git hash-object .env.ci)\tmany/," | git update-index --index-info
    for version in 2 4; do
        git update-index --index-version $version
        [[ $(cordon cat .env.ci .env web/.env.ci web/.env | xargs) == "tracked tracked" ]]
    done
}

# bats test_tags=kernel
@test "a workspace with spaces, commas, colons and brackets in its name works in every mode" {
    mkdir 'a [b], c:d ${e}*'
    cd 'a [b], c:d ${e}*'
    echo secret >.env
    for mode in direct discard apply; do
        [[ $(cordon --workspace "$PWD" --mode $mode sh -c "cat .env; touch $mode") == "" ]]
    done
    [[ -e direct && ! -e discard && -e apply ]]
}

# bats test_tags=kernel
@test "a granted Unix socket can be reached" {
    serve unix "$OUTSIDE/socket"
    launched --unix "$PLACE" "$ATTEMPT" send unix "$PLACE"
    eventually heard 1
}

@test "signals are forwarded, and the status and last event say how the command ended" {
    background nswrap -p base --rw . --events "$OUTSIDE/events" \
        sh -c 'trap "exit 9" TERM; touch up; while sleep 0.1; do :; done'
    eventually test -e up
    kill -TERM $!
    wait $! || status=$?
    ((status == 9))
    run -139 nswrap -p base --events "$OUTSIDE/events" sh -c 'kill -SEGV $$'
    [[ $(jq -r '[.event, .reason, .status, .signal // "-"] | join(" ")' "$OUTSIDE/events" | xargs) == \
        "end exit 9 - end signal 139 11" ]]
}

@test "signals that arrive while the command ends do not cost it its status" {
    is() { [[ $(ps -o stat= -p "$1") == "$2"* ]]; }
    forwarded() { grep -qE '^ShdPnd:\s0+$' "/proc/$1/status" && is "$1" S; }
    background nswrap -p base --rw . sh -c ': >ready; until [ -e go ]; do sleep 0.05; done; exit 7'
    outer=$!
    eventually test -e ready
    init=$(pgrep -P "$outer")
    command=$(pgrep -P "$init")
    kill -STOP "$init"
    eventually is "$init" T
    for _ in 1 2 3; do
        kill -WINCH "$outer"
        eventually forwarded "$outer"
    done
    kill -STOP "$outer"
    touch go
    eventually is "$command" Z
    kill -CONT "$init"
    eventually is "$init" Z
    kill -CONT "$outer"
    status=0
    wait "$outer" || status=$?
    ((status == 7))
}

# bats test_tags=kernel
@test "discard keeps the workspace as it was, and --changes saves a layer" {
    mkdir gone
    echo old | tee changed >gone/file
    cordon --mode discard --changes "$OUTSIDE/layer.tar" sh -c 'echo new | tee changed >added; rm -r gone'
    [[ $(<changed) == old && -e gone/file && ! -e added ]]
    [[ $(tar -tf "$OUTSIDE/layer.tar" | sort | xargs) == ".wh.gone added changed" ]]
    [[ -z $(ls ~/.cache/cordon/copies) ]]
    run -125 cordon --changes "$OUTSIDE/layer.tar" true
}

# bats test_tags=kernel
@test "apply writes back when the command succeeds, and only then" {
    make_repository
    echo secret >.env
    echo old | tee changed >removed
    script='echo new >changed; rm removed; git add -A; git commit -qm inside; exit $0'
    run -1 cordon --mode apply sh -c "$script" 1
    [[ $(<changed) == old && -e removed ]]
    run -0 cordon --mode apply sh -c "$script" 0
    [[ $output == "" && $(<changed) == new && ! -e removed && $(<.env) == secret ]]
    [[ $(git log -1 --format=%s) == inside && $(git ls-files) == changed ]]
}

@test "apply that meets a conflict loses nothing, and says where the changes are" {
    echo old >file
    background sh -c 'cordon --mode apply --rw "$0" sh -c "echo inside >file; touch $0/up
        until [ -e $0/go ]; do sleep 0.1; done" 2>"$0/said"; echo $? >"$0/status"' "$OUTSIDE"
    eventually test -e "$OUTSIDE/up"
    echo host >file
    touch "$OUTSIDE/go"
    wait $!
    [[ $(<"$OUTSIDE/status") == 125 && $(<file) == host ]]
    kept=$(grep -o '/[^ ;]*\.tar' "$OUTSIDE/said" | head -n 1)
    [[ $(tar -xOf "$kept" file) == inside ]]
}

@test "if the changes cannot be handed over at all, the copy is kept and named" {
    mkdir "$OUTSIDE/bin"
    cp "$CORDON_BUILD/nswrap" "$OUTSIDE/bin"
    printf '#!/bin/sh\nkill -KILL $$\n' >"$OUTSIDE/bin/cordon-changes"
    chmod +x "$OUTSIDE/bin/cordon-changes"
    run -125 "$OUTSIDE/bin/nswrap" -p base --workspace . --mode apply sh -c 'echo inside >file'
    cordon --mode discard true
    [[ $(<"${output#*the changes are kept in }/file") == inside ]]
}

@test "a copy of a linked worktree cannot commit to the repository outside it" {
    make_repository "$OUTSIDE/main"
    git -C "$OUTSIDE/main" worktree add -q "$WORK/linked"
    cd linked
    run -128 cordon --mode discard git commit -q --allow-empty -m inside
    cordon git commit -q --allow-empty -m inside
}

@test "10,000 grants make a view" {
    mkdir "$OUTSIDE/many"
    (cd "$OUTSIDE/many" && seq 9999 | xargs touch)
    { echo '[files]' && seq -f "ro = $OUTSIDE/many/%g" 9990; } >"$OUTSIDE/p.ini"
    [[ $(cordon -p base -p "$OUTSIDE/p.ini" ls "$OUTSIDE/many" | wc -l) == 9990 ]]
}
