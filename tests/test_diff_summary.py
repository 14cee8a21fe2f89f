"""The summary of a comparison, and own code in its table."""
import json

import pytest
from harness import TRANSECT, checked, run
from made_up import MS, made_up, python
from screens import assert_one_screen, on_terminal

pytestmark = pytest.mark.no_root

LAUNCHED = {"command_line": "transect profile -- python3 app.py", "whole_run": 1}
ATTACHED = {"command_line": "transect profile -p 185 10"}
OLD = ["def export():", "    rows = load()", "    tidy = [row for row in rows]", "def draw():",
       "    plot()"]
# Every line has moved, and one is new.
NEW = ["import copy", "", *OLD[:3], "    copy.deepcopy(tidy)", *OLD[3:]]


def library(name):
    return {**python(name, file="lib/core.py"), "path": "/venv/site-packages/lib/core.py"}


def write(path, source, counts, **facts):
    """`counts` is by the text of a line, each with the library function that it calls."""
    with made_up(path, **{"duration_ns": 10_000 * MS, **facts}) as recording:
        recording.insert("sources", path="/app/app.py", changed=0, text="\n".join(source))
        for (text, callee), count in counts.items():
            line = next(n for n, each in enumerate(source, 1) if text in each)
            frames = [python("draw" if text == "plot" else "export", line)]
            recording.sample(frames + [library(callee), library("inner")] * bool(callee), count)
    return path


BEFORE = {("load", "read"): 3000, ("tidy =", None): 1000, ("plot", "plot"): 2000}


def pair(tmp_path, after, facts=LAUNCHED, **after_facts):
    return (write(tmp_path / "a.transect", OLD, BEFORE, **facts),
            write(tmp_path / "b.transect", NEW, after, **facts, **after_facts))


def summary(*arguments):
    text = checked(TRANSECT, "diff", *arguments, "--format", "summary").stdout
    assert_one_screen(text)
    return text


def test_it_names_the_line_that_grew_and_not_the_hottest(tmp_path):
    text = summary(*pair(tmp_path, {**BEFORE, ("deepcopy", "deepcopy"): 1500,
                                    ("plot", "plot"): 1000}))
    assert text.startswith("The program used 8% more CPU time (6.00 s -> 6.50 s).\n")
    grew, shrank = text.split("\n\n")[1:3]
    assert grew.splitlines()[1:] == ["  +1.50 s app.py:6 in export",
                                     "          copy.deepcopy(tidy)",
                                     "          -> deepcopy (lib)",
                                     "          4.00 s before, 5.50 s after"]
    assert "shrank" in shrank and "  -1.00 s app.py:5 in draw\n          plot()\n" in shrank


def test_a_line_that_calls_nothing_is_found_by_its_text(tmp_path):
    text = summary(*pair(tmp_path, {**BEFORE, ("deepcopy", None): 700}))
    assert "+700 ms app.py:6 in export" in text and "draw" not in text


def test_whole_runs_show_a_slowdown_of_everything(tmp_path):
    """At half the rate, the same counts are twice the time."""
    text = summary(*pair(tmp_path, BEFORE, period_ns=2 * MS))
    assert "2.0 times as much CPU time (6.00 s -> 12.0 s)" in text
    assert "+4.00 s app.py:4 in export" in text and "+2.00 s app.py:8 in draw" in text


def test_captures_of_a_running_program_may_differ_in_length(tmp_path):
    longer = {line: 3 * count + 20 for line, count in BEFORE.items()}
    files = pair(tmp_path, longer, ATTACHED, duration_ns=30_000 * MS)
    text = summary(*files)
    assert "about as much CPU time per second (600 ms -> 602 ms)" in text
    assert "No function's share changed beyond noise." in text and "100.0%" not in text
    assert "3.0 times as much CPU time" in summary(*files, "--absolute")


def test_folded_stacks_have_only_shares(tmp_path):
    (tmp_path / "a").write_text("app;parse (app.py:3) 400\napp;draw (app.py:6) 600\n")
    (tmp_path / "b").write_text("app;parse (app.py:13) 1200\napp;draw (app.py:16) 800\n")
    text = summary(tmp_path / "a", tmp_path / "b")
    assert "only shares" in text
    assert "+20.0 pt app.py:13 in parse\n          40.0% before, 60.0% after" in text


def test_the_table_obeys_frames_own_own_and_hide(tmp_path):
    def functions(*options):
        rows = json.loads(checked(TRANSECT, "diff", *files, "--format", "json", *options).stdout)
        return {row["function"] for row in rows}

    files = pair(tmp_path, BEFORE)
    assert functions() == {"export", "draw", "read", "plot", "inner"}
    assert functions("--frames", "own") == {"export", "draw", "read", "plot"}
    assert functions("--frames", "own", "--own", "/venv") == {"read", "plot", "inner", "export"}
    assert functions("--hide", "lib/") == {"export", "draw"}


def test_the_gate_is_the_same_whatever_is_printed(tmp_path):
    """The time has moved within a library, which the summary's own functions do not show."""
    files = pair(tmp_path, {**BEFORE, ("load", "read"): 1, ("load", "scan"): 2999})
    results = [run(TRANSECT, "diff", *files, "--fail-above", 5, *options)
               for options in ([], ["--format", "summary"])]
    assert [result.returncode for result in results] == [1, 1]
    assert results[0].stderr == results[1].stderr and "scan" in results[0].stderr


def test_a_terminal_gets_the_summary(tmp_path):
    files = pair(tmp_path, BEFORE)
    assert on_terminal("diff", *files).startswith("The program used about as much CPU time")
    for options in ["--format", "text"], ["--sort", "self"]:
        assert "SELF %" in on_terminal("diff", *files, *options)
