"""Options, and the interpreters and compiled programs that tests share."""
import faulthandler
import functools
import os
import shutil
import signal
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from browsers import BROWSERS
from harness import CACHE, PROGRAMS, SANITIZER, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked
from page import Page

pytest_plugins = ["second_runs", "sanitizer_reports"]

VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
# Each is a version and how it is packaged. Debian's own is stripped, static and not PIE.
SYSTEM_BUILDS = ["system", "system-shared"]
MATRIX_BUILDS = VERSIONS + ["3.9-stripped", "3.10-shared", "3.13-shared", "3.14-shared"]
MATRIX_RUBIES = ["3.2", "3.3", "3.4", "4.0", "3.3-yjit", "3.4-yjit", "4.0-yjit", "3.4-stripped"]


def pytest_addoption(parser):
    parser.addoption("--matrix", action="store_true", help="test every interpreter and browser")
    parser.addoption("--vm", action="store_true", help="run the tests that need the VM")
    parser.addoption("--slow", action="store_true", help="run the tests that take long")
    parser.addoption("--lean", action="store_true", help="leave out the runs most like others")


def is_much_like_another(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        # CPython's own tests take several minutes.
        item.path.name == "test_python_suite.py"
        # It lies between the VM's other kernel and the host's.
        or given.get("results") == "6.12"
        # Debian's is the same version. Tests of what must be found in the binary still get both.
        or given.get("python") == "3.11"
        # Each version and the newest YJIT remain, and the walker's own tests get every variant.
        or given.get("ruby") in ("3.3-yjit", "3.4-yjit", "3.4-stripped")
        and item.path.name != "test_ruby.py")


def pytest_collection_modifyitems(config, items):
    absent = [mark for mark in ("matrix", "vm", "slow") if not config.getoption(mark)]
    absent += [] if SANITIZER else ["sanitizer"]
    left_out = [item for item in items if any(item.get_closest_marker(mark) for mark in absent)
                or config.getoption("lean") and is_much_like_another(item)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item):
    if os.geteuid() != 0 and not item.get_closest_marker("no_root"):
        pytest.skip("it needs root")


@pytest.fixture(autouse=True)
def deadline():
    """A test that hangs fails, and the others still run."""
    seconds = 2 * TIMEOUT
    if "TRANSECT_TEST_CYCLES" in os.environ:
        yield
    elif threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
        signal.alarm(seconds)
        yield
        signal.alarm(0)
    else:
        # Now and then xdist runs a worker on another thread. It replaces a worker that exits.
        faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__)
        yield
        faulthandler.cancel_dump_traceback_later()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a program of tests/programs, once for each set of flags."""
    @functools.cache
    def compile_once(source, *flags, compiler="gcc", name=None):
        output = tmp_path_factory.mktemp("program") / (name or Path(source).stem)
        checked(compiler, "-D_GNU_SOURCE", PROGRAMS / source, "-o", output, *flags)
        return output
    return compile_once


@pytest.fixture
def open_folder():
    """A folder that any user can reach, with the program in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copy(TRANSECT, folder)
        yield Path(folder)


ENDINGS = ["transect", "txt", "folded", "html", "svg", "pb.gz", "speedscope.json", "trace.json",
           "csv", "json"]


def in_every_format(folder, program):
    """Profiles a program of tests/programs, and leaves all.ENDING in the folder."""
    outputs = [f"--output={folder}/all.{ending}" for ending in ENDINGS]
    checked(TRANSECT, "profile", *outputs, "--", SYSTEM_PYTHON, program, cwd=PROGRAMS)
    return folder


@pytest.fixture(scope="session")
def phases(tmp_path_factory):
    return in_every_format(tmp_path_factory.mktemp("phases"), "phases.py")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return in_every_format(tmp_path_factory.mktemp("hostile"), "hostile_names.py")


@pytest.fixture(scope="module",
                params=["chromium", pytest.param("firefox", marks=pytest.mark.matrix)])
def browser(request):
    with BROWSERS[request.param]() as started:
        yield started


@pytest.fixture
def show(browser):
    """Opens pages, none of which may write to the console or make a request."""
    yield functools.partial(Page, browser)
    assert browser.complaints() == []


@dataclass
class Python:
    path: Path
    minor: int


def ask(python, expression):
    return checked(python, "-c", f"import sys, sysconfig; print({expression})").stdout.strip()


def installed(version, name="python", system=SYSTEM_PYTHON):
    path = Path(system) if version == "system" else CACHE / f"{name}-{version}/bin/{name}"
    if not path.exists():
        pytest.skip(f"{path} is missing: run tools/install-environments interpreters")
    return path


def parameters(system, matrix):
    return system + [pytest.param(build, marks=pytest.mark.matrix) for build in matrix]


@pytest.fixture(scope="session", params=parameters(["system"], VERSIONS))
def python_headers(request):
    return ask(installed(request.param), "sysconfig.get_path('include')")


@pytest.fixture(scope="session", params=parameters(["system"], VERSIONS))
def python(request):
    """Each version."""
    path = installed(request.param)
    return Python(path, int(ask(path, "sys.version_info.minor")))


@pytest.fixture(scope="session", params=parameters(SYSTEM_BUILDS, MATRIX_BUILDS))
def build(request, compiled, tmp_path_factory):
    """The same, and also stripped and shared: for what must be found in the binary."""
    version, _, packaging = request.param.partition("-")
    path = installed(version)
    minor = int(ask(path, "sys.version_info.minor"))
    if not packaging:
        return Python(path, minor)

    # An interpreter finds its library by way of where it lies.
    prefix = tmp_path_factory.mktemp("prefix")
    libraries = path.parent.parent / "lib"
    (prefix / "lib").symlink_to(libraries)
    (prefix / "bin").mkdir()
    copy = prefix / "bin" / "engine"
    if packaging == "stripped":
        checked("strip", path.resolve(), "-o", copy)
    else:
        flags = (f"-L{libraries}", f"-Wl,-rpath,{libraries}", f"-lpython3.{minor}")
        shutil.copy(compiled("embed.c", *flags), copy)
    return Python(copy, minor)


@dataclass
class Ruby:
    command: list
    series: tuple
    yjit: bool


@pytest.fixture(scope="session", params=parameters(["system"], MATRIX_RUBIES))
def ruby(request, tmp_path_factory):
    version, _, variant = request.param.partition("-")
    command = [installed(version, "ruby", "/usr/bin/ruby")]
    series = checked(*command, "-e", "print RUBY_VERSION").stdout.split(".")[:2]
    if variant == "yjit":
        command.append("--yjit")
    elif variant == "stripped":
        library = tmp_path_factory.mktemp("ruby") / f"libruby.so.{version}"
        checked("strip", command[0].parent.parent / "lib" / library.name, "-o", library)
        paths = checked(*command, "-e", "print $:.join(':')").stdout
        command = ["env", "-S", f"LD_PRELOAD={library}:${{LD_PRELOAD}}", f"RUBYLIB={paths}",
                   *command]
    return Ruby([*command, "--disable-gems", "-W0"], tuple(map(int, series)), variant == "yjit")
