"""Checks the decoder in the library that is named against this interpreter's own line numbers."""
import argparse
import asyncio.base_events
import ctypes
import inspect
import sys

ours = ctypes.CDLL(sys.argv[1]).python_line_at
theirs = ctypes.pythonapi.PyCode_Addr2Line
line_format = min(sys.version_info.minor - 9, 2)
checked = 0


def check(code):
    global checked
    table = code.co_linetable if line_format else code.co_lnotab
    for offset in range(0, len(code.co_code), 2):
        line = ours(line_format, table, ctypes.c_size_t(len(table)), code.co_firstlineno, offset)
        assert line == max(theirs(ctypes.py_object(code), offset), 0), (code, offset)
        checked += 1
    for constant in code.co_consts:
        if inspect.iscode(constant):
            check(constant)


for module in (argparse, asyncio.base_events, inspect):
    check(compile(inspect.getsource(module), "module", "exec"))
print(checked)
