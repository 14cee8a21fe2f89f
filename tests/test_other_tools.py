"""The files of perf, Austin and rbspy, counts with fractions, and files that are only named."""
import collections
import csv
import gzip
import json
import lzma
import re
import shutil
import struct

import pytest
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, checked, environment, folded_counts,
                     report, run, table)

# Written by Austin 3.7 for programs/grow_and_rest.py, and by rbspy 0.45 for programs/workloads.rb.
FILES = ROOT / "tests" / "other_tools"


def facts(path, *options):
    return {row["key"]: row["value"] for row in table(path, *options, name="about")}


def self_counts(path, *options):
    return {row["function"]: row["self"] for row in table(path, *options) if row["self"]}


def written(tmp_path, data):
    (tmp_path / "input").write_bytes(data if isinstance(data, bytes) else data.encode())
    return tmp_path / "input"


def as_advised(path):
    """Runs the command that the refusal of a file gives, and returns its folded stacks."""
    result = run(TRANSECT, "report", path)
    assert result.returncode == 1
    command = result.stderr.splitlines()[1].split(": ", 1)[1]
    command = command.replace(" FILE", f" {path}").replace("| transect", f"| {TRANSECT}")
    return checked("bash", "-o", "pipefail", "-c", f"{command} -f").stdout


@pytest.mark.no_root
@pytest.mark.parametrize("mode,options,unit,amount", [
    ("wall", [], "wall microseconds", lambda time: time),
    ("cpu", [], "cpu microseconds", lambda time: time),
    ("memory", [], "rss_increase bytes", lambda size: max(size, 0)),
    ("full", [], "wall microseconds", lambda time, idle, size: time),
    ("full", ["--value", "cpu"], "cpu microseconds", lambda time, idle, size: time * (1 - idle)),
    ("full", ["--value", "rss_increase"], "rss_increase bytes", lambda time, idle, size: size),
], ids=lambda value: value if isinstance(value, str) else "")
def test_austins_own_units(mode, options, unit, amount):
    path = FILES / f"austin-{mode}.txt"
    numbers = re.findall(r"^P.* (\S+)$", path.read_text(), re.MULTILINE)
    about = facts(path, *options)
    assert (about["unit"], about["reported"]) == (
        unit, sum(amount(*map(int, text.split(","))) for text in numbers))
    assert f"# duration: {about['duration_ns'] // 1000}\n" in path.read_text()


@pytest.mark.no_root
def test_austins_frames_and_what_it_frees(tmp_path):
    assert self_counts(FILES / "austin-wall.txt")["[gc]"] == 160621
    path = written(tmp_path, "# austin: 3.7.0\n# mode: memory\nP1;T0:1;:INVALID: 8\n"
                   "P1;T0:1;/bin/app:main:3 -4096\nP1;T0:1;native@7f10:deflate:25 2\n")
    assert self_counts(path) == {"[Missed User Stack]": 8, "deflate": 2}
    assert table(path, "--value", "rss_decrease") == [
        {"kind": "python", "function": "main", "file": "/bin/app", "self": 4096, "total": 4096}]
    assert "also has values of rss_decrease" in checked(TRANSECT, "report", path).stderr
    assert "memory mode has rss_increase" in run(TRANSECT, "report", path, "--value", "cpu").stderr


@pytest.mark.no_root
def test_austins_stacks_without_their_comments_or_with_two_modes():
    wall, memory = ((FILES / f"austin-{mode}.txt").read_text() for mode in ("wall", "memory"))
    result = checked(TRANSECT, "report", "-", input=re.sub("#.*", "", wall))
    assert " wall microseconds" in result.stderr and "mode was assumed" in result.stderr
    assert "two modes, wall and memory" in run(TRANSECT, "report", "-", input=wall + memory).stderr


@pytest.mark.no_root
def test_rbspys_pprof_has_the_kinds_of_its_folded_stacks():
    from_pprof, from_folded = ({row["function"]: row for row in table(FILES / name)}
                               for name in ("rbspy.pb.gz", "rbspy.folded"))
    assert from_pprof.keys() == from_folded.keys()
    for rows in (from_pprof, from_folded):
        assert {row["kind"] for row in rows.values()} == {"ruby"}
        assert rows["Array#initialize [c function]"]["file"] is None


