"""Threads whose waits are known. Each scenario prints what it measured itself, as JSON."""
import json
import os
import sys
import threading
import time


def timed(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


def holder(lock):
    time.sleep(0.3)
    lock.release()  # releases


def crunch(times):
    """Notes how long it was off the CPU, and on it."""
    start, used = time.monotonic(), time.thread_time()
    while time.thread_time() < used + 0.25:  # contends
        sum(range(20000))  # contends
    times.append((time.monotonic() - start - (time.thread_time() - used), time.thread_time()))


class Worker(threading.Thread):
    def run(self):
        time.sleep(0.05)


def known():
    truth, times, lock = {}, [], threading.Lock()
    truth["sleeps"] = timed(lambda: time.sleep(0.3))  # sleeps
    lock.acquire()
    threading.Thread(target=holder, args=[lock]).start()
    truth["locks"] = timed(lambda: lock.acquire())  # locks
    threads = [threading.Thread(target=crunch, args=[times]) for _ in range(2)] + [Worker()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    truth["contends"], truth["used"] = map(sum, zip(*times))
    io = os.read(os.open("/proc/self/io", os.O_RDONLY), 512)
    print(json.dumps({**truth, "rchar": int(io.split()[1]) + len(io), "wchar": int(io.split()[3])}))
    sys.stdout.flush()
    os._exit(0)  # Shutting down can read more.


def take_both(first, second, barrier):
    with first:
        barrier.wait()
        second.acquire()  # deadlocks


def deadlock():
    one, other, barrier = threading.Lock(), threading.Lock(), threading.Barrier(3)
    for locks in ((one, other), (other, one)):
        threading.Thread(target=take_both, args=[*locks, barrier]).start()
    barrier.wait()
    time.sleep(0.1)
    print("ready", flush=True)
    sys.stdin.readline()  # reads
    sys.setswitchinterval(1000)  # Otherwise the thread that waits for the GIL keeps waking.
    threading.Thread(target=holder, args=[one]).start()
    print("ready", flush=True)
    # Nothing lets go of the GIL during one operation.
    return sum(range(10**12))  # hogs


def write_small(file):
    os.write(file, b"x" * 10)  # small


def writes():
    input("ready\n")
    file = os.open("/dev/null", os.O_WRONLY)
    for _ in range(3000):
        write_small(file)
    for _ in range(200):
        os.write(file, b"x" * 5000)  # large


globals()[sys.argv[1]]()
