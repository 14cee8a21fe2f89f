"""Rounds that must all agree, in the way that the argument names. See zoo.h for what it says."""
import asyncio
import gc
import hashlib
import json
import os
import select
import sys
import threading
import time
import tracemalloc
import warnings
import zlib


class Node:
    def __init__(self, value, rest):
        self.value, self.rest, self.itself = value, rest, self


def values(node):
    while node:
        yield node.value
        node = node.rest


def work():
    node = None
    for number in range(300):
        node = Node(number ** 0.5, node)
    try:
        int("x")
    except ValueError:
        text = json.dumps({str(value): [value] * 3 for value in values(node)})
    return hashlib.sha256(zlib.decompress(zlib.compress(text.encode(), 1))).hexdigest()


def check():
    if work() != EXPECTED:
        print("a result has changed", file=sys.stderr)
        os._exit(3)


def threads():
    started = [threading.Thread(target=check) for _ in range(2)]
    for thread in started:
        thread.start()
    check()
    for thread in started:
        thread.join()


def tasks():
    async def task():
        await asyncio.sleep(0.01)
        check()

    async def both():
        await asyncio.gather(task(), task())

    asyncio.run(both())


def other_tools():
    """Uses the hooks that transect uses, as a test runner's plugins do."""
    events, collections = [], []
    tracemalloc.start()
    check()
    assert tracemalloc.get_traced_memory()[1] > 10000
    tracemalloc.stop()
    sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
    Node(0, None)
    sys.setprofile(None)
    assert ("call", "__init__") in events
    gc.callbacks.append(callback := lambda phase, _: collections.append(phase))
    gc.collect(0)
    gc.callbacks.remove(callback)
    assert collections[-2:] == ["start", "stop"]
    assert eval(f"lambda: {len(events)}")() == len(events)
    check()


def forks():
    child = os.fork()
    check()
    if not child:
        os._exit(7)
    assert os.waitpid(child, 0)[1] == 7 << 8


def greenlets():
    import greenlet

    def nested(depth):
        return nested(depth - 1) if depth else greenlet.getcurrent().parent.switch(check())

    started = [greenlet.greenlet(nested) for _ in range(3)]
    for depth, each in enumerate(started * 2):
        each.switch(10 * depth)
    assert all(each.dead for each in started)


def measure():
    def once():
        start = time.thread_time_ns()
        work()
        return time.thread_time_ns() - start
    return min(once() for _ in range(20))


warnings.simplefilter("error")
EXPECTED, one_round = work(), globals()[sys.argv[1]]
one_round()
print("ready", flush=True)
while True:
    one_round()
    if select.select([0], [], [], 0)[0]:
        if not os.read(0, 1):
            break
        print(measure(), flush=True)
