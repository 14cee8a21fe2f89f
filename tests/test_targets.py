"""Who is sampled: children, threads and namespaces; and that every sample is accounted for."""
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (NOT_KNOWN_YET, SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, Profile, await_cpu,
                     checked, cpu_seconds, finish, profile, profile_busy, running, sampling,
                     wait_for)


@pytest.mark.timing
@pytest.mark.parametrize("how,together", [("spawn", 50), ("fork", 10)])
def test_fifty_50_ms_children_yield_their_samples(tmp_path, python, how, together):
    assert_children_are_sampled(tmp_path, python.path, how, together)


@pytest.mark.timing
def test_fifty_50_ms_children_in_a_row(tmp_path):
    assert_children_are_sampled(tmp_path, SYSTEM_PYTHON, "spawn", 1)


def assert_children_are_sampled(tmp_path, python, how, together):
    result = profile(tmp_path, "--", python, WORKLOADS, how, together)
    due = float(result.stdout) * 997

    def in_parent(stack):
        return stack.has(how) and not stack.has("child_work")

    assert result.count(lambda stack: stack.whole and not in_parent(stack)) >= 0.95 * due, \
        f"{result.count(lambda stack: not stack.whole)} are not whole\n{result.stderr}"


@pytest.mark.parametrize("how,together", [("spawn", 50), ("fork", 10)])
def test_stacks_of_fifty_50_ms_children(tmp_path, python, how, together):
    assert_childrens_stacks(profile(tmp_path, "--", python.path, WORKLOADS, how, together))


def test_children_that_come_and_go_while_transect_is_stopped(tmp_path):
    path = tmp_path / "a.folded"
    batch = f"read line; {SYSTEM_PYTHON} {WORKLOADS} spawn 10"
    script = f"echo ready; {batch}; {batch}"
    with sampling("--buffer-size", 131072, "-o", path, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        for number in (signal.SIGSTOP, signal.SIGCONT):
            process.send_signal(number)
            print(file=process.stdin, flush=True)
            assert float(process.stdout.readline())
        process.wait(TIMEOUT)
        result = finish(process, path)
    assert result.counted(NOT_KNOWN_YET)
    assert_childrens_stacks(result)


def assert_childrens_stacks(result):
    result.assert_whole(0.95, NOT_KNOWN_YET, excused=1)
    result.assert_mostly(lambda stack: stack.script[-2:] == ["child_work", "burn"]
                         and stack.frames[0] == "_start", 0.99,
                         among=lambda stack: stack.has("burn"), at_least=400)
    result.assert_mostly(lambda stack: "[unknown]" not in stack.frames, 0.995)


def test_childrens_mmap_locks_are_not_waited_for(tmp_path):
    """Opening map_files takes that lock. A mount elsewhere can make a cached lookup give up."""
    python, log, path = tmp_path / "bin/python", tmp_path / "log", tmp_path / "a.folded"
    python.parent.mkdir()
    mounts = f'mount -t tmpfs none {python.parent} && cp {SYSTEM_PYTHON} {python} && exec "$@"'
    result = checked("unshare", "--mount", "sh", "-c", mounts, "sh",
                     "strace", "-y", "-e", "trace=open,openat,openat2", "-o", log,
                     TRANSECT, "profile", "-o", path, "--", python, WORKLOADS, "spawn", 1)
    opens = [line for line in log.read_text().splitlines() if line.endswith(f"<{python}>")]
    assert opens and sum("/map_files/" in line for line in opens) < 25
    assert Profile(path.read_text(), result.stderr, result.stdout).under("child_work")


def test_200_sleeping_threads_add_nothing(tmp_path):
    with running(SYSTEM_PYTHON, WORKLOADS, "sleepers") as process:
        assert len(os.listdir(f"/proc/{process.pid}/task")) == 201
        used = cpu_seconds(process.pid)
        result = profile_busy(tmp_path, process.pid, 1, "-F", 997, "-p", process.pid)
        used = cpu_seconds(process.pid) - used
    result.assert_mostly(lambda stack: stack.has("sleepers", "serve"), 1)
    assert result.total <= 997 * 1.05 * used


def test_only_the_named_threads(tmp_path):
    with running(SYSTEM_PYTHON, WORKLOADS, "two_threads") as process:
        (other,) = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
        one = profile_busy(tmp_path, process.pid, 0.6, "-F", 997, "-L", other)
        heading = checked(TRANSECT, "profile", "-L", f"{process.pid},{other}", 0.01).stdout
        both = profile_busy(tmp_path, process.pid, 0.4, "-F", 997, "-L", f"{process.pid},{other}")
    one.assert_mostly(lambda stack: stack.has("other_thread"), 1, at_least=50)
    assert both.under("other_thread") and both.under("serve")
    assert f"of TID [{process.pid}, {other}] by" in heading


def test_only_the_named_processes(tmp_path, compiled):
    program = compiled("shapes.c", "-O2")
    path = tmp_path / "two.folded"
    with running(program, "plain") as one, running(program, "large") as other, \
            running(program, "callback") as left_out, \
            sampling("-F", 997, "-o", path, "-p", f"{one.pid},{other.pid}") as tool:
        for process in (one, other, left_out):
            await_cpu(process.pid, 0.1)
        result = finish(tool, path, signal.SIGINT)
    assert result.under("plain") + result.under("large") == result.total
    assert result.under("plain") and result.under("large")


@pytest.mark.parametrize("children", [False, True])
def test_present_and_future_children(tmp_path, children):
    path = tmp_path / "family.folded"
    with running(SYSTEM_PYTHON, WORKLOADS, "family") as process, \
            sampling("-F", 997, "-o", path, "-p", process.pid, *["--children"][:children]) as tool:
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        await_cpu(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), 0.1)
        result = finish(tool, path, signal.SIGINT)
    counts = [result.under("_start", "family", name) for name in ("early_child", "late_child")]
    assert min(counts) > 30 if children else max(counts) == 0


