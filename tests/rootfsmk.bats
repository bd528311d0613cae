#!/usr/bin/env bats
# rootfsmk's images, as e2fsck, debugfs and the kernel see them.
# shellcheck disable=SC2016 # shell lines are quoted for another shell

load helpers/common

setup() {
    common_setup
    PATH=$PATH:/usr/sbin:/sbin
    needs rootfsmk e2fsck debugfs python3
    umask 022
}

layer() {
    "$SOURCE_TREE/tests/helpers/make-layer" "$@"
}

image() {
    "$SOURCE_TREE/tests/helpers/make-image" "$@"
}

# Makes out.ext4, which has to be sound. Root gives up its capabilities for that.
build() {
    local plain=()
    ((EUID != 0)) || plain=(setpriv --bounding-set=-all --inh-caps=-all)
    "${plain[@]}" rootfsmk -o out.ext4 "$@"
    e2fsck -fn out.ext4 >fsck.log 2>&1 && ! grep -q '?' fsck.log && return
    cat fsck.log
    return 1
}

ask() {
    debugfs -R "$*" out.ext4 2>/dev/null
}

# Every path in the image on one line, with each file's contents and each link's target.
tree() {
    rm -rf dump && mkdir dump && ask rdump / dump
    (cd dump && rm -rf lost+found .cordon && find . -mindepth 1 -printf '%P\n' | LC_ALL=C sort |
        while read -r path; do
            if [[ -L $path ]]; then
                echo "$path->$(readlink "$path")"
            elif [[ -d $path ]]; then
                echo "$path/"
            else
                echo "$path=$(cat "$path")"
            fi
        done | paste -sd ' ')
}

tree_is() {
    diff <(echo "$1") <(tree)
}

# has PATH REGEX...: debugfs says all this of an inode.
has() {
    local facts pattern
    facts=$(ask stat "$1")
    for pattern in "${@:2}"; do
        [[ $facts =~ $pattern ]] || {
            echo "$1 lacks '$pattern': $facts"
            return 1
        }
    done
}

inode() {
    ask stat "$1" | awk 'NR == 1 { print $2 }'
}

