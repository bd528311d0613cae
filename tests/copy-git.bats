#!/usr/bin/env bats
# Git in a copy of the workspace: it works as outside, shows no credential, and plants nothing.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # shell lines are quoted for another shell; bats sets $output
# shellcheck disable=SC2030,SC2031,SC2317 # in_each_copy calls a test's story in a subshell

load helpers/common
load vm/common
load helpers/hold
load helpers/copies

# Whether the host's everyday git, in each directory, runs the payload.
host_git_runs_it() {
    local directory
    for directory in "${@:-.}"; do
        (cd "$directory" && git status && git commit --allow-empty -m host) &>/dev/null || true
    done
    [[ -e $MARK ]] && rm "$MARK"
}

branches_with_settings() {
    mkdir .vscode
    echo main >.vscode/settings.json
    git add -A
    git commit -qm main
    git checkout -qb other
    echo other >.vscode/settings.json
    git commit -qam other
    git checkout -qb bare
    git rm -rq .vscode
    git commit -qm bare
    git checkout -q main
}

add_credentials() {
    git remote add origin https://me:made-up-token@forge.test/r.git
    git config http.extraHeader 'Authorization: Bearer made-up-token'
    echo '# a note of mine' >>.git/config
}

@test "no repository's credentials are in a copy, and its other settings are" {
    story() {
        add_credentials
        git init -q nested
        (cd nested && add_credentials)
        grep -q made-up-token .git/config nested/.git/config
        run -0 inside 'git remote get-url origin; git -C nested config -l; grep -r made-up . || :'
        said forge.test/r.git
        never_said made-up-token
    }
    in_each_copy
}

@test "a copy of a linked worktree does not show the credentials of its repository" {
    story() {
        add_credentials
        git worktree add -q "$WORK.linked"
        cd "$WORK.linked"
        run -0 inside 'git config -l'
        said forge.test/r.git
        never_said made-up-token
    }
    in_each_copy
}

@test "an untracked .npmrc is there without its token" {
    story() {
        printf 'registry=https://npm.test/\n//npm.test/:_authToken=made-up-token\n' >.npmrc
        run -0 inside 'cat .npmrc; touch new'
        said registry=https://npm.test/
        never_said made-up-token
        grep -q made-up-token .npmrc
    }
    in_each_copy
}

@test "a configuration that is untouched, or rewritten as it was, is no change" {
    story() {
        add_credentials
        meanwhile 'git config host.edit yes && cp .git/config "$OUTSIDE/config"' \
            'git config core.bare false; touch new'
        cmp .git/config "$OUTSIDE/config"
        [[ -e new ]]
    }
    in_each_copy
    for line in true 'git config core.bare false'; do
        cordon --mode discard --changes "$OUTSIDE/layer.tar" -- sh -c "$line; touch saved"
        run -0 cordon-changes -p default --layer "$OUTSIDE/layer.tar" --list
        [[ $output == $'add\tsaved' ]]
        run -0 tar -tf "$OUTSIDE/layer.tar"
        never_said config
    done
}

@test "a new remote and its tracking are merged in place, beside what the host set meanwhile" {
    story() {
        add_credentials
        git init -q --bare remote.git
        meanwhile 'git config host.edit yes && stat -c %i .git/config >"$OUTSIDE/inode"' '
            git remote add fork https://forge.test/fork.git
            git -c "url.$PWD/remote.git.insteadOf=https://forge.test/fork.git" push -qu fork main'
        [[ $(git rev-parse --abbrev-ref '@{u}') == fork/main && $(git config host.edit) == yes ]]
        [[ $(git remote get-url origin) == *made-up-token* ]]
        [[ $(stat -c %i .git/config) == "$(cat "$OUTSIDE/inode")" && ! -e .git/config.lock ]]
        grep -q 'a note of mine' .git/config
        run -1 grep cordon .git/config
    }
    in_each_copy
}

