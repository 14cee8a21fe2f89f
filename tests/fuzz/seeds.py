"""usage: seeds.py BUILD FOLDER. Makes each fuzzer's first inputs, from our own programs."""
import gzip
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECORDING = ROOT / "tests/recordings/version-1.transect"
IMAGE = 0x10000000
FORMATS = 10
NO_TABLE = 255

ROWS = """about|unit|samples
about|period_ns|1000
about|slice_ns|1000000
about|duration_ns|3000000
about|start_unix_ns|1
about|taken|7
about|view.depth|0
about|reported|7
runtimes|CPython
losses|reason|remedy|1|2
threads|0|app|1|2
frames|0|native|3|main|||app|4096|16|0|0
frames|1|python|0|run|a.py|/a.py||0|0|2|0
frames|2|native|0|inner|a.c|/a.c|app|0|0|3|1
frames|3|marker|16|[woken by x]||||0|0|0|0
stacks|1|0|0
stacks|2|1|1
stacks|3|2|2
stacks|4|3|3
samples|0|0|3|3
samples|2|0|4|4
sources|/a.py|0|text
weights|4|2|9
"""
ROWS_OF = {
    "profile": "",
    "dump": "",
    "timeline": """about|min_wait_ns|10
intervals|0|1000000|1|500|10|4096|4096|4096|1|1|2
lives|0|1|2|app|main|0|3000000|10|20|30|40|50
spans|0|0|10|20|30|40|50
waits|0|100|200|300|sleeping|2|other|3|1
""",
    "trace": """about|traced|calls lines gc objects imports flow
about|min_slice_ns|10
notes|note
calls|0|1|5|100|50|30
callers|0|1|0|5|50
latencies|0|1|16|5
lines|0|1|5|100
sites|0|Cart|1|5|2
collections|0|1|2|100|50|1|7|2
imports|0|json|1|2|100|50|20|0|0
imports|1|re|1|2|110|30|30|1|1
slices|0|1|2|100|50|0|2
steps|0|1|2|100||1|0|0
steps|1|1|2|150|50|1|0|3
""",
    "alloc": """about|unit|alloc_space bytes
about|sample_bytes|512
about|peak_ns|100
heap|0|1|app|libc.so.6|malloc|name|16|4|64|2|32|3|48|100|200|2|150|3
memory|0|100|32|4096
memory|1|2000000|48|8192
""",
}
FOLDED = """Sampling at 49 Hertz of all threads
app;main (a.py:1);[gc];sweep;-;fault_[k] 3\r
app;<main> - b.rb:2;Array#each;inner_[i];[libz.so.1+0x10] 2.0
process 1:"python a.py";thread (0x7F): MainThread;run (a.py:3) 1
WARNING: 2 stack traces could not be displayed.
app;wait (a.py:2);[woken by app];set (a.py:5) 1.5
"""
PERF_SCRIPT = """# ========
my app 7/8 [001] 10.500000:   10101010 cpu-clock:ppp:
\tffffffff81000010 schedule+0x5c ([kernel.kallsyms])
\t            1187 add+0x37 (inlined)
  a.c:14
\t            4a10 [unknown] (/lib/libz.so.1 (deleted))
\t    7f0000000010 py::run:/a.py+0x6 (/tmp/perf-7.map)

   app     8 10.600000:          3 page-faults:      563fd2d58180 read@@GLIBC_2.2.5+0x30 (/app)
app 8 10.7: PERF_RECORD_LOST lost 3
app     8
\t            1179 checkout
"""
AUSTIN = """# austin: 3.7.0
# mode: full

P1;T0:1;/a.py:run:3;native@7f10:deflate:25;:GC: 20130,0,4096
P1;T0:1;:INVALID: 51,1,-4096
# duration: 40000
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def binaries(work):
    def built(source, *flags, compiler="gcc"):
        output(compiler, "-O2", f"-I{ROOT}/include", ROOT / "tests" / source, "-o", work / "a",
               "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id", *flags)
        return (work / "a").read_bytes()

    def changed(*options):
        output("objcopy", *options, "a", "b", cwd=work)
        return (work / "b").read_bytes()

    for flags in (["-DRUBY"], ["-DCODE_BYTES=176"], ["-DCODE_BYTES=192", "-DVERSION=0x30c00f0"]):
        yield built("fuzz/impostor.c", "-shared", "-fPIC", "-nostdlib", "-Wl,-soname,a", *flags)
    headers = output("/usr/bin/python3-config", "--includes").decode().split()
    yield built("programs/extension.c", "-shared", "-fPIC", "-s", "-nostdlib", *headers)
    yield built("programs/inlined.c", "-gdwarf-4", "-gz", "-no-pie", "-Wl,--no-eh-frame-hdr")
    yield built("programs/inlined.c", "-g", "-xc++", "-Wl,-z,ibtplt", compiler="g++")
    (work / "packed").write_bytes(output("xz", "-0c", work / "a"))
    build_id = (work / "a").read_bytes().split(b"\3\0\0\0GNU\0")[1][:20]
    (work / "link").write_bytes(b"shared\0" + build_id)
    yield changed("--strip-all", "--add-section=.gnu_debugdata=packed", "-R.note.gnu.build-id")
    yield changed("--strip-all", "--add-gnu-debuglink=a", "-R.note.gnu.build-id")
    yield changed("--add-section=.gnu_debugaltlink=link")


def profiles(build):
    pprof = output(build / "transect", "report", "--format", "pprof", "-", input=FOLDED.encode(),
                   stderr=subprocess.DEVNULL)
    for index in range(3 * FORMATS):
        # Each format as it is, as a comparison, and with some table and view.
        how = bytes([index, *[(NO_TABLE, 0, 0), (NO_TABLE, 1, 2), (index - 20, index, 0x75)][
            index // FORMATS]])
        for file in (FOLDED.encode(), PERF_SCRIPT.encode(), AUSTIN.encode(),
                     gzip.decompress(pprof)):
            yield b"\0" + how + file
        for command, rows in ROWS_OF.items():
            for mode in (b"\x01", b"\x09"):
                yield mode + how + f"{ROWS}about|command|{command}\n{rows}".encode()
    for file in (b"PERFILE2\0", b'{"evented": 1}', b"main;a 1e-3\nmain;b 0.25\n",
                 pprof, FOLDED.encode("utf-16"), RECORDING.read_bytes(),
                 RECORDING.with_suffix(".folded").read_bytes()[:4096].rpartition(b"\n")[0]):
        yield bytes([0, 2, NO_TABLE, 1, 0]) + file


def native_walks():
    """A chain of frames whose code all has one kind of rule."""
    stack, code = IMAGE + 0x1000, IMAGE + 0x100
    cursor = struct.pack("<17Q2I", code, *[stack] * 16, 0xffff, 0)
    jit = struct.pack("<6Q2I", code, 16, 0, 0, code, 64, 1, 8)
    words = b"".join(struct.pack("<HQHQ", 0x200 + 2 * depth, stack + 16 * (depth + 1),
                                 0x201 + 2 * depth, code + 16 * depth) for depth in range(8))
    for kind in range(9):
        rule = struct.pack("<IiHBBBBbb", 0, 16, 0, kind, 7, 0, 2 * (kind == 4), -2, 127)
        yield b"\1\2" + cursor + jit + rule * 8 + words


def segments():
    """Two rows in each table, and events of each type. See shared_memory.c."""
    def write(part, first, *words):
        return b"".join(struct.pack("<BBI", part, first + index, word)
                        for index, word in enumerate(words) if word)

    tables = (write(0, 18, 2, 3, 8, 3, 2, 2, 2) + write(1, 18, 2, 7, 0x707061)
              + write(2, 7, 4, 4, 4, 1) + write(3, 88, 5, 0, 1) + write(4, 8, 0, 1)
              + write(4, 16, 1, 1, 1, 0, 3, 0, 9) + write(5, 4, 20, 0, 1, 1)
              + write(6, 6, 20, 0, 2, 0, 1, 5) + write(7, 6, 1, 2, 4, 0, 1) + write(8, 1, 0x61))
    for ring, types in enumerate([(0, 1, 1, 2, 2), (3,), (4, 5)]):
        tables += write(9 + ring, 0, len(types))
        for index, kind in enumerate(types):
            tables += write(9 + ring, 32 + 10 * index, 100 + index, 0, 5, 0, 0, 0, 2, 7, 0, kind)
    for kinds in (4, 8, 16, 63):
        yield bytes([3, kinds, 1, NO_TABLE, 0, 0]) + tables + write(255, 0, 1)


def main(build, folder):
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as work:
        seeds = {"binary": list(binaries(Path(work))), "profile": profiles(build),
                 "process": [*native_walks(), *segments(),
                             b"\2\4" + b"100 80 one\n1000 20 two\n\f110 8 three\n1\f10 8 again\n"]}
    for name, inputs in seeds.items():
        (folder / name).mkdir(parents=True)
        for index, seed in enumerate(inputs):
            (folder / name / str(index)).write_bytes(seed)
    for test in ("python_objects", "python_walk", "ruby_walk"):
        output(build / "tests/unit" / test, stderr=subprocess.STDOUT,
               env={**os.environ, "FUZZ_SEEDS": str(folder / "process")})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
