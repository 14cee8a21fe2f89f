"""How a target is spelled, and that every command checks it alike."""
import pty
import subprocess
from pathlib import Path

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, WORKLOADS, checked, environment, run, running,
                     sampling, started, status, wait_for)

CAPTURING = ["profile", "timeline", "trace", "alloc", "top", "dump"]
SERVE = [SYSTEM_PYTHON, WORKLOADS, "serve"]
SLEEP = ["sh", "-c", "echo ready; exec sleep 300"]


@pytest.mark.parametrize("separator", [" ", "\n", ", "], ids=["pidof", "pgrep", "comma"])
def test_a_quoted_list_of_ids(separator):
    with running(*SLEEP) as one, running(*SLEEP) as other:
        result = checked(TRANSECT, "profile", "-p", f"{one.pid}{separator}{other.pid}\n", 0.01)
    assert f"of PID [{one.pid}, {other.pid}] by" in result.stdout


@pytest.mark.no_root
@pytest.mark.parametrize("text", ["", " ", "1,,2", "1,", "1 x", "1 -2"])
def test_a_bad_list_of_ids(text):
    result = run(TRANSECT, "profile", "-p", text)
    assert result.returncode == 2 and "--pid takes positive numbers" in result.stderr


def test_a_duration_that_is_the_id_of_the_same_program(tmp_path):
    with running(*SERVE) as one, running(*SERVE) as twin, running(*SLEEP) as stranger:
        with started(TRANSECT, "profile", "-o", tmp_path / "a.txt", "-p", one.pid, twin.pid,
                     stderr=subprocess.PIPE) as tool:
            assert f"warning: {twin.pid} is taken as the duration" in tool.stderr.readline()
            assert f"-p {one.pid},{twin.pid}" in tool.stderr.readline()
            assert tool.stderr.readline().endswith(f" for {twin.pid} secs.\n")
        with sampling("-o", tmp_path / "b.txt", "-p", one.pid, stranger.pid):
            pass


def test_cpu_minus_one_is_all_cpus():
    result = checked(TRANSECT, "profile", "-C", -1, "--", SYSTEM_PYTHON, WORKLOADS, "deep", 1)
    assert "CPU#" not in result.stdout and "burn (" in result.stdout


def refusal(command, *arguments):
    """On a terminal, which top needs."""
    master, slave = pty.openpty()
    with open(master, "rb"), open(slave, "wb"), \
            started(TRANSECT, command, *arguments, stdin=slave, stdout=slave,
                    stderr=subprocess.PIPE, env=environment(TERM="vt100")) as tool:
        _, stderr = tool.communicate(timeout=10)
    return tool.returncode, stderr


@pytest.mark.no_root
@pytest.mark.parametrize("command", CAPTURING)
def test_a_path_that_is_no_cgroup(command, tmp_path):
    for path, cause in ((tmp_path / "missing", "No such file or directory"),
                        (tmp_path, "it is not a version 2 cgroup")):
        code, stderr = refusal(command, "--cgroup", path)
        assert code == 1 and stderr.startswith(f"transect: cannot use cgroup {path}: {cause}\n")


@pytest.mark.no_root
@pytest.mark.parametrize("command", [*CAPTURING, "probes"])
def test_an_id_that_is_no_live_process(command):
    with running(SYSTEM_PYTHON, WORKLOADS, "sleepers") as threaded, started("true") as zombie:
        tid = max(int(task.name) for task in Path(f"/proc/{threaded.pid}/task").iterdir()
                  if int(task.name) != threaded.pid)
        wait_for(lambda: status(zombie.pid, "State") == "Z")
        for pid, cause in ((tid, f"{tid} is a thread of process {threaded.pid}"),
                           (zombie.pid, f"no such process: {zombie.pid}")):
            code, stderr = refusal(command, "-p", pid)
            assert code == 1 and stderr.startswith(f"transect: {cause}\n")
