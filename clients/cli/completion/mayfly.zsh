#compdef mayfly
# Completion for mayfly(1). The program itself says what may come next.

_mayfly() {
    local -a lines candidates
    local result=1

    lines=(${(f)"$(${(Q)words[1]/#\~/$HOME} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    candidates=(${${${lines:#:files}%$'\t'}/$'\t'/:})
    _describe argument candidates && result=0
    if (( ${lines[(Ie):files]} )); then
        compset -P '--*='
        _files && result=0
    fi
    return result
}

if [[ $funcstack[1] == _mayfly ]]; then
    _mayfly "$@"
else
    compdef _mayfly mayfly
fi
