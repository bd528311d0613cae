#!/usr/bin/env bats
# Forks: snapshots of a held VM. QEMU, or Firecracker in the lab and from fcboot-kvm.bats.
# CORDON_CLONES is how many clones go on from one.
# lab: 6.12
# before-lab: vm/files
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # the guest's shell expands these; bats sets $stderr
# bats file_tags=slow

load helpers/common
load vm/common
load vm/snapshot
load helpers/hold

setup_file() { find_machine; }
setup() {
    snapshot_setup
    SNAP=$OUTSIDE/fork
}
teardown() { common_teardown; }

# A server whose count is only in its memory. It logs to the output of the command that started it.
SERVER='mkfifo /tmp/ask /tmp/answer
    (n=0; while read -r _ </tmp/ask; do n=$((n + 1)); echo "log"; echo $n >/tmp/answer; done) &'
COUNT='echo >/tmp/ask; read -r n </tmp/answer; echo $n'
IDENTITY='read -r id </proc/sys/kernel/random/boot_id; echo $id
    read -r id </proc/sys/kernel/random/uuid; echo $id'

# bats test_tags=kernel
@test "clones of a held VM each go on from its state, and so does the holder" {
    local count=${CORDON_CLONES:-2} n began
    echo first >notes
    hold fcboot "${MACHINE[@]}" --disk 64M --workspace . --events "$EVENTS"
    joined "$SERVER"
    joined "$COUNT; echo unapplied >>notes; echo tool >/opt/tool; $IDENTITY" >"$OUTSIDE/before"
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    grep -q "\"event\":\"save\".*\"snapshot\":\"$SNAP\"" "$EVENTS"
    [[ $(stat -c %a "$SNAP" "$SNAP/memory" | paste -sd ' ') == "700 400" ]]

    began=$EPOCHSECONDS
    run -0 joined "$COUNT; $COUNT; echo later >>notes; date +%s; $IDENTITY"
    [[ ${lines[*]:0:2} == "2 3" && ${lines[3]} == "$(sed -n 2p "$OUTSIDE/before")" ]]
    ((lines[2] >= began - 1 && lines[2] <= EPOCHSECONDS + 1))
    printf '%s\n' "${lines[@]:3}" >"$OUTSIDE/identities"

    for ((n = 0; n < count; n++)); do
        began=$EPOCHSECONDS
        run -0 fcboot --snapshot "$SNAP" -- sh -ec "$COUNT; date +%s; $IDENTITY
            echo $n >>notes; cat notes /opt/tool" </dev/null
        [[ ${lines[0]} == 2 && ${lines[*]:4} == "first unapplied $n tool" ]]
        ((lines[1] >= began - 1 && lines[1] <= EPOCHSECONDS + 1))
        printf '%s\n' "${lines[@]:2:2}" >>"$OUTSIDE/identities"
    done
    [[ $(sort -u "$OUTSIDE/identities" | grep -cE '^[0-9a-f-]{36}$') == $((2 * count + 2)) ]]
    [[ $(<notes) == first ]]

    # A second time, over the first.
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    [[ $(joined "$COUNT") == 4 ]]
    stop
    [[ $(fcboot --snapshot "$SNAP" -- sh -c "$COUNT; tail -n 1 notes" </dev/null) == $'4\nlater' ]]
    eventually no_vmm_is_left
}

# bats test_tags=kernel
@test "a clone takes the host's edits, writes back, and can itself be held and saved" {
    echo old | tee edited gone clash touched >/dev/null
    fcsnap create "$OUTSIDE/base" "${MACHINE[@]}" --disk 64M -- sh -c 'echo layer >/opt/base' </dev/null
    hold fcboot --snapshot "$OUTSIDE/base" --workspace . --user nobody
    joined "$SERVER"
    joined 'echo made >made; echo guest >clash; rm touched'
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    stop
    rm -r "$OUTSIDE/base"

    echo host | tee edited clash >/dev/null
    rm gone
    touch touched
    run -0 --separate-stderr fcboot --snapshot "$SNAP" --mode apply -- sh -ec '
        [ ! -e gone ]; [ ! -e touched ]; id -un; cat /opt/base edited; echo clone >>edited' </dev/null
    [[ $output == $'nobody\nlayer\nhost' && $stderr == *clash.set-aside* ]]
    [[ $(cat made edited clash clash.set-aside*) == $'made\nhost\nclone\nhost\nguest' ]]

    # Going back, with the host's files as they are now.
    hold fcboot --snapshot "$SNAP" --workspace .
    run -0 --separate-stderr joined "$COUNT; cat edited; $IDENTITY"
    [[ ${lines[*]:0:3} == "1 host clone" ]]
    local boot=${lines[3]}
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    joined --mode apply "$COUNT >count"
    stop
    run -0 fcboot --snapshot "$SNAP" -- sh -ec "$COUNT; cat /opt/base; $IDENTITY" </dev/null
    [[ $(<count) == 2 && ${lines[*]:0:2} == "2 layer" && ${lines[2]} != "$boot" ]]
}

