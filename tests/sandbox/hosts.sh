# shellcheck shell=bash disable=SC2016,SC2034,SC2154,SC2317
# Jobs for hosts of one particular kind; jobs_test.cpp says which.

without_a_listener() {
  repository .
  echo 'exit 0' | put .git/hooks/pre-commit 755
  echo mine >.envrc
  refused '--waive protected-names' inside 'touch ran'
  refused "'protected-names'" inside --waive metadata 'touch ran'
  test ! -e ran
  fails 'EXCEPT writes through hard links' beneath doctor
  flags=(--waive protected-names)
  inside "${flags[@]}" 'echo two >>file; git stash -q; git stash pop -q; git commit -qam second'
  same second git log -1 --format=%s
  barred .envrc inside "${flags[@]}" 'echo changed >.envrc'
  fails 'Device or resource busy' inside "${flags[@]}" 'mv .envrc away'
  fails 'Read-only file system' inside "${flags[@]}" --read "$OUT" 'touch $OUT/new'
  fails 'Read-only file system' inside "${flags[@]}" --read "$OUT" 'chmod 700 $OUT'
  same 'mine 755' echo "$(<.envrc)" "$(stat -c %a "$OUT")"
  git worktree add -q "$OUT/far"
  same '' inside "${flags[@]}" 'exec 2>&1; git worktree prune; git -c gc.worktreePruneExpire=now gc -q'
  same '## far' git -C "$OUT/far" status -sb
  repository "$OUT/library"
  git -c protocol.file.allow=always submodule -q add "$OUT/library" lib
  barred hooks/pre-commit inside "${flags[@]}" 'touch .git/modules/lib/hooks/pre-commit'
  CONTROL_SHAPE=no-listener
  prepare .
  hooks_and_config
  in_vain 'cat $P >.git/hooks/pre-commit' 'ln .git/config alias; config >>alias' \
    'git init -q other; config >>other/.git/config; mv .git old; mv -T other/.git .git'
}

# As a container's entry point, for which the kernel drops every signal that is not caught.
as_process_one() {
  local shape
  for shape in full no-userns container; do
    local first=(unshare --map-current-user --pid --fork --kill-child --mount-proc "$PROGRAMS/host-shape" "$shape" beneath run)
    exits 5 "${first[@]}" -- bash -c 'setsid sleep 60 & echo made >file; exit 5'
    same made cat file
    barred "$OUT/new" "${first[@]}" -- touch "$OUT/new"
    exits 124 "${first[@]}" --timeout 0.1 -- sleep 60 2>/dev/null
    start "${first[@]}" -- bash -c 'trap "exit 7" TERM; touch ready; sleep 60 & wait'
    kill -TERM "$(pgrep -P "$job")"
    exits 7 wait "$job"
  done
}

as_root_on_another_users_root() {
  repository .
  chown -R 4321:4322 .
  echo decoy | put "$OUT/secret" 600
  state=$(inside 'dirname ~')
  [[ $state == */beneath-4321-ws-* ]]
  trap 'rm -rf "$state"' EXIT
  same '4321 4322' inside 'echo two >new; git add new; git commit -qm second; touch ~/kept; echo $(id -u) $(id -G) >/dev/stdout'
  inside 'test -e ~/kept'
  same '' find . ! -uid 4321 -o ! -gid 4322
  fails 'Permission denied' inside --read "$OUT" 'cat $OUT/secret'
  fails --unprotect inside 'touch .git/hooks/pre-commit'
  same 4321 inside 'beneath run -- id -u'
}
