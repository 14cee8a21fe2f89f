"""A lock wait and its waker, with nothing from the library, which the test VM lacks."""
import _thread
import time


def holder():
    time.sleep(1)
    lock.release()


def waiter():
    lock.acquire()


lock = _thread.allocate_lock()
lock.acquire()
_thread.start_new_thread(holder, ())
waiter()
