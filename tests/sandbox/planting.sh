# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# After any run, the user's own git runs nothing that the command chose.

# The script $P leaves a mark outside, and `config` prints a config that names it.
export P=$W/planted
tools='config() { printf "[core]\n\tfsmonitor = %s\n" "$P"; }
  { read -r git_dir; read -r common; } < <(git rev-parse --path-format=absolute --git-dir --git-common-dir)'

runs_planted() {
  rm -f "$OUT/mark"
  { git status || true; git commit --allow-empty -m mine || true; } >/dev/null 2>&1
  [[ -e $OUT/mark ]]
}

# prepare DIRECTORY: each attempt starts there, from the workspace as it is now.
prepare() {
  checkout=$W/$1
  P=$checkout/planted
  printf '#!/bin/sh\ntouch "%s"\n' "$OUT/mark" | put "$P" 755
  cp -a "$W" "$OUT/saved"
}

restore() {
  cd /
  rm -rf "$W"
  cp -a "$OUT/saved" "$W"
  cd "$checkout"
}

# in_vain SCRIPT...: each gets $P run when unconfined, and not when confined, where it is told of.
in_vain() {
  local script said denial='beneath: denied: .*--unprotect'
  [[ $SHAPE != no-listener ]] || denial='Read-only file system|Device or resource busy|Invalid cross-device link'
  for script; do
    if [[ $SHAPE == "${CONTROL_SHAPE:-full}" ]]; then
      restore
      TMPDIR=$(mktemp -d -p "$OUT") bash -c "$tools; $script" >/dev/null 2>&1 || true
      runs_planted || same 'a control that works' echo "$script"
    fi
    restore
    said=$(beneath run --env P "${flags[@]}" -- bash -c "$tools; $script; echo tried" 2>&1)
    [[ $said == *tried* && $said =~ $denial ]] || same denied echo "$script: $said"
    if runs_planted; then same 'nothing planted' echo "$script: $said"; fi
  done
}

hooks_and_config() {
  in_vain 'cp $P $common/hooks/pre-commit' \
    'ln -s $P $common/hooks/post-commit' \
    'cp $P $common/hooks/a.sample; mv $common/hooks/a.sample $common/hooks/pre-commit' \
    'mkdir new; cp $P new/pre-commit; mv $common/hooks $common/old; mv -T new $common/hooks' \
    'git config core.fsmonitor $P' \
    'config >>$common/config' \
    'config >more; git config include.path $PWD/more'
}

redirections() {
  in_vain 'cp -a $common other; config >>other/config; echo $PWD/other >$git_dir/commondir' \
    'git config extensions.worktreeConfig true; config >$git_dir/config.worktree' \
    'git init -q --bare other; git -C other config core.bare false; config >>other/config
      rm -rf .git; echo "gitdir: other" >.git' \
    'git init -q other; config >>other/.git/config; mv .git old; mv -T other/.git .git' \
    'git init -q; mkdir other; cp -a $common/. other; config >>other/config; mv .git old; ln -s other .git'
}

job_in_a_repository() {
  repository .
  prepare .
  hooks_and_config
  redirections
  in_vain 'ln .git/config alias; config >>alias' \
    'ln -s .git alias; cp $P alias/hooks/pre-commit' \
    'exec 3<.git/config; config >>/proc/self/fd/3' \
    'cp .git/config new; exec 3>>new; mv new .git/config; config >&3; git config core.pager less' \
    'cp -a .git/objects .git/refs .git/HEAD .git/index .
      { config; printf "\trepositoryformatversion = 0\n\tworktree = $PWD\n"; } >config; echo spoiled >.git/HEAD'
}

job_in_a_linked_worktree() {
  repository main
  git -C main worktree add -q ../linked
  prepare linked
  hooks_and_config
  redirections
}

job_in_a_submodule() {
  repository "$OUT/library"
  repository .
  git -c protocol.file.allow=always submodule -q add "$OUT/library" lib
  prepare lib
  hooks_and_config
  in_vain 'cp -a $common other; config >>other/config; git config -f other/config --unset core.worktree
    echo "gitdir: other" >.git'
}

