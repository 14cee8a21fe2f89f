"""transect timeline on native programs, in each of its outputs; and transect top."""
import collections
import contextlib
import csv
import fcntl
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TRANSECT, WORKLOADS, checked, environment,
                     marked_line, query, report, run, running, sampling, table, wait_for)


@pytest.fixture(scope="module")
def threads(tmp_path_factory, compiled):
    """The folder with all.ENDING, what was shown meanwhile, and what the program measured."""
    folder = tmp_path_factory.mktemp("timeline")
    outputs = [f"--output={folder}/all.{ending}"
               for ending in ("transect", "csv", "txt", "trace.json")]
    shown = checked(TRANSECT, "timeline", *outputs, "--format", "text", "--",
                    compiled("known_work.c", "-O2"), "threads").stdout
    (printed,) = re.findall(r"^\{.*\n", shown, re.MULTILINE)
    return folder, shown.replace(printed, ""), printed


@pytest.mark.timing
def test_threads_and_bytes_are_exact(threads):
    folder, _, printed = threads
    truth, rows = json.loads(printed), query(folder / "all.transect", "SELECT * FROM threads")
    assert collections.Counter(row["entry"] for row in rows) == {
        "main": 1, "compute": 1, "doze": 1, "brief": 30}
    for row in rows:
        assert sum(row[f"{state}_ns"] for state in ("running", "runnable", "io", "gil", "sleeping")
                   ) == row["end_ns"] - row["start_ns"]
    compute, doze = (next(row for row in rows if row["entry"] == name)
                     for name in ("compute", "doze"))
    assert 0.95 < compute["running_ns"] / 1e9 / truth["used"] < 1.1
    assert doze["sleeping_ns"] == pytest.approx(0.3e9, rel=0.1)
    intervals = query(folder / "all.transect", "SELECT * FROM intervals")
    assert sum(row["read_bytes"] for row in intervals) == truth["rchar"]
    assert sum(row["write_bytes"] for row in intervals) == truth["wchar"] + len(printed)
    assert sum(row["cpu_pct"] * row["length_ns"] for row in intervals) / 100 == pytest.approx(
        sum(row["running_ns"] for row in rows), rel=0.01)
    later = intervals[-3]
    assert 20 << 20 < later["rss_bytes"] < 30 << 20
    assert 50 << 20 < later["data_bytes"] < later["virtual_bytes"]
    assert later["threads"] in (2, 3)


def test_text_csv_and_the_recording_agree(threads):
    folder, shown, _ = threads
    assert shown == (folder / "all.txt").read_text() == report(folder / "all.transect")
    assert re.search(r"\n +\d\.\d{3} +\d+ +[\d.]+ +0\.0 .* 3  main, compute, doze\n", shown)
    with open(folder / "all.csv", newline="") as file:
        rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    assert [row["time_ns"] for row in rows] == [
        row["time_ns"] for row in query(folder / "all.transect", "SELECT * FROM intervals")]
    assert list(rows[0])[:10] == ["time_ns", "pid", "cpu_pct", "io_pct", "virtual_bytes",
                                  "data_bytes",
                                  "rss_bytes", "read_bytes", "write_bytes", "threads"]


def test_the_trace_has_counters_and_waits(threads):
    events = json.loads((threads[0] / "all.trace.json").read_text())["traceEvents"]
    naps = [event for event in events if event["ph"] == "X" and "\ndoze\n" in event["args"]["stack"]
            and event["name"] == "sleeping"]
    assert len(naps) == 10 and all(nap["args"]["waker"] == "an interrupt" for nap in naps)
    assert all(one["ts"] + one["dur"] <= other["ts"] for one, other in zip(naps, naps[1:]))
    assert max(event["args"]["rss"] for event in events if event["name"] == "memory") > 20 << 20


def test_filters_reach_the_timeline(threads):
    path = threads[0] / "all.transect"
    (doze,) = query(path, "SELECT * FROM threads WHERE entry = 'doze'")
    assert table(path, "-L", doze["tid"], name="threads") == [doze]
    assert {row["tid"] for row in table(path, "--focus", "^doze$", name="waits")} == {doze["tid"]}
    assert 1 <= len(table(path, "--from", 0.12, "--to", 0.14, name="intervals")) <= 2


