# The start of a command in a stored image of 400 MB, against bubblewrap and podman.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
peer bwrap && peer busybox || exit 0
versions bwrap podman
cd "$BENCH_DIR"
COPIES=1
# shellcheck source=images.bash
. "$SOURCE_TREE/tests/bench/images.bash"
mkdir -p small/bin
cp "$(command -v busybox)" small/bin/true
tar -C small -cf small.tar bin
"$SOURCE_TREE/tests/helpers/make-image" oci layout 0.tar.gz small.tar

use_copies
export XDG_CACHE_HOME=$BENCH_DIR/cache
git init -q work
cd work
echo TOKEN=secret >.env
cordon --image ../layout --save-image large -- true
commands=(bare ../small/bin/true bubblewrap "bwrap --unshare-all --ro-bind / / $BENCH_DIR/small/bin/true"
    cordon "cordon --rox ../small -- ../small/bin/true" "cordon --image" "cordon --image large -- true"
    "cordon --image --root" "cordon --image large --root -- true")
measure 10 50 "${commands[@]}"
target "added by cordon --image, over what bubblewrap adds" \
    "(${MEDIAN[cordon --image]} - ${MEDIAN[bare]}) / (${MEDIAN[bubblewrap]} - ${MEDIAN[bare]})" 1.0

peer podman || exit 0
PODMAN="podman --root $BENCH_DIR/podman --runroot $BENCH_DIR/run --tmpdir $BENCH_DIR/tmp --events-backend none --runtime runc"
trap '$PODMAN rmi -af >/dev/null; umount -q "$BENCH_DIR/podman/overlay" || true; rm -rf "$BENCH_DIR"' EXIT
image=$(cd .. && $PODMAN pull -q oci:layout)
read -ra RUN <<<"$PODMAN run --rm --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --user 0 $image true"
works podman "${RUN[@]}" || exit 0
heading "Against podman"
measure 3 10 "podman run --rm" "${RUN[*]}" "cordon --image" "cordon --image large -- true"
target "cordon --image over podman run --rm" "${MEDIAN[cordon --image]} / ${MEDIAN[podman run --rm]}" 0.1
