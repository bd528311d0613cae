# shellcheck shell=bash
heading "Three tiers: lint, fetch, then build and test"

example=$TOUR/../three-tiers
for program in egressctl fcboot busybox tcc dpkg; do
    command -v $program >/dev/null || skip "it needs $program."
done
[[ -d $TOUR/../../tests/net ]] || skip "it needs the source tree, for a stand-in registry."
why=$(cordon true 2>&1) || skip "$why"
unshare --user --map-root-user --net true 2>/dev/null ||
    skip "the stand-in registry needs unprivileged user namespaces."
kernel=$(guest_kernel) || skip "$NO_KERNEL"

# shellcheck source=../wasi/tools.sh
. "$TOUR/../wasi/tools.sh"
export LINTER=$PWD/lint.wasm REGISTRY=a.test
if ! command -v wasiwrap >/dev/null ||
    ! wasi_cc -o lint.wasm "$TOUR"/../wasi/{lint,rules}.c 2>/dev/null; then
    LINTER=$PWD/lint
    cc -w -o lint "$TOUR"/../wasi/{lint,rules}.c
fi

# shellcheck source=../../tests/net/bed.bash
. "$TOUR/../../tests/net/bed.bash"
trap bed_stop EXIT
bed_start "$PWD/bed"
mkdir bed/www/a.test
echo '#define GREETING "hello"' >bed/www/a.test/greeting.h

"$example/small-root" root.ext4
printf '%s\n' '[vm]' "rootfs = $PWD/root.ext4" "kernel = $kernel" 'vmm = auto' 'ram = 256M' >vm.ini
vm="-p ../vm.ini"
cgwrap --memory 1G --pids 256 true 2>/dev/null || vm+=" --best-effort=memory,pids"

cp -r "$example/project" .
cd project || exit
echo PASSWORD=hunter2 >.env
bed_environment
build.sh() {
    on_host "$example/build.sh" "$@"
}

say "This is examples/three-tiers/build.sh:"
sed '1,/^$/d; s/^./    &/' "$example/build.sh"
say "The project is nosy. a.test and b.test are stand-ins, with no link to your network."
show "build.sh $vm"
say "The program that the VM built is here now."
show "ls"
