"""Measures transect beside its peers, in one run. docs/performance.md describes the method."""
import argparse
import statistics
import subprocess
import tempfile
from dataclasses import astuple, dataclass
from typing import Callable, Dict, List

from applications import footprint, servers
from contest import spread
from exact import measure_tracing
from heap import measure_allocations
from profilers import CACHE, FLOOR, OURS, PYTHON_PEERS, RECORDING, RUBY_PEERS, Profiler, attached
from release import compare_with_release
from rendering import compare_sizes
from ruby_speed import measure_ruby_speed
from spinners import SYSTEM_PYTHON, SYSTEM_RUBY, Target, spinning
from timeline import measure_timeline
from truth import measure_truth

WARM_UP_SECONDS = 1.0
MEASURED_SECONDS = 1.0
SLOW_PEER_ROUNDS = 3
# Deciles of the windows. On a shared host, the median moves with the neighbours' load.
CALM, MEDIAN = 1, 5


@dataclass
class Round:
    """Microseconds a sample, with one profiler."""
    hertz: float
    own: float
    calm: float
    median: float


def measure(profiler: Profiler, target: Target, folder: str) -> Round:
    quiet = target.spin(MEASURED_SECONDS / 2)
    with attached(profiler, target.pid, folder) as tool:
        target.spin(WARM_UP_SECONDS)
        start_ns = tool.cpu_ns()
        windows = target.spin(MEASURED_SECONDS)
        own_share = (tool.cpu_ns() - start_ns) / 1e9 / MEASURED_SECONDS
    taken = [with_it - without for with_it, without
             in zip(statistics.quantiles(windows, n=10), statistics.quantiles(quiet, n=10))]
    return Round(tool.hertz, *(share / tool.hertz * 1e6
                               for share in (own_share, taken[CALM - 1], taken[MEDIAN - 1])))


def compare(interpreter: str, frames: int, profilers: List[Profiler], rounds: int,
            folder: str) -> float:
    """Returns what the floor costs."""
    version = subprocess.check_output([interpreter, "--version"], text=True).split()[:2]
    results: Dict[str, List[Round]] = {profiler.name: [] for profiler in profilers}
    with spinning(interpreter, frames) as target:
        for number in range(rounds):
            # A peer that costs a hundred times the floor stands out from the noise sooner.
            for profiler in profilers:
                if number < SLOW_PEER_ROUNDS or not profiler.folded:
                    results[profiler.name].append(measure(profiler, target, folder))
    print(f"\n{' '.join(version)} ({interpreter}), {frames} frames: microseconds a sample")
    print(f"  {'':24}{'Hz':>6}{'own CPU':>9}{'taken':>9}  x floor: calm windows; median windows")
    for name, runs in results.items():
        hertz, own, calm, _ = map(statistics.median, zip(*map(astuple, runs)))
        pairs = list(zip(runs, results[FLOOR.name]))
        print(f"  {name:24}{hertz:6.0f}{own:9.1f}{calm:9.1f} ",
              spread([(run.calm + run.own) / (floor.calm + floor.own) for run, floor in pairs]),
              spread([(run.median + run.own) / (floor.median + floor.own) for run, floor in pairs]),
              flush=True)
    return statistics.median(run.calm for run in results[FLOOR.name])


def sampling(options: argparse.Namespace, folder: str) -> None:
    footprint(options.rounds, folder)
    for interpreter, peers in ((SYSTEM_PYTHON, PYTHON_PEERS), (SYSTEM_RUBY, RUBY_PEERS)):
        profilers = [FLOOR, OURS] if options.no_peers else [FLOOR, OURS, RECORDING, *peers]
        floor_us = compare(interpreter, 30, profilers, options.rounds, folder)
        compare(interpreter, 200, [FLOOR, OURS], options.rounds, folder)
    servers(floor_us, options.rounds, folder)
    for name in options.also:
        interpreter = str(CACHE / name / "bin" / name.split("-")[0])
        compare(interpreter, 30, [FLOOR, OURS], options.rounds, folder)


def main() -> None:
    parts: Dict[str, Callable[[argparse.Namespace, str], None]] = {
        "sampling": sampling, "rendering": lambda _, folder: compare_sizes(folder),
        "release": lambda options, folder: compare_with_release(options.rounds, folder),
        "timeline": lambda options, folder: measure_timeline(options.rounds, folder),
        "tracing": lambda options, folder: measure_tracing(options.rounds, folder),
        "ruby-speed": lambda _, folder: measure_ruby_speed(folder),
        "truth": lambda _, folder: measure_truth(folder),
        "alloc": lambda options, folder: measure_allocations(options.rounds, folder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--no-peers", action="store_true", help="only transect and the floor")
    parser.add_argument("--also", nargs="*", default=["python-3.9", "python-3.14"],
                        metavar="NAME-VERSION", help="interpreters besides the system's")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](options, folder)


if __name__ == "__main__":
    main()
