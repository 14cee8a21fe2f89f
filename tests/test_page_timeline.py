"""The timeline's lanes and waits in the page."""
import math
import re

import pytest
from harness import PROGRAMS, SYSTEM_PYTHON, TRANSECT, checked, marked_line, query, report, wait_for
from made_up import MS, kernel, library, made_up, native, python
from selenium.webdriver import ActionChains, Keys

LANE_HEIGHT = 18
WORKERS = 30
BUSY, PAYER = 100, 101
IN_LIBRARY = [library(f"layer_{depth}", depth + 1) for depth in range(14)]
LOCK = [native("PyThread_acquire_lock_timed"), kernel("__x64_sys_futex"), kernel("schedule")]
SLEEP = [kernel("__x64_sys_clock_nanosleep"), kernel("schedule")]
POOL = {**python("_worker", 81, "concurrent/futures/thread.py"),
        "path": "/usr/lib/python3.11/concurrent/futures/thread.py"}
# Shares of the lanes' width that lie in the payer's waits, at the tests' usual size.
FIRST_LOCK, SECOND_LOCK, NAP = 0.3, 0.6, 0.9


def record_pool(path):
    """Idle workers, a busy thread, and one that waits for a lock twice and then sleeps."""
    with made_up(path, command="timeline", duration_ns=1000 * MS, min_wait_ns=4 * MS) as recording:
        def add_thread(life, tid, name, activity):
            times = {**dict.fromkeys(("running", "runnable", "io", "gil", "sleeping"), 0),
                     activity: 1000 * MS}
            recording.insert("lives", id=life, pid=BUSY, tid=tid, name=name, start_ns=0,
                             end_ns=1000 * MS, entry="[python3+0x6543a0]", **times)
            recording.insert("spans", life=life, start_ns=0, **times)

        def add_wait(life, start, end, frames, **waker):
            recording.insert("waits", life=life, start_ns=start * MS, woken_ns=end * MS,
                             end_ns=end * MS, activity="sleeping", stack=recording.stack(frames),
                             **waker)

        for life in range(WORKERS):
            add_thread(life, 200 + life, "worker", "sleeping")
            add_wait(life, 0, 1000, [POOL, *LOCK])
        add_thread(WORKERS, BUSY, "app", "running")
        add_thread(WORKERS + 1, PAYER, "<b>payer", "sleeping")
        waker = {"waker": "app", "waker_tid": BUSY, "waker_stack": recording.stack(
            [python("main"), python("save_order", 3), *IN_LIBRARY, kernel("futex_wake")])}
        charges = [python("main"), python("charge_card", 2), *IN_LIBRARY, *LOCK]
        add_wait(WORKERS + 1, 0, 400, charges, **waker)
        add_wait(WORKERS + 1, 400, 700, charges, **waker)
        add_wait(WORKERS + 1, 700, 1000, [python("main"), python("nap", 4), *SLEEP])
        recording.insert("threads", id=0, name="app", pid=BUSY, tid=BUSY)
        recording.insert("intervals", time_ns=0, length_ns=1000 * MS, pid=BUSY,
                         running_ns=1000 * MS, threads=WORKERS + 2)
        recording.insert("sources", path="/app/app.py", changed=0,
                         text="main()\n  log('<i>charged')\n  log('saved')\n  sleep(0.3)\n")
        recording.sample([python("main"), *(python(f"step_{depth}") for depth in range(20))], 1000)
    return path


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    report(record_pool(folder / "a.transect"), "-o", folder / "a.html")
    return folder / "a.html"


def in_lane(lane):
    return (lane + 0.5) * LANE_HEIGHT


def lane_count(page):
    return page.box("#lanes-extent")["height"] / LANE_HEIGHT


def tooltip(page, share, lane):
    page.pointer("#lanes-scroll", share, in_lane(lane)).perform()
    return page.text("#tooltip")


@pytest.mark.no_root
@pytest.mark.parametrize("fragment", ["", "#frames=full", "#frames=libraries&off=python"])
def test_a_tooltip_has_the_own_lines_of_waiter_and_waker(show, pool, fragment):
    waiter, waker = tooltip(show(pool, fragment), SECOND_LOCK, 1).split("Woken by ")
    assert waiter.startswith(f"<b>payer ({PAYER})") and "0x6543a0" not in waiter
    assert "Waiting for a lock: 300 ms from 0.400 s" in waiter
    assert "charge_card (app.py:2)log('<i>charged')" in waiter and "layer_6" not in waiter
    assert waker.startswith(f"app ({BUSY})") and "save_order (app.py:3)log('saved')" in waker


