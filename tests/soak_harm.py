"""Injects into the zoo's programs again and again, and stops and kills transect as it does so.

`make soak-harm` runs this. It fails if a program crashes, hangs, finds a result changed, is held
up by a stopped transect, keeps a descriptor or a mapping of ours, or stays slower.
"""
import argparse
import collections
import concurrent.futures
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zoo
from harness import TIMEOUT, TRANSECT, started

# Each process gets only a few, so that the shim is often loaded for the first time.
CYCLES_PER_PROCESS = 8
ACTIONS = ["complete", "interrupt", "kill", "stop", "kill-helper", "stop-helper"]
SUSPICIOUS_SLOWDOWN = 1.25
SLOWDOWN_LIMIT = 1.5
CONTROL_ROUNDS = 15
SETTLE_SECONDS = 10
HELPER_POLL_SECONDS = 0.0002
FOR_EVER = 600


def commands(language):
    allocs = [["alloc"], ["alloc", "--live", "--sample-bytes", "16K"]]
    if language == "native":
        return allocs
    # Tracing all of Ruby's calls leaves it slower by its own nature, of which transect warns.
    only = ["--only", "*/absent.rb"] if language == "ruby" else []
    return [["alloc"], ["alloc", "--objects", "--sample-bytes", "16K"], ["trace", "--calls", *only],
            ["trace", "--gc", "--imports"], ["trace", "--objects"],
            ["trace", "--calls", "--lines", "--gc", "--objects", "--imports", *only]]


def await_helper(tool):
    """The process in which transect does its ptrace work, or None if that was missed."""
    deadline = time.monotonic() + 3
    while tool.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            for child in Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split():
                handle = os.pidfd_open(int(child))
                if Path(f"/proc/{child}/comm").read_text() == "inject-helper\n":
                    return handle
                os.close(handle)
        time.sleep(HELPER_POLL_SECONDS)
    return None


def disturb(action, tool, target, chance):
    """Does it while transect injects, or soon after. Returns whether the helper was seen."""
    helper = await_helper(tool)
    time.sleep(chance.uniform(0, chance.choice([0.005, 0.02, 0.06])))
    number = {"interrupt": signal.SIGINT, "kill": signal.SIGKILL,
              "stop": signal.SIGSTOP}[action.partition("-")[0]]
    with contextlib.suppress(ProcessLookupError):
        os.killpg(tool.pid, number)
    if helper and action.endswith("-helper"):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(helper, number)
    if number == signal.SIGSTOP:
        target.measure()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(tool.pid, signal.SIGCONT)
            if helper:
                signal.pidfd_send_signal(helper, signal.SIGCONT)
    if helper:
        os.close(helper)
    return bool(helper)


def cycle(member, target, chance, log, actions):
    """Returns what came of it, in a word."""
    action, command = chance.choice(actions), chance.choice(commands(member.language))
    seconds = FOR_EVER if action in ("interrupt", "kill") else 0.03
    log.append(f"{action}: {' '.join(command)}")
    with started(TRANSECT, *command, "--inject", "-p", target.pid, seconds,
                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tool:
        was_seen = action != "complete" and disturb(action, tool, target, chance)
        said = tool.communicate(timeout=TIMEOUT)[1]
    log[-1] += f" -> {tool.returncode} {said[:300]!r}"
    if member.refusal and action == "complete":
        assert tool.returncode == 1 and member.refusal in said, "transect did not refuse"
    elif action in ("complete", "stop") and not member.refusal:
        assert tool.returncode == 0, "transect has failed"
    assert tool.returncode in (0, 1, -signal.SIGKILL, -signal.SIGINT), "transect has crashed"
    assert target.process.poll() is None, f"the target has crashed: {target.process.returncode}"
    return "refused" if member.refusal else action if was_seen or action == "complete" else "late"


def leftovers(pid):
    def links():
        for path in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                yield os.readlink(path)

    return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
            if "/memfd:transect " in line] + [link for link in links() if "transect" in link]


def await_release(target):
    """The hooks come off, and the shared memory goes, at the next events."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while target.measure() and leftovers(target.pid):
        assert time.monotonic() < deadline, f"it keeps {leftovers(target.pid)}"


def pin(pid, cpu):
    for tid in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(tid), [cpu])


def slowdown(member, target, before_ns):
    """Its time for the fixed work, over its time before, or if that is high, over a fresh copy's.

    A CPU's own speed changes by more than the limit, so the two take turns on the same one.
    """
    ratio = target.measure() / before_ns
    if ratio <= SUSPICIOUS_SLOWDOWN:
        return ratio
    with zoo.unharmed(member) as control:
        for pid in (target.pid, control.pid):
            pin(pid, min(os.sched_getaffinity(0)))
        times = [(target.measure(), control.measure()) for _ in range(CONTROL_ROUNDS)]
    ratio = statistics.median(own / fresh for own, fresh in times)
    assert ratio <= SLOWDOWN_LIMIT, f"it stays slower than a fresh copy: {times}"
    return ratio


def soak_one_process(member, seed, cycles, judges_speed=True, actions=ACTIONS):
    """Returns the outcomes of its cycles, and its slowdown. A failure lists what was done to it."""
    chance, log = random.Random(seed), []
    try:
        with zoo.unharmed(member) as target:
            before_ns = target.measure()
            outcomes = [cycle(member, target, chance, log, actions) for _ in range(cycles)]
            await_release(target)
            return outcomes, slowdown(member, target, before_ns) if judges_speed else None
    except (AssertionError, OSError, subprocess.TimeoutExpired) as failure:
        raise AssertionError("\n  ".join([f"{seed}: {failure}", *log])) from None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10000)
    parser.add_argument("--seed", default=str(random.getrandbits(32)))
    parser.add_argument("--jobs", type=int, default=2 * os.cpu_count())
    parser.add_argument("--only", default="", help="the members whose names contain this")
    options = parser.parse_args()
    names = [name for name in zoo.MEMBERS if options.only in name]
    outcomes, slowdowns, failures = collections.Counter(), collections.defaultdict(list), 0
    print(f"Seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as folder, \
            concurrent.futures.ProcessPoolExecutor(options.jobs) as pool:
        members = dict(zip(names, map(zoo.Zoo(folder).member, names)))
        runs = {}
        for number, done in enumerate(range(0, options.cycles, CYCLES_PER_PROCESS)):
            name = names[number % len(names)]
            runs[pool.submit(soak_one_process, members[name], f"{name} {options.seed} {number}",
                             min(CYCLES_PER_PROCESS, options.cycles - done))] = name
        for count, run in enumerate(concurrent.futures.as_completed(runs), 1):
            if run.exception():
                failures += 1
                print(f"FAILED {run.exception()}", flush=True)
            else:
                outcomes.update(run.result()[0])
                slowdowns[runs[run]].append(run.result()[1])
            if count % 100 == 0:
                print(f"{count} of {len(runs)} processes", flush=True)
    for name, ratios in slowdowns.items():
        print(f"{name:22} {len(ratios):3} processes; CPU time afterwards, over before: "
              f"median {statistics.median(ratios):.2f}")
    print(f"{outcomes.total()} cycles without harm: {dict(outcomes)}")
    print(f"{len(runs) - failures} passed, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
