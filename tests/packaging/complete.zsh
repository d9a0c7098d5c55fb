# complete.zsh COMPLETION_FILE LINE...: types each line and a Tab into a real shell, and prints what the line became.
zmodload zsh/zpty
mkdir -p ~/functions
cp $1 ~/functions/_beneath
shift
cat >~/setup.zsh <<'END'
fpath=(~/functions $fpath)
autoload compinit && compinit -uD
report() { print -r -- $BUFFER >>~/completed; BUFFER= }
zle -N report
bindkey -e '^T' report
END
zpty shell zsh -fi
zpty -w shell 'source ~/setup.zsh; print RE''ADY$?'
zpty -r shell output '*READY0*'
for line; zpty -wn shell $line$'\t\C-t'
zpty -w shell exit
zpty -r shell >/dev/null
cat ~/completed
