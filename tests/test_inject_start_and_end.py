"""An interpreter comes to no harm while it starts or shuts down."""
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment, run, running, sampling,
                     started)
from tracing import EVERYTHING, Trace, attached

RUBY = ["-e", "def work = []; $stdin.gets; 100.times { work }; puts :fine"]
PYTHON = ["-c", "def work(): return []\ninput()\nfor _ in range(100): work()\nprint('fine')"]
RUBY_ENDS = ["-e", "ENV['PAUSE_AT_EXIT'] = '1'"]
TOOLS = {"trace": EVERYTHING, "alloc": ["--objects"]}
tools = pytest.mark.parametrize("tool", TOOLS)


@pytest.fixture
def pausing(compiled):
    return environment(LD_PRELOAD=str(compiled("pause_midway.c", "-shared", "-fPIC",
                                               "-fno-builtin")))


@contextmanager
def paused_in_start(pausing, command, share):
    calls = int(checked(*command, env={**pausing, "PAUSE_AT": "0"}, input="\n").stdout.split()[-1])
    with running(*command, env={**pausing, "PAUSE_AT": str(int(share * calls))}) as target:
        yield target


def check_start(tmp_path, pausing, command, share, tool):
    """The start-up goes on while transect waits for it, or else after the shim is in place."""
    path = tmp_path / "a.transect"
    with paused_in_start(pausing, command, share) as target, \
            started(TRANSECT, tool, *TOOLS[tool], "--inject", "-p", target.pid, "-o", path,
                    stderr=subprocess.PIPE) as tracer:
        while "transect" not in Path(f"/proc/{target.pid}/maps").read_text():
            assert tracer.poll() is None
            time.sleep(0.01)
        time.sleep(0.05)
        print(file=target.stdin, flush=True)
        while (line := tracer.stderr.readline()).startswith(("transect: warning:", " ")):
            assert "has not started" not in line
        assert target.communicate("\n", TIMEOUT)[0] == "fine\n" and target.returncode == 0
        assert tracer.wait(TIMEOUT) == 0
        result = Trace(path, tracer.stderr.read())
    assert not result.loss("Ractor") and not result.loss("never hooked")
    if tool == "trace":
        assert result.calls()["Object#work" if command[-1] == RUBY[-1] else "work"] == 100


@tools
@pytest.mark.parametrize("share", [0.1, 0.55, 0.85])
def test_a_ruby_that_is_starting(tmp_path, pausing, ruby, share, tool):
    check_start(tmp_path, pausing, [*ruby.command, *RUBY], share, tool)


def test_a_python_that_is_starting(tmp_path, pausing, python):
    check_start(tmp_path, pausing, [python.path, *PYTHON], 0.3, "trace")


@pytest.mark.parametrize("command", [["ruby", "--disable-gems", *RUBY], [SYSTEM_PYTHON, *PYTHON]],
                         ids=["ruby", "python"])
def test_a_start_that_takes_too_long_is_said(tmp_path, pausing, command):
    with paused_in_start(pausing, command, 0.3) as target:
        result = checked(TRANSECT, "trace", "--inject", "-p", target.pid, 0.1)
        assert "has not started its interpreter" in result.stderr
        assert target.communicate("\n\n", TIMEOUT)[0] == "fine\n" and target.returncode == 0


def test_a_ruby_that_is_shutting_down(pausing, ruby):
    with running(*ruby.command, *RUBY_ENDS, env=pausing) as target:
        refusal = ""
        while "shutting its interpreter down" not in refusal:
            refusal = run(TRANSECT, "trace", "--inject", "-p", target.pid, 0.05).stderr
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n" or "shutting" in refusal, refusal
        target.communicate("", TIMEOUT)
        assert target.returncode == 0


@pytest.mark.parametrize("options", [[], ["--objects"]])
def test_a_ruby_that_finds_transect_gone_as_it_shuts_down(tmp_path, pausing, ruby, options):
    script = "puts :ready; $stdout.flush; $stdin.gets; ENV['PAUSE_AT_EXIT'] = '1'"
    with running(*ruby.command, "-e", script, env=pausing) as target:
        with sampling(*options, "--inject", "-p", target.pid, "-o", tmp_path / "a.transect",
                      command="alloc") as tool:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
            tool.kill()
        target.communicate("", TIMEOUT)
        assert target.returncode == 0


@pytest.fixture
def embedder(compiled, ruby):
    program = next(word for word in ruby.command if str(word).endswith("/ruby"))
    library = next(word for word in checked("ldd", program).stdout.split()
                   if word.startswith("/") and "/libruby" in word)
    return [compiled("embeds_ruby.c"), library]


@tools
def test_a_program_that_outlives_its_ruby(embedder, tool):
    with running(*embedder, "ended") as target:
        checked(TRANSECT, tool, *TOOLS[tool], "--inject", "-p", target.pid, 0.05)
        target.communicate("\n", TIMEOUT)
        assert target.returncode == 0


def test_a_ruby_without_its_built_in_scripts_is_traced(tmp_path, embedder):
    result = attached(tmp_path, ["--calls", "--inject"], [*embedder, "running"])
    assert result.status == 0 and result.calls()["Object#work"] == 100 and not result.losses()
