# Runs in the guest, and prints "name: value" for fcboot.bats.
[ "$(uname -n)" = cordon ] && grep -q FCINIT= /proc/cmdline || exit 125

echo "make: $(make -s test 2>&1)"
echo "unittest: $(python3 -B -m unittest 2>&1 | tail -n 1)"
echo "kernel: $(uname -r)"
echo "boot_id: $(cat /proc/sys/kernel/random/boot_id)"
echo "processors: $(nproc)"
# An aarch64 kernel that can have guests starts at EL2.
echo "nesting: $(grep -owE 'vmx|svm|sse2' /proc/cpuinfo | sort -u | xargs)$(dmesg | grep -o 'started at EL.')"
echo "memory_kb: $(sed -n 's/^MemTotal: *\([0-9]*\).*/\1/p' /proc/meminfo)"
echo "time: $(date +%s)"
echo "directory: $PWD"
echo "beside: $(cd .. && echo *)"
echo "secret: $(cat secret 2>/dev/null || echo absent)"

for disk in vda vdb; do
    if [ "$(cat /sys/block/$disk/ro)" = 1 ]; then image=/dev/$disk; else scratch=/dev/$disk; fi
done
sync
for word in shown hidden; do
    echo "$word: $(grep -acm 1 "token=[0-9]*-$word-marker" "$scratch")"
done
blockdev --setrw "$image"
echo "image_write: $(dd if=/dev/zero of="$image" count=8 conv=fsync 2>/dev/null || echo refused)"
echo "root_write: $(echo written >/etc/issue && cat /etc/issue)"

echo "data: $(cat ../data/set)"
echo "data_write: $(touch ../data/new 2>&1)"
echo "variables: PASSED=$PASSED SET=$SET WITHHELD=${WITHHELD-} HOME=$HOME"
echo "devices: $(ls /sys/class/net)"
echo "names: $(stat -c %h second)"
echo two >>first
ln first third
# The file is far larger than the disk.
echo "holes: $(stat -c %s holes) $(tail -c +$(((1 << 30) + 1)) holes | head -c 6)"
echo end >>holes
rm obsolete
setsid sleep 600 &
echo "daemon: started"
