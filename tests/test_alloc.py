"""What transect alloc shows, what it refuses, and that it harms nothing."""
import random
import re
import subprocess
import time

import pytest
import tracing
from harness import (PPROF, PROGRAMS, SYSTEM_PYTHON, TRANSECT, checked, environment, folded_counts,
                     query, report, run, running, sampling, started, table, wait_for)
from test_trace_inject import CYCLES, finish_unharmed, languages

PYTHON = PROGRAMS / "allocations.py"
MIB = 1 << 20


def alloc(*arguments, **options):
    return checked(TRANSECT, "alloc", *arguments, stdin=subprocess.DEVNULL, **options)


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("allocations.c", "-O0", "-fno-builtin", "-pthread")


@pytest.fixture(scope="module")
def peak(tmp_path_factory, program):
    path = tmp_path_factory.mktemp("peak") / "peak.transect"
    alloc("--exact", "-o", path, "--", program, "peak")
    return path


def test_text_has_a_histogram_for_each_operation(program):
    text = alloc("--exact", "--", program, "known").stdout
    headings = re.findall(r"^allocations, native, (\w+): (.*)$", text, re.MULTILINE)
    assert headings[:2] == [("by_large", "192 MiB in 3 blocks"), ("by_mmap", "4 MiB in 1 block")]
    lines = text.split("by_realloc: ")[1].split("\n\n")[0].splitlines()[2:]
    assert [re.sub(" +", " ", line.split("|")[0]).strip() for line in lines] == [
        "64 B -> 128 B 1 100 B", "128 B -> 256 B 1 200 B", "256 B -> 512 B 3 1.17 KiB",
        "512 B -> 1 KiB 5 3.91 KiB", "1 KiB -> 2 KiB 10 15.1 KiB"]
    assert [line.count("*") for line in lines] == [4, 4, 12, 20, 40]


def test_stacks_are_mixed_and_in_bytes(tmp_path):
    text = alloc("--sample-bytes", "1K", "--by", "stack", "--format", "text", "-o",
                 tmp_path / "a.folded", "--", SYSTEM_PYTHON, PYTHON, "known").stdout
    assert re.search(r"2.29 MiB +60 +method +Cart.total.*\n( {8}.*\n)*? {8}ffi_call\n", text)
    stacks = folded_counts((tmp_path / "a.folded").read_text())
    assert max(size for stack, size in stacks.items()
               if re.search(r"_start;.*;outer .*;Cart.total .*;ffi_call", stack)) == 2_400_000
    assert not any("heap_" in stack for stack in stacks)


@pytest.mark.parametrize("options,name,size", [
    ([], "after_peak", 202 * MIB), (["--live"], "after_peak", 2 * MIB),
    (["--peak"], "at_peak", 100 * MIB), (["--focus", "at_peak"], "at_peak", 100 * MIB),
    (["--live", "--ignore", "after_peak"], "main", 300_000)])
def test_a_recording_has_every_measure(peak, options, name, size):
    rows = table(peak, *options, name="allocations")
    assert rows[0]["name"] == name
    assert sum(int(row["bytes"]) for row in rows
               if row["name"] == name and int(row["bucket"]) != 4096) == size
    assert sum(folded_counts(report(peak, "-f", *options)).values()) \
        == sum(int(row["bytes"]) for row in rows)


def test_pprof(peak, tmp_path):
    report(peak, "-o", tmp_path / "a.pb.gz")
    for kind, value in (("alloc_space", f"{202 * MIB}B"), ("alloc_objects", "201"),
                        ("inuse_space", f"{2 * MIB}B"), ("inuse_objects", "1")):
        text = checked(*PPROF, "-top", "-unit=B" if "space" in kind else "-cum",
                       f"-sample_index={kind}", "-nodefraction=0", tmp_path / "a.pb.gz",
                       env=environment(HOME=str(tmp_path), GOPROXY="off")).stdout
        assert re.search(rf" {value} +[\d.]+% +after_peak", text), text
    assert report(tmp_path / "a.pb.gz", "--live", "-f") == report(peak, "--live", "-f")


@pytest.mark.timing
def test_the_page_shows_what_grows(tmp_path, show):
    text = alloc("--live", "--sample-bytes", "64K", "--format", "text", "-o", tmp_path / "a.html",
                 "-o", tmp_path / "a.transect", "--", SYSTEM_PYTHON, PYTHON, "leaks").stdout
    assert re.search(r"\n\nallocations.py, method, leak: .*; mean age \d+ ms, oldest", text)
    points = query(tmp_path / "a.transect", "SELECT * FROM memory")
    most = max(points, key=lambda point: point["live_bytes"])
    assert points[1]["live_bytes"] < 15e6 < most["live_bytes"] < most["rss_bytes"] * 1.3
    page = show(tmp_path / "a.html")
    assert page.find("#memory-chart").is_displayed() and "Resident" in page.text("#memory-legend")
    assert "16 KiB – 32 KiB" in page.text("#sheet-details")
    page.find("#tabs button:nth-child(3)").click()
    names = [row[-2] for row in page.rows("#sheet tbody tr")]
    assert names[0] == "leak" and "churn" not in names
    assert "leaks (" in page.text("#sheet-details")


@pytest.mark.parametrize("options", [[], ["--inject"]])
def test_resident_memory_counts_before_any_allocation(tmp_path, options):
    idle = f"held = b'x' * {50 * MIB}; print('ready', flush=True); input()"
    with running(SYSTEM_PYTHON, "-c", idle) as target:
        alloc(*options, "-o", tmp_path / "a.transect", "-p", target.pid, 0.3)
    points = query(tmp_path / "a.transect", "SELECT * FROM memory")
    assert min(point["rss_bytes"] for point in points) > 50 * MIB


