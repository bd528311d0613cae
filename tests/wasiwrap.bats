#!/usr/bin/env bats
# wasiwrap: running, limits, --invoke, --each, the cache, and the examples.
# shellcheck disable=SC2016,SC2030,SC2031 # "$" is WebAssembly's too, and each test has its own variables

load helpers/common
load helpers/wasi

setup_file() {
    build_probes
    [[ -e $COMPONENT ]] || return 0
    "$SOURCE_TREE/examples/wasi/build" "$GUESTS"
    command -v wat2wasm >/dev/null || return 0
    wat2wasm -o "$GUESTS/typed.wasm" "$SOURCE_TREE/tests/wasi/typed.wat"
    jco embed --wit "$SOURCE_TREE/tests/wasi/typed.wit" -o "$GUESTS/typed.wasm" "$GUESTS/typed.wasm"
    jco new -o "$GUESTS/typed.wasm" "$GUESTS/typed.wasm"
}

setup() {
    wasi_setup
}

teardown() {
    common_teardown
}

# invoke STATUS CALL [OPTION]...
invoke() {
    needs wat2wasm
    run "-$1" wasiwrap --invoke "$2" "${@:3}" "$GUESTS/typed.wasm"
}

# one_line STATUS TEXT ARG...: wasiwrap says that, and nothing else.
one_line() {
    run "-$1" wasiwrap "${@:3}"
    [ "${#lines[@]}" = 1 ]
    [[ $output == "wasiwrap: "* ]]
    said "$2"
}

# Prints the fields of the events with a name.
events() {
    jq -r --arg name "$1" "select(.event == \$name) | [$2] | map(tostring) | join(\" \")" events
}

@test "arguments, output and the status are the guest's" {
    guests 0 $'?a b?\n??\n?--ro?\n?é?' -- args 'a b' '' --ro é
    guests 1 '' -- exit 1
    run -200 wasiwrap "$MODULE" exit 200
    run -0 --separate-stderr wasiwrap "$MODULE" say out complain err
    # shellcheck disable=SC2154 # bats sets it
    [[ $output == out && $stderr == err ]]
    one_line 125 "WASI takes only UTF-8" "$MODULE" args $'\xff'
}

@test "standard input passes byte for byte, and need not be open or end" {
    head -c 3000000 /dev/urandom >data
    for probe in "${PROBES[@]}"; do
        wasiwrap "$probe" stdin <data >copy
        cmp data copy
        [ "$(wasiwrap "$probe" say hello <&-)" = hello ]
        [ "$(yes | wasiwrap "$probe" say hello)" = hello ]
        [ "$(wasiwrap "$probe" count | head -n 2 | xargs)" = "0 1" ]
    done
}

@test "the guest can tell a terminal from a pipe" {
    needs script
    for probe in "${PROBES[@]}"; do
        [[ $(script -qec "wasiwrap $probe isatty" /dev/null) == 1* ]]
        [ "$(wasiwrap "$probe" isatty)" = 0 ]
    done
}

@test "a guest has only the variables named" {
    export TOKEN=secret APP_A=1
    "$NATIVE" env | grep -q TOKEN=secret
    guests 0 '' -- env
    guests 0 $'?APP_A=1?\n?B=x=y?' --env 'APP_*' --env B=x=y -- env
}

@test "what is not a command gets one line" {
    one_line 127 "No such file" missing.wasm
    one_line 126 "Is a directory" .
    one_line 126 "not a WebAssembly binary" "$NATIVE"
    : >empty.wasm
    one_line 126 "not a WebAssembly binary" empty.wasm
    echo '(module)' >text.wat
    one_line 126 "text format" text.wat
    for probe in "${PROBES[@]}"; do
        head -c 5000 "$probe" >cut.wasm
        one_line 126 "cannot compile cut.wasm" cut.wasm
    done
    wat library '(module (func (export "f")))'
    one_line 126 "it is not a command" library.wasm
    said "--invoke can call f"
    one_line 125 "no command given"
}

@test "a missing import gets one line that names it" {
    wat import '(module (import "env" "sys\1btem" (func)) (func (export "_start")))'
    one_line 126 'env::sys\x1btem' import.wasm
    echo '(component (import "a:b/c" (instance (export "f" (func))))
        (core module $m (func (export "f"))) (core instance $i (instantiate $m))
        (func (export "f") (canon lift (core func $i "f"))))' >import.wat
    jco parse -o import.wasm import.wat
    one_line 126 "a:b/c" --invoke 'f()' import.wasm
}

