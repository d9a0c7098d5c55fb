# shellcheck shell=bash disable=SC2016

job_changes_are_net_and_stay_text() {
  repository
  $S sh -c 'printf "\033[2J\n" >src/a; rm src/b; : >gone; rm gone; : >build/new; : >"$(printf "\033x")"'
  same '{"step":1,"changes":[{"path":"\u001bx","change":"added"},{"path":"build/new","change":"added"},{"path":"src/a","change":"modified"},{"path":"src/b","change":"deleted"}]}' \
    beneath changes --json
  beneath changes | grep -q 'in build/, ignored by git: 1 added'
  same 1 grep -cxF '+\x1b[2J' <(beneath changes --diff | tr '[:upper:]' '[:lower:]' | sed 's/2j/2J/')
  exits 1 grep -q $'\033' <(beneath changes && beneath changes --diff)
  $S sh -c ': >lock; rm lock; : >>src/a'
  same 1 newest_step
}

job_nothing_is_said_of_what_git_has() {
  repository
  same '' sh -c "$S sh -c 'rm src/a; echo more >>.env' 2>&1"
  $S rm .env 2>&1 | grep -q 'deleted .env.*beneath undo 2$'
}

job_later_work_is_not_overwritten_unasked() {
  echo old | tee one two >/dev/null
  $S sh -c 'echo agent | tee one two; mkdir made' &>/dev/null
  echo user | tee one made/mine >/dev/null
  fails made/mine beneath undo
  same agent cat two
  beneath undo -- two >/dev/null
  same $'user\nold' cat one two
  beneath undo --force >/dev/null
  same $'old\nuser' cat one made/mine
  beneath undo "$(newest_step)" >/dev/null
  same user cat one
}

job_all_since_a_time() {
  mkdir dir
  echo old >dir/file
  trees show >"$OUT/before"
  for act in 'mv dir other' 'echo new >other/file' 'mv other/file .; rmdir other'; do $S sh -c "$act" 2>/dev/null; done
  beneath undo --since 20m >/dev/null
  is_as "$OUT/before"
  fails 'nothing to undo' beneath undo
}

job_while_the_run_goes_on() {
  echo old >file
  coproc RUN { $S sh -c 'echo first >file; echo; read -r _; echo second >file' 2>/dev/null; }
  local run=$RUN_PID
  read -ru "${RUN[0]}"
  beneath status --json | grep -q '"running":\[{"pid"'
  same 'Nothing to remove.' beneath prune --all
  beneath undo >/dev/null
  same old cat file
  echo >&"${RUN[1]}"
  wait "$run"
  beneath undo >/dev/null
  same old cat file
}

job_a_link_does_not_lead_an_undo_outside() {
  mkdir dir
  echo old >dir/file
  $S rm dir/file 2>/dev/null
  rmdir dir
  ln -s "$OUT" dir
  fails 'changed by something other' beneath undo
  beneath undo --force >/dev/null
  same old cat dir/file
  [[ ! -e $OUT/file ]]
}

job_only_the_users_own_goes_back_to_a_protected_name() {
  repository
  git config core.pager less
  cp .git/config "$OUT/config"
  $S git config user.name Agent
  beneath undo >/dev/null
  cmp .git/config "$OUT/config"
  $S sh -c 'echo planted >pager'
  $S rm pager 2>/dev/null
  git config core.pager ./pager
  fails 'except for' beneath undo
  [[ ! -e pager ]]
}

job_past_the_limit_the_run_goes_on() {
  repository
  head -c 300000 /dev/urandom | tee build/large source >/dev/null
  cat source source >huge
  $S rm build/large 2>/dev/null
  beneath run --undo-limit 500K -- rm source huge 2>"$OUT/said"
  grep -q 'not saved for undo: huge (it is past undo-limit)' "$OUT/said"
  beneath changes --json | grep -qF '"huge","change":"deleted","saved":false},{"path":"source","change":"deleted"}'
  beneath changes 1 --json | grep -qF '"saved":false'
  fails 'huge: it was not saved' beneath undo
  [[ -s source ]]
  beneath run --undo-limit 0 -- rm source
  same 3 newest_step
}

job_a_root_that_holds_the_state_cannot_read_what_is_saved() {
  export XDG_STATE_HOME=$W/state
  trap 'beneath prune --all >/dev/null' EXIT
  echo words >file
  $S rm file 2>/dev/null
  exits 1 grep -rqx words .
  beneath undo >/dev/null
  same words cat file
}

job_status_and_prune() {
  echo '{"protect": "docs"}' | put ~/.config/beneath/config.json
  beneath status --read /usr | grep -c 'read /usr  (from the command line)\|protect docs  (from .*config.json)' | grep -qx 2
  mkdir "$OUT/gone" ~/.local/state/beneath/login.agent -p
  beneath run --root "$OUT/gone" -- touch file
  $S touch one
  $S touch two
  touch -d '30 days ago' ~/.local/state/beneath/ws-*/undo/1/log
  rm -r "$OUT/gone"
  same 2 grep -c '^Would remove' <(beneath prune --dry-run)
  same 2 grep -c '^Removed' <(beneath prune)
  fails 'no step 1' beneath changes 1
  same 2 newest_step
  beneath prune --all >/dev/null
  same ~/.local/state/beneath/login.agent find ~/.local/state/beneath -name '*-*' -prune -name 'ws-*' -print -o -name 'login.*' -print
}

job_an_undo_drops_nothing_that_it_restores() {
  echo '{"undo-limit": "1M"}' | put ~/.config/beneath/config.json
  head -c 700000 /dev/urandom | tee "$OUT/big" >big
  echo kept >z.env
  $S sh -c 'head -c 700000 /dev/urandom >big; rm z.env' 2>/dev/null
  beneath undo >/dev/null
  cmp big "$OUT/big"
  same kept cat z.env
}

job_prune_keeps_the_ledger() {
  git init -q
  $S git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
  local before
  before=$(cat ~/.local/state/beneath/ws-*/ledger-* | cksum)
  beneath prune --all >/dev/null
  same "$before" eval 'cat ~/.local/state/beneath/ws-*/ledger-* | cksum'
  fails 'nothing to undo' beneath undo
}
