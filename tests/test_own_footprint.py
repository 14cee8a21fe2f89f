"""What transect itself takes from the machine: its priority, and the descriptors that it holds."""
import contextlib
import itertools
import os
import select
import socket
import subprocess
from pathlib import Path

import pytest
from harness import (SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, environment, run, running,
                     started, wait_for)


def niceness(tid):
    return os.getpriority(os.PRIO_PROCESS, int(tid))


def open_files(pid):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(os.readlink(link))
    return found


def test_a_pipeline_ends_where_close_range_fails(compiled):
    with started(compiled("without_close_range.c"), TRANSECT, "profile", "-f", "--", "true",
                 stderr=subprocess.STDOUT) as tool:
        assert tool.wait(TIMEOUT) == 0
        watched = select.poll()
        watched.register(tool.stdout, select.POLLHUP)
        assert watched.poll(10_000), "some process still holds the pipe open"


def test_only_the_draining_of_buffers_has_a_raised_priority(tmp_path):
    usual = niceness(0) + 3
    with socket.create_server(("127.0.0.1", 0)) as server, \
            running("nice", "-n", 3, TRANSECT, "profile", "--every", "1s", "-o",
                    tmp_path / "%n.folded", "--push", f"http://127.0.0.1:{server.getsockname()[1]}",
                    "--", SYSTEM_PYTHON, WORKLOADS, "serve",
                    env=environment(no_proxy="127.0.0.1")) as tool:
        # A full FIFO in the place of a later period's file holds transect as it renders.
        first = len(list(tmp_path.iterdir())) + 3
        fifo = tmp_path / f"{first:06}.folded"
        os.mkfifo(fifo)
        with open(fifo, "r+b", buffering=0, opener=lambda path, flags: os.open(
                path, flags | os.O_NONBLOCK)) as pipe, contextlib.closing(server.accept()[0]):
            while pipe.write(bytes(4096)):
                pass
            wait_for(lambda: str(fifo) in open_files(tool.pid))
            # Draining goes on beside the worker, until the next period has to wait for that.
            wait_for(lambda: niceness(tool.pid) == usual)
            tasks = Path(f"/proc/{tool.pid}/task")
            threads = {(task / "comm").read_text().strip(): niceness(task.name)
                       for task in tasks.iterdir()}
            assert {"transect", "push"} <= set(threads) and set(threads.values()) == {usual}
            children = (tasks / str(tool.pid) / "children").read_text().split()
            assert children and {niceness(child) for child in children} == {usual}
            while pipe.read(1 << 16):
                pass
            wait_for(lambda: niceness(tool.pid) == -20)


@pytest.mark.parametrize("command", ["profile", "alloc"])
def test_too_few_descriptors_are_named_as_the_cause(command):
    """Each limit fails at a later step. The first run that does not blame the limit is whole."""
    busy = "print('ready', flush=True)\nwhile True: bytearray(1 << 20)"
    with running(SYSTEM_PYTHON, "-c", busy) as target:
        for limit in itertools.count(24):
            result = run("prlimit", f"--nofile={limit}", TRANSECT, command, "--backend", "bpf",
                         "-f", "-p", target.pid, 0.5)
            # libbpf takes a feature for missing if it has no descriptor to test it with.
            if "ulimit -n" not in result.stderr and "cannot load the BPF" not in result.stderr:
                break
            assert limit < 64 + 8 * os.cpu_count(), result.stderr
    assert limit > 24 and result.returncode == 0, result.stderr
    assert "__libc_start_main" in result.stdout and "<module>" in result.stdout
