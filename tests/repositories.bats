#!/usr/bin/env bats
# Repositories that are not simply the workspace: one above it, and parts that are kept elsewhere.
# user: ordinary, slow
# shellcheck disable=SC2016 # the confined shell expands these

load helpers/common
load helpers/process
load helpers/hold
load vm/common

# A repository with a file at its top and one in the subdirectory pkg.
make_project() {
    make_repository "$1"
    mkdir "$1/pkg"
    echo top >"$1/top"
    echo inner >"$1/pkg/inner"
    git -C "$1" add -A
    git -C "$1" commit -qm files
}

add_submodule() {
    git -C "$1" -c protocol.file.allow=always submodule -q add "$2" "$3"
    git -C "$1" commit -qm "$3"
}

# In this subdirectory git knows its history, and finds nothing changed.
sees_repository() {
    run -0 "$@" sh -c 'git log -1 --format=%H && git status --porcelain && cat ../top'
    [[ $output == "$(git rev-parse HEAD)"$'\ntop' ]]
}

stays_narrow() {
    [[ $(<../top) == top ]]
    run -1 cordon "$@" sh -c 'cat inner; cat ../top'
    [[ ${lines[0]} == inner && ${lines[1]} == *"No such file"* ]]
}

@test "from a subdirectory git sees the repository, in place, in a copy and when held" {
    make_project .
    cd pkg
    sees_repository cordon
    sees_repository cordon --mode discard
    sees_repository cordon --mode apply
    for mode in direct apply; do
        hold cordon --mode $mode
        sees_repository "${JOIN[@]}" --
        stop
    done
}

@test "from a subdirectory the rest of the repository can be read and run, but not changed" {
    make_project .
    printf '#!/bin/sh\necho ran\n' >tool
    chmod +x tool
    cd pkg
    tries='for try in "echo x >new" "echo x >>../top" "touch ../new" "chmod 600 ../top" "git tag t"
        do sh -c "$try" 2>/dev/null && echo "$try"; done; ../tool'
    [[ $(cordon -c "$tries") == $'echo x >new\nran' ]]
    [[ $(<new) == x && $(git status --porcelain) == $'?? pkg/new\n?? tool' ]]
    [[ $(sh -c "$tries" | wc -l) == 6 ]]
}

@test "a subdirectory of a linked worktree or a submodule sees its own work tree and no other" {
    make_project main
    make_project "$OUTSIDE/library"
    git -C main worktree add -q "$OUTSIDE/linked"
    add_submodule main "$OUTSIDE/library" library
    for place in "$OUTSIDE/linked" "$WORK/main/library"; do
        cd "$place/pkg"
        sees_repository cordon
        sees_repository cordon --mode discard
        run -1 cordon cat "$WORK/main/top"
        run -128 cordon git tag t
    done
}

@test "npm runs a package's test with what the top of its workspace has installed" {
    lend_toolchains
    needs npm
    make_repository
    mkdir -p packages/a tools/checker
    echo '{"private": true, "workspaces": ["packages/*", "tools/*"]}' >package.json
    echo '{"name": "a", "version": "1.0.0", "scripts": {"test": "checker"}}' >packages/a/package.json
    echo '{"name": "checker", "version": "1.0.0", "bin": "run.js"}' >tools/checker/package.json
    printf '#!/usr/bin/env node\nconsole.log("checked")\n' >tools/checker/run.js
    npm install --offline --no-audit --silent
    cd packages/a
    run -0 cordon -- npm test
    said checked
}

@test "a named workspace, or a policy without guards, shows nothing above it" {
    make_project .
    cd pkg
    stays_narrow --workspace .
    stays_narrow -p base -p workspace
}

@test "a repository that holds the home is never shown" {
    make_project "$HOME"
    cd ~/pkg
    stays_narrow
    make_project "$WORK"
    mkdir "$WORK/me"
    echo me >>"$WORK/.git/info/exclude"
    cd "$WORK/pkg"
    HOME=$WORK/me stays_narrow
    sees_repository cordon
}

@test "the search for a repository stops at git's ceilings" {
    make_project .
    ln -s "$WORK" "$OUTSIDE/link"
    cd pkg
    for ceilings in "$WORK" "/nowhere:$WORK/" "$OUTSIDE/link" ":$WORK"; do
        GIT_CEILING_DIRECTORIES=$ceilings run -128 git log
        GIT_CEILING_DIRECTORIES=$ceilings stays_narrow
    done
    for ceilings in "$WORK/pkg" "${WORK%/*}" ":$OUTSIDE/link" ..; do
        GIT_CEILING_DIRECTORIES=$ceilings git log >/dev/null
        GIT_CEILING_DIRECTORIES=$ceilings sees_repository cordon
    done
}

