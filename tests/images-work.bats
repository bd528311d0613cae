#!/usr/bin/env bats
# Real work in images: Debian from a registry, with a compiler installed; and --vm.
# lab: 6.12
# before-lab: vm/files
# shellcheck disable=SC2016 # the command's shell expands these
# bats file_tags=slow

load helpers/common
load helpers/images
load helpers/net
load helpers/registry

setup_file() {
    find_guest busybox
    net_setup_file
}
teardown_file() { bed_stop; }
setup() {
    net_setup
    mkdir -p ~/.config/cordon
    ln -s "$FILES/6.12" ~/.config/cordon/kernel
    # Firecracker is found without a word.
    VM=(--vm --ram 256M)
    [[ $VMM == firecracker ]] || VM+=(--vmm qemu)
}
teardown() { common_teardown; }

@test "Debian is pulled, given a compiler through the gate and saved, and builds in both tiers" {
    local debian
    debian=$(XDG_CACHE_HOME=$REAL_CACHE "$SOURCE_TREE/tests/vm/debian")
    start_registry
    umoci init --layout "$OUTSIDE/layout"
    umoci new --image "$OUTSIDE/layout:latest"
    umoci raw add-layer --image "$OUTSIDE/layout:latest" "$debian/root.tar"
    push_image "$OUTSIDE/layout" debian
    ln -s "$debian/packages" "$BED/www/a.test"
    cp "$SOURCE_TREE"/tests/vm/project/{Makefile,answer.c} .

    export CORDON_REGISTRY=$REGISTRY
    run -127 cordon --image debian -- make
    run -100 on_host cordon --image debian --root -c 'apt-get -o APT::Update::Error-Mode=any -o Acquire::Retries=0 update'
    run -0 on_host bash -ec "$(man_examples cordon-images.7)"
    never_said "--vm"

    local line='make -s test && stat -c "%U:%G %a" /etc/shadow /usr/bin/passwd /var/tmp && dpkg --audit'
    run -0 cordon --image cc --mode discard -c "$line"
    local in_process=${lines[0]}
    run -0 cordon --image cc "${VM[@]}" -c "$line"
    [[ ${lines[0]} == "$in_process" && $in_process == *42* ]]
    [[ ${lines[*]:1} == "root:shadow 640 root:root 4755 root:root 1777" ]]
}

@test "git in an image has the user's settings below the image's, and its own are saved" {
    mkdir -p "$OUTSIDE/root/usr/bin" ~/.config/git
    busybox_root "$OUTSIDE/root"
    # shellcheck disable=SC2046 # a list of libraries
    cp --parents -L /usr/bin/git $(ldd /usr/bin/git | grep -o '/[^ ]*') "$OUTSIDE/root"
    tar -C "$OUTSIDE/root" -cf "$OUTSIDE/git.tar" .
    printf '[user]\nname = Host\nemail = host@cordon.test\n' >~/.gitconfig
    echo '*.swp' >~/.config/git/ignore
    git init -q
    cordon --image "$OUTSIDE/git.tar" --save-image set -c 'git config --global user.name Image && git config --system a.b c'
    mkdir "$OUTSIDE/other"
    cd "$OUTSIDE/other"
    git init -q
    run -0 cordon --image set -c 'for key in user.name user.email a.b; do git config $key; done; git check-ignore x.swp'
    [[ ${lines[*]} == "Image host@cordon.test c x.swp" ]]
    run -1 cordon --image set -p base -- grep -r "$BATS_TEST_TMPDIR\|cordon.test" /etc/gitconfig /root
}

# bats test_tags=kernel
@test "--vm finds the kernel and the VMM, and has a second user; fcboot and fcsnap take an image" {
    busybox_root "$OUTSIDE/root"
    pack_image "$OUTSIDE/root" "$OUTSIDE/image"
    echo mine >file
    run -0 cordon --image "$OUTSIDE/image" "${VM[@]}" --root -c 'tool; cat file; su second -c "id -u"'
    [[ ${lines[*]} == "of the image mine 999" ]]
    run -0 fcboot --image "$OUTSIDE/image" "${VM[@]:1}" -- sh -c 'pwd; id -u'
    [[ ${lines[*]} == "/app 999" ]]
    fcsnap create "$OUTSIDE/snap" --image "$OUTSIDE/image" "${VM[@]:1}" --root -- touch /made
    cordon --gc
    run -0 fcboot --snapshot "$OUTSIDE/snap" -- ls /made
}
