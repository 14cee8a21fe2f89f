"""The page's search, history, keyboard focus and opening view."""
import json
import random

import pytest
from harness import ROOT, TRANSECT, checked, report, wait_for
from made_up import made_up, native, python
from selenium.webdriver import Keys

pytestmark = [pytest.mark.no_root, pytest.mark.slow]

LONG_NAME = "a_long_name_with_many_underscores_in_which_backtracking_never_ends"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """`work` has a hot line and a cold one, far apart. `tiny` is too narrow to draw."""
    folder = tmp_path_factory.mktemp("app")
    with made_up(folder / "a.transect") as recording:
        recording.sample([python("main", 1), python("work", 20), native(LONG_NAME)], 60000)
        recording.sample([python("main", 1), python("work", 400), python("helper", 500)], 30000)
        recording.sample([python("main", 1), python("zip", 600), native("[python3.11+0x50a500]")],
                         9999)
        recording.sample([python("main", 1), python("zip", 600), native("tiny")], 1)
        recording.insert("sources", path="/app/app.py", changed=0,
                         text="".join(f"line_{number}\n" for number in range(1, 700)))
    report(folder / "a.transect", "--frames", "mixed", "-o", folder / "a.html")
    return folder / "a.html"


def visible_lines(page):
    return page.driver.execute_script(
        """const { top, bottom } = document.getElementById("source").getBoundingClientRect();
           return [...document.querySelectorAll("#source .line")].filter((line) =>
               line.getBoundingClientRect().top >= top &&
               line.getBoundingClientRect().bottom <= bottom)
               .map((line) => +line.dataset.number)""")


def focused(page):
    return page.driver.execute_script(
        "return document.activeElement.id || document.activeElement.textContent")


def test_the_source_opens_at_the_line_that_was_chosen(show, app):
    page = show(app)
    page.click(0.7, 2)
    assert 400 in visible_lines(page)
    assert 400 in visible_lines(page := show(app, "#" + page.driver.current_url.split("#")[1]))
    page.keys("0", "/", "app.py:400", Keys.ENTER)
    assert 400 in visible_lines(page)
    page.keys("/", "work", Keys.ENTER)
    assert 20 in visible_lines(page)
    page.keys("/", "helper", Keys.ENTER)
    page.find(".callers td").click()
    assert 400 in visible_lines(page)


def test_back_returns_to_each_search(show, app):
    page = show(app)
    page.keys("/", "work")
    page.find("#search").send_keys(Keys.CONTROL, "a")
    page.keys("zip", Keys.BACKSPACE * 3, "tiny", Keys.ENTER, "/", "main")
    for search in ("tiny", "tiny", "", "work", ""):
        address = page.driver.current_url
        page.driver.back()
        wait_for(lambda: page.driver.current_url != address
                 and page.find("#search").get_property("value") == search)


@pytest.mark.parametrize("search, zoomed", [
    ("helper", "helper (app.py:500)"), ("app.py:400", "work (app.py:400)"), ("tiny", "tiny"),
    ("nothing", "all")])
def test_enter_after_a_search_zooms_to_the_match(show, app, search, zoomed):
    page = show(app)
    page.keys(Keys.DOWN, "/", search, Keys.ENTER, Keys.ENTER)
    page = show(app, "#" + page.driver.current_url.split("#")[1])
    assert page.text("#status").startswith(f"{zoomed}: ")


def test_escape_undoes_everything_in_turn(show, app):
    page = show(app, "#zoomStack=0&zoomDepth=2&search=w&viewTo=1&to=1&selected=1&line=1&wait=0")
    for key in ("wait", "zoomStack", "search", "viewTo", "to", "selected"):
        assert f"{key}=" in page.driver.current_url
        page.keys(Keys.ESCAPE)
        assert f"{key}=" not in page.driver.current_url


def test_no_search_freezes_the_page(show, app):
    page = show(app, "#search=(\\w%2B_?)%2B:")
    assert page.text("#matched") == "100.0% matched"
    for search, names in [(r"(\w+_?)+ends$", [LONG_NAME]), ("(?=(.*)*x!)", []),
                          ("((a{99}){99}){99}", []), (r"((\w+)+)\2!", []),
                          ("python3.11+0x50a500", ["[python3.11+0x50a500]"]),
                          ("p (app.py:6", ["zip"]), (r"^(?!.*[_.[]|main|zip|h|w)", ["tiny"])]:
        page.keys("/", search)
        assert list(page.functions()) == names, search
        page.keys(Keys.ESCAPE)


