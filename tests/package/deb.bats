#!/usr/bin/env bats
# The installed Debian package, which these tests end by removing. check-deb runs them.

load ../helpers/common

LINK=/etc/apparmor.d/cordon

setup() {
    [[ ${CORDON_DEB:-} ]] || skip "it changes the system, so only make debcheck runs it"
    common_setup
}

# Installs a package that holds only the file by which AppArmor 4 is known.
install_apparmor_4() {
    mkdir -p stand-in/DEBIAN stand-in/etc/apparmor.d/abi
    touch stand-in/etc/apparmor.d/abi/4.0
    printf '%s\n' 'Package: abi-stand-in' 'Version: 1' 'Architecture: all' 'Description: test' \
        'Maintainer: test <test@cordon.test>' >stand-in/DEBIAN/control
    dpkg-deb --build stand-in
    dpkg --force-overwrite --install stand-in.deb
}

@test "the package says which libraries it holds copies of" {
    run -0 dpkg-deb --field "$CORDON_DEB" Built-Using
    said 'glibc (= '
    said 'libseccomp (= '
}

@test "the AppArmor profile is enabled only once an AppArmor is there that can read it" {
    [[ -e /etc/apparmor.d/abi/4.0 || ! -L $LINK ]]
    install_apparmor_4
    grep -q '^profile cordon .*usr/bin/nswrap' $LINK
}

@test "removing the package leaves none of its files" {
    local files file
    files=$(dpkg --listfiles cordon | grep cordon)
    dpkg --no-triggers --purge cordon
    for file in $files $LINK; do
        [[ ! -e $file && ! -L $file ]]
    done
}

@test "an administrator's own profile outlives installing and removing" {
    mkdir -p "${LINK%/*}"
    echo mine >$LINK
    dpkg --force-unsafe-io --no-triggers --install "$CORDON_DEB"
    dpkg --no-triggers --purge cordon
    [[ $(<$LINK) == mine ]]
}
