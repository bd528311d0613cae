#!/usr/bin/env bats
# --trace puts the true cause of a failure first, and what it advises is a cure.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr

load helpers/common
load helpers/process
load helpers/trace

# The first thing that the tracer said, or its first row, has this text.
blamed_first() {
    sed -n '/cordon-trace: /,$p' <<<"$stderr" | grep -v 'cordon-trace: denied' | head -n 1 |
        grep -qF -- "$1" || {
        printf 'not first: %s\n%s\n' "$1" "$stderr" >&2
        return 1
    }
}

needs_pip() {
    "$PYTHON" -m pip --version >/dev/null || skip "pip is not installed"
    unset "${!PIP_@}"
}

# `./registry COMMAND` runs it beside a server on the sandbox's own loopback, at port 8000, which
# answers 401 without a token. It exits 0 if it was given one.
write_registry() {
    cat >registry <<END
#!$PYTHON -S
import http.server, subprocess, sys, threading
tokens = []
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"]:
            tokens.append(self.path)
        self.send_error(404 if tokens else 401)
    def log_message(self, *_):
        pass
server = http.server.HTTPServer(("127.0.0.1", 8000), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL)
sys.exit(not tokens)
END
    chmod +x registry
}

@test "a sibling directory that pip cannot find comes first, and is all that is advised" {
    needs_pip
    mkdir ../lib
    touch ../lib/pyproject.toml
    install=("$PYTHON" -m pip install --break-system-packages --no-index --no-build-isolation -e ../lib)
    run -1 --separate-stderr traced "${install[@]}"
    said "not a valid editable requirement"
    blamed_first " ${WORK%/*}/lib "
    [[ $(advised) == "[files]"$'\n'"ro = ${WORK%/*}/lib" ]]
    advised >~/more.ini
    run --separate-stderr traced -p ~/more.ini "${install[@]}"
    said "Obtaining file://${WORK%/*}/lib"
}

@test "a file that the failure names is advised, and one that was only tried is not" {
    touch "$OUTSIDE"/{optional,needed}
    script='cat "$0/optional" 2>/dev/null; cat "$0/needed"'
    run -1 --separate-stderr traced sh -c "$script" "$OUTSIDE"
    blamed_first "$OUTSIDE/needed"
    listed 1 read "$OUTSIDE/optional"
    [[ $(advised) == *needed && $(advised) != *optional* ]]
    run -1 --separate-stderr traced sh -c "$script 2>&-" "$OUTSIDE"
    [[ $(advised) == *needed*optional ]]
}

@test "a variable that was not passed is named, and its value is not" {
    export SERVICE_KEY=canary OTHER_KEY=canary
    echo 'import os; os.environ["SERVICE_KEY"]' >main.py
    run -1 --separate-stderr traced "$PYTHON" main.py
    blamed_first '`--env SERVICE_KEY` passes it'
    never_said OTHER_KEY
    never_said canary
    [[ -z $(advised) ]]
    run -1 --separate-stderr traced sh -c 'test -n "$SERVICE_KEY"'
    blamed_first '`--env SERVICE_KEY` passes it'
    run -0 --separate-stderr traced --env SERVICE_KEY "$PYTHON" main.py
    never_said SERVICE_KEY
    run -1 --separate-stderr env -u SERVICE_KEY cordon --trace "$PYTHON" main.py
    never_said '--env SERVICE_KEY'
}

@test "a failure with no evidence gets no advice, only the variables that it lacked" {
    run -1 --separate-stderr env -i PATH="$PATH" HOME="$HOME" SERVICE_KEY=canary cordon --trace false
    said "it lacked SERVICE_KEY"
    [[ -z $(advised) ]]
}

@test "a token that was withheld from pip's variable or file is named" {
    needs_pip
    write_registry
    index=http://me:canary@127.0.0.1:8000/simple
    fetch=(./registry "$PYTHON" -m pip download --no-input --disable-pip-version-check ours)
    PIP_INDEX_URL=$index run -1 --separate-stderr traced "${fetch[@]}"
    blamed_first 'a token was withheld from PIP_INDEX_URL; `--env PIP_INDEX_URL`'
    never_said canary
    PIP_INDEX_URL=$index traced --env PIP_INDEX_URL "${fetch[@]}"

    PIP_INDEX_URL=file://$WORK PIP_EXTRA_INDEX_URL=$index run -1 --separate-stderr traced "${fetch[@]}"
    blamed_first 'a token was withheld from PIP_EXTRA_INDEX_URL'

    file=$HOME/.config/pip/pip.conf
    mkdir -p "${file%/*}"
    printf '[global]\nindex-url = %s\n' "$index" >"$file"
    run -1 --separate-stderr traced "${fetch[@]}"
    blamed_first "a token was withheld from $file; \`--ro $file --env PIP_CONFIG_FILE=$file\`"
    never_said canary
    traced --ro "$file" --env PIP_CONFIG_FILE="$file" "${fetch[@]}"
    run -1 --separate-stderr traced "$PYTHON" -m pip show ours
    never_said "a token"
}

@test "a token that was withheld from npm's settings is named" {
    needs npm
    unset "${!NPM_CONFIG_@}" "${!npm_config_@}"
    write_registry
    printf 'registry=http://127.0.0.1:8000/\n//127.0.0.1:8000/:_authToken=canary\n' >~/.npmrc
    run -1 --separate-stderr traced ./registry npm view ours
    blamed_first "\`--ro $HOME/.npmrc --env NPM_CONFIG_USERCONFIG=$HOME/.npmrc\`"
    never_said canary
    traced --ro ~/.npmrc --env NPM_CONFIG_USERCONFIG="$HOME/.npmrc" ./registry npm view ours
    run ! --separate-stderr traced npm run absent
    never_said "a token"
}

