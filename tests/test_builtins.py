"""The names that script programmers know: built-ins, extension modules, Cython and templates."""
import collections
import re
import shutil

import pytest
from conftest import VERSIONS, Python, ask, parameters
from harness import (PROGRAMS, ROOT, SCRIPT_FRAME, SYSTEM_PYTHON, TRANSECT, checked, environment,
                     folded_counts, profile, query, report, running, table, wait_for)

ADDRESS = re.compile(r"0x[0-9a-f]+")
TEMPLATES = PROGRAMS / "templates"


def commented_names(program):
    """The comment of each line in the program's list of calls, by line number."""
    lines = enumerate((PROGRAMS / program).read_text().splitlines(), 1)
    return {number: line.partition(" # ")[2] for number, line in lines
            if re.search(r"\S  ?# ", line)}


def callees(tmp_path, interpreter, program, *arguments, options=(), **more):
    """For each commented line, how many samples have each frame after it in the own view."""
    recording = tmp_path / "calls.transect"
    result = profile(tmp_path, "-U", "-F", 999, "--frames", "own", "-o", recording, *options, "--",
                     *interpreter, PROGRAMS / program, *arguments, **more)
    found = {line: collections.Counter() for line in commented_names(program)}
    for stack in result.stacks:
        assert not ADDRESS.search(";".join(stack.frames)), stack
        for index, frame in enumerate(stack.frames):
            place = SCRIPT_FRAME.match(frame)
            if place and place["file"].endswith(program) and int(place["line"] or 0) in found:
                callee = "".join(stack.frames[index + 1:index + 2]).partition(" (")[0]
                found[int(place["line"])][callee] += stack.count
                break
    builtins = {row["name"] for row in query(recording, "SELECT name FROM _builtins")}
    return found, builtins


def is_true_of(shown, name):
    """Whether it is the name, the part that several share, or a few names that include it."""
    owner, _, member = name.rpartition(".")
    shown_owner, _, members = shown.rpartition(".")
    return shown == member or shown_owner == owner and (members == "*"
                                                        or member in members.split(" or "))


def test_python_builtins_have_their_names(tmp_path, build):
    found, builtins = callees(tmp_path, [build.path], "builtin_calls.py", 1.5)
    total = named = exact = 0
    for line, comment in commented_names("builtin_calls.py").items():
        del found[line]["[gc]"]
        for shown, count in found[line].items():
            is_true = any(is_true_of(shown, name) for name in comment.split())
            assert is_true or shown not in builtins, (comment, found[line])
            total += count
            named += count * is_true
            exact += count * (shown in comment.split())
    print(f"{total} samples: {named / total:.1%} named, {exact / total:.1%} exactly")
    assert total > 1000 and {"sorted", "re.Pattern.findall", "decimal.Decimal.sqrt"} <= builtins
    is_system = str(build.path) == SYSTEM_PYTHON
    assert named >= (0.95 if is_system else 0.88) * total, found
    assert exact >= (0.95 if is_system else 0.86 if build.minor >= 11 else 0.75) * total, found


def test_ruby_methods_have_their_names(tmp_path, ruby):
    found, _ = callees(tmp_path, ruby.command, "builtin_calls.rb", 1)
    total = named = 0
    for line, comment in commented_names("builtin_calls.rb").items():
        del found[line]["[gc]"]
        total += sum(found[line].values())
        named += sum(found[line][name] for name in comment.split())
        assert {shown for shown in found[line] if "#" in shown} <= set(comment.split()), found[line]
    print(f"{total} samples: {named / total:.1%} named")
    assert total > 500 and named >= (0.85 if ruby.yjit else 0.95) * total, found


def assert_named_as_commented(program, found, builtins):
    for line, name in commented_names(program).items():
        samples = sum(found[line].values())
        assert samples >= 10 and builtins & set(found[line]) <= {name}, (name, found[line])
        assert name == "none" or found[line][name] >= 0.8 * samples, (name, found[line])


def build_extension(python, source, output, *flags):
    include = ask(python, "sysconfig.get_path('include')")
    checked("gcc", "-shared", "-fPIC", f"-I{include}", source, "-o", output, *flags)