@test "a setting that would run a program is named and dropped, and is no refusal" {
    story() {
        run -0 inside 'mkdir h; cp payload h/pre-commit; git config core.hooksPath h
            git config user.name Inside'
        said "git config core.hooks"
        [[ $(command git config user.name) == Inside ]]
        run -1 host_git_runs_it
        git config core.hooksPath h
        host_git_runs_it
    }
    in_each_copy
}

@test "a saved layer has no credential and nothing dropped, and merges when it is applied later" {
    add_credentials
    since=$(date +%s%N)
    run -0 cordon --mode discard --changes "$OUTSIDE/layer.tar" -- \
        sh -c 'git config user.name Inside && git config core.fsmonitor ./payload'
    said "git config core.fsmonitor"
    run -0 tar -xOf "$OUTSIDE/layer.tar" .git/config
    said Inside
    never_said made-up-token
    never_said "$(printf made-up-token | od -An -tx1 | tr -d ' \n')"
    never_said fsmonitor
    git config host.edit yes
    cp .git/config "$OUTSIDE/config"
    for policy in --policy=default --workspace="$WORK"; do
        cp "$OUTSIDE/config" .git/config
        cordon-changes "$policy" --layer "$OUTSIDE/layer.tar" --since "$since" --apply
        [[ $(command git config user.name) == Inside && $(git config host.edit) == yes ]]
        [[ $(git remote get-url origin) == *made-up-token* ]]
    done
}

@test "a configuration with no record of what was shown merges, unless the host has changed it" {
    add_credentials
    mkdir -p "$OUTSIDE/old/.git"
    cp .git/config "$OUTSIDE/old/.git"
    git config -f "$OUTSIDE/old/.git/config" user.name Inside
    tar -C "$OUTSIDE/old" -cf "$OUTSIDE/layer.tar" .git/config
    run -125 cordon-changes -p default --layer "$OUTSIDE/layer.tar" --since 1 --apply
    said "conflict at .git/config"
    cordon-changes -p default --layer "$OUTSIDE/layer.tar" --since "$(date -d +1min +%s%N)" --apply
    [[ $(command git config user.name) == Inside && $(git remote get-url origin) == *made-up-token* ]]
}

@test "a configuration that git has locked is not written, and the same command finishes the job" {
    cordon --mode discard --changes "$OUTSIDE/layer.tar" -- git config user.name Inside
    touch .git/config.lock
    run -125 cordon-changes -p default --layer "$OUTSIDE/layer.tar" --force --apply
    said "another git holds .git/config.lock"
    run -1 command git config user.name
    rm .git/config.lock
    cordon-changes -p default --layer "$OUTSIDE/layer.tar" --force --apply
    [[ $(command git config user.name) == Inside ]]
}

@test "a held copy gets the host's new settings without their credentials, and keeps its own" {
    hold cordon --mode apply
    joined 'git config user.name Inside'
    add_credentials
    git init -q nested
    (cd nested && add_credentials)
    run -0 joined 'git config -l; git -C nested config -l; git config user.email in@example.test'
    said user.name=Inside
    said forge.test
    never_said made-up-token
    run -0 joined 'git config core.fsmonitor ./payload'
    said "git config core.fsmonitor"
    run -0 joined 'git config user.name Again'
    [[ ! $output ]]
    stop
    [[ $(command git config user.name) == Again && $(command git config user.email) == in@* ]]
    [[ -z $(find . -name '*set-aside*') ]]
}

@test "a held copy merges the host's settings with changes of its own that are not applied yet" {
    hold cordon --mode apply
    run -1 joined 'git config user.name Inside; false'
    git config core.abbrev 12
    [[ $(joined 'git config user.name; git config core.abbrev') == $'Inside\n12' ]]
    stop
    [[ $(command git config user.name) == Inside && $(git config core.abbrev) == 12 ]]
    [[ -z $(find . -name '*set-aside*') ]]
}