@test "what cannot be saved or cloned is refused with the cause, and the holder goes on" {
    echo private >plans
    cp --sparse=always "$FILES/root.ext4" "$OUTSIDE/root"
    hold fcboot "${MACHINE[@]}" --rootfs "$OUTSIDE/root" --disk 64M --workspace .
    local save=(fcsnap create "$SNAP" --from-hold "$SOCKET")
    started 'echo; exec sleep 600'
    run -125 "${save[@]}"
    said "a joined command is running"
    kill -KILL "$JOINER"
    finished "$JOINER"
    run -125 fcsnap create inside --from-hold "$SOCKET"
    said "outside the workspace"
    run -125 "${save[@]}" --ram 1G
    said "no other option"
    run -125 fcsnap create "$SNAP" --from-hold "$OUTSIDE/none"
    said "nothing holds"
    [[ ! -e $SNAP && ! -e inside ]]

    "${save[@]}"
    fcsnap verify "$SNAP"
    fcsnap info "$SNAP" --json | jq -e --arg here "$PWD" '.fork and .workspace == $here'
    run -125 fcsnap create "$OUTSIDE/other" --from "$SNAP"
    said "saved from a held VM"
    run -125 fcboot --snapshot "$SNAP" --workspace . --hide plans -- true
    said "which this policy hides"
    mkdir "$OUTSIDE/elsewhere"
    run -125 fcboot --snapshot "$SNAP" --workspace "$OUTSIDE/elsewhere" -- true
    said "it holds the workspace $PWD"
    run -125 fcboot --snapshot "$SNAP" --user nobody -- true
    said "belongs to the image's user"
    run -125 egressctl run --allow a.test -- fcboot --snapshot "$SNAP" -- true
    said "held without a network"
    [[ $(fcboot --snapshot "$SNAP" --workspace . -- cat plans </dev/null) == private ]]

    touch "$OUTSIDE/root"
    run -125 "${save[@]}"
    said "has changed since the VM started"
    [[ $(joined 'cat plans') == private ]]
    stop

    hold cordon
    run -125 "${save[@]}"
    said "only a VM can be saved"
    stop
}

@test "the clone of a VM with a network has its own caller's, or none" {
    [[ -w /dev/net/tun ]] || skip "this user may not open /dev/net/tun"
    # The gate answers lookups by itself, so nothing leaves the namespace.
    hold cordon "${MACHINE[@]}" --disk 64M --allow a.test
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    run -2 joined 'getent ahostsv4 a.test b.test'
    said "STREAM a.test"
    stop
    run -2 cordon --snapshot "$SNAP" --allow b.test -- getent ahostsv4 a.test b.test </dev/null
    said "STREAM b.test"
    never_said "STREAM a.test"
    [[ $(cordon --snapshot "$SNAP" -- cat /sys/class/net/eth0/operstate </dev/null) == down ]]
}

@test "a save that is interrupted leaves the older snapshot, and one whose holder is ended is finished" {
    hold fcboot "${MACHINE[@]}" --vmm qemu --disk 64M
    fcsnap create "$SNAP" --from-hold "$SOCKET"
    local vmm before idle
    # QEMU's state comes through a pipe, which shows that the holder has begun.
    pipes() { find "/proc/$HOLDER/fd" -lname 'pipe:*' | wc -l; }
    is_saving() { (($(pipes) > idle)); }
    vmm=$(vmm_of "$HOLDER") before=$(<"$SNAP/manifest") idle=$(pipes)
    kill -STOP "$vmm"
    background fcsnap create "$SNAP" --from-hold "$SOCKET"
    eventually is_saving
    kill $!
    finished $!
    kill -CONT "$vmm"
    joined true
    [[ $(<"$SNAP/manifest") == "$before" ]]

    # A signal to the holder waits for the save.
    kill -STOP "$vmm"
    background fcsnap create "$SNAP" --from-hold "$SOCKET"
    eventually is_saving
    kill "$HOLDER"
    kill -CONT "$vmm"
    wait $!
    eventually gone "$HOLDER"
    finished "$HOLDER"
    [[ $status == 143 && $(<"$SNAP/manifest") != "$before" ]]
}

# bats test_tags=lab-only
@test "a save that a limit on files would kill Firecracker for is refused" {
    hold cordon "${MACHINE[@]}" --disk 64M --file-size 100M
    run -125 fcsnap create "$SNAP" --from-hold "$SOCKET"
    said "--file-size"
    joined true
}
