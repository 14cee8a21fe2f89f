"""Indexes documents in a pool of processes. The argument is the number of documents."""
import collections
import hashlib
import json
import multiprocessing
import random
import re
import sys
import zlib

WORDS = [f"word{number}" for number in range(2000)]
STOP_WORDS = WORDS[::10]


def fetch(number):
    words = random.Random(number).choices(WORDS, k=4000)
    return zlib.compress(json.dumps({"id": number, "body": " ".join(words)}).encode())


def tokenize(text):
    return re.findall(r"\w+", text.lower())


def index(number):
    raw = fetch(number)
    document = json.loads(zlib.decompress(raw))
    tokens = tokenize(document["body"])
    kept = [token for token in tokens if token not in STOP_WORDS]  # planted
    return hashlib.sha256(raw).hexdigest(), collections.Counter(kept).most_common(20)


def main():
    with multiprocessing.Pool(3) as pool:
        results = dict(pool.imap_unordered(index, range(int(sys.argv[1])), chunksize=8))
    print(len(results), "documents indexed")


if __name__ == "__main__":
    main()
