# Restores against bare Firecracker's and against a boot, the pool, and what an idle clone costs.
# See tests/bench/snapshot.md.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=common.bash
. "$here/common.bash"

peer firecracker || exit 0
files=$("$here/../vm/files")
machine="--best-effort --kernel $files/6.12 --ram 256M --rootfs $files/root.ext4"
cd "$BENCH_DIR"

if [[ ${CORDON_LAB-} ]]; then
    rounds=2 runs=4 boots=1 label=' (emulated)'
    cp "$1" init
else
    rounds=3 runs=30 boots=10 label=''
    cc -D_GNU_SOURCE -O2 -static -s -o init "$here/../vm/bare-snapshot.c"
    if ! grep -qwE 'vmx|svm' /proc/cpuinfo || [[ ! -w /dev/kvm ]]; then
        "$here/../lab/run" --timeout 3000 -- bash "$here/snapshot.sh" "$PWD/init"
        exit
    fi
fi

# The same kernel, modules and memory, with no disk and an init that only echoes.
save_bare() {
    local line='reboot=k console=ttyS0 quiet panic=-1 audit=0 cryptomgr.notests'
    line+=' swiotlb=noforce i8042.noaux i8042.nomux i8042.dumbkbd'
    cp "$files/6.12/initrd" bare.cpio
    chmod u+w bare.cpio
    echo init | cpio --quiet -o -H newc >>bare.cpio
    jq -n --arg kernel "$files/6.12/vmlinux" --arg line "$line" '{
        "boot-source": {kernel_image_path: $kernel, initrd_path: "bare.cpio", boot_args: $line},
        "machine-config": {vcpu_count: 1, mem_size_mib: 256}, drives: [],
        vsock: {guest_cid: 3, uds_path: "vsock"}}' >bare.json
    ./init save
}

# start_pool SIZE SECONDS: fails if it is not full by then.
start_pool() {
    local deadline=$((SECONDS + $2))
    rm -f events
    fcsnap pool snap --best-effort --size "$1" --listen pool --events events &
    pool=$!
    until grep -qs "\"ready\":$1," events; do
        kill -0 "$pool" && ((SECONDS < deadline)) || return
        sleep 0.5
    done
}

stop_pool() {
    kill "$pool"
    wait "$pool"
}

# Neither side waits for its VMM to go, so each run first waits for that, and for the pool's refill.
hyperfine() {
    command hyperfine --prepare 'bash settle' "$@"
}

speed() {
    cat >settle <<END
until tail -n 1 events | grep -q '"ready":2,'; do sleep 0.1; done
sleep ${CORDON_LAB:+0.3} 0.05
END
    start_pool 2 600
    heading "Time to run a command$label"
    measure "$rounds" "$runs" "bare restore and echo" "./init echo" \
        "fcboot --snapshot" "fcboot --best-effort --snapshot snap -- true" \
        "fcboot --pool" "fcboot --best-effort --pool pool -- true"
    measure 1 "$boots" "fcboot, a cold boot" "fcboot $machine -- true"
    stop_pool
    local restore=${MEDIAN[fcboot --snapshot]}
    target "restore, against a bare one$label" "$restore / ${MEDIAN[bare restore and echo]}" 1.25
    target "restore, against a cold boot$label" "$restore / ${MEDIAN[fcboot, a cold boot]}" 0.10
    target "from the pool, against a restore$label" "${MEDIAN[fcboot --pool]} / $restore" 0.3
}

# In KiB: what the host cannot reclaim, the kernel's own share included.
pinned() {
    awk '/^(AnonPages|Shmem|SUnreclaim|KernelStack|PageTables|SecPageTables|VmallocUsed|Percpu):/ {
        sum += $2 } END { print sum }' /proc/meminfo
}

# The pids of all the descendants of a process.
family() {
    local parents=$1
    while parents=$(pgrep -d , -P "$parents"); do tr , '\n' <<<"$parents"; done
}

density() {
    local count before private whole most
    heading "Memory of an idle clone"
    for count in 1 10 50; do
        before=$(pinned)
        # Under emulation the timers of idle guests can take all of the processor.
        start_pool "$count" 180 || {
            echo "skipped: a pool of $count was not full within three minutes"
            stop_pool
            break
        }
        most=$count
        whole=$(($(pinned) - before))
        private=$(family "$pool" | sed 's|.*|/proc/&/smaps_rollup|' |
            xargs cat | awk '/^Pss_Anon:/ { sum += $2 } END { print sum }')
        stop_pool
        figure "private, one of $count" "$(awk "BEGIN { printf \"%.2f\", $private / $count / 1024 }")" MiB
        figure "with the kernel's, one of $count" "$(awk "BEGIN { printf \"%.2f\", $whole / $count / 1024 }")" MiB
    done
    figure "the snapshot, shared by all" "$(du -sm snap | cut -f 1)" MiB
    target "MiB private to an idle clone, of $most" "$private / $most / 1024" 5
}

trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$BENCH_DIR"' EXIT
save_bare
# shellcheck disable=SC2086 # the words of a command
fcsnap create snap $machine
speed
density
