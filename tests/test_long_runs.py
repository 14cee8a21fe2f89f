"""Memory stays bounded, and names stay right, while a target keeps compiling code."""
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, folded_counts, query, started,
                     status, wait_for)
from test_timeline import terminal

PYTHON = [SYSTEM_PYTHON, PROGRAMS / "compiling.py"]
RUBY = ["/usr/bin/ruby", "--disable-gems", PROGRAMS / "compiling.rb"]
WARM_UP, MEASURED, BATCH = 1200, 1700, 10
# To keep what each measured function brings takes at least twice as much.
GROWTH_MAX_KIB = 8 * 1024
SCRIPT_FRAME = re.compile(r"made_(\d+)_x{3500} \(.*made_(\d+)\.(py|rb):1\)")


def anonymous_kib(pid, target, functions, batch_min_seconds=0):
    """Has the target compile that many functions. Returns transect's memory after each batch."""
    sizes = []
    for _ in range(functions // BATCH):
        end = time.monotonic() + batch_min_seconds
        print(end="." * BATCH, file=target.stdin, flush=True)
        assert target.stdout.read(BATCH) == "." * BATCH
        time.sleep(max(0, end - time.monotonic()))
        sizes.append(int(status(pid, "RssAnon")))
    return sizes


def growth_kib(pid, target):
    """
    Memory follows the number of functions in the last few periods. So the first half of the warm-up
    sets a rate that is never exceeded, even if the machine gets faster.
    """
    began = time.monotonic()
    batches = len(anonymous_kib(pid, target, WARM_UP // 2))
    batch_seconds = (time.monotonic() - began) / batches
    # malloc can give memory back between periods, so peaks are compared.
    sizes = anonymous_kib(pid, target, WARM_UP // 2 + MEASURED, batch_seconds)
    return max(sizes[-batches:]) - max(sizes[:batches])


def in_periods(folder, command, *options):
    """Returns the growth, and the frames of each stack of each period."""
    with started(TRANSECT, *options, "--every", "1s", "-o", "%n.folded", "--", *command, cwd=folder,
                 stderr=(folder / "errors").open("w")) as tool:
        growth = growth_kib(tool.pid, tool)
        os.killpg(tool.pid, signal.SIGTERM)
        tool.wait(TIMEOUT)
    errors = (folder / "errors").read_text()
    assert "never arrived" not in errors and "name could not be copied" not in errors
    assert "no room" not in errors
    return growth, [stack.split(";") for path in sorted(folder.glob("*.folded"))
                    for stack in folded_counts(path.read_text())]


def check_script(stacks):
    numbers = set()
    for stack in stacks:
        for index, frame in enumerate(stack):
            if frame.startswith("made_"):
                number, in_path, _ = SCRIPT_FRAME.fullmatch(frame).groups()
                assert number == in_path
                numbers.add(number)
                assert "[truncated]" in stack or any(
                    re.match(r"(Object#)?main \(", caller) for caller in stack[:index])
    assert len(numbers) > (WARM_UP + MEASURED) / 2


def python_with_sources(folder, _):
    growth, stacks = in_periods(folder, PYTHON, "profile", "-F", 2000, "-o", "%n.transect")
    check_script(stacks)
    paths = [row["path"] for row in query(sorted(folder.glob("*.transect"))[-2],
                                          "SELECT path FROM _sources")]
    assert str(PYTHON[1]) in paths and any("made_" in path for path in paths)
    return growth


def python_waits(folder, _):
    growth, stacks = in_periods(folder, PYTHON, "profile", "-F", 2000, "--wall", "--wakers")
    check_script(stacks)
    assert sum(any(frame.startswith("sleeper (") for frame in stack) and "schedule" in stack
               for stack in stacks) >= 2
    return growth


def python_allocations(folder, _):
    growth, stacks = in_periods(folder, PYTHON, "alloc", "--sample-bytes", "2M")
    check_script(stacks)
    return growth


def ruby_with_bpf(folder, _):
    growth, stacks = in_periods(folder, RUBY, "profile", "-F", 2000)
    check_script(stacks)
    return growth


def ruby_without_bpf(folder, _):
    growth, stacks = in_periods(folder, RUBY, "profile", "-F", 2000, "--backend", "host")
    check_script(stacks)
    return growth


def perf_map(folder, program):
    command = ["unshare", "--mount", "sh", "-c", 'exec 3<"$0" && mount -t tmpfs tmpfs /tmp && '
               "exec /proc/self/fd/3", program]
    growth, stacks = in_periods(folder, command, "profile", "-F", 2000)
    named = [(caller, frame) for stack in stacks for caller, frame in zip(stack, stack[1:])
             if frame.startswith("made_") or frame == "[jit]"]
    assert len(set(named)) > (WARM_UP + MEASURED) / 2
    assert all(frame != "[jit]" for _, frame in named)
    # At a function's first and last instructions, the walk by frame pointers can skip its caller.
    assert all(frame.endswith(caller) for caller, frame in named if caller in ("even", "odd"))
    return growth


def top(folder, _):
    with started(*PYTHON, cwd=folder) as target, terminal(
            folder, "echo $$ >", folder / "pid;", "exec", TRANSECT, "top", "-F", 2000, "--window",
            "1s", "--frames", "script", "-p", target.pid) as tmux:
        wait_for(lambda: "transect top" in tmux("capture-pane", "-p"))
        growth = growth_kib(int(Path(folder / "pid").read_text()), target)
        print(end="." * 10000, file=target.stdin, flush=True)
        tmux("send-keys", "s")
        wait_for(lambda: re.search(r"python  main \(", tmux("capture-pane", "-p")))
        tmux("send-keys", "/", "python  [unknown]", "Enter")
        wait_for(lambda: "matching python  [unknown]" in tmux("capture-pane", "-p"))
        assert not tmux("capture-pane", "-p").splitlines()[5]
    return growth


@pytest.mark.slow
def test_memory_stays_bounded_while_code_is_compiled(tmp_path, compiled):
    """The runs go side by side, since they mostly wait for periods to pass."""
    program = compiled("compiling.c", "-O2", "-fno-omit-frame-pointer")
    runs = [python_with_sources, python_waits, python_allocations, ruby_with_bpf, ruby_without_bpf,
            perf_map, top]

    def start(run):
        (tmp_path / run.__name__).mkdir()
        return run.__name__, run(tmp_path / run.__name__, program)

    with ThreadPoolExecutor(len(runs)) as pool:
        growths = dict(pool.map(start, runs))
    print(growths)
    assert max(growths.values()) < GROWTH_MAX_KIB, growths
