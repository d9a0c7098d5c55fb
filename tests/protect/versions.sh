# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# A protected file can be replaced with a version that the user had, and with no other.

settings=.vscode/settings.json

# main and topic differ in the settings, and only topic has the servers and the plugin.
two_branches() {
  repository .
  echo '{"a": 1}' | put $settings
  git add -A
  git commit -qm settings
  git switch -qc topic
  echo '{"a": 2}' >$settings
  echo '{}' >.mcp.json
  echo '// plugin' | put .opencode/plugins/p.js
  git add -A
  git commit -qm 'other settings'
  git switch -q main
}

# turned_down SCRIPT [FLAG...]: it leaves the settings as they are, and is told why.
turned_down() {
  local before said
  before=$(cat $settings)
  said=$(inside "${@:2}" "set +e; $1; true" 2>&1)
  [[ $said == *"not a version that the user had"*"install -D"* ]] || same 'a refusal' echo "$1: $said"
  same "$before" cat $settings
}

job_switch_and_commit() {
  two_branches
  quietly 'git switch -q topic; echo two >>file; git commit -qam work'
  same file git show --format= --name-only
  same '{"a": 2}' cat $settings
  quietly 'git switch -q main'
  test ! -e .mcp.json -a ! -e .opencode
  same '' git status --porcelain
}

job_merge_and_stash() {
  two_branches
  echo '{"mine": 1}' >$settings
  quietly 'git stash -q; git merge -q --no-ff -m merge topic'
  same '{"a": 2}' cat $settings
  quietly 'git reset -q --hard HEAD~; git stash pop -q'
  same '{"mine": 1}' cat $settings
  # The user's edit stays the user's when a sandbox commits it.
  quietly 'git commit -qam mine'
  git switch -q topic
  quietly 'git switch -q main'
  same '{"mine": 1}' cat $settings
}

job_packed_history_and_other_formats() {
  local format formats=(GIT_DEFAULT_HASH=sha256)
  ! has_reftable || formats+=(GIT_DEFAULT_REF_FORMAT=reftable)
  for format in GIT_DEFAULT_HASH=sha1 "${formats[@]}"; do
    mkdir "$W/$format"
    cd "$W/$format"
    (export "${format?}" && two_branches)
    for i in 1 2 3 4 5; do seq "$i" 200 | tee "file$i" >$settings && git add -A && git commit -qm "$i"; done
    git gc -q --aggressive
    quietly 'git switch -q --detach HEAD~3; git switch -q topic; git -c core.autocrlf=true switch -q main'
    same $'5\r' head -1 $settings
  done
}

job_a_refusal_is_told_at_once_with_its_cure() {
  two_branches
  local said
  said=$(inside 'bash -c "echo planted >'$settings'" 2>&1 | sed s/^/heard:/' 2>/dev/null)
  [[ $said == "heard:beneath: $W/$settings was not written"* ]]
  same '{"a": 1}' cat $settings
  eval "${said#*outside the sandbox: }"
  same planted cat $settings
}

job_nothing_that_a_sandbox_wrote_gets_in() {
  two_branches
  local stage='git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),'$settings
  turned_down "echo planted >$settings"
  turned_down "echo planted >new; mv new $settings"
  turned_down "exec 3>$settings; git show topic:$settings >&3; ln -L /proc/self/fd/3 alias; echo planted >>alias"
  rm -f alias
  turned_down "$stage; git commit -qm planted; git checkout -q $settings"
  turned_down "git checkout -q $settings"
  # Nor once the user has built on it, packed it, or given it another name.
  git commit -q --allow-empty -m mine
  git commit -q --amend --allow-empty -m 'still mine'
  git tag mine
  git gc -q
  turned_down "git checkout -q mine $settings"
  # Nor from the index, by way of the user's commit.
  inside "git reset -q --soft topic~; ${stage/planted/staged}"
  git commit -qm unaware
  turned_down "git checkout -q $settings"
  same staged git show HEAD:$settings
}

