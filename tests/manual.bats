#!/usr/bin/env bats
# The manual and the layout stay true to the source.

load helpers/common

setup() {
    common_setup
}

# Prints "SECTION KEY PROGRAM" for each program of each key in lib/plan/keys.
keys_in_source() {
    cc -E -P -x c -I"$SOURCE_TREE/lib" -D'KEY(id, section, name, programs, ...)=section name programs;' \
        "$SOURCE_TREE/lib/plan/keys/all.def" | tr '"()|\n;' '     \n' |
        sed 's/FOR_CHANGES/cordon-changes/; s/FOR_//g' |
        awk '{ for (i = 3; i <= NF; i++) print $1, $2, tolower($i) }' | sort
}

# pages_not_run TREE: prints each page with examples that no test of the tree hands to man_examples,
# by name or as $page.1 in a loop. Only a page of section 8 may have none.
pages_not_run() {
    local path page run
    run=$(awk '
        /^@test/ { loop = "" }
        /^ *#/ { next }
        $1 == "for" && $2 == "page" { loop = $0; sub(/.* in /, "", loop); sub(/;.*/, "", loop) }
        match($0, /man_examples "?[a-z$.0-9-]+/) {
            page = substr($0, RSTART + 13, RLENGTH - 13)
            sub(/"/, "", page)
            if (page != "$page.1") print page
            else for (i = split(loop, names); i > 0; i--) print names[i] ".1"
        }' "$1"/tests/*.bats)
    for path in "$1"/man/*; do
        page=${path##*/}
        [[ $page != *.8 ]] || grep -q '^\.Sh EXAMPLES' "$path" || continue
        # man_examples takes literal blocks, and would miss any other display.
        if ! grep -qxF "$page" <<<"$run" || [[ -z $(SOURCE_TREE=$1 man_examples "$page") ]] ||
            sed -n '/^\.Sh EXAMPLES/,/^\.Sh/p' "$path" | grep -E '^\.(Dl|D1|Bd) ' | grep -qv '^\.Bd -literal'; then
            echo "$page"
        fi
    done
}

# folder_uses TREE: prints "FOLDER OTHER" for each header that a folder of lib/ takes from another.
folder_uses() {
    (cd "$1/lib" && grep -rE '^ *# *include *"' .) |
        sed -nE 's,^\./([^/]+)/[^:]*:[^"]*"(\.\./)*([^/"]+)/.*,\1 \3,p' | sort -u |
        while read -r folder other; do
            if [[ $folder != "$other" && -d $1/lib/$other ]]; then echo "$folder $other"; fi
        done
}

@test "cordon(7) gives each key the programs that the source gives it" {
    keys_in_source >source
    grep -qx 'files hide nswrap' source
    awk -F ' Ta ' '/^\.It \[/ {
        gsub(/^\.It \[|\]$/, "", $1)
        for (k = split($2, keys, " "); k > 0; k--)
            for (p = split($3, programs, " "); p > 0; p--) print $1, keys[k], programs[p]
    }' "$SOURCE_TREE/man/cordon.7" | sort | diff source -
}

@test "cordon-policy(5) has each key in its section, and no other" {
    keys_in_source | cut -d ' ' -f 1,2 | sort -u >source
    awk '/^\.It Bo / { for (i = 6; i <= NF; i++) if ($i != ",") print $3, $i }' \
        "$SOURCE_TREE/man/cordon-policy.5" | sort | diff source -
}

@test "cordon-policy(5) has each built-in profile" {
    for profile in "$SOURCE_TREE"/lib/policy/profiles/*.ini; do
        sed -n '/^\.Ss Profiles/,/^\.El/p' "$SOURCE_TREE/man/cordon-policy.5" |
            grep -qE "^\.It Cm (.* )?$(basename "$profile" .ini)( |$)" || { echo "$profile" && false; }
    done
}

@test "the example of cordon-policy(5) runs a command" {
    man_examples cordon-policy.5 >"$OUTSIDE/example.ini"
    run -0 --separate-stderr env CI=yes cordon -p "$OUTSIDE/example.ini" --best-effort=memory \
        sh -c 'printenv CI PYTHONUNBUFFERED >made'
    [[ $(xargs <made) == "yes 1" ]]
}

@test "the examples of cordon(7) work" {
    needs egressctl fcboot cordon-changes
    printf 'test:\n\t@touch tested\n' >Makefile
    run -0 sh -ec "$(man_examples cordon.7)"
    [[ ${lines[-1]} == *tested && ! -e tested ]]
}

@test "some test runs the examples of every page" {
    run -0 pages_not_run "$SOURCE_TREE"
    [[ -z $output ]]

    mkdir man tests
    printf '.Sh EXAMPLES\n.Bd -literal\ntrue\n.Ed\n' | tee man/{run,forgotten,partly}.1 >man/helper.8
    echo '.Dl false' >>man/partly.1
    touch man/bare.1 man/init.8
    printf 'man_%s\n' 'examples run.1' 'examples partly.1' 'examples bare.1' >tests/a.bats
    [[ $(pages_not_run . | xargs) == "bare.1 forgotten.1 helper.8 partly.1" ]]
}

@test "there is no cycle among the folders of lib" {
    folder_uses "$SOURCE_TREE" >uses
    grep -qx 'policy base' uses
    tsort uses
    run -1 grep '^base ' uses

    mkdir -p lib/{a,b,c/deep}
    echo '#include "b/b.h"' >lib/a/a.c
    echo '#include "c/c.h"' >lib/b/b.h
    folder_uses . | tsort
    echo '#include "../../a/a.h"' >lib/c/deep/c.def
    run -1 tsort <(folder_uses .)
}

@test "every mechanism works from the plan: only the resolver knows of the policy" {
    folder_uses "$SOURCE_TREE" >uses
    [[ $(grep -E ' (policy|workspace)$' uses) == "workspace policy" ]]
    [[ $(grep '^plan ' uses) == "plan base" ]]
    [[ $(grep '^confine ' uses | xargs) == "confine base confine plan" ]]
    [[ $(grep '^policy ' uses | xargs) == "policy base policy chain policy plan" ]]
    # lib/base knows none of the programs.
    run -1 grep -rE '"(llwrap|scwrap|nswrap|cgwrap|egressctl|fcboot|wasiwrap)"' "$SOURCE_TREE/lib/base"
    grep -qE '"(llwrap|scwrap)"' "$SOURCE_TREE/bin/cordon/assemble.c"
}

@test "docs/architecture.md has each folder of lib, above those that it uses" {
    # shellcheck disable=SC2016 # Markdown's backticks
    sed -n '/^## The source/,$s/^| \(`[^|]*\)|.*/\1/p' "$SOURCE_TREE/docs/architecture.md" |
        tr -d '`,' | awk '{ for (i = 1; i <= NF; i++) print $i, NR }' >rows
    diff <(cut -d ' ' -f 1 rows | sort) <(cd "$SOURCE_TREE/lib" && printf '%s\n' */ | tr -d / | sort)
    folder_uses "$SOURCE_TREE" |
        awk 'NR == FNR { row[$1] = $2; next } row[$1] >= row[$2] { print; wrong = 1 } END { exit wrong }' rows -
}

@test "the links of the README and of docs lead to files" {
    count=0
    while IFS=: read -r page link; do
        link=${link#](}
        [[ $link == *://* || -e ${page%/*}/$link ]] || { echo "$page: $link" && false; }
        count=$((count + 1))
    done < <(grep -roE --include='*.md' '\]\([^)#]+' "$SOURCE_TREE"/{README.md,docs,tests/bench})
    ((count > 20))
}
