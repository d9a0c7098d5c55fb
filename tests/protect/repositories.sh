# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# What a config names, where a push goes, and git's many layouts.

# guarded SCRIPT COMMAND...: the command runs the file SCRIPT, which a sandbox can therefore not change.
guarded() {
  printf '#!/bin/sh\necho ran >>"%s"\ncat\n' "$OUT/mark" | put "$1" 755
  rm -f "$OUT/mark"
  "${@:2}" >/dev/null </dev/null
  test -e "$OUT/mark"
  fails --unprotect inside "echo planted >>'$1'"
  fails --unprotect inside "echo planted >new; mv new '$1'"
  same cat tail -1 "$1"
}

job_what_any_config_names() {
  repository .
  echo 'file filter=x' >.gitattributes
  touch -d 2001-01-01 file
  git config filter.x.clean "'my tools/clean up' %f"
  guarded 'my tools/clean up' git add file
  git config pager.status 'sh -c "sh page"'
  guarded page script -qec 'git status' /dev/null
  ln -s "$W/tools/linked" "$OUT/linked"
  git config --global alias.check '!"$HOME"/../out/linked'
  guarded tools/linked git check
  git config -f "$OUT/more" diff.external ./compare
  git config include.path "$OUT/more"
  echo two >>file
  guarded compare git diff
  if git_is 2.54; then
    git config --global hook.lint.event pre-commit
    git config --global hook.lint.command 'sh scripts/lint --quick'
    guarded scripts/lint git commit --allow-empty -qm linted
    git config core.hooksPath ':(optional)own-hooks'
    guarded own-hooks/post-commit git commit --allow-empty -qm hooked
  fi
  git config --global alias.t '!npm test'
  git config commit.template message
  quietly 'mkdir test; touch test/a message npm; rm -r test'
}

job_a_hook_that_the_user_links_meanwhile() {
  repository .
  echo 'exit 0' | put scripts/check 755
  start beneath run -- bash -c 'echo "# early" >>scripts/check; touch ready; until [[ -e go ]]; do sleep 0.02; done
    echo planted >>scripts/check' 2>"$OUT/said"
  ln -s ../../scripts/check .git/hooks/pre-commit
  sleep 0.1
  touch go
  exits 1 wait "$job"
  grep -qF -- '--unprotect scripts/check' "$OUT/said"
  same '# early' tail -1 scripts/check
}

job_what_agents_run() {
  local name
  for name in opencode.json .opencode/plugins/p.js .opencode/package.json .claude/skills/p/.claude-plugin/plugin.json \
    .claude/skills/p/hooks/hooks.json .claude/hooks/check .gemini/.env .aider.conf.yml; do
    fails "--unprotect $name" inside "mkdir -p $(dirname $name); echo {} >$name"
    test ! -e $name
  done
  echo '{}' | put kit/.claude-plugin/plugin.json
  fails '--unprotect .claude/skills/q' inside 'mv kit .claude/skills/q'
  fails '--unprotect .claude/skills/q' inside 'ln -s ../../kit .claude/skills/q'
  quietly 'for name in CLAUDE.md .claude/skills/p/SKILL.md .claude/commands/a.md .opencode/agents/a.md .codex/skills/a/SKILL.md
    do mkdir -p $(dirname $name); echo text >$name; echo more >>$name; done; mv .claude/skills/p .claude/skills/r'
}

job_the_users_remotes_stay_where_they_point() {
  repository "$OUT/source"
  git clone -q "$OUT/source" .
  local step other=https://example.com/other
  quietly "git remote add mine $other; git remote remove mine; git remote add mine $other/2
    git branch -q topic; git config branch.topic.remote mine; git remote rename origin up; git remote rename up origin"
  for step in 'branch.main.remote mine' "branch.main.pushRemote $other" 'remote.pushDefault mine' \
    "remote.origin.pushurl $other"; do
    fails 'it changes the URL of' inside "git config $step"
  done
  fails 'not known to be harmless' inside "git config extensions.worktreeConfig true
    git config --worktree remote.origin.pushurl $other"
  quietly 'git remote remove mine; git remote remove origin'
  fails 'the URL of' inside "git remote add origin $other"
  fails 'the URL of' inside "git remote add only $other"
  fails '--unprotect .git/remotes/origin' inside "mkdir .git/remotes; echo 'URL: $other' >.git/remotes/origin"
  quietly 'git remote add origin $OUT/source'
}

