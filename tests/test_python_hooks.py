"""The shim shares CPython's hooks with the program, and is injected without a thread."""

import os
from pathlib import Path

import pytest

from harness import (INCLUDES,  SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment,
                     running, sampling, wait_for)
from tracing import EVERYTHING, Trace, attached, launched, script, stop

SMALL_SAMPLES = ["--inject", "--sample-bytes", "4K"]
# 1,170 samples, so 250,000 is 5.7 standard deviations below. A range would allocate numbers too.
CHURN = "import itertools\ndef churn():\n    for _ in itertools.repeat(None, 300_000): object()\n"


def small_blocks(trace):
    return trace.blocks("churn")[0]


def visit(target, folder, *options):
    """Traces while the target reads a line and answers it. Returns the trace and the answer."""
    path = folder / "visit.transect"
    with sampling("--inject", *options, "-p", target.pid, "-o", path, command="trace") as tracer:
        answer = ask(target)
        return stop(tracer, path), answer


def ask(target):
    print(file=target.stdin, flush=True)
    return target.stdout.readline().strip()


@pytest.mark.no_root
def test_internals_agree_with_headers(python_headers, compiled):
    checked(compiled("python_internals.c", f"-I{python_headers}", *INCLUDES,
                     f"-I{python_headers}/internal", f"-I{python_headers}/internal/mimalloc"))


@pytest.mark.no_root
def test_another_user_of_co_extra_hears_nothing(python, tmp_path):
    trace = launched(tmp_path, *EVERYTHING, "--", python.path, "-c", """
import ctypes, os
api, freed = ctypes.pythonapi, []
release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(freed.append)
request = getattr(api, "PyUnstable_Eval_RequestCodeExtraIndex", None)
index = (request or api._PyEval_RequestCodeExtraIndex)(release)
for _ in range(3):
    eval(compile("lambda: 0", "made", "eval"))()
print(index, freed, flush=True)
os._exit(0)""")
    assert (trace.stdout, trace.calls("made")["<lambda>"]) == ("0 []\n", 3)


@pytest.mark.no_root
def test_code_at_a_reused_address_is_told_by_name_file_and_line(python, tmp_path):
    """The first two names have the same bytes, and so the same hash."""
    trace = launched(tmp_path, "--", python.path, "-c", """
for name in "ab", "\\u6261", "cd":
    for number in range(40):
        scope = {}
        exec(compile("\\n" * (number // 2) + f"def {name}(): pass", f"{number % 2}.made", "exec"),
             scope)
        scope.pop(name)()""")
    rows = trace.rows("calls", "file LIKE '%.made' AND function != '<module>'")
    assert sorted((row["function"], row["file"][-6], row["line"], row["calls"]) for row in rows) \
        == [(name, file, line, 1)
            for name in ("ab", "cd", "\u6261") for file in "01" for line in range(1, 21)]


def test_injection_starts_no_thread(python, tmp_path):
    def large_mappings():
        spans = [line.split()[0].split("-")
                 for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()]
        return [span for span in spans if int(span[1], 16) - int(span[0], 16) >= 4 << 20]

    program = """
import sys, threading
threads = set()
sys.addaudithook(lambda event, arguments: threads.add(threading.get_ident()))
def work(): pass
print("ready", flush=True)
for _ in sys.stdin:
    work()
    print(len(threads), flush=True)"""
    with running(python.path, "-c", program) as target:
        before = large_mappings()
        trace, threads = visit(target, tmp_path)
        assert (threads, trace.calls()["work"], trace.losses()) == ("1", 1, {})
        ask(target)
        assert large_mappings() == before


def in_worker(body):
    """A program whose main thread only waits in join()."""
    return f"import sys, threading\n{body}\n" \
           "worker = threading.Thread(target=serve)\nworker.start()\nworker.join()"


