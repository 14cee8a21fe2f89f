"""Targets and files that mean harm. None may crash or hang transect, or leak a file."""
import gzip
import os
import random
import re
import shutil
import sqlite3
import struct

import pytest
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, checked, finish, profile,
                     profile_on_cue, run, running, sampling)

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
RECORDING = ROOT / "tests/recordings/version-1.transect"
# Far more than any of these needs, and far less than it would take without its limit.
WITHIN_LIMITS = ["prlimit", "--cpu=20", f"--data={4 << 30}"]
TERABYTE = 1 << 40


@pytest.fixture
def scramble(compiled):
    return compiled("scramble.c", "-O1", "-shared", "-fPIC")


def test_damaged_python_frames(tmp_path, python, scramble):
    result = profile_on_cue(tmp_path, [python.path, PROGRAMS / "hostile_frames.py", scramble],
                            "-F", 999)
    for damage in ("cycle", "wild_link"):
        result.assert_mostly(lambda stack: not stack.whole and stack.script.count("through") <= 1,
                             0.8, among=lambda stack: stack.has(damage, "with_word"), at_least=10)
    assert result.under("huge_line_table") and result.under("with_garbage")
    assert result.under("<module>", "through", "unharmed", "with_word") >= 10


def test_damaged_ruby_frames(tmp_path, scramble):
    result = profile(tmp_path, "-F", "999", "--", "/usr/bin/ruby", "--disable-gems",
                     PROGRAMS / "hostile_frames.rb", scramble)
    assert result.under("with_garbage") >= 30
    assert result.count(lambda stack: stack.whole and "unharmed" in ";".join(stack.frames)) >= 10


class Elf:
    """A program to damage. The loader reads no section, so it still runs."""

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        (self.table,), (count, names) = self.get("Q", 0x28), self.get("HH", 0x3c)
        (strings,) = self.get("Q", self.table + 64 * names + 24)
        self.headers = {
            self.data[strings + self.get("I", at)[0]:].partition(b"\0")[0].decode(): at
            for at in range(self.table, self.table + 64 * count, 64)}

    def get(self, form, at):
        return struct.unpack_from("<" + form, self.data, at)

    def place(self, name, *offset_and_size):
        if offset_and_size:
            struct.pack_into("<QQ", self.data, self.headers[name] + 24, *offset_and_size)
        return self.get("QQ", self.headers[name] + 24)

    def replace(self, name, contents):
        self.data += bytes(-len(self.data) % 8)
        self.place(name, len(self.data), len(contents))
        self.data += contents

    def save(self, path):
        path.write_bytes(self.data)
        path.chmod(0o755)
        return path


@pytest.fixture
def program(compiled):
    return compiled("inlined.c", "-O2", "-g")


def profile_with_lines(tmp_path, *command):
    """Returns the folded stacks."""
    checked(*WITHIN_LIMITS[:2], TRANSECT, "profile", "--inline", "-o", tmp_path / "a.folded",
            "--", *command)
    return (tmp_path / "a.folded").read_text()


def side_by_side(*paths):
    return ["sh", "-c", 'for each; do "$each" & done; wait', "sh", *paths]


