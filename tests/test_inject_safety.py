"""Injection works where that is safe, and elsewhere refuses with the cause, and harms nothing."""
import concurrent.futures
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import soak_harm
import zoo
from harness import (ROOT, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment, run, running,
                     sampling, started, status, wait_for)
from zoo import Member, native, python, unharmed

PTRACE_GETREGS, PTRACE_SETREGS = 12, 13

CALLS = {"socket": 41, "memfd_create": 319, "madvise": 28, "clone3": 435, "prctl": 157}
both_tools = pytest.mark.parametrize("tool", ["trace", "alloc"])


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return zoo.Zoo(tmp_path_factory.mktemp("zoo"))


def inject(tool, target, *wrapper, **options):
    return run(*wrapper, TRANSECT, tool, "--inject", "-p", target.pid, 0.05, **options)


def has_shim(target):
    return "transect_shim" in Path(f"/proc/{target.pid}/maps").read_text()


def assert_injected(result, target):
    assert result.returncode == 0 and has_shim(target), result.stderr


def assert_refused(result, target, cause):
    first, remedy = result.stderr.splitlines()[-2:]
    assert result.returncode == 1 and cause in first and "loads nothing" in remedy, result.stderr
    assert not has_shim(target)


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.matrix] * zoo.needs_matrix(name))
    for name in zoo.MEMBERS])
def test_a_short_soak(built, name):
    """A killed helper cannot repair the calls of `transfers` and `waits` that a stop ends."""
    actions = [action for action in soak_harm.ACTIONS
               if action != "kill-helper" or name not in ("transfers", "waits")]
    outcomes, _ = soak_harm.soak_one_process(built.member(name), name, 3, judges_speed=False,
                                             actions=actions)
    assert len(outcomes) == 3


@pytest.mark.parametrize("name", ["go", "coroutines", "registers", "signals"])
def test_the_threads_own_stack_and_state_are_left_alone(built, name):
    with unharmed(built.member(name)) as target:
        assert_injected(inject("alloc", target), target)


def test_a_thread_is_judged_by_its_whole_stack(built):
    def check(compiler, place, cause):
        with unharmed(native(built, "unsafe_places.c", place, compiler=compiler)) as target:
            assert_refused(inject("alloc", target), target, cause)

    cases = [("gcc", "handler", "in a signal handler"), ("gcc", "alternate", "in a signal handler"),
             ("musl-gcc", "handler", "in a signal handler"), ("gcc", "loader", "dynamic loader")]
    for compiler, _, _ in cases:
        built.native("unsafe_places.c", compiler)
    # Each takes the 5 s for which transect looks for a safe thread.
    with concurrent.futures.ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(check, *zip(*cases)))


@pytest.mark.parametrize("source", ["loader.c", "forking_thread.c"])
def test_other_threads_may_use_the_loader_meanwhile(built, source):
    for _ in range(4):
        with unharmed(native(built, source)) as target:
            assert_injected(inject("alloc", target), target)


@both_tools
@pytest.mark.parametrize("rule, call, words", [
    ("kill", "socket", "would kill it for"), ("kill", "memfd_create", "would kill it for"),
    ("trap", "madvise", "would kill it for"), ("errno", "socket", "denies"),
    ("errno", "memfd_create", "denies")])
def test_a_filter_that_forbids_a_needed_call(built, tool, rule, call, words):
    with unharmed(built.confined(f"{rule}:{CALLS[call]}", python("forks"))) as target:
        assert_refused(inject(tool, target), target, f"filter {words} the system call {call}")


def preloading_filter(compiled, rules, member):
    library = compiled("confine.c", "-shared", "-fPIC", name="libconfine.so")
    return Member(["env", f"LD_PRELOAD={library}", f"CONFINE={rules}", *member.command])


@both_tools
@pytest.mark.parametrize("call", ["clone3", "prctl"])
def test_a_filter_that_kills_for_a_call_that_may_not_be_needed(compiled, tool, call):
    with unharmed(preloading_filter(compiled, f"kill:{CALLS[call]}", python("forks"))) as target:
        result = inject(tool, target)
        assert result.returncode == 0 or f"system call {call}" in result.stderr


