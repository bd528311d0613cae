# bash completion for cordon's programs. cordon-complete knows what they take.

# Sets $words to the line up to the cursor, joined again where readline split it at = : or @, and
# $starts to the place of each in COMP_WORDS.
_cordon_split() {
    local i word rest=${COMP_LINE:0:COMP_POINT}
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        local apart=$((i == 0))
        [[ $rest != [[:space:]]* ]] || apart=1
        rest=${rest#"${rest%%[![:space:]]*}"}
        ((i < COMP_CWORD)) || word=$rest
        rest=${rest:${#word}}
        if ((apart)); then
            words+=("$word") starts+=("$i")
        else
            words[-1]+=$word
        fi
    done
}

_cordon_command() {
    if declare -F _comp_command_offset >/dev/null; then
        _comp_command_offset "$1"
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    else
        compopt -o default
    fi
}

# Sets COMPREPLY for readline's word, or $offset if the cursor is in the wrapped command.
_cordon_candidates() {
    local words=() starts=() kind text kept=''
    _cordon_split
    # Readline replaces only its own word, which may be the end of ours.
    local typed=${words[-1]#[\"\']}
    local before=${typed%"$1"}
    before=${before%[\"\']}
    local whole=${typed//[\\\"\']/}
    while read -r kind text; do
        local start=${whole#"$kept"} found=()
        case $kind in
        command) offset=${starts[text]} ;;
        keep) kept=$text ;;
        word) found=("${text%%$'\t'*}") ;;
        variables) mapfile -t found < <(compgen -e -- "$start") ;;
        directories) mapfile -t found < <(compgen -d -- "$start") ;;
        files) mapfile -t found < <(compgen -f -- "$start") ;;
        policies) mapfile -t found < <(compgen -o plusdirs -f -X '!*.ini' -- "$start") ;;
        esac
        [[ $kind == word || ${#found[@]} == 0 ]] || compopt -o filenames
        for text in "${found[@]}"; do
            text=$kept$text
            COMPREPLY+=("${text#"$before"}")
        done
    done < <('@completer@' "${words[@]:0:${#words[@]}-1}" "$whole")
}

_cordon() {
    local offset=''
    COMPREPLY=()
    _cordon_candidates "$2"
    [[ ! $offset ]] || _cordon_command "$offset" "$2"
}

complete -F _cordon @programs@