@pytest.mark.no_root
def test_waits_are_parted_and_coloured_by_their_reason(show, pool):
    row = show(pool).driver.execute_script(
        """const lanes = document.getElementById("lanes");
           return [...lanes.getContext("2d").getImageData(0, arguments[0], lanes.width, 1).data]""",
        LANE_HEIGHT + 16)
    pixels = [row[at:at + 4] for at in range(0, len(row), 4)]
    first, second, nap = (int(share * len(pixels)) for share in (FIRST_LOCK, SECOND_LOCK, NAP))
    assert pixels[first] == pixels[second] and math.dist(pixels[second], pixels[nap]) > 100
    assert [pixel[3] for pixel in pixels[first:second]].count(0) == 1


@pytest.mark.no_root
@pytest.mark.parametrize("kind", ["mouse", "touch"])
def test_a_wait_is_pinned_by_the_pointer(show, pool, kind):
    page = show(pool, "#frames=full")
    page.tap("#lanes-scroll", SECOND_LOCK, in_lane(1), kind)
    page.pointer_to(0, 0).perform()
    assert "from 0.400 s" in page.find("#wait").text and not page.find("#tooltip").is_displayed()
    page = show(pool, page.fragment())
    page.find("#wait button.frame-gap").click()
    assert "layer_6" in page.text("#wait")
    page.find("#wait-next").click()
    assert "Sleeping: 300 ms from 0.700 s" in page.find("#wait").text
    page.find("#wait-close").click()
    assert not page.find("#wait").is_displayed()


@pytest.mark.no_root
def test_waits_are_reached_and_copied_by_the_keys(show, pool):
    page = show(pool, "#frames=full&viewFrom=0&viewTo=0.45")
    page.find("#lanes-scroll").send_keys(Keys.ENTER)
    assert "400 ms from 0.000 s" in page.find("#wait").text
    page.keys(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    assert "nap (app.py:4)" in page.text("#wait")
    wait_for(lambda: "viewTo=1" in page.fragment())
    page.keys(Keys.LEFT, Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    wait_for(lambda: page.text("#wait-copy") == "Copied")
    page.keys(Keys.ESCAPE)
    assert not page.find("#wait").is_displayed() and "viewTo" in page.fragment()
    assert page.driver.switch_to.active_element == page.find("#lanes-scroll")
    page.keys("/")
    ActionChains(page.driver, duration=0).key_down(Keys.CONTROL).send_keys("v").key_up(
        Keys.CONTROL).perform()
    assert re.search(r"from 0.400 s.*layer_6.*charge_card.*Woken by.*save_order",
                     page.find("#search").get_property("value"))


@pytest.mark.no_root
def test_idle_threads_are_set_aside(show, pool):
    page = show(pool, "#waiting=true")
    assert lane_count(page) == 2 and page.text("#idle") == f"{WORKERS} idle threads"
    assert page.text("#status") == "all: 100.0%, 1 s"
    page.keys("d")
    assert lane_count(page) == 2 + WORKERS and page.text("#status") == "all: 100.0%, 31 s"
    assert "payer" in tooltip(page, NAP, 1) and "Idle, waiting on a queue" in tooltip(page, NAP, 2)
    page = show(pool, "#waiting=true&thread=207")
    assert lane_count(page) == 3 and page.text("#status") == "all: 100.0%, 1 s"


@pytest.mark.no_root
def test_a_blocked_thread_points_to_its_waiting_time(show, pool):
    page = show(pool)
    assert tooltip(page, 0.02, 1).endswith("Lock 70.0%Sleep 30.0%")
    assert page.text("#lane-legend") == "ComputingLockSleep"
    page.tap("#lanes-scroll", 0.02, in_lane(1))
    assert page.find("#empty").text.startswith(
        f"<b>payer ({PAYER}) has no CPU samples here. It spent 700 ms waiting for a lock.")
    assert page.find("#charts-unapplied").text == "Not filtered by thread"
    page.find("#empty button").click()
    assert page.functions()["charge_card"][-1] == "70.0%"
    page.tap("#lanes-scroll", 0.02, in_lane(0))
    assert page.find("#empty").text.startswith("No waits of 4 ms or more here.")


def test_a_lock_inside_a_library(show, tmp_path):
    source = PROGRAMS / "lock_in_logging.py"
    checked(TRANSECT, "timeline", "-o", tmp_path / "a.html", "-o", tmp_path / "a.transect", "--",
            SYSTEM_PYTHON, source)
    _, holder, waiter = (row["tid"] for row in query(tmp_path / "a.transect",
                                                     "SELECT tid FROM threads ORDER BY start_ns"))
    page = show(tmp_path / "a.html", f"#thread={waiter}")
    page.find("#lanes-scroll").send_keys(Keys.ENTER)
    own, waker = page.text("#wait-text").split("Woken by ")
    assert own.startswith(f"payments-1 ({waiter})") and "Waiting for a lock" in own
    assert page.text("#thread :checked").startswith(f"payments-1 ({waiter})")
    assert f"logging.py:{marked_line(source, 'waits')})" in own and "0x" not in own + waker
    assert waker.startswith(f"orders-1 ({holder})")
    assert f"logging.py:{marked_line(source, 'holds')})" in waker
