"""CPython's own tests give the same results under trace and alloc, but for those in the manual."""

import re
import signal
import subprocess
from fnmatch import fnmatchcase

import pytest

from conftest import installed
from harness import CACHE, PROGRAMS, ROOT, TRANSECT, environment, started
from tracing import EVERYTHING

pytestmark = pytest.mark.slow

MODULES = """audit bdb class code coroutines descr exceptions fork1 frame gc generators import
    importlib pdb sys sys_setprofile sys_settrace threading trace tracemalloc weakref""".split()
SUITES = [(version, f"test_{module}") for version, modules in {
    "3.9": MODULES + ["capi", "cprofile", "profile"],
    "3.15": MODULES + ["capi.test_mem", "capi.test_watchers", "monitoring",
                       "profiling.test_tracing_profiler"],
}.items() for module in modules]
LEFT_OUT = {
    # Debian's tests are of 3.9.2. Later releases never end this one.
    "3.9": ["test.test_sys.SysModuleTest.test_recursionlimit_fatalerror"],
    "3.15": [
        # These start pdb as a command over a hundred times, which takes minutes.
        *(f"test.test_pdb.PdbTest{name}" for name in ("Case", "Inline", "Readline")),
        # These are for a change in 3.15.2, without which some wait for their timeouts.
        *(f"test.test_importlib.test_threaded_import.ThreadedImportTests.test_{name}"
          for name in ("finished", "import_module", "parent", "submodule", "waiter")),
    ],
}
COMMANDS = {"trace": ["trace", *EVERYTHING, "--imports"], "alloc": ["alloc"]}
CRASHES_MAX = 3
DEADLINE_SECONDS = 900


def listed():
    """(version, command, pattern) for each entry in the manual's table."""
    rows = re.findall(r"^\| (3\.\d+) \| `(\w+)` \| (.*?) \|",
                      (ROOT / "docs/python-hooks.md").read_text(), re.MULTILINE)
    return {(version, command, f"test.{case}") for version, command, cases in rows
            for case in re.findall(r"`(.*?)`", cases)}


def outcomes(folder, version, module, *launcher):
    """By case; and what was printed."""
    tests = CACHE / f"python-tests-{version}"
    if not (tests / "test").exists():
        pytest.skip(f"{tests} is missing: run tools/fetch-python-tests")
    folder.mkdir()
    path = folder / "outcomes"
    path.touch()
    variables = environment(PYTHONPATH=str(tests))
    # The tests of importing look at bytecode files.
    del variables["PYTHONDONTWRITEBYTECODE"]
    printed = ""
    for _ in range(CRASHES_MAX):
        with started(*launcher, installed(version), PROGRAMS / "regression_tests.py", module, path,
                     *LEFT_OUT[version], env=variables, cwd=folder, stderr=subprocess.STDOUT,
                     errors="replace") as process:
            printed += process.communicate()[0]
        if not path.read_text().splitlines()[-1].startswith("crashed"):
            break
    assert process.returncode == 0, printed
    return dict(line.split(" ", 1)[::-1] for line in path.read_text().splitlines()), printed


@pytest.mark.parametrize("version, module", SUITES)
def test_results_are_the_same(tmp_path, version, module):
    signal.alarm(DEADLINE_SECONDS)
    expected, _ = outcomes(tmp_path / "alone", version, module)
    assert list(expected.values()).count("passed") > len(expected) / 2
    for command, options in COMMANDS.items():
        found, printed = outcomes(tmp_path / command, version, module, TRANSECT, *options, "-o",
                                  tmp_path / f"{command}.transect", "--")
        assert "CPython 3." in printed
        differing = {case for case in {*expected, *found} if found.get(case) != expected.get(case)}
        matches = {pattern: {case for case in differing if fnmatchcase(case, pattern)}
                   for *run_of, pattern in listed()
                   if run_of == [version, command] and pattern.startswith(f"test.{module}.")}
        assert differing == set().union(*matches.values()), printed
        assert all(matches.values()), "the manual lists a case that does not differ"


def test_the_manual_lists_only_what_is_run():
    assert listed()
    for version, command, pattern in listed():
        assert command in COMMANDS
        assert any(known == version and pattern.startswith(f"test.{module}.")
                   for known, module in SUITES), pattern
