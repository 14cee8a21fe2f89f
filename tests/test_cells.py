"""The cells of a notebook, whose source is in no file."""
import json
import re
import signal

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment, query,
                     report, sampling, started, table)

DEFINITION = """import time
def crunch(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: sum(range(5000))  # café €
"""
HOT_LINE = DEFINITION.splitlines()[3].strip()
# Registers a cell as IPython does, and runs it, and then one that it has not registered.
LIKE_IPYTHON = """import linecache, sys, time
text, path = sys.argv[1], "<ipython-input-12-0123456789ab>"
linecache.cache[path] = (len(text), None, text.splitlines(True), path)
exec(compile(text + "crunch(0.1)", path, "exec"))
exec(compile(text + "crunch(0.03)", "<ipython-input-13-ba9876543210>", "exec"))
time.sleep(1)"""


def sources(path):
    return {row["path"]: row["text"] for row in query(path, "SELECT * FROM _sources")}


def test_on_every_version(tmp_path, python):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "profile", "-o", path, "--", python.path, "-c", LIKE_IPYTHON, DEFINITION)
    assert {name: text for name, text in sources(path).items() if name[0] == "<"} == {
        "<ipython-input-12-0123456789ab>": DEFINITION}
    hottest = table(path, name="own_lines")[0]
    assert (hottest["file"], hottest["line"]) == ("Cell In[12]", 4)
    assert "crunch (<ipython-input-12-0123456789ab>:4)" in report(path, "--format", "folded")
    assert any("cells of a notebook" in row["note"] for row in table(path, name="notes"))


def test_a_file_whose_path_is_like_a_cells(tmp_path):
    path, script = tmp_path / "a.transect", tmp_path / "ipykernel_1/2.py"
    script.parent.mkdir()
    script.write_text(DEFINITION + "crunch(0.2)\n")
    checked(TRANSECT, "profile", "-o", path, "--", SYSTEM_PYTHON, script)
    assert sources(path)[str(script)] == script.read_text()
    assert not any("cells of a notebook" in row["note"] for row in table(path, name="notes"))


@pytest.mark.slow
@pytest.mark.parametrize("ending,changed", [("", 0), ("# another\n", 1)])
def test_two_processes_with_a_cell_of_one_path(tmp_path, ending, changed):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "profile", "-o", path, "--", "sh", "-c",
            '"$0" -c "$1" "$2" & "$0" -c "$1" "$3"; wait',
            SYSTEM_PYTHON, LIKE_IPYTHON, DEFINITION, DEFINITION + ending)
    rows = query(path, "SELECT changed FROM _sources WHERE path LIKE '<ipython-input-12-%'")
    assert [row["changed"] for row in rows] == [changed]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["profile"], ["trace", "--inject", "--lines"]], ids=str)
def test_in_a_real_kernel(tmp_path, command):
    path, page = tmp_path / "a.transect", tmp_path / "a.html"
    with started(SYSTEM_PYTHON, PROGRAMS / "notebook.py", tmp_path / "socket",
                 env=environment(HOME=str(tmp_path), TMPDIR=str(tmp_path))) as notebook:
        def execute(cell):
            print(json.dumps(cell), file=notebook.stdin, flush=True)
            assert notebook.stdout.readline() == "ok\n"

        kernel = int(notebook.stdout.readline())
        execute("first = 1")
        execute(DEFINITION)
        with sampling(*command[1:], "-o", path, "-p", kernel, command=command[0]) as tool:
            execute("third = 3\ncrunch(0.5)")
            tool.send_signal(signal.SIGINT)
            assert tool.wait(TIMEOUT) == 0
        notebook.communicate("", TIMEOUT)

    assert {DEFINITION, "third = 3\ncrunch(0.5)\n"} <= set(sources(path).values())
    folded = report(path, "--format", "folded")
    assert re.search(r"crunch \(\S*ipykernel_\d+/\d+\.py:\d\)", folded) and "Cell In" not in folded
    # A filter and a merge copy the recording. Traces do not merge.
    report(*[path] * (2 if command == ["profile"] else 1), "--focus", "crunch", "-o", page)
    assert '"Cell In[2]"' in page.read_text() and "while time.process_time()" in page.read_text()
    summary = report(path, "--format", "summary")
    assert "Cell In[2]:4" in summary and HOT_LINE in summary, summary
    if command == ["profile"]:
        assert re.search(rf"Cell In\[2\]:4 in crunch\n +{re.escape(HOT_LINE)}\n", summary), summary
        assert "Cell In[3]:2" in summary