@pytest.mark.parametrize("how", ["direct", "cached"])
@pytest.mark.timing
def test_only_real_disk_reads_show_as_io(tmp_path, compiled, how):
    # On busy CPUs an ordinary reader waits longer for a CPU than for the disk.
    priority = ["chrt", "--fifo", 1] if how == "direct" else []
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        file.write(os.urandom(64 << 16))
        os.fsync(file.fileno())
        checked(TRANSECT, "timeline", "-o", tmp_path / "a.transect", "--", *priority,
                compiled("known_work.c", "-O2"), how, file.name)
    rows = query(tmp_path / "a.transect", "SELECT * FROM intervals")[1:-1]
    (thread,) = query(tmp_path / "a.transect", "SELECT * FROM threads")
    assert {bool(row["read_bytes"]) for row in rows if row["cpu_pct"] > 1} == {True}
    if how == "direct":
        assert min(row["io_pct"] for row in rows) > 10 and thread["io_ns"] > 0.02e9
    else:
        assert max(row["io_pct"] for row in rows) == 0


def test_attaching_to_200_threads_and_being_killed(tmp_path):
    path = tmp_path / "a.transect"
    with running(SYSTEM_PYTHON, WORKLOADS, "sleepers") as process, \
            sampling("-p", process.pid, "--interval", "100ms", "-o", path,
                     command="timeline") as tool:
        wait_for(lambda: path.exists() and query(
            path, "SELECT * FROM threads WHERE sleeping_ns > 0.9e9")[199:])
        tool.send_signal(signal.SIGKILL)
        tool.wait()
    rows = table(path, name="threads")
    assert len(rows) == 201 and sum(row["sleeping_ns"] > 0.9e9 for row in rows) == 200
    assert {row["threads"] for row in table(path, name="intervals")} == {201}


def test_the_page(show, tmp_path):
    source = PROGRAMS / "waits.py"
    checked(TRANSECT, "timeline", "-o", tmp_path / "a.html", "-o", tmp_path / "a.transect", "--",
            SYSTEM_PYTHON, source, "known")
    threads = query(tmp_path / "a.transect", "SELECT * FROM threads")
    (wait,) = query(tmp_path / "a.transect", f"""SELECT * FROM waits WHERE tid = {threads[0]['tid']}
        AND waker_tid = {threads[1]['tid']} ORDER BY end_ns - start_ns DESC LIMIT 1""")
    during_wait = f"#viewFrom={wait['start_ns'] / 1e9}&viewTo={wait['woken_ns'] / 1e9}"
    page = show(tmp_path / "a.html", during_wait)
    page.pointer("#lanes-scroll", 0.6, 9).perform()
    own, waker = page.text("#tooltip").split("Woken by ")
    assert "Waiting for a lock" in own and f"waits.py:{marked_line(source, 'locks')})" in own
    assert f"({threads[1]['tid']}) holder" in waker
    assert f"waits.py:{marked_line(source, 'releases')})" in waker
    page.keys(*"-" * 10)
    assert "viewTo" not in page.driver.current_url
    for lane in range(3):
        page.tap("#lanes-scroll", 0.05, (lane + 0.5) * 18)
        if f"thread={threads[2]['tid']}" in page.fragment():
            break
    (row,) = query(tmp_path / "a.transect",
                   f"SELECT sum(count) AS count FROM samples WHERE tid = {threads[2]['tid']}")
    assert page.count() == row["count"]
    page.keys("w", "/", "[gil]")
    assert float(page.text("#matched").split("%")[0]) > 30
    page = show(tmp_path / "a.html", during_wait)
    page.keys("w")
    page.drag(0.3, 0.6, "#charts")
    page.find("#search").send_keys("^crunch$|<lambda>")
    assert list(page.functions()) == ["known.<locals>.<lambda>"]


@contextlib.contextmanager
def terminal(tmp_path, *command):
    """Gives tmux commands to a server of its own, in which the command runs."""
    def tmux(*arguments):
        return checked("tmux", "-u", "-S", tmp_path / "socket", "-f", "/dev/null", *arguments,
                       env=environment(LANG="C.UTF-8")).stdout

    tmux("new-session", "-d", "-x", 110, "-y", 20,
         " ".join(map(str, command)) + "; echo status $?; cat")
    try:
        yield tmux
    finally:
        tmux("kill-server")


