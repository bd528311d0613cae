# Loaded by every .bats file: `load helpers/common`, then `common_setup` in setup().
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

bats_require_minimum_version 1.8.0

SOURCE_TREE=${BATS_TEST_DIRNAME%/tests}
: "${CORDON_BUILD:=$SOURCE_TREE/build}"
REAL_HOME=${REAL_HOME:-$HOME}
REAL_CACHE=${XDG_CACHE_HOME:-$REAL_HOME/.cache}
PATH=$CORDON_BUILD:$PATH

# shellcheck source=host.bash
source "${BASH_SOURCE[0]%/*}/host.bash"

# Gives the test a home and a workspace of its own, $HOME and $WORK, and starts in the workspace.
# $OUTSIDE is a directory that nothing grants.
common_setup() {
    export HOME=$BATS_TEST_TMPDIR/home
    WORK=$BATS_TEST_TMPDIR/work
    OUTSIDE=$BATS_TEST_TMPDIR/outside
    unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_RUNTIME_DIR MAKEFLAGS MFLAGS MAKELEVEL
    mkdir "$HOME" "$WORK" "$OUTSIDE"
    cd "$WORK" || return
    BACKGROUND=()
}

# Starts a command that common_teardown ends. Its pid is $!.
background() {
    "$@" 3>&- &
    BACKGROUND+=($!)
}

common_teardown() {
    ((${#BACKGROUND[@]} == 0)) || { kill -KILL "${BACKGROUND[@]}" && wait "${BACKGROUND[@]}"; } 2>/dev/null || true
}

# Repeats a command until it succeeds, for a minute at most.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || {
            echo "never succeeded: $*" >&2
            return 1
        }
        sleep 0.05
    done
}

# The last `run` printed this text.
said() {
    [[ $output${stderr:-} == *"$1"* ]] || {
        printf 'expected: %s\n     got: %s\n' "$1" "$output${stderr:-}" >&2
        return 1
    }
}

never_said() {
    [[ $output${stderr:-} != *"$1"* ]] || {
        printf 'did not expect: %s\n            in: %s\n' "$1" "$output${stderr:-}" >&2
        return 1
    }
}

# Prints the literal blocks of a man page's EXAMPLES as one shell script.
man_examples() {
    sed -n '/^\.Sh EXAMPLES/,/^\.Sh [^E]/{/^\.Bd -literal/,/^\.Ed/{/^\./d;s/\\e/\\/g;s/\\&//g;p}}' \
        "$SOURCE_TREE/man/$1"
}

# A repository with one commit, and an ignored script that leaves $MARK.
new_workspace() {
    WORK=$(mktemp -d "${SHARED:-$BATS_TEST_TMPDIR}/work.XXXXXX")
    cd "$WORK" || return
    git init -q
    echo one >file
    git add file
    git commit -qm one
    printf '#!/bin/sh\ntouch %s\n' "$MARK" >payload
    chmod +x payload
    echo payload >>.git/info/exclude
}