@test "a trap gets one line that says where and why" {
    guests 134 'wasiwrap: *: trap in abort: *unreachable*' -- abort
    for address in 0x100000 0xfffffff0; do
        one_line 134 "out of bounds memory access" "$MODULE" peek "$address"
    done
    wat recurse '(module (func $again (export "_start") call $again))'
    one_line 134 "trap in again: call stack exhausted" recurse.wasm
    run -134 prlimit --stack=262144 wasiwrap recurse.wasm
    wat early '(module (func $first unreachable) (start $first) (func (export "_start")))'
    one_line 134 "trap in first" early.wasm
}

@test "the time limit ends a loop, a sleep and a wait for input" {
    guests 0 ran --timeout 1m -- say ran
    guests 124 '*stopped at the time limit' --timeout 100ms -- spin
    guests 124 '*stopped at the time limit' --timeout 100ms -- sleep 600
    mkfifo quiet
    guests 124 '*stopped at the time limit' --timeout 100ms --events events -- stdin <>quiet
    [ "$(events end '.reason, .status, .cause' | sort -u)" = "time-limit 124 timeout" ]
}

@test "fuel runs out at the same place every time" {
    guests 0 ran --fuel 1000000 -- say ran
    for probe in "${PROBES[@]}"; do
        run -124 wasiwrap --fuel 300000 "$probe" count
        said "all 300000 units of fuel are used"
        local first=$output count=${#lines[@]}
        run -124 wasiwrap --fuel 300000 "$probe" count
        [ "$output" = "$first" ]
        printf '[limits]\nfuel = 600000\n' >more.ini
        run -124 wasiwrap -p more.ini "$probe" count
        ((count > 10 && ${#lines[@]} > count))
    done
}

@test "runaway allocation ends at the memory limit, and a guest may handle it" {
    guests 0 'dirty 0' -- alloc 20
    guests 0 'dirty 0' --memory 16M -- alloc 15
    guests 1 'alloc: *' --memory 16M -- alloc 20
    guests 137 '*out of memory: the limit is 16777216 bytes' --memory 16M --events events -- hog
    [ "$(events end '.reason, .cause' | sort -u)" = "out-of-memory memory" ]
}

@test "the memory limit covers all memories together, and tables" {
    wat two '(module (memory 100) (memory 100) (func (export "_start")))'
    wasiwrap --memory 13M two.wasm
    one_line 137 "out of memory" --memory 12M two.wasm
    wat table '(module (table 0 funcref)
        (func (export "grow") (param i32) (result i32) (table.grow 0 (ref.null func) (local.get 0))))'
    [ "$(wasiwrap --invoke 'grow(1000000)' table.wasm)" = 0 ]
    [ "$(wasiwrap --memory 1M --invoke 'grow(1000000)' table.wasm)" = -1 ]
}

@test "a component gets no socket and no name, whatever the policy allows" {
    invoke 0 'halve(4)'
    printf '[network]\nloopback = yes\nallow = a.test\n' >network.ini
    for call in 'open-tcp()' 'open-udp()'; do
        invoke 1 "$call" -p network.ini
        [ "$output" = "err(access-denied)" ]
    done
    invoke 1 'look-up("localhost")'
    [ "$output" = "err(permanent-resolver-failure)" ]
    # The control: this machine does give sockets, and knows that name.
    node -e 'require("net").createServer().listen(0, "localhost", () => process.exit(0))'
}

@test "every thread is behind the second wall while the guest runs" {
    TOKEN=secret background wasiwrap --rw . --timeout 1m "$MODULE" put ready yes await never \
        9<"$NATIVE"
    local pid=$!
    eventually test -e ready
    local threads=("/proc/$pid/task/"*/status)
    ((${#threads[@]} > 1))
    for file in "${threads[@]}"; do
        [ "$(awk '/^(CapPrm|NoNewPrivs|Seccomp):/ { printf "%d ", $2 }' "$file")" = "0 1 2 " ]
    done
    run -1 grep -a secret "/proc/$pid/environ"
    run -0 ls -l "/proc/$pid/fd"
    never_said "$NATIVE"
    kill -TERM "$pid"
    wait "$pid" || [ $? = 143 ]
}

@test "without Landlock or seccomp it refuses, unless told to go on" {
    needs scwrap
    run -125 scwrap --deny landlock_create_ruleset wasiwrap "$MODULE" say ran
    said "--best-effort=landlock"
    never_said ran
    run -125 scwrap --deny seccomp wasiwrap "$MODULE" say ran
    said "--best-effort=seccomp"
    XDG_CACHE_HOME=$HOME run -0 scwrap --deny landlock_create_ruleset \
        wasiwrap --best-effort=landlock "$MODULE" say ran
    [[ ${#lines[@]} == 2 && ${lines[0]} == *warning* && ${lines[1]} == ran ]]
}

@test "--invoke passes and prints every kind of value" {
    local value='{b: true, i8: -128, n8: 255, i16: -32768, n16: 65535, i32: -2147483648,'
    value+=' n32: 4294967295, i64: -9223372036854775808, n64: 18446744073709551615, single: 0.1,'
    value+=" double: -inf, c: 'é', "'text: "a\"\n\u{1b}😀", items: [[], [1, 2]], pair: (1, ""),'
    value+=' color: %none, rights: {read, write}, shape: circle(1e+100), maybe: some(7),'
    value+=' outcome: err(3)}'
    invoke 0 "echo($value)"
    [ "$output" = "$value" ]
    invoke 0 'halve(8)'
    [ "$output" = "ok(4)" ]
    invoke 1 'halve(7)'
    [ "$output" = err ]
}

@test "--invoke finds a function by any clear name, and says what is wrong with a call" {
    invoke 0 'values#add(2, 3)'
    [ "$output" = 5 ]
    invoke 0 'cordon:tests/other#add(2, 3)'
    [ "$output" = 42 ]
    invoke 126 'add(2, 3)'
    said "name one of cordon:tests/values#add, cordon:tests/other#add"
    invoke 126 'ecko()'
    said "it has cordon:tests/values#echo"
    invoke 125 'halve(-1)'
    said "cannot call halve: even: expected a u32 at: -1)"
    invoke 125 'halve()'
    said "even is missing"
}

@test "--invoke calls a module's function, after its constructors" {
    wat numbers '(module (global $g (mut i64) (i64.const 0))
        (func (export "_initialize") (global.set $g (i64.const 5)))
        (func (export "mix") (param i32 f32 f64) (result f64 i64 f32 i32)
            local.get 2 global.get $g local.get 1 local.get 0)
        (func (export "wide") (param v128)))'
    [ "$(wasiwrap --invoke 'mix(-1, 0.5, 2.25)' numbers.wasm)" = "(2.25, 5, 0.5, -1)" ]
    one_line 125 "cannot be written as text" --invoke 'wide(1)' numbers.wasm
}

@test "--each gives every line a fresh instance, with clean memory and no input" {
    for probe in "${PROBES[@]}"; do
        run -0 wasiwrap --each "$probe" calls < <(
            printf '%s\n' 'calls alloc 3' '' 'stdin alloc 3' $'args "a b" \'$c\' d\\ e\r'
            printf 'say last'
        )
        [ "$(echo "$output" | xargs)" = '1 2 dirty 0 1 dirty 0 1 [a b] [$c] [d e] 1 last' ]
    done
    run -134 wasiwrap --each "$MODULE" <<<$'alloc 1\npeek 0x80000'
    said "out of bounds"
}

@test "--each goes on after a failure, limits each instance, and ends as the first failure did" {
    run -3 wasiwrap --each --timeout 3s --memory 8M --events events "$MODULE" <<'END'
exit 3
abort
spin
hog
say "open
alloc 6
END
    said "line 3: $MODULE: stopped at the time limit"
    said "line 5: a \" is never closed"
    [ "$(events instance '.line, .status, .cause' | xargs)" = \
        "1 3 null 2 134 trap 3 124 timeout 4 137 memory 5 125 null 6 0 null" ]
    [ "$(events end .status)" = 3 ]
    run -124 wasiwrap --each --fuel 100000 "$MODULE" <<<$'spin\nsay refuelled'
    said refuelled
    # On a busy machine a short limit can be over before the guest is asleep.
    for limit in 50ms 1s 20s; do
        run -124 wasiwrap --each --timeout "$limit" "$MODULE" <<<$'sleep 600\nsay next'
        [[ $output != *"no further line"* ]] || break
    done
    said "no further line is run"
}

@test "--each answers a line before the next arrives, and takes a function's arguments" {
    invoke 0 'values#add' --each <<<$'1, 2\n3, 4'
    [ "$output" = $'3\n7' ]
    mkfifo lines
    exec {writer}<>lines
    background bash -c 'exec wasiwrap --each --rw . "$0" <lines' "$MODULE"
    echo "put first yes" >&"$writer"
    eventually test -e first
}

@test "ten thousand instances leave no descriptor and no memory behind" {
    mkfifo lines
    exec {writer}<>lines
    background bash -c 'exec wasiwrap --each --rw . "$0" <lines' "$COMPONENT"
    local pid=$! usage=()
    for count in 200 10000; do
        { yes 'stat .' | head -n "$count" && echo "put after-$count yes" && echo "await go-$count"; } >&"$writer"
        eventually test -s "after-$count"
        usage+=("$(awk '/^RssAnon/ { print $2 }' "/proc/$pid/status")")
        touch "go-$count"
    done
    ((usage[1] < usage[0] + 1024))
    (($(find "/proc/$pid/fd" | wc -l) < 20))
}

@test "compiled code is cached privately, by content" {
    export XDG_CACHE_HOME=$HOME/cache
    wat one '(module (func (export "f") (result i32) i32.const 1))'
    cp one.wasm renamed.wasm
    for file in one one renamed; do wasiwrap --events events --invoke f "$file.wasm"; done
    wat one '(module (func (export "f") (result i32) i32.const 2))'
    [ "$(wasiwrap --events events --invoke f one.wasm)" = 2 ]
    [ "$(events start .cached | xargs)" = "false true true false" ]
    [ -z "$(find "$XDG_CACHE_HOME/cordon" "$XDG_CONFIG_HOME/cordon" -perm /077)" ]
}

@test "a damaged, swapped or foreign entry is rebuilt" {
    export XDG_CACHE_HOME=$HOME/cache XDG_CONFIG_HOME=$HOME/config
    wat one '(module (func (export "f") (result i32) i32.const 1))'
    wat two '(module (func (export "f") (result i32) i32.const 2))'
    wasiwrap --invoke f two.wasm
    mv "$XDG_CACHE_HOME"/cordon/wasi/* other
    wasiwrap --invoke f one.wasm
    local entry=("$XDG_CACHE_HOME"/cordon/wasi/*)
    for damage in ': >$0' 'truncate -s -100 $0' 'printf XX | dd of=$0 bs=1 seek=4100 conv=notrunc' \
        'cp other $0' 'rm $0; mkfifo $0' 'rm $0; mkdir $0' 'rm $XDG_CONFIG_HOME/cordon/*.key'; do
        sh -c "$damage" "${entry[0]}"
        rm -f events
        for _ in 1 2 3; do [ "$(wasiwrap --events events --invoke f one.wasm)" = 1 ]; done
        [[ $(events start .cached | xargs) == false*true ]]
    done
}

@test "it runs with nowhere to keep a cache" {
    wat one '(module (func (export "f") (result i32) i32.const 1))'
    [ "$(XDG_CONFIG_HOME=/proc/none wasiwrap --invoke f one.wasm 2>&1)" = 1 ]
}

# bats test_tags=slow
@test "a program built by Go finds relative paths as typed" {
    needs go
    run -0 go tool dist list
    [[ $output == *wasip1/wasm* ]] || skip "this host's Go is too old to build for WASI"
    mkdir src
    echo found >src/file
    # Package os would take much longer to compile.
    echo 'package main; import "syscall"
        func main() {
            fd, _ := syscall.Open("src/file", syscall.O_RDONLY, 0)
            text := make([]byte, 6)
            syscall.Read(fd, text)
            syscall.Write(1, text)
        }' >main.go
    HOME=$REAL_HOME XDG_CACHE_HOME='' GOOS=wasip1 GOARCH=wasm go build -o go.wasm main.go
    [ "$(wasiwrap --ro src go.wasm)" = found ]
}

@test "the linter works as a command and through its WIT interface" {
    printf '/* gets(x) */\nvoid f(char *s) { gets (s); puts("strcpy(s)"); }\n' >main.c
    run -1 wasiwrap --ro . "$GUESTS/lint.wasm" main.c
    [ "$output" = "main.c:2: error: gets cannot be used safely; use fgets" ]
    run -0 wasiwrap --invoke 'check("\nstrcat(a, b);")' "$GUESTS/lint.wasm"
    [ "$output" = '[{line: 2, severity: warning, message: "strcat has no bound"}]' ]
}

@test "an MCP client talks to the example server, which reads only what is granted" {
    run -0 node -p 'String(parseInt(process.versions.node))'
    ((output >= 20)) || skip "this host's Node is older than 20"
    mkdir src
    echo 'gets(s);' | tee src/main.c >private.c
    local client=(node "$SOURCE_TREE/examples/wasi/mcp-client.cjs" src/main.c private.c --)
    run -0 "${client[@]}" wasiwrap --ro src "$GUESTS/mcp-server.wasm"
    [ "${lines[0]}" = "tools: lint" ]
    said "src/main.c: line 1: error: gets"
    said "private.c: failed: "
    run -0 "${client[@]}" wasiwrap --ro . "$GUESTS/mcp-server.wasm"
    said "private.c: line 1: error: gets"
}

@test "the manual's examples run" {
    cp "$GUESTS/lint.wasm" .
    run -0 bash -ec "$(man_examples wasiwrap.1)"
    [ "$(grep -c 'src/main.c:1: warning: strcpy' <<<"$output")" = 2 ]
    said "severity: error"
}

@test "cordon runs a component in this tier, with only what its flags grant" {
    mkdir src
    echo 'gets(line);' >src/main.c
    run cordon --ro src -- "$GUESTS/lint.wasm" src/main.c
    said "gets cannot be used safely"
    run cordon -- "$GUESTS/lint.wasm" src/main.c
    ((status != 0))
    never_said "gets cannot be used safely"
}
