"""How long large profiles take to render and to open, and how that grows."""
import random
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path
from typing import Dict, List, Set, Tuple

from browser import chromium, load, resize
from profilers import TRANSECT

STACKS = 100_000
FUNCTIONS = 5_000
THREADS = 8
SAMPLES_PER_SLICE = 400
ROUNDS = 3
ENDINGS = ["html", "svg", "folded", "txt", "pb.gz", "speedscope.json", "trace.json", "csv",
           "transect"]


def folded_stacks(dice: random.Random) -> str:
    """Each branches off an earlier one, as a program's do."""
    frames = [f"Class{number % 700}.method_{number} (pkg/module_{number % 300}.py:{line})"
              if number % 2 else f"native_function_{number}"
              for number in range(FUNCTIONS) for line in (10, 20, 30)]
    stacks: List[Tuple[str, ...]] = [("app", "_start", *dice.sample(frames, 30))]
    seen: Set[Tuple[str, ...]] = set(stacks)
    while len(stacks) < STACKS:
        other = dice.choice(stacks)
        kept = max(8, len(other) - dice.randint(1, 14))
        stack = (*other[:kept], *dice.choices(frames, k=dice.randint(2, 14)))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    print(f"\n{STACKS:,} stacks of {statistics.mean(map(len, stacks)):.0f} frames on average")
    return "".join(f"{';'.join(stack)} 1\n" for stack in stacks)


def make_recording(path: Path, folded: str, samples: int, dice: random.Random) -> None:
    """The worst case: no two samples merge, and any thread may have any stack."""
    subprocess.run([TRANSECT, "report", "-", "-o", path], input=folded, text=True, check=True,
                   stderr=subprocess.DEVNULL)
    with sqlite3.connect(path) as database:
        stacks = [stack for stack, in database.execute("SELECT stack FROM _samples")]
        database.executescript("DELETE FROM _samples; DELETE FROM _threads")
        database.executemany("INSERT INTO _threads VALUES (?, 'app', 100, ?)",
                             [(number, 100 + number) for number in range(THREADS)])
        database.executemany("INSERT INTO _samples VALUES (?, ?, ?, 1)", (
            (number // SAMPLES_PER_SLICE, dice.randrange(THREADS),
             stacks[number] if number < STACKS else dice.choice(stacks))
            for number in range(samples)))
        database.executemany("UPDATE _about SET value = ? WHERE key = ?", [
            (samples, "reported"), (samples, "taken"), (10**6, "period_ns"),
            (5 * 10**7, "slice_ns")])


def render(recording: Path, output: Path) -> Tuple[float, float]:
    """Seconds, and peak megabytes."""
    output.unlink(missing_ok=True)
    start = time.monotonic()
    # A child of ours would start with our own peak.
    result = subprocess.run(["time", "-f", "%M", TRANSECT, "report", recording, "-o", output],
                            stderr=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - start, int(result.stderr.split()[-1]) * 1024 / 1e6


def measure(recording: Path) -> Dict[str, List[float]]:
    """For each output: seconds, megabytes of memory and megabytes of file."""
    results = {}
    for ending in ENDINGS:
        output = recording.with_name(f"out.{ending}")
        seconds, memory = zip(*(render(recording, output) for _ in range(ROUNDS)))
        results[ending] = [statistics.median(seconds), max(memory), output.stat().st_size / 1e6]
        if ending != "html":
            output.unlink()
    with chromium() as driver:
        resize(driver, 1440, 900)
        page = recording.with_name("out.html").as_uri()
        results["in the browser"] = [
            statistics.median(load(driver, page) for _ in range(ROUNDS)),
            driver.execute_script("return performance.memory.totalJSHeapSize") / 1e6, 0]
    return results


def compare_sizes(folder: str) -> None:
    dice = random.Random(1)
    folded = folded_stacks(dice)
    recording = Path(folder, "large.transect")
    results = []
    for samples in (10**6, 10**7):
        make_recording(recording, folded, samples, dice)
        results.append(measure(recording))
    print(f"  {'':18}{'1,000,000 samples':>27}{'ten times as many':>24}")
    print(f"  {'':18}{'seconds':>9}{'MB used':>9}{'MB file':>9}{'x time':>12}{'x memory':>12}")
    for name, (seconds, memory, size) in results[0].items():
        more = results[1][name]
        print(f"  {name:18}{seconds:9.2f}{memory:9.0f}{size:9.1f}{more[0] / seconds:12.1f}"
              f"{more[1] / memory:12.1f}", flush=True)
