"""With few privileges or none: the backend without BPF, capabilities alone, and doctor."""
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (NOT_CAUGHT, PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, Profile,
                     await_cpu, checked, for_samples, marked_line, profile, run, running, sampling,
                     sampling_error, started, status, wait_for)
from test_python import assert_possible_stacks
from tracing import Trace

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
CAPABILITIES = "+bpf,+perfmon,+sys_ptrace"
CAPABLE = [*NOBODY, f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}"]
HOST = ["--backend", "host"]


@pytest.fixture
def home(open_folder):
    """Holds transect and the scripts, and anyone may write to it."""
    open_folder.chmod(0o777)
    for path in [*PROGRAMS.glob("*.py"), *PROGRAMS.glob("*.rb")]:
        shutil.copy(path, open_folder)
    return open_folder


@pytest.fixture(params=["timers", "polling"])
def tool(request, home, compiled):
    """transect as nobody, with perf events or without."""
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if request.param == "timers" and paranoid > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2")
    wrapper = [compiled("without_perf.c")] if request.param == "polling" else []
    return [*wrapper, *NOBODY, home / "transect"]


def folded(tool, *arguments, **options):
    home = tool[-1].parent
    result = checked(*tool, "profile", "-o", home / "a.folded", *arguments, cwd=home, **options)
    return Profile((home / "a.folded").read_text(), result.stderr, result.stdout)


@pytest.mark.timing
def test_falls_back_and_says_so_once(tool):
    result = folded(tool, "--", SYSTEM_PYTHON, "split.py")
    spent = json.loads(result.stdout)
    assert result.stderr.count("Without BPF (no privilege") == 1
    assert "by user stack" in result.stderr
    total = result.under("burn")
    for marker, seconds in spent.items():
        line = f"(split.py:{marked_line(PROGRAMS / 'split.py', marker)})"
        share = seconds / sum(spent.values())
        found = result.count(lambda stack: any(frame.endswith(line) for frame in stack.frames))
        assert abs(found / total - share) < sampling_error(share, total / 2)
    assert result.count(lambda _: True) >= 0.97 * 997 * sum(spent.values())


def test_stacks_are_consistent(tool):
    assert_possible_stacks(folded(tool, "-F", 2999, "--", SYSTEM_PYTHON, "short_calls.py"), 2000)


def test_the_target_notices_nothing(tool, home, compiled):
    program = shutil.copy(compiled("undisturbed.c", "-O0", "-pthread"), home)
    result = folded(tool, "--", program)
    assert result.stdout == "0 interrupted, 501 signals\n"
    assert result.under("deaf") > max(200, 350 - result.counted(NOT_CAUGHT))
    if tool[0] == "setpriv":
        assert abs(result.under("brief") - 210) < 5 * 210 ** 0.5


@pytest.fixture
def sensitive(home, compiled):
    return shutil.copy(compiled("sensitive.c", "-O0"), home)


def test_time_with_signals_blocked_is_not_misnamed(tool, sensitive):
    result = folded(tool, "--", sensitive, "masked")
    assert result.stdout == "0\n"
    assert result.under("masked_work", "burn") > max(125, 250 - result.counted(NOT_CAUGHT))
    assert result.under("[kernel]") + result.under("sigprocmask") < 60


def test_long_reads_stay_whole(tool, sensitive):
    assert folded(tool, "--", sensitive, "reads").stdout == "0\n"


def test_a_write_that_is_cut_short_is_counted(tool, sensitive):
    # On a crowded CPU, the writer stops several times before it runs again.
    with running("taskset", "-c", "0", "sh", "-c", "echo ready; while :; do :; done"):
        result = folded(tool, "--", "taskset", "-c", "0", "nice", sensitive, "write")
    assert result.stdout == "1\n" and "1 writes of the target's" in result.stderr


