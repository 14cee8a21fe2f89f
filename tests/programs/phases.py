"""Two processes, one with two threads, that each do one thing and then another."""
import gc
import os
import threading
import time
import zlib

PHASE_SECONDS = 0.5


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))  # hot


def early():
    spin(PHASE_SECONDS)


def late():
    spin(PHASE_SECONDS)
    gc.collect()


def squeeze():
    data = os.urandom(1 << 18)
    for _ in range(20):
        zlib.compress(data)


def in_child():
    spin(PHASE_SECONDS)
    os._exit(0)


if not os.fork():
    in_child()
early()
os.wait()
time.sleep(0.2)
thread = threading.Thread(target=squeeze)
thread.start()
late()
thread.join()
