#!/usr/bin/env bats
# What a WebAssembly guest can reach of the file system.
# user: ordinary, slow

load helpers/common
load helpers/wasi

setup_file() {
    build_probes
}

setup() {
    wasi_setup
    mkdir -p src/deep out
    echo main >src/main.c
    echo sibling >src/sibling.c
    echo deep >src/deep/file
    echo top >top
    echo secret >"$OUTSIDE/secret"
}

teardown() {
    common_teardown
}

needs_mounts() {
    needs_user_namespaces
}

# Runs a command where it cannot make a namespace.
without_mounts() {
    scwrap "$@"
}

@test "by default a guest has no files" {
    denied -- cat top
    denied -- ls .
    denied -- cat /etc/passwd
    denied -- put new text
}

@test "a directory is reached as typed, relatively and absolutely" {
    for grant in src ./src/ "$WORK/src" out/../src; do
        guests 0 $'main\nmain\ndeep' --ro "$grant" -- \
            cat src/main.c cat "$WORK/src/main.c" cat src/deep/file
    done
    guests 0 main --ro out/../src -- cat out/../src/main.c
    guests 0 secret --ro ../outside -- cat ../outside/secret
    ln -s "$OUTSIDE" link
    guests 0 $'secret\ntop' --ro link --ro . -- cat link/secret cat top
    mkdir 'é b;#'
    echo odd >'é b;#/f'
    guests 0 odd --ro 'é b;#' -- cat 'é b;#/f'
}

@test "a path may start with ./" {
    needs_mounts
    guests 0 $'main\nsrc' --ro src -- cat ./src/main.c ls .
    guests 0 '' --ro . --rw out -- put ./out/new text
    [ "$(wasiwrap --each --ro ./src "$MODULE" <<<'cat ./src/main.c')" = main ]
    denied --rw src -- stat ./top
    denied --rw src -- put ./new text
    denied --ro src --rw out -- put ./src/main.c changed
    denied --ro . --rw out -- touch ./top
}

@test "from inside a granted directory, relative paths start at the working directory" {
    cd src/deep
    guests 0 $'deep\nmain\ntop' --ro "$WORK" -- cat file cat ../main.c cat ../../top
    guests 0 '' --ro "$WORK" --rw "$WORK/out" -- put ../../out/new text
    denied --ro "$WORK" -- cat ../../../outside/secret
}

@test "the root directory can be granted without losing relative paths" {
    guests 0 $'top\nsecret' --ro / -- cat top cat "$OUTSIDE/secret"
}

@test "dot-dot, absolute paths and links do not lead out of a grant" {
    ln -s ../top src/relative
    ln -s "$OUTSIDE/secret" src/absolute
    ln -s main.c src/inner
    guests 0 $'main\nmain' --ro src -- cat src/inner cat src/deep/../main.c
    for path in src/../top src/deep/../../top "$WORK/top" "$WORK/src/../top" "$OUTSIDE/secret" \
        src/relative src/absolute; do
        denied --rw src -- cat "$path"
        denied --rw src -- put "$path" changed
    done
    denied --rw src -- ls src/..
    denied --rw src -- mv top src/moved
}

@test "a link that the guest makes leads nowhere either" {
    run -1 wasiwrap --rw src "$MODULE" symlink ../top src/made say made cat src/made
    [[ ${lines[0]} == made && ${lines[1]} == cat:* ]]
    [ "$(cat src/made)" = top ]
}

@test "one instance cannot redirect the next one's grant with a link" {
    cd src/deep
    run -1 wasiwrap --each --rw "$WORK/src" "$MODULE" <<END
mv .././deep ../moved symlink ../../outside .././deep
cat file
stat secret
END
    [[ ${lines[0]} == deep && ${lines[1]} == stat:* ]]
    [ -e "$WORK/src/deep/secret" ]
}

@test "a read-only directory cannot be changed" {
    denied --ro src -- put src/main.c changed
    denied --ro src -- put src/new text
    denied --ro src -- touch src/main.c
    denied --ro src -- mkdir src/directory
    denied --ro src --rw out -- ln src/main.c out/linked
    denied --ro src --rw out -- mv src/main.c out/moved
    denied --ro src -- rm src/sibling.c
}

@test "a writable directory can, also by renaming between grants" {
    guests 0 text --rw src --rw out -- mkdir out/d put out/d/a text mv out/d/a src/b rm out/d \
        ln src/b out/c symlink c out/l cat out/l rm out/l rm out/c touch src/b
    [ "$(cat src/b)" = text ]
    guests 0 '' --ro . --rw out -- put out/new text
    denied --ro . --rw out -- put top changed
}

@test "a single file comes without its siblings" {
    needs_mounts
    guests 0 $'main\nmain\nmain.c' --ro src/main.c -- cat src/main.c cat "$WORK/src/main.c" ls src
    guests 0 $'top\ntop' --ro top -- cat top ls .
    denied --ro src/main.c -- cat src/sibling.c
    denied --ro src/main.c -- stat src/sibling.c
    denied --ro src/main.c -- stat src/deep
    denied --ro src/main.c -- put src/main.c changed
}

@test "a single writable file lets nothing else be written" {
    needs_mounts
    guests 0 '' --rw src/main.c -- put src/main.c changed
    [ "$(cat src/main.c)" = changed ]
    denied --rw src/main.c -- put src/new text
    guests 0 sibling --ro . --rw src/main.c -- put src/main.c again cat src/sibling.c
    [ "$(cat src/main.c)" = again ]
    denied --ro . --rw src/main.c -- put src/sibling.c changed
    denied --ro . --rw src/main.c -- touch src/sibling.c
}

