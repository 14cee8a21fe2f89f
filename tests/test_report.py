"""transect report: views, filters and tables, and the files of other tools."""
import gzip
import re

import pytest
from harness import (PPROF, PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, WORKLOADS, about, checked,
                     environment, folded_counts, query, report, run, table)

pytestmark = pytest.mark.no_root

FOLDED = "app;main;parse 30\napp;main;render;draw 20\nworker 1;run 5\n"


def counts(path, *options):
    return folded_counts(report(path, "-f", *options))


def total(path, *options):
    return sum(counts(path, *options).values())


def from_text(tmp_path, data):
    (tmp_path / "in.folded").write_bytes(data if isinstance(data, bytes) else data.encode())
    return tmp_path / "in.folded"


def test_the_recorded_view_is_the_default(tmp_path):
    path = tmp_path / "a.transect"
    shown = checked(TRANSECT, "profile", "--frames", "script", "--no-lines", "--top", 2, "-o", path,
                    "--format", "text", "--", SYSTEM_PYTHON, WORKLOADS, "varied").stdout
    assert report(path).split("\n\n")[1:] == shown.split("\n\n")[1:]
    assert len(counts(path)) == 2 < len(counts(path, "--top", 0))
    assert total(path, "--frames", "mixed") == about(path)["reported"]
    assert any(re.search(r";_start;.*py:\d", stack) for stack in counts(path, "--frames", "mixed"))


@pytest.mark.parametrize("options,condition", [
    ("--pid {pid}", "pid = {pid}"),
    ("-L {tid},{pid}", "tid IN ({tid}, {pid})"),
    ("--from 0.25 --to 0.9", "time_ns >= 250e6 AND time_ns < 900e6"),
    ("--to 0.3 -p {pid}", "time_ns < 300e6 AND pid = {pid}"),
    ("--thread ^pyth", "thread LIKE 'pyth%'"),
])
def test_filters_agree_with_sql(phases, options, condition):
    path = phases / "all.transect"
    (ids,) = query(path, "SELECT pid, tid FROM samples WHERE pid != tid LIMIT 1")
    (row,) = query(path, f"SELECT sum(count) AS count FROM samples WHERE {condition.format(**ids)}")
    assert total(path, *options.format(**ids).split()) == row["count"] > 0


def test_focus_and_ignore(phases):
    path = phases / "all.transect"
    whole = counts(path)

    def having(test):
        return {stack: count for stack, count in whole.items() if test(stack)}

    assert counts(path, "--focus", r"^early \(") == having(lambda stack: ";early (" in stack)
    assert counts(path, "--focus", "^early ", "--focus", "^late ", "--ignore", "^spin ") == having(
        lambda stack: re.search(";(early|late) ", stack) and ";spin " not in stack)
    in_script = counts(path, "--focus", "^deflate$", "--frames", "script")
    assert in_script and all(re.search(r";squeeze \([^;]*$", stack) for stack in in_script)


def test_a_filter_is_said_and_stays_with_the_recording(phases, tmp_path):
    result = checked(TRANSECT, "report", phases / "all.transect", "--focus", "early", "-o",
                     tmp_path / "part.transect")
    facts = about(tmp_path / "part.transect")
    assert f"{facts['filtered_out']} samples left out by --focus 'early'." in result.stderr
    assert facts["taken"] == facts["reported"] + facts["filtered_out"]
    assert "in_child" not in report(tmp_path / "part.transect", "--table", "stacks")
    assert not counts(phases / "all.transect", "--focus", "no such function")


def test_the_table_of_functions(tmp_path):
    path = from_text(tmp_path, "main;a;b;a 6\nmain;a;b 3\nmain;函数 (x.py:1) 1\n")
    assert report(path, "--table", "functions") == (
        " SELF%  TOTAL%   SELF  TOTAL  KIND    FUNCTION\n"
        "  60.0    90.0      6      9  native  a\n"
        "  30.0    90.0      3      9  native  b\n"
        "  10.0    10.0      1      1  python  函数 (x.py)\n"
        "   0.0   100.0      0     10  native  main\n")
    assert report(path, "--sort", "total", "--top", 1).splitlines()[1:] == [
        "   0.0   100.0      0     10  native  main", "... and 3 more. --top 0 shows all."]


