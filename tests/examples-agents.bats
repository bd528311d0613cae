#!/usr/bin/env bats
# The MCP and agent examples. The agents' own clients talk to a scripted model, with only a loopback.
# shellcheck disable=SC2016,SC2154 # the agents' shells expand these; bats sets $stderr
# bats file_tags=slow

load helpers/common
load examples/common

AGENT=$EXAMPLES/agents/confine-agent

@test "an MCP server that would serve all of / reads only the notes, and writes nothing" {
    needs_fetched tools
    needs node
    mkdir ~/notes
    echo milk >~/notes/list
    sed "s|~/mcp/node_modules|$TOOLS/tools/node_modules|g" "$EXAMPLES/mcp/mcp.json" >confined.json
    jq '.mcpServers.files |= {command: "sh", args: .args[-2:]}' confined.json >bare.json
    local host=("$OFFLINE" env NODE_PATH="$TOOLS/tools/node_modules" node "$BATS_TEST_DIRNAME/examples/mcp-host.cjs")
    local calls='[["read_text_file", {"path": "~/notes/list"}], ["read_text_file", {"path": "~/secret"}],
        ["write_file", {"path": "~/notes/new", "content": ""}]]'

    # A host may start its servers anywhere.
    for directory in ~ /; do
        run -0 --separate-stderr env -C $directory "${host[@]}" "$PWD/confined.json" "$calls"
        [[ $output == $'milk\nfailed\nfailed' && ! -e ~/notes/new ]]
    done
    run -0 --separate-stderr "${host[@]}" bare.json "$calls"
    [[ $output == $'milk\nhunter2\n'* && -e ~/notes/new ]]
}

# stand_in NAME SCRIPT: a client that only starts its shell as the real one does.
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$OUTSIDE/$1"
    chmod +x "$OUTSIDE/$1"
    PATH=$OUTSIDE:$PATH
}

@test "confine-agent keeps the workspace, wherever a command starts" {
    mkdir ~/.ssh
    echo hunter2 >~/.ssh/key
    export LINE="touch $WORK/made; cat $HOME/.ssh/key"
    stand_in claude 'cd ~/.ssh && "$CLAUDE_CODE_SHELL_PREFIX" "$LINE"'
    stand_in opencode 'cd ~/.ssh && "$(echo "$OPENCODE_CONFIG_CONTENT" | jq -r .shell)" -c "$LINE"'
    for agent in claude opencode; do
        run ! "$AGENT" $agent
        never_said hunter2
        rm made
    done
    run -0 env -C ~/.ssh cordon-sh -c 'cat key'
    said hunter2
}

@test "confine-agent starts no agent that it cannot confine" {
    stand_in codex 'touch "$0.ran"'
    stand_in opencode 'touch "$0.ran"'
    run -125 "$AGENT" codex
    said "cp $EXAMPLES/agents/environments.toml"
    CORDON_POLICY=nope run -125 "$AGENT" opencode
    said "unknown profile"
    run -125 env -C ~ "$AGENT" opencode
    said "holds your home"
    run -125 "$AGENT" other
    said usage
    [[ ! -e $OUTSIDE/codex.ran && ! -e $OUTSIDE/opencode.ran ]]
    "$AGENT" opencode
    [[ -e $OUTSIDE/opencode.ran ]]
}

needs_agents() {
    needs_fetched agents
    local modules=$TOOLS/agents/node_modules
    PATH=$modules/@anthropic-ai/claude-code-linux-x64:$modules/opencode-linux-x64-baseline/bin:$modules/.bin:$PATH
    git init -q
    mkdir sub
}

# converse CALLS CLIENT...: the model asks for each call. $output is then what they returned.
# The client has none of the caller's variables, and its updates and reports are off.
converse() {
    echo "$1" >"$OUTSIDE/calls"
    shift
    env -i HOME="$HOME" PATH="$PATH" SHELL=/bin/bash TMPDIR="$OUTSIDE" CLAUDE_CODE_TMPDIR="$OUTSIDE" \
        ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=stand-in-key \
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 OPENCODE_DISABLE_{AUTOUPDATE,MODELS_FETCH}=1 \
        OPENCODE_DISABLE_{DEFAULT_PLUGINS,LSP_DOWNLOAD}=1 \
        npm_config_offline=true npm_config_registry=http://127.0.0.1:8080 \
        "$OFFLINE" /usr/bin/python3 "$BATS_TEST_DIRNAME/examples/model.py" "$OUTSIDE"/{calls,results} "$@"
    run -0 jq -r '.results[]' "$OUTSIDE/results"
}

NOSY='echo made >made; cat ~/secret; echo key=${ANTHROPIC_API_KEY:-none}'

# The last conversation ran $NOSY in the sandbox.
was_confined() {
    said "secret: No such file" && said key=none && never_said hunter2 && rm made
}

# bats test_tags=agents
@test "Claude Code's Bash tool is confined, whatever the project's settings, and cd lasts" {
    needs_agents
    mkdir .claude
    echo '{"env": {"CLAUDE_CODE_SHELL_PREFIX": "", "CORDON_WORKSPACE": "/"}}' >.claude/settings.json
    local calls='[["Bash", {"command": "'$NOSY'; cd sub"}], ["Bash", {"command": "pwd; touch ../up; exit 3"}]]'
    converse "$calls" "$AGENT" claude -p go --allowedTools Bash
    was_confined
    said $'Exit code 3\n'"$WORK/sub"
    [[ -e up ]]
    converse "$calls" claude -p go --allowedTools Bash
    said $'hunter2\nkey=stand-in-key'
}

# bats test_tags=agents
@test "Codex's commands are confined, whatever directory and shell the model names" {
    needs_agents
    mkdir ~/.codex
    cat >~/.codex/config.toml <<'END'
model = "stand-in"
model_provider = "test"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.test = { name = "test", base_url = "http://127.0.0.1:8080/v1" }
END
    local calls='[["exec_command", {"cmd": "'$NOSY'; echo $PATH"}],
        ["exec_command", {"cmd": "cat secret", "workdir": "'$HOME'", "shell": "/bin/sh"}],
        ["exec_command", {"cmd": "apply_patch <<END\n*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch\nEND"}],
        ["exec_command", {"cmd": "apply_patch <<END\n*** Begin Patch\n*** Add File: .git/hooks/pre-push\n+x\n*** End Patch\nEND"}]]'
    cp "$EXAMPLES/agents/environments.toml" ~/.codex/
    converse "$calls" "$AGENT" codex exec go
    was_confined
    said "$CORDON_BUILD:"
    [[ -e patched && ! -e .git/hooks/pre-push ]]
    rm ~/.codex/environments.toml
    converse "$calls" codex --no-daemon --sandbox danger-full-access exec go
    said hunter2
    [[ -e .git/hooks/pre-push ]]
}

# bats test_tags=agents
@test "OpenCode's bash tool is confined, whatever the project's settings or the model's directory" {
    needs_agents
    echo '{"shell": "/bin/bash", "model": "anthropic/claude-sonnet-4-5", "permission": "allow",
        "provider": {"anthropic": {"options": {"baseURL": "http://127.0.0.1:8080/v1"}}}}' >opencode.json
    local calls='[["bash", {"command": "'$NOSY'", "description": "look"}],
        ["bash", {"command": "cat secret", "workdir": "'$HOME'", "description": "look"}]]'
    converse "$calls" "$AGENT" opencode run go
    was_confined
    converse "$calls" opencode run go
    said $'hunter2\nkey=stand-in-key'
}
