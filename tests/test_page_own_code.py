"""The page's view of own code: what it opens with, its folded library calls, and its legend."""
import re

import pytest
from harness import SYSTEM_PYTHON, TRANSECT, checked, report
from made_up import (ENGINE, LOOP, WAKER, builtin, kernel, library, made_up, marker, native,
                     python)
from page import ROW_HEIGHT
from selenium.webdriver import Keys

START = [native("[python3+0x1]", ENGINE), native("[python3+0x2]", ENGINE | LOOP)]
APPLY = [*START, python("main", 2), native("[python3+0x3]", ENGINE), library("apply", 10)]
IN_LIBZ = [native(f"[libz.so.1+0x{offset}]", module="libz.so.1") for offset in (10, 20)]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("job") / "a.transect"
    with made_up(path) as recording:
        recording.sample([*APPLY, library("each_row", 20), python("price", 5)], 400)
        recording.sample([*APPLY, library("each_row", 21), *IN_LIBZ], 200)
        recording.sample([*APPLY[:-1], library("apply", 11)], 100)
        recording.sample([*START, python("main", 3), builtin("sorted"),
                          native("[python3+0x4]", ENGINE)], 200)
        recording.sample([*START, python("main", 3), native("[python3+0x5]", ENGINE),
                          native("malloc", module="libc.so.6")], 50)
        recording.sample([*START, library("serve", package="flask"),
                          library("parse", package="flask")], 50)
        recording.insert("sources", path="/app/app.py", changed=0,
                         text="def main():\n  apply()\n  sorted()\ndef price():\n  pass\n")
    report(path, "-o", path.with_suffix(".html"))
    return path.with_suffix(".html")


def column(page, share):
    """The names of the boxes below the root."""
    names = []
    while name := page.point(share, len(names) + 1):
        names.append(name)
    return names


def visible_text(page):
    return page.driver.execute_script("return document.body.innerText")


@pytest.mark.no_root
def test_it_opens_on_own_code_and_a_key_shows_the_rest(show, job):
    page = show(job)
    assert column(page, 0.1) == ["main", "apply", "price"] and column(page, 0.97) == ["parse"]
    assert "in pandas" in (page.point(0.1, 2) and page.text("#tooltip"))
    assert "0x" not in visible_text(page)
    page.click(0.1, 3)
    page.keys("o")
    assert "frames=full" in page.driver.current_url
    assert column(page, 0.5) == ["[python3+0x1]", "main", "apply", "each_row", "price"]
    assert page.text("#details h2 .function") == "price"
    page.keys("0", "u")
    assert column(page, 0.03) == ["main", "apply", "each_row", "price"]
    assert column(page, 0.97) == ["serve", "parse"] and "0x" not in visible_text(page)


@pytest.mark.no_root
def test_a_library_call_unfolds_in_place(show, job):
    page = show(job)
    page.click(0.1, 2)
    assert column(page, 0.1) == ["main", "apply", "each_row", "price"]
    page = show(job, "#" + page.driver.current_url.split("#")[1])
    assert column(page, 0.5) == ["main", "apply", "each_row", "[libz.so.1]"]
    assert page.functions()["apply"] == ["10.0%", "70.0%"]
    page.click(0.1, 2)
    assert column(page, 0.5) == ["main", "apply"]
    assert page.functions()["apply"] == ["30.0%", "70.0%"]
    page = show(job)
    page.keys(Keys.DOWN, Keys.DOWN, Keys.SPACE, Keys.DOWN)
    assert page.text("#status").startswith("each_row (pandas/core.py:20): 40.0%")
    page.keys(Keys.UP, Keys.SPACE, Keys.DOWN)
    assert page.text("#status").startswith("price ")


@pytest.mark.no_root
def test_a_double_click_unfolds_and_zooms(show, job):
    page = show(job)
    actions = page.pointer("#flame-scroll", 0.1, 2.5 * ROW_HEIGHT)
    actions.pointer_action.double_click()
    actions.perform()
    assert column(page, 0.8) == ["main", "apply", "each_row", "[libz.so.1]"]


