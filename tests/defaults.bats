#!/usr/bin/env bats
# What a first run needs with no flags: toolchains, a home, a name, /proc, and a sandbox in a sandbox.
# lab: 6.1 6.12
# user: ordinary, slow
# shellcheck disable=SC2016 # the single quotes are for the shells inside
# shellcheck disable=SC2030,SC2031 # each test has its own PATH

load helpers/common
load helpers/process

# program PATH TEXT: a script that prints TEXT.
program() {
    mkdir -p "${1%/*}"
    printf '#!/bin/sh\necho %s\n' "$2" >"$1"
    chmod +x "$1"
}

@test "the program that PATH selects runs, with its installation's libraries and not its settings" {
    local top
    for top in ~/.local/share/mise/installs/python/3.99 ~/miniconda3 ~/.sdkman/candidates/maven/99; do
        program "$top/bin/python3" '$(cat "${0%/*}/../lib/name")'
        mkdir -p "$top/lib" "$top/etc"
        echo chosen >"$top/lib/name"
        echo made-up | tee "$top/etc/token" >"$top/.condarc"
        [[ $(PATH=$top/bin:$PATH cordon python3) == chosen ]]
        PATH=$top/bin:$PATH run -1 cordon cat "$top/lib/name" "$top/etc/token" "$top/.condarc"
        said chosen
        never_said made-up
    done
    [[ $(PATH=$top/bin:$PATH cordon --toolchains=no python3 -V) == Python* ]]
}

@test "a link on PATH leads to its program, so that no other takes its place" {
    program ~/tools/python-9/bin/python3 '$(cat "$(dirname "$(realpath "$0")")/../share/name")'
    mkdir -p ~/tools/python-9/share ~/bin
    echo chosen >~/tools/python-9/share/name
    ln -s ../tools/python-9/bin/python3 ~/bin/python3
    program ~/.bun/install/global/node_modules/tool/cli.js '$(cat "$(dirname "$(realpath "$0")")/../dep/name")'
    mkdir -p ~/.bun/bin ~/.bun/install/global/node_modules/dep
    echo packaged >~/.bun/install/global/node_modules/dep/name
    ln -s ../install/global/node_modules/tool/cli.js ~/.bun/bin/tool
    PATH=~/bin:~/.bun/bin:$PATH
    [[ $(cordon python3) == chosen && $(cordon tool) == packaged ]]
}

@test "PATH opens no home, no user's data, no other checkout, and nothing beside a loose program" {
    mkdir -p ~/.ssh ~/.local/share/keyrings ~/lib
    git init -q ~/other
    mkdir ~/other/lib
    for path in ~/bin/one ~/.local/bin/two ~/other/bin/three ~/scripts/four ~/five; do
        program "$path" ran
    done
    local secrets=(~/.ssh/key ~/lib/key ~/.local/share/keyrings/key ~/other/lib/key ~/scripts/key)
    echo made-up | tee "${secrets[@]}" >/dev/null
    PATH=~:~/bin:~/.local/bin:~/other/bin:~/scripts:$PATH
    [[ $(cordon -c 'one; two; three; four; five' | xargs) == "ran ran ran ran ran" ]]
    run -1 cordon cat "${secrets[@]}"
    never_said made-up
}

@test "a link that a command leaves in a directory of PATH grants nothing to the next run" {
    program ~/private/bin/tool made-up
    PATH=$WORK/bin:$WORK/link:$PATH
    cordon -c 'mkdir bin; ln -s ~/private/bin/tool bin/tool; ln -s ~/private/bin link'
    [[ $(tool) == made-up ]]
    run -127 cordon tool
}