@pytest.mark.timing
def test_the_chart_leaves_out_what_shutdown_frees(tmp_path):
    """A tuple's items are freed from the last, so shutdown pauses just after it frees the list."""
    code = f"""import functools, time
class Pause: __del__ = staticmethod(functools.partial(time.sleep, 0.5))
held = Pause(), [b"x" * {MIB} for _ in range(50)]
time.sleep(0.5)"""
    alloc("-o", tmp_path / "a.transect", "--", SYSTEM_PYTHON, "-c", code)
    points = query(tmp_path / "a.transect", "SELECT * FROM memory WHERE live_bytes > 40e6")
    assert len(points) >= 5 and all(point["rss_bytes"] > 30e6 for point in points), points


def test_the_page_spells_a_rate_of_bytes_as_a_size(tmp_path, show):
    alloc("-o", tmp_path / "a.html", "--", SYSTEM_PYTHON, PYTHON, "leaks")
    page = show(tmp_path / "a.html")
    page.pointer("#strip", 0.5, 20).perform()
    assert re.search(r": [\d.]+ (B|[KMG]iB)/s", page.text("#tooltip"))


def test_what_is_freed_at_shutdown_was_live(tmp_path, python):
    code = "kept = [bytearray(1 << 20) for _ in range(9)]; del kept[:2]"
    result = tracing.launched(tmp_path, "--sample-bytes", "16K", "--", python.path, "-c", code,
                              tool="alloc")
    assert result.blocks("<module>", "live", MIB)[0] == 7


def test_children_are_followed(tmp_path):
    code = "import os\ndef f(): bytearray(9 << 20)\nos.fork() and os.wait()\nf()"
    result = tracing.launched(tmp_path, "--", "sh", "-c", f'{SYSTEM_PYTHON} -c "$0"; true', code,
                              tool="alloc")
    assert len({row["pid"] for row in result.rows("allocation_stacks", "name = 'f'")}) == 2
    assert result.blocks("f", bucket=8 * MIB)[0] == 2 and not result.loss("missing")


def test_a_program_without_symbols_is_reported(compiled):
    path = compiled("allocations.c", "-static", "-s")
    assert "must keep its symbols" in alloc("--", path, "peak").stderr


def test_an_awkward_program_comes_to_no_harm(tmp_path, program):
    result = tracing.launched(tmp_path, "--sample-bytes", "64K", "--", program, "awkward",
                              tool="alloc", stdin=subprocess.DEVNULL)
    assert result.blocks("at_peak")[0] == 100


def test_a_shim_without_shared_memory_is_counted_once(program):
    summary = alloc("--", "prlimit", "--fsize=4096", program, "peak").stderr
    assert "1 processes not traced, because they could not get shared memory" in summary
    assert "could not reach" not in summary


def test_dataclasses_have_their_names(tmp_path, python):
    code = ("import dataclasses as d\n@d.dataclass\nclass Order:\n"
            " lines: bytearray = d.field(default_factory=bytes(1 << 20).upper)\nOrder()")
    result = tracing.launched(tmp_path, "--sample-bytes", "16K", "--", python.path, "-c", code,
                              tool="alloc")
    assert result.rows("allocations", "type = 'objnew' AND name = 'Order' AND bucket = 1048576")


def test_stopping_tracemalloc_does_not_end_sampling(tmp_path):
    code = ("import tracemalloc as t; t.start(); print('ready', flush=True); input(); t.stop()\n"
            "def after():\n bytes(9 << 20)\n for _ in range(999999): object()\nafter()")
    result = tracing.attached(tmp_path, ["--inject", "--sample-bytes", "64K"],
                              [SYSTEM_PYTHON, "-c", code], tool="alloc")
    assert result.blocks("after", bucket=16)[0] > 500_000


def test_a_recording_outlives_transect(tmp_path):
    path = tmp_path / "a.transect"
    code = "print('ready', flush=True); input(); kept = bytearray(9 << 20); input()"
    with running(SYSTEM_PYTHON, "-c", code) as target, \
            sampling("--live", "--inject", "-p", target.pid, "-o", path, command="alloc") as tool:
        print(file=target.stdin, flush=True)
        wait_for(lambda: query(path, "SELECT * FROM allocations"))
        tool.kill()
    assert sum(folded_counts(report(path, "-f")).values()) >= 9 * MIB


@languages
def test_attaching_and_dying_harm_nothing(command):
    ways = [["--inject", "--objects", "--sample-bytes", "4K"], ["--inject"], ["--exact"], []]
    with running(*command) as target:
        for number in range(3 * CYCLES):
            with started(TRANSECT, "alloc", *ways[number % 4], "-p", target.pid) as tool:
                time.sleep(random.uniform(0.1, 0.35))
                tool.kill()
            assert "cannot" not in alloc(*ways[number % 2], "-p", target.pid, 0.03).stderr
        finish_unharmed(target)


def test_a_hook_may_linger_from_one_capture_into_the_next(program):
    with running(program, "lingers") as target:
        alloc("--inject", "-p", target.pid, 0.03)
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "lingering\n"
        for _ in range(3):
            alloc("--inject", "-p", target.pid, 0.03)
        target.stdin.close()
        assert target.wait() == 0


@pytest.mark.parametrize("arguments,words", [
    ([], "needs a target"), (["--live", "--peak", "--", "true"], "--peak"),
    (["--exact", "--inject", "--", "true"], "--inject"), (["--by", "x", "--", "true"], "stack"),
    (["--sample-bytes", "5 apples", "--", "true"], "512K"),
    (["--sample-bytes", "0", "--", "true"], "512K")])
def test_wrong_command_lines(arguments, words):
    result = run(TRANSECT, "alloc", *arguments)
    assert result.returncode == 2 and words in result.stderr
