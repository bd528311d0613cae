# Runs a project's suite with and without cordon. Load it after common.
# shellcheck disable=SC2154 # bats sets output and status

CORPUS=$REAL_CACHE/cordon-lab/corpus
# What goes before each command, to run it as another user.
AS=()

# project NAME RECIPE [ARG]...: enters the project, which the recipe makes on first use.
# Its path never changes, since a virtual environment cannot be moved.
project() {
    local home=$CORPUS/$1 stamp lock
    shift
    stamp="$* $(declare -f "$1" | cksum)"
    TOP=$home/work PRISTINE=$home/pristine DOWNLOADS=$home/downloads
    mkdir -p "$home"
    exec {lock}>"$home/lock"
    flock "$lock"
    if [[ ! -e $home/ready || $(<"$home/ready") != "$stamp" ]]; then
        rm -rf "$home/ready" "$TOP" "$PRISTINE" "$DOWNLOADS"
        mkdir "$TOP" "$DOWNLOADS"
        cd "$TOP" || return
        "$@"
        cp -a "$TOP" "$PRISTINE"
        rm -rf "$DOWNLOADS"
        echo "$stamp" >"$home/ready"
    fi
    mkdir -p "$TOP"
    cd "$TOP" || return
    restore
}

# Takes away whatever a run has built, so that the next must do all of the work.
restore() {
    rsync -a --delete "$PRISTINE/" "$TOP/"
}

# Under root, goes on in a copy of the project as a user whom PostgreSQL will serve.
become_ordinary() {
    ((EUID == 0)) || return 0
    ROOM=$(mktemp -d)
    mkdir "$ROOM/home"
    cp -a "$PRISTINE" "$ROOM/pristine"
    chown -R 65534:65534 "$ROOM"
    TOP=$ROOM/work PRISTINE=$ROOM/pristine
    restore
    cd "$TOP" || return
    AS=("$SOURCE_TREE/tests/helpers/as-user" env -C "$TOP" -u XDG_CACHE_HOME -u PYENV_ROOT
        HOME="$ROOM/home" USER=nobody LOGNAME=nobody PATH="$CORDON_BUILD:/usr/bin:/bin")
}

# Scratch outlives a run, and what an earlier one cached there could hide a failure.
forget_scratch() {
    local temporary
    temporary=$("${AS[@]}" cordon printenv TMPDIR)
    [[ $temporary == */cordon*/*/tmp ]]
    chmod -R u+w "${temporary%/tmp}"
    rm -rf "${temporary%/tmp}"
}

# Sets $counts, to "PASSED FAILED SKIPPED STATUS".
run_suite() {
    local runner=$1
    shift
    run "${AS[@]}" "$@" </dev/null 3>&-
    counts="$(awk -v runner="$runner" -f "$SOURCE_TREE/tests/corpus/count.awk" <<<"$output") $status"
    echo "$counts from: $*"
}

# same_counts RUNNER FLAG COMMAND...
# Under cordon the suite ends as it does unconfined. With a FLAG, it first fails and names that.
same_counts() {
    local runner=$1 flag=$2 counts expected printed passed failed skipped plainly=()
    shift 2
    # cordon gives root no capabilities, and some tests expect a file's mode to stop them.
    ((EUID != 0 || ${#AS[@]} > 0)) || plainly=(setpriv --bounding-set -all --inh-caps -all --)
    run_suite "$runner" "${plainly[@]}" "$@"
    expected=$counts
    read -r passed failed skipped _ <<<"$expected"
    ((passed > 0))

    restore
    forget_scratch
    run_suite "$runner" cordon -- "$@"
    if [[ $flag ]]; then
        ((status != 0))
        # shellcheck disable=SC2016 # the backquotes are text
        printed=$(sed -n 's/.*nswrap: .*`cordon \([^`]*\)`.*/\1/p' <<<"$output" | head -n 1)
        [[ $printed == "$flag" ]]
        # shellcheck disable=SC2086 # a flag and its value
        run_suite "$runner" cordon $printed -- "$@"
    fi
    [[ $counts == "$expected" ]]
    forget_scratch
    echo "# $passed passed, $failed failed, $skipped skipped, with ${flag:-no flag}" >&3
}
