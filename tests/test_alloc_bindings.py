"""The hooks of transect alloc keep each import's own binding, and count each allocation once."""
import pytest
import tracing
from harness import SYSTEM_PYTHON, TRANSECT, checked, environment, running, sampling, wait_for
from test_alloc_counts import EVERY, assert_estimate, assert_known_c

SHARED = ("-shared", "-fPIC", "-fno-builtin")


@pytest.fixture(scope="module")
def host(compiled):
    return compiled("bindings.c", "-O0", "-fno-builtin", "-fPIE", "-pie", "-Wl,-z,norelro")


@pytest.fixture(scope="module")
def libraries(compiled, tmp_path_factory):
    def build(*flags, name="libuser.so"):
        return compiled("private_heap.c", *SHARED, "-Wl,-z,lazy", *flags, name=name)

    versions = tracing.script(tmp_path_factory.mktemp("pool"), "versions", "POOL { global: *; };")
    pool = build("-DPOOL", f"-Wl,--version-script={versions}", name="libpool.so")
    return {"own": build("-DPOOL", "-DUSER"), "plain": build("-DUSER"),
            "no-relro": build("-DUSER", "-Wl,-z,norelro"),
            "symbolic": build("-DPOOL", "-DUSER", "-Wl,-Bsymbolic"),
            "versioned": build("-DUSER", str(pool))}


def ask(target):
    print(file=target.stdin, flush=True)
    return target.stdout.readline().strip()


def while_injected(folder, target):
    path = folder / "bindings.transect"
    with sampling("--inject", *EVERY, "-p", target.pid, "-o", path, command="alloc") as tool:
        return ask(target), tracing.stop(tool, path)


@pytest.mark.parametrize("how,library,pooled,seen", [
    ("deep", "own", 100, 100), ("deep-lazy", "own", 100, 100), ("now", "versioned", 100, 100),
    ("lazy", "versioned", 100, 100), ("lazy", "plain", 0, 100), ("lazy", "own", 0, 100),
    ("now", "symbolic", 100, 0)])
def test_a_library_keeps_its_allocator(tmp_path, host, libraries, how, library, pooled, seen):
    with running(host, how, libraries[library]) as target:
        answer, result = while_injected(tmp_path, target)
        assert answer == f"{pooled} pooled, 0 interposed, hooked"
        assert result.blocks("take") == (seen, seen * 5000)
        assert result.blocks("take", "live") == (0, 0)
        assert ("libuser.so has a malloc of its own" in result.stderr) == (not seen)
        assert ask(target).startswith(f"{pooled} pooled")


@pytest.mark.parametrize("how,library", [("deep", "plain"), ("deep-lazy", "plain"),
                                         ("deep", "own"), ("lazy", "plain")])
@pytest.mark.timing
def test_a_library_that_is_bound_past_a_preloaded_shim_is_named(tmp_path, host, libraries, how,
                                                                library):
    result = tracing.launched(tmp_path, *EVERY, "--children", "--", "sh", "-c",
                              f"(echo; sleep 1) | {host} {how} {libraries[library]}", tool="alloc")
    is_missed = "deep" in how
    assert result.blocks("take")[0] == (0 if is_missed else 100)
    assert result.loss("bound past the shim") == is_missed
    assert ("libuser.so calls the allocator without" in result.stderr) == is_missed


def test_another_tools_hook_is_kept_and_put_back(tmp_path, host):
    with running(host, "interposed") as target:
        for _ in range(2):
            answer, result = while_injected(tmp_path, target)
            assert answer == "0 pooled, 100 interposed, hooked"
            assert result.blocks("take_here") == (100, 500_000)
            assert ask(target) == "0 pooled, 100 interposed, unhooked"


def test_imports_are_put_back_after_transect_is_killed(tmp_path, host):
    with running(host, "plain") as target:
        with sampling("--inject", "-p", target.pid, "-o", tmp_path / "a.transect",
                      command="alloc") as tool:
            assert ask(target).endswith(" hooked")
            tool.kill()
        wait_for(lambda: ask(target).endswith("unhooked"))


def test_slots_that_cannot_be_written_are_counted(tmp_path, host, libraries):
    with running(host, "read-only", libraries["no-relro"]) as target:
        answer, result = while_injected(tmp_path, target)
        assert answer == "0 pooled, 0 interposed, hooked"
        assert result.loss("could not be hooked safely") == 2