@test "another user's repository, or a .git that is no repository, is not shown" {
    make_project .
    cd pkg
    mv ../.git/HEAD ../.git/away
    stays_narrow
    mv ../.git/away ../.git/HEAD
    needs_root "give a directory away"
    for path in .. ../.git; do
        chown 12345 "$path"
        stays_narrow
        chown 0 "$path"
    done
    sees_repository cordon
}

@test "a policy file can name the project" {
    make_project .
    printf '[policy]\ninclude = default\n[env]\nset = TOP=${CORDON_PROJECT}\n' >"$OUTSIDE/top.ini"
    cd pkg
    [[ $(cordon -p "$OUTSIDE/top.ini" printenv TOP) == "$WORK" ]]
    [[ $(cordon -p "$OUTSIDE/top.ini" --workspace . printenv TOP) == "$WORK/pkg" ]]
}

@test "git commits to a separate git directory, which a copy can only read" {
    git init -q --separate-git-dir "$OUTSIDE/store" .
    for confine in "${CHAINS[@]}"; do
        $confine git commit -q --allow-empty -m "$confine"
        [[ $(git log -1 --format=%s) == "$confine" ]]
    done
    [[ $(cordon --mode discard git log -1 --format=%s) == launched ]]
    run -128 cordon --mode discard git commit --allow-empty -m lost
    said "Read-only file system"
}

@test "a .git file cannot claim the repository of another work tree, or a bare one" {
    make_project "$OUTSIDE/other"
    make_project "$OUTSIDE/library"
    add_submodule "$OUTSIDE/other" "$OUTSIDE/library" library
    add_submodule "$OUTSIDE/other" "$OUTSIDE/library" unused
    git -C "$OUTSIDE/other" submodule -q deinit unused
    git -C "$OUTSIDE/other" worktree add -q "$OUTSIDE/linked"
    git clone -q --bare "$OUTSIDE/other" "$OUTSIDE/bare.git"
    git clone -q --separate-git-dir "$OUTSIDE/dotfiles" "$OUTSIDE/other" "$OUTSIDE/tree"
    git -C "$OUTSIDE/tree" config core.worktree "$OUTSIDE/tree"
    for target in other/.git other/.git/modules/{library,unused} other/.git/worktrees/linked \
        bare.git dotfiles; do
        echo "gitdir: $OUTSIDE/$target" >.git
        git log >/dev/null
        run -1 cordon cat "$OUTSIDE/$target/HEAD"
    done
}

@test "a submodule with a sparse checkout is still known by its work tree" {
    make_repository
    make_project "$OUTSIDE/library"
    add_submodule . "$OUTSIDE/library" library
    cd library
    git sparse-checkout set pkg
    cordon git commit -q --allow-empty -m inside
    [[ $(git log -1 --format=%s) == inside ]]
}

@test "a clone that borrows objects, also at second hand, works and leaves its lenders alone" {
    make_project "$OUTSIDE/first"
    git clone -q --shared "$OUTSIDE/first" "$OUTSIDE/sec\"ond é"
    git -C "$OUTSIDE/sec\"ond é" commit -q --allow-empty -m second
    git clone -q --shared "$OUTSIDE/sec\"ond é" .
    ln -s "$OUTSIDE" "$BATS_TEST_TMPDIR/link"
    for line in "$(<.git/objects/info/alternates)" '"../../../link/sec\"ond \303\251/.git/objects"'; do
        printf '# borrowed\n\n%s' "$line" >.git/objects/info/alternates
        for mode in direct apply; do
            cordon --mode $mode -c 'git commit -q --allow-empty -m more && git gc -q && git fsck'
            git fsck
        done
    done
    [[ $(git rev-list --count HEAD) == 7 ]]
    run -1 cordon touch "$OUTSIDE/first/.git/objects/new"
    run -1 cordon cat "$OUTSIDE/first/top"
    run -1 cordon cat "$OUTSIDE/first/.git/config"
    cd pkg
    sees_repository cordon
}

