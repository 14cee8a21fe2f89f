"""The .transect file: what it holds, and what becomes of it when things go wrong."""
import os
import shutil
import signal
import sqlite3
import time

import pytest
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, WORKLOADS, about, await_cpu,
                     checked, environment, folded_counts, query, report, run, running, sampling,
                     table)

RELEASED = sorted((ROOT / "tests" / "recordings").glob("*.transect"))


def test_it_says_what_was_recorded(phases):
    facts = about(phases / "all.transect")
    assert facts["target"] == f"{SYSTEM_PYTHON} phases.py"
    assert facts["command_line"].startswith(f"{TRANSECT} profile --output=")
    assert (facts["host"], facts["kernel"]) == (os.uname().nodename, os.uname().release)
    assert facts["runtimes"].startswith("CPython 3.") and facts["rate_hz"] == 997
    assert facts["complete"] == 1 and facts["taken"] == facts["reported"]
    assert 0 < time.time() - facts["start_unix_ns"] / 1e9 < 3600
    (ids,) = query(phases / "all.transect", "PRAGMA application_id")
    assert ids["application_id"] == int.from_bytes(b"TRSC", "big")
    assert not list(phases.glob("*-journal")) and not list(phases.glob(".transect*"))


def test_samples_keep_their_time_and_thread(phases):
    spans = {row["function"]: row for row in query(phases / "all.transect", """
        WITH RECURSIVE under (stack, function) AS (
            SELECT stack, function FROM stacks WHERE file = 'phases.py'
            UNION SELECT stacks.stack, under.function
                FROM stacks JOIN under ON caller = under.stack)
        SELECT function, min(time_ns) AS first, max(time_ns) AS last, pid, tid
        FROM samples JOIN under USING (stack) GROUP BY function""")}
    early, late, squeeze = spans["early"], spans["late"], spans["squeeze"]
    # It uses 0.5 s of CPU time. A sleep of 0.2 s and another 0.5 s of work follow it.
    duration = about(phases / "all.transect")["duration_ns"]
    assert 0.4e9 <= early["last"] - early["first"] <= duration - 0.6e9
    assert late["first"] - early["last"] >= 0.15e9
    assert early["pid"] == early["tid"] == squeeze["pid"] != spans["in_child"]["pid"]
    assert squeeze["tid"] != early["tid"]


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
@pytest.mark.no_root
def test_recordings_of_every_version_open_whole(path, tmp_path):
    copy = shutil.copy(path, tmp_path)
    assert report(copy, "-f", "--frames", "all") == path.with_suffix(".folded").read_text()
    assert table(copy) == query(path, "SELECT * FROM functions")
    assert table(copy, name="samples") == query(path, "SELECT * FROM samples")
    assert "def spin(seconds):" in report(copy, "--format", "html")


@pytest.mark.parametrize("command,views", [
    ("trace", "calls lines gcs objects imports"), ("alloc", "allocations"),
    ("timeline", "intervals threads")])
@pytest.mark.no_root
def test_so_do_those_of_the_other_commands(command, views, tmp_path):
    for path in (ROOT / "tests/recordings/commands").glob(f"*-{command}.transect"):
        report(path, "-o", tmp_path / "again.transect")
        for view in views.split():
            rows = query(path, f"SELECT * FROM {view}")
            again = query(tmp_path / "again.transect", f"SELECT * FROM {view}")
            assert again == rows
    assert (tmp_path / "again.transect").exists()


def columns_of_views(path):
    views = {}
    for row in query(path, """
            SELECT v.name AS view, c.name FROM sqlite_master v, pragma_table_info(v.name) c
            WHERE v.type = 'view' ORDER BY v.name, c.cid"""):
        views.setdefault(row["view"], []).append(row["name"])
    return views


@pytest.mark.parametrize("path", sorted((ROOT / "tests/recordings").rglob("*.transect")),
                         ids=lambda path: path.stem)
