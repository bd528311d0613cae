#!/usr/bin/env bats
# The suites of VMs and snapshots on Firecracker with this host's own KVM.
# bats file_tags=slow

load helpers/common

@test "the VM suite passes on Firecracker with hardware KVM" {
    needs firecracker
    grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]] ||
        skip "this host has no hardware KVM"
    CORDON_VMM=firecracker "$BATS_TEST_DIRNAME/run" fcboot.bats fcsnap.bats fcsnap-fork.bats
}
