"""usage: late_sandbox.py ACTION

Once it has read a line, it has the kernel kill it for any system call beyond those that Python
needs. Then it works in a thread, in a forked child, or in a program that it executes.
"""
import ctypes
import os
import struct
import sys
import threading

# socket, connect, sendmsg, ftruncate, prctl, memfd_create, sched_yield, rt_tgsigqueueinfo
FORBIDDEN = [41, 42, 46, 77, 157, 319, 24, 297]
OPENAT = 257
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
KILL, ALLOW = 0x80000000, 0x7fff0000
SET_NO_NEW_PRIVS, SET_SECCOMP, MODE_FILTER = 38, 22, 2


def forbid(numbers):
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for number in numbers:
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, KILL)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert prctl(SET_SECCOMP, MODE_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)),
                 0, 0) == 0


def work():
    return bytearray(16 << 20)


def main(action):
    print("ready", flush=True)
    sys.stdin.readline()
    forbid(FORBIDDEN + [OPENAT] * (action == "thread"))
    if action == "thread":
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    elif action == "fork":
        if not os.fork():
            work()
            os._exit(0)
        assert os.wait()[1] == 0
    else:
        os.execv(sys.executable, [sys.executable, "-c", "print('unharmed')"])
    print("unharmed", flush=True)
    os._exit(0)


main(sys.argv[1])
