"""People get plain words, units and 80 columns, while scripts get what they have always parsed."""
import lzma
import re

import pytest
from harness import ROOT, SYSTEM_PYTHON, TRANSECT, WORKLOADS, checked, run
from made_up import MS, made_up, native, python
from screens import ADDRESS, columns, on_terminal

RELEASED = ROOT / "tests/recordings/release-1b39f4a"
PARTIAL, EVENTS = 2, 3


def released(folder, name):
    path = folder / f"{name}.transect"
    path.write_bytes(lzma.decompress((RELEASED / f"{name}.transect.xz").read_bytes()))
    return path


@pytest.fixture
def lossy(tmp_path):
    """Wall time with a trifle, a loss that matters, a note and an alert, in that order."""
    with made_up(tmp_path / "a.transect", unit="wall microseconds", period_ns=1000,
                 duration_ns=2000 * MS) as recording:
        recording.sample([python("main"), native("work")], 6110473)
        recording.insert("losses", code="name_maybe_stale", effect=EVENTS, count=3,
                         reason="frames may bear the name of a function")
        recording.insert("losses", code="no_unwind_row", effect=PARTIAL, count=384120,
                         reason="code with neither unwind rules nor a frame pointer")
        recording.insert("notes", note="A note.")
        recording.insert("notes", note="Warning: It is blind. Try: transect doctor")
    return tmp_path


@pytest.mark.no_root
def test_a_terminal_gets_what_matters_first(lossy):
    assert on_terminal("report", "a.transect", "-o", "a.svg", cwd=lossy).splitlines() == [
        "transect: a.transect: 6.11 s of wall time in 2.0 s",
        "! It is blind.",
        "    transect doctor",
        "! 6.3% of the wall time (384 ms) has an incomplete stack: some native code has",
        "  neither unwind tables nor frame pointers.",
        "Note: A note.",
        "Minor: Up to 3 frames may have the wrong name, because a new function had just",
        "       taken an old one's address.",
        "Wrote a.svg"]
    assert "6.3% of the wall time (384 ms)" in (lossy / "a.svg").read_text()


@pytest.mark.no_root
def test_a_pipe_gets_the_lines_that_scripts_parse(lossy):
    assert checked(TRANSECT, "report", "a.transect", "-o", "a.svg", cwd=lossy).stderr == (
        "transect: a.transect: 6110473 wall microseconds in 2.0 s\n"
        "  3 frames may bear the name of a function.\n"
        "  384120 incomplete: code with neither unwind rules nor a frame pointer.\n"
        "  A note.\n"
        "  Warning: It is blind. Try: transect doctor\n"
        "  Wrote a.svg\n")


@pytest.mark.no_root
def test_the_closing_lines_do_not_repeat_the_summary(lossy):
    summary = checked(TRANSECT, "report", "a.transect", "--format", "summary", cwd=lossy).stdout
    assert "It is blind." in summary and "384 ms" in summary
    assert on_terminal("report", "a.transect", cwd=lossy) == summary + (
        "Note: A note.\n"
        "Minor: Up to 3 frames may have the wrong name, because a new function had just\n"
        "       taken an old one's address.\n")


@pytest.mark.no_root
def test_a_long_command_in_a_summary_can_be_pasted(tmp_path):
    words = ["-p", "185", "/long" * 20, "it's " * 20, "界" * 45, "last"]
    with made_up(tmp_path / "a.transect") as recording:
        recording.insert("notes", note="Warning: Wrong. Try: transect " + " ".join(
            "'" + word.replace("'", r"'\''") + "'" if " " in word else word for word in words))
    lines = on_terminal("report", tmp_path / "a.transect").split("! Wrong.\n")[1].splitlines()
    last = next(index for index, line in enumerate(lines) if not line.endswith("\\"))
    assert max(map(columns, lines)) <= 80
    script = "\n".join(["transect() { printf '%s|' \"$@\"; }", *lines[:last + 1]])
    assert checked("sh", "-c", script).stdout == "|".join(words) + "|"


