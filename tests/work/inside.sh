# shellcheck shell=bash disable=SC2016
# Each job runs under `beneath run`, with no flags, in an empty workspace.

hello_c() { printf '#include <stdio.h>\nint main(void) { puts("hello"); return 0; }\n' >hello.c; }

job_temp_files() {
  echo x >"$(mktemp)"
  rmdir "$(mktemp -d)"
  { echo 'wc -l <<END'; seq 50000; echo END; } >large.sh
  same 50000 bash large.sh
  same 50000 zsh large.sh
  same 1 sh -c 'seq 200000 | sort -n -S 64k | sed -n 1p'
}

job_system_facts() {
  (($(nproc) > 0 && $(getconf _NPROCESSORS_ONLN) > 0))
  [[ $(whoami) && $(hostname) && $(date) && $(ps -o comm= -p $$) == bash && $(awk 'BEGIN { print 1 }') == 1 ]]
  getent hosts localhost
  df .
  same 16 sh -c 'head -c 16 /dev/urandom | wc -c'
  same 2 env LC_ALL=C.UTF-8 sh -c 'printf "\303\251a" | wc -m'
  grep -q ^NAME= /etc/os-release
  same ok bash -lc 'echo ok'
  same ok perl -MFile::Temp -e 'File::Temp->new; print "ok"'
}

job_files() {
  mkdir -p a/b
  echo one >a/b/f
  ln a/b/f a/hard
  ln -s b/f a/soft
  mkfifo a/fifo
  chmod 750 a/b
  chmod 444 a/b/f
  touch -d 2001-02-03 a/b/f
  listing() { (cd "$1" && find . ! -type l -printf '%p %y %m %n %TY\n' -o -printf '%p %l\n' | sort); }
  cp -a a copy
  same "$(listing a)" listing copy
  tar -czf a.tgz --owner 1234 --group 1234 a
  python3 -m tarfile -e a.tgz unpacked
  tar -C "$TMPDIR" -xpf a.tgz
  same "$(listing a)" listing "$TMPDIR/a"
  mv "$TMPDIR/a" moved
  same "$(listing a)" listing moved
  install -D -m 700 a/b/f deep/er/f
  sed -i s/one/two/ deep/er/f
  truncate -s 2 deep/er/f
  same tw cat deep/er/f
  flock lock true
  rm -rf a copy moved
}

job_directories_made_side_by_side() {
  python3 - <<'END'
import concurrent.futures, os

def churn(_):
    for call, path in 300 * [(os.mkdir, "p/c"), (os.mkdir, "p"), (os.rmdir, "p/c"), (os.rmdir, "p")]:
        try:
            call(path)
        except OSError as error:
            assert not isinstance(error, PermissionError), error

list(concurrent.futures.ThreadPoolExecutor().map(churn, range(4)))
END
}

job_fifos() {
  mkfifo p "$TMPDIR/q"
  echo through >p &
  cat p >"$TMPDIR/q" &
  same through cat "$TMPDIR/q"
  wait
}

job_pipelines() {
  dash -c 'i=0
    while [ $i -lt 2000 ]; do
      echo $i 2>/dev/null | { read -r x; echo "$x"; } | { read -r x; echo "$x" >>lines; } &
      i=$((i + 1))
      [ $((i % 20)) -ne 0 ] || wait
    done'
  same 2000 sh -c 'sort -u lines | wc -l'
}

