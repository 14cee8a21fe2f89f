"""Static probes: the shim's for other tools, our header's, an interpreter's own, and their list."""

import re
import signal
import subprocess

import pytest

from harness import (CACHE, PROGRAMS, ROOT, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, marked_line,
                     run, running, started)
from tracing import EVERYTHING, attached, launched, script

EXAMPLE = ROOT / "examples" / "stack_machine.c"
STRICT = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]


def count_with_bpftrace(command, probes):
    """`probes` maps a name to a provider's probe and a condition."""
    with running(*command, "wait") as target, \
            started(TRANSECT, "trace", "--probes", "--inject", "-p", target.pid,
                    stderr=subprocess.STDOUT) as tracer:
        shim = re.fullmatch(r"Static probes are in (/\S+)\n", tracer.stdout.readline())[1]
        assert any(line.startswith("Tracing") for line in tracer.stdout)
        program = " ".join(f"usdt:{shim}:{probe} /{condition}/ {{ @{name} = count(); }}"
                           for name, (probe, condition) in probes.items())
        with started("bpftrace", "-B", "none", "-p", target.pid, "-e",
                     program + ' interval:ms:20 { printf("on\\n"); }') as counter:
            assert "on\n" in counter.stdout
            target.communicate("go\n", TIMEOUT)
            counter.send_signal(signal.SIGINT)
            text = counter.communicate(timeout=TIMEOUT)[0]
    return {name: int(count) for name, count in re.findall(r"@(\w+): (\d+)", text)}


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_bpftrace_on_a_python_without_probes(version):
    python, program = CACHE / f"python-{version}/bin/python", PROGRAMS / "exact.py"
    assert "no static probes" in checked(TRANSECT, "probes", python).stderr
    assert count_with_bpftrace([python, program], {
        "entries": ("python:function__entry", 'str(arg1) == "fib" && arg2 == 22'),
        "returns": ("python:function__return", 'str(arg1) == "leaf"'),
        "lines": ("python:line",
                  f'str(arg1) == "catcher" && arg2 == {marked_line(program, "caught")}'),
        "starts": ("python:gc__start", "arg0 == 1"),
        "ends": ("python:gc__done", "arg0 == 50"),
        "made": ("python:instance__new__done", 'str(arg0) == "Widget" && str(arg1) == "__main__"'),
        "freed": ("python:instance__delete__start", 'str(arg0) == "Widget"'),
    }) == {"entries": 1973, "returns": 1120, "lines": 40, "starts": 2, "ends": 5, "made": 1000,
           "freed": 750}


@pytest.mark.matrix
def test_bpftrace_on_a_ruby_without_probes():
    assert count_with_bpftrace([CACHE / "ruby-3.4/bin/ruby", PROGRAMS / "exact.rb"], {
        "entries": ("ruby:method__entry",
                    'str(arg0) == "Object" && str(arg1) == "fib" && arg3 == 13'),
        "returns": ("ruby:method__return", 'str(arg1) == "thrower"'),
        "built_in": ("ruby:cmethod__entry", 'str(arg0) == "Integer" && str(arg1) == "to_s"'),
        "made": ("ruby:object__create", 'str(arg0) == "Widget"'),
        "freed": ("ruby:instance__delete__done", 'str(arg0) == "Widget"'),
        "marks": ("ruby:gc__mark__begin", "1"),
    }) == {"entries": 1973, "returns": 40, "built_in": 1158, "made": 1000, "freed": 750, "marks": 5}


def test_the_example_interpreter(compiled, tmp_path):
    trace = launched(tmp_path, *EVERYTHING, "--", compiled(EXAMPLE, *STRICT), "fib.stack",
                     cwd=ROOT / "examples")
    assert (trace.stdout, trace.losses()) == ("610\n", {})
    assert trace.calls("fib.stack") == {"main": 1, "fib": 1973}
    assert (trace.hits("fib.stack")[2], trace.hits("fib.stack")[7]) == (1973, 986)
    assert trace.objects() == {"Box": (1973, 1973)}
    gcs = trace.rows("gcs")
    assert [row["collected"] for row in gcs] == [100] * 19 + [73]
    assert gcs[0]["cause"].startswith("main (fib.stack:18);fib (fib.stack:1);fib (")
    result = run(TRANSECT, "trace", "--imports", "--", compiled(EXAMPLE, *STRICT))
    assert result.returncode == 1 and "no probes for --imports" in result.stderr


