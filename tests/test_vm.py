"""The oldest supported verifier, whole-machine modes, and kernels set up against us."""
import json
import re
import shutil

import pytest
import vm
from harness import PROGRAMS, ROOT, TRANSECT, WORKLOADS, Profile, checked, text_records

pytestmark = pytest.mark.vm


@pytest.fixture(scope="module", params=vm.KERNELS)
def results(request, tmp_path_factory, compiled):
    kernel = vm.KERNELS[request.param]
    if not kernel.exists():
        pytest.skip(f"{kernel} is missing: run tools/fetch-kernel")
    programs = [compiled("shapes.c", "-O2"), shutil.which("bpftool"),
                "/usr/bin/ruby", "/usr/bin/nice", "/usr/bin/setpriv", "/usr/bin/script",
                compiled("known_work.c", "-O2"), compiled("crowd.c", "-O0", "-pthread"),
                compiled("states/waits.c", "-O1", "-pthread"),
                compiled("allocations.c", "-O0", "-fno-builtin"),
                compiled(ROOT / "examples/stack_machine.c", "-O2", f"-I{ROOT}/include")]
    found = vm.boot(tmp_path_factory.mktemp("vm"), kernel, PROGRAMS / "vm_scenarios.sh", programs,
                    [WORKLOADS, kernel.with_name("brd.ko"), PROGRAMS / "workloads.rb",
                     PROGRAMS / "naps.py", ROOT / "examples/fib.stack"])
    assert found["release"].startswith(f"{request.param}.")
    return found


def profile(results, name):
    assert results[f"{name}.status"] == "0\n", results[f"{name}.err"] + results["script.log"]
    return Profile(results[f"{name}.out"], results[f"{name}.err"])


def busy(result):
    """Which of the three busy programs were sampled, with whole stacks."""
    return {name for name in ("plain", "callback", "serve") if result.under("_start", name)}


def test_every_program_passes_the_old_verifier_and_walks(results):
    profile(results, "launched").assert_mostly(
        lambda stack: stack.frames[0] == "_start" and stack.script.count("alternate") == 20, 0.95,
        among=lambda stack: stack.has("burn"), at_least=50)
    assert "WARNING" not in results["dmesg.log"].split("Run /init")[1]
    assert results["programs_left"] == ""


def test_the_program_needs_none_of_our_libraries(results):
    ours = set(re.findall(r"(\S+) => ", checked("ldd", TRANSECT).stdout))
    assert ours & set(results["libraries"].split()) == {"libc.so.6", "libm.so.6"}
    assert "\nrecurse,/tools/workloads.py,14,3," in results["bare_trace.out"]
    assert results["bare_report.status"] == "0\n", results["bare_report.err"]
    for page, function in [("launched.html", "alternate"), ("bare_report.out", "recurse")]:
        assert f'"{function}"' in results[page] and results[page].rstrip().endswith("</html>")


def test_whole_machine(results):
    result = profile(results, "machine")
    assert busy(result) == {"plain", "callback", "serve"}
    result.assert_mostly(lambda stack: stack.whole, 0.95)
    assert not result.count(lambda stack: stack.comm == "kallsyms"), "our start-up was sampled"


def test_idle_only_when_asked_for(results):
    def idle(stack):
        return stack.comm.startswith("swapper/")

    assert profile(results, "idle").count(lambda stack: idle(stack) and stack.has("do_idle")) > 100
    assert not profile(results, "not_idle").count(idle)


@pytest.mark.parametrize("name,expected", [
    ("one_cpu", "plain"), ("cgroupmap", "plain"), ("mntnsmap", "callback"), ("thread", "serve")])
def test_filters(results, name, expected):
    assert busy(profile(results, name)) == {expected}


def test_heading(results):
    assert results["heading.out"].startswith(
        "Sampling at 199 Hertz of all threads by user stack on CPU#1 for 1 secs.\n\n")
    assert {"shapes", "python3"} <= {comm for _, comm, _, _ in text_records(results["heading.out"])}


def test_a_cgroup_with_those_below_it_and_newcomers(results):
    result = profile(results, "cgroup")
    assert busy(result) == {"plain"}
    assert result.under("_start", "deep", "burn") > 50


def test_processes_outside_our_pid_namespace_are_missed_not_misnamed(results):
    result = profile(results, "own_namespace")
    result.assert_mostly(lambda stack: stack.frames[0] == "[Missed User Stack]", 1,
                         among=lambda stack: stack.comm == "shapes")
    assert "stack traces could not be displayed" in result.stderr


def test_hidden_kernel_addresses_give_no_names(results):
    result = profile(results, "hidden_kernel")
    assert "kptr_restrict" in result.stderr
    assert {frame for stack in result.stacks for frame in stack.frames} == {"[unknown]"}


@pytest.mark.parametrize("name,message", [
    ("wrong_map", "not a hash with 8-byte keys"), ("no_btf", "CONFIG_DEBUG_INFO_BTF")])
