"""Ruby stacks, on each interpreter, against programs whose right answer is known."""
import re
import shutil
from pathlib import Path

import pytest
from harness import (INCLUDES, NOT_KNOWN_YET, PROGRAMS, ROOT, SCRIPT_FRAME, checked, marked_line,
                     profile, profile_on_cue, sampling_error)

SOURCE = PROGRAMS / "workloads.rb"


def workload(tmp_path, ruby, *arguments, options=()):
    return profile(tmp_path, *options, "--", *ruby.command, SOURCE.name, *arguments, cwd=PROGRAMS)


def burning(stack):
    return stack.has("Object#burn")


def places(stack):
    """Label and line of each frame in our own file."""
    matches = [SCRIPT_FRAME.match(frame) for frame in stack.frames if f"({SOURCE.name}" in frame]
    return [(match["name"], int(match["line"] or 0)) for match in matches]


@pytest.mark.timing
def test_known_split_lands_on_the_right_lines(tmp_path, ruby):
    result = workload(tmp_path, ruby, "split")
    truth = [float(line) for line in result.stdout.split()]
    counts = [result.count(lambda stack: burning(stack) and ("block in Object#split", line)
                           in places(stack))
              for line in (marked_line(SOURCE, part) for part in ("heavy", "light", "middling"))]
    total = sum(counts)
    assert total == result.under("Object#burn") >= 0.9 * 997 * sum(truth)
    for count, seconds in zip(counts, truth):
        share = seconds / sum(truth)
        assert count / total == pytest.approx(share, abs=sampling_error(share, total))
    assert bool(result.under("[jit]")) == ruby.yjit
    result.assert_mostly(lambda stack: stack.whole, 0.99)


def test_labels_and_lines_agree_with_caller_locations(tmp_path, ruby):
    result = workload(tmp_path, ruby, "labels", options=["--frames", "script"])
    theirs = [line.split("\t") for line in result.stdout.strip().split("\n")]
    stack = max(filter(burning, result.stacks), key=lambda stack: stack.count)
    ours = stack.frames[:stack.functions.index("Object#witness")]
    assert len(ours) == len(theirs)
    for frame, (line, label) in zip(ours, theirs):
        name, _, place = frame.partition(f" ({SOURCE.name}:")
        assert (name if ruby.series >= (3, 4) else re.sub(r"[\w:]+[#.]", "", name)) == label
        assert place in ("", f"{line})")
    names = [frame.partition(f" ({SOURCE.name}:")[0] for frame in ours]
    assert names[:2] == ["<main>", "Object#labels"] and "Hash#each_pair" in ours
    assert {"Shop::Cart.load", "Shop::Priced#price", "block (2 levels) in Shop::Cart#total",
            "Shop::Cart#<<", "block in <class:Cart>", "Shop::Cart#rescued"} < set(names)
    assert any(re.match(r"Shop\.a_long_method\w+ \(.*:1302\)", frame) for frame in ours)


def test_very_short_calls_make_no_impossible_stacks(tmp_path, ruby):
    result = workload(tmp_path, ruby, "short_calls", options=["-F", 4999])
    callees = {number: "Object#" + line.split("# calls ")[1]
               for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
               if " # calls " in line}

    def possible(stack):
        frames = places(stack)
        return all(callees.get(line) == name
                   for (_, line), (name, _) in zip(frames, frames[1:]) if name in callees.values()
                   ) and (not stack.whole or stack.has("<main>", "Object#short_calls"))

    result.assert_mostly(possible, 0.999, at_least=2000,
                         among=lambda stack: set(stack.script) & set(callees.values()))
    result.assert_whole(0.99, NOT_KNOWN_YET)