@test "a version manager's shims find their installations, and its settings show only versions" {
    local top=~/.local/share/mise
    program "$top/installs/node/99/bin/node" chosen
    program "$top/shims/node" '$("$MISE_DATA_DIR/installs/node/99/bin/node")'
    mkdir -p ~/.config/mise
    printf '[tools]\nnode = "99"\ngo = { version = "1.99", token = "made-up" }\n[env]\nA = "made-up"\n' \
        >~/.config/mise/config.toml
    [[ $(PATH=$top/shims:$PATH cordon node) == chosen ]]
    run -0 cordon -c 'cat "$XDG_CONFIG_HOME/mise/config.toml"'
    [[ $output == $'[tools]\n"node" = ["99"]\n"go" = ["1.99"]' ]]
}

# bats test_tags=kernel
@test "the home is private, writable and gone at the end" {
    echo made-up >~/notes
    run -0 cordon -c 'echo "$HOME"; mkdir -p ~/.tool ~/.cache/tool && echo x | tee ~/.tool/a ~/.cache/tool/b ~/notes'
    [[ ${lines[0]} == "$HOME" && ! -e ~/.tool && ! -e ~/.cache/tool && $(<~/notes) == made-up ]]
    run -1 cordon -c 'cat ~/notes ~/.tool/a'
    never_said made-up
    run -1 cordon --private-home=no -c 'mkdir ~/.tool'
}

# bats test_tags=kernel
@test "in the home a grant keeps its rights, and a write beside the project fails" {
    mkdir -p ~/code/project ~/data
    program ~/data/tool ran
    cd ~/code/project
    run -1 cordon touch ../result
    said "Read-only"
    run -1 cordon --ro ~/data touch ~/data/new
    run -126 cordon --ro ~/data ~/data/tool
    [[ $(cordon --rox ~/data ~/data/tool) == ran ]]
    cordon --explain ~/.tool --access write
    run -1 cordon --explain ../result --access write
}

@test "--home keeps the home, and a link that is left there redirects no later mount" {
    mkdir -p ~/data/deep "$OUTSIDE/victim"
    cordon --home "$OUTSIDE/kept" -c 'echo one >~/state; ln -s "$0" ~/data' "$OUTSIDE/victim"
    [[ $(<"$OUTSIDE/kept/state") == one && ! -e ~/state ]]
    [[ $(cordon --home "$OUTSIDE/kept" -c 'cat ~/state') == one ]]
    run -125 cordon --home "$OUTSIDE/kept" --ro ~/data/deep true
    [[ -z $(ls -A "$OUTSIDE/victim") ]]
}

@test "--home keeps git's global settings, above the user's, and the host's git never loads them" {
    git config --global user.name Host
    git config --global user.email host@cordon.test
    cordon --home "$OUTSIDE/kept" -c 'git config --global alias.who "config user.name"
        git config --global user.name Kept'
    [[ $(cordon --home "$OUTSIDE/kept" -c 'git who; git config user.email' | xargs) == "Kept host@cordon.test" ]]
    grep -q Kept "$OUTSIDE/kept/.gitconfig"
    run -1 git config alias.who
    run -1 cordon git config alias.who
    [[ $(git config user.name) == Host && $(cordon git config user.name) == Host ]]
}

@test "--home and --private-home=no conflict, but --home overrides a file's switch" {
    run -125 cordon --home "$OUTSIDE/kept" --private-home=no true
    said "drop one of the two"
    run -125 cordon --private-home=no --home "$OUTSIDE/kept" true
    printf '[workspace]\nprivate-home = no\n' >"$OUTSIDE/p.ini"
    cordon -p "$OUTSIDE/p.ini" --home "$OUTSIDE/kept" -c 'touch ~/made'
    [[ -e $OUTSIDE/kept/made ]]
}

@test "--home refuses the real home, the project, and a directory with a guard in it" {
    run -125 cordon --home ~ true
    said "holds your own home"
    run -125 cordon --home .home true
    said "apart from the project"
    mkdir "$OUTSIDE/kept"
    touch "$OUTSIDE/kept/secret"
    run -125 cordon --home "$OUTSIDE/kept" --hide "$OUTSIDE/kept/secret" true
    said "cannot guard"
}

