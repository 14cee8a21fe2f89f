"""The command as scripts and people meet it: layouts, views, statuses, sudo and errors."""
import os
import pwd
import re
import signal
import time
from pathlib import Path

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, WORKLOADS, Profile, await_cpu, checked, environment,
                     finish, for_samples, profile, run, running, sampling, started, text_records,
                     transect, wait_for)
from screens import on_terminal, sent_to_terminal

LOOP = "_PyEval_EvalFrameDefault"


@pytest.fixture(scope="module")
def server():
    with running(SYSTEM_PYTHON, WORKLOADS, "serve", cwd=WORKLOADS.parent) as process:
        yield process.pid


def sample(pid, *options):
    return for_samples(600, TRANSECT, "profile", "-F", 4999, "-p", pid, *options, seconds=0.3)


def folded(pid, *options):
    result = sample(pid, "-f", *options)
    return Profile(result.stdout, result.stderr)


@pytest.mark.parametrize("options,expected", [
    ([1], "at 49 Hertz of PID [{}] by user + kernel stack for 1 secs."),
    (["-c", 1000000, "-U", 0.1], "at every 1000000 events of PID [{}] by user stack for 0.1 secs."),
    (["-F", 99, "-K"], "at 99 Hertz of PID [{}] by kernel stack... Hit Ctrl-C to end."),
])
def test_header_comes_when_sampling_begins(server, options, expected):
    with started(TRANSECT, "profile", "-p", server, *options) as tool:
        assert tool.stdout.readline() == f"Sampling {expected.format(server)}\n"
        tool.send_signal(signal.SIGINT)
        assert tool.stdout.readline() == "\n"
        assert tool.wait() == 0


def is_kernel(frame):
    """A BPF program of another test's that was loaded only briefly has no name."""
    return frame.endswith("_[k]") or frame == "[unknown]"


def test_text_layout(server):
    records = text_records(sample(server, "-d", "-a").stdout)
    counts = [count for _, _, _, count in records]
    assert counts == sorted(counts)
    assert {(comm, pid, frames[-1]) for frames, comm, pid, _ in records} == {
        ("python3", server, "_start")}
    for frames, _, _, _ in records:
        kernel = [frame for frame in frames if is_kernel(frame)]
        assert frames[:len(kernel)] == kernel
        assert [index for index, frame in enumerate(frames) if frame == "--"] == \
            [len(kernel)] * bool(kernel)
    assert any("--" in frames for frames, _, _, _ in records)


def test_folded_layout(server):
    result = folded(server, "-d", "-a")
    lines = [tuple(stack.frames) for stack in result.stacks]
    assert len(lines) == len(set(lines)) and "Sampling" not in result.stderr
    assert result.under("_start", "burn", "-", "do_syscall_64_[k]")


def test_either_half_alone(server):
    assert not folded(server, "-U", "-a", "-d").count(
        lambda stack: "-" in stack.frames or "_[k]" in "".join(stack.frames))
    kernel = folded(server, "-K", "-a", "-d")
    kernel.assert_mostly(lambda stack: all(map(is_kernel, stack.frames)), 1)
    assert kernel.under("do_syscall_64_[k]")


def test_addresses(server):
    lines = {line for frames, _, _, _ in text_records(sample(server, "-A").stdout)
             for line in frames}
    for pattern in (r"0x[0-9a-f]+ +_start\+0x21 \[python3\.\d+\]",
                    r"0xffff[0-9a-f]{12} do_syscall_64\+0x[0-9a-f]+ \[kernel\]",
                    r"serve \(workloads.py:\d+\)"):
        assert any(re.fullmatch(pattern, line) for line in lines), pattern


def test_views(server):
    script = ["<module>", "serve", "serve_request", "burn"]

    def check(view, test):
        folded(server, "--frames", view).assert_mostly(
            test, 0.99, among=lambda stack: view == "native" or stack.has("burn"))

    check("script", lambda stack: stack.functions == script)
    check("native", lambda stack: not stack.script and stack.has("_start", "PyEval_EvalCode"))
    check("all", lambda stack: stack.has("_start", "PyEval_EvalCode", LOOP, "<module>",
                                         "_PyFunction_Vectorcall", *script[1:]))
    check("mixed", lambda stack: LOOP not in stack.frames and stack.frames[0] == "_start"
          and stack.functions[stack.functions.index("PyEval_EvalCode") + 1:][:4] == script)


def test_text_puts_script_frames_under_their_engine_frame(server):
    records = text_records(sample(server, "--frames", "all", "-U").stdout)
    frames = [frames for frames, _, _, _ in records if LOOP in frames][-1]
    below = [re.sub(r":\d+", "", line) for line in frames[frames.index(LOOP) + 1:]]
    assert below[:3] == [f"  [ workloads.py ({name}) ]"
                         for name in ("burn", "serve_request", "serve")]
    root = below.index("  [ workloads.py (<module>) ]")
    assert below[root + 1] == "PyEval_EvalCode"


