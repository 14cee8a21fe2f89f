"""Compares the cost of a sample, start-up and memory with the last release's, in turns."""
import csv
import shutil
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, List, Optional, Sequence

from contest import spread
from profilers import CACHE, HERTZ, PROFILER_CPU, TRANSECT, Attached
from spinners import SYSTEM_PYTHON, SYSTEM_RUBY, Target, spinning

RELEASE = "1b39f4a"
GIT = ["git", "-C", str(Path(__file__).resolve().parent.parent)]
FRAMES = 30
WARM_UP_SECONDS = 0.5
MEASURED_SECONDS = 1.0
# Any limit makes the BPF programs time themselves, and this one is never reached.
SELF_TIMED = ["--max-overhead", "100000"]

Figures = Dict[str, float]


@dataclass
class Workload:
    name: str
    interpreter: str
    script: str
    options: Sequence[str] = ()


WORKLOADS = [
    Workload("Python, stacks that repeat", SYSTEM_PYTHON, "target"),
    Workload("Ruby, stacks that repeat", SYSTEM_RUBY, "target"),
    Workload("Python, stacks that seldom repeat", SYSTEM_PYTHON, "wander"),
    Workload("The same, to a recording", SYSTEM_PYTHON, "wander", ["-o", "ours.transect"])]


def built_release() -> Optional[str]:
    """The release's program, with the default build options; or None without its history."""
    if not shutil.which("git") or subprocess.run([*GIT, "cat-file", "-e", f"{RELEASE}^{{commit}}"],
                                                 stderr=subprocess.DEVNULL).returncode:
        return None
    tree = CACHE / f"release-{RELEASE}"
    if not (tree / "build" / "build.ninja").exists():
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-x", "--no-same-owner", "--no-same-permissions"], cwd=tree,
                       input=subprocess.check_output([*GIT, "archive", RELEASE]), check=True)
        subprocess.run(["meson", "setup", "build"], cwd=tree, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "--quiet", "transect"], cwd=tree / "build", check=True)
    return str(tree / "build" / "transect")


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too, by the id of clock_getcpuclockid()."""
    return time.clock_gettime(~pid << 3 | 2)


def measure(transect: str, workload: Workload, target: Target, folder: str) -> Figures:
    command = ["taskset", "-c", PROFILER_CPU, transect, "profile", "-F", str(HERTZ), *SELF_TIMED,
               "--table", "about", "-o", "about.csv", *workload.options, "-p", str(target.pid)]
    start = time.monotonic()
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as tool:
        try:
            assert tool.stderr
            heading = tool.stderr.readline()
            first_seconds = time.monotonic() - start + 1 / HERTZ
            if not heading.startswith("Sampling at"):
                raise RuntimeError(f"{transect} did not begin as expected: {heading}")
            target.spin(WARM_UP_SECONDS)
            own_before, target_before = cpu_seconds(tool.pid), cpu_seconds(target.pid)
            target.spin(MEASURED_SECONDS)
            own_seconds = cpu_seconds(tool.pid) - own_before
            samples = (cpu_seconds(target.pid) - target_before) * HERTZ
            memory_bytes = Attached(tool.pid).memory_bytes()
        finally:
            tool.send_signal(signal.SIGINT)
        summary = tool.communicate()[1]
    if tool.returncode:
        raise RuntimeError(f"{transect} failed:\n{summary}")
    with open(Path(folder, "about.csv"), newline="") as file:
        about = {key: value for key, value in csv.reader(file)}
    taken = int(about["taken"])
    bpf_us, own_us = int(about["spent_in_kernel_ns"]) / 1e3 / taken, own_seconds * 1e6 / samples
    return {"CPU a sample (us)": bpf_us + own_us, "  in BPF": bpf_us, "  transect's own": own_us,
            "To the first sample (ms)": first_seconds * 1e3,
            "Peak memory and maps (MB)": memory_bytes / 1e6,
            "Samples sent to user space (%)": 100 - 100 * int(about["counted_in_kernel"]) / taken}


def compare(release: str, workload: Workload, rounds: int, folder: str) -> None:
    runs: Dict[str, List[Figures]] = {TRANSECT: [], release: []}
    with spinning(workload.interpreter, FRAMES, workload.script) as target:
        for number in range(rounds):
            for transect in (release, TRANSECT) if number % 2 else (TRANSECT, release):
                runs[transect].append(measure(transect, workload, target, folder))
    print(f"\n{workload.name:34}{'today':>8}{RELEASE:>9}  ratio (quartiles)")
    for name in runs[release][0]:
        ours, theirs = ([run[name] for run in runs[transect]] for transect in (TRANSECT, release))
        print(f"  {name:32}{statistics.median(ours):8.1f}{statistics.median(theirs):9.1f} ",
              spread([new / old for new, old in zip(ours, theirs)]), flush=True)


def compare_with_release(rounds: int, folder: str) -> None:
    print(f"\nBeside release {RELEASE}: {FRAMES} script frames at {HERTZ} Hz", flush=True)
    release = built_release()
    if not release:
        print("  Skipped: git does not find that commit here. It needs a clone with full history.")
        return
    for workload in WORKLOADS:
        compare(release, workload, max(rounds, 2), folder)
