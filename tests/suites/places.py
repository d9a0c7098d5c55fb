"""Runs a module of tests in one place: unconfined, under bubblewrap, or under Beneath on a host shape."""

import contextlib
import glob
import json
import os
import pathlib
import shutil
import subprocess
import tempfile

HERE = pathlib.Path(__file__).parent
USER = "list"  # As in isolate.sh.

# The same policy as Beneath's default, as far as bubblewrap has one.
BUBBLEWRAP = """bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc --ro-bind /sys /sys
    --symlink usr/bin /bin --symlink usr/sbin /sbin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp --tmpfs /mnt/home --bind /mnt/ws /mnt/ws --"""
SHAPES = {
    "full": "beneath run --",
    "no-userns": "host-shape no-userns beneath run --",
    "container": "host-shape container beneath run --",
    "no-listener": "host-shape no-listener beneath run --waive protected-names --",
}
PLACES = {"unconfined": "", "bubblewrap": BUBBLEWRAP} | SHAPES


def run_on_terminal(command):
    """Returns what the command printed."""
    master, slave = os.openpty()
    shutil.chown(os.ttyname(slave), USER)
    said = b""
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave), open(master, "rb", 0) as screen:
        os.close(slave)
        with contextlib.suppress(OSError):  # A terminal's end of file is EIO.
            while more := screen.read(65536):
                said += more
    return said.decode(errors="replace")


def run_once(prefix, libuv, place, module, selection):
    with tempfile.TemporaryDirectory() as directory:
        scratch = pathlib.Path(directory)
        scratch.chmod(0o755)
        for name in "beneath", "home", "tmp", "ws":
            (scratch / name).mkdir()
        (scratch / "tmp").chmod(0o1777)
        (scratch / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        workspace = scratch / "ws"
        if module == "libuv":
            shutil.copytree(libuv, workspace, dirs_exist_ok=True)
        shutil.copy(HERE / "run_tests.py", workspace)
        (workspace / "selection.json").write_text(json.dumps(selection))
        (workspace / "outcomes.jsonl").touch()
        for path in scratch / "home", workspace, *workspace.rglob("*"):
            shutil.chown(path, USER, USER)
        said = run_on_terminal(
            "unshare --net --mount --ipc --uts --pid --mount-proc --kill-child bash".split()
            + [HERE / "isolate.sh", scratch, prefix, *PLACES[place].split(), "python3", "run_tests.py", module]
        )
        outcomes = {}
        for name, outcome, detail in map(json.loads, (workspace / "outcomes.jsonl").read_text().splitlines()):
            if name not in outcomes or outcomes[name][0] != "failed":
                outcomes[name] = outcome, f"{said[-2000:]}\n{detail}" if outcome == "died" else detail
        return outcomes, said


def run(prefix, libuv, place, module, left_out, only=None):
    """Returns {test: (outcome, detail)}. After a crash it goes on with the tests that are left."""
    outcomes = {}
    while True:
        selection = {"only": only, "except": left_out + [glob.escape(name) for name in outcomes]}
        more, said = run_once(prefix, libuv, place, module, selection)
        outcomes |= more
        if not outcomes:
            raise SystemExit(f"test-suites: no test of {module} ran in the place '{place}':\n{said}")
        if all(outcome != "died" for outcome, _ in more.values()):
            return outcomes
