"""Injection harms nothing, whenever and however often it is done, and however transect ends."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, await_cpu, checked, run, running,
                     sampling, started, wait_for)
from tracing import EVERYTHING, Trace, attached, script, stop

CHURNS = [[SYSTEM_PYTHON, PROGRAMS / "churn.py"], ["ruby", PROGRAMS / "churn.rb"]]
KINDS = [*EVERYTHING, "--imports"]
# More are run by setting this.
CYCLES = int(os.environ.get("TRANSECT_TEST_CYCLES", 4))
languages = pytest.mark.parametrize("command", CHURNS, ids=["python", "ruby"])


def cycle(target, number, seconds=0.02):
    kinds = KINDS if number % 2 else [KINDS[number // 2 % len(KINDS)]]
    result = checked(TRANSECT, "trace", "--inject", *kinds, "-p", target.pid, seconds)
    assert "cannot" not in result.stderr


def segments(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return maps.read().count("/memfd:transect ")


def finish_unharmed(target):
    wait_for(lambda: not segments(target.pid))
    stdout, _ = target.communicate("done\n", TIMEOUT)
    outcome = json.loads(stdout)
    assert (target.returncode, outcome["results"], outcome["hooks"]) == (0, 1, [])
    assert outcome["rounds"] > 0


def survive_cycles(command, count):
    with running(*command) as target:
        await_cpu(target.pid, 0.1)  # The first round opens files.
        descriptors = os.listdir(f"/proc/{target.pid}/fd")
        for number in range(count):
            cycle(target, number)
        assert os.listdir(f"/proc/{target.pid}/fd") == descriptors
        finish_unharmed(target)


@languages
@pytest.mark.slow
def test_200_cycles(command):
    survive_cycles(command, 200)


def test_cycles_on_each_python(python):
    survive_cycles([python.path, PROGRAMS / "churn.py"], CYCLES)


def test_cycles_on_each_ruby(ruby):
    survive_cycles([*ruby.command, PROGRAMS / "churn.rb"], CYCLES)


@languages
def test_killing_transect_at_any_moment(command):
    with running(*command) as target:
        for _ in range(10 * CYCLES):
            with started(TRANSECT, "trace", "--inject", *KINDS, "-p", target.pid) as tracer:
                time.sleep(random.uniform(0, 0.08))
                tracer.kill()
        cycle(target, 1)
        finish_unharmed(target)


@pytest.mark.parametrize("sleep", ["time.sleep(1.5)", "select.poll().poll(1500)",
                                   "threading.Event().wait(1.5)",
                                   "ctypes.CDLL(None).usleep(1500000)"])
def test_a_sleep_lasts_as_long_as_it_should(tmp_path, sleep):
    program = ("import ctypes, select, threading, time\ndef after(): pass\n"
               f"print('ready', flush=True)\nstart = time.monotonic()\nresult = {sleep}\n"
               "after()\nprint(time.monotonic() - start, bool(result))")
    trace = attached(tmp_path, ["--inject"], [SYSTEM_PYTHON, "-c", program])
    seconds, was_interrupted = trace.stdout.split()
    assert float(seconds) >= 1.5 and was_interrupted == "False"
    assert trace.calls()["after"] == 1


def test_a_blocked_write_is_not_cut_short(tmp_path):
    program = "import time; print('ready'); print('x' * 1000000); time.sleep(0.5)"
    with running(SYSTEM_PYTHON, "-u", "-c", program) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("1 "))
        with started(TRANSECT, "trace", "--inject", "-p", target.pid):
            time.sleep(0.3)
            assert len(target.stdout.read()) == 1000001


def test_ruby_is_hooked_by_whichever_thread_wakes(tmp_path):
    program = """def after = 1
        Thread.new { puts :ready; $stdout.flush; gets; 5.times { after } }.join"""
    assert attached(tmp_path, ["--inject"], ["ruby", "-e", program]).calls()["Object#after"] == 5


def test_a_ruby_thread_that_cannot_request_the_hooks_is_reported():
    program = "$stdout.sync = true; Thread.new { puts :ready; print 'x' * 1000000 }.join"
    with running("ruby", "-e", program) as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_for(lambda: any(call.read_text().startswith("1 ") for call in tasks.glob("*/syscall")))
        result = checked(TRANSECT, "trace", "--inject", "-p", target.pid, 0.05)
        assert "of its threads could not be stopped safely" in result.stderr
        assert len(target.stdout.read()) == 1000000


@pytest.mark.parametrize("command, name", [([SYSTEM_PYTHON, "exact.py"], "fib"),
                                           (["/usr/bin/ruby", "exact.rb"], "Object#fib")],
                         ids=["python", "ruby"])
def test_in_a_container(tmp_path, command, name):
    hide = 'mount -t tmpfs none /var/cache; exec "$@"'
    container = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", hide]
    path = tmp_path / "inside.transect"
    with running(*container, "sh", *command, "wait", cwd=PROGRAMS) as outer:
        with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children:
            pid = int(children.read())
        with sampling("--inject", "--calls", "--gc", "-p", pid, "-o", path,
                      command="trace") as tracer:
            outer.communicate("go\n", TIMEOUT)
            assert tracer.wait(TIMEOUT) == 0
    trace = Trace(path, "")
    assert trace.calls()[name] == 1973 and outer.returncode == 0
    assert {(row["pid"], row["tid"]) for row in trace.rows("gcs")} == {(pid, pid)}


FORKS = """
import os, sys
def work(): pass
early = os.fork()
if early:
    print("ready", flush=True)
    sys.stdin.readline()
    os.kill(early, 10)
    os.wait()
    if not os.fork():
        work(), work(), work(), work()
        os._exit(0)
    os.wait()
    work()
