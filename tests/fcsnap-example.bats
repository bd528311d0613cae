#!/usr/bin/env bats
# examples/snapshot/run. CORDON_COMMANDS is how many test commands it runs; the full size is 40.
# bats file_tags=slow

load helpers/common
load vm/common
load vm/snapshot

setup_file() { find_machine; }
setup() { snapshot_setup; }

@test "pytest is installed into a snapshot, and runs with no network in clean clones and in a held VM" {
    needs egressctl ip
    [[ -w /dev/net/tun ]] || skip "this user may not open /dev/net/tun"
    /usr/bin/python3 -c 'import pip, pytest' || skip "this machine's Python lacks pip or pytest"
    local count=${CORDON_COMMANDS:-2}
    COMMANDS=$count run -0 unshare --net sh -c 'ip link set lo up && exec "$@"' - \
        "$SOURCE_TREE/examples/snapshot/run" "${MACHINE[@]}" --ram 256M
    [[ $output =~ "The registry sent "[1-9] ]]
    [[ $(grep -cE '^clone [0-9]+: 2 passed' <<<"$output") == "$count" ]]
    [[ $(grep -cE '^held [0-9]+: 2 passed' <<<"$output") == "$count" ]]
    eventually no_vmm_is_left
}