def test_garbage_in_each_kind_of_table(tmp_path, program):
    dice, paths = random.Random(1), []
    for name in (".eh_frame", ".eh_frame_hdr", ".symtab", ".debug_line", ".debug_info"):
        elf = Elf(program)
        offset, size = elf.place(name)
        for _ in range(size // 8):
            elf.data[offset + dice.randrange(size)] = dice.choice([0, 0x7f, 0x80, 0xff])
        paths.append(elf.save(tmp_path / name[1:]))
    folded = profile_with_lines(tmp_path, *side_by_side(*paths))
    assert {line.partition(";")[0] for line in folded.splitlines()} >= {path.name for path in paths}


def test_tables_that_are_huge_or_misaligned(tmp_path, program):
    paths = []
    for name, offset in ((".symtab", 0), (".symtab", 1), (".rela.plt", 0), (".debug_info", 0)):
        elf = Elf(program)
        start, size = elf.place(name)
        elf.place(name, start + offset, size if offset else TERABYTE // 48 * 24)
        paths.append(elf.save(tmp_path / f"hole{len(paths)}"))
        os.truncate(paths[-1], TERABYTE)
    assert "hole0;" in profile_with_lines(tmp_path, *side_by_side(*paths))


def test_cfi_that_takes_hours_to_interpret(tmp_path):
    (tmp_path / "slow.s").write_text("""
        .globl main; .type main, @function; main: .cfi_startproc
        .rept 20000; .cfi_escape 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
        .cfi_escape 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0; .endr
        mov $5000, %ecx
        0: .rept 60000; nop; .cfi_escape 0; .endr; dec %ecx; jnz 0b
        xor %eax, %eax; ret; .cfi_endproc; .size main, . - main
        .section .note.GNU-stack""")
    checked("gcc", "slow.s", "-o", "slow", cwd=tmp_path)
    assert "main" in profile_with_lines(tmp_path, tmp_path / "slow")


def test_siblings_that_lead_into_children(tmp_path, program):
    elf = Elf(program)
    # A unit with an address range, and namespaces that have a sibling and children.
    elf.replace(".debug_abbrev", bytes([1, 0x11, 1, 0x11, 1, 0x12, 1, 0, 0,
                                        2, 0x39, 1, 0x01, 0x13, 0, 0, 0]))
    unit = struct.pack("<HIBBQQ", 4, 0, 8, 1, 1, 1 << 32)
    for _ in range(100):
        unit += struct.pack("<BI", 2, 4 + len(unit) + 5)
    elf.replace(".debug_info", struct.pack("<I", len(unit) + 101) + unit + bytes(101))
    assert "checkout" in profile_with_lines(tmp_path, elf.save(tmp_path / "nested"))


def test_a_name_that_demangles_to_terabytes(tmp_path, program):
    """Each template has the one before for both of its arguments."""
    name = "_Z1fI1AIiiE" + "".join(f"S0_IS{last}_S{last}_E"
                                   for last in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") + "Evv"
    checked("objcopy", f"--redefine-sym=checkout={name}", "--strip-debug", program, tmp_path / "a")
    assert name in profile_with_lines(tmp_path, tmp_path / "a")


def test_a_library_that_is_truncated_again_and_again(tmp_path, compiled):
    """Each copy is cut short a little later after its code first ran."""
    script = """import ctypes, os, shutil, sys, time
for index in range(40):
    path = shutil.copy(sys.argv[1], f"{sys.argv[2]}/{index}.so")
    if not os.fork():
        word = ctypes.c_uint64()
        ctypes.CDLL(path).with_word(ctypes.byref(word), 0)
        os._exit(0)
    time.sleep(0.002 + index / 4000)
    os.truncate(path, index % 2 * 8192)
    os.wait()"""
    assert profile_with_lines(tmp_path, "prlimit", "--core=0", SYSTEM_PYTHON, "-c", script,
                              compiled("scramble.c", "-g", "-shared", "-fPIC"), tmp_path)


@pytest.mark.parametrize("kind", ["open", "secret", "closed", "fifo", "hole"])
def test_a_debug_file_that_is_a_link_to(tmp_path, open_folder, compiled, kind):
    program = compiled("inlined.c", "-O2", "-g", "-Wl,--build-id=none")
    real, link = open_folder / "inner/real", open_folder / "app.debug"
    real.parent.mkdir(mode=0o700 if kind == "closed" else 0o755)
    shutil.copy(program, real)
    link.symlink_to(real)
    checked("objcopy", "--strip-all", f"--add-gnu-debuglink={link}", program, open_folder / "app")
    # Its owner stands in for the user if the process has gone before we look.
    os.chown(open_folder / "app", 65534, 65534)
    real.chmod(0o600 if kind == "secret" else 0o644)
    if kind == "fifo":
        real.unlink()
        os.mkfifo(real)
    elif kind == "hole":
        os.truncate(real, TERABYTE)
    folded = profile_with_lines(tmp_path, *AS_NOBODY, open_folder / "app")
    assert "app;" in folded and ("checkout" in folded) == (kind == "open")


@pytest.mark.parametrize("section", [".gnu_debugaltlink", ".zgnu_debugaltlink"])
def test_shared_dwarf_that_is_a_fifo(tmp_path, program, section):
    for name in ("one", "other"):
        shutil.copy(program, tmp_path / name)
    checked("dwz", "-m", "shared", "-M", tmp_path / "fifo", "one", "other", cwd=tmp_path)
    checked("objcopy", f"--rename-section=.gnu_debugaltlink={section}", tmp_path / "one")
    os.mkfifo(tmp_path / "fifo")
    assert "checkout" in profile_with_lines(tmp_path, tmp_path / "one")


JIT = """import ctypes, mmap, os
path = f"/tmp/perf-{os.getpid()}.map"
def write(): open(path, "w").write("1 7fffffffffff everything\\n")
%s
code = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=7)
code.write(bytes.fromhex("b9 00000010 ffc9 75fc c3"))  # counts ecx down
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
"""


@pytest.mark.parametrize("setup", [
    "os.mkfifo(path)",
    f"open(path, 'w').truncate({TERABYTE})",
    "write(); os.chmod(path, 0o600); os.setuid(65534)"])
def test_a_perf_map_that_is_no_use(tmp_path, setup):
    folded = profile_with_lines(tmp_path, "unshare", "--mount", "sh", "-c",
                                'mount -t tmpfs tmpfs /tmp && exec "$@"', "sh", SYSTEM_PYTHON, "-c",
                                JIT % setup)
    assert "[jit]" in folded and "everything" not in folded


def test_a_lease_on_a_file_does_not_hold_us_up(tmp_path, program):
    """Opening it would wait 45 seconds for the holder."""
    debug = shutil.copy(program, tmp_path / "app.debug")
    checked("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, tmp_path / "app")
    script = """import fcntl, os, signal, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open(sys.argv[1], os.O_RDWR), fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("ready", flush=True)
input()"""
    path = tmp_path / "a.folded"
    with running(SYSTEM_PYTHON, "-c", script, debug), \
            sampling("-o", path, "--", tmp_path / "app") as process:
        process.wait(30)
        assert finish(process, path).total


def refusal(path):
    result = run(*WITHIN_LIMITS, TRANSECT, "report", "-f", path)
    assert result.returncode == 1 and not result.stdout, result.stderr
    return result.stderr


def field(number, contents):
    size, length = len(contents), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + contents


def pprof(depth, inlined):
    """One sample of one location, again and again."""
    return (field(1, b"") + field(6, b"") + field(5, b"\x08\1")
            + field(4, b"\x08\1" + field(4, b"\x08\1") * inlined)
            + field(2, field(1, b"\1" * depth) + b"\x10\1"))


@pytest.mark.parametrize("contents,message", [
    (lambda: gzip.compress(bytes(1 << 22)) * 4096, "over 250 times its size"),
    (lambda: field(2, b"") * (1 << 20), "over 32 times its size"),
    (lambda: b"a;" * (1 << 24) + b"a 1", "over 65536 frames"),
    (lambda: pprof(65537, 1), "over 65536 frames"),
    (lambda: pprof(100, 1000), "over 65536 frames")])
def test_a_file_beyond_the_limits(tmp_path, contents, message):
    (tmp_path / "a").write_bytes(contents())
    assert message in refusal(tmp_path / "a")


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a", "w") as file:
        file.truncate(TERABYTE)
    assert "over 4 GB" in refusal(tmp_path / "a")


def test_the_deepest_stack_renders_in_every_format(tmp_path):
    (tmp_path / "a").write_text("main;" * 65535 + "main 1\n")
    endings = re.findall(r"(?<= )\.[\w.]+\w", run(TRANSECT, "report", "-", "-o", "a.-").stderr)
    outputs = [f"--output={tmp_path}/b{ending}" for ending in endings]
    assert len(outputs) >= 10
    checked(*WITHIN_LIMITS, TRANSECT, "report", tmp_path / "a", *outputs)
    checked(*WITHIN_LIMITS, TRANSECT, "diff", tmp_path / "a", tmp_path / "b.transect",
            "-o", tmp_path / "c.svg", "-o", tmp_path / "c.html")


MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000)"


@pytest.mark.parametrize("sql,message", [
    ("ALTER TABLE _sources DROP text; ALTER TABLE _sources ADD text AS (hex(zeroblob(99)))",
     "generated column"),
    (f"ALTER TABLE _sources DROP text; {MANY} INSERT INTO _sources SELECT i, 0 FROM n;"
     f"ALTER TABLE _sources ADD text DEFAULT '{'x' * 100000}'", "sources makes no sense"),
    (f"{MANY} INSERT INTO _losses SELECT i, NULL, 3, 1 FROM n", "losses makes no sense"),
    (f"{MANY} INSERT INTO _stacks SELECT last + i, last + i - 1, 0"
     " FROM n, (SELECT max(id) AS last FROM _stacks)", "over 65536 frames")],
    ids=["generated", "default", "losses", "deep"])
def test_a_recording_that_asks_for_too_much(tmp_path, sql, message):
    database = sqlite3.connect(shutil.copy(RECORDING, tmp_path / "a"))
    database.executescript(sql)
    database.close()
    assert message in refusal(tmp_path / "a")
