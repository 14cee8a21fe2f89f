"""The shim leaves Ruby's speed, its stack overflows and other users of its hooks as they were."""

import json

import pytest

from harness import PROGRAMS, TIMEOUT, TRANSECT, checked, run, running, sampling
from tracing import attached, launched, script, stop

LIBRARY = """\
def chosen(number) = number.abs + 1
def other(number) = number.abs + 2
define_method(:chosen_block) { 3 }
"""
ROUNDS = 200
# Those of selection.rb. Two of them are also called once by the class's body.
CART = {"Shop::Cart.open": 100, "Shop::Cart.close": 100, "Shop::Cart#total": 100,
        "block in Shop::Cart#total": 200, "Shop::Cart#check": 100, "Shop::Cart#defined": 100,
        "Shop::Cart#evaluated": 100, "Shop::Cart#executed": 100, "Shop::Cart.added": 100,
        "Shop::Cart#compiled": 100}
OTHERS = {"Sized#size": 100, "Shelf#total": 100, "Object#outside": 100}


def with_yjit(ruby):
    """The system's Ruby has no variant with YJIT, so it gets it here."""
    return [*ruby.command, "--yjit"] if ruby.series == (3, 1) else ruby.command


def ask(target):
    print(file=target.stdin, flush=True)
    return json.loads(target.stdout.readline())


def before_during_and_after(folder, ruby, arguments, *options, tool="trace"):
    library, path = script(folder, "library.rb", LIBRARY), folder / "out.transect"
    with running(*with_yjit(ruby), PROGRAMS / "bystanders.rb", library, *options) as target:
        before = ask(target)
        with sampling(*arguments, "--inject", "-p", target.pid, "-o", path, command=tool) as tracer:
            during = ask(target)
            trace = stop(tracer, path)
        # The first may be needed for the hooks to come off.
        return before, during, [ask(target), ask(target)][1], trace


@pytest.mark.parametrize("kind", ["--calls", "--lines"])
def test_only_changes_no_other_code_and_nothing_lasts(ruby, tmp_path, kind):
    before, during, after, trace = before_during_and_after(tmp_path, ruby,
                                                           [kind, "--only", "chosen"])
    has_yjit = ruby.yjit or ruby.series == (3, 1)
    assert before == after == {"changed": [], "compiled": ["chosen", "other"] if has_yjit else []}
    assert during["changed"] == ["chosen"]
    assert ("other" in during["compiled"]) == has_yjit
    if kind == "--calls":
        assert trace.calls() == {"Object#chosen": ROUNDS}
        assert "built-in methods are not counted" in trace.stderr
    assert "Restart" not in trace.stderr


@pytest.mark.parametrize("tool, kinds", [("trace", ["--gc", "--objects", "--imports"]),
                                         ("alloc", ["--objects"])])
def test_other_kinds_change_no_code(ruby, tmp_path, tool, kinds):
    before, during, after, _ = before_during_and_after(tmp_path, ruby, kinds, tool=tool)
    assert before == during == after


def test_the_programs_own_hooks_see_the_same(ruby, tmp_path):
    before, during, after, trace = before_during_and_after(
        tmp_path, ruby, ["--calls", "--lines", "--objects", "--imports", "--only", "chosen*"],
        "hooks")
    assert before["calls"] == dict.fromkeys(["chosen", "other", "chosen_block"], ROUNDS)
    assert before == during == after and before["allocated_at"]
    assert trace.calls() == {"Object#chosen": ROUNDS, "Object#chosen_block": ROUNDS}


@pytest.mark.parametrize("options", [[], ["--only", "chosen", "--c-methods"]])
def test_a_lasting_cost_is_said_before_and_after(tmp_path, options):
    library = script(tmp_path, "library.rb", LIBRARY)
    with running("ruby", PROGRAMS / "bystanders.rb", library) as target:
        result = run(TRANSECT, "trace", *options, "--inject", "-o", tmp_path / "out.txt", "-p",
                     target.pid, 0.3)
    before, after = result.stderr.split("Tracing calls of")
    assert "slows it for good" in before and "Restart the worker" in before
    assert "times slower" in after and "Restart the worker" in after


@pytest.mark.no_root
def test_a_launch_says_the_cost_and_leaves_nothing_to_restart(tmp_path):
    stderr = launched(tmp_path, "--calls", "--objects", "--", "ruby", "-e", "1").stderr
    assert "keeps YJIT from compiling" in stderr and "machine stack overflows" in stderr
    assert "Restart" not in stderr


@pytest.mark.no_root
def test_nor_does_a_launch_whose_child_outlives_the_trace(tmp_path):
    program = """
reader, writer = IO.pipe
fork { [$stdout, $stderr].each { _1.reopen(File::NULL) }; writer.close; sleep 2 }
writer.close
reader.read
"""
    assert "Restart" not in launched(tmp_path, "--only", "f", "--", "ruby", "-e", program).stderr


@pytest.mark.parametrize("moment", ["launch", "early", "late"])
@pytest.mark.parametrize("patterns, expected", [
    (["--only", "Cart#*", "--only", "Cart.*"], CART),
    (["--only", "shop.rb", "--skip", "Cart.*"],
     {name: count for name, count in (CART | OTHERS).items() if "Cart." not in name}),
], ids=["class", "file"])
def test_only_finds_every_kind_of_method(ruby, tmp_path, moment, patterns, expected):
    command = [*ruby.command, PROGRAMS / "selection.rb"]
    trace = (launched(tmp_path, *patterns, "--no-c-methods", "--", *command) if moment == "launch"
             else attached(tmp_path, [*patterns, "--inject"], [*command, moment]))
    if moment != "early":
        expected = {name: count + count // 100 if name.endswith(("Cart#total", "close")) else count
                    for name, count in expected.items()}
    if "shop.rb" in patterns:
        expected = {name: count for name, count in expected.items() if "evaluated" not in name}
    counted = {name: count for name, count in trace.calls().items() if count and "<" not in name}
    assert counted == expected and not trace.losses()


def test_cycles_with_only(ruby):
    with running(*with_yjit(ruby), PROGRAMS / "churn.rb") as target:
        for pattern in ("*", "churn.rb", "Object#*", "*"):
            checked(TRANSECT, "trace", "--inject", "--calls", "--lines", "--imports", "--only",
                    pattern, "-p", target.pid, 0.1)
        outcome = json.loads(target.communicate("done\n", TIMEOUT)[0])
    assert (target.returncode, outcome["results"]) == (0, 1)


@pytest.mark.no_root
def test_only_says_that_ractors_are_not_traced(ruby, tmp_path):
    program = "def f = 1\nf\nr = Ractor.new { 5.times { f } }\nr.take rescue r.join"
    trace = launched(tmp_path, "--only", "f", "--no-c-methods", "--", *ruby.command, "-e", program)
    assert trace.calls() == {"Object#f": 1} and trace.loss("Ractors") == 1


@pytest.mark.parametrize("tool, kind", [("trace", "--objects"), ("alloc", "--objects"),
                                        ("trace", "--calls")])
def test_machine_stack_overflows(ruby, tmp_path, tool, kind):
    """The limit on CPU time ends a program that spins."""
    trace = launched(tmp_path, kind, "--", "prlimit", "--cpu=20", f"--stack={512 << 10}",
                     *ruby.command, PROGRAMS / "overflow.rb", tool=tool)
    assert trace.stdout.split() == 6 * ["survived"]
    if kind == "--calls":
        assert trace.calls()["Object#after_overflow"] == 6
        return
    assert trace.loss("machine stack was nearly full") >= 3
    if tool == "trace":
        assert trace.objects()["Survivor"][0] == 6
