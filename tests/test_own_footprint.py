"""What transect itself takes from the machine: its priority, and the descriptors that it holds."""
import contextlib
import os
import select
import socket
import subprocess
from pathlib import Path

from harness import (SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, environment, running, started,
                     wait_for)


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
