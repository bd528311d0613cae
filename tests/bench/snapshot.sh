# Restores against bare Firecracker's and against a boot, the pool, and what an idle clone costs.
# See tests/bench/snapshot.md.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=common.bash
. "$here/common.bash"

peer firecracker || exit 0
files=$("$here/../vm/files")
kernel=${CORDON_BENCH_KERNEL:-${XDG_CONFIG_HOME:-$HOME/.config}/cordon/small-kernel}
[[ -f $kernel ]] || kernel=$files/6.12
machine="--best-effort --kernel $kernel --ram 256M --rootfs root.ext4"
cd "$BENCH_DIR"

if [[ ${CORDON_LAB-} ]]; then
    rounds=1 runs=3 boots=1 label=' (emulated)'
    # The lab's clock also runs while it waits for the host's files.
    export XDG_CACHE_HOME=$PWD/cache XDG_STATE_HOME=$PWD/state
    use_copies
    cp "$(command -v firecracker)" programs/
    cp "$1" init
else
    rounds=3 runs=30 boots=10 label=''
    cc -D_GNU_SOURCE -O2 -static -s -o init "$here/../vm/bare-snapshot.c"
    if ! grep -qwE 'vmx|svm' /proc/cpuinfo || [[ ! -w /dev/kvm ]]; then
        CORDON_BENCH_KERNEL=$kernel "$here/../lab/run" --clock instructions --timeout 3000 -- \
            env TMPDIR=/dev/shm bash "$here/snapshot.sh" "$PWD/init"
        exit
    fi
fi
ln -s "$files/root.ext4" root.ext4

# save_bare DIRECTORY [PROGRAM]: the same kernel and memory, with an init that only echoes. With a
# program, which it then executes first, it has the root image too.
save_bare() {
    local vmlinux=$kernel
    mkdir "$1"
    if [[ -d $kernel ]]; then
        vmlinux=$kernel/vmlinux
        cat "$kernel/initrd" >"$1/bare.cpio"
    fi
    echo init | cpio --quiet -o -H newc >>"$1/bare.cpio"
    jq -n --arg kernel "$vmlinux" --arg line "$line${2:+ RUN=$2}" --arg program "${2-}" '{
        "boot-source": {kernel_image_path: $kernel, initrd_path: "bare.cpio", boot_args: $line},
        "machine-config": {vcpu_count: 1, mem_size_mib: 256},
        drives: [select($program != "") | {drive_id: "root", path_on_host: "../root.ext4",
            is_root_device: false, is_read_only: true}],
        vsock: {guest_cid: 3, uds_path: "vsock"}}' >"$1/bare.json"
    ./init save "$1"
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
    local restores='fcboot --best-effort --snapshot snap -- true'
    local takes='fcboot --best-effort --pool pool -- true'
    measure "$rounds" "$runs" "bare restore and echo" "./init echo echoes" \
        "bare restore and true" "./init echo runs" \
        "fcboot --snapshot" "$restores" "fcboot --pool" "$takes"
    measure 1 "$boots" "fcboot, a cold boot" "fcboot $machine -- true"
    local restore=${MEDIAN[fcboot --snapshot]}
    target "restore, against a bare one that runs true$label" \
        "$restore / ${MEDIAN[bare restore and true]}" 1.25
    target "from the pool, against a restore$label" "${MEDIAN[fcboot --pool]} / $restore" 0.2

    heading "Behind other walls$label"
    local -A links=([a network]='egressctl run --allow a.test --' [limits]='cgwrap --memory 1G')
    local wall
    for wall in "a network" limits; do
        # shellcheck disable=SC2086 # the words of a command
        works "$wall" ${links[$wall]} true || continue
        measure "$rounds" "$runs" "restore, with $wall" "${links[$wall]} $restores" \
            "pool, with $wall" "${links[$wall]} $takes"
        target "from the pool, against a restore, with $wall$label" \
            "${MEDIAN[pool, with $wall]} / ${MEDIAN[restore, with $wall]}" 0.2
    done
    stop_pool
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
# shellcheck disable=SC2086 # the words of a command
fcsnap create snap $machine
# fcboot's own arguments for the kernel end with this variable, and Firecracker's follow.
line=$(fcboot --best-effort --snapshot snap -- cat /proc/cmdline)
line=${line% FCINIT=*}
save_bare echoes
save_bare runs /bin/true
speed
density