@pytest.mark.timing
def test_children_of_a_set_id_program(tmp_path):
    """The kernel detaches perf events at such an exec, so news of mappings stops."""
    wrapper = tmp_path / "env"
    checked("install", "-o", "nobody", "-m", "4755", "/usr/bin/env", wrapper)
    script = "import time\ndef work():\n while time.process_time() < 0.5: pass\nwork()"
    result = profile(tmp_path, "--", wrapper, SYSTEM_PYTHON, "-c", script)
    assert result.under("_start", "<module>", "work") > 400


def test_inside_a_pid_namespace(tmp_path):
    path = tmp_path / "inside.folded"
    output = checked("unshare", "--pid", "--fork", "--mount-proc", TRANSECT, "profile", "-o", path,
                     "--", SYSTEM_PYTHON, WORKLOADS, "fork", 10)
    assert re.search(r"of PID \[\d\] by", output.stderr)
    result = Profile(path.read_text(), output.stderr)
    assert result.under("_start", "fork", "child_work") > 0.8 * 997 * float(output.stdout)


@pytest.mark.parametrize("sizes,lost,missed", [
    ((), False, False),
    (("--hash-storage-size", 1), False, False),
    (("--stack-storage-size", 1), False, False),
    (("--hash-storage-size", 1, "--stack-storage-size", 1), False, False),
    (("--buffer-size", 4), False, True),
    (("--buffer-size", 4, "--hash-storage-size", 1, "--stack-storage-size", 1), True, True),
])
@pytest.mark.timing
def test_samples_add_up_with_tiny_tables(tmp_path, sizes, lost, missed):
    """Profile itself checks that taken = reported + lost. Stopping transect fills a small ring."""
    path = tmp_path / "tiny.folded"
    with sampling("-o", path, *sizes, "--", SYSTEM_PYTHON, WORKLOADS, "varied") as tool:
        if missed:
            command = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()[0]
            wait_for(lambda: "python" in os.readlink(f"/proc/{command}/exe"))
            tool.send_signal(signal.SIGSTOP)
        due = float(tool.stdout.readline()) * 997
        tool.send_signal(signal.SIGCONT)
        result = finish(tool, path)
    assert result.taken == pytest.approx(due, rel=0.15)
    assert bool(result.lost) == lost
    count = result.under("[Missed User Stack]")
    assert bool(count) == missed
    if missed:
        assert f"WARNING: {count} stack traces could not be displayed. Consider" in result.stderr
    else:
        assert result.count(lambda stack: stack.whole and stack.script) > 0.9 * due


@pytest.mark.timing
def test_known_stacks_are_counted_in_the_kernel(tmp_path):
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as process:
        attached = profile_busy(tmp_path, process.pid, 0.6, "-F", 997, "-p", process.pid)
    for result in (attached, profile(tmp_path, "--", SYSTEM_PYTHON, WORKLOADS, "deep", 30)):
        assert int(re.search(r"(\d+)% counted in the kernel", result.stderr)[1]) > 60
