#!/usr/bin/env bats
# boxprobe through a real VM: QEMU, or Firecracker in the lab.
# lab: 6.12
# before-lab: vm/files

load helpers/common

@test "the VM tier holds on every probe" {
    vmm=${CORDON_LAB:+firecracker}
    needs fcboot "${vmm:-qemu-system-x86_64}"
    files=$("$BATS_TEST_DIRNAME/vm/files") || skip "no root image or kernel"
    common_setup
    run -0 boxprobe --format json -- cordon --vmm "${vmm:-qemu}" --rootfs "$files/root.ext4" \
        --kernel "$files/6.12" --ram 256M --best-effort=memory,pids --
    jq -e '.reached == 0 and .held >= 80' <<<"$output"
}
