#!/usr/bin/env bats
# The policy format, seen through llwrap. tests/unit/policy.c has the ways to spell a line.
# shellcheck disable=SC2016 # the single quotes are for the policy

load helpers/common
load helpers/process

refused() {
    run -125 llwrap -p base "${@:2}" touch ran
    said "$1"
    ((${#lines[@]} == 1))
    [[ ! -e ran ]]
}

@test "the manual's whole format is accepted" {
    sed -n '/^\.Sh EXAMPLES/,/^\.Sh [^E]/{/^\.Bd -literal/,/^\.Ed/{/^\./d;p}}' \
        "$SOURCE_TREE/man/cordon-policy.5" >all.ini
    grep -q '^\[limits\]' all.ini
    run -0 cordon -p all.ini --print true
    said "nswrap -p all.ini"
}

@test "a file saved on Windows, indented and commented, gives the clean file's result" {
    name="$OUTSIDE/données, #1; old$(printf '%0200d' 0)"
    echo contents >"$name"
    printf '\xef\xbb\xbf[Files] ; paths\r\n\tRO = "%s"  # quoted\r\n  rox=/usr ; programs\r\n\r\n[ENV]\r\n Set: A="x # y"' \
        "$name" >p.ini
    [[ $(llwrap -p p.ini sh -c 'cat "$0"; echo "$A"' "$name") == $'contents\nx # y' ]]
}

@test "a comment that may be part of the path is refused as ambiguous" {
    mkdir "$OUTSIDE/take" "$OUTSIDE/take #2"
    printf '[files]\nro = %s/take #2\n' "$OUTSIDE" >p.ini
    refused "p.ini:2: '$OUTSIDE/take #2' is a path" -p p.ini
    rmdir "$OUTSIDE/take #2"
    llwrap -p base -p p.ini ls "$OUTSIDE/take"
}

@test "~ and variables expand, and an unset one is an error unless the path is optional" {
    mkdir ~/data
    echo one >~/data/file
    echo two >"$OUTSIDE/file"
    printf '[files]\nro = ${NOWHERE:-~/data}\nro = ${PLACE}/file\nro = -${NOWHERE}/\n' >p.ini
    [[ $(PLACE=$OUTSIDE llwrap -p base -p p.ini cat ~/data/file "$OUTSIDE/file" | xargs) == "one two" ]]
    PLACE=$OUTSIDE run -1 llwrap -p base -p p.ini cat ~/.gitconfig
    PLACE="" refused 'p.ini:3: ${PLACE} is unset or empty' -p p.ini
}

@test "an include is found beside its file, and a profile in the user's configuration" {
    mkdir -p ~/.config/cordon "$OUTSIDE/policies"
    printf '[env]\nset = A=profile\n' >~/.config/cordon/mine.ini
    printf '[env]\nset = B=beside\n' >"$OUTSIDE/policies/more.ini"
    printf '[env]\nset = B=working-directory\n' >more.ini
    printf '[policy]\ninclude = mine\ninclude = more.ini\ninclude = -absent.ini\n' >"$OUTSIDE/policies/p.ini"
    for confine in "${CHAINS[@]}"; do
        [[ $($confine -p "$OUTSIDE/policies/p.ini" printenv A B | xargs) == "profile beside" ]]
    done
}

@test "mistakes give 125 with the file, the line and a suggestion" {
    printf '[files]\nro = /usr\nwr = /tmp\n' >key.ini
    refused "key.ini:3: unknown key 'wr' in [files]; did you mean 'rw'?" -p key.ini
    printf '\n[limts]\n' >section.ini
    refused "section.ini:2: unknown section [limts]; did you mean [limits]?" -p section.ini
    printf '[limits]\nmemory = lots\n' >value.ini
    printf '[policy]\ninclude = value.ini\n' >outer.ini
    refused "llwrap: value.ini:2: 'lots' is not a size" -p outer.ini
    refused "did you mean 'python'?" -p pyhton
    refused "cannot read the policy absent.ini" -p absent.ini
    refused "Is a directory" -p ./
}

@test "an include cycle is refused at the line that closes it" {
    printf '[policy]\ninclude = b.ini\n' >a.ini
    printf '[policy]\n\ninclude = ./a.ini\n' >b.ini
    refused "b.ini:3: include cycle" -p a.ini
}

@test "includes go 16 deep and no deeper, and repeating one costs nothing" {
    for level in {0..16}; do
        printf '[policy]\n' >"$level.ini"
        printf "include = $((level + 1)).ini\n%.0s" {1..50} >>"$level.ini"
    done
    : >17.ini
    llwrap -p base -p 1.ini true
    refused "16.ini:2: includes go deeper than 16" -p 0.ini
}

@test "a policy has 10,000 rules and 1 MiB at most" {
    mkdir many
    (cd many && seq 9999 | xargs touch)
    { echo '[files]' && seq -f 'ro = many/%g' 9999; } >p.ini
    llwrap -p p.ini --best-effort /bin/true 2>&1 | grep -q "cannot execute"
    printf 'ro = many\n' >>p.ini
    refused "more than 10000 rules" -p p.ini
    refused "larger than 1 MiB" -p /dev/zero
}

@test "a policy can come through a pipe, also where several programs read it" {
    [[ $(llwrap -p base -p <(printf '[env]\nset = A=1\n') printenv A) == 1 ]]
    [[ $(cordon -p default -p <(printf '[env]\nset = A=1\n') printenv A) == 1 ]]
    [[ $(printf '[env]\nset = A=1\n' | cordon -p default -p /dev/stdin printenv A) == 1 ]]
    cordon -p default -p <(printf '[workspace]\nmode = apply\n[files]\nprotect = -kept\n') touch made
    [[ -e made ]]
    run -125 cordon -p default -p <(printf '[workspace]\nmode = apply\n[files]\nprotect = -kept\n') touch kept
    [[ ! -e kept ]]
}

@test "text from a policy cannot drive the terminal through a message" {
    printf '[files]\nro = /no\033[2Jwhere\n' >p.ini
    refused '/no\x1b[2Jwhere' -p p.ini
}

@test "tools get their settings without the secrets in them" {
    mkdir -p ~/.config/pip ~/.config/go ~/.cargo
    printf -- '-----BEGIN %s-----\n%s\n-----END %s-----\n' 'PRIVATE KEY' hunter2 'PRIVATE KEY' \
        CERTIFICATE bundle CERTIFICATE >"$OUTSIDE/ca.pem"
    printf 'registry=https://me:hunter2@npm.test/\n//npm.test/:_authToken=hunter2\ncafile=%s\n' \
        "$OUTSIDE/ca.pem" >~/.npmrc
    printf '[global]\nindex-url = https://me:hunter2@pypi.test/simple\n' >~/.config/pip/pip.conf
    printf '[registries.ours]\nindex = "sparse+https://crates.test/"\ntoken = "hunter2"\n' >~/.cargo/config.toml
    printf 'GOPROXY=https://me:hunter2@go.test\n' >~/.config/go/env
    printf '[http]\nextraHeader = hunter2\n[includeIf "gitdir:%s/"]\npath = ~/.work\n' "$WORK" >>~/.gitconfig
    printf '[user]\nemail = work@cordon.test\n[credential]\nhelper = hunter2\n' >~/.work
    make_repository
    export PIP_EXTRA_INDEX_URL=https://me:hunter2@extra.test/
    script='env; grep -r "" "$TMPDIR/.."; cat ~/.npmrc ~/.cargo/config.toml; git config user.email
        cat "$(sed -n "s/^cafile=//p" "$NPM_CONFIG_USERCONFIG")"'
    for confine in "${CHAINS[@]}"; do
        run -0 "$confine" -p python -p node -p rust -p go sh -c "$script"
        for kept in npm.test pypi.test crates.test go.test extra.test; do
            said "https://$kept"
        done
        said $'\nwork@cordon.test\n-----BEGIN CERTIFICATE-----\nbundle'
        never_said hunter2
    done
}
