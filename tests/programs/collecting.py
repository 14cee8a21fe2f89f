"""The same as collecting.rb, in Python."""
import gc
import queue
import sys
import threading
import time


def start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Finalised:
    """Lets other threads run in the middle of a collection."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.005)


def collector():
    kept = [[] for _ in range(300_000)]
    print("ready", flush=True)
    while kept:
        Finalised()
        gc.collect()


def naps():
    while True:
        time.sleep(0.002)


def sleeps():
    time.sleep(1000)


def spins():
    while True:
        pass


def yields():
    while True:
        time.sleep(0)


def pops(items):
    items.get()


def bystanders():
    for function in (naps, sleeps, yields):
        start(function)
    start(pops, queue.SimpleQueue())
    time.sleep(0.05)
    collector()


def contention():
    sys.setswitchinterval(1e-5)
    for _ in range(12):
        start(spins)
    print("ready", flush=True)
    sleeps()


def two_locks():
    from concurrent import interpreters

    start(interpreters.create().exec, "print('ready', flush=True)\nwhile True: pass")
    spins()


def allocator():
    """Collections that the interpreter starts by itself."""
    kept = []
    while time.process_time() < 0.5:
        kept.append([[] for _ in range(100)])


globals()[sys.argv[1]]()