def test_a_sleeping_worker_is_hooked_as_it_wakes(python, tmp_path):
    """The second time, the first session's hooks are still on."""
    program = in_worker("""
class Plain: pass
def work(): pass
def serve():
    print("ready", flush=True)
    while sys.stdin.readline():
        Plain()
        work(), work()
        print(flush=True)""")
    with running(python.path, "-c", program) as target:
        for options in ["--objects"], EVERYTHING, EVERYTHING:
            trace, _ = visit(target, tmp_path, *options)
            assert (trace.objects()["Plain"], trace.losses()) == ((1, 1), {})
            assert options != EVERYTHING or (trace.calls()["work"], trace.hits("<string>")[4]) \
                == (2, 2)


def test_a_worker_that_never_calls_or_drops_the_gil_is_hooked(python, tmp_path):
    program = in_worker("""
import time
def serve():
    time.sleep(0.05)
    print("ready", flush=True)
    while True:
        count = 0""")
    path = tmp_path / "spin.transect"
    with running(python.path, "-c", program) as target:
        checked(TRANSECT, "trace", "--inject", "--lines", "-o", path, "-p", target.pid, 0.3)
    assert Trace(path, "").hits("<string>")[8] > 100


def test_small_allocations_of_a_worker_are_sampled(python, tmp_path):
    program = in_worker(CHURN + "def serve():\n    print('ready', flush=True)\n"
                                "    sys.stdin.readline()\n    churn()")
    trace = attached(tmp_path, SMALL_SAMPLES, [python.path, "-c", program], tool="alloc")
    assert small_blocks(trace) > 250_000


def test_small_allocations_are_sampled_in_a_long_call_under_way(tmp_path):
    program = ("import itertools, sys\n"
               "def churn(): return [*itertools.chain(map(print, ['ready']), sys.stdin, "
               "map(float, range(999_999)))]\nchurn()")
    trace = attached(tmp_path, SMALL_SAMPLES, [SYSTEM_PYTHON, "-u", "-c", program], tool="alloc")
    assert trace.blocks("churn", bucket=16)[0] > 800_000


ADD_PENDING_CALL = """
import ctypes
def add_pending_call():
    return ctypes.pythonapi.Py_AddPendingCall(ctypes.CDLL(None).sched_yield, None)
"""


@pytest.mark.no_root
def test_the_queue_of_pending_calls_is_left_to_the_program(python, tmp_path):
    trace = launched(tmp_path, "--", python.path, "-c", in_worker(ADD_PENDING_CALL + """
import time
def work(): pass
def serve():
    time.sleep(0.05)
    for _ in range(100):
        sys.setprofile(sys.getprofile())
        work()
        time.sleep(0)
    print(add_pending_call())
def bystander():
    while True:
        time.sleep(0)
threading.Thread(target=bystander, daemon=True).start()"""))
    assert (trace.stdout, trace.calls()["work"]) == ("0\n", 100)


def test_injection_when_the_queue_of_pending_calls_is_full(python, tmp_path):
    program = in_worker(ADD_PENDING_CALL + """
import time
def work(): pass
def serve():
    time.sleep(0.05)
    while add_pending_call() == 0: pass
    print("ready", flush=True)
    sys.stdin.readline()
    work()""")
    trace = attached(tmp_path, ["--inject"], [python.path, "-c", program])
    assert (trace.status, trace.calls()["work"]) == (0, 1)


@pytest.mark.parametrize("tool", ["trace", "alloc"])
def test_injection_while_tracemalloc_is_switched_on_and_off(python, tool):
    program = """
import select, sys, tracemalloc
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    tracemalloc.start()
    kept = [str(number) for number in range(1000)]
    assert tracemalloc.get_traced_memory()[0] > 30_000
    tracemalloc.stop()
    kept = [str(number) for number in range(10_000)]"""
    cycles = 20 if tool == "trace" and python.path == Path(SYSTEM_PYTHON) else 2
    options = ["--objects", "--gc"] if tool == "trace" else []
    with running(python.path, "-c", program) as target:
        for _ in range(int(os.environ.get("TRANSECT_TEST_CYCLES", cycles))):
            checked(TRANSECT, tool, "--inject", *options, "-p", target.pid, 0.02)
        target.communicate("\n", TIMEOUT)
        assert target.returncode == 0


