#!/usr/bin/env bats
# configure's choice of programs, and what the build's lists must agree with.
# shellcheck disable=SC2016 # make and the confined shells expand these
# bats file_tags=slow

load helpers/common
load net/bed

# Makes $LEAN, a build of egressctl on a host that seems to have neither clang nor libbpf.
setup_file() {
    export LEAN=$BATS_FILE_TMPDIR/lean
    mkdir -p "$LEAN/absent/bpf"
    cd "$LEAN" || return
    echo '#error there is no libbpf' | tee absent/bpf/bpf.h >absent/bpf/libbpf.h
    printf '#!/bin/sh\ncase $* in *libbpf*) exit 1 ;; esac\nexec pkg-config "$@"\n' >absent/pkg-config
    chmod +x absent/pkg-config
    configure_lean --disable-all-programs --enable-egressctl --enable-ebpf=auto >summary
    env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL make -s -j2 >/dev/null
}

setup() {
    common_setup
}

teardown() {
    common_teardown
    bed_stop
}

configure_lean() {
    "$SOURCE_TREE/configure" --cache-file="$LEAN/cache" --disable-dependency-tracking CFLAGS=-O0 \
        CPPFLAGS="-I$LEAN/absent" PKG_CONFIG="$LEAN/absent/pkg-config" BPF_CLANG="$LEAN/absent/clang" "$@"
}

# Prints a variable of the Makefile, a word to a line.
words_of() {
    make -s --no-print-directory -C "$CORDON_BUILD" --eval "words: ; @printf '%s\n' \$($1)" words
}

@test "configure's summary says what is dropped and why, and that is not built" {
    run -0 cat "$LEAN/summary"
    said "egressctl        yes"
    said "ebpf             no, it needs libbpf 1.0, clang"
    said "llwrap           no, by --disable-all-programs"
    [[ -x $LEAN/egressctl && ! -e $LEAN/llwrap ]]
}

@test "a required program that lacks something is an error, and each one is named" {
    run -1 configure_lean --quiet --enable-all-programs
    said "ebpf needs libbpf 1.0, clang"
    said "wasiwrap needs Wasmtime 51"
    [[ ! -e Makefile ]]
}

@test "a quiet configure still says what it leaves out unasked" {
    run -0 configure_lean --quiet --disable-otelwrap
    said "leaving out ebpf, which needs libbpf"
    never_said "leaving out otelwrap,"
}

@test "without eBPF, egressctl checks and exports, and refuses what needs the kernel's help" {
    run -0 "$LEAN/egressctl" check --allow a.test a.test:443
    run -1 "$LEAN/egressctl" check --allow a.test b.test:443
    run -0 "$LEAN/egressctl" export --help
    run -0 "$LEAN/egressctl" profile --help
    for subcommand in attach detach status watch; do
        run -125 "$LEAN/egressctl" "$subcommand"
        said "$subcommand needs eBPF"
    done
}

@test "without eBPF, the gateway lets a command reach the allowed host alone" {
    needs curl ip openssl
    bed_start "$BATS_TEST_TMPDIR/bed"
    bed_environment
    on_host curl -fsS https://b.test/
    run -0 on_host "$LEAN/egressctl" run --allow a.test -- \
        sh -c 'curl -fsS https://a.test/ && ! curl -fsS https://b.test/'
}

@test "no two archives define the same name, of which the linker would take the first" {
    words_of ARCHIVES | (cd "$CORDON_BUILD" && xargs nm --extern-only --defined-only) |
        awk '$2 ~ /^[TDBR]$/ { print $3 }' | sort >names
    grep -qx text_add names
    run -0 uniq -d names
    [[ ! $output ]]
}

@test "the programs listed for AppArmor are those that write a uid_map" {
    { words_of bin_PROGRAMS && words_of pkglibexec_PROGRAMS; } | sort >built
    (cd "$CORDON_BUILD" && xargs grep -l uid_map) <built >writers
    words_of USERNS_NAMES | sort | comm -12 built - | diff writers -
}

@test "the archive of make dist holds every source, whatever was left out of the build" {
    make -s -C "$LEAN" distdir distdir="$WORK/dist" >/dev/null
    cd "$SOURCE_TREE"
    if [[ -e .git ]]; then
        git -c safe.directory='*' ls-files -- ':!.*'
    else
        find bin bpf lib man -type f
    fi >"$WORK/sources"
    grep -qx lib/tc/hook.c "$WORK/sources"
    cd "$WORK/dist"
    xargs ls <"$WORK/sources" >/dev/null
}
