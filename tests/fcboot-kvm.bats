#!/usr/bin/env bats
# fcboot.bats and fcsnap.bats on Firecracker with this host's own KVM.

load helpers/common

@test "the VM suite passes on Firecracker with hardware KVM" {
    needs firecracker
    grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]] ||
        skip "this host has no hardware KVM; the lab runs the suite"
    CORDON_VMM=firecracker bats --tap --print-output-on-failure "$BATS_TEST_DIRNAME"/{fcboot,fcsnap}.bats
}
