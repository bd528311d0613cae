#!/usr/bin/env bash
# What --trace and --learn cost, beside strace watching the same calls; and what --explain takes.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

mkdir "$BENCH_DIR/work"
cd "$BENCH_DIR/work"
cp -r "$SOURCE_TREE/lib" .
cat >build <<'END'
for file in lib/base/{path,text,strlist,units,error}.c; do cc -D_GNU_SOURCE -Ilib -c "$file" -o out.o; done
END

versions strace
has_strace=true
peer strace || has_strace=false

# compare TITLE ROUNDS RUNS COMMAND
compare() {
    local commands=(cordon "cordon $4" 'cordon --trace' "cordon --trace $4"
        'cordon --learn' "cordon --learn $BENCH_DIR/p.ini $4")
    ! $has_strace ||
        commands+=('cordon under strace' "strace -f --seccomp-bpf -e trace=%file,connect,bind -o /dev/null cordon $4")
    heading "$1"
    measure "$2" "$3" "${commands[@]}"
}

compare 'Start-up' 3 10 true
compare 'Compiling five C files' 2 2 'bash build'
compare 'Opening every file of lib/ ten times' 2 2 'grep -rc include lib lib lib lib lib lib lib lib lib lib'
compare '200,000 reads and writes' 2 2 'dd if=/dev/zero of=/dev/null bs=1 count=100000 status=none'
heading 'Asking'
measure 3 10 'cordon --explain' 'cordon --explain /usr' 'cordon --summary' 'cordon --summary'
