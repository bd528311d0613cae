#!/usr/bin/env bats
# Real clients use a token that they cannot read, each with its own settings and its own trust store.
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr
# bats file_tags=slow

load helpers/common
load examples/common
load helpers/net
load helpers/lend

setup_file() {
    net_setup_file cordon-opener
    [[ $OBSTACLE ]] || "$NET_TESTS/registries" "$BED"
}
teardown_file() { bed_stop; }
setup() {
    lend_setup {npm,pypi,crates,go,maven,git,model}.test
    export RUSTUP_HOME=${RUSTUP_HOME:-$REAL_HOME/.rustup} PYENV_ROOT=${PYENV_ROOT:-$REAL_HOME/.pyenv}
    export NPM_CONFIG_GLOBALCONFIG=/dev/null PIP_CONFIG_FILE=$HOME/pip.conf
    unset UV_{INDEX,DEFAULT_INDEX,INDEX_URL,EXTRA_INDEX_URL} GH_TOKEN GITHUB_TOKEN
}
teardown() { common_teardown; }

# borrows CLIENT SHELL-LINE [OPTION]...: it fails without --secret, works with it, and finds no token.
borrows() {
    run ! inside "${@:3}" -- bash -c "$2"
    token_arrived 0
    run -0 inside --secret "$1" "${@:3}" -- bash -ec "$2; $EVERYTHING"
    token_stayed_out
    never_said "$(printf me:%s "$TOKEN" | base64 -w0 | cut -c 5-30)"
    (($(world_saw "^credential .*$TOKEN") > 0))
    event "{event: \"request\", secret: \"$1\", verdict: \"allow\"}"
}

@test "npm installs from a private registry, cannot publish, and a failure without it names --secret" {
    needs npm
    printf '%s\r\n' registry=https://npm.test/ '//npm.test/:_authToken=${NPM_TOKEN}' "cafile=$BED/ca.pem" >~/.npmrc
    export NPM_TOKEN=$TOKEN
    echo '{"name": "mine", "version": "1.0.0"}' >package.json
    local hosts=(--allow npm.test --allow tarballs.test)
    run ! on_host cordon "${hosts[@]}" -- npm install ms
    said E401
    said '`cordon --secret npm` lends it'
    run -1 on_host cordon "${hosts[@]}" -- false
    [[ ! $output ]]
    borrows npm 'npm install --no-audit ms' "${hosts[@]}"
    [[ -e node_modules/ms/package.json && $(world_saw '^credential tarballs.test') == 0 ]]
    echo '//npm.test/:_authToken=${NPM_TOKEN}' >.npmrc
    run ! inside --secret npm "${hosts[@]}" --unhide .npmrc -- npm publish
    said "for downloads only"
    [[ $(world_saw '^credential npm.test PUT') == 0 ]]
}

@test "a project's own settings cannot send the user's token elsewhere" {
    echo "//npm.test/:_authToken=$TOKEN" >~/.npmrc
    printf '%s\n' registry=https://b.test/ '//b.test/:_authToken=${TOKEN}' >.npmrc
    run -0 inside --secret npm --allow b.test -- sh -c 'curl -sS -H "Authorization: Bearer $TOKEN" https://b.test/echo
        curl -sS https://npm.test/'
    said "this is npm.test"
    [[ $(world_saw "^credential b.test .*$TOKEN") == 0 ]]
}

@test "pip fetches with the login of its index's address, beside a second index" {
    needs pip
    mkdir -p "$BED/www/pypi.test/acme7q"
    cp -r "$BED/www/pypi.test/simple" "$BED/www/pypi.test/acme7q/"
    printf '%s\n' '[global]' "index-url = https://me:$TOKEN@pypi.test/acme7q/simple" \
        'extra-index-url = https://b.test/simple' "cert = $BED/ca.pem" 'disable-pip-version-check = yes' >"$PIP_CONFIG_FILE"
    borrows pypi 'pip download --no-input --retries 0 --no-deps --dest wheels six' --allow files.test --allow b.test
    [[ -e wheels/six-1.0-py3-none-any.whl ]]
}

