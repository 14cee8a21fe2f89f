"""--from and --to cut everything that has a duration."""
import json
import re
import sqlite3

import pytest
from harness import TRANSECT, about, checked, folded_counts, report, table
from made_up import MS, made_up, python

STATES = ("running", "runnable", "io", "gil", "sleeping")
RANGE = ("--from", 1.0, "--to", 1.2)


def in_ms(rows, *columns):
    return [tuple(row[f"{column}_ns"] / MS for column in columns) for row in rows]


@pytest.fixture
def timeline(tmp_path):
    """A thread that runs for 0.5 s, sleeps until 1.1, is runnable until 1.15, and runs until 2."""
    with made_up(tmp_path / "a.transect", command="timeline", duration_ns=2000 * MS) as recording:
        times = {"running": 1350 * MS, "runnable": 50 * MS, "io": 0, "gil": 0, "sleeping": 600 * MS}
        recording.insert("lives", id=0, pid=1, tid=1, name="app", start_ns=0, end_ns=2000 * MS,
                         **times)
        recording.insert("spans", life=0, start_ns=0, **times)
        recording.insert("waits", life=0, start_ns=500 * MS, woken_ns=1100 * MS, end_ns=1150 * MS,
                         activity="sleeping", stack=recording.stack([python("nap")]))
        recording.insert("intervals", time_ns=0, length_ns=2000 * MS, pid=1, running_ns=1000 * MS,
                         read_bytes=5000, rss_bytes=4096, threads=1)
        recording.sample([python("work")], 50, 23)
    return tmp_path / "a.transect"


def test_the_parts_of_a_real_timeline_add_up_to_the_whole(tmp_path, compiled):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "timeline", "-o", path, "--", compiled("known_work.c", "-O2"), "threads")
    parts = [("--to", 0.113), ("--from", 0.113, "--to", 0.227), ("--from", 0.227)]

    def sums(*options):
        threads = table(path, *options, name="threads")
        return (sum(row["end_ns"] - row["start_ns"] for row in table(path, *options, name="waits")),
                sum(row["end_ns"] - row["start_ns"] for row in threads),
                sum(row[f"{state}_ns"] for row in threads for state in STATES),
                sum(row["read_bytes"] for row in table(path, *options, name="intervals")))

    assert tuple(map(sum, zip(*(sums(*part) for part in parts)))) == sums()


@pytest.mark.no_root
def test_a_timeline(timeline):
    assert in_ms(table(timeline, *RANGE, name="waits"), "start", "woken", "end") == [
        (1000, 1100, 1150)]
    assert in_ms(table(timeline, *RANGE, name="threads"), "start", "end", *STATES) == [
        (1000, 1200, 50, 50, 0, 0, 100)]
    assert table(timeline, *RANGE, "--ignore", "nap", name="threads") == table(
        timeline, *RANGE, name="threads")
    (row,) = table(timeline, *RANGE, name="intervals")
    assert in_ms([row], "time", "length") == [(1000, 200)]
    assert (row["read_bytes"], row["rss_bytes"]) == (500, 4096)
    events = json.loads(report(timeline, *RANGE, "--format", "trace"))["traceEvents"]
    assert [(event["ts"], event["dur"]) for event in events if event["ph"] == "X"] == [(1e6, 150e3)]


@pytest.mark.no_root
def test_the_range_stays_with_the_recording(timeline, tmp_path):
    part = tmp_path / "part.transect"
    report(timeline, *RANGE, "-o", part, "-o", tmp_path / "a.pb.gz")
    assert (about(part)["from_ns"], about(part)["to_ns"]) == (1000 * MS, 1200 * MS)
    assert "50 samples in 0.2 s" in checked(TRANSECT, "report", part).stderr
    assert {"key": "duration_ns", "value": 200 * MS} in table(tmp_path / "a.pb.gz", name="about")
    assert in_ms(table(part, "--from", 1.12, "--to", 5, name="threads"), "start", "end", *STATES
                 ) == [(1120, 1200, 50, 30, 0, 0, 0)]
    assert table(part, "--from", 7, name="threads") == []


@pytest.mark.no_root
def test_the_page_of_a_timeline(show, timeline, tmp_path):
    report(timeline, *RANGE, "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html", "#waiting=true")
    assert page.text("#status") == "all: 100.0%, 150 ms"
    page.drag(0.2, 0.99, "#charts")
    assert page.text("#time-range").startswith("1 to 1.2 s")


@pytest.fixture
def waits(tmp_path):
    """A thread that waits for all of 2 s."""
    with made_up(tmp_path / "a.transect", unit="off-cpu microseconds", period_ns=1000,
                 duration_ns=2000 * MS) as recording:
        for time_slice in range(40):
            recording.sample([python("nap")], 50_000, time_slice)
    return tmp_path / "a.transect"


@pytest.mark.no_root
@pytest.mark.parametrize("start,end,microseconds", [
    (1.0, 1.01, 10_000), (1.01, 1.02, 10_000), (0.99, 1.2, 210_000), (1.98, 9, 20_000)])
def test_a_profile_of_waits(waits, start, end, microseconds):
    result = checked(TRANSECT, "report", waits, "-f", "--from", start, "--to", end)
    assert folded_counts(result.stdout) == {"app;nap (app.py:1)": microseconds}
    assert "they count in proportion" in result.stderr


@pytest.mark.no_root
def test_the_activity_strip(show, waits, tmp_path):
    report(waits, *RANGE, "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    page.drag(0.3, 0.7)
    assert page.text("#range") == "1.05 to 1.15 s" and page.text("#status").endswith("100 ms")
    report(waits, "--from", 9, "-o", tmp_path / "empty.html")
    assert show(tmp_path / "empty.html").find("#empty").text == "No samples here."


@pytest.mark.no_root
def test_a_trace(tmp_path):
    path = tmp_path / "a.transect"
    with made_up(path, command="trace", traced="slower-than gc imports flow",
                 unit="self nanoseconds", period_ns=1, duration_ns=2000 * MS) as recording:
        stack = recording.stack([python("serve")])
        for start, length in ((100, 50), (0, 2000), (1100, 500)):
            recording.event("slices", start_ns=start * MS, length_ns=length * MS, stack=stack)
        recording.event("collections", start_ns=990 * MS, pause_ns=30 * MS, stack=stack)
        for depth, (start, total, own) in enumerate([(500, 1000, 700), (800, 300, 300)]):
            recording.event("imports", module=f"level_{depth}", depth=depth, start_ns=start * MS,
                            total_ns=total * MS, self_ns=own * MS)
        recording.event("steps", time_ns=1050 * MS, length_ns=400 * MS)
    assert in_ms(table(path, *RANGE, name="slices"), "start", "duration") == [
        (1000, 200), (1100, 100)]
    assert in_ms(table(path, *RANGE, name="gcs"), "start", "pause") == [(1000, 20)]
    assert in_ms(table(path, *RANGE, name="imports"), "start", "total", "self") == [
        (1000, 200, 100), (1000, 100, 100)]
    assert in_ms(table(path, *RANGE, name="flow"), "duration") == [(50,)]
    assert re.search("crosses an end of the range", report(path, *RANGE, "--table", "notes"))


@pytest.mark.no_root
def test_a_profiles_notes_are_read_back(waits):
    with sqlite3.connect(waits) as database:
        database.execute("INSERT INTO _notes VALUES ('There are no kernel frames.')")
    assert table(waits, name="notes") == [{"note": "There are no kernel frames."}]
