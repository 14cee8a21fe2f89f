"""200 threads that each work a little and then sleep, for as long as the argument says."""
import random
import sys
import threading
import time


def work(seconds: float) -> None:
    while True:
        sum(range(1000))
        time.sleep(random.expovariate(1 / seconds))


for _ in range(200):
    threading.Thread(target=work, args=[float(sys.argv[1])], daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
