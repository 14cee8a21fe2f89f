"""Very many threads, processes, stacks and libraries: samples add up, within bounded means."""
import shutil

import pytest
from harness import TRANSECT, Profile, checked

# With its ring buffer, which a launched command has more of.
MEMORY_MAX_KIB = 160 * 1024
backends = pytest.mark.parametrize("backend", ["bpf", "host"])


@pytest.fixture(scope="module")
def crowd(compiled):
    return compiled("crowd.c", "-O0", "-pthread")


def stressed(folder, backend, hertz, *command):
    """Without BPF, each thread takes a descriptor, or else is polled."""
    files = 256 if backend == "bpf" else 4096
    result = checked("prlimit", f"--nofile={files}", "time", "-f", "%M", "-o", folder / "memory",
                     TRANSECT, "profile", "--backend", backend, "-F", hertz, "-o",
                     folder / "a.folded", "--", *command, cwd=folder)
    assert int((folder / "memory").read_text()) < MEMORY_MAX_KIB
    profile = Profile((folder / "a.folded").read_text(), result.stderr)
    assert profile.lost <= profile.taken / 100
    return profile


@backends
@pytest.mark.parametrize("kind,count,owner,expected", [
    ("threads", 2000, "member", 600), ("processes", 500, "processes", 600)])
def test_at_once(tmp_path, crowd, backend, kind, count, owner, expected):
    result = stressed(tmp_path, backend, 997, crowd, kind, count)
    assert result.under(owner, "burn") > 0.9 * expected - 5 * expected ** 0.5
    result.assert_mostly(lambda stack: stack.whole, 0.98, among=lambda stack: stack.has("burn"))


@pytest.mark.parametrize("backend,count", [("bpf", 10000), ("host", 2000)])
@pytest.mark.slow
def test_short_processes(tmp_path, crowd, backend, count):
    result = stressed(tmp_path, backend, 997, crowd, "in_a_row", count)
    expected = 0.06 * count
    assert result.under("_start", "in_a_row", "burn") > 0.8 * expected - 5 * expected ** 0.5


@pytest.mark.slow
def test_distinct_stacks(tmp_path, crowd):
    result = stressed(tmp_path, "bpf", 24999, crowd, "stacks", 65536)
    paths = {tuple(name for name in stack.frames if name in ("left", "right"))
             for stack in result.stacks if stack.has("burn")}
    assert len(paths) >= 50000 and {len(path) for path in paths} <= {16}


@backends
def test_libraries(tmp_path, crowd, backend):
    (tmp_path / "a.c").write_text("void call(void (*f)(long), long n) { f(n); }\n")
    checked("gcc", "-shared", "-fPIC", "-O0", "a.c", "-o", "a.so", cwd=tmp_path)
    for number in range(300):
        shutil.copy(tmp_path / "a.so", tmp_path / f"{number}.so")
    result = stressed(tmp_path, backend, 997, crowd, "libraries", 300)
    result.assert_mostly(lambda stack: stack.has("_start", "libraries", "call", "burn"), 0.99,
                         among=lambda stack: stack.has("burn"), at_least=600)