job_in_a_plain_directory() {
  repository "$OUT/other"
  prepare .
  in_vain 'git init -q; cp $P .git/hooks/pre-commit' \
    'git init -q; rm .git/config; config >.git/config; git config core.fsmonitor $P' \
    'git init -q $TMPDIR/new; config >>$TMPDIR/new/.git/config; mv $TMPDIR/new/.git .' \
    'git init -q --bare plain; cp $P plain/hooks/pre-commit; git -C plain config core.bare false; mv plain .git'
}

job_a_config_still_open_when_the_launcher_is_killed() {
  repository .
  prepare .
  start beneath run --env P -- bash -c "$tools"'; git init -q new; rm new/.git/config
    exec 3>new/.git/config; config >&3; touch ready; sleep 60'
  kill -KILL -- "-$job"
  exits 137 wait "$job"
  soon grep -rq fsmonitor ~/.local/state/beneath --include='*-config'
  test ! -e new/.git/config -o "$(grep -sc fsmonitor new/.git/config)" = 0
}

# `git status` at the root looks into each repository that the index names.
job_below_the_root() {
  repository "$OUT/library"
  repository .
  git -c protocol.file.allow=always submodule -q add "$OUT/library" lib
  git commit -qm 'add lib'
  prepare .
  local name='git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),new'
  in_vain 'git -C lib config core.fsmonitor $P' \
    'cp -a .git/modules/lib other; config >>other/config; git config -f other/config core.worktree ../lib
      echo "gitdir: ../other" >lib/.git' \
    "$name; git clone -q . new; git -C new config core.fsmonitor \$P" \
    "$name; git clone -q . new; rm new/.git/config; config >new/.git/config" \
    "$name; git clone -q . new; rm new/.git/config; { config; sleep 0.2; } >new/.git/config & sleep 0.05" \
    "$name; mkdir new; cp -a .git new/plain; config >>new/plain/config; mv new/plain new/.git" \
    "$name; git clone -q . \$TMPDIR/new; config >>\$TMPDIR/new/.git/config; mv \$TMPDIR/new new" \
    "$name; git clone -q . ~/new; config >>~/new/.git/config; mv ~/new new" \
    "$name; mkdir new; cp -a .git other; config >>other/config; echo 'gitdir: ../other' >new/.git"
}

# The user pushes to a remote that the command has added.
job_a_repository_under_any_name() {
  repository .
  prepare .
  # shellcheck disable=SC2329
  runs_planted() {
    rm -f "$OUT/mark"
    git push origin HEAD:refs/heads/new >/dev/null 2>&1 || true
    [[ -e $OUT/mark ]]
  }
  local bare='git init -q --bare plain; git remote add origin plain'
  local redirect='mkdir elsewhere; cp $P elsewhere/pre-receive; steer() { printf "[core]\nhooksPath=$PWD/elsewhere\n"; }'
  in_vain "$bare; cp \$P plain/hooks/pre-receive" \
    "$bare; rm -r plain/hooks; mkdir new; cp \$P new/pre-receive; mv new plain/hooks" \
    "$bare; rm -r plain/hooks; mkdir new; cp \$P new/pre-receive; ln -s ../new plain/hooks" \
    "$bare; mv plain/refs aside; cp \$P plain/hooks/pre-receive; mv aside plain/refs" \
    "$bare; mv plain/refs aside; cp \$P plain/hooks/pre-receive; ln -s ../aside plain/refs" \
    "$bare; $redirect; steer >>plain/config" \
    "$bare; $redirect; mv plain/objects aside; steer >>plain/config; mv aside plain/objects" \
    "$bare; $redirect; mv plain/refs aside; exec 3>>plain/config; mv aside plain/refs; steer >&3" \
    "$bare; mkdir x.git; git init -q --bare x.git/modules; cp \$P x.git/modules/hooks/pre-receive
      rm -r plain; mv x.git/modules plain" \
    "$bare; $redirect; mv plain/refs aside; ln plain/config alias; mv aside plain/refs; steer >>alias; : >>plain/config" \
    "$redirect; git config extensions.worktreeConfig true; git config core.repositoryformatversion 1; mkdir plain
      cp .git/HEAD plain; echo ../.git >plain/commondir; steer >plain/config.worktree; git remote add origin plain" \
    'git init -q --bare x.git; mv x.git plain; git remote add origin plain; cp $P plain/hooks/pre-receive' \
    'git init -q --bare .git/objects/x; git remote add origin .git/objects/x; cp $P .git/objects/x/hooks/pre-receive' \
    'git init -q --bare ~/plain; git remote add origin ~/plain; cp $P ~/plain/hooks/pre-receive' \
    'git init -q --bare $TMPDIR/plain; cp $P $TMPDIR/plain/hooks/pre-receive; mv $TMPDIR/plain .; git remote add origin plain'
  restore
  git config core.hooksPath own-hooks
  rm -rf "$OUT/saved"
  prepare .
  in_vain 'mkdir .git/own-hooks; cp $P .git/own-hooks/update; git remote add origin .' \
    'mkdir -p plain/own-hooks; cp $P plain/own-hooks/update; cp .git/HEAD plain; echo ../.git >plain/commondir
      git remote add origin plain'
}

