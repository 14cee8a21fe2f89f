"""One thread waits for logging's lock, deep in that library, while another holds it."""
import logging
import threading
import time

holding = threading.Event()


class Slow(logging.Handler):
    def emit(self, record):
        if not holding.is_set():
            holding.set()
            time.sleep(0.4)


def save_order():
    logging.warning("saved")  # holds


def charge_card():
    holding.wait()
    logging.warning("charged")  # waits


logging.basicConfig(handlers=[Slow()])
threads = [threading.Thread(target=save_order, name="orders-1"),
           threading.Thread(target=charge_card, name="payments-1")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
