# For wasiwrap's tests: `load helpers/wasi` after helpers/common.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

# shellcheck source=../../examples/wasi/tools.sh
. "$SOURCE_TREE/examples/wasi/tools.sh"
GUESTS=$BATS_FILE_TMPDIR
MODULE=$GUESTS/module.wasm
COMPONENT=$GUESTS/component.wasm
NATIVE=$GUESTS/native

# For setup_file: builds tests/wasi/probe.c natively, and as far as the tools allow, as guests.
build_probes() {
    command -v wasiwrap >/dev/null || return 0
    cc -o "$NATIVE" "$SOURCE_TREE/tests/wasi/probe.c"
    [[ $(wasi_tool_missing) != clang* ]] || return 0
    wasi_cc -o "$MODULE" "$SOURCE_TREE/tests/wasi/probe.c"
    wasi_tool_missing >/dev/null || jco new --wasi-command -o "$COMPONENT" "$MODULE"
}

wasi_setup() {
    needs wasiwrap
    [[ -e $MODULE ]] || skip "clang with wasi-libc is not installed"
    [[ -e $COMPONENT ]] || skip "jco is not installed"
    common_setup
    # One cache for the file, or every test would compile.
    export XDG_CACHE_HOME=$GUESTS/cache XDG_CONFIG_HOME=$GUESTS/config
    PROBES=("$MODULE" "$COMPONENT")
}

# guests STATUS OUTPUT [OPTION]... -- ACTION...
# The module and the component each end with that status, having printed what matches the glob.
guests() {
    local wanted=$1 pattern=$2 options=() probe
    shift 2
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    shift
    for probe in "${PROBES[@]}"; do
        run "-$wanted" wasiwrap "${options[@]}" "$probe" "$@"
        # shellcheck disable=SC2053 # it is a glob
        [[ $output == $pattern ]] || {
            printf '%s: expected: %s\n     got: %s\n' "${probe##*/}" "$pattern" "$output" >&2
            return 1
        }
    done
}

# denied [OPTION]... -- ACTION...
# One action fails in each guest; then it succeeds natively, which may change the files.
denied() {
    local words=("$@")
    while [[ $1 != -- ]]; do shift; done
    guests 1 "$2: *" "${words[@]}"
    "$NATIVE" "${@:2}" >/dev/null
}

# wat NAME TEXT: makes NAME.wasm.
wat() {
    needs wat2wasm
    wat2wasm --enable-all --debug-names -o "$1.wasm" - <<<"$2"
}
