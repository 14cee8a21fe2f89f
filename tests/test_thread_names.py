"""The names that programs give their threads."""
import collections
import json
import os
import re

import pytest
from harness import (PPROF, PROGRAMS, SYSTEM_PYTHON, TRANSECT, checked, dump, folded_counts, query,
                     report, running, table)
from made_up import made_up, python

PROGRAM = PROGRAMS / "named_threads.py"
LONG_NAME = "überweisung-€-\U0001f4b6-with-a-long-name"
NAMES = {"payments-1", LONG_NAME, "crowded", "slotted", "inspected", "no-list"}


def capture(tmp_path, command, *arguments):
    path = tmp_path / "names.transect"
    checked(TRANSECT, command, "-o", path, *arguments)
    return path


def names_in(path):
    return {row["script_name"] for row in table(path, name="thread_names")}


def counts(path):
    """By the name that the stack shows to be right, and the one that was recorded."""
    truths, found = {}, collections.Counter()
    for row in query(path, "SELECT stack, caller, function FROM stacks ORDER BY stack"):
        is_marked = row["function"].startswith("as ")
        truths[row["stack"]] = row["function"][3:] if is_marked else truths.get(row["caller"])
    for row in query(path, "SELECT * FROM _samples JOIN _thread_details USING (thread)"):
        if truths.get(row["stack"]):
            found[truths[row["stack"]], row["script_name"]] += row["count"]
    return found


def assert_right(path, names=NAMES):
    found = counts(path)
    assert {pair for pair in found if pair[1]} == {(name, name) for name in names}
    unnamed = sum(found[name, None] for name in names)
    assert unnamed <= 0.02 * sum(found.values()), found


@pytest.mark.timing
def test_every_version_and_kind_of_instance(tmp_path, build):
    path = capture(tmp_path, "profile", "-F", 999, "--", build.path, PROGRAM, "run")
    assert_right(path)
    assert counts(path)["nobody", None] and "MainThread" in names_in(path)


@pytest.mark.parametrize("command", [
    ["profile", "--wall"], ["profile", "--backend", "host", "-F", 999], ["trace"], ["alloc"],
    pytest.param(["alloc", "--backend", "host"], marks=pytest.mark.slow)], ids=str)
@pytest.mark.timing
def test_every_command_that_launches(tmp_path, command):
    assert_right(capture(tmp_path, *command, "--", SYSTEM_PYTHON, PROGRAM, "run"))


@pytest.mark.slow
def test_the_tracks_of_traced_calls(tmp_path):
    path = capture(tmp_path, "trace", "--", SYSTEM_PYTHON, PROGRAM, "run")
    assert re.search(r'"payments-1 \d+/\d+"', report(path, "--format", "trace"))


@pytest.mark.timing
def test_a_timeline_keeps_the_names_of_its_threads(tmp_path):
    path = capture(tmp_path, "timeline", "--", SYSTEM_PYTHON, PROGRAM, "naps")
    assert len([name for name in names_in(path) if name and name.startswith("request-")]) >= 18
    report(path, "--thread", "request-1.$", "-o", tmp_path / "part.transect")
    assert 8 <= len(table(tmp_path / "part.transect", name="threads")) <= 10
    assert re.search(r'"request-1\d \(\d+/\d+\), waits', report(path, "--format", "trace"))


@pytest.mark.parametrize("backend", ["bpf", "host"])
def test_dump(backend):
    with running(SYSTEM_PYTHON, PROGRAM, "serve") as target:
        threads = dump(target.pid, "--backend", backend)
    assert {thread.get("script_name") for thread in threads} == NAMES | {"MainThread", None}


