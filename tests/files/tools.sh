# shellcheck shell=bash disable=SC2016,SC2088,SC2317
# The file tools do what the same change or search does unconfined. Each job runs in the workspace $W, with a scratch
# $HOME and a directory $OUT beside them. $PROGRAMS holds the tests' own programs.

as=()
flags=()

# tool NAME MEMBERS
tool() { "${as[@]}" beneath tool "${flags[@]}" "filesystem_$1" "{$2}"; }

# says TEXT COMMAND...: the command succeeds, and prints TEXT among the rest.
says() {
  local output
  if ! output=$("${@:2}") || [[ $output != *"$1"* ]]; then
    echo "${*:2}: expected a success with '$1', got '$output'" >&2
    return 1
  fi
}

# each_tool_keeps FILE COMMAND...: write, edit and copy each change the file, but not what the command prints.
each_tool_keeps() {
  local before
  before=$("${@:2}")
  says '"ok":true' tool write_file '"path":"'"$1"'","content":"a long first text"'
  same 'a long first text' cat "$1"
  same "$before" "${@:2}"
  says '"ok":true' tool edit '"path":"'"$1"'","search_string":"long first","replace_string":"second"'
  same 'a second text' cat "$1"
  same "$before" "${@:2}"
  echo third | put source
  says '"ok":true' tool copy_file '"source_path":"source","destination_path":"'"$1"'","overwrite":true'
  same third cat "$1"
  same "$before" "${@:2}"
  same '' find . -name '*.beneath-*'
}

job_an_acl_for_another_user() {
  echo old | put file 600
  setfacl -m u:4321:rw,g:4322:r file
  each_tool_keeps file getfacl -n file
}

job_no_acl_under_a_default_one() {
  echo old | put shared/file 640
  setfacl -d -m u:4321:rw shared
  each_tool_keeps shared/file getfacl -n shared/file
}

job_another_group_or_owner() {
  # Only root can give a user a group, or a file an owner.
  ((EUID == 0)) || return 0
  echo old | put grouped 660
  echo old | put theirs 666
  chown -R 4321:4321 "$W" ~
  chown 4321:4400 grouped
  chown 4500:4500 theirs
  as=(setpriv --reuid 4321 --regid 4321 --groups 4400)
  each_tool_keeps grouped stat -c '%u %g %a' grouped
  each_tool_keeps theirs stat -c '%u %g %a' theirs
}

job_a_directory_that_is_not_writable() {
  echo old | put closed/file
  chmod 555 closed
  each_tool_keeps closed/file stat -c %i closed/file
  fails permission_denied tool write_file '"path":"closed/new","content":""'
}

job_hard_links_inside() {
  echo old | put file
  mkdir far
  ln file far/twin
  each_tool_keeps file stat -c '%i %h' file far/twin
  same third cat far/twin
  # Writers take turns, whichever name they use.
  seq -f 'line %g.' 8 >file
  local line edits=()
  for line in {1..8}; do
    local names=(file far/twin)
    tool edit '"path":"'"${names[line % 2]}"'","search_string":"line '"$line"'.","replace_string":"done '"$line"'."' &
    edits+=($!)
  done
  for line in "${edits[@]}"; do wait "$line"; done
  same "$(seq -f 'done %g.' 8)" cat file
}

job_a_hard_link_outside() {
  echo old | put "$OUT/package" 640
  ln "$OUT/package" file
  setfacl -m "u:$EUID:rw" file
  exec 3>>file
  fails 'while another program has it open' tool write_file '"path":"file","content":""'
  exec 3>&-
  each_tool_keeps file eval 'cat "$OUT/package"; getfacl -n file'
}

without_a_broker() {
  flags=(--waive protected-names)
  echo old | put "$OUT/package"
  ln "$OUT/package" file
  says 'other hard links still have the old content' tool write_file '"path":"file","content":"new"'
  same $'old\nnew' cat "$OUT/package" file
}

