#!/bin/sh
# What `egressctl profile` knows of each package manager. It runs this from /, out of any workspace.
#
#   cordon-registry ask NAME          prints the URLs in the client's configuration
#   cordon-registry fetch NAME DIR    has the client download one small package, and run none of it
#
# shellcheck disable=SC2317 # the functions are called by name
set -eu

urls() {
    grep -oE "https?://[^][:space:]\"'<>,|\\\\]+" || true
}

need() {
    command -v "$1" >/dev/null || {
        echo "$1 is not installed" >&2
        exit 1
    }
}

run_pip() {
    if command -v pip >/dev/null; then pip "$@"; else need python3 && python3 -m pip "$@"; fi
}

ask_pypi() {
    settings=$(run_pip config list)
    printf '%s\n' "$settings" | grep -E '^[^=]*(index-url|find-links)=' | urls
}

fetch_pypi() {
    PIP_REQUIRE_VIRTUALENV=0 run_pip download --quiet --no-input --no-deps --no-cache-dir \
        --retries 1 --disable-pip-version-check --only-binary :all: --dest "$1" six
}

# `npm run` hands the project's .npmrc down in variables.
run_npm() {
    need npm
    if [ -n "${npm_config_local_prefix:-}" ]; then
        for variable in $(env | grep -oE '^npm_config_[A-Za-z0-9_]+'); do unset "$variable"; done
    fi
    npm --no-update-notifier --logs-max 0 "$@"
}

ask_npm() {
    settings=$(run_npm config list --long)
    printf '%s\n' "$settings" | grep -E '^(@[^ ]*:)?registry = ' | urls
}

fetch_npm() {
    run_npm pack --ignore-scripts --fetch-retries 0 --cache "$1/cache" --pack-destination "$1" ms
}

cargo_home=${CARGO_HOME:-${HOME:-}/.cargo}

ask_crates() {
    need cargo
    {
        cat "$cargo_home/config" "$cargo_home/config.toml" 2>/dev/null || true
        env | grep -E '^CARGO_REGISTRIES_.*_INDEX=' | sed 's/^[^=]*/index/'
    } | grep -E '^[[:space:]]*(registry|index)[[:space:]]*=' | urls
}

# In a home with the user's settings and no cache, so that cargo has to download.
fetch_crates() {
    mkdir "$1/home" "$1/src"
    for file in config config.toml credentials credentials.toml; do
        [ ! -e "$cargo_home/$file" ] || ln -s "$cargo_home/$file" "$1/home/"
    done
    : >"$1/src/lib.rs"
    printf '%s\n' '[package]' 'name = "trial"' 'version = "0.0.0"' '[dependencies]' 'itoa = "1"' \
        '[workspace]' >"$1/Cargo.toml"
    CARGO_HOME=$1/home CARGO_NET_RETRY=1 cargo fetch --quiet --manifest-path "$1/Cargo.toml"
}

ask_go_proxy() {
    need go
    go env GOPROXY | urls
}

# Without "direct", or a miss would go on to the module's own site.
fetch_go_proxy() {
    GOPROXY=$(ask_go_proxy | paste -sd ,) GOPATH=$1 GOMODCACHE=$1/modules GOTOOLCHAIN=local \
        GOFLAGS=-modcacherw go mod download golang.org/x/text@v0.14.0
}

ask_maven() {
    need mvn
    [ -r "${HOME:-}/.m2/settings.xml" ] || return 0
    tr -d '\n' <"$HOME/.m2/settings.xml" | sed 's/<!--/\n&/g; s/-->/&\n/g' | grep -v '^<!--' |
        grep -oE '<url>[^<]*' | urls
}

# To validate a project, maven fetches its parent and no plugin.
fetch_maven() {
    echo '<project><modelVersion>4.0.0</modelVersion><artifactId>trial</artifactId><parent>
        <groupId>org.apache</groupId><artifactId>apache</artifactId><version>9</version>
        <relativePath/></parent></project>' >"$1/pom.xml"
    MAVEN_BASEDIR=$1 mvn --quiet --batch-mode -Dmaven.repo.local="$1/repository" \
        --file "$1/pom.xml" validate
}

apt_indexes() {
    apt-get update --print-uris -o Debug::NoLocking=1 | cut -d ' ' -f 1 | grep -E "InRelease'$"
}

ask_apt() {
    need apt-get
    apt_indexes | urls
    apt_indexes | sed -n "s|^'mirror+file:\(.*\)/dists/.*|\1|p" | sort -u | while read -r list; do
        urls <"$list"
    done
}

# A repository may lack one of these files, so only the last counts as a failure.
fetch_apt() {
    for url in $({
        ask_apt
        apt-get download --print-uris base-files 2>/dev/null || true
    } | urls); do
        rm -f "$1/file"
        /usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=0 \
            download-file "$url" "$1/file" && status=0 || status=$?
    done
    return "${status:-1}"
}

action=$(printf '%s_%s' "$1" "$2" | tr - _)
if [ "$1" = ask ]; then "$action"; else "$action" "$3" >&2; fi