@pytest.mark.no_root
@pytest.mark.parametrize("text,expected", [
    ("main;a 1.5\nmain;b 2.25\nmain;a 1.5\nmain;b 0.75\n", {"main;a": 3, "main;b": 3}),
    ("main;a 1.500\nmain;b 7.000\nmain;a 2.500\n", {"main;a": 4, "main;b": 7}),
    ("main;a 12.\nmain;b 2e+3\nmain;c 3\n", {"main;a": 12, "main;b": 2000, "main;c": 3}),
    ("main;a 0.25\nmain;b 1e-05\n", {"main;a": 250000, "main;b": 10}),
])
def test_counts_with_fractions(text, expected):
    result = checked(TRANSECT, "report", "-", "-f", input=text)
    assert folded_counts(result.stdout) == expected
    assert ("millionths" in result.stderr) == ("1e-05" in text)


@pytest.mark.no_root
def test_rounding_keeps_the_total_of_every_caller(tmp_path):
    path = written(tmp_path, "".join(f"main;low;f{index} 1.4\nmain;high;f{index} 1.6\n"
                                     for index in range(1000)))
    totals = {row["function"]: row["total"] for row in table(path)}
    assert (totals["main"], totals["low"], totals["high"]) == (3000, 1400, 1600)
    assert "the total is kept" in checked(TRANSECT, "report", path).stderr


@pytest.mark.no_root
@pytest.mark.parametrize("other,count", [("1.2", 1200000), ("7", 7000000)])
@pytest.mark.parametrize("names", ["small large", "large small", "- small", "<(cat large) small"])
def test_files_of_one_command_get_one_unit(tmp_path, names, other, count):
    (tmp_path / "small").write_text("main;b 1.5\nmain;c 0.2\n")
    (tmp_path / "large").write_text(f"main;b 2\nmain;c {other}\n")
    for command in ("report -o sum.folded", "diff --absolute -o diff.csv"):
        checked("bash", "-c", f"{TRANSECT} {command} {names} <large", cwd=tmp_path)
    merged = (tmp_path / "sum.folded").read_text()
    assert folded_counts(merged) == {"main;b": 3500000, "main;c": 200000 + count}
    (row,) = (row for row in csv.reader((tmp_path / "diff.csv").read_text().splitlines())
              if "c" in row)
    assert {"200000", str(count)} <= set(row)


@pytest.mark.no_root
def test_counts_too_large_for_anothers_millionths(tmp_path):
    result = run(TRANSECT, "report", "-", written(tmp_path, "main 0.5\n"),
                 input="main 90000000000000\n")
    assert result.returncode == 1 and "too large for millionths" in result.stderr


@pytest.mark.no_root
def test_austins_and_rbspys_spellings_are_only_for_their_files(tmp_path):
    names = ["<unknown>", ":GC:", "parse - foo:12", "get - /index", "state - unknown",
             "/usr/lib/libc.so:memcpy:12", "kernel:read:0"]
    text = "".join(f"main;{name} 1\n" for name in names)
    assert {(row["kind"], row["function"]) for row in table(written(tmp_path, text))} == {
        ("native", name) for name in ["main", *names]}
    rows = table(written(tmp_path, text + "main;sleep [c function] - (unknown) 1\n"))
    assert {row["function"] for row in rows if row["kind"] == "ruby"} == {
        "parse", "get", "state", "sleep [c function]"}


def perf(*arguments, **options):
    if not shutil.which("perf"):
        pytest.skip("perf is missing: run tools/install-packages test")
    return checked("perf", *arguments, env=environment(HOME="/nonexistent"), **options).stdout


def perf_record(path, *arguments):
    perf("record", "--no-buildid-cache", "--no-bpf-event", "-o", path, *arguments)
    return path


def perf_report(path, column="sample"):
    """Self counts by symbol, for each event."""
    events = {}
    for part in perf("report", "-i", path, "--stdio", "--no-children", "-g", "none", "-F",
                     f"{column},sym").split("# Samples:")[1:]:
        counts = events[re.search(r"of event '([\w-]+)", part)[1]] = collections.Counter()
        for count, symbol in re.findall(r"^ +(\d+) +\[.\] (\S+)", part, re.MULTILINE):
            counts[symbol] += int(count)
    return events


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory, compiled):
    """By the kind of call graph. The program's name would pass for a name and a pid."""
    folder = tmp_path_factory.mktemp("perf")
    program = compiled("inlined.c", "-O2", "-g", "-fno-omit-frame-pointer", name="my app 2")
    return {graph: perf_record(folder / graph, "-e", "cpu-clock", "-F", 199, *options, program)
            for graph, options in (("none", ["--"]), ("fp", ["-g", "--sample-cpu", "--"]),
                                   ("dwarf", ["--call-graph", "dwarf,2048", "--"]))}


