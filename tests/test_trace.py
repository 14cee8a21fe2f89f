"""transect trace on launched commands: children, filters, slots, imports, the flow and outputs."""

import csv
import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from conftest import ENDINGS
from harness import (CACHE, PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment,
                     folded_counts, marked_line, report, run, started, table, wait_for)
from tracing import EVERYTHING, Trace, launched, script

EXACT = [SYSTEM_PYTHON, PROGRAMS / "exact.py"]
MS = 1000000


def test_children_through_fork_and_exec(python, tmp_path):
    program = script(tmp_path, "family.py", """
import os, subprocess, sys
def work(times):
    for _ in range(times):
        leaf()
def leaf(): pass
if sys.argv[1:]:
    sys.exit(work(100))
work(1)
if not os.fork():
    work(10)
    os._exit(0)
os.wait()
subprocess.run(["sh", "-c", "ruby -e 'def leaf = 1; leaf; fork { leaf; leaf }; Process.wait'"])
os.execv(sys.executable, [sys.executable, "-S", "-X", "dev", sys.argv[0], "again"])
""")
    trace = launched(tmp_path, "--", python.path, program)
    assert (trace.calls()["leaf"], trace.calls()["Object#leaf"], trace.losses()) == (111, 3, {})
    assert "CPython 3." in trace.stderr and "Ruby 3." in trace.stderr


def test_a_module_as_the_program(python, tmp_path):
    assert launched(tmp_path, "--", python.path, "-m", "colorsys").calls("colorsys.py") == \
        {"<module>": 1}


@pytest.mark.timing
def test_calls_end_at_an_exec(tmp_path):
    trace = launched(tmp_path, "--", SYSTEM_PYTHON, "-c",
                     "import os; os.execv('/bin/sleep', ['sleep', '1'])")
    (length,) = trace.rows("about", "key = 'duration_ns'")
    assert trace.function("posix.execv")["total_ns"] < length["value"] - 990 * MS


@pytest.mark.matrix
def test_a_child_whose_first_events_come_in_parallel(tmp_path):
    trace = launched(tmp_path, "--imports", "--", CACHE / "python-3.14t/bin/python", "-c", """
import os, threading
def load(name):
    barrier.wait()
    __import__(name)
for _ in range(60):
    if not os.fork():
        barrier = threading.Barrier(4)
        threads = [threading.Thread(target=load, args=[name])
                   for name in ("colorsys", "netrc", "sched", "graphlib")]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        os._exit(0)
    assert os.wait()[1] == 0""")
    assert len(trace.rows("imports", "module = 'colorsys'")) == 60


@pytest.mark.matrix
def test_lazy_imports(tmp_path):
    trace = launched(tmp_path, "--imports", "--", CACHE / "python-3.15/bin/python", "-c",
                     "lazy from json import tool; import json; json.tool")
    assert trace.rows("imports", "module = 'json.tool'")


def test_a_nameless_function_that_collects_is_not_taken_for_its_caller(tmp_path):
    program = script(tmp_path, "collects.py", "import gc\ndef inner(): gc.collect()\ninner()")
    trace = launched(tmp_path, "--gc", "--", SYSTEM_PYTHON, program)
    with closing(sqlite3.connect(trace.path)) as recording, recording:
        recording.execute("UPDATE _frames SET name = '[unknown]', file = NULL, path = NULL, "
                          "line = 0 WHERE name = 'inner'")
    assert re.search(r"[mu]s  \[unknown\]$", report(trace.path), re.MULTILINE)


def test_a_ractor_that_collects_as_it_starts(ruby, tmp_path):
    trace = launched(tmp_path, "--gc", "--", *ruby.command, "-e",
                     "GC.stress = true; Ractor.new { 1 }; sleep 0.05 while Ractor.count > 1")
    assert trace.loss("since they made a Ractor") == (ruby.series < (3, 3))


