"""Waiting time, in profile, timeline and dump, on each interpreter."""
import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, dump, finish,
                     marked_line, marked_lines, profile, profile_on_cue, query, running, sampling)


@dataclass
class Program:
    command: list
    source: Path
    has_lock: bool = True

    def is_at(self, frames, marker):
        places = tuple(f"{self.source.name}:{line})" for line in marked_lines(self.source, marker))
        return any(frame.endswith(places) for frame in frames)


def in_python(python):
    source = PROGRAMS / "waits.py"
    return Program([python.path, source], source, "3.14t" not in str(python.path))


def in_ruby(ruby):
    return Program([*ruby.command, PROGRAMS / "waits.rb"], PROGRAMS / "waits.rb")


def halves(stack):
    """The frames of the thread that waited, and of the one that woke it."""
    at = next((index for index, frame in enumerate(stack.frames) if frame.startswith("[woken by")),
              len(stack.frames))
    return stack.frames[:at], stack.frames[at:]


def stolen_seconds():
    """What the machine's host has taken from all its CPUs."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def check_profile(tmp_path, program):
    stolen_before = stolen_seconds()
    result = profile(tmp_path, "--off-cpu", "--wakers", "--", *program.command, "known")
    stolen = stolen_seconds() - stolen_before
    truth = json.loads(result.stdout)

    def seconds(marker, test=lambda own, waker: True):
        return result.count(lambda stack: program.is_at(halves(stack)[0], marker)
                            and test(*halves(stack))) / 1e6

    for marker in ("sleeps", "locks"):
        assert seconds(marker) == pytest.approx(truth[marker], rel=0.05)
        assert seconds(marker, lambda own, waker: "[gil]" in own) < 0.05 * truth[marker]
    assert seconds("sleeps", lambda own, waker: waker[:1] == ["[woken by an interrupt]"]) > 0.28
    released = seconds("locks", lambda own, waker: program.is_at(waker, "releases"))
    assert released > 0.85 * truth["locks"]
    # A thread's CPU clock stops for what the machine's host takes, and no wait is seen for that.
    margin = max(0.05 * truth["contends"], 0.04)
    assert -margin - stolen <= seconds("contends") - truth["contends"] <= margin
    for_lock = seconds("contends", lambda own, waker: "[gil]" in own)
    assert for_lock > 0.15 if program.has_lock else for_lock == 0
    result.assert_mostly(lambda stack: stack.whole, 0.98)


def check_timeline(tmp_path, program, entries):
    path = tmp_path / "a.transect"
    output = checked(TRANSECT, "timeline", "-o", path, "--", *program.command, "known").stdout
    truth = json.loads(output)
    threads = query(path, "SELECT * FROM threads")
    for thread in threads:
        assert sum(thread[f"{state}_ns"]
                   for state in ("running", "runnable", "io", "gil", "sleeping")
                   ) == pytest.approx(thread["end_ns"] - thread["start_ns"], rel=0.01)
    assert [thread["entry"] for thread in threads if thread["entry"] in entries] == entries
    busy = sorted(threads, key=lambda thread: thread["running_ns"])[-2:]
    assert 0.95 < sum(thread["running_ns"] for thread in busy) / 1e9 / truth["used"] < 1.1
    assert (sum(thread["gil_ns"] for thread in busy) > 0.1e9) == program.has_lock
    (sums,) = query(path,
                    "SELECT sum(read_bytes) AS read, sum(write_bytes) AS written FROM intervals")
    assert sums == {"read": truth["rchar"], "written": truth["wchar"] + len(output)}


def labelled_dump(pid):
    threads = dump(pid)
    for thread in threads:
        thread["labels"] = [f"{frame['function']} ({frame['file']}:{frame['line']})"
                            for frame in thread["frames"]]
    return threads


def check_dump(program):
    with running(*program.command, "deadlock") as process:
        threads = labelled_dump(process.pid)
        assert {thread["tid"] for thread in threads} == {
            int(path.name) for path in Path(f"/proc/{process.pid}/task").iterdir()}
        assert sorted(marker for thread in threads for marker in ("reads", "deadlocks")
                      if program.is_at(thread["labels"], marker) and thread["state"] == "sleeping"
                      ) == ["deadlocks", "deadlocks", "reads"]
        assert not any(thread["holds_gil"] for thread in threads)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        time.sleep(0.35)
        # Threads are read one after another, and the lock can change hands meanwhile.
        for _ in range(30):
            threads = labelled_dump(process.pid)
            holders = [thread for thread in threads if thread["holds_gil"]]
            waiting = [thread for thread in threads if thread["state"] == "gil"]
            if len(holders) == len(waiting) == program.has_lock:
                break
        assert len(holders) == len(waiting) == program.has_lock
        assert all(program.is_at(thread["labels"], "hogs") for thread in holders)


@pytest.mark.timing
def test_python_waits_land_on_their_lines(tmp_path, python):
    check_profile(tmp_path, in_python(python))


@pytest.mark.timing
def test_ruby_waits_land_on_their_lines(tmp_path, ruby):
    check_profile(tmp_path, in_ruby(ruby))


@pytest.mark.timing
def test_python_timeline(tmp_path, python):
    run = "Worker.run" if python.minor >= 11 else "run"
    check_timeline(tmp_path, in_python(python), ["main", "holder", "crunch", "crunch", run])


@pytest.mark.timing
def test_ruby_timeline(tmp_path, ruby):
    check_timeline(tmp_path, in_ruby(ruby), [
        "main", *["block (2 levels) in Object#known"] * 2, "block in Object#known"])


def test_python_dump(build):
    check_dump(in_python(build))


def test_ruby_dump(ruby):
    check_dump(in_ruby(ruby))


def test_a_dump_as_text():
    with running(SYSTEM_PYTHON, PROGRAMS / "waits.py", "deadlock") as process:
        result = checked(TRANSECT, "dump", "-p", process.pid, "--frames", "script", "--depth", 1)
    line = marked_line(PROGRAMS / "waits.py", "reads")
    threads = result.stdout.strip("\n").split("\n\n")
    assert (f'Thread {process.pid} "python3" of process {process.pid}: sleeping\n'
            f"    deadlock (tests/programs/waits.py:{line})") in threads
    assert len(threads) == 3 and result.stdout.startswith("Thread ") and result.stderr == ""


@pytest.mark.parametrize("wakes", [False, True])
@pytest.mark.timing
def test_threads_that_were_asleep_before_or_still_are(tmp_path, wakes):
    program, path = Program([], PROGRAMS / "waits.py"), tmp_path / "a.folded"
    with running(SYSTEM_PYTHON, program.source, "deadlock") as process, \
            sampling("--wall", "-F", 997, "-p", process.pid, "-o", path) as tool:
        time.sleep(0.5)
        if wakes:
            print(file=process.stdin, flush=True)
            time.sleep(0.2)
        result = finish(tool, path, signal.SIGINT)
    reads, deadlocks, hogs = (result.count(lambda stack: program.is_at(stack.frames, marker)) / 1e6
                              for marker in ("reads", "deadlocks", "hogs"))
    assert reads >= 0.5 and (hogs > 0.1) == wakes
    assert reads + hogs == pytest.approx(deadlocks / 2, rel=0.1)


@pytest.mark.timing
def test_short_waits_are_left_out_and_counted(tmp_path, compiled):
    program = compiled("known_work.c", "-O2")
    every, long = (profile(tmp_path, "--off-cpu", *options, "--", program, "faults")
                   for options in ([], ["--min-wait", "200ms"]))
    assert 300000 <= every.under("doze", "schedule") < 450000
    assert not any("bpf" in frame for stack in every.stacks for frame in stack.frames)
    assert long.total == 0
    assert int(long.stderr.split(" microseconds left out")[0].split()[-1]) >= 300000


@pytest.mark.timing
def test_a_wait_is_spread_over_its_slices(tmp_path):
    checked(TRANSECT, "profile", "--off-cpu", "-o", tmp_path / "a.transect", "--", "sleep", 0.5)
    rows = query(tmp_path / "a.transect", "SELECT sum(count) AS us FROM samples GROUP BY time_ns")
    assert [row["us"] for row in rows].count(50000) >= 8 and max(row["us"] for row in rows) == 50000


def test_a_waker_in_another_process_is_named_and_not_read(tmp_path):
    path = tmp_path / "a.folded"
    with running("sh", "-c", "echo ready; read line") as process, \
            sampling("--off-cpu", "--wakers", "-U", "-p", process.pid, "-o", path) as tool:
        time.sleep(0.2)
        print(file=process.stdin, flush=True)
        result = finish(tool, path)
    our_name = Path("/proc/self/comm").read_text().strip()
    assert result.stacks[-1].frames[-1] == f"[woken by {our_name}]"


OUTLIVED = """
import queue, sys, threading, time
jobs = queue.Queue()
def listen(): jobs.get()
time.sleep(0.3)
threading.Thread(target=listen, daemon=True).start()
while not jobs.not_empty._waiters: time.sleep(0.001)
print("ready", flush=True)
sys.stdin.readline()
time.sleep(0.3)
"""


@pytest.mark.parametrize("attaches", [False, True])
def test_a_thread_that_outlives_its_interpreter_keeps_its_frames(tmp_path, python, attaches):
    command = [python.path, "-c", OUTLIVED]
    result = profile_on_cue(tmp_path, command, "--off-cpu") if attaches else \
        profile(tmp_path, "--off-cpu", "--", *command, input="\n")
    assert result.under("listen", "get") >= 290_000, result.stderr


def test_a_wait_that_began_before_its_interpreter_was_recognised(tmp_path, python):
    """transect is stopped while the interpreter starts, as if the machine were overloaded."""
    path = tmp_path / "profile.folded"
    with running("sh", "-c", 'echo ready; read x; exec "$@"', "sh", python.path, "-c",
                 OUTLIVED) as target, sampling("-o", path, "--off-cpu", "-p", target.pid) as tool:
        tool.send_signal(signal.SIGSTOP)
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "ready\n"
        tool.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        target.communicate("\n", TIMEOUT)
        result = finish(tool, path)
    assert result.under("listen", "get") >= 400_000, result.stderr
