"""Four threads wait for 0.3 s, until a function that returns at once wakes them."""
import threading
import time

GO = threading.Event()


def waiter():
    GO.wait()


def announce():
    GO.set()


threads = [threading.Thread(target=waiter) for _ in range(4)]
for thread in threads:
    thread.start()
time.sleep(0.3)
announce()
for thread in threads:
    thread.join()
