#compdef @programs@
# zsh completion for cordon's programs. cordon-complete knows what they take.

local line text expl result=1
local -a candidates kinds

for line in ${(f)"$('@completer@' $service "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}")"}; do
    text=${line#* }
    case $line in
    command\ *)
        shift $text words
        ((CURRENT -= text))
        _normal
        return
        ;;
    keep\ *) compset -P "${(b)${text#$IPREFIX}}" ;;
    word\ *) candidates+=(${${text//:/\\:}/$'\t'/:}) ;;
    *) kinds+=($line) ;;
    esac
done

if [[ $candidates[1] == -* ]]; then
    _describe -t options option candidates && result=0
elif (($#candidates)); then
    _describe -t values value candidates && result=0
fi
case $kinds in
files) _files ;;
directories) _files -/ ;;
policies) _wanted files expl 'policy file' _path_files -g '*.ini(-.)' -g '*(-/)' ;;
variables) _parameters -g '*export*' ;;
*) false ;;
esac && result=0
return result
