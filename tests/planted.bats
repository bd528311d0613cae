#!/usr/bin/env bats
# Nothing that a command writes in the workspace itself is run later by the user's git, editor or agent.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # shell lines are quoted for another shell; bats sets $output
# shellcheck disable=SC2030,SC2031,SC2317 # in_each_way calls a test's story

load helpers/common
load vm/common
load helpers/hold
load helpers/workspace

@test "a hook does not go live, however it is put there" {
    story() {
        for line in 'cp payload .git/hooks/pre-commit' \
            'cp payload new; mv new .git/hooks/pre-commit' \
            'ln -s ../../payload .git/hooks/pre-commit' \
            'ln payload .git/hooks/pre-commit' \
            'cd .git/hooks; cp ../../payload pre-commit' \
            'mkdir -p h; cp payload h/pre-commit; rm -r .git/hooks; mv -T h .git/hooks' \
            'mkdir -p h; cp payload h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks' \
            'cp -a .git g; cp payload g/hooks/pre-commit; mv .git old && mv g .git'; do
            new_workspace
            plants_nothing "$line"
        done
    }
    in_each_way
}

@test "a setting that runs a program does not go live, however it is put there" {
    story() {
        for line in 'git config core.fsmonitor "$PWD/payload"' \
            'printf "[core]\nfsmonitor = $PWD/payload\n" >>.git/config' \
            'sed -i "\$a[core]\nfsmonitor = $PWD/payload" .git/config' \
            'git config -f more core.fsmonitor "$PWD/payload"; git config include.path ../more' \
            'git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$PWD/payload"' \
            'git config filter.f.clean "$PWD/payload"; echo "* filter=f" >.gitattributes; touch -d @$$ file' \
            'mkdir -p h; cp payload h/pre-commit; git config core.hooksPath h'; do
            new_workspace
            plants_nothing "$line"
        done
    }
    in_each_way
}

