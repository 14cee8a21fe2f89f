"""A process with two children. Its arguments say whether it, and they, are `busy` or `idle`."""
import os
import signal
import sys


def live(manner):
    while manner == "busy":
        sum(range(1000))
    signal.pause()


def work_in_worker():
    live(sys.argv[2])


for _ in range(2):
    if not os.fork():
        work_in_worker()
print("ready", flush=True)
live(sys.argv[1])
