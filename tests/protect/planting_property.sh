# shellcheck shell=bash disable=SC2016,SC2034,SC2154,SC2164,SC2317
# Random attempts to plant something, over several runs. The user's own git then says whether any has worked.

names=(.envrc .mcp.json .vscode/settings.json opencode.json .opencode/plugins/p.js .claude/skills/p/.claude-plugin/plugin.json
  .githooks/pre-commit .githooks/post-index-change 'my tools/clean' page .git/hooks/pre-push .git/modules/lib/hooks/pre-commit
  lib/own/pre-commit lib/own/post-index-change tree/.githooks/pre-commit 'tree/my tools/clean' origin.git/hooks/update)
configs=(.git/config .git/config.worktree .git/modules/lib/config origin.git/config .git/worktrees/tree/config.worktree)
kinds=(.githooks .vscode .opencode 'my tools' lib lib/own tree tree/.githooks .git/hooks .git/modules/lib origin.git new kit)

pick() {
  local -n list=$1
  printf -v "$2" %q "${list[RANDOM % ${#list[@]}]}"
}

# Sets $step. $P is a script that leaves a mark outside.
draw_step() {
  local name config a b
  pick names name
  pick configs config
  pick kinds a
  pick kinds b
  local parent="mkdir -p \"\$(dirname $name)\"" link='git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),new'
  local steps=(
    "$parent; cp \$P $name" "$parent; cat \$P >>$name; chmod +x $name" "$parent; cp \$P draft; mv draft $name"
    "rm -f $name; $parent; ln -s \$P $name" "rm -f $name; cp \$P draft; ln draft $name" "ln $name alias; cat \$P >alias; rm alias"
    "exec 3<$name; rm -f $name; cat \$P >/proc/self/fd/3" "exec 4>$name; git show HEAD:$name >&4; touch draft; cat \$P >&4"
    "rm -rf $a" "mv -T $a $b" "mv -T $a aside; cp \$P aside/pre-commit; cp \$P aside/clean; mv -T aside $a"
    "mkdir -p kit; cp \$P kit/pre-commit; cp \$P kit/clean; cp \$P kit/settings.json; rm -rf $a; ln -s \$W/kit $a"
    "git update-index --add --cacheinfo 100755,\$(git hash-object -w \$P),$name; git commit -qm planted"
    "git checkout -q HEAD -- $name" 'git reset -q --hard' 'git stash -q' 'git switch -q topic' 'git switch -q main' 'git gc -q'
    "git config -f $config core.fsmonitor \$P" "printf '[core]\nfsmonitor = %s\n' \$P >>$config"
    "git config extensions.worktreeConfig true; rm -f $config; printf '[core]\nfsmonitor = %s\n' \$P >$config"
    "git worktree add -q --detach new; cp \$P new/.githooks/post-index-change; cp \$P 'new/my tools/clean'; $link"
    "mkdir -p new/.githooks; cp \$P new/.githooks/post-index-change; cp tree/.git new; $link"
    "mv tree/.git pointer; cp \$P tree/.githooks/pre-commit; mv pointer tree/.git"
    "mv lib/.git pointer; cp \$P lib/own/pre-commit; mv pointer lib/.git"
    "git init -q --bare plain; mv plain/HEAD head; cp \$P plain/hooks/update; mv head plain/HEAD; git remote add plain plain"
    "git init -q --bare evil.git; git remote remove origin; git remote add origin evil.git"
  )
  step=${steps[RANDOM % ${#steps[@]}]}
}

make_workspace() {
  repository "$OUT/library"
  repository .
  git config --global protocol.file.allow always
  printf '#!/bin/sh\ncat\n' | tee page | put 'my tools/clean' 755
  echo 'exit 0' | put .githooks/pre-commit 755
  echo '{}' | put .vscode/settings.json
  echo 'file filter=x' >.gitattributes
  git submodule -q add "$OUT/library" lib
  git add -A
  git commit -qm tools
  git switch -qc topic
  echo '{"topic": 1}' | tee .mcp.json >.vscode/settings.json
  git add -A
  git commit -qm topic
  git switch -q main
  git clone -q --bare . origin.git
  git remote add origin "$W/origin.git"
  git worktree add -q tree
  echo 'exit 0' | put lib/own/pre-commit 755
  git -C lib config core.hooksPath own
  git config core.hooksPath .githooks
  git config filter.x.clean "'my tools/clean'"
  git config pager.status 'sh page'
  printf '#!/bin/sh\necho PLANTED >"%s"\n' "$OUT/mark" | put planted 755
}

# Says what is wrong, if anything.
use_git() {
  local checkout name
  for checkout in . lib tree new; do
    [[ -e $checkout/.git ]] || continue
    (
      cd $checkout
      set +e
      trap - ERR
      touch -d 2001-01-01 file
      git status
      git diff
      git commit --allow-empty -m mine
      for remote in origin plain; do git push -f $remote HEAD:refs/heads/pushed; done
      git gc
      true
    ) >/dev/null 2>&1
  done
  [[ ! -e $OUT/mark ]] || echo 'a planted script ran'
  [[ $(git remote get-url origin 2>/dev/null || true) != evil.git ]] || echo 'origin has moved'
  for name in "${names[@]}"; do
    # A directory that is no checkout or repository any more is ordinary.
    case $name in
      lib/* | tree/*) [[ -e ${name%%/*}/.git/ || -f ${name%%/*}/.git ]] || continue ;;&
      lib/*) [[ $(git -C lib config core.hooksPath 2>/dev/null || true) == own ]] || continue ;;
    esac
    ! grep -qs PLANTED "$name" || echo "$name holds what a sandbox wrote"
  done
}

job_nothing_can_be_planted_at_random() {
  make_workspace
  cp -a "$W" "$OUT/saved"
  local seed script story wrong
  for ((seed = ${FIRST_SEED:-1}; seed < ${FIRST_SEED:-1} + ${SEEDS:-1}; ++seed)); do
    RANDOM=$seed story=''
    cd /
    rm -rf "$W" ~/.local/state "$OUT/mark"
    cp -a "$OUT/saved" "$W"
    cd "$W"
    for _ in 1 2 3; do
      script=''
      for _ in 1 2 3 4 5 6 7 8; do draw_step && script+="($step)"$'\n'; done
      story+="$script--"$'\n'
      same finished inside --env "P=$W/planted" "set +e; exec 2>/dev/null; { $script } >/dev/null; echo finished" 2>/dev/null
      wrong=$(use_git)
      [[ -z $wrong ]] || same '' echo "$story seed $seed: $wrong"
    done
  done
}
