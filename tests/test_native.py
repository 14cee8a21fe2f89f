"""Native unwinding and names, against gdb and against programs whose stacks are known."""
import re
import signal
import time

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, await_cpu, checked, environment, finish, for_samples,
                     profile, profile_busy, running, sampling, text_records)

SHAPES = ["plain", "with_alloca", "realigned", "large", "huge", "ends_with_call", "callback",
          "in_signal", "on_signal_stack", "in_thread"]
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]

# Without debug files gdb shows real frames only, and no inlined or tail-called ones.
GDB = ["gdb", "-batch", "-nx", "-iex", "set debug-file-directory /nonexistent",
       "-iex", "set debuginfod enabled off", "-ex", "set backtrace past-main on"]
PRINT_FRAMES = r'thread apply 1 -q -s frame apply all -q printf "frame %lx\n", $pc'


def gdb_backtrace(pid, in_thread):
    """The address of each frame of the spinning thread."""
    command = PRINT_FRAMES.replace("apply 1", "apply 2") if in_thread else PRINT_FRAMES
    addresses = re.findall(r"^frame (\w+)", checked(*GDB, "-p", pid, "-ex", command).stdout, re.M)
    return [int(address, 16) for address in addresses]


def sampled_backtraces(pid):
    text = for_samples(10, TRANSECT, "profile", "-U", "-A", "-F", 997, "-p", pid,
                       seconds=0.1).stdout
    pattern = re.compile(r"0x(\w+) +(.+)\+0x\w+ \[.+\]")
    return [[(int(match[1], 16), match[2]) for match in map(pattern.fullmatch, frames)]
            for frames, _, _, _ in text_records(text)]


def assert_agrees_with_gdb(program, shape):
    with running(program, shape) as process:
        stacks = sampled_backtraces(process.pid)
        expected = gdb_backtrace(process.pid, shape == "in_thread")
    assert stacks and len(expected) >= 5
    for stack in stacks:
        # Only the innermost address moves.
        assert [address for address, _ in stack[1:]] == expected[1:]
        names = [name.split(".")[0] for _, name in stack]
        assert names[:2] == ["spin", "inner"]
        assert ("thread_main" if shape == "in_thread" else shape) in names


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("compiler,level", BUILDS)
def test_agrees_with_gdb(compiled, compiler, level, shape):
    assert_agrees_with_gdb(compiled("shapes.c", level, compiler=compiler), shape)


@pytest.mark.parametrize("flags", [("-static", "-DSTATIC"), ("-no-pie",), ("-fuse-ld=lld",)])
@pytest.mark.parametrize("shape", ["callback", "in_signal"])
def test_other_ways_of_linking_agree_with_gdb(compiled, flags, shape):
    assert_agrees_with_gdb(compiled("shapes.c", "-O2", *flags), shape)


def attach(tmp_path, program, *arguments, rate=4999, env=None):
    with running(program, *arguments, env=env) as process:
        return profile_busy(tmp_path, process.pid, 0.3, "-F", rate, "-p", process.pid)


def test_code_without_rules_falls_back_to_frame_pointers(tmp_path, compiled):
    program = compiled("shapes.c", "-O2", "-fno-asynchronous-unwind-tables",
                       "-fno-omit-frame-pointer")
    attach(tmp_path, program, "callback").assert_mostly(
        lambda stack: stack.has("_start", "main", "callback", "qsort_r", "compare", "inner",
                                "spin"), 1)


def test_code_with_neither_is_marked_and_counted(tmp_path, compiled):
    program = compiled("shapes.c", "-O2", "-fno-asynchronous-unwind-tables", "-ffixed-rbp")
    result = attach(tmp_path, program, "plain")
    result.assert_mostly(lambda stack: stack.frames[:2] == ["[truncated]", "spin"], 1)
    assert f"{result.total} incomplete: code with neither" in result.stderr


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",), ("-fcf-protection", "-Wl,-z,ibtplt")])
def test_plt_stubs(tmp_path, compiled, flags):
    program = compiled("shapes.c", "-O2", "-fno-builtin", "-Wl,-z,lazy", *flags)
    attach(tmp_path, program, "stubs").assert_mostly(
        lambda stack: stack.has("_start", "main", "stubs"), 1)
    attach(tmp_path, program, "in_stub").assert_mostly(
        lambda stack: stack.has("_start", "main", "in_stub", "labs@plt"), 0.95)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_lazy_binding(tmp_path, compiled, linker):
    program = compiled("shapes.c", "-O2", "-fno-builtin", f"-fuse-ld={linker}", "-Wl,-z,lazy")
    result = attach(tmp_path, program, "stubs", env=environment(LD_BIND_NOT="1"))
    result.assert_mostly(lambda stack: stack.has("_start", "main", "stubs"), 1)
    # The loader has names only where its debug file is installed.
    in_loader = result.count(lambda stack: re.search("ld-linux|_dl_", ";".join(stack.frames)))
    assert in_loader > result.total / 2


