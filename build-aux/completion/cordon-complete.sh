#!/usr/bin/env bash
# cordon-complete PROGRAM [WORD]... START
#
# Says what may follow on a command line whose last word begins with START, for the bash and zsh
# completions. It learns that from the --help of the program installed with it, and never runs one
# that the line names: that might be the workspace's. Each line of the answer is one of:
#
#   command N        the wrapped command starts at word N, counting PROGRAM as 0
#   keep TEXT        the lines below complete what follows this much of START
#   word TEXT HELP   a candidate, with a tab before its help
#   files, directories, variables, or policies (directories and .ini files)
set -u
shopt -s extglob nullglob

profiles='@profiles@'
bindir='@bindir@'
declare -A value_of

# ask PROGRAM ARG...
ask() {
    "$bindir/$1" "${@:2}" 2>/dev/null </dev/null
}

# Sets $operands from a synopsis such as "[OPTION]... NAME [--] COMMAND [ARG]...".
read_synopsis() {
    local word words previous=-
    operands=()
    read -ra words <<<"${1//[\[\]]/}"
    for word in "${words[@]}"; do
        [[ $word == '|' ]] && break
        [[ $word != [A-Z]* || $word == OPTION* || ${value_of[$previous]:-} ]] || operands+=("$word")
        previous=${word:--}
    done
    # Whatever takes arguments is a command, unless it is a file.
    if [[ ${operands[*]} == *' ARG...' && ${operands[-2]} != FILE* ]]; then
        operands[-2]=COMMAND
    fi
}

# read_help PROGRAM [SUBCOMMAND]
read_help() {
    local line synopsis='' name
    local option='^  (-[[:alnum:]], |    )(--[[:alnum:]-]+)(\[=[^ ]*| [^ ]+)?  +(.*)'
    options=() subcommands=() value_of=() listed='' switches=''
    help=$(ask "$@" --help) || exit 0
    while IFS= read -r line; do
        if [[ $line =~ $option ]]; then
            for name in ${BASH_REMATCH[1]%, } "${BASH_REMATCH[2]}"; do
                options+=("$name"$'\t'"${BASH_REMATCH[4]}")
                [[ ${BASH_REMATCH[3]} != '[=yes|no]' ]] || switches+=" $name "
                [[ ${BASH_REMATCH[3]} != ' '* ]] || value_of[$name]=${BASH_REMATCH[3]# }
            done
        elif [[ $line =~ ^\ \ ([a-z][a-z-]*)\ \ +(.*) ]]; then
            subcommands+=("${BASH_REMATCH[1]}"$'\t'"${BASH_REMATCH[2]}")
        elif [[ $line =~ ^[A-Z]+\ is\ one\ of\ (.*)\.$ ]]; then
            listed=${BASH_REMATCH[1]}
        elif [[ $line == Usage:* && ! $synopsis ]]; then
            synopsis=${line#Usage: }
        fi
    done <<<"$help"
    read_synopsis "$synopsis"
}

offer() {
    local candidate
    for candidate; do
        [[ ${candidate%%$'\t'*} != "$start"* || $candidate == *$'\n'* ]] || echo "word $candidate"
    done
}

offer_list() {
    local items
    IFS=', ' read -ra items <<<"$1"
    offer "${items[@]}"
}

# Moves the part of $start that matches a pattern out of the way.
keep() {
    # shellcheck disable=SC2295 # it is a pattern
    local rest=${start##$1}
    kept+=${start%"$rest"}
    start=$rest
    echo "keep $kept"
}

offer_profiles() {
    local own=("${XDG_CONFIG_HOME:-${HOME:-}/.config}"/cordon/*.ini)
    own=("${own[@]##*/}")
    offer "${own[@]%.ini}"
    offer_list "$profiles"
    offer_list "$(ask egressctl profile --help | sed -n 's/^NAME is one of \(.*\)\.$/\1/p')"
}

offer_calls() {
    local group calls names
    keep '*,'
    while read -r group _ calls; do
        [[ $group == @* ]] || continue
        read -ra names <<<"$calls"
        offer "$group" "${names[@]}"
    done < <(ask scwrap --list)
}

# offer_kind PLACEHOLDER
offer_kind() {
    case $1 in
    'NAME|FILE') offer_profiles && echo policies ;;
    'NAME[=VALUE]') [[ $start == *=* ]] || echo variables ;;
    CALL*) offer_calls ;;
    DEVICE) set -- /sys/class/net/*/ && set -- "${@%/}" && offer "${@##*/}" ;;
    DIR*) echo directories ;;
    *FILE* | PATH* | GLOB* | IMAGE* | PROGRAM* | SNAP* | SOCKET* | SOURCE* | OUT* | ARG*) echo files ;;
    *'|'[[:lower:]]*) offer "${1##*|}" ;;
    esac
}

# An option whose help starts like "direct, discard or apply" takes one of those words.
offer_value() {
    local entry choices='^([a-z]+(, [a-z]+)+),? or ([a-z]+)'
    for entry in "${options[@]}"; do
        if [[ $entry == "$1"$'\t'* && ${entry#*$'\t'} =~ $choices ]]; then
            offer_list "${BASH_REMATCH[1]}, ${BASH_REMATCH[3]}"
            return
        fi
    done
    offer_kind "${value_of[$1]:-}"
}

offer_operand() {
    if ((${#subcommands[@]} > 0)); then
        offer "${subcommands[@]}"
    elif [[ $listed ]]; then
        offer_list "$listed"
    elif ((${#operands[@]} > 0)); then
        offer_kind "${operands[0]}"
    else
        offer "${options[@]}"
    fi
}

(($# >= 2)) || exit 2
program=${1##*/} words=("$@") last=$(($# - 1)) start=${!#} kept='' ended=''
read_help "$program"

for ((i = 1; i <= last; i++)); do
    word=${words[i]}
    if [[ ! $ended && $word == -* ]]; then
        if ((i == last)) && [[ $word == --*=* ]]; then
            keep "+([^=])="
            [[ $switches != *" ${word%%=*} "* ]] || offer yes no
            [[ $switches == *" ${word%%=*} "* ]] || offer_value "${word%%=*}"
        elif ((i == last)); then
            offer "${options[@]}"
        elif [[ $word == -- ]]; then
            ended=yes
        elif [[ ${value_of[$word]:-} ]] && ((++i == last)); then
            offer_value "$word"
        fi
    elif [[ ${operands[0]:-} == COMMAND ]]; then
        echo "command $i"
        break
    elif ((i == last)); then
        offer_operand
    elif ((${#subcommands[@]} > 0)); then
        [[ $'\n'$help == *$'\n'"  $word  "* && $word == +([a-z-]) ]] || break
        read_help "$program" "$word"
    elif [[ ${operands[0]:-...} != *... ]]; then
        operands=("${operands[@]:1}") listed=''
        [[ ${operands[0]:-} != ARG* ]] || ended=yes
    fi
done
