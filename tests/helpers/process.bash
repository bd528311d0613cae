# What the tests of the process tier share. Load it after common.
# shellcheck disable=SC2034 # the tests use these variables

ATTEMPT=$CORDON_BUILD/attempt
# The system's, because an ordinary user's tests start with no other.
PYTHON=/usr/bin/python3
GRANT_ATTEMPT=(--rox "$ATTEMPT")

setup() {
    common_setup
    printf '[user]\nname = Test\nemail = test@cordon.test\n[init]\ndefaultBranch = main\n' >~/.gitconfig
}

teardown() {
    common_teardown
}

# The two ways to confine a command, for `for confine in "${CHAINS[@]}"`. Both take grants first.
CHAINS=(wrapped launched)

wrapped() {
    local options=()
    while [[ $1 == -* ]]; do
        options+=("$1" "$2")
        shift 2
    done
    llwrap -p base -p workspace "${GRANT_ATTEMPT[@]}" "${options[@]}" scwrap "$@"
}

launched() {
    local argument profiles=()
    for argument; do
        [[ $argument != -p ]] || profiles=(-p default)
    done
    cordon "${profiles[@]}" "${GRANT_ATTEMPT[@]}" "$@"
}

landlock_abi() {
    "$ATTEMPT" landlock-abi
}

needs_abi() {
    local abi
    abi=$(landlock_abi)
    ((abi >= $1)) || skip "this kernel's Landlock is older than ABI $1"
}

# serve KIND [NAME]: starts a listener outside, and sets PLACE to its port or name.
serve() {
    local ready=$BATS_TEST_TMPDIR/ready.$1.$RANDOM
    background "$ATTEMPT" serve "$1" "${2:-0}" "$ready" >>"$BATS_TEST_TMPDIR/heard"
    eventually test -s "$ready"
    PLACE=$(<"$ready")
}

heard() {
    [[ $(wc -l <"$BATS_TEST_TMPDIR/heard") -eq $1 ]]
}

# unreachable KIND COMMAND...: under COMMAND nothing gets to the listener, and without it all does.
unreachable() {
    local kind=$1 before
    shift
    before=$(wc -l <"$BATS_TEST_TMPDIR/heard")
    # A datagram may vanish without an error, so the listener has the last word.
    run "$@" "$ATTEMPT" send "$kind" "$PLACE"
    # shellcheck disable=SC2154 # set by run
    [[ $status == 1 || ($status == 0 && $kind == udp) ]] || return
    "$ATTEMPT" send "$kind" "$PLACE" || return
    eventually heard $((before + 1))
}

terminal() {
    "$PYTHON" -S "$SOURCE_TREE/tests/helpers/terminal.py" "$@"
}

make_repository() {
    git init -q "${1:-.}"
    git -C "${1:-.}" commit -q --allow-empty -m first
}

is_unlocked() {
    flock --nonblock "$1" true
}

# Lends the test's home the user's own toolchains, where they would usually be.
lend_toolchains() {
    local path
    for path in .pyenv .nvm .rustup .cargo/bin; do
        [[ -d $REAL_HOME/$path ]] || continue
        mkdir -p "$(dirname ~/$path)"
        ln -s "$REAL_HOME/$path" ~/$path
    done
}
