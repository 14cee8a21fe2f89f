"""Python stacks, on each interpreter, against programs whose right answer is known."""
import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import installed
from harness import (INCLUDES, NOT_CAUGHT, NOT_KNOWN_YET, PROGRAMS, ROOT, SCRIPT_FRAME,
                     SYSTEM_PYTHON, WORKLOADS, checked, function, marked_line, profile,
                     profile_busy, profile_on_cue, running, sampling_error)

SYSTEM_LIBPYTHON = next(Path("/usr/lib").glob("*/libpython3.*.so.1.0"), None)


def workload(tmp_path, python, *arguments, options=()):
    return profile(tmp_path, *options, "--", python.path, WORKLOADS, *arguments)


def burning(stack):
    return stack.has("burn")


def test_layout_agrees_with_headers(python_headers, compiled):
    program = compiled("python_layout.c", f"-I{python_headers}", *INCLUDES,
                       f"-I{python_headers}/internal", f"-I{python_headers}/internal/mimalloc",
                       ROOT / "src/runtime/python/layouts.c")
    assert re.fullmatch(r"\d\d fields agree\n", checked(program).stdout)


def test_layout_of_objects_agrees_with_headers(python_headers, compiled):
    program = compiled("python_objects.c", f"-I{python_headers}", *INCLUDES,
                       f"-I{python_headers}/internal", f"-I{python_headers}/internal/mimalloc",
                       ROOT / "src/runtime/python/objects/layouts.c")
    assert re.fullmatch(r"\d+ fields agree\n", checked(program).stdout)


def test_line_tables_agree_with_the_interpreter(python, compiled):
    library = compiled(ROOT / "src/runtime/python/lines.c", "-shared", "-fPIC", *INCLUDES)
    assert int(checked(python.path, PROGRAMS / "line_tables.py", library).stdout) > 10000


@pytest.mark.timing
def test_known_split_lands_on_the_right_lines(tmp_path, build):
    source = PROGRAMS / "split.py"
    result = profile(tmp_path, "--", build.path, source, cwd=PROGRAMS)
    truth = json.loads(result.stdout)
    names = {"heavy": "two_lines", "light": "two_lines",
             "method": "Cart.total" if build.minor >= 11 else "total"}
    counts = {}
    for part, name in names.items():
        frame = f"{name} (split.py:{marked_line(source, part)})"
        counts[part] = result.count(lambda stack: frame in stack.frames)
    total = sum(counts.values())
    assert total >= result.under("burn") >= 0.9 * 997 * sum(truth.values())
    for part, count in counts.items():
        share = truth[part] / sum(truth.values())
        assert count / total == pytest.approx(share, abs=sampling_error(share, total))


def assert_possible_stacks(result, at_least):
    source = PROGRAMS / "short_calls.py"
    callees = {number: line.split("# calls ")[1]
               for number, line in enumerate(source.read_text().splitlines(), 1)
               if "  # calls " in line}

    def ours(stack):
        return [frame for frame in stack.frames if "short_calls.py" in frame]

    def possible(stack):
        frames = ours(stack)
        lines = [int(SCRIPT_FRAME.match(frame)["line"] or 0) for frame in frames]
        return (not stack.whole or function(frames[0]) == "<module>") and all(
            callees.get(line) == function(callee) for line, callee in zip(lines, frames[1:]))

    def in_loop(stack):
        return {function(frame) for frame in ours(stack)} & set(callees.values())

    result.assert_mostly(possible, 0.999, among=in_loop, at_least=at_least)
    result.assert_whole(0.99, NOT_KNOWN_YET, NOT_CAUGHT)
    assert all(result.under(callee) for callee in callees.values())


def test_very_short_calls_make_no_impossible_stacks(tmp_path, python):
    assert_possible_stacks(
        profile(tmp_path, "-F", 9973, "--", python.path, PROGRAMS / "short_calls.py"), 10000)


