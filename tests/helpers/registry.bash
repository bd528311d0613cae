# Registries on loopback. Load it after helpers/common, and call common_teardown.
# shellcheck disable=SC2034 # the tests use these variables

# Keeps the machine's own settings, and any registry that they name, away from the test.
registry_setup() {
    unset CORDON_REGISTRY CONTAINERS_REGISTRIES_CONF REGISTRY_AUTH_FILE DOCKER_CONFIG \
        {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY CURL_CA_BUNDLE SSL_CERT_{FILE,DIR}
    mkdir -p "$HOME"/.config/{containers,docker}
    : >"$HOME/.config/containers/registries.conf"
    echo '{}' >"$HOME/.config/docker/daemon.json"
}

# Starts docker-registry, with its files in a new directory, and sets $REGISTRY to its HOST:PORT.
start_registry() {
    local top
    needs docker-registry skopeo
    registry_setup
    top=$(mktemp -d "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/registry.XXXXXX")
    printf '%s\n' 'version: 0.1' "storage: {filesystem: {rootdirectory: $top/data}}" \
        'http: {addr: "127.0.0.1:0"}' >"$top/config.yml"
    background docker-registry serve "$top/config.yml" >"$top/log" 2>&1
    eventually grep -q 'listening on' "$top/log"
    REGISTRY=$(sed -n 's/.*listening on \(127[0-9.:]*\).*/\1/p' "$top/log")
    REGISTRY_LOG=$top/log
}

# push_image SOURCE NAME[:TAG] [OPTION]...: copies an OCI layout or a docker archive to $REGISTRY.
push_image() {
    local source=docker-archive:$1
    [[ ! -d $1 ]] || source=oci:$1
    skopeo --insecure-policy copy --quiet --dest-tls-verify=false "${@:3}" "$source" \
        "docker://$REGISTRY/$2"
}

# stand_in NAME LAYOUT [OPTION]...: starts helpers/stand-in-registry. Sets the variable NAME to its
# HOST:PORT, and logs its requests to NAME.log.
stand_in() {
    rm -f "$1.port"
    background python3 "$SOURCE_TREE/tests/helpers/stand-in-registry" "$@"
    eventually test -s "$1.port"
    printf -v "$1" '127.0.0.1:%s' "$(<"$1.port")"
}
