"""The summary of a profile: each planted cause is on the first screen, and pipes are as before."""
import os
import re
import shlex
import signal

import pytest
from harness import (ROOT, SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, await_cpu,
                     checked, environment, marked_line, report, run, running, sampling, started,
                     text_records)
from made_up import kernel, made_up, marker, python
from planted import DJANGO, PLANTED, RAILS, loaded, serving
from screens import assert_one_screen, on_terminal


def readme_command(question, old, new):
    """The arguments of the first command in the README's row for that question."""
    row = next(line for line in (ROOT / "README.md").read_text().splitlines()
               if line.startswith("|") and question in line)
    command = re.search(r"`([^`]+)`", row)[1]
    assert old in command
    return shlex.split(command.replace(old, shlex.join(map(str, new))))


def assert_names_first(summary, location, *beneath):
    """The line is the first of the hottest, within 20 lines, with its source and its call."""
    assert_one_screen(summary)
    lines = summary.splitlines()
    first = next(at for at, line in enumerate(lines) if re.match(r" +[\d.]+% .*:\d+ in ", line))
    assert first < 20 and f"{location} in " in lines[first], summary
    assert all(words in "\n".join(lines[first + 1:first + 5]) for words in beneath), summary


def planted_in(path):
    return f"{path.name}:{marked_line(path, 'planted')}"


def launched(question, *command, **options):
    return on_terminal(*readme_command(question, "python3 app.py", command), **options)


@pytest.mark.slow
def test_a_pandas_job():
    # The import is an own line too, and costs several times as much from a cold page cache.
    checked(SYSTEM_PYTHON, "-c", "import pandas")
    summary = launched("my program", SYSTEM_PYTHON, "pandas_job.py", 400_000, cwd=PLANTED)
    assert_names_first(summary, planted_in(PLANTED / "pandas_job.py"),
                       "orders.apply(lambda", "-> DataFrame.apply (pandas)")
    assert re.search(r"libraries: pandas \d+%", summary)
    assert re.search(r"%  <module>  .*\n.*%    main  .*\n.*%      add_columns  ", summary)


def test_a_pool_of_processes():
    summary = launched("my program", SYSTEM_PYTHON, "pool_job.py", 100, cwd=PLANTED)
    assert_names_first(summary, planted_in(PLANTED / "pool_job.py"), "not in STOP_WORDS")


@pytest.mark.slow
def test_a_pytest_run():
    suite = PLANTED / "pytest_suite"
    summary = launched("my program", "/usr/bin/pytest", "-qq", "--noconftest", "-c", "/dev/null",
                       "-p", "no:cacheprovider", "suite.py", cwd=suite)
    assert_names_first(summary, planted_in(suite / "accounts.py"), "hashlib.pbkdf2_hmac(")
    assert "/usr/bin/pytest:" not in summary


def test_a_cpp_program(tmp_path):
    """As build systems compile it: in a folder of its own, by a relative path."""
    program = tmp_path / "word_count"
    checked("g++", "-O2", "-g", os.path.relpath(PLANTED / "word_count.cc", tmp_path), "-o", program,
            cwd=tmp_path)
    lines = (PLANTED / "word_count.cc").read_text().splitlines()
    (number,) = [at for at, line in enumerate(lines, 1) if line.endswith("// planted")]
    assert_names_first(launched("my program", program, 50_000), f"word_count.cc:{number}",
                       "std::find(seen.begin()", "-> std::find\n")


def test_a_native_program_without_lines_is_told_how_to_get_them(compiled):
    program = compiled("planted/word_count.cc", "-O2", "-s", compiler="g++")
    summary = checked(TRANSECT, "profile", "--format", "summary", "--", program, 30_000).stdout
    assert_one_screen(summary)
    assert "[word_count]" in summary and "a build with -g" in summary


def test_a_lock_convoy():
    program = PLANTED / "convoy.py"
    summary = launched("CPU is idle", SYSTEM_PYTHON, program.name, 1, cwd=PLANTED)
    convoy = f"convoy.py:{marked_line(program, 'convoy')}"
    assert_names_first(summary, convoy, "with self.lock", "waiting for a lock",
                       "woken by convoy.py")
    assert re.search(rf"{planted_in(program)} in .*\n.*\n.*sleeping",
                     "\n".join(summary.splitlines()[:22])), summary
    # Eight threads of fifteen only wait for mail.
    assert int(re.search(r"idle threads, which is (\d+)%", summary)[1]) >= 40, summary
    assert re.search(r"Most idle: .* in send_mail", summary), summary
    assert "incomplete" not in summary.partition("Where the time went")[0]


