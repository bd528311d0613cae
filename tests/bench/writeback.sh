# Writing back many files, and joining a held copy of many. BEFORE names another build's directory.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

export HOME=$BENCH_DIR/home
unset XDG_CACHE_HOME XDG_STATE_HOME
mkdir "$HOME"
declare -A builds=([cordon]=cordon)
[[ -z ${BEFORE-} ]] || builds["cordon before"]=$BEFORE/cordon

# fill COUNT: a line in each of so many files, a hundred to a directory.
cat >"$BENCH_DIR/fill" <<'END'
#!/usr/bin/python3
import os, sys
for number in range(int(sys.argv[1])):
    if number % 100 == 0:
        os.makedirs(f"tree/{number // 100}", exist_ok=True)
    with open(f"tree/{number // 100}/{number}", "a") as file:
        file.write("line\n")
END
chmod +x "$BENCH_DIR/fill"

# after_command CORDON SHELL-LINE: prints the milliseconds from the end of the line to that of the run.
after_command() {
    local ended
    ended=$("$1" --rox "$BENCH_DIR/fill" --mode apply -c "$2 && date +%s%N")
    echo $((($(date +%s%N) - ended) / 1000000))
}

declare -A took
for count in 20000 200000; do
    heading "Writing back $count files"
    for round in 1 2 3; do
        for name in "${!builds[@]}"; do
            cd "$(mktemp -d "$BENCH_DIR/work.XXXXXX")"
            for kind in made changed removed; do
                line="$BENCH_DIR/fill $count"
                [[ $kind != removed ]] || line="rm -r tree"
                sync
                after_command "${builds[$name]}" "$line" >>"../$count $kind $name"
            done
        done
    done
    for kind in made changed removed; do
        for name in "${!builds[@]}"; do
            took["$count $kind $name"]=$(sort -n "$BENCH_DIR/$count $kind $name" | sed -n "$((round / 2 + 1))p")
            figure "$kind, $name" "${took["$count $kind $name"]}" ms
        done
        [[ -z ${BEFORE-} ]] || target "$count files $kind, against the build before" \
            "${took["$count $kind cordon"]} / ${took["$count $kind cordon before"]}" 1
    done
done
target "ten times the files, against ten times the time" \
    "${took["200000 changed cordon"]} / ${took["20000 changed cordon"]} / 10" 1.2

heading "A join to a held copy of 200,000 unchanged files"
"$BENCH_DIR/fill" 200000
commands=()
for name in "${!builds[@]}"; do
    socket=$BENCH_DIR/${name// /-}.socket
    "${builds[$name]}" --mode apply --hold "$socket" &
    "${builds[$name]}" --join "$socket" --wait=10m -- true
    commands+=("$name" "${builds[$name]} --join $socket -- /bin/true"
        "$name, one file written" "${builds[$name]} --join $socket -- touch ${name// /-}")
done
measure 2 3 "${commands[@]}"
for name in "${!builds[@]}"; do "${builds[$name]}" --join "$BENCH_DIR/${name// /-}.socket" --stop; done
wait
[[ -z ${BEFORE-} ]] || target "a join to 200,000 unchanged files, against the build before" \
    "${MEDIAN[cordon]} / ${MEDIAN[cordon before]}" 0.1
