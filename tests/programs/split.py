"""Spends CPU time on marked lines, and prints what each really took as JSON."""
import json
import time

clock = time.thread_time
spent = {"heavy": 0, "light": 0, "method": 0}


def burn(seconds):
    end = clock() + seconds
    while clock() < end:
        for _ in range(2000):
            pass


def two_lines(seconds):
    start = clock()
    burn(6 * seconds)  # heavy
    middle = clock()

    burn(seconds)  # light
    spent["heavy"] += middle - start
    spent["light"] += clock() - middle


class Cart:
    def total(self, seconds):
        start = clock()
        burn(3 * seconds)  # method
        spent["method"] += clock() - start


for number in range(100):
    two_lines(0.001 + number % 7 * 0.00003)
    Cart().total(0.001 + number % 7 * 0.00003)
print(json.dumps(spent))