@test "a user that only NSS knows has a name" {
    needs_root "mount another nsswitch.conf"
    mkdir users
    echo 'remote:made-up-hash:54321:54321:A User:/nonexistent:/bin/sh' >users/passwd
    echo 'remotes:x:54321:' >users/group
    printf 'passwd: files extrausers\ngroup: files extrausers\n' >nsswitch.conf
    local place
    place=$(mktemp -d)
    cp "$CORDON_BUILD"/{cordon,nswrap,llwrap,scwrap} "$place"
    mkdir "$place/work" "$place/home"
    chown -R 54321 "$place"
    run unshare --mount sh -c 'mount --bind users /var/lib/extrausers &&
        mount --bind nsswitch.conf /etc/nsswitch.conf && cd "$0/work" &&
        HOME=$0/home exec setpriv --reuid 54321 --regid 54321 --clear-groups "$0/cordon" \
            -c "whoami; id -gn; grep -c made-up /etc/passwd"' "$place"
    rm -rf "$place"
    [[ $output == $'remote\nremotes\n0' ]]
}

@test "a workspace that was entered through a link is there by that path too" {
    mkdir -p "$OUTSIDE/disk/project"
    ln -s "$OUTSIDE/disk" ~/code
    echo made-up >"$OUTSIDE/disk/other"
    cd ~/code/project
    echo one >a
    [[ $(cordon cat "$PWD/a") == one && $(cordon -c pwd) == "$HOME/code/project" ]]
    run -1 cordon cat ~/code/other
}

# bats test_tags=kernel
@test "a process can write its own harmless files in /proc, and nothing else there" {
    local mode
    for mode in direct discard; do
        [[ $(cordon --mode $mode -c 'printf worker >/proc/self/comm; cat /proc/$$/comm') == worker ]]
    done
    cordon "$PYTHON" -Sc 'import threading
def name():
    with open(f"/proc/self/task/{threading.get_native_id()}/comm", "w") as file: file.write("worker")
    assert open("/proc/thread-self/comm").read() == "worker\n"
    open("named", "w")
threading.Thread(target=name).start()'
    [[ -e named ]]
    for file in self/mem self/autogroup 1/oom_score_adj sys/kernel/hostname; do
        run -2 cordon -c 'echo started; true >>"/proc/$0"' "$file"
        said "started"
    done
}

@test "a policy that grants no path gets the default, and one that grants any does not" {
    printf '[env]\nset = A=1\n' >"$OUTSIDE/p.ini"
    [[ $(cordon -p "$OUTSIDE/p.ini" -c 'touch made; echo "$A"') == 1 && -e made ]]
    cordon -p debug -p caches --ro /var touch made
    printf '[files]\nrox = /usr\nrox = -/lib64\nrox = -/lib\n' >"$OUTSIDE/p.ini"
    run -1 cordon -p "$OUTSIDE/p.ini" touch other
    run -1 cordon -p base -p debug touch other
}

@test "a toolchain's profile alone gets the default, and a policy without programs is told of it" {
    local name
    for name in python node rust go c java toolchains; do
        cordon -p $name touch $name
        run -1 cordon -p base -p $name touch other
    done
    for name in workspace scratch; do
        run -127 cordon -p $name true
        said "-p default"
    done
    run -127 cordon -p workspace -c true
    said "-p default"
    run -127 cordon no-such-command
    never_said "-p default"
}

@test "with no command, cordon gives a shell on a terminal, and refuses without one" {
    run -0 script -qec 'SHELL=/bin/sh cordon' /dev/null <<<$'echo "in-$(cat /proc/1/comm)"\nexit'
    said in-nswrap
    said "starting a shell in the sandbox"
    run -0 script -qec 'SHELL=/bin/sh cordon --quiet' /dev/null <<<exit
    never_said "starting a shell"
    run -125 cordon </dev/null
    said "no command given"
}