@test "LeakSanitizer is told to use debug, without a tracer" {
    echo 'int main(void) { return 0; }' >m.c
    cc -fsanitize=address m.c -o checked
    for profile in default debug; do
        run -1 --separate-stderr traced -p $profile ./checked
        blamed_first 'use `-p debug`, without --trace'
        [[ -z $(advised) ]]
    done
    cordon -p debug ./checked
    run -1 --separate-stderr traced "$ATTEMPT" call ptrace 2
    listed 1 call ptrace '`-p debug` allows it'
}

@test "the profile is named for a browser and for a cache" {
    unset PLAYWRIGHT_BROWSERS_PATH PUPPETEER_CACHE_DIR PIP_CACHE_DIR
    playwright='cat "${PLAYWRIGHT_BROWSERS_PATH:-$XDG_CACHE_HOME/ms-playwright}/chrome"'
    run -1 --separate-stderr traced sh -c "$playwright"'; cat "$XDG_CACHE_HOME/pip/wheel"'
    never_said '`-p '
    mkdir -p ~/.cache/{ms-playwright,puppeteer,pip}
    touch ~/.cache/{ms-playwright/chrome,puppeteer/chrome,pip/wheel}
    run -1 --separate-stderr traced sh -c "$playwright"
    said '`-p browser` grants them'
    traced -p browser sh -c "$playwright"
    run -1 --separate-stderr traced cat ~/.cache/puppeteer/chrome
    listed 1 read ~/.cache/puppeteer/chrome '`-p browser` allows it'
    advised >~/more.ini
    traced -p ~/more.ini cat ~/.cache/puppeteer/chrome
    run -1 --separate-stderr traced sh -c 'cat "$XDG_CACHE_HOME/pip/wheel"'
    said '`-p caches` lends it'
}

@test "what a lent cache shows is allowed, and takes no grant to learn" {
    unset PIP_CACHE_DIR
    mkdir -p ~/.cache/pip
    echo data >~/.cache/pip/wheel
    script='cd "$XDG_CACHE_HOME/pip" && cat wheel && echo >new && pwd'
    run -0 --separate-stderr cordon -p caches --trace --learn ~/learnt.ini sh -c "$script"
    said "nothing was denied"
    wheel=${lines[1]}/wheel
    learnt ~/learnt.ini 'caches = yes'
    cordon -p ~/learnt.ini sh -c "$script"
    cordon -p caches --explain "$wheel" --access read
    run -1 cordon --explain "$wheel" --access read
}

@test "a private or a kept home is judged as the command finds it" {
    mkdir -p ~/code/project
    cd ~/code/project
    run -0 --separate-stderr cordon --trace --learn "$OUTSIDE/learnt.ini" sh -c 'mkdir ~/new && echo >~/new/file'
    said "nothing was denied"
    learnt "$OUTSIDE/learnt.ini"
    run -1 --separate-stderr cordon --trace touch ~/code/beside
    listed 1 create ~/code/beside

    cordon --home "$OUTSIDE/kept" sh -c 'mkdir ~/new && echo >~/new/file'
    run -0 cordon --home "$OUTSIDE/kept" --explain ~/new/file --access read
    said "the home that is kept"
    run -1 cordon --explain ~/new/file --access read
    run -0 --separate-stderr cordon --home "$OUTSIDE/kept" --trace --learn "$OUTSIDE/learnt.ini" cat ~/new/file
    said "nothing was denied"
    learnt "$OUTSIDE/learnt.ini" "home = $OUTSIDE/kept"
}

@test "a guard on a link that the private home lacks stops no run, and hides its target" {
    echo canary >"$OUTSIDE/key"
    ln -s "$OUTSIDE/key" ~/link
    run -0 cordon --ro "$OUTSIDE" cat "$OUTSIDE/key"
    said canary
    run -0 cordon --ro "$OUTSIDE" --hide ~/link cat "$OUTSIDE/key"
    never_said canary
}

@test "a process's own name in /proc is allowed exactly where it can be written" {
    make_repository
    for profile in default base; do
        for file in /proc/self/comm /proc/self/oom_score_adj /proc/1/comm /proc/self/sched; do
            run cordon -p $profile sh -c 'echo 900 >"$0"' $file
            works=$((status == 0))
            run cordon -p $profile --explain $file --access write
            echo "$profile $file $works $output"
            ((works == (status == 0)))
        done
    done
    run -0 --separate-stderr traced sh -c 'echo name >/proc/self/comm'
    said "nothing was denied"
}

@test "root is told that it has no capabilities, when a mode or an owner stops it" {
    needs_root "override a file's mode"
    echo text >shut
    chmod 0 shut
    cat shut
    run -1 cordon --trace cat shut
    said "root has no capabilities inside"
    chmod 644 shut
    run -126 cordon --trace ./shut
    never_said "root has no"
    chmod 645 shut
    run -1 cordon --trace sh -c 'test -x ./shut || { echo "$PWD/shut is no program"; false; }'
    said "root has no capabilities inside"
    run -1 cordon --trace chown 54321 shut
    said "root has no capabilities inside"
    chown 54321 shut
}