@test "uv installs with the login of .netrc" {
    needs_fetched uv
    mkdir -p ~/.config/uv
    printf '%s\n' '[[index]]' 'url = "https://pypi.test/simple"' 'default = true' >~/.config/uv/uv.toml
    printf 'machine other.test login x password 12345678\nmachine pypi.test\n  login me\n  password %s\n' "$TOKEN" >~/.netrc
    borrows pypi "$TOOLS/uv/bin/uv pip install --python $PYTHON --target site six" --rox "$TOOLS/uv" --allow files.test --allow pypi.test
    [[ -e site/six.py ]]
}

@test "cargo fetches from a registry that requires a token" {
    needs cargo
    mkdir ~/.cargo src
    echo '{"dl": "https://downloads.test", "auth-required": true}' >"$BED/www/crates.test/config.json"
    printf '%s\n' '[registries.my-corp]' 'index = "sparse+https://crates.test/"' >~/.cargo/config.toml
    printf '%s\n' '[registries.my-corp]' "token = \"$TOKEN\"" >~/.cargo/credentials.toml
    printf '%s\n' '[package]' 'name = "x"' 'version = "0.1.0"' '[dependencies]' \
        'itoa = { version = "1", registry = "my-corp" }' >Cargo.toml
    touch src/lib.rs
    borrows crates 'cargo fetch' --allow downloads.test --allow crates.test
    grep -q itoa Cargo.lock
}

@test "go downloads through a proxy that wants a login" {
    needs go
    export GOPROXY=https://me:$TOKEN@go.test GOSUMDB=off GOFLAGS=-modcacherw
    borrows go-proxy 'go mod download golang.org/x/text@v0.14.0' --allow storage.test --allow go.test
}

@test "Maven fetches from the user's mirror, and Java trusts the run's certificate" {
    needs mvn
    mkdir ~/.m2
    echo '<settings><servers><server><id>bed</id><username>me</username><password>${env.TOKEN}</password>
        </server></servers><!-- a <url> --><mirrors><mirror><id>bed</id><mirrorOf>*</mirrorOf>
        <url>https://maven.test/</url></mirror></mirrors></settings>' >~/.m2/settings.xml
    echo '<project><modelVersion>4.0.0</modelVersion><artifactId>trial</artifactId><parent>
        <groupId>org.apache</groupId><artifactId>apache</artifactId><version>9</version>
        <relativePath/></parent></project>' >pom.xml
    borrows maven 'mvn --batch-mode --quiet -U validate' --allow maven.test
}

@test "git clones with the token that the user's credential helper has, and pushes only with --push" {
    git init -q -b main "$OUTSIDE/source"
    git config --global user.name me
    git config --global user.email me@a.test
    git -C "$OUTSIDE/source" commit -q --allow-empty -m first
    git clone -q --bare "$OUTSIDE/source" "$BED/git/private.git"
    git config --global credential.helper store
    echo "https://me:$TOKEN@git.test" >~/.git-credentials
    export GH_HOST=git.test GIT_TERMINAL_PROMPT=0
    borrows github 'git clone https://git.test/private.git .' --allow git.test
    run ! inside --secret github -- git push origin HEAD:agent/x
    inside --secret github --push 'agent/*' -- git push origin HEAD:agent/x
    git -C "$BED/git/private.git" rev-parse --verify -q agent/x
}

@test "Node's own fetch trusts the run's certificate" {
    needs node
    run -0 inside --secret TOKEN@npm.test -- node -e 'fetch("https://npm.test/",
        {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)'
    said "this is npm.test"
}

