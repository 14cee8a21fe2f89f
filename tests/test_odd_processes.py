"""Processes that lose their files or their main thread, embed an interpreter, or share an id."""
import re
import shutil
import signal

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, query, running, sampling,
                     wait_for)
from residents import (HOARD_BYTES, MARKS, OWN_PIDS, RESIDENT, check_every_command, commands, ids,
                       library, total_under, watch)
from tracing import Trace, launched, script


def is_zombie(pid):
    with open(f"/proc/{pid}/stat") as status:
        return status.read().rpartition(")")[2].split()[0] == "Z"


@pytest.mark.parametrize("options", [[], ["orphan"]], ids=["whole", "main-thread-exited"])
def test_replaced_files(tmp_path, compiled, options):
    """The interpreter is deleted; the C library and another have other files in their places."""
    python, libc, own = (shutil.copy(path, tmp_path) for path in (
        SYSTEM_PYTHON, "/lib/x86_64-linux-gnu/libc.so.6", library(compiled)))
    with running("env", f"LD_LIBRARY_PATH={tmp_path}", python, RESIDENT, own, *options) as target:
        checked("rm", python, libc, own)
        for path in (libc, own):
            shutil.copy(library(compiled, "-DDECOY"), path)
        wait_for(lambda: is_zombie(target.pid) == bool(options))
        check_every_command(tmp_path, target, ids(target.pid), own)


@pytest.mark.timing
@pytest.mark.parametrize("name", ["uprobe", "exact"])
def test_probes_outlast_the_main_thread(tmp_path, compiled, name):
    own = library(compiled)
    tool, *arguments = commands(own)[name][0]
    result = launched(tmp_path, *arguments, "--", SYSTEM_PYTHON, RESIDENT, own, "orphan", "later",
                      tool=tool)
    assert total_under(result.path, "work", "mark" if name == "uprobe" else "hoard") == \
        (MARKS if name == "uprobe" else HOARD_BYTES)


ORPHAN = """
import ctypes, os, sys, threading
def serve():
    os.read(0, 1), library.hoard(), os._exit(0)
library = ctypes.CDLL(sys.argv[1])
os.write(1, b"ready\\n"), os.read(0, 1)
threading.Thread(target=serve).start()
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.mark.parametrize("option", ["--exact", "--inject"])
def test_probes_outlast_the_main_thread_and_the_detaching_of_others(tmp_path, compiled, option):
    """Detaching any uprobe removes its breakpoint from a process whose probed thread has exited."""
    path = tmp_path / "a.transect"
    with running(SYSTEM_PYTHON, "-c", ORPHAN, library(compiled)) as target, \
            sampling(option, "-p", target.pid, "-o", path, command="alloc") as tool:
        tool.send_signal(signal.SIGSTOP)
        print(file=target.stdin, flush=True)
        wait_for(lambda: is_zombie(target.pid))
        for moment in ("before transect notices", "after"):
            with running(SYSTEM_PYTHON, "-c", "input('ready\\n')") as other:
                checked(TRANSECT, "alloc", option, "-p", other.pid, 0.01)
            tool.send_signal(signal.SIGCONT)
            wait_for(lambda: path.exists() and Trace(path, "").loss("gaps of about a second"))
        print(file=target.stdin, flush=True)
        assert tool.wait(TIMEOUT) == 0
    assert total_under(path, "hoard") == pytest.approx(HOARD_BYTES, rel=0.01)
    assert Trace(path, "").loss("gaps of about a second") == 1


EXECS_IN_A_THREAD = """
import os, sys, threading
input("ready\\n")
command = [sys.executable, *sys.argv[1:]]
threading.Thread(target=os.execv, args=[sys.executable, command]).start()
threading.Event().wait()
"""


@pytest.mark.parametrize("arguments,function,expected", [
    (["alloc", "--exact"], "hoard", HOARD_BYTES), (["trace", "--calls"], "step", MARKS),
    (["profile", "-e", "uprobe:c:malloc"], "hoard", 1)], ids=["alloc", "trace", "uprobe"])
def test_probes_outlast_an_exec_by_another_thread(tmp_path, compiled, arguments, function,
                                                  expected):
    """That thread takes the id of the main one, to which the probes were tied."""
    path = tmp_path / "a.transect"
    with running(SYSTEM_PYTHON, "-c", EXECS_IN_A_THREAD, RESIDENT, library(compiled)) as target, \
            sampling(*arguments[1:], "-p", target.pid, "-o", path, command=arguments[0]) as tool:
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "ready\n"
        wait_for(lambda: path.exists() and Trace(path, "").loss("gaps of about a second"))
        print(file=target.stdin, flush=True)
        assert tool.wait(TIMEOUT) == 0
    found = Trace(path, "").calls()[function] if "trace" in arguments else \
        total_under(path, function)
    assert expected <= found < 1.01 * expected + 5


RELOAD = """
import _ctypes, ctypes, os, shutil, signal, sys, time
print("ready", flush=True)
input()
signal.alarm(30)
for source in sys.argv[2:]:
    os.rename(shutil.copy(source, sys.argv[1] + ".new"), sys.argv[1])
    library = ctypes.CDLL(sys.argv[1])
    while ctypes.string_at(library.mark, 1) != b"\\xcc":  # the uprobe's breakpoint
        time.sleep(0.01)
    time.sleep(0.4)
    library.mark(), library.churn(), library.hoard()
    _ctypes.dlclose(library._handle)
