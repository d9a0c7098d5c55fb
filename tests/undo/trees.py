"""trees.py show | change SEED COUNT | churn COUNT: describes the current directory, or makes random file calls in it."""
import ctypes
import hashlib
import mmap
import os
import random
import stat
import sys

NAMES = [b"a", b"b", b"c", b"d", b"two words", b"-dash", b"new\nline", b"\xff\x1b[1m", b"x" * 200]
MODES = [0o644, 0o600, 0o755, 0o700, 0o444, 0o555, 0o2775, 0o200, 0o640]


def show(path, first_names):
    status = os.lstat(path)
    mode = status.st_mode
    facts = [path, oct(mode)]
    if stat.S_ISLNK(mode):
        print(facts, os.readlink(path))
        return
    closed = mode & 0o500 != 0o500
    if closed:
        os.chmod(path, stat.S_IMODE(mode) | 0o500)
    facts += sorted((name, os.getxattr(path, name)) for name in os.listxattr(path))
    if stat.S_ISREG(mode):
        with open(path, "rb") as file:
            facts += [hashlib.sha1(file.read()).hexdigest(), first_names.setdefault(status.st_ino, path)]
    print(facts)
    for name in sorted(os.listdir(path)) if stat.S_ISDIR(mode) else []:
        show(os.path.join(path, name), first_names)
    if closed:
        os.chmod(path, stat.S_IMODE(mode))


def change(seed, count):
    pick = random.Random(seed)
    libc = ctypes.CDLL(None)

    def old():
        found = [os.path.join(top, name) for top, inner, files in os.walk(b".") for name in inner + files]
        return pick.choice(sorted(found) or [b"a"])

    def new():
        return os.path.join(pick.choice(sorted(top for top, _, _ in os.walk(b"."))), pick.choice(NAMES))

    def write(path, flags):
        file = os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW, pick.choice(MODES))
        try:
            if flags & os.O_RDWR:
                with mmap.mmap(file, 0) as memory:
                    memory[0] = pick.randrange(256)
            else:
                os.write(file, pick.randbytes(pick.choice([0, 9, 9, 5000, 600000])))
            if pick.random() < 0.2:
                os.fchmod(file, pick.choice(MODES))
        finally:
            os.close(file)

    def unnamed():
        file = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o644)
        os.write(file, pick.randbytes(7))
        libc.linkat(-100, b"/proc/self/fd/%d" % file, -100, new(), 0x400)
        os.close(file)

    def plain():
        path = old()
        return b"missing" if os.path.islink(path) else path

    calls = [lambda: write(new(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)] * 3 + [lambda: os.mkdir(new())] * 2 + [
        lambda: write(old(), os.O_WRONLY | os.O_APPEND),
        lambda: write(old(), os.O_WRONLY | os.O_TRUNC),
        lambda: write(old(), os.O_RDWR),
        lambda: os.truncate(plain(), pick.choice([0, 3, 100000])),
        lambda: os.symlink(pick.choice(NAMES), new()),
        lambda: os.mkfifo(new()),
        lambda: os.link(old(), new(), follow_symlinks=False),
        lambda: os.rename(old(), new()),
        lambda: os.rename(old(), old()),
        lambda: libc.renameat2(-100, old(), -100, old(), 2),
        lambda: os.unlink(old()),
        lambda: os.unlink(old()),
        lambda: os.rmdir(old()),
        lambda: os.chmod(plain(), pick.choice(MODES)),
        lambda: os.utime(plain(), (1, pick.randrange(1 << 30))),
        lambda: os.setxattr(plain(), "user." + pick.choice("pq"), pick.randbytes(3)),
        lambda: os.removexattr(plain(), "user." + pick.choice("pq")),
        unnamed,
    ]
    for _ in range(count):
        try:
            pick.choice(calls)()
        except (OSError, ValueError):
            pass


def churn(count):
    for turn in range(count // 4):
        os.close(os.open(f"{turn}.new", os.O_WRONLY | os.O_CREAT))
        os.rename(f"{turn}.new", f"{turn}")
        os.chmod(f"{turn}", 0o600)
        os.unlink(f"{turn}") if turn % 2 else os.symlink("a", f"{turn}.link")


if sys.argv[1] == "show":
    show(b".", {})
elif sys.argv[1] == "change":
    change(int(sys.argv[2]), int(sys.argv[3]))
else:
    churn(int(sys.argv[2]))
