"""What a thread waits for, and whether that is idleness: in thread_states, and in dump."""
import collections
import itertools
import math
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, checked, dump, query, report, run,
                     running, started, table, wait_for)
from planted import RAILS, loaded, serving
from screens import on_terminal

STATES = PROGRAMS / "states"
NAMED_WAIT = re.compile(r"(?:Object#)?((idle_)?(lock|socket|sleep|child|thread|queue|condition|"
                        r"pipe|poll|other)(?:_\w+)?)$")
ONE_CPU = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]


def named_waits(threads):
    """tid -> the function that says what the thread waits for, that state, and if it is idle."""
    found = {}
    for thread in threads:
        for frame in thread["frames"]:
            match = "waits" in (frame["file"] or "") and NAMED_WAIT.match(frame["function"])
            if match:
                found[thread["tid"]] = (match[1], match[3], bool(match[2]))
    return found


def dump_at_rest(pid, count, *options):
    """Once all its threads are in their named waits. One that polls wakes every 50 ms."""
    threads = []

    def is_at_rest():
        threads[:] = dump(pid, *options)
        return (len(named_waits(threads)) == count
                and all(thread["state"] == "sleeping" for thread in threads))

    wait_for(is_at_rest)
    return threads


def settled(pid, count):
    return named_waits(dump_at_rest(pid, count))


def in_dump(threads):
    return {thread["tid"]: (thread["waits_for"], thread["idle"]) for thread in threads}


def longest(path):
    """tid -> the state that it waited longest in, and whether that is idle."""
    rows = sorted(table(path, name="thread_states"), key=lambda row: row["time_ns"])
    return {row["tid"]: (row["state"], bool(row["idle"])) for row in rows
            if row["state"] not in ("running", "preempted", "gil")}


def mistakes(truth, found):
    return {name: found.get(tid) for tid, (name, state, is_idle) in truth.items()
            if found.get(tid) != (state, is_idle)}


def without_recorded_states(path):
    """A copy as earlier releases would have recorded it."""
    copy = shutil.copy(path, path.with_name("earlier.transect"))
    with sqlite3.connect(copy) as database:
        database.executescript("DROP TABLE _sample_states; DROP TABLE _awaited")
    return copy


def check_reasons(tmp_path, command, count, needs_kernel=(), needs_arguments=()):
    """The waits begin during one capture, and are in progress during the others."""
    launched, attached, lanes = (tmp_path / f"{name}.transect" for name in "abc")
    with running(TRANSECT, "profile", "--wall", "-o", launched, "--", *command,
                 stderr=subprocess.DEVNULL) as tool:
        (pid,) = (int(child) for path in Path(f"/proc/{tool.pid}/task").glob("*/children")
                  for child in path.read_text().split()
                  if Path(f"/proc/{child}/exe").resolve() != TRANSECT.resolve())
        truth = settled(pid, count)
        assert not mistakes(truth, in_dump(dump_at_rest(pid, count)))
        without_kernel = mistakes(truth, in_dump(dump_at_rest(pid, count, "-U")))
        checked(TRANSECT, "profile", "--off-cpu", "-p", pid, "-o", attached, 0.1)
        checked(TRANSECT, "timeline", "-p", pid, "-o", lanes, 0.1)
        tool.stdin.close()
        assert tool.wait() == 0
    for path in launched, attached, lanes:
        assert not mistakes(truth, longest(path)), path
    # With less evidence the answer is less exact, but not wrong.
    assert without_kernel == dict.fromkeys(needs_kernel, ("other", False))
    from_stacks = mistakes(truth, longest(without_recorded_states(launched)))
    assert set(from_stacks) <= set(needs_arguments)
    assert set(from_stacks.values()) <= {("poll", False), ("other", False)}


def test_reasons_in_python(tmp_path, python):
    check_reasons(tmp_path, [python.path, STATES / "waits.py"], 28,
                  needs_kernel=["pipe_read", "pipe_terminal"],
                  needs_arguments=["socket_with_timeout"])


def test_reasons_in_ruby(tmp_path, ruby):
    check_reasons(tmp_path, [*ruby.command, STATES / "waits.rb"], 17,
                  needs_arguments=["socket_gets", "socket_wait_readable", "pipe_read"])


