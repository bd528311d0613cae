#!/usr/bin/env bats
# Real projects' own suites, unconfined and under plain cordon. docs/corpus.md has the table.
# bats file_tags=corpus

load helpers/common
load corpus/fetch
load corpus/compare

# The home stays the user's own, with its toolchains, its clients' settings and its caches.
setup() {
    needs_user_namespaces
    unset MAKEFLAGS MFLAGS MAKELEVEL
}

teardown() {
    [[ -z ${ROOM:-} ]] || rm -rf "$ROOM"
}

needs_debian_sources() {
    grep -qsx VERSION_CODENAME=bookworm /etc/os-release ||
        skip "this host is not Debian 12, and has other source packages"
}

split2_with_pnpm() {
    project pnpm npm_tool pnpm@10.11.0
    PATH=$TOP/bin:$PATH
    project split2 pnpm_project split2@4.2.0
}

parse5() {
    needs_debian_sources
    project parse5 debian_npm_project node-parse5 \
        ef93f8a1cae9e6f448c8b35fda4c8c92302cb94c344ea757e50d8a22d9fb4421 build
}

@test "click passes under pytest" {
    project click python_project click 8.1.8
    same_counts pytest '' .venv/bin/pytest
}

@test "platformdirs passes, with its use of the home" {
    project platformdirs python_project platformdirs 4.3.6 appdirs==1.4.4 pytest-mock==3.14.0
    same_counts pytest '' .venv/bin/pytest
}

@test "ptyprocess passes, with its terminals" {
    project ptyprocess python_project ptyprocess 0.7.0
    same_counts pytest '' .venv/bin/pytest
}

@test "pgspecial passes against a PostgreSQL server of its own" {
    project pgspecial movable_python_project pgspecial 2.1.3 'psycopg[binary]==3.2.3' click==8.1.8 \
        sqlparse==0.5.3 configobj==5.0.9
    become_ordinary
    # The suite would make its database in a locale that the host may lack.
    same_counts pytest '' pg_virtualenv \
        sh -c 'createdb _test_db && PYTHONPATH=.packages /usr/bin/python3 -m pytest tests'
}

@test "split2 passes under pnpm" {
    split2_with_pnpm
    same_counts tap '' pnpm test
}

@test "pnpm changes what it installed on the host" {
    split2_with_pnpm
    forget_scratch
    [[ -e node_modules/fastbench ]]
    cordon -- pnpm install --frozen-lockfile --ignore-scripts </dev/null
    [[ -e node_modules/fastbench ]]
    cordon -p caches -- pnpm remove --config.offline=true --config.ignore-scripts=true fastbench
    [[ ! -e node_modules/fastbench ]]
    forget_scratch
}

@test "parse5 passes from the top of its npm workspaces" {
    parse5
    # Most of its other packages need test data that the archive lacks.
    same_counts jest '' npm run unit-tests -- packages/parse5-plain-text-conversion-stream
}

@test "parse5 passes from the directory of one of its packages" {
    parse5
    cd packages/parse5-plain-text-conversion-stream
    same_counts jest '' npx --node-options=--experimental-vm-modules jest -c ../../package.json "$PWD"
}

@test "clipboard.js passes in Chromium" {
    project clipboard npm_project clipboard@2.0.11
    cp "$BATS_TEST_DIRNAME/corpus/chromium" "$PRISTINE"
    restore
    same_counts karma '' env CHROME_BIN="$TOP/chromium" npm test
}

@test "cobra passes under go test" {
    project cobra go_project github.com/spf13/cobra@v1.8.1
    same_counts go '-p caches' go test -count=1 -v ./...
}

@test "walkdir passes under cargo test" {
    project walkdir cargo_project walkdir 2.5.0 same-file:1.0.6 doc-comment:0.3.3
    same_counts cargo '-p caches' cargo test
}

@test "maven-shared-utils passes under mvn test" {
    project maven-shared-utils maven_project org.apache.maven.shared:maven-shared-utils:3.4.2
    same_counts maven '-p caches' mvn -B test
}

@test "libpipeline configures, builds and passes make check" {
    needs_debian_sources
    project libpipeline from_debian libpipeline \
        b8b45194989022a79ec1317f64a2a75b1551b2a55bea06f67704cb2a2e4690b0
    same_counts automake '' sh -c './configure CFLAGS=-O0 && make check'
}

@test "cJSON builds with CMake and passes under the sanitizers" {
    needs_debian_sources
    project cjson from_debian cjson 5308fd4bd90cef7aa060558514de6a1a4a0819974a26e6ed13973c5f624c24b2
    # Its own ENABLE_SANITIZERS finds no AddressSanitizer with gcc.
    same_counts ctest '-p debug' sh -c 'cmake -B out -DENABLE_CUSTOM_COMPILER_FLAGS=OFF \
        -DCMAKE_C_FLAGS=-fsanitize=address,undefined && cmake --build out && ctest --test-dir out'
}
