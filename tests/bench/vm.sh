# fcboot against bare Firecracker, and its workspace against tar. See tests/bench/vm.md.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=common.bash
. "$here/common.bash"

files=$("$here/../vm/files")
kernel=${CORDON_BENCH_KERNEL:-$files/6.12}
vmm=firecracker
grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]] && command -v firecracker >/dev/null || vmm=qemu
vm="fcboot --best-effort --vmm $vmm --kernel $kernel --ram 256M --rootfs $files/root.ext4"
cd "$BENCH_DIR"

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

# The same kernel and arguments, with no device and an init that only resets the machine.
boot() {
    local line='reboot=k console=ttyS0 quiet panic=-1 audit=0 cryptomgr.notests'
    line+=' swiotlb=noforce i8042.noaux i8042.nomux i8042.dumbkbd'
    cc -O2 -static -s -o init -x c - <<<'#include <sys/reboot.h>
        int main(void) { return reboot(RB_AUTOBOOT); }'
    echo init | cpio --quiet -o -H newc >bare.cpio
    jq -n --arg kernel "$([[ -d $kernel ]] && echo "$kernel/vmlinux" || echo "$kernel")" \
        --arg line "$line" '{
        "boot-source": {kernel_image_path: $kernel, initrd_path: "bare.cpio", boot_args: $line},
        "machine-config": {vcpu_count: 1, mem_size_mib: 256}, drives: []}' >bare.json
    heading "Boot$label"
    measure 2 "$runs" bare "firecracker --no-api --level Error --config-file bare.json" \
        fcboot "$vm -- true"
    target "fcboot -- true / bare Firecracker$label" "${MEDIAN[fcboot]} / ${MEDIAN[bare]}" 1.10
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

if [[ ${CORDON_LAB-} ]]; then
    rounds=1 runs=3 label=' (emulated)'
    boot
    workspace
elif [[ $vmm == firecracker ]]; then
    rounds=3 runs=20 label=''
    own_work
    boot
    workspace
else
    own_work
    if peer firecracker; then
        "$here/../lab/run" --timeout 3000 -- bash "$here/vm.sh"
    else
        rounds=1 runs=3 label=' (emulated, QEMU)'
        workspace
    fi
fi