@pytest.mark.slow
def test_reasons_in_c(tmp_path, compiled):
    check_reasons(tmp_path, [compiled("states/waits.c", "-O1", "-pthread")], 14,
                  needs_arguments=["socket_poll", "pipe_poll", "thread_join"])


def test_reasons_without_bpf(compiled):
    with running(compiled("states/waits.c", "-O1", "-pthread")) as process:
        truth = settled(process.pid, 14)
        # The second finds the calls that the first one's stops have restarted.
        for _ in range(2):
            assert not mistakes(truth, in_dump(dump(process.pid, "--backend", "host")))


def seconds_by_state(path, *options):
    sums = collections.Counter()
    for row in table(path, *options, name="thread_states"):
        sums["idle" if row["idle"] else row["state"]] += row["time_ns"] / 1e9
    return sums


def record_wall(path, *command, options=()):
    return checked(TRANSECT, "profile", "--wall", *options, "-o", path, "--", *command).stdout


def scheduler_seconds(output):
    running_ns, runnable_ns, _ = map(int, output.split())
    return running_ns / 1e9, runnable_ns / 1e9


@pytest.fixture(scope="module")
def naps_beside_a_hog(tmp_path_factory):
    """It computes in the kernel, and then takes short naps, after each of which it has no CPU."""
    path = tmp_path_factory.mktemp("states") / "a.transect"
    program = ("import os, time\n"
               "while time.process_time() < 0.15: os.urandom(1 << 18)\n"
               "os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))\n"
               "for _ in range(100): time.sleep(0.001)\n"
               "print(open('/proc/self/schedstat').read())")
    with started(*ONE_CPU, SYSTEM_PYTHON, "-c", "while True: pass"):
        return path, *scheduler_seconds(record_wall(path, *ONE_CPU, SYSTEM_PYTHON, "-c", program))


@pytest.mark.timing
def test_computing_and_preemption_agree_with_the_scheduler(naps_beside_a_hog):
    path, running_seconds, runnable_seconds = naps_beside_a_hog
    seconds = seconds_by_state(path)
    assert seconds["running"] == pytest.approx(running_seconds, rel=0.2)
    assert seconds["preempted"] == pytest.approx(runnable_seconds, rel=0.1, abs=0.03)
    # The time from a wake-up until the thread runs is no part of the nap.
    assert 0.1 <= seconds["sleep"] < 0.13
    earlier = seconds_by_state(without_recorded_states(path))
    assert earlier["running"] == pytest.approx(seconds["running"], rel=0.05)
    assert earlier["preempted"] > 0.05 and earlier["sleep"] > seconds["sleep"] + 0.02


def test_states_survive_copies_filters_and_merges(naps_beside_a_hog, tmp_path):
    path, copy = naps_beside_a_hog[0], tmp_path / "copy.transect"
    seconds = seconds_by_state(path)
    assert sum(seconds.values()) == pytest.approx(
        query(path, "SELECT sum(count) / 1e6 AS all_ FROM samples")[0]["all_"])
    assert query(path, "SELECT * FROM thread_states") == table(path, name="thread_states")
    report(path, "-o", copy)
    assert seconds_by_state(copy) == seconds
    # The view `samples` has one row where the states have two.
    assert table(copy, name="samples") == table(without_recorded_states(path), name="samples")
    assert seconds_by_state(path, copy) == pytest.approx(seconds + seconds)
    halves = seconds_by_state(path, "--to", 0.2) + seconds_by_state(path, "--from", 0.2)
    assert halves == pytest.approx(seconds)


@pytest.mark.parametrize("change", ["count = count + 1", "scheduling = 99", "sample = -1"])
def test_damaged_states_are_refused(naps_beside_a_hog, tmp_path, change):
    copy = shutil.copy(naps_beside_a_hog[0], tmp_path)
    with sqlite3.connect(copy) as database:
        database.execute(f"UPDATE _sample_states SET {change} WHERE rowid = 3")
    result = run(TRANSECT, "report", copy)
    assert result.returncode == 1 and "sample_states makes no sense" in result.stderr


