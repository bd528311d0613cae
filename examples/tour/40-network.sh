# shellcheck shell=bash
heading "egressctl: only the named hosts"

if ! command -v egressctl >/dev/null || [[ ! -d $TOUR/../../tests/net ]] ||
    ! unshare --user --map-root-user --net true 2>/dev/null; then
    skip "it needs egressctl, the source tree, and unprivileged user namespaces."
fi

say "a.test and b.test are stand-ins on one address, in namespaces with no link to your network."
# shellcheck source=../../tests/net/bed.bash
source "$TOUR/../../tests/net/bed.bash"
trap bed_stop EXIT
bed_start "$PWD/bed"
bed_environment
egressctl() {
    on_host egressctl "$@"
}

say "An allowed host works, with no proxy settings and no root."
show "egressctl run --allow a.test -- curl -sS https://a.test/"

say "Any other name does not exist, and the denial says what to add."
show_refused "egressctl run --allow a.test -- curl -s https://b.test/"

say "Nor does the allowed name lead to its neighbour."
show_refused "egressctl run --allow a.test -- curl -s --connect-to ::a.test: https://b.test/"

say "A verdict can be had without sending anything."
show_refused "egressctl check --allow '*:*' 169.254.169.254:80"
