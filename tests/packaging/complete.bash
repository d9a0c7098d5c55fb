# shellcheck shell=bash
# complete.bash COMPLETION_FILE WORD...: prints what Tab offers for the last word. Words are as readline splits them.
# shellcheck source=/dev/null
source /usr/share/bash-completion/bash_completion && source "$1"
shift
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
COMP_LINE=$*
COMP_LINE=${COMP_LINE// = /=}
COMP_POINT=${#COMP_LINE}
# It works only during a real completion.
compopt() { :; }
_beneath
printf '%s\n' "${COMPREPLY[@]}"
