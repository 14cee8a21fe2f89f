"""SIGKILL of transect at random moments: the target runs on, and nothing stays behind."""
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment, run,
                     running, sampling, started, status, wait_for)

CHURN = [SYSTEM_PYTHON, PROGRAMS / "churn.py"]
HOST = ["--backend", "host"]
KILLS = 4


def each_of(*command_lines):
    return pytest.mark.parametrize("arguments", command_lines,
                                   ids=lambda words: " ".join(map(str, words)))


def bpf_programs():
    return {entry["id"] for entry in json.loads(checked("bpftool", "-j", "prog").stdout)}


def kill(tool, arguments):
    """Returns the BPF programs that it held."""
    lines = []
    if "host" not in arguments:
        tool.send_signal(signal.SIGSTOP)
        paths = Path("/proc").glob(f"{tool.pid}/fdinfo/*")
        lines = run("cat", "/dev/null", *paths).stdout.splitlines()
    tool.kill()
    return {int(line.split()[1]) for line in lines if line.startswith("prog_id:")}


def assert_nothing_stays(programs, folder):
    wait_for(lambda: not programs & bpf_programs())
    wait_for(lambda: set(os.listdir(folder)) <= {"a.txt", "a.transect", "a.transect-journal"})


def assert_finishes_unharmed(process):
    assert json.loads(process.communicate("done\n", TIMEOUT)[0])["results"] == 1


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield {"stdin": ends[1], "stdout": ends[1]}
    for end in ends:
        os.close(end)


@each_of(["profile", "-F", 999], ["profile", "-F", 999, *HOST], ["profile", "--wall"],
         ["profile", "-e", "uprobe:c:malloc"], ["timeline"], ["top", "-F", 999],
         ["top", "-F", 999, *HOST], ["dump"], ["dump", *HOST], ["trace", "--gc"],
         ["trace", "--inject"], ["alloc"], ["alloc", "--exact"], ["alloc", "--inject"])
def test_a_running_process(tmp_path, terminal, arguments):
    output = {"top": [], "dump": ["-o", "a.txt"]}.get(arguments[0], ["-o", "a.transect"])
    programs = set()
    with running(*CHURN) as target:
        for _ in range(KILLS):
            with started(TRANSECT, *arguments, *output, "-p", target.pid, cwd=tmp_path,
                         env=environment(TMPDIR=str(tmp_path), TERM="xterm"),
                         **(terminal if "top" in arguments else {})) as tool:
                time.sleep(random.uniform(0, 0.05 if "host" in arguments else 0.4))
                programs |= kill(tool, arguments)
                # Only dump may have ended by itself.
                assert tool.wait() == -signal.SIGKILL or "dump" in arguments
        # The helper that injects outlives transect, to give the thread back.
        wait_for(lambda: status(target.pid, "TracerPid") == "0"
                 and status(target.pid, "State") not in "tT")
        assert_finishes_unharmed(target)
    assert_nothing_stays(programs, tmp_path)


@each_of(["profile"], ["profile", *HOST], ["timeline"], ["trace"],
         ["alloc", "--sample-bytes", "4K"], ["alloc", "--sample-bytes", "4K", *HOST])
def test_a_launched_command(tmp_path, arguments):
    with sampling(*arguments[1:], "-o", "a.transect", "--", *CHURN, command=arguments[0],
                  cwd=tmp_path, env=environment(TMPDIR=str(tmp_path))) as tool:
        assert tool.stdout.readline() == "ready\n"
        time.sleep(random.uniform(0, 0.2))
        programs = kill(tool, arguments)
        assert_finishes_unharmed(tool)
    assert_nothing_stays(programs, tmp_path)


def test_while_a_file_is_replaced(tmp_path, compiled):
    """The moment that chance seldom hits: the new file has a name, but not yet the right one."""
    (tmp_path / "a.txt").write_text("old")
    library = compiled("die_at_rename.c", "-shared", "-fPIC")
    with running(*CHURN) as target:
        result = run(TRANSECT, "dump", *HOST, "-p", target.pid, "-o", tmp_path / "a.txt",
                     env=environment(LD_PRELOAD=str(library)))
    assert result.returncode == -signal.SIGKILL
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
    assert "worker" in (tmp_path / "a.txt").read_text()
