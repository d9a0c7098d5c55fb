# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# What `beneath run` promises its caller.

job_exit_codes() {
  for code in 0 1 42 125 255; do exits "$code" inside "exit $code"; done
  exits 143 inside 'kill -TERM $$'
  exits 137 inside 'kill -KILL $$'
  exits 139 inside 'ulimit -c 0; kill -SEGV $$'
  exits 127 beneath run -- no-such-program
  fails 'no-such-program: command not found' beneath run -- no-such-program
  exits 127 beneath run -- ./missing
  echo 'echo plain' | put plain
  exits 126 beneath run -- ./plain
  exits 126 beneath run -- "$W"
  chmod +x plain
  same plain beneath run ./plain
  same $'\na b\n--root\n*' beneath run -- printf '%s\n' '' 'a b' --root '*'
}

job_signals() {
  for signal in HUP INT QUIT TERM USR1 USR2 ALRM WINCH; do
    start beneath run -- bash -c "trap 'exit 7' $signal; touch ready; sleep 60 & wait"
    kill -"$signal" "$job"
    exits 7 wait "$job"
  done
  start beneath run -- bash -c 'touch ready; exec sleep 60'
  kill -TERM "$job"
  exits 143 wait "$job"
  start beneath run -- bash -c 'touch ready; until [[ -e go ]]; do sleep 0.02; done; exit 6'
  kill -TSTP "$job"
  soon grep -q '^State:.T' "/proc/$job/status"
  touch go
  kill -CONT "$job"
  exits 6 wait -f "$job"
  # As under nohup.
  trap '' HUP PIPE
  same "$(grep -E '^Sig(Ign|Blk)' /proc/self/status)" beneath run -- grep -E '^Sig(Ign|Blk)' /proc/self/status
}

job_streams() {
  head -c 1000000 /dev/urandom >"$OUT/data"
  beneath run -- cat < <(cat "$OUT/data") | cmp - "$OUT/data"
  inside 'cat >&2' <"$OUT/data" 2>"$OUT/copy" >"$OUT/empty"
  cmp "$OUT/data" "$OUT/copy"
  test ! -s "$OUT/empty"
  same '' eval 'beneath run -- cat <&-'
  inside 'touch made' <&- >&- 2>&-
  test -e made
  # It reads nothing ahead.
  two_readers() { inside 'read -r line; echo "in $line"' && cat; }
  same $'in a\nb' two_readers < <(printf 'a\nb\n')
}

job_early_close() {
  first_line() { beneath run -- yes 2>&1 | head -1; }
  exits 141 first_line >/dev/null
  # The other end of each pipe sees the close while the command still runs.
  local wait_for_it='until [[ -e seen ]]; do sleep 0.02; done'
  beneath run --timeout 30 -- bash -c "exec >&-; $wait_for_it" | { cat && touch seen; }
  rm seen
  { yes || touch seen; } | beneath run --timeout 30 -- bash -c "exec <&-; $wait_for_it"
}

job_timeout() {
  exits 3 inside --timeout 60 'exit 3'
  fails 'timed out' beneath run --timeout 0.1 -- sleep 60
  exits 124 inside --timeout 0.1 'kill -STOP $$'
  trap '' TERM
  exits 124 beneath run --timeout 0.1 -- sleep 600
}

job_bad_input() {
  try() { refused "$1" beneath run "${@:2}" -- touch ran; }
  refused 'no command' beneath run
  refused 'no command' beneath run --read-only --
  try --read-only --readonly
  try 'needs a value' --read
  try 'takes no value' --read-only=yes
  try missing --read missing
  try missing --write missing
  try missing --root missing
  try missing --policy missing
  try missing --profile missing
  try '\x1b[2J\x0a' --root $'\e[2J\n'
  echo '{"read": ' >broken.json
  try broken.json --policy broken.json
  try 'Not a directory' --root broken.json
  for value in '' soon -1 nan inf; do try --timeout --timeout="$value"; done
  for value in 0 65536 http; do try --allow-port --allow-port "$value"; done
  try --net --net some
  try --waive --waive everything
  try --env --env '=value'
  try --protect --protect '[a'
  test ! -e ran
}

