#!/usr/bin/env bats
# rootfsmk docker://, against docker-registry and a stand-in, both on loopback.
# user: ordinary, slow
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# shellcheck disable=SC2016,SC2153 # shell lines are quoted for another shell; stand_in sets hosts

load helpers/common
load helpers/registry

LOGIN=YW5uOm1hZGUtdXA=

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    PATH=$SOURCE_TREE/tests/helpers:$PATH
    make-layer 'file etc/base data=1' 'file etc/gone' "file noise data=$(seq 9000 | paste -sd ,)" >1.tar
    make-layer 'file etc/.wh.gone' 'file app/main data=2' >2.tar
    gzip -k 1.tar
    make-image oci image 1.tar.gz 2.tar
}

setup() {
    common_setup
    needs rootfsmk cordon-pull python3
    registry_setup
    cp -r "$BATS_FILE_TMPDIR"/* .
    STORE=$HOME/.cache/cordon/images/v1
}

teardown() {
    common_teardown
}

# pulls REFERENCE [OPTION]...: into an empty store, and the result is the image.
pulls() {
    rm -rf out "$STORE"
    rootfsmk --directory out "docker://$1" "${@:2}"
    [[ $(cat out/etc/base out/app/main) == 12 && ! -e out/etc/gone ]]
}

# refused MESSAGE REFERENCE [OPTION]...: in one line, and nothing is left.
refused() {
    rm -rf out "$STORE"
    run -125 rootfsmk --directory out "docker://$2" "${@:3}"
    said "$1"
    [[ ${#lines[@]} == 1 && ! -e out && -z $(find "$STORE" -mindepth 1 ! -name locks) ]]
}

log_in() {
    echo "{\"auths\": {\"$1\": ${2:-"{\"auth\": \"$LOGIN\"}"}}}" >"$HOME/.config/containers/auth.json"
}

registries_conf() {
    printf '%s\n' "$@" >"$HOME/.config/containers/registries.conf"
}

blob_of() {
    echo "image/blobs/sha256/$(sha256sum "$1" | cut -c -64)"
}

@test "an image comes from docker-registry by tag or digest, in either format, as umoci unpacks it" {
    needs umoci
    start_registry
    push_image image team/app:1 --digestfile digest
    push_image image team/app:old --format v2s2
    umoci unpack --rootless --image image:latest bundle
    for version in :1 :old "@$(<digest)" ":ignored@$(<digest)"; do
        pulls "$REGISTRY/team/app$version"
        diff -r bundle/rootfs out
    done
    refused 'HTTP 404: manifest unknown' "$REGISTRY/team/app:2"
    rootfsmk -o pulled.ext4 "docker://$REGISTRY/team/app:1"
    rootfsmk -o local.ext4 image
    cmp pulled.ext4 local.ext4
}

@test "--pull asks when the image is missing, always or never, and no layer comes twice" {
    stand_in A image
    refused '--pull=missing would pull it' "$A/team/app" --pull never
    [[ ! -s A.log ]]
    pulls "$A/team/app"
    "$SOURCE_TREE/tests/helpers/make-image" oci image 1.tar.gz
    : >A.log
    rootfsmk --directory never --pull never "docker://$A/team/app"
    rootfsmk --directory missing "docker://$A/team/app:latest"
    [[ -e never/app/main && -e missing/app/main && ! -s A.log ]]
    rootfsmk --directory always --pull always "docker://$A/team/app"
    [[ -e always/etc/gone && -s A.log && -z $(find "$STORE" -name '*.spare') ]]
    run -1 grep "$(basename "$(blob_of 1.tar.gz)")" A.log
}

@test "an index may have a signature of empty platform, and lack another platform's blobs" {
    python3 - <<'END'
import hashlib, json
def blob(value):
    raw = json.dumps(value).encode()
    digits = hashlib.sha256(raw).hexdigest()
    open("image/blobs/sha256/" + digits, "wb").write(raw)
    return {"digest": "sha256:" + digits, "size": len(raw)}
index = json.load(open("image/index.json"))
index["manifests"][:0] = [
    blob({"config": blob({}), "layers": []}) | {"platform": {"os": "", "architecture": ""}},
    {"digest": "sha256:" + "0" * 64, "size": 1, "platform": {"os": "linux", "architecture": "mips"}}]
json.dump(index, open("image/index.json", "w"))
del index["manifests"][-1]["platform"]
json.dump(index, open("unsaid.json", "w"))
del index["manifests"][-1]
json.dump(index, open("foreign.json", "w"))
END
    stand_in A image
    pulls "$A/team/app"
    rootfsmk --directory local image
    diff -r local out
    cp unsaid.json image/index.json
    pulls "$A/team/app"
    cp foreign.json image/index.json
    refused 'only for linux/mips' "$A/team/app"
}

@test "every digest is checked, and a layer stops at its size" {
    stand_in A image
    pulls "$A/team/app"
    for blob in image/blobs/sha256/*; do
        cp "$blob" saved
        printf '\t' | dd of="$blob" bs=1 seek=1 conv=notrunc status=none
        refused 'wrong digest' "$A/team/app"
        cp saved "$blob"
    done
    echo more >>"$(blob_of 2.tar)"
    refused 'it is larger than 10240 bytes' "$A/team/app"
    run -125 cordon-pull --size 8K "$A/team/app" layout
    said 'see --size'
}

@test "a bad name is refused before any request, and .. in it reaches nothing" {
    stand_in A image
    for name in team/../app ../app team/app/.. team/%2e%2e team//app Team/app 'team/app?x' \
        team/app:../x team/app@sha256:../x team/app@md5:00; do
        refused 'is not the name of an image' "$A/$name"
    done
    [[ ! -s A.log ]]
    pulls "$A/team/app"
}

@test "the login goes to the token service, the token to the registry, and nothing to storage or a mirror" {
    stand_in TOKENS image
    stand_in STORAGE image
    stand_in MIRROR image --repository other
    stand_in A image --realm "http://$TOKENS/token" --redirect "http://$STORAGE"
    refused "log in to $A" "$A/team/app"
    log_in "$A"
    pulls "$A/team/app" --mirror "$MIRROR"
    grep -q "^GET /token?scope=repository%3Ateam%2Fapp%3Apull&service=stand%20in Basic $LOGIN" TOKENS.log
    grep -q 'blobs.* Bearer made-up-token' A.log
    [[ -s STORAGE.log && -s MIRROR.log ]]
    run -1 grep -E 'Basic|Bearer' STORAGE.log MIRROR.log
    run -1 grep Basic A.log
    log_in "$A" '{"identitytoken": "made-up-refresh"}'
    pulls "$A/team/app"
    run -1 grep -r made-up "$STORE"
}

@test "a storage host's challenge gets no answer" {
    stand_in TOKENS image
    stand_in STORAGE image --realm "http://$TOKENS/token"
    stand_in A image --basic --redirect "http://$STORAGE"
    log_in "$A"
    refused "$STORAGE answers HTTP 401" "$A/team/app"
    [[ ! -s TOKENS.log ]]
    run -1 grep Basic STORAGE.log
    log_in "$STORAGE"
    pulls "$STORAGE/team/app"
}

@test "a Basic login comes from auth.json, config.json or a helper, for its own host and namespace" {
    stand_in A image --basic
    for other in "${A}0" "$A/team/ap" 127.0.0.1; do
        log_in "$other"
        refused "log in to $A" "$A/team/app"
    done
    log_in "$A" '{"auth": "YW5uOndyb25n"}'
    refused "renew the login for $A" "$A/team/app"
    said 'no \x1b[31mway'
    log_in "$A/team"
    pulls "$A/team/app"
    log_in "https://$A/v1/"
    mkdir "$HOME/.docker" bin
    mv "$HOME/.config/containers/auth.json" "$HOME/.docker/config.json"
    pulls "$A/team/app"
    printf '%s\n' '#!/bin/sh' "[ \"\$1 \$(cat)\" = 'get $A' ] || exit" \
        "echo '{\"Username\": \"ann\", \"Secret\": \"made-up\"}'" >bin/docker-credential-test
    chmod +x bin/*
    for settings in '"credsStore": "test"' "\"credHelpers\": {\"$A\": \"test\"}"; do
        echo "{$settings}" >"$HOME/.docker/config.json"
        PATH=$PWD/bin:$PATH pulls "$A/team/app"
    done
}

@test "a short name takes its registry from the user's settings, and without any is refused" {
    stand_in A image --repository library/app
    refused 'set CORDON_REGISTRY=HOST' app:3-slim
    CORDON_REGISTRY=$A pulls app:3-slim
    stand_in B image --repository app
    CORDON_REGISTRY=$B pulls app
    stand_in C image --repository other
    registries_conf '# Ours.' 'unqualified-search-registries = [' "  '$C', \"$A\"," ']'
    pulls app
    registries_conf
    mkdir "$HOME/.config/containers/registries.conf.d"
    printf '[aliases]\n"tool" = "%s/other"\n' "$C" >"$HOME/.config/containers/registries.conf.d/a.conf"
    pulls tool:1
    echo "{\"registry-mirrors\": [\"http://$A/\"]}" >"$HOME/.config/docker/daemon.json"
    pulls app
    registries_conf '' 'broken = ['
    refused 'registries.conf: line 2' app
}

@test "registries.conf can mirror, move and block a registry" {
    stand_in A image
    stand_in MIRROR image --repository cache/app
    registries_conf '[[registry]]' 'prefix = "registry.test/all"' "location = \"$A/team\"" \
        '[[registry.mirror]]' "location = \"$MIRROR/cache\""
    pulls registry.test/all/app
    [[ -s MIRROR.log && ! -s A.log ]]
    kill -KILL "${BACKGROUND[1]}"
    pulls registry.test/all/app
    registries_conf '[[registry]]' "location = \"$A\"" 'blocked = true'
    refused "blocks $A/team/app" "$A/team/app"
    registries_conf '[[registry]]' "location = \"$A\"" 'blocked = True'
    refused "blocks $A/team/app" "$A/team/app"
}

@test "a busy registry is asked again when it says, unless that is far off" {
    stand_in A image --busy 1
    pulls "$A/team/app"
    [[ $(grep -c manifests/latest A.log) == 2 ]]
    stand_in B image --busy 3600
    refused 'try again in 3600 seconds' "$B/team/app"
}

@test "layers come at the same time, and a cut one resumes or starts over" {
    stand_in A image --together 2
    pulls "$A/team/app"
    stand_in B image --cut
    pulls "$B/team/app"
    grep -q ' bytes=5120-$' B.log
    stand_in C image --cut --no-ranges
    pulls "$C/team/app"
}

@test "a registry elsewhere is reached through the proxy, with TLS and the company's authority" {
    needs openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry.test \
        -addext subjectAltName=DNS:registry.test -keyout key.pem -out ca.crt 2>/dev/null
    cat key.pem ca.crt >both.pem
    stand_in A image --tls both.pem
    export https_proxy=http://$A http_proxy=http://$A
    refused 'name its authority in SSL_CERT_FILE' registry.test/team/app --plain-http
    SSL_CERT_FILE=$PWD/ca.crt pulls registry.test/team/app
    install -D ca.crt "$HOME/.config/containers/certs.d/registry.test/ca.crt"
    pulls registry.test/team/app
    grep -q '^CONNECT registry.test:443' A.log

    stand_in B image --tls both.pem --redirect http://storage.test
    https_proxy=http://$B refused 'http://storage.test:80 has no TLS' registry.test/team/app
    stand_in C image --tls both.pem --redirect "http://$A"
    https_proxy=http://$C refused 'which is this machine' registry.test/team/app
    stand_in D image --redirect file:///nothing
    refused 'not an HTTP URL' "$D/team/app"
}

@test "plain HTTP beyond loopback needs --plain-http" {
    stand_in A image
    export https_proxy=http://$A http_proxy=http://$A
    refused 'give --plain-http' registry.test/team/app
    refused '--plain-http allows that' http.test/team/app --mirror http://registry.test
    run -1 grep ^GET A.log
    pulls registry.test/team/app --plain-http
}

@test "a registry's host is looked up under confinement" {
    needs_user_namespaces
    stand_in A image
    echo '127.0.0.1 registry.test' >hosts
    unshare -Urm sh -ec 'mount --bind hosts /etc/hosts
        rootfsmk --plain-http --directory out "docker://registry.test:$0/team/app"' "${A#*:}"
    [[ $(<out/app/main) == 2 ]]
}

@test "two pulls of one image at once, with SIGKILL in one, give one whole image" {
    touch hold
    stand_in A image --hold hold
    background rootfsmk --store directory "$A/team/app"
    first=$!
    eventually test -e hold.reached
    puller=$(xargs <"/proc/$first/task/$first/children")
    grep -q '^Seccomp:.2' "/proc/$puller/status"
    run -1 grep -a HOME= "/proc/$puller/environ"
    background rootfsmk --store directory "$A/team/app"
    second=$!
    eventually grep -q -- "-> POSIX .* $second " /proc/locks
    kill -KILL "$first"
    [[ -z $(find "$STORE" -name root) ]]
    rm hold
    wait "$second"
    roots=("$STORE"/*/root)
    [[ ${#roots[@]} == 1 && $(cat "${roots[0]}"/{etc/base,app/main}) == 12 ]]
}

@test "a terminal shows the progress" {
    touch hold
    stand_in A image --hold hold
    background script -qfec "rootfsmk --store ext4 $A/team/app" screen </dev/null >/dev/null
    eventually grep -q 'cordon-pull: 0 of 2 layers' screen
    rm hold
    wait "$!"
}

@test "the examples of cordon-pull(8) work" {
    stand_in A image --repository library/debian
    CORDON_REGISTRY=$A bash -ec "$(man_examples cordon-pull.8)"
    [[ $(<root/app/main) == 2 ]]
}
