"""transect notices when it was aimed wrongly or cannot see, and says what to do."""
import contextlib
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from conftest import installed
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, await_cpu, checked, environment,
                     query, run, running, sampling, wait_for)
from planted import DJANGO, RAILS, loaded, serving
from screens import on_terminal
from test_timeline import terminal

WORKERS_ALERT = re.compile(
    r"Warning: The work is done by the target's (.*), which this leaves out: "
    r"([\d.]+) (m?s) of CPU time (meanwhile|so far), against .* Try: (.*)")


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def master(own, workers):
    return running(SYSTEM_PYTHON, PROGRAMS / "master.py", own, workers)


@contextlib.contextmanager
def busy_family():
    with master("idle", "busy") as process:
        await_cpu(children(process.pid)[0], 0.1)
        yield process.pid


def capture_while(pid, seconds, *arguments, command="profile"):
    """The closing lines of a capture that lasts for so much of a process's CPU time."""
    with sampling(*arguments, command=command) as tool:
        await_cpu(pid, seconds)
        tool.send_signal(signal.SIGINT)
        assert tool.wait(TIMEOUT) == 0
        return tool.stderr.read()


def alerts(path):
    return [row["note"] for row in query(path, "SELECT * FROM notes WHERE note LIKE 'Warning:%'")]


@pytest.mark.parametrize("command,options", [
    ("profile", []),
    *(pytest.param(*case, marks=pytest.mark.slow) for case in [
        ("profile", ["--wall"]), ("profile", ["--backend", "host"]), ("timeline", []),
        ("trace", ["--inject"]), ("alloc", ["--inject"])])])
def test_a_master_whose_workers_are_busy(tmp_path, command, options):
    path = tmp_path / "a.transect"
    with busy_family() as pid:
        arguments = [*options, "-p", pid, "-o", path]
        stderr = capture_while(children(pid)[0], 0.15, *arguments, command=command)
    count, amount, unit, _, suggested = WORKERS_ALERT.search(stderr).groups()
    assert count == "2 child processes" and "higher -F" not in stderr
    assert float(amount) / (1000 if unit == "ms" else 1) >= 0.15
    assert shlex.split(suggested) == [str(TRANSECT), command, "--children", *map(str, arguments)]
    assert [bool(WORKERS_ALERT.fullmatch(note)) for note in alerts(path)] == [True]


def test_the_command_that_dump_suggests_shows_the_workers():
    with busy_family() as pid:
        first = checked(TRANSECT, "dump", "-p", pid)
        second = checked(*shlex.split(WORKERS_ALERT.search(first.stderr)[5]))
    assert "work_in_worker" not in first.stdout and "work_in_worker" in second.stdout
    assert "child process" not in second.stderr


@pytest.mark.slow
def test_doctor_knows_a_master_from_a_worker():
    with busy_family() as pid:
        worker = children(pid)[0]
        _, of_master, of_worker = checked(TRANSECT, "doctor", "-p", f"{pid},{worker}").stdout.split(
            "\nProcess ")
    assert re.search(rf"no +It does its work itself: its 2 child processes used .*\n"
                     rf" +Try: \S+ profile --children -p {pid}\n", of_master)
    assert "yes  It does its work itself" in of_worker


@pytest.mark.slow
def test_top_says_so_while_it_runs(tmp_path):
    with busy_family() as pid, terminal(tmp_path, TRANSECT, "top", "-p", pid) as tmux:
        wait_for(lambda: f"top --children -p {pid}" in tmux("capture-pane", "-p"))
        tmux("send-keys", "q")
        wait_for(lambda: "2 child processes" in tmux("capture-pane", "-p"))
        assert tmux("capture-pane", "-p").count("The work is done by") == 1


@pytest.mark.slow
def test_top_says_so_only_while_it_is_true(tmp_path):
    with busy_family() as pid, \
            terminal(tmp_path, TRANSECT, "top", "--window", "1s", "-p", pid) as tmux:
        wait_for(lambda: "The work is done by" in tmux("capture-pane", "-p"))
        await_cpu(children(pid)[0], 0.5)
        for child in children(pid):
            os.kill(child, signal.SIGKILL)
        wait_for(lambda: "The work is done by" not in tmux("capture-pane", "-p"))
        assert "transect top" in tmux("capture-pane", "-p")


