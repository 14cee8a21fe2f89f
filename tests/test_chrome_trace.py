"""Chrome traces stay within the 512 levels of slices that Perfetto takes."""
import json

import pytest
from harness import report
from made_up import made_up, python

pytestmark = pytest.mark.no_root

LIMIT = 512


def events_of(*arguments, **options):
    return json.loads(report(*arguments, "--format", "trace", **options))["traceEvents"]


def test_samples():
    def line(depth, count):
        return ";".join(["main"] + ["recurse"] * (depth - 1)) + f" {count}\n"

    stack, time, lengths = [], 0, {}
    for event in events_of("-", input=line(LIMIT, 1) + line(LIMIT + 1, 2) + line(900, 4) + "z 8\n"):
        if event["ph"] == "M":
            continue
        if stack and event["ts"] > time:
            key = (len(stack), stack[-1])
            lengths[key] = lengths.get(key, 0) + event["ts"] - time
        time = event["ts"]
        if event["ph"] == "B":
            stack.append(event["name"])
            assert len(stack) <= LIMIT
        else:
            assert stack.pop() == event["name"]
    assert not stack
    assert lengths == {(LIMIT, "recurse"): 1000, (LIMIT, "[too deep]"): 6000, (1, "z"): 8000}


@pytest.mark.parametrize("depth", [LIMIT, 600])
def test_calls_and_imports(tmp_path, depth):
    with made_up(tmp_path / "a.transect", command="trace", traced="calls imports") as recording:
        stack = recording.stack([python("recurse")])
        for level in range(depth):
            recording.event("imports", module="again", depth=level, start_ns=level,
                            total_ns=2 * (depth - level))
            recording.event("slices", stack=stack, start_ns=depth - 1 - level,
                            length_ns=2 * (level + 1))
        recording.event("slices", stack=stack, tid=2, start_ns=depth - 1, length_ns=1)
    tracks = {}
    for event in events_of(tmp_path / "a.transect"):
        if event["ph"] == "X":
            tracks.setdefault(event["tid"], []).append(event["name"].split(" (")[0])
    assert sorted(tracks.values()) == sorted([["recurse"]] + [
        [name] * (LIMIT - 1) + ["[too deep]" if depth > LIMIT else name]
        for name in ("recurse", "again")])
