"""Calls that have not returned when a trace ends count in every column, and are marked."""

import json
import re

import pytest

from harness import PROGRAMS, SYSTEM_PYTHON, report, running, sampling, table, wait_for
from tracing import attached, launched, stop

MS = 1_000_000
SLOW = ["--slower-than", "250ms"]
COMMANDS = {"python": [SYSTEM_PYTHON, PROGRAMS / "unfinished.py"],
            "ruby": ["ruby", PROGRAMS / "unfinished.rb"]}
languages = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


def named(rows, name):
    return [row for row in rows if row["function"] in (name, f"Object#{name}")]


def unfinished(trace, name):
    (row,) = named(trace.rows("unfinished_calls"), name)
    return row["unfinished"]


def check(trace):
    (serve,) = named(trace.rows("calls"), "serve")
    assert serve["max_ns"] >= 299 * MS and serve["total_ns"] > serve["max_ns"]
    assert (serve["calls"], unfinished(trace, "serve")) == (4, 1)
    (slow,) = named(trace.rows("unfinished_slices"), "serve")
    assert slow["duration_ns"] == serve["max_ns"] and slow in trace.rows("slices")
    longest = max(row["bucket_ns"] for row in named(trace.rows("latencies"), "serve"))
    assert longest <= serve["max_ns"] < 2 * longest
    assert sum(row["calls"] for row in trace.rows("latencies")) == sum(trace.calls().values())
    assert "unfinished, and count" in trace.stderr and not trace.losses()


@pytest.mark.no_root
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_launched_python(python, tmp_path, ending):
    check(launched(tmp_path, *SLOW, "--", python.path, PROGRAMS / "unfinished.py", ending,
                   status=None))


@pytest.mark.no_root
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_launched_ruby(ruby, tmp_path, ending):
    trace = launched(tmp_path, *SLOW, "--", *ruby.command, PROGRAMS / "unfinished.rb", ending,
                     status=None)
    check(trace)
    # A fiber's clock stands still while it waits.
    suspended = trace.function("Object#suspended")
    assert (suspended["calls"], unfinished(trace, "suspended")) == (2, 2)
    assert suspended["max_ns"] < suspended["total_ns"] <= 2 * suspended["max_ns"]


@languages
def test_injected_and_killed(command, tmp_path):
    check(attached(tmp_path, [*SLOW, "--inject"], [*command, "wait", "kill"]))


@languages
def test_injected_and_left_running(command, tmp_path):
    path = tmp_path / "out.transect"
    with running(*command, "wait") as target, \
            sampling(*SLOW, "--inject", "-p", target.pid, "-o", path, command="trace") as tracer:
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "stuck\n"
        trace = stop(tracer, path)
    check(trace)

    # A thread was in poll() all along. That call is in no mean, since it is not among the calls.
    (poll,) = named(trace.rows("calls"), "poll")
    assert poll["calls"] == 3
    (earlier,) = named(trace.rows("earlier_calls"), "poll")
    assert 0 < poll["self_ns"] - earlier["earlier_self_ns"] <= 3 * poll["max_ns"]
    assert re.search(r"poll \(.*\) \[.* of self in calls begun earlier\]", report(path))


def test_every_output_marks_them(tmp_path, show):
    trace = launched(tmp_path, *SLOW, "--", *COMMANDS["python"], "exit")
    text = report(trace.path)
    assert re.search(r"serve \(.*\) \[1 unfinished\]", text)
    assert re.search(r"serve \(.*\) \[unfinished\]", text)
    for view in "unfinished_calls", "unfinished_slices":
        assert table(trace.path, name=view) == trace.rows(view) != []

    report(trace.path, "-o", tmp_path / "out.trace.json", "-o", tmp_path / "out.html")
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    assert any(event["name"].startswith("serve") and event.get("args") == {"unfinished": True}
               for event in events)
    page = show(tmp_path / "out.html")
    wait_for(lambda: re.search(r"serve \(.*\) \[1 unfinished\]", page.text("body")))


@pytest.mark.no_root
def test_an_unfinished_import_is_marked(tmp_path):
    (tmp_path / "fatal.py").write_text("import os\nos._exit(0)\n")
    trace = launched(tmp_path, "--imports", "--", SYSTEM_PYTHON, "-c", "import fatal", cwd=tmp_path)
    (fatal,) = trace.rows("imports", "module = 'fatal'")
    assert trace.rows("unfinished_imports") == [fatal]
    assert "fatal [unfinished]" in report(trace.path)
