#!/usr/bin/env bats
# What the release made, this build opens. Its policies and printed chains are fixtures in released/,
# which released/make wrote. The rest depends on the machine, so the release is built to make it.
# lab: 6.12
# before-lab: released/build kernel
# shellcheck disable=SC2016,SC2030,SC2031 # the inner shells expand these; each test has its $output

load helpers/common
load helpers/net

FIXTURES=$BATS_TEST_DIRNAME/released

setup() {
    common_setup
    unset XDG_STATE_HOME
}

teardown() {
    common_teardown
    bed_stop
}

# needs_release [kernel]: sets $RELEASE to the directory of its programs.
needs_release() {
    local status=0
    RELEASE=$(XDG_CACHE_HOME=$REAL_CACHE "$FIXTURES/build" "$@") || status=$?
    ((status != 77)) || skip "this copy of the source lacks the release's commit"
    ((status == 0))
}

released() {
    PATH=$RELEASE:${PATH//"$CORDON_BUILD:"/} "$RELEASE/$1" "${@:2}"
}

# pasted NAME SHELL-LINE: runs the line as the command of that printed chain.
pasted() {
    echo "$2" >job
    "${ON_HOST[@]}" sh "$FIXTURES/$1.chain"
}

start_hosts() {
    needs egressctl ip openssl curl
    needs_user_namespaces
    bed_start "$BATS_TEST_TMPDIR/bed"
    bed_environment
    cp "$BED/ca.pem" .
}

# Each of these takes the name of a chain, and shows some of its rules at work.
default_holds() {
    echo secret | tee .env token >~/key
    run -3 pasted "$1" "cat .env $HOME/key; echo written >made; exit 3"
    never_said secret
    [[ $(<made) == written ]]
}

rules_hold() {
    echo granted >"$OUTSIDE/file"
    echo secret >token
    cp "$CORDON_BUILD/attempt" .
    GREETING=hello OTHER=secret run -0 pasted "$1" 'cat token ../outside/file; echo "$GREETING$OTHER"
        ./attempt call memfd_create; ! touch ../outside/new 2>/dev/null'
    [[ $output == $'granted\nhello\nEPERM' ]]
}

host_holds() {
    run -6 pasted "$1" 'curl -s --cacert ca.pem https://a.test/ && curl -s --cacert ca.pem https://b.test/'
    [[ ${lines[0]} == "this is a.test" && $(world_saw 'b\.test') == 0 ]]
    on_host curl -sS https://b.test/
}

limits_hold() {
    local hog='dd if=/dev/zero of=/dev/null bs=96M count=1' crowd='for i in $(seq 30); do sleep 60 & done'
    run -0 pasted default "$hog; $crowd"
    run -137 pasted "$1" "exec $hog"
    run ! pasted "$1" "$crowd"
    said fork
}

@test "a policy written for the release means the same" {
    needs_limits
    mkdir -p deploy packages/a
    echo secret | tee packages/a/secrets.json >.env
    echo shown >.env.test
    BUILD_CACHE=$OUTSIDE MYAPP_A=passed OTHER=secret run -0 cordon -p "$FIXTURES/written.ini" sh -c '
        cat packages/a/secrets.json .env .env.test; echo "$MYAPP_A$OTHER $PYTHONUNBUFFERED"
        touch made "$0/cached"' "$OUTSIDE"
    [[ $output == $'shown\npassed 1' && -e made && -e $OUTSIDE/cached ]]
    run cordon -p "$FIXTURES/written.ini" sh -c 'echo started; touch deploy/new'
    said started
    [[ ! -e deploy/new ]]
    run -137 cordon -p "$FIXTURES/written.ini" dd if=/dev/zero of=/dev/null bs=600M count=1
}

@test "a policy that the release learnt grants what it did" {
    [[ -r /var/lib/dpkg/status ]] || skip "this host has no dpkg database"
    run -1 cordon head -c 1 /var/lib/dpkg/status
    cordon -p "$FIXTURES/learnt.ini" cat /var/lib/dpkg/status | cmp - /var/lib/dpkg/status
}

@test "the release's printed chains confine: the default, one with rules, and one on a copy" {
    default_holds default
    default_holds rules
    rules_hold rules
    run -3 pasted copy 'touch dropped; exit 3'
    pasted copy 'touch kept'
    [[ ! -e dropped && -e kept ]]
}

@test "the release's printed chain with an allowed host reaches it alone" {
    start_hosts
    default_holds host
    host_holds host
}

@test "the release's printed chains with limits keep them, also with an allowed host and rules" {
    needs_limits
    default_holds limits
    limits_hold limits
    start_hosts
    rm made
    default_holds everything
    rules_hold everything
    host_holds everything
    limits_hold everything
}

# bats test_tags=slow
@test "the fixtures are what the release makes" {
    [[ -r /var/lib/dpkg/status ]] || skip "this host has no dpkg database"
    needs_release
    "$FIXTURES/make" "$RELEASE" .
    diff --exclude=build --exclude=make --exclude=written.ini "$FIXTURES" .
    released cordon -p "$FIXTURES/written.ini" --print true
}

# The release keeps changes, because the host has made ./new too. Sets $LINE to the command that it
# printed, with this build's program in place of its own.
keep_changes() {
    needs_release
    mkdir "it's here"
    cd "it's here" || return
    echo old | tee edited >gone
    hosts_turn() { eventually test -e "$OUTSIDE/waiting" && echo host >new && echo; }
    clash() {
        hosts_turn | released cordon --mode apply --rw "$OUTSIDE" --protect -guarded sh -ec '
            echo inside | tee edited >new; rm gone; mkdir deep; ln -s ../new deep/link; chmod +x new
            : >"$0/waiting"; read go' "$OUTSIDE"
    }
    run -125 clash
    KEPT=$(sed -n 's/.* kept in //p' <<<"$output")
    LINE=$(sed -n 's/.*to apply them, run: //p' <<<"$output")
    [[ -e $KEPT && $LINE == *"$RELEASE/cordon-changes "* ]]
    LINE=${LINE/"$RELEASE"/"$CORDON_BUILD"}
}

changes_are_applied() {
    [[ $(cat edited deep/link) == $'inside\ninside' && -x new && ! -e gone && ! -e $KEPT ]]
}

# bats test_tags=slow
@test "changes that the release kept outlast a run, and the line that it printed applies them" {
    keep_changes
    cordon --mode apply true
    run -125 env -C / sh -c "$LINE"
    said "conflict at new"
    [[ $(cat edited new) == $'old\nhost' ]]
    rm new
    env -C / sh -c "$LINE"
    changes_are_applied
}

# bats test_tags=slow
@test "with --force, as the release advised, that line overwrites what conflicts" {
    keep_changes
    sh -c "$LINE --force"
    changes_are_applied
}

# bats test_tags=slow,kernel
@test "the release's root image and kernel directory boot, and its snapshot is restored" {
    local vmm=${CORDON_VMM:-${CORDON_LAB:+firecracker}}
    vmm=${vmm:-qemu}
    needs fcboot fcsnap busybox "${vmm/qemu/qemu-system-x86_64}"
    needs_kernel 6.12 cloud
    needs_release kernel
    mkdir -p "$OUTSIDE/root/bin"
    cp "$(command -v busybox)" "$OUTSIDE/root/bin/sh"
    echo image >"$OUTSIDE/root/origin"
    released rootfsmk -o "$OUTSIDE/root.ext4" "$OUTSIDE/root"
    local common=(--vmm "$vmm") machine=(--rootfs "$OUTSIDE/root.ext4" --kernel "$RELEASE/6.12" --ram 128M)
    limits_must_work || common+=(--best-effort)
    echo workspace >input
    local job='read -r a </origin; read -r b <input; read -r c; echo $a $b $c >result; echo said; exit 0'

    run -0 fcboot "${common[@]}" "${machine[@]}" --workspace . --mode apply -- sh -ec "$job" <<<boot
    said said
    [[ $(<result) == "image workspace boot" ]]

    released fcsnap create "$OUTSIDE/snap" "${common[@]}" "${machine[@]}" -- \
        sh -c 'echo snapshot >/origin' </dev/null
    fcsnap verify "$OUTSIDE/snap"
    run -0 fcboot "${common[@]}" --snapshot "$OUTSIDE/snap" --events "$OUTSIDE/events" --workspace . \
        --mode apply -- sh -ec "$job" <<<clone
    said said
    [[ $(<result) == "snapshot workspace clone" ]]
    grep -q '"start":"restore"' "$OUTSIDE/events"
}
