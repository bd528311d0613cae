# The guards of the workspace: what a command wins against the host's edits, and what they cost.
# PARTS picks among race, search and calls. BEFORE names another build's directory to compare with.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

export HOME=$BENCH_DIR/home
unset XDG_CACHE_HOME XDG_CONFIG_HOME
mkdir "$HOME"
printf '[user]\nname = Bench\nemail = bench@cordon.test\n[gc]\nauto = 0\n' >~/.gitconfig
cc -O2 -o "$BENCH_DIR/spin" "$SOURCE_TREE/tests/bench/spin.c"
EDITS=200

enter_repository() {
    git init -q -b main "$BENCH_DIR/$1"
    cd "$BENCH_DIR/$1"
    cp ../spin .
    printf '%s\n' .env spin >>.git/info/exclude
    echo TOKEN=none >.env
}

# Each replaces its file by rename, with a secret that has this number.
edit_env() {
    echo "TOKEN=secret-$1" >../new
    mv ../new .env
}

edit_config() {
    git config http.extraHeader "Authorization: Bearer secret-$1"
}

# contest read|write FILE env|config [WRAPPER...]: prints how many of the host's edits the command won.
contest() {
    local action=$1 target=$2 kind=$3 file=.env landed=0 edit spinner
    [[ $kind == env ]] || file=.git/config
    rm -f started stop
    "${@:4}" ./spin "$action" "$target" >../seen 2>../said &
    spinner=$!
    until [[ -e started ]] || ! kill -0 "$spinner" 2>/dev/null; do sleep 0.05; done
    for ((edit = 1; edit <= EDITS; edit++)); do
        "edit_$kind" "$edit"
        sleep 0.02
        grep -q planted "$file" || continue
        landed=$((landed + 1))
        [[ $kind == env ]] || git config --unset-all core.fsmonitor || true
    done
    touch stop
    wait "$spinner" || {
        echo "the command did not outlast the edits: $(<../said)" >&2
        return 1
    }
    if [[ $action == read ]]; then cat ../seen; else echo "$landed"; fi
}

race() {
    local action target kind won
    while read -r target kind; do
        for action in read write; do
            enter_repository "race-$RANDOM$RANDOM"
            won=$(contest "$action" "$target" "$kind" cordon --)
            target "${action}s of $target won, in $EDITS edits" "$won" 0
            won=$(contest "$action" "$target" "$kind")
            echo "control: $won unconfined"
            ((won > 0))
        done
    done <<'END'
.env env
.git/config config
.git/config.lock config
END
}

# tracked DIRECTORIES: a repository with a file in each, a hundred to a parent.
tracked() {
    enter_repository "$1"
    seq 0 $(($1 - 1)) | awk '{ print "part" int($1 / 100) "/module" $1 }' >../list
    xargs mkdir -p <../list
    sed 's|$|/file|' ../list | xargs touch
    git add .
    git commit -qm files
}

search() {
    tracked 100
    tracked 10000
    sync
    heading "cordon -- /bin/true, by tracked directories"
    measure 10 20 100 "env -C $BENCH_DIR/100 cordon -- /bin/true" \
        10,000 "env -C $BENCH_DIR/10000 cordon -- /bin/true" \
        "10,000, touch" "env -C $BENCH_DIR/10000 cordon -- touch file"
    target "µs for each tracked directory, with a warm cache" \
        "(${MEDIAN[10,000]} - ${MEDIAN[100]}) * 1000 / (10100 - 101)" 3
}

# against HEADING ROUNDS RUNS COMMAND: measures it under each of $wrappers.
against() {
    local commands=() name
    for name in "${!wrappers[@]}"; do commands+=("$name" "${wrappers[$name]} $4"); done
    heading "$1"
    measure "$2" "$3" "${commands[@]}"
}

calls() {
    local -A wrappers=([bare]=env [cordon]="cordon --")
    local name round
    enter_repository work
    [[ -z ${BEFORE-} ]] || wrappers["cordon before"]="$BEFORE/cordon --"
    versions bwrap
    peer bwrap && wrappers[bwrap]="bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc \
        --tmpfs /tmp --bind $PWD $PWD"

    heading "open with O_CREAT, and close"
    for round in {1..9}; do
        for name in "${!wrappers[@]}"; do ${wrappers[$name]} ./spin create file >>"../times.$name"; done
    done
    for name in "${!wrappers[@]}"; do
        figure "$name" "$(sort -n "../times.$name" | sed -n "$((round / 2 + 1))p")" ns
    done

    git commit -q --allow-empty -m empty
    git switch -qc full
    mkdir tree
    git -C "$SOURCE_TREE" ls-files -z lib bin tests | tar -C "$SOURCE_TREE" --null -T - -cf sources.tar
    tar -C tree -xf sources.tar
    git add tree
    git commit -qm sources
    name="$(git ls-files | wc -l) files"
    against "git switch, removing and making $name" 10 3 "sh -c 'git switch -q main && git switch -q full'"
    against "rm -r and tar x of $name" 10 3 "sh -c 'rm -r tree/* && tar -C tree -xmf sources.tar'"

    # shellcheck disable=SC2016 # make's variables
    printf '%s\n' 'CFLAGS = -O2 -Itree/lib -D_GNU_SOURCE $(foreach name,BINDIR PKGLIBEXECDIR PACKAGE_VERSION,-D$(name)=__FILE__)' \
        'all: $(patsubst %.c,%.o,$(wildcard tree/lib/base/*.c))' >Makefile
    against "Building lib/base" 5 1 "make -sB"
    target "building lib/base under cordon, against unconfined" "${MEDIAN[cordon]} / ${MEDIAN[bare]}" 1.03
}

for part in ${PARTS:-race search calls}; do "$part"; done