TRACEMALLOC_IS_ON = CHURN + """
import tracemalloc
class Plain: pass
tracemalloc.start()
print("ready", flush=True)
input()
tracemalloc.stop()
tracemalloc.start()
"""


def test_restarting_tracemalloc_loses_no_allocations(python, tmp_path):
    trace = attached(tmp_path, SMALL_SAMPLES, [python.path, "-c", TRACEMALLOC_IS_ON + "churn()"],
                     tool="alloc")
    assert small_blocks(trace) > 250_000 and trace.losses() == {}


def test_objects_are_counted_once_tracemalloc_has_stopped(python, tmp_path):
    program = TRACEMALLOC_IS_ON + "tracemalloc.stop()\nlen(bytes(99))\nfor _ in range(5): Plain()"
    trace = attached(tmp_path, ["--inject", "--objects"], [python.path, "-c", program])
    assert trace.objects()["Plain"] == (5, 5)
    assert bool(trace.loss("hook for objects")) == (python.minor >= 13)


@pytest.mark.parametrize("tool", ["trace", "alloc"])
def test_a_hook_that_is_removed_with_anothers_is_counted_and_set_again(python, tmp_path, tool):
    program = CHURN + """
import _testcapi, zlib
class Plain: pass
_testcapi.set_nomemory(2 ** 30)
print("ready", flush=True)
input()
_testcapi.remove_mem_hooks()
for _ in range(3000): Plain()
zlib.compress(b"")
class Late: pass
Late()
churn()"""
    options = ["--inject", "--objects"] if tool == "trace" else SMALL_SAMPLES
    trace = attached(tmp_path, options, [python.path, "-c", program], tool=tool)
    if tool == "trace":
        assert (trace.objects()["Late"], trace.loss("hook for objects")) == ((1, 1), 1)
    else:
        assert small_blocks(trace) > 250_000 and trace.loss("Python's allocator") == 1


def test_no_audit_hook_stays(python, tmp_path):
    """The arguments of an event are built only if there is a hook."""
    program = """
import ctypes, sys
built = []
build = ctypes.CFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(built.append)
print("ready", flush=True)
for _ in sys.stdin:
    built.clear()
    ctypes.pythonapi.PySys_Audit(b"probe", b"(O&)", build, None)
    print(len(built), flush=True)"""
    with running(python.path, "-c", program) as target:
        assert visit(target, tmp_path)[1] == str(int(python.minor < 12))
        wait_for(lambda: ask(target) == "0")


def with_monitoring(test):
    versions = ["3.12", "3.13", "3.14", "3.14t", "3.15"]
    return pytest.mark.matrix(pytest.mark.parametrize("python", versions, indirect=True)(test))


@with_monitoring
@pytest.mark.no_root
def test_the_program_can_use_every_tool_id(python, tmp_path):
    trace = launched(tmp_path, "--only", "work", "--", python.path, script(tmp_path, "ids.py", """
from sys import monitoring
START, seen = monitoring.events.PY_START, []
def work(): pass
def other(): pass
def take(tool):
    assert (monitoring.get_tool(tool), monitoring.get_events(tool)) == (None, 0)
    monitoring.use_tool_id(tool, "the program's")
    assert not monitoring.register_callback(tool, START, lambda code, _: seen.append(code.co_name))
    monitoring.set_events(tool, START)
def free(tool):
    monitoring.set_events(tool, 0)
    monitoring.register_callback(tool, START, None)
    monitoring.free_tool_id(tool)
for tool in 4, 3, 5, 2, 1, 0:
    other()
    take(tool)
    seen.clear()
    other(), work()
    print(*seen)
    free(tool)
for tool in range(6):
    take(tool)
work()
free(2)
work()
"""))
    assert trace.stdout == "other work\n" * 6
    assert (trace.calls()["work"], trace.loss("every tool id")) == (7, 1)