def test_150_alternations_with_c_reach_the_root_in_order(tmp_path, ruby):
    result = workload(tmp_path, ruby, "alternations", 150, options=["--frames", "all"])
    level = ["Object#alternate", "Enumerable#sort_by", "rb_yield", "block in Object#alternate"]

    def exact(stack):
        names = ["rb_yield" if name.startswith("rb_yield") else name for name in stack.functions]
        wanted = iter(names)
        return (stack.whole and "ruby_run_node" in names and "Zlib::Deflate.deflate" in stack.frames
                and all(name in wanted for name in [*level * 150, "deflate"]))

    result.assert_mostly(exact, 0.98, among=lambda stack: stack.has("deflate"))


def test_recursion_1000_deep(tmp_path, ruby):
    workload(tmp_path, ruby, "deep", 1000).assert_mostly(
        lambda stack: stack.whole and stack.script.count("Object#recurse") == 1000, 0.98,
        among=burning)


def test_threads_fibers_forks_ractors_and_collections(tmp_path, ruby):
    result = workload(tmp_path, ruby, "concurrency")
    for name in ("in_fiber", "in_child", "in_ractor"):
        result.assert_mostly(lambda stack: stack.whole and stack.has(
            "block in Object#concurrency", f"Object#{name}", "Object#burn"), 0.97,
            among=lambda stack: stack.has(f"Object#{name}"))
    result.assert_mostly(lambda stack: stack.whole and stack.has("Object#squeeze")
                         and not stack.has("[gc]"), 0.98, among=lambda stack: stack.has("deflate"))
    collecting = ("Object#allocate", marked_line(SOURCE, "collects"))
    result.assert_mostly(lambda stack: stack.has("[gc]"), 0.9, at_least=50,
                         among=lambda stack: collecting in places(stack))


def test_names_survive_reuse_and_compaction(tmp_path, ruby):
    def right(stack):
        names = [name for name in stack.script if name.startswith("Kind")]
        number = re.match(r"Kind(\d+)", names[0])[1] if names else None
        return names == [f"Kind{number}#caller_{number}", f"Kind{number}#made_{number}"]

    workload(tmp_path, ruby, "churn").assert_mostly(right, 1, among=burning)


def test_reloaded_code_gets_its_own_class_and_file(tmp_path, ruby):
    result = profile_on_cue(tmp_path, [*ruby.command, SOURCE.name, "reload"], "-F", 997,
                            cwd=PROGRAMS)
    seen = {frame for stack in filter(burning, result.stacks) for frame in stack.frames
            if "#run (" in frame}
    assert seen == {f"Kind{number}#run (app/gems/file{number}.rb:1)" for number in range(10, 70)}


def test_a_collector_flag_that_cannot_be_found_is_said(tmp_path):
    library = shutil.copy(next(Path("/usr/lib").glob("*/libruby-*.so.*.*.*")), tmp_path)
    symbols = checked("objdump", "-T", library).stdout
    address = re.search(r"^(\w+) .* rb_during_gc$", symbols, re.MULTILINE)[1]
    with open(library, "r+b") as file:
        file.seek(int(address, 16))
        file.write(b"\x31\xc0\xc3".ljust(24, b"\x90"))  # return 0
    result = profile(tmp_path, "--", "env", f"LD_PRELOAD={library}", "/usr/bin/ruby",
                     "--disable-gems", SOURCE, "deep", 1)
    assert "[gc] is not marked" in result.stderr and result.under("Object#burn") > 100


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-fPIE", "-fPIC", "-fPIC -DLINKAGE=static",
                                   "-fPIC -ftls-model=initial-exec", "-fno-pie -no-pie",
                                   "-fPIC -rdynamic", "-fPIC -rdynamic -ftls-model=initial-exec"])
def test_the_thread_state_of_a_statically_linked_interpreter(compiled, compiler, flags):
    libraries = checked("pkg-config", "--cflags", "--libs", "glib-2.0", "libdw").stdout.split()
    sources = [ROOT / f"src/{name}.c"
               for name in ("elf/binary", "arch/x86_64/elf/decode", "elf/functions")]
    checked(compiled("tls_accessor.c", "-O2", *INCLUDES, *flags.split(), *sources, *libraries,
                     compiler=compiler))
