"""How fast a Ruby process runs while transect is injected into it, and after it has left."""

import signal
import statistics
import subprocess
from pathlib import Path
from typing import List, Tuple

from contest import TURNS, WARM_UP_TURNS, ask, pinned
from profilers import CACHE, PROFILER_CPU, TRANSECT

PROGRAM = str(Path(__file__).resolve().with_suffix(".rb"))
RUBIES = ["/usr/bin/ruby", *(str(CACHE / f"ruby-{version}/bin/ruby")
                             for version in ("3.3", "3.4", "4.0"))]
COMMANDS = ["trace --calls --only nothing.rb", "trace --calls --only label", "trace --calls",
            "trace --lines", "trace --lines --only *", "trace --gc", "trace --objects",
            "trace --imports", "alloc --objects"]


def start(command: List[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ratio(traced: "subprocess.Popen[str]", plain: "subprocess.Popen[str]") -> float:
    turns = [ask(traced, "") / ask(plain, "") for _ in range(WARM_UP_TURNS + TURNS)]
    return statistics.median(turns[WARM_UP_TURNS:])


def during_and_after(ruby: List[str], command: str, folder: str) -> Tuple[float, float]:
    with start(pinned(*ruby, PROGRAM)) as traced, start(pinned(*ruby, PROGRAM)) as plain:
        ratio(traced, plain)
        with subprocess.Popen(["taskset", "-c", PROFILER_CPU, TRANSECT, *command.split(),
                               "--inject", "-o", "speed.txt", "-p", str(traced.pid)],
                              stderr=subprocess.PIPE, text=True, cwd=folder) as tracer:
            assert tracer.stderr
            next(line for line in tracer.stderr if "Ctrl-C" in line)
            during = ratio(traced, plain)
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
        return during, ratio(traced, plain)


def measure_ruby_speed(folder: str) -> None:
    print("\nRuby's CPU time as a ratio to a plain process's: while injected, and afterwards")
    for interpreter in RUBIES:
        for ruby in ([interpreter], [interpreter, "--yjit"]):
            print(subprocess.check_output([*ruby, "--version"], text=True), end="")
            for command in COMMANDS:
                during, after = during_and_after(ruby, command, folder)
                print(f"  {command:34}{during:7.2f}{after:7.2f}", flush=True)
