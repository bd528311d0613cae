#!/usr/bin/env bats
# make install and make uninstall. tests/package/check-deb runs the first group on the package too.
# shellcheck disable=SC2016,SC2153 # the confined shells expand these; install_once sets $PREFIX

load helpers/common
load package/prefix
load net/bed

setup_file() {
    install_once
}

setup() {
    use_prefix
    local wasmtime
    wasmtime=$(sed -n 's/^WASMTIME_DIR = //p' "$CORDON_BUILD/Makefile")
    # All that the installation was made from is gone for the command.
    ALONE=("$SOURCE_TREE/tests/package/without" "$wasmtime" "$CORDON_BUILD" "$SOURCE_TREE" --)
}

teardown() {
    common_teardown
    bed_stop
}

built() {
    [[ -e $CORDON_BUILD/$1 ]] || skip "$1 was not built"
}

@test "installed: every program starts without the source and the build, and has a page" {
    run ! "${ALONE[@]}" test -e "$CORDON_BUILD/cordon"
    local program programs
    programs=$(installed_programs)
    [[ $programs == *llwrap* ]]
    for program in $programs; do
        [[ $(command -v "$program") == "$PREFIX/bin/$program" ]]
        run -0 "${ALONE[@]}" "$program" --version
        said "$program (cordon)"
        compgen -G "$PREFIX/share/man/man1/$program.1*"
    done
}

@test "installed: a process is confined, and its changes to a copy are applied" {
    built cordon-changes
    echo secret >"$OUTSIDE/key"
    local script='echo made >result; cat "$0" || echo refused'
    run -0 "${ALONE[@]}" sh -c "$script" "$OUTSIDE/key"
    said secret
    rm result
    run -0 "${ALONE[@]}" cordon --mode apply -- sh -c "$script" "$OUTSIDE/key"
    said refused
    [[ $(<result) == made ]]
}

@test "installed: the wrappers chain by hand, and cordon-sh is the shell of make and a sub-make" {
    run -0 "${ALONE[@]}" llwrap -p base scwrap echo one
    [[ $output == one ]]
    run -0 "${ALONE[@]}" scwrap llwrap -p base echo two
    [[ $output == two ]]
    printf 'all:\n\t@$(MAKE) inner\ninner:\n\t@cat %s || echo refused\n' "$OUTSIDE/key" >Makefile
    echo secret >"$OUTSIDE/key"
    run -0 make
    said secret
    run -0 "${ALONE[@]}" make SHELL=cordon-sh
    said refused
}

@test "installed: a held sandbox keeps its files from one joiner to the next" {
    built holdwrap
    background "${ALONE[@]}" cordon --hold "$OUTSIDE/socket" --ready-fd 9 9>"$OUTSIDE/ready"
    eventually test -s "$OUTSIDE/ready"
    "${ALONE[@]}" cordon --join "$OUTSIDE/socket" -- sh -c 'echo kept >/dev/shm/note'
    run -0 "${ALONE[@]}" cordon --join "$OUTSIDE/socket" -- cat /dev/shm/note
    [[ $output == kept ]]
}

@test "installed: cordon finds the helpers that explain and trace" {
    built cordon-trace
    echo secret >"$OUTSIDE/key"
    run -1 "${ALONE[@]}" cordon --explain "$OUTSIDE/key"
    said "$OUTSIDE/key"
    run -0 "${ALONE[@]}" cordon --trace -- sh -c 'cat "$0" 2>/dev/null; true' "$OUTSIDE/key"
    said "$OUTSIDE/key"
}

@test "installed: a run is recorded as a span" {
    built otelwrap
    "${ALONE[@]}" cordon --otel="$OUTSIDE/spans" -- true
    grep -q resourceSpans "$OUTSIDE/spans"
}

@test "installed: a WASI guest runs on the installed Wasmtime" {
    built wasiwrap
    needs wat2wasm
    wat2wasm -o answer.wasm - <<<'(module (func (export "answer") (result i32) i32.const 42))'
    run -0 "${ALONE[@]}" wasiwrap --invoke 'answer()' answer.wasm
    [[ $output == 42 ]]
}

@test "installed: the gate lets a command reach the allowed host alone" {
    built egressctl
    needs curl ip openssl
    bed_start "$BATS_TEST_TMPDIR/bed"
    bed_environment
    on_host curl -fsS https://b.test/
    run -0 on_host "${ALONE[@]}" cordon --allow a.test -- \
        sh -c 'curl -fsS https://a.test/ && ! curl -fsS https://b.test/'
}

# bats test_tags=slow
@test "installed: an image is made and snapshotted, and a clone hands its changes back" {
    built fcboot
    built rootfsmk
    needs busybox qemu-system-x86_64
    needs_kernel 6.12 cloud
    mkdir -p "$OUTSIDE/root/bin"
    cp "$(command -v busybox)" "$OUTSIDE/root/bin/sh"
    "${ALONE[@]}" rootfsmk -o "$OUTSIDE/root.ext4" "$OUTSIDE/root"
    "${ALONE[@]}" fcsnap create "$OUTSIDE/snap" --best-effort --vmm qemu --ram 128M \
        --rootfs "$OUTSIDE/root.ext4" --kernel "$KERNEL" -- \
        sh -c 'read -r release </proc/sys/kernel/osrelease; echo $release >/release'
    "${ALONE[@]}" fcboot --best-effort --vmm qemu --snapshot "$OUTSIDE/snap" --workspace . --mode apply -- \
        sh -c 'read -r release </release; echo $release >result'
    [[ $(<result) == 6.12.*cloud* ]]
}

@test "installed: the AppArmor profile names the programs that make user namespaces" {
    run -0 grep '^profile' "$PREFIX/share/cordon/apparmor/cordon"
    local bin=${PREFIX#/}/bin
    said "${bin//,/\\,}/nswrap"
    never_said /llwrap
}

@test "DESTDIR holds everything, no file names it, and uninstall takes back only what was installed" {
    local stage="$BATS_TEST_TMPDIR/staging area" prefix=$BATS_TEST_TMPDIR/never-made
    mkdir -p "$stage$prefix/share/cordon"
    echo mine >"$stage$prefix/share/cordon/notes"
    (umask 077 && in_build install DESTDIR="$stage" prefix="$prefix")
    [[ ! -e $prefix ]]
    run -1 grep -rlF "$stage" "$stage"
    run -0 find "$stage$prefix" -type f ! -perm -o=r
    [[ ! $output ]]
    run -0 "$stage$prefix/bin/cordon" -- echo staged
    [[ $output == staged ]]

    in_build uninstall DESTDIR="$stage" prefix="$prefix"
    run -0 find "$stage" ! -type d -o -name '*cordon*'
    [[ $output == "$stage$prefix/share/cordon"$'\n'"$stage$prefix/share/cordon/notes" ]]
}
