"""The HTML report, in a browser."""
import itertools
import json
import math
import re
import socket
from urllib.parse import parse_qs

import pytest
from harness import (PROGRAMS, ROOT, TRANSECT, about, checked, marked_line, query, report, table,
                     wait_for)
from made_up import lua, made_up, marker, native
from programs.hostile_names import SPELLED
from selenium.webdriver import Keys
from test_diff import AFTER, BEFORE

pytestmark = pytest.mark.no_root

KNOWN = """app;main (app.py:1);draw (app.py:5);blit;sys_write_[k] 100
app;main (app.py:1);draw (app.py:5);blit 100
app;main (app.py:1);draw (app.py:6) 200
app;main (app.py:1);parse (app.py:9);[gc];sweep 100
app;main (app.py:1);parse (app.py:9);parse (app.py:9);blit 500
"""


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "known.html"
    report("-", "-o", path, "--frames", "mixed", "--no-lines", input=KNOWN)
    return path


def colour_of(element):
    text = element.value_of_css_property("background-color")
    return [int(part) for part in re.findall(r"\d+", text)[:3]]


def test_boxes_are_as_wide_as_their_share(show, known):
    page = show(known)
    assert [page.point(share, 2) for share in (0.39, 0.41)] == ["draw", "parse"]
    assert [page.point(share, 3) for share in (0.19, 0.21, 0.49, 0.51)] == [
        "blit", None, "[gc]", "parse"]
    page.point(0.1, 2)
    assert "Total 40.0%, 400 samplesSelf 20.0%, 200 samples" in page.text("#tooltip")


def test_zoom_is_kept_in_the_address_and_its_history(show, known):
    page = show(known)
    page.click(0.1, 2)
    assert [page.point(share, 3) for share in (0.49, 0.51)] == ["blit", None]
    page = show(known, "#" + page.driver.current_url.split("#")[1])
    assert page.point(0.9, 2) == "draw"
    page.click(0.5, 0)
    assert page.point(0.9, 2) == "parse"
    page.driver.back()
    wait_for(lambda: page.point(0.8, 2) == "draw")


def test_search_counts_a_stack_once(show, known):
    page = show(known)
    for pattern, share in (("^(blit|draw)$", "90.0%"), ("PARSE", "0.0%"), ("parse", "60.0%"),
                           ("app.py:6", "20.0%"), ("[gc", "10.0%"), ("[gc]", "10.0%"),
                           ("draw (app.py:5)", "20.0%")):
        page.keys("/", pattern)
        assert page.text("#matched") == f"{share} matched"
        page.keys(Keys.ESCAPE)
    page.keys("/", "draw")
    assert page.colour(0.1, 2)[3] == 255 > page.colour(0.9, 2)[3]
    assert list(page.functions()) == ["draw"]


def test_deep_and_narrow_frames_are_not_lost(show, tmp_path):
    deep = ";".join(f"level_{depth}" for depth in range(200))
    report("-", "-o", tmp_path / "a.html", input=f"main;{deep};bottom 5000\n" + "".join(
        f"main;small_{number} 1\n" for number in range(5000)))
    page = show(tmp_path / "a.html")
    assert page.colour(0.75, 2)[3] > 0 and not page.find("#above").text
    page.keys("/", "bottom")
    assert int(page.find("#above").text.split()[1]) > 100


def test_the_page_opens_at_the_last_script_frame_of_the_trunk(show, tmp_path):
    script = ";".join(f"step_{depth} (app.py:{depth + 1})" for depth in range(30))
    native = ";".join(f"level_{depth}" for depth in range(60))
    report("-", "--frames", "mixed", "-o", tmp_path / "a.html", input=f"{script};{native} 50\n")
    assert show(tmp_path / "a.html").point(0.2, 1) == "step_29"


def test_inverted_and_lines(show, known):
    page = show(known)
    page.find("#inverted").click()
    assert [page.point(0.1, row) for row in (1, 2, 3)] == ["blit", "parse", "parse"]
    assert page.point(0.55, 2) == "draw" and page.count() == 100
    page.find("#inverted").click()
    page.find("#lines").click()
    page.point(0.3, 2)
    assert page.text("#status") == "draw (app.py:6): 20.0%, 200 samples"


def test_layers_have_their_colours_and_can_be_switched(show, known):
    page = show(known)
    for layer, share, row in (("python", 0.3, 2), ("native", 0.15, 3), ("kernel", 0.09, 4),
                              ("gc", 0.49, 4)):
        assert page.colour(share, row)[:3] == colour_of(page.find(f"[data-layer={layer}] .swatch"))
    page.click(0.1, 3)
    page.find("[data-layer=python]").click()
    assert page.point(0.9, 1) == "blit" and page.count() == 700
    page.find("[data-layer=kernel]").click()
    assert page.functions() == {"blit": ["70.0%", "70.0%"], "[no frames]": ["20.0%", "20.0%"],
                                "sweep": ["10.0%", "10.0%"], "[gc]": ["–", "10.0%"]}


