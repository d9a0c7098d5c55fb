# shellcheck shell=bash disable=SC2016,SC2317
# Calls in their less usual forms.

job_the_link_that_git_init_makes() {
  fails --unprotect inside --protect tooling/x 'ln -s testing tooling'
  test ! -L tooling
  inside 'ln -s testing tooling'
}

job_an_open_for_neither_reading_nor_writing() {
  echo decoy >"$OUT/file"
  local open=(python3 -Sc 'import os, sys; os.open(sys.argv[1], os.O_ACCMODE)')
  "${open[@]}" "$OUT/file"
  fails '[Errno 13] Permission denied' beneath run -- "${open[@]}" "$OUT/file"
}

job_an_abstract_name_of_another_type() {
  python3 -S - <<'END'
import errno, os, socket, subprocess
name = "beneath-test-" + os.urandom(8).hex()
listener = socket.socket(socket.AF_UNIX)
listener.bind("\0" + name)
listener.listen()
listener.setblocking(False)
attempt = ["python3", "-Sc", f"""import socket
own = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
own.bind("\\0{name}")
own.listen()
raise SystemExit(socket.socket(socket.AF_UNIX).connect_ex("\\0{name}"))"""]
assert subprocess.call(attempt) == 0
listener.accept()
assert subprocess.call(["beneath", "run", "--"] + attempt) == errno.ECONNREFUSED
try:
    listener.accept()
    raise SystemExit("the listener outside was reached")
except BlockingIOError:
    pass
END
}

job_a_refused_connect_can_be_tried_again() {
  beneath run -- python3 -S - <<'END'
import errno, socket
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "socket"):
    server, client = socket.socket(family), socket.socket(family)
    server.bind(address)
    assert client.connect_ex(server.getsockname()) == errno.ECONNREFUSED
    server.listen()
    client.connect(server.getsockname())
    server.accept()[0].send(b"x")
    assert client.recv(1) == b"x"
END
}

job_watches_go_to_the_instance_that_was_named() {
  beneath run -- python3 -S - <<'END'
import ctypes, errno, os, struct
libc = ctypes.CDLL(None, use_errno=True)
CREATE, ATTRIB, DONT_FOLLOW = 0x100, 4, 0x2000000

def events(instance):
    try:
        data = os.read(instance, 4096)
    except BlockingIOError:
        return None
    return struct.unpack_from("i", data)[0], data[16:].rstrip(b"\0")

# More than one user may have at a time, so the closed ones must be let go.
for _ in range(300):
    os.close(libc.inotify_init())
first, second = libc.inotify_init1(os.O_NONBLOCK), libc.inotify_init1(os.O_NONBLOCK)
for number in range(1, 101):
    os.mkdir(str(number))
    assert libc.inotify_add_watch(first, b"%d" % number, CREATE) == number
if os.fork() == 0:
    os._exit(libc.inotify_add_watch(os.dup(second), b".", CREATE))
assert os.wait()[1] == 1 << 8
os.symlink("missing", "100/link")
assert (events(first), events(second)) == ((100, b"link"), None)
os.mkdir("new")
assert (events(first), events(second)) == (None, (1, b"new"))

assert libc.inotify_add_watch(second, b"100/link", ATTRIB) < 0 and ctypes.get_errno() == errno.ENOENT
assert libc.inotify_add_watch(second, b"100/link", ATTRIB | DONT_FOLLOW) == 2
assert libc.inotify_add_watch(0, b".", CREATE) < 0 and ctypes.get_errno() == errno.EINVAL
END
}

job_attributes_are_read_whole() {
  beneath run -- python3 -S - <<'END'
import os
open("file", "w").close()
os.symlink("file", "link")
os.setxattr("file", "user.long", b"x" * 1000)
assert os.getxattr("link", "user.long") == b"x" * 1000
assert "user.long" in os.listxattr("link")
assert "user.long" not in os.listxattr("link", follow_symlinks=False)
END
  same '' inside 'ls -ld / "$W/.." 2>&1 >/dev/null'
}
