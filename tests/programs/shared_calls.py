"""Calls built-ins that share their code, in each way that a script can.

A line's comment has the function that runs. After a "?", the call does not show which that is.
"""
import operator
import sqlite3
import sys
import time
import types

import extension

# Each call outlasts two sampling periods. A cycle of short ones could keep step with the timer.
NUMBERS = list(range(400000))
ROWS, ARGUMENTS = [NUMBERS] * 2, (NUMBERS,)
STATIC = extension.Static()
DATABASE = sqlite3.connect(":memory:")
QUERY = "with recursive n(i) as (select 1 union all select i + 1 from n limit 2000) " \
        "select sum(i) from n"
HOLDER = types.SimpleNamespace(min=max, first=extension)
largest, first, left = max, extension.second, STATIC.right


def in_parameter(min):
    return min(NUMBERS),  # ? max


def on_several_lines():
    return (STATIC
            .right(  # extension.Static.right
            ),
            max(  # max
                NUMBERS),
            (HOLDER.first  # ? extension.second
             .second(*())))


def items():
    STATIC[0] = 0,  # extension.Static.__setitem__
    del STATIC[0],  # extension.Static.__delitem__


CALLS = [
    lambda: min(NUMBERS),  # min
    lambda: max(NUMBERS, default=STATIC.left),  # max
    lambda: min(*ARGUMENTS),  # ? min
    lambda: min(NUMBERS) + max(NUMBERS),  # min max
    lambda: extension.first(),  # extension.first
    lambda: HOLDER.first.second(),  # extension.second
    lambda: STATIC.left(),  # extension.Static.left
    lambda: (STATIC or None).right(),  # extension.Static.right
    lambda: extension.stranger(),  # extension.stranger
    lambda: DATABASE.execute(QUERY),  # sqlite3.Connection.execute
    lambda: DATABASE.cursor().execute(QUERY),  # sqlite3.Cursor.execute
    lambda: largest(NUMBERS),  # ? max
    lambda: first(),  # ? extension.second
    lambda: left(),  # ? extension.Static.right
    lambda: HOLDER.min(NUMBERS),  # ? max
    lambda: (max if NUMBERS else min)(NUMBERS),  # ? max
    lambda: (min if not NUMBERS else max)(NUMBERS),  # ? max
    lambda: (max or min)(NUMBERS),  # ? max
    lambda: [min, max][1](NUMBERS),  # ? max
    lambda: STATIC.near.left.__self__.right(),  # ? extension.Static.right extension.Static.near
    lambda: (max, *map(min, ROWS)),  # ? min map.__next__ list.extend tuple
    lambda: STATIC.near.far,  # ? extension.Static.near extension.Static.far
    lambda: operator.delitem(STATIC, 0),  # ? operator.delitem extension.Static.__delitem__
    lambda: max(map(min, ROWS)),  # max
    lambda: max(ROWS, key=min),  # max
    lambda: in_parameter(max),
    on_several_lines,
    items,
]

if "monitored" in sys.argv:
    sys.monitoring.use_tool_id(2, "test")
    sys.monitoring.set_events(2, sys.monitoring.events.CALL)
for call in CALLS:
    end = time.thread_time() + (0.025 if call.__name__ == "<lambda>" else 0.08)
    while time.thread_time() < end:
        call()
# Samples can wait a second to be read, and calls are looked up only while their process lives.
time.sleep(1.3)
