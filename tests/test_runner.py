"""The suite itself cannot hide a race: see second_runs.py."""
import sys

import pytest
from harness import ROOT, environment, run
from second_runs import SECOND_RUN_STATUS

pytestmark = pytest.mark.no_root
TIMING = "@pytest.mark.timing\n"
CRASH = "['sh', '-c', 'kill -SEGV $$']"
LATE = "['sh', '-c', 'echo 3 samples lost before a new process could reach transect >&2']"
SUMMARY = "1 samples taken in 1 s: 1 reported, 0 lost; 1 incomplete: stack memory could not be read"
UNREADABLE = f"['sh', '-c', 'echo \"{SUMMARY}\" >&2']"
MOVING = "import itertools, second_runs\nsecond_runs.moved_pages = itertools.count().__next__\n"
NOT_MOVING = "import second_runs\nsecond_runs.moved_pages = lambda: 7\n"


def run_tests(folder, tests, *options):
    (folder / "test_it.py").write_text(f"import pytest\nfrom harness import *\n{tests}\n")
    return run(sys.executable, "-m", "pytest", "-p", "second_runs", *options, cwd=folder,
               env=environment(PYTHONPATH=str(ROOT / "tests")))


@pytest.mark.parametrize("tests, status", [
    (TIMING + "def test(): assert 0", SECOND_RUN_STATUS),
    ("def test(): assert 0", 1),
    (f"def test(): run(*{LATE}); assert 0", SECOND_RUN_STATUS),
    (TIMING + "def test(): assert 0\ndef test_other(): assert 0", 1),
    (TIMING + "def test(): checked('false')", 1),
    (TIMING + f"def test(): assert run(*{CRASH}).returncode == 0", 1),
    (TIMING + f"def test():\n with started(*{CRASH}) as it: it.stdout.read(); it.wait(); assert 0",
     1),
    (TIMING + "def test(): pytest.fail('it hangs')", 1),
    ("def test(): pytest.skip()", 1),
    ("def test(): pytest.skip()\ndef test_other(): pass", 0)],
    ids=["timing", "unmarked", "late probe", "both", "failed command", "crash", "crash beside",
         "hang", "all skipped", "one skipped"])
def test_only_a_timing_assertion_earns_a_second_run(tmp_path, tests, status):
    assert run_tests(tmp_path, tests).returncode == status


@pytest.mark.parametrize("tests, status", [
    (MOVING + f"def test(): run(*{UNREADABLE}); assert 0", SECOND_RUN_STATUS),
    (MOVING + f"def test(): Profile('a;b 1', {SUMMARY!r}); assert 0", SECOND_RUN_STATUS),
    (NOT_MOVING + f"def test(): run(*{UNREADABLE}); assert 0", 1),
    (MOVING + f"def test(): run(*{UNREADABLE})\ndef test_next(): assert 0", 1)],
    ids=["command", "profile", "no page moved", "all was read"])
def test_a_failed_read_earns_a_second_run_only_while_pages_move(tmp_path, tests, status):
    assert run_tests(tmp_path, tests).returncode == status


def test_a_second_run_is_reported_and_is_the_last(tmp_path):
    tests = f"{TIMING}def test_good(): pass\n{TIMING}def test_bad(): assert 0"
    assert run_tests(tmp_path, tests, "-n", 2).returncode == SECOND_RUN_STATUS
    result = run_tests(tmp_path, tests, "--second-run")
    assert result.returncode == 1
    assert "SECOND RUN passed: test_it.py::test_good" in result.stdout
    assert "SECOND RUN failed: test_it.py::test_bad" in result.stdout