refused() {
    rm -f out.ext4
    run -125 rootfsmk -o out.ext4 "${@:2}"
    said "$1"
    [[ ${#lines[@]} == 1 && ! -e out.ext4 ]]
}

three_layers() {
    layer 'file etc/base data=1' 'file etc/gone data=2' "file noise data=$(seq 9000 | paste -sd ,)" >1.tar
    layer 'file etc/.wh.gone' 'file .wh.noise' 'file app/main data=3' >2.tar
    layer 'file etc/base data=4' >3.tar
    EXPECTED='app/ app/main=3 etc/ etc/base=4'
}

blob_of() {
    echo "blobs/sha256/$(sha256sum "$1" | cut -c -64)"
}

@test "whiteouts delete from below, and an opaque marker keeps its own layer's files, first or last" {
    layer 'file d/old' 'file d/sub/old' 'symlink d/link to=/keep' 'file gone/f' 'file keep/f' 'file same' >1.tar
    own=('file d/new data=1' 'file d/sub/new data=2' 'file d/link/f data=3' 'file same data=4')
    markers=('file d/.wh..wh..opq' 'file .wh.gone' 'file .wh.same' 'file .wh.absent')
    layer "${markers[@]}" "${own[@]}" >first.tar
    layer "${own[@]}" "${markers[@]}" >last.tar
    for top in first.tar last.tar; do
        build 1.tar "$top"
        tree_is 'd/ d/link/ d/link/f=3 d/new=1 d/sub/ d/sub/new=2 keep/ keep/f= same=4'
    done
}

@test "missing directories are implied, and a directory's later entry changes only its metadata" {
    layer 'file a/b/c data=1' 'dir kept mode=700' 'file to-dir' 'file to-file/x' >1.tar
    layer 'dir a mode=750 uid=5' 'file kept/f' 'dir to-dir' 'file to-file data=2' >2.tar
    build 1.tar 2.tar
    tree_is 'a/ a/b/ a/b/c=1 kept/ kept/f= to-dir/ to-file=2'
    has a 'Mode: +0750' 'User: +5 '
    has a/b 'Mode: +0755' 'User: +0 '
    has kept 'Mode: +0700'
}

@test "hard links reach a symbolic link or a lower layer, and outlast their file's replacement" {
    layer 'symlink s to=f' 'link s2 to=s' 'file f data=old' 'link g to=./f' >1.tar
    layer 'link h to=g' 'file f data=new' >2.tar
    build 1.tar 2.tar
    tree_is 'f=new g=old h=old s->f s2->f'
    [[ $(inode s) == "$(inode s2)" && $(inode g) == "$(inode h)" ]]
    has g 'Links: 2 '
    has f 'Links: 1 '
    refused 'a hard link to /absent' <(layer 'link x to=absent')
}

@test "a symbolic link among the parents is followed, but never out of the image" {
    layer 'file usr/bin/su' 'symlink bin to=usr/bin' 'symlink up to=../../..' \
        "symlink host to=$OUTSIDE" 'symlink was to=usr' >1.tar
    layer 'file bin/x data=1' 'file bin/.wh.su' 'file up/y data=2' 'file host/z data=3' \
        'dir was' 'file was/.wh..wh..opq' >2.tar
    build 1.tar 2.tar
    [[ $(ask cat usr/bin/x)$(ask cat y)$(ask cat "$OUTSIDE/z") == 123 && -z $(ls "$OUTSIDE") ]]
    [[ -z $(inode usr/bin/su) ]]
    refused 'too many levels' <(layer 'symlink a to=a' 'file a/f')
    refused 'f is not a directory' <(layer 'file f' 'file f/g')
}

@test "owners, setuid, capabilities, devices, mode 000 and times are kept without privilege" {
    capability=0100000200200000000000000000000000000000
    layer 'file root' 'file user uid=999 gid=998' 'file high uid=100000 gid=4000000000' \
        'file su mode=4755' "file ping xattr.security.capability=$capability" \
        "file noted xattr.user.big=$(printf '%02000d' 0) xattr.com.apple.x=00" \
        'char null device=1:3' 'block big device=259:70000' 'fifo pipe' \
        'dir shut mode=000' 'file shut/f mode=000 data=x' 'dir tmp mode=1777' \
        'file future mtime=5000000000' "symlink long to=$(printf '%0300d' 0)" 'file é data=accent' >1.tar
    build 1.tar
    has root 'User: +0 +Group: +0 '
    has user 'User: +999 +Group: +998 '
    has high 'User: +100000 +Group: +(4000000000|-294967296) '
    has su 'Mode: +04755'
    has ping 'security.capability \(20\) = 01 00 00 02 00 20 00'
    has noted 'user.big \(1000\)'
    has null 'character special' '01:03'
    has big 'block special' '259:70000'
    has pipe FIFO
    has shut/f 'Mode: +0000' 'Size: 1$|Size: 1[^0-9]'
    has tmp 'Mode: +01777'
    has future 'mtime: [^-]+-- [^:]+:[0-9: ]+ 2128'
    has long 'Size: 300'
    [[ $(ask cat é) == accent ]]
}

@test "plain, gzip and zstd layers may be mixed" {
    needs zstd
    three_layers
    gzip 1.tar && zstd -q 2.tar
    image oci oci 1.tar.gz 2.tar.zst 3.tar
    build oci
    tree_is "$EXPECTED"
    tar -C oci -c . | build
    tree_is "$EXPECTED"
}

@test "an image's layer may be empty, or stop right after its last file's data" {
    layer 'file f data=abc' | head -c 515 >short.tar
    : >empty.tar
    image oci oci short.tar empty.tar
    build oci
    tree_is f=abc
    refused truncated short.tar
}

@test "a truncated layer, and one with a wrong digest, are named" {
    three_layers
    gzip -k 1.tar 2.tar
    image oci oci 1.tar.gz 2.tar
    one=$(blob_of 1.tar.gz) two=$(blob_of 2.tar)
    for source in directory archive; do
        check() {
            if [[ $source == directory ]]; then refused "$1" oci; else refused "$1" <(tar -C oci -c .); fi
        }
        head -c 5000 1.tar.gz >"oci/$one"
        check "layer $one: noise: the gzip data is truncated"
        cp 2.tar.gz "oci/$one"
        check "layer $one: wrong digest"
        rm "oci/$one"
        check "layer $one: "
        cp 1.tar.gz "oci/$one" && cp 3.tar "oci/$two"
        check "layer $two: wrong digest"
        cp 2.tar "oci/$two"
    done
    build oci
}

@test "the digests of Docker's older format and of a configuration are checked" {
    three_layers
    image docker docker 1.tar
    cp 2.tar docker/*/layer.tar
    refused '/layer.tar: wrong digest' <(tar -C docker -c .)
    image oci oci 1.tar
    sed -i s/999/0/ "$(grep -l WorkingDir oci/blobs/sha256/*)"
    refused 'wrong digest' oci
}

@test "of a nested index with other platforms first, this machine's is taken" {
    three_layers
    image nested nested 1.tar 2.tar 3.tar
    build nested
    tree_is "$EXPECTED"
    tar -C nested -c . | build
    tree_is "$EXPECTED"
    image foreign foreign 1.tar
    refused 'only for linux/a' foreign
}

@test "docker save before and after Docker 25, an OCI directory and an OCI tar give one tree" {
    three_layers
    for form in docker docker25 oci; do
        image "$form" "$form" 1.tar 3.tar 2.tar 3.tar
        build "$form"
        tree_is "$EXPECTED"
        # With the manifest last, as Docker has it, and first.
        for order in sort 'sort -r'; do
            (cd "$form" && find . -mindepth 1 -printf '%P\n' | $order | tar -cz --no-recursion -T -) | build
            tree_is "$EXPECTED"
            ask cat .cordon/image |
                cmp - <(printf '%s\0' env=PATH=/opt/bin:/bin $'env=MOTTO=a b\nc' workdir=/app user=999)
        done
    done
}

@test "an archive of several images is refused, and a tar that has a manifest.json is just files" {
    three_layers
    image docker a 1.tar && image docker b 2.tar 3.tar
    jq -s add a/manifest.json b/manifest.json >both.json
    cp -r b/* a && cp both.json a/manifest.json
    refused 'more than one image' <(tar -C a -c .)
    image oci oci 1.tar && touch oci/README
    refused 'other files before them' <(tar -C oci --sort=name -c .)
    layer 'file manifest.json data=[]' 'file index.html data=x' | build
    tree_is 'index.html=x manifest.json=[]'
}

@test "a directory of 50,000 entries gets an index" {
    layer "file d/$(printf '%040d' 0){} count=50000" | build
    [[ $(ask ls -p d | grep -c '^/[1-9]') == 50002 ]]
    run -0 ask htree d
    said 'Indirect levels: 1'
    run -0 ask features
    never_said inline_data
}

@test "a file over 4 GiB and a file of many holes keep their data and their holes" {
    mkdir root
    truncate -s 4100M root/big && echo end >>root/big
    python3 -c 'with open("root/holes", "wb") as f: [(f.seek(i << 14), f.write(b"%d" % i)) for i in range(2000)]'
    truncate -s 40M root/holes
    tar -C root -cSf gnu.tar . && tar -C root --format=pax -cSf pax.tar .
    for source in root gnu.tar pax.tar; do
        build "$source"
        (($(stat -c %s out.ext4) < 10 << 20))
        has big "Size: $(((4100 << 20) + 4))"
        block=$(ask bmap big $((4100 << 8)))
        [[ $(dd if=out.ext4 bs=4096 skip="$block" count=1 status=none | head -c 3) == end ]]
        ask cat holes | cmp - root/holes
    done
}

@test "a file longer than an extent survives its move into the space of a deleted one" {
    mkdir root
    yes deleted | head -c 5M >root/a
    seq 17000000 >root/b
    build root <(layer 'file .wh.a')
    ask cat b | cmp - root/b
    (($(stat -c %s out.ext4) < $(stat -c %s root/b) + (1 << 20)))
    run -1 grep -c deleted out.ext4
}

@test "the kernel finds in an image the directory that it was made from" {
    mkdir -p root/many mounted
    (cd root/many && seq -f 'a-name-of-some-length-%g-é' 3000 | xargs touch)
    cp -a "$SOURCE_TREE/lib" root/
    ln root/lib/base/text.c root/linked && ln -s lib root/link && mkfifo root/pipe
    setfattr -n user.note -v kept root/linked
    build root
    needs_root "mount an image"
    mke2fs -q -t ext4 control.ext4 4M
    unshare -m mount -o loop,ro control.ext4 mounted || skip "this host allows no loop mounts"
    list='find . -mindepth 1 ! -name lost+found -printf "%M %n %U %T@ %p %l\n" | sort; getfattr -d linked'
    diff <(cd root && sh -c "$list") \
        <(unshare -m sh -ec 'mount -o loop,ro out.ext4 mounted; diff -r root/lib mounted/lib
            cd mounted; eval "$0"' "$list")
}

@test "a tar may have any usual compression, in one part or several, and arrive a byte at a time" {
    needs zstd xz bzip2 lz4
    layer 'file f data=x' >1.tar
    build 1.tar
    for tool in gzip zstd xz bzip2 lz4 'xz --format=lzma'; do
        $tool -c 1.tar | rootfsmk | cmp - out.ext4
    done
    (head -c 600 1.tar | gzip && tail -c +601 1.tar | gzip && head -c 99 /dev/zero) | rootfsmk | cmp - out.ext4
    gzip -c 1.tar | python3 -c 'import os, time
while byte := os.read(0, 1): os.write(1, byte); time.sleep(0.001)' | rootfsmk | cmp - out.ext4
}

@test "the same input gives the same bytes" {
    three_layers
    mkdir root && seq 300 | (cd root && xargs touch)
    build 1.tar 2.tar root
    local built=$EPOCHSECONDS
    clock_has_moved() { ((EPOCHSECONDS > built)); }
    eventually clock_has_moved
    (umask 077 && TZ=Asia/Tokyo LC_ALL=C.UTF-8 rootfsmk 1.tar - root <2.tar) | cmp - out.ext4
}

@test "input that is truncated, damaged or no archive is refused" {
    three_layers
    refused 'it is empty' - </dev/null
    refused 'not a tar archive' <(seq 1000)
    refused 'truncated' <(head -c 3000 1.tar)
    refused 'truncated: it has no end' <(head -c 1024 1.tar)
    refused 'truncated' <(gzip <1.tar | head -c -1)
    refused 'wrong checksum' <(gzip <1.tar | head -c -8 && echo 1234567)
    refused 'damaged' <(head -c 1024 1.tar && seq 1000)
    refused 'absent: cannot read' absent
    image oci oci 1.tar
    refused "layer $(blob_of 1.tar): " <(tar -C oci -c "$(blob_of 1.tar)" index.json | head -c 9000)
}

@test "a path that leaves the root is refused, and an absolute one starts at the root" {
    refused 'a/../../x leaves the root' <(layer 'file a/../../x')
    refused '../x leaves the root' <(layer 'link a to=../x')
    refused 'too long' <(layer "file $(printf '%0256d' 0)")
    layer 'file /a/../b//./c data=1' | build
    tree_is 'b/ b/c=1'
}

@test "--size and --inodes make room" {
    layer 'file f' >1.tar
    build --size 300M --inodes 50000 1.tar
    [[ $(stat -c %s out.ext4) == $((300 << 20)) ]]
    (($(ask stats | awk '/^Free inodes/ { print $3 }') >= 49990))
    for options in '--size 1M' '--size 129M' '--size 1T --inodes 99' '--inodes 300000'; do
        # shellcheck disable=SC2086
        build $options 1.tar
    done
    refused 'the image needs' --size 1M --inodes 9000 1.tar
    refused 'between 1M and 1T' --size 5 1.tar
}

@test "an expansion past the limits is refused without reading to its end" {
    truncate -s 900G endless
    refused 'expand to more than 8388608 bytes' --size 8M <(tar -c endless 2>/dev/null | gzip -1)
    refused 'more than 100 entries' --inodes 100 <(layer 'file {} count=1000000000' 2>/dev/null)
    refused 'more than 100 entries' --inodes 100 <(layer "file $(printf 'd/%.0s' {1..200})f")
    refused 'expand past the limit' --size 8M <(tar -c --transform s/^/.wh./ endless 2>/dev/null)
    refused 'past the limit' <(layer 'file f' && cat /dev/zero)
}

@test "--exclude takes names and paths, and leaves none of their data" {
    layer 'file a/x.log data=SECRET' 'file usr/doc/f' 'file opt/usr/doc/f' 'file first data=1' \
        'link second to=first' >1.tar
    mkdir -p root/shut && chmod 000 root/shut
    build --exclude '*.log' --exclude /usr/doc/ --exclude first --exclude ./shut 1.tar root
    tree_is 'a/ opt/ opt/usr/ opt/usr/doc/ opt/usr/doc/f= second=1 usr/'
    run -1 grep -c SECRET out.ext4
}

@test "--harden removes privileges, sudo, ssh servers and mount helpers" {
    layer 'file usr/bin/'{sudo,ssh} 'file usr/sbin/'{sshd,mount.nfs4,mount.cifs} 'file etc/sudoers' \
        'file usr/bin/passwd mode=6755 xattr.security.capability=0100000200200000000000000000000000000000' \
        'dir srv mode=2775' 'file srv/sudo' >1.tar
    build 1.tar
    has usr/bin/passwd 'Mode: +06755' capability
    has usr/bin/sudo regular
    build --harden 1.tar
    tree_is 'etc/ srv/ srv/sudo= usr/ usr/bin/ usr/bin/passwd= usr/bin/ssh= usr/sbin/'
    has usr/bin/passwd 'Mode: +0755'
    has srv 'Mode: +02775'
    run -1 has usr/bin/passwd capability
}

@test "a failure or SIGKILL leaves an older image as it was, and nothing beside it" {
    three_layers
    mkdir out && echo older >out/image
    run -125 rootfsmk -o out/image 1.tar absent
    run -125 bash -c 'ulimit -f 270; rootfsmk -o out/image 1.tar'
    said 'File too large'
    mkfifo pipe
    rootfsmk -o out/image 1.tar pipe 3>&- &
    exec {writer}>pipe
    kill -KILL $! && wait $! || true
    exec {writer}>&-
    [[ $(ls -A out) == image && $(cat out/image) == older ]]
    rootfsmk -o out/image 1.tar
    [[ $(ls -A out) == image ]]
    e2fsck -fn out/image
}

@test "progress shows on a terminal only, and an image is never written to one" {
    needs script
    layer 'file f' >1.tar
    run -0 rootfsmk -o out.ext4 1.tar
    [[ -z $output ]]
    run -0 script -qec 'rootfsmk -o out.ext4 1.tar' /dev/null
    said ' entries, '
    run -125 script -qec 'rootfsmk 1.tar' /dev/null
    said 'will not write an image to a terminal'
}

@test "the manual's examples work" {
    bash -ec "$(man_examples rootfsmk.1)"
    mv app.ext4 out.ext4
    tree_is 'app/ app/main.py=print(1) etc/ etc/hostname=guest'
}
