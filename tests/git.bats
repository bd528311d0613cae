#!/usr/bin/env bats
# Everyday git in the workspace itself gives the result that it gives outside.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # shell lines are quoted for another shell; bats sets $output
# shellcheck disable=SC2030,SC2031,SC2317 # in_each_way calls a test's story

load helpers/common
load vm/common
load helpers/hold
load helpers/workspace

# Makes the workspace a clone of a project with a submodule, and a branch with other editor settings.
clone_project() {
    FORGE=$(mktemp -d "$OUTSIDE/forge.XXXXXX")
    git clone -q --bare . "$FORGE/library.git"
    mkdir .vscode
    echo main >.vscode/settings.json
    outside 'git submodule -q add https://forge.test/library.git vendor; git add -A; git commit -qm main
        git checkout -qb other; echo other >.vscode/settings.json; git commit -qam other; git checkout -q main'
    git clone -q --bare . "$FORGE/project.git"
    WORK=$(mktemp -d "$BATS_TEST_TMPDIR/clone.XXXXXX")
    cd "$WORK" || return
    [[ ${1-} == later ]] || outside 'git clone -q https://forge.test/project.git .'
}

is_clean() {
    [[ -z $(git status --porcelain) ]] && ! git ls-files -v | grep -v '^H'
}

@test "a clone into the working directory has its remote, its submodule and its tracking" {
    story() {
        clone_project later
        run -0 inside 'git clone -q --recurse-submodules https://forge.test/project.git .'
        [[ $(git rev-parse --abbrev-ref '@{u}') == origin/main && $(git submodule status) == " "* ]]
        [[ $(git -C vendor rev-parse --show-toplevel) == "$WORK/vendor" && -z $(git status --porcelain) ]]
        # No history of the user's held it.
        said .vscode/settings.json
        git commit -qa --allow-empty -m host
        [[ $(git show HEAD:.vscode/settings.json) == main ]]
    }
    in_each_way
}

@test "a new remote, push -u, switch to a remote branch and branch -m are kept without a word" {
    story() {
        clone_project
        git init -q --bare "$FORGE/fork.git"
        run -0 inside 'git remote add fork https://forge.test/fork.git; git push -qu fork main >/dev/null
            git switch -q other; git branch -m renamed; git submodule -q update --init'
        [[ ! $output && $(cat .vscode/settings.json) == other && -e vendor/file ]]
        [[ $(git rev-parse --abbrev-ref 'main@{u}' 'renamed@{u}') == $'fork/main\norigin/other' ]]
        is_clean
    }
    in_each_way
}

@test "a commit after a switch does not undo a colleague's protected file" {
    story() {
        clone_project
        inside 'git switch -q other; echo two >file; git commit -qam two'
        [[ $(git show HEAD:.vscode/settings.json) == other ]]
        is_clean
    }
    in_each_way
}

@test "rebase and stash work across a protected file, also one that the user has edited" {
    story() {
        clone_project
        run -0 inside 'echo two >file; git commit -qam two; git rebase -q origin/other'
        [[ ! $output && $(cat .vscode/settings.json file) == $'other\ntwo' ]]
        echo mine >.vscode/settings.json
        run -0 inside 'git stash -q; cat .vscode/settings.json; git stash pop -q'
        [[ $output == other && $(cat .vscode/settings.json) == mine ]]
        inside 'git stash -q'
        is_clean
        inside 'git stash pop -q'
        [[ $(cat .vscode/settings.json) == mine ]]
    }
    in_each_way
}

@test "an interactive rebase can be scripted with sed -i, and takes the caller's editor" {
    story() {
        echo two >file
        git commit -qam two
        GIT_SEQUENCE_EDITOR='sed -i 1s/pick/reword/' GIT_EDITOR='sed -i 1s/two/new/' \
            run -0 inside 'git rebase -qi HEAD~ >/dev/null'
        [[ ! $output && $(git log -1 --format=%s) == new ]]
    }
    in_each_way
}

@test "a tracked .npmrc that a stash has rewritten is still a tracked file" {
    echo fund=false >.npmrc
    git add .npmrc
    git commit -qm settings
    echo '# mine' >>.npmrc
    inside 'git stash -q'
    inside 'git stash pop -q'
    [[ $(inside 'git status --porcelain') == " M .npmrc" ]]
}

@test "a new repository is usable, leaves no litter, and can be moved and removed" {
    story() {
        run -0 inside 'git init -q new; cd new; git config user.name Inside; git commit -q --allow-empty -m x'
        [[ ! $output && $(git -C new config user.name) == Inside && $(ls -A new) == .git ]]
        run -0 inside 'mv new moved; git -C moved config user.name Moved'
        [[ ! $output && $(git -C moved config user.name) == Moved ]]
        run -0 inside 'rm -rf moved'
        [[ ! $output && ! -e moved ]]
    }
    in_each_way
}

@test "a worktree is added and removed whole" {
    story() {
        clone_project
        run -0 inside 'git worktree add -q tree other >/dev/null'
        [[ ! $output && $(cat tree/.vscode/settings.json) == other ]]
        (cd tree && is_clean)
        inside 'git worktree remove tree'
        [[ ! -e tree && $(git worktree list | wc -l) == 1 ]]
    }
    in_each_way
}

@test "what the host sets meanwhile reaches the command, and both sides' settings last" {
    story() {
        run -0 meanwhile 'git config core.hooksPath mine' 'git config user.name Before' '
            until git config core.hooksPath; do sleep 0.05; done; git config user.email after@cordon.test'
        [[ $output == mine && $(git config core.hooksPath) == mine ]]
        [[ $(git config user.name) == Before && $(git config user.email) == after@* ]]
    }
    in_each_way
}

@test "the host adds and removes worktrees, and the run goes on" {
    story() {
        git worktree add -q "$WORK.old"
        run -0 meanwhile 'git worktree remove "$WORK.old" && git worktree add -q "$WORK.new" &&
            git worktree add -q inner' 'touch begun' 'git commit -q --allow-empty -m two'
        [[ ! $output && $(git worktree list | wc -l) == 3 ]]
        git -C "$WORK.new" status
        git -C inner status
    }
    in_each_way
}

@test "what the user saves in a protected place meanwhile is never taken for the command's" {
    story() {
        echo old >.mcp.json
        run -0 meanwhile 'mkdir .vscode && echo mine >.vscode/settings.json && echo mine >new &&
            mv new .mcp.json && cp payload .git/hooks/post-merge' 'touch begun' 'touch ended'
        [[ ! $output && $(cat .vscode/settings.json .mcp.json) == $'mine\nmine' && -x .git/hooks/post-merge ]]
    }
    in_each_way
}

@test "what the user has saved meanwhile is protected from then on" {
    story() {
        run -0 meanwhile 'mkdir .vscode && echo mine >.vscode/settings.json' 'touch begun' \
            'echo planted >.vscode/settings.json'
        [[ $(cat .vscode/settings.json) == mine ]]
    }
    in_each_way
}

@test "a run that changes nothing in git starts no git, and writes nothing there" {
    needs strace
    needs_root "read the calls of process 1"
    clone_project
    inside true
    strace -f -o "$OUTSIDE/calls" -e trace=execve,openat2 cordon -- sh -c 'touch new; git log -1' >/dev/null
    run -1 grep -e cordon-history -e config.lock "$OUTSIDE/calls"
    strace -f -o "$OUTSIDE/calls" -e trace=execve,openat2 cordon -- git switch -q other
    grep -q cordon-history "$OUTSIDE/calls"
    grep -q config.lock "$OUTSIDE/calls"
}
