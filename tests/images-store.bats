#!/usr/bin/env bats
# Images as directories, the image store, and saving an overlay's changes.
# user: ordinary, slow
# shellcheck disable=SC2016 # shell lines are quoted for another shell

load helpers/common
load helpers/registry

setup() {
    common_setup
    PATH=$SOURCE_TREE/tests/helpers:$PATH:/usr/sbin:/sbin
    needs rootfsmk python3 debugfs
    registry_setup
    umask 022
    STORE=$HOME/.cache/cordon/images/v1
}

teardown() {
    common_teardown
    chmod -R u+rwx "$WORK"
}

# The path of an image in a form.
path_of() {
    use-image "$1" missing "$2" >answer && head -n 1 answer
}

names_in() {
    find "$1" -mindepth 1 -printf '%P\n' | LC_ALL=C sort | paste -sd ' '
}

# inode_is IMAGE PATH "MODE USER GROUP"
inode_is() {
    diff <(echo "$3") <(debugfs -R "stat $2" "$1" 2>/dev/null |
        awk '/Mode:/ { mode = $6 } /^User:/ { print mode, $2, $4 }')
}

# gc ACTION, apart from the stores in /tmp that all of a user's runs share.
gc() {
    unshare -Umc --keep-caps sh -ec 'for shared in /tmp/cordon-$0 /dev/shm/cordon-$0; do
        [ ! -d "$shared" ] || mount -t tmpfs none "$shared"; done; exec cordon-gc "$1"' "$UID" "$1"
}

@test "a directory has the image's files, modes, times and links, all the caller's, and no device" {
    make-layer 'dir d mode=0 uid=7' 'file d/f data=1 mode=0 uid=7' 'link g to=d/f' 'fifo p' \
        'file s data=2 mode=4755' 'dir t mode=1777' 'symlink l to=/d/f' 'char c device=1:3' \
        'file ro mode=444 xattr.user.overlay.whiteout=79' >1.tar
    rootfsmk --directory out/ 1.tar
    [[ $(names_in out) == 'd d/f g l p ro s t' && -z $(find out ! -uid "$UID") ]]
    [[ $(cd out && stat -c %a d d/f s t ro | xargs) == '700 400 4755 1777 444' ]]
    [[ $(cat out/g out/s) == 12 && out/g -ef out/d/f && $(readlink out/l) == /d/f && -p out/p ]]
    [[ $(stat -c %Y out/{d,g,l} | uniq) == 1700000000 && -z $(getfattr -d out/ro) ]]
    run -125 rootfsmk --directory out 1.tar
    said 'out is not empty'
}

@test "holes, odd names and attributes come through the store as they come to a plain image" {
    mkdir tree
    truncate -s 1G tree/empty tree/sparse
    echo middle | dd of=tree/sparse bs=1M seek=500 conv=notrunc status=none
    seq 400000 >tree/$'caf\xe9 \n'"$(printf '%0200d' 0)"
    ln tree/caf* tree/link
    setfattr -n user.note -v kept tree/link
    rootfsmk -o plain.ext4 tree
    root=$(path_of directory ./tree)
    diff -r tree "$root"
    cmp plain.ext4 "$(path_of ext4 ./tree)"
    (($(du -sm "$STORE" | cut -f 1) < 30))
}