"""


@pytest.mark.timing
def test_a_library_unloaded_and_another_in_its_place(tmp_path, compiled):
    sources = library(compiled), library(compiled, "-DDECOY")
    own = shutil.copy(sources[0], tmp_path)
    chosen = {name: commands(own)[name] for name in ("timeline", "uprobe", "sampled", "exact")}
    with running(SYSTEM_PYTHON, "-c", RELOAD, own, *sources) as target:
        paths = watch(tmp_path, target, target.pid, chosen)
    for function in ("grind", "decoy_grind"):
        assert total_under(paths["timeline"], "churn", function) == pytest.approx(100, rel=0.3)
    assert total_under(paths["uprobe"], "<module>", "mark") == 2
    for name in ("sampled", "exact"):
        assert total_under(paths[name], "hoard") == pytest.approx(2 * HOARD_BYTES, rel=0.01)


@pytest.mark.parametrize("place,order", [("plain", ["attach", "attach", "detach"]),
                                         ("merged", ["attach", "detach", "attach"])])
def test_a_replaced_library_is_probed_first_except_on_overlays(tmp_path, compiled, place, order):
    """There, two files can be one inode, and both probes would fire."""
    source, log = library(compiled), tmp_path / "strace.log"
    own = tmp_path / "mount" / place / source.name
    mounts = f"""mkdir mount && mount -t tmpfs none mount && cd mount &&
        mkdir plain lower upper work merged &&
        mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged &&
        cp {source} {own} && exec "$@" """
    result = checked("unshare", "--mount", "sh", "-c", mounts, "sh",
                     "strace", "-f", "-y", "-e", "trace=close,perf_event_open", "-o", log,
                     TRANSECT, "profile", "-e", f"uprobe:{own}:mark", "-f", "--",
                     SYSTEM_PYTHON, "-c", RELOAD, own, source, input="\n", cwd=tmp_path)
    # strace prints a call in two parts if another thread makes one meanwhile.
    attach = r"perf_event_open(?:\(| resumed>).type=(?!PERF_TYPE_SOFTWARE)"
    calls = re.findall(f"{attach}|bpf_link>", log.read_text())
    steps = ["detach" if call == "bpf_link>" else "attach" for call in calls]
    assert steps[steps.index("attach"):][:3] == order and "1 reported" in result.stderr


def uwsgi(folder, compiled, *options):
    application = script(folder, "application.py", "import resident\n"
                         f"resident.main('{library(compiled)}', *{options})")
    return ["uwsgi-core", "--plugin", "python3", "--enable-threads", "--socket", folder / "socket",
            "--honour-stdin", "--pythonpath", PROGRAMS, "--wsgi-file", application]


def test_uwsgi(tmp_path, compiled):
    with running(*uwsgi(tmp_path, compiled)) as target:
        check_every_command(tmp_path, target, ids(target.pid), "resident")


@pytest.mark.timing
def test_launched_uwsgi_loads_its_interpreter_late(tmp_path, compiled):
    command = uwsgi(tmp_path, compiled, "late")
    assert launched(tmp_path, "--inject", "--", *command).calls()["step"] == MARKS


def test_gevent(tmp_path, compiled):
    with running(SYSTEM_PYTHON, RESIDENT, library(compiled), "gevent") as target:
        paths = check_every_command(tmp_path, target, ids(target.pid), "resident",
                                    without=["off-cpu", "usdt"])
    for path in paths.values():
        assert not total_under(path, "work", "bystander")


def test_musl(tmp_path, compiled):
    program = compiled("resident.c", "-O2", "-DPROGRAM", "-idirafter", "/usr/include",
                       "-idirafter", "/usr/include/x86_64-linux-gnu", compiler="musl-gcc")
    chosen = {name: command for name, command in commands(program).items()
              if name not in ("trace", "usdt", "timeline")}
    preloaded = launched(tmp_path, "--", program, tool="alloc", input="\n")
    assert total_under(preloaded.path, "main", "hoard") == pytest.approx(HOARD_BYTES, rel=0.01)
    assert launched(tmp_path, "--", program, input="\n").stdout == "ready\n"
    with running(program) as target:
        dumped = checked(TRANSECT, "dump", "-p", target.pid).stdout
        paths = watch(tmp_path, target, target.pid, chosen)
    assert total_under(paths["profile"], "main", "churn", "grind") == pytest.approx(100, rel=0.3)
    assert total_under(paths["uprobe"], "main", "mark") == MARKS
    for name in ("sampled", "exact"):
        assert total_under(paths[name], "main", "hoard") == pytest.approx(HOARD_BYTES, rel=0.01)
    # musl has no unwind rules, so a stack that ends in it may lack its callers.
    assert total_under(paths["off-cpu"], "do_nanosleep") >= 95_000
    assert f"Thread {target.pid} " in dumped and "libc.so" in dumped


@pytest.mark.parametrize("name", ["timeline", "trace", "sampled", *(
    pytest.param(name, marks=pytest.mark.timing) for name in ("uprobe", "exact"))])
def test_a_process_id_that_is_used_again(tmp_path, compiled, name):
    """In the timeline, the second process has another library, with other names in it."""
    path, own = tmp_path / "twice.transect", library(compiled)
    arguments = [word for word in commands(own)[name][0] if word != "--inject"]
    first = [SYSTEM_PYTHON, RESIDENT, own, "soon" if name in ("uprobe", "exact") else "now"]
    second = [*first[:2], library(compiled, "-DDECOY") if name == "timeline" else own, first[3]]
    checked(*OWN_PIDS, TRANSECT, *arguments, "-o", path, "--", compiled("same_id.c"),
            500, *first, "then", *second)
    if name == "timeline":
        for function in ("grind", "decoy_grind"):
            assert total_under(path, "work", function) == pytest.approx(100, rel=0.3)
        assert len(query(path, "SELECT * FROM threads WHERE tid = 500")) == 2
    elif name == "uprobe":
        assert total_under(path, "step", "mark") == 2 * MARKS
    elif name == "trace":
        assert Trace(path, "").calls()["step"] == 2 * MARKS
    else:
        assert total_under(path, "work", "hoard") == pytest.approx(2 * HOARD_BYTES, rel=0.01)


STRANGER = """
import subprocess, sys, time
def start(pid):
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write(str(pid - 1))
    child = subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.pid == pid and child.stdout.readline()
    return child
named, other = start(500), start(600)
tracer = subprocess.Popen([sys.argv[1], "trace", "--inject", "--children", "-p", "500,600",
                           "-o", sys.argv[2]], stderr=subprocess.PIPE)
tracer.stderr.readline()
named.communicate(b"go")
time.sleep(0.3)
stranger = start(500)
time.sleep(0.5)
print("transect_shim" in open("/proc/500/maps").read())
stranger.communicate(b"go")
other.communicate(b"go")
tracer.communicate()
"""


def test_a_stranger_with_a_targets_id_is_left_alone(tmp_path, compiled):
    path = tmp_path / "named.transect"
    result = checked(*OWN_PIDS, SYSTEM_PYTHON, "-c", STRANGER, TRANSECT, path, SYSTEM_PYTHON,
                     RESIDENT, library(compiled))
    assert result.stdout == "False\n" and Trace(path, "").calls()["step"] == 2 * MARKS