def test_the_filter_of_another_thread_counts_too(compiled):
    with unharmed(preloading_filter(compiled, "thread-kill:41", python("forks"))) as target:
        assert_refused(inject("trace", target), target, "system call socket")


@both_tools
def test_only_the_listed_calls_are_made(compiled, tool):
    """Under a filter that kills for any other, but for those of the program itself."""
    sources = [*(ROOT / "src").rglob("*.[ch]")]
    listed = {name for path in sources
              for name in re.findall(r"NEEDED_CALL\((\w+), CALL", path.read_text())}
    macros = checked("gcc", "-dM", "-E", "-", input="#include <syscall.h>").stdout
    numbers = dict(re.findall(r"define __NR_(\w+) (\d+)", macros))
    allowed = ",".join(numbers[name] for name in listed | {"write", "pselect6", "exit_group"})
    program = f"""
import ctypes, os, select
ctypes.CDLL("{compiled("confine.c", "-shared", "-fPIC", name="libconfine.so")}").confine(
    b"only:{allowed}")
def work(): return [bytes(1000) for _ in range(1000)]
os.write(1, b"ready\\n")
while True:
    work()
    if select.select([0], [], [], 0)[0]:
        os.write(1, b"1\\n") if os.read(0, 1) else os._exit(0)
"""
    with unharmed(Member([SYSTEM_PYTHON, "-c", program])) as target:
        for _ in range(2):
            assert_injected(inject(tool, target), target)
            target.measure()


@both_tools
def test_dockers_filter_from_outside(built, tool):
    with unharmed(built.member("python-docker")) as target:
        assert_injected(inject(tool, target), target)


@pytest.mark.parametrize("rules, words", [("docker", "calls in"), ("kill:42", "call connect")])
def test_a_filter_that_transect_shares_is_tried(built, rules, words):
    script = ('mkfifo in out; "$@" <in >out & exec 3>in 4<out; read ready <&4;'
              f"{TRANSECT} trace --inject -p $! 0.05 >/dev/null; exec 3>&-; wait $!")
    folder = built.folder / rules
    folder.mkdir()
    result = checked(built.native("../confine.c"), rules, "sh", "-c", script, "sh",
                     *python("forks").command, cwd=folder)
    assert words in result.stderr


def test_a_filter_that_cannot_be_read_is_not_trusted(built):
    with unharmed(built.confined("kill:41", python("forks"))) as target:
        assert_refused(inject("trace", target, built.native("../confine.c"), "docker"), target,
                       "only with CAP_SYS_ADMIN")


TIGHT = """
import resource, sys
limit, field, spare = getattr(resource, sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]) << 20
resource.setrlimit(limit, [int(open("/proc/self/statm").read().split()[field]) * 4096 + spare] * 2)
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(200):
        [str(number) * 30 for number in range(1000)]
    print(len(bytearray(spare * 6 // 10)), flush=True)
"""


@both_tools
@pytest.mark.parametrize("limit, field, words", [("RLIMIT_AS", 0, "limit on address space"),
                                                 ("RLIMIT_DATA", 5, "limit on data")])
@pytest.mark.parametrize("spare_mib", [2, 12])
def test_what_is_left_of_a_limit_stays_the_programs(tool, limit, field, words, spare_mib):
    with unharmed(Member([SYSTEM_PYTHON, "-c", TIGHT, limit, field, spare_mib])) as target:
        result = inject(tool, target)
        if result.returncode or spare_mib == 2:
            assert_refused(result, target, words)


@both_tools
def test_memory_is_given_back(built, tool):
    def size_kib():
        target.measure()
        wait_for(lambda: target.measure() and not soak_harm.leftovers(target.pid))
        return int(status(target.pid, "VmSize"))

    with unharmed(python("tasks")) as target:
        before = size_kib()
        for _ in range(3):
            assert_injected(inject(tool, target), target)
        # The shim's file stays, and the interpreter may have taken another arena of 1 MiB.
        assert size_kib() - before < 2048


