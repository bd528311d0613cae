#!/usr/bin/env bats
# cordon-changes: what it writes back, and what it refuses.
# user: ordinary, slow
# shellcheck disable=SC2016 # shell lines are quoted for another shell

load helpers/common
load helpers/changes

# refuses REASON PATH [OPTION]...: the layer, which also has the file "fine", loses that one entry.
refuses() {
    local reason=$1 path=$2 before
    shift 2
    rm -f fine
    before=$(describe "$WORK" && describe "$OUTSIDE")
    start
    run -1 cordon-changes --workspace "$WORK" --layer "$LAYER" --list "$@"
    said "refused	$path	$reason"
    run -125 apply "$@"
    said "refused $path: "
    cmp "$LAYER" "$(kept_path)"
    rm fine
    [[ $(describe "$WORK" && describe "$OUTSIDE") == "$before" ]]
}

populate() {
    mkdir -p gone/deep opaque/sub becomes-file sealed
    echo old | tee edited deleted renamed becomes-dir chmodded gone/deep/f opaque/{old,sub/old} \
        becomes-file/f sealed/f untouched >/dev/null
    ln -s edited link-to-dir
    chmod 555 sealed
}

WORKLOAD='
    echo new >>edited; rm deleted; rm -r gone; mv renamed moved; chmod 700 chmodded
    rm -r opaque; mkdir -p opaque/sub; echo new >opaque/sub/new
    rm becomes-dir; mkdir becomes-dir; echo x >becomes-dir/x
    rm -r becomes-file; echo x >becomes-file
    rm link-to-dir; mkdir link-to-dir; ln -s /etc/hostname absolute; mkfifo pipe
    echo twin >a; ln a b; ln a opaque/c; : >empty
    chmod 755 sealed; echo new >sealed/g; chmod 555 sealed
    mkdir -p fresh/read-only; echo x >fresh/read-only/f; chmod 500 fresh/read-only
    echo odd >"$(printf "sp ace\n\377\303\251e\314\201")"; echo long >"$(printf "%0255d" 7)"'

@test "an overlay's changes leave the workspace as running in it would have" {
    populate
    cp -a "$WORK" "$OUTSIDE/direct"
    (cd "$OUTSIDE/direct" && sh -ec "$WORKLOAD")
    on_overlay "$WORKLOAD"
    run -0 cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --apply
    [[ -z $output ]]
    diff <(describe "$OUTSIDE/direct") <(describe "$WORK")
    [[ $(stat -c %y edited) == $(stat -c %y "$UPPER/edited") ]]
    nothing_is_kept
}

@test "--changes leaves the workspace alone, and saves a layer that does the same later" {
    populate
    cp -a "$WORK" "$OUTSIDE/direct"
    before=$(describe "$WORK")
    (cd "$OUTSIDE/direct" && sh -ec "$WORKLOAD")
    on_overlay "$WORKLOAD"
    cordon-changes --workspace . --upper "$UPPER" --changes "$LAYER"
    [[ $(describe "$WORK") == "$before" ]]
    run -0 tar -tf "$LAYER"
    said .wh.deleted
    said opaque/sub/.wh.old
    apply
    diff <(describe "$OUTSIDE/direct") <(describe "$WORK")
}

@test "files and directories of mode 000 come back, and the upper directory keeps its modes" {
    on_overlay 'mkdir d; echo secret >d/f; chmod 000 d/f d'
    cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --apply
    [[ $(stat -c %a d "$UPPER/d" | xargs) == '0 0' ]]
    chmod 700 d
    [[ $(stat -c %a d/f) == 0 ]]
    chmod 600 d/f
    [[ $(cat d/f) == secret ]]
}

@test "sparse files stay sparse, in the layer and in the workspace" {
    on_overlay 'truncate -s 5G hollow; truncate -s 20M mixed; echo middle >>mixed
        truncate -s 40M mixed; echo end >>mixed; echo start >head; truncate -s 30M head'
    cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --changes "$LAYER" --apply
    (($(stat -c %s "$LAYER") < 100000 && $(du -sk . | cut -f 1) < 1000))
    [[ $(stat -c %s hollow) == $((5 << 30)) ]]
    cmp mixed "$UPPER/mixed"
    cmp head "$UPPER/head"
    tar -xOf "$LAYER" mixed | cmp - mixed
}

@test "a run that changed nothing applies nothing and saves an empty layer" {
    on_overlay true
    cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --changes "$LAYER" --apply
    run -0 tar -tf "$LAYER"
    [[ -z $output ]]
    nothing_is_kept
}

@test "a file named like a whiteout is kept, and deletes nothing" {
    echo mine >victim
    on_overlay 'echo data >.wh.victim'
    run -125 cordon-changes --workspace . --since "$SINCE" --upper "$UPPER" --apply
    said 'starts with .wh.'
    [[ $(cat victim) == mine && $(tar -xOPf "$(kept_path)" /.wh.victim) == data ]]
}

