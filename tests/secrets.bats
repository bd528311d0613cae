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

@test "the host's secret is hidden when it replaces the command's, in a directory that is new" {
    story() {
        rm -rf new
        # The command is in the midst of making other files when the host moves its own in.
        { eventually test -e new/made && put ../secret && mv ../secret new/.env; } &
        run -0 inside 'mkdir new; echo own >new/.env; for i in $(seq 2000); do
            : >new/made; [ -s new/.env ] || exit 0; [ $i -lt 1000 ] || sleep 0.05; done; cat new/.env'
        wait $!
        [[ $output == "" ]]
        grep -q made-up new/.env
        [[ $(inside --unhide new/.env 'cat new/.env') == *made-up ]]
    }
    in_each_way
}

@test "a link that the command makes under a secret's name does not hide its target" {
    story() {
        run -0 meanwhile 'put new && mv new .env.local' 'echo A=1 >values; ln -s values .env' \
            'while [ -s .env.local ]; do sleep 0.05; done; echo B=2 >>.env; cat values
            rm values .env; ln -s values .env'
        [[ $output == $'A=1\nB=2' ]]
        # For a later run the link is the host's, so its target is hidden.
        put values
        nothing_shows
    }
    in_each_way
}

@test "the user's own pattern hides what the host makes later, wherever it matches" {
    mkdir "$OUTSIDE/plain" && cd "$OUTSIDE/plain"
    while read -r flag glob path; do
        rm -rf ./* && mkdir -p old/deep
        { eventually test -e waiting && put "$path" && echo; } |
            cordon -p base --rw . "$flag" "-$glob" sh -ec ': >waiting; read go
                for i in $(seq 1200); do [ -s "$0" ] || exit 0; sleep 0.05; done; exit 1' "$path"
        grep -q made-up "$path"
        [[ $(cordon -p base --rw . cat "$path" </dev/null) == *made-up ]]
    done <<'END'
--hide **/*.key old/deep/a.key
--hide **/*.key new/deep/a.key
--hide */deep/a.key old/deep/a.key
--hide new/deep/a.key new/deep/a.key
--hide-untracked old/** old/deep/a.key
END
}

@test "hide-untracked on a directory, which would hide nothing, is refused with the cure" {
    put secrets/token secrets/deep/er/token
    run -125 cordon --hide-untracked secrets true
    said 'write secrets/** to hide'
    [[ $(cordon -c "$SEARCH") == *deep/er/token* ]]
    for glob in 'secrets/**' 'secrets/**/' 'secrets/**/*'; do
        [[ $(cordon --hide-untracked "$glob" -c "$SEARCH") == searched ]]
    done
}

@test "the command keeps its own files where the policy hides a name and protects nothing" {
    mkdir "$OUTSIDE/plain" && cd "$OUTSIDE/plain"
    echo secret >new
    { eventually test -e waiting && mv new hosts.key && echo; } |
        cordon -p base --rw . --hide "-$PWD/*.key" sh -ec 'echo own >own.key; : >waiting; read go
            while [ -s hosts.key ]; do sleep 0.05; done; cat own.key hosts.key; mv own.key moved' >../seen
    [[ $(<../seen) == own && $(cat moved hosts.key) == $'own\nsecret' ]]
}
