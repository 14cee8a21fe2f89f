"""Collects garbage, wakes another thread, and runs deeper than a stack is walked."""
import gc
import json
import queue
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sorted(json.loads("[3, 1, 2]"), key=lambda number: -number)


def descend(depth):
    return descend(depth - 1) if depth else spin(0.05)


def descend_through_builtins(depth):
    return list(map(descend_through_builtins, [depth - 1])) if depth else spin(0.05)


def consume(jobs):
    while jobs.get():
        spin(0.01)


def main():
    sys.setrecursionlimit(10000)
    jobs = queue.Queue()
    consumer = threading.Thread(target=consume, args=(jobs,))
    consumer.start()
    cycles = [[] for _ in range(200000)]
    for _ in range(5):
        gc.collect()
        jobs.put(len(cycles))
    descend(3000)
    descend_through_builtins(400)
    jobs.put(None)
    consumer.join()


main()