def test_switched_off_the_header_leaves_nothing(compiled, tmp_path):
    def code(source, *flags):
        checked("gcc", *STRICT, *flags, "-c", "-o", tmp_path / "machine.o", source)
        return checked("objdump", "--full-contents", tmp_path / "machine.o").stdout

    bare = re.sub(r"^(\s*TRANSECT_.*|#include <transect.*|\s*long collected = .*)$", "",
                  EXAMPLE.read_text(), flags=re.MULTILINE)
    assert code(EXAMPLE, "-DTRANSECT_PROBES=0") == code(script(tmp_path, EXAMPLE.name, bare))
    assert "stapsdt" in code(EXAMPLE)


@pytest.mark.parametrize("compiler",
                         [["gcc", "-std=c99", "-pedantic"], ["clang"], ["g++", "-xc++"]])
def test_the_header_in_several_files(tmp_path, compiler):
    body = """#include <transect/probes.h>
        int %s(void) { int calls = 0; TRANSECT_LINE("f", "g", ++calls);
                       return calls + TRANSECT_GC_START_ENABLED(); }\n"""
    files = [script(tmp_path, f"{name}.c", body % name) for name in ("main", "other")]
    for switch in (0, 1):
        checked(*compiler, *STRICT, f"-DTRANSECT_PROBES={switch}", *files, "-o", tmp_path / "both")
        checked(tmp_path / "both")


def test_debians_python_by_its_own_probes(tmp_path):
    program = PROGRAMS / "exact.py"
    trace = attached(tmp_path, ["--calls", "--lines", "--gc"], [SYSTEM_PYTHON, program, "wait"])
    assert [trace.calls()[name] for name in ("fib", "leaf", "thrower")] == [1973, 1120, 40]
    assert trace.hits("exact.py")[marked_line(program, "twice in three")] == 200
    assert len(trace.rows("gcs", "cause != ''")) == 6
    assert "Python's own probes" in trace.stderr
    imports = attached(tmp_path, ["--imports"], [SYSTEM_PYTHON, "-c", "print('ready', flush=True); "
                                                 "input(); import colorsys"])
    assert [row["module"] for row in imports.rows("imports")] == ["colorsys"]


def test_collections_with_nothing_loaded(python, tmp_path):
    trace = attached(tmp_path, ["--gc"], [python.path, script(tmp_path, "collects.py", """
import gc, sys, threading
def collect(generation):
    gc.collect()
    for _ in range(40):
        cycle = []
        cycle.append(cycle)
    del cycle
    gc.collect(generation)
gc.disable()
print("ready", flush=True)
sys.stdin.readline()
collect(0)
thread = threading.Thread(target=collect, args=[1])
thread.start()
thread.join()
print("transect_shim" in open("/proc/self/maps").read())
""")])
    gcs = trace.rows("gcs", "cause LIKE '%collect (%'")
    assert [row["generation"] for row in gcs] == [2, 0, 2, 1]
    assert [(row["collected"], row["cause"][-3:]) for row in gcs[1::2]] == [(40, ":9)")] * 2
    assert gcs[0]["tid"] != gcs[2]["tid"] and trace.stdout == "False\n"


def test_debians_ruby_by_its_own_probes(tmp_path):
    trace = attached(tmp_path, ["--gc", "--objects"], ["ruby", PROGRAMS / "exact.rb", "wait"])
    gcs = trace.rows("gcs", "cause LIKE '%Object#collect (%'")
    assert [(row["generation"], row["collected"]) for row in gcs] == [(None, None)] * 5
    assert trace.objects()["Widget"] == (1000, None) and "--inject counts all" in trace.stderr


def test_listing(compiled, tmp_path):
    listed = checked(TRANSECT, "probes", compiled(EXAMPLE, *STRICT)).stdout
    assert re.search(r"^transect:function__entry +\d+  yes +char \*file, char \*function, int",
                     listed, re.MULTILINE)
    own = checked(TRANSECT, "probes", "--sites", SYSTEM_PYTHON).stdout
    assert own.count("\npython:") == \
        checked("readelf", "-n", SYSTEM_PYTHON).stdout.count("Provider:")
    with running("ruby", PROGRAMS / "exact.rb", "wait") as target:
        assert "ruby:gc__mark__begin" in checked(TRANSECT, "probes", "-p", target.pid).stdout
    mistakes = [([], 2, "needs a file"), ([tmp_path], 1, "not a readable file"),
                ([EXAMPLE], 1, "not an ELF"), (["-p", 2 ** 30], 1, "no such")]
    for arguments, status, words in mistakes:
        result = run(TRANSECT, "probes", *arguments)
        assert result.returncode == status and words in result.stderr
