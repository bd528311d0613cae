# rootfsmk against `umoci unpack` and `mke2fs -d`, on an image with one gzip layer.
# The image is this machine's /usr, cut to 15,000 files and 400 MB.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
PATH=$PATH:/usr/sbin:/sbin
peer umoci && peer mke2fs || exit 0
versions umoci
helpers=$(realpath "$(dirname "$0")/../helpers")
cd "$BENCH_DIR"

# Files of every size up to 8 MB, in an order that is fixed but mixed. Each is taken if that brings
# the mean size towards the goal's.
mkdir -p tree/copy
find /usr -xdev -type f -links 1 -readable -size -8M ! -name '*.gz' -printf '%s %p\n' 2>/dev/null |
    sort -k 2 | shuf --random-source=<(yes) |
    awk 'files < 15000 && (bytes <= files * 26667 || $1 < 26667) {
        files++; bytes += $1; sub(/^[0-9]+ \//, ""); print }' | sort >list
tar -C / -cf - --verbatim-files-from -T list | tar -C tree/copy -xf -
echo "the image has $(wc -l <list) files and $(du -sb tree | awk '{ print int($1 / 1e6) }') MB"

# Ten layers with the same files, each in a directory of its own.
for copy in {0..9}; do
    tar -C tree --sort=name --transform "s/^copy/copy$copy/" -c copy | gzip >"$copy.tar.gz" &
    ((copy % 2 == 0)) || wait
done
"$helpers/make-image" oci one 0.tar.gz
"$helpers/make-image" oci ten {0..9}.tar.gz
tar -C one -cf one.tar .
rm -r tree {1..9}.tar.gz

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
