"""Events that come faster than transect loads the unwind rules of their code."""
import signal

import pytest
from harness import finish, running, sampling, status, wait_for


@pytest.mark.parametrize("kind,calls", [("steady", 100000), ("changing", 2000)])
def test_a_burst_before_rules_are_loaded_has_whole_stacks(tmp_path, compiled, kind, calls):
    """transect is stopped meanwhile, as if a busy machine gave it no turn."""
    path = tmp_path / "a.folded"
    with running(compiled("burst.c", "-O2"), kind) as target, \
            sampling("-e", "syscall:getppid", "-p", target.pid, "-o", path) as tool:
        tool.send_signal(signal.SIGSTOP)
        wait_for(lambda: status(tool.pid, "State") == "T")
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "done\n"
        tool.send_signal(signal.SIGCONT)
        result = finish(tool, path, signal.SIGINT)
    assert result.total == 2 * calls, result.stderr
    for caller in ("left", "right"):
        assert result.under("_start", "main", kind, caller, "syscall") == calls, result.stderr