job_records_of_outside_checkouts_in_every_repository() {
  local repo format formats=(files)
  ! has_reftable || formats+=(reftable)
  for format in "${formats[@]}"; do
    for repo in "$W" "$W/nested" "$OUT/granted"; do
      rm -rf "$repo/.git" "$OUT/far"
      GIT_DEFAULT_REF_FORMAT=$format repository "$repo"
      git -C "$repo" worktree add -q "$OUT/far"
      git -C "$OUT/far" commit -q --allow-empty -m far
      mkdir -p "$OUT/granted"
      quietly --write "$OUT/granted" "cd $repo; git worktree prune; git -c gc.worktreePruneExpire=now gc -q"
      fails --unprotect inside --write "$OUT/granted" "rm -rf $repo/.git/worktrees/far"
      fails --unprotect inside --write "$OUT/granted" "mv $repo/.git/worktrees $repo/.git/old"
      same '## far' git -C "$OUT/far" status -sb
      same far git -C "$OUT/far" log -1 --format=%s
    done
  done
}

job_a_directory_that_git_would_ignore_is_left_alone() {
  quietly 'mkdir -p s/objects s/refs s/hooks; echo "port: 80" >s/config; cp /bin/true s/hooks/update; echo title >s/HEAD'
  same 'port: 80' cat s/config
  test -x s/hooks/update
  inside 'echo "ref: refs/heads/main" >s/HEAD; touch s/hooks/pre-push s/hooks/notes 2>/dev/null || true' 2>"$OUT/said"
  grep -q 'renamed aside' "$OUT/said"
  test ! -e s/config -a ! -e s/hooks/update
  same 'port: 80' eval 'cat s/config.refused-*'
}

job_the_users_own_bare_repository_keeps_its_hooks() {
  repository .
  git init -q --bare plain
  echo 'exit 0' | put plain/hooks/update 755
  git -C plain config receive.fsckObjects true
  quietly 'git push -q plain main; git -C plain symbolic-ref HEAD refs/heads/other; git -C plain gc -q; mv plain moved'
  test -x moved/hooks/update
  same true git -C moved config receive.fsckObjects
}

job_submodules_under_any_name() {
  repository .
  repository source
  git config --global protocol.file.allow always
  quietly 'for name in src/hooks app/logs app/refs; do
      git -c protocol.file.allow=always submodule -q add "$PWD/source" $name
      git -C $name commit -q --allow-empty -m within; git -C $name branch config
    done; git commit -qam modules'
  same within git -C src/hooks log -1 --format=%s
  fails --unprotect inside 'cp /bin/true .git/modules/src/hooks/hooks/pre-commit'
  fails --unprotect inside 'cp /bin/true .git/modules/src/hooks/pre-commit'
  fails --unprotect inside 'git -C app/logs config core.fsmonitor x'
  fails '--unprotect app/logs' inside 'rm -rf app/logs; ln -s $OUT app/logs'
}

job_a_worktree_of_a_bare_clone() {
  repository .
  quietly 'git clone -q --bare . b.git; git -C b.git worktree add -q ../w; git -C w commit -q --allow-empty -m two'
  same "$W/b.git/worktrees/w" git -C w rev-parse --absolute-git-dir
  fails '--unprotect b.git' inside 'mv b.git plain; ln -s plain b.git'
}

job_harmless_settings() {
  repository .
  git config branch.main.some-editor-key 'its value'
  quietly 'git branch -m main trunk; git branch -c trunk copy; git branch -qD copy
    git config worktree.useRelativePaths true; git config core.splitIndex true; git config index.threads 2
    git config lfs.https://example.com/a.git/info/lfs.locksverify false; git worktree add -q tree
    git init -q --shared=0660 shared; git init -q --bare --shared=0660 shared.git'
  same 'its value' git config branch.trunk.some-editor-key
  same 0660 git -C shared config core.sharedRepository
  fails 'not known to be harmless' inside 'git config branch.trunk.mergeOptions "-s planted"'
  mkdir "$OUT/new"
  (cd "$OUT/new" && quietly 'git init -q --shared=0660')
}

job_git_decides_each_include() {
  local condition
  GIT_DEFAULT_REF_FORMAT=reftable repository .
  cp ~/.gitconfig "$OUT/plain"
  ln -s "$W" ~/corp
  cd ~/corp
  printf '[user]\nemail = corp@example.com\n' >~/corp.inc
  for condition in 'gitdir:~/corp/' onbranch:main onbranch:other "worktree:$W" "worktree:$OUT"; do
    cp "$OUT/plain" ~/.gitconfig
    git config --global "includeIf.$condition.path" corp.inc
    same "$(git config user.email)" inside 'git config user.email'
    [[ $condition == *other || $condition == worktree:* ]] || same corp@example.com git config user.email
  done
  if git_is 2.52; then
    echo '*.o' >~/ignores
    git config --global core.excludesFile ':(optional)~/ignores'
    same "$(git check-ignore a.o)" inside 'git check-ignore a.o'
  fi
}
