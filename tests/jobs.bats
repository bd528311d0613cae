#!/usr/bin/env bats
# Real builds, under llwrap with scwrap and under plain cordon.
# user: ordinary, slow
# bats file_tags=slow

load helpers/common
load helpers/process

# job PROFILE SCRIPT: runs it in a fresh copy of the workspace under each chain.
job() {
    lend_toolchains
    cp -a "$WORK" "$OUTSIDE/second"
    llwrap -p base -p workspace -p "$1" scwrap sh -ec "$2"
    cd "$OUTSIDE/second" || return
    cordon -- sh -ec "$2"
}

@test "this project configures, builds and passes a unit test" {
    tar -C "$SOURCE_TREE" --exclude=./build --exclude=./_build --exclude=./.git --mode=u+w --exclude='./build-[!a]*' \
        --exclude=./autom4te.cache --exclude='*.o' --exclude=./config.status -c . | tar -x
    job c 'mkdir out && cd out && ../configure -q CFLAGS=-O0 --disable-dependency-tracking \
            --disable-all-programs --enable-llwrap --enable-scwrap
        make -s -j2 llwrap scwrap unit/base && ./unit/base && ./llwrap --version'
}

@test "a Python virtual environment installs pip and runs multiprocessing" {
    cat >main.py <<'END'
import multiprocessing, sys
if __name__ == "__main__":
    assert sys.prefix != sys.base_prefix
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
END
    job python 'python3 -m venv env && env/bin/pip --version && env/bin/python main.py'
}

@test "npm installs a local tarball and runs its postinstall hook" {
    needs npm
    mkdir package
    cat >package/package.json <<'END'
{"name": "hooked", "version": "1.0.0",
 "scripts": {"postinstall": "node -e \"require('fs').writeFileSync('built', 'yes')\""}}
END
    tar -czf hooked.tgz package
    echo '{"name": "app", "version": "1.0.0"}' >package.json
    job node 'npm install --offline --no-audit ./hooked.tgz && grep yes node_modules/hooked/built'
}

@test "cargo builds a crate with a build.rs, below a home that has cargo's settings" {
    needs cargo
    mkdir -p ~/.cargo ~/project/src
    printf '[env]\nRUST_LOG = "set"\n' >~/.cargo/config.toml
    WORK=~/project
    cd "$WORK"
    printf '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
    echo 'fn main() { println!("cargo:rustc-env=MADE=by build.rs"); }' >build.rs
    echo 'fn main() { println!("{} {}", env!("MADE"), env!("RUST_LOG")); }' >src/main.rs
    job rust 'cargo build -q --offline && target/debug/app | grep "by build.rs set"'
}

@test "go test passes" {
    needs go
    printf 'module cordon.test/app\ngo 1.18\n' >go.mod
    cat >app_test.go <<'END'
package app

import (
	"os"
	"testing"
)

func TestTemporaryFile(t *testing.T) {
	if err := os.WriteFile(t.TempDir()+"/file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
}
END
    # One cache for both chains, since filling it is most of the work.
    lend_toolchains
    llwrap -p base -p workspace -p go scwrap go test -vet=off ./... | grep ^ok
    cordon -- go test -vet=off -count=1 ./... | grep ^ok
}

@test "with the java profile, a program compiles and hashes, and Maven reads a project" {
    needs javac mvn
    cat >Main.java <<'END'
class Main {
    public static void main(String[] words) throws Exception {
        System.out.println(java.security.MessageDigest.getInstance("SHA-256").getDigestLength());
    }
}
END
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>
        <artifactId>app</artifactId><version>1</version></project>' >pom.xml
    cordon -p default -p java -- sh -c \
        'javac Main.java && java Main | grep -x 32 && mvn -B -o validate | grep SUCCESS'
    [[ ! -e /etc/maven/settings.xml ]] ||
        cordon -p default -p java -- test ! -e /etc/maven/settings.xml
}

@test "git commits, branches and merges" {
    make_repository
    job c 'git checkout -qb topic && echo x >file && git add -A && git commit -qm change
        git checkout -q main && git merge -q topic && git gc -q && test -e file'
}
