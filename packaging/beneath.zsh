#compdef beneath sandbox-check
# Commands, flags and tools come from the program's own help.

local program=${~words[1]} command text flag value action MATCH MBEGIN MEND
local -a help specs line match mbegin mend
local -A described

if [[ $service == beneath ]]; then
  if (( CURRENT == 2 )); then
    specs=(${(f)"$($program --help | sed -n '/^  beneath /{N;s/^  beneath \([a-z]*\).*\n */\1:/p;}')"})
    _describe command specs
    return
  fi
  shift words
  (( CURRENT-- ))
  command=$words[1]
fi
help=(${(f)"$($program $command --help 2>/dev/null)"})

# A flag is either listed on a line of its own, or stands in brackets in the usage line.
for text in $help; do
  if [[ $text =~ '^  (--[a-z-]+)( ([^ ]+))?  +(.*)' ]]; then
    described[$match[1]]="$match[3] $match[4]"
    continue
  fi
  while [[ $text =~ '\[(--[a-z-]+)( ([^] ]+))?\](.*)' ]]; do
    described[$match[1]]="$match[3] "
    text=$match[4]
  done
done

for flag text in ${(kv)described}; do
  value=${text%% *}
  case $flag:$value in
    --root:*) action='_files -/' ;;
    --profile:*) action='(aider claude codex crates gemini github go npm opencode pypi)' ;;
    --waive:*) action='(files metadata sockets network processes protected-names secrets kernel)' ;;
    --env:*) action='_parameters -g "*export*"' ;;
    --op:*) action='(read write chdir)' ;;
    --net:*) action='(all)' ;;
    *:(PATH|FILE|GLOB)) action=_files ;;
    *) action=' ' ;;
  esac
  specs+=("*$flag${value:+=}[${text#* }]${value:+:${value//:/\\:}:$action}")
done

case $command in
  run) specs+=('(-)*:::command: _normal') ;;
  tool) specs+=("1:tool:($(print -l $help | sed -n 's/^  \([a-z_]\+\) .*/\1/p'))" '2:JSON: ') ;;
  undo) specs+=('*:path:_files') ;;
  console) specs+=('1:directory:_files -/') ;;
  '') specs+=('1:root:_files -/' '*:path:_files -W ${${~line[1]}:a}') ;;
esac
_arguments -S : $specs