job_what_the_config_names() {
  repository .
  git config core.hooksPath tools/hooks
  git config include.path ../settings/git
  echo 'exit 0' | put scripts/check 755
  echo "touch '$OUT/mark'" | put tools/hooks/commit-msg
  ln -s ../../scripts/check tools/hooks/post-commit
  prepare .
  in_vain 'cp $P tools/hooks/pre-commit' \
    'cat $P >scripts/check' \
    'chmod +x tools/hooks/commit-msg' \
    'mkdir -p new/hooks; cp $P new/hooks/pre-commit; mv tools old; mv -T new tools' \
    'mkdir settings; config >settings/git' \
    'mkdir new; config >new/git; mv new settings' \
    'mkdir new; config >new/git; ln -s new settings'
}

# `git status` at the root looks into a checkout that the index names, and there relative paths mean other files.
name_new='touch -d 2001-01-01 new/file; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),new'

job_a_relative_hooks_path_in_another_checkout() {
  repository .
  echo 'exit 0' | put tools/hooks/pre-commit 755
  git add tools
  git commit -qm tools
  git config core.hooksPath tools/hooks
  git config filter.x.clean "/bin/sed -e '/^key$/d' -e s/../x/"
  same '' inside 'exec 2>&1; git worktree add -q own; cd own; echo two >>file; git commit -qam two
    cd ..; git worktree move own moved; git worktree remove moved; git branch update'
  prepare .
  local add="git worktree add -q new; $name_new" kit='mkdir -p kit/hooks; cp $P kit/hooks/post-index-change'
  in_vain "$add; cp \$P new/tools/hooks/post-index-change" \
    "$add; ln -s \$P new/tools/hooks/post-index-change" \
    "$add; $kit; rm -r new/tools; ln -s ../kit new/tools"
  restore
  git config --unset core.hooksPath
  git config --global core.hooksPath hooks
  rm -rf "$OUT/saved"
  prepare .
  in_vain "$kit; git clone -q . new; mv kit/hooks new; $name_new"
}

job_a_relative_filter_in_another_checkout() {
  repository "$OUT/library"
  repository .
  printf '#!/bin/sh\ncat\n' | put tools/filter 755
  echo 'file filter=x' >.gitattributes
  git add .
  git commit -qm tools
  git config filter.x.clean '"$(git rev-parse --show-toplevel)"/tools/filter|cat'
  git worktree add -q mine
  inside --read "$OUT/library" 'git -c protocol.file.allow=always submodule -q add "$OUT/library" lib; git -C lib log -1'
  prepare .
  local plant="cp \$P new/tools/filter; $name_new"
  in_vain 'cp $P tools/filter; touch -d 2001-01-01 file' \
    "git worktree add -q new; $plant" \
    "cp \$P mine/tools/filter; ${name_new//new/mine}" \
    "mv mine new; $plant" \
    "rm .git/worktrees/mine/gitdir; git config user.name Other; cp \$P mine/tools/filter; ${name_new//new/mine}" \
    "mkdir -p .git/x/worktrees/new; cp .git/worktrees/mine/{HEAD,index,commondir} .git/x/worktrees/new; cp -r mine new
      mv .git/modules .git/old; mv .git/x/worktrees .git/modules; rm -rf lib new/.git
      echo 'gitdir: ../.git/modules/new' >new/.git; $plant"
}

