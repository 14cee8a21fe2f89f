"""The tabs of traces and allocations in the page."""
import pytest
from harness import report, wait_for
from made_up import MS, library, made_up, native, python
from selenium.webdriver import Keys

pytestmark = pytest.mark.no_root

NAMELESS = native("[libz.so.1+0x1234]", module="libz.so.1")
LONG_NAME = "InvoiceRenderer.render_monthly_statement"


def record_trace(path):
    """Two threads. Each collects once, in a library that an own function called."""
    with made_up(path, command="trace", traced="calls gc imports", unit="self nanoseconds",
                 period_ns=1, duration_ns=1000 * MS) as recording:
        recording.insert("threads", id=1, name="other", pid=1, tid=2)
        for tid, name in enumerate([LONG_NAME, "load_orders"], 1):
            frames = [python("main"), python(name, 10 * tid), library("read"), library("parse")]
            recording.event("collections", tid=tid, start_ns=300 * tid * MS, generation=2,
                            pause_ns=(30 - tid) * MS, stack=recording.stack(frames))
            recording.sample(frames[:2], 100 * MS // tid)
            recording.insert("calls", frame=recording.frames[str(frames[1])], calls=1000 * tid,
                             total_ns=100 * MS // tid, self_ns=100 * MS // tid, max_ns=MS,
                             unfinished=0, earlier_self_ns=0)
        recording.sample(frames, 5 * MS)
        recording.insert("calls", frame=recording.frames[str(frames[-1])], calls=1, total_ns=5 * MS,
                         self_ns=5 * MS, max_ns=5 * MS, unfinished=0, earlier_self_ns=0)
        for depth, module in enumerate(["app", "slowchild", "not_slowchild"]):
            recording.event("imports", module=module, depth=depth, total_ns=(9 - depth) * MS)
        for number in range(300):
            recording.event("imports", module=f"module_{number}", total_ns=MS)
    return path


def record_alloc(path):
    with made_up(path, command="alloc", unit="inuse_space bytes", period_ns=0,
                 duration_ns=1000 * MS) as recording:
        for size, name in ((9000, LONG_NAME), (4000, "load_orders")):
            frames = [python("main"), python(f"before_{size}", 5), python(name, 7),
                      library("compress"), library("deflate_all"), NAMELESS]
            recording.sample(frames, size)
            recording.insert("heap", pid=1, thread="app", file="core.py", type="method",
                             name="deflate_all", bucket=64, allocated_count=9, live_count=9,
                             allocated_bytes=size, live_bytes=size, peak_count=9, peak_bytes=size,
                             mean_age_ns=MS, oldest_age_ns=MS, rises=0, last_rise_ns=0,
                             stack=recording.stack(frames))
        for time in (0, 1000):
            recording.insert("memory", time_ns=time * MS, live_bytes=13 * time, rss_bytes=50000)
        recording.insert("memory", time_ns=1001 * MS, live_bytes=0, rss_bytes=0)
    return path


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    report(record_trace(folder / "trace.transect"), "-o", folder / "trace.html")
    report(record_alloc(folder / "alloc.transect"), "-o", folder / "alloc.html")
    return folder


def shown(page):
    return page.rows("#sheet tbody tr")


def test_order_and_row_are_in_the_address_and_its_history(show, pages):
    page = show(pages / "trace.html")
    original = page.tab("Collections")
    page.find("#sheet th.seconds button").click()
    assert shown(page) == original[::-1] and "load_orders" in page.text("#sheet-details")
    page.keys(Keys.DOWN, Keys.DOWN)
    assert LONG_NAME in page.text("#sheet-details")
    wait_for(lambda: "sheetRow=0" in page.fragment())
    fragment = page.fragment()
    page.driver.back()
    wait_for(lambda: "load_orders" in page.text("#sheet-details"))
    page.driver.back()
    wait_for(lambda: shown(page) == original)
    page = show(pages / "trace.html", fragment)
    assert shown(page) == original[::-1] and LONG_NAME in page.text("#sheet-details")
    page = show(pages / "trace.html", "#sheetSort=-nothing&sheetRow=1e9")
    assert len(shown(page)) == 2 and page.text("#sheet-details")


def test_a_table_follows_the_switch_for_own_code(show, pages):
    page = show(pages / "trace.html")
    assert "parse" not in page.text("#sheet") and "Libraries are folded" in page.text("#sheet")
    page.keys("o")
    assert "parse" in page.text("#sheet") and "Libraries are folded" not in page.text("#sheet")


def test_an_anchored_search_ignores_indents_and_files(show, pages):
    page = show(pages / "trace.html", "#search=^slowchild")
    assert [row[-1].strip() for row in page.tab("Imports")] == ["slowchild"]
    assert "1 of 303 match" in page.text("#sheet .caption")
    page.keys("/", "^load_orders$")
    assert len(page.tab("Calls")) == 1


@pytest.mark.parametrize("fragment, names", [
    ("#thread=2", "thread"), ("#from=0.61&to=0.7", "time range"),
    ("#thread=2&from=0.5&to=1", "thread or time range")])
def test_a_filter_applies_or_says_that_it_does_not(show, pages, fragment, names):
    page = show(pages / "trace.html", fragment)
    assert len(shown(page)) == 2
    assert page.find("#sheet .unapplied").text == f"Not filtered by {names}"
    (row,) = page.tab("Collections")
    assert "0.600 s" in row and "Not filtered" not in page.text("#sheet")


def test_allocation_stacks_follow_the_view_and_the_search(show, pages):
    page = show(pages / "alloc.html")
    assert "0x" not in page.text("#panels") and len(page.tab("Stacks")) == 2
    assert any(f"{LONG_NAME} (app.py:7)" in cell for cell in shown(page)[0])
    assert "live: 12.7 KiB" in page.text("#memory-legend")
    assert "0x" not in page.text("#panels") and "deflate_all" not in page.text("#sheet-details")
    assert page.text("#sheet-details .own") == f"{LONG_NAME} (app.py:7)"
    page.keys("o")
    assert "[libz.so.1+0x1234]deflate_all" in page.text("#sheet-details")
    page.keys("/", "^before_4000")
    assert len(shown(page)) == 1 and "before_4000" in page.text("#sheet-details .match")
    assert page.find("#memory-unapplied").text == "Not filtered by search"