@pytest.mark.slow
@pytest.mark.timing
def test_states_survive_periods(tmp_path):
    program = ("import select, socket, time\n"
               "one, other = socket.socketpair(); poll = select.poll(); poll.register(one, 1)\n"
               "for _ in range(45): poll.poll(50); time.sleep(0.05)")
    record_wall(tmp_path / "%n.transect", SYSTEM_PYTHON, "-c", program, options=["--every", "1s"])
    periods = [seconds_by_state(path) for path in tmp_path.glob("*.transect")]
    assert len(periods) >= 5 and not any(seconds["poll"] for seconds in periods)
    for state in "socket", "sleep":
        assert 2.25 <= sum(seconds[state] for seconds in periods) < 2.6


def test_disk(tmp_path):
    if checked("stat", "-f", "-c", "%T", "/var/tmp").stdout.strip() == "tmpfs":
        pytest.skip("/var/tmp is on no disk")
    program = ("import os; file = os.open('/var/tmp', os.O_TMPFILE | os.O_WRONLY)\n"
               "for _ in range(20): os.write(file, bytes(1 << 16)); os.fsync(file)")
    record_wall(tmp_path / "a.transect", SYSTEM_PYTHON, "-c", program)
    seconds = seconds_by_state(tmp_path / "a.transect", "--focus", "fsync")
    del seconds["running"], seconds["preempted"]
    assert seconds["disk"] > 0.9 * sum(seconds.values()) > 0


@pytest.mark.slow
@pytest.mark.timing
def test_pools_of_the_standard_library(tmp_path):
    record_wall(tmp_path / "a.transect", SYSTEM_PYTHON, STATES / "pools.py")
    seconds = seconds_by_state(tmp_path / "a.transect")
    assert seconds["sleep"] == pytest.approx(1.5, abs=0.1) and seconds["idle"] > 20
    for state in "queue", "pipe", "poll", "socket", "child", "thread", "condition", "other":
        assert seconds[state] < 0.45, state