def callees_with_extension(tmp_path, python, program, *arguments, **more):
    build_extension(python.path, PROGRAMS / "extension.c", tmp_path / "extension.so", "-O2", "-s",
                    "-fno-ipa-icf")
    return callees(tmp_path, [python.path], program, *arguments,
                   env=environment(PYTHONPATH=str(tmp_path)), **more)


def test_functions_that_leave_the_stack_or_share_code(tmp_path, python):
    assert_named_as_commented("extension_calls.py",
                              *callees_with_extension(tmp_path, python, "extension_calls.py"))


def assert_calls_are_told_apart(tmp_path, python, *arguments, **more):
    found, builtins = callees_with_extension(tmp_path, python, "shared_calls.py", *arguments,
                                             **more)
    has_min = str(python.path) == SYSTEM_PYTHON or builtins & {"min", "max or min"}
    for line, comment in commented_names("shared_calls.py").items():
        names, samples = comment.split(), sum(found[line].values())
        # Before 3.10, a call over several lines is on its first.
        assert samples or python.minor < 10, (comment, found)
        for shown in builtins & set(found[line]) - {"map", "sqlite3.Connection.cursor"}:
            assert any(is_true_of(shown, name) for name in names), (line, comment, found[line])
        # In some builds, min and max share their code with a function that has no name.
        if python.minor >= 11 and "?" not in names and (has_min or "." in comment):
            assert all(found[line][name] for name in names), (line, comment, found[line])
            assert sum(found[line][name] for name in names) >= 0.7 * samples, found[line]


def test_the_call_tells_builtins_that_share_code_apart(tmp_path, python):
    assert_calls_are_told_apart(tmp_path, python)


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--backend", "host"], ["-A"]], ids=" ".join)
def test_calls_are_told_apart_in_other_modes(tmp_path, options):
    assert_calls_are_told_apart(tmp_path, Python(SYSTEM_PYTHON, 11), options=options)


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.parametrize("python", VERSIONS[VERSIONS.index("3.12"):], indirect=True)
def test_monitored_calls_are_told_apart(tmp_path, python):
    """sys.monitoring is new in 3.12."""
    assert_calls_are_told_apart(tmp_path, python, "monitored")


def test_code_that_is_replaced_gets_no_name_from_its_successor(tmp_path, python):
    script = tmp_path / "job.py"
    script.write_text("numbers = list(range(100000))\n"
                      "def run_min(): eval('min(numbers)')\n"
                      "def run_max(): eval('max(numbers)')\n"
                      "for _ in range(100): run_min(), run_max()\n")
    result = profile(tmp_path, "-U", "-F", 999, "--frames", "own", "--own", tmp_path, "--own",
                     "<string>", "--", python.path, script)
    pairs = {found.groups() for stack in result.stacks
             if (found := re.search(r";run_(...) .*;(max or min|max|min)", ";".join(stack.frames)))}
    assert pairs and all(is_true_of(shown, name) for name, shown in pairs), pairs


