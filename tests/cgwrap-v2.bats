#!/usr/bin/env bats
# Where cgwrap puts its cgroup in v2: delegated trees, containers, and a real systemd. These tests
# rearrange the machine, so they run only in the lab.
# lab: 6.1 6.12
# shellcheck disable=SC2016 # quoted scripts are for the wrapped shell
# bats file_tags=lab-only

load helpers/common
load helpers/cgroup

ALL=(--memory 64M --cpus 4 --pids 30)
ALL_SHOWN='67108864 0 400000/100000 30'
NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

setup() {
    [[ ${CORDON_LAB:-} ]] || skip 'it runs only in the lab'
    common_setup
    make_pen
    # Where any user can reach them.
    PUBLIC=$(mktemp -d /var/tmp/cgwrap.XXXXXX)
    chmod 777 "$PUBLIC"
    cp "$CORDON_BUILD"/{cgwrap,helpers/describe-limits} "$SHOW_LIMITS" "$PUBLIC"
    PATH=$PUBLIC:$PATH
    cd "$PUBLIC" || return
}

teardown() {
    common_teardown
    remove_pen
}

# Boots systemd as process 1 of namespaces rooted at the pen, with a manager for the user nobody.
# `login COMMAND` then runs as that user in a cgroup of root's, as an SSH session does.
boot_systemd() {
    needs busctl dbus-daemon
    [[ -e /usr/lib/systemd/user/dbus.socket ]] || skip 'dbus-user-session is not installed'
    echo '+memory +cpu +pids' >"$PEN/cgroup.subtree_control"
    cat >boot <<'END'
umount /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs -o mode=755 none /etc/systemd
mkdir /etc/systemd/system
printf '[Manager]\nDefaultTimeoutStartSec=10min\n' >/etc/systemd/system.conf
for target in sysinit basic lab; do
    printf '[Unit]\nDefaultDependencies=no\n' >/etc/systemd/system/$target.target
done
echo Wants=dbus.socket user@65534.service >>/etc/systemd/system/lab.target
for wants in /lib/systemd/system/*.wants /lib/systemd/system-generators; do
    mount -t tmpfs none "$wants"
done
exec env -i container=lab /lib/systemd/systemd --unit=lab.target --log-target=kmsg
END
    background unshare --pid --fork --kill-child --mount --mount-proc \
        penned unshare --cgroup sh -e boot &>boot.log
    eventually pgrep -P $! >init
    # Emulated on a busy machine, the boot can take minutes.
    local bus
    bus=/proc/$(<init)/root/run/user/65534/bus
    for _ in 1 2 3 4 5; do ! eventually test -S "$bus" 2>/dev/null || break; done
    test -S "$bus"
    SESSION=$PEN/leaf/user.slice/user-65534.slice/session
    mkdir "$SESSION"
}

in_session() {
    sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$SESSION" \
        nsenter --target "$(<init)" --pid --mount --cgroup --wd="$PUBLIC" "$@"
}

login() {
    in_session "${NOBODY[@]}" env "$@"
}

@test "root in the root cgroup needs nothing else" {
    run -0 cgwrap "${ALL[@]}" show-limits
    [[ $output == "$ALL_SHOWN" ]]
    run -0 describe-limits
    said 'memory, cpus, pids (cgroup v2)'
}

@test "an ordinary user is refused with the cure, until a cgroup is delegated" {
    run -125 penned "${NOBODY[@]}" cgwrap --pids 9 true
    said 'delegated to this user'
    run -1 penned "${NOBODY[@]}" describe-limits
    said 'not memory, cpus, pids: '
    chown -R nobody "$PEN"
    run -0 penned "${NOBODY[@]}" cgwrap "${ALL[@]}" show-limits
    [[ $output == "$ALL_SHOWN" ]]
}

@test "a service's cgroup that systemd delegated without a mark needs no bus" {
    local service=(penned unshare --mount sh -ec
        'mount -t tmpfs none /run; mkdir -p /run/systemd/system; exec "$@"' - "${NOBODY[@]}")
    run -125 "${service[@]}" cgwrap "${ALL[@]}" show-limits
    said 'cannot reach systemd'
    chown -R nobody "$PEN"
    run -0 "${service[@]}" cgwrap "${ALL[@]}" show-limits
    [[ $output == "$ALL_SHOWN" ]]
}

@test "the limits of the caller's own cgroup follow the command out of it" {
    echo '+memory +pids' >"$PEN/cgroup.subtree_control"
    echo 32M >"$PEN/leaf/memory.max"
    echo 20 >"$PEN/leaf/pids.max"
    run -0 penned cgwrap --pids 30 --cpus 4 show-limits
    [[ $output == '33554432 0 400000/100000 20' ]]
}

@test "a controller that is not delegated is refused, and --best-effort keeps the others" {
    echo '+memory +pids' >"$PEN/cgroup.subtree_control"
    mkdir "$PEN/leaf/in"
    chown -R nobody "$PEN/leaf"
    local user=(sh -c 'echo 0 >"$0" && exec "$@"' "$PEN/leaf/in/cgroup.procs" "${NOBODY[@]}")
    run -125 "${user[@]}" cgwrap "${ALL[@]}" show-limits
    said 'has no cpu controller'
    run -0 "${user[@]}" cgwrap "${ALL[@]}" --best-effort=cpus show-limits
    said '67108864 0 max/100000 30'
}

@test "as a container's only process it steps aside, and leaves the cgroup as it was" {
    echo '+memory +cpu +pids' >"$PEN/cgroup.subtree_control"
    local container=(penned unshare --cgroup --mount sh -ec
        'umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; exec "$@"' -)
    run -0 "${container[@]}" cgwrap "${ALL[@]}" show-limits
    [[ $output == "$ALL_SHOWN" ]]
    [[ -z $(<"$PEN/leaf/cgroup.subtree_control") && -z $(find "$PEN/leaf" -mindepth 1 -type d) ]]
    run -125 "${container[@]}" sh -c 'cgwrap --pids 9 true; exit'
    said 'holds other processes'
}

# One test, because systemd is slow to boot under emulation.
@test "under systemd it works for a logged-in user and for root, and leaves no scope" {
    boot_systemd
    no_scopes() { [[ -z $(find "$PEN" -name 'cordon-*') ]]; }

    run -0 login cgwrap "${ALL[@]}" sh -c 'show-limits; cat /proc/self/cgroup'
    said "$ALL_SHOWN"
    said /user@65534.service/
    run -137 login cgwrap --memory 32M dd if=/dev/zero of=/dev/null bs=96M count=1
    said 'memory limit'
    run -0 login cgwrap --pids 30 cgwrap --memory 64M cat /proc/self/cgroup
    [[ $output == */cordon-*.scope/cordon-*/cordon-*/command ]]
    run -0 login describe-limits
    said 'memory, cpus, pids (cgroup v2 through systemd)'

    # The limits outlast a reload, at which systemd rewrites the cgroups that it manages.
    run -0 login XDG_RUNTIME_DIR=/run/user/65534 cgwrap "${ALL[@]}" \
        sh -c 'systemctl --user daemon-reload && show-limits'
    [[ $output == "$ALL_SHOWN" ]]

    # A service's own limit follows the command into the scope.
    run -0 in_session systemd-run --quiet --scope -p MemoryMax=48M cgwrap --pids 30 show-limits
    [[ $output == '50331648 0 max/100000 30' ]]

    # A daemon that outlives a kill of both processes keeps its scope until the next run.
    run login cgwrap --pids 30 sh -c \
        "$DAEMON"'; read -r _ _ _ front _ </proc/$PPID/stat; kill -STOP $PPID; kill -KILL $front $PPID'
    local node
    node=$(find "$PEN" -regex '.*/cordon-[0-9a-f]*\.scope/cordon-[0-9a-f]*')
    # That run ends the daemon, and leaves all removing to systemd, which a bystander holds up.
    background sleep 300
    echo $! >"${node%/*}/supervisor/cgroup.procs"
    grep -qx 'populated 1' "$node/cgroup.events"
    login cgwrap --pids 30 true
    grep -qx 'populated 0' "$node/cgroup.events"
    kill $!
    eventually no_scopes

    run -125 in_session setpriv --reuid 1 --regid 1 --clear-groups cgwrap --pids 30 true
    said 'loginctl enable-linger'
    run -125 in_session unshare --pid --fork --mount-proc cgwrap --pids 30 true
    said 'another PID namespace'
}