@pytest.mark.parametrize("graph", ["none", "fp"])
@pytest.mark.parametrize("options", [
    "", "--header --ns -F +pid", "-F +srcline", "-F +misc", "--show-task-events --show-mmap-events",
    "-F comm,tid,ip,sym", "-F comm,pid,tid,time,ip,sym,dso", "-F comm,tid,event,ip,sym,symoff",
    "-F comm,tid,period,event,ip,sym,dso", "-F comm,ip,sym", "-F comm,ip,sym,dso",
    "-F comm,event,ip,sym", "-F comm,period,event,ip,sym", "-F event,ip,sym"])
def test_perf_script_agrees_with_perf_report(perf_data, tmp_path, graph, options):
    path = written(tmp_path, perf("script", "-i", perf_data[graph], "--no-inline",
                                  *options.split()))
    theirs = perf_report(perf_data[graph])["cpu-clock"]
    rows = table(path, "--no-lines")
    assert sum(row["self"] for row in rows if row["function"] == "checkout") == theirs["checkout"]
    assert sum(row["self"] for row in rows) == theirs.total() > 20
    threads = {row["thread"] or "" for row in table(path, name="samples")} - {"perf-exec"}
    assert threads == {"" if options == "-F event,ip,sym" else "my app 2"}
    assert ("main" in {row["function"] for row in rows}) == (graph == "fp")


def test_perfs_inlined_frames_rate_and_times(perf_data, tmp_path):
    assert ";main;checkout;add_many;add " in as_advised(perf_data["dwarf"])
    text = perf("script", "-i", perf_data["fp"], "-F", "+pid")
    path = written(tmp_path, text)
    headers = re.findall(r"(\d+)/\d+ +\[\d+\] +([\d.]+):", text)
    assert facts(path)["rate_hz"] == pytest.approx(199, abs=0.01)
    assert sum(self_counts(path, "-p", headers[0][0], "--to", 0.1).values()) == sum(
        round(float(time) - float(headers[0][1]), 6) < 0.1 for _, time in headers)


def test_perfs_other_events_count_by_their_periods(tmp_path):
    data = perf_record(tmp_path / "perf.data", "-e", "page-faults,cpu-clock", "-F", 499, "-g", "--",
                       SYSTEM_PYTHON, PROGRAMS / "grow_and_rest.py")
    path = written(tmp_path, perf("script", "-i", data))
    assert facts(path)["reported"] == perf_report(data)["cpu-clock"].total()
    assert re.search(r"left out: \d+ of page-faults", checked(TRANSECT, "report", path).stderr)
    faults = facts(path, "--value", "page-faults")
    assert (faults["unit"], faults["reported"]) == (
        "events", perf_report(data, "period")["page-faults"].total())
    assert "no event called 'cycles'" in run(TRANSECT, "report", path, "--value", "cycles").stderr


PERF_TEXT = """app 7/8 [001] 10.5: sched:sched_switch: prev_comm=app prev_pid=8
\tffffffff81000010 schedule+0x5c ([kernel.kallsyms])
\tffffffffc0000010 xfs_ilock+0x1 (/lib/modules/6.1/xfs.ko)
\t           cec43 read@@GLIBC_2.2.5+0x23 (/lib/libc.so.6)
\t            4a10 [unknown] (/lib/libz.so.1 (deleted))
\t             100 Cart::each(void (*)(int)) const+0x9 (/opt/my app/app)
\t    7f0000000010 py::Cart.load:/app/cart.py+0x6 (/tmp/perf-7.map)
\t          989680 [unknown] ([unknown])

app 7/8 [001] 10.6: PERF_RECORD_LOST lost 3
"""