def test_top(tmp_path):
    with running(SYSTEM_PYTHON, WORKLOADS.name, "serve", cwd=PROGRAMS) as process, \
            terminal(tmp_path, TRANSECT, "top", "-F", 499, "-p", process.pid) as tmux:
        def screen():
            return tmux("capture-pane", "-p").splitlines()

        def after(keys, test):
            tmux("send-keys", *keys)
            wait_for(lambda: test(screen()))

        wait_for(lambda: "samples in the last" in screen()[1])
        assert "workloads.py serve" in screen()[0] and screen()[4].split()[0] == "SELF%"
        wait_for(lambda: re.match(r"own code \d+%", screen()[2]))
        lines = screen()
        number = int(re.search(r"workloads\.py:(\d+) in burn", lines[5])[1])
        assert lines[6].strip() == WORKLOADS.read_text().splitlines()[number - 1].strip()
        assert lines[3].startswith("own frames") and "+0x" not in "".join(lines)
        after(["t"], lambda lines: re.search(r"python3 .*workloads\.py:\d+ in burn", lines[5]))
        after(["l", "l"], lambda lines: "FUNCTION" in lines[4] and "python  burn (" in lines[5])
        after(["f", "f", "f"], lambda lines: lines[3].startswith("script frames")
              and "python  burn (" in lines[5])
        after(["s", "s"], lambda lines: "by name" in lines[3] and "<module>" in lines[5])
        after(["/", "REQ", "Enter"], lambda lines: "serve_request" in lines[5] and not lines[6])
        after(["Escape"], lambda lines: lines[6])
        thread = rf" *[\d.]+ +{process.pid} +{process.pid}  python3 +burn"
        after(["t"], lambda lines: re.match(thread, lines[5]))
        after(["Space"], lambda lines: "PAUSED" in lines[3])
        paused = screen()
        time.sleep(1.2)
        assert screen() == paused
        tmux("resize-window", "-x", 50, "-y", 8)
        wait_for(lambda: len(screen()) == 8 and screen()[-1].startswith("q quit"))
        after(["q"], lambda lines: "status 0" in lines)
        assert process.poll() is None


@pytest.mark.slow
@pytest.mark.parametrize("options, first_row", [
    ([], r"<string>:2 in encode -> dumps \(json\)"),
    (["--hide", "^encode$"], r"<string>:4 in <module> -> dumps \(json\)"),
    (["--own", Path(json.__file__).parent], r"encoder\.py:\d+ in JSONEncoder\.iterencode"),
])
def test_top_names_the_library_call_under_an_own_line(tmp_path, options, first_row):
    program = ("def encode(rows):\n  return json.dumps(rows)\n"
               "import json; rows = [[1.5] * 99] * 99; print('ready', flush=True)\n"
               "while True: encode(rows)")
    with running(SYSTEM_PYTHON, "-c", program) as process, terminal(
            tmp_path, TRANSECT, "top", "-F", 499, *(f"'{option}'" for option in options), "-p",
            process.pid) as tmux:
        wait_for(lambda: re.search(first_row, tmux("capture-pane", "-p").splitlines()[5]))


def test_top_without_a_terminal():
    result = run(TRANSECT, "top", "--", "true")
    assert result.returncode == 2 and "top needs a terminal" in result.stderr


@pytest.mark.timing
def test_a_stalled_reader_does_not_hold_up_capture(tmp_path):
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    path = tmp_path / "a.transect"
    with subprocess.Popen([TRANSECT, "timeline", "--interval", "2ms", "--format", "text", "-o",
                           path, "--", "sleep", "1"], stdout=write_end) as tool:
        os.close(write_end)
        time.sleep(2)
        with open(read_end) as reader:
            shown = reader.read()
    assert tool.returncode == 0 and shown == report(path)
    assert max(row["length_ns"] for row in query(path, "SELECT * FROM intervals")) < 0.5e9


def test_threads_that_end_early_in_a_long_interval_count(tmp_path, compiled):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "timeline", "--interval", "10s", "-o", path, "--", "sh", "-c",
            f"{compiled('known_work.c', '-O2')} threads; sleep 0.7")
    assert len(query(path, "SELECT * FROM threads WHERE entry = 'brief'")) == 30
    assert sorted(row["threads"] for row in query(path, "SELECT * FROM intervals")) == [1, 1, 33]