@with_monitoring
def test_what_another_tool_has_disabled_stays_disabled(python, tmp_path):
    program = """
import sys
from sys import monitoring
def work(): pass
def other(): pass
seen = []
monitoring.use_tool_id(1, "coverage")
monitoring.register_callback(1, monitoring.events.PY_START,
                             lambda code, _: seen.append(code.co_name) or monitoring.DISABLE)
monitoring.set_events(1, monitoring.events.PY_START)
print("ready", flush=True)
for _ in sys.stdin:
    work(), other()
    print(seen.count("work"), flush=True)"""
    with running(python.path, "-c", program) as target:
        for name in "work", "other":
            trace, count = visit(target, tmp_path, "--only", name)
            assert (trace.calls(), count) == ({name: 1}, "1")


@pytest.mark.no_root
def test_a_profiler_of_the_programs_hears_of_no_return_without_a_call(python, tmp_path):
    program = """
import profile, sys
profile.Profile().run("int('1')")
events = []
sys.setprofile(lambda frame, event, argument: events.append(event))
abs(1)
sys.setprofile(None)
if hasattr(sys, "monitoring"):
    from sys import monitoring
    monitoring.use_tool_id(2, "the program's")
    for name in "CALL", "C_RETURN":
        monitoring.register_callback(2, getattr(monitoring.events, name),
                                     lambda *_, name=name: events.append(name))
    for _ in range(2):
        monitoring.set_events(2, monitoring.events.CALL)
    abs(1)
    monitoring.set_events(2, 0)
print(events)"""
    untraced = checked(python.path, "-c", program).stdout
    assert "c_return" in untraced
    assert launched(tmp_path, "--", python.path, "-c", program).stdout == untraced


@pytest.mark.no_root
def test_objects_of_a_long_function_have_their_lines(python, tmp_path):
    """The shim goes on from where it last was in a long line table."""
    program = script(tmp_path, "long.py", "class Plain: pass\ndef fill():\n"
                     + "    Plain()\n\n" * 1500 + "def again(): fill()\nfill(), again()")
    rows = launched(tmp_path, "--objects", "--", python.path, program).rows(
        "object_sites", "class = 'Plain'")
    assert {row["line"]: row["created"] for row in rows} == dict.fromkeys(range(3, 3003, 2), 2)


def test_the_allocators_statistics_are_kept(python, tmp_path):
    """From 3.13 the build can have mimalloc."""
    allocator = "mimalloc" if python.minor >= 13 else "pymalloc"
    program = "import sys; print(sys.getallocatedblocks() > 1000); sys._debugmallocstats()"
    trace = launched(tmp_path, "--", python.path, "-c", program, tool="alloc",
                     env=environment(PYTHONMALLOC=allocator))
    assert trace.stdout == "True\n" and "Small block threshold" in trace.stderr


def test_a_python_that_sleeps_throughout_is_reported(tmp_path):
    with running(SYSTEM_PYTHON, "-c", "print('ready', flush=True); input()") as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 "))
        result = checked(TRANSECT, "trace", "--inject", "-p", target.pid, 0.05)
    assert "ran no Python code" in result.stderr and "RUBYOPT" not in result.stderr


def test_the_risk_of_a_crash_without_memory_is_said_beforehand(python, tmp_path):
    with running(python.path, "-c", "print('ready', flush=True); input()") as target:
        for option in "--calls", "--gc":
            result = checked(TRANSECT, "trace", "--inject", option, "-o", tmp_path / "out.txt",
                             "-p", target.pid, 0.02)
            assert ("MemoryError" in result.stderr.partition("Tracing")[0]) == \
                (python.minor == 15 and option == "--calls")


def test_a_thread_with_its_own_tracer_does_not_spin(python):
    """At a function's start, 3.11 loops for as long as a traced thread's eval breaker is set."""
    program = """
import select, sys, threading
def ignore(*event): return ignore
def work(): pass
def serve():
    sys.settrace(ignore), sys.setprofile(ignore)
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        for _ in range(100000):
            work()
thread = threading.Thread(target=serve)
thread.start(), thread.join()
"""
    with running(python.path, "-c", program) as target:
        for tool in ("alloc", "trace"):
            checked(TRANSECT, tool, "--inject", "-p", target.pid, 0.05)
        target.communicate("\n", 20)
        assert target.returncode == 0
