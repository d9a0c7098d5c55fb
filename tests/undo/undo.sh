# shellcheck shell=bash disable=SC2016,SC2086
# On every shape, as each user.

job_random_calls_are_undone_and_redone() {
  for seed in 1 2; do round_trip "$seed"; done
}

job_with_the_state_on_another_filesystem() {
  XDG_STATE_HOME=$(mktemp -d /dev/shm/beneath-test.XXXXXX)
  export XDG_STATE_HOME
  trap 'rm -rf "$XDG_STATE_HOME"' EXIT
  round_trip 3
}

job_what_git_destroys_comes_back() {
  repository
  echo dangling | git hash-object -w --stdin >/dev/null
  echo edited >src/a
  trees show >"$OUT/before"
  for harm in 'rm -rf .git *' 'git clean -qfdx' 'git reset -q --hard' 'git gc -q --prune=now'; do
    $S sh -c "$harm" 2>"$OUT/said" || true
    exits 1 is_as "$OUT/before" 2>/dev/null
    [[ $harm == *gc* ]] || grep -q 'git cannot bring back.*beneath undo' "$OUT/said"
    beneath undo >/dev/null
    is_as "$OUT/before"
    git fsck --no-dangling
  done
}

job_a_tree_moved_to_the_temp_directory_comes_back() {
  mkdir -p tree/inner
  echo kept >tree/inner/file
  trees show >"$OUT/before"
  $S sh -c 'mv tree "$TMPDIR"; mkdir -p "$TMPDIR/new/inner"; mv "$TMPDIR/new" .' 2>/dev/null
  beneath undo >/dev/null
  is_as "$OUT/before"
}

job_a_sandbox_reaches_neither_undo_nor_what_is_saved() {
  echo words >file
  $S rm file 2>/dev/null
  local saved
  saved=$(grep -rlx words ~/.local/state/beneath)
  barred "$saved" $S cat "$saved"
  fails 'a sandbox can neither' $S beneath undo
  beneath undo >/dev/null
  same words cat file
}

job_each_tool_call_is_a_step() {
  echo zero >file
  printf '/tool filesystem_write_file {"path":"file","content":"%s"}\n' one two | beneath console >/dev/null
  printf '/changes\n/undo\n' | beneath console | grep -c 'modified  file\|Undid step 2' | grep -qx 2
  same one cat file
  beneath undo >/dev/null
  same zero cat file
}

job_a_linked_file_under_a_closed_directory_comes_back() {
  mkdir -p dir/inner
  echo old >dir/inner/file
  ln dir/inner/file other
  $S sh -c 'echo new >dir/inner/file; chmod 200 dir' 2>/dev/null
  beneath undo >/dev/null
  same old cat other
  [[ dir/inner/file -ef other ]]
}
