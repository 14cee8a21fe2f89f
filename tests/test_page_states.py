"""In wall time, the page tells the states of threads apart, and sets idle threads aside."""
import pytest
from harness import TRANSECT, checked, report
from made_up import kernel, made_up, python
from test_page_timeline import record_pool

pytestmark = pytest.mark.no_root

RUNNING, RUNNABLE, SLEEPING = 1, 2, 5
SECOND = 1_000_000


def record(path, lock_seconds=3, idle_seconds=40):
    parts = [([python("compute", 1)], {RUNNING: 4, RUNNABLE: 1}),
             ([python("fetch", 2), kernel("tcp_recvmsg")], {SLEEPING: 2}),
             ([python("lock", 3), kernel("futex_lock_pi")], {SLEEPING: lock_seconds}),
             ([python("serve", 4), kernel("inet_csk_accept")], {SLEEPING: idle_seconds})]
    with made_up(path, unit="wall microseconds", period_ns=1000) as recording:
        for row, (frames, states) in enumerate(parts):
            recording.sample(frames, sum(states.values()) * SECOND)
            for scheduling, seconds in states.items():
                recording.insert("sample_states", sample=row, scheduling=scheduling,
                                 count=seconds * SECOND)
    return path


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    path = record(tmp_path_factory.mktemp("wall") / "a.transect")
    report(path, "-o", path.with_suffix(".html"))
    return path.with_suffix(".html")


def legend(page):
    return {name: share for _, name, share in page.rows("#states [data-state]:not([hidden])")}


def pixel(page, canvas, share, y):
    return page.driver.execute_script(
        """const canvas = document.getElementById(arguments[0]);
           return `rgb(${[...canvas.getContext("2d").getImageData(arguments[1] * canvas.width,
               arguments[2], 1, 1).data].slice(0, 3).join(", ")})`""", canvas, share, y)


def test_each_state_has_its_share_and_its_colour(show, wall):
    page = show(wall)
    assert legend(page) == {"Computing": "40.0%", "Preempted": "10.0%", "Lock": "30.0%",
                            "Socket": "20.0%"}
    colours = {state: page.driver.execute_script(
        "return getComputedStyle(arguments[0]).backgroundColor",
        page.find(f"[data-state={state}] .swatch"))
        for state in ("running", "preempted", "lock", "socket")}
    assert [pixel(page, "flame", share, 36) for share in (0.2, 0.45, 0.6, 0.85)] == [
        colours[state] for state in ("running", "preempted", "socket", "lock")]
    assert [pixel(page, "strip", 0.5, y) for y in (40, 25, 15, 4)] == list(colours.values())
    assert page.point(0.2, 1) == "compute"
    assert "Computing 80.0%, 4 sPreempted 20.0%, 1 s" in page.text("#tooltip")
    page.find("[data-state=running]").click()
    assert page.functions()["compute"] == ["16.7%", "16.7%"]


def test_idle_threads_are_set_aside_until_asked_for(show, wall, tmp_path):
    page = show(wall)
    assert page.text("#idle") == "Idle threads set aside: 40 s, 80.0% of all"
    assert "serve" not in page.functions()
    page.keys("d")
    assert page.functions()["serve"][1] == "80.0%" and legend(page)["Socket"] == "84.0%"
    assert "idle=true" in page.driver.current_url
    report(wall.with_suffix(".transect"), "--frames", "own", "-o", tmp_path / "a.html")
    assert show(tmp_path / "a.html").functions()["serve"][1] == "80.0%"


def test_a_comparison_gives_the_change_of_each_state(show, wall, tmp_path):
    checked(TRANSECT, "diff", wall.with_suffix(".transect"), record(tmp_path / "b.transect", 13, 5),
            "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert legend(page)["Lock"] == "30.0% → 65.0%" and "serve" not in page.functions()


def test_a_timelines_waiting_time_has_states_too(show, tmp_path):
    report(record_pool(tmp_path / "a.transect"), "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html", "#waiting=true")
    assert page.point(0.5, 1) == "main"
    assert "Lock 70.0%, 700 msSleep 30.0%, 300 ms" in page.text("#tooltip")