@test "a layer on standard input may imply its directories and put an opaque marker last" {
    mkdir d && touch d/old
    start
    layer 'file ./d/new data=1' 'file a/b/c data=2' 'file d/.wh..wh..opq' 'file .wh.absent'
    cordon-changes --workspace . --since "$SINCE" --layer - --apply < <(cat "$LAYER")
    [[ $(find . -type f | sort | xargs) == './a/b/c ./d/new' && $(stat -c %a a/b) == 755 ]]
}

@test "--list names each change, and prints odd names safely" {
    touch old gone
    layer 'file old data=1' 'file .wh.gone' $'file "new\e[2J"'
    run -0 cordon-changes --workspace . --layer "$LAYER" --list
    [[ $output == $'delete\tgone\nadd\tnew\\x1b[2J\nmodify\told' && -e gone ]]
}

@test "a path outside the workspace is refused" {
    layer 'file fine' 'file ../outside/x'
    refuses outside ../outside/x
    layer 'file fine' "file $OUTSIDE/x"
    refuses outside "$OUTSIDE/x"
    layer 'file fine' 'file .wh...'
    refuses name .wh...
}

@test "nothing is written or deleted through a symbolic link" {
    echo mine >"$OUTSIDE/f"
    ln -s "$OUTSIDE" out
    for entry in out/x out/.wh.f out/d/.wh..wh..opq; do
        layer 'file fine' "file $entry"
        refuses symlink out
    done

    layer "symlink own to=$OUTSIDE" 'file own/x'
    run -125 apply
    said 'refused own/x'
    [[ -L own && $(ls "$OUTSIDE") == f ]]
}

@test "replacing a link, symbolic or hard, leaves what it led to alone" {
    echo mine >"$OUTSIDE/f"
    ln -s "$OUTSIDE/f" soft && ln "$OUTSIDE/f" hard && ln "$OUTSIDE/f" hard2 && ln -s "$OUTSIDE" dir
    start
    layer 'file soft data=1' 'file hard data=2' 'file hard2 data=3' 'dir dir' 'file dir/f data=4'
    apply
    [[ $(cat soft hard hard2 dir/f "$OUTSIDE/f") == 1234mine ]]
}

@test "devices and setuid or setgid files are refused" {
    layer 'file fine mode=755' 'char null device=1:3'
    refuses special null
    layer 'file fine' 'block disk device=8:0'
    refuses special disk
    layer 'file fine' 'file x mode=4755'
    refuses setuid x
    layer 'file fine' 'file x mode=2755'
    refuses setuid x
}

@test "owners and attributes in a layer are ignored, and a replaced file keeps its own" {
    needs setfattr
    touch f
    setfattr -n user.note -v mine f || skip "this file system has no user attributes"
    start
    layer 'file f data=1 uid=4321 xattr.user.planted=31 xattr.security.capability=01'
    apply
    [[ $(stat -c %u f) == $(id -u) ]]
    run -0 getfattr -d -m - f
    said 'user.note="mine"'
    never_said planted
    never_said capability
}

@test "a protected path cannot be changed, made, deleted, or lost with its parent" {
    mkdir -p ci/deploy && echo mine >ci/deploy/run
    guard=(--protect ci/deploy --protect=-absent/file)
    for entry in 'file ci/deploy/run data=x:ci/deploy/run' 'file ci/deploy/new:ci/deploy/new' \
        'dir ci/deploy mode=777:ci/deploy' 'file ci/.wh.deploy:ci/deploy' 'file .wh.ci:ci' \
        'file ci/.wh..wh..opq:ci/deploy' 'file ci:ci' 'symlink ci to=x:ci' \
        'symlink absent to=ci:absent'; do
        layer 'file fine' "${entry%:*}"
        refuses protected "${entry##*:}" "${guard[@]}"
    done

    layer 'dir ci' 'dir ci/deploy' 'file ci/other' 'file absent/file'
    run -125 apply "${guard[@]}"
    [[ -e ci/other && ! -e absent/file ]]
    layer 'file .wh.ci'
    start
    apply
    [[ ! -e ci ]]
}

@test "a protected link guards what it leads to, and the links on the way" {
    mkdir real && echo mine >real/conf && ln -s real hop && ln -s hop/conf conf
    layer 'file fine' 'file real/conf data=x'
    refuses protected real/conf --protect conf
    layer 'file fine' 'symlink hop to=elsewhere'
    refuses protected hop --protect conf
}

@test "a pattern with ** does not forbid every new link" {
    start
    layer 'symlink node_modules/.bin/tool to=../tool' 'symlink a/.ci to=b'
    run -125 apply --protect='-**/.ci/run' --hide='-**/.env'
    said 'refused a/.ci'
    [[ -L node_modules/.bin/tool ]]
}

