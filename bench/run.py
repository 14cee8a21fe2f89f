"""Measures transect beside its peers, in one run. docs/performance.md describes the method."""
import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterator, List

from profilers import CACHE, FLOOR, OURS, PEERS, TRANSECT, Profiler, attached

SYSTEM_PYTHON = "/usr/bin/python3"
TARGET_CPU = "1"
WARM_UP_SECONDS = 1.0
WINDOW_SECONDS = 0.25
WINDOWS = 5


class Target:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.pid, self.requests, self.replies = process.pid, process.stdin, process.stdout
        self.replies.readline()

    def gaps_ns(self, seconds: float) -> int:
        print(seconds, file=self.requests, flush=True)
        return int(self.replies.readline())

    def gaps_ns_per_second(self) -> float:
        """The median window, since now and then something else takes the CPU for milliseconds."""
        windows = [self.gaps_ns(WINDOW_SECONDS) for _ in range(WINDOWS)]
        return statistics.median(windows) / WINDOW_SECONDS


@contextlib.contextmanager
def spinning(python: str, frames: int) -> Iterator[Target]:
    command = ["taskset", "-c", TARGET_CPU, python, str(Path(__file__).with_name("target.py"))]
    with subprocess.Popen([*command, str(frames)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        yield Target(process)


@dataclass
class Cost:
    taken_us: float
    own_us: float
    hertz: float

    @property
    def total_us(self) -> float:
        return self.taken_us + self.own_us


def measure_cost(profiler: Profiler, target: Target, folder: str) -> Cost:
    quiet = target.gaps_ns_per_second()
    with attached(profiler, target.pid, folder) as tool:
        target.gaps_ns(WARM_UP_SECONDS)
        start_ns = tool.cpu_ns()
        taken = target.gaps_ns_per_second() - quiet
        own = (tool.cpu_ns() - start_ns) / (WINDOWS * WINDOW_SECONDS)
    return Cost(taken / tool.hertz / 1000, own / tool.hertz / 1000, tool.hertz)


def compare(python: str, frames: int, profilers: List[Profiler], rounds: int, folder: str) -> None:
    version = subprocess.check_output([python, "-V"], text=True).strip()
    costs: Dict[str, List[Cost]] = {profiler.name: [] for profiler in profilers}
    with spinning(python, frames) as target:
        for _ in range(rounds):
            for profiler in profilers:
                costs[profiler.name].append(measure_cost(profiler, target, folder))
    print(f"\n{version} ({python}), {frames} frames: microseconds a sample")
    print(f"  {'':24}{'taken':>8}{'own CPU':>9}{'Hz':>7}   ratio to the floor (range)")
    for name, runs in costs.items():
        ratios = [run.total_us / floor.total_us for run, floor in zip(runs, costs[FLOOR.name])]
        print(f"  {name:24}{statistics.median(run.taken_us for run in runs):8.1f}"
              f"{statistics.median(run.own_us for run in runs):9.1f}"
              f"{statistics.median(run.hertz for run in runs):7.0f}"
              f"   {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
              flush=True)


def start_up_ms(pid: int) -> float:
    """Until the header, which comes once the timers run, plus one period."""
    start = time.monotonic()
    with subprocess.Popen([TRANSECT, "profile", "-F", "1000", "-p", str(pid), "0.01"],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise RuntimeError("transect did not start")
        return (time.monotonic() - start) * 1000 + 1


def footprint(rounds: int, folder: str) -> None:
    with spinning(SYSTEM_PYTHON, 30) as target:
        times = [start_up_ms(target.pid) for _ in range(rounds)]
        with attached(OURS, target.pid, folder) as tool:
            target.gaps_ns(5)
            megabytes = tool.memory_bytes() / 1e6
    print(f"\nFirst sample after {statistics.median(times):.0f} ms "
          f"({min(times):.0f} to {max(times):.0f}); {megabytes:.0f} MB with BPF maps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true", help="only transect and the floor")
    parser.add_argument("--versions", nargs="*", default=["3.9", "3.14"], metavar="VERSION",
                        help="interpreters to measure besides the system's")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        footprint(options.rounds, folder)
        peers = [] if options.no_peers else PEERS
        compare(SYSTEM_PYTHON, 30, [FLOOR, OURS, *peers], options.rounds, folder)
        for version in options.versions:
            python = str(CACHE / f"python-{version}/bin/python")
            compare(python, 30, [FLOOR, OURS], options.rounds, folder)


if __name__ == "__main__":
    main()