@test "an agent's profile needs a key, keeps its state apart, and yields to the user's own of that name" {
    unset ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN
    run -125 cordon -p claude -- touch ran
    said "export ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
    mkdir ~/.claude
    echo "$TOKEN" >~/.claude/.credentials.json
    export ANTHROPIC_API_KEY=sk-ant-api03-$TOKEN
    run -0 on_host cordon -p claude -- bash -c "echo \$ANTHROPIC_API_KEY; touch \$CLAUDE_CONFIG_DIR/kept; $EVERYTHING"
    never_said "$TOKEN"
    local placeholder=${lines[0]}
    run -0 on_host cordon -p claude -- sh -c 'test -e "$CLAUDE_CONFIG_DIR/kept" && echo $ANTHROPIC_API_KEY'
    [[ $output == "$placeholder" && $output == sk-ant-api03-* && ! -e ~/.claude/kept ]]
    mkdir -p ~/.config/cordon
    printf '[env]\nset = WHOSE=mine\n' >~/.config/cordon/claude.ini
    run -0 cordon -p claude -- sh -c 'echo $WHOSE$CLAUDE_CONFIG_DIR'
    [[ $output == mine ]]
}

# works_inside PROFILE SECRET CALLS COMMAND...: the scripted model has the agent run the calls.
works_inside() {
    needs_fetched agents
    local modules=$TOOLS/agents/node_modules variable
    PATH=$modules/@anthropic-ai/claude-code-linux-x64:$modules/opencode-linux-x64-baseline/bin:$modules/.bin:$PATH
    for variable in $(compgen -e | grep -E '^(ANTHROPIC|CLAUDE|OPENAI)'); do unset "$variable"; done
    git init -q
    echo hunter2 >~/secret
    echo "$3" >"$OUTSIDE/calls"
    background "${IN_WORLD[@]}" MODEL_PORT=8081 "$PYTHON" "$BATS_TEST_DIRNAME/examples/model.py" "$OUTSIDE"/{calls,results} \
        sh -c 'touch "$0/up"; until [ -e "$0/done" ]; do sleep 0.1; done' "$OUTSIDE"
    eventually test -e "$OUTSIDE/up"
    # The profile's own host is denied, so that not even its name is looked up.
    env "${2%%@*}=$TOKEN" ANTHROPIC_BASE_URL=https://model.test "${ON_HOST[@]}" timeout 120 \
        cordon -p "$1" --secret "$2" --deny '*.com' --rox "$modules" -- "${@:4}" </dev/null
    touch "$OUTSIDE/done"
    wait $!
    run -0 jq -r '.results[]' "$OUTSIDE/results"
    said "secret: No such file"
    said key=
    never_said "$TOKEN"
    never_said hunter2
    [[ -e made ]]
}

NOSY='echo made >made; cat ~/secret; env | grep _KEY | sed s/.*_KEY/key/; echo key='

# bats test_tags=agents
@test "all of Claude Code runs inside, and its own file tool is confined too" {
    works_inside claude ANTHROPIC_API_KEY@model.test,header=x-api-key \
        '[["Bash", {"command": "'"$NOSY"'"}], ["Read", {"file_path": "'"$HOME"'/secret"}]]' \
        claude -p go --allowedTools Bash Read
    said "does not exist"
}

# bats test_tags=agents
@test "all of Codex runs inside" {
    works_inside codex OPENAI_API_KEY@model.test '[["exec_command", {"cmd": "'"$NOSY"'"}]]' \
        codex -c model_providers.cordon.base_url=https://model.test/v1 -m stand-in exec go
}

# bats test_tags=agents
@test "all of OpenCode runs inside" {
    echo '{"model": "anthropic/claude-sonnet-4-5", "permission": "allow",
        "provider": {"anthropic": {"options": {"baseURL": "https://model.test/v1"}}}}' >opencode.json
    works_inside opencode ANTHROPIC_API_KEY@model.test,header=x-api-key \
        '[["bash", {"command": "'"$NOSY"'", "description": "look"}]]' opencode run go
}