@pytest.mark.no_root
def test_released_views_keep_exactly_their_columns(path, tmp_path):
    report(path, "-o", tmp_path / "again.transect")
    released, current = columns_of_views(path), columns_of_views(tmp_path / "again.transect")
    assert released and {view: current.get(view) for view in released} == released
    for view, columns in released.items():
        assert report(path, "--format", "csv", "--table", view).splitlines()[0] == ",".join(columns)
        assert all(list(row) == columns for row in table(path, name=view))


@pytest.mark.no_root
def test_focus_and_ignore_choose_among_slow_calls():
    path = ROOT / "tests/recordings/commands/version-1-trace.transect"
    rows = table(path, name="slices")
    pattern = f"^{rows[-1]['function']} "
    focused, others = (table(path, option, pattern, name="slices")
                       for option in ("--focus", "--ignore"))
    assert focused and others and len(focused) + len(others) == len(rows)
    assert rows[-1]["function"] not in [row["function"] for row in others]
    assert table(path, "--focus", "no_such_function", name="slices") == []


def test_this_version_has_a_fixture(phases):
    (row,) = query(phases / "all.transect", "PRAGMA user_version")
    assert f"version-{row['user_version']}" in [path.stem for path in RELEASED]


def test_after_sigkill_at_most_two_seconds_are_missing(tmp_path):
    path = tmp_path / "killed.transect"
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as process, \
            sampling("-F", 499, "-p", process.pid, "-o", path) as tool:
        start = time.monotonic()
        assert about(path)["complete"] == 0
        await_cpu(process.pid, 1.5)
        time.sleep(2)
        tool.send_signal(signal.SIGKILL)
        elapsed = time.monotonic() - start
        tool.wait()
    result = checked(TRANSECT, "report", path, "-f")
    assert "Capture was cut short" in result.stderr
    assert max(row["time_ns"] for row in table(path, name="samples")) / 1e9 > elapsed - 2
    (row,) = query(path, "SELECT sum(self) AS count FROM functions")
    assert row["count"] == sum(folded_counts(result.stdout).values()) > 300


@pytest.mark.parametrize("replace", [False, True])
def test_an_interrupted_commit_is_undone_and_cannot_harm_the_next_file(phases, tmp_path, replace):
    path = shutil.copy(phases / "all.transect", tmp_path)
    script = ("import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); "
              "database.execute('PRAGMA cache_size = 1'); database.execute('DELETE FROM _stacks'); "
              "database.execute('DELETE FROM _sources'); os._exit(0)")
    checked(SYSTEM_PYTHON, "-c", script, path)
    assert (tmp_path / "all.transect-journal").exists()
    if replace:
        report("-", "-o", path, input="main;a 3\n")
    assert report(path, "-f") == ("main;a 3\n" if replace else (phases / "all.folded").read_text())


@pytest.mark.parametrize("until_the_end", [False, True])
def test_a_reader_that_holds_the_file_costs_nothing(tmp_path, until_the_end):
    path = tmp_path / "a.transect"
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as process, \
            sampling("-p", process.pid, "-o", path, "-o", tmp_path / "a.folded", 1.5) as tool:
        reader = sqlite3.connect(path, isolation_level=None)
        reader.executescript("BEGIN; SELECT * FROM about")
        time.sleep(1.2)
        if not until_the_end:
            reader.close()
        assert tool.wait() == 0 and "warning" not in tool.stderr.read()
    assert report(path, "-f") == (tmp_path / "a.folded").read_text() != ""


def test_names_that_come_late_reach_the_file(tmp_path, compiled):
    path = tmp_path / "a.transect"
    checked(TRANSECT, "profile", "--inline", "-o", path, "-o", tmp_path / "a.folded", "--",
            compiled("inlined.c", "-O2", "-g"))
    assert report(path, "-f") == (tmp_path / "a.folded").read_text()
    assert table(path) == query(path, "SELECT * FROM functions")
    assert "add_many" in [row["function"] for row in table(path)]
    assert "void add_many" in report(path, "--format", "html")


def on_small_disk(tmp_path, script):
    """Runs a script in a folder of 160 KiB, in a mount namespace of its own."""
    (tmp_path / "small").mkdir()
    return run("unshare", "--mount", "sh", "-c",
               f"mount -t tmpfs -o size=160k tmpfs small && cd small && {script}", cwd=tmp_path,
               env=environment(TMPDIR=str(tmp_path)))


