"""The summary of a trace, and --frames own and --hide in its text."""
import itertools
import re

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, checked, marked_line, query, report, running,
                     sampling, wait_for)
from made_up import MS, made_up, python
from planted import DJANGO, RAILS, serving
from screens import assert_one_screen, on_terminal
from tracing import script, stop

KINDS = ["--calls", "--lines", "--gc", "--objects", "--imports", "--slower-than=20ms"]
JOB = """import fractions
import json
import time


class Node:
    def __init__(self):
        self.me = self


def encode(rows):
    rows = list(rows)
    return json.dumps(rows, indent=1)  # encodes


def nap():
    for _ in range(3): time.sleep(0.1)  # naps


def main():
    nodes = [Node() for _ in range(30000)]  # creates
    nap()
    for _ in range(40):
        encode(range(50))
    return nodes, fractions


main()
"""


def summary(path, *options):
    text = report(path, "--format", "summary", *options)
    assert_one_screen(text)
    return text


def first_screen(text):
    return "\n".join(text.splitlines()[:20])


def library(name):
    return {**python(name, file="web/server.py"), "path": "/venv/site-packages/web/server.py"}


SERVER = [library("serve"), *(library(f"middleware_{n}") for n in range(30))]
VIEW, QUERY, EXECUTE = python("view", 10), python("query", 20), library("execute")


def add_call(recording, frames, start_ms, length_ms, first=0, **columns):
    """A slice for each of `frames` from `first` on, all with the same times."""
    for depth in range(len(frames), first, -1):
        recording.event("slices", start_ns=start_ms * MS, length_ns=length_ms * MS,
                        stack=recording.stack(frames[:depth]), **columns)


def slow_calls(path):
    return made_up(path, command="trace", traced="calls slower-than", unit="self nanoseconds",
                   min_slice_ns=100 * MS, duration_ns=9000 * MS)


@pytest.fixture
def requests(tmp_path):
    """Three slow requests in two threads, whose time is in a fast function, and an idle thread."""
    with slow_calls(tmp_path / "a.transect") as recording:
        for tid, start, length in (1, 0, 200), (1, 200, 900), (2, 100, 300):
            add_call(recording, [*SERVER, VIEW], start, length, first=1, tid=tid)
        add_call(recording, SERVER[:1], 0, 1100)
        add_call(recording, [library("worker"), library("idle")], 0, 9000, tid=3)
        recording.sample([*SERVER, VIEW], 140 * MS)
        recording.sample([*SERVER, VIEW, QUERY, EXECUTE], 1260 * MS)
    return tmp_path / "a.transect"


@pytest.mark.no_root
def test_a_slow_request_is_one_entry(requests):
    text = summary(requests)
    assert ("  1.40 s  view (app.py:10)\n"
            "          3 calls, typically 300 ms, at worst 900 ms\n"
            "          90% in query (app.py:20)\n"
            "          -> execute (web)\n") in first_screen(text)
    assert re.search(r"outside own code.*\n.*\n +1 +9.00 s +9.00 s  idle \(web\)\n\n", text)
    assert "middleware" not in text
    every, own = (re.findall(r"(?m)^ *[\d.]+ m?s +\d.\d{3} .*  (\w+) \(", report(requests, *view))
                  for view in ([], ["--frames", "own"]))
    assert len(every) == 3 * 31 + 3 and own == ["idle", "view", "view", "view"]
    assert "middleware" not in report(requests, "--hide", "middleware")