def test_the_shim_is_inert_elsewhere_and_leaves_rubys_options(tmp_path):
    trace = launched(tmp_path, "--", "sh", "-c", "grep -c memfd /proc/$$/maps; ls /proc/$$/task")
    assert re.fullmatch(r"0\n\d+\n", trace.stdout) and "Nothing was traced" in trace.stderr
    for options, shown in [({}, "nil"), ({"RUBYOPT": "-W0"}, '"-W0"')]:
        assert launched(tmp_path, "--", "ruby", "-e", "p ENV['RUBYOPT']",
                        env=environment(**options)).stdout == f"{shown}\n"


@pytest.mark.timing
def test_what_escapes_is_counted(tmp_path):
    nap = [SYSTEM_PYTHON, "-c", "import time; time.sleep(1.2); abs(1)"]
    assert launched(tmp_path, "--", "env", "-i", *nap).loss("without LD_PRELOAD") == 1
    joined = launched(tmp_path, "--inject", "--", "env", "-i", *nap)
    assert (joined.loss("found once they had started"), joined.calls()["abs"]) == (1, 1)
    assert launched(tmp_path, "--", "ruby", "--disable-rubyopt", "-e", "1").loss("RUBYOPT") == 1
    for limit in "--fsize=4096", "--as=400000000":
        assert launched(tmp_path, "--", "prlimit", limit, SYSTEM_PYTHON, "-c",
                        "bytearray(250 << 20)").loss("shared memory") == 1


@pytest.mark.parametrize("variables, lost", [("{}", 1), ("os.environ", 0)])
@pytest.mark.timing
def test_an_interpreter_that_executes_itself(tmp_path, variables, lost):
    """Once at its start, when transect may not have looked yet, and once when it surely has."""
    nap = "import time; time.sleep(1.2)"
    for pause in 0, 0.8:
        code = (f"import os, sys, time; time.sleep({pause}); "
                f"os.execve(sys.executable, ['python3', '-c', {nap!r}], {variables})")
        trace = launched(tmp_path, "--", SYSTEM_PYTHON, "-c", code)
        assert trace.loss("without LD_PRELOAD") == lost