def test_with_only_files_a_terminal_gets_the_hottest_own_lines(tmp_path):
    screen = on_terminal("profile", "--backend", "host", "-o", tmp_path / "a.html", "--",
                         SYSTEM_PYTHON, WORKLOADS, "deep", 1, cwd=WORKLOADS.parent)
    assert re.search(r"Hottest own lines\n +[\d.]+% .* workloads.py:\d+ in burn\n", screen)
    assert "counted in the kernel" not in screen and not ADDRESS.search(screen)


@pytest.mark.no_root
@pytest.mark.parametrize("name,tables", [
    ("timeline", "threads intervals waits"),
    ("trace-python", "calls callers latencies lines gcs objects object_sites imports slices"),
    ("trace-flow", "flow"),
    ("alloc-python", "allocations allocation_stacks memory"),
    ("profile-wall", "functions own_lines samples stacks thread_states")])
def test_tables_fit_a_terminal(tmp_path, name, tables):
    path = released(tmp_path, name)
    for table in tables.split():
        screen = on_terminal("report", path.name, "--table", table, cwd=tmp_path)
        assert len(screen.splitlines()) > 2 and "no rows" not in screen and "warning" not in screen
        assert max(map(columns, screen.splitlines())) <= 80, screen
        assert not re.search(r"_NS|\d{8}", screen) and not ADDRESS.search(screen), screen


@pytest.mark.no_root
def test_threads_have_units_and_their_programs_names(tmp_path):
    with made_up(tmp_path / "a.transect", command="timeline") as recording:
        recording.insert("lives", id=0, pid=7, tid=8, name="python3", script_name="payments-1",
                         entry="[libz.so.1+0x4a10]", start_ns=MS, end_ns=3000 * MS,
                         running=1500 * MS, runnable=2 * MS, io=0, gil=97 * MS, sleeping=1400 * MS)
    arguments = ["report", tmp_path / "a.transect", "--table", "threads"]
    lines = on_terminal(*arguments).splitlines()
    header, row = (re.split("  +", line.strip()) for line in lines[:2])
    assert dict(zip(header, row)).items() >= {
        "TID": "8", "THREAD": "payments-1", "RUNNING": "1.50 s", "GIL": "97.0 ms",
        "ENTRY": "[libz.so.1]"}.items()
    for screen in checked(TRANSECT, *arguments).stdout, on_terminal(*arguments, "--format", "text"):
        assert "RUNNING_NS" in screen and "1500000000" in screen


def test_a_timeline_fits_a_terminal():
    script = "import threading, time; threading.Thread(target=time.sleep, args=[0.2]).start()"
    screen = on_terminal("timeline", "--", SYSTEM_PYTHON, "-c", script)
    assert max(map(columns, screen.splitlines())) <= 80, screen
    assert re.search(r"threads:  main, \S", screen) and re.search(r"ASLEEP.*\n.* ms ", screen)


@pytest.mark.no_root
@pytest.mark.parametrize("name,table,filler,nearest", [
    ("profile-python", "lines", "trace --lines", "own_lines"),
    ("profile-python", "calls", "trace --calls", "functions"),
    ("profile-python", "allocations", "alloc", None),
    ("profile-wall", "threads", "timeline", "thread_states"),
    ("trace-flow", "gcs", "trace --gc", None)])
def test_a_table_that_the_recording_cannot_have(tmp_path, name, table, filler, nearest):
    result = run(TRANSECT, "report", released(tmp_path, name), "--table", table, "--format", "csv")
    assert result.returncode == 0 and result.stdout.count("\n") == 1
    assert f"the table '{table}' is empty, since only transect {filler} fills it" in result.stderr
    assert re.findall(r"nearest here is --table (\w+)", result.stderr) == [nearest] * bool(nearest)


def test_that_is_said_before_a_capture_begins():
    command = ["sh", "-c", "echo ran >&2"]
    stderr = checked(TRANSECT, "profile", "--table", "lines", "--", *command).stderr
    assert stderr.index("--table own_lines") < stderr.index("ran\n")