@pytest.mark.no_root
def test_own_lines_say_what_they_call(show, job):
    page = show(job)
    assert page.rows("#findings button") == [
        ["app.py:5"], ["app.py:2", "→", "apply"], ["app.py:3", "→", "sorted"]]
    assert page.text("#details h2 .function") == "price"
    page.find("#findings button:nth-of-type(3)").click()
    assert page.text("#source .lines").startswith(
        "1def main():70.0%2  apply()→ apply 70.0%25.0%3  sorted()→ sorted 20.0%4")
    assert page.text("#source [aria-current=true]") == "25.0%3  sorted()"


@pytest.mark.no_root
def test_a_search_says_when_its_matches_are_folded(show, job):
    page = show(job, "#search=each_row")
    assert page.functions() == {}
    page.find("#functions p button").click()
    assert page.functions() == {"each_row": ["–", "60.0%"]}


@pytest.mark.no_root
def test_without_own_code_it_opens_on_the_libraries(show, tmp_path):
    with made_up(tmp_path / "a.transect") as recording:
        recording.sample([*START, library("serve"), library("pack"), *IN_LIBZ], 10)
    report(tmp_path / "a.transect", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert column(page, 0.5) == ["serve", "pack", "[libz.so.1]"]
    assert "--own" in page.text("#findings") and "0x" not in visible_text(page)


def shares(page):
    return {name: share for _, name, share in page.rows("#legend button:not([hidden])") if share}


@pytest.mark.no_root
def test_the_interpreters_time_is_the_languages(show, tmp_path):
    with made_up(tmp_path / "a.transect") as recording:
        for count, frames in [
                (40, [python("main"), native("[python3+0x3]", ENGINE)]),
                (10, [python("main"), marker("[woken by app]", WAKER), kernel("wake")]),
                (10, [python("main"), builtin("sorted"), native("memcmp", module="libc.so.6")]),
                (5, []), (20, [python("main"), *IN_LIBZ, native("[python3+0x3]", ENGINE)]),
                (9, [python("main"), marker("[gc]"), native("[python3+0x4]", ENGINE)]),
                (6, [python("main"), builtin("sorted"), kernel("do_fault")])]:
            recording.sample(START + frames, count)
    report(tmp_path / "a.transect", "-o", tmp_path / "a.html")
    assert shares(show(tmp_path / "a.html")) == {
        "Python": "65.0%", "Native": "20.0%", "Kernel": "6.0%", "GC": "9.0%"}


def test_a_real_loop_on_a_stripped_interpreter(show, tmp_path):
    (tmp_path / "loop.py").write_text("total = 0\nfor n in range(4000000): total += n * n % 7\n")
    checked(TRANSECT, "profile", "-o", tmp_path / "a.html", "--", SYSTEM_PYTHON,
            tmp_path / "loop.py")
    page = show(tmp_path / "a.html")
    assert page.rows("#findings button")[0] == ["loop.py:2"]
    assert not re.search("0x[0-9a-f]", visible_text(page))
    assert float(shares(page)["Python"][:-1]) > 80 and float(shares(page)["Native"][:-1]) < 3


@pytest.mark.no_root
def test_the_gaps_of_a_librarys_source_are_collapsed(show, tmp_path):
    with made_up(tmp_path / "a.transect") as recording:
        for line, count in ((100, 600), (200, 399), (290, 1)):
            recording.sample([python("main"), library("apply", line)], count)
        recording.insert("sources", path="/lib/site-packages/pandas/core.py", changed=0,
                         text="".join(f"line_{number}\n" for number in range(1, 301)))
    report(tmp_path / "a.transect", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html", "#search=apply")
    assert re.findall(r"Lines (\d+) to (\d+)", page.text("#source")) == [
        ("1", "89"), ("111", "189"), ("211", "289")]
    assert page.rows("#source .line.hot") == [
        ["60.0%", "100", "line_100"], ["39.9%", "200", "line_200"], ["0.1%", "290", ""]]
    assert page.text("#source .source-heading").startswith("Only a library's hot lines")
    report(tmp_path / "a.transect", "--all-source", "-o", tmp_path / "a.html")
    assert len(show(tmp_path / "a.html", "#search=apply").rows("#source .line")) == 300