@pytest.mark.matrix
def test_an_unknown_version_runs_untouched(tmp_path):
    trace = launched(tmp_path, "--", CACHE / "python-3.8/bin/python", "-c", "print(7)")
    assert (trace.stdout, trace.loss("does not know")) == ("7\n", 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_overwrites_its_counts(tmp_path, seed):
    trace = launched(tmp_path, *EVERYTHING, "--imports", "--flow", "-o", tmp_path / "all.txt", "-o",
                     tmp_path / "all.html", "-o", tmp_path / "all.trace.json", "--only", "f", "--",
                     SYSTEM_PYTHON, "-c", f"""
import ctypes, mmap, os, random
def f(depth): return depth and f(depth - 1)
f(50), random.seed({seed})
span = next(line for line in open("/proc/self/maps") if "memfd:transect" in line).split()[0]
start, end = (int(part, 16) for part in span.split("-"))
used = ctypes.create_string_buffer((end - start) // 4096)
ctypes.CDLL(None).mincore(ctypes.c_long(start), ctypes.c_long(end - start), used)
words = b"".join(random.choice([0, 1, 2, 7, 60, 2 ** 32 - 1, random.getrandbits(32)])
                 .to_bytes(4, "little") for _ in range(2048))
pages = [(start + 4096 * page, words[random.randrange(1024) * 4:][:4096])
         for page, state in enumerate(used.raw) if state & 1]
for address, garbage in reversed(pages):
    ctypes.memmove(address + 4, garbage, 4092)
os._exit(0)""", status=None)
    assert trace.loss("overwritten") and "Traceback" not in trace.stderr
    assert report(trace.path).startswith("Tracing ")


def test_without_privilege(open_folder):
    (open_folder / "own").mkdir(mode=0o777)
    (open_folder / "own").chmod(0o777)
    result = checked("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                     open_folder / "transect", "trace", "--", SYSTEM_PYTHON, "-c", "abs(1); abs(2)",
                     env=environment(HOME="/nonexistent", TMPDIR=str(open_folder / "own")))
    assert re.search(r"^ +2 .* abs$", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("options, names", [
    (["--only", "fib"], {"fib"}),
    (["--only", "__init__", "--only", "c*r", "--skip", "threading.py"],
     {"Widget.__init__", "counter", "catcher"}),
    (["--only", "leaf"], {"leaf", "abs"}),
    (["--only", "leaf", "--skip", "abs"], {"leaf"}),
    (["--only", "tests/programs/", "--skip", "[!f]*"], set()),
    (["--only", "programs", "--only", "elsewhere/"], set()),
])
def test_only_and_skip(tmp_path, options, names):
    trace = launched(tmp_path, *options, "--skip", "<frozen*", "--skip", "/usr/lib/", "--", *EXACT)
    assert set(trace.calls()) == names


def test_only_on_each_python(python, tmp_path):
    trace = launched(tmp_path, *EVERYTHING, "--only", "work", "--only", "leaf", "--only", "Slim",
                     "--skip", "abs", "--", python.path, PROGRAMS / "exact.py")
    assert {row["caller"]: row["calls"] for row in trace.rows("callers", "function = 'leaf'")} == \
        {None: 1000, "work": 100, "sorted": 20}
    assert trace.hits("exact.py")[marked_line(EXACT[1], "leaf")] == 1120
    assert marked_line(EXACT[1], "caught") not in trace.hits("exact.py")
    assert trace.objects()["Slim"] == (30, 30) and "Widget" not in trace.objects()


def test_only_on_ruby(tmp_path):
    arguments = ["--only", "Object#leaf", "--only", "catcher", "--", "ruby", PROGRAMS / "exact.rb"]
    trace = launched(tmp_path, "--no-c-methods", *arguments)
    assert trace.calls() == {"Object#leaf": 1158, "Object#catcher": 40}
    assert "--c-methods counts them" in trace.stderr
    for options in [], ["--c-methods"]:
        trace = launched(tmp_path, *options, *arguments)
        assert trace.calls() == {"Object#leaf": 1158, "Integer#to_s": 1158, "Object#catcher": 40,
                                 "Module#===": 40}
        assert "Restart" not in trace.stderr and "not counted" not in trace.stderr


NAPS = """
import time
def nap(seconds):
    time.sleep(seconds)  # naps
def outer():
    nap(0.1)
    nap(0)
outer()
"""


@pytest.mark.timing
def test_times_and_slow_calls(tmp_path):
    program = script(tmp_path, "naps.py", NAPS)
    trace = launched(tmp_path, "--slower-than", "90ms", "--lines", "--", SYSTEM_PYTHON, program)
    outer, nap, sleep = map(trace.function, ["outer", "nap", "time.sleep"])
    assert sleep["self_ns"] >= 99.9 * MS and nap["total_ns"] == nap["self_ns"] + sleep["total_ns"]
    assert outer["total_ns"] == outer["self_ns"] + nap["total_ns"]
    (line,) = trace.rows("lines", f"line = {marked_line(program, 'naps')}")
    assert sleep["total_ns"] <= line["total_ns"] <= nap["total_ns"]
    assert [row["function"] for row in trace.rows("slices")] == \
        ["<module>", "outer", "nap", "time.sleep"]
    assert re.search(r" time.sleep\n {8}time.sleep\n {8}nap \(.*naps.py:3\)\n {8}outer ",
                     report(trace.path))


@pytest.mark.timing
def test_a_call_that_never_returns_has_its_time(tmp_path):
    trace = launched(tmp_path, 1, "--", "timeout", 1.5, SYSTEM_PYTHON, "-c",
                     "import time; time.sleep(9)", status=124)
    sleep = trace.function("time.sleep")
    assert sleep["calls"] == 1 and 0 < sleep["self_ns"] == sleep["total_ns"] < 1400 * MS


@pytest.mark.timing
def test_a_fibers_time_leaves_out_the_others(tmp_path):
    trace = launched(tmp_path, "--", "ruby", "-e", """def inner = Fiber.yield
        fiber = Fiber.new { inner }; fiber.resume; sleep 0.3; fiber.resume""")
    assert trace.function("Object#inner")["total_ns"] < trace.function("Kernel#sleep")["total_ns"]
    (whole,) = trace.rows("slices", "function = 'Object#inner'")
    assert whole["duration_ns"] >= 299 * MS


def test_greenlets_and_coroutines(tmp_path):
    trace = launched(tmp_path, "--", SYSTEM_PYTHON, script(tmp_path, "switch.py", """
import asyncio, greenlet
def leaf(): pass
def side():
    while True:
        leaf()
        main.switch()
def driver():
    for _ in range(5):
        other.switch()
        leaf(), leaf()
async def task():
    await asyncio.sleep(0)
    leaf()
main, other = greenlet.getcurrent(), greenlet.greenlet(side)
driver()
asyncio.run(task())
"""))
    assert {row["caller"]: row["calls"] for row in trace.rows("callers", "function = 'leaf'")} == \
        {"side": 5, "driver": 10, "task": 1}
    assert trace.calls()["task"] == 2
    assert [row["calls"] for row in trace.rows("latencies", "function = 'driver'")] == [1]


def test_code_that_is_made_and_dropped_keeps_its_own_name(tmp_path):
    python = "for n in range(300): scope = {}; exec(f'def f{n}(): pass', scope); scope[f'f{n}']()"
    ruby = "300.times { |n| Class.new { class_eval(%(def f#{n} = 1)) }.new.send(%(f#{n})); " \
           "GC.start(full_mark: n % 30 == 0) }"
    for command in [SYSTEM_PYTHON, "-c", python], ["ruby", "--disable-gems", "-e", ruby]:
        calls = launched(tmp_path, "--", *command).calls()
        assert [calls[f"f{number}"] for number in range(300)] == [1] * 300


def test_many_threads_and_too_many_stacks(tmp_path):
    result = checked(TRANSECT, "trace", "--format", "json", "--only", "wide.py", "--",
                     SYSTEM_PYTHON,
                     script(tmp_path, "wide.py", """
import threading
def left(depth):
    depth and (left(depth - 1), right(depth - 1))
def right(depth):
    depth and (left(depth - 1), right(depth - 1))
for _ in range(5000):
    thread = threading.Thread(target=left, args=[0])
    thread.start()
    thread.join()
left(20)
"""))
    calls = {row["function"]: row["calls"] for row in json.loads(result.stdout)}
    assert (calls["left"], calls["right"]) == (2 ** 20 + 5000, 2 ** 20 - 1)
    assert "under their caller alone" in result.stderr and "no room" not in result.stderr


def test_a_slot_that_is_taken_is_left_alone(python, tmp_path):
    script(tmp_path, "sitecustomize.py", """
import sys, tracemalloc
seen = []
def spy(frame, event, argument):
    seen.append(frame.f_code.co_name)
sys.setprofile(spy), sys.settrace(spy), tracemalloc.start()
if hasattr(sys, "monitoring"):
    [sys.monitoring.use_tool_id(tool, "the program's") for tool in range(6)]
""")
    trace = launched(tmp_path, *EVERYTHING, "--", python.path, "-c",
                     "import sitecustomize as s\ndef f(): pass\nf()\nprint(s.seen.count('f'))",
                     env=environment(PYTHONPATH=str(tmp_path)))
    assert trace.stdout == "3\n" and "f" not in trace.calls()
    assert [trace.loss(word) for word in ("setprofile", "settrace", "sys.monitoring")] == \
        ([1, 1, 0] if python.minor < 12 else [0, 0, 1])
    assert trace.loss("hook for objects") == (python.minor >= 13)


def test_a_slot_that_the_program_takes_is_reported_and_had_again(python, tmp_path):
    trace = launched(tmp_path, "--calls", "--gc", "--", python.path, "-c", """
import cProfile, gc
def f(): pass
profiler = cProfile.Profile()
profiler.runcall(f)
for _ in range(3): pass
f(), f()
gc.callbacks.clear()
print([entry.callcount for entry in profiler.getstats() if entry.code is f.__code__])""")
    assert trace.stdout == "[1]\n" and trace.loss("gc.callbacks") == 1
    assert (trace.calls()["f"], trace.loss("setprofile")) == \
        ((2, 1) if python.minor < 12 else (3, 0))


def test_threads_of_c(python, tmp_path):
    trace = launched(tmp_path, "--calls", "--lines", "--", python.path, "-c", """
import ctypes, threading
def visitor(_): return 0
libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
callback = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(visitor)
libc.pthread_create(ctypes.byref(thread), None, callback, None)
libc.pthread_join(thread, None)
""")
    assert trace.calls()["visitor"] == trace.hits("<string>")[3] - 1 == 1


def test_objects_of_odd_classes(python, tmp_path):
    trace = launched(tmp_path, "--objects", "--", python.path, script(tmp_path, "odd.py", """
import collections, copy, enum
class Meta(type):
    def __init__(cls, *rest): pass
class Made(metaclass=Meta): pass
class Other: pass
class Colour(enum.Enum):
    RED, BLUE = 1, 2
class Problem(Exception): pass
class Link:
    def __init__(self, rest): self.rest = rest
class Phoenix:
    def __del__(self): risen.append(self)
risen = []
Phoenix()
Pair = collections.namedtuple("Pair", "x y")
Made(), Problem(), Pair(1, 2), copy.copy(Pair(1, 2))
changed = Made()
changed.__class__ = Other
chain = None
for _ in range(100000):
    chain = Link(chain)
del changed, chain
for number in range(50):
    type(f"Brief{number}", (), {})()
    __import__("gc").collect(0)
"""))
    objects = trace.objects()
    assert [objects[name] for name in ("Made", "Colour", "Problem", "Pair", "Link")] == \
        [(2, 2), (2, 0), (1, 1), (3, 3), (100000, 100000)]
    assert objects["Phoenix"] == (1, 0)
    assert [objects[f"Brief{number}"] for number in range(50)] == [(1, 1)] * 50


def test_ruby_objects_through_compaction_and_ractors(ruby, tmp_path):
    trace = launched(tmp_path, "--objects", "--gc", "--calls", "--", *ruby.command, "-e", """
        class Widget; end
        puts GC.count
        Thread.new do
          kept = Array.new(20000) { Widget.new }.each_slice(10).map(&:first)
          2.times { GC.compact }
          kept.clear
        end.join
        GC.start
        200000.times { "x" * 50 }
        GC.disable
        puts GC.count
        Ractor.new { 1000.times { Object.new } }.then { _1.respond_to?(:take) && _1.take }
        """)
    assert trace.objects()["Widget"] == (20000, 20000)
    before, after = map(int, trace.stdout.split())
    assert len(trace.rows("gcs", "cause LIKE '%(-e:%' AND cause NOT LIKE '%(-e:13)%'")) == \
        after - before
    assert trace.loss("first Ractor") == 1


def tree(trace):
    return [(row["depth"], row["module"], row["failed"]) for row in trace.rows("imports")]


def test_python_imports(python, tmp_path):
    script(tmp_path, "outer.py", "import inner, importlib\nimportlib.import_module('inner')\n"
                                 "try: import absent\nexcept ImportError: pass")
    script(tmp_path, "inner.py", "import time; time.sleep(0.05)")
    script(tmp_path, "last.py", "import os; os._exit(0)")
    trace = launched(tmp_path, "--imports", "--", python.path,
                     script(tmp_path, "main.py", "import importlib, outer, last"))
    assert tree(trace)[-4:] == [(0, "outer", 0), (1, "inner", 0), (1, "absent", 1), (0, "last", 0)]
    outer, inner, absent, _ = trace.rows("imports")[-4:]
    assert inner["self_ns"] >= 49.9 * MS
    assert outer["self_ns"] == outer["total_ns"] - inner["total_ns"] - absent["total_ns"]


def test_ruby_requires(ruby, tmp_path):
    script(tmp_path, "outer.rb", """require_relative 'inner'; require 'inner'
        autoload :Lazy, 'lazy'; begin; require 'absent'; rescue LoadError; end; Lazy""")
    script(tmp_path, "inner.rb", "sleep 0.05")
    script(tmp_path, "lazy.rb", "Lazy = 1")
    trace = launched(tmp_path, "--imports", "--", *ruby.command, "-I", tmp_path, "-e",
                     "require 'outer'")
    assert tree(trace) == [(0, "outer", 0), (1, "inner", 0), (1, "lazy", 0)]
    assert trace.rows("imports")[1]["self_ns"] >= 49.9 * MS


def test_flow(tmp_path):
    text = checked(TRANSECT, "trace", "--flow", "-o", tmp_path / "flow.txt", "--format", "text",
                   "--",
                   SYSTEM_PYTHON, script(tmp_path, "naps.py", NAPS), cwd=tmp_path).stdout
    calls = [re.sub(r"  \S+ .?s$", "", line[21:]) for line in text.splitlines()[3:]]
    assert calls[:6] == ["-> <module> (naps.py:1)", "  -> outer (naps.py:5)",
                         "    -> nap (naps.py:3)",
                         "      -> time.sleep", "      <- time.sleep", "    <- nap (naps.py:3)"]
    assert (tmp_path / "flow.txt").read_text() == text


def test_a_flow_that_nobody_reads_never_blocks_the_target(tmp_path):
    program = f"def f(): pass\nfor _ in range(500000): f()\nopen('{tmp_path}/done', 'w')"
    with started(TRANSECT, "trace", "--flow", "--only", "f", "--", SYSTEM_PYTHON, "-c", program,
                 stderr=subprocess.PIPE) as tracer:
        wait_for((tmp_path / "done").exists)
        stdout, stderr = tracer.communicate(timeout=TIMEOUT)
    lost = int(re.search(r"(\d+) entries and returns missing", stderr)[1])
    assert lost and stdout.count("> f (") + stdout.count("- f (") + lost == 1000000


def test_only_the_longest_calls_are_kept_singly(tmp_path):
    trace = launched(tmp_path, "--", SYSTEM_PYTHON, "-c",
                     "import time\ndef f(): pass\nfor _ in range(600000): f()\ntime.sleep(0.05)")
    (bar,) = trace.rows("about", "key = 'min_slice_ns'")
    slices = trace.rows("slices")
    assert trace.calls()["f"] == 600000 and len(slices) <= 100000
    assert 0 < bar["value"] <= min(row["duration_ns"] for row in slices)
    assert "time.sleep" in {row["function"] for row in slices}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    checked(TRANSECT, "trace", *EVERYTHING, "--imports", "--slower-than", "1us",
            *[f"--output={folder}/all.{ending}" for ending in ENDINGS], "--", *EXACT, cwd=PROGRAMS)
    return folder


@pytest.mark.parametrize("ending", ["txt", "folded", "html", "trace.json", "csv", "json"])
def test_a_recording_renders_as_its_capture_did(outputs, tmp_path, ending):
    report(outputs / "all.transect", "-o", tmp_path / f"again.{ending}")
    assert (tmp_path / f"again.{ending}").read_text() == (outputs / f"all.{ending}").read_text()


def test_outputs_agree(outputs):
    trace = Trace(outputs / "all.transect", "")
    calls = trace.rows("calls")
    columns = {"calls": "function file line calls total_ns self_ns",
               "lines": "file line hits total_ns",
               "gcs": "pid tid start_ns pause_ns generation collected cause",
               "objects": "class created freed", "imports": "module start_ns total_ns self_ns"}
    for view, names in columns.items():
        assert " ".join(trace.rows(view)[0]).startswith(names)
        assert table(trace.path, name=view) == trace.rows(view)
    assert len(list(csv.DictReader((outputs / "all.csv").open()))) == len(calls)
    assert sum(folded_counts((outputs / "all.folded").read_text()).values()) == \
        sum(row["self_ns"] for row in calls)
    text = (outputs / "all.txt").read_text()
    assert re.search(r"^ *1973 .* fib \(exact.py:\d+\)$", text, re.MULTILINE)
    assert re.search(r"^ *1120 .* exact.py:\d+ +return abs\(number\)", text, re.MULTILINE)
    assert re.search(r"^ *1000 +750 +250  Widget$", text, re.MULTILINE) and "P99" in text
    longest = max(calls, key=lambda row: row["total_ns"])["function"]
    assert longest in report(trace.path, "--sort", "total").splitlines()[4]
    assert [row["cause"] for row in table(trace.path, "--focus", "^collect ", name="gcs")] == \
        [row["cause"] for row in trace.rows("gcs", "cause LIKE '%;collect (%'")]


def test_chrome_slices_nest(outputs):
    events = [event for event in json.loads((outputs / "all.trace.json").read_text())["traceEvents"]
              if event["ph"] == "X"]
    assert {event["cat"] for event in events} == {"call", "gc", "import"}
    open_ends = {}
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        start, end = round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)
        ends = open_ends[event["tid"]] = \
            [at for at in open_ends.get(event["tid"], []) if at > start]
        assert not ends or end <= ends[-1]
        ends.append(end)


def test_page(outputs, show):
    def tab(name):
        page.driver.find_element("xpath", f"//*[@id='tabs']/button[.='{name}']").click()
        return page.rows("#sheet tbody tr")

    page = show(outputs / "all.html", "#search=^fib")
    assert [(row[0], row[-1]) for row in tab("Calls")] == [("1,973", "fib (exact.py:22)")]
    assert [(row[0], row[-1]) for row in page.rows("#sheet-details table:last-child tr")] == \
        [("1,972", "fib (exact.py:22)"), ("1", "work (exact.py:86)")]
    page.find("#reset").click()
    assert tab("Objects")[0] == ["1,000", "750", "250", "Widget"]
    page.find("#sheet th:last-child button").click()
    names = [row[-1].lower() for row in page.rows("#sheet tbody tr")]
    assert names == sorted(names)
    assert tab("GC pauses")[-1][0] == "all" and tab("Imports")[0][-1] == "threading"
    assert tab("GC causes") and "<module> (exact.py:" in page.text("#sheet-details")
    assert tab("Lines") and tab("Slow calls")
    page.find("#tabs button:last-child").click()
    assert "fib" in page.functions() and not page.find("#sheet").is_displayed()


@pytest.mark.parametrize("arguments, words", [
    ([], "needs a target"),
    (["--probes", "-p", "1"], "Add --inject"),
    (["--gc", "--only", "x", "--", "true"], "are for --calls"),
    (["--no-c-methods", "--", "true"], "are for --only"),
    (["--only", "x", "--c-methods", "--no-c-methods", "--", "true"], "contradicts"),
    (["--only", "", "--", "true"], "not ''"),
    (["--only", "x" * 5000, "--", "true"], "fewer patterns"),
    (["--slower-than", "5", "--", "true"], "with its unit"),
])
def test_wrong_command_lines(arguments, words):
    result = run(TRANSECT, "trace", *arguments)
    assert result.returncode == 2 and words in result.stderr
