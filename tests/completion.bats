#!/usr/bin/env bats
# The installed completions, with Tab pressed in real shells.
# shellcheck disable=SC2016 # the shells under test expand these

load helpers/common
load package/prefix

setup_file() {
    install_once
}

setup() {
    use_prefix
    needs python3
    mkdir -p "$HOME/.config/cordon" sources 'two words'
    touch "$HOME/.config/cordon/mine.ini" strict.ini strange.txt sources/main.c guest.wasm
    export CORDON_TEST_VARIABLE=1 LINES_SEEN=$BATS_TEST_TMPDIR/lines
}

# What is typed, with ^ for Tab, and then the line that results.
own_cases() {
    cat <<'END'
cordon --works^                     cordon --workspace
cordon --workspace s^               cordon --workspace sources/
cordon --workspace=s^               cordon --workspace=sources/
cordon --ro sources/m^              cordon --ro sources/main.c
cordon --ro two^                    cordon --ro two\ words/
cordon --ro two\ w^                 cordon --ro two\ words/
cordon --mode a^                    cordon --mode apply
cordon --mode=dis^                  cordon --mode=discard
cordon --gc=l^                      cordon --gc=list
cordon --protect-git=n^             cordon --protect-git=no
cordon --memory s^                  cordon --memory s
cordon -p def^                      cordon -p default
cordon -p base --policy min^        cordon -p base --policy mine
cordon -p str^                      cordon -p strict.ini
cordon --env CORDON_TEST_V^         cordon --env CORDON_TEST_VARIABLE
cordon --allow a.test:80 --doc^     cordon --allow a.test:80 --doctor
cordon --best-effort -- llwr^       cordon --best-effort -- llwrap
cordon --env A=b --print llwr^      cordon --env A=b --print llwrap
scwrap --deny ptrace,@metad^        scwrap --deny ptrace,@metadata
END
    [[ ! -e $PREFIX/bin/egressctl ]] || cat <<'END'
egressctl ru^                       egressctl run
egressctl run --ta^                 egressctl run --tap
egressctl run -p pyp^               egressctl run -p pypi
egressctl run --on-violation fr^    egressctl run --on-violation freeze
egressctl profile cr^               egressctl profile crates
END
    [[ ! -e $PREFIX/bin/fcsnap ]] || cat <<'END'
fcsnap info sou^                    fcsnap info sources/
fcsnap create out --rootf^          fcsnap create out --rootfs
fcsnap create out -- llwr^          fcsnap create out -- llwrap
END
    [[ ! -e $PREFIX/bin/wasiwrap ]] || cat <<'END'
wasiwrap --each gu^                 wasiwrap --each guest.wasm
wasiwrap guest.wasm --fu^           wasiwrap guest.wasm --fu
END
}

# These need the shell's completions of other commands.
wrapped_cases() {
    cat <<'END'
cordon printenv CORDON_TEST_V^      cordon printenv CORDON_TEST_VARIABLE
cordon --mode=apply -- rmdir s^     cordon --mode=apply -- rmdir sources/
nswrap llwrap -p base scwrap --oc^  nswrap llwrap -p base scwrap --oci
cordon -- true --works^             cordon -- true --works
END
}

# press_tab SHELL... <CASES: Ctrl-T must append the line to $LINES_SEEN, and put "echo next" in
# its place.
press_tab() {
    local cases
    cases=$(cat)
    {
        echo 'see ready>'
        sed 's/  .*//; s/\^/\t/g; s/.*/type &\x14\nsee \\nnext\\r\\n.*ready>/' <<<"$cases"
        printf 'type exit 0\nexit 0\n'
    } | TERM=dumb python3 "$SOURCE_TREE/tests/helpers/terminal.py" "$@" >"$BATS_TEST_TMPDIR/screen"
    # The shells differ in what they put after a finished word.
    diff <(sed 's/.*  //; s|/$||' <<<"$cases") <(sed 's|[ /:]*$||' "$LINES_SEEN")
}

# in_bash LINE: the line loads the completions.
in_bash() {
    cat >"$BATS_TEST_TMPDIR/rc" <<END
$1
PS1='ready> '
record() { printf '%s\n' "\$READLINE_LINE" >>"\$LINES_SEEN"; READLINE_LINE='echo next'; }
bind -x '"\C-t": record'
END
    press_tab env INPUTRC=/dev/null bash --rcfile "$BATS_TEST_TMPDIR/rc" -i
}

@test "bash completes options, values, profiles, subcommands and the wrapped command" {
    local loader=/usr/share/bash-completion/bash_completion
    [[ -e $loader ]] || skip "bash-completion is not installed"
    export XDG_DATA_DIRS=$PREFIX/share:/usr/share
    { own_cases && wrapped_cases; } | in_bash ". $loader"
}

@test "bash does without the bash-completion package" {
    own_cases | in_bash 'unset -f _command_offset _comp_command_offset
        . "$PREFIX/share/bash-completion/completions/cordon"'
}

@test "zsh completes options, values, profiles, subcommands and the wrapped command" {
    needs zsh
    cat >"$BATS_TEST_TMPDIR/.zshrc" <<'END'
fpath=("$PREFIX/share/zsh/site-functions" $fpath)
autoload -U compinit && compinit -u -D
PS1='ready> '
record() { print -r -- $BUFFER >>$LINES_SEEN; BUFFER='echo next'; }
zle -N record
bindkey -e '^T' record
END
    { own_cases && wrapped_cases; } | ZDOTDIR=$BATS_TEST_TMPDIR press_tab zsh -d -i
}

@test "every option in every program's help is offered" {
    local complete=$PREFIX/libexec/cordon/cordon-complete program subcommand checked=0
    for program in $(installed_programs); do
        [[ -e $PREFIX/share/bash-completion/completions/$program ]]
        for subcommand in '' $("$program" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p'); do
            # shellcheck disable=SC2086 # no word if it is empty
            diff <("$program" $subcommand --help | sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p') \
                <("$complete" "$program" $subcommand -- | cut -f1 | sed 's/^word //')
            checked=$((checked + 1))
        done
    done
    ((checked >= 5))
}

@test "completing runs no program that the line names" {
    printf '#!/bin/sh\ntouch ran\n' >cordon
    chmod +x cordon
    PATH=$PWD:$PATH run -0 "$PREFIX/libexec/cordon/cordon-complete" ./cordon '$(./cordon)' ''
    PATH=$PWD:$PATH run -0 "$PREFIX/libexec/cordon/cordon-complete" ./cordon --doc
    said --doctor
    [[ ! -e ran ]]
    ./cordon
    [[ -e ran ]]
}
