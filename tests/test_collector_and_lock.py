"""Which builds and threads have [gc], and which holds the GIL or GVL."""
import json
from pathlib import Path

import pytest
from conftest import ask, installed
from harness import (PROGRAMS, SYSTEM_PYTHON, TRANSECT, checked, profile, profile_busy, running,
                     wait_for)

BACKENDS = ["bpf", "host"]
BOLT = Path("/usr/lib/llvm-19/bin/llvm-bolt")
DUMPS = 4


def in_python(python):
    return [python.path, PROGRAMS / "collecting.py"]


def in_ruby(ruby):
    return [*ruby.command, PROGRAMS / "collecting.rb"]


def dumps(pid, backend, count=DUMPS):
    for _ in range(count):
        yield json.loads(checked(TRANSECT, "dump", "-p", pid, "--backend", backend, "--format",
                                 "json").stdout)


def runs(thread, name):
    return any(frame["function"].endswith(name) for frame in thread["frames"])


def is_collector(stack):
    return any(name.endswith("collector") for name in stack.functions)


def check_only_one_collects(tmp_path, command):
    with running(*command) as process:
        for options in (["--wall"], ["-F", 499, "--backend", "host"]):
            result = profile_busy(tmp_path, process.pid, 0.5, *options, "-p", process.pid)
            marked = [stack for stack in result.stacks if "[gc]" in stack.frames]
            assert any(is_collector(stack) for stack in marked)
            # Nothing else allocates. A stack may be cut while the collector moves its names.
            assert not [stack.frames for stack in marked if stack.whole and not is_collector(stack)]
        for backend in BACKENDS:
            for threads in dumps(process.pid, backend, 2):
                assert all(runs(thread, "collector") for thread in threads if runs(thread, "[gc]"))


def test_only_the_collecting_python_thread_is_under_gc(tmp_path, python):
    check_only_one_collects(tmp_path, [*in_python(python), "bystanders"])


@pytest.mark.parametrize("others", ["bystanders", "ractors"])
def test_only_the_collecting_ruby_thread_is_under_gc(tmp_path, ruby, others):
    check_only_one_collects(tmp_path, [*in_ruby(ruby), others])


def check_automatic_collections(tmp_path, path, backend="bpf"):
    result = profile(tmp_path, "--backend", backend, "-F", 499, "--", path,
                     PROGRAMS / "collecting.py", "allocator")
    assert "[gc] is not marked" not in result.stderr
    result.assert_mostly(lambda stack: stack.has("allocator", "[gc]"), 1, at_least=20,
                         among=lambda stack: stack.whole and stack.has("allocator") and any(
                             "gc_collect" in frame.lower() for frame in stack.frames))


@pytest.mark.matrix
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_incremental_collector_is_marked(tmp_path, backend):
    check_automatic_collections(tmp_path, installed("3.14.2"), backend)


def test_a_collector_that_bolt_has_split_is_marked(tmp_path):
    if not BOLT.exists():
        pytest.skip(f"{BOLT} is missing: run tools/install-packages test")
    parts = Path(ask(SYSTEM_PYTHON, "sysconfig.get_config_var('LIBPL')"))
    library = ask(SYSTEM_PYTHON, "sysconfig.get_config_var('LIBRARY')")
    checked("gcc", "-fuse-ld=lld", "-no-pie", "-Wl,--emit-relocs,--export-dynamic",
            parts / "python.o", parts / library, "-lm", "-lz", "-lexpat", "-o", tmp_path / "plain")
    checked(BOLT, tmp_path / "plain", "-o", tmp_path / "python", "-use-gnu-stack",
            "-funcs=gc_collect_main.*", "-split-functions", "-split-strategy=random2")
    check_automatic_collections(tmp_path, tmp_path / "python")


def test_a_python_collector_that_cannot_be_found_is_said(tmp_path):
    program = Path(SYSTEM_PYTHON).read_bytes()
    (tmp_path / "python").write_bytes(
        program.replace(b"in garbage collection", b"in a different phrase"))
    (tmp_path / "python").chmod(0o755)
    result = profile(tmp_path, "--", tmp_path / "python", PROGRAMS / "collecting.py", "allocator")
    assert "so [gc] is not marked" in result.stderr.split(" taken in ")[1]
    assert result.under("allocator") and not result.under("[gc]")


def count_holders(command, backend):
    with running(*command) as process:
        return [sum(thread["holds_gil"] for thread in threads)
                for threads in dumps(process.pid, backend)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_gil_that_changes_hands_has_at_most_one_holder(python, backend):
    assert max(count_holders([*in_python(python), "contention"], backend)) <= 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_gvl_that_changes_hands_has_at_most_one_holder(ruby, backend):
    assert max(count_holders([*in_ruby(ruby), "contention"], backend)) <= 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_ractor_holds_its_own_gvl(ruby, backend):
    with running(*in_ruby(ruby), "two_locks") as process:
        command = (TRANSECT, "dump", "-p", process.pid, "--backend", backend)
        # At first the main thread may still be writing, without its GVL.
        wait_for(lambda: checked(*command).stdout.count(", holds the GVL\n") == 2)


@pytest.mark.matrix
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_subinterpreter_holds_its_own_gil(backend):
    command = [installed("3.14"), PROGRAMS / "collecting.py", "two_locks"]
    assert max(count_holders(command, backend)) == 2
