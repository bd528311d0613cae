#!/usr/bin/env bats
# --trace and --learn with real clients, against stand-in registries.
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr

load helpers/common
load helpers/net
load helpers/trace

setup_file() {
    net_setup_file
    [[ $OBSTACLE ]] || "$NET_TESTS/registries" "$BED"
}
teardown_file() { bed_stop; }
setup() { net_setup; }
teardown() { common_teardown; }

# A project whose .npmrc names the only copy of the registry's CA, as the path given.
npm_project() {
    needs npm
    unset SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    cp "$BED/ca.pem" "$1"
    echo '{}' >package.json
    printf '%s\n' registry=https://npm.test/ "cafile=$1" fetch-retries=0 audit=false fund=false >.npmrc
    # Wherever node is installed.
    NPM=(--rox "$(dirname "$(realpath "$(command -v node)")")/.." --allow 'npm.test,tarballs.test')
}

@test "--trace names the CA bundle that npm dies of in silence" {
    npm_project "$WORK/corp-ca.pem"
    git init -q
    git add corp-ca.pem
    # A tracked file that is hidden cannot be opened, so that git never commits it empty.
    run ! on_host cordon "${NPM[@]}" --hide '*.pem' npm install --silent ms
    [[ -z $output ]]
    run ! --separate-stderr on_host cordon "${NPM[@]}" --hide '*.pem' --trace npm install --silent ms
    [[ $stderr == cordon-trace:* ]]
    listed '[0-9]+' read "$WORK/corp-ca.pem" 'hidden by `hide = \*.pem`'
    said "unhide = $WORK/corp-ca.pem"
}

@test "--trace names a CA bundle that npm takes for missing, and its advice mends the install" {
    npm_project "$OUTSIDE/corp-ca.pem"
    run ! --separate-stderr on_host cordon "${NPM[@]}" --trace npm install --silent ms
    [[ -z $output && $stderr == cordon-trace:* ]]
    listed '[0-9]+' read "$OUTSIDE/corp-ca.pem"
    advised >~/more.ini
    on_host cordon -p default -p ~/more.ini "${NPM[@]}" npm install --silent ms
    [[ -e node_modules/ms/package.json ]]
}

@test "--trace names hosts, also where the policy has no network, and nothing gets out" {
    run -6 --separate-stderr on_host cordon --trace --events "$EVENTS" curl -s https://a.test/
    listed '[0-9]+' resolve a.test
    [[ $(advised) == $'[network]\nallow = a.test' && $(world_saw .) == 0 ]]
    event '{name: "a.test", verdict: "deny"}'
    run -6 --separate-stderr on_host cordon --trace curl -s https://a.test/
    listed '[0-9]+' resolve a.test
    [[ $stderr != *egressctl:* ]]
    run ! --separate-stderr on_host cordon --trace --allow a.test sh -c \
        'curl -sf https://a.test/ >/dev/null; curl -sf http://a.test/'
    [[ $(advised) == $'[network]\nallow = a.test:80' && $(world_saw .) != 0 ]]
}

@test "--learn narrows a wildcard or an audit to the names and ports that were used" {
    script='curl -sS https://x.a.test/ && curl -sS http://b.test/'
    on_host cordon --allow '*.test:*' --learn ~/wild.ini sh -c "$script"
    learnt ~/wild.ini 'allow = x.a.test' 'allow = b.test:80'
    on_host cordon --audit --learn ~/audit.ini sh -c "$script"
    cmp ~/wild.ini ~/audit.ini
    on_host cordon -p ~/audit.ini sh -c "$script"
    run -6 on_host cordon -p ~/audit.ini curl -sS https://y.a.test/
}