def test_blocked_output_does_not_block_the_target(tmp_path):
    code = """import sys, time
for n in range(2000): exec(f"def f{n}(): bytes(1 << 16)\\nf{n}()")
for _ in range(250): time.sleep(0.01); bytes(1 << 16)
print("ended", file=sys.stderr)"""
    with sampling(*HOST, "--sample-bytes", "4K", "--every", "1s", "-o", tmp_path / "%n.txt",
                  "--format", "json", "--", SYSTEM_PYTHON, "-c", code, command="alloc") as tool:
        wait_for(lambda: any(status(pid, "State") == "Z" for pid in Path(
            f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()))
        assert "allocations or frees lost" in tool.communicate(timeout=TIMEOUT)[1]


def test_suspending_a_command_that_handles_it(tmp_path):
    code = """import os, signal, sys
def suspend(*_):
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
signal.signal(signal.SIGTSTP, suspend)
print(flush=True)
sys.stdin.read()"""
    with subprocess.Popen([TRANSECT, "profile", *HOST, "-o", tmp_path / "a.txt", "--",
                           SYSTEM_PYTHON, "-c", code], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, process_group=0) as tool:
        tool.stdout.readline()
        os.killpg(tool.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(tool.pid, os.WUNTRACED)[1])
        os.killpg(tool.pid, signal.SIGCONT)
        try:
            tool.communicate(timeout=20)
        finally:
            if tool.returncode is None:
                os.killpg(tool.pid, signal.SIGKILL)
        assert tool.returncode == 0


def test_each_python(tmp_path, python):
    result = profile(tmp_path, *HOST, "--", python.path, WORKLOADS, "alternations", 20)
    result.assert_mostly(lambda stack: stack.whole and stack.script.count("alternate") == 20, 0.98,
                         among=lambda stack: stack.has("burn"), at_least=50)


def test_each_ruby(tmp_path, ruby):
    result = profile(tmp_path, *HOST, "--", *ruby.command, PROGRAMS / "workloads.rb", "deep", 9)
    result.assert_mostly(lambda stack: stack.whole and stack.script.count("Object#recurse") == 9,
                         0.98, among=lambda stack: stack.has("Object#burn"), at_least=50)


def test_children_and_the_exit_status(tool):
    command = f"{SYSTEM_PYTHON} workloads.py deep 3; exit 7"
    result = run(*tool, "profile", "-f", "--", "sh", "-c", command, cwd=tool[-1].parent)
    assert result.returncode == 7 and \
        Profile(result.stdout, result.stderr).under("recurse") > 50


def test_a_set_id_child_keeps_its_rights(home):
    checked("install", "-m", "4755", "/usr/bin/id", home / "id")
    result = folded([*NOBODY, home / "transect"], "--", "sh", "-c", "./id -u; true")
    assert result.stdout == "0\n" and "1 processes not followed" in result.stderr


def test_set_id_by_way_of_a_script_or_a_descriptor(home, sensitive):
    checked("install", "-m", "4755", "/usr/bin/id", "/bin/echo", home)
    checked("install", "-m", "4711", "/usr/bin/id", home / "closed")
    (home / "script").write_text(f"#!{home}/echo\n")
    (home / "script").chmod(0o755)
    result = folded([*NOBODY, home / "transect"], "--", "sh", "-c",
                    f"./script a; {sensitive} fexecve id -u; ./closed -u; true")
    assert result.stdout == "./script a\n0\n65534\n"
    assert result.stderr.count("lacks any set-id rights") == 1


def test_a_running_process_and_job_control(tool, home):
    with running(*NOBODY, SYSTEM_PYTHON, "workloads.py", "serve", cwd=home) as target:
        with started(*tool, "profile", "-F", 499, "-p", target.pid, "-f",
                     stderr=subprocess.PIPE) as sampler:
            wait_for(lambda: status(target.pid, "TracerPid") != "0")
            target.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
            time.sleep(0.1)
            assert status(target.pid, "State") in "tT"
            target.send_signal(signal.SIGCONT)
            await_cpu(target.pid, 0.3)
            sampler.send_signal(signal.SIGINT)
            assert Profile(*sampler.communicate(timeout=TIMEOUT)).under("serve_request") > 30
        assert status(target.pid, "TracerPid") == "0" and status(target.pid, "State") in "RS"


@pytest.mark.timing
def test_dump(home):
    with running(*NOBODY, SYSTEM_PYTHON, "workloads.py", "two_threads", cwd=home) as target:
        dumps = [checked(*who, home / "transect", "dump", "-p", target.pid, "--frames", "script")
                 for who in (NOBODY, [])]
    for result in dumps:
        assert "other_thread (" in result.stdout and "two_threads (" in result.stdout
    assert ["Without BPF" in result.stderr for result in dumps] == [True, False]


def test_a_deleted_interpreter(home):
    engine = shutil.copy(SYSTEM_PYTHON, home / "engine")
    with running(*NOBODY, engine, "workloads.py", "serve", cwd=home) as target:
        os.unlink(engine)
        result = for_samples(150, *NOBODY, home / "transect", "profile", "-f", "-F", 499, "-p",
                             target.pid, seconds=1.5, cwd=home)
    assert Profile(result.stdout, result.stderr).under("serve_request") > 30


@pytest.mark.parametrize("command,name", [
    ([SYSTEM_PYTHON, "allocations.py"], "leak"), (["ruby", "allocations.rb"], "Object#leak")])
def test_alloc(home, command, name):
    checked(*NOBODY, home / "transect", "alloc", "--live", "--sample-bytes", "64K", "-o",
            "a.transect", "--", *command, "leaks", cwd=home, stdin=subprocess.DEVNULL)
    result = Trace(home / "a.transect", "")
    assert result.rows("allocations")[0]["name"] == name
    assert 700 < result.blocks(name, "live", 16384)[0] < 1300
    assert not result.rows("stacks", "function = 'signal_tracer' AND stack IN "
                                     "(SELECT stack FROM allocation_stacks)")


def test_alloc_follows_every_exec(tmp_path):
    script = f'for _ in $(seq 15); do env {SYSTEM_PYTHON} -S -c "bytes(1 << 26)"; done'
    checked(TRANSECT, "alloc", *HOST, "-o", tmp_path / "a.transect", "--", "sh", "-c", script)
    (row,) = Trace(tmp_path / "a.transect", "").rows("allocations", "bucket = 1 << 26")
    assert row["count"] == 15


@pytest.mark.parametrize("arguments,words", [
    (["profile", "1"], "the whole machine needs BPF"),
    (["profile", "--off-cpu", "--", "true"], "waiting time needs BPF"),
    (["timeline", "--", "true"], "needs BPF"), (["alloc", "--exact", "--", "true"], "needs BPF"),
    (["profile", "--backend", "bpf", "--", "true"], "no privilege")])
def test_what_needs_bpf_says_so(home, arguments, words):
    result = run(*NOBODY, home / "transect", *arguments, cwd=home)
    assert result.returncode == 1 and words in result.stderr and "sudo" in result.stderr


def test_another_users_process(home):
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target:
        result = run(*NOBODY, home / "transect", "profile", "-p", target.pid, 1, cwd=home)
        doctor = run(*NOBODY, home / "transect", "doctor", "-p", target.pid, cwd=home)
    assert result.returncode == 1 and "sudo" in result.stderr
    assert doctor.returncode == 1 and "no   Its mappings" in doctor.stdout
    assert "no   BPF and timers" in doctor.stdout and "yes  A place for the shim" in doctor.stdout


def test_doctor_as_root():
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target:
        lines = checked(TRANSECT, "doctor", "-p", target.pid).stdout.splitlines()
    assert [line for line in lines if line.startswith("  no") and "Hardware" not in line] == []
    assert any(line.startswith("  yes  CPython 3.") for line in lines)


@pytest.mark.parametrize("arguments,words", [
    (["profile", "-F", 499], "serve_request ("), (["profile", "--wall"], "serve_request ("),
    (["timeline"], "python3"), (["dump"], "serve ("), (["trace", "--inject"], "serve_request ("),
    (["alloc", "--inject", "--sample-bytes", "1K"], "burn"),
    (["alloc", "--exact"], "by operation")],
    ids=lambda value: "".join(map(str, value[:2])) if isinstance(value, list) else "")
@pytest.mark.timing
def test_three_capabilities_are_enough(home, arguments, words):
    with running("setpriv", "--reuid=4242", SYSTEM_PYTHON, "workloads.py", "serve",
                 cwd=home) as target:
        result = checked(*CAPABLE, home / "transect", *arguments, "-p", target.pid, 0.4, cwd=home)
    assert words in result.stdout and "Without BPF" not in result.stderr