@pytest.mark.no_root
@pytest.mark.parametrize("change", [str, lambda text: text.replace("\n", "\r\n").expandtabs()])
def test_perfs_spellings_of_frames(tmp_path, change):
    path = written(tmp_path, change(PERF_TEXT))
    assert [(row["kind"], row["function"], row["file"]) for row in table(path, name="stacks")] == [
        ("native", "[unknown]", None), ("python", "Cart.load", "/app/cart.py"),
        ("native", "Cart::each(void (*)(int)) const", "app"),
        ("native", "[libz.so.1]", "libz.so.1"), ("native", "read", "libc.so.6"),
        ("kernel", "xfs_ilock", "kernel"), ("kernel", "schedule", "kernel")]
    assert table(path, name="losses") == [{"reason": "records that perf lost", "count": 3}]
    result = run(TRANSECT, "report", "-", input=change(PERF_TEXT + "Segmentation fault\n"))
    assert result.returncode == 1 and "line 11 is neither a sample nor a frame" in result.stderr


@pytest.mark.no_root
@pytest.mark.parametrize("tid", [7, 1234, 28807, 1234567])
@pytest.mark.parametrize("fields", ["", "   10.500000:", " cycles:", "       1000 cycles:"])
def test_a_thread_name_that_ends_in_a_number(fields, tid):
    line = f"{'worker 2':>16} {tid:5}{fields} {0x401000:16x} checkout (/app)\n"
    assert report("-", "-f", input=line) == "worker 2;checkout 1\n"


@pytest.mark.no_root
@pytest.mark.parametrize("line", ["\tadd 12", "cc1 7 1.5: cycles: 12", "dd 4"])
def test_folded_stacks_are_not_taken_for_perfs(line):
    assert list(folded_counts(report("-", "-f", input=line + "\n")).values()) == [
        int(line.split()[-1])]


@pytest.mark.no_root
def test_the_advice_for_speedscope_files_works(tmp_path):
    if not shutil.which("jq"):
        pytest.skip("jq is missing: run tools/install-packages test")
    stacks = "main;a 3\nmain;a;b 4\n"
    report("-", "-o", tmp_path / "a.speedscope.json", input=stacks)
    assert as_advised(tmp_path / "a.speedscope.json") == stacks
    assert "<main>;Object#allocate;" in as_advised(FILES / "rbspy.speedscope.json")
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in (
        ("O", 0, 10), ("O", 1, 10), ("O", 2, 11), ("C", 2, 15), ("C", 1, 17), ("C", 0, 17))]
    assert as_advised(written(tmp_path, json.dumps({
        "shared": {"frames": [{"name": name} for name in ("main", "a", "b")]},
        "profiles": [{"type": "evented", "events": events}]}))) == stacks


LEGACY_CPU = struct.pack("<11Q", 0, 3, 0, 10000, 0, 5, 1, 0x1000, 0, 1, 0)


@pytest.mark.no_root
@pytest.mark.parametrize("data,name,command", [
    (b"PERFILE2" + bytes(96), "a perf.data file", "perf script -i FILE"),
    (gzip.compress(b"PERFILE2" + bytes(96)), "a perf.data file", "perf script -i FILE"),
    ("# Samples: 2\n#\n# Overhead  Command\n 9.0%  app [.] f\n", "perf report", "perf script"),
    (LEGACY_CPU, "pprof's legacy format", "go tool pprof -proto"),
    ("heap profile: 1: 64 [2: 128] @ heap/1048576\n", "pprof's legacy format", "pprof -proto"),
    ("goroutine profile: total 4\n1 @ 0x43e0 0x4021\n", "pprof's legacy format", "pprof -proto"),
    ("heap_v2/524288\n  t*: 1: 64 [0: 0]\n", "jemalloc", "jeprof --collapsed"),
    ((FILES / "rbspy.raw.gz").read_bytes(), "rbspy's raw data", "rbspy report -f collapsed"),
    (b"MOJ\x03\x01austin\x00", "Austin's binary format", "mojo2austin"),
    ('{"traceEvents": [{"ph": "X"}]}', "a Chrome trace", "Perfetto"),
    ("Sampling at 49 Hertz\n\n    main\n    -                app (7)\n        3\n", "text output",
     "with -f"),
    (lzma.compress(b"main 1\n"), "compressed with xz", "xz -dc FILE"),
], ids=lambda value: "")
def test_other_files_are_named(tmp_path, data, name, command):
    result = run(TRANSECT, "report", written(tmp_path, data))
    cause, remedy = result.stderr.splitlines()
    assert result.returncode == 1 and name in cause and command in remedy
