# The process tier: start-up against peers, and the cost to running work.
# PARTS picks among start, size and work.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

LAB=(env PATH="$PATH" HOME="$HOME" XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" "$SOURCE_TREE/tests/lab/run")
export HOME=$BENCH_DIR/home
unset XDG_CACHE_HOME XDG_CONFIG_HOME
mkdir "$HOME"
printf '[user]\nname = Bench\nemail = bench@cordon.test\n' >~/.gitconfig
CHAIN="llwrap -p base -p workspace scwrap"

# workspace NAME TOP-LEVEL DIRECTORIES FILES: a git repository with a .env, that many directories
# below that many top-level ones, and that many files in each. With no directories it is flat.
workspace() {
    git init -q "$BENCH_DIR/$1"
    cd "$BENCH_DIR/$1"
    awk -v top="$2" -v directories="$3" -v files="$4" 'BEGIN {
        for (d = 0; d < directories || d == 0; d++) {
            path = directories ? sprintf("part%d/module%d", d % top, d) : "."
            system("mkdir -p " path)
            for (f = 0; f < files; f++) { print "text" >(path "/" f); close(path "/" f) }
        } }'
    git add .
    echo TOKEN=secret >.env
}

# added NAME: the awk expression for what a command adds to /bin/true.
added() {
    echo "(${MEDIAN[$1]} - ${MEDIAN[bare]})"
}

# bundle RUNTIME [OPTION]: its own default specification, with a root that holds the host's /usr.
bundle() {
    local directory=$BENCH_DIR/$1 name
    mkdir -p "$directory/rootfs/usr"
    for name in bin lib lib64; do ln -s "usr/$name" "$directory/rootfs/$name"; done
    env -C "$directory" "$1" spec "${@:2}"
    jq '.process += {terminal: false, args: ["/bin/true"]}
        | .mounts += [{destination: "/usr", type: "bind", source: "/usr", options: ["rbind", "ro"]}]' \
        "$directory/config.json" >"$directory/new.json"
    mv "$directory/new.json" "$directory/config.json"
}

# enter NAME COMMAND: adds it to $commands, if it runs here.
enter() {
    # shellcheck disable=SC2086 # several words
    if works "$1" $2; then commands+=("$1" "$2"); fi
}

# The container runtimes make no cgroup and get no network, as `cordon` does not.
ROOTLESS=()
((EUID == 0)) || ROOTLESS=(--rootless)

enter_crun() {
    bundle crun "${ROOTLESS[@]}"
    enter crun "crun --root $BENCH_DIR/crun/state --cgroup-manager=disabled run --bundle $BENCH_DIR/crun bench$$"
}

enter_runsc() {
    bundle runsc
    enter "gVisor (runsc)" "runsc ${ROOTLESS[*]} --root $BENCH_DIR/runsc/state --ignore-cgroups --network=none run --bundle $BENCH_DIR/runsc bench$$"
}

# crun refuses a host with cgroups v1 and v2 side by side. The lab has only v2.
emulated() {
    cd "$BENCH_DIR/small"
    heading "Start-up in the lab (emulated)"
    commands=(bare /bin/true cordon "cordon -- /bin/true")
    enter_crun
    measure 3 5 "${commands[@]}"
}