def test_the_page_groups_slow_calls(requests, tmp_path, show):
    report(requests, "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    page.driver.find_element("xpath", "//*[@id='tabs']/button[.='Slow calls']").click()
    first, _ = page.rows("#sheet tbody tr")
    assert first[0] == "3" and first[-2:] == ["view (app.py:10)",
                                              "90% in query (app.py:20) -> execute"]


@pytest.mark.no_root
def test_a_caller_that_is_slow_by_itself_is_an_entry_too(tmp_path):
    with slow_calls(tmp_path / "a.transect") as recording:
        add_call(recording, [VIEW], 0, 1000)
        add_call(recording, [VIEW, QUERY], 100, 400, first=1)
        add_call(recording, [VIEW], 2000, 450)
        add_call(recording, [VIEW, QUERY], 2000, 400, first=1, unfinished=1)
    text = summary(tmp_path / "a.transect")
    assert "800 ms  query (app.py:20)\n          2 calls, typically 400 ms, at worst 400 ms; " \
           "1 unfinished\n          from view (app.py:10)\n" in text
    assert "600 ms  view (app.py:10)\n          1 call of 1.00 s\n" \
           "          not counting 400 ms" in text


@pytest.mark.no_root
def test_fast_calls_do_not_explain_a_rare_slow_one(tmp_path):
    with slow_calls(tmp_path / "a.transect") as recording:
        add_call(recording, [VIEW, library("reconnect")], 0, 200)
        recording.sample([VIEW, library("reconnect")], 200 * MS)
        recording.sample([VIEW, EXECUTE], 5000 * MS)
    entry = summary(tmp_path / "a.transect").split("\n\n")[1]
    assert "-> reconnect (web): 100% of the time" in entry and "execute" not in entry


@pytest.mark.no_root
def test_a_library_is_not_blamed_for_the_own_code_that_it_calls_back(tmp_path):
    with slow_calls(tmp_path / "a.transect") as recording:
        add_call(recording, [VIEW, library("each")], 0, 200)
        recording.sample([VIEW, library("each")], 20 * MS)
        recording.sample([VIEW, library("each"), QUERY], 180 * MS)
        recording.sample([VIEW, EXECUTE], 5000 * MS)
    assert "90% in query (app.py:20)" in summary(tmp_path / "a.transect")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return script(tmp_path_factory.mktemp("job"), "job.py", JOB)


def place(job, marker):
    return f"job.py:{marked_line(job, marker)} in "


@pytest.fixture(scope="module")
def everything(job):
    path = job.with_name("all.transect")
    checked(TRANSECT, "trace", *KINDS, "-o", path, "--", SYSTEM_PYTHON, job.name, cwd=job.parent)
    return path


@pytest.mark.no_root
@pytest.mark.timing
@pytest.mark.parametrize("options,answers", [
    ([], ["nap (job.py:16)\n          -> time.sleep: 3 calls", "--lines --only job.py -- "]),
    (["--lines"], ["job.py:17 in nap", "time.sleep(0.1)  # naps\n"]),
    (["--gc"], ["job.py:21 in ", "nodes = [Node() for"]),
    (["--objects"], ["30,000", "job.py:21 in ", "of class Node"]),
    (["--imports"], ["  fractions\n", "    decimal\n"]),
    (["--slower-than", "250ms"], ["nap (job.py:16)\n          1 call of 3", "from main"]),
], ids=lambda value: value[0] if value and value[0].startswith("--") else "")
def test_each_kind_on_a_terminal(job, options, answers):
    text = on_terminal("trace", *options, "--", SYSTEM_PYTHON, job.name, cwd=job.parent)
    assert_one_screen("\n".join(line[:80] for line in text.splitlines()))
    assert answers[0] in first_screen(text) and all(answer in text for answer in answers), text


@pytest.mark.no_root
@pytest.mark.timing
def test_all_kinds_together_begin_with_an_answer_each(everything, job):
    start = first_screen(summary(everything))
    assert re.search(r"Slow calls: .* in nap \(", start) and "30,000 of Node" in start
    assert f"at {place(job, 'naps')}nap" in start
    assert re.search(r"Collections: .* job.py:\d+\n", start)
    assert re.search(r"Imports: .* for", start)


@pytest.mark.no_root
def test_a_line_is_not_blamed_for_the_own_functions_that_it_calls(everything):
    hottest = summary(everything, "--top", 30).split("Hottest own lines")[1].split("\n\n")[0]
    assert "# naps" in hottest and " nap()" not in hottest and " main()" not in hottest


@pytest.mark.no_root
@pytest.mark.timing
def test_lines_beside_calls_of_own_code(tmp_path):
    """A line is told from a call by name, but not from a call through a variable."""
    program = script(tmp_path, "a.py", """import time
def work():
    time.sleep(0.3)
def named():
    time.sleep(0.2)
    work()
def indirect(function):
    time.sleep(0.1)
    function()
named()
indirect(work)
""")
    text = checked(TRANSECT, "trace", "--lines", "--format", "summary", "--", SYSTEM_PYTHON,
                   program.name, cwd=tmp_path).stdout
    entries = re.findall(r"(?m)^ +[\d.]+% +\S+ m?s  ([^:]*:\d+\)?)", text)
    assert entries == ["a.py:3", "a.py:5", "indirect (a.py:7)"], text
    assert "(on line 8 or 9)" in text


@pytest.mark.no_root
@pytest.mark.timing
def test_lines_beside_generators_comprehensions_and_decorators(tmp_path, python):
    program = script(tmp_path, "a.py", """from time import sleep
def timed(function):
    def wrapper():
        return function()
    return wrapper
def rows():
    yield sleep(0.1)
def clean(source):
    for _ in source:
        sleep(0.1)
@timed
def total():
    [sleep(0.1) for _ in "a"]
    return any(sleep(0.1) for _ in "a")
def main():
    total()
    sleep(0.1)
clean(rows())
main()
""")
    text = checked(TRANSECT, "trace", "--lines", "--only", "a.py", "--format", "summary", "--",
                   python.path, program.name, cwd=tmp_path).stdout
    entries = re.findall(r"(?m)^ +[\d.]+% +(?:9\d|\d{3})\S* ms  a.py:(\d+) in", text)
    assert sorted(map(int, entries)) == [7, 10, 13, 14, 17], text


@pytest.mark.no_root
def test_a_suggested_file_is_quoted(tmp_path):
    program = script(tmp_path, "my $job.py", "import time\ndef nap(): time.sleep(0.05)\nnap()\n")
    text = checked(TRANSECT, "trace", "--format", "summary", "--", SYSTEM_PYTHON, program.name,
                   cwd=tmp_path).stdout
    assert "--lines --only 'my $job.py' " in text


def test_collections_of_a_running_process_have_their_source(tmp_path):
    program = script(tmp_path, "a.py", "import gc\nprint('ready', flush=True)\ninput()\n"
                     "for _ in range(50):\n    gc.collect()  # collects\ninput()\n")
    with running(SYSTEM_PYTHON, program) as target, \
            sampling("--gc", "-p", target.pid, "-o", tmp_path / "a.transect",
                     command="trace") as tracer:
        print(file=target.stdin, flush=True)
        wait_for(lambda: query(tmp_path / "a.transect", "SELECT * FROM gcs"))
        stop(tracer, tmp_path / "a.transect")
    assert "gc.collect()  # collects" in first_screen(summary(tmp_path / "a.transect"))


@pytest.mark.no_root
@pytest.mark.slow
def test_every_combination_fits_with_events_or_without(everything, tmp_path):
    names = ["calls slower-than", "lines", "gc", "objects", "imports"]
    with made_up(tmp_path / "empty.transect", command="trace", unit="self nanoseconds"):
        pass
    for source, count in itertools.product([everything, tmp_path / "empty.transect"], (1, 2, 4)):
        for chosen in itertools.combinations(names, count):
            copy = tmp_path / "copy.transect"
            copy.write_bytes(source.read_bytes())
            checked("sqlite3", copy, f"REPLACE INTO _about VALUES ('traced', '{' '.join(chosen)}')")
            assert summary(copy).endswith("--format text.\n")


@pytest.mark.no_root
def test_text_obeys_frames_own_and_hide(everything):
    def row(text, name):
        return re.search(rf"(?m)^ *(\d+) +(\S+ \S+) +(\S+ \S+) .*  {name} \(", text)

    whole, own = report(everything), report(everything, "--frames", "own")
    assert "json/encoder.py" in whole and "json/encoder.py" not in own
    calls, total, self = row(own, "dumps").groups()
    assert calls == "40" and self == total != row(whole, "dumps")[3]
    hidden = report(everything, "--hide", "json/")
    assert "json/" not in hidden and row(hidden, "encode")[3] != row(whole, "encode")[3]
    assert "encoder.py" not in report(everything, "--frames", "own", "--own", "job.py")


@pytest.mark.no_root
def test_the_flow_streams_on_a_terminal(tmp_path):
    program = script(tmp_path, "a.py", "import json\ndef save(): json.dumps([1])\nsave()\n")
    command = ["--frames", "own", "--", SYSTEM_PYTHON, program.name]
    alone = on_terminal("trace", "--flow", *command, cwd=tmp_path)
    steps = re.findall(r"(?m)^ +[\d.]+ +\d+  ( *(?:->|<-) \S+)", alone)
    assert steps[-5:] == ["  -> save", "    -> dumps", "    <- dumps", "  <- save", "<- <module>"]
    assert "encode" not in alone and "Hottest" not in alone
    both = on_terminal("trace", "--flow", "--calls", *command, cwd=tmp_path)
    assert both.index("-> save") < both.index("Hottest own functions")


@pytest.mark.slow
@pytest.mark.timing
@pytest.mark.parametrize("application,function,call", [
    (RAILS, "Order.revenue_by_product", "#find"), (DJANGO, "contacts", "re.Pattern.findall")],
    ids=["rails", "django"])
def test_a_real_application(tmp_path, application, function, call):
    def trace(*options):
        path = tmp_path / "a.transect"
        with sampling(*options, "--inject", "-p", server.workers[0], "-o", path,
                      command="trace") as tracer:
            # An idle interpreter is hooked as it wakes.
            for route in (*application.ordinary_routes * 3, *[application.slow_route] * 2):
                server.get(route)
            stop(tracer, path)
        return summary(path)

    with serving(application, tmp_path) as server:
        slow = trace("--slower-than", "100ms")
        lines = trace("--lines", "--only", re.search(r"--lines --only (\S+) --inject", slow)[1])
    entry = slow.split("\n\n")[1].splitlines()
    assert f"  {function} (" in entry[1] and "2 calls" in entry[2], slow
    assert call in "".join(entry[:7]), slow
    assert application.planted in first_screen(lines) and "# planted" in first_screen(lines)
