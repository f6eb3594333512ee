# shellcheck shell=bash
# Completion for mayfly(1). The program itself says what may come next.

_mayfly() {
    local words=() word candidate current=$2

    # Bash makes three words of --option=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        if [[ $candidate == :files ]]; then
            compopt -o default
        else
            COMPREPLY+=("$candidate")
        fi
    done < <("${1/#\~/$HOME}" __complete "${words[@]}" "$current" 2>/dev/null)
}

complete -F _mayfly mayfly
