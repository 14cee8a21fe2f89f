"""The summary of allocations, their own lines on the page, and --frames own and --hide in text."""
import re

import pytest
from harness import SYSTEM_PYTHON, TRANSECT, checked, marked_line, report
from planted import DJANGO, loaded, serving
from screens import assert_one_screen, on_terminal
from tracing import script

JOB = """import base64

kept = []


class Page:
    def __init__(self):
        self.body = bytes(1 << 20)  # keeps


def churn(data):
    for _ in range(100):
        base64.b64encode(data)  # churns


def spike():
    return len(bytes(60 << 20))  # peaks


def main():
    churn(b"x" * (3 << 20))
    spike()
    kept.extend(Page() for _ in range(30))


main()
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    program = script(tmp_path_factory.mktemp("job"), "job.py", JOB)
    checked(TRANSECT, "alloc", "--sample-bytes", "64K", "-o", "a.transect", "--", SYSTEM_PYTHON,
            program.name, cwd=program.parent)
    return program


def place(job, marker):
    return f"job.py:{marked_line(job, marker)}"


def first_entry(job, *options):
    text = report(job.with_name("a.transect"), "--format", "summary", *options)
    assert_one_screen(text)
    return re.search(r"(?m)^ +[\d.]+% .*\n( {10}.*\n)*", text)[0]


@pytest.mark.parametrize("options,marker,words", [
    ([], "churns", "-> b64encode (base64)"),
    (["--live"], "keeps", "for new Page"),
    (["--peak"], "peaks", "1 block"),
    (["--by", "stack"], "churns", "from job.py:21 in main"),
    (["--live", "--by", "stack"], "keeps", "oldest"),
])
def test_the_first_entry_is_the_own_line(job, options, marker, words):
    entry = first_entry(job, *options)
    assert f"{place(job, marker)} in " in entry and f"# {marker}\n" in entry and words in entry


def test_hidden_frames_give_their_bytes_to_the_caller(job):
    assert "job.py:21 in main" in first_entry(job, "--hide", "^churn|base64")


def test_a_terminal_gets_the_summary_and_a_pipe_the_histograms(job):
    text = on_terminal("alloc", "--", SYSTEM_PYTHON, job.name, cwd=job.parent)
    assert "base64.b64encode(data)" in text and "|*" not in text and len(text.splitlines()) <= 60
    assert re.search(rf"at the peak \(--peak\)\n.* {place(job, 'peaks')} in spike", text)
    assert "\n\nbase64.py, method, b64encode: " in report(job.with_name("a.transect"))


@pytest.mark.parametrize("options", [["--frames", "own"], ["--hide", "base64"]])
def test_text_moves_an_operation_to_the_caller(job, options):
    text = report(job.with_name("a.transect"), *options)
    assert re.findall(r"\n\n(.*): \d", text)[0] == "job.py, method, churn"
    assert "job.py, objnew, Page: 30" in text


def test_stacks_that_look_alike_are_one_row(job):
    text = report(job.with_name("a.transect"), "--frames", "own", "--by", "stack")
    stacks = re.findall(r"(?m)^.*  method .* job.py\n((?: {8}\S.*\n)+)", text)
    assert len(stacks) == len(set(stacks)) > 3 and "+0x" not in text


def test_the_page_has_each_rows_own_line(job, tmp_path, show):
    report(job.with_name("a.transect"), "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    for name in "Operations", "Stacks":
        page.driver.find_element("xpath", f"//*[@id='tabs']/button[.='{name}']").click()
        row = page.rows("#sheet tbody tr")[0]
        assert f"churn ({place(job, 'churns')})" in row and "b64encode" in row


@pytest.mark.slow
def test_a_real_application(tmp_path):
    with serving(DJANGO, tmp_path) as server, loaded(server, routes=[DJANGO.slow_route]):
        text = checked(TRANSECT, "alloc", "--format", "summary", "--sample-bytes", "32K",
                       "--inject", "-p", server.workers[0], 2).stdout
    assert_one_screen(text)
    assert "for article in Article.objects.all():" in "".join(text.splitlines()[:12])