job_environment() {
  export TOKEN=decoy PASSED='a b=c' TERM=vt100
  same decoy printenv TOKEN
  exits 1 beneath run -- printenv TOKEN
  same 0 inside 'grep -ac decoy /proc/$$/environ || test $? = 1'
  barred environ inside 'cat /proc/$PPID/environ'
  same $'a b=c\nlast\n\nvt100' beneath run --env PASSED --env SET=first --env SET=last --env EMPTY= --env ABSENT -- \
    printenv PASSED SET EMPTY TERM
  same "$W" beneath run -- printenv PWD
  same 1 inside 'grep -zc ^HOME= /proc/$$/environ'
  same 0027 eval 'umask 027; inside "umask; touch made"'
  same 640 stat -c %a made
  same 99 eval 'ulimit -Sn 99; inside "ulimit -n"'
}

job_descriptors() {
  echo decoy >"$OUT/secret"
  exec 3<"$OUT/secret" 4>"$OUT/log" 200<"$OUT"
  same decoy bash -c 'cat <&3'
  same $'0\n1\n2\n3' beneath run -- ls /proc/self/fd
  fails 'Bad file descriptor' inside 'cat <&3'
}

job_read_and_write_grants() {
  echo shared | put "$OUT/tree/file"
  echo near | put "$OUT/tree2/file"
  printf '#!/bin/sh\necho tool\n' | put "$OUT/tree/tool" 755
  barred tree/file inside 'cat $OUT/tree/file'
  same $'shared\ntool' inside --read "$OUT/tree" 'cat $OUT/tree/file; $OUT/tree/tool'
  same shared inside --read ../out/tree/file 'cat $OUT/tree/file'
  barred tree2/file inside --read "$OUT/tree" 'cat $OUT/tree2/file'
  barred tree/tool inside --read "$OUT/tree/file" 'cat $OUT/tree/tool'
  local change
  for change in 'echo more >>file' 'chmod 600 file' 'touch file' 'mkdir new' 'mv file moved' 'rm tool'; do
    local before
    before=$(stat -c '%n %s %a %y' "$OUT"/tree/*)
    barred "${change##*[ >]}" inside --read "$OUT/tree" "cd $OUT/tree; $change"
    same "$before" stat -c '%n %s %a %y' "$OUT"/tree/*
    inside --write "$OUT/tree" "cd $OUT/tree; $change"
    [[ $(stat -c '%n %s %a %y' "$OUT"/tree/*) != "$before" ]]
  done
  inside --write "$OUT/tree2/file" 'echo changed >$OUT/tree2/file'
  barred tree2/other inside --write "$OUT/tree2/file" 'touch $OUT/tree2/other'
  inside --read "$OUT" --write "$OUT/tree" 'cp $OUT/tree2/file $OUT/tree/copy; mv $OUT/tree/copy .'
  same changed cat copy
  same file ls "$OUT/tree2"
  # The flag that a denial names is enough.
  fails "--write $OUT/tree2" inside 'echo new >$OUT/tree2/other'
}

job_read_only() {
  repository .
  local before change
  before=$(find . -printf '%p %s %m %T@\n')
  for change in 'echo more >>file' 'touch new' 'touch file' 'chmod 600 file' 'rm file'; do
    barred "${change##*[ >]}" inside --read-only "$change"
  done
  barred index.lock inside --read-only 'git commit --allow-empty -m x'
  same one inside --read-only 'git status --porcelain; cp file ~; cp ~/file $TMPDIR; cat $TMPDIR/file'
  same "$before" find . -printf '%p %s %m %T@\n'
  mkdir build
  inside --read-only --write build 'cp file build'
  same one cat build/file
}

job_protect() {
  echo kept | put deploy/keys/a.pem
  local flags=(--protect '**/*.pem' --protect ci/run) change
  for change in 'echo x >>deploy/keys/a.pem' 'rm -r deploy' 'mv deploy elsewhere' 'ln deploy/keys/a.pem other' \
    'touch b.pem' 'mkdir -p d; touch d/run; mv d ci' 'ln -s d ci'; do
    fails --unprotect inside "${flags[@]}" "$change"
  done
  inside "${flags[@]}" 'echo x >deploy/keys/a.pem' 2>&1 | grep -F 'a.pem was not written' >/dev/null
  same ./deploy/keys/a.pem find . -name '*.pem' -o -name ci -o -name other
  same kept inside "${flags[@]}" 'touch deploy/keys/note; cat deploy/keys/a.pem'
  inside "${flags[@]}" --unprotect b.pem 'touch b.pem'
  # The denial is told even when the command succeeds.
  inside 'touch .envrc 2>/dev/null || true' 2>&1 | grep -qF -- '--unprotect .envrc'
  fails '--unprotect .mcp.json' inside --unprotect .envrc 'touch .envrc; touch .mcp.json'
  test -e .envrc -a ! -e .mcp.json
}

job_subdirectory() {
  repository .
  mkdir -p 'a/b c'
  cd 'a/b c'
  same "$W/a/b c" inside 'echo two >../../file; git commit -qam second; pwd -P'
  same second git log -1 --format=%s
  barred ../../file inside --root . 'cat ../../file'
  same "$OUT" inside --root "$OUT" 'touch made; pwd'
  test -e "$OUT/made"
}

job_home_is_refused() {
  cd ~
  refused "--root $HOME" inside 'touch made'
  git init -q
  refused "--root $HOME" inside 'touch made'
  test ! -e made
  echo decoy >secret
  mkdir project
  cd project
  barred ../secret inside 'cat ../secret'
  same decoy inside --root ~ 'touch ~/cache; cat ../secret'
  barred .config inside --root ~ "mkdir -p $HOME/.config/beneath; echo {} >$HOME/.config/beneath/config.json"
  test ! -e ~/.config/beneath/config.json
  cd /
  refused '--root /' inside true
}

job_roots() {
  local base
  places=()
  trap 'rm -rf "${places[@]}"' EXIT
  for base in /tmp /var/tmp /dev/shm; do
    places+=("$(mktemp -d -p "$base")")
    cd "${places[-1]}"
    mkdir $'r\xffoot: \n' near
    echo decoy >near/secret
    ln -s r?oot* link
    cd link
    same "$(pwd -P)" inside 'echo made >file; mktemp >/dev/null; pwd -P'
    same made inside "cat ${places[-1]}/link/file"
    same made inside --root "${places[-1]}/link" 'cat file'
    barred near/secret inside 'cat ../near/secret'
    barred beside inside 'touch ../beside'
    test ! -e ../beside
  done
}

job_tmp_as_root() {
  place=$(mktemp -d -p /tmp)
  trap 'rm -rf "$place"' EXIT
  cd "$place"
  same "$place" inside --root /tmp 'echo made >file; rm "$(mktemp)"; pwd'
  same made cat file
  cd "$W"
  same made inside --read /tmp "rm \"\$(mktemp)\"; cat $place/file"
  barred "$place/new" inside --read /tmp "touch $place/new"
  inside --write /tmp "mv $place/file $place/moved"
  same moved ls "$place"
}

job_read_everything() {
  place=$(mktemp -d -p /var/tmp)
  trap 'rm -rf "$place"' EXIT
  echo far >"$place/file"
  barred "$place/file" inside "cat $place/file"
  same far inside --read / "touch made ~/made \$TMPDIR/made; echo >/dev/null; cat $place/file"
  barred "$place/new" inside --read / "touch $place/new"
  barred "$place/file" inside --read / "chmod 600 $place/file"
  same 'file 644' find "$place" -type f -printf '%f %m'
  test -e made
}

job_missing_helper() {
  mkdir "$OUT/bin"
  cp "$(command -v beneath)" "$OUT/bin"
  # Neither PATH nor the workspace is searched.
  printf '#!/bin/sh\ntouch "%s"\n' "$OUT/ran" | put sandbox-helper 755
  if [[ ! -e /usr/local/libexec/beneath/sandbox-helper ]]; then
    PATH=$W:$PATH refused 'cannot find sandbox-helper' "$OUT/bin/beneath" run -- touch ran
  fi
  echo 'not a program' | put "$OUT/libexec/beneath/sandbox-helper" 755
  fails 'cannot start' "$OUT/bin/beneath" tool bash '{"command": "touch ran"}'
  cp /bin/false "$OUT/libexec/beneath/sandbox-helper"
  fails '"code":"sandbox_unavailable"' "$OUT/bin/beneath" tool bash '{"command": "touch ran"}'
  test ! -e ran -a ! -e "$OUT/ran"
}

job_private_home() {
  echo decoy >~/secret
  inside 'test ! -e ~/secret; echo kept >~/note'
  same kept inside 'cat ~/note'
  test ! -e ~/note
  fails 'note: No such file' inside --root "$OUT" 'cat ~/note'
  inside 'chmod 0 ~'
  same kept inside 'cat ~/note'
}

job_links_left_in_the_private_home() {
  repository .
  echo '*.log' | put ~/.config/git/ignore
  echo mine | put "$OUT/directory/file"
  local target
  for target in "$OUT/directory" "$OUT/directory/file" "$OUT/directory/new" "$W/.git/config" "$W/.git/hooks"; do
    local before depth
    before=$(find "$OUT" .git -printf '%p %s %m %T@\n')
    for depth in 1 2 3; do
      # Whatever Beneath itself puts there.
      inside "for name in \$(find ~ -mindepth $depth -maxdepth $depth); do rm -r \$name; ln -s $target \$name; done
        ln -s $target \$TMPDIR/link"
      same Test inside 'git config user.name'
    done
    same "$before" find "$OUT" .git -printf '%p %s %m %T@\n'
  done
}

job_hard_links() {
  echo store | put "$OUT/package"
  local before change
  before=$(stat -c '%s %a %y' "$OUT/package")
  for change in 'echo more >>file' 'echo new >file' 'truncate -s 1 file' 'chmod 755 file' 'touch -d 2001-01-01 file' \
    'ln file second; echo more >>second; rm second'; do
    ln -f "$OUT/package" file
    inside "$change"
    same "$change: $before" stat -c "$change: %s %a %y" "$OUT/package"
    [[ $(stat -c '%s %a %y' file) != "$before" ]]
  done
  same $'store\nmore' cat file
  # Links that a run makes stay links.
  same $'a\nb' inside 'echo a >one; ln one two; echo b >>two; cat one'
  ln -f "$OUT/package" file
  echo unconfined >file
  same unconfined cat "$OUT/package"
}

job_report_on_standard_output() {
  beneath run --report /dev/stdout -- true | grep -q '"denials"'
}

job_the_command_keeps_its_processors() {
  local show=(grep Cpus_allowed_list /proc/self/status) first
  same "$("${show[@]}")" beneath run -- "${show[@]}"
  same "$("${show[@]}")" inside 'echo >made; grep Cpus_allowed_list /proc/$$/status'
  first=$("${show[@]}" | grep -Eo '[0-9]+' | head -n 1)
  same "$(taskset -c "$first" "${show[@]}")" taskset -c "$first" beneath run -- "${show[@]}"
}

job_a_filesystem_that_ignores_grants() {
  refused "filesystem that holds $W" "$PROGRAMS/host-shape" fake-grants beneath run -- touch ran
  test ! -e ran
}
