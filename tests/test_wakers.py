"""A wait is the waiter's time: its waker's frames are shown, and count in no self or total."""
import json
import re
import xml.etree.ElementTree as ElementTree

import pytest
from harness import (PPROF, PROGRAMS, SYSTEM_PYTHON, TRANSECT, checked, environment, folded_counts,
                     query, report, table)
from made_up import WAKER, kernel, made_up, marker, native, python
from selenium.webdriver import Keys

WAITER = [python("main", 1), python("wait", 2), native("futex_wait")]
WOKEN = [marker("[woken by app]", WAKER), python("main", 3), python("announce", 4), kernel("wake")]
EXPECTED = {"main": (0, 100), "wait": (0, 75), "futex_wait": (75, 75), "work": (25, 25)}


def record(path, woken=WOKEN):
    with made_up(path, unit="wall microseconds", period_ns=1000) as recording:
        recording.sample(WAITER + woken, 75)
        recording.sample([python("main", 5), python("work", 6)], 25)
        recording.insert("sources", path="/app/app.py", changed=0, text="1\n2\n3\n4\n5\n6\n")
    return path


@pytest.fixture
def woken(tmp_path):
    return record(tmp_path / "a.transect")


def counts(rows):
    return {row["function"]: (row["self"], row["total"]) for row in rows}


def test_a_waker_that_returns_at_once_has_no_time(tmp_path):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "profile", "--off-cpu", "--wakers", "--frames", "script", "-o", path, "--",
            SYSTEM_PYTHON, PROGRAMS / "wakers.py")
    stacks = folded_counts(report(path, "-f"))
    assert any(re.search(r";waiter .*woken by .*;announce ", stack) for stack in stacks)
    rows = counts(query(path, "SELECT * FROM functions"))
    assert max(rows, key=rows.get) == "Condition.wait"
    assert rows.get("announce", (0, 0))[1] == sum(
        count for stack, count in stacks.items() if ";announce " in stack.split("[woken by")[0])


@pytest.mark.no_root
@pytest.mark.parametrize("name,options", [("b.transect", []), ("b.pb.gz", []), ("b.folded", []),
                                          ("b.folded", ["-d", "-a"])])
def test_the_table_of_every_file_that_we_read(woken, tmp_path, name, options):
    report(woken, "-o", tmp_path / name, *options)
    assert counts(table(tmp_path / name)) == EXPECTED
    assert report(tmp_path / name, "-f") == report(woken, "-f", *options)
    assert "[woken by app];main (app.py:3);announce" in report(tmp_path / name, "-f")


@pytest.mark.no_root
def test_sql_gives_the_waiters_own_stack(woken, tmp_path):
    report(woken, "-o", tmp_path / "b.transect")
    assert counts(query(tmp_path / "b.transect", "SELECT * FROM functions")) == EXPECTED
    assert query(tmp_path / "b.transect",
                 "SELECT function, count FROM samples LEFT JOIN waiters USING (stack) JOIN stacks"
                 " ON stacks.stack = coalesce(waiter_stack, samples.stack) ORDER BY count") == [
        {"function": "work", "count": 25}, {"function": "futex_wait", "count": 75}]


@pytest.mark.no_root
def test_a_depth_keeps_the_waiter(woken):
    assert report(woken, "-f", "--depth", 1).splitlines()[-1] == (
        "app;futex_wait;[woken by app];wake 75")


@pytest.mark.no_root
def test_another_waker_is_no_difference(woken, tmp_path):
    other = record(tmp_path / "b.transect", [*WOKEN[:2], python("cancel")])
    rows = json.loads(checked(TRANSECT, "diff", woken, other, "--format", "json").stdout)
    assert {row["function"]: (row["self_change_pct"], row["total_change_pct"]) for row in rows} == (
        dict.fromkeys(EXPECTED, (0, 0)))


@pytest.mark.no_root
def test_pprof_has_the_waker_as_a_label(woken, tmp_path):
    def pprof(*options):
        # Debian's Go has pprof built. Newer ones compile it first.
        return checked(*PPROF, "-unit=us", *options, tmp_path / "a.pb.gz",
                       env=environment(HOME=str(tmp_path), GOPROXY="off")).stdout

    report(woken, "-o", tmp_path / "a.pb.gz")
    assert {name: (int(own), int(under)) for own, under, name in re.findall(
        r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)", pprof("-top"), re.MULTILINE)} == EXPECTED
    assert "work" not in pprof("-top", "-tagfocus=waker=announce")
    assert "futex_wait" in pprof("-top", "-tagfocus=waker=announce")


@pytest.mark.no_root
def test_viewers_that_work_out_self_time_get_no_waker_frames(woken):
    document = json.loads(report(woken, "--format", "speedscope"))
    (profile,) = document["profiles"]
    assert [document["shared"]["frames"][stack[-1]]["name"] for stack in profile["samples"]] == [
        "futex_wait", "work (app.py:6)"]
    assert profile["name"].endswith("without wakers")

    events = json.loads(report(woken, "--format", "trace"))["traceEvents"]
    assert {event["name"].split()[0] for event in events if event["ph"] == "B"} == set(EXPECTED)
    (waker,) = [event for event in events if event["ph"] == "X"]
    assert (waker["name"], waker["ts"], waker["dur"]) == ("[woken by app]", 0, 75)
    assert waker["args"]["waker_stack"] == "wake\nannounce (app.py:4)\nmain (app.py:3)"
    assert waker["tid"] != 1


@pytest.mark.no_root
def test_the_picture_draws_wakers_in_no_layer(woken):
    svg = report(woken, "--format", "svg")
    boxes = {group[1].text: group[0].get("fill") for group in ElementTree.fromstring(svg)
             if group.tag.endswith("}g")}
    wakers = {title: fill for title, fill in boxes.items() if "(waker of waits of 75 " in title}
    assert len(wakers) == len(WOKEN) and len(set(wakers.values())) == 1
    assert not {boxes[title] for title in boxes.keys() - wakers.keys()} & set(wakers.values())
    assert ">Wakers<" in svg and ">Kernel<" not in svg


@pytest.mark.no_root
def test_the_page(show, woken, tmp_path):
    report(woken, "--no-lines", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert page.functions() == {"futex_wait": ["75.0%", "75.0%"], "work": ["25.0%", "25.0%"],
                                "main": ["–", "100.0%"], "wait": ["–", "75.0%"]}
    assert page.point(0.3, 3) == "futex_wait" and "Self 75.0%" in page.text("#tooltip")
    assert page.point(0.3, 6) == "announce" and "Waker of waits of 75.0%" in page.text("#tooltip")
    page.find("[data-layer=waker]").click()
    assert page.point(0.3, 4) is None
    page.find("[data-layer=waker]").click()
    page.find("#inverted").click()
    assert page.point(0.3, 1) == "futex_wait"
    page.keys("/", "^main$", Keys.ENTER)
    assert {number: share for share, number, _ in page.rows("#source .line.hot")} == {
        "1": "75.0%", "2": "75.0%", "5": "25.0%", "6": "25.0%"}


def test_people_see_a_waker_by_its_script_name(tmp_path):
    path = tmp_path / "convoy.transect"
    checked(TRANSECT, "profile", "--off-cpu", "--wakers", "-o", path, "--", SYSTEM_PYTHON,
            PROGRAMS / "planted" / "convoy.py", 0.5)
    assert "[woken by payments-" in report(path, "-f", "--frames", "own")
    assert "[woken by payments-" not in report(path, "-f")
