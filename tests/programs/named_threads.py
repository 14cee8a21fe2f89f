"""Threads that each run only the function that has their name, so a stack shows the right one."""
import _thread
import ctypes
import os
import sys
import threading
import time

SET_ROBUST_LIST = 273
LONG_NAME = "überweisung-€-\U0001f4b6-with-a-long-name"
kept = []


def work(seconds, naps=False):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        kept[:] = [bytes(100_000)]
        sum(range(30_000))
        if naps:
            time.sleep(0.002)


def named(name):
    """A function with this name, for `work`."""
    def call(*arguments):
        work(*arguments)
    names = {"co_qualname": f"as {name}"} if sys.version_info >= (3, 11) else {}
    call.__code__ = call.__code__.replace(co_name=f"as {name}", **names)
    return call


def start(name, *arguments, target=None, kind=threading.Thread):
    thread = kind(name=name, target=target or named(name), args=arguments, daemon=True)
    thread.start()
    return thread


class Crowded(threading.Thread):
    """Has too many attributes for keys that its class shares."""

    def __init__(self, **options):
        vars(self).update({f"field_{number}": number for number in range(300)})
        super().__init__(**options)


class Slotted(threading.Thread):
    __slots__ = ("one", "two")


class Inspected(threading.Thread):
    """Has had its __dict__ made."""

    def __init__(self, **options):
        super().__init__(**options)
        self.fields = vars(self)


def without_robust_list(seconds, naps):
    """Like a thread of musl's."""
    ctypes.CDLL(None).syscall(SET_ROBUST_LIST, ctypes.c_void_p(), ctypes.c_size_t(24))
    threading.current_thread().name = "no-list"
    named("no-list")(seconds, naps)


def assorted(seconds):
    _thread.start_new_thread(named("nobody"), (seconds, True))
    return [start("payments-1", seconds, True), start(LONG_NAME, seconds, True),
            start("crowded", seconds, True, kind=Crowded),
            start("slotted", seconds, True, kind=Slotted),
            start("inspected", seconds, True, kind=Inspected),
            start("no-list", seconds, True, target=without_robust_list)]


def run():
    let_transect_settle()
    for thread in assorted(0.015):
        thread.join()


def serve():
    assorted(1000)
    print("ready", flush=True)
    sys.stdin.read()


def let_transect_settle():
    """At first it is busy with the interpreter's files, and reads no names meanwhile."""
    work(0.02)
    time.sleep(0.2)


def brief():
    let_transect_settle()
    for number in range(40):
        start(f"request-{number}", 0.01).join()


def naps():
    let_transect_settle()
    for number in range(20):
        start(f"request-{number}", 0.03, target=time.sleep).join()


def renamed():
    def body():
        named("before")(0.6)
        threading.current_thread().name = "after"
        end = time.monotonic() + 2
        while time.monotonic() < end:
            named("after")(0.01)
    start("before", target=body).join()


def restless():
    def body():
        end = time.monotonic() + 2
        while time.monotonic() < end:
            threading.current_thread().name = f"job-{time.monotonic_ns()}"
            work(0.001)
    start("job", target=body).join()


def forks():
    let_transect_settle()

    def body():
        child = os.fork()
        if not child:
            thread = start("in-child", 0.05)
            named("forker")(0.05)
            thread.join()
            os._exit(0)
        os.waitpid(child, 0)
    start("forker", target=body).join()


def crowd(count):
    threading.stack_size(1 << 18)
    never = threading.Event()
    for number in range(int(count)):
        start(f"idle-{number}", target=never.wait)
    print("ready", flush=True)
    sys.stdin.read()


globals()[sys.argv[1]](*sys.argv[2:])
