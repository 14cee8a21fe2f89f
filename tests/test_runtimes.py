"""One process with two interpreters, or with an interpreter and another JIT."""
import pytest
from harness import SYSTEM_PYTHON, checked, profile_busy, running, sampling_error
from test_names import with_own_tmp

# Python calls Ruby, which calls back into Python.
NESTED = '''
import ctypes, sys
ruby = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
ruby.ruby_setup()
def innermost():
    total = 0
    for number in range(200000):
        total += number
    return 4  # nil
callback = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(lambda self: innermost())
ruby.rb_define_global_function(b"call_back", callback, 0)
def outermost():
    print("ready", flush=True)
    ruby.rb_eval_string(b"def middle; call_back; end; while true; middle; end")
outermost()
'''
LAYERS = ["<module>", "outermost", "<main>", "Object#middle", "Kernel#call_back", "<lambda>",
          "innermost"]


@pytest.fixture(scope="module")
def libruby():
    return next(word for word in checked("ldd", "/usr/bin/ruby").stdout.split()
                if word.startswith("/") and "/libruby" in word)


@pytest.mark.parametrize("backend", ["bpf", "host"])
def test_both_interpreters_are_in_one_stack(tmp_path, libruby, backend):
    with running(SYSTEM_PYTHON, "-c", NESTED, libruby) as target:
        result = profile_busy(tmp_path, target.pid, 1, "-p", target.pid, "-F", 499,
                              "--frames", "script", "--backend", backend)
    assert "CPython 3" in result.stderr and "Ruby 3" in result.stderr
    result.assert_mostly(lambda stack: stack.functions == LAYERS, 0.95,
                         among=lambda stack: stack.has("innermost"))
    assert result.under("innermost") > result.total / 2


# Two copies of a loop, of which the second runs three times as long.
GENERATED = '''
import ctypes, mmap, os, subprocess, time
subprocess.run("cc -O1 -fno-omit-frame-pointer -xc -c -o spin.o -".split(), input=b"""
    void spin(long count) { volatile char *room = __builtin_alloca(8); while (count--) *room = 1; }
    """, check=True)
subprocess.run(["objcopy", "-O", "binary", "-j", ".text", "spin.o", "spin"], check=True)
code = open("spin", "rb").read().ljust(256)
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, prot=7)
memory.write(2 * code)
start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
    print(f"{start:x} 100 first\\n{start + 256:x} 100 second", file=file)
loops = [ctypes.CFUNCTYPE(None, ctypes.c_long)(start + offset) for offset in (0, 256)]
def alternate():
    while time.process_time() < 4.5:
        for loop, count in zip(loops, (100000, 300000)):
            loop(count)
alternate()
'''


def test_a_perf_map_names_another_jits_code_beside_an_interpreter(tmp_path):
    result = with_own_tmp(tmp_path, SYSTEM_PYTHON, "-c", GENERATED)
    first, second = (result.under("alternate", name) for name in ("first", "second"))
    assert first + second > 1000
    assert abs(first / (first + second) - 0.25) < sampling_error(0.25, first + second)
