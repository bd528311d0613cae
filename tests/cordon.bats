#!/usr/bin/env bats
# user: ordinary
# shellcheck disable=SC2016 # the single quotes are for the shells inside

load helpers/common
load helpers/process

@test "a process's chain has its flags once, and nswrap keeps its limits and its gate" {
    [[ $(cordon --print true) == "nswrap -p default --name-calls llwrap scwrap -- true" ]]
    [[ $(cordon -p base --timeout 5 --ro /etc --hide /etc/ssh --deny-syscall bpf --print ls -l) == \
        "nswrap -p base --timeout 5 --ro /etc --hide /etc/ssh --deny-syscall bpf --name-calls llwrap scwrap -- ls -l" ]]
    [[ $(cordon -p base --allow a.test --print true) == \
        "nswrap -p base --allow a.test --name-calls --gate llwrap scwrap -- true" ]]
}

@test "a root image or a component picks its own tier, with the links that the policy needs" {
    needs egressctl fcboot wasiwrap
    [[ $(cordon -p base --rootfs r.ext4 --pids 9 --allow a.test --print true) == \
        "cgwrap -p base --pids 9 egressctl run -p base --allow a.test fcboot -p base --rootfs r.ext4 -- true" ]]
    [[ $(cordon --rootfs r.ext4 --timeout 5 --print true) == \
        "fcboot -p default --rootfs r.ext4 --timeout 5 -- true" ]]
    [[ $(cordon --ro src --memory 9M --print tool.wasm) == "wasiwrap --ro src --memory 9M -- tool.wasm" ]]
}

@test "a printed chain can be pasted, and does the same" {
    mkdir "$OUTSIDE/it's \$(odd)"
    echo secret >.env
    arguments=(--ro "$OUTSIDE/it's \$(odd)" --timeout 1m -- sh -c 'cat .env; ls "$0"; printf "[%s]" "$@"'
        "$OUTSIDE" '' $'two\nlines' $'\033[2J\377' '*' '~' 'a=b' '#')
    line=$(cordon --print "${arguments[@]}")
    [[ $line != *$'\033'* ]]
    for shell in sh bash; do
        cmp <(PATH=/usr/bin:/bin $shell -c "$(PATH=/usr/bin:/bin "$CORDON_BUILD/cordon" --print "${arguments[@]}")") \
            <(cordon "${arguments[@]}")
    done
    [[ $(cordon "${arguments[@]}") == "it's \$(odd)"$'\n[][two'* ]]
}

@test "a variable's value reaches the command, and no argument list, event or printed line" {
    run -0 cordon --env TOKEN=hunter2 --events "$OUTSIDE/events" --timeout 1m sh -c \
        'cat /proc/1/cmdline >arguments; printenv TOKEN'
    [[ $output == hunter2 ]]
    grep -q llwrap arguments
    run -1 grep hunter2 arguments "$OUTSIDE/events"
    run -0 cordon --env TOKEN=hunter2 --print true
    said "--env TOKEN"
    never_said hunter2
}

@test "-c runs a shell line, with the rest as its arguments" {
    [[ $(cordon -c 'echo "$0 $1" | tr a-z A-Z' one two) == "ONE TWO" ]]
    run -125 cordon
}

@test "stdin and stdout pass byte for byte, and success prints nothing" {
    head -c 3000000 /dev/urandom >data
    cordon cat <data >copy 2>errors
    cmp data copy
    [[ ! -s errors ]]
    [[ $(cordon yes | head -n 1) == y ]]
}

@test "cordon-sh takes a shell's arguments, and its policy from the environment" {
    echo secret >.env
    echo outside >"$OUTSIDE/file"
    [[ $(cordon-sh -ec 'cat .env; echo "$0"' name) == name ]]
    run -1 cordon-sh -c 'cat "$0"' "$OUTSIDE/file"
    printf '[files]\nro = %s\n' "$OUTSIDE" >~/more.ini
    [[ $(CORDON_POLICY=default:~/more.ini cordon-sh -c 'cat "$0"' "$OUTSIDE/file") == outside ]]
    [[ $(CORDON_SHELL=bash cordon-sh -c 'echo "${BASH_VERSION:+bash}"') == bash ]]
}

@test "cordon-sh confines even if its environment claims that it is inside already" {
    echo secret >.env
    [[ $(CORDON_SH_INSIDE=default cordon-sh -c 'cat .env') == "" ]]
    [[ $(CORDON_SH_INSIDE=default scwrap cordon-sh -c 'cat .env' 2>/dev/null) == "" ]]
}

@test "the time limit gives 124, and the events are whole JSON lines from each link" {
    run -124 cordon --timeout 0.5 --events "$OUTSIDE/ev\"ents" sleep 100
    jq -es 'all(.v == 1 and (.time | sub("\\.\\d+"; "") | fromdate | . - now | fabs < 600))' "$OUTSIDE/ev\"ents"
    [[ $(tail -n 1 "$OUTSIDE/ev\"ents" | jq -r '.tool + " " + .reason') == "nswrap time-limit" ]]
}

@test "a flag that no program of the chain would act on is refused" {
    run -125 cordon --vcpus 2 true
    said "--vcpus has no effect"
}

@test "a misspelt feature of --best-effort gets one warning, and excuses nothing" {
    run -0 cordon --best-effort=guard,namspaces --timeout 1m true
    [[ $output == "cordon: warning: --best-effort: unknown feature 'namspaces'; did you mean 'namespaces'?" ]]
    run -125 llwrap -p default --best-effort=gaurd true
    said "did you mean 'guard'?"
    run -0 cordon --best-effort=guard,namespaces true
    [[ -z $output ]]
}

