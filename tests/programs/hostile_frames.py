"""Damages its own frames and code in one way after another. The argument is scramble.c, built."""
import ctypes
import sys

library = ctypes.PyDLL(sys.argv[1])
library.with_word.argtypes = library.with_garbage.argtypes = [ctypes.c_uint64] * 2
HEADER = object.__basicsize__


def word(address):
    return ctypes.c_uint64.from_address(address).value


def frame_at(depth):
    address = id(sys._getframe(depth + 1))
    return word(address + HEADER + 8) if sys.version_info >= (3, 11) else address


def link_of(frame, caller):
    return next(at for at in range(frame, frame + 80, 8) if word(at) == caller)


def cycle():
    library.with_word(link_of(frame_at(1), frame_at(2)), frame_at(1))


def wild_link():
    library.with_word(link_of(frame_at(1), frame_at(2)), 1 << 62)


def garbage_frame():
    library.with_garbage(frame_at(1), 9)


def huge_name():
    library.with_word(id(huge_name.__code__.co_name) + HEADER, 1 << 62)


def huge_line_table():
    code = huge_line_table.__code__
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    library.with_word(id(table) + HEADER, (1 << 64) - 1)


def garbage_code():
    library.with_garbage(id(garbage_code.__code__) + HEADER, 20)


def unharmed():
    library.with_word(id(HEADER), word(id(HEADER)))


def through(damage):
    damage()


input("ready\n")
for each in (cycle, wild_link, garbage_frame, huge_name, huge_line_table, garbage_code, unharmed):
    through(each)