def test_another_namespace_is_counted_as_unseen(tmp_path, host, libraries):
    with running(host, "dlmopen", libraries["plain"]) as target:
        answer, result = while_injected(tmp_path, target)
        assert answer == "0 pooled, 0 interposed, hooked" and result.loss("dlmopen") == 1


SPECIFIC_LIBRARY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
int calls;
int counted(pthread_key_t key, const void *value)
{
    calls++;
    return pthread_setspecific(key, value);
}
"""
SPECIFIC_PROGRAM = """
import ctypes, sys, threading
library = ctypes.CDLL(sys.argv[1])
ctypes.c_void_p.from_address(int(sys.argv[2], 16)).value = \\
    ctypes.cast(library.counted, ctypes.c_void_p).value
calls = ctypes.c_int.in_dll(library, "calls")
def work(): pass
print("ready", flush=True)
for _ in sys.stdin:
    calls.value = 0
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    print(calls.value > 0, flush=True)
"""


def test_tracing_keeps_another_tools_hook_on_pthread_setspecific(tmp_path):
    library, path = tmp_path / "libspecific.so", tmp_path / "specific.transect"
    checked("gcc", *SHARED, "-o", library, tracing.script(tmp_path, "a.c", SPECIFIC_LIBRARY))
    (slot,) = [line.split()[0] for line in checked("readelf", "-rW", SYSTEM_PYTHON).stdout
               .splitlines() if "pthread_setspecific" in line]
    with running(SYSTEM_PYTHON, "-c", SPECIFIC_PROGRAM, library, slot) as target:
        with sampling("--inject", "-p", target.pid, "-o", path, command="trace") as tool:
            assert ask(target) == "True"
            assert tracing.stop(tool, path).calls()["work"] == 1
        assert [ask(target), ask(target)] == ["True", "True"]


@pytest.fixture(scope="module")
def wrapped(compiled):
    return environment(LD_PRELOAD=str(compiled("malloc_wrapper.c", "-O2", *SHARED,
                                               name="libwrapper.so")))


def under_wrapper(folder, how, options, command, env):
    if how == "launched":
        return tracing.launched(folder, *options, "--", *command, tool="alloc", env=env, input="")
    return tracing.attached(folder, [*options, *["--inject"] * (how == "injected")], command,
                            tool="alloc", env=env)


@pytest.mark.parametrize("how,options", [("launched", EVERY), ("injected", EVERY),
                                         ("launched", ["--exact"]), ("attached", ["--exact"])])
def test_a_wrapped_allocation_counts_once(tmp_path, compiled, wrapped, how, options):
    program = compiled("allocations.c", "-O0", "-fno-builtin", "-pthread")
    assert_known_c(under_wrapper(tmp_path, how, options, [program, "known"], wrapped),
                   ["by_library"])


@pytest.mark.parametrize("how", ["launched", "injected"])
def test_estimates_under_a_wrapper(tmp_path, compiled, wrapped, how):
    program = compiled("allocations.c", "-O0", "-fno-builtin", "-pthread")
    result = under_wrapper(tmp_path, how, [], [program, "sizes"], wrapped)
    for size in (16, 1000, 65536, 524288):
        assert_estimate(result.blocks(f"size_{size}"), (128 << 20) // size, size, 512 * 1024)


def test_musls_functions_that_call_each_other_count_once(tmp_path, compiled):
    program = compiled("allocations.c", "-O0", "-fno-builtin", "-pthread", compiler="musl-gcc")
    assert_known_c(under_wrapper(tmp_path, "injected", EVERY, [program, "known"], environment()),
                   ["by_library"])


@pytest.mark.parametrize("command", [
    ["sh", "-c", "/nonexistent; /nonexistent; true"], ["bash", "-c", "/nonexistent; true"],
    [SYSTEM_PYTHON, "-c", "import os\n"
     "try: os.posix_spawn('/nonexistent', ['x'], {})\nexcept OSError: pass"]],
    ids=["vfork", "fork", "spawn"])
def test_a_failed_exec_is_no_loss(command):
    assert "missing" not in checked(TRANSECT, "alloc", "--", *command).stderr


def test_a_program_that_the_loader_refuses_is_no_loss(compiled, libraries, tmp_path):
    library = tmp_path / "libgone.so"
    library.write_bytes(libraries["plain"].read_bytes())
    program = compiled("allocations.c", "-pthread", "-Wl,--no-as-needed", str(library))
    library.unlink()
    stderr = checked(TRANSECT, "alloc", "--", "sh", "-c", f"{program}; true").stderr
    assert "cannot open shared object" in stderr and "missing" not in stderr