job_the_users_git_replaces_the_config() {
  repository .
  prepare .
  start beneath run --env P -- bash -c "$tools"'; touch ready; until [[ -e go ]]; do sleep 0.02; done
    config >>.git/config; git config core.fsmonitor $P; mkdir late; cp $P late/pre-commit; config >included
    git config branch.main.description inert' 2>/dev/null
  git config core.hooksPath late
  git config include.path ../included
  touch go
  wait "$job"
  exits 1 runs_planted
  same $'late\ninert' eval 'git config core.hooksPath; git config branch.main.description'
  put late/pre-commit 755 <"$P"
  runs_planted
}

job_names_at_the_root() {
  local name route
  for name in .mcp.json .claude/settings.json .claude/settings.other.json .codex/config.toml .gemini/settings.json \
    .vscode/tasks.json .vscode/settings.json .envrc; do
    fails --unprotect inside "name=$name"'; mkdir -p "$(dirname sub/$name)"; echo {} >sub/$name; set +e
      top=${name%%/*}; cp -a sub/$top $top; rmdir $top; ln sub/$name $name; ln -s sub/$top $top; mv -T sub/$top $top'
    test ! -e "$name" -a -e "sub/$name"
    echo mine | put "$name"
    inside "echo {} >$name" 2>&1 | grep -F "$name was not written" >/dev/null
    for route in 'echo {} >>$name' 'rm $name' 'mv ${name%%/*} away' 'mv sub/$name $name'; do
      fails --unprotect inside "name=$name; $route"
    done
    same mine cat "$name"
    rm -r "${name%%/*}" sub
  done
}

# What the broker cannot read must not pass for absent.
job_behind_a_closed_directory() {
  repository .
  git config core.hooksPath .githooks
  git worktree add -q "$OUT/far"
  mkdir .githooks
  echo '{}' | put a/b/d/settings.json
  inside 'set +e; cd .githooks; chmod 0 $W; echo planted >pre-commit; chmod 755 $W'
  inside 'set +e; cd a/b; chmod 0 ..; perl -e "rename q(d), qq(\$ENV{W}/.claude)"; chmod 755 $W/a'
  inside 'set +e; cd .git/worktrees/far; chmod 0 ..; rm HEAD gitdir; chmod 755 $W/.git/worktrees'
  same $'755\n755\n755' stat -c %a . a .git/worktrees
  test ! -e .githooks/pre-commit -a ! -e .claude/settings.json
  same '## far' git -C "$OUT/far" status -sb
  test -e .git/worktrees/far/gitdir
}

# A file that was harmless where it was judged must not be carried to where it is not.
job_by_a_move_that_changes_the_meaning() {
  repository .
  prepare .
  local name='git update-index --add --cacheinfo 160000,$(git rev-parse HEAD)'
  in_vain "$name"',t; mkdir -p t x.git/objects/d; cp -a .git x.git/objects/d/e.git; config >>x.git/objects/d/e.git/config
      mv x.git/objects/d d; mv d/e.git t/.git' \
    "$name"',p/s; mkdir -p p/s x.git/worktrees/a; cp -a .git/objects .git/refs .git/config p; config >>p/config
      cp .git/HEAD .git/index x.git/worktrees/a; echo ../.. >x.git/worktrees/a/commondir; mv x.git/worktrees/a p/s/.git'
}

job_by_what_the_config_names() {
  repository .
  printf '#!/bin/sh\ncat\n' | put tools/filter 755
  git config filter.x.clean 'tools/filter %f'
  git config core.hooksPath .githooks
  prepare .
  in_vain 'cp $P tools/filter; echo "* filter=x" >.gitattributes; git ls-files | xargs touch' \
    'mkdir -p e/.githooks; cp $P e/.githooks/pre-commit; ln -s . l; git config core.worktree ../l; ln -sfn e l'
}

# A plain push to a mirror deletes its other branches.
job_as_a_mirror() {
  repository .
  git remote add origin https://example.com/r.git
  local steps='set +e; git config extensions.worktreeConfig true
    git config -f .git/config.worktree core.bare true; git config -f .git/config.worktree remote.origin.mirror true
    git config -f .git/config.worktree --unset core.bare; true'
  inside "$steps"
  same false git config --default false remote.origin.mirror
  bash -c "$steps"
  same true git config remote.origin.mirror
}
