"""Workers that queue for one lock, whose holder is slow. The argument is how many seconds."""
import json
import queue
import sys
import threading
import time


class Accounts:
    def __init__(self):
        self.lock = threading.Lock()
        self.balances = {}

    def credit(self, account, amount):
        with self.lock:  # convoy
            self.balances[account] = self.balances.get(account, 0) + amount
            time.sleep(0.005)  # planted


def pay(accounts, end):
    while time.monotonic() < end:
        payment = json.loads(json.dumps({"account": 7, "amount": 5, "items": list(range(500))}))
        accounts.credit(payment["account"], payment["amount"])


def send_mail(outbox):
    while True:
        print(outbox.get())


def main():
    accounts, end = Accounts(), time.monotonic() + float(sys.argv[1])
    for number in range(8):
        threading.Thread(target=send_mail, args=(queue.Queue(),), name=f"mail-{number}",
                         daemon=True).start()
    workers = [threading.Thread(target=pay, args=(accounts, end), name=f"payments-{number}")
               for number in range(6)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