@test "a layer that writes through a link out of the image is refused, and nothing lands anywhere" {
    for target in "$OUTSIDE" "../../../../../../../../../../../..$OUTSIDE"; do
        make-layer "symlink a to=$target" >1.tar
        make-layer 'file a/x' >2.tar
        make-image oci image 1.tar 2.tar
        run -125 rootfsmk --directory out image
        said 'its parent a is a link that leads out of the image'
        run -125 use-image directory missing ./image
        [[ ${#lines[@]} == 1 && -z $(ls "$OUTSIDE") && $(names_in "$STORE") == locks ]]
        [[ $(ls -A) == $'1.tar\n2.tar\nimage' ]]
    done
    make-layer 'file ../x' >3.tar
    run -125 rootfsmk --directory out 3.tar
    said 'leaves the root'
    make-layer 'dir usr/lib' 'symlink a to=/usr/lib' >1.tar
    rootfsmk --directory out 1.tar 2.tar
    [[ $(names_in out) == 'a usr usr/lib usr/lib/x' ]]
}

@test "an entry below a lower layer's file replaces it, whether or not its directory is listed" {
    needs umoci
    make-layer 'file a data=1' >1.tar
    make-layer 'dir a' 'file a/x data=2' >listed.tar
    make-layer 'file a/x data=2' >implied.tar
    make-image oci image 1.tar listed.tar
    umoci unpack --rootless --image image:latest bundle
    for layer in listed implied; do
        rootfsmk --directory "$layer" 1.tar "$layer.tar"
        diff -r bundle/rootfs "$layer"
    done
}

@test "a directory has the limits of an ext4 image" {
    head -c 2M /dev/zero >big
    tar -czf big.tgz big
    run -125 rootfsmk --directory out --size 1M big.tgz
    said 'see --size'
    make-layer 'file f{} count=20' >many.tar
    run -125 rootfsmk --store directory --inodes 10 many.tar
    said 'see --inodes'
    rootfsmk --directory out --size 3M --inodes 30 big.tgz many.tar
}

@test "the sources of a directory are read with no other file, socket, program or variable" {
    make-layer 'file f' >1.tar
    echo secret >"$OUTSIDE/secret"
    for output in --directory=out --store=ext4; do
        INTRUDER_TARGET=$OUTSIDE/secret LD_PRELOAD=$CORDON_BUILD/helpers/intruder.so \
            run -0 rootfsmk "$output" 1.tar
        said 'loaded: read write socket execute variables.'
        [[ $(grep parsing <<<"$output" | uniq) == parsing:. ]]
    done
}

@test "a stored image is found without starting a program, until its source changes" {
    needs strace
    make-layer 'file f data=1 uid=7 gid=8 mode=0' >1.tar
    make-image docker image 1.tar
    tar -C image -cf saved.tar .
    run -0 use-image directory missing saved.tar
    [[ $(<"${lines[0]}/f") == 1 && ${lines[0]} == "$STORE/${lines[1]#sha256:}/root" ]]
    said $'env=PATH=/opt/bin:/bin;env=MOTTO=a b\nc;workdir=/app;user=999;'
    first=$output
    run -0 strace -fo calls -e trace=%process use-image directory always ./saved.tar
    [[ $output == "$first" && $(grep -cE 'exec|clone|fork' calls) == 1 ]]
    inode_is "$(path_of ext4 "${lines[1]}")" f '0000 7 8'

    make-layer 'file f data=2' >saved.tar
    [[ $(<"$(path_of directory saved.tar)/f") == 2 ]]
    mkdir -p tree/deep
    for text in 3 4; do
        echo $text >tree/deep/f
        [[ $(<"$(path_of directory ./tree)/deep/f") == "$text" ]]
    done
    [[ $(<"$(path_of directory <(cat 1.tar))/f") == 1 ]]
    run -125 use-image directory missing absent.tar
    said 'cannot read absent.tar'
}

@test "runs that store one image at once, under several names and forms, share it" {
    make-layer 'file f{} data=1 count=300' >0.tar
    for copy in 1 2 3; do cp 0.tar $copy.tar; done
    for copy in 0 1 2 3; do
        for form in directory ext4; do
            background use-image $form missing $copy.tar >"$form.$copy"
        done
    done
    for run in "${BACKGROUND[@]}"; do wait "$run"; done
    [[ $(cat directory.* ext4.* | sort -u | wc -l) == 3 && $(find "$STORE" -name 'f[0-9]*' -size 1c | wc -l) == 300 ]]
}

@test "an overlay's changes are saved with the image's owners, and without what is left out" {
    needs_user_namespaces
    make-layer 'dir srv uid=7 gid=8 mode=550' 'file srv/db data=1 uid=7 gid=8 mode=0' \
        'file srv/mode uid=7' 'file gone' 'file fresh/old' 'file fresh/certs/own data=5' \
        'file etc/ssl/ca data=6' 'file etc/other' 'dir run' 'symlink var/run to=../run' \
        'char null device=1:3' >1.tar
    make-image oci image 1.tar
    base=$(path_of directory ./image)
    mkdir upper work merged
    echo private >"$OUTSIDE/private"
    unshare -Urm sh -ec 'mount -t overlay -o "userxattr,lowerdir=$0,upperdir=upper,workdir=work" none merged
        cd merged
        echo 2 >>srv/db; chmod 600 srv/mode
        rm -r gone fresh etc
        mkdir -p fresh/certs closed home/ann/work
        echo 3 >closed/f; ln closed/f hard; ln -s "$1" link; chmod 0 closed/f closed
        echo private | tee home/ann/work/f fresh/certs/own run/token' "$base" "$OUTSIDE"
    use-image save ./image mine upper /home/ann/work/ /fresh/certs /etc/ssl/ca /var/run/token
    [[ $(stat -c %a upper/closed) == 0 ]]

    root=$(path_of directory mine:latest)
    [[ $(names_in "$root") == 'closed closed/f etc etc/ssl etc/ssl/ca fresh fresh/certs fresh/certs/own hard link run srv srv/db srv/mode var var/run' ]]
    [[ $(cat "$root"/{srv/db,hard,fresh/certs/own,etc/ssl/ca} | xargs) == '12 3 56' ]]
    run -1 grep -r private "$STORE"
    grep -q 'workdir=/app;user=999' answer
    ext4=$(path_of ext4 mine)
    e2fsck -fn "$ext4"
    inode_is "$ext4" srv '0550 7 8'
    inode_is "$ext4" srv/db '0000 7 8'
    inode_is "$ext4" srv/mode '0600 7 0'
    inode_is "$ext4" closed/f '0000 0 0'
    debugfs -R 'stat null' "$ext4" | grep -q 'character special'

    use-image save ./image whole upper
    [[ $(<"$(path_of directory whole)/run/token") == private && ! -e $(path_of directory whole)/etc ]]
}

@test "a saved name is never pulled, can be saved over, and must be plain" {
    make-layer 'file f' >1.tar
    mkdir upper
    for name in ../x a/b A x.tar .x '' sha256:0; do
        run -125 use-image save 1.tar "$name" upper
        said 'cannot be saved as'
    done
    touch upper/.wh.f
    run -125 use-image save 1.tar app upper
    said 'cannot save /.wh.f'
    mv upper/.wh.f upper/g
    use-image save 1.tar app upper
    mv upper/g upper/h
    use-image save app app upper
    run -0 --separate-stderr use-image directory always app
    [[ $(names_in "${lines[0]}") == 'f g h' ]]
    said "app is a saved image, so nothing is pulled"
    run -125 use-image directory always docker://app
    said 'it names no registry'
}

@test "the list has each name, as text" {
    make-layer 'file f' >$'\e[2J.tar'
    mkdir upper
    use-image save $'\e[2J.tar' app:1 upper
    path_of ext4 app:1
    run -0 use-image list
    [[ ${#lines[@]} == 3 && ${lines[1]} == "$WORK/\\x1b[2J.tar "*file*directory ]]
    [[ ${lines[2]} == app:1*saved\ \ $(sed -n 2p answer | cut -c 8-19)*KiB*ext4 ]]
}

@test "--gc takes images without a name, and with all any that is neither saved nor in use" {
    needs_user_namespaces
    make-layer 'file old' >1.tar
    old=$(path_of directory 1.tar)
    make-layer 'file new' >1.tar
    new=$(path_of directory 1.tar)
    mkdir upper "$STORE/run-killed"
    touch upper/more
    use-image save 1.tar app upper
    gc safe
    [[ ! -e $old && -e $new && ! -e $STORE/run-killed ]]
    export -f gc
    run -0 use-image directory missing 1.tar /bin/bash -c 'gc all'
    said 'in use'
    said "to let it go: rm $STORE/saved/app:latest"
    [[ -e $new ]]
    gc all
    [[ ! -e $new && $(names_in "$(path_of directory app)") == 'more new' ]]
    : >"$STORE/saved/app:latest"
    run -0 gc all
    said 'it may be saved'
    [[ -e $(head -n 1 answer)/more ]]
    rm "$STORE/saved/app:latest"
    gc safe
    [[ $(names_in "$STORE") == 'locks names saved' ]]
}