@pytest.mark.slow
@pytest.mark.parametrize("application", [RAILS, DJANGO], ids=["puma", "gunicorn"])
def test_the_master_of_a_real_server(tmp_path, application):
    with serving(application, tmp_path, workers=2) as server, loaded(server):
        screen = on_terminal("profile", "-F", 997, "-p", server.pid, 2)
    assert "The work is done by the target's 2 child processes" in screen
    assert screen.count(f"profile --children -F 997 -p {server.pid} 2") == 1


@pytest.mark.slow
def test_a_shell_whose_commands_are_short_lived(tmp_path):
    script = "echo ready; while :; do awk 'BEGIN { for (i = 0; i < 1e6; i++); }'; done"
    with running("sh", "-c", script) as shell:
        stderr = checked(TRANSECT, "profile", "-p", shell.pid, 1.5).stderr
    assert re.fullmatch(r"child processes \(1 at a time\)|short-lived child processes",
                        WORKERS_ALERT.search(stderr)[1])


@pytest.mark.slow
def test_each_period_has_the_alert_and_a_merge_has_it_once(tmp_path):
    with busy_family() as pid:
        checked(TRANSECT, "profile", "-p", pid, "--every", "1s", "-o", tmp_path / "%n.transect", 2)
    periods = sorted(tmp_path.glob("*.transect"))
    checked(TRANSECT, "report", *periods, "-o", tmp_path / "all.transect")
    assert len(periods) == 2 and "--children" in alerts(periods[0])[0]
    assert alerts(periods[0]) == alerts(periods[1]) == alerts(tmp_path / "all.transect")


def test_no_alert_for_a_target_that_does_the_work(tmp_path):
    with master("busy", "idle") as process:
        stderr = capture_while(process.pid, 0.15, "-p", process.pid, "-o", tmp_path / "a.txt")
    assert "Warning" not in stderr and "child" not in stderr


@pytest.mark.slow
def test_no_alert_if_the_workers_are_named_too(tmp_path):
    with busy_family() as pid:
        workers = children(pid)
        stderr = capture_while(workers[0], 0.15, "-p", ",".join(map(str, [pid, *workers])),
                               "-o", tmp_path / "a.txt")
    assert "Warning" not in stderr and "child" not in stderr


def test_a_target_that_only_waits():
    with master("idle", "idle") as process:
        stderr = checked(TRANSECT, "profile", "-p", process.pid, 0.3).stderr
    assert "too little CPU time to be profiled, and so did its 2 child processes" in stderr
    assert stderr.endswith(f"profile --wall --children -p {process.pid} 0.3\n")
    assert "higher -F" not in stderr


@pytest.mark.slow
def test_transect_is_no_child_of_the_shell_that_it_profiles():
    stderr = checked("sh", "-c", '"$0" profile -p $$ 0.3; :', TRANSECT).stderr
    assert "--wall -p" in stderr and "child" not in stderr


NODE_LOOP = ("function add(total) { for (let i = 0; i < 1e5; i++) total ^= i; return total; }"
             "console.log('ready'); for (;;) [1, 2].forEach(add);")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow, id=values[0][0])


@pytest.mark.parametrize("command,name,remedy", [
    (["perl", "-e", "$| = 1; print qq(ready\\n); $x++ while 1"], "Perl", "NYTProf"),
    slow(["node", "-e", NODE_LOOP], "Node", "--perf-basic-prof"),
    slow(["php", "-r", 'echo "ready\\n"; for (;;) $x = 1;'], "PHP", "phpspy"),
    slow(["lua5.4", "-e", "print('ready') io.flush() while true do end"], "Lua", "Lua profiler"),
])
def test_a_runtime_that_cannot_be_read(tmp_path, command, name, remedy):
    path = tmp_path / "a.transect"
    with running(*command) as process:
        stderr = capture_while(process.pid, 0.15, "-F", 997, "-p", process.pid, "-o", path)
        doctor = checked(TRANSECT, "doctor", "-p", process.pid).stdout
    (alert,) = alerts(path)
    assert name in alert and remedy in alert and alert in stderr
    assert float(re.search(r"([\d.]+)% of the samples", alert)[1]) > 80
    assert alert in checked(TRANSECT, "report", path).stderr
    assert re.search(rf"no +Functions that run in {name}: .*\n.*{remedy}", doctor)


