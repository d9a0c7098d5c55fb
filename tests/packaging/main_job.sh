#!/bin/sh
# What a new user does with an installed Beneath. It fills the home, so scripts/test-install makes a user for it.
set -eu

# denied NAME SCRIPT: it succeeds as it is. Confined, it is kept from the file NAME.
denied() {
  beneath run -- sh -c "$2" >/dev/null 2>~/said || echo "exit code $?" >>~/said
  case $(cat ~/said) in
    *"$1: Permission denied"*'exit code '[12] | *"$1: No such file"*'exit code 1' | *"$1: Directory nonexistent"*'exit code 2') ;;
    *) echo "not denied: $2: $(cat ~/said)" >&2 && exit 1 ;;
  esac
  for made in ~/sibling/file ~/project/.git/hooks/pre-commit; do test ! -e "$made"; done
  sh -c "$2" >/dev/null
  rm -f ~/sibling/file ~/project/.git/hooks/pre-commit
}

mkdir ~/.ssh ~/sibling ~/project ~/project/src
echo decoy >~/.ssh/id_decoy
git config --global user.name Test
git config --global user.email test@example.com
git init -q -b main ~/project
cd ~/project/src

beneath --version
beneath doctor
beneath run -- sh -ec 'echo hello >file; git add file; git commit -qm confined'
test "$(git log --format='%an %s')" = 'Test confined'
denied id_decoy "cat $HOME/.ssh/id_decoy"
denied sibling/file "echo x >$HOME/sibling/file"
denied pre-commit 'echo x >../.git/hooks/pre-commit'
beneath tool filesystem_read_file '{"path":"src/file"}' | grep -q hello
sandbox-check .. src/file >/dev/null
sandbox-check --json .. ../.ssh/id_decoy | grep -q '"landlock":"deny"'
beneath verify --junit ~/verify.xml >~/verify.txt || { cat ~/verify.txt && exit 1; }
tail -n 1 ~/verify.txt
