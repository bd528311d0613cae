# The process tier: start-up against peers, and the cost to running work.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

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

workspace large 20 2000 100
workspace wide 200 200 1000
workspace flat 0 0 200000
workspace tree 20 150 100
workspace small 20 20 1
sync

echo "Start-up of /bin/true"
commands=(bare /bin/true "llwrap scwrap" "$CHAIN /bin/true" cordon "cordon -- /bin/true")
if cgwrap --memory 512M --cpus 1 --pids 256 true; then
    commands+=("cordon with limits" "cordon --memory 512M --cpus 1 --pids 256 -- /bin/true")
fi
peer bwrap && commands+=(bwrap "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc /bin/true")
peer landrun && commands+=(landrun "landrun --best-effort --rox /usr --ro /etc --rwx . /bin/true")
measure 20 50 "${commands[@]}"
if [[ -v "MEDIAN[bwrap]" ]]; then
    target "llwrap scwrap adds, against bwrap" "$(added "llwrap scwrap") / $(added bwrap)" 0.25
    target "cordon adds, against bwrap" "$(added cordon) / $(added bwrap)" 1
fi
[[ ! -v "MEDIAN[landrun]" ]] ||
    target "llwrap scwrap adds, against landrun" "$(added "llwrap scwrap") / $(added landrun)" 0.45
[[ ! -v "MEDIAN[cordon with limits]" ]] ||
    target "ms that limits add to cordon" "${MEDIAN[cordon with limits]} - ${MEDIAN[cordon]}" 2
if [[ -x /usr/bin/time ]]; then
    # shellcheck disable=SC2086 # several words
    target "MiB resident, llwrap scwrap" "$(/usr/bin/time -f %M $CHAIN /bin/true 2>&1) / 1024" 2
fi

if peer srt; then
    measure 3 5 srt "srt /bin/true" "cordon, beside srt" "cordon -- /bin/true"
    target "cordon, against srt" "${MEDIAN[cordon, beside srt]} / ${MEDIAN[srt]}" 0.025
fi

printf '\nThe size of the workspace\n'
commands=()
for shape in small large wide flat; do
    commands+=("$shape" "env -C $BENCH_DIR/$shape cordon -- /bin/true")
done
measure 20 50 "${commands[@]}"
target "200,000 files below 20 directories, against 20 files" "${MEDIAN[large]} / ${MEDIAN[small]}" 1.05
target "200,000 files below 200 directories" "${MEDIAN[wide]} / ${MEDIAN[small]}" 1.05
target "200,000 files in the workspace itself" "${MEDIAN[flat]} / ${MEDIAN[small]}" 1.05

printf '\nRunning work\n'
cd "$BENCH_DIR/tree"
search="grep -rl absent ."
measure 10 5 grep "sh -c '! $search'" "grep, confined" "$CHAIN sh -c '! $search'"
target "grep -r over 15,000 files" "${MEDIAN[grep, confined]} / ${MEDIAN[grep]}" 1.15

mkdir "$BENCH_DIR/build"
cd "$BENCH_DIR/build"
cp -r "$SOURCE_TREE/lib/base" .
# shellcheck disable=SC2016 # make's variables
printf '%s\n' 'CFLAGS = -O2 -I. -D_GNU_SOURCE $(foreach name,BINDIR PKGLIBEXECDIR PACKAGE_VERSION,-D$(name)=__FILE__)' \
    'all: $(patsubst %.c,%.o,$(wildcard base/*.c))' >Makefile
measure 10 1 "C build" "make -sB" "C build, confined" "$CHAIN make -sB"
target "building lib/base" "${MEDIAN[C build, confined]} / ${MEDIAN[C build]}" 1.03