def test_a_language_that_this_build_lacks_is_a_layer(show, tmp_path):
    with made_up(tmp_path / "lua.transect") as recording:
        recording.language()
        recording.sample([native("main"), lua("serve")], 9)
        recording.sample([native("main"), lua("serve"), marker("[gil]")], 1)
    for frames in ("mixed", "native"):
        report(tmp_path / "lua.transect", "--frames", frames, "-o", tmp_path / f"{frames}.html")
    page = show(tmp_path / "mixed.html")
    assert page.text("[data-layer=lua] .name") == "Lua <5>"
    assert page.text("[data-layer=gil] .name") == "LuaLock"
    assert page.colour(0.5, 2)[:3] == [0x12, 0xab, 0x56] and "serve" in page.functions()
    assert "serve" not in show(tmp_path / "native.html").functions()


def test_the_table_sorts_and_gives_callers_and_callees(show, known):
    page = show(known)
    assert list(page.functions())[:2] == ["blit", "draw"]
    page.find("[data-sort=total]").click()
    assert list(page.functions().items())[:3] == [
        ("main", ["–", "100.0%"]), ("blit", ["60.0%", "70.0%"]), ("parse", ["–", "60.0%"])]
    page.find("#functions tbody tr:nth-child(3) td").click()
    assert page.rows(".callers tr") == [["60.0%", "main"], ["50.0%", "parse"]]
    assert sorted(page.rows(".callees tr")) == [
        ["10.0%", "[gc]"], ["50.0%", "blit"], ["50.0%", "parse"]]
    page.find(".callers td").click()
    assert page.text("#details h2 .function") == "main"
    page.find("[data-sort=total]").click()
    assert list(page.functions())[-1] == "main"


def test_the_keys_alone_are_enough(show, known):
    page = show(known)
    page.keys(Keys.DOWN, Keys.DOWN, Keys.LEFT)
    assert page.text("#status").startswith("draw (app.py): 40.0%")
    page.keys(Keys.ENTER)
    assert page.colour(0.9, 3)[3] == 0 and page.text("#details h2 .function") == "draw"
    page.keys(Keys.ESCAPE, "1", "i", "t", "/", "sweep", Keys.ENTER)
    assert page.text("#details h2 .function") == "sweep"
    state = parse_qs(page.driver.current_url.split("#")[1])
    assert "python" in state["off"][0] and "inverted" in state and "zoomStack" not in state
    page.keys("?")
    assert page.find("#keys").get_property("open")


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_theme_follows_the_system_until_it_is_chosen(show, known, browser, scheme):
    browser.prefer(scheme)
    page = show(known)
    assert (max(colour_of(page.find("body"))) < 50) == (scheme == "dark")
    page.find("#theme").click()
    assert (min(colour_of(page.find("body"))) > 200) == (scheme == "dark")


def test_filters_agree_with_sql(show, phases):
    path = phases / "all.transect"

    def count(condition):
        return query(path, f"SELECT sum(count) AS count FROM samples WHERE {condition}")[0]["count"]

    (ids,) = query(path, "SELECT pid, tid FROM samples WHERE pid != tid LIMIT 1")
    page = show(phases / "all.html")
    assert page.count() == count("true")
    page.choose("#process", ids["pid"])
    assert page.count() == count(f"pid = {ids['pid']}")
    page.choose("#thread", ids["tid"])
    assert page.count() == count(f"tid = {ids['tid']}") and "early" not in page.functions()
    page.find("#reset").click()
    duration = about(path)["duration_ns"]
    (second_phase,) = query(path, "SELECT min(time_ns) AS start FROM samples WHERE pid != tid")
    page.drag(second_phase["start"] / duration, 0.98)
    start, end = (round(float(time) * 1e9) for time in re.findall(r"[\d.]+", page.text("#range")))
    assert start == pytest.approx(second_phase["start"], abs=1e8)
    assert page.count() == count(f"time_ns >= {start} AND time_ns < {end}")
    page.keys("/", "^(early|late)$")
    assert list(page.functions()) == ["late"]
    page.find("#range").click()
    assert page.count() == count("true")


@pytest.mark.parametrize("view", ["mixed", "all", "script", "native"])
def test_the_table_agrees_with_the_commands(show, phases, tmp_path, view):
    report(phases / "all.transect", "--frames", view, "-o", tmp_path / "a.html")
    shown = show(tmp_path / "a.html").functions()
    whole = about(phases / "all.transect")["reported"]
    for row in table(phases / "all.transect", "--frames", view, "--top", 2):
        assert [float(cell[:-1]) for cell in shown[row["function"]]] == pytest.approx(
            [100 * row["self"] / whole, 100 * row["total"] / whole], abs=0.051)


