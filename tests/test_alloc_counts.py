"""transect alloc gives the right answer on programs whose allocations are known."""
import math
import subprocess

import pytest
import tracing
from harness import PROGRAMS, SYSTEM_PYTHON, environment

MIB = 1 << 20
LIBRARIES = "/usr/lib/x86_64-linux-gnu/"
ALLOCATORS = {"glibc": "", "jemalloc": LIBRARIES + "libjemalloc.so.2",
              "tcmalloc": LIBRARIES + "libtcmalloc_minimal.so.4",
              "mimalloc": LIBRARIES + "libmimalloc.so.2"}
PYTHON, RUBY = PROGRAMS / "allocations.py", PROGRAMS / "allocations.rb"
EVERY = ["--sample-bytes", "1"]

# Each operation's count and bytes: allocated, and then live.
KNOWN_C = {
    "by_malloc": (100, 100_000, 0, 0), "by_calloc": (50, 150_000, 0, 0),
    "by_realloc": (20, 21_000, 1, 2000), "by_aligning": (30, 21_400, 0, 0),
    "by_library": (30, 390, 0, 0), "by_large": (3, 192 * MIB, 0, 0),
    "by_mmap": (1, 4 * MIB, 2, 3 * MIB), "failing": (1, 500, 1, 500),
    "handed_over": (100, 500_000, 10, 50_000), "in_fiber": (1, 777, 1, 777)}


def launched(folder, *arguments, **options):
    return tracing.launched(folder, *arguments, tool="alloc", stdin=subprocess.DEVNULL, **options)


def capture(folder, how, options, command, allocator="glibc"):
    env = {"LD_PRELOAD": ALLOCATORS[allocator]} if ALLOCATORS[allocator] else {}
    if how == "launched":
        return launched(folder, *options, "--", *command, env=environment(**env))
    result = tracing.attached(folder, [*options, *(["--inject"] if how == "injected" else [])],
                              command, tool="alloc", env=environment(**env))
    assert result.status == 0
    return result


def assert_estimate(found, count, size, distance):
    """Within five standard deviations of the number of samples, and rounding."""
    chance = -math.expm1(-size / distance)
    error = 5 * math.sqrt(count * (1 - chance) / chance) + 1
    assert abs(found[0] - count) <= error and abs(found[1] - count * size) <= error * size


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("allocations.c", "-O0", "-fno-builtin", "-pthread")


def assert_known_c(result, leave_out=()):
    wanted = {name: counts for name, counts in KNOWN_C.items() if name not in leave_out}
    assert {name: result.blocks(name) + result.blocks(name, "live") for name in wanted} == wanted


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("how", ["launched", "attached"])
def test_exact_in_c(tmp_path, program, allocator, how):
    result = capture(tmp_path, how, ["--exact"], [program, "known"], allocator)
    assert_known_c(result)
    assert "slow" in result.stderr and not result.loss("missing")
    assert {(row["file"], row["type"]) for row in result.rows("allocations", "name LIKE 'by_%'")
            } == {("allocations", "native")}


@pytest.mark.parametrize("compiler,flags", [
    ("gcc", ["-static"]), ("gcc", [ALLOCATORS["jemalloc"]]), ("musl-gcc", []),
    ("musl-gcc", ["-static"])], ids=["static", "linked-jemalloc", "musl", "static-musl"])
def test_exact_finds_the_allocator(tmp_path, compiled, compiler, flags):
    path = compiled("allocations.c", "-O0", "-fno-builtin", "-pthread", *flags, compiler=compiler)
    # A static program's strdup is its own, and musl's cannot be unwound.
    assert_known_c(capture(tmp_path, "launched", ["--exact"], [path, "known"]),
                   ["by_library"] if "-static" in flags or compiler != "gcc" else [])


@pytest.mark.parametrize("how,allocator", [
    ("launched", "glibc"), ("launched", "jemalloc"), ("injected", "glibc"),
    ("injected", "jemalloc"), ("attached", "glibc")])