def test_recursion_900_deep_reaches_the_root(tmp_path, python):
    result = workload(tmp_path, python, "deep", 900)
    expected = ["<module>", "deep"] + ["recurse"] * 900 + ["burn"]
    result.assert_mostly(lambda stack: stack.frames[0] == "_start" and stack.script == expected,
                         0.99, among=burning)


def test_1024_script_frames_fit(tmp_path, python):
    result = workload(tmp_path, python, "deep", 1021, options=["-F", 499])
    result.assert_mostly(lambda stack: stack.whole and len(stack.script) == 1024, 0.98,
                         among=burning)


def test_deeper_stacks_keep_the_innermost_and_say_so(tmp_path, python):
    result = workload(tmp_path, python, "deep", 3000, options=["-F", 499])

    def cut(stack):
        return (stack.frames[0] == "[truncated]" and "_start" not in stack.frames
                and set(stack.script[:-1]) == {"recurse"} and len(stack.script) >= 1024)

    result.assert_mostly(cut, 1, among=burning)
    assert "incomplete: deeper than the limit" in result.stderr


def test_150_alternations_with_c_interleave_exactly(tmp_path, build):
    result = workload(tmp_path, build, "alternations", 150, options=["--frames", "all"])

    def exact(stack):
        places = [index for index, name in enumerate(stack.functions) if name == "alternate"]
        between = {tuple(stack.frames[one + 1:other]) for one, other in zip(places, places[1:])}
        # The interpreter may take another way to its callee once a call site is warm.
        return (stack.frames[0] == "_start" and len(places) == 150 and len(between) <= 4
                and all(len(frames) >= 3 for frames in between))

    result.assert_mostly(exact, 0.99, among=burning)


def test_callback_through_a_c_library(tmp_path, python):
    result = workload(tmp_path, python, "callback")

    def exact(stack):
        return (stack.has("_start", "callback", "ffi_call", "qsort_r", "compare", "burn")
                and not any("EvalFrame" in frame for frame in stack.frames))

    result.assert_mostly(exact, 0.99, among=burning)


def test_threads_with_and_without_the_gil(tmp_path, build):
    result = workload(tmp_path, build, "threads")
    line = marked_line(WORKLOADS, "in a thread")
    result.assert_mostly(lambda stack: stack.whole and stack.has("run", "squeeze", "deflate"), 0.99,
                         among=lambda stack: stack.has("deflate"))
    result.assert_mostly(lambda stack: stack.whole and stack.has("run", "count", "burn")
                         and any(frame.endswith(f"workloads.py:{line})") for frame in stack.frames),
                         0.99, among=burning)


def test_generators_and_coroutines(tmp_path, python):
    result = workload(tmp_path, python, "suspended")
    result.assert_mostly(
        lambda stack: stack.script[-5:] == ["suspended", "<genexpr>", "forward", "produce", "burn"]
        or stack.script[-4:] == ["_run", "handle", "fetch", "burn"], 1, among=burning)
    assert min(result.under("_start", "produce"), result.under("_start", "fetch")) > 150


@pytest.mark.parametrize("padding", [0, 300])
def test_reused_code_addresses_keep_their_own_names(tmp_path, python, padding):
    result = workload(tmp_path, python, "reuse", padding)

    def right(stack):
        caller, _, made, _ = stack.script[-4:]
        return made == f"made_{'x' * padding}{int(caller.split('_')[1]):02}"

    result.assert_mostly(right, 1, among=burning)


def test_names_are_data(tmp_path, python):
    result = workload(tmp_path, python, "odd_names")
    path = r"a\x3bb\x0a\x1b[31m\xff" + "世.py"
    expected = [f"函数 ({path}:1)", f"café ({path}:2)"]
    result.assert_mostly(lambda stack: set(expected) < set(stack.frames), 1, among=burning)


