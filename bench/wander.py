"""Takes a new random path through 200 functions on each descent, so that stacks seldom repeat.

It answers the same requests as target.py, but measures no gaps.
"""
import random
import sys
import time
from typing import Any, Callable, Dict, List

FUNCTIONS = 200
SOURCE = """def step_{}(levels):
    return choose(steps)(levels - 1) if levels else sum(range(1000))
"""


def main() -> None:
    steps: List[Callable[[int], int]] = []
    names: Dict[str, Any] = {"steps": steps, "choose": random.Random(1).choice}
    for number in range(FUNCTIONS):
        exec(compile(SOURCE.format(number), f"/srv/app/module_{number // 10}.py", "exec"), names)
        steps.append(names[f"step_{number}"])
    # <module>, main and the last step are frames too.
    levels = int(sys.argv[1]) - 3
    print("ready", flush=True)
    for line in sys.stdin:
        seconds, count = line.split()
        end = time.monotonic() + float(seconds) * int(count)
        while time.monotonic() < end:
            steps[0](levels)
        print(flush=True)


main()
