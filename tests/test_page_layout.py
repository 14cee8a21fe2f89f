"""Each kind of page on a phone, in half of a screen, and on a small laptop."""
import pytest
from harness import TRANSECT, checked, report
from made_up import made_up, python
from page import ROW_HEIGHT
from test_page_tables import LONG_NAME, record_alloc, record_trace
from test_page_timeline import record_pool

pytestmark = pytest.mark.no_root

PHONE, HALF, LAPTOP = (420, 860), (960, 900), (1366, 650)


def record_profile(path, count=600, notes=()):
    with made_up(path) as recording:
        recording.sample([python("main"), python(LONG_NAME, 30)], count)
        for number in range(40):
            recording.sample([python("main"), python(f"step_{number}", 40 + number)], 10)
        recording.insert("sources", path="/app/app.py", changed=0, text="pass\n" * 100)
        for note in notes:
            recording.database.execute("INSERT INTO _notes VALUES (?)", [note])
    return path


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    for name, record in {"profile": record_profile, "timeline": record_pool, "trace": record_trace,
                         "alloc": record_alloc}.items():
        report(record(folder / f"{name}.transect"), "-o", folder / f"{name}.html")
    checked(TRANSECT, "diff", folder / "profile.transect",
            record_profile(folder / "after.transect", 2000), "-o", folder / "diff.html")
    return folder


def is_readable(page, selector, text):
    """Whether all of the text lies within its cell, and the cell within its pane."""
    return page.driver.execute_script(
        """const [selector, text] = arguments;
           const pane = document.querySelector(selector);
           const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
           while (walker.nextNode() && !walker.currentNode.data.includes(text));
           const node = walker.currentNode, range = new Range();
           range.setStart(node, node.data.indexOf(text));
           range.setEnd(node, node.data.indexOf(text) + text.length);
           const own = range.getBoundingClientRect();
           const cell = node.parentElement.closest("td").getBoundingClientRect();
           return own.right <= cell.right && own.bottom <= cell.bottom && own.height < 40 &&
               pane.scrollWidth <= pane.clientWidth""", selector, text)


@pytest.mark.parametrize("size", [PHONE, HALF, LAPTOP], ids=str)
def test_tables_show_their_names_and_graphs_have_room(show, pages, size):
    for name, tabs in {"diff": [], "trace": ["Calls", "GC causes", "Collections"],
                       "alloc": ["Stacks"], "timeline": []}.items():
        page = show(pages / f"{name}.html", size=size)
        graph = page.box("#flame-scroll")
        assert min(graph["bottom"], size[1]) - graph["top"] >= ROW_HEIGHT * (
            12 if name == "timeline" else 8), name
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= size[0]
        assert size == PHONE or round(page.box("#panels")["bottom"]) <= size[1], name
        assert name != "diff" or is_readable(page, "#functions", LONG_NAME)
        for tab in tabs:
            page.tab(tab)
            assert is_readable(page, "#sheet", LONG_NAME), tab


@pytest.mark.parametrize("size", [PHONE, (960, 420)], ids=str)
def test_the_details_of_a_selection_come_into_view(show, pages, size):
    def is_in_view(selector):
        box = page.box(selector)
        return 0 <= box["top"] and box["bottom"] <= size[1] + 1 and box["height"] > 100

    page = show(pages / "profile.html", size=size)
    assert not is_in_view("#details")
    page.click(0.3, 2)
    assert is_in_view("#details") and LONG_NAME in page.text("#details h2")
    page = show(pages / "trace.html", size=size)
    page.find("#sheet tbody tr:last-child td").click()
    assert is_in_view("#sheet-details")
    if size == PHONE:
        assert page.box("#sheet [aria-current]")["bottom"] <= page.box("#sheet-details")["top"] + 1
        page.find("#close-details").click()
        assert not page.find("#close-details").is_displayed()


def test_notes_fold_into_one_line(show, pages, tmp_path):
    notes = [f"Note {number} is a long one. " * 9 + "The end." for number in range(5)]
    report(record_profile(tmp_path / "a.transect", notes=notes), "-o", tmp_path / "a.html")
    top = show(pages / "profile.html", size=LAPTOP).box("#flame-scroll")["top"]
    page = show(tmp_path / "a.html", size=LAPTOP)
    assert page.box("#flame-scroll")["top"] - top < 30 and "4 more" in page.find("#caveats").text
    page.find("#caveats summary").click()
    assert all(note in page.text("#caveats") for note in notes)
    assert page.find("#caveats li").is_displayed()