@test "a hidden file cannot be overwritten, or deleted with its directory" {
    mkdir app && echo secret >app/.env && touch app/code
    layer 'file fine' 'file app/.env data=x'
    refuses hidden app/.env --hide '*/.env'
    layer 'file fine' 'file .wh.app'
    refuses hidden app --hide '*/.env'

    layer 'file app/.wh..wh..opq'
    run -125 apply --hide '*/.env'
    [[ $(ls -A app) == .env ]]
}

@test "a hard link cannot reach a file that the layer did not bring" {
    echo secret | tee .env "$OUTSIDE/f"
    for target in .env ../outside/f "$OUTSIDE/f"; do
        layer 'file fine' "link alias to=$target"
        refuses hardlink alias --hide .env
    done

    layer 'file .env data=planted' 'link alias to=.env'
    run -125 apply --hide .env
    [[ $(cat .env alias) == $'secret\nplanted' ]]
}

@test "a new .git is refused, while a repository that was there may change" {
    mkdir -p sub old/.git module && echo 'gitdir: ../old/.git' >module/.git
    layer 'file fine' 'file sub/.git/config'
    refuses git sub/.git
    layer 'file fine' 'file sub/.GIT data=x'
    refuses git sub/.GIT
    layer 'file fine' 'file module/.git data=x'
    refuses git module/.git
    layer 'file fine' 'file old/.git/.wh..wh..opq'
    refuses git old/.git

    layer 'file old/.git/index data=1' 'file sub/.gitignore'
    apply
}

@test "a commit comes back from an overlay, and a planted hook does not" {
    git init -q . && git config user.name A && git config user.email a@example.test
    on_overlay 'echo 1 >f; git add f; git commit -qm first; echo x >.git/hooks/pre-commit'
    run -125 cordon-changes --workspace . --protect-git --since "$SINCE" --upper "$UPPER" --apply
    said 'refused .git/hooks/pre-commit'
    said '1 of the changes was refused'
    [[ $(git log --format=%s) == first && ! -e .git/hooks/pre-commit ]]
}

@test "--changes leaves out what is refused, and the events say why" {
    layer 'file fine' 'file bad mode=4755'
    run -125 cordon-changes --workspace . --layer "$LAYER" --changes "$OUTSIDE/out.tar" \
        --events "$OUTSIDE/events"
    [[ $(tar -tf "$OUTSIDE/out.tar") == fine ]]
    [[ $(jq -r '[.event, .reason, .path] | join(" ")' "$OUTSIDE/events") == \
        "change setuid bad"$'\n'"changes-kept  $(kept_path)" ]]
}

@test "a file system mounted in the workspace is left alone" {
    needs_user_namespaces
    mkdir -p a/mount
    layer 'file .wh.a'
    run -0 unshare -Urm sh -c 'mount --bind "$0" a/mount && touch a/mount/f &&
        ! cordon-changes --workspace . --layer "$1" --apply --force' "$OUTSIDE" "$LAYER"
    said 'another file system'
    [[ -e $OUTSIDE/f ]]
}

@test "a layer past a limit, or a damaged one, applies nothing" {
    start
    layer 'file f{} count=50 data=x'
    run -125 apply --max-entries 49
    said 'more than 49 entries'
    run -125 apply --max-size 150K
    said 'its files take more than'
    run -125 apply --max-size 10K
    said 'the changes take more than'
    for size in 0 700 2048; do
        run -125 cordon-changes --workspace . --force --apply --layer - < <(head -c "$size" "$LAYER")
        said 'cannot read the layer'
    done
    [[ -z $(ls -A) ]]
    apply --max-entries 50 --max-size 1M
    [[ -e f49 ]]
}

@test "implied directories, depth and the flood of refusals are bounded" {
    start
    layer "file {}/$(printf 'd/%.0s' {1..100})f count=20"
    run -125 apply --max-entries 1000
    said 'more than 1000 entries'
    layer "file $(printf 'd/%.0s' {1..300})f" 'char c{} count=500 device=1:3'
    run -125 apply
    said 'over 256 directories deep'
    said '501 in all'
    ((${#lines[@]} < 30))
    [[ -z $(ls -A) ]]
}

@test "a command line that is incomplete is refused" {
    layer 'file f'
    run -125 cordon-changes --layer "$LAYER" --apply
    said '--since'
    run -125 cordon-changes --layer "$LAYER"
    said 'nothing to do'
    run -125 cordon-changes --apply --force
    said 'no changes given'
    run -125 cordon-changes --upper absent --apply --force
    said 'cannot read absent'
    [[ -z $(ls -A) ]]
}

@test "the manual's examples work" {
    run -0 bash -ec "$(man_examples cordon-changes.1)"
    [[ $output == $'add\tnotes' && $(cat project/notes) == 'done' ]]
}
