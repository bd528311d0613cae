#!/usr/bin/env bats
# The user's own settings inside: as they are outside, without their secrets, or a whole failure.
# shellcheck disable=SC2016 # the single quotes are for the command
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load helpers/common
load helpers/process

# A program that works outside, and that no sandbox has.
outside_program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$OUTSIDE/$1"
    chmod +x "$OUTSIDE/$1"
}

commits() {
    [[ $(git rev-list --all --count) -eq $1 ]]
}

filtered_file() {
    git init -q
    echo '*.bin filter=up' >.gitattributes
    echo raw >x.bin
}

@test "git has both of the user's files, in its own order" {
    mkdir -p ~/.config/git
    printf '[user]\nname = Weaker\n[alias]\nwho = config user.name\n[push]\nautoSetupRemote\n' >~/.config/git/config
    for confine in "${CHAINS[@]}"; do
        run -0 "$confine" sh -c 'git who; git config --bool push.autoSetupRemote'
        [[ $output == $'Test\ntrue' ]]
    done
    printf '[user]\nname = Named\n' >"$OUTSIDE/named"
    GIT_CONFIG_GLOBAL=$OUTSIDE/named run -1 cordon sh -c 'git config user.name; git config alias.who'
    [[ $output == Named ]]
}

@test "includes are followed at any depth, where their conditions hold" {
    mkdir -p ~/work/a ~/play ~/parts
    printf '[includeIf "gitdir:./work/"]\npath = parts/1\n[includeIf "gitdir:~/play/"]\npath = ~/parts/play\n' >>~/.gitconfig
    for part in 1 2 3 4 5 6 7; do
        printf '[include]\npath = %s\npath = missing\n' $((part + 1)) >~/parts/$part
    done
    printf '[user]\nname = Work\n[http]\nextraHeader = canary\n' >~/parts/8
    printf '[user]\nname = Play\n' >~/parts/play
    for place in ~/work/a:Work ~/play:Play "$WORK:Test"; do
        cd "${place%:*}"
        git init -q
        [[ $(git config user.name) == "${place#*:}" ]]
        for confine in "${CHAINS[@]}"; do
            run -0 "$confine" sh -c 'git config user.name; ! grep -r canary "$XDG_CONFIG_HOME"'
            [[ $output == "${place#*:}" ]]
        done
    done
}

@test "what a repository includes from outside the sandbox still holds, in that repository" {
    git init -q
    printf '[user]\nemail = work@cordon.test\n[github]\ntoken = canary\n' >"$OUTSIDE/work"
    git config include.path "$OUTSIDE/work"
    run -0 cordon sh -c 'git config user.email; git -C / config user.email; ! grep -r canary "$XDG_CONFIG_HOME"'
    [[ $output == $'work@cordon.test\ntest@cordon.test' ]]
}

@test "the system's settings hold without their credentials" {
    printf '[alias]\nhi = !echo hi\n[http]\nextraHeader = canary\n[url "https://canary@a.test/"]\ninsteadOf = a:\n' \
        >"$OUTSIDE/system"
    export GIT_CONFIG_SYSTEM=$OUTSIDE/system
    git config --list | grep -q canary
    for confine in "${CHAINS[@]}"; do
        run -0 "$confine" sh -c 'git hi && git config --list && ! cat /etc/gitconfig'
        said $'hi\n'
        never_said canary
    done
}

@test "a filter with one direction works in both, as outside" {
    git config --global filter.up.clean 'tr a-z A-Z'
    filtered_file
    cordon sh -c 'git add -A && git commit -qm one && rm x.bin && git checkout -q x.bin'
    [[ $(git show HEAD:x.bin) == RAW && $(<x.bin) == RAW ]]
}

@test "a filter whose program is not inside fails the commit, wherever it is defined" {
    outside_program up 'tr a-z A-Z'
    filtered_file
    export GIT_CONFIG_SYSTEM=$OUTSIDE/system
    for scope in --system --global --local; do
        git config "$scope" filter.up.clean "$OUTSIDE/up"
        [[ $scope == --local ]] || git config "$scope" filter.up.required false
        for confine in "${CHAINS[@]}"; do
            run -128 "$confine" sh -c 'git add -A && git commit -qm one'
            said "clean filter 'up' failed"
        done
        [[ $scope == --local ]] || git config "$scope" --remove-section filter.up
    done
    commits 0
    cordon --rox "$OUTSIDE/up" sh -c 'git add -A && git commit -qm one'
    [[ $(git show HEAD:x.bin) == RAW ]]
}

@test "git-lfs stores a pointer, and brings the file back" {
    needs git-lfs
    export GIT_CONFIG_NOSYSTEM=1
    git init -q
    git lfs install
    git lfs track '*.bin'
    echo large >x.bin
    cordon sh -c 'git add -A && git commit -qm one && rm x.bin && git checkout -q x.bin'
    git show HEAD:x.bin | grep -q '^oid sha256:'
    [[ $(<x.bin) == large ]]
}

