"""profile -e, whose counts are exact; and --exe."""
import shutil
import signal
import time

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, await_cpu, checked, finish, marked_line, profile,
                     profile_on_cue, query, running, sampling, transect)

CALLS = 2 * 2000
WEIGHT = CALLS // 2 * (3 + 1000)


@pytest.fixture
def program(compiled):
    return compiled("known_work.c", "-O2")


def skipped(result):
    """The kernel may skip an event while its CPU still handles the last. That is counted."""
    lines = [line for line in result.stderr.splitlines() if "the kernel skipped" in line]
    return int(lines[0].split()[0]) if lines else 0


@pytest.mark.parametrize("event,frame", [
    ("syscall:getppid", "getppid"), ("tracepoint:syscalls:sys_enter_getppid", "getppid"),
    ("tracepoint:raw_syscalls:sys_exit", "getppid"), ("uprobe:known_work:probed", "probed"),
    ("uprobe:c:getppid", "getppid"), ("usdt:shop:order", "probed")])
def test_counts_are_exact(tmp_path, program, event, frame):
    result = profile(tmp_path, "-e", event, "--", program, "calls")
    missed = result.under("[Missed User Stack]") + result.under("[truncated]") + skipped(result)
    assert CALLS - missed <= result.under("call_many", frame) <= CALLS
    assert missed < CALLS / 2
    if "sys_exit" not in event:
        assert CALLS - skipped(result) <= result.total <= CALLS


@pytest.mark.parametrize("event", ["uprobe:{}:probed", "usdt:{}:shop:order"])
def test_weights_and_their_histogram(tmp_path, program, event):
    path = tmp_path / "a.transect"
    result = profile(tmp_path, "-e", event.format(program), "--weight", "arg1", "-o", path, "--",
                     program, "calls")
    assert result.total == WEIGHT
    assert query(path, "SELECT * FROM weights") == [
        {"bucket": 2, "count": 2000, "sum": 6000}, {"bucket": 512, "count": 2000, "sum": 2000000}]


def test_which_python_line_makes_all_these_writes(tmp_path):
    source = PROGRAMS / "waits.py"
    result = profile_on_cue(tmp_path, [SYSTEM_PYTHON, source, "writes"], "-e", "syscall:write",
                            "--weight", "arg2", "-o", tmp_path / "a.txt")
    for marker, size in (("small", 3000 * 10), ("large", 200 * 5000)):
        place = f"waits.py:{marked_line(source, marker)})"
        assert result.count(lambda stack: place in ";".join(stack.frames)) == size
    text = (tmp_path / "a.txt").read_text()
    assert "         4096 -> 8191                 200        1000000 |** " in text


def test_page_faults_and_context_switches(tmp_path, program):
    assert profile(tmp_path, "-e", "page-faults", "--", program, "faults").under("main",
                                                                                 "touch") == 2000
    result = profile(tmp_path, "-e", "context-switches", "--", program, "faults")
    assert result.under("doze", "do_nanosleep") == 10


def test_every_nth_event_stands_for_n(tmp_path, program):
    result = profile(tmp_path, "-e", "syscall:getppid", "-c", 100, "--", program, "calls")
    assert CALLS - 400 <= result.total <= CALLS and result.total % 100 == 0


def test_hardware_counters_work_or_are_refused(program):
    result = transect("-e", "instructions", "-f", "--", program, "threads")
    assert ("compute" in result.stdout if result.returncode == 0
            else "no hardware counters" in result.stderr)


@pytest.mark.timing
def test_a_child_is_probed_and_the_gap_is_said(tmp_path, program):
    result = profile(tmp_path, "-e", "uprobe:known_work:probed", "--", program, "forks")
    assert result.total == CALLS / 2
    assert "1 processes whose first events may be missing" in result.stderr


def test_a_running_process_and_no_other(tmp_path):
    command = [SYSTEM_PYTHON, "-c", "import os; print('ready', flush=True); input(); os.getppid()"]
    path = tmp_path / "a.folded"
    with running(*command) as target, running(*command) as other, \
            sampling("-e", "uprobe:libc.so.6:getppid", "-p", target.pid, "-o", path) as tool:
        for process in (other, target):
            process.communicate("\n")
        result = finish(tool, path)
    assert result.total == result.under("<module>", "getppid") == 1


def test_exe_takes_what_runs_now_and_later(tmp_path, compiled):
    ours, other = (shutil.copy(compiled("shapes.c", "-O2"), tmp_path / name)
                   for name in ("ours", "other"))
    path = tmp_path / "a.folded"
    with running(ours, "plain") as first, running(other, "large"), \
            sampling("-F", 997, "--exe", ours, "-o", path) as tool:
        with running("sh", "-c", f"exec {ours} callback") as second:
            for process in (first, second):
                await_cpu(process.pid, 0.25)
                process.kill()
        result = finish(tool, path)
    assert {stack.comm for stack in result.stacks} == {"ours"}
    assert min(result.under("_start", "plain"), result.under("_start", "callback")) > 30


@pytest.mark.timing
def test_exe_waits_for_it_and_lets_go_at_another_exec(tmp_path, program):
    shell, path = shutil.copy("/bin/dash", tmp_path), tmp_path / "a.transect"
    with sampling("--exe", shell, "-o", path, command="timeline") as tool:
        checked(shell, "-c", f"{program} threads; sleep 0.3; echo")
        assert tool.wait() == 0
    threads = query(path, "SELECT * FROM threads ORDER BY start_ns")
    assert {thread["name"] for thread in threads} == {"dash"}
    assert threads[0]["sleeping_ns"] > 0.5e9 > 10 * max(thread["running_ns"] for thread in threads)


def test_exe_does_not_take_back_a_child_that_it_hears_of_late(tmp_path):
    """transect is stopped until the child has been forked, and has run another program."""
    shell, path = shutil.copy("/bin/dash", tmp_path), tmp_path / "a.transect"
    later = "import threading; print('ready', flush=True); input(); threading.Thread().start()"
    with sampling("--exe", shell, "-o", path, command="timeline") as tool:
        tool.send_signal(signal.SIGSTOP)
        with running(shell, "-c", '"$@"; sleep 0.1; echo', "", SYSTEM_PYTHON, "-c", later) as dash:
            tool.send_signal(signal.SIGCONT)
            time.sleep(0.3)
            dash.communicate("\n")
        assert tool.wait() == 0
    assert {thread["name"] for thread in query(path, "SELECT name FROM threads")} == {"dash"}


def test_each_process_is_probed_in_its_own_copy_of_a_library(tmp_path):
    shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", tmp_path)
    command = [SYSTEM_PYTHON, "-c", "import os; print('ready', flush=True); input(); os.getppid()"]
    path = tmp_path / "a.folded"
    with running(*command) as one, \
            running("env", f"LD_LIBRARY_PATH={tmp_path}", *command) as other, \
            sampling("-e", "uprobe:c:getppid", "-p", f"{one.pid},{other.pid}", "-o", path) as tool:
        for process in (one, other):
            process.communicate("\n")
        assert finish(tool, path).under("<module>", "getppid") == 2
