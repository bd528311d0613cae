# What the host can do, found out without any program of cordon's: one that is broken must fail its
# tests, not skip them. helpers/common loads this. tests/expected-skips lists the reasons.

# Ends the test as skipped unless each program is on PATH. tests/run counts that as a failure.
needs() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not on PATH"
    done
}

needs_root() {
    ((EUID == 0)) || skip "only root can $1"
}

needs_user_namespaces() {
    needs unshare
    unshare -Urm true || skip "this host allows no user namespaces"
}

# Prints the directories of this process's cgroups that have a controller for limits.
own_cgroups() {
    local controllers path
    while IFS=: read -r _ controllers path; do
        if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
            echo "/sys/fs/cgroup${path%/}"
        elif [[ ,$controllers, =~ ,(memory|cpu|pids), ]]; then
            echo "/sys/fs/cgroup/$controllers${path%/}"
        fi
    done </proc/self/cgroup
}

# Whether limits on memory and processes must work. An ordinary user's may, but need not.
limits_must_work() {
    local path top=/sys/fs/cgroup/cgroup.controllers
    ((EUID == 0)) || return
    [[ ! -e $top ]] || { grep -qw memory $top && grep -qw pids $top; } || return
    for path in $(own_cgroups); do
        [[ -w $path ]] || return
    done
    [[ ${path:-} ]]
}

# Whether they cannot: no cgroup is this user's, and no service manager would make one.
limits_cannot_work() {
    local path
    [[ ! -e /run/user/$EUID/bus && ! ${DBUS_SESSION_BUS_ADDRESS:-} ]] || return
    for path in $(own_cgroups); do
        [[ ! -w $path ]] || return
    done
}

needs_limits() {
    needs_root "count on a cgroup"
    limits_must_work || skip "this host's cgroups are read-only, or lack a controller"
}

# Debian 12 offers every kernel that the tests boot, so there a missing one is a failure.
NO_KERNELS="this host is not Debian 12 on x86-64, and has no such kernel to boot"
kernels_must_exist() {
    [[ $(uname -m) == x86_64 ]] && grep -qsx VERSION_CODENAME=bookworm /etc/os-release
}

# needs_kernel SERIES [generic|cloud]: sets $KERNEL to Debian's package.
needs_kernel() {
    # shellcheck disable=SC2034 # for the caller
    KERNEL=$(XDG_CACHE_HOME=$REAL_CACHE "$SOURCE_TREE/tests/lab/kernel-deb" "$@") && return
    kernels_must_exist || skip "$NO_KERNELS"
    false
}

QEMU=qemu-system-${HOSTTYPE}

# For setup_file, which cannot skip. Sets $VMM, and either $FILES to $CORDON_VM_FILES or what
# tests/vm/files made, or $OBSTACLE to the reason for a skip. Fails if the files should have been
# made and were not.
find_guest() {
    export VMM=${CORDON_VMM:-${CORDON_LAB:+firecracker}} FILES='' OBSTACLE=''
    VMM=${VMM:-qemu}
    local program status=0
    for program in fcboot rootfsmk "$@" "${VMM/qemu/$QEMU}"; do
        command -v "$program" >/dev/null || OBSTACLE=${OBSTACLE:-"$program is not on PATH"}
    done
    [[ ! $OBSTACLE ]] || return 0
    FILES=${CORDON_VM_FILES:-$(XDG_CACHE_HOME=$REAL_CACHE "$SOURCE_TREE/tests/vm/files")} || status=$?
    # 77 is for what could not be fetched, as against made.
    ((status == 77)) || return "$status"
    if ! kernels_must_exist; then
        OBSTACLE=$NO_KERNELS
    elif ((EUID != 0)) && ! grep -qs "^$(id -un):" /etc/subuid; then
        OBSTACLE="only root can make a guest's root without subordinate ids"
    fi
    [[ $OBSTACLE ]]
}

needs_guest() {
    find_guest "$@"
    [[ ! $OBSTACLE ]] || skip "$OBSTACLE"
}