def test_the_code_of_the_c_library_is_as_it_was(built):
    def code(pid):
        line = re.search(r"(\w+)-(\w+) r-xp .*/libc.so", Path(f"/proc/{pid}/maps").read_text())
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            memory.seek(int(line[1], 16))
            return memory.read(int(line[2], 16) - int(line[1], 16))

    with unharmed(python("forks")) as target:
        before = code(target.pid)
        assert_injected(inject("trace", target), target)
        assert code(target.pid) == before


def signalled(compiled, number, at, whom):
    """A wrapper and an environment with which transect gets a signal at one of its ptrace calls."""
    library = compiled("signal_at_ptrace.c", "-shared", "-fPIC")
    group = {"transect": "$$", "tracer": ""}.get(whom, whom)
    return ["sh", "-c", f'SIGNAL_GROUP={group} LD_PRELOAD={library} exec "$@"', "sh"], \
        environment(SIGNAL_AT=str(at), SIGNAL_NUMBER=str(int(number)))


@pytest.mark.parametrize("whom", ["transect", "tracer"])
@pytest.mark.parametrize("at", [3, 20, 120])
def test_a_stopped_transect_does_not_hold_the_target(compiled, whom, at):
    wrapper, variables = signalled(compiled, signal.SIGSTOP, at, whom)
    with unharmed(python("forks")) as target, \
            started(*wrapper, TRANSECT, "trace", "--inject", "-p", target.pid, 0.05, env=variables,
                    stdout=subprocess.DEVNULL) as tool:
        wait_for(lambda: has_shim(target))
        target.measure()
        assert whom == "tracer" or status(tool.pid, "State") == "T"
        tool.send_signal(signal.SIGCONT)
        assert tool.wait(TIMEOUT) == 0


def test_the_tracer_may_die_at_any_step_and_the_next_one_works(compiled):
    """The unit test of remote calls takes every step. This takes some, with the real dlopen()."""
    for at in range(60, 10000, 23):
        wrapper, variables = signalled(compiled, signal.SIGKILL, at, "tracer")
        with unharmed(python("forks")) as target:
            result = inject("trace", target, *wrapper, env=variables)
            if result.returncode == 0:
                break
            assert "helper process was killed" in result.stderr
            target.measure()
            assert_injected(inject("trace", target), target)
    assert at > 150


@pytest.mark.parametrize("at", [2, 10, 90, 150])
def test_a_target_that_exits_meanwhile(compiled, at):
    with running(*python("forks").command) as target:
        wrapper, variables = signalled(compiled, signal.SIGKILL, at, target.pid)
        result = inject("trace", target, *wrapper, env=variables)
    assert result.returncode == 1 and "it has exited" in result.stderr, result.stderr


def test_a_target_that_exits_before_it_is_hooked(tmp_path):
    program = "import ctypes; ctypes.PyDLL(None).system(b'echo ready; read line; kill -9 $PPID')"
    with running(SYSTEM_PYTHON, "-c", program) as target, \
            started(TRANSECT, "trace", "--inject", "-p", target.pid,
                    stderr=subprocess.PIPE) as tool:
        wait_for(lambda: soak_harm.leftovers(target.pid) and status(target.pid, "TracerPid") == "0")
        target.communicate("\n")
        said = tool.communicate(timeout=TIMEOUT)[1]
    assert "never hooked" in said and "RUBYOPT" not in said and "GIL" not in said, said


def test_two_at_once(compiled, tmp_path):
    """The second begins while the first has the thread."""
    wrapper, variables = signalled(compiled, 0, 3, "tracer")
    with unharmed(python("forks")) as target, \
            started(*wrapper, TRANSECT, "trace", "--inject", "-p", target.pid, "-o",
                    tmp_path / "first.txt", env={**variables, "SIGNAL_PAUSE_MS": "700"}):
        wait_for(lambda: status(target.pid, "TracerPid") != "0")
        assert "another transect is tracing it" in inject("trace", target).stderr


def test_another_tracer_is_named(tmp_path):
    with unharmed(python("tasks")) as target, \
            sampling("--backend", "host", "-p", target.pid, "-o", tmp_path / "a.folded") as first:
        assert f"process {first.pid} (transect) is attached" in inject("trace", target).stderr


@pytest.mark.parametrize("command", [["alloc", "--inject", "1"], ["dump", "--backend", "host"]],
                         ids=["inject", "dump"])