def test_no_lines_depth_and_top(server):
    result = folded(server, "--frames", "script", "--no-lines", "--depth", 2)
    assert result.stacks[-1].frames == ["serve_request (workloads.py)", "burn (workloads.py)"]
    assert max(len(stack.frames) for stack in result.stacks) == 2
    top = sample(server, "-f", "--top", 2)
    counts = [int(line.split()[-1]) for line in top.stdout.splitlines()]
    assert len(counts) == 2 and counts[1] >= counts[0] > 10


def test_several_outputs_agree(tmp_path, server):
    result = sample(server, "-o", tmp_path / "a.txt", "-o", tmp_path / "a.folded", "--format",
                    "text")
    assert (tmp_path / "a.txt").read_text() == result.stdout
    total = Profile((tmp_path / "a.folded").read_text(), result.stderr).total
    assert sum(count for _, _, _, count in text_records(result.stdout)) == total > 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.folded", "a.txt"]


@pytest.mark.parametrize("script,status", [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)])
def test_the_commands_own_status(script, status):
    assert transect("--", "sh", "-c", script).returncode == status


def test_the_command_inherits_nothing_of_ours():
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; nice; cat"
    expected = checked("sh", "-c", script, input="input").stdout
    assert transect("-f", "-c", 10**12, "--", "sh", "-c", script, input="input").stdout == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_capture_and_leaves_the_process_alone(tmp_path, server, number):
    path = tmp_path / "a.folded"
    with sampling("-F", 997, "-p", server, "-o", path) as tool:
        await_cpu(server, 0.1)
        assert finish(tool, path, number).under("serve") > 20
        assert tool.returncode == 0
    assert "State:\tR" in Path(f"/proc/{server}/status").read_text()


def test_a_signal_sent_to_us_reaches_the_command(tmp_path):
    path = tmp_path / "a.folded"
    with sampling("-o", path, "--", SYSTEM_PYTHON, WORKLOADS, "serve") as tool:
        assert tool.stdout.readline() == "ready\n"
        assert finish(tool, path, signal.SIGTERM).total
        assert tool.returncode == 128 + signal.SIGTERM


def test_a_command_outlives_the_duration_and_a_killed_profiler(tmp_path):
    command = ["sh", "-c", "echo ready; read line; echo $line; exit 7"]
    path = tmp_path / "a.folded"
    for kill in (False, True):
        with sampling("-o", path, 600 if kill else 0.1, "--", *command) as tool:
            assert tool.stdout.readline() == "ready\n"
            if kill:
                tool.kill()
            else:
                assert any("Waiting for the command" in line for line in tool.stderr)
                assert path.exists()
            print("alive", file=tool.stdin, flush=True)
            assert tool.stdout.readline() == "alive\n"
            assert tool.wait() == (-signal.SIGKILL if kill else 7)


def test_capture_ends_when_the_target_does(tmp_path):
    path = tmp_path / "a.folded"
    for option in ("-p", "-L"):
        with running(SYSTEM_PYTHON, WORKLOADS, "serve") as process, \
                sampling("-F", 997, option, process.pid, "-o", path) as tool:
            await_cpu(process.pid, 0.05)
            process.kill()
            assert finish(tool, path).under("serve") and tool.returncode == 0


def test_descendants_left_running_are_mentioned(tmp_path):
    result = profile(tmp_path, "--", "sh", "-c", "sleep 1 >/dev/null 2>&1 &")
    assert "1 of its descendants is still running" in result.stderr


def test_under_sudo_the_command_and_files_are_the_users(open_folder):
    user = pwd.getpwnam("daemon")
    env = environment(SUDO_UID=str(user.pw_uid), SUDO_GID=str(user.pw_gid), SUDO_USER="daemon")
    path = open_folder / "a.folded"
    command = ["--", "sh", "-c", "id -u; id -G; echo $HOME $USER"]
    groups = checked("id", "-G", "daemon").stdout
    assert transect("-o", path, *command, env=env, cwd=open_folder).stdout == \
        f"{user.pw_uid}\n{groups}{user.pw_dir} daemon\n"
    assert (path.stat().st_uid, path.stat().st_gid) == (user.pw_uid, user.pw_gid)
    path.unlink()
    assert transect("--as-root", "-o", path, *command, env=env).stdout.startswith("0\n")
    assert path.stat().st_uid == user.pw_uid


def test_messages_are_wrapped_on_a_terminal_but_commands_are_not():
    missing = ["report", " ".join(["no such folder"] * 9)]
    piped, shown = run(TRANSECT, *missing).stderr, on_terminal(*missing, status=1)
    assert max(map(len, shown.splitlines())) <= 80 < max(map(len, piped.splitlines()))
    assert shown.split() == piped.split()

    mistyped = ["profile", "python3", *["argument"] * 12]
    command = re.search("  Try: .{80,}\n", run(TRANSECT, *mistyped).stderr)[0]
    assert command in on_terminal(*mistyped, status=2)


