"""Makes short calls and then one that never returns: unfinished.py [wait] [kill | exit]"""
import os
import signal
import sys
import threading
import time


def serve(seconds, begun=None):
    if begun:
        begun.set()
    time.sleep(seconds)


def poll(until):
    while not until():
        time.sleep(0.001)


def main():
    for _ in range(3):
        serve(0.001)
        poll(lambda: True)
    begun = threading.Event()
    threading.Thread(target=serve, args=(1000, begun), daemon=True).start()
    begun.wait()
    time.sleep(0.3)


if "wait" in sys.argv:
    threading.Thread(target=poll, args=(lambda: False,), daemon=True).start()
    print("ready", flush=True)
    input()
main()
if "kill" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)
if "exit" in sys.argv:
    os._exit(0)
print("stuck", flush=True)
input()
