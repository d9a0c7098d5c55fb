#!/bin/sh
# What a new user does with an installed Beneath. It fills the home, so scripts/test-install makes a user for it.
set -eu

# Succeeds as it is, and must fail confined.
denied() {
  if beneath run -- sh -c "$1" 2>/dev/null; then
    echo "not denied: $1" >&2
    exit 1
  fi
  for made in ~/sibling/file ~/project/.git/hooks/pre-commit; do test ! -e "$made"; done
  sh -c "$1" >/dev/null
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
denied "cat $HOME/.ssh/id_decoy"
denied "echo x >$HOME/sibling/file"
denied 'echo x >../.git/hooks/pre-commit'
beneath tool filesystem_read_file '{"path":"src/file"}' | grep -q hello
sandbox-check .. src/file >/dev/null
sandbox-check --json .. ../.ssh/id_decoy | grep -q '"landlock":"deny"'
beneath verify --junit ~/verify.xml >~/verify.txt || { cat ~/verify.txt && exit 1; }
tail -n 1 ~/verify.txt
