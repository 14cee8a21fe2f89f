"""What a process runs after an exec is followed, or else counted as a loss."""
import os

import pytest
import tracing
from harness import SYSTEM_PYTHON, checked, running, sampling
from test_alloc_counts import MIB, assert_estimate, launched
from test_sudo import AS_OTHER

LATE = "probed once they had started"
# Python's allocations, after time for probes to be attached.
ALLOCATES = [SYSTEM_PYTHON, "-c", """
import time
def afterwards():
    for _ in range(200): bytearray(1 << 20)
time.sleep(0.5)
afterwards()
"""]


def set_id(folder, program):
    checked("install", "-o", "nobody", "-m", "4755", program, folder / "set_id")
    return folder / "set_id"


def test_alloc_of_a_program_that_its_user_may_not_read(tmp_path, open_folder, compiled):
    """The kernel detaches perf events at that exec, but the shim is preloaded."""
    program = open_folder / "unreadable"
    checked("install", "-m", "711", compiled("allocations.c", "-O0", "-fno-builtin", "-pthread"),
            program)
    result = launched(tmp_path, "--", *AS_OTHER, "sh", "-c", '"$0" peak', program)
    assert_estimate(result.blocks("after_peak", bucket=MIB), 200, MIB, MIB // 2)


@pytest.mark.parametrize("wrapper", [["/usr/bin/env"], ["/usr/bin/timeout", "60"]],
                         ids=["exec", "fork"])
@pytest.mark.timing
def test_alloc_by_way_of_a_set_id_program(tmp_path, wrapper):
    """The loader drops LD_PRELOAD too, so what follows is probed."""
    program = set_id(tmp_path, wrapper[0])
    result = launched(tmp_path, "--", "env", program, *wrapper[1:], *ALLOCATES)
    allocated = sum(row["allocated_bytes"] for row in result.rows("allocation_stacks"))
    assert allocated > 150 * MIB and result.loss(LATE) >= 1


def test_brief_set_id_programs_are_counted(tmp_path):
    result = launched(tmp_path, "--", "sh", "-c", '"$0"; "$0"; "$0"', set_id(tmp_path, "/bin/true"))
    assert sum(result.losses().values()) == result.loss(LATE) == 3


def executes(tmp_path, *command):
    return [SYSTEM_PYTHON, tracing.script(tmp_path, "first.py", f"""
import os, sys
def leave(): os.execv({command[0]!r}, {command!r})
print("ready", flush=True)
sys.stdin.readline()
leave()
""")]


def test_trace_injects_again_after_an_exec(tmp_path):
    second = "import time\ndef nap(): time.sleep(0.01)\nfor _ in range(200): nap()"
    result = tracing.attached(tmp_path, ["--calls", "--inject"],
                              executes(tmp_path, SYSTEM_PYTHON, "-c", second))
    assert result.status == 0 and result.calls()["nap"] > 0
    assert result.loss("found once they had started") == 1


@pytest.mark.parametrize("options", [["--inject"], []], ids=["shim", "probes"])
def test_a_call_is_not_charged_the_next_programs_run(tmp_path, options):
    result = tracing.attached(tmp_path, ["--calls", *options],
                              executes(tmp_path, "/bin/sleep", "3"))
    assert 0 < result.function("leave")["total_ns"] < 2e9


def test_set_id_programs_leave_no_descriptors_behind(tmp_path):
    script = 'echo ready; read _; for _ in $(seq 60); do "$0" 0.02; done; echo done; read _'
    with running("sh", "-c", script, set_id(tmp_path, "/bin/sleep")) as target, \
            sampling("--children", "-p", target.pid, "-o", tmp_path / "a.folded") as tool:
        before = len(os.listdir(f"/proc/{tool.pid}/fd"))
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "done\n"
        assert len(os.listdir(f"/proc/{tool.pid}/fd")) - before < 20 * os.cpu_count()
