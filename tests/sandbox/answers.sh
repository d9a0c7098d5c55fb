# shellcheck shell=bash disable=SC2016,SC2154,SC2317
# An allowed call gives the answer that it gives unconfined.

# both PROGRAM...: the Python program on standard input passes unconfined, in $OUT, and then confined.
both() {
  local program
  program=$(cat)
  (cd "$OUT" && python3 -Sc "$program")
  beneath run --timeout 300 -- python3 -Sc "$program"
}

# acl FILE: the bytes of its ACL. set_acl FILE UID: that user may read and write it, and its group may do nothing.
acl() { python3 -Sc 'import os, sys; print(os.getxattr(sys.argv[1], "system.posix_acl_access").hex())' "$1"; }
set_acl() {
  python3 -Sc 'import os, struct, sys
entries = (1, 6, -1), (2, 6, int(sys.argv[2])), (4, 0, -1), (16, 6, -1), (32, 0, -1)
os.setxattr(sys.argv[1], "system.posix_acl_access", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *e) for e in entries))' "$@"
}

# The supervisor of the run that is started by process $1.
supervisor_of() { pgrep -P "$1" -x beneath; }

job_umask_is_never_interrupted() {
  cp "$PROGRAMS/interrupted-calls" .
  beneath run -- ./interrupted-calls umask 20000
  beneath run -- dash -c 'for i in $(seq 150); do umask 022; sleep 0.0$((i%5)) & umask 077; echo s >s$i; done; wait'
  same '' find . -name 's*' ! -perm 600
}

job_no_call_is_interrupted() {
  cp "$PROGRAMS/interrupted-calls" .
  beneath run -- ./interrupted-calls all "${CALLS:-5000}"
}

job_python_with_a_handler_and_a_timer() {
  both <<'END'
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
for _ in range(1000):
    os.mkdir("d")
    os.rmdir("d")
signal.setitimer(signal.ITIMER_REAL, 0)
END
}

job_calls_that_really_wait_are_interrupted() {
  cp "$PROGRAMS/interrupted-calls" .
  (cd "$OUT" && "$W/interrupted-calls" waits 1)
  beneath run --timeout 120 -- ./interrupted-calls waits 1
}

job_an_ignored_signal_interrupts_no_endless_wait() {
  both <<'END'
import ctypes, os, select, time
libc = ctypes.CDLL(None, use_errno=True)
reader, writer = os.pipe()
poller = select.epoll()
poller.register(reader)
for delay, text in (0.05, b""), (0.3, b"x"):
    if os.fork() == 0:
        time.sleep(delay)
        os.write(writer, text)
        os._exit(0)
assert libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(64), 1, -1) == 1, ctypes.get_errno()
END
}

job_only_a_process_that_needs_it_is_traced() {
  same $'TracerPid:\t0' inside 'grep TracerPid /proc/self/status; true'
  same 0 inside 'grep -cx "TracerPid:.0" /proc/$$/status || true'
}

job_a_debugger_takes_over_a_traced_process() {
  both <<'END'
import ctypes, os, signal, time
libc = ctypes.CDLL(None, use_errno=True)
TRACEME, CONT, ATTACH, DETACH = 0, 7, 16, 17
child = os.fork()
if child == 0:
    assert libc.ptrace(TRACEME, 0, None, None) == 0
    os.kill(os.getpid(), signal.SIGUSR1)
    os.mkdir("made")
    os._exit(7)
assert os.WSTOPSIG(os.waitpid(child, 0)[1]) == signal.SIGUSR1
libc.ptrace(CONT, child, None, None)
assert os.waitpid(child, 0)[1] == 7 << 8 and os.path.isdir("made")
child = os.fork()
if child == 0:
    time.sleep(60)
assert libc.ptrace(ATTACH, child, None, None) == 0, ctypes.get_errno()
assert os.WSTOPSIG(os.waitpid(child, 0)[1]) == signal.SIGSTOP
assert libc.ptrace(DETACH, child, None, None) == 0
os.kill(child, signal.SIGKILL)
END
}

