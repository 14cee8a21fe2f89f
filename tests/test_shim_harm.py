"""The shim never spins, stalls or breaks a sandbox, and gives back the memory that it takes."""
import re
import signal
import subprocess
from pathlib import Path

import pytest
import tracing
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TIMEOUT, TRANSECT, report, running, sampling,
                     started, status, wait_for)
from residents import OWN_PIDS

SANDBOX = [SYSTEM_PYTHON, PROGRAMS / "late_sandbox.py"]
# All that may stay: the library's code, and its variables (SHIM_STATIC_BYTES).
CODE_KIB, VARIABLES_KIB = 256, 512


def test_real_time_threads_do_not_spin(tmp_path, compiled):
    result = tracing.launched(tmp_path, "--sample-bytes", "1K", "--buffer-size", "65536", "--",
                              compiled("realtime.c", "-O2", "-pthread"), tool="alloc")
    if "no real-time" in result.stdout:
        pytest.skip("this cgroup has no time for real-time threads")
    assert result.stdout == "done\n"


WORKERS = {"python": [SYSTEM_PYTHON, "-c", """
import sys
def work(): return [bytes(1000) for _ in range(3000)]
for _ in range(9): work()
print("ready", flush=True)
for _ in sys.stdin:
    for _ in range(9): work()
    print("done", flush=True)
"""], "ruby": ["ruby", "--disable-gems", "-e", """
def work = 3000.times { ("x" * 1000).clear }
Ractor.new { sleep } if ARGV[0]
90.times { work }
$stdout.sync = true
puts :ready
# With no free slot, the few objects that the shim makes would take a new page of Ruby's heap.
while $stdin.gets do 9.times { work }; GC.start; puts :done end
"""]}


def work(target):
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "done\n"


def mapped_kib(target):
    """Of its address space and data, less the C heap, which comes and goes."""
    heap = re.search(r"^(\w+)-(\w+) .*\[heap\]", Path(f"/proc/{target.pid}/maps").read_text(), re.M)
    heap_kib = (int(heap[2], 16) - int(heap[1], 16)) // 1024
    return [int(status(target.pid, field)) - heap_kib for field in ("VmSize", "VmData")]


def visit(folder, target, tool, options, ending):
    with sampling("--inject", *options, "-p", target.pid, "-o", folder / "a.transect",
                  command=tool) as process:
        work(target)
        process.send_signal(ending)
        process.wait(TIMEOUT)
    work(target)


@pytest.mark.parametrize("language,tool,options", [
    ("python", "alloc", ["--sample-bytes", "1K"]), ("python", "trace", ["--calls", "--objects"]),
    ("python", "trace", ["--imports"]), ("ruby", "trace", ["--imports"]),
    ("ruby", "trace", ["--only", "nothing.rb"])])
def test_memory_is_given_back(tmp_path, language, tool, options):
    with running(*WORKERS[language]) as target:
        work(target)
        before, growths = mapped_kib(target), []
        for ending in signal.SIGINT, signal.SIGKILL, signal.SIGINT:
            visit(tmp_path, target, tool, options, ending)
            growths.append([now - then for now, then in zip(mapped_kib(target), before)])
        address_kib, data_kib = growths[0]
        assert address_kib <= CODE_KIB + VARIABLES_KIB and data_kib <= VARIABLES_KIB
        assert growths == [growths[0]] * 3


def test_a_segment_that_must_stay_is_used_again(tmp_path):
    with running(*WORKERS["ruby"], "ractor", stderr=subprocess.DEVNULL) as target:
        for _ in range(3):
            visit(tmp_path, target, "trace", [], signal.SIGINT)
        assert Path(f"/proc/{target.pid}/maps").read_text().count("/memfd:transect ") <= 1


