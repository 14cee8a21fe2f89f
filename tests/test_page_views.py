"""The page picks frames and sources by its own code, which must agree with the command line's."""
import collections
import json
import random

import pytest
from harness import PROGRAMS, SYSTEM_PYTHON, TRANSECT, about, checked, folded_counts, report, table
from made_up import (CUTS_NATIVE, CUTS_SCRIPT, ENGINE, LOOP, PROGRAM, WAKER, builtin, kernel,
                     library, made_up, marker, native, python)
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

VIEWS = ["mixed", "all", "script", "native", "own"]
SELECTIONS = [["--hide", "^(parse|call|sorted|\\[truncated\\])$"],
              ["--own", "/app/other.py", "--own", "/lib/site-packages/pandas", "--hide", "gc"]]
FRAMES = [
    python("main"), python("parse", 2), python("parse", 3), python("parse", file="other.py"),
    {"kind": "ruby", "name": "Array#each"}, {"kind": "script", "name": "render", "file": "a.php"},
    native("_start"), native("deflate"), native("parse"), native("call", ENGINE),
    native("evaluate", ENGINE | LOOP), kernel("do_fault"), marker("[gc]"), marker("[gil]"),
    marker("[truncated]", CUTS_NATIVE), marker("[truncated]", CUTS_SCRIPT),
    marker("[woken by app]", WAKER), marker("[Missed User Stack]"),
    library("apply"), library("apply", 7), library("wrap", package="flask"), builtin("sorted"),
    native("[python3+0x10]", ENGINE), native("malloc", module="libc.so.6"),
    native("[libz.so.1+0x20]", module="libz.so.1"), native("[libz.so.1+0x30]", module="libz.so.1"),
    native("work", PROGRAM, module="program"),
]


def record_every_mixture(path, seed):
    """1,000 samples, so that the page's tenths of a percent are counts."""
    chance = random.Random(seed)
    with made_up(path) as recording:
        for _ in range(1000):
            recording.sample(chance.choices(FRAMES, k=chance.randrange(12)), 1)
    return path


@pytest.fixture(scope="module")
def mixtures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixtures")
    return [record_every_mixture(folder / f"{seed}.transect", seed) for seed in (1, 2)]


def count_of(cell):
    return 0 if cell == "–" else round(10 * float(cell[:-1]))


@pytest.mark.no_root
@pytest.mark.parametrize("options", [
    [], *SELECTIONS, pytest.param(["--depth", 2], marks=pytest.mark.slow),
    pytest.param(["--no-lines"], marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_the_table_has_the_rows_of_the_command_line(show, mixtures, tmp_path, view, options):
    report(mixtures[0], "--frames", view, *options, "-o", tmp_path / "a.html")
    shown = show(tmp_path / "a.html").rows("#functions tbody tr")
    assert sorted((name, count_of(own), count_of(under)) for own, under, name in shown) == sorted(
        (row["function"], row["self"], row["total"])
        for row in table(mixtures[0], "--frames", view, *options))


@pytest.mark.no_root
@pytest.mark.parametrize("options", [
    [], *(pytest.param(each, marks=pytest.mark.slow) for each in SELECTIONS)], ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_so_has_that_of_a_comparison(show, mixtures, tmp_path, view, options):
    rows = json.loads(checked(TRANSECT, "diff", *mixtures, "--frames", view, *options, "--format",
                              "json", "-o", tmp_path / "a.html").stdout)
    shown = show(tmp_path / "a.html").rows("#functions tbody tr")
    counts = [(row[-1], *(count_of(row[at]) for at in (0, 1, 3, 4))) for row in shown]
    assert sorted(counts) == sorted(
        (row["function"], row["self_before"], row["self_after"], row["total_before"],
         row["total_after"]) for row in rows)


@pytest.mark.no_root
@pytest.mark.parametrize("options", [
    [], *(pytest.param(each, marks=pytest.mark.slow) for each in [["--depth", 2], *SELECTIONS])],
    ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_the_graph_has_the_roots_of_the_folded_stacks(show, mixtures, tmp_path, view, options):
    text = report(mixtures[0], "--frames", view, "--no-lines", *options, "-f", "-o",
                  tmp_path / "a.html")
    roots = collections.Counter()
    for stack, count in folded_counts(text).items():
        root = [*stack.split(";")[1:], "[no frames]"][0]
        roots["[no frames]" if root.startswith("[woken") else root] += count
    page = show(tmp_path / "a.html")
    page.keys(Keys.DOWN, *[Keys.LEFT] * len(FRAMES))
    seen = collections.Counter()
    while seen.total() < 1000:
        seen[page.text("#status").rsplit(": ", 1)[0]] += page.count()
        page.keys(Keys.RIGHT)
    assert seen == roots


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "a.transect"
    checked(TRANSECT, "profile", "--wall", "--wakers", "-o", path, "--", SYSTEM_PYTHON,
            PROGRAMS / "every_marker.py")
    stacks = report(path, "-f")
    assert "[gc]" in stacks and "[woken by " in stacks and "[truncated]" in stacks
    return path


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--hide", "collect|futex"], ["--own", "/usr/lib"]],
                         ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_the_table_of_a_real_recording(show, real, tmp_path, view, options):
    report(real, "--frames", view, *options, "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    page.driver.execute_script(
        'for (let more; (more = document.querySelector(".show-more"));) more.click()')
    shown = sorted((name, *(0 if cell[0] in "–<" else float(cell[:-1]) for cell in cells))
                   for *cells, name in page.rows("#functions tbody tr"))
    whole = about(real)["reported"]
    assert shown == sorted(
        (row["function"], *(float(f"{row[column] * (100 / whole):.1f}")
                            for column in ("self", "total")))
        for row in table(real, "--frames", view, *options))


def record_main(path, folder, text, count):
    with made_up(path) as recording:
        recording.sample([{**python("main", 2, "main.py"), "path": f"{folder}/main.py"}], count)
        if text:
            recording.insert("sources", path=f"{folder}/main.py", changed=0, text=f"def\n{text}\n")
    return path


@pytest.mark.no_root
@pytest.mark.parametrize("other_folder", ["/one", "/other"])
def test_merged_recordings_keep_their_own_sources(show, tmp_path, other_folder):
    parts = [("/one", "first()", 30), (other_folder, "second()", 25), ("/one", "first()", 30),
             ("/one", None, 15)]
    paths = [record_main(tmp_path / f"{at}.transect", *part) for at, part in enumerate(parts)]
    report(*paths, "-o", tmp_path / "all.transect")
    report(tmp_path / "all.transect", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert page.functions() == {"main": ["100.0%", "100.0%"]}
    for index, line in enumerate([["60.0%", "2", "first()"], ["25.0%", "2", "second()"],
                                  ["15.0%", "2", ""]]):
        if index:
            Select(page.find("#source select")).select_by_index(index)
        assert page.rows("#source .line.hot") == [line]
        assert "This file changed" not in page.text("#source")