@pytest.fixture(scope="session")
def callee_reader(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("callees") / "reader.so", ROOT / "src"
    files = "calls/callee calls/opcodes code layouts lines text objects/layouts objects/reader"
    checked("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-fvisibility=hidden", "-Wl,--gc-sections",
            "-ffunction-sections", f"-I{source}", f"-I{source}/arch/x86_64", "-o", library,
            PROGRAMS / "callee_reader.c", source / "base/memory/page_cache.c",
            *(source / f"runtime/python/{name}.c" for name in files.split()),
            *checked("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split())
    return library


@pytest.mark.slow
@pytest.mark.parametrize("python", parameters(["system"], VERSIONS[VERSIONS.index("3.11"):]),
                         indirect=True)
def test_calls_are_read_as_the_source_has_them(python, callee_reader):
    """Instructions have columns from 3.11."""
    output = checked(python.path, PROGRAMS / "check_callees.py", callee_reader, "[a-c]*.py").stdout
    calls, named = map(int, output.split())
    assert calls > 1000 and named >= 0.85 * calls


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O0", "-s"], ["-O2", "-s"]], ids=" ".join)
def test_cython_functions_have_their_own_names(tmp_path, flags):
    shutil.copy(PROGRAMS / "cy.pyx", tmp_path)
    checked(SYSTEM_PYTHON, "-m", "cython", "cy.pyx", cwd=tmp_path)
    build_extension(SYSTEM_PYTHON, tmp_path / "cy.c", tmp_path / "cy.so", *flags)
    assert_named_as_commented("cy_calls.py", *callees(
        tmp_path, [SYSTEM_PYTHON], "cy_calls.py", env=environment(PYTHONPATH=str(tmp_path))))
    if "-s" not in flags:
        recording = tmp_path / "calls.transect"
        assert "__pyx_pw_2cy_1crunch" in report(recording, "-f", "--frames", "all")
        own = report(recording, "-f", "--frames", "own", "--own", tmp_path, "--own", PROGRAMS)
        assert ";cy.crunch" in own and "cy.crunch;cy.crunch" not in own and "__pyx_pf" not in own


@pytest.mark.slow
def test_numpy_and_pandas(tmp_path):
    assert_named_as_commented("library_calls.py",
                              *callees(tmp_path, [SYSTEM_PYTHON], "library_calls.py"))


WAITS = """
import threading, time, zlib
lock = threading.Lock()
lock.acquire()
threading.Thread(target=lambda: lock.acquire(), daemon=True).start()
print("ready", flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize("backend", ["bpf", "host"])
def test_a_dump_names_what_threads_wait_in(backend):
    with running(SYSTEM_PYTHON, "-c", WAITS) as target:
        wait_for(lambda: all(name in checked(TRANSECT, "dump", "--backend", backend, "-p",
                                             target.pid).stdout
                             for name in ("time.sleep", "_thread.lock.acquire")))


@pytest.mark.slow
@pytest.mark.parametrize("command,name", [
    (["profile", "--wall"], "time.sleep"),
    (["profile", "--backend", "host"], "zlib.compress"),
    (["profile", "-A", "--inline"], "zlib.compress"),
    (["alloc"], "zlib.compress"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_every_mode_has_the_names(tmp_path, command, name):
    script, recording = tmp_path / "job.py", tmp_path / "job.transect"
    script.write_text("import os, time, zlib\ndata = os.urandom(1000000)\n"
                      "for _ in range(20):\n    zlib.compress(data)\n    time.sleep(0.01)\n")
    checked(TRANSECT, *command, "-o", recording, "--", SYSTEM_PYTHON, script)
    assert re.search(rf"job.py:\d\);{re.escape(name)}", report(recording, "-f", "--frames", "own"))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["action_view", "tilt"])
def test_a_ruby_template_has_one_name_in_all_processes(tmp_path, engine):
    command = ["--", "/usr/bin/ruby", TEMPLATES / "render.rb", engine]
    sampled, traced = tmp_path / "profile.transect", tmp_path / "trace.transect"
    checked(TRANSECT, "profile", "-F", 999, "-o", sampled, *command)
    checked(TRANSECT, "trace", "--calls", "-o", traced, *command)
    rows = [row for row in table(sampled) if "index.html.erb" in (row["file"] or "")]
    assert {"posts/index.html.erb", "block in posts/index.html.erb"} <= {
        row["function"] for row in rows}
    assert not [row for row in rows if re.search(r"_\d", row["function"])]
    assert [row["calls"] for row in table(traced, name="calls")
            if row["function"] == "posts/index.html.erb"] == [41]


@pytest.mark.no_root
def test_saved_profiles_of_a_template_do_not_differ(tmp_path):
    for name, numbers in ("a", "__1234567890123456789_1060"), ("b", "___987654321098765432_2080"):
        (tmp_path / f"{name}.folded").write_text(
            f"ruby;<main> (app.rb:1);_views_page_html_erb{numbers} (views/page.html.erb:1) 50\n")
    merged = report(tmp_path / "a.folded", tmp_path / "b.folded", "-f")
    assert folded_counts(merged) == {
        "ruby;<main> (app.rb:1);page.html.erb (views/page.html.erb:1)": 100}


@pytest.mark.slow
def test_a_jinja_template_is_named_by_its_file(tmp_path):
    result = profile(tmp_path, "-F", 999, "--frames", "script", "--", SYSTEM_PYTHON, "render.py",
                     cwd=TEMPLATES)
    assert {frame for stack in result.stacks for frame in stack.frames if "cart.html" in frame} >= {
        f"{name}shop/cart.html (templates/shop/cart.html)"
        for name in ("", "block content in ", "macro in ")}