def test_sampling_every_byte_misses_nothing(tmp_path, program, how, allocator):
    assert_known_c(capture(tmp_path, how, EVERY, [program, "known"], allocator), ["by_library"])


@pytest.mark.parametrize("how", ["launched", "injected"])
def test_estimates_in_c(tmp_path, program, how):
    result = capture(tmp_path, how, [], [program, "sizes"])
    for size in (16, 1000, 65536, 524288, 64 * MIB):
        assert_estimate(result.blocks(f"size_{size}"), 128 * MIB // size, size, 512 * 1024)


@pytest.mark.parametrize("deepest", ["realloc", "munmap"])
@pytest.mark.parametrize("how", ["launched", "injected"])
def test_sampling_goes_on_after_a_jump_out_of_a_hook(tmp_path, compiled, how, deepest):
    path = compiled("jumps_out.c", "-O0", "-fno-builtin")
    result = capture(tmp_path, how, [], [path, deepest])
    assert_estimate(result.blocks("afterwards"), 200, MIB, 512 * 1024)


def test_estimates_from_probes(tmp_path, program):
    result = capture(tmp_path, "attached", ["--sample-bytes", "1M"], [program, "peak"])
    assert_estimate(result.blocks("after_peak", bucket=MIB), 200, MIB, MIB)
    assert_estimate(result.blocks("at_peak", "peak"), 100, MIB, MIB)
    assert result.blocks("at_peak", "live") == (0, 0)


@pytest.mark.parametrize("options", [["--exact"], EVERY], ids=["exact", "sampled"])
class TestInBothModes:
    def test_peak(self, tmp_path, program, options):
        result = launched(tmp_path, "--peak", *options, "--", program, "peak")
        first = result.rows("allocations")[0]
        assert (first["name"], first["count"], first["bytes"]) == ("at_peak", 100, 100 * MIB)
        assert result.blocks("after_peak", "peak") == result.blocks("at_peak", "live") == (0, 0)
        assert result.blocks("after_peak", "live") == (1, 2 * MIB)

    @pytest.mark.timing
    def test_a_child_frees_only_its_own_copies(self, tmp_path, program, options):
        result = launched(tmp_path, *options, "--", program, "forks")
        assert result.blocks("at_peak", "live") == (100, 100 * MIB)
        assert result.blocks("in_child", "live") == (7, 7 * MIB)

    def test_survives_a_kill(self, tmp_path, program, options):
        result = launched(tmp_path, "--live", *options, "--", program, "killed", status=137)
        assert result.rows("allocations")[0]["bytes"] == 100 * MIB

    @pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
    def test_exceptions(self, tmp_path, compiled, options, allocator):
        path = compiled("allocations.cc", "-O0", compiler="g++")
        result = capture(tmp_path, "launched", options, [path], allocator)
        assert result.stdout == "100 caught\n"
        if allocator == "jemalloc" and options == EVERY:
            assert "operator new of its own" in result.stderr
        else:
            assert result.blocks("throws", bucket=2048) == (50, 150_000)
        assert result.blocks("throws", "live", 2048) == (0, 0)
        assert not result.rows("allocations", "bucket > 1e9")

    def test_a_full_table_is_counted(self, tmp_path, program, options):
        result = launched(tmp_path, "--live-blocks", "150", *options, "--", program, "killed",
                          status=137)
        live = sum(row["live_count"] for row in result.rows("allocation_stacks"))
        assert result.blocks("at_peak") == (100, 100 * MIB) and live == 150
        assert result.loss("table of live blocks was full") + result.blocks("at_peak", "live")[0] \
            == 100
        assert "--live-blocks" in result.stderr


def test_the_shims_table_fills(tmp_path, program):
    result = launched(tmp_path, *EVERY, "--buffer-size", "131072", "--", program, "hoard")
    assert result.blocks("hoard")[0] == 300_000
    assert 0 < result.loss("was full") == 300_000 - result.blocks("hoard", "live")[0]


def by_operation(result, file):
    return {(row["type"], row["name"], row["bucket"]): (row["count"], row["bytes"])
            for row in result.rows("allocations", f"file = '{file}' AND bucket >= 16384")}


def assert_known_python(result, minor):
    assert by_operation(result, "allocations.py").items() >= {
        ("objnew", "Cart", 16384): (20, 400_000),
        ("method", "Cart.total" if minor >= 11 else "total", 32768): (60, 2_400_000),
        ("method", "outer", 65536): (20, 1_400_000),
        ("method", "generate", 131072): (5, 700_000)}.items()


def assert_known_ruby(result):
    found = by_operation(result, "allocations.rb")
    assert found.items() >= {
        ("objnew", "Cart", 16384): (20, 400_000),
        ("method", "Cart#total", 32768): (60, 2_400_000),
        ("method", "Object#outer", 65536): (20, 1_400_000),
        ("method", "Object#in_fiber", 131072): (2, 280_000)}.items()
    assert found["objnew", "String", 262144][0] == 7


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_exact_from_the_start(tmp_path, allocator):
    for command in ([SYSTEM_PYTHON, PYTHON], ["ruby", "--disable-gems", RUBY]):
        result = capture(tmp_path, "launched", ["--exact"], [*command, "known"], allocator)
        assert_known_python(result, 11) if PYTHON in command else assert_known_ruby(result)
        assert result.rows("allocations", "type = 'startup'") and not result.loss("missing")


def test_exact_in_python(tmp_path, python):
    result = capture(tmp_path, "attached", ["--exact"], [python.path, PYTHON, "known"])
    assert_known_python(result, python.minor)


def test_exact_in_ruby(tmp_path, ruby):
    assert_known_ruby(capture(tmp_path, "attached", ["--exact"], [*ruby.command, RUBY, "known"]))


@pytest.mark.parametrize("how", ["launched", "injected"])
def test_estimates_in_python(tmp_path, build, how):
    result = capture(tmp_path, how, ["--sample-bytes", "64K"], [build.path, PYTHON, "sizes"])
    smallest = int(result.stdout.split()[-1])
    assert_estimate(result.blocks("smallest"), 1 << 20, smallest, 65536)
    for size in (256, 4096, 65536, MIB, 64 * MIB):
        assert_estimate(result.blocks("sized", bucket=size), 64 * MIB // size, size, 65536)


@pytest.mark.parametrize("how", ["launched", "injected"])
def test_estimates_in_ruby(tmp_path, ruby, how):
    result = capture(tmp_path, how, ["--sample-bytes", "32K"], [*ruby.command, RUBY, "sizes"])
    for size in (16, 256, 4096, 65536, MIB, 64 * MIB):
        assert_estimate(result.blocks("IO::Buffer", bucket=size),
                        min(64 * MIB // size, 1 << 19), size, 32768)


@pytest.mark.parametrize("how", ["launched", "injected"])
def test_rubys_slots(tmp_path, ruby, how):
    result = capture(tmp_path, how, ["--objects", "--sample-bytes", "8K"],
                     [*ruby.command, RUBY, "objects"])
    assert_estimate(result.blocks("Object#slots", bucket=32), 1_000_000, 40, 8192)
    assert result.blocks("Object#slots", "live", 32)[0] < 2000
    assert_estimate(result.blocks("Object#keep_slots", "live", 32), 50_000, 40, 8192)


@pytest.mark.parametrize("how", ["launched", "injected", "attached"])
@pytest.mark.parametrize("command,name", [
    ([SYSTEM_PYTHON, PYTHON], "leak"), (["ruby", "--disable-gems", RUBY], "Object#leak")],
    ids=["python", "ruby"])
def test_a_planted_leak_ranks_first(tmp_path, command, name, how):
    result = capture(tmp_path, how, ["--live", "--sample-bytes", "64K"], [*command, "leaks"])
    assert result.rows("allocations")[0]["name"] == name
    assert_estimate(result.blocks(name, "live", 16384), 1000, 20000, 65536)
    assert_estimate(result.blocks(name.replace("leak", "churn"), bucket=16384), 10000, 20000, 65536)
    assert ("without --inject" in result.stderr) == (how == "attached")
