"""Calls extension.c's functions. A line's comment has the name that its samples should bear."""
import time

import extension

STATIC, HEAP, LONG = extension.Static(), extension.Heap(), [0] * 100000
second, stranger = extension.second, extension.stranger

CALLS = [
    lambda: extension.tail_call(),  # extension.tail_call
    lambda: extension.rare(),  # extension.rare
    lambda: second(),  # extension.first or second
    lambda: STATIC.method(),  # extension.Static.method
    lambda: HEAP.method(),  # extension.Heap.method
    lambda: stranger(),  # none
    lambda: extension.unlisted(),  # none
    lambda: extension.doubled(LONG) is None,  # none
]

for call in CALLS:
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        call()
