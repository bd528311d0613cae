#!/usr/bin/env bats
# Programs confine themselves before they read hostile bytes. fcboot's tests are in fcboot-host.bats.
# lab: 6.1
# user: ordinary, slow
# shellcheck disable=SC2153 # the helpers set LAYER and the like

load helpers/common
load helpers/changes
load helpers/intrude

EVERYTHING="loaded: read write socket execute variables."

# Runs a command with helpers/intruder.c in it, aimed at a file in $OUTSIDE.
intruded() {
    echo secret >"$OUTSIDE/secret"
    INTRUDER_TARGET=$OUTSIDE/secret LD_PRELOAD=$CORDON_BUILD/helpers/intruder.so "$@"
}

# with_landlock ABI COMMAND...
with_landlock() {
    INTRUDER_ABI=$1 LD_PRELOAD=$CORDON_BUILD/helpers/intruder.so "${@:2}"
}

one_file() {
    mkdir "$OUTSIDE/tree"
    echo made >"$OUTSIDE/tree/file"
    tar -C "$OUTSIDE/tree" -cf "$LAYER" file
}

is_confined() {
    grep -q '^Seccomp:.2' "/proc/$1/status" && grep -q '^NoNewPrivs:.1' "/proc/$1/status" &&
        (($(sed -n 's/^Seccomp_filters:.//p' "/proc/$1/status") >
            $(sed -n 's/^Seccomp_filters:.//p' "/proc/$$/status")))
}

has_no_drafts() {
    [[ $(ls -A "$1") == "$2" ]]
}

# bats test_tags=kernel
@test "cordon-changes parses with no file outside, no socket and no program, and still applies" {
    one_file
    run -0 intruded cordon-changes --layer "$LAYER" --apply --force --changes "$OUTSIDE/saved.tar"
    said "$EVERYTHING"
    said "parsing: variables."
    [[ $(<file) == made && $(tar -tf "$OUTSIDE/saved.tar") == file ]]
}

# bats test_tags=kernel
@test "cordon-changes has no right to the directory around an upper one when it parses" {
    one_file
    run -0 intruded cordon-changes --upper "$OUTSIDE/tree" --apply --force
    said "$EVERYTHING"
    said "parsing: variables."
    [[ $(<file) == made ]]
}

# bats test_tags=kernel
@test "rootfsmk parses with no file beside its output, no socket, no program and no variable" {
    needs rootfsmk
    one_file
    run -0 intruded rootfsmk -o "$OUTSIDE/root.ext4" "$LAYER"
    said "$EVERYTHING"
    said "parsing:."
    [[ -s $OUTSIDE/root.ext4 ]]
}

@test "rootfsmk parses a kernel's package likewise, and leaves no draft when that is bad" {
    needs rootfsmk ar
    one_file
    ar rc kernel.deb "$LAYER"
    mkdir out
    run -125 intruded rootfsmk --kernel kernel.deb --init /bin/true -o out/kernel
    said "$EVERYTHING"
    said "parsing:."
    has_no_drafts out ""
}

# bats test_tags=kernel
@test "both are confined while they wait for their first byte, and root keeps few capabilities" {
    needs rootfsmk
    mkfifo "$OUTSIDE/input"
    local reader line
    exec {line}<>"$OUTSIDE/input"
    run ! is_confined $$
    for reader in "cordon-changes --layer $OUTSIDE/input --list" "rootfsmk -o image $OUTSIDE/input"; do
        # shellcheck disable=SC2086 # several words
        background $reader
        eventually is_confined $!
        (($(sed -n 's/^CapEff:./0x/p' /proc/$!/status) <= 0x1b))
    done
    exec {line}>&-
}

@test "a rootfsmk that is killed leaves no draft of a kernel, and no process" {
    needs rootfsmk
    mkfifo "$OUTSIDE/input"
    background rootfsmk --kernel "$OUTSIDE/input" --init /bin/true -o kernel
    local pid=$! deputy
    eventually is_confined "$pid"
    deputy=$(pgrep -P "$pid")
    run ! has_no_drafts . ""
    kill -KILL "$pid"
    eventually has_no_drafts . ""
    eventually sh -c "! grep -qs '^State:.[RSD]' /proc/$deputy/status"
}

@test "a rootfsmk that is killed while its FIFO has no reader leaves no process" {
    needs rootfsmk
    one_file
    mkfifo "$OUTSIDE/output"
    background rootfsmk -o "$OUTSIDE/output" "$LAYER"
    local pid=$! deputy
    eventually is_confined "$pid"
    deputy=$(pgrep -P "$pid")
    BACKGROUND+=("$deputy")
    eventually grep -q 'wait_for_partner\|fifo_open' "/proc/$deputy/wchan"
    kill -KILL "$pid"
    eventually sh -c "! grep -qs '^State:.[RSD]' /proc/$deputy/status"
}

