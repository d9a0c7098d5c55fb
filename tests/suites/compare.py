"""The work of scripts/test-suites: finds the tests that pass unconfined and not in a sandbox, and gives the reasons."""

import argparse
import collections
import concurrent.futures
import fnmatch
import itertools
import json
import os
import pathlib
import re
import sys
import textwrap
import tomllib

import places

# The slowest are first, so that they run beside the others.
CPYTHON = """test_multiprocessing_fork test_signal test_subprocess test_socket test_io test_selectors test_threading
    _test_eintr test_poll test_os test_posix test_shutil test_tempfile test_pathlib test_glob test_fileio
    test_file_eintr test_fcntl test_mmap test_pty test_openpty test_ioctl test_popen test_select test_epoll
    test_resource test_threadsignals test_fork1 test_wait3 test_wait4 test_stat test_posixpath test_unicode_file
    test_pwd test_grp test_asyncio.test_subprocess test_asyncio.test_unix_events""".split()
SUITES = {"libuv": ["libuv"], "cpython": CPYTHON}
RETRIES = 2

DATA = tomllib.loads((places.HERE / "reasons.toml").read_text())
LEFT_OUT = [pattern for entry in DATA["left-out"] for pattern in entry["tests"]]


def passed(outcomes):
    return {name for name, (outcome, _) in outcomes.items() if outcome == "passed"}


class Module:
    """One module's results, which are kept in a file for --again."""

    def __init__(self, options, name):
        self.options, self.name = options, name
        self.file = options.directory / "results" / f"{name}.json"
        kept = json.loads(self.file.read_text()) if options.again and self.file.exists() else {}
        self.passing = set(kept.get("passing", ()))  # Unconfined, every time.
        self.lost = kept.get("lost", {})  # {place: {test: what it said}}
        self.unsteady = {}  # Likewise, for those that failed and then passed.

    def run(self, place, only=None):
        return places.run(self.options.prefix, self.options.directory / "libuv", place, self.name, LEFT_OUT, only)

    def find_passing(self):
        self.passing = self.passing or passed(self.run("unconfined"))

    def find_losses(self, place):
        def losses_among(names):
            outcomes = self.run(place, sorted(names)) if names else {}
            return {name: outcomes.get(name, ("", "never started"))[1] for name in set(names) - passed(outcomes)}

        lost = first = losses_among(self.passing.intersection(self.lost.get(place, self.passing)))
        for _ in range(RETRIES):
            lost = losses_among(lost)
        self.lost[place] = lost
        self.unsteady[place] = {name: said for name, said in first.items() if name not in lost}

    def drop_flaky(self):
        """A test that does not always pass unconfined is no loss."""
        for _ in range(RETRIES):
            if doubted := self.passing & set().union(*self.lost.values(), *self.unsteady.values()):
                self.passing -= doubted - passed(self.run("unconfined", sorted(doubted)))
        for table in self.lost, self.unsteady:
            for place, tests in table.items():
                table[place] = {name: said for name, said in tests.items() if name in self.passing}
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps({"passing": sorted(self.passing), "lost": self.lost}, indent=1))


def reason_for(name, shape, said):
    for entry in DATA.get("loss", ()):
        named = any(fnmatch.fnmatchcase(name, pattern) for pattern in entry["tests"])
        if named and shape in entry["shapes"] and re.search(entry["says"], said):
            return " ".join(entry["reason"].split())
    return None


def last_line(said):
    return said.strip().rpartition("\n")[2][:160]


def report(suite, modules, chosen):
    """Prints the losses, and returns how many have no reason."""

    def gather(table, place):
        return {name: said for module in modules for name, said in getattr(module, table).get(place, {}).items()}

    reasons = collections.defaultdict(lambda: collections.defaultdict(list))
    unexplained = []
    for shape in (place for place in chosen if place in places.SHAPES):
        for name, said in sorted(gather("lost", shape).items()):
            if reason := reason_for(name, shape, said):
                reasons[reason][name].append(shape)
            else:
                unexplained.append(f"NO REASON: {name} on {shape}: {last_line(said)}")
    for reason, tests in reasons.items():
        print("\n" + textwrap.fill(reason, 120))
        for name, shapes in tests.items():
            print(f"  {name} ({', '.join(shapes)})")
    print()
    for name, said in sorted(gather("lost", "bubblewrap").items()):
        print(f"bubblewrap loses {name}: {last_line(said)}")
    for place in chosen:
        for name, said in sorted(gather("unsteady", place).items()):
            print(f"failed and then passed: {name} on {place}: {last_line(said)}")
    print(*unexplained, sep="\n")
    print(f"{suite}: {sum(len(module.passing) for module in modules)} tests pass unconfined")
    for place in chosen:
        lost = gather("lost", place)
        line = f"  {place} loses {len(lost)}"
        if place != "bubblewrap" and "bubblewrap" in chosen:
            line += f", of which bubblewrap keeps {len(lost.keys() - gather('lost', 'bubblewrap').keys())}"
        print(line)
    return len(unexplained)


def main():
    sandboxes = ["bubblewrap", *places.SHAPES]
    parser = argparse.ArgumentParser(prog="test-suites")
    parser.add_argument("prefix", help=argparse.SUPPRESS)
    parser.add_argument("directory", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--again", action="store_true", help="rerun only what the last run lost")
    parser.add_argument("--on", action="append", choices=sandboxes, help="run only here, and unconfined")
    parser.add_argument("--jobs", type=int, default=2 * os.cpu_count(), help="how many modules run at once")
    parser.add_argument("names", nargs="*", metavar="cpython | libuv | MODULE")
    options = parser.parse_intermixed_args()
    chosen = options.on or sandboxes
    names = [module for name in options.names or SUITES for module in SUITES.get(name, [name])]
    if unknown := set(names).difference(*SUITES.values()):
        parser.error(f"no such module: {' '.join(unknown)}")

    modules = [Module(options, name) for name in names]
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(Module.find_passing, modules))
        list(pool.map(lambda job: Module.find_losses(*job), itertools.product(modules, chosen)))
        list(pool.map(Module.drop_flaky, modules))
    unexplained = 0
    for suite, members in SUITES.items():
        if its_own := [module for module in modules if module.name in members]:
            unexplained += report(suite, its_own, chosen)
    if unexplained:
        sys.exit(f"test-suites: {unexplained} losses have no reason; all they said is in {options.directory}/results")


if __name__ == "__main__":
    main()
