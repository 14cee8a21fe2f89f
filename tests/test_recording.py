"""The .transect file: what it holds, and what becomes of it when things go wrong."""
import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest
from harness import (PROGRAMS, ROOT, SYSTEM_PYTHON, TRANSECT, WORKLOADS, about, await_cpu,
                     checked, environment, folded_counts, query, report, run, running, sampling,
                     table)
from made_up import lua, made_up, native

RELEASED = sorted((ROOT / "tests" / "recordings").glob("*.transect"))
VERSION_1, VERSION_2 = (ROOT / f"tests/recordings/version-{number}.transect" for number in (1, 2))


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


@pytest.mark.no_root
def test_details_are_kept_when_a_recording_is_rewritten(tmp_path):
    again = tmp_path / "again.transect"
    report(VERSION_2, "-o", again)
    for name in ("_languages", "_mappings", "_processes", "_tags", "_tasks", "_thread_details",
                 "_sample_details", "_losses"):
        assert query(again, f"SELECT * FROM {name}") == query(VERSION_2, f"SELECT * FROM {name}")
        assert query(again, f"SELECT * FROM {name}")
    assert [(row["pid"], row["service"]) for row in table(again, name="processes")] == [
        (26278, "shop"), (26282, None)]
    assert [row["script_name"] for row in table(again, name="thread_names")] == [
        "MainThread", None, "squeezer"]
    assert [row["start_address"] for row in table(again, name="mappings")] == [0x3000]


def version_1_with_losses(folder, reasons):
    path = shutil.copy(VERSION_1, folder)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO _losses VALUES (?, NULL, 2, 1)",
                             [(reason,) for reason in reasons])
    return path


@pytest.mark.no_root
def test_every_loss_of_version_1_gets_its_code(tmp_path):
    lines = (ROOT / "tests/recordings/version-2-loss-codes.tsv").read_text().splitlines()
    pairs = [line.split("\t") for line in lines] + [["from a fork", "from a fork"]]
    # One code has had two reasons, which no file has together.
    for reasons in (dict(pairs), dict(reversed(pairs))):
        report(version_1_with_losses(tmp_path, reasons.values()), "-o", tmp_path / "new.transect")
        assert {row["code"]: row["reason"] for row in query(
            tmp_path / "new.transect", "SELECT code, reason FROM _losses")} == reasons


@pytest.mark.no_root
def test_the_versions_merge_and_compare(tmp_path):
    old = version_1_with_losses(tmp_path, ["deeper than the limit"])
    new = shutil.copy(VERSION_2, tmp_path)
    checked("sqlite3", new, "UPDATE _losses SET reason = 'reworded'")
    assert table(old, new, name="losses") == [{"reason": "deeper than the limit", "count": 4}]
    assert folded_counts(report(old, new, "-f")) == {
        stack: 2 * count for stack, count in folded_counts(report(old, "-f")).items()}
    assert table(old, new, name="processes") == table(new, name="processes")
    rows = json.loads(checked(TRANSECT, "diff", old, new, "--format", "json").stdout)
    assert rows and not any(row["total_change_pct"] for row in rows)


@pytest.mark.no_root
def test_a_language_that_this_build_lacks(tmp_path):
    path, again = tmp_path / "lua.transect", tmp_path / "again.transect"
    with made_up(path) as recording:
        recording.language()
        recording.sample([native("main"), lua("serve")], 5)
    report(path, VERSION_1, "-o", again)
    assert ("lua", "serve") in [(row["kind"], row["function"]) for row in table(again)]
    assert report(path, "-f", "--frames", "script") == "app;serve (app.lua:1) 5\n"
    assert '"cat":"lua"' in report(again, "--format", "trace")
    picture = report(again, "--format", "svg")
    assert picture.count('fill="#12ab56"') == 2 and ">Lua &lt;5&gt;</text>" in picture


@pytest.mark.parametrize("sql,name", [
    ("UPDATE _languages SET color = '#12345\"'", "languages"),
    ("UPDATE _languages SET color = '#123456' || char(10)", "languages"),
    ("UPDATE _languages SET color = 'red'", "languages"),
    ("UPDATE _languages SET name = 'a\"b'", "languages"),
    ("UPDATE _languages SET name = 'gc'", "languages"),
    ("UPDATE _languages SET title = NULL", "languages"),
    ("UPDATE _languages SET lock_name = hex(zeroblob(99))", "languages"),
    ("UPDATE _frames SET kind = 'lua'", "frames"),
    ("UPDATE _frames SET mapping = 2", "frames"),
    ("UPDATE _mappings SET id = 2", "mappings"),
    ("UPDATE _processes SET pid = 1, start_ns = 1", "processes"),
    ("UPDATE _tasks SET id = 0", "tasks"),
    ("UPDATE _tags SET tag_set = 3 WHERE tag_set = 2", "tags"),
    ("UPDATE _tags SET value = NULL", "tags"),
    ("INSERT INTO _tags VALUES (3, 'route', '/')", "tags"),
    ("INSERT INTO _tags SELECT 2, id, id FROM _frames", "tags"),
    ("UPDATE _thread_details SET process = 3", "thread_details"),
    ("UPDATE _thread_details SET thread = thread + 3", "thread_details"),
    ("UPDATE _sample_details SET sample = -1 WHERE sample = 0", "sample_details"),
    ("UPDATE _sample_details SET tag_set = 3", "sample_details"),
    ("UPDATE _sample_details SET task = 2", "sample_details"),
    ("UPDATE _losses SET code = NULL", "losses"),
])
@pytest.mark.no_root
def test_details_that_make_no_sense(tmp_path, sql, name):
    path = shutil.copy(VERSION_2, tmp_path)
    checked("sqlite3", path, sql)
    assert f"its table of {name} makes no sense" in refusal(path)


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


def test_what_comes_while_another_program_holds_the_write_lock_is_written_later(tmp_path):
    path = tmp_path / "a.transect"
    script = ("import time\n"
              "def while_locked():\n"
              "    while time.process_time() < 0.5: pass\n"
              "print('ready', flush=True); input(); while_locked()\n"
              "print('done', flush=True); input()")
    with running(SYSTEM_PYTHON, "-c", script, stdin=subprocess.PIPE) as process, \
            sampling("-p", process.pid, "-o", path) as tool:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
            # transect tries to commit every second.
            time.sleep(2)
        print(file=process.stdin, flush=True)
        assert tool.wait() == 0
    assert table(path) == query(path, "SELECT * FROM functions")
    assert "while_locked" in [row["function"] for row in table(path)]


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