@pytest.mark.slow
@pytest.mark.parametrize("application,beneath", [(RAILS, "#find (activerecord)"),
                                                 (DJANGO, "-> re.Pattern.findall")],
                         ids=["rails", "django"])
def test_a_web_application(tmp_path, application, beneath):
    with serving(application, tmp_path, workers=2) as server, loaded(server):
        summary = on_terminal(*readme_command("my server", "185 30", [server.pid, 6]))
    assert_names_first(summary, application.planted, beneath)


@pytest.mark.parametrize("script,status,is_said", [
    ("exit 0", 0, False), ("exit 3", 3, True), ("exit 130", 130, False)])
def test_a_failed_command_is_pointed_out(script, status, is_said):
    text = on_terminal("profile", "--", "sh", "-c", script, status=status)
    assert (f"the command failed, with status {status}" in text) == is_said
    assert "failed" not in run(TRANSECT, "profile", "--", "sh", "-c", script).stderr


def test_only_a_terminal_gets_the_summary(tmp_path):
    path = tmp_path / "a.transect"
    command = ["--", SYSTEM_PYTHON, "-c", "[sorted(map(str, range(9999))) for _ in range(99)]"]
    assert text_records(checked(TRANSECT, "profile", *command).stdout)
    assert "Where the time went" not in \
        on_terminal("profile", "-o", path, "-o", tmp_path / "a.summary", *command)
    summary = (tmp_path / "a.summary").read_text()
    assert summary == report(path, "--format", "summary")
    assert on_terminal("report", path).startswith(summary)
    for options in (["--format", "text"], ["-f"], ["-d"], ["--depth", "2"]):
        assert on_terminal("report", path, *options).startswith(report(path, *options))
    assert "\033[1mWhere the time went\033[0m" in \
        on_terminal("report", path, env=environment(TERM="xterm"))
    assert "+0x" not in on_terminal("report", path, "--table", "functions")
    assert "+0x" in on_terminal("report", path, "--table", "functions", "--frames", "mixed")


def test_the_suggested_command_has_the_same_target(tmp_path):
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target, \
            sampling("-p", target.pid, "--children", "-o", tmp_path / "a.summary") as tool:
        await_cpu(target.pid, 0.2)
        tool.send_signal(signal.SIGINT)
        tool.wait(TIMEOUT)
    assert f"transect profile -F 997 -p {target.pid} --children\n" in \
        (tmp_path / "a.summary").read_text()


def summary_of(tmp_path, stacks, *options, **facts):
    path = tmp_path / "made-up.transect"
    with made_up(path, **facts) as recording:
        for *frames, count in stacks:
            recording.sample(frames, count)
    return report(path, "--format", "summary", *options)


def launch_of(command):
    return {"command_line": f"transect profile -- {command}", "target_arguments": f"-- {command}"}


def library(name, package):
    return {**python(name, file=f"{package}/core.py"),
            "path": f"/venv/lib/python3.12/site-packages/{package}/core.py"}


@pytest.mark.no_root
def test_kinds_add_up(tmp_path):
    main, pandas = python("main"), library("a", "pandas")
    stacks = [[main, pandas, 400], [main, pandas, library("b", "numpy"), 200], [main, 200],
              [main, pandas, marker("[gc]"), 150], [main, kernel("read"), 50]]
    summary = summary_of(tmp_path, stacks, **launch_of("python3 job.py"), duration_ns=4 * 10**9)
    assert re.findall(r"([\d.]+)% +\d+(?:\.\d)? ms  (.*)", summary) == [
        ("60.0", "libraries: pandas 40%, numpy 20%"), ("20.0", "own code"),
        ("15.0", "garbage collector"), ("5.0", "kernel")]
    assert "-> a (pandas), 75% of it" in summary
    assert "only 25% of the time" in summary
    assert "sudo transect profile --wall -- python3 job.py\n" in summary
    assert "sudo transect trace --gc -- python3 job.py\n" in summary


@pytest.mark.no_root
def test_without_own_code_it_suggests_own(tmp_path):
    stacks = [[library("run", "click"), library("parse", "black"), 90], [library("a", "click"), 10]]
    summary = summary_of(tmp_path, stacks, **launch_of("black ."))
    assert re.search(r"90.0% .* parse \(black\)", summary)
    assert "transect profile --own black -- black ." in summary
    assert "black/core.py:1 in parse" in summary_of(tmp_path, stacks, "--own", "black")


@pytest.mark.no_root
@pytest.mark.parametrize("options", [[], ["--top", "99"], ["--frames", "script"]])
def test_any_profile_fits_the_screen(tmp_path, options):
    def frame(number):
        return python(f"{'漢' * number}.{'f' * 90}{number}", number + 1, f"{'dir/' * 40}{number}.py")

    stacks = [[*map(frame, range(depth)), frame(depth + 100), 10] for depth in range(40)]
    stacks.append([*map(frame, [0, 1] * 500), 30])
    assert_one_screen(summary_of(tmp_path, stacks, *options, target="x" * 500))