def test_progress_and_summary_on_a_terminal():
    command = ["profile", "-f", "--", SYSTEM_PYTHON, WORKLOADS, "deep", "1"]
    coloured, plain = (sent_to_terminal(*command, env=environment(TERM="xterm", NO_COLOR=value))
                       for value in ("", "1"))
    assert "\033[1m" in coloured and "\033" not in plain
    assert re.search(r"\r\[\d s, [\d,]+ samples?\]", plain)
    assert re.search(r"Hottest own lines.*\n +\d\d\.\d% .*workloads.py:\d+ in burn", plain)


@pytest.mark.parametrize("arguments,status,message", [
    ("-p 1 -L 1", 2, "-p and -L conflict"),
    ("-p 1 -- true", 2, "-p and a command conflict"),
    ("-U -K -- true", 2, "-U and -K conflict"),
    ("-F 9 -c 99999 -- true", 2, "-F and -c conflict"),
    ("-f --format text -- true", 2, "-f and --format conflict"),
    ("-K --frames script -- true", 2, "-K and --frames script conflict"),
    ("--ebpf -- true", 2, "no source is compiled at run time"),
    ("--bogus -- true", 2, "unknown or ambiguous option '--bogus'"),
    ("-F 0 -- true", 2, "--frequency takes a whole number from 1"),
    ("-F", 2, "--frequency needs a value"),
    ("-p 1,,2", 2, "--pid takes positive numbers"),
    ("--frames most -- true", 2, "--frames takes mixed, own, all"),
    ("--format pdf -- true", 2, "there is no format 'pdf'"),
    ("-o a.pdf -- true", 2, "names no format"),
    ("-C 9999 -- true", 2, "CPU 9999 is not online"),
    ("--children --cgroup /nonexistent", 2, "--children needs -p"),
    ("python3 app.py", 2, "A command goes after '--'"),
    ("0 -- true", 2, "the duration must be"),
    ("--", 2, "no command after '--'"),
    ("--off-cpu --wall -- true", 2, "--off-cpu and --wall conflict"),
    ("--off-cpu -F 9 -- true", 2, "--off-cpu and a rate conflict"),
    ("--wakers -- true", 2, "--wakers needs --off-cpu or --wall"),
    ("--off-cpu --min-wait 50 -- true", 2, "--min-wait takes a time with its unit"),
    ("--weight arg1 -- true", 2, "--weight needs -e"),
    ("-e faults -- true", 2, "there is no event 'faults'"),
    ("-e syscall:wirte -- true", 2, "there is no system call 'wirte'"),
    ("-e page-faults --weight arg0 -- true", 2, "has no arguments to weigh by"),
    ("-e syscall:read --weight arg6 -- true", 2, "--weight takes arg0 to arg5"),
    ("-e tracepoint:absent -- touch ran", 1, "there is no such tracepoint"),
    ("-e tracepoint:sched_wakeup --weight arg3 -- touch ran", 1, "has no arg3"),
    ("-e uprobe:absent:f -- touch ran", 1, "the target has no such file"),
    ("-e uprobe:c:absent -- touch ran", 1, "the file has no such function"),
    ("-e uprobe:c:strlen -- touch ran", 1, "only chooses among several functions"),
    ("-e usdt:absent:probe -- touch ran", 1, "there is no such probe"),
    ("--exe /etc/passwd", 1, "/etc/passwd is not a program"),
    ("-p 2147483647", 1, "no such process: 2147483647"),
    ("-L 2147483647", 1, "no such thread: 2147483647"),
    ("--cgroup /etc", 1, "not a version 2 cgroup"),
    ("--cgroupmap /nonexistent -- touch ran", 1, "cannot use /nonexistent"),
    ("-o /nonexistent/a.txt -- touch ran", 1, "cannot write /nonexistent/a.txt: No such file"),
    ("-o /proc/a.txt -- touch ran", 1, "cannot write /proc/a.txt"),
    ("-- no-such-command", 127, "no-such-command: command not found"),
    ("-- /etc/passwd", 126, "cannot run /etc/passwd: Permission denied"),
    ("-- /etc", 126, "cannot run /etc: Is a directory"),
])
def test_errors_come_before_anything_runs(tmp_path, arguments, status, message):
    result = transect(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.no_root
def test_a_missing_script_interpreter(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/nonexistent\n")
    script.chmod(0o755)
    old = [tmp_path / "old.transect", tmp_path / "old.folded"]
    for path in old:
        path.write_text("old")
    result = transect("-o", old[0], "-o", old[1], "--", script)
    assert result.returncode == 127 and "#! line" in result.stderr
    assert [path.read_text() for path in old] == ["old", "old"]


def test_no_privilege(open_folder):
    result = run(open_folder / "transect", "profile", "1", user="nobody", cwd=open_folder)
    assert result.returncode == 1
    assert "no privilege" in result.stderr and "sudo" in result.stderr


def test_a_full_disk_loses_nothing(tmp_path):
    (tmp_path / "full.folded").symlink_to("/dev/full")
    result = transect("-o", tmp_path / "full.folded", "--", SYSTEM_PYTHON, WORKLOADS, "deep", 1,
                      env=environment(TMPDIR=str(tmp_path)))
    assert result.returncode == 1 and "No space left on device" in result.stderr
    rescued = Path(re.search(r"Wrote (.*)", result.stderr)[1])
    assert Profile(rescued.read_text(), result.stderr).under("deep")


def children_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(child) for child in children
            if Path(f"/proc/{child}/comm").read_text() == f"{name}\n"]


@pytest.mark.parametrize("delay", [0, 0.6])
def test_a_signal_to_the_group_reaches_the_command_once(tmp_path, delay):
    """`delay` is how long transect's child that sees the group's signals goes without a CPU."""
    script = ("import signal, time; seen = []; signal.signal(15, lambda *_: seen.append(1)); "
              "print('ready', flush=True); time.sleep(1); print(len(seen))")
    with sampling("-o", tmp_path / "a.txt", "--", SYSTEM_PYTHON, "-c", script) as tool:
        assert tool.stdout.readline() == "ready\n"
        wait_for(lambda: children_named(tool.pid, "signal-witness"))
        (witness,) = children_named(tool.pid, "signal-witness")
        os.kill(witness, signal.SIGSTOP)
        os.killpg(tool.pid, signal.SIGTERM)
        time.sleep(delay)
        os.kill(witness, signal.SIGCONT)
        assert (tool.stdout.read(), tool.wait()) == ("1\n", 0)


PRINT_SIGNALS = """
import os, signal, sys
watched = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
if sys.argv[1:]:
    os.kill(0, signal.SIGTERM)
while True:
    print(signal.sigwaitinfo(watched).si_signo, flush=True)
"""


def test_two_signals_to_the_group_reach_the_command_once_each(tmp_path):
    with sampling("-o", tmp_path / "a.txt", "--", SYSTEM_PYTHON, "-c", PRINT_SIGNALS) as tool:
        assert tool.stdout.readline() == "ready\n"
        tool.send_signal(signal.SIGSTOP)
        for number in (signal.SIGINT, signal.SIGTERM):
            os.killpg(tool.pid, number)
            assert tool.stdout.readline() == f"{number:d}\n"
        tool.send_signal(signal.SIGCONT)
        wait_for((tmp_path / "a.txt").exists)
        time.sleep(0.2)
        os.killpg(tool.pid, signal.SIGKILL)
        assert tool.stdout.read() == ""


def test_a_signal_is_passed_on_after_the_command_signalled_its_group(tmp_path):
    with sampling("-o", tmp_path / "a.txt", "--", SYSTEM_PYTHON, "-c", PRINT_SIGNALS,
                  "itself") as tool:
        assert [tool.stdout.readline() for _ in range(2)] == ["ready\n", "15\n"]
        wait_for((tmp_path / "a.txt").exists)
        tool.send_signal(signal.SIGTERM)
        assert tool.stdout.readline() == "15\n"


def test_a_signal_ends_the_wait_for_a_reader_and_loses_nothing(tmp_path, server):
    os.mkfifo(tmp_path / "fifo.txt")
    with sampling("-F", 4999, "-o", tmp_path / "fifo.txt", "-p", server,
                  env=environment(TMPDIR=str(tmp_path))) as tool:
        await_cpu(server, 0.05)
        while tool.poll() is None:
            time.sleep(0.3)
            tool.send_signal(signal.SIGTERM)
        assert text_records(Path(re.search(r"Wrote (.*)", tool.stderr.read())[1]).read_text())


def test_stdout_that_the_command_made_non_blocking(tmp_path):
    script = (f"import os, runpy, sys; os.set_blocking(1, False); sys.argv[1:] = 'deep', '900'; "
              f"runpy.run_path('{WORKLOADS}')")
    path = tmp_path / "a.folded"
    with started(TRANSECT, "profile", "-f", "-o", path, "--", SYSTEM_PYTHON, "-c", script) as tool:
        while not path.exists():
            time.sleep(0.2)
        assert tool.stdout.read() == path.read_text() and path.stat().st_size > 1 << 16
        assert tool.wait() == 0


@pytest.mark.no_root
def test_a_file_on_the_path_that_cannot_be_run():
    assert transect("--", "passwd", env=environment(PATH="/etc")).returncode == 126
