"""A little of all that transect records: work, waits, a child, objects, collections and imports."""
import _thread
import gc
import os
import time
import zlib


class Order:
    def __init__(self, size):
        self.items = bytearray(size)
        self.itself = self


def price(order):
    return sum(order.items)


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        price(Order(100000))


def squeeze(done):
    data = zlib.compress(os.urandom(1 << 21))
    time.sleep(0.1)
    with open(os.devnull, "wb", buffering=0) as sink:
        for size in (1, 100, 100, 5000):
            sink.write(data[:size])
    done.release()


def main():
    import colorsys  # noqa: F401
    try:
        import no_such_module  # noqa: F401
    except ImportError:
        pass
    kept = [Order(1 << 16) for _ in range(50)]
    if not os.fork():
        work(0.1)
        os._exit(0)
    os.wait()
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(squeeze, (done,))
    work(0.05)
    done.acquire()
    gc.collect()
    work(0.25)
    return kept


orders = main()
