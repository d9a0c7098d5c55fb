# shellcheck shell=bash
# Completion for beneath and sandbox-check. Commands, flags and tools come from the program's own help.

_beneath_words() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# The name that the help gives to the flag's value; fails if it takes none.
_beneath_value_of() {
  local pattern="(  |\[)$2 ([A-Za-z][^] ]*)"
  [[ $2 =~ ^--[a-z-]+$ && $1 =~ $pattern ]] && echo "${BASH_REMATCH[2]}"
}

_beneath_complete_value() {
  case $1 in
    --root) _filedir -d ;;
    --profile) _beneath_words 'aider claude codex crates gemini github go npm opencode pypi' ;;
    --waive) _beneath_words 'files metadata sockets network processes protected-names secrets kernel' ;;
    --op) _beneath_words 'read write chdir' ;;
    --net) _beneath_words all ;;
    --env) mapfile -t COMPREPLY < <(compgen -e -- "$cur") ;;
    *) [[ ! $2 =~ ^(PATH|FILE|GLOB)$ ]] || _filedir ;;
  esac
}

_beneath() {
  local cur words cword command='' help value i=1 operands=0 flags_ended=''
  # shellcheck disable=SC2034
  local prev
  _init_completion -n := || return
  local program=${words[0]/#\~/$HOME}
  if [[ ${program##*/} == beneath ]]; then
    if ((cword == 1)); then
      _beneath_words "--help --version $("$program" --help | sed -n 's/^  beneath \([a-z]*\).*/\1/p')"
      return
    fi
    command=${words[i++]}
  fi
  help=$("$program" ${command:+"$command"} --help 2>/dev/null)

  for (( ; i <= cword; i++)); do
    if [[ $flags_ended || ${words[i]} != -* ]]; then
      if [[ $command == run ]]; then
        # It counts words as readline splits them.
        local offset=0 before=''
        for value in "${words[@]:0:i}"; do before+=$value; done
        while [[ $before ]] && ((offset < COMP_CWORD)); do before=${before#"${COMP_WORDS[offset]}"} && ((++offset)); done
        _command_offset "$offset"
        return
      fi
      ((i == cword)) || ((++operands))
    elif ((i == cword)); then
      if [[ $cur == --*=* ]]; then
        local flag=${cur%%=*}
        cur=${cur#*=}
        _beneath_complete_value "$flag" "$(_beneath_value_of "$help" "$flag")"
      else
        _beneath_words "--help $(grep -oE -- '--[a-z][a-z-]*' <<<"$help")"
      fi
      return
    elif [[ ${words[i]} == -- ]]; then
      flags_ended=1
    elif value=$(_beneath_value_of "$help" "${words[i]}") && ((++i == cword)); then
      _beneath_complete_value "${words[i - 1]}" "$value"
      return
    fi
  done

  case $command:$operands in
    tool:0) _beneath_words "$(sed -n 's/^  \([a-z_]\+\) .*/\1/p' <<<"$help")" ;;
    console:0 | :0) _filedir -d ;;
    :*) _filedir ;;
  esac
}

complete -F _beneath beneath sandbox-check