start() {
    cd "$BENCH_DIR/small"
    versions bwrap landrun crun runsc srt
    heading "Start-up of /bin/true"
    commands=(bare /bin/true "llwrap scwrap" "$CHAIN /bin/true" cordon "cordon -- /bin/true")
    enter "cordon with limits" "cordon --memory 512M --pids 256 -- /bin/true"
    enter "cordon with an allowed host" "cordon --allow a.test --upstream-proxy none -- /bin/true"
    peer bwrap && enter bwrap "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc /bin/true"
    peer landrun && enter landrun "landrun --best-effort --rox /usr --ro /etc --rwx . /bin/true"
    measure 20 50 "${commands[@]}"
    commands=()
    peer crun && enter_crun
    peer runsc && enter_runsc
    peer srt && enter srt "srt /bin/true"
    ((${#commands[@]} == 0)) || measure 5 5 "${commands[@]}"

    if [[ -v "MEDIAN[bwrap]" ]]; then
        target "llwrap scwrap adds, against bwrap" "$(added "llwrap scwrap") / $(added bwrap)" 0.25
        target "cordon adds, against bwrap" "$(added cordon) / $(added bwrap)" 0.85
        [[ ! -v "MEDIAN[cordon with limits]" ]] ||
            target "cordon with limits adds, against bwrap" "$(added "cordon with limits") / $(added bwrap)" 1
        [[ ! -v "MEDIAN[cordon with an allowed host]" ]] ||
            target "cordon with an allowed host adds, against bwrap" \
                "$(added "cordon with an allowed host") / $(added bwrap)" 1.05
    fi
    [[ ! -v "MEDIAN[landrun]" ]] ||
        target "llwrap scwrap adds, against landrun" "$(added "llwrap scwrap") / $(added landrun)" 0.45
    [[ ! -v "MEDIAN[srt]" ]] || target "cordon, against srt" "${MEDIAN[cordon]} / ${MEDIAN[srt]}" 0.025
    if [[ -x /usr/bin/time ]]; then
        # shellcheck disable=SC2086 # several words
        target "MiB resident, llwrap scwrap" "$(/usr/bin/time -f %M $CHAIN /bin/true 2>&1) / 1024" 2
    fi
    if [[ -d $BENCH_DIR/crun && ! -v "MEDIAN[crun]" ]]; then
        (cd "$SOURCE_TREE" && "${LAB[@]}" -- env PARTS=emulated bash tests/bench/process.sh) ||
            echo "skipped: crun in the lab, which failed"
    fi
}

size() {
    workspace large 20 2000 100
    workspace wide 200 200 1000
    workspace flat 0 0 200000
    sync
    heading "cordon -- /bin/true, by workspace"
    commands=()
    for shape in small large wide flat; do
        commands+=("$shape" "env -C $BENCH_DIR/$shape cordon -- /bin/true")
    done
    measure 20 50 "${commands[@]}"
    target "200,000 files below 20 directories, against 20 files" "${MEDIAN[large]} / ${MEDIAN[small]}" 1.05
    target "200,000 files below 200 directories, against 20 files" "${MEDIAN[wide]} / ${MEDIAN[small]}" 1.05
    target "200,000 files in the workspace itself, against 20 files" "${MEDIAN[flat]} / ${MEDIAN[small]}" 1.05
}

work() {
    workspace tree 20 150 100
    sync
    heading "Running work"
    search="grep -rl absent ."
    measure 10 5 grep "sh -c '! $search'" "grep, llwrap scwrap" "$CHAIN sh -c '! $search'" \
        "grep, cordon" "cordon -- sh -c '! $search'"
    target "grep -r over 15,000 files under llwrap scwrap, against unconfined" \
        "${MEDIAN[grep, llwrap scwrap]} / ${MEDIAN[grep]}" 1.15
    target "grep -r over 15,000 files under cordon, against unconfined" \
        "${MEDIAN[grep, cordon]} / ${MEDIAN[grep]}" 1.12

    mkdir "$BENCH_DIR/build"
    cd "$BENCH_DIR/build"
    cp -r "$SOURCE_TREE/lib/base" .
    # shellcheck disable=SC2016 # make's variables
    printf '%s\n' 'CFLAGS = -O2 -I. -D_GNU_SOURCE $(foreach name,BINDIR PKGLIBEXECDIR PACKAGE_VERSION,-D$(name)=__FILE__)' \
        'all: $(patsubst %.c,%.o,$(wildcard base/*.c))' >Makefile
    measure 10 1 "C build" "make -sB" "C build, confined" "$CHAIN make -sB"
    target "building lib/base, against unconfined" "${MEDIAN[C build, confined]} / ${MEDIAN[C build]}" 1.03
}

[[ ${PARTS:-} == emulated ]] || use_copies
workspace small 20 20 1
for part in ${PARTS:-start size work}; do "$part"; done
