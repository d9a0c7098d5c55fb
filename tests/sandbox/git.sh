# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# Everyday git works, and says what it says unconfined: nothing.

quietly() { same '' echo "$(inside "$1" 2>&1 | without_undo_offer || echo failed)"; }

# In the current checkout, whatever its kind.
everyday() {
  quietly 'branch=$(git branch --show-current)
    echo two >>file; git stash -q; git stash pop -q; git commit -qam second
    git checkout -qb topic HEAD~; echo new >other; git add other; git commit -qm third
    git rebase -q $branch; GIT_SEQUENCE_EDITOR="sed -i 2s/pick/fixup/" git rebase -qi HEAD~2 2>/dev/null
    git init -q --bare remote.git; git remote add up "$PWD/remote.git"
    git push -qu up topic >/dev/null; git push -q up topic:shared; git checkout -q --track up/shared
    git branch -m shared renamed
    git init -q fresh; git clone -q -b topic remote.git clone; git -C clone commit -q --allow-empty -m cloned
    git -C clone push -q; git pull -q up topic
    git worktree add -q tree -b side; git -C tree commit -q --allow-empty -m aside
    git worktree add -q gone -b gone; git worktree move gone went; git worktree remove went
    rm -rf clone fresh; git gc -q'
  same $'aside\ncloned\nsecond\nfirst' git -C tree log --format=%s
  same up/topic git rev-parse --abbrev-ref 'topic@{upstream}'
  same up/shared git rev-parse --abbrev-ref 'renamed@{upstream}'
  same $'?? remote.git/\n?? tree/' git status --porcelain
  git fsck --no-dangling
  same '' find "$W" -name '.beneath-*' -o -name '*.refused-*' -o -name '*.lock'
}

with_submodule() {
  repository "$OUT/library"
  repository .
  git config --global protocol.file.allow always
  git submodule -q add "$OUT/library" lib
  git commit -qm 'add lib'
}

job_in_a_repository() {
  repository .
  everyday
}

job_in_a_linked_worktree() {
  repository main
  git -C main worktree add -q ../linked
  cd linked
  everyday
  barred ../main/file inside 'echo changed >../main/file'
  same '' git -C ../main status --porcelain
}

job_in_a_submodule() {
  with_submodule
  cd lib
  everyday
  barred ../file inside 'echo changed >../file'
  same one cat ../file
}

job_init_at_the_root() {
  repository "$OUT/other"
  quietly 'git init -q; echo one >file; git add file; git commit -qm first; git init -q'
  everyday
}

job_clone_into_the_root() {
  repository "$OUT/other"
  inside --read "$OUT" 'git clone -q $OUT/other .; git commit -q --allow-empty -m second'
  same '## main...origin/main [ahead 1]' git status -sb
}

job_submodules() {
  repository .
  repository source
  quietly 'git() { command git -c protocol.file.allow=always "$@"; }
    git submodule -q add "$PWD/source" lib; git submodule -q add "$PWD/source" deep/config; git commit -qm modules
    git -C lib commit -q --allow-empty -m within; git -C lib push -q origin HEAD:within; git commit -qam bump
    git submodule -q deinit lib; git submodule -q update --init; git mv lib moved; git commit -qm move
    git clone -q --recurse-submodules . copy; test -e copy/moved/file -a -e copy/deep/config/file; rm -rf copy
    git rm -q deep/config; rm -rf .git/modules/deep; git commit -qm remove'
  same within git -C moved log -1 --format=%s
  same '?? source/' git status --porcelain
}

job_nested_clones() {
  with_submodule
  git clone -q --recurse-submodules . clone
  quietly 'cp -a clone copy; mkdir vendor; mv copy vendor/moved; git -C vendor/moved commit -q --allow-empty -m copied
    cp -a vendor/moved $TMPDIR/away; mv $TMPDIR/away back; tar --no-same-owner -c back | tar --no-same-owner -xC vendor'
  same copied git -C vendor/back log -1 --format=%s
  same one git -C back/lib show HEAD:file
  cmp clone/.git/config back/.git/config
  # Its own hooks are no reason to keep a clone.
  echo 'exit 0' | put clone/.git/hooks/pre-commit 755
  quietly 'mv clone old; rm -rf old back vendor'
  same '' git status --porcelain
}

job_records_of_outside_checkouts() {
  repository .
  git worktree add -q "$OUT/far"
  git worktree add -q near
  local before
  before=$(git worktree list)
  inside 'git -c gc.worktreePruneExpire=now gc -q; git worktree prune'
  fails 'records a checkout outside' inside 'rm -rf .git/worktrees/far'
  fails 'records a checkout outside' inside 'mv .git/worktrees .git/elsewhere'
  same "$before" git worktree list
  git -C "$OUT/far" commit -q --allow-empty -m 'still works'
  (cd "$OUT/far" && inside 'git -c gc.worktreePruneExpire=now gc -q; git worktree prune')
  same '## near' git -C near status -sb
  inside 'rm -r near; git worktree prune'
  same far ls .git/worktrees
}

job_no_placeholders() {
  repository .
  local before
  before=$(find . ! -name ready)
  start beneath run -- bash -c 'touch .mcp.json .git/hooks/pre-commit .git/commondir 2>/dev/null
    find . >$TMPDIR/seen; mv $TMPDIR/seen ~/seen; touch ready; sleep 60'
  same "$before" find . ! -name ready
  kill -KILL "$job"
  exits 137 wait "$job"
  same "$before" inside 'cat ~/seen'
  same "$before" find . ! -name ready
}

job_repositories_and_sources_under_plain_names() {
  repository .
  same '' inside 'exec 2>&1; git init -q --bare plain; git remote add origin plain; git push -qu origin main
    git clone -q --mirror plain ~/mirror; git -C ~/mirror fetch -q; git -C ~/mirror gc -q; cp -a plain copy; mv copy moved
    GIT_DIR=~/snapshots GIT_WORK_TREE=$PWD git init -q; git --git-dir ~/snapshots config core.fsmonitor false
    mkdir -p src/{config,hooks,objects,refs}; touch src/{config,hooks,objects,refs}/Makefile; rm -r plain'
  same first git -C moved log --format=%s main
}

job_a_checkout_inside_its_bare_repository() {
  repository "$OUT/source"
  git clone -q --bare "$OUT/source" project.git
  git -C project.git worktree add -q first main
  cd project.git/first
  refused "--write $W/project.git" inside true
  inside --write "$W/project.git" 'echo two >>file; git commit -qam second'
  same second git log -1 --format=%s
  local hook=$W/project.git/hooks/pre-commit
  fails "--unprotect $hook" inside --write "$W/project.git" "touch $hook"
  inside --write "$W/project.git" --unprotect "$hook" "touch $hook"
}