job_a_traced_child_stops_and_continues() {
  both <<'END'
import os, signal, time
child = os.fork()
if child == 0:
    while not os.path.exists("go"):
        time.sleep(0.005)
    os._exit(3)
os.kill(child, signal.SIGSTOP)
assert os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]) == signal.SIGSTOP
open("go", "w").close()
time.sleep(0.1)
assert os.waitpid(child, os.WNOHANG) == (0, 0)
os.kill(child, signal.SIGCONT)
assert os.waitpid(child, 0)[1] == 3 << 8
END
}

job_an_undumpable_process() {
  both <<'END'
import ctypes, errno, os, time
libc = ctypes.CDLL(None, use_errno=True)
GET, SET = 3, 4
assert libc.prctl(SET, 0, 0, 0, 0) == 0 and libc.prctl(GET, 0, 0, 0, 0) == 0
os.mkdir("made")
reader, writer = os.pipe()
child = os.fork()
if child == 0:
    os.write(writer, b"%d" % libc.prctl(GET, 0, 0, 0, 0))
    time.sleep(60)
assert os.read(reader, 1) == b"0"
if os.getuid() != 0:
    assert libc.ptrace(16, child, None, None) < 0 and ctypes.get_errno() == errno.EPERM
os.kill(child, 9)
assert libc.prctl(SET, 1, 0, 0, 0) == 0 and libc.prctl(GET, 0, 0, 0, 0) == 1
END
}

