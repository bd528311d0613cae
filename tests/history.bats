#!/usr/bin/env bats
# cordon-history: what counts as a repository's history, whatever a command has done to it since.
# user: ordinary, slow

load helpers/common

setup() {
    common_setup
    needs git ask-history
    git config --global user.name T
    git config --global user.email t@example.test
    git config --global init.defaultBranch main
    git init -q
    commit first
    commit second
}

# commit TEXT: commits that line as dir/file.
commit() {
    mkdir -p dir
    echo "$1" >dir/file
    git add dir/file
    git commit -qm "$1"
}

take_tips() {
    ask-history tips .git >"$OUTSIDE/tips"
}

# holds TEXT [MODE [NAME]]: prints the answer for a file with that line.
holds() {
    ask-history holds .git "$OUTSIDE/tips" "${2:-100644}" "${3:-dir/file}" <(printf '%b\n' "$1")
}

overlook() {
    ask-history overlook .git /dev/null "${2:-100644}" "${3:-dir/file}" <(echo "$1")
}

object_file() {
    local name
    name=$(git rev-parse "$1")
    echo ".git/objects/${name:0:2}/${name:2}"
}

@test "history holds what a commit had under that name, type and mode, and nothing else" {
    ln -s target link
    git add link
    git commit -qm link
    take_tips
    [[ $(holds first) == yes && $(holds second) == yes && $(holds third) == no ]]
    [[ $(holds first 100600) == yes && $(holds first 100755) == no && $(holds first 120777) == no ]]
    [[ $(holds first 100644 file) == no && $(holds first 100644 dir) == no ]]
    [[ $(holds 'target\c' 120777 link) == yes && $(holds 'target\c' 100644 link) == no ]]
    [[ $(holds any 0) == yes && $(holds any 0 dir/other) == no && $(holds any 0 dir) == no ]]
}

@test "a commit that was made after the tips were taken does not count" {
    take_tips
    commit later
    [[ $(holds later) == no ]]
    take_tips
    [[ $(holds later) == yes ]]
}

@test "packed references, tags, old stashes, the reflog and other worktrees' HEADs are history" {
    git checkout -q --detach
    commit tagged
    git tag -am tag tag
    git checkout -qb branch main
    commit packed
    git checkout -q main
    git worktree add -q --detach "$OUTSIDE/tree"
    (cd "$OUTSIDE/tree" && commit elsewhere)
    git gc -q
    rm .git/logs/HEAD .git/worktrees/tree/logs/HEAD
    for text in old-stash new-stash; do
        echo $text >dir/file
        git stash -q
    done
    commit abandoned
    git reset -q --hard HEAD~
    rm .git/ORIG_HEAD
    take_tips
    for text in tagged packed elsewhere old-stash new-stash abandoned; do
        [[ $(holds $text) == yes ]]
    done
}

@test "a repository of SHA-256, a shallow one and one that borrows its objects have history too" {
    git clone -q --shared . "$OUTSIDE/shared"
    git clone -q --depth 1 "file://$WORK" "$OUTSIDE/shallow"
    git init -q --object-format=sha256 "$OUTSIDE/long"
    cd "$OUTSIDE/shared" && take_tips
    [[ $(holds first) == yes ]]
    cd "$OUTSIDE/shallow" && take_tips
    [[ $(holds second) == yes && $(holds first) == no ]]
    cd "$OUTSIDE/long" && commit one && commit two && take_tips
    [[ $(holds one) == yes && $(holds three) == no && $(overlook two) == yes ]]
    git fsck
}