@test "a single file may be a link, a device, or beside a granted directory" {
    needs_mounts
    ln -s "$OUTSIDE/secret" src/link
    guests 0 $'secret\nlink' --ro src/link -- cat src/link ls src
    guests 0 $'secret\nmain' --ro src --ro src/link -- cat src/link cat src/main.c
    guests 0 '' --ro /dev/null -- cat /dev/null
    guests 0 $'top\nmain' --ro top --ro src --rw out -- cat top cat src/main.c put out/new text
}

@test "without a mount namespace a single file is refused, unless Landlock alone will do" {
    needs scwrap
    run -125 without_mounts wasiwrap --ro src/main.c "$MODULE" say ran
    said "--best-effort=siblings"
    never_said ran
    run -1 without_mounts wasiwrap --best-effort=siblings --ro src/main.c "$MODULE" \
        cat src/main.c cat src/sibling.c
    [[ ${lines[0]} == *warning* && ${lines[1]} == main && ${lines[2]} == cat:* ]]
    run -1 without_mounts wasiwrap --best-effort=siblings --ro src/main.c "$MODULE" ls src
    never_said sibling.c
}

@test "hide keeps a file or a directory from the guest" {
    needs_mounts
    guests 0 main --ro . --hide src/sibling.c -- cat src/main.c
    denied --ro . --hide 'src/s*.c' -- cat src/sibling.c
    guests 0 main --ro . --hide 'src/*.c' --unhide src/main.c -- cat src/main.c
    denied --ro . --hide src/deep -- cat src/deep/file
    denied --ro src/deep --hide src -- cat src/deep/file
    denied --ro top --hide top -- cat top
    denied --rw . --hide top -- mv top moved
}

@test "protect keeps a path, its ancestors and the links to it in place" {
    needs_mounts
    guests 0 deep --rw . --protect src/deep/file -- cat src/deep/file put src/deep/new text
    denied --rw . --protect src/deep/file -- put src/deep/file changed
    denied --rw . --protect src/deep/file -- ln src/deep/file linked
    denied --rw . --protect src/deep -- put src/deep/other text
    denied --rw src/deep --protect src -- put src/deep/third text
    ln -s top link
    denied --rw . --protect link -- rm link
    denied --rw . --protect src/deep/file -- mv src moved
}

@test "a guard that cannot be enforced is refused" {
    needs_mounts
    for glob in -missing 'src/*.c'; do
        guests 125 '*cannot keep the guest from making*--best-effort=new-paths*' \
            --rw . --protect "$glob" -- say ran
        guests 0 ran --ro . --protect "$glob" -- say ran
    done
    guests 1 '*warning*put: *' --best-effort=new-paths --rw . --protect 'src/*.c' -- put src/main.c x
    needs scwrap
    run -125 without_mounts wasiwrap --ro . --hide top "$MODULE" cat top
    said "cannot hide or protect $WORK/top"
    run -0 without_mounts wasiwrap --ro src --hide top "$MODULE" cat src/main.c
}

@test "the guest is stopped when the host replaces a hidden file" {
    needs_mounts
    background wasiwrap --rw . --hide top "$MODULE" put ready yes await never 2>"$OUTSIDE/log"
    local pid=$! ended=0
    eventually test -e ready
    sed -i s/top/replaced/ top
    wait "$pid" || ended=$?
    [ "$ended" = 125 ]
    grep -q "top was replaced from outside" "$OUTSIDE/log"
}

@test "a policy file works as the flags do, and the guest cannot change it or the events" {
    needs_mounts
    printf '[files]\nrw = .\nhide = top\n[env]\nset = A=b\n' >policy.ini
    guests 0 $'main\n?A=b?' -p policy.ini -- cat src/main.c env
    denied -p policy.ini -- cat top
    denied --rw . --events log -- put log forged
    denied -p policy.ini -- put policy.ini ''
}

@test "a built-in profile gives its workspace, and none of the host's paths or variables" {
    guests 0 top -p base -p workspace -- cat top env
    denied -p base -p workspace -- cat /etc/passwd
    denied -p base -- ls /usr
}

@test "the default profile's guards hold" {
    needs_mounts
    needs git
    git init -q
    echo KEY=1 >.env
    guests 125 '*--best-effort=new-paths*' -p default -- say ran
    guests 1 '*main?cat: *' -p default --best-effort=new-paths -- cat src/main.c cat .env
    guests 1 '*put: *' -p default --best-effort=new-paths -- put .git/hooks/pre-commit x
    [ ! -e .git/hooks/pre-commit ]
}

@test "a missing grant, and a workspace that should be a copy, are refused" {
    guests 125 '*cannot grant*missing*' --ro src --ro missing -- say ran
    guests 0 ran --ro -missing -- say ran
    printf '[workspace]\npath = .\nmode = discard\n' >"$OUTSIDE/copy.ini"
    guests 125 '*copy.ini:3: cannot work on a copy*' -p "$OUTSIDE/copy.ini" -- put top changed
    [ "$(cat top)" = top ]
}

@test "a guest that is granted the cache can neither write it nor read its secret" {
    needs_mounts
    guests 0 '' --rw "$GUESTS" -- put "$GUESTS/harmless" text
    denied --rw "$GUESTS" -- cat "$XDG_CONFIG_HOME/cordon/wasi-cache.key"
    denied --rw "$GUESTS" -- put "$XDG_CACHE_HOME/cordon/wasi/planted" text
    denied --rw "$XDG_CACHE_HOME/cordon/wasi" -- put "$XDG_CACHE_HOME/cordon/wasi/second" text
}

@test "inherited descriptors are not the guest's" {
    for fd in 5 9; do
        guests 1 'fd: *' -- fd "$fd" 5<"$OUTSIDE/secret" 9<"$OUTSIDE/secret"
    done
    [ "$("$NATIVE" fd 5 5<"$OUTSIDE/secret")" = secret ]
}
