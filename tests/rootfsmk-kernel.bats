#!/usr/bin/env bats
# rootfsmk --kernel on Debian's own kernels. The tests of fcboot boot the results.
# bats file_tags=slow

load helpers/common

setup() {
    [[ $(uname -m) == x86_64 ]] || skip "this host is not x86-64"
    PATH=$PATH:/usr/sbin:/sbin
    common_setup
    needs rootfsmk fcinit cpio dpkg-deb modinfo
}

package() {
    needs_kernel "$@"
    DEB=$KERNEL
}

# Unpacks one package for all the tests that want a bare kernel.
installed() {
    package 6.12 cloud
    [[ -d $BATS_FILE_TMPDIR/root ]] || dpkg-deb -x "$DEB" "$BATS_FILE_TMPDIR/root"
    VMLINUZ=$(echo "$BATS_FILE_TMPDIR"/root/boot/vmlinuz-*)
    MODULES=$(echo "$BATS_FILE_TMPDIR"/root/lib/modules/*)
}

# converts SERIES FLAVOUR MODULE...: the result has these, each after all that it depends on.
converts() {
    local loaded=' ' file name
    package "$1" "$2"
    rootfsmk --kernel "$DEB" -o k
    [[ $(head -c 4 k/vmlinux) == $'\x7fELF' ]]
    grep -aq "Linux version $1\." k/vmlinux
    cpio -itv <k/initrd | grep -E '^c.* 5, +1 .* dev/console$'
    cpio -id init 'modules/*' <k/initrd
    cmp init "$CORDON_BUILD/fcinit"
    for file in modules/*; do
        for name in $(modinfo -F depends "$file" | tr , ' '); do
            [[ $loaded == *" $name "* ]]
        done
        loaded+="$(modinfo -F name "$file") "
    done
    for name in virtio_mmio virtio_blk virtio_net vmw_vsock_virtio_transport overlay "${@:3}"; do
        [[ $loaded == *" $name "* ]]
    done
}

@test "Debian's 6.1 cloud kernel, in LZ4, gets its modules in order" {
    converts 6.1 cloud virtio_pci virtio_console
}

@test "Debian's 6.12 cloud kernel, in zstd with xz modules, gets its modules in order" {
    converts 6.12 cloud
}

@test "Debian's generic 6.1 gets ext4 too" {
    converts 6.1 generic crc32c_generic ext4 virtio_pci virtio_console
}

@test "Debian's generic 6.12 gets ext4 too" {
    converts 6.12 generic crc32c_generic ext4
}

@test "a bare vmlinuz or vmlinux with its modules gives what the package gives" {
    installed
    rootfsmk --kernel "$DEB" -o package
    rootfsmk --kernel "$VMLINUZ" --modules "$MODULES" -o bare
    diff -r package bare
    rootfsmk --kernel package/vmlinux --modules "$MODULES" -o bare/
    diff -r package bare
    [[ $(echo *) == 'bare package' ]]
}

@test "a bare vmlinuz finds its modules in /lib/modules, or says where it looked" {
    installed
    needs_user_namespaces
    mkdir -p lib/modules
    # shellcheck disable=SC2016
    with() { unshare -Urm sh -ec 'mount -t overlay -o "lowerdir=$0:/lib" overlay /lib; "$@"' "$@"; }
    with "${MODULES%/modules/*}" rootfsmk --kernel "$VMLINUZ" -o k
    cpio -it <k/initrd | grep overlay.ko

    # The host may have this very kernel's modules.
    # shellcheck disable=SC2016
    without() { unshare -Urm sh -ec '[ ! -d /lib/modules ] || mount -t tmpfs none /lib/modules; "$@"' - "$@"; }
    run -125 without rootfsmk --kernel "$VMLINUZ" -o other
    said "its modules are not in /lib/modules/${MODULES##*/}"
    without rootfsmk --kernel k/vmlinux -o other
    run -0 cpio -it <other/initrd
    never_said .ko
}

@test "modules that are incomplete, or another kernel's, are refused" {
    installed
    cp -rl "$MODULES" modules
    find modules -name 'vsock.ko*' -delete
    run -125 rootfsmk --kernel "$VMLINUZ" --modules modules -o k
    said 'needs vsock, which is missing'
    find modules -name 'virtio_blk.ko*' -delete
    run -125 rootfsmk --kernel "$VMLINUZ" --modules modules -o k
    said 'the kernel has no virtio_blk'

    rootfsmk --kernel "$VMLINUZ" --modules "$MODULES" -o k
    sed 's/Linux version 6/Linux version 5/' k/vmlinux >other
    run -125 rootfsmk --kernel other --modules "$MODULES" -o k
    said 'was not built for Linux 5.12'
}

@test "what is no whole kernel is refused, and so is a directory that holds other things" {
    installed
    run -125 rootfsmk --kernel /bin/sh -o k
    said 'not a Linux kernel'
    run -125 rootfsmk --kernel <(head -c 1M "$VMLINUZ") -o k
    said truncated
    run -125 rootfsmk --kernel <(head -c 1M "$DEB") -o k
    said truncated
    run -125 rootfsmk --kernel "$VMLINUZ" --modules "$MODULES" --init /bin/sh -o k
    said 'not a static program'
    run -125 rootfsmk --kernel "$VMLINUZ" --harden -o k
    said 'no options for an image'
    [[ -z $(ls -A) ]]

    mkdir k && touch k/mine
    run -125 rootfsmk --kernel "$VMLINUZ" --modules "$MODULES" -o k
    said 'it holds mine'
}
