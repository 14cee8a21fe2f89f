"""Checks callee_reader.c's library, argv[1], against `dis` and the standard library's syntax.

Prints how many calls of a name or an attribute there are, and how many of them it named.
"""
import ast
import ctypes
import dis
import re
import sys
import sysconfig
import types
from pathlib import Path

# In the order of enum python_opcode.
OPCODES = [
    ".*", "(PRE|INSTRUMENTED_)?CALL(?!_INTRINSIC).*", "STORE_(SUBSCR|SLICE).*", "DELETE_SUBSCR",
    "PUSH_NULL", "EXTENDED_ARG.*", "LOAD_NAME", "LOAD_METHOD.*", "LOAD_ATTR(_ADAPTIVE|_MODULE)?",
    "LOAD_GLOBAL(_ADAPTIVE|_BUILTIN)?", "LOAD_ATTR(_MODULE|_CLASS.*|_METHOD.*)?"]
MINOR, FREE_THREADED = sys.version_info.minor, bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
reader = ctypes.PyDLL(sys.argv[1])
reader.callee_at.restype = ctypes.c_char_p


def name_of(function):
    if isinstance(function, ast.Attribute):
        return "." + function.attr
    return function.id if isinstance(function, ast.Name) else None


def codes_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def check_file(path):
    """Yields the name and what was found for each call."""
    tree = ast.parse(path.read_bytes())
    names = {(node.end_lineno, node.end_col_offset): name_of(node.func)
             for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for code in codes_in(compile(tree, path.name, "exec")):
        for each in dis.get_instructions(code):
            if not re.fullmatch(OPCODES[1], each.opname):
                continue
            found = reader.callee_at(MINOR, FREE_THREADED, ctypes.py_object(code),
                                     code.co_linetable, len(code.co_linetable),
                                     code.co_firstlineno, each.offset)
            name = names.get((each.positions.end_lineno, each.positions.end_col_offset))
            # A private name has its class in front.
            assert not found or found.decode() == name or name and "__" in name, (path, each, found)
            yield name, found


opcode_names = {number: name for name, number in dis._all_opmap.items()}
for number in range(256):
    assert re.fullmatch(OPCODES[reader.opcode_of(MINOR, number)], opcode_names.get(number, ""))
files = sorted(Path(ast.__file__).parent.glob(sys.argv[2]))
calls = [bool(found) for path in files for name, found in check_file(path) if name]
print(len(calls), sum(calls))