@pytest.mark.slow
@pytest.mark.timing
@pytest.mark.parametrize("options", [[], ["--inline"]], ids=["symbols", "inline"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_convoy_beside_a_pool_in_cxx(tmp_path, compiled, level, options):
    program = compiled("states/pool.cc", level, "-g", "-pthread", compiler="g++")
    record_wall(tmp_path / "a.transect", program, options=options)
    seconds = seconds_by_state(tmp_path / "a.transect")
    assert (seconds["sleep"], seconds["lock"], seconds["idle"] / 4) == pytest.approx(
        (0.6, 0.3, 0.6), abs=0.1)


JOINS = """
import queue, sys, threading
first, second = threading.Lock(), threading.Lock()
both = threading.Barrier(3)

def take_both(one, other):
    with one:
        both.wait()
        with other:
            pass

def serve(jobs):
    jobs.get()

def await_reply():
    queue.Queue().get()

def call():
    await_reply()

def handle():
    call()

threads = [threading.Thread(target=serve, args=[queue.Queue()]) for _ in range(40)]
if sys.argv[1] == "deadlock":
    threads += [threading.Thread(target=take_both, args=locks)
                for locks in [(first, second), (second, first)]]
    threads.append(threading.Thread(target=handle))
for thread in threads:
    thread.start()
if sys.argv[1] == "deadlock":
    both.wait()
print("ready", flush=True)
threads[0].join()
"""


@pytest.fixture(scope="module")
def joins(tmp_path_factory):
    path = tmp_path_factory.mktemp("joins") / "joins.py"
    path.write_text(JOINS)
    return path


def await_waits(pid, expected):
    wait_for(lambda: collections.Counter(in_dump(dump(pid)).values()) == expected)


@pytest.fixture(scope="module")
def deadlocked(joins):
    with running(SYSTEM_PYTHON, joins.name, "deadlock", cwd=joins.parent) as process:
        await_waits(process.pid, {("lock", False): 2, ("queue", False): 1, ("queue", True): 40,
                                  ("thread", True): 1})
        yield process.pid


def test_a_join_that_nothing_works_for_is_not_idle(joins):
    with running(SYSTEM_PYTHON, joins, "hang") as process:
        await_waits(process.pid, {("queue", True): 40, ("thread", False): 1})


def test_a_program_that_only_idles_gets_an_answer(tmp_path):
    program = "import asyncio; print('ready', flush=True); asyncio.run(asyncio.sleep(999))"
    with running(SYSTEM_PYTHON, "-c", program) as process:
        await_waits(process.pid, {("poll", True): 1})
        wall = checked(TRANSECT, "profile", "--wall", "-p", process.pid, "--format", "summary", 0.1)
        now = checked(TRANSECT, "dump", "-p", process.pid, "--format", "summary")
    assert re.search(r"100(\.0)?%.*<string>:1", wall.stdout), wall.stdout
    assert "Idle, waiting in poll: python3 (main thread)\n    run (asyncio)\n" in now.stdout


def assert_fits(text):
    lines = text.splitlines()
    assert len(lines) <= 60 and max(map(len, lines)) <= 80 and "+0x" not in text, text


def test_dump_on_a_terminal_groups_threads(deadlocked):
    text = on_terminal("dump", "-p", deadlocked)
    assert_fits(text)
    title, locks, reply, idle, closing = text.split("\n\n")
    assert title.endswith("44 threads: 2 waiting for a lock, 1 waiting on a queue, 41 idle")
    assert locks.startswith("Waiting for a lock: 2 threads (")
    assert locks.endswith("    take_both (joins.py:9)\n        with other:")
    assert reply.startswith("Waiting on a queue: ") and reply.endswith("handle (joins.py:22)")
    assert re.fullmatch(r"Idle: 41 threads\n +40 .* queue +serve \(joins.py:13\)\n"
                        r" +1 .* thread +<module> \(joins.py:34\)", idle)
    assert closing.startswith("Full stacks: --frames mixed")
    assert checked(TRANSECT, "dump", "-p", deadlocked, "--format", "summary").stdout == text


def test_dump_with_a_view_has_whole_stacks_in_groups(deadlocked):
    groups = on_terminal("dump", "-p", deadlocked, "--frames", "script").split("\n\n")
    assert len(groups) == 4 and groups[2].startswith("Waiting on a queue (idle): 40 threads (")
    assert all(f"    {name} (" in groups[2] for name in ("Queue.get", "serve", "Thread._bootstrap"))


def test_dump_as_text_lists_every_thread(deadlocked):
    piped = checked(TRANSECT, "dump", "-p", deadlocked).stdout
    assert len(re.findall(r'^Thread \d+ "python3" of process \d+: sleeping$', piped, re.M)) == 44
    assert on_terminal("dump", "-p", deadlocked, "--format", "text") == piped


def test_dump_obeys_hide(deadlocked):
    text = on_terminal("dump", "-p", deadlocked, "--hide", "^call$")
    assert "await_reply (" in text and "call (" not in text


@pytest.mark.slow
def test_dump_counts_what_it_leaves_out():
    program = ("import threading, time\n"
               "for n in range(70):\n"
               "    exec(f'def {chr(0x4e00 + n) * 60}(): time.sleep(999)')\n"
               "    threading.Thread(target=globals()[chr(0x4e00 + n) * 60]).start()\n"
               "print('ready', flush=True); input()")
    with running(SYSTEM_PYTHON, "-c", program) as process:
        await_waits(process.pid, {("sleep", False): 70, ("pipe", False): 1})
        text = on_terminal("dump", "-p", process.pid)
    assert_fits(re.sub(r"[^\0-\x7f]", "##", text))
    rows = re.findall(r"^ +(\d+)  ", text, re.M)
    assert len(re.findall(r"^Sleeping: ", text, re.M)) + sum(map(int, rows)) == 71
    assert re.search(r"\d+  not shown, in \d+ groups\n\nFull stacks", text)


@pytest.mark.slow
@pytest.mark.timing
def test_puma(tmp_path):
    path = tmp_path / "a.transect"
    with serving(RAILS, tmp_path, workers=2) as server:
        wait_for(lambda: all(thread["idle"] for thread in dump(server.pid, "--children")))
        with loaded(server):
            text = on_terminal("dump", "-p", server.pid, "--children")
            checked(TRANSECT, "profile", "--wall", "-p", server.pid, "--children", "-o", path, 2)
    assert_fits(text)
    seconds = seconds_by_state(path)
    # Two clients keep two threads busy, and a third may be accepting.
    assert 0.2 * 2 < sum(seconds.values()) - seconds["idle"] < 5 * 2 < seconds["idle"]
    assert seconds["other"] + seconds["condition"] + seconds["sleep"] < 0.1
    assert not seconds_by_state(path, "--focus", "Controller#")["idle"]


@pytest.mark.timing
@pytest.mark.parametrize("loop", ["asyncio", pytest.param("uvloop", marks=pytest.mark.slow)])
def test_a_callback_that_blocks_an_event_loop_is_not_idle(tmp_path, loop):
    program = ("import asyncio, select, time\n"
               "async def main():\n"
               "    await asyncio.sleep(0.3)\n"
               "    select.select([], [], [], 0.1)\n"
               "    await asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.1)\n"
               + ("import uvloop; uvloop.install()\n" if loop == "uvloop" else "")
               + "import threading; loop = threading.Thread(target=lambda: asyncio.run(main()))\n"
               "loop.start(); loop.join()")
    record_wall(tmp_path / "a.transect", SYSTEM_PYTHON, "-c", program)
    seconds = seconds_by_state(tmp_path / "a.transect")
    assert seconds["idle"] > 0.75 and 0.09 < seconds["poll"] < 0.15 and seconds["sleep"] > 0.09


AWAITS = """import asyncio, selectors, socket, sys, time
def accept():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.15)
        try: server.accept()
        except OSError: pass
async def main():
    await asyncio.sleep(0.3)
    while sys.argv[1:]:
        print("ready", flush=True); time.sleep(0.02); await asyncio.sleep(0.06)
accept()
selectors.DefaultSelector().select(0.15)
asyncio.run(main())
"""


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["alone", "shell"])
def test_a_program_that_ends_is_not_idle_in_its_selectors(tmp_path, wrapper):
    program, path = tmp_path / "a.py", tmp_path / "a.transect"
    program.write_text(AWAITS)
    record_wall(path, *wrapper, SYSTEM_PYTHON, program)
    seconds, text = seconds_by_state(path), report(path, "--format", "summary")
    assert seconds["poll"] > 0.4 and seconds["socket"] > 0.14
    lines = report(path, "--format", "summary", "--top", 9).split("Own lines")[1].split("\n\n")[0]
    assert all(f"a.py:{line} in" in lines for line in (5, 12, 13)), text


def test_an_interrupted_event_loop_is_idle_and_is_named(tmp_path):
    program, path = tmp_path / "a.py", tmp_path / "a.transect"
    program.write_text(AWAITS)
    with running(TRANSECT, "profile", "--wall", "-o", path, "--", SYSTEM_PYTHON, program, "serve",
                 stderr=subprocess.DEVNULL) as tool:
        for _ in range(8):
            tool.stdout.readline()
        tool.terminate()
        tool.wait()
    text = report(path, "--format", "summary")
    assert re.search(r"Most idle: .* waiting in poll, at .*a.py:13 in <module>\n"
                     r".* waits for replies are among the idle time", text), text


# From Machado, Oliveira and Fernandes (2009), for linear RGB.
VISIONS = {
    "normal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
TO_XYZ_OVER_WHITE = [(0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873)]


def cielab(color, vision):
    def times(matrix, vector):
        return [min(1, max(0, sum(a * b for a, b in zip(row, vector)))) for row in matrix]

    linear = [(part / 255) ** 2.2 for part in bytes.fromhex(color)]
    x, y, z = (part ** (1 / 3) for part in times(TO_XYZ_OVER_WHITE, times(vision, linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.no_root
@pytest.mark.parametrize("vision", VISIONS)
def test_colours_differ_for_colour_blind_readers(vision):
    colors = re.findall(r'"#(\w{6})"', (ROOT / "src/recording/state/state.c").read_text())
    assert len(colors) > 10
    for pair in itertools.combinations(colors, 2):
        assert math.dist(*(cielab(color, VISIONS[vision]) for color in pair)) > 15, pair