@pytest.mark.parametrize("data", [
    FOLDED.replace("\n", "\r\n"), FOLDED.replace("\n", "\r"), "\ufeff" + FOLDED, FOLDED.rstrip(),
    "\n\n" + FOLDED.replace("\n", " \n \t\n"), FOLDED.replace(" 30", "\t30.0"),
    "Sampling at 49 Hertz of all threads by user stack... Hit Ctrl-C to end.\n^C\n" + FOLDED,
    "# austin: 3.6.0\n^C" + FOLDED, FOLDED.encode("utf-16"), gzip.compress(FOLDED.encode()),
    gzip.compress(FOLDED.encode("utf-16")),
    FOLDED.replace("parse 30", "parse 10\napp;main;parse 20\napp;idle 0"),
], ids=lambda data: "")
def test_folded_files_as_people_save_them(tmp_path, data):
    assert counts(from_text(tmp_path, data)) == folded_counts(FOLDED)


def test_standard_input(phases):
    assert folded_counts(report("-", "-f", input=FOLDED)) == folded_counts(FOLDED)
    for name in ("all.transect", "all.pb.gz"):
        piped = checked("sh", "-c", f"cat {phases / name} | {TRANSECT} report -f -").stdout
        assert piped == (phases / "all.folded").read_text()


@pytest.mark.parametrize("options", [[], ["-a"], ["-d"], ["--no-lines"], ["--frames", "script"]])
def test_our_folded_stacks_come_back_the_same(hostile, tmp_path, options):
    text = report(hostile / "all.transect", "-f", *options)
    assert report(from_text(tmp_path, text), "-f") == text


def test_other_tools_frames_get_their_layers(tmp_path):
    rows = table(from_text(tmp_path, "<module> (app.py:3);f (a (1)/b.py:4) 1\n"
                           "<main> - app.rb:3;block (2 levels) in A#b (a.rb:1);Array#each 1\n"
                           "main;f(int (*)(int));{lambda()#1};sys_read_[k] 1\nmain;-;do_exit 1\n"))
    assert {(row["kind"], row["function"], row["file"]) for row in rows} == {
        ("python", "<module>", "app.py"), ("python", "f", "a (1)/b.py"),
        ("ruby", "<main>", "app.rb"), ("ruby", "block (2 levels) in A#b", "a.rb"),
        ("ruby", "Array#each", None), ("native", "main", None), ("native", "f(int (*)(int))", None),
        ("native", "{lambda()#1}", None), ("kernel", "sys_read", None), ("kernel", "do_exit", None)}


def test_other_tools_threads(tmp_path):
    path = from_text(tmp_path, 'py-spy> Sampling\nprocess 7:"a; b";thread (8): Main;f (a.py:1) 1\n'
                     "P9;T0:10;a.py:f:2 2\nnow - unknown:2;(unknown) [c function] - (unknown) 3\n")
    assert [(row["pid"], row["tid"], row["thread"]) for row in table(path, name="samples")] == [
        (7, 8, "Main"), (9, 10, ""), (0, 0, "")]
    assert {(row["kind"], row["function"], row["total"]) for row in table(path)} == {
        ("python", "f", 3), ("ruby", "now", 3), ("ruby", "(unknown) [c function]", 3)}


@pytest.mark.parametrize("options,is_function", [([], False), (["--roots", "frames"], True)])
def test_what_folded_stacks_start_with(tmp_path, options, is_function):
    rows = table(from_text(tmp_path, FOLDED), *options)
    assert ("app" in [row["function"] for row in rows]) == is_function


def test_another_profilers_losses_are_kept(tmp_path):
    path = from_text(tmp_path, FOLDED + "WARNING: 7 stack traces could not be displayed.\n")
    assert [row["count"] for row in table(path, name="losses")] == [7]