@test "every feature that the manual gives to --best-effort is known" {
    features=$(grep -ohE 'best-effort Ns = Ns Cm [a-z,-]+' "$SOURCE_TREE"/man/* | sed 's/.* //' | paste -sd ,)
    [[ $features == *namespaces* ]]
    run -0 cordon "--best-effort=$features" --print true
    never_said warning
}

@test "cordon's own refusal ends the events" {
    run -125 cordon --events "$OUTSIDE/events" -p nope true
    [[ $(jq -r '[.tool, .event, .reason] | join(" ")' "$OUTSIDE/events") == "cordon end failure" ]]
}

@test "from the home, a policy that needs only scratch is told to name that" {
    cd ~
    run -125 cordon -p base -p node true
    said "name one with --scratch"
    cordon -p base -p node --scratch "$OUTSIDE" true
}

@test "--doctor has a row for each tier" {
    run -0 cordon --doctor
    [[ $output =~ process\ +namespaces\ +yes ]]
    said limits
    said Firecracker
}

@test "every program answers --help and --version, and has a page that names each option" {
    for program in llwrap scwrap nswrap cordon; do
        [[ $($program --version) == "$program (cordon) "[0-9]* ]]
        for option in $($program --help | grep -oE '^ +(-., )?--[a-z-]+' | sed 's/.*--//'); do
            grep -qE -- "(Fl -|Cm |, )$option( |$)" "$SOURCE_TREE/man/$program.1" "$SOURCE_TREE/man/cordon-policy.5" ||
                { echo "$program --$option" && false; }
        done
    done
}

@test "the examples in the manual work" {
    for page in llwrap scwrap nswrap cordon; do
        mkdir "$WORK/$page"
        cd "$WORK/$page"
        make_repository
        printf 'test:\n\t@touch tested\n' >Makefile
        echo TOKEN=secret >.env
        echo notes >notes.txt
        man_examples $page.1 >"$OUTSIDE/examples"
        [[ -s $OUTSIDE/examples ]]
        sh -ex "$OUTSIDE/examples"
    done
}

@test "the tour's steps for this tier run" {
    run -0 "$SOURCE_TREE/examples/tour/run" 10-process.sh
    said "all tests passed"
    never_said hunter2
}

@test "events go to a descriptor, a pipe or a socket, which the command does not get" {
    run -0 cordon --events-fd 7 -c 'echo forged >&7 || echo closed' 7> >(cat >"$OUTSIDE/piped")
    said closed
    eventually grep -q '"end"' "$OUTSIDE/piped"
    run -0 nswrap -p base --events-fd 7 sh -c 'echo forged >&7 || echo closed' 7>"$OUTSIDE/file"
    said closed
    jq -es '.[-1].event == "end"' "$OUTSIDE/file"
    run -125 cordon --events-fd 7 true 7</dev/null
    said "not open for writing"
    "$PYTHON" -Sc 'import socket, subprocess, sys
def ends(stream):
    return stream.makefile("rb").read().count(b"\"end\"")
for more in [], ["--otel=" + sys.argv[1] + ".spans"]:
    ours, theirs = socket.socketpair()
    subprocess.run(["cordon", *more, f"--events-fd={theirs.fileno()}", "true"], pass_fds=[theirs.fileno()], check=True)
    theirs.close()
    assert ends(ours) == 1 + len(more)
server = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
subprocess.run(["cordon", "--events", sys.argv[1], "true"], check=True)
assert ends(server.accept()[0]) == 1' "$OUTSIDE/s"
}

@test "events and the command's output share a file, and neither overwrites the other" {
    local say='echo hello; echo world; echo again >&2' way log=$OUTSIDE/log
    for way in '--events-fd 3 >"$1" 3>&1 2>&1' '--events-fd 2 2>"$1" >&2' \
        '--events "$1" >"$1" 2>&1' '--events-fd 3 3>"$1" >"$1" 2>&1'; do
        sh -c "cordon -c \"\$0\" $way" "$say" "$log"
        [[ $(grep -v '^{' "$log" | xargs) == "hello world again" ]]
        [[ $(grep '^{' "$log" | jq -r .event | xargs) == "confined confined end" ]]
    done
    { cordon --events-fd 7 true && echo after >&7; } 7>"$log"
    [[ $(head -n 1 "$log" | jq -r .tool) == llwrap && $(tail -n 1 "$log") == after ]]
    { cordon --summary --json && echo after; } >"$log"
    [[ $(head -n 1 "$log" | jq -r .event) == summary ]]
    cordon --learn /dev/stdout echo hello >"$log"
    [[ $(head -n 1 "$log") == hello ]]
    grep -q '^\[' "$log"
}

@test "--summary --json lists a path once, with all its rights" {
    cordon --summary --json --rw "$OUTSIDE" --rox "$OUTSIDE" | jq -e --arg path "$OUTSIDE" \
        '(.grants | length) == (.grants | unique_by(.path) | length)
        and any(.grants[]; .path == $path and .write and .execute)'
}

@test "--json gives the doctor's rows, the summary and the verdicts as JSON Lines" {
    cordon --doctor --json | jq -es 'any(.feature == "Landlock" and .works == true and .tier == "process")'
    echo made-up >.env
    cordon --summary --json --memory 1M --allow a.test --env A=made-up >"$OUTSIDE/summary"
    jq -e --arg work "$WORK" '.tier == "process" and .workspace == $work and .limits.memory == 1048576
        and .network.allow == ["a.test"] and (.variables | index("A")) and (.private | index("/tmp"))
        and any(.grants[]; .path == $work and .write) and (.hide | index($work + "/**/.env"))' "$OUTSIDE/summary"
    run -1 grep made-up "$OUTSIDE/summary"
    run -1 cordon --json --explain .env --access read
    jq -e '.verdict == "deny" and .reason == "hidden"' <<<"$output"
    run -125 cordon --json true
}
