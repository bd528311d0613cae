# What the tests of the examples share. Load helpers/common first.
# shellcheck disable=SC2034 # the tests use these variables

EXAMPLES=$SOURCE_TREE/examples
OFFLINE=$SOURCE_TREE/tests/examples/offline
TOOLS=${XDG_DATA_HOME:-$REAL_HOME/.local/share}/cordon/example-tests

# Skips the test unless build-aux/packages/examples.sh has fetched each of these.
needs_fetched() {
    local name
    for name; do
        [[ ! -e $TOOLS/$name/ready ]] || continue
        [[ $name != conda-forge ]] || needs micromamba
        skip "./bootstrap has not fetched $name"
    done
}

needs_vm() {
    needs fcboot rootfsmk qemu-system-x86_64 busybox tcc dpkg
    needs_kernel 6.12 cloud
}

# Copies the sample project here, and starts the hosts that it fetches from. Load net/bed first.
start_project() {
    needs egressctl curl openssl ip
    cp -r "$EXAMPLES/three-tiers/project/." .
    bed_start "$BATS_TEST_TMPDIR/bed"
    bed_environment
    mkdir "$BED/www/a.test"
    echo '#define GREETING "hello"' >"$BED/www/a.test/greeting.h"
}

setup() {
    common_setup
    echo hunter2 >~/secret
}

teardown() {
    common_teardown
}
