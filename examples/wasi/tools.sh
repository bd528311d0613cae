# Sourced by whatever builds or drives the examples. `./bootstrap demo` installs what it needs.

export NODE_PATH=${XDG_DATA_HOME:-${REAL_HOME:-$HOME}/.local/share}/cordon/wasi-examples/node_modules

jco() {
    "$NODE_PATH/.bin/jco" "$@"
}

# C to a WASI preview 1 module. The host's own headers come last, for jsmn.h.
wasi_cc() {
    clang --target=wasm32-wasi -O2 -Wall -Wextra -Werror -idirafter /usr/include \
        -Wl,--strip-debug "$@"
}

# Prints the first thing that is missing, and fails if nothing is.
wasi_tool_missing() {
    if ! echo 'int main(void) { return 0; }' | wasi_cc -x c -o - - >/dev/null 2>&1; then
        echo "clang with wasi-libc"
    elif [ ! -x "$NODE_PATH/.bin/jco" ]; then
        echo jco
    else
        return 1
    fi
}
