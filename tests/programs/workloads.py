"""Small Python programs whose stacks are known. The first argument names one."""
import os
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def recurse(depth):
    if depth > 1:
        return recurse(depth - 1)
    burn(0.6)


def deep(depth):
    sys.setrecursionlimit(10000)
    recurse(int(depth))


def alternate(depth):
    if depth > 1:
        return sorted([depth - 1], key=alternate)
    burn(1.5)


def alternations(depth):
    alternate(int(depth))


def callback():
    import ctypes

    def compare(one, other):
        burn(0.3)
        return 0

    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, kind(compare))


def squeeze():
    import zlib

    data = os.urandom(1 << 20)
    while time.thread_time() < 0.4:
        zlib.compress(data)


def count():
    burn(0.4)  # in a thread


def threads():
    import threading

    workers = [threading.Thread(target=target) for target in (squeeze, count, count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def produce():
    for _ in range(10):
        yield burn(0.02)


def forward():
    yield from produce()


async def fetch():
    import asyncio

    for _ in range(10):
        burn(0.02)
        await asyncio.sleep(0)


async def handle():
    await fetch()


def suspended():
    import asyncio

    sum(1 for _ in forward())
    asyncio.run(handle())


def run_as(source):
    names = {"burn": burn}
    exec(compile(source, "made.py", "exec"), names)
    names.pop(source[4:source.index("(")])()
    names.clear()


def reuse(padding):
    """Functions that take each other's addresses. A caller's name tells which one is right."""
    callers = {"run_as": run_as}
    for number in range(60):
        exec(f"def caller_{number}(source): run_as(source)", callers)
    for number in range(60):
        name = f"made_{'x' * int(padding)}{number:02}"
        callers[f"caller_{number}"](f"def {name}(): burn(0.008)")


def edited():
    input("ready\n")
    for line in range(2, 10):
        run_as("def edit():" + "\n" * (line - 1) + " burn(0.04)")


class Cycle:
    def __del__(self):
        burn(0.005)


def collections():
    import gc
    import threading

    gc.disable()
    threading.Thread(target=squeeze).start()
    kept = [[number] for number in range(200000)]
    while time.thread_time() < 0.4 or len(kept) < 200010:
        cycle = Cycle()
        cycle.me = cycle
        del cycle
        kept.append(gc.collect())  # collects


def odd_names():
    names = {"burn": burn}
    path = "a;b\n\x1b[31m\udcff\u4e16.py"
    exec(compile("def \u51fd\u6570(): caf\xe9()\ndef caf\xe9(): burn(0.2)", path, "exec"), names)
    names["\u51fd\u6570"]()


def child_work():
    burn(max(0.05 - time.process_time(), 0.01))


def report_children():
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(usage.ru_utime + usage.ru_stime)


def spawn(together):
    for _ in range(50 // int(together)):
        command = [sys.executable, "-S", __file__, "child_work"]
        for pid in [os.posix_spawn(command[0], command, os.environ) for _ in range(int(together))]:
            os.waitpid(pid, 0)
    report_children()


def fork(together):
    for _ in range(50 // int(together)):
        for _ in range(int(together)):
            if os.fork() == 0:
                child_work()
                os._exit(0)
        for _ in range(int(together)):
            os.wait()
    report_children()


def sleeper():
    time.sleep(600)


def serve_request():
    burn(0.01)


def serve():
    print("ready", flush=True)
    while True:
        serve_request()


def sleepers():
    import threading

    for _ in range(200):
        threading.Thread(target=sleeper, daemon=True).start()
    time.sleep(0.1)
    serve()


def other_thread():
    while True:
        burn(0.01)


def two_threads():
    import threading

    threading.Thread(target=other_thread, daemon=True).start()
    serve()


def early_child():
    while True:
        burn(0.01)


def late_child():
    burn(0.1)


def family():
    """One child from the start, and another for each line of input."""
    if os.fork() == 0:
        early_child()
    print("ready", flush=True)
    for _ in sys.stdin:
        if os.fork() == 0:
            late_child()
            os._exit(0)
        os.wait()
        print("done", flush=True)


def varied():
    """A great many different stacks."""
    def left(bits):
        return (left, right)[bits & 1](bits >> 1) if bits > 1 else burn(0.0002)

    def right(bits):
        return (left, right)[bits & 1](bits >> 1) if bits > 1 else burn(0.0002)

    for bits in range(1 << 12, 3 << 11):
        left(bits)
    threads()
    print(time.process_time())


globals()[sys.argv[1]](*sys.argv[2:])