def test_a_timed_wait_neither_fails_nor_starts_again(built, command):
    """Each program checks that its waits time out, and not early, nor late by half."""
    with contextlib.ExitStack() as stack:
        names = ["epoll", "poll", "nanosleep", "recv", "sigtimedwait"]
        targets = [stack.enter_context(unharmed(native(built, "waits.c", name, 3200, 1400)))
                   for name in names]
        time.sleep(1.45)
        tools = [stack.enter_context(started(TRANSECT, *command, "-p", target.pid,
                                             stderr=subprocess.PIPE)) for target in targets]
        for name, tool in zip(names, tools):
            said = "".join(tool.communicate(timeout=TIMEOUT))
            if name in ("recv", "sigtimedwait"):
                assert tool.returncode == 0 or "timeout a stop would start again" in said
            else:
                assert tool.returncode == 0 and ("dump" not in command or "wait_in_" in said), said
        for target in targets:
            target.process.stdin.close()


def test_a_wait_keeps_its_timeout_when_the_thread_is_preempted_on_its_way_to_the_stop(built):
    """A neighbour that wakes every 10 µs preempts some of them there."""
    on_one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    waits = Member([*on_one_cpu, built.native("waits.c"), "epoll", 5000, 1200])
    neighbour = """
import pathlib, time
pathlib.Path("/proc/self/timerslack_ns").write_text("1")
print("ready", flush=True)
while True:
    time.sleep(1e-5)
"""
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(unharmed(waits)) for _ in range(16)]
        time.sleep(1.3)
        with running(*on_one_cpu, SYSTEM_PYTHON, "-c", neighbour), \
                concurrent.futures.ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda target: inject("alloc", target), targets))
        for target, result in zip(targets, results):
            assert result.returncode == 0, result.stderr
            target.process.stdin.close()


@pytest.mark.parametrize("set_up", [
    "writer, reader = os.openpty(); tty.setraw(reader); modes = termios.tcgetattr(reader); "
    "modes[6][termios.VMIN] = 8; termios.tcsetattr(reader, termios.TCSANOW, modes)",
    "ends = socket.socketpair(); ends[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 8); "
    "reader, writer = (end.fileno() for end in ends)"], ids=["terminal", "socket"])
def test_a_read_that_waits_for_more_is_not_cut_short(set_up):
    program = f"""
import os, socket, termios, time, tty
{set_up}
if not os.fork():
    time.sleep(0.1), os.write(writer, b"123"), print("ready", flush=True)
    time.sleep(0.7), os.write(writer, b"45678"), os._exit(0)
print(os.read(reader, 8).decode())
"""
    with running(SYSTEM_PYTHON, "-c", program) as target:
        inject("trace", target)
        assert target.stdout.read() == "12345678\n"


def test_a_pending_dlerror_stays():
    program = """
import ctypes
library = ctypes.CDLL(None)
load, complain, wait = library.dlopen, library.dlerror, library.getchar
complain.restype = ctypes.c_char_p
print("ready", flush=True)
load(b"absent.so", 2), wait()
print(complain())
"""
    with running(SYSTEM_PYTHON, "-c", program) as target:
        assert_injected(inject("alloc", target), target)
        assert "absent.so" in target.communicate("\n", TIMEOUT)[0]


@pytest.mark.parametrize("command,request_number,at", [
    pytest.param(["alloc", "--inject"], PTRACE_GETREGS, 1, id="judged"),
    pytest.param(["alloc", "--inject"], PTRACE_SETREGS, 1, id="borrowed"),
    pytest.param(["profile", "--backend", "host", "-F", 997], PTRACE_GETREGS, 50, id="sampled")])