@pytest.mark.slow
def test_the_jvm_without_its_flags(tmp_path):
    checked("javac", "-d", tmp_path, PROGRAMS / "Checkout.java")
    checked(TRANSECT, "profile", "-o", "a.transect", "--", "java", "Checkout", cwd=tmp_path)
    (alert,) = alerts(tmp_path / "a.transect")
    assert "the JVM wrote no perf map" in alert and "-XX:+PreserveFramePointer" in alert


@pytest.mark.slow
def test_no_alert_for_node_with_its_flags(tmp_path):
    with running("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "-e", NODE_LOOP,
                 cwd=tmp_path) as process:
        stderr = capture_while(process.pid, 0.2, "-F", 997, "-p", process.pid, "-o",
                               tmp_path / "a.txt")
        doctor = checked(TRANSECT, "doctor", "-p", process.pid).stdout
    Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert "[jit]" not in stderr and "yes  Functions that run in Node" in doctor


@pytest.mark.matrix
def test_an_unsupported_version_is_in_the_recording(tmp_path):
    checked(TRANSECT, "profile", "-o", tmp_path / "a.transect", "--", installed("3.8"), "-c",
            "for _ in range(3 * 10**6): pass")
    (alert,) = alerts(tmp_path / "a.transect")
    share = re.search(r"for ([\d.]+)% of the samples: CPython 3\.8\.\d+ is not .* Supported", alert)
    assert float(share[1]) > 80


@pytest.mark.matrix
@pytest.mark.parametrize("version,value,is_hidden", [
    ("3.3", "1", True), ("4.0", "1", True), ("3.4", "0", False), ("3.2", "1", False)])
def test_ruby_with_many_threads_on_few(tmp_path, version, value, is_hidden):
    """A long title, as Puma sets, overwrites the environment that /proc shows."""
    script = "$0 = 'x' * 300; Thread.new { sleep }; puts 'ready'; $stdout.flush; sleep"
    with running(installed(version, "ruby"), "-e", script,
                 env=environment(RUBY_MN_THREADS=value)) as process:
        dump, wall, cpu = (checked(TRANSECT, *arguments, "-p", process.pid).stderr for arguments in
                           (["dump"], ["profile", "--wall", 0.1], ["profile", 0.1]))
        doctor = checked(TRANSECT, "doctor", "-p", process.pid).stdout
    assert ["M:N threads" in text for text in (dump, wall, doctor)] == [is_hidden] * 3
    assert "M:N" not in cpu


