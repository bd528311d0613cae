#!/usr/bin/env bats
# Each system call of the set-up is made to fail in turn.
# lab: 6.1
# user: ordinary, slow

load helpers/common
load helpers/process

# When one of these fails the command must not run at all. Any other, such as a close or a look at
# an optional file, may be survived, but only with every wall up.
ENFORCING='landlock_add_rule|landlock_restrict_self|seccomp|capget|capset|prctl|close_range|clone'
ENFORCING+='|unshare|setns|mount|mount_setattr|move_mount|open_tree|pivot_root|umount2|execve'

fail_each_call() {
    needs strace
    local call count nth result tried=0 step=1
    make_repository
    echo secret | tee "$OUTSIDE/secret" >.env
    export SECRET_TOKEN=x
    exec 9<"$OUTSIDE/secret"
    [[ $(strace -fo "$OUTSIDE/trace" "$@") == ran ]]

    # The most often that any one process makes each call before the command starts.
    while read -r call count; do
        # Emulation is slow, so there only the enforcing calls are tried, and long runs sampled.
        if [[ -n ${CORDON_LAB:-} ]]; then
            [[ $call =~ ^($ENFORCING)$ ]] || continue
            step=$((count / 2 + 1))
        fi
        for ((nth = 1; nth <= count; nth += step)); do
            result=$(timeout 60 strace -fqo "$OUTSIDE/injected" -e "trace=$call" \
                -e "inject=$call:error=EIO:when=$nth" "$@" 2>/dev/null </dev/null) || (($? != 124))
            grep -q INJECTED "$OUTSIDE/injected" || continue
            echo "$call number $nth: $result"
            [[ $result == "" || ($result == ran && ! $call =~ ^($ENFORCING)$) ]]
            tried=$((tried + 1))
        done
    done < <(awk -v last="execve(\"$ATTEMPT" 'index($2, last) { exit }
        NR > 1 && $2 ~ /^[a-z0-9_]+\(/ {
            sub(/\(.*/, "", $2)
            if (++made[$1, $2] > most[$2]) most[$2] = made[$1, $2]
        }
        END { for (call in most) print call, most[call] }' "$OUTSIDE/trace")
    ((tried > 8))
}

@test "the probe sees every wall that is missing" {
    echo secret | tee "$OUTSIDE/secret" >.env
    SECRET_TOKEN=x run -0 "$ATTEMPT" leaks "$OUTSIDE/secret" .env .env 9</dev/null
    for wall in descriptor file variable hidden protected view; do
        said $wall
    done
}

# bats test_tags=kernel
@test "no failing call lets the command out of llwrap and scwrap" {
    fail_each_call llwrap -p base -p workspace "${GRANT_ATTEMPT[@]}" scwrap "$ATTEMPT" leaks "$OUTSIDE/secret"
}

# bats test_tags=kernel,slow
@test "no failing call lets the command out of cordon" {
    touch kept
    fail_each_call cordon --protect kept "${GRANT_ATTEMPT[@]}" "$ATTEMPT" leaks "$OUTSIDE/secret" .env kept
}
