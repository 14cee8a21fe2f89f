"""Runs one module of CPython's test package, and adds a line to a file at each step of each case.

Cases that the file already has are left out, so that a second run goes on after a crash.
So are those whose names start with one of the further arguments.
"""

import collections
import signal
import sys
import unittest


def cases_of(suite):
    for item in suite:
        yield from cases_of(item) if isinstance(item, unittest.TestSuite) else [item]


def name_cases(cases):
    """By each one's id(). A doctest that runs again with another set-up is NAME#2."""
    counts, names = collections.Counter(), {}
    for case in cases:
        counts[case.id()] += 1
        names[id(case)] = case.id() + (f"#{counts[case.id()]}" if counts[case.id()] > 1 else "")
    return names


def main(module, path, *left_out):
    from test import support

    def record(case, outcome):
        with open(path, "a") as file:
            print(outcome, names[id(case)], file=file)

    class Result(unittest.TextTestResult):
        def startTest(self, test):
            super().startTest(test)
            self.before = len(self.failures + self.errors), len(self.skipped)
            record(test, "crashed")

        def stopTest(self, test):
            super().stopTest(test)
            problems, skips = self.before
            record(test, "failed" if len(self.failures + self.errors) > problems
                   else "skipped" if len(self.skipped) > skips else "passed")

    # As by default in CPython's own runner: no network, and nothing that takes minutes.
    support.use_resources = {}
    support.verbose = 0
    # A shell's background job would inherit it as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with open(path) as file:
        done = {line.rstrip("\n").split(" ", 1)[1] for line in file}
    cases = list(cases_of(unittest.defaultTestLoader.loadTestsFromName(f"test.{module}")))
    names = name_cases(cases)
    wanted = [case for case in cases
              if names[id(case)] not in done and not case.id().startswith(left_out)]
    # Some cases count on a stack as deep as under CPython's own runner.
    for _ in range(4):
        wanted = [unittest.TestSuite(wanted)]
    unittest.TextTestRunner(resultclass=Result).run(wanted[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