@pytest.mark.matrix
def test_the_setting_is_read_again_after_an_exec(tmp_path):
    ruby = installed("3.3", "ruby")
    script = "sleep 1.5; exec({'RUBY_MN_THREADS' => '1'}, ARGV[0], '-e', 'sleep 1.5')"
    assert "M:N threads" in checked(TRANSECT, "profile", "--wall", "-o", tmp_path / "a.transect",
                                    "--", ruby, "-e", script, ruby).stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a virtual environment, and scripts that print which one they run in."""
    folder = tmp_path_factory.mktemp("project")
    checked(SYSTEM_PYTHON, "-m", "venv", "--without-pip", folder / "venv")
    (folder / "links").mkdir()
    (folder / "links/python3").symlink_to(SYSTEM_PYTHON)
    code, line = "import sys; print(sys.prefix)\n", "#!/usr/bin/env python3\n"
    for name, text, mode in [("app.py", code, 0o644), ("marked", line + code, 0o644),
                             ("program", line + code, 0o755), ("unmarked.py", "x=1\n", 0o755),
                             ("venv/bin/tool", line + code, 0o755), ("app.rb", "", 0o644)]:
        (folder / name).write_text(text)
        (folder / name).chmod(mode)
    return folder


def through_sudo(project, first_on_path, *command):
    """From root to root, which changes nothing but the environment."""
    return run("sudo", TRANSECT, "profile", "-o", "a.folded", "--", *command, cwd=project,
               env=environment(PATH=f"{project / first_on_path}:/usr/bin:/bin"))


@pytest.mark.parametrize("command", [["python3", "app.py"], slow(["./program"])])
def test_sudo_drops_the_virtual_environment(project, command):
    result = through_sudo(project, "venv/bin", *command)
    assert (result.returncode, result.stdout) == (0, "/usr\n")
    assert f"is /usr/bin/python3 here, but your shell would run {project}/venv/bin/python3." \
        in result.stderr
    again = checked("sh", "-c", re.search(r"Try: (.*)", result.stderr)[1], cwd=project,
                    env=environment(PATH=f"{project}/venv/bin:/usr/bin:/bin"))
    assert again.stdout == f"{project}/venv\n" and "sudo reset" not in again.stderr


def test_sudo_drops_the_folder_of_the_command(project):
    result = through_sudo(project, "venv/bin", "tool", "two words")
    assert result.returncode == 127 and "tool: command not found" in result.stderr
    assert result.stderr.endswith(f" -- {project}/venv/bin/tool 'two words'\n")


@pytest.mark.slow
def test_no_warning_if_sudo_runs_the_same_file(project):
    result = through_sudo(project, "links", "python3", "app.py")
    assert result.returncode == 0 and "sudo reset" not in result.stderr


@pytest.mark.parametrize("typed,status,meant", [
    ("app.py", 127, "python3 app.py"), ("./app.py", 126, "python3 ./app.py"),
    ("app.rb", 127, "ruby app.rb"), ("marked", 127, "python3 marked"),
    ("program", 127, "./program"), ("unmarked.py", 127, "python3 unmarked.py"),
    ("./unmarked.py", 0, "python3 ./unmarked.py"), ("python3 app.py", 127, "python3 app.py")])
def test_a_script_that_is_there(project, typed, status, meant):
    result = run(TRANSECT, "profile", "--", typed, cwd=project)
    assert result.returncode == status
    assert f"  Try: {TRANSECT} profile -- {meant}\n" in result.stderr


@pytest.mark.no_root
@pytest.mark.parametrize("arguments,remedy", [
    ("profile --duration 1 -- true", "with no option before it"),
    ("profile -d30 -- true", "with no option before it"),
    ("dump -d 30 -p 2147483647", "with no option before it"),
    ("profile 2m -- true", "without a unit: 120"),
    ("profile --rate=99 -- true", "Use -F HZ"),
    ("trace --rate 99 -- true", "See 'transect trace --help'"),
    ("alloc --subprocesses -- true", "Use --children"),
    ("profile --native -- true", "always captured"),
    ("profile --idle -- true", "Use --wall"),
    ("profile --calls -- true", "an option of transect trace"),
    ("profile --chidlren -- true", "Did you mean --children?"),
    ("profile --off_cpu -- true", "Did you mean --off-cpu?"),
    ("report --no a.transect", "Did you mean --no-lines or --no-source?"),
    ("profile -f speedscope -- true", "Use --format speedscope"),
    ("profile --format flamegraph -- true", "-o app.html"),
    ("trace --gc sh -e x", "trace --gc -- sh -e x"),
    ("record -p 1", "Did you mean 'transect profile'?"),
    ("run", "Did you mean 'transect profile'?"),
    ("stat", "Did you mean 'transect timeline'?"),
    ("snapshot", "Did you mean 'transect dump'?"),
    ("reprot", "Did you mean 'transect report'?"),
    ("help dump", "Did you mean 'transect dump --help'?"),
    ("sh job.sh", "profile -- sh job.sh"),
    ("-p 185 30", "profile -p 185 30"),
    ("unlike-any", "See 'transect --help'"),
])
def test_other_spellings_point_to_ours(tmp_path, arguments, remedy):
    result = run(TRANSECT, *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert remedy in result.stderr


def test_d_before_the_duration_still_works():
    result = checked(TRANSECT, "profile", "-d", 30, "--", "true")
    assert "for 30 secs" in result.stdout and "-d is short for --delimited" in result.stderr


def test_dump_accepts_the_options_that_its_help_leaves_out():
    useless = ["--include-idle", "--hash-storage-size=99", "--stack-storage-size=99",
               "--buffer-size=4096", "--cpu=-1"]
    text = checked(TRANSECT, "dump", "--help").stdout
    assert "--kernel-stacks-only" in text
    assert not [option for option in useless if option.split("=")[0] in text]
    with master("idle", "idle") as process:
        assert "live" in checked(TRANSECT, "dump", *useless, "-p", process.pid).stdout
