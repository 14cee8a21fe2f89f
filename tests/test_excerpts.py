"""Pages and recordings hold own source whole, and of libraries only the lines around hot ones."""
import json
import re
import signal

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, checked, query, report, run, running, sampling,
                     wait_for)

PADDING = "".join(f"# line {number} of the padding\n" for number in range(100))
FUNCTION = """def {}(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: kept[:] = [bytes(100_000), sum(range(999))]
"""
LIBRARY = PADDING.join(["import time; kept = []\n", FUNCTION.format("first"),
                        FUNCTION.format("second"), FUNCTION.format("unused"), ""])
# The library is imported only if asked for: one sample on a `def` line would make that line hot.
PROGRAM = f"""import sys, time, types
path = sys.path[0] + "/site-packages/library.py"
library = compile(open(path).read(), path, "exec")
if "import" in sys.argv: exec(library, dict())
(code,) = (each for each in library.co_consts if getattr(each, "co_name", None) == sys.argv[1])
{PADDING}print("ready", flush=True)
types.FunctionType(code, dict(time=time, kept=[]))(float(sys.argv[2]))
{PADDING}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("excerpts")
    (folder / "site-packages").mkdir()
    (folder / "site-packages/library.py").write_text(LIBRARY)
    (folder / "app.py").write_text(PROGRAM)
    for name, function, options in [("first", "first", []), ("second", "second", []),
                                    ("whole", "second", ["--all-source"])]:
        record(folder, ["profile", *options, "-o", folder / f"{name}.html"], name, function)
    return folder


def record(folder, command, name, function="first", *more):
    path = folder / f"{name}.transect"
    checked(TRANSECT, *command, "-o", path, "--", SYSTEM_PYTHON, folder / "app.py", function, 0.1,
            *more)
    return path


def sources(path):
    """The text of each file, and whether it is marked as partial, by its base name."""
    if path.suffix == ".html":
        rows = json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>',
                                    path.read_text())[1])["sources"]
    else:
        rows = query(path, "SELECT path, text, whole_digest NOT NULL AS partial FROM _sources")
    return {row["path"].rsplit("/", 1)[1]: (row["text"], bool(row.get("partial")))
            for row in rows}


def assert_has_only(path, *functions):
    found = sources(path)
    text, is_partial = found["library.py"]
    assert found["app.py"] == (PROGRAM, False) and is_partial
    assert all(kept in (line, "") for kept, line in zip(text.splitlines(), LIBRARY.splitlines()))
    assert re.findall(r"def (\w+)", text) == list(functions) and "line 50 " not in text
    assert all(FUNCTION.format(name) + "# line 0 " in text for name in functions)


@pytest.mark.parametrize("ending", ["transect", "html"])
def test_a_capture_has_the_hot_lines_in_their_places_unless_all_is_asked_for(folder, ending):
    assert_has_only(folder / f"first.{ending}", "first")
    assert sources(folder / f"whole.{ending}")["library.py"] == (LIBRARY, False)


@pytest.mark.parametrize("ending", ["transect", "html"])
def test_a_report_cuts_a_whole_recording_and_joins_partial_ones(folder, tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    report(folder / "whole.transect", "-o", path)
    assert_has_only(path, "second")
    report(folder / "first.transect", folder / "second.transect", "-o", path)
    assert_has_only(path, "first", "second")
    assert not [name for name in sources(path) if "version" in name]
    for option in ["--all-source", f"--own={folder}/site-packages"]:
        report(folder / "first.transect", folder / "whole.transect", option, "-o", path)
        assert sources(path)["library.py"] == (LIBRARY, False)


def test_parts_of_two_versions_are_not_joined(folder, tmp_path):
    (tmp_path / "other.transect").write_bytes((folder / "second.transect").read_bytes())
    checked("sqlite3", tmp_path / "other.transect",
            "UPDATE _sources SET whole_digest = whole_digest + 1")
    report(folder / "first.transect", tmp_path / "other.transect", "-o", tmp_path / "a.html")
    assert_has_only(tmp_path / "a.html", "first")
    assert "def second" in sources(tmp_path / "a.html")["library.py (version 2)"][0]


def test_a_report_says_what_is_missing(folder):
    def stderr(name, *options):
        return checked(TRANSECT, "report", folder / f"{name}.transect", *options).stderr

    own = f"--own={folder}/site-packages"
    assert re.search(r"hot lines of \S+/library.py were .* this --own", stderr("first", own))
    assert "record again with --all-source" in stderr("first", "--all-source")
    assert "hot lines" not in stderr("first") + stderr("whole", own, "--all-source")
    assert run(TRANSECT, "report", folder / "first.transect", "--all-source",
               "--no-source").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize("command", [["profile", "--wall"], ["trace"], ["alloc", "--live"]],
                         ids=str)
def test_other_commands(folder, command):
    assert_has_only(record(folder, command, "other"), "first")


@pytest.mark.slow
@pytest.mark.timing
def test_each_line_that_a_trace_counted_has_its_text(folder):
    path = record(folder, ["trace", "--lines"], "lines", "first", "import")
    text = sources(path)["library.py"][0]
    assert FUNCTION.format("first") in text and "line 50 " not in text
    assert "\n\ndef unused(seconds):\n" in text and FUNCTION.format("unused") not in text


@pytest.mark.slow
def test_a_killed_capture_and_each_period_have_the_hot_lines(folder, tmp_path):
    live = tmp_path / "live.transect"
    with running(SYSTEM_PYTHON, folder / "app.py", "first", 100) as target:
        with sampling("-o", live, "-p", target.pid) as tool:
            wait_for(lambda: live.exists() and "def first" in str(sources(live)))
            tool.send_signal(signal.SIGKILL)
        checked(TRANSECT, "profile", "--every", "1s", "-o", tmp_path / "period-%n.transect",
                "-p", target.pid, 3)
    report(live, "-o", tmp_path / "killed.html")
    for path in [tmp_path / "killed.html", *sorted(tmp_path.glob("period*"))[1:3]]:
        assert_has_only(path, "first")
    assert len(list(tmp_path.glob("period*"))) >= 3