def test_errors(results, name, message):
    assert (results[f"{name}.status"], results[f"{name}.out"]) == ("1\n", "")
    assert message in results[f"{name}.err"]


def test_ruby(results):
    profile(results, "ruby").assert_mostly(
        lambda stack: stack.has("_start", "<main>", "Object#deep", "Object#recurse"), 0.95,
        among=lambda stack: stack.has("Object#burn"), at_least=50)


def test_a_module_that_is_loaded_mid_run_has_names(results):
    assert profile(results, "module").under("vfs_write", "brd_submit_bio")


def as_json(results, name):
    assert results[f"{name}.status"] == "0\n", results[f"{name}.err"]
    # The program may have printed before it.
    return json.loads(results[f"{name}.out"][results[f"{name}.out"].index("["):])


def test_waits_on_a_kernel_that_walks_at_every_switch(results):
    result = profile(results, "waits")
    assert result.under("_start", "waiter", "[woken by python3]", "holder") > 0.9e6
    assert result.under("holder", "[woken by an interrupt]") > 0.95e6


@pytest.mark.parametrize("name", ["states", "states_attached"])
def test_reasons_for_waits(results, name):
    """A thread is named for its state."""
    longest = {(row["tid"], row["thread"]): "idle_" * row["idle"] + row["state"]
               for row in sorted(as_json(results, name), key=lambda row: row["time_ns"])
               if "_" in row["thread"] and row["state"] not in ("running", "preempted")}
    assert len(longest) == 14, str(longest)
    assert not [(name, state) for (_, name), state in longest.items() if not name.startswith(state)]


def test_the_whole_machine_waits_too(results):
    assert profile(results, "machine_waits").under("kthread", "schedule") > 2e6


def test_timeline(results):
    threads = as_json(results, "timeline")
    assert [thread["entry"] for thread in threads].count("brief") == 30
    assert max(row["io_pct"] for row in as_json(results, "disk")) > 5


@pytest.mark.parametrize("name", ["syscall", "tracepoint", "uprobe", "usdt"])
def test_events(results, name):
    assert 3700 <= profile(results, name).under("call_many") <= 4100


def test_dump(results):
    (thread,) = as_json(results, "dump")
    assert thread["holds_gil"] and "serve" in [frame["function"] for frame in thread["frames"]]


def test_trace(results):
    assert "\nfib,/tools/fib.stack,1,1973," in results["trace_probes.out"]
    assert "20 collections" in results["trace_probes.err"]
    assert "\nserve," in results["trace_exe.out"], results["trace_exe.err"]
    assert results["no_ptrace.status"] == "1\n" and "ptrace_scope" in results["no_ptrace.err"]


def test_alloc(results):
    assert "\nallocations,native,by_calloc,2048,50,150000" in results["alloc_exact.out"]
    assert results["alloc_oom.status"] == "137\n" and "oom-kill" in results["dmesg.log"]
    first = results["alloc_oom.out"].splitlines()[2].split(",")
    assert first[2] == "swell" and 56 <= int(first[4]) <= 64


def test_injection_is_refused_in_a_cgroup_that_is_full(results):
    assert results["full_cgroup.status"] == "1\n"
    assert "of its cgroup's memory limit" in results["full_cgroup.err"]


def test_a_launched_command_is_injected_into_under_yama(results):
    assert "\njoined," in results["nobody_inject.out"], results["nobody_inject.err"]


def test_a_crowded_machine(results):
    result = profile(results, "crowded")
    assert result.under("member", "burn") > 30 and result.under("_start", "processes", "burn") > 30
    assert result.under("_start", "in_a_row") and result.lost <= result.taken / 100


@pytest.mark.parametrize("name,words", [
    ("paranoid_2", "time in the kernel has no stack"), ("paranoid_3", "without perf events"),
    ("fallback", "this kernel has no BTF")])
def test_without_bpf(results, name, words):
    result = profile(results, name)
    assert result.under("_start", "deep", "recurse", "burn") > 30 and words in result.stderr


def test_other_commands_without_root(results):
    assert "\nallocations,native,at_peak,1048576," in results["nobody_alloc.out"]
    assert "\nrecurse,/tools/workloads.py,14,3," in results["nobody_trace.out"]
    assert results["nobody_attach.status"] == "1\n" and "Launch it" in results["nobody_attach.err"]
    assert "no   ptrace of a running process" in results["nobody_doctor.out"]
    assert "perf_event_paranoid" in results["nobody_doctor.out"]


def test_capabilities_alone(results):
    result = profile(results, "capable")
    assert result.under("serve", "serve_request") > 10


def test_the_remaining_commands(results):
    assert "burn" in results["top.out"] and "serve_request" in results["report.out"]
    assert "BEFORE" in results["diff.out"] and "order" in results["probes.out"]
    assert "yes  Probes on functions" in results["doctor.out"]
