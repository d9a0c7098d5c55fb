# shellcheck shell=bash disable=SC2016,SC2154,SC2317
# Nothing outlives a run, and the broker is never in the way.

# Every process of the run inherits a lock, so the lock is free only when the last of them has gone.
hold='exec 9>lock; flock 9'
all_gone() { flock -n lock true; }

# Each kind of leftover, with the names of those that are files.
litter="$hold"'
  setsid sleep 60 & (trap "" TERM HUP; exec setsid sleep 60) & ./guest storm; ./guest hop
  mktemp -d >names; mktemp -p /dev/shm >>names; mkdir -p "$(head -1 names)/closed/deep"; chmod 0 "$(head -1 names)/closed"
  ./guest ipc >key; echo "$TMPDIR" >temp; touch ready'

all_clean() {
  all_gone || return
  local name
  while read -r name; do [[ ! -e $name ]] || return; done <names
  [[ $(<temp) == /tmp || ! -e $(<temp) ]] && [[ $(cat /proc/sysvipc/{shm,sem,msg} | grep -cw -- "$(<key)") == 0 ]]
}

job_unconfined_things_do_outlive() {
  cp "$PROGRAMS/guest" .
  bash -ec "$hold"'; setsid sleep 60 & echo $! >pid; ./guest ipc >key' >/dev/null 2>&1
  exits 1 all_gone
  same 3 eval 'cat /proc/sysvipc/{shm,sem,msg} | grep -cw "$(<key)"'
  ipcrm -M "$(<key)" -S "$(<key)" -Q "$(<key)"
  kill "$(<pid)"
  soon all_gone
}

job_exit() {
  cp "$PROGRAMS/guest" .
  # The output ends too, though the children held it.
  same finished inside "$litter; echo finished"
  all_clean
}

job_timeout() {
  cp "$PROGRAMS/guest" .
  # The limit is raised until the command has had the time to make its mess.
  for limit in 0.5 2 8 30; do
    exits 124 inside --timeout "$limit" "$litter; sleep 600" 2>/dev/null
    all_gone
    [[ ! -e ready ]] || break
  done
  all_clean
}

job_timeout_lets_the_command_tidy_up() {
  for limit in 0.2 2 30; do
    exits 124 inside --timeout "$limit" 'trap "touch tidied; exit" TERM; touch ready; sleep 600 & wait' 2>/dev/null
    [[ ! -e ready ]] || break
  done
  test -e tidied
}

job_sigkill_of_the_launcher() {
  cp "$PROGRAMS/guest" .
  for group in '' -; do
    start beneath run -- bash -ec "$litter; sleep 600"
    exits 1 all_gone
    kill -KILL -- "$group$job"
    exits 137 wait "$job"
    soon all_clean
  done
}

job_sigkill_during_start_up() {
  for delay in 0.0005 0.001 0.0015 0.002 0.003 0.004 0.006 0.01; do
    # The output ends only when every process has gone. The group is that of `timeout`.
    TMPDIR=$OUT timeout -s KILL "$delay" beneath run -- bash -c 'setsid sleep 60 & sleep 60' | timeout 30 cat ||
      same 0 echo "${PIPESTATUS[1]}"
  done 2>/dev/null
  soon same '' find "$OUT" -mindepth 2
}

job_no_call_takes_effect_twice() {
  cp "$PROGRAMS/guest" .
  beneath run -- ./guest timer
}

job_fifos() {
  cp "$PROGRAMS/guest" .
  same through inside 'mkfifo pipe idle; for _ in {1..20}; do echo never >idle & done
    echo through >pipe & sleep 0.1; touch other; mkdir more; cat pipe'
  beneath run --timeout 60 -- ./guest interrupt idle
  # A writer that was killed is no longer there for the next reader.
  same '' inside 'echo never >idle & sleep 0.1; kill $!; wait; sleep 0.1; timeout 0.2 cat idle || test $? = 124'
}

job_fresh_executables() {
  cp "$PROGRAMS/guest" .
  beneath run -- ./guest execute /bin/true
}

job_a_fifo_without_a_name() {
  exits 124 beneath run --timeout 0.5 -- python3 -Sc 'import os
os.mkfifo("pipe")
held = os.open("pipe", os.O_PATH)
os.unlink("pipe")
os.open(f"/proc/self/fd/{held}", os.O_WRONLY)' 2>/dev/null
}

job_a_deep_temp_directory() {
  ulimit -n 256
  TMPDIR=$OUT inside 'cd $TMPDIR; perl -e "for (1..2000) { mkdir q(d) and chdir q(d) or die }"'
  no_temp() { [[ -z $(find "$OUT" -mindepth 2 -maxdepth 2) ]]; }
  soon no_temp
}