def test_attaching_to_a_live_process(tmp_path, build):
    with running(build.path, WORKLOADS, "serve") as process:
        result = profile_busy(tmp_path, process.pid, 0.3, "-F", 997, "-p", process.pid)
        assert process.poll() is None
    result.assert_mostly(lambda stack: stack.has("_start", "<module>", "serve"), 1)
    assert f"CPython 3.{build.minor}." in result.stderr


def assert_native_only(result, version):
    assert result.stderr.count("its stacks are native only") == 1
    assert re.search(rf"No script functions .*% of the samples: CPython {version}", result.stderr)
    assert not result.count(lambda stack: stack.script)
    assert result.under("_start", "_PyEval_EvalFrameDefault") > 300


def test_a_future_version_is_not_guessed(tmp_path):
    path = shutil.copy(SYSTEM_PYTHON, tmp_path / "future")
    symbols = checked("objdump", "-T", path).stdout
    address = re.search(r"^(\w+) .* Py_Version$", symbols, re.MULTILINE)[1]
    checked("gdb", "-batch", "-write", "-ex", f"set *(char *)(0x{address} + 2) = 99", path)
    assert_native_only(profile(tmp_path, "--", path, WORKLOADS, "deep", 1), "3.99")


@pytest.mark.matrix
def test_an_older_version_is_not_guessed(tmp_path):
    assert_native_only(profile(tmp_path, "--", installed("3.8"), WORKLOADS, "deep", 1), "3.8")


def test_the_interpreter_is_found_wherever_things_are_mapped(tmp_path, build):
    """Without a stack limit, libraries lie below the program. And a second libpython is idle."""
    script = (f"import ctypes, runpy, sys; sys.argv[1:] = 'deep', '1'; "
              f"ctypes.CDLL('{shutil.copy(SYSTEM_LIBPYTHON, tmp_path)}'); "
              f"runpy.run_path('{WORKLOADS}')")
    result = profile(tmp_path, "--", "prlimit", "--stack=unlimited", build.path, "-c", script)
    assert result.under("_start", "deep", "burn") > 500


def test_an_edited_function_gets_its_new_lines(tmp_path, python):
    result = profile_on_cue(tmp_path, [python.path, WORKLOADS, "edited"], "-F", 997)
    for line in range(2, 10):
        assert 20 < result.count(lambda stack: f"edit (made.py:{line})" in stack.frames) < 60


def test_collections_are_marked_under_their_line(tmp_path, build):
    result = workload(tmp_path, build, "collections")
    line = marked_line(WORKLOADS, "collects")

    def placed(stack):
        caller = stack.frames[stack.frames.index("[gc]") - 1]
        return caller.startswith("collections (") and caller.endswith(f":{line})")

    result.assert_mostly(placed, 0.98, among=lambda stack: stack.has("collections", "[gc]"))
    result.assert_mostly(lambda stack: stack.has("[gc]", "__del__", "burn"), 1, among=burning,
                         at_least=20)
    assert not result.under("squeeze", "[gc]") and result.under("squeeze")


def test_the_jit_and_perf_trampolines_keep_stacks_whole(tmp_path, python):
    """The first came with 3.13, and the second with 3.12. Older versions ignore them."""
    for setting in ("PYTHON_JIT=1", "PYTHONPERFSUPPORT=1")[python.minor < 13:]:
        result = profile(tmp_path, "--", "sh", "-c", f'echo $$; {setting} exec "$@"', "sh",
                         python.path, WORKLOADS, "alternations", 3)
        Path(f"/tmp/perf-{result.stdout.strip()}.map").unlink(missing_ok=True)
        expected = ["<module>", "alternations", "alternate", "alternate", "alternate", "burn"]
        result.assert_mostly(lambda stack: stack.script == expected, 0.99, among=burning)
        # Leaving the JIT's code is a search, which an old return address can mislead.
        result.assert_mostly(lambda stack: stack.frames[0] == "_start", 0.8, among=burning)
