# A pull from docker-registry on loopback to an unpacked directory, against skopeo and umoci.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
peer docker-registry && peer skopeo && peer umoci || exit 0
versions skopeo umoci
cd "$BENCH_DIR"
# shellcheck source=images.bash
. "$SOURCE_TREE/tests/bench/images.bash"

export XDG_CACHE_HOME=$BENCH_DIR/cache CONTAINERS_REGISTRIES_CONF=$BENCH_DIR/registries.conf
touch registries.conf
printf '%s\n' 'version: 0.1' "storage: {filesystem: {rootdirectory: $BENCH_DIR/data}}" \
    'http: {addr: "127.0.0.1:0"}' >config.yml
docker-registry serve config.yml >log 2>&1 &
server=$!
trap 'kill "$server"; rm -rf "$BENCH_DIR"' EXIT
until grep -q 'listening on' log; do kill -0 "$server" && sleep 0.1; done
registry=docker://$(sed -n 's/.*listening on \(127[0-9.:]*\).*/\1/p' log)
for image in one ten; do
    skopeo --insecure-policy copy -q --dest-tls-verify=false "oci:$image" "$registry/$image"
done
rm -r one ten

cat >peer.sh <<END
skopeo --insecure-policy copy -q --src-tls-verify=false $registry/one oci:layout:latest
umoci unpack $( ((EUID == 0)) || echo --rootless) --image layout:latest bundle
END
# Neither side pays for removing the other's files, or for writing them back.
hyperfine() {
    command hyperfine --prepare "sh -c 'rm -rf layout bundle cache; sync'" "$@"
}
measure 2 3 'skopeo and umoci' 'sh -e peer.sh' rootfsmk "rootfsmk --store directory $registry/one"
measure 1 1 'rootfsmk, ten times the size' "rootfsmk --store directory $registry/ten"

peak() {
    rm -rf cache
    command time -f %M rootfsmk --store directory "$registry/$1" 2>&1
}
target 'time, against skopeo and umoci' "${MEDIAN[rootfsmk]} / ${MEDIAN['skopeo and umoci']}" 0.5
target 'time at ten times the size, against ten times the time' \
    "${MEDIAN['rootfsmk, ten times the size']} / ${MEDIAN[rootfsmk]} / 10" 1.1
target 'peak memory, MiB' "$(peak one) / 1024" 128
target 'peak memory at ten times the size, MiB' "$(peak ten) / 1024" 128