def test_vdso(tmp_path, compiled):
    result = attach(tmp_path, compiled("shapes.c", "-O2"), "clocks")
    result.assert_mostly(lambda stack: stack.has("_start", "main", "clocks"), 1)
    assert result.count(lambda stack: "linux-vdso.so.1" in ";".join(stack.frames)
                        or stack.functions.count("clock_gettime") == 2) > result.total / 4


def test_one_stack_runs_into_the_kernel(tmp_path, compiled):
    result = attach(tmp_path, compiled("shapes.c", "-O2"), "system_calls")
    result.assert_mostly(lambda stack: stack.has("_start", "system_calls"), 1)
    assert result.under("_start", "system_calls", "getppid", "do_syscall_64") > 20


@pytest.mark.timing
def test_samples_from_before_the_kernels_symbols_are_read_get_their_names(tmp_path, compiled):
    path = tmp_path / "early.folded"
    with running(compiled("shapes.c", "-O2"), "system_calls") as target, \
            sampling("-F", 9999, "-o", path, "-p", target.pid) as process:
        time.sleep(0.03)
        result = finish(process, path, signal.SIGINT)
    assert result.under("_start", "system_calls", "getppid", "do_syscall_64") > 0
    assert "[unknown]" not in path.read_text() and " 0 lost" in result.stderr


def test_threads_that_live_less_than_a_period_are_seen(tmp_path, compiled):
    """For a second of CPU time, which beside other load can take several."""
    path = tmp_path / "brief.folded"
    with running(compiled("shapes.c", "-O2"), "brief_threads") as target, \
            sampling("-F", 499, "-o", path, "-p", target.pid) as process:
        await_cpu(target.pid, 1)
        result = finish(process, path, signal.SIGINT)
    assert result.under("brief_thread") > result.total / 3
    result.assert_mostly(lambda stack: stack.whole, 0.98, at_least=250)


def test_4096_frames_fit_and_more_are_marked(tmp_path, compiled):
    program = compiled("shapes.c", "-O0")
    attach(tmp_path, program, "deep", 4096, rate=499).assert_mostly(
        lambda stack: stack.frames[0] == "_start" and stack.frames.count("recurse") == 4096, 1)
    attach(tmp_path, program, "deep", 9000, rate=499).assert_mostly(
        lambda stack: stack.frames[:2] == ["[truncated]", "recurse"] and "spin" in stack.frames
        and stack.frames.count("recurse") >= 4096, 1)


def plugins(compiled):
    return [compiled("plugin.c", "-O2", "-shared", "-fPIC", f"-DWORK=work_{size}",
                     f"-DFRAME_BYTES={size}") for size in (200, 300)]


@pytest.mark.parametrize("mode", ["755", "2755"])
def test_libraries_loaded_mid_run_at_one_address(tmp_path, compiled, mode):
    program = tmp_path / "shapes"
    checked("install", "-g", "nogroup", "-m", mode, compiled("shapes.c", "-O2"), program)
    result = profile(tmp_path, "--", program, "plugins", *plugins(compiled))
    for size in (200, 300):
        count = result.under("_start", "main", "plugins", "plugin_main", f"work_{size}")
        assert count == pytest.approx(300, rel=0.2)
    result.assert_whole(0.99, "mapped over other code")


def test_a_function_without_a_symbol_is_its_own_start_and_no_neighbour(tmp_path, compiled):
    program = compiled("shapes.c", "-O2")
    start = re.search(r"^0*(\w+) t spin$", checked("nm", program).stdout, re.MULTILINE)[1]
    checked("strip", "-N", "spin", program, "-o", tmp_path / "bare")
    attach(tmp_path, tmp_path / "bare", "plain").assert_mostly(
        lambda stack: stack.has("main", "plain", "inner", f"[bare+0x{start}]"), 1)


def test_a_deleted_program_keeps_its_names(tmp_path, compiled):
    program = tmp_path / "gone"
    checked("cp", compiled("shapes.c", "-O2"), program)
    with running(program, "plain") as process:
        program.unlink()
        checked("cp", "/bin/true", program)
        result = profile_busy(tmp_path, process.pid, 0.3, "-F", 997, "-p", process.pid)
    result.assert_mostly(lambda stack: stack.has("_start", "main", "plain", "inner", "spin"), 1)


def test_a_library_rewritten_in_place_keeps_its_own_names(tmp_path, compiled):
    script = """if True:
        import _ctypes, ctypes, shutil, sys
        for source in sys.argv[2:]:
            library = ctypes.CDLL(shutil.copy(source, sys.argv[1]))
            library.plugin_main()
            _ctypes.dlclose(library._handle)
        open(sys.argv[1], "w")"""
    result = profile(tmp_path, "--", SYSTEM_PYTHON, "-c", script, tmp_path / "plugin.so",
                     *plugins(compiled))
    for size in (200, 300):
        assert result.under("_start", f"work_{size}") == pytest.approx(300, rel=0.2)