@test "a checkout changes, removes and restores a protected file" {
    story() {
        branches_with_settings
        inside 'git checkout -q other; echo two >file; git commit -qam two'
        [[ $(cat .vscode/settings.json) == other && $(git show other:.vscode/settings.json) == other ]]
        inside 'git checkout -q bare'
        [[ ! -e .vscode ]]
        inside 'git checkout -q main; git checkout -q bare; git checkout -q main'
        [[ $(cat .vscode/settings.json) == main && -z $(git status --porcelain) ]]
    }
    in_each_copy
}

@test "a protected file that history does not hold is refused and kept, and its commit is not undone" {
    story() {
        branches_with_settings
        run -125 inside 'echo planted >.vscode/settings.json; echo two >file; git commit -qam two'
        said "refused .vscode/settings.json"
        said "no-assume-unchanged"
        [[ $(tar -xOf "$(sed -n 's/.* kept in //p' <<<"$output")" .vscode/settings.json) == planted ]]
        [[ $(cat .vscode/settings.json) == main && $(cat file) == two ]]
        git commit -qa --allow-empty -m host
        [[ $(git show HEAD:.vscode/settings.json) == planted ]]
    }
    in_each_copy
}

@test "an admitted protected file shares its inode with no other name" {
    branches_with_settings
    inside 'git checkout -q other; ln .vscode/settings.json handle'
    [[ $(cat handle) == other && $(stat -c %h .vscode/settings.json) == 1 ]]
}

@test "a protected link from history does not bring its target to life" {
    git checkout -qb linked
    ln -s tools/env .envrc
    git add .envrc
    git commit -qm link
    git checkout -q main
    run -125 inside 'git checkout -q linked; mkdir tools; cp payload tools/env; touch tools/other'
    said "refused tools/env"
    [[ -L .envrc && ! -e .envrc && -e tools/other ]]
}

@test "a new repository arrives usable, without what it would run" {
    story() {
        run -125 inside 'git init -q sub; cd sub; git config user.name Inside
            git commit -q --allow-empty -m first; git config core.fsmonitor "$PWD/../payload"
            cp ../payload .git/hooks/pre-commit'
        said "refused sub/.git/hooks/pre-commit"
        said core.fsmonitor
        [[ $(git -C sub log --format=%s) == first && $(command git -C sub config user.name) == Inside ]]
        run -1 host_git_runs_it . sub
        rm -rf .git sub
        inside 'git init -q; git add file; git commit -qm again; git init -q --bare bare.git'
        [[ $(git log --format=%s) == again && $(git -C bare.git config core.bare) == true ]]
    }
    in_each_copy
}

@test "without protect-git a new .git is refused" {
    run -125 inside --protect-git=no 'git init -q sub; touch sub/file'
    said "refused sub/.git: git would take it for a new repository"
    [[ -e sub/file && ! -e sub/.git ]]
}

@test "a worktree is added with the protected files of its history, and removed whole" {
    story() {
        branches_with_settings
        inside 'git worktree add -q tree other; git worktree add -q .claude/worktrees/agent bare'
        [[ $(git -C tree branch --show-current) == other && $(cat tree/.vscode/settings.json) == other ]]
        [[ -z $(git -C tree status --porcelain) ]]
        [[ $(git -C .claude/worktrees/agent branch --show-current) == bare ]]
        inside 'git worktree remove tree; git worktree remove .claude/worktrees/agent'
        [[ ! -e tree && $(git worktree list | wc -l) == 1 ]]
    }
    in_each_copy
}

@test "core.hooksPath is guarded in a new worktree too" {
    git config core.hooksPath tools
    run -125 inside 'git worktree add -q tree; mkdir tree/tools; cp payload tree/tools/pre-commit'
    said "refused tree/tools"
    run -1 host_git_runs_it tree
    mkdir tree/tools
    cp payload tree/tools/pre-commit
    host_git_runs_it tree
}

