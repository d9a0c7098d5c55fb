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
  fails Error beneath run -- "${open[@]}" "$OUT/file"
}

job_an_abstract_name_of_another_type() {
  python3 -S - <<'END'
import os, socket, subprocess
name = "beneath-test-" + os.urandom(8).hex()
listener = socket.socket(socket.AF_UNIX)
listener.bind("\0" + name)
listener.listen()
listener.setblocking(False)
attempt = ["python3", "-Sc", f"""import socket
own = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
own.bind("\\0{name}")
own.listen()
raise SystemExit(0 if socket.socket(socket.AF_UNIX).connect_ex("\\0{name}") == 0 else 3)"""]
assert subprocess.call(attempt) == 0
listener.accept()
assert subprocess.call(["beneath", "run", "--"] + attempt) == 3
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
