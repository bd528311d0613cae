#!/usr/bin/env bats
# build-aux/make-kernel, on a stand-in for Linux's source. The VM suites boot the real kernel when
# CORDON_GUEST_KERNEL names it.

load helpers/common

setup() {
    common_setup
    [[ $(uname -m) == x86_64 ]] || skip "this host is not x86-64"
    INSTALLED=$HOME/.config/cordon/small-kernel
    make_source cat
}

# make_source FILTER: an archive whose Kconfig passes the wanted options through that command, and
# whose kernel is an ELF file that holds its configuration.
make_source() {
    mkdir -p linux
    sed 's/^    /\t/' >linux/Makefile <<END
allnoconfig:
    mkdir -p \$(O)
    $1 \$(KCONFIG_ALLCONFIG) >\$(KCONFIG_CONFIG)
    echo '# CONFIG_MITIGATION_NEW is not set' >>\$(KCONFIG_CONFIG)
olddefconfig:
    grep -q MITIGATION_NEW \$(KCONFIG_CONFIG) || echo CONFIG_MITIGATION_NEW=y >>\$(KCONFIG_CONFIG)
vmlinux:
    objcopy --add-section .config=\$(O)/.config /bin/true \$(O)/vmlinux
END
    tar -cf linux.tar linux
}

make_kernel() {
    "$SOURCE_TREE/build-aux/make-kernel" build linux.tar
}

default_kernel() {
    cordon --doctor | grep 'guest kernel'
}

@test "the built kernel has the named options and every mitigation, and becomes the default" {
    needs fcboot
    [[ $(default_kernel) != *small-kernel* ]]
    run -0 make_kernel
    grep -qa CONFIG_VMGENID=y "$INSTALLED"
    grep -qa CONFIG_MITIGATION_NEW=y "$INSTALLED"
    [[ $(default_kernel) == *"$INSTALLED" ]]
}

@test "the user's own kernel is left alone, and stays the default" {
    needs fcboot
    mkdir -p ~/.config/cordon
    echo mine >~/.config/cordon/kernel
    run -0 make_kernel
    said "stays the default"
    [[ -s $INSTALLED && $(<~/.config/cordon/kernel) == mine && $(default_kernel) == */cordon/kernel ]]
}

@test "a source is unpacked once, and one that drops an option replaces no kernel" {
    run -0 make_kernel
    said unpacking
    run -0 make_kernel
    never_said unpacking
    cp "$INSTALLED" before
    make_source 'grep -v VMGENID'
    run -1 make_kernel
    said "does not take CONFIG_VMGENID=y"
    cmp before "$INSTALLED"
}

@test "a missing archive is refused by name" {
    run -1 "$SOURCE_TREE/build-aux/make-kernel" build absent.tar
    said "there is no absent.tar"
    [[ ! -e $INSTALLED ]]
}