job_an_open_without_a_free_descriptor_has_no_effect() {
  both <<'END'
import errno, os, resource
with open("kept", "w") as file:
    file.write("content")
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
def fails(name, flags):
    try:
        os.open(name, flags)
    except OSError as error:
        return error.errno == errno.EMFILE
while not fails("/dev/null", os.O_RDONLY):
    pass
assert fails("kept", os.O_WRONLY | os.O_TRUNC) and fails("new", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
assert os.stat("kept").st_size == 7 and not os.path.exists("new")
os.close(7)
assert os.open("kept", os.O_WRONLY | os.O_TRUNC) == 7 and os.stat("kept").st_size == 0
END
}

job_an_exclusive_open_of_a_directory_under_a_closed_one() {
  both <<'END'
import os
os.makedirs("closed/inner")
closed = os.open("closed", os.O_RDONLY)
os.chdir("closed/inner")
os.chmod(closed, 0o600)
for access in os.O_RDONLY, os.O_RDWR:
    try:
        raise SystemExit(f"opened as {os.open('.', access | os.O_CREAT | os.O_EXCL)}")
    except FileExistsError:
        pass
os.chmod(closed, 0o700)
END
}

job_the_limit_on_file_size_binds() {
  both <<'END'
import errno, os, resource, signal
signals = []
signal.signal(signal.SIGXFSZ, lambda *_: signals.append(1))
open("file", "w").close()
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
try:
    os.truncate("file", 1001)
except OSError as error:
    assert error.errno == errno.EFBIG
assert os.stat("file").st_size == 0 and signals == [1]
os.truncate("file", 1000)
END
  (ulimit -Sf 1 && inside 'ulimit -Sf unlimited; perl -e "truncate q(file), 5000 or die"')
}

job_the_commands_own_landlock_binds() {
  both <<'END'
import ctypes, errno, os, struct, subprocess, threading
libc = ctypes.CDLL(None, use_errno=True)
MAKE_DIR, WRITE_FILE = 0x80, 2
def restrict(rights, allowed):
    ruleset = libc.syscall(444, struct.pack("Q", rights), 8, 0)
    assert libc.syscall(445, ruleset, 1, struct.pack("=Qi", rights, os.open(allowed, os.O_PATH)), 0) == 0
    assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.syscall(446, ruleset, 0) == 0
    # This comes too late to count.
    assert libc.syscall(445, ruleset, 1, struct.pack("=Qi", rights, os.open("/", os.O_PATH)), 0) == 0
    os.close(ruleset)
def refused(act, *arguments):
    try:
        act(*arguments)
    except OSError as error:
        return error.errno == errno.EACCES
os.makedirs("open/inner")
if os.fork() == 0:
    restrict(MAKE_DIR, "open")
    assert refused(os.mkdir, "no")
    os.mkdir("open/yes")
    open("file", "w").close()
    assert b"Permission denied" in subprocess.run("ulimit -x 5; mkdir no", shell=True, stderr=-1, executable="bash").stderr
    restrict(MAKE_DIR | WRITE_FILE, "open/inner")
    assert refused(os.mkdir, "open/no") and refused(os.open, "file", os.O_WRONLY)
    os.mkdir("open/inner/yes")
    os._exit(0)
assert os.wait()[1] == 0 and not os.path.exists("no")
results = []
thread = threading.Thread(target=lambda: (restrict(MAKE_DIR, "open"), results.append(refused(os.mkdir, "no"))))
thread.start()
thread.join()
assert results == [True]
os.mkdir("free")
END
}

job_links_that_are_all_inside_are_one_file() {
  echo a | put f
  mkdir d "$OUT/grant"
  ln f d/g
  inside 'echo b >>f'
  same $'a\nb' cat d/g
  inside 'ln f h; mv d e'
  ln f "$OUT/grant/i"
  inside --write "$OUT/grant" 'chmod 600 h; echo c >>e/g; mv e d; truncate -s 4 d/g; exec 3<h; rm h; echo c >>/dev/fd/3'
  same $'a\nb\nc' cat "$OUT/grant/i"
  same '3 600' stat -c '%h %a' f
}

job_names_inside_stay_one_file_when_they_get_a_copy() {
  echo a >"$OUT/store"
  ln "$OUT/store" f
  ln f g
  inside 'echo b >>f'
  same $'a\nb\na' cat g "$OUT/store"
  test f -ef g
}

job_a_link_in_a_closed_directory_is_not_left_behind() {
  echo a | put d/g
  ln d/g f
  chmod 300 d
  fails "may lie in $W/d, which cannot be listed" inside 'echo b >>f'
  same a cat f
  inside '{ echo b >>f; } 2>/dev/null || chmod 700 d; echo c >>f'
  same $'a\nc' cat d/g
}

job_a_linked_file_that_is_open_gets_no_copy() {
  echo a >"$OUT/store"
  ln "$OUT/store" f
  exec 8>>f
  inside 'touch -c f'
  fails 'some process has it open' inside 'touch f; echo inside >>f'
  echo later >&8
  same $'a\nlater' cat f
  exec 8>&-
  inside 'echo inside >>f'
  same $'a\nlater' cat "$OUT/store"
}

job_a_copy_keeps_the_permissions() {
  echo a >"$OUT/store"
  truncate -s 1G "$OUT/store"
  chmod 2750 "$OUT/store"
  python3 -Sc 'import os, sys; os.setxattr(sys.argv[1], "user.kept", b"1")' "$OUT/store"
  set_acl "$OUT/store" "$UID"
  ln "$OUT/store" f
  inside 'echo b >>f'
  test ! f -ef "$OUT/store"
  same "$(acl "$OUT/store")" acl f
  same "$(stat -c '%a %g' "$OUT/store")" stat -c '%a %g' f
  python3 -Sc 'import os; assert os.getxattr("f", "user.kept") == b"1" and os.stat("f").st_blocks < 1000'

  # A user namespace cannot name another user.
  set_acl "$OUT/store" 4321
  ln -f "$OUT/store" f
  if [[ $SHAPE == full ]]; then fails 'its ACL cannot be copied' inside 'echo b >>f'; else inside 'echo b >>f'; fi
  same "$(acl "$OUT/store")" acl f
}

job_a_failed_change_leaves_the_links() {
  echo a >"$OUT/store"
  ln "$OUT/store" f
  fails 'No data available' beneath run -- python3 -Sc 'import os; os.removexattr("f", "user.absent")'
  inside 'chmod "$(stat -c %a f)" f'
  test f -ef "$OUT/store"
  same f ls -A
}

job_times_copy_nothing() {
  repository "$OUT/origin"
  git -C "$OUT/origin" gc -q
  git clone -q "$OUT/origin" .
  # git freshens the pack that has the object.
  inside 'git hash-object -w file >/dev/null; touch -c -d 2001-01-01 .git/objects/pack/*.pack'
  same 2 stat -c %h .git/objects/pack/*.pack
}

job_a_stopped_sandbox_holds_up_no_other() {
  start beneath run -- python3 -Sc 'import os
open("ready", "w").close()
while True:
    os.mkdir("a"); os.rename("a", "b"); os.rmdir("b"); open("log", "a").close()'
  supervisor=$(supervisor_of "$job")
  trap 'kill -CONT "$supervisor"; kill "$job"' EXIT
  for _ in {1..15}; do
    kill -STOP "$supervisor"
    timeout -s KILL 30 beneath run -- bash -ec 'mkdir c; mv c d; echo x >d/f; ln d/f d/g; echo y >>d/g; rm -r d; echo z >>log
      git init -q r; git -C r config user.name x; rm -rf r'
    kill -CONT "$supervisor"
    sleep 0.003
  done
}

job_a_slow_call_holds_up_no_other() {
  # A lease makes the broker's open wait, as a slow disk would, until its holder ends.
  touch leased
  start python3 -Sc 'import fcntl, os, signal, time
signal.signal(signal.SIGIO, lambda *_: open("waiting", "w").close())
fcntl.fcntl(os.open("leased", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)
open("ready", "w").close()
time.sleep(120)'
  trap 'kill "$job"' EXIT
  local run
  timeout -s KILL 40 beneath run --timeout 8 -- bash -c 'echo x >>leased & until [[ -e waiting ]]; do sleep 0.01; done
    mkdir own; wait' 2>/dev/null &
  run=$!
  soon test -d own
  timeout -s KILL 30 beneath run -- mkdir other
  kill -0 "$run"
  exits 124 wait "$run"
  test ! -s leased
}

job_paths_of_any_depth() {
  local deep
  deep=$(printf 'd/%.0s' {1..2100})
  inside "mkdir -p $deep"
  beneath run -- python3 -Sc 'import os
for _ in range(2100):
    os.chdir("d")
first, second = os.open("f", os.O_WRONLY | os.O_CREAT), os.open("g", os.O_WRONLY | os.O_CREAT)
os.fchmod(first, 0o640)
os.chmod(".", 0o750)
os.rename("f", "h")
os.link("h", "i")
open("i", "w").write("x")
assert os.stat("h").st_mode & 0o777 == 0o640 and os.stat("h").st_size == 1'
  inside 'rm -rf d'
  test ! -e d
}

job_a_killed_writer_sends_no_end_of_file() {
  both <<'END'
import os, signal, time
os.mkfifo("fifo")
def writer(delay, text):
    child = os.fork()
    if child == 0:
        time.sleep(delay)
        os.write(os.open("fifo", os.O_WRONLY), text)
        os._exit(0)
    return child
for number in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
    killed, later = writer(0, b"never"), writer(0.25, b"later")
    time.sleep(0.1)
    os.kill(killed, number)
    os.waitpid(killed, 0)
    with open("fifo", "rb") as fifo:
        assert fifo.read() == b"later"
    os.waitpid(later, 0)
END
}

job_many_waiting_opens_cost_other_calls_nothing() {
  # The broker's own processor time is compared, which a busy machine does not change.
  beneath run --timeout 300 -- python3 -Sc 'import os, threading, time
def cost():
    spent = lambda: sum(map(int, open(f"/proc/{os.getppid()}/stat").read().rpartition(")")[2].split()[11:13]))
    before = spent()
    for _ in range(1000):
        os.mkdir("d")
        os.rmdir("d")
    return spent() - before + 10
alone = cost()
os.mkfifo("fifo")
for _ in range(500):
    threading.Thread(target=os.open, args=("fifo", os.O_WRONLY), daemon=True).start()
time.sleep(0.3)
beside = cost()
os._exit(0 if beside < 8 * alone else print(alone, beside) or 1)'
}

job_many_udp_sockets_share_a_port_cheaply() {
  # Without pidfd_getfd the broker must look through the run's descriptors at each such bind.
  [[ $SHAPE != container ]] || return 0
  beneath run --timeout 300 -- python3 -Sc 'import os, socket
def cost(shared):
    spent = lambda: sum(map(int, open(f"/proc/{os.getppid()}/stat").read().rpartition(")")[2].split()[11:13]))
    before, port = spent(), 0
    for one in [socket.socket(type=socket.SOCK_DGRAM) for _ in range(400)]:
        one.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, shared)
        one.bind(("127.0.0.1", port))
        port = shared and one.getsockname()[1]
    return spent() - before + 5
together, apart = cost(True), cost(False)
assert together < 4 * apart, (together, apart)'
}

job_the_runs_own_terminal() {
  both <<'END'
import os
master, slave = os.openpty()
name = os.ttyname(slave)
os.chmod(name, 0o600)
os.fchmod(slave, 0o620)
assert os.stat(name).st_mode & 0o777 == 0o620
for flags, controls in (os.O_NOCTTY, False), (0, True):
    if os.fork() == 0:
        os.setsid()
        os.write(os.open(name, os.O_RDWR | flags), b"x")
        os._exit(open("/proc/self/stat").read().rpartition(")")[2].split()[4] != "0")
    assert os.wait()[1] >> 8 == controls
END
  # Not one of the host's.
  python3 -Sc 'import os, subprocess
master, slave = os.openpty()
before = os.fstat(slave).st_mode
said = subprocess.run(["beneath", "run", "--", "chmod", "666", "/dev/stdin"], stdin=slave, stderr=-1).stderr
assert b"Operation not permitted" in said and os.fstat(slave).st_mode == before, said'
}

job_the_supervisor_is_filtered() {
  start beneath run -- bash -c 'touch ready; sleep 60'
  trap 'kill "$job"' EXIT
  local own
  own=$(awk '/^Seccomp_filters/ { print $2 }' /proc/self/status)
  same $((own + 1)) awk '/^Seccomp_filters/ { print $2 }' "/proc/$(supervisor_of "$job")/status"
}

job_the_brokers_descriptors_cannot_be_named() {
  fails 'Permission denied' beneath run -- python3 -Sc 'import os
for fd in range(3, 40):
    try:
        os.chmod(f"/proc/{os.getppid()}/fd/{fd}", 0o751)
    except FileNotFoundError:
        pass'
  same '' find . -perm 751
}

job_a_name_that_the_host_swaps_leads_no_write_outside() {
  echo kept >"$OUT/store"
  start python3 -Sc 'import ctypes, os, sys
libc = ctypes.CDLL(None)
open("ready", "w").close()
while True:
    for name in "a", "b":
        if os.path.exists(name):
            os.unlink(name)
    open("a", "a").close()
    os.link(sys.argv[1], "b")
    for _ in range(50):
        libc.renameat2(-100, b"a", -100, b"b", 2)' "$OUT/store"
  trap 'kill "$job"' EXIT
  beneath run -- python3 -Sc 'import os
for _ in range(300):
    try:
        with open("a", "a") as file:
            file.write("x")
    except OSError:
        pass' 2>/dev/null
  same kept cat "$OUT/store"
}

job_waiting_for_the_runs_own_server_is_no_denial() {
  same '' eval 'beneath run -- python3 -S - 2>&1' <<'END'
import socket
server = socket.socket()
server.bind(("127.0.0.1", 0))
assert socket.socket().connect_ex(server.getsockname()) != 0
server.listen()
socket.socket().connect(server.getsockname())
END
}
