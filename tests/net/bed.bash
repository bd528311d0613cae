# For tests, benchmarks and the tour: starts tests/net/bed, and runs commands in its namespaces.
# shellcheck disable=SC2034 # their users read these variables

NET_TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
PATH=$PATH:/usr/sbin:/sbin
PYTHON=/usr/bin/python3
CLIENT=("$PYTHON" "$NET_TESTS/client.py")

# bed_start DIR
bed_start() {
    export BED=$1 BED_HOST BED_WORLD
    mkdir -p "$BED"
    "$NET_TESTS/bed" "$BED" </dev/null >"$BED/errors" 2>&1 3>&- &
    BED_HOST=$!
    until [[ -e $BED/pids ]]; do
        kill -0 "$BED_HOST" 2>/dev/null || {
            cat "$BED/errors" >&2
            return 1
        }
        sleep 0.05
    done
    read -r _ BED_WORLD <"$BED/pids"
    disown "$BED_HOST"
}

bed_stop() {
    [[ -z ${BED_HOST:-} ]] || kill -KILL "$BED_HOST"
}

# Forgets the machine's own proxies and registries, and trusts the bed's certificate.
bed_environment() {
    local variable
    for variable in $(compgen -e); do
        case ${variable,,} in
        *_proxy | pip_* | npm_config_* | cargo_* | goproxy | gosumdb | goflags | maven_*) unset "$variable" ;;
        esac
    done
    export SSL_CERT_FILE=$BED/ca.pem CURL_CA_BUNDLE=$BED/ca.pem GIT_SSL_CAINFO=$BED/ca.pem
    export REQUESTS_CA_BUNDLE=$BED/ca.pem NODE_EXTRA_CA_CERTS=$BED/ca.pem
    ON_HOST=(nsenter --target "$BED_HOST" --net --mount)
    IN_WORLD=(nsenter --target "$BED_WORLD" --net --mount)
    if ((EUID != 0)); then
        ON_HOST+=(--user --preserve-credentials)
        IN_WORLD+=(--user --preserve-credentials)
    fi
    ON_HOST+=(env --chdir "$PWD")
    IN_WORLD+=(env --chdir "$PWD")
}

on_host() {
    "${ON_HOST[@]}" "$@"
}
