"""run_tests.py MODULE: runs one of CPython's test modules, or libuv's tests, in the current directory.

selection.json says which tests. Each gets a line in outcomes.jsonl before it starts and another when it ends, so a
crash or a hang costs one test.
"""

import faulthandler
import fnmatch
import importlib
import json
import os
import subprocess
import sys
import unittest

PATIENCE = 120  # Seconds for one test.

with open("selection.json") as file:
    SELECTION = json.load(file)
OUTCOMES = os.path.abspath("outcomes.jsonl")
RUNNER = os.getpid()


def is_selected(name):
    if any(fnmatch.fnmatchcase(name, pattern) for pattern in SELECTION["except"]):
        return False
    return SELECTION["only"] is None or name in SELECTION["only"]


def record(name, outcome, detail=""):
    # Tests fork, and count or close descriptors.
    if os.getpid() == RUNNER:
        with open(OUTCOMES, "a") as file:
            print(json.dumps([name, outcome, detail]), file=file)


def name_of(test):
    return getattr(test, "test_case", test).id().removeprefix("test.")


class Recorder(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        record(name_of(test), "died", "crashed or hung")
        faulthandler.dump_traceback_later(PATIENCE, exit=True, file=sys.__stderr__)

    def addSuccess(self, test):
        record(name_of(test), "passed")

    def addExpectedFailure(self, test, error):
        self.addSuccess(test)

    def addSkip(self, test, reason):
        record(name_of(test), "skipped", f"skipped: {reason}")

    def addError(self, test, error):
        record(name_of(test), "failed", self._exc_info_to_string(error, test))

    addFailure = addError

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(test, error)


def cases_in(suite):
    for test in suite:
        yield from cases_in(test) if isinstance(test, unittest.TestSuite) else [test]


def run_cpython(module):
    from test import support

    support.use_resources = []  # As in a plain `python3 -m test`: no outside network, and nothing huge.
    support.verbose = 0
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("test." + module))
    unittest.TestSuite(test for test in cases_in(suite) if is_selected(name_of(test))).run(Recorder())


def run_libuv():
    listing = subprocess.run(["./uv_run_tests_a", "--list"], stdout=subprocess.PIPE, text=True, check=True).stdout
    for test in (line.split()[0] for line in listing.splitlines()):
        name = "libuv." + test
        if not is_selected(name):
            continue
        record(name, "died", "crashed or hung")
        # Not a pipe, which a test's stray child would hold open.
        with open("said", "w+", errors="replace") as said:
            code = subprocess.run(["./uv_run_tests_a", test], stdout=said, stderr=said, timeout=PATIENCE).returncode
            said.seek(0)
            text = said.read()
        record(name, "skipped" if "# SKIP" in text else "failed" if code else "passed", text)


if __name__ == "__main__":
    run_libuv() if sys.argv[1] == "libuv" else run_cpython(sys.argv[1])