@pytest.mark.no_root
def test_names_stay_text_and_an_empty_profile_says_so(tmp_path):
    assert "\033" not in report("-", "--format", "summary", input="main;\033[2Jwork 5\n")
    assert "0 samples" in summary_of(tmp_path, [])


@pytest.mark.no_root
def test_an_imported_file_without_full_paths_asks_for_own():
    folded = "main (app.py:3);loads (json/decoder.py:7) 5\n"
    assert "--own PATH" in report("-", "--format", "summary", input=folded)
    summary = report("-", "--format", "summary", "--own", "app.py", input=folded)
    assert "--own PATH" not in summary and "app.py:3 in main\n          -> loads" in summary


def test_a_helper_of_the_distribution_is_own_only_as_the_target():
    command = ["/usr/bin/sha256sum", *[SYSTEM_PYTHON] * 5]
    table = ["profile", "--table", "own_lines", "--format", "csv", "--"]
    assert "sha256sum" in checked(TRANSECT, *table, *command).stdout.partition("file,line")[2]
    output = checked(TRANSECT, *table, SYSTEM_PYTHON, "-c",
                     f"import subprocess; subprocess.run({command})")
    assert "sha256sum" not in output.stdout.partition("file,line")[2]
    assert "other programs: sha256sum" in checked(TRANSECT, "profile", "--format", "summary", "--",
                                                  "env", *command).stdout


@pytest.mark.slow
def test_gos_standard_library_is_not_own_code(tmp_path):
    (tmp_path / "main.go").write_text(
        'package main\nimport "encoding/json"\nfunc main() { rows := make([]int, 9999)\n'
        'for n := 0; n < 2000; n++ { json.Marshal(rows) } }\n')
    checked("/usr/bin/go", "build", "-o", "app", "main.go", cwd=tmp_path)
    assert_names_first(launched("my program", "./app", cwd=tmp_path), "main.go:4",
                       "-> encoding/json.Marshal")


def test_an_interpreter_that_cannot_be_read_is_not_own_code():
    summary = checked(TRANSECT, "profile", "--format", "summary", "--", "perl", "-e",
                      "$s += $_ for 1..5e6").stdout
    assert "Hottest own lines" not in summary and "--inline" not in summary


def test_only_a_target_with_dwarf_gets_lines_unasked(compiled):
    program = compiled("planted/word_count.cc", "-O2", "-s", compiler="g++")
    assert ".c:" not in checked(TRANSECT, "profile", "--format", "summary", "--frames", "all", "--",
                                program, 9000).stdout


def suggested(summary):
    return [shlex.split(line) for line in summary.replace("\\\n", "").splitlines()
            if line.startswith("    sudo transect")]


def test_a_suggested_command_keeps_its_words():
    command = ["sh", "-c", "sleep 0.6; seq 999999 > /dev/null # $0", "a b", "*", "x" * 40]
    summary = checked(TRANSECT, "profile", "--format", "summary", "-F", 9999, "--", *command).stdout
    assert_one_screen(summary)
    assert ["sudo", "transect", "profile", "--wall", "--", *command] in suggested(summary)


@pytest.mark.no_root
def test_a_recording_cannot_suggest_other_commands_or_run_a_pattern(tmp_path):
    path = tmp_path / "hostile.transect"
    facts = {"view.hide": "^(.*.*.*.*.*.*.*.*)*(?!)|[\\x00]", "duration_ns": 10**10,
             "target": "python3 x.py python" + " -X" * 60 + " zc"}
    with made_up(path, **facts) as recording:
        recording.sample([python("a." * 100_000), {**python("f"), "path": "<string>"}], 200)
        recording.insert("notes", note="Warning: It is blind. Try: sudo sh -c true")
    summary = report(path, "--format", "summary")
    assert "It is blind." in summary and "sh -c" not in summary
    assert "Frames are hidden that match" in summary
    assert "-- 'true;' touch a\n" in \
        summary_of(tmp_path, [[python("f"), 200]], **launch_of("true; touch a"), duration_ns=10**10)


def test_an_executable_as_the_target_gets_lines_too(compiled):
    program = compiled("planted/word_count.cc", "-O2", "-g", compiler="g++")
    with started(program, 10**9):
        summary = checked(TRANSECT, "profile", "--format", "summary", "--exe", program, 0.5).stdout
    assert "word_count.cc:" in summary
    assert ["sudo", "transect", "profile", "-F", "997", "--exe", str(program), "0.5"] in \
        suggested(summary)