job_a_hard_link_at_a_protected_name() {
  git init -q
  echo old | put .git/hooks/pre-commit 755
  ln .git/hooks/pre-commit file
  each_tool_keeps file cat .git/hooks/pre-commit
}

job_a_write_in_place_that_fails() {
  seq 100 | put closed/file
  chmod 555 closed
  head -c 100000 /dev/zero >large
  as=(prlimit --fsize=65536)
  fails too_large tool copy_file '"source_path":"large","destination_path":"closed/file","overwrite":true'
  same "$(seq 100)" cat closed/file
}

job_a_tilde() {
  fails './~' tool write_file '"path":"~/app/n","content":""'
  fails invalid_path tool create_dir '"path":"~"'
  touch file
  fails invalid_path tool move_file '"source_path":"file","destination_path":"~/file"'
  same file ls
  tool write_file '"path":"./~/app/n","content":"text"'
  tool write_file '"path":"~lock","content":"text"'
  same texttext cat ./~/app/n ./~lock
  cd ./~ || return
  git init -q "$W"
  says "$W/~" beneath tool bash '{"command":"pwd"}'
}

job_latin_1() {
  printf 'name = Ren\xe9e\nother\n' >$'caf\xe9.txt'
  local pattern
  for pattern in 'name.*$' '^.*e$' 'n.e' '[^a-z= ]{1}e'; do
    says 'caf\\xe9.txt:1: name = Ren' tool grep '"pattern":"'"$pattern"'","use_regex":true'
  done
  says '"matches":1' tool grep '"pattern":"Ren\ufffde"'
  says '"matches":0' tool grep '"pattern":"Ren..e","use_regex":true'
  says '"caf\\xe9.txt"' tool list_dir '"path":"."'
  says 'name = Ren' tool read_file '"path":"caf\\xe9.txt"'
  says '"code":"ok"' sandbox-check --json . 'caf\xe9.txt'
  mkdir $'d\xe9j\xe0'
  tool move_file '"source_path":"caf\\xe9.txt","destination_path":"d\\xe9j\\xe0/moved"'
  test -f $'d\xe9j\xe0/moved'
  # A name that is really spelled so comes first, and an escape never stands for a dot or a slash.
  echo literal | put 'd\xe9j\xe0/moved'
  says literal tool read_file '"path":"d\\xe9j\\xe0/moved"'
  fails not_found tool list_dir '"path":"\\x2e\\x2e"'
}

job_two_forms_of_one_name() {
  local composed=$'caf\xc3\xa9' decomposed=$'cafe\xcc\x81' names
  for names in "$composed $decomposed" "$decomposed $composed" "cafe* $decomposed"; do
    local typed=${names% *} stored=${names#* }
    echo kept | put "$stored/file"
    flags=(--protect "$typed/**")
    fails --unprotect beneath run "${flags[@]}" -- sh -c "echo changed >>$stored/file"
    fails protected_path tool write_file '"path":"'"$stored"'/file","content":""'
    same kept cat "$stored/file"
    says "$stored/file" tool glob '"pattern":"'"$typed"'/*"'
  done
  rm -r "$composed"
  echo '{"roots": {"'"$W/$composed"'": {"read-only": true}}}' | put ~/.config/beneath/config.json
  flags=(--root "$decomposed")
  fails --read-only tool write_file '"path":"file","content":""'
  same kept cat "$decomposed/file"
}

job_a_slow_regex() {
  # One match of this takes minutes, since it has too many states to cache. The near miss keeps the line from being skipped.
  python3 -Sc 'import random
print("".join(random.Random(1).choices(["require(a);", "import b;", "function c() { return d; } "], k=500000)), " " * 400, "zzq1")' >bundle.js
  as=(timeout 20)
  flags=(--timeout 0.2)
  fails timed_out tool grep '"pattern":".{0,300}(require|import).{0,300}zzq\\d","use_regex":true'
}
