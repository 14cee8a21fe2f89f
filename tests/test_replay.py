"""Events that a live capture has saved give the same recording when they are replayed."""
import subprocess

import pytest
from harness import (BUILD, PROGRAMS, SYSTEM_PYTHON, TIMEOUT, folded_counts, query, report, run,
                     running)

REPLAY = BUILD / "tests/replay"
# In a user namespace, root has no privilege, and still owns these files.
WITHOUT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"]
TARGETS = {
    "python": [SYSTEM_PYTHON, "-uc", "import time\n"
               "def work(): sum(n * n for n in range(99999)); time.sleep(0.002)\n"
               "print('ready')\nwhile True: work()"],
    "ruby": ["/usr/bin/ruby", "-e", "def work = (99999.times { _1 * _1 }; sleep 0.002)\n"
             "puts 'ready'; $stdout.flush; loop { work }"],
}


def record(path, *command):
    with path.open("wb") as file:
        subprocess.run([str(word) for word in command], stdout=file, timeout=TIMEOUT, check=True)
    return path


@pytest.mark.parametrize("language", TARGETS)
@pytest.mark.parametrize("mode, backend", [("cpu", "bpf"), ("wall", "bpf"), ("timeline", "bpf"),
                                           ("dump", "bpf"), ("cpu", "ptrace"), ("dump", "ptrace")])
def test_a_replay_gives_what_the_capture_gave(tmp_path, language, mode, backend):
    events = tmp_path / "events"
    with running(*TARGETS[language]) as target:
        live = record(tmp_path / "live.transect", REPLAY, mode, events, backend, target.pid, 3)
    again = record(tmp_path / "again.transect", *WITHOUT_ROOT, REPLAY, mode, events)
    stacks = folded_counts(report(live, "-f", "--frames", "all"))
    assert any("work (" in stack for stack in stacks)
    assert folded_counts(report(again, "-f", "--frames", "all")) == stacks
    for view in ("losses", "intervals", "threads", "functions"):
        assert query(again, f"SELECT * FROM {view}") == query(live, f"SELECT * FROM {view}")


@pytest.mark.no_root
def test_what_is_no_event_log_is_refused():
    result = run(REPLAY, "cpu", PROGRAMS / "split.py")
    assert result.returncode == 1 and "is not a whole event log" in result.stderr
