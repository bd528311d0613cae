#!/usr/bin/env bats
# user: ordinary, slow
# shellcheck disable=SC2016 # the inner shells expand these

load helpers/common
load helpers/process
load helpers/trace

# The build directory is on PATH, and so the default grants what is in it.
copy_attempt() {
    cp "$ATTEMPT" "$BATS_TEST_TMPDIR"
    ATTEMPT=$BATS_TEST_TMPDIR/attempt
    # shellcheck disable=SC2034 # launched uses it
    GRANT_ATTEMPT=(--rox "$ATTEMPT")
}

@test "a learnt policy replays a real build, and denies a file that it never touched" {
    needs cc make
    sdk=$OUTSIDE/sdk-1.0
    mkdir -p "$sdk"/{bin,include,lib} "$OUTSIDE/dist"
    ln -s sdk-1.0 "$OUTSIDE/sdk"
    echo 'int answer(void);' | tee "$sdk/include/unused.h" >"$sdk/include/answer.h"
    echo 'int answer(void) { return 42; }' | cc -shared -fPIC -x c -o "$sdk/lib/libanswer.so" -
    printf '#!/bin/sh\necho "#define NAME \\"$1\\""\n' | tee "$sdk/bin/unused" >"$sdk/bin/generate"
    chmod +x "$sdk"/bin/*
    printf '%s\n' '#include <stdio.h>' '#include <answer.h>' '#include "name.h"' \
        'int main(void) { printf("%s %d\n", NAME, answer()); }' >main.c
    printf '%s\n\t%s\n' 'install: main' "./main && mkdir -p $OUTSIDE/dist/bin && cp main $OUTSIDE/dist/bin" \
        'main: main.c name.h' '$(CC) -I$(SDK)/include -o $@ $< -L$(SDK)/lib -Wl,-rpath,$(SDK)/lib -lanswer' \
        'name.h:' '$(SDK)/bin/generate built >$@' >Makefile

    run -0 cordon --rwx "$OUTSIDE" --learn ~/build.ini make -s -j2 SDK="$OUTSIDE/sdk"
    [[ $output == "built 42" ]]
    learnt ~/build.ini "rw = $OUTSIDE/dist" "rox = $OUTSIDE/sdk/bin/generate" \
        "ro = $OUTSIDE/sdk/include/answer.h" "rox = $OUTSIDE/sdk/lib/libanswer.so"

    rm -r main name.h "$OUTSIDE/dist/bin"
    run -2 cordon make -s SDK="$OUTSIDE/sdk"
    rm -f name.h
    run -0 cordon -p ~/build.ini make -s -j2 SDK="$OUTSIDE/sdk"
    [[ $output == "built 42" && -x $OUTSIDE/dist/bin/main ]]
    cordon --rwx "$OUTSIDE" cat "$sdk/include/unused.h"
    run -1 cordon -p ~/build.ini cat "$sdk/include/unused.h"
    run -1 cordon -p ~/build.ini touch "$sdk/include/answer.h"
}

@test "a run within the default learns nothing more, however wide its policy" {
    run -0 cordon --rox / --rw "$OUTSIDE" --allow-syscall @debug --learn ~/p.ini \
        sh -c 'ls /usr >list; echo >/tmp/own; mkdir -p /tmp/a/b; cat /tmp/own /etc/passwd >/dev/null; sort list >/dev/null'
    learnt ~/p.ini
}

@test "a directory stands for its files only when all were used" {
    mkdir -p "$OUTSIDE"/{whole/deep,part,names}
    echo data | tee "$OUTSIDE"/{whole/{a,b,deep/c},part/{a,b},names/a} >/dev/null
    script='cd "$0"; cp -r whole "$OLDPWD"; ls part >/dev/null; cat part/a; ls names'
    cordon --ro "$OUTSIDE" --learn ~/p.ini sh -ec "$script" "$OUTSIDE"
    learnt ~/p.ini "ro = $OUTSIDE/whole" "ro = $OUTSIDE/part/a" "ro = $OUTSIDE/names"
    grep -q "^# ro = $OUTSIDE/part  # listed" ~/p.ini
    [[ $(cordon -p ~/p.ini sh -ec "$script" "$OUTSIDE") == $'data\na' ]]
}

@test "a link that the command resolves by itself is kept, and a hidden file that it read is shown" {
    mkdir "$OUTSIDE/v1"
    echo data | tee "$OUTSIDE"/v1/{used,unused} >.env
    ln -s v1 "$OUTSIDE/current"
    script='cat "$(realpath -e "$0/current/used")" .env'
    cordon -p base -p workspace --ro "$OUTSIDE" --learn ~/p.ini sh -ec "$script" "$OUTSIDE"
    learnt ~/p.ini "ro = $OUTSIDE/current/used" "unhide = $WORK/.env"
    [[ $(cordon -p ~/p.ini sh -ec "$script" "$OUTSIDE") == $'data\ndata' ]]
}

@test "hundreds of files become their directory, with a remark" {
    mkdir "$OUTSIDE/many"
    touch "$OUTSIDE"/many/{0..250} "$OUTSIDE/beside"
    cordon --ro "$OUTSIDE" --learn ~/p.ini cat "$OUTSIDE"/many/{1..250}
    learnt ~/p.ini "ro = $OUTSIDE/many"
    grep -q 'more than was used' ~/p.ini
}

@test "what the run made, moved or removed is covered by the directory that was there" {
    copy_attempt
    mkdir -p "$OUTSIDE"/{build,spool/{new,done}}
    touch "$OUTSIDE/spool/new/job"
    script='mkdir "$0/build/x"; cp /bin/true "$0/build/x"; "$0/build/x/true"; rm -r "$0/build/x"
        "$1" rename "$0/spool/new/job" "$0/spool/done/job"'
    launched --rwx "$OUTSIDE" --learn ~/p.ini sh -ec "$script" "$OUTSIDE" "$ATTEMPT"
    learnt ~/p.ini "rwx = $OUTSIDE/build" "rw = $OUTSIDE/spool" "rox = $ATTEMPT"
    touch "$OUTSIDE/spool/new/job"
    cordon -p ~/p.ini sh -ec "$script" "$OUTSIDE" "$ATTEMPT"
}

@test "calls and sockets are learnt, secrets marked, and other rules carried over without values" {
    copy_attempt
    serve unix "$OUTSIDE/socket"
    echo token | tee ~/.netrc ~/.pgpass "$OUTSIDE/a #\$b" >'private $x'
    script='cat ~/.netrc "$2"; test -e ~/.pgpass; "$0" send unix "$1"; "$0" call keyctl || true'
    launched --ro ~/.netrc --ro ~/.pgpass --ro "$OUTSIDE" --unix "$PLACE" --allow-syscall @keyring,@mount \
        --hide 'private $x' --env KEY=hunter2 --timeout 5m --learn "$OUTSIDE/p.ini" \
        sh -ec "$script" "$ATTEMPT" "$PLACE" "$OUTSIDE/a #\$b"
    learnt "$OUTSIDE/p.ini" 'ro = ~/.netrc' "ro = \"$OUTSIDE/a #\$\$b\"" "unix = $PLACE" "rox = $ATTEMPT" \
        'hide = private $$x' 'pass = KEY' 'allow = keyctl' 'timeout = 5m'
    grep -qx 'ro = ~/.netrc  # secret' "$OUTSIDE/p.ini"
    run -1 grep hunter2 "$OUTSIDE/p.ini"
    [[ $(cordon -p "$OUTSIDE/p.ini" cat "$OUTSIDE/a #\$b" 'private $x') == token ]]
}

@test "what was denied is not learnt, and a failed run is warned of" {
    echo data >"$OUTSIDE/file"
    run -1 cordon --learn ~/p.ini cat "$OUTSIDE/file"
    said "warning: the command ended with status 1"
    learnt ~/p.ini
}

@test "the file is checked first, and neither another file nor a planted link is written over" {
    echo 'all:' >Makefile
    for file in Makefile no/such/p.ini . ''; do
        run -125 cordon --learn "$file" touch ran
    done
    [[ ! -e ran && $(<Makefile) == all: ]]
    echo '# old' >p.ini
    run -125 cordon --ro /no/such --learn p.ini true
    [[ $(<p.ini) == '# old' ]]
    echo precious >"$OUTSIDE/p.ini"
    mkdir sub
    cordon --learn sub/p.ini sh -c 'ln -s "$0/p.ini" sub/p.ini; mv sub moved; ln -s "$0" sub' "$OUTSIDE"
    [[ $(<"$OUTSIDE/p.ini") == precious ]]
    learnt moved/p.ini
}
