"""Runs under a thread, functions and files whose names would break a careless format."""
import ctypes
import sys
import time

NAMES = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"double\" 'single', \\ &amp;",
         "semi;colon 12", "new\nline\r\t", "\x1b[31m\x07\u202e", "=1+1", "函数", "bad\udcff\uffff"]
# As every output spells them. Folded stacks escape ";" too.
SPELLED = NAMES[:4] + [r"new\x0aline\x0d\x09", r"\x1b[31m\x07\u202e", "=1+1", "函数",
                       r"bad\xff\uffff"]
THREAD = "</script>=;\"\x1b"
PR_SET_NAME = 15


def spin():
    end = time.process_time() + 0.04
    while time.process_time() < end:
        pass


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_NAME, THREAD.encode())
    for name in NAMES:
        names = {"co_name": name, "co_filename": name + ".py"}
        if sys.version_info >= (3, 11):
            names["co_qualname"] = name
        exec(spin.__code__.replace(**names))
