"""transect diff, on profiles whose difference is known."""
import json
import random
import xml.etree.ElementTree as ElementTree

import pytest
from harness import SYSTEM_PYTHON, TRANSECT, checked, run, sampling_error

pytestmark = pytest.mark.no_root

SVG = "{http://www.w3.org/2000/svg}"
BEFORE = """app;main (app.py:9);parse (app.py:3) 200
app;main (app.py:9);parse (app.py:4) 200
app;main (app.py:9);draw (app.py:6) 500
app;main (app.py:9);log (app.py:7) 100
"""
# Twice the samples, other lines, and parse has taken 20 points from draw.
AFTER = """app;main (app.py:19);parse (app.py:13) 1200
app;main (app.py:19);draw (app.py:16) 590
app;main (app.py:19);log (app.py:17) 210
"""


def diff(tmp_path, before, after, *options):
    (tmp_path / "before").write_text(before)
    (tmp_path / "after").write_text(after)
    return run(TRANSECT, "diff", "before", "after", *options, cwd=tmp_path)


def rows(tmp_path, before, after, *options):
    return json.loads(diff(tmp_path, before, after, "--format", "json", *options).stdout)


def test_the_table_is_normalised_and_marks_noise(tmp_path):
    assert diff(tmp_path, BEFORE, AFTER).stdout.splitlines()[4:] == [
        "------- SELF % -------   ------ TOTAL % -------",
        "BEFORE  AFTER  CHANGE    BEFORE  AFTER  CHANGE   KIND    FUNCTION",
        "  50.0   29.5   -20.5      50.0   29.5   -20.5   python  draw (app.py)",
        "  40.0   60.0   +20.0      40.0   60.0   +20.0   python  parse (app.py)",
        "  10.0   10.5    +0.5~     10.0   10.5    +0.5~  python  log (app.py)",
        "   0.0    0.0    +0.0~    100.0  100.0    +0.0~  python  main (app.py)"]


@pytest.mark.parametrize("options,status", [
    (["--fail-above", 19], 1), (["--fail-above", 20], 0), ([], 0),
    (["--fail-above", 50, "--absolute"], 1), (["--fail-above", 0, "--ignore", "draw|log"], 0),
])
def test_the_gate(tmp_path, options, status):
    result = diff(tmp_path, BEFORE, AFTER, "-o", "a.csv", *options)
    assert result.returncode == status and (tmp_path / "a.csv").exists()
    assert ("total  parse (app.py)" in result.stderr) == bool(status)


def test_noise_does_not_close_the_gate(tmp_path):
    assert diff(tmp_path, "main;a 5\nmain;b 5\n", "main;a 8\nmain;b 2\n",
                "--fail-above", 1).returncode == 0


@pytest.mark.parametrize("options", [[], ["--absolute"]])
def test_chance_is_seldom_taken_for_a_change(tmp_path, options):
    """Of 2,000 functions, 0.2 are expected to pass the limit."""
    dice = random.Random(4)
    weights = [1 / rank for rank in range(1, 2001)]
    before, after = ("".join(f"main;f{number} 1\n" for number
                             in dice.choices(range(2000), weights, k=50000)) for _ in range(2))
    found = rows(tmp_path, before, after, *options)
    assert len(found) > 1900 and sum(not row["self_is_noise"] for row in found) <= 3


def test_functions_are_matched_across_moves_and_rebuilds(tmp_path):
    shape = ("x;run (rack-{0}/rack.rb:1);[libz.so.1+0x{0}];read{1} 1\n"
             "x;get (a/views.py:{0}) 2\nx;get (b/views.py:{0}) 3\n")
    found = rows(tmp_path, shape.format(1, "_[k]"), shape.format(2, ""))
    assert all(row["total_before"] == row["total_after"] for row in found)
    assert {(row["kind"], row["function"], row["file"]) for row in found} == {
        ("ruby", "run", "rack-2/rack.rb"), ("native", "[libz.so.1]", None),
        ("kernel", "read", None), ("python", "get", "a/views.py"), ("python", "get", "b/views.py")}


def test_ids_addresses_and_odd_roots_are_no_changes(tmp_path):
    shape = "thread ({0}): MainThread;f (a.py:1);0x7fc0{0}a (libc.so.6) 1000\n"
    assert diff(tmp_path, shape.format(1), shape.format(2), "--fail-above", 1).returncode == 0
    assert diff(tmp_path, "run;a 999\n", "run;a 999\n[x];b 1\n", "--fail-above", 1).returncode == 0
    assert "--roots threads, or" in diff(tmp_path, "run;a 9\n", "run;a 9\nmain;b 9\n").stderr


def test_the_flame_graph_is_red_and_blue(tmp_path):
    picture = ElementTree.fromstring(
        diff(tmp_path, BEFORE + "app;gone (old.py:1) 100\n", AFTER, "--format", "svg").stdout)
    tones = {}
    for box in picture.iter(SVG + "g"):
        red, _, blue = bytes.fromhex(box.find(SVG + "rect").get("fill")[1:])
        tones[box.find(SVG + "title").text.split()[0]] = round((red - blue) / 40)
    assert tones["parse"] > 0 > max(tones["draw"], tones["gone"]) and tones["log"] == 0


@pytest.mark.parametrize("other", ["all.transect", "all.pb.gz", "all.folded"])
def test_a_profile_does_not_differ_from_itself_in_another_format(phases, other):
    result = checked(TRANSECT, "diff", phases / "all.transect", phases / other, "--format", "json",
                     "--fail-above", 0)
    assert [row for row in json.loads(result.stdout)
            if row["self_change_pct"] or row["total_change_pct"]] == []


def test_a_real_regression_at_another_rate(tmp_path):
    # Reading the clock is a system call. Without BPF, samples there have no stack to focus on.
    source = """import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(5000))
def steady(): burn(0.4)
def slower(): burn({})
steady(); slower()"""
    for name, seconds, rate, padding in (("before", 0.1, 997, ""), ("after", 0.4, 1999, "\n\n")):
        (tmp_path / "app.py").write_text(padding + source.format(seconds))
        checked(TRANSECT, "profile", "-F", rate, "-o", f"{name}.transect", "--", SYSTEM_PYTHON,
                "app.py", cwd=tmp_path)
    result = run(TRANSECT, "diff", "before.transect", "after.transect", "--focus", "^burn",
                 "--absolute", "--fail-above", 30, "--format", "json", cwd=tmp_path)
    changes = {row["function"]: row["total_change_pct"] / 100 for row in json.loads(result.stdout)}
    assert result.returncode == 1
    assert changes["slower"] == pytest.approx(0.6, abs=2 * sampling_error(0.5, 500))
    assert changes["steady"] == pytest.approx(0, abs=2 * sampling_error(0.5, 500))


@pytest.mark.parametrize("options,status,message", [
    (["-o", "a.pb.gz"], 2, "names no format for a comparison\n  Use one of .summary, .txt, .html"),
    (["--fail-above", "-1"], 2, "--fail-above takes a number"),
    (["--focus", "absent"], 1, "before has no samples to compare"),
    (["third"], 2, "diff takes two files, not 3"),
])
def test_errors(tmp_path, options, status, message):
    result = diff(tmp_path, BEFORE, AFTER, *options)
    assert result.returncode == status and message in result.stderr