def test_the_matcher_agrees_with_javascript():
    tokens = [*"ab_A .*+?|()^${}]", "(?:", "(?=", "(?!", "(?<=", "(?<!", r"\b", r"\w", r"\.",
              r"\x61", "[ab]", r"[^a\]]", "{2}", "{1,2}", "{0,}"]
    chance = random.Random(1)
    cases = [["".join(chance.choices(tokens, k=chance.randint(1, 8))), chance.choice(["", "i"]),
              "".join(chance.choices("ab_ A.{", k=chance.randrange(7)))] for _ in range(20000)]
    agreed, differed = json.loads(checked("node", "--input-type=module", "-e", f"""
        import {{ readFileSync }} from "node:fs";
        import {{ LinearRegExp }} from "{ROOT}/web/regexp.js";
        const results = [[], []];
        for (const [source, flags, text] of JSON.parse(readFileSync(0))) {{
          try {{ RegExp(source); }} catch {{ continue; }}
          const matches = new LinearRegExp(source, flags).test(text);
          results[+(matches !== RegExp(source, flags).test(text))].push([source, flags, text]);
        }}
        console.log(JSON.stringify(results));""", input=json.dumps(cases)).stdout)
    assert len(agreed) > 3000 and differed == []


def test_layer_keys_and_reset_leave_the_focus(show, app):
    page = show(app)
    for selector in ("#functions tbody tr:nth-child(2)", "#source", "#reset"):
        page.keys("/", "helper|zip|work", Keys.ENTER)
        page.driver.execute_script("arguments[0].focus()", page.find(selector))
        before = focused(page)
        page.keys("2", "2", "0")
        assert focused(page) == before
    page = show(app)
    page.keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT, "2")
    assert page.text("#status").startswith("work (app.py:400): ")


def test_a_root_that_was_taken_for_a_thread_is_named(show, tmp_path):
    for roots in ([], ["--roots", "frames"]):
        report("-", *roots, "-o", tmp_path / "a.html", input="handle;db;query 60\n")
        page = show(tmp_path / "a.html")
        assert ("handle" in page.functions()) == bool(roots)
        assert ("“handle”" in page.text("#caveats")) == (not roots)


def test_a_comparison_opens_with_what_changed(show, tmp_path):
    before = "main;outer;draw 500\nmain;outer;parse 300\nmain;log 200\n"
    after = "main;outer;draw 300\nmain;outer;parse 200\nmain;log 220\nmain;new 280\n"
    (tmp_path / "before").write_text(before)

    def compare(text, *options):
        checked(TRANSECT, "diff", tmp_path / "before", "-", *options, "-o", tmp_path / "a.html",
                input=text)
        return show(tmp_path / "a.html")

    page = compare(after)
    assert page.text("#findings").endswith("new +28.0draw −20.0parse −10.0")
    assert "100.0%" not in page.text("#status") and next(iter(page.functions())) == "outer"
    assert list(compare(after, "--sort", "self").functions())[:3] == ["new", "draw", "parse"]
    assert compare(before).text("#findings") == "No function changed beyond sampling noise."


def test_the_menu_and_the_graph_have_the_names_that_programs_give_threads(show, tmp_path):
    with made_up(tmp_path / "a.transect") as recording:
        recording.sample([python("main")], 60)
        recording.insert("threads", id=1, name="app", pid=1, tid=2)
        recording.insert("thread_details", thread=1, script_name="payments-1")
        recording.insert("samples", slice=0, thread=1, stack=1, count=40)
    report(tmp_path / "a.transect", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert page.text("#thread") == "All threadsapp (1) · 60.0%payments-1 (2) · 40.0%"
    assert [page.point(share, 1) for share in (0.3, 0.8)] == ["app", "payments-1"]


def test_the_menu_does_not_label_a_thread_by_a_name_that_it_had_briefly(show, tmp_path):
    with made_up(tmp_path / "a.transect") as recording:
        recording.renamed_thread([("app", 0, 5), ("brief", 1, 1), ("app", 2, 5)])
        recording.insert("threads", id=2, name="other", pid=1, tid=2)
        recording.insert("samples", slice=0, thread=2, stack=1, count=9)
    report(tmp_path / "a.transect", "-o", tmp_path / "a.html")
    assert show(tmp_path / "a.html").text("#thread") == (
        "All threadsapp (1) · 55.0%other (2) · 45.0%")
