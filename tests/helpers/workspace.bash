# What the tests of the workspace's guards share. Load helpers/common, vm/common and helpers/hold first.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets the others

setup() {
    needs git cordon-history
    common_setup
    umask 022
    git config --global user.name Test
    git config --global user.email test@cordon.test
    git config --global init.defaultBranch main
    MARK=$OUTSIDE/ran
    WAY=single
    new_workspace
}

teardown() {
    common_teardown
}

# Calls the test's `story` for a single run and for a held sandbox.
in_each_way() {
    for WAY in single held; do
        echo "in a $WAY run"
        new_workspace
        story
    done
}

# In a test's shell lines, https://forge.test/ stands for the directory $FORGE.
with_forge() {
    printf 'git() { command git -c protocol.file.allow=always -c %q "$@"; }; set -e; %s' \
        "url.file://${FORGE:-/nowhere}/.insteadOf=https://forge.test/" "$1"
}

# inside [OPTION]... SHELL-LINE: runs it in the way $WAY. The standard input is the caller's.
inside() {
    local options=(-p default ${FORGE:+--rw "$FORGE"} "${@:1:$#-1}") result=0
    if [[ $WAY == single ]]; then
        cordon "${options[@]}" -- sh -c "$(with_forge "${*: -1}")"
        return
    fi
    hold cordon "${options[@]}" </dev/null || return
    "${JOIN[@]}" -- sh -c "$(with_forge "${*: -1}")" || result=$?
    "${JOIN[@]}" --stop
    wait "$HOLDER" || return
    return $result
}

outside() {
    sh -c "$(with_forge "$1")"
}

# meanwhile HOST-LINE BEFORE AFTER: the host runs its line between two of the command's.
meanwhile() {
    local waiting=$WORK/.git/waiting
    { eventually test -e "$waiting" && rm "$waiting" && eval "$1" >&2 && echo; } |
        inside "$2; : >'$waiting'; read go; $3"
}

# Whether the host's everyday git, in each directory, runs the payload.
host_git_runs_it() {
    local directory
    for directory in "${@:-.}"; do
        (cd "$directory" && git status && git commit --allow-empty -m host) &>/dev/null || true
    done
    [[ -e $MARK ]] && rm "$MARK"
}

# plants_nothing SHELL-LINE [DIRECTORY]...: the line is harmless inside, and as a control, not outside.
plants_nothing() {
    run inside "set +e; echo started; $1"
    said started
    run -1 host_git_runs_it "${@:2}"
    outside "set +e; $1; true" &>/dev/null
    host_git_runs_it "${@:2}"
}
