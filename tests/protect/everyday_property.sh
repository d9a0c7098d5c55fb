# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# Random everyday git, over a history in which protected files change, does what it does unconfined.

names=(.vscode/settings.json .mcp.json .envrc .opencode/plugins/p.js .githooks/pre-push file other)
branches=(main a b c)

make_history() {
  repository .
  git config core.hooksPath .githooks
  local branch name
  for branch in main a b c main; do
    git switch -q $branch 2>/dev/null || git switch -qc $branch "main~$((RANDOM % 2))"
    for _ in 1 2 3; do
      for _ in 1 2; do
        name=${names[RANDOM % ${#names[@]}]}
        if ((RANDOM % 5)); then put "$name" "$([[ $name == *push ]] && echo 755 || echo 644)" <<<"# $RANDOM"; else rm -f "$name"; fi
      done
      git add -A
      git commit -q --allow-empty -m "$branch"
    done
  done
  ((RANDOM % 2)) || git gc -q
  # An edit that only the disk has.
  for name in "${names[@]}"; do [[ ! -e $name ]] || ((RANDOM % 4)) || echo '# mine' >>"$name"; done
}

# Sets $step. Both sides of a conflict are versions that the user had, but a blend of them is not, so git makes none.
draw_step() {
  local branch=${branches[RANDOM % 4]} name=${names[RANDOM % ${#names[@]}]}
  local steps=(
    "git switch $branch" "git switch $branch" "git switch --detach $branch~1" "git reset --hard $branch~$((RANDOM % 2))"
    "git merge --no-edit $branch || git merge --abort" "git rebase $branch || git rebase --abort"
    "git cherry-pick $branch || git cherry-pick --abort" 'git revert --no-edit HEAD || git revert --abort'
    'git stash' 'git stash pop || git reset --hard' "git checkout $branch -- $name" "git restore $name"
    "echo $RANDOM >notes; git add notes; git commit -am work"
  )
  step=${steps[RANDOM % ${#steps[@]}]}
}

job_everyday_git_at_random() {
  export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
  local seed script story expected
  local state='git ls-files -s; git rev-parse HEAD; git status --porcelain
    find . -name .git -prune -o -type f -printf "%p %m " -exec cat {} \; | sort'
  for ((seed = ${FIRST_SEED:-1}; seed < ${FIRST_SEED:-1} + ${SEEDS:-1}; ++seed)); do
    RANDOM=$seed story=''
    cd /
    rm -rf "$W" "$OUT/twin" ~/.local/state
    mkdir "$W"
    cd "$W"
    make_history
    echo '* -merge' >.git/info/attributes
    cp -a "$W" "$OUT/twin"
    for _ in 1 2 3; do
      script='set +e; git status >/dev/null'
      for _ in 1 2 3 4 5 6; do draw_step && script+=$'\n'"{ $step; } >/dev/null 2>&1; echo \$?"; done
      story+=$script$'\n--\n'
      expected=$(cd "$OUT/twin" && bash -c "$script"$'\n'"$state")
      inside --env GIT_AUTHOR_DATE --env GIT_COMMITTER_DATE "$script" 2>&1 | without_undo_offer >"$OUT/got"
      bash -c "$state" >>"$OUT/got"
      diff <(echo "$expected") "$OUT/got" >&2 || same '' echo "$story seed $seed"
    done
  done
}