def test_a_signal_meanwhile_wakes_the_main_thread(compiled, command, request_number, at):
    """It comes while the other thread is stopped, and the main thread does not preempt."""
    program = """
import hashlib, os, signal, sys, threading, time
def spin():
    while True:
        hashlib.sha256(bytes(1 << 20))
threading.Thread(target=spin if sys.argv[1] == "profile" else lambda: time.sleep(600)).start()
signal.signal(signal.SIGUSR1, lambda *_: os._exit(7))
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
print("ready", flush=True)
time.sleep(600)
"""
    on_one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with running(*on_one_cpu, SYSTEM_PYTHON, "-c", program, command[0]) as target:
        wait_for(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
        wrapper, variables = signalled(compiled, signal.SIGUSR1, at, target.pid)
        run(*on_one_cpu, *wrapper, TRANSECT, *command, "-p", target.pid, 1,
            env={**variables, "SIGNAL_REQUEST": str(request_number)})
        assert target.wait(zoo.ANSWER_SECONDS) == 7


@pytest.mark.timing
def test_the_main_thread_is_not_borrowed_because_another_waits_for_a_cpu(compiled):
    """A signal that came while it was borrowed would not end its sleep."""
    program = """
import os, signal, threading, time
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
for _ in range(4):
    if not os.fork():
        while True: pass
os.nice(5)
threading.Thread(target=time.sleep, args=[600]).start()
signal.signal(signal.SIGUSR1, lambda *_: os._exit(7))
print("ready", flush=True)
time.sleep(600)
"""
    with running("taskset", "-c", min(os.sched_getaffinity(0)), SYSTEM_PYTHON, "-c",
                 program) as target:
        wait_for(lambda: all("nanosleep" in path.read_text()
                             for path in Path(f"/proc/{target.pid}/task").glob("*/wchan")))
        wrapper, variables = signalled(compiled, signal.SIGUSR1, 1, target.pid)
        run(*wrapper, TRANSECT, "alloc", "--inject", "-p", target.pid, 1,
            env={**variables, "SIGNAL_REQUEST": str(PTRACE_SETREGS), "EACH_PAUSE_MS": "3"})
        with contextlib.suppress(subprocess.TimeoutExpired):
            target.wait(zoo.ANSWER_SECONDS)
        assert target.returncode == 7


def test_a_child_that_was_forked_while_the_shim_loaded(compiled):
    """The child also loads a library. The tracer pauses at each call, so dlopen() is slow."""
    program = """
import ctypes, os, sys, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
while not any("r-xp" in line and "shim" in line for line in open("/proc/self/maps")):
    pass
if child := os.fork():
    print(child, flush=True)
    os._exit(os.wait()[1] != 0)
sys.stdin.readline()
ctypes.CDLL("libz.so.1")
"""
    wrapper, variables = signalled(compiled, 0, 0, "tracer")
    with running(SYSTEM_PYTHON, "-c", program) as target:
        inject("alloc", target, *wrapper, env={**variables, "EACH_PAUSE_MS": "2"})
        result = run(TRANSECT, "alloc", "--inject", "-p", int(target.stdout.readline()), 0.05)
        target.communicate("\n", TIMEOUT)
        assert target.returncode == 0
        assert result.returncode == 0 or "forked while its parent was loading" in result.stderr


def test_a_launched_program_keeps_its_own_realloc(compiled, tmp_path):
    result = checked(TRANSECT, "alloc", "-o", tmp_path / "a.txt", "--", compiled("own_realloc.c"))
    assert result.stdout == "kept\n"


def test_a_write_that_begins_just_before_the_stop_is_whole(built):
    with unharmed(built.member("transfers")) as target:
        for _ in range(3):
            assert_injected(inject("alloc", target), target)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_sampling_by_ptrace_does_not_hold_the_target_when_stopped(built, tmp_path, number):
    with unharmed(built.member("registers")) as target, \
            sampling("--backend", "host", "-p", target.pid, "-o", tmp_path / "a.folded") as tool:
        os.kill(tool.pid, number)
        time.sleep(0.1)
        target.measure()


def test_sampling_by_ptrace_counts_a_wait_that_an_ignored_signal_ends(tmp_path):
    program = "import select; print('ready', flush=True); select.epoll().poll(60)"
    with running(SYSTEM_PYTHON, "-c", program) as target, \
            sampling("--backend", "host", "-p", target.pid, "-o", tmp_path / "a.folded", 1) as tool:
        target.send_signal(signal.SIGWINCH)
        assert "1 timed waits of the target's that failed" in tool.communicate(timeout=TIMEOUT)[1]
