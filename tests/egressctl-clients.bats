#!/usr/bin/env bats
# Real clients against stand-in registries, with the profiles that egressctl makes for them.
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr
# bats file_tags=slow

load helpers/common
load helpers/net

setup_file() {
    net_setup_file
    [[ $OBSTACLE ]] || "$NET_TESTS/registries" "$BED"
}
teardown_file() { bed_stop; }
setup() {
    net_setup
    # The toolchains stay where they are, and the machine's own settings stay out.
    export RUSTUP_HOME=${RUSTUP_HOME:-$REAL_HOME/.rustup} PYENV_ROOT=${PYENV_ROOT:-$REAL_HOME/.pyenv}
    export NPM_CONFIG_GLOBALCONFIG=/dev/null PIP_CONFIG_FILE=$HOME/pip.conf
    printf '%s\n' '[global]' 'index-url = https://me:secret@pypi.test/simple' 'extra-index-url =' \
        "cert = $BED/ca.pem" 'disable-pip-version-check = yes' >"$PIP_CONFIG_FILE"
}
teardown() { common_teardown; }

# The saved profile has exactly these rules.
profile_is() {
    diff <(grep '=' "$HOME/.config/cordon/$1.ini" | sort) <(printf '%s\n' "${@:2}" | sort)
}

@test "pip installs through -p pypi, whose first use makes the profile" {
    needs pip
    run -0 --separate-stderr gated -p pypi -- pip install --quiet --no-deps --target site six
    [[ -z $output && $stderr != *egressctl* && -e site/six.py ]]
    profile_is pypi "allow = pypi.test" "allow = files.test"
    run -6 gated -p pypi -- curl -sS https://a.test/
    run ! gated --allow pypi.test -- pip download --no-cache-dir --retries 0 six
    event '{name: "files.test", verdict: "deny"}'
}

@test "npm installs, and neither the workspace's .npmrc nor its programs shape the profile" {
    needs npm
    printf '%s\n' registry=https://npm.test/ @corp:registry=http://own.test:4873/ >"$HOME/.npmrc"
    echo '{}' >package.json
    echo registry=https://b.test/ >.npmrc
    mkdir bin
    printf '#!/bin/sh\ntouch %q\n' "$WORK/planted-ran" >bin/npm
    chmod +x bin/npm
    PATH=$WORK/bin:bin:$PATH run -0 on_host egressctl profile npm
    [[ $output == "saved $HOME/.config/cordon/npm.ini" && ! -e planted-ran ]]
    profile_is npm "allow = npm.test" "allow = tarballs.test" "allow-private = own.test:4873"
    rm .npmrc
    gated -p npm -- npm install --no-audit --no-update-notifier ms
    [[ -e node_modules/ms/package.json ]]
}

@test "cargo fetches through -p crates" {
    needs cargo
    mkdir "$HOME/.cargo" src
    printf '%s\n' '[source.crates-io]' 'replace-with = "bed"' '[source.bed]' \
        'registry = "sparse+https://crates.test/"' '[http]' "cainfo = '$BED/ca.pem'" >"$HOME/.cargo/config.toml"
    printf '%s\n' '[package]' 'name = "x"' 'version = "0.1.0"' '[dependencies]' 'itoa = "1"' >Cargo.toml
    touch src/lib.rs
    gated -p crates -- cargo fetch
    profile_is crates "allow = crates.test" "allow = downloads.test"
    compgen -G "$HOME/.cargo/registry/cache/*/itoa-1.0.0.crate"
}

@test "go downloads through -p go-proxy, which follows the redirect and warns of it" {
    needs go
    export GOPROXY=https://go.test,direct GOSUMDB=off GOFLAGS=-modcacherw GOPATH=$HOME/go
    gated -p go-proxy -- go mod download golang.org/x/text@v0.14.0
    profile_is go-proxy "allow = go.test" "allow = storage.test"
    grep -q "every bucket" "$HOME/.config/cordon/go-proxy.ini"
}

@test "the maven profile names the user's mirror" {
    needs mvn
    mkdir "$HOME/.m2"
    echo '<settings><!-- <url>https://b.test/</url> --><mirrors><mirror><id>bed</id>
        <mirrorOf>*</mirrorOf><url>http://maven.test/</url></mirror></mirrors></settings>' >"$HOME/.m2/settings.xml"
    MAVEN_OPTS=-Duser.home=$HOME run -0 on_host egressctl profile maven
    never_said warning
    profile_is maven "allow = maven.test:80"
}

@test "apt updates and downloads through -p apt" {
    needs apt-get
    mkdir -p apt/{lists/partial,cache,none}
    echo 'deb [trusted=yes] http://apt.test/ ./' >apt/sources.list
    touch apt/status
    export APT_CONFIG=$WORK/apt/apt.conf
    printf '%s "%s";\n' Dir::Etc "$WORK/apt" Dir::Etc::Parts none Dir::State::lists "$WORK/apt/lists" \
        Dir::State::status "$WORK/apt/status" Dir::Cache "$WORK/apt/cache" APT::Sandbox::User "$(id -un)" >"$APT_CONFIG"
    gated --allow apt.test:80 -- apt-get update
    gated -p apt -- apt-get download base-files
    profile_is apt "allow = apt.test:80" "allow = mirror.test:80"
    [[ -s base-files_1_all.deb ]]
}

@test "git clones" {
    run -128 gated -p github -- git clone https://git.test/project.git
    gated --allow git.test -- git clone https://git.test/project.git
    [[ $(git -C project log --format=%s) == stand-in ]]
}

@test "a registry on the host's loopback becomes a host-port" {
    needs pip
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --directory "$BED/www/pypi.test" 8005 2>/dev/null >&2
    eventually on_host curl -sf http://localhost:8005/
    sed -i 's|^index-url.*|index-url = http://localhost:8005/simple|' "$PIP_CONFIG_FILE"
    run -0 on_host env --ignore-signal=CHLD egressctl profile --print pypi
    [[ $output == *$'host-port = 8005\nallow = files.test' && ! -e $HOME/.config/cordon ]]
}

@test "a registry that cannot be reached leaves no profile" {
    needs npm
    echo registry=https://missing.test/ >"$HOME/.npmrc"
    run -125 gated -p npm -- touch ran
    said "reached no registry"
    [[ ! -e ran && ! -e $HOME/.config/cordon/npm.ini ]]
    run -125 on_host egressctl profile cpan
}

@test "under cordon the command reaches the allowed host, and keeps its other walls" {
    echo secret >"$OUTSIDE/key"
    run -0 on_host cordon --allow a.test -- curl -sS https://a.test/
    [[ $output == "this is a.test" ]]
    run -6 on_host cordon --allow a.test -- curl -sS https://b.test/
    run -1 on_host cordon --allow a.test -- cat "$OUTSIDE/key"
    run -0 on_host cordon --allow a.test -- grep CapEff /proc/self/status
    said 0000000000000000
    run -0 on_host cordon --allow a.test --proxy-env -- sh -c 'curl -sS -x "${https_proxy:?}" https://a.test/'
}

@test "the manual's examples work" {
    needs pip
    run -0 on_host sh -ec "$(man_examples egressctl.1)"
    [[ ${lines[-1]} == "this is b.test" && $(<fetch.ini) == $'[network]\nallow = b.test' ]]
}