def test_outputs_for_people_have_the_names_and_the_others_keep_the_kernels(tmp_path):
    path = capture(tmp_path, "profile", "-F", 999, "--", SYSTEM_PYTHON, PROGRAM, "run")
    folded = folded_counts(report(path, "--format", "folded"))
    assert {stack.split(";")[0] for stack in folded} == {"python3"}
    assert {row["thread"] for row in table(path, name="samples")} == {"python3"}

    chosen = folded_counts(report(path, "--format", "folded", "--thread", "^payments"))
    assert sum(chosen.values()) >= counts(path)["payments-1", "payments-1"] > 0
    assert not [stack for stack in chosen if "as crowded" in stack]
    assert folded_counts(report(path, "--format", "folded", "--thread", "^python3$")) == folded

    svg = report(path, "--format", "svg")
    assert "<title>payments-1" in svg and "<title>python3" in svg
    assert "<title>MainThread" not in svg
    profiles = json.loads(report(path, "--format", "speedscope"))["profiles"]
    assert NAMES <= {profile["name"].split(" (")[0] for profile in profiles}
    assert '"payments-1 (' in report(path, "--format", "trace")

    report(path, "-o", tmp_path / "names.pb.gz")
    assert re.search(r"script_name:\[payments-1\] thread:\[python3\]",
                     checked(*PPROF, "-raw", tmp_path / "names.pb.gz").stdout)
    assert NAMES <= names_in(tmp_path / "names.pb.gz")


@pytest.mark.slow
@pytest.mark.timing
def test_threads_that_end_long_before_their_samples_are_collected(tmp_path):
    path = capture(tmp_path, "profile", "-F", 499, "--", SYSTEM_PYTHON, PROGRAM, "brief")
    found = counts(path)
    assert all(name in (truth, None) for truth, name in found)
    assert sum(count for (_, name), count in found.items() if name) >= 0.9 * sum(found.values())
    svg = report(path, "--format", "svg")
    assert "<title>request-*" in svg and "<title>request-1" not in svg


@pytest.mark.timing
def test_a_forked_child_in_a_pid_namespace(tmp_path, python):
    path = capture(tmp_path, "profile", "-F", 999, "--", "unshare", "--pid", "--fork", python.path,
                   PROGRAM, "forks")
    assert_right(path, {"forker", "in-child"})


@pytest.mark.slow
@pytest.mark.parametrize("command", [["profile", "-F", 999], ["trace"]], ids=str)
def test_every_kind_of_thread_in_a_pid_namespace(tmp_path, command):
    assert_right(capture(tmp_path, *command, "--", "unshare", "--pid", "--fork", SYSTEM_PYTHON,
                         PROGRAM, "run"))


@pytest.mark.slow
@pytest.mark.timing
def test_a_new_name_takes_effect_within_a_second(tmp_path):
    found = counts(capture(tmp_path, "profile", "-F", 200, "--", SYSTEM_PYTHON, PROGRAM, "renamed"))
    assert set(found) <= {("before", "before"), ("after", "before"), ("after", "after")}
    assert found["before", "before"] and found["after", "after"] and found["after", "before"] < 200


@pytest.mark.slow
def test_a_name_that_keeps_changing_is_not_believed(tmp_path):
    path = capture(tmp_path, "profile", "-F", 200, "--", SYSTEM_PYTHON, PROGRAM, "restless")
    named = report(path, "--format", "folded", "--thread", "^job")
    assert sum(folded_counts(named).values()) < 100
    assert any("keeps renaming" in row["note"] for row in table(path, name="notes"))


@pytest.mark.slow
def test_thousands_of_threads(tmp_path):
    with running(SYSTEM_PYTHON, PROGRAM, "crowd", 5000) as target:
        path = capture(tmp_path, "profile", "--wall", "-p", target.pid, 1)
    assert names_in(path) == {"MainThread"} | {f"idle-{number}" for number in range(5000)}


# Without a robust list each thread is searched for, and here each candidate has a long dict.
COSTLY_NAMES = """import ctypes, threading, time
class Crowded: pass
pair = Crowded(), Crowded()
for each in pair:
    each.__dict__ = dict.fromkeys(f"k{number:09}" for number in range(60000))
threading._active.update({number + 1: pair[number % 2] for number in range(1024)})
ctypes.CDLL(None).syscall(273, None, 24)  # set_robust_list
print("ready", flush=True)
while True: sum(range(20000))"""


