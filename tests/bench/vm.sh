# fcboot against bare Firecracker, and its workspace against tar. See tests/bench/vm.md.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=common.bash
. "$here/common.bash"

files=$("$here/../vm/files")
stock=$files/stock
small=${CORDON_BENCH_KERNEL:-${XDG_CONFIG_HOME:-$HOME/.config}/cordon/small-kernel}
[[ -f $small ]] || small=
vmm=firecracker
grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]] && command -v firecracker >/dev/null || vmm=qemu
cd "$BENCH_DIR"

# The lab's clock also runs while it waits for the host's files.
if [[ ${CORDON_LAB-} ]]; then
    mkdir bin
    cp "$CORDON_BUILD"/{fcboot,fcinit,nswrap,llwrap,scwrap,cordon-changes} "$(command -v firecracker)" bin/
    cp -rL "$stock" stock
    [[ -z $small ]] || cp "$small" small
    PATH=$PWD/bin:$PATH stock=$PWD/stock small=${small:+$PWD/small}
fi
any_kernel="fcboot --best-effort --vmm $vmm --ram 256M --rootfs $files/root.ext4"
vm="$any_kernel --kernel ${small:-$stock}"

own_work() {
    local image size cpu_ms peak_kb
    cp --sparse=always "$files/root.ext4" padded.ext4
    truncate -s 100G padded.ext4
    heading "fcboot's own work"
    for image in "$files/root.ext4" padded.ext4; do
        size=$(du -h --apparent-size "$image" | cut -f1)
        # shellcheck disable=SC2086 # the words of a command
        read -r cpu_ms peak_kb < <(python3 "$here/../vm/own_work.py" 7 $vm --rootfs "$image")
        figure "CPU time, image of $size" "$cpu_ms" ms
        figure "peak memory, image of $size" "$peak_kb" KiB
        target "fcboot's CPU time in ms, image of $size" "$cpu_ms" 3
        target "fcboot's peak memory in MiB, image of $size" "$peak_kb / 1024" 2
    done
}

# describe_bare NAME VMLINUX ARGUMENTS: a machine with no device, whose init only resets it.
describe_bare() {
    jq -n --arg kernel "$2" --arg line "$3" '{
        "boot-source": {kernel_image_path: $kernel, initrd_path: "bare.cpio", boot_args: $line},
        "machine-config": {vcpu_count: 1, mem_size_mib: 256}, drives: []}' >"$1.json"
}

boot() {
    local line contenders bare='firecracker --no-api --level Error --config-file'
    # fcboot's own arguments end with this variable, and Firecracker's follow.
    line=$($vm -- cat /proc/cmdline)
    line=${line% FCINIT=*}
    cc -O2 -static -s -o init -x c - <<<'#include <sys/reboot.h>
        int main(void) { return reboot(RB_AUTOBOOT); }'
    echo init | cpio --quiet -o -H newc >bare.cpio
    describe_bare stock "$stock/vmlinux" "$line"
    contenders=("stock kernel, bare" "$bare stock.json"
        "stock kernel, fcboot" "$any_kernel --kernel $stock -- true")
    if [[ $small ]]; then
        describe_bare small "$small" "$line"
        contenders+=("small kernel, bare" "$bare small.json" "small kernel, fcboot" "$vm -- true")
    fi
    heading "Boot$label"
    measure "$rounds" "$runs" "${contenders[@]}"
    [[ $small ]] || return 0
    target "fcboot -- true / bare Firecracker, small kernel$label" \
        "${MEDIAN[small kernel, fcboot]} / ${MEDIAN[small kernel, bare]}" 1.15
    target "fcboot -- true, small / stock kernel$label" \
        "${MEDIAN[small kernel, fcboot]} / ${MEDIAN[stock kernel, fcboot]}" 0.4
}

# tar is told which files changed; fcboot has to find them, and checks them before it applies them.
workspace() {
    python3 -c 'import os
for n in range(10000):
    os.makedirs(f"tree/{n % 100}", exist_ok=True)
    with open(f"tree/{n % 100}/{n // 100}", "w") as file:
        file.write("line\n" * (n % 1000))'
    # shellcheck disable=SC2016 # for the guest's shell
    local change='for file in */7; do echo more >>$file; done'
    cat >by-tar <<END
tar -C tree -c . | $vm -- sh -c 'mkdir /w && cd /w && tar -x && $change && tar -c */7' | tar -C tree -x
END
    heading "A workspace$label"
    measure "$rounds" "$runs" boot "$vm -- sh -c :" tar "bash -o pipefail by-tar" \
        workspace "$vm --workspace tree --mode apply -- sh -c '$change'"
    target "workspace / tar, less the boot$label" \
        "(${MEDIAN[workspace]} - ${MEDIAN[boot]}) / (${MEDIAN[tar]} - ${MEDIAN[boot]})" 1
}

[[ $small || ${CORDON_LAB-} ]] || echo "skipped: the small kernel is not installed: ./bootstrap kernel"
if [[ ${CORDON_LAB-} ]]; then
    rounds=1 runs=3 label=' (emulated)'
    boot
    runs=1
    workspace
elif [[ $vmm == firecracker ]]; then
    rounds=3 runs=20 label=''
    own_work
    boot
    workspace
else
    own_work
    if peer firecracker; then
        CORDON_BENCH_KERNEL=$small "$here/../lab/run" --clock instructions --timeout 3000 -- \
            env TMPDIR=/dev/shm bash "$here/vm.sh"
    else
        rounds=1 runs=3 label=' (emulated, QEMU)'
        workspace
    fi
fi