@pytest.mark.parametrize("data,message", [
    (FOLDED + "\r\napp;main\n", 'line 5 does not end in a count: "app;main"'),
    ("a;b -3\n", "line 1 does not end in a count"),
    ("a;b 1\na;b 1,234\n", "line 2 does not end in a count"),
    ("a;b 1\na;b 2.5.1\n", "line 2 does not end in a count"),
    ("a;b 1.000\na;c 12\n", "line 1 has a count whose point may separate thousands"),
    ("a;b 1e999\n", "line 1 takes the total above"),
    ("a;b 99999999999999999999999\n", "line 1 takes the total above"),
    ("a;b 1 2\na;c 3 4\n", "every line has two counts"),
    ("\x1b[31m\n", r'"\x1b[31m"'),
    ("\n\n", "it holds no stacks"),
    (gzip.compress(FOLDED.encode())[:-5], "the gzip data is truncated"),
], ids=lambda data: "")
def test_an_unreadable_line_is_reported_with_its_number(tmp_path, data, message):
    result = run(TRANSECT, "report", from_text(tmp_path, data))
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


@pytest.mark.slow
def test_the_pprof_files_of_gos_own_profiler(tmp_path, tmp_path_factory):
    env = environment(GOCACHE=str(tmp_path_factory.getbasetemp() / "go"), GOPROXY="off",
                      CGO_ENABLED="0", HOME=str(tmp_path))
    checked("go", "run", PROGRAMS / "self_profile.go", tmp_path / "cpu", tmp_path / "heap", env=env)
    for name, value, ours, unit in (("cpu", "samples", [], ""), ("heap", "inuse_space", [], "B"),
                                    ("heap", "alloc_objects", ["--value", "alloc_objects"], "")):
        top = checked(*PPROF, "-top", "-nodefraction=0", f"-unit={unit}",
                      f"-sample_index={value}", tmp_path / name, env=env).stdout
        theirs = {function: (int(own), int(under)) for own, under, function in re.findall(
            r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(main\.\w+)", top, re.MULTILINE)}
        assert len(theirs) > 1 and theirs == {
            row["function"]: (row["self"], row["total"]) for row in table(tmp_path / name, *ours)
            if row["function"].startswith("main.")}
    result = run(TRANSECT, "report", tmp_path / "heap", "--value", "cpu")
    assert result.returncode == 1 and "one of alloc_objects, alloc_space, " in result.stderr


@pytest.mark.parametrize("arguments,status,message", [
    ("", 2, "report takes one file or more, not 0"),
    ("in.folded --focus (", 2, "--focus takes a regular expression"),
    ("in.folded --from 2 --to 1", 2, "--to must be later than 2 seconds"),
    ("in.folded --from soon", 2, "--from takes a number"),
    ("in.folded --table chairs", 2, "The tables are functions, losses"),
    ("in.folded --table losses -o a.svg", 2, "no output can hold a table"),
    ("in.folded --sort name", 2, "--sort takes self or total"),
    ("in.folded --roots trees", 2, "--roots takes threads or frames"),
    ("in.folded --from 1", 1, "in.folded has no times to filter by"),
    ("in.folded -p 1", 1, "in.folded has no process or thread ids"),
    ("in.folded --focus x -o ./in.folded", 2, "./in.folded is also being read"),
    ("in.folded --value cpu", 1, "--value is for pprof files"),
    ("in.folded --roots frames --thread a", 1, "has no names of threads"),
    ("in.folded -o absent/a.svg", 1, "cannot write absent/a.svg"),
])
def test_errors(tmp_path, arguments, status, message):
    from_text(tmp_path, FOLDED)
    result = run(TRANSECT, "report", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


@pytest.mark.parametrize("command",
                         ["profile", "timeline", "trace", "alloc", "top", "dump", "report", "diff"])
def test_the_manual_names_every_option(command):
    text = checked(TRANSECT, command, "--help").stdout
    pages = {command, "outputs", "privileges", "continuous", "probes",
             "report" if command in ("report", "diff") else "profile"}
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    options = re.findall(r"^  (?:-., |    )(--[\w-]+)", text, re.MULTILINE)
    assert len(options) > 10
    assert [option for option in options if option not in manual] == []