def test_source_with_the_heat_of_its_lines(show, phases):
    page = show(phases / "all.html")
    page.keys("/", "^spin$", Keys.ENTER)
    heat = {int(number): (share, text) for share, number, text in page.rows("#source .line")}
    share, text = heat[marked_line(PROGRAMS / "phases.py", "hot")]
    assert text == "        sum(range(3000))  # hot" and float(share[:-1]) > 50
    assert heat[7] == ("", "")


def test_names_stay_text(show, hostile):
    page = show(hostile / "all.html", "#off=&frames=libraries")
    page.keys("/", r"\.py")
    assert set(SPELLED) < set(page.functions())
    page.keys(Keys.ESCAPE, Keys.DOWN)
    assert page.text("#status").startswith('</script>=;"\\x1b: ')
    assert page.driver.execute_script("return document.querySelectorAll('img, script').length") == 2


@pytest.mark.parametrize("markup, words", [
    ("<script>missing()</script>", "missing"),
    ("<img src='{server}/a.png'>", "a.png"),
    ("""<meta http-equiv="Content-Security-Policy" content="style-src 'none'"><style>a{}</style>""",
     "style-src")], ids=["error", "request", "policy"])
def test_the_tests_notice_errors_and_requests(browser, tmp_path, markup, words):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        (tmp_path / "a.html").write_text("<!DOCTYPE html><head>" + markup.replace(
            "{server}", f"http://localhost:{unanswered.getsockname()[1]}"))
        browser.driver.get((tmp_path / "a.html").as_uri())
        wait_for(lambda: words in str(browser.complaints()))
    browser.driver.get("about:blank")
    browser.complaints()


def test_losses_are_in_plain_sight(show, tmp_path):
    report("-", "-o", tmp_path / "a.html",
           input=KNOWN + "WARNING: 7 stack traces could not be displayed.")
    assert "lost 7 stacks" in show(tmp_path / "a.html").find("#caveats").text


def test_a_comparison(show, tmp_path):
    (tmp_path / "before").write_text(BEFORE)
    checked(TRANSECT, "diff", tmp_path / "before", "-", "-o", tmp_path / "a.html", input=AFTER)
    page = show(tmp_path / "a.html")
    assert list(page.functions().items())[:3] == [
        ("draw", ["50.0%", "29.5%", "−20.5"] * 2), ("parse", ["40.0%", "60.0%", "+20.0"] * 2),
        ("log", ["10.0%", "10.5%", "+0.5~"] * 2)]
    draw, log, parse = (page.colour(share, 2) for share in (0.35, 0.49, 0.9))
    assert draw[2] - draw[0] > 100 and abs(log[2] - log[0]) < 20 and parse[0] - parse[2] > 100


@pytest.mark.parametrize("fragment", [
    "", "#zoomStack=1e9&zoomDepth=x&selected=7.5&sort=none&from=9&to=1",
    "#process=1&thread=%3Cb%3E&search=(&off=python.native.kernel.gc"])
def test_narrow_screens_odd_addresses_and_empty_profiles(show, phases, tmp_path, fragment):
    report(phases / "all.transect", "--focus", "no such function", "-o", tmp_path / "empty.html")
    assert show(tmp_path / "empty.html", fragment).find("#empty").text == "No samples here."
    page = show(phases / "all.html", fragment, size=(360, 740))
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360


# The model of Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "usual": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]


def lab(colour, vision):
    values = [((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour[1:])]
    for matrix in (vision, TO_XYZ):
        values = [max(0, sum(map(math.prod, zip(row, values)))) for row in matrix]
    x, y, z = (value ** (1 / 3) for value in values)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("vision", VISIONS)
def test_layers_stay_apart_for_colour_blind_readers(known, vision):
    layers = json.loads(re.search(r'"layers":(\[.*?\])', known.read_text())[1])[:5]
    for pair in itertools.combinations(layers, 2):
        assert math.dist(*(lab(layer["colour"], VISIONS[vision]) for layer in pair)) > 20, pair


# speedscope needs WebGL, which a headless Firefox lacks.
@pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
@pytest.mark.parametrize("name", ["all.speedscope.json", "all.trace.json"])
def test_speedscope_itself_opens_it(browser, phases, name):
    driver = browser.driver
    driver.get("about:blank")
    driver.get((ROOT / "node_modules/speedscope/dist/release/index.html").as_uri())
    wait_for(lambda: driver.find_elements("css selector", "input[type=file]"))
    driver.find_element("css selector", "input[type=file]").send_keys(str(phases / name))
    wait_for(lambda: "Left Heavy" in driver.page_source and "python3 (" in driver.page_source)
    browser.complaints()