else:
    signal.sigwait([10])
    work(), work()
"""


@pytest.mark.parametrize("options, count", [([], 1), (["--children"], 7)])
def test_children_only_when_asked(tmp_path, options, count):
    program = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [10])" + FORKS
    trace = attached(tmp_path, ["--inject", *options], [SYSTEM_PYTHON, "-c", program])
    assert (trace.calls()["work"], trace.losses()) == (count, {})


def test_one_thread(tmp_path):
    program = script(tmp_path, "two.py", """
import sys, threading
def work(): pass
def other():
    go.wait()
    work(), work()
go = threading.Event()
thread = threading.Thread(target=other)
thread.start()
print("ready", thread.native_id, sep="\\n", flush=True)
sys.stdin.readline()
go.set()
work()
thread.join()
""")
    path = tmp_path / "thread.transect"
    with running(SYSTEM_PYTHON, program) as target, \
            sampling("--inject", "-L", int(target.stdout.readline()), "-o", path,
                     command="trace") as tracer:
        target.communicate("go\n", TIMEOUT)
        assert tracer.wait(TIMEOUT) == 0
    assert Trace(path, "").calls()["work"] == 2


def test_refusals(tmp_path):
    def refusal(*arguments):
        result = run(TRANSECT, "trace", *arguments, 1)
        assert result.returncode == 1
        return result.stderr

    with running("ruby", PROGRAMS / "exact.rb", "wait") as target:
        assert "--calls, so --inject is needed" in refusal("-p", target.pid)
        with sampling("--inject", "-p", target.pid, "-o", tmp_path / "first.transect",
                      command="trace") as first:
            assert "another transect is tracing it" in refusal("--inject", "-p", target.pid)
            assert stop(first, tmp_path / "first.transect").loss("never hooked") == 1
        target.send_signal(signal.SIGSTOP)
        assert "it is stopped" in refusal("--inject", "-p", target.pid)
        assert subprocess.check_output(["ps", "-o", "state=", str(target.pid)]) == b"T\n"
        target.send_signal(signal.SIGCONT)
        target.communicate("go\n", TIMEOUT)
        assert target.returncode == 0
    with started("sleep", 30) as target:
        assert "neither Python nor Ruby" in refusal("--inject", "-p", target.pid)