@test "a submodule borrows from the submodule of its superproject's lender, and from no other" {
    make_project "$OUTSIDE/library"
    make_project "$OUTSIDE/first"
    add_submodule "$OUTSIDE/first" "$OUTSIDE/library" library
    git -c protocol.file.allow=always clone -q --recurse-submodules --reference "$OUTSIDE/first" \
        "file://$OUTSIDE/first" .
    [[ -s .git/modules/library/objects/info/alternates ]]
    cordon git -C library fsck
    echo "$OUTSIDE/library/.git/objects" >>.git/modules/library/objects/info/alternates
    run -2 cordon ls "$OUTSIDE/library/.git/objects"
}

@test "alternates open nothing but object directories, and may go in a circle" {
    make_project .
    mkdir -p "$OUTSIDE"/{keys,objects}/pack
    make_repository "$OUTSIDE/lender"
    echo "$WORK/.git/objects" >"$OUTSIDE/lender/.git/objects/info/alternates"
    printf '%s\n' "$OUTSIDE"/{keys,objects,missing,lender,lender/.git,lender/.git/objects} / '"open' \
        >.git/objects/info/alternates
    [[ $(cordon ls -A "$OUTSIDE" "$OUTSIDE/lender/.git") == "$OUTSIDE:"$'\nlender\n\n'*$'.git:\nobjects' ]]
}

@test "pruning keeps the records of sibling worktrees, and git can tell which are gone" {
    make_project main
    for name in sibling linked; do git -C main worktree add -q "$OUTSIDE/$name"; done
    echo staged >"$OUTSIDE/sibling/new"
    git -C "$OUTSIDE/sibling" add new
    prune='git worktree prune && git -c gc.worktreePruneExpire=now gc -q'
    for way in "$WORK/main direct" "$WORK/main apply" "$OUTSIDE/linked direct"; do
        cd "${way% *}"
        cordon --mode "${way##* }" -c "$prune"
        [[ $(ls "$WORK/main/.git/worktrees") == $'linked\nsibling' ]]
        [[ $(git -C "$OUTSIDE/sibling" show :new) == staged ]]
    done
    rm -r "$OUTSIDE/sibling"
    [[ $(cordon git worktree list) == "$(git worktree list)" && $(git worktree list) == *prunable ]]
}

@test "the worktrees of a submodule, and of a repository that has moved, are kept too" {
    make_project main
    make_project "$OUTSIDE/library"
    add_submodule main "$OUTSIDE/library" vendor/library
    git -C main worktree add -q "$OUTSIDE/sibling"
    git -C main/vendor/library worktree add -q "$OUTSIDE/inner"
    mv main moved
    cd moved
    cordon -c 'git worktree prune && git -C vendor/library worktree prune'
    [[ -e .git/worktrees/sibling/index && -e .git/modules/vendor/library/worktrees/inner/index ]]
}

@test "nothing of a sibling worktree can be read, and git refuses to work on it" {
    make_project .
    git worktree add -q "$OUTSIDE/sibling"
    run -1 cordon cat "$OUTSIDE/sibling/top"
    run -128 cordon git -C "$OUTSIDE/sibling" commit -am "everything seems deleted"
    run -128 cordon git worktree remove --force "$OUTSIDE/sibling"
    [[ $(git -C "$OUTSIDE/sibling" log -1 --format=%s) == files ]]
    git worktree remove "$OUTSIDE/sibling"
}

@test "a forged worktree record shows nothing" {
    make_project .
    make_repository "$OUTSIDE/other"
    echo secret >"$OUTSIDE/key"
    mkdir -p .git/worktrees/forged
    for target in "$OUTSIDE/key" "$OUTSIDE/other/.git" "$OUTSIDE/other/../key"; do
        echo "$target" >.git/worktrees/forged/gitdir
        run -2 cordon ls "$OUTSIDE"
    done
}

@test "a switch takes yes or no, and the last one given holds along the chain" {
    make_repository
    plant='echo : >.git/hooks/pre-commit'
    for flags in --protect-git=yes "--protect-git=no --protect-git"; do
        # shellcheck disable=SC2086 # one word a flag
        run cordon $flags -c "echo started; $plant"
        said started
        [[ ! -e .git/hooks/pre-commit ]]
    done
    cordon --protect-git=no -c "$plant"
    rm .git/hooks/pre-commit
    cordon --protect-git=off --mode apply -c "$plant"
    rm .git/hooks/pre-commit
    nswrap -p default --protect-git=no sh -c "$plant"
    [[ -e .git/hooks/pre-commit ]]
    run -125 cordon --protect-git=maybe true
    said "--protect-git: 'maybe' is neither yes nor no"
}
