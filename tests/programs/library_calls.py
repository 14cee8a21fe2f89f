"""Calls numpy and pandas. A line's comment has the name that its samples should bear."""
import time

import numpy
from pandas._libs import hashtable, lib

VALUES = numpy.random.rand(100000)
INTEGERS = numpy.arange(100000)
OBJECTS = VALUES.astype(object)
TABLE = hashtable.Int64HashTable()

CALLS = [
    lambda: VALUES.argsort(),  # numpy.ndarray.argsort
    lambda: numpy.array(OBJECTS, float),  # numpy.array
    lambda: numpy.concatenate([VALUES, VALUES]),  # numpy.concatenate
    lambda: numpy.sort(VALUES),  # sort
    lambda: VALUES[INTEGERS],  # numpy.ndarray.__getitem__
    lambda: lib.maybe_convert_objects(OBJECTS),  # pandas._libs.lib.maybe_convert_objects
    lambda: TABLE.map_locations(INTEGERS),  # pandas._libs.hashtable.Int64HashTable.map_locations
]

for call in CALLS:
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        call()
