"""That a sanitizer's report fails a test, and runs whose outcome no slowness changes."""
import signal

import pytest
from harness import (SANITIZER, SYSTEM_PYTHON, TIMEOUT, TRANSECT, WORKLOADS, about, await_cpu,
                     checked, query, running, sampling, wait_for)
from test_runner import run_tests

pytestmark = pytest.mark.sanitizer
PLANTED = {"address": {"overflow": "heap-buffer-overflow", "leak": "detected memory leaks",
                       "overflow_in_child": "heap-buffer-overflow",
                       "undefined": "signed integer overflow"},
           "thread": {"wrong_lock": "data race"}}


def run_planted(folder, name):
    """In a test that looks at neither its status nor its output."""
    program = TRANSECT.with_name("planted_bugs")
    return run_tests(folder, f"def test(): run('{program}', '{name}')", "-p", "sanitizer_reports")


@pytest.mark.parametrize("name, words", PLANTED.get(SANITIZER, {}).items())
def test_a_planted_bug_fails_its_test(tmp_path, name, words):
    result = run_planted(tmp_path, name)
    assert result.returncode == 1 and "a sanitizer reported" in result.stdout
    assert words in result.stdout


def test_glibs_locks_queues_and_pools_are_understood():
    assert checked(TRANSECT.with_name("planted_bugs"), "correct").stderr == ""


def test_a_launched_command_inherits_nothing_of_the_sanitizer(tmp_path):
    command = ["sh", "-c", "ulimit -c; ulimit -s; ulimit -v; cat /proc/self/personality; "
               "env | grep -E 'SAN_OPTIONS|LD_PRELOAD'; ls /proc/self/fd"]
    assert checked(TRANSECT, "profile", "-o", tmp_path / "a.folded", "--", *command).stdout == \
        checked(*command).stdout


@pytest.mark.parametrize("backend", ["bpf", "host"])
@pytest.mark.parametrize("periods", [True, False], ids=["periods", "commits"])
def test_files_are_written_while_samples_come(tmp_path, backend, periods):
    """Attached, sampling also begins before the kernel's symbols are read."""
    outputs = "--every 1s -o %n.transect -o %n.html -o %n.pb.gz" if periods else "-o 1.transect"
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target, \
            sampling("--backend", backend, "-F", 999, *outputs.split(), "-p", target.pid,
                     cwd=tmp_path) as tool:
        await_cpu(target.pid, 2)
        wait_for(lambda: len(list(tmp_path.glob("*.transect"))) >= (2 if periods else 1))
        tool.send_signal(signal.SIGINT)
        assert tool.wait(TIMEOUT) == 0, tool.stderr.read()
    paths = list(tmp_path.glob("*.transect"))
    assert all(about(path)["complete"] for path in paths)
    assert any(query(path, "SELECT * FROM functions WHERE function = 'serve'") for path in paths)


def test_a_dump_by_ptrace():
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target:
        assert str(target.pid) in checked(TRANSECT, "dump", "--backend", "host", "-p",
                                          target.pid).stdout
