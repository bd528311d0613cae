#!/usr/bin/env bats
# A project's secrets are out of reach under the default policy.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # shell lines are quoted for another shell; bats sets $output
# shellcheck disable=SC2030,SC2031,SC2317 # in_each_way calls a test's story

load helpers/common
load vm/common
load helpers/hold
load helpers/workspace

SEARCH='echo searched; grep -rs made-up . || true'

nothing_shows() {
    grep -rq made-up .
    run -0 inside "$SEARCH"
    [[ $output == searched ]]
}

put() {
    local path
    for path; do
        mkdir -p "$(dirname "$path")"
        echo TOKEN=made-up >"$path"
    done
}

@test "untracked secrets are hidden at any depth, in and out of git" {
    story() {
        mkdir -p a/b/c/d/e
        touch a/b/c/d/e/code
        git add a
        put a/b/c/d/e/.env backend/.env.production new/er/local.env .netrc a/.pypirc a/.aws/credentials
        nothing_shows
        rm -rf .git
        nothing_shows
    }
    in_each_way
}

@test "examples and tracked files are not secrets" {
    put .env.example pkg/.env.test
    git add pkg
    run -0 inside 'cat .env.example pkg/.env.test; git status --porcelain pkg'
    [[ $output == $'TOKEN=made-up\nTOKEN=made-up\nA  pkg/.env.test' ]]
}

@test "a secret that appears between two runs is found, whatever the cache says" {
    mkdir -p a/b
    touch -d 2001-01-01 a/b a
    inside true
    inside true
    put a/b/.env
    touch -d 2001-01-01 a/b a
    nothing_shows
    rm -r ~/.cache
    nothing_shows
}

@test "adding a secret to git inside does not uncover it, also when the project moves and the cache goes" {
    story() {
        put .env
        run inside 'echo started; git add --force .env; git commit -qm secret'
        said started
        mv "$WORK" "$WORK.moved"
        cd "$WORK.moved"
        rm -rf ~/.cache
        nothing_shows
    }
    in_each_way
}

@test "moving a directory does not uncover the secret in it" {
    story() {
        put pkg/.env
        run -0 inside "mkdir node_modules; mv pkg node_modules/pkg || true; $SEARCH"
        never_said made-up
        nothing_shows
    }
    in_each_way
}

@test "credentials in the repository's settings and in an untracked .npmrc do not show, and the rest does" {
    story() {
        git remote add origin https://me:made-up@forge.test/r.git
        git config http.https://forge.test/.extraHeader 'Authorization: Bearer made-up'
        git config url.https://made-up@forge.test/.insteadOf forge:
        printf 'save-exact=true\n//npm.test/:_authToken=made-up\n' >.npmrc
        nothing_shows
        run -0 inside 'git config remote.origin.url; cat .npmrc; git config user.name Inside'
        said forge.test/r.git
        said save-exact=true
        [[ $(grep -c made-up .git/config) == 3 ]]
    }
    in_each_way
}

@test "the copied .env of a worktree under .claude is hidden" {
    story() {
        git worktree add -q .claude/worktrees/agent
        put .claude/worktrees/agent/.env
        nothing_shows
    }
    in_each_way
}

@test "a secret that the host saves by rename, or makes, is covered again and the run goes on" {
    story() {
        put .env
        run -0 meanwhile 'put new pkg/.env.local && mv new .env &&
            git config http.extraHeader "Authorization: made-up"' 'touch begun' '
            while [ -s .env ] || [ -s pkg/.env.local ]; do sleep 0.05; done; touch ended;'" $SEARCH"
        [[ $output == searched ]]
    }
    in_each_way
}

@test "no start shows a secret that the host saved while it started" {
    put .env
    for round in {1..60}; do
        # The command waits for the host to be done, so that it has the rename of its start to face.
        { sleep "0.00$((round % 10))" && put ../new && mv ../new .env && echo; } |
            cordon -- sh -c 'read go; : >begun; cat .env' >>"$OUTSIDE/seen"
    done
    [[ ! -s $OUTSIDE/seen ]]
}

@test "the command can make and read a .env of its own" {
    story() {
        # Once the host's later secret is covered, the command's own has been judged too.
        run -0 meanwhile 'put new && mv new .env.local' 'echo A=1 >.env' \
            'while [ -s .env.local ]; do sleep 0.05; done; echo B=2 >>.env; cat .env'
        [[ $output == $'A=1\nB=2' && $(cat .env) == "$output" ]]
    }
    in_each_way
}

@test "so it can where the policy hides a name and protects nothing" {
    mkdir "$OUTSIDE/plain" && cd "$OUTSIDE/plain"
    echo secret >new
    { eventually test -e waiting && mv new hosts.key && echo; } |
        cordon -p base --rw . --hide "-$PWD/*.key" sh -ec 'echo own >own.key; : >waiting; read go
            while [ -s hosts.key ]; do sleep 0.05; done; cat own.key hosts.key; mv own.key moved' >../seen
    [[ $(<../seen) == own && $(cat moved hosts.key) == $'own\nsecret' ]]
}