def test_names_that_are_costly_to_look_up_do_not_hold_up_capture(tmp_path):
    with running(SYSTEM_PYTHON, "-c", COSTLY_NAMES) as target:
        before = os.times()
        path = capture(tmp_path, "profile", "-p", target.pid, 0.5)
        assert os.times().children_user - before.children_user < 2
    assert any("too long to look up" in row["note"] for row in table(path, name="notes"))


@pytest.mark.slow
def test_a_search_of_many_modules_is_resumed(tmp_path):
    script = """import sys, time
sys.modules.update({f"m{number:08}": sys for number in range(20000)})
import threading
sys.modules["threading"] = sys.modules.pop("threading")
print("ready", flush=True)
time.sleep(600)"""
    with running(SYSTEM_PYTHON, "-c", script) as target:
        result = checked(TRANSECT, "dump", "--format", "json", "-p", target.pid)
    assert json.loads(result.stdout)[0]["script_name"] == "MainThread"
    assert "too long" not in result.stderr


def test_rubys_names_are_not_cut(tmp_path, ruby):
    names = ["short", "longer-than-the-kernel-keeps", "x" * 200, "zahlung-über-€-konto"]
    # At first transect is busy with the interpreter's files, and reads no names meanwhile.
    program = """
        nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < 0.04
        sleep 0.2
        [*ARGV, nil].map do |name|
          Thread.new do
            Thread.current.name = name
            n = 0
            n += 1 while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < 0.04
            sleep 0.1
          end
        end.each(&:join)"""
    path = capture(tmp_path, "profile", "-F", 999, "--", *ruby.command, "-e", program, *names)
    assert names_in(path) == {*names, None}


@pytest.mark.slow
@pytest.mark.timing
def test_a_ruby_thread_that_is_named_late_is_read_again_at_once(tmp_path, ruby):
    """It is named and ends between two periodic reads of names, which are 0.9 s apart."""
    program = """
        def work(total)
          nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < total
        end
        work 0.04
        sleep 0.2
        Thread.new do
          work 0.01
          sleep 0.8
          Thread.current.name = "named-after-a-long-wait"
          work 0.05
          sleep 0.25
        end.join"""
    path = capture(tmp_path, "profile", "-F", 999, "--", *ruby.command, "-e", program)
    assert "named-after-a-long-wait" in names_in(path)


@pytest.mark.no_root
def test_threads_without_ids_have_one_track_for_each_name(tmp_path):
    path = tmp_path / "a.transect"
    with made_up(path) as recording:
        for thread, (pid, name) in enumerate([(7, None), (7, "db"), (7, "MainThread"), (8, None)]):
            recording.insert("threads", id=thread, name="app", pid=pid, tid=0)
            recording.insert("thread_details", thread=thread, script_name=name)
            recording.insert("samples", slice=0, thread=thread, count=1,
                             stack=recording.stack([python("work", 1)]))
    profiles = json.loads(report(path, "--format", "speedscope"))["profiles"]
    events = json.loads(report(path, "--format", "trace"))["traceEvents"]
    names = ["app (7)", "app (8)", "db (7)"]
    assert sorted(profile["name"] for profile in profiles) == names
    assert sorted(one["args"]["name"] for one in events if one["name"] == "thread_name") == names


@pytest.mark.no_root
@pytest.mark.parametrize("uses,label", [
    ([("app", 0, 5), ("brief", 1, 90), ("app", 2, 5)], "app"),
    ([("app", 0, 90), ("brief", 0, 5)], "app"),
    ([("launcher", 0, 90), ("app", 1, 5)], "app")], ids=["renamed_back", "one_time", "exec"])
def test_a_thread_with_several_names_has_one_label(tmp_path, uses, label):
    path = tmp_path / "a.transect"
    with made_up(path, unit="wall microseconds") as recording:
        recording.renamed_thread(uses)
    (profile,) = json.loads(report(path, "--format", "speedscope"))["profiles"]
    assert profile["name"] == f"{label} (1/1)"
    assert {row["thread"] for row in table(path, name="thread_states")} == {label}
