#!/usr/bin/env bats
# rootfsmk --kernel on Debian's kernel for arm64, on any host. The suite arm boots the result.
# bats file_tags=slow

load helpers/common

setup() {
    PATH=$PATH:/usr/sbin:/sbin
    common_setup
    needs rootfsmk fcinit cpio dpkg-deb
    needs_kernel 6.1 cloud arm64
    IMAGE=$BATS_FILE_TMPDIR/Image
    [[ -e $IMAGE ]] || dpkg-deb --fsys-tarfile "$KERNEL" | tar -xO --occurrence --wildcards './boot/vmlinuz-*' >"$IMAGE"
    init_for '\xb7' >arm-init
}

# Prints fcinit with this byte as the machine in its ELF header.
init_for() {
    head -c 18 "$CORDON_BUILD/fcinit"
    printf %b "$1"
    tail -c +20 "$CORDON_BUILD/fcinit"
}

# Prints a number as four bytes, the lowest first.
word() {
    printf %b "$(printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) $(($1 >> 24)))"
}

@test "a package for arm64 gives its Image, and the modules for virtio" {
    rootfsmk --kernel "$KERNEL" --init arm-init -o k
    cmp "$IMAGE" k/vmlinux
    run -0 cpio -it <k/initrd
    said virtio_mmio.ko
    said virtio_blk.ko
    said vmw_vsock_virtio_transport.ko
}

@test "an Image is taken bare, in gzip, or in EFI's zboot" {
    mkdir none
    gzip -1 <"$IMAGE" >gzipped
    { printf 'MZ\0\0zimg' && word 16 && word "$(stat -c %s gzipped)" && cat gzipped && echo more; } >zboot
    for form in "$IMAGE" gzipped zboot; do
        rootfsmk --kernel "$form" --modules none --init arm-init -o k
        cmp "$IMAGE" k/vmlinux
    done
    run -125 rootfsmk --kernel <(head -c 1M zboot) --init arm-init -o k
    said "the kernel is truncated"
}

@test "a part of an Image, an ELF file for aarch64, and an init for another architecture are refused" {
    run -125 rootfsmk --kernel <(head -c 10M "$IMAGE") --init arm-init -o k
    said "the kernel is truncated"
    run -125 rootfsmk --kernel arm-init --init arm-init -o k
    said "a VM boots the Image"
    init_for '\x3e' >x86-init
    run -125 rootfsmk --kernel "$IMAGE" --init x86-init -o k
    said "is for another architecture than its init"
    [[ ! -e k ]]
}
