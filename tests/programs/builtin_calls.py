"""Calls common built-ins, each on a line of its own, for a share of argv[1] CPU seconds each.

A line's comment has the name that its samples should bear, and then any that it calls in turn.
"""
import binascii
import collections
import csv
import datetime
import decimal
import hashlib
import heapq
import json
import math
import os
import pickle
import random
import re
import socket
import sqlite3
import struct
import sys
import time
import zlib

NUMBERS = [random.random() for _ in range(20000)]
INTEGERS = list(range(20000))
ZEROS = [0] * 50000
WORDS = [str(number) for number in INTEGERS]
TEXT = " ".join(WORDS)
ACCENTED = TEXT.replace("1", "é")
LINES = "\n".join(WORDS)
DATA = TEXT.encode()
ENCODED = ACCENTED.encode()
PACKED = zlib.compress(DATA)
PICKLED = pickle.dumps(WORDS)
DOCUMENT = json.dumps(WORDS)
TABLE = dict(zip(WORDS, INTEGERS))
PAIRS = list(TABLE.items())
MEMBERS = set(WORDS)
DIGITS = "7" * 4000
LARGE = decimal.Decimal(DIGITS)
NUMBERS_AS_TUPLE = tuple(NUMBERS[:2000])
FIELDS = "{}" * 2000
PATTERN = re.compile(r"\d+7 ")
ABSENT = re.compile(r"\d+x")
LAYOUT = struct.Struct("20000q")
BLOCK = LAYOUT.pack(*INTEGERS)
NOW = datetime.datetime(2020, 1, 2)
DATES = "%Y-%m-%d " * 100
DIGEST = hashlib.sha256()
DATABASE = sqlite3.connect(":memory:")
CURSOR = DATABASE.cursor()
COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n limit 5000) "
QUERY = COUNTING + "select sum(i) from n"
WRITER = csv.writer(open(os.devnull, "w"))
ZERO = open("/dev/zero", "rb", buffering=0)
ZERO_FD = ZERO.fileno()
LEFT, RIGHT = socket.socketpair()
LEFT.sendall(DATA)
LIBRARY = os.path.dirname(os.__file__)
ENCODER = json.encoder.c_make_encoder(None, None, json.encoder.c_encode_basestring_ascii, None,
                                      ":", ",", False, False, True)
SCANNER = json.scanner.c_make_scanner(json.JSONDecoder())
BASE64 = binascii.b2a_base64(DATA)
PEEK = int(socket.MSG_PEEK)
ROUNDS = 3

CALLS = [
    lambda: sorted(NUMBERS),  # sorted list.sort
    lambda: INTEGERS.sort(),  # list.sort
    lambda: sum(NUMBERS),  # sum
    lambda: min(NUMBERS),  # min
    lambda: max(NUMBERS),  # max
    lambda: any(ZEROS),  # any
    lambda: all(WORDS),  # all
    lambda: list(TABLE),  # list list.extend
    lambda: tuple(MEMBERS),  # tuple
    lambda: set(WORDS),  # set
    lambda: dict(PAIRS),  # dict
    lambda: int(DIGITS),  # int
    lambda: repr(NUMBERS),  # repr
    lambda: str(INTEGERS),  # str
    lambda: pow(3, 10 ** 18, 10 ** 18 + 9),  # pow
    lambda: compile(DOCUMENT, "words", "eval"),  # compile
    lambda: WORDS.index("19999"),  # list.index
    lambda: WORDS.count("7"),  # list.count
    lambda: "absent" in WORDS,  # list.__contains__
    lambda: ",".join(WORDS),  # str.join
    lambda: TEXT.split(),  # str.split
    lambda: LINES.splitlines(),  # str.splitlines
    lambda: TEXT.replace("1", "one"),  # str.replace
    lambda: ACCENTED.upper(),  # str.upper
    lambda: TEXT.count("12"),  # str.count
    lambda: TEXT.find("1 1 1"),  # str.find
    lambda: FIELDS.format(*NUMBERS_AS_TUPLE),  # str.format
    lambda: ACCENTED.encode(),  # str.encode
    lambda: ENCODED.decode(),  # bytes.decode
    lambda: TABLE.copy(),  # dict.copy
    lambda: TABLE.update(PAIRS),  # dict.update
    lambda: MEMBERS.intersection(WORDS),  # set.intersection
    lambda: PATTERN.findall(TEXT),  # re.Pattern.findall
    lambda: PATTERN.sub("", TEXT),  # re.Pattern.sub
    lambda: ABSENT.search(TEXT),  # re.Pattern.search
    lambda: zlib.compress(DATA),  # zlib.compress
    lambda: zlib.decompress(PACKED),  # zlib.decompress
    lambda: zlib.crc32(DATA),  # zlib.crc32
    lambda: binascii.a2b_base64(BASE64),  # binascii.a2b_base64
    lambda: hashlib.md5(DATA),  # hashlib.md5
    lambda: DIGEST.update(DATA),  # _hashlib.HASH.update
    lambda: hashlib.pbkdf2_hmac("sha1", b"a", b"b", 1000),  # hashlib.pbkdf2_hmac
    lambda: ENCODER(NUMBERS, 0),  # _json.Encoder.__call__
    lambda: SCANNER(DOCUMENT, 0),  # _json.Scanner.__call__
    lambda: pickle.dumps(TABLE),  # pickle.dumps
    lambda: pickle.loads(PICKLED),  # pickle.loads
    lambda: LAYOUT.unpack(BLOCK),  # struct.Struct.unpack
    lambda: WRITER.writerows(PAIRS),  # csv.writer.writerows
    lambda: CURSOR.execute(QUERY),  # sqlite3.Cursor.execute
    lambda: math.fsum(NUMBERS),  # math.fsum
    lambda: math.factorial(3000),  # math.factorial
    lambda: heapq.heapify(INTEGERS),  # heapq.heapify
    lambda: collections.deque(WORDS, 1),  # collections.deque collections.deque.extend
    lambda: LARGE.sqrt(),  # decimal.Decimal.sqrt
    lambda: NOW.strftime(DATES),  # datetime.date.strftime
    lambda: random.getrandbits(1000000),  # random.Random.getrandbits
    lambda: os.listdir(LIBRARY),  # os.listdir
    lambda: os.read(ZERO_FD, 1000000),  # os.read
    lambda: ZERO.read(1000000),  # io.FileIO.read
    lambda: RIGHT.recv(100000, PEEK),  # socket.socket.recv
]

# In rounds, so that each call is first sampled long before the process ends.
for call in CALLS * ROUNDS:
    end = time.thread_time() + float(sys.argv[1]) / len(CALLS) / ROUNDS
    while time.thread_time() < end:
        for _ in range(5):
            call()