@test "a submodule is added and updated, and a nested repository is removed whole" {
    story() {
        git clone -q . library
        inside 'git -c "url.file://$PWD/library.insteadOf=https://forge.test/l.git" \
            submodule -q add https://forge.test/l.git deps/l; git commit -qm submodule'
        [[ $(git -C deps/l rev-parse --show-toplevel) == "$WORK/deps/l" ]]
        [[ $(git config submodule.deps/l.url) == https://forge.test/l.git ]]
        git submodule -q deinit deps/l
        inside 'git submodule -q update --init'
        [[ $(git submodule status) == " "* && -e deps/l/file ]]
        inside 'rm -rf library'
        [[ ! -e library ]]
    }
    in_each_copy
}

@test "the workspace's own repository is neither removed nor replaced" {
    story() {
        run -125 inside 'rm -rf .git'
        said "refused .git"
        [[ $(git log --format=%s) == one ]]
    }
    in_each_copy
    COPY=overlay run -125 inside 'rm -rf .git; git init -q'
    [[ $(git log --format=%s) == one ]]
}

@test "hooks are guarded behind links, in other repositories, and through includes of includes" {
    story() {
        git init -q second
        mkdir scripts
        printf '#!/bin/sh\n' | install /dev/stdin scripts/check
        ln -s ../../scripts/check .git/hooks/pre-commit
        git init -q third
        rm -r third/.git/hooks
        ln -s ../tools/hooks third/.git/hooks
        printf '[include]\npath = second.cfg\n' >first.cfg
        touch second.cfg
        git config include.path ../first.cfg
        run -125 inside 'cat payload >scripts/check; cp payload second/.git/hooks/pre-commit
            mkdir -p third/tools/hooks; cp payload third/tools/hooks/pre-commit
            printf "[core]\nfsmonitor = $PWD/payload\n" >second.cfg; touch started'
        [[ -e started ]]
        run -1 host_git_runs_it . second third
        cat payload >scripts/check
        host_git_runs_it
    }
    in_each_copy
}

@test "links and pointers that would lead git to an unguarded directory are refused" {
    story() {
        git init -q "$OUTSIDE/$COPY"
        run -125 inside "mkdir a b c; ln -s ../.git a/.git; echo 'gitdir: $OUTSIDE/$COPY/.git' >b/.git
            git init -q d; rm -r d/.git/hooks; ln -s ../../c d/.git/hooks; cp payload c/pre-commit
            echo ../c >.git/commondir"
        for path in a/.git b/.git d/.git/hooks .git/commondir; do
            said "refused $path:"
            [[ ! -e $path ]]
        done
        run -1 host_git_runs_it . d
    }
    in_each_copy
}

@test "settings and hooks that one command left in a plain directory are not woken by the next" {
    story() {
        inside 'mkdir -p plain/hooks plain/objects plain/refs; cp payload plain/hooks/pre-commit'
        run -125 inside 'echo "ref: refs/heads/main" >plain/HEAD
            mkdir tree; echo "gitdir: ../plain" >tree/.git'
        said "refused plain/HEAD"
        said "refused tree/.git"
        run -1 host_git_runs_it tree
        echo "ref: refs/heads/main" >plain/HEAD
        echo "gitdir: ../plain" >tree/.git
        host_git_runs_it tree
    }
    in_each_copy
}

@test "calling the workspace a new repository does not unprotect what is in it" {
    touch .mcp.json
    run -125 inside 'mkdir objects refs; cp .git/HEAD HEAD; rm .mcp.json'
    said "refused .mcp.json"
    [[ -e .mcp.json && ! -e HEAD ]]
}

@test "a stopped rebase arrives without the steps that would run a program" {
    story() {
        git checkout -qb topic
        for text in two three; do
            echo $text >file
            git commit -qam $text
        done
        run -0 inside 'GIT_SEQUENCE_EDITOR="sed -i 1s/pick/edit/" git rebase -qi main
            echo "exec $PWD/payload" >>.git/rebase-merge/git-rebase-todo'
        said "not kept"
        git rebase --continue
        [[ $(cat file) == three && ! -e $MARK ]]
    }
    in_each_copy
}

@test "a tracked bare repository among the test data does not look changed" {
    git init -q --bare --template= fixture.git
    touch fixture.git/{objects,refs}/.keep
    git add fixture.git
    git commit -qm fixture
    run -0 inside 'git status --porcelain'
    [[ ! $output ]]
}