@test "a commit is signed with an ssh key that is granted, and fails without it" {
    needs ssh-keygen
    ssh-keygen -qt ed25519 -N '' -f "$OUTSIDE/key"
    echo "test@cordon.test $(<"$OUTSIDE/key.pub")" >~/signers
    printf '[gpg]\nformat = ssh\n[gpg "ssh"]\nallowedSignersFile = ~/signers\n[commit]\ngpgSign\n[user]\nsigningKey = %s\n' \
        "$OUTSIDE/key" >>~/.gitconfig
    git init -q
    run -128 cordon git commit --allow-empty -m one
    said "$OUTSIDE/key"
    commits 0
    cordon --ro "$OUTSIDE/key" sh -c 'git commit --allow-empty -m one && git verify-commit HEAD'
    git verify-commit HEAD
}

@test "a commit that gpg cannot sign inside fails" {
    needs gpg gpgconf
    unset GNUPGHOME
    git config --global commit.gpgSign true
    git init -q
    gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@cordon.test>' ed25519 3>&-
    git commit -q --allow-empty -m one 3>&-
    gpgconf --kill gpg-agent
    run -128 cordon git commit --allow-empty -m two
    said 'failed to sign'
    commits 1
}

@test "the user's own hooks run if they are granted, and else stop the commit" {
    outside_program pre-commit 'touch checked # canary'
    git config --global core.hooksPath "$OUTSIDE"
    git init -q
    for confine in "${CHAINS[@]}"; do
        run -1 "$confine" sh -c 'grep -r canary "$XDG_CONFIG_HOME"; git commit --allow-empty -m one'
        said "add --rox $OUTSIDE"
        never_said canary
    done
    commits 0
    cordon --rox "$OUTSIDE" git commit --allow-empty -m one
    [[ -e checked ]]
    rm "$OUTSIDE/pre-commit"
    cordon git commit --allow-empty -m two
}

@test "the files that git's settings name come along, and a missing monitor does no harm" {
    outside_program monitor 'exit 1'
    echo ignored >~/ignore
    git config --global core.excludesFile \~/ignore
    git config --global core.fsmonitor "$OUTSIDE/monitor"
    git init -q
    touch ignored seen
    run -0 cordon git status --short
    [[ $output == '?? seen' ]]
}

@test "a link that a command makes leads no copy to a secret" {
    echo canary >"$OUTSIDE/secret"
    echo control >ignore
    mkdir -p ~/.config/git
    ln -s "$WORK/ignore" ~/.config/git/ignore
    git config --global core.attributesFile \~/.config/git/ignore
    cordon sh -c 'grep -rq control "$XDG_CONFIG_HOME" && ln -sf "$0" ignore' "$OUTSIDE/secret"
    run -1 cordon sh -c 'grep -r canary "$XDG_CONFIG_HOME"'
}

@test "what a command leaves in place of the copies is gone at the next start" {
    echo mine >"$OUTSIDE/file"
    cordon sh -c 'cd "$XDG_CONFIG_HOME/git" && ln -sf "$0" global && mkdir -p attributes/x && mkfifo ignore &&
        mkdir -p "$CARGO_HOME" && echo x >"$CARGO_HOME/config"' "$OUTSIDE/file"
    run -0 cordon sh -c 'git config user.name; ls "$XDG_CONFIG_HOME/git" "$CARGO_HOME" | grep -cx "ignore\|attributes"
        test ! -e "$CARGO_HOME/config"'
    [[ $output == $'Test\n0' && $(<"$OUTSIDE/file") == mine ]]
}

@test "pip reads both of the user's files as it does outside" {
    "$PYTHON" -m pip --version >/dev/null || skip "pip is not installed"
    unset "${!PIP_@}"
    mkdir -p ~/.pip ~/.config/pip
    printf '[global]\nindex-url = https://a.test/simple\ntimeout = 1\n' >~/.pip/pip.conf
    printf '[global]\ntimeout = 2\nproxy = me:canary@proxy.test:1\n' >~/.config/pip/pip.conf
    run -0 cordon "$PYTHON" -m pip config list
    said "index-url='https://a.test/simple'"
    said "timeout='2'"
    said "proxy='proxy.test:1'"
}

@test "pip takes nothing from another index when a private one has lost its token" {
    "$PYTHON" -m pip --version >/dev/null || skip "pip is not installed"
    unset "${!PIP_@}"
    mkdir -p public/ours ~/.config/pip
    echo '<a href="ours-1-py3-none-any.whl">ours</a>' >public/ours/index.html
    printf '[global]\nretries = 0\nindex-url = file://%s/public\n' "$WORK" >~/.config/pip/pip.conf
    # Nothing listens on the sandbox's own loopback.
    PIP_EXTRA_INDEX_URL=http://127.0.0.1:1/simple cordon "$PYTHON" -m pip index versions ours
    PIP_EXTRA_INDEX_URL=http://127.0.0.1:1/canary/simple run -1 cordon "$PYTHON" -m pip index versions ours
    said cordon-withheld-the-token
    never_said canary
}