@pytest.mark.parametrize("tool", ["alloc", "trace"])
def test_a_launched_program_keeps_the_data_that_its_limit_allows(tmp_path, tool):
    code = ("class Item: __slots__ = ()\n"
            "kept = [Item() for _ in range(300_000)]; more = bytearray(8 << 20); print('fits')")
    result = tracing.launched(tmp_path, *["--objects"] * (tool == "trace"), "--", "prlimit",
                              f"--data={28 << 20}", SYSTEM_PYTHON, "-c", code, tool=tool)
    assert result.stdout == "fits\n"
    if tool == "trace":
        assert result.objects()["Item"][0] == 300_000 and result.loss("too many were alive")
    else:
        assert result.blocks("<module>", bucket=8 << 20)[0] == 1


@pytest.mark.no_root
@pytest.mark.parametrize("option", ["--calls", "--imports"])
def test_tracing_makes_way_when_a_program_lowers_its_limit(tmp_path, option):
    code = ("import resource\nresource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))\n"
            "for _ in range(2): pass\nbytearray(100 << 20)")
    assert tracing.launched(tmp_path, option, "--", SYSTEM_PYTHON, "-c", code).loss("lowered") == 1


TIMED_CHILDREN = """
import os, sys, time
print("ready", flush=True)
sys.stdin.readline()
start = time.monotonic()
for _ in range(10):
    if not os.fork():
        bytes(64 << 20)
        os._exit(0)
    os.wait()
print(time.monotonic() - start, flush=True)
sys.stdin.readline()
"""


@pytest.mark.parametrize("wrapper", [[], OWN_PIDS], ids=["seen-in-proc", "by-heartbeat"])
def test_new_processes_do_not_wait_for_a_stopped_transect(tmp_path, wrapper):
    path = tmp_path / "stopped.transect"
    with running(TRANSECT, "alloc", "-o", path, "--", *wrapper, SYSTEM_PYTHON, "-c",
                 TIMED_CHILDREN, stderr=subprocess.PIPE) as tool:
        tool.send_signal(signal.SIGSTOP)
        wait_for(lambda: status(tool.pid, "State") == "T")
        print(file=tool.stdin, flush=True)
        seconds = float(tool.stdout.readline())
        tool.send_signal(signal.SIGCONT)
        tool.communicate("\n", TIMEOUT)
    assert seconds < 2
    assert tracing.Trace(path, "").loss("samples lost before") >= 10


CROWDS = """
import os, sys
def first(): bytes(64 << 20)
for _ in range(int(sys.argv[1])):
    for _ in range(40): os.fork() or first() or os._exit(0)
    for _ in range(40): os.wait()
"""


@pytest.mark.timing
def test_a_crowd_of_new_processes_waits_for_a_busy_transect(tmp_path):
    result = tracing.launched(tmp_path, "--", SYSTEM_PYTHON, "-c", CROWDS, 1, tool="alloc")
    assert result.blocks("first", bucket=64 << 20)[0] == 40 and not result.loss("lost")


def test_a_forked_child_has_its_interpreter_from_the_start(tmp_path):
    """transect hears of a few of these in the middle of their fork()."""
    result = tracing.launched(tmp_path, "--", SYSTEM_PYTHON, "-c", CROWDS, 10, tool="alloc")
    assert "not known yet" not in result.stderr
    assert result.blocks("first", bucket=64 << 20)[0] + result.loss("lost") >= 400


@pytest.mark.parametrize("tool", ["trace", "alloc"])
@pytest.mark.parametrize("how,action", [
    ("launched", "thread"), ("launched", "fork"), ("launched", "exec"), ("injected", "thread"),
    ("injected", "fork")])
def test_a_filter_that_comes_later_kills_nothing(tmp_path, tool, how, action):
    if how == "launched":
        result = tracing.launched(tmp_path, "--", *SANDBOX, action, tool=tool, input="\n")
    else:
        result = tracing.attached(tmp_path, ["--inject", "--children"], [*SANDBOX, action],
                                  tool=tool)
    assert result.stdout.endswith("unharmed\n") and result.status == 0
    if action == "fork":
        assert result.loss("new seccomp filter") == 1
    elif action == "thread":
        assert (result.calls()["work"] if tool == "trace" else result.blocks("work")[0]) == 1
    elif tool == "alloc":
        assert result.loss("could not reach transect") == 1


