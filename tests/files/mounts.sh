# shellcheck shell=bash disable=SC2016,SC2034,SC2154,SC2317
# Follows tools.sh. A shape may forbid mounts, so each function here makes its own and only then takes a shape.

# on_each_shape MOUNTS FUNCTION
on_each_shape() {
  local shape
  for shape in full no-userns container; do
    unshare -cm --keep-caps bash -Eeuo pipefail -c "$(declare -f); $(trap -p ERR); $1
      as=(setpriv --inh-caps=-all --ambient-caps=-all $PROGRAMS/host-shape $shape); flags=(); $2"
  done
}

a_file_that_is_a_mount() {
  touch file
  echo old >"$OUT/source"
  write_through() {
    each_tool_keeps file stat -c %i file
    same third cat "$OUT/source"
  }
  on_each_shape 'mount --bind "$OUT/source" file' write_through
}

a_full_disk_under_a_write_in_place() {
  mkdir small
  touch file
  head -c 300000 /dev/zero >large
  fill_it() {
    fails no_space tool copy_file '"source_path":"large","destination_path":"file","overwrite":true'
    same "$(seq 1000)" cat file
    same '' find . -name '*.beneath-*'
  }
  on_each_shape 'mount -t tmpfs -o size=64k small small; seq 1000 >small/file; mount --bind small/file file' fill_it
}

links_that_are_not_followed() {
  mkdir mount
  go_through() {
    fails 'Too many levels of symbolic links' cat mount/link/file
    fails '"code":"symlink_loop"' "${as[@]}" sandbox-check --json . mount/link/file
    same '' eval '"${as[@]}" sandbox-check . mount/link/file 2>&1 >/dev/null || test $? = 1'
    fails nosymfollow tool write_file '"path":"mount/link/file","content":""'
    fails 'Too many levels of symbolic links' "${as[@]}" beneath run -- sh -c 'echo changed >mount/link/file'
    same text cat mount/directory/file
    tool delete_file '"path":"mount/link"'
  }
  on_each_shape 'mount -t tmpfs -o nosymfollow none mount; echo text | put mount/directory/file
    ln -s directory mount/link' go_through
}