@test "npm has its global settings too, without their tokens" {
    needs npm
    unset "${!NPM_CONFIG_@}" "${!npm_config_@}"
    printf '@ours:registry=https://a.test/\n//a.test/:_authToken=canary\n' >"$OUTSIDE/npmrc"
    echo "globalconfig=$OUTSIDE/npmrc" >~/.npmrc
    [[ $(npm config get @ours:registry) == https://a.test/ ]]
    run -0 cordon sh -c 'npm config get @ours:registry; ! grep -r canary "$XDG_CONFIG_DIRS"'
    [[ $output == https://a.test/ ]]
}

@test "cargo's own file is granted only if all of it shows" {
    unset CARGO_HOME
    mkdir ~/.cargo
    printf '[build]\njobs = 2\n' >~/.cargo/config.toml
    wrapped -p rust cat ~/.cargo/config.toml
    for more in '# canary' 'unknown = "canary"' $'[env]\nFORGE = "canary"'; do
        printf '[build]\njobs = 2\n%s\n' "$more" >~/.cargo/config.toml
        run -1 wrapped -p rust sh -c 'cat "$CARGO_HOME/config.toml" ~/.cargo/config.toml'
        said '"jobs" = 2'
        never_said canary
    done
}

@test "npm has the CA bundle that its settings name through a variable" {
    needs npm
    unset "${!NPM_CONFIG_@}" "${!npm_config_@}"
    printf -- '-----BEGIN CERTIFICATE-----\nb3Vycw==\n-----END CERTIFICATE-----\n' >~/ca.pem
    echo 'cafile=${HOME}/ca.pem' >~/.npmrc
    script='cat "$(npm config get cafile)"'
    run -0 cordon sh -c "$script"
    [[ $output == "$(sh -c "$script")" && $output == *b3Vycw==* ]]
    run -1 cordon cat ~/ca.pem
}

@test "uv has its indexes, from files and variables, without their tokens" {
    unset "${!UV_@}"
    mkdir -p ~/.config/uv "$OUTSIDE/uv"
    cat >~/.config/uv/uv.toml <<'END'
native-tls = true
publish-url = "https://canary.test"
[[index]]
name = "first"
url = "https://a.test/simple"
[[index]]
url = "https://me:canary@b.test/simple"
default = true
[pip]
index-url = "https://c.test/simple"
END
    echo 'index = [{url = "https://d.test/simple"}, {url = "https://e.test/simple"}]' >"$OUTSIDE/uv/uv.toml"
    export XDG_CONFIG_DIRS=$OUTSIDE UV_DEFAULT_INDEX=https://me:canary@f.test/simple
    UV_INDEX_FIRST_PASSWORD=canary run -0 cordon sh -c 'cat "$XDG_CONFIG_HOME/uv/uv.toml" "$XDG_CONFIG_DIRS/uv/uv.toml"; env | grep ^UV_'
    diff - <(echo "$output") <<'END'
"native-tls" = true
"pip"."index-url" = "https://c.test/simple"
[[index]]
"name" = "first"
"url" = "https://a.test/simple"
[[index]]
"url" = "https://b.test/simple"
"default" = true
[[index]]
"url" = "https://d.test/simple"
[[index]]
"url" = "https://e.test/simple"
UV_DEFAULT_INDEX=https://f.test/simple
END
    UV_CONFIG_FILE=$OUTSIDE/uv/uv.toml run -0 cordon sh -c 'cat "$UV_CONFIG_FILE"'
    said d.test
    never_said a.test
}

@test "uv may use no index when one that comes before another has lost its token" {
    unset "${!UV_@}"
    mkdir -p ~/.config/uv
    show=(cordon sh -c 'cat "$XDG_CONFIG_HOME/uv/uv.toml"')
    printf '[[index]]\nurl = "https://a.test/simple"\n' >~/.config/uv/uv.toml
    run -0 "${show[@]}"
    never_said no-index
    UV_INDEX=https://b.test/canary/simple run -0 "${show[@]}"
    said 'no-index = true'
    UV_NO_CONFIG=1 UV_INDEX=https://b.test/canary/simple run -0 cordon sh -c 'cat "$UV_CONFIG_FILE"'
    said 'no-index = true'
    printf '[[index]]\nurl = "https://a.test/canary/simple"\n' >~/.config/uv/uv.toml
    run -0 "${show[@]}"
    said 'no-index = true'
    never_said canary
}