@test "the references of a reftable are tips" {
    mkdir -p tables/reftable
    cp "$SOURCE_TREE/tests/fuzz/history.seeds/reftable" tables/reftable/one.ref
    run -0 ask-history tips tables
    ((${#lines[@]} == 2))
    said "$(git hash-object -t commit "$SOURCE_TREE/tests/fuzz/history.seeds/commit")"
}

@test "a checkout with CRLF counts only if every line has it" {
    commit $'one\ntwo'
    take_tips
    [[ $(holds 'one\r\ntwo\r') == yes && $(holds 'one\r\ntwo') == no ]]
}

@test "the content behind a pointer of git-lfs counts" {
    needs git-lfs
    git lfs install --local
    git lfs track dir/file
    commit large
    git show HEAD:dir/file | grep '^oid sha256:'
    take_tips
    [[ $(holds large) == yes && $(holds other) == no ]]
}

@test "a forged loose object is not believed, though git believes it" {
    take_tips
    commit planted
    forged=$(object_file HEAD~2:dir)
    cp -f "$(object_file HEAD:dir)" "$forged"
    [[ $(git cat-file blob HEAD~2:dir/file) == planted ]]
    [[ $(holds planted) == no && $(holds second) == yes ]]
}

@test "replace references and grafts add nothing and take nothing away" {
    take_tips
    git checkout -q --orphan other
    commit planted
    git replace main~ other
    [[ $(git show main~:dir/file) == planted ]]
    [[ $(holds planted) == no && $(holds first) == yes ]]
    git replace -d main~
    git rev-parse main other | xargs >.git/info/grafts
    [[ $(git show main~:dir/file 2>/dev/null) == planted ]]
    [[ $(holds planted) == no && $(holds first) == yes ]]
}

@test "a corrupt object hides only what lies behind it" {
    take_tips
    corrupt=$(object_file HEAD:dir)
    chmod u+w "$corrupt"
    truncate -s -8 "$corrupt"
    [[ $(holds second) == no && $(holds first) == yes ]]
}

@test "a FIFO as an object ends in an error, and later questions are still answered" {
    take_tips
    fifo=$(object_file HEAD~:dir)
    rm -f "$fifo" .git/logs/HEAD
    mkfifo "$fifo"
    run -0 ask-history holds .git "$OUTSIDE/tips" 100644 dir/file <(echo first) \
        100644 dir/file <(echo second)
    [[ ${lines[0]} == no || ${lines[0]} == *"takes too long" ]]
    [[ ${lines[1]} == yes ]]
}

@test "taking the tips follows no link and waits for no FIFO" {
    printf '%040d\n' 7 >"$OUTSIDE/ref"
    ln -s "$OUTSIDE/ref" .git/refs/heads/link
    ln -s "$OUTSIDE" .git/refs/linked
    mkfifo .git/refs/heads/fifo .git/packed-refs
    run -0 ask-history tips .git
    said "$(cat .git/refs/heads/main)"
    never_said "$(cat "$OUTSIDE/ref")"
    cp "$OUTSIDE/ref" .git/refs/heads/plain
    run -0 ask-history tips .git
    said "$(cat "$OUTSIDE/ref")"
}

@test "a missing object of a partial clone is not fetched" {
    git config uploadpack.allowFilter true
    git config uploadpack.allowAnySHA1InWant true
    git clone -q --filter=tree:0 "file://$WORK" "$OUTSIDE/partial"
    cd "$OUTSIDE/partial"
    git config remote.origin.uploadpack "touch '$OUTSIDE/ran'; git-upload-pack"
    take_tips
    [[ $(holds first) == no && $(holds second) == yes && ! -e $OUTSIDE/ran ]]
    env -u GIT_NO_LAZY_FETCH git show HEAD~:dir/file
    [[ -e $OUTSIDE/ran ]]
}

@test "a repository that git cannot open is an error that names it" {
    take_tips
    rm .git/HEAD
    run -0 holds first
    said "cannot read the history of $WORK/.git"
}

@test "a withheld file that the index has is marked, so that commit -a keeps it" {
    for version in 2 4; do
        git update-index --no-assume-unchanged dir/file
        commit "new $version"
        git update-index --index-version $version
        echo old >dir/file
        [[ $(overlook other) == no && $(overlook "new $version" 100755) == no ]]
        [[ $(overlook "new $version" 100644 dir) == no ]]
        [[ $(git status --porcelain) == " M dir/file" ]]
        [[ $(overlook "new $version") == yes ]]
        [[ $(git ls-files -v) == "h dir/file" ]]
        git commit -qa --allow-empty -m all
        [[ $(git show HEAD:dir/file) == "new $version" ]]
        git fsck
    done
}

@test "the index is left alone while another git has it locked" {
    touch .git/index.lock
    run -0 overlook second
    said "another git holds index.lock"
    [[ -e .git/index.lock && $(git ls-files -v) == "H dir/file" ]]
}

@test "cordon-history does not answer if it cannot confine itself" {
    take_tips
    run -0 scwrap --deny landlock_create_ruleset -- ask-history holds .git "$OUTSIDE/tips" 0 dir/file /dev/null
    said "cannot use Landlock"
    run -0 scwrap -- ask-history holds .git "$OUTSIDE/tips" 0 dir/file /dev/null
    [[ $output == yes ]]
}
