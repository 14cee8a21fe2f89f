"""Runs the targets that spin on request: target.py, target.rb and wander.py."""
import contextlib
import subprocess
from pathlib import Path
from typing import Iterator, List

from contest import TARGET_CPU

SYSTEM_PYTHON = "/usr/bin/python3"
SYSTEM_RUBY = "/usr/bin/ruby"
WINDOW_SECONDS = 0.02


class Target:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.pid, self.requests, self.replies = process.pid, process.stdin, process.stdout
        self.replies.readline()

    def spin(self, seconds: float) -> List[float]:
        """The share of the time that was taken from it, in each window."""
        print(WINDOW_SECONDS, round(seconds / WINDOW_SECONDS), file=self.requests, flush=True)
        return [int(gaps) / 1e9 / WINDOW_SECONDS for gaps in self.replies.readline().split()]


@contextlib.contextmanager
def spinning(interpreter: str, frames: int, name: str = "target") -> Iterator[Target]:
    script = Path(__file__).with_name(f"{name}.rb" if "ruby" in interpreter else f"{name}.py")
    command = ["taskset", "-c", TARGET_CPU, interpreter, str(script)]
    with subprocess.Popen([*command, str(frames)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        yield Target(process)
