# shellcheck shell=bash disable=SC2016,SC2164,SC2317
# What a release left in a home still works. stored/record made $ARCHIVE.

state_of() { echo "$HOME/.local/state/beneath/project-$(printf %s "$1/project" | sha256sum | cut -c-24)"; }

tar -xzf "$ARCHIVE" --no-same-owner -C ~
was=$(<~/was)
mv "$(state_of "$was")" "$(state_of ~)"
while read -r link; do
  target=$(readlink "$link")
  ln -sfn "${target/#"$was"/$HOME}" "$link"
done < <(find ~/.local -type l)
mkdir -p ~/project/sub ~/docs ~/scratch
echo manual >~/docs/manual
cd ~/project
git init -q

# The private home and the shared login.
same $'note\ntoken\ntoken\n9' beneath run -- sh -ec 'cat ~/note "$MINE_HOME/token" "$MINE_LOGIN/token"; git config core.abbrev'

# The config, a policy file and a profile.
same $'manual\nhello more' beneath run -- sh -ec 'cat ../docs/manual; touch ../scratch/made .envrc; echo $GREETING $MORE'
test -e ~/scratch/made
fails '--unprotect ci' beneath run -- sh -ec 'mkdir -p ci; touch ci/job'
fails 'rule 1: deny bash git push' beneath tool bash '{"command": "git push"}'

# The sessions, with their titles, workdirs and histories.
sessions=$(beneath console <<</sessions)
first=$(awk '/1 call +echo first$/ { print $1 }' <<<"$sessions")
compacted=$(awk '/13 calls +compacted$/ { print $1 }' <<<"$sessions")
[[ $first && $compacted ]]
[[ $(beneath tool --session "$first" bash '{"command": "pwd"}') == *'/project/sub\n"'* ]]
[[ $(beneath console <<</sessions) == *'2 calls '*'echo first'* ]]
[[ $(printf '%s\n' "/resume $compacted" /history | beneath console) == *'missing  (not_found)'*'seq 100'*'seq 1200' ]]