job_new_terminal() {
  [[ $(script -qec tty /dev/null) == /dev/pts/* ]]
  same True python3 -c 'import os; print(os.isatty(os.openpty()[1]))'
}

job_python() {
  put work.py <<'END'
import asyncio, multiprocessing
from multiprocessing import shared_memory

if __name__ == "__main__":
    for method in ("fork", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    shared_memory.SharedMemory(create=True, size=16).unlink()
    print(asyncio.run(asyncio.to_thread(abs, -3)))
END
  same 3 python3 work.py
}

job_loopback_of_both_families() {
  python3 - <<'END'
from socket import *
both = create_server(("::", 0), family=AF_INET6, dualstack_ipv6=True)
one = create_server(("127.0.0.1", 0))
for server, refused in (both, False), (one, True):
    assert socket().connect_ex(("127.0.0.1", server.getsockname()[1])) == 0
    assert bool(socket(AF_INET6).connect_ex(("::1", server.getsockname()[1]))) == refused
END
}

job_venv_and_pip() {
  local wheels=(/usr/share/python-wheels/pip-*.whl)
  python3 -m venv --without-pip .venv
  .venv/bin/python "${wheels[0]}/pip" install -q --no-index --no-compile "${wheels[0]}"
  [[ $(.venv/bin/pip --version) == *"$PWD/.venv/"* ]]
}

job_npm() {
  echo '{"name": "dep", "version": "1.0.0", "bin": "cli.js"}' | put dep/package.json
  printf '#!/usr/bin/env node\nconsole.log("hello")\n' | put dep/cli.js 755
  echo '{"name": "app", "scripts": {"test": "dep"}}' >package.json
  npm pack --silent ./dep
  npm install --offline --no-audit ./dep-1.0.0.tgz
  same hello npm test --silent
}

job_node() {
  put work.js <<'END'
const fs = require('fs'), os = require('os');
os.userInfo(), os.cpus(), os.networkInterfaces();
const watcher = fs.watch('.', () => { watcher.close(); console.log('changed'); });
require('child_process').execSync('echo x >seen');
END
  same changed node work.js
}

job_cmake() {
  hello_c
  put CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(hello C)
add_executable(hello hello.c)
install(TARGETS hello)
enable_testing()
add_test(NAME hello COMMAND hello)
END
  cmake -B build --install-prefix "$PWD/prefix"
  make -C build -j2 install test
  same hello prefix/bin/hello
}

job_cargo() {
  cargo new -q hello
  cd hello || return
  same 'Hello, world!' cargo run -q --offline
}

job_go() {
  printf 'package main\nimport "fmt"\nfunc main() { fmt.Println("hello") }\n' >main.go
  go mod init hello
  same hello go run .
}

job_java() {
  put Main.java <<'END'
class Main {
  public static void main(String[] args) throws Exception {
    java.io.File.createTempFile("work", null);
    java.nio.file.Files.createTempDirectory("work");
    java.nio.channels.Selector.open();
    java.security.SecureRandom.getInstanceStrong();
    System.out.println(System.getProperty("user.home"));
  }
}
END
  same "$HOME" java Main.java
}

job_maven() {
  put pom.xml <<'END'
<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId><version>1</version></project>
END
  mvn -q --offline validate
  [[ -d ~/.m2/repository ]]
}

job_small_tools() {
  mkdir d
  seq 3 >d/a
  seq 4 >b
  diff -u d/a b >change || true
  patch d/a change
  cmp d/a b
  python3 -m zipfile -c d.zip d
  xz -k b
  ssh-keygen -q -t ed25519 -N '' -f key
  same 4 timeout 10 nice xargs -a b -P 4 -n 1 sh -c '[ "$0" != 4 ] || echo 4'
  dpkg-query -W bash
  git init -q repo
  git -C repo -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
  git -C repo gc -q
}

job_sqlite() {
  sqlite3 db 'pragma journal_mode = wal; create table t(x); insert into t values (1), (2); vacuum;'
  same 3 sqlite3 db 'pragma temp_store = file; create temp table u as select * from t; select sum(x) from u;'
}

job_debuggers() {
  hello_c
  clang -g hello.c -o hello
  [[ $(gdb -q -batch -ex 'break main' -ex run -ex continue ./hello 2>&1) == *'Breakpoint 1, main'*'exited normally'* ]]
  strace -f -o trace ./hello
  grep -q 'write(1, "hello' trace
}

job_leak_sanitizer() {
  printf '#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; ++i) malloc(7); }\n' >leak.c
  clang -w -fsanitize=leak leak.c -o leak
  fails 'detected memory leaks' ./leak
}
