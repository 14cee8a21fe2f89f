"""Spins on the clock under many distinct frames, and reports the time that was taken from it.

For each "SECONDS COUNT" on stdin, prints the nanoseconds of gaps in each of COUNT such windows.
"""
import sys
import time
from typing import Any, Dict

# One turn of the loop takes about 100 ns, and the cheapest interrupt some microseconds.
GAP_NS = 2000


def measure(seconds: float) -> int:
    clock = time.monotonic_ns
    last = clock()
    end = last + int(seconds * 1e9)
    gaps = 0
    while last < end:
        now = clock()
        if now - last > GAP_NS:
            gaps += now - last
        last = now
    return gaps


def serve() -> None:
    print("ready", flush=True)
    for line in sys.stdin:
        seconds, count = line.split()
        gaps = []
        for _ in range(int(count)):
            gaps.append(measure(float(seconds)))
        print(*gaps, flush=True)


def main() -> None:
    # <module>, main, serve and measure are frames too. Five files share the rest.
    levels = int(sys.argv[1]) - 4
    names: Dict[str, Any] = {f"handle_level_{levels}": serve}
    for level in range(levels):
        source = f"def handle_level_{level}():\n    handle_level_{level + 1}()\n"
        exec(compile(source, f"/srv/app/package/module_{level * 5 // levels}.py", "exec"), names)
    names["handle_level_0"]()


main()