def test_a_full_disk_is_said_and_the_capture_saved(tmp_path):
    result = on_small_disk(tmp_path, f"""
        {TRANSECT} profile -o a.transect -- sh -c \\
            'until test -e a.transect; do sleep 0.3; done; sleep 0.3
             cat /dev/zero >filler; {SYSTEM_PYTHON} {PROGRAMS}/phases.py'
        echo $?; {TRANSECT} report a.transect --table about >/dev/null""")
    assert (result.returncode, result.stdout) == (0, "1\n")
    assert "cannot keep a.transect up to date: No space left on device" in result.stderr
    assert "cannot write a.transect: No space left on device\n  Free some space" in result.stderr
    (rescued,) = tmp_path.glob("transect-*.transect")
    assert f"Wrote {rescued}" in result.stderr and about(rescued)["reported"] > 500


def test_a_failed_render_leaves_the_old_file(phases, tmp_path):
    result = on_small_disk(tmp_path, f"""
        echo old >a.html; cat /dev/zero >filler
        {TRANSECT} report {phases}/all.transect -o a.html; echo $?
        {TRANSECT} report filler -o a.html; echo $?; cat a.html; ls -A""")
    assert result.stdout.split() == ["1", "1", "old", "a.html", "filler"]
    assert "cannot write a.html: No space left on device" in result.stderr


def refusal(path):
    result = run(TRANSECT, "report", path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"transect: {path}: ") and result.stderr.count("\n") == 2
    return result.stderr


@pytest.mark.parametrize("size", [7, 50, 4096, 30000, -4096, -1])
@pytest.mark.no_root
def test_a_truncated_file(phases, tmp_path, size):
    (tmp_path / "cut.transect").write_bytes((phases / "all.transect").read_bytes()[:size])
    assert "truncated or damaged" in refusal(tmp_path / "cut.transect")


@pytest.mark.parametrize("sql,message", [
    ("PRAGMA user_version = 99", "format version 99, and this transect reads up to"),
    ("PRAGMA application_id = 1", "this SQLite database is not a recording"),
    ("UPDATE _stacks SET caller = id WHERE id = 5", "its table of stacks makes no sense"),
    ("UPDATE _stacks SET frame = -1 WHERE id = 5", "its table of stacks makes no sense"),
    ("UPDATE _frames SET inlined_in = id + 1", "its inlined frames make no sense"),
    ("UPDATE _frames SET name = NULL WHERE id = 1", "its table of frames makes no sense"),
    ("UPDATE _samples SET thread = 999", "its table of samples makes no sense"),
    ("DELETE FROM _samples WHERE rowid = 1", "its samples do not add up"),
    ("DROP TABLE _runtimes; CREATE VIEW _runtimes AS WITH RECURSIVE every (name) AS "
     "(SELECT 1 UNION ALL SELECT name FROM every) SELECT name, 1 AS rowid FROM every", "damaged"),
])
@pytest.mark.no_root
def test_a_file_that_makes_no_sense(phases, tmp_path, sql, message):
    path = shutil.copy(phases / "all.transect", tmp_path)
    checked("sqlite3", path, sql)
    assert message in refusal(path)


@pytest.mark.no_root
def test_foreign_files(tmp_path):
    (tmp_path / "empty.transect").touch()
    assert "it is empty" in refusal(tmp_path / "empty.transect")
    assert "it is not a profile" in refusal("/bin/true")
    assert "No such file" in refusal(tmp_path / "absent.transect")
    assert "Is a directory" in refusal(tmp_path)


def test_it_opens_for_a_user_who_may_not_write_it(phases, open_folder):
    shutil.copy(phases / "all.transect", open_folder / "file:a?.transect")
    result = checked(open_folder / "transect", "report", "file:a?.transect", "-f", user="nobody",
                     cwd=open_folder)
    assert result.stdout == (phases / "all.folded").read_text()
