# shellcheck disable=SC2016 # the lines are shown as they are
heading "Tier 1: a confined process"

# A home with a key in it, and a project whose build looks around.
mkdir -p home/.ssh project
export HOME=$PWD/home API_TOKEN=hunter2
unset XDG_CACHE_HOME XDG_CONFIG_HOME
echo hunter2 >~/.ssh/id_ed25519
cd project || exit
git init -q
echo PASSWORD=hunter2 >.env
printf '#include <stdio.h>\nint main(void) { return puts("all tests passed") < 0; }\n' >check.c
printf 'test: check\n\t./check\n' >Makefile

say "Landlock and seccomp need no root and no namespaces. The build works:"
show 'llwrap -p base -p workspace -p c scwrap make test'
say "Keys, tokens and the network are out of its reach:"
show_refused 'llwrap -p base -p workspace scwrap cat ~/.ssh/id_ed25519'
show_refused 'llwrap -p base -p workspace scwrap printenv API_TOKEN'
show_refused 'llwrap -p base -p workspace scwrap bash -c "echo >/dev/udp/127.0.0.1/9"'

if ! why=$(cordon true 2>&1); then
    say "The rest of this tier needs user namespaces. $why"
    exit 0
fi
say "cordon assembles the chain, and adds what Landlock cannot say:"
show 'cordon --print -- make test'
show 'cordon -- wc -c .env'
show 'cordon -- touch .git/hooks/pre-commit'
show_refused 'test -e .git/hooks/pre-commit'
say "It can work on a copy, and within limits:"
show 'cordon --mode discard -- rm check.c && ls check.c'
show 'cordon --timeout 200ms -- sleep 60 || echo "status $?"'