def test_a_greeting_does_not_count_for_the_next_program(tmp_path):
    """transect is stopped from before the sandbox starts until it has executed a program."""
    path = tmp_path / "a.transect"
    with started(TRANSECT, "alloc", "-o", path, "--", "sh", "-c", 'echo; read _; exec "$@"', "sh",
                 *SANDBOX, "exec") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        try:
            print("\n", file=process.stdin, flush=True)
            assert [process.stdout.readline() for _ in range(2)] == ["ready\n", "unharmed\n"]
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.wait(TIMEOUT) == 0
    assert tracing.Trace(path, "", "", 0).loss("could not reach transect") == 1


@pytest.mark.no_root
def test_sampling_without_bpf_survives_a_filter(tmp_path):
    result = tracing.launched(tmp_path, "--backend", "host", "--", *SANDBOX, "thread", tool="alloc",
                              input="\n")
    assert result.stdout.endswith("unharmed\n") and result.blocks("work")[0] == 1


def test_threads_have_their_names(tmp_path):
    program = """def work = 1
        early = Thread.new { Thread.stop; work }.tap { |thread| thread.name = "early" }
        puts :ready; $stdout.flush; gets
        early.run.join
        Thread.new { work }.join"""
    script = tracing.script(tmp_path, "named.rb", program)
    trace = tracing.attached(tmp_path, ["--inject"], ["ruby", script])
    names = {line.split(";")[0] for line in report(trace.path, "-f").splitlines()}
    assert names == {"ruby", "early", "named.rb:5"}


@pytest.mark.no_root
def test_the_limit_on_threads_is_named(tmp_path):
    code = """
import _thread
def work(started):
    started.release()
    forever.acquire()
forever, started = _thread.allocate_lock(), _thread.allocate_lock()
forever.acquire(), started.acquire(), _thread.stack_size(65536)
for _ in range(4100):
    _thread.start_new_thread(work, (started,))
    started.acquire()
__import__("os")._exit(0)
"""
    trace = tracing.launched(tmp_path, "--", SYSTEM_PYTHON, "-c", code)
    assert trace.calls()["work"] == 4095 and trace.loss("more than 4,096 at once") == 1
    assert "--only" not in trace.stderr


FORKING_WORKER = """
import os, sys, threading
def work(): return [bytes(1000) for _ in range(3000)]
print("ready", flush=True)
for _ in sys.stdin:
    work()
    thread = threading.Thread(target=work)
    thread.start(), thread.join()
    os.fork() or work() and os._exit(0)
    os.wait()
    print("done", flush=True)
"""


def system_calls(folder, target, middle=lambda: None):
    log = folder / "strace.log"
    with started("strace", "-f", "-o", log, "-p", target.pid, stderr=subprocess.PIPE) as strace:
        assert "attached" in strace.stderr.readline()
        work(target)
        middle()
        work(target)
        strace.terminate()
        strace.wait(TIMEOUT)
    return set(re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.M))


@pytest.mark.parametrize("tool", ["trace", "alloc"])
def test_the_list_of_system_calls_is_complete(tmp_path, tool):
    listed = set(re.findall(r"NEEDED_CALL\((\w+),", (ROOT / "src/abi/shim_needs.h").read_text()))
    with running(SYSTEM_PYTHON, "-c", FORKING_WORKER) as target:
        own = system_calls(tmp_path, target)
        with sampling("--inject", "--children", "-p", target.pid, "-o", tmp_path / "a.transect",
                      command=tool) as process:
            added = system_calls(tmp_path, target, lambda: tracing.stop(process, None)) - own
    assert {"socket", "memfd_create"} <= added <= listed