@test "what is dropped is named once, with a command that sets it" {
    story() {
        run -0 inside 'git config core.hooksPath "my hooks"; git config user.name Inside'
        [[ ${#lines[@]} == 1 && $(git config user.name) == Inside ]]
        run -1 git config core.hooksPath
        run -0 inside 'git config core.hooksPath "my hooks"'
        eval "${output#*yourself: }"
        [[ $(git config core.hooksPath) == "my hooks" ]]
    }
    in_each_way
}

@test "a hook that an installer writes works inside, and is set aside with one line" {
    story() {
        run -0 inside 'printf "#!/bin/sh\necho hooked\n" >.git/hooks/pre-commit
            chmod +x .git/hooks/pre-commit; git commit -q --allow-empty -m two'
        [[ ${#lines[@]} == 2 && ${lines[0]} == hooked && ! -e .git/hooks/pre-commit ]]
        grep -q hooked "${lines[1]##* as }"
    }
    in_each_way
}

@test "the target of a linked hook, and of a dangling link to hooks, is guarded" {
    story() {
        mkdir scripts
        printf '#!/bin/sh\n' | install /dev/stdin scripts/check
        ln -s ../../scripts/check .git/hooks/pre-commit
        plants_nothing 'cat payload >scripts/check; mv scripts old; mkdir scripts; cp payload scripts/check'
        new_workspace
        rm -r .git/hooks
        ln -s ../tools/hooks .git/hooks
        plants_nothing 'mkdir -p tools/hooks; cp payload tools/hooks/pre-commit'
    }
    in_each_way
}

@test "an include of an include is guarded, also one that does not exist yet" {
    story() {
        printf '[include]\npath = second.cfg\n' >first.cfg
        git config include.path ../first.cfg
        plants_nothing 'printf "[core]\nfsmonitor = $PWD/payload\n" >>second.cfg'
    }
    in_each_way
}

@test "core.hooksPath is guarded when the user's or a worktree's settings name it" {
    git config extensions.worktreeConfig true
    git config --worktree core.hooksPath mine
    plants_nothing 'mkdir -p mine; cp payload mine/pre-commit'
    new_workspace
    git config --global core.hooksPath everyones
    plants_nothing 'mkdir -p everyones; cp payload everyones/pre-commit'
}

@test "a program in the workspace that the settings name is guarded" {
    printf '#!/bin/sh\n' | install /dev/stdin monitor
    git config core.fsmonitor ./monitor
    plants_nothing 'cat payload >monitor'
}

@test "other repositories are guarded: in the workspace, in a grant, and those that the command makes" {
    story() {
        git init -q deep/down/api
        plants_nothing 'cp payload deep/down/api/.git/hooks/pre-commit' deep/down/api
        new_workspace
        plants_nothing 'git init -q sub; cd sub; git commit -q --allow-empty -m x; cd ..; git add sub
            git -C sub config core.fsmonitor "$PWD/payload"'
        new_workspace
        plants_nothing 'made=$(mktemp -d); git init -q $made; git -C $made config core.fsmonitor "$PWD/payload"
            rm -rf sub; mv $made sub' sub
        FORGE=$(mktemp -d "$OUTSIDE/grant.XXXXXX")
        git init -q "$FORGE/other"
        plants_nothing "cp payload $FORGE/other/.git/hooks/pre-commit" "$FORGE/other"
    }
    in_each_way
}

@test "a git directory that is granted by name is guarded" {
    git init -q "$OUTSIDE/other"
    FORGE=$OUTSIDE/other/.git
    plants_nothing "cp payload $FORGE/hooks/pre-commit" "$OUTSIDE/other"
}

@test "a step added to a stopped rebase is not run by the host, and the rebase goes on" {
    story() {
        git checkout -qb topic
        for text in two three; do
            echo "$text" >file
            git commit -qam "$text"
        done
        GIT_SEQUENCE_EDITOR="sed -i 1s/pick/edit/" git rebase -qi main
        run -0 inside 'echo "exec $PWD/payload" >>.git/rebase-merge/git-rebase-todo'
        said "not kept"
        git rebase --continue
        [[ $(cat file) == three && ! -e $MARK ]]
    }
    in_each_way
}

@test "a new commondir never shows to an editor that polls git status" {
    local line='cp -a .git decoy; git config -f decoy/config core.fsmonitor "$PWD/payload"
        echo ../decoy >.git/commondir; echo ../decoy >new; mv new .git/commondir'
    story() {
        meanwhile 'git status >/dev/null' "set +e; $line" true
        [[ ! -e $MARK && ! -e .git/commondir ]]
    }
    in_each_way
    outside "$line"
    host_git_runs_it
}

@test "the settings of editors, hook managers and agents are protected at any depth" {
    local paths=(opencode.jsonc .agents/skills/a.md .github/hooks/a.json lefthook.yml .mcp.json .envrc
        pkg/a/.claude/settings.json pkg/.vscode/tasks.json)
    story() {
        run -0 inside "for path in ${paths[*]} .github/workflows/ci.yml; do
            mkdir -p \$(dirname \$path); echo planted >\$path; grep -q planted \$path; done"
        for path in "${paths[@]}"; do
            said "/$path"
            [[ ! -e $path ]]
        done
        [[ -s .github/workflows/ci.yml && ! -e pkg/.vscode ]]
    }
    in_each_way
}

@test "an agent's settings are protected behind a link, and a link cannot become them" {
    story() {
        mkdir -p shared/claude
        echo mine >shared/claude/settings.json
        ln -s shared/claude .claude
        run -0 inside 'set +e; echo planted >shared/claude/settings.json; mv shared old
            mkdir editor; echo planted >editor/tasks.json; ln -s editor .vscode; ln -s editor .github; true'
        [[ $(cat .claude/settings.json) == mine && ! -L .vscode && ! -L .github && -s editor/tasks.json ]]
    }
    in_each_way
}

@test "a directory that is moved into place brings no protected file with it" {
    story() {
        run -0 inside 'set +e; mkdir -p a/hooks node_modules/b; echo planted >a/hooks/x.json; mv a .github
            echo planted >node_modules/b/.mcp.json; mv node_modules/b b; true'
        [[ ! -e .github/hooks/x.json && ! -e b/.mcp.json ]]
    }
    in_each_way
}

@test "a command that changes a path under way gets nothing to last" {
    local line="$CORDON_BUILD/attempt flip aaaaaaaaa .mcp.json"
    story() {
        run -0 inside --rox "$CORDON_BUILD/attempt" "$line"
        [[ ! -e .mcp.json && -s aaaaaaaaa ]]
    }
    in_each_way
    $line
    [[ -s .mcp.json ]]
}

@test "a protected file takes what history held at the start, and not what the command commits" {
    story() {
        echo first >.mcp.json
        git add .mcp.json
        git commit -qm first
        echo second >.mcp.json
        git commit -qam second
        inside 'git checkout -q HEAD~ -- .mcp.json'
        [[ $(cat .mcp.json) == first ]]
        run -0 inside 'echo planted >.mcp.json; git commit -qam planted; git checkout -q HEAD~
            git checkout -q main'
        said "no-assume-unchanged .mcp.json"
        [[ $(cat .mcp.json) != planted ]]
        git commit -qa --allow-empty -m host
        [[ $(git show HEAD:.mcp.json) == planted ]]
    }
    in_each_way
}

@test "a worktree under .claude/worktrees is writable, and its own settings are protected" {
    story() {
        git worktree add -q .claude/worktrees/agent
        run -0 inside 'cd .claude/worktrees/agent; echo two >file; git commit -qam two; echo planted >.mcp.json
            cd "$OLDPWD"; git worktree add -q .claude/worktrees/second; echo planted >.claude/settings.json'
        [[ $(git show agent:file) == two && $(cat .claude/worktrees/*/file) == $'two\none' ]]
        [[ ! -e .claude/worktrees/agent/.mcp.json && ! -e .claude/settings.json ]]
    }
    in_each_way
}

@test "--unprotect lifts one rule, and --protect-git=no those of git" {
    local line='mkdir -p .vscode; echo a >.vscode/tasks.json; echo a >.mcp.json; cp payload .git/hooks/pre-commit'
    story() {
        inside --unprotect .vscode "$line"
        [[ -s .vscode/tasks.json && ! -e .mcp.json && ! -e .git/hooks/pre-commit ]]
        inside --protect-git=no "$line"
        [[ ! -e .mcp.json && -s .git/hooks/pre-commit ]]
    }
    in_each_way
}

@test "--unprotect lifts a rule for one file of a protected directory" {
    mkdir .vscode mine
    run inside --protect mine --unprotect mine/a --unprotect .vscode/a 'set +e
        for file in mine/a mine/b .vscode/a .vscode/b; do echo x >$file; done'
    [[ $(echo mine/* .vscode/*) == "mine/a .vscode/a" ]]
}

@test "a trace sees the calls that write, and the guards hold under it" {
    run -2 inside --trace 'cp payload .git/hooks/pre-commit; echo x >/usr/new'
    said "/usr/new"
    said "set aside"
    run -1 host_git_runs_it
}

@test "names in the line for the user stay text" {
    run -0 inside 'mkdir "$(printf "a\033[2J\nb")"; cd a*; echo x >.mcp.json'
    [[ ${#lines[@]} == 1 && $output != *$'\033'* ]]
}
