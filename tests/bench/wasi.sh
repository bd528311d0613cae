#!/usr/bin/env bash
# wasiwrap against `wasmtime run`, and a fresh instance against a fresh process.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
examples=$(cd "$(dirname "$0")/../../examples/wasi" && pwd)
# shellcheck source=../../examples/wasi/tools.sh
. "$examples/tools.sh"

peer wasiwrap || exit 0
if missing=$(wasi_tool_missing); then
    echo "skipped: $missing is not installed"
    exit 0
fi
cd "$BENCH_DIR"
"$examples/build"
export XDG_CACHE_HOME=$BENCH_DIR/cache XDG_CONFIG_HOME=$BENCH_DIR/config
mkdir src
printf 'void greet(char *to, const char *name)\n{\n    strcpy(to, name);\n}\n' >src/main.c

if peer wasmtime; then
    versions wasmtime
    heading "A whole run"
    measure 20 50 \
        wasiwrap "wasiwrap --ro src lint.wasm src/main.c" \
        "wasmtime run" "wasmtime run --dir src lint.wasm src/main.c" \
        "wasiwrap, one file" "wasiwrap --ro src/main.c lint.wasm src/main.c"
    target "a whole run, to wasmtime run" "${MEDIAN[wasiwrap]} / ${MEDIAN[wasmtime run]}" 0.8
    target "a whole run with one file granted, to wasmtime run" \
        "${MEDIAN[wasiwrap, one file]} / ${MEDIAN[wasmtime run]}" 0.8
fi

# hyperfine 1.15 cannot give a command its input, so a shell does; it is charged to wasiwrap.
lines() {
    awk -v count="$1" -v line="$2" 'BEGIN { while (count--) print line }'
}
lines 1000 src/main.c >paths
lines 1000 '"strcpy(a, b);"' >sources
heading "Fresh instances"
measure 10 100 /bin/true /bin/true
measure 5 2 \
    "1000 instances that read a file" "sh -c 'exec wasiwrap --each --ro src lint.wasm <paths'" \
    "1000 instances, by --invoke" "sh -c 'exec wasiwrap --each --invoke check lint.wasm <sources'"
for name in "1000 instances that read a file" "1000 instances, by --invoke"; do
    target "one of $name, to /bin/true" "${MEDIAN[$name]} / 1000 / ${MEDIAN[/bin/true]}" 0.5
done

peak() {
    lines "$1" src/main.c |
        env time -f %M -o peak wasiwrap --each --ro src lint.wasm >/dev/null
    cat peak
}
few=$(peak 100) many=$(peak 10000)
figure "peak memory over 100 instances" "$few" KiB
figure "peak memory over 10000 instances" "$many" KiB
target "peak memory over 10000 instances, to 100" "$many / $few" 1.05