@test "--profiles has a line for each built-in profile, registry and file of the user's" {
    mkdir -p ~/.config/cordon
    touch ~/.config/cordon/mine.ini
    run -0 cordon --profiles
    local name
    for name in $(basename -s .ini "$SOURCE_TREE"/lib/policy/profiles/*.ini) npm maven mine; do
        [[ $(grep -c "^$name  *[A-Za-z].*" <<<"$output") == 1 ]]
    done
    [[ $(cordon --json --profiles | jq -r '.name + " " + .summary') == "$(tr -s ' ' <<<"$output")" ]]
    run -125 cordon --profiles true
}

# bats test_tags=kernel
@test "cordon works inside cordon, with the guards of both" {
    make_repository
    echo made-up >.env
    printf 'SHELL = cordon-sh\nall:\n\t@cat .env; touch built; echo done\n' >Makefile
    [[ $(cordon make -s) == "done" && -e built ]]
    cordon cordon -c 'echo planted >.git/hooks/pre-commit' || true
    [[ ! -e .git/hooks/pre-commit ]]
    run -124 cordon cordon --timeout 0.2s sleep 600
}

@test "the inner sandbox is no wider than either policy, and refuses what it cannot enforce" {
    echo outside >"$OUTSIDE/file"
    [[ $(cordon --ro "$OUTSIDE" cordon --ro "$OUTSIDE" cat "$OUTSIDE/file") == outside ]]
    run -1 cordon --ro "$OUTSIDE" cordon cat "$OUTSIDE/file"
    run -125 cordon cordon --ro "$OUTSIDE" cat "$OUTSIDE/file"
    run -125 cordon --rw "$OUTSIDE" cordon chmod 0 "$OUTSIDE/file"
    said "nothing can stop chmod"
    echo made-up | tee notes >.env
    run -125 cordon cordon --hide notes cat notes
    run -125 cordon --unhide .env cordon cat .env
    never_said made-up
    run -125 cordon cordon --mode discard rm notes
    [[ -e notes ]]
}

@test "an inner sandbox's refusal names all that it takes, and each of its cures works" {
    mkdir sub
    local inner='cd sub && exec cordon "$@" touch made'
    run -125 cordon --rw "$OUTSIDE" -c "$inner" sh
    said "\`cordon --rw $OUTSIDE --rw $WORK\`"
    said "--best-effort=namespaces goes on"
    cordon --rw "$OUTSIDE" -c "$inner" sh --rw "$OUTSIDE" --rw "$WORK"
    cordon -c "$inner" sh --best-effort=namespaces
    run -125 cordon -c "$inner" sh --hide made
    said "--best-effort=namespaces,guard goes on"
    cordon -c "$inner" sh --hide made --best-effort=namespaces,guard
    run -125 cordon cordon --hide sub true
    said "--best-effort=guard goes on"
    cordon cordon --hide sub --best-effort=guard true
}

@test "inside a sandbox, --doctor says whether a nested run works" {
    run -0 cordon --rox "$CORDON_BUILD" cordon --doctor --json
    jq -es 'any(.feature == "namespaces" and .works)' <<<"$output"
    never_said "must allow user namespaces"
    mkdir sub
    run -1 cordon --rox "$CORDON_BUILD" -c 'cd sub && cordon --doctor'
    said "cordon --rw $WORK"
}

@test "caches lends the host's packages, keeps them whole, and shows nothing beside them" {
    mkdir -p ~/.cargo/registry ~/.m2/repository
    echo crate >~/.cargo/registry/a
    echo jar >~/.m2/repository/b
    echo made-up | tee ~/.cargo/credentials.toml >~/.m2/settings.xml
    unset CARGO_HOME
    local look='cat "$CARGO_HOME/registry/a" "$CARGO_HOME/../.m2/repository/b"'
    run -1 cordon --quiet -c "$look"
    [[ $(cordon -p caches -c "$look" | xargs) == "crate jar" ]]
    cordon -p caches -c 'echo spoilt >"$CARGO_HOME/registry/a"; echo new >"$CARGO_HOME/registry/c"'
    [[ $(<~/.cargo/registry/a) == crate && ! -e ~/.cargo/registry/c ]]
    [[ $(cordon -c 'cat "$CARGO_HOME/registry/c"') == new ]]
    run -0 cordon -p caches -c 'grep -r made-up "$CARGO_HOME/.." ~; true'
    never_said made-up
}

@test "a link that a command leaves in scratch redirects no write to a lent cache" {
    mkdir -p ~/.m2/repository "$OUTSIDE/victim/repository"
    cordon -c 'ln -s "$0" "$TMPDIR/../.m2"' "$OUTSIDE/victim"
    run -125 cordon -p caches -c 'touch "$TMPDIR/../.m2/repository/planted"'
    [[ -z $(ls -A "$OUTSIDE/victim/repository") ]]
}

@test "pnpm's store has the host's path, and the host's packages only with caches" {
    unset PNPM_HOME XDG_DATA_HOME
    run -1 cordon printenv PNPM_HOME
    local home
    for home in ~/.local/share/pnpm ~/elsewhere; do
        [[ $home != ~/elsewhere ]] || export PNPM_HOME=$home
        mkdir -p "$home/store"
        echo "$home" >"$home/store/hosts"
        [[ $(cordon printenv PNPM_HOME) == "$home" ]]
        cordon test ! -e "$home/store/hosts"
        [[ $(cordon -p caches cat "$home/store/hosts") == "$home" ]]
        cordon touch "$home/store/new"
        cordon rm "$home/store/new"
        [[ $(ls "$home/store") == hosts ]]
    done
    [[ $(cordon --env PNPM_HOME=/mine printenv PNPM_HOME) == /mine ]]
}

@test "a link that a command leaves in scratch has no store made where it leads" {
    unset PNPM_HOME XDG_DATA_HOME
    cordon -c 'ln -s "$0" "$XDG_DATA_HOME"' "$OUTSIDE"
    mkdir -p ~/.local/share/pnpm/store
    cordon true
    [[ -z $(ls -A "$OUTSIDE") ]]
}

@test "PostgreSQL's and Chromium's directories exist where the host has them, without their files" {
    local look='for path in /var/log/postgresql /etc/chromium.d/README; do
        if test -e $path; then echo $path; else echo none; fi; done'
    [[ $(cordon -c "$look") == "$(sh -c "$look")" ]]
    [[ -z $(cordon -c 'find /var/log /etc/chromium.d -type f ! -name README 2>/dev/null; true') ]]
}

@test "debug lets gdb, strace and the leak checker work" {
    echo 'int main(void) { return 0; }' >m.c
    cc -g -fsanitize=address m.c -o checked
    cc -g m.c -o plain
    run -1 cordon ./checked
    said '`cordon -p debug` allows it'
    cordon -p debug ./checked
    cordon -p debug strace -o calls ./plain
    grep -q exit_group calls
    run -0 cordon -p debug gdb -batch -ex 'break main' -ex run ./plain
    said "Breakpoint 1, main"
    never_said "Read-only"
}

# bats test_tags=kernel
@test "debug lets a process write its own memory and its tracee's through /proc, and no other's" {
    local try='import ctypes, os, signal
def opens(pid):
    try:
        return os.open(f"/proc/{pid}/mem", os.O_RDWR) >= 0
    except OSError:
        return False
child = os.fork()
if child == 0:
    signal.pause()
print(opens("self"), opens(1), opens(child), end=" ")
ctypes.CDLL(None).ptrace(0x4206, child, None, None)  # PTRACE_SEIZE
print(opens(child))'
    [[ $(cordon -p debug "$PYTHON" -Sc "$try") == "True False False True" ]]
    [[ $(cordon "$PYTHON" -Sc "$try") == "False False False False" ]]
    [[ $(cordon -p debug --deny-syscall ptrace "$PYTHON" -Sc "$try") == "False False False False" ]]
}
