# Recipes that fetch a project into the working directory, and install what its suite needs.
# Each uses the ecosystem's client as the user has configured it. See docs/corpus.md.

# For dependencies that neither the project nor its recipe pins.
PUBLISHED_BEFORE=2025-06-01

# Makes the sources a work tree, as a clone would be.
check_in() {
    git init -q
    git add -A
    git -c user.name=Test -c user.email=test@cordon.test -c commit.gpgsign=false \
        commit -q --no-verify -m Import
}

unpack() {
    tar --no-same-owner --strip-components 1 -xf "$1"
    check_in
}

# from_sdist NAME VERSION
from_sdist() {
    python3 -m pip download -q --no-deps --no-binary "$1" --dest "$DOWNLOADS" "$1==$2"
    unpack "$DOWNLOADS"/*.tar.gz
}

# python_project NAME VERSION [REQUIREMENT]...
python_project() {
    from_sdist "$1" "$2"
    python3 -m venv .venv
    .venv/bin/pip install -q --editable . pytest==8.3.4 "${@:3}"
}

# The same for any user: with the system's Python, and the requirements in .packages.
movable_python_project() {
    from_sdist "$1" "$2"
    /usr/bin/python3 -m venv "$DOWNLOADS/env"
    "$DOWNLOADS/env/bin/pip" install -q --target .packages pytest==8.3.4 "${@:3}"
}

# from_npm NAME@VERSION
from_npm() {
    npm pack --silent --pack-destination "$DOWNLOADS" "$1"
    unpack "$DOWNLOADS"/*.tgz
}

npm_project() {
    from_npm "$1"
    npm install --ignore-scripts --no-audit --no-fund --legacy-peer-deps --before "$PUBLISHED_BEFORE"
}

# npm_tool NAME@VERSION: its programs go in bin.
npm_tool() {
    npm install --global --prefix "$PWD" --ignore-scripts --no-audit --no-fund "$1"
}

pnpm_project() {
    from_npm "$1"
    pnpm install --ignore-scripts --config.resolution-mode=time-based
}

# from_debian NAME SHA256: the upstream archive of a source package, without Debian's changes.
from_debian() {
    local state=$DOWNLOADS/apt
    local options=(-qq -o Dir::Etc::SourceList="$state/list" -o Dir::Etc::SourceParts="$state/none"
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o APT::Sandbox::User=root)
    mkdir -p "$state/lists/partial" "$state/none"
    # Few hosts list sources, so ask where this one gets its packages.
    # shellcheck disable=SC2016 # apt's own variables
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
        'Codename: bookworm' 'Component: main' 'Identifier: Packages' | sort -u >"$state/list"
    apt-get "${options[@]}" update
    # A mirror may lack the package's other files. The checksum decides.
    (cd "$DOWNLOADS" && apt-get "${options[@]}" source --download-only "$1") || true
    local archives=("$DOWNLOADS"/*.orig.tar.?z)
    sha256sum --check --quiet <<<"$2  ${archives[0]}"
    unpack "${archives[0]}"
}

# debian_npm_project NAME SHA256 BUILD-SCRIPT
debian_npm_project() {
    from_debian "$1" "$2"
    npm ci --ignore-scripts --no-audit --no-fund
    npm run "$3"
}

# go_project MODULE@VERSION
go_project() {
    local source
    source=$(cd "$DOWNLOADS" && go mod download -json "$1" | jq -er .Dir)
    cp -R --no-preserve=mode "$source/." .
    check_in
    go mod download
}

# cargo_project NAME VERSION [DEPENDENCY:VERSION]...
cargo_project() {
    local pin archives
    (cd "$DOWNLOADS" && cargo info --quiet "$1@$2")
    archives=("${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$1-$2.crate")
    unpack "${archives[0]}"
    for pin in "${@:3}"; do cargo update "${pin%:*}" --precise "${pin#*:}"; done
    cargo fetch
}

# maven_project GROUP:ARTIFACT:VERSION. The unconfined run fetches the dependencies.
maven_project() {
    (cd "$DOWNLOADS" && mvn -B -q dependency:copy -Dartifact="$1:zip:source-release" \
        -DoutputDirectory=. && unzip -q ./*.zip -d sources)
    cp -a "$DOWNLOADS"/sources/*/. .
    check_in
}
