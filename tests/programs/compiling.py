"""
For each character of its input, compiles and runs a new function, at most 250 a second, and prints
a dot. Names and paths are long, so that keeping them shows quickly. A second thread sleeps through
several periods.
"""
import sys
import threading
import time
from pathlib import Path

PADDING = "x" * 3500
FOLDER = Path.cwd().joinpath(*["y" * 200] * 16)


def sleeper():
    while True:
        time.sleep(4.5)


def spin():
    end = time.thread_time() + 0.0005
    while time.thread_time() < end:
        bytes(50_000)


def main():
    FOLDER.mkdir(parents=True)
    threading.Thread(target=sleeper, daemon=True).start()
    for number, _ in enumerate(iter(lambda: sys.stdin.read(1), "")):
        name, path = f"made_{number}_{PADDING}", FOLDER / f"made_{number}.py"
        text = f"def {name}(): spin()\n"
        path.write_text(text)
        names = {"spin": spin}
        exec(compile(text, str(path), "exec"), names)
        names[name]()
        print(end=".", flush=True)
        time.sleep(0.004)


main()
