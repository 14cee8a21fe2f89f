"""Grows, collects, shrinks and sleeps. The Austin files in tests/other_tools are of this."""
import gc
import time


def grow():
    return [[] for _ in range(300000)]


def collect():
    for _ in range(6):
        gc.collect()


def rest():
    time.sleep(0.1)


kept = grow()
collect()
del kept
rest()
