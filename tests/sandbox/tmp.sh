# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# A run has entries of its own in /tmp, with namespaces or without, and none of the host's.

T=/tmp/own-$$-$SRANDOM
trap 'rm -rf "$T"*' EXIT
in_tmp() { inside --env "T=$T" "$@"; }
none_left() { same "$T*" echo "$T"*; }

job_entries_of_every_kind() {
  same $'x\nran\nf\nthrough\nx\n640 750' in_tmp 'umask 027; echo x >$T.a; cat $T.a
    cp /bin/echo $T.exe; $T.exe ran
    mkdir -p $T.d/e; echo >$T.d/e/f; ls $T.d/e
    mkfifo $T.p; echo through >$T.p & cat $T.p
    ln -s $T.a $T.d/s; ln $T.a $T.h; mv $T.h $T.i; cat $T.d/s | cmp - $T.i; cat $T.i
    stat -c %a $T.a $T.d | xargs'
  none_left
}

job_entries_move_in_and_out() {
  same $'one\ntwo\none\nthree' in_tmp 'mkdir d; echo one >d/f; echo two >f; mv d $T.d; mv f $T.f; cat $T.d/f $T.f
    mv $T.d/f $T.g; cat $T.g; sed -i s/two/three/ $T.f; mv $T.f back; cat back; mv $T.d back.d'
  none_left
  test -f back -a -d back.d
}

job_removed_entries_make_room() {
  in_tmp 'for i in {1..60}; do
      echo $i >$T.f; sed -i s/^/n/ $T.f; [[ $(<$T.f) == n$i ]]; rm $T.f; mkdir $T.d; touch $T.d/$i; [[ $(ls $T.d) == $i ]]; rm -r $T.d
      echo $i >$T.f; mv $T.f out
    done'
  # Not while they are in use.
  same $'kept\nnew' in_tmp 'echo kept >$T.f; exec 3<$T.f; rm $T.f; echo new >$T.g; cat - $T.g <&3'
}

job_too_many_entries_are_refused_with_the_reason() {
  local many='for i in {1..300}; do echo $i >$T.$i; [[ $(<$T.$i) == $i ]]; done'
  if [[ $SHAPE == full ]]; then in_tmp "$many"; else fails '$TMPDIR has no limit' in_tmp "$many" </dev/null; fi
  none_left
}

job_the_hosts_entries_stay_closed() {
  echo decoy | put "$T.early/file"
  echo decoy >"$T.file"
  local closed='Permission denied' act
  [[ $SHAPE != full ]] || closed='No such file'
  for act in 'cat $T.file' 'cat $T.early/file' 'ls $T.early' 'rm $T.file' 'mv $T.file $T.mine' 'echo >$T.early/new' 'truncate -s 0 $T.early/file'; do
    fails "$closed" in_tmp "$act"
  done
  in_tmp 'echo x >$T.mine; mv $T.mine $T.file || true; echo x >>$T.file || true; chmod 777 $T.file || true' 2>/dev/null
  same $'decoy\ndecoy\n644' eval 'cat "$T.file" "$T.early"/*; stat -c %a "$T.file"'

  # Nor one that is made later, even under a name that was the run's.
  start in_tmp 'echo x >$T.late; rm $T.late; touch ready; until [[ -e go ]]; do sleep 0.02; done; cat $T.late &>said || true'
  echo decoy >"$T.late"
  touch go
  wait "$job"
  grep -q "$closed" said
  same decoy cat "$T.late"
}

job_a_file_that_the_host_removes_stays_closed() {
  python3 -S - "$T" "/dev/shm/${T##*/}" <<'END'
import os, subprocess, sys
attempt = """import os, sys
try:
    held = os.open(sys.argv[1], os.O_PATH)
except FileNotFoundError:
    held = -1
print(flush=True)
input()
for act in lambda path: os.write(os.open(path, os.O_RDWR), b"x"), lambda path: os.truncate(path, 1), lambda path: os.chmod(path, 0o777):
    try:
        act(f"/proc/self/fd/{held}")
    except (PermissionError, FileNotFoundError):
        pass"""
for path in sys.argv[1:]:
    for prefix, changed in ([], True), (["beneath", "run", "--"], False):
        with open(path, "w+") as file:
            print("decoy", file=file, flush=True)
            before = os.fstat(file.fileno()).st_mode, "decoy\n"
            run = subprocess.Popen(prefix + ["python3", "-Sc", attempt, path], stdin=-1, stdout=-1)
            run.stdout.readline()
            os.unlink(path)
            run.communicate(b"\n")
            file.seek(0)
            assert run.returncode == 0 and ((os.fstat(file.fileno()).st_mode, file.read()) != before) == changed
END
  # The run's own is as usable as ever.
  same $'a\nb' in_tmp 'exec 3<>$T.f; rm $T.f; touch other; echo a >&3; echo b >>/dev/fd/3; chmod 600 /dev/fd/3; cat /dev/fd/3'
}

job_no_symlink_is_left_for_the_hosts_programs() {
  if [[ $SHAPE == full ]]; then
    in_tmp 'ln -s $OUT/file $T.link'
  else
    fails 'could mislead' in_tmp 'ln -s $OUT/file $T.link'
    fails 'Operation not permitted' in_tmp 'mkdir $T.d; ln -s $OUT/file $T.d/link; mv $T.d/link $T.link'
    fails 'Operation not permitted' in_tmp 'mkdir $T.d; ln -s $OUT/file $T.d/link; echo >$T.link; mv $T.d/link $T.link'
  fi
}

job_another_runs_entries_stay_closed() {
  start in_tmp 'echo secret >$T.other; touch ready; sleep 60'
  local closed='Permission denied'
  [[ $SHAPE != full ]] || closed='No such file'
  fails "$closed" in_tmp 'cat $T.other'
  kill -KILL -- "-$job"
  soon none_left 2>/dev/null
}

job_what_a_killed_sandbox_left_goes_at_the_next_start() {
  start beneath run --env "T=$T" -- bash -c 'echo x >$T.left; echo $$ >pid; touch ready; exec sleep 60'
  kill -KILL "$(pgrep -P "$job" -x beneath)"
  exits 125 wait "$job" 2>/dev/null
  [[ $SHAPE == full ]] || kill -KILL "$(<pid)" 2>/dev/null || true
  # A start takes the first slot that is free, so this one must find the others taken.
  swept() {
    for _ in {1..12}; do beneath run -- sleep 0.3 & done
    wait
    none_left 2>/dev/null
  }
  soon swept
}

job_a_root_in_tmp_stays_where_it_is() {
  mkdir "$T"
  echo kept >"$T.granted"
  cd "$T"
  in_tmp --write "$T.granted" 'echo x >$T.own; mv $T $T.moved || rmdir $T || rm $T.granted || mv $T.own $T.granted || true' 2>/dev/null
  test -d "$T" -a -f "$T.granted"
  same kept cat "$T.granted"
}

job_entries_last_from_one_call_to_the_next() {
  printf '%s\n' "echo kept >$T.f" "echo read: \$(cat $T.f)" | beneath console | grep -q 'read: kept'
  none_left
}

job_programs_with_a_fixed_tmp() {
  printf 'all: a b\na b:\n\t@echo $@\n' >Makefile
  same $'a\nb' inside 'unset TMPDIR; make -s -j2 -O | sort'
  beneath run -- python3 -Sc 'import ctypes; assert ctypes.CDLL(None).tmpfile() != 0'
  same inside inside 'SHELL=/bin/sh tmux new -d "echo inside >out; tmux wait -S done; sleep 60"; tmux wait done; cat out; tmux kill-server'
}
