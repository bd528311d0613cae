#!/usr/bin/env bats
# boxprobe through a real VM: QEMU, or Firecracker in the lab.
# lab: 6.12
# before-lab: vm/files
# bats file_tags=slow,kernel

load helpers/common

@test "the VM tier holds on every probe" {
    needs_guest
    common_setup
    run -0 boxprobe --format json -- cordon --vmm "$VMM" --rootfs "$FILES/root.ext4" \
        --kernel "$FILES/6.12" --ram 256M --best-effort=memory,pids --
    jq -e '.reached == 0 and .held >= 80' <<<"$output"
}
