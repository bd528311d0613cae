#!/bin/sh
# Fetches what wasiwrap needs and no distribution has, into ~/.local/share/cordon:
#   for any kind     Wasmtime's library from its makers' wheel, and its headers from their crate
#   for "demo"       the npm packages of examples/wasi
# Whatever cannot be had is reported, and the rest of cordon builds without it.
# `wasmtime.sh --where` fetches nothing, and prints Wasmtime's directory if it is there.
set -eu

# build-aux/m4/wasi.m4 names the same version.
version=51.0.0
crate_sha256=3677a5297aeab2515164f0511cbbb8eb34e51f577844a5c2ee54944a42f66e91
wheel_sha256_x86_64=cb4a48bae3de3c0ca99a67e05debbe4bfe48bea7f25ac71ee42fb3fd681ef93c
wheel_sha256_aarch64=4c1ea115c98b1b0fe6dca5f7feb72691ec570fd153a6f9402920233118cacadb

examples=$(cd "$(dirname "$0")/../../examples/wasi" && pwd)
home=${XDG_DATA_HOME:-$HOME/.local/share}/cordon

if [ "${1:-}" = --where ]; then
    [ ! -e "$home/wasmtime-$version/lib/libwasmtime.so" ] || echo "$home/wasmtime-$version"
    exit
fi

say() {
    printf 'bootstrap: %s\n' "$*" >&2
}

fetch_library() {
    echo "wasmtime==$version --hash=sha256:$wheel_sha256_x86_64" \
        "--hash=sha256:$wheel_sha256_aarch64" >requirements.txt
    python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
        --require-hashes --requirement requirements.txt
    python3 -m zipfile --extract wasmtime-*.whl wheel
    mkdir result/lib
    mv wheel/wasmtime/linux-*/_libwasmtime.so result/lib/libwasmtime.so
    mv wheel/wasmtime-*.dist-info/licenses/LICENSE result/
}

fetch_headers() {
    crate=wasmtime-c-api-impl
    cargo info --quiet "$crate@$version" >/dev/null
    set -- "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$crate-$version.crate"
    cp "$1" headers.tar.gz
    echo "$crate_sha256  headers.tar.gz" | sha256sum --check --quiet
    tar -xzf headers.tar.gz --no-same-owner --strip-components 1 "$crate-$version/include"
    # The wheel is built with the default features.
    sed '/^#cmakedefine.*\(DISABLE_LOGGING\|ALL_ARCH\)$/d; s/^#cmakedefine/#define/' \
        include/wasmtime/conf.h.in >include/wasmtime/conf.h
    mv include result/
}

fetch_wasmtime() {
    fetch_library
    fetch_headers
}

fetch_npm_packages() {
    cp "$examples/package.json" "$examples/package-lock.json" result/
    cd result
    npm ci --ignore-scripts --omit=optional --no-audit --no-fund --loglevel=error >/dev/null
}

# provide NAME FUNCTION: makes $home/NAME, whole or not at all, from what FUNCTION puts in result/.
# Sets $status, because `set -e` does nothing in a function whose own status is tested.
provide() {
    set +e
    (
        set -e
        mkdir -p "$home"
        room=$(mktemp -d "$home/.fetch.XXXXXX")
        trap 'rm -rf "$room"' EXIT
        cd "$room"
        mkdir result
        "$2"
        rm -rf "${home:?}/$1"
        mv -T "$room/result" "$home/$1"
    )
    status=$?
    set -e
}

if [ ! -e "$home/wasmtime-$version/lib/libwasmtime.so" ]; then
    say "fetching Wasmtime $version into $home"
    provide "wasmtime-$version" fetch_wasmtime
    [ "$status" = 0 ] || say "going on without wasiwrap: Wasmtime could not be fetched." \
        "That takes pip and cargo 1.82 or later; or use ./configure --with-wasmtime=DIR"
fi

case " $* " in
*" demo "*)
    if ! cmp -s "$examples/package-lock.json" "$home/wasi-examples/package-lock.json"; then
        say "fetching the npm packages of examples/wasi into $home"
        provide wasi-examples fetch_npm_packages
        [ "$status" = 0 ] || say "going on without the WASI examples: npm could not fetch jco"
    fi
    ;;
esac