job_nor_by_a_fetch_or_from_another_checkout() {
  two_branches
  git clone -q . "$OUT/theirs"
  echo theirs >"$OUT/theirs/$settings"
  git -C "$OUT/theirs" commit -qam theirs
  turned_down 'git fetch -q $OUT/theirs main:fetched; git checkout -q fetched '$settings --read "$OUT/theirs"
  git worktree add -q "$OUT/far"
  (cd "$OUT/far" && inside 'git update-index --cacheinfo 100644,$(echo far | git hash-object -w --stdin),'$settings'
    git commit -qm far')
  turned_down "git checkout -q far $settings"
  # What the user fetches is the user's.
  echo more >"$OUT/theirs/$settings"
  git -C "$OUT/theirs" commit -qam more
  git fetch -q "$OUT/theirs" main:mine
  quietly "git checkout -q mine $settings"
  same more cat $settings
}

job_nor_by_forged_objects() {
  two_branches
  local made='blob=$(echo planted | git hash-object -w --stdin); real=$(git rev-parse topic:'$settings')'
  turned_down "$made"'; git replace $real $blob; git checkout -q topic '$settings'; git replace -d $real'
  turned_down "$made"'; tree=$(printf "100644 blob $blob\tsettings.json\n" | git mktree); real=$(git rev-parse topic:.vscode)
    cp -f .git/objects/${tree:0:2}/${tree:2} .git/objects/${real:0:2}/${real:2}; echo planted >'$settings
}

job_nor_from_a_run_that_was_killed() {
  two_branches
  start beneath run -- bash -c 'exec 3>.git/refs/heads/late
    git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),'$settings'
    git commit-tree -m planted $(git write-tree) >&3; git reset -q; touch ready; sleep 60'
  # The supervisor, which then notes nothing more.
  kill -KILL "$(pgrep -P "$job" | head -1)"
  wait "$job" || true
  turned_down "git checkout -q late $settings"
}

job_only_a_tracked_file_can_be_removed() {
  two_branches
  echo mine >.envrc
  fails '--unprotect .envrc' inside 'git add .envrc; git commit -qm tracked; rm .envrc'
  fails '--unprotect .envrc' inside 'rm .envrc'
  fails '--unprotect .gemini/settings.json' inside 'mkdir .gemini; : >.gemini/settings.json'
  quietly "rm $settings"
  test -e .envrc -a ! -e $settings -a ! -e .gemini/settings.json
}

# What husky 9 does at each `npm ci`.
job_a_hook_installer_runs_again() {
  repository .
  put install 755 <<'END'
#!/bin/sh -e
git config core.hooksPath .husky/_
rm -f .husky/_/husky.sh
mkdir -p .husky/_
printf '*' >.husky/_/.gitignore
cp install .husky/_/h
for hook in pre-commit pre-push; do
  echo '. "$(dirname "$0")/h"' >.husky/_/$hook
  chmod 755 .husky/_/$hook
done
echo deprecated >.husky/_/husky.sh
END
  ./install
  cp -a .husky "$OUT/before"
  quietly ./install
  diff -r .husky "$OUT/before"
  test -x .husky/_/pre-commit
  fails '--unprotect .husky/_/pre-commit' inside 'rm .husky/_/pre-commit'
  fails '--unprotect .husky/_/pre-commit' inside 'chmod -x .husky/_/pre-commit'
  fails '--unprotect .husky/pre-commit' inside 'echo planted >.husky/pre-commit'
}

job_tracked_hooks_in_a_new_worktree() {
  repository .
  echo 'exit 0' | put tools/hooks/pre-commit 755
  ln -s pre-commit tools/hooks/pre-push
  git add tools
  git commit -qm tools
  git config core.hooksPath tools/hooks
  quietly 'git worktree add -q new; git -C new commit -q --allow-empty -m two; git worktree move new moved'
  same '' git -C moved status --porcelain
  inside 'echo planted >moved/tools/hooks/pre-commit' 2>/dev/null
  same 'exit 0' cat moved/tools/hooks/pre-commit
  quietly 'git worktree remove moved'
}
