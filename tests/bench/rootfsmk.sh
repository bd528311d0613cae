# rootfsmk against `umoci unpack` and `mke2fs -d`, on an image with one gzip layer.
# The image is this machine's /usr, cut to 15,000 files and 400 MB.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
PATH=$PATH:/usr/sbin:/sbin
peer umoci && peer mke2fs || exit 0
versions umoci
cd "$BENCH_DIR"

# shellcheck source=images.bash
. "$SOURCE_TREE/tests/bench/images.bash"
tar -C one -cf one.tar .

cat >peer.sh <<END
umoci unpack $( ((EUID == 0)) || echo --rootless) --image one:latest bundle
mke2fs -q -t ext4 -d bundle/rootfs out.ext4 600M
END
# Neither side pays for removing the other's files, or for writing them back.
hyperfine() {
    command hyperfine --prepare "sh -c 'rm -rf bundle out.ext4; sync'" "$@"
}
measure 2 3 \
    'umoci and mke2fs' 'sh -e peer.sh' \
    'rootfsmk, OCI directory' 'rootfsmk -o out.ext4 one' \
    'rootfsmk, OCI tar' 'rootfsmk -o out.ext4 one.tar' \
    'rootfsmk, ten times the size' 'rootfsmk -o out.ext4 ten' \
    'gzip -t' 'gzip -t 0.tar.gz'

peak() {
    command time -f %M rootfsmk -o out.ext4 "$1" 2>&1
    e2fsck -fn out.ext4 >/dev/null 2>&1
}
one=${MEDIAN['rootfsmk, OCI directory']} peers=${MEDIAN['umoci and mke2fs']}
target 'time, against umoci and mke2fs' "$one / $peers" 0.33
target 'time from a tar, against umoci and mke2fs' "${MEDIAN['rootfsmk, OCI tar']} / $peers" 0.33
target 'time at ten times the size, against ten times the time' \
    "${MEDIAN['rootfsmk, ten times the size']} / $one / 10" 1.1
target 'peak memory, MiB' "$(peak one) / 1024" 64
target 'peak memory at ten times the size, MiB' "$(peak ten) / 1024" 640