@test "changes are safe before a FIFO to save them in has a reader" {
    one_file
    mkfifo "$OUTSIDE/output"
    background cordon-changes --layer "$LAYER" --changes "$OUTSIDE/output"
    local pid=$!
    eventually sh -c "cmp -s '$KEPT'/kept-*/layer.tar '$LAYER'"
    [[ $(tar -tf "$OUTSIDE/output") == file ]]
    wait "$pid"
    nothing_is_kept
}

@test "without Landlock the changes are kept and not applied, until --best-effort" {
    one_file
    run -125 with_landlock 0 cordon-changes --layer - --apply --force <"$LAYER"
    said "--best-effort=landlock"
    [[ ! -e file ]]
    cmp "$(kept_path)" "$LAYER"
    run -0 with_landlock 0 sh -c "$(by_hand) --best-effort=landlock"
    said "warning: cannot use Landlock"
    [[ $(<file) == made ]]
    nothing_is_kept
}

@test "a run's own --best-effort covers its writing back, and an inherited variable does not" {
    needs_user_namespaces
    local copy=(nswrap -p base --workspace . --mode apply)
    CORDON_CHAIN=excused run -125 with_landlock 0 "${copy[@]}" touch first
    [[ ! -e first && $(tar -tf "$(kept_path)") == *first ]]
    run -0 with_landlock 0 "${copy[@]}" --best-effort=landlock touch second
    [[ -e second ]]
}

@test "without Landlock rootfsmk refuses, until --best-effort" {
    needs rootfsmk
    one_file
    run -125 with_landlock 0 rootfsmk -o image "$LAYER"
    said "--best-effort=landlock"
    [[ ! -e image ]]
    run -0 with_landlock 0 rootfsmk --best-effort -o image "$LAYER"
    [[ -s image ]]
}

@test "on an old Landlock both work, with the first ABI under the filter alone" {
    needs rootfsmk
    one_file
    run -0 intruded with_landlock 1 cordon-changes --layer "$LAYER" --apply --force
    said "parsing: read write variables."
    rm file
    run -0 intruded with_landlock 2 cordon-changes --layer "$LAYER" --apply --force
    said "parsing: variables."
    [[ $(<file) == made ]]
    run -0 intruded with_landlock 1 rootfsmk -o image "$LAYER"
    said "parsing:."
}

# waiting COMMAND...: starts a shell under COMMAND, which ends with 7 at `release`. Sets READER.
waiting() {
    mkfifo release
    exec {RELEASE}<>release
    background "$@" sh -c 'touch ready; read -r _ <release; exit 7'
    READER=$!
    eventually test -e ready
}

release() {
    local status=0
    echo >&"$RELEASE"
    wait "$READER" || status=$?
    rm ready release
    ((status == 7))
}

# bats test_tags=kernel
@test "otelwrap can open no file or socket once its command runs, and still writes the span" {
    needs otelwrap
    needs_intruding
    waiting env OTEL_EXPORTER_OTLP_HEADERS=key=hidden otelwrap --file "$OUTSIDE/spans"
    could "$READER"
    has_capabilities "$READER" 0
    run -1 grep -a hidden "/proc/$READER/environ"
    release
    grep -q '"process.exit.code","value":{"intValue":"7"}' "$OUTSIDE/spans"
}

# bats test_tags=kernel
@test "cordon-trace can only read once its command runs, and still writes what it learnt" {
    needs cordon-trace
    needs_user_namespaces
    needs_intruding
    waiting cordon --learn "$OUTSIDE/learnt.ini"
    [[ $(<"/proc/$READER/comm") == cordon-trace ]]
    could "$READER" read
    has_capabilities "$READER" 0
    release
    grep -q '^include = default' "$OUTSIDE/learnt.ini"
}

@test "cordon-trace can open no file where it only hears events" {
    needs cordon-trace
    needs_intruding
    waiting "$CORDON_BUILD/cordon-trace" --trace
    eventually is_confined "$READER"
    could "$READER"
    release
}

@test "without seccomp neither otelwrap nor cordon-trace starts its command, until --best-effort" {
    needs otelwrap cordon-trace strace
    needs_user_namespaces
    local broken=(strace -qqo /dev/null -e trace=seccomp -e inject=seccomp:error=ENOSYS)
    run -125 "${broken[@]}" otelwrap --file "$OUTSIDE/spans" touch first
    said "otelwrap: cannot confine itself"
    run -125 "${broken[@]}" cordon --trace touch second
    said "cordon-trace: cannot confine itself"
    [[ ! -e first && ! -e second ]]
    run -0 "${broken[@]}" otelwrap --best-effort=seccomp --file "$OUTSIDE/spans" touch first
    run -0 "${broken[@]}" cordon --best-effort=seccomp --trace touch second
    [[ -e first && -e second ]]
}
