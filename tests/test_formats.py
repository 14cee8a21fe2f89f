"""Every output format, opened by the program that people would open it with."""
import collections
import csv
import json
import re
import xml.etree.ElementTree as ElementTree

import jsonschema
import pytest
from conftest import ENDINGS
from harness import (PPROF, ROOT, TRANSECT, about, checked, environment, folded_counts, query,
                     report, table, text_records)
from programs.hostile_names import SPELLED

pytestmark = pytest.mark.no_root

SPEEDSCOPE = ROOT / "node_modules" / "speedscope" / "dist" / "release"
SVG = "{http://www.w3.org/2000/svg}"

# Each reader gives the whole count, and the count under each label.


def read_folded(folder):
    counts = folded_counts((folder / "all.folded").read_text())
    return tally(([frame.replace(r"\x3b", ";") for frame in stack.split(";")[1:]], count)
                 for stack, count in counts.items())


def read_text(folder):
    return tally((frames, count) for frames, _, _, count
                 in text_records((folder / "all.txt").read_text()))


def read_pprof(folder):
    text = checked(*PPROF, "-traces", "-lines", "-sample_index=samples",
                   folder / "all.pb.gz", env=environment(HOME=str(folder), GOPROXY="off")).stdout
    stacks = []
    for block in text.split("-----------+" + "-" * 55 + "\n")[1:-1]:
        lines = [line for line in block.splitlines() if not re.match(r" *\w+:  ", line)]
        frames = [re.sub(r"^(.*?) (\1\.py|\S+|<frozen \S+):(\d+)$", r"\1 (\2:\3)", line[13:])
                  for line in lines]
        stacks.append((frames, int(lines[0][:10])))
    return tally(stacks)


def read_speedscope(folder):
    document = json.loads((folder / "all.speedscope.json").read_text())
    jsonschema.validate(document, json.loads((SPEEDSCOPE / "file-format-schema.json").read_text()))
    frames, period_ns = document["shared"]["frames"], about(folder / "all.transect")["period_ns"]
    for profile in document["profiles"]:
        assert profile["unit"] == "nanoseconds" and profile["endValue"] == sum(profile["weights"])
    return tally(([frames[index]["name"] for index in stack], weight / period_ns)
                 for profile in document["profiles"]
                 for stack, weight in zip(profile["samples"], profile["weights"], strict=True))


def read_trace(folder):
    document = json.loads((folder / "all.trace.json").read_text())
    open_slices, times, stacks = collections.defaultdict(list), {}, []
    for event in document["traceEvents"]:
        if event["ph"] == "M":
            continue
        thread, time_ns = (event["pid"], event["tid"]), round(event["ts"] * 1000)
        assert time_ns >= times.get(thread, 0)
        if open_slices[thread]:
            length = (time_ns - times[thread]) / document["otherData"]["period_ns"]
            stacks.append((list(open_slices[thread]), length))
        times[thread] = time_ns
        if event["ph"] == "B":
            open_slices[thread].append(event["name"])
        else:
            assert open_slices[thread].pop() == event["name"]
    assert not any(open_slices.values())
    return tally(stacks)


def tally(stacks):
    total, under = 0, collections.Counter()
    for frames, count in stacks:
        total += count
        under.update({frame: count for frame in frames})
    return total, under


STACK_READERS = [read_folded, read_text, read_pprof, read_speedscope, read_trace]


def read_svg(folder):
    root = ElementTree.parse(folder / "all.svg").getroot()
    assert {element.tag for element in root.iter()} <= {
        SVG + tag for tag in ("svg", "g", "rect", "title", "text")}
    under = collections.Counter()
    for title in root.iter(SVG + "title"):
        label, count = re.fullmatch(r"(.*) \((\d+) samples, [\d.]+%\)", title.text).groups()
        under[label] += int(count)
    return under["all"], under


def read_tables(folder):
    with open(folder / "all.csv", newline="") as file:
        from_csv = list(csv.DictReader(file))
    return from_csv, json.loads((folder / "all.json").read_text())


@pytest.mark.parametrize("reader", [*STACK_READERS, read_svg])
def test_totals_agree(phases, reader):
    total, under = reader(phases)
    rows = query(phases / "all.transect", "SELECT * FROM functions WHERE file = 'phases.py'")
    assert total == about(phases / "all.transect")["reported"] > 500
    for name in ("early", "in_child"):
        (row,) = [row for row in rows if row["function"] == name]
        assert row["total"] == sum(count for label, count in under.items()
                                   if label.startswith(f"{name} (phases.py"))


def test_tables_agree(phases):
    from_csv, from_json = read_tables(phases)
    assert from_json == query(phases / "all.transect", "SELECT * FROM functions")
    assert from_csv == [{key: "" if value is None else str(value) for key, value in row.items()}
                        for row in from_json]
    assert sum(row["self"] for row in from_json) == about(phases / "all.transect")["reported"]


@pytest.mark.parametrize("ending", ENDINGS[1:])
def test_a_recording_gives_what_capture_gave(phases, tmp_path, ending):
    report(phases / "all.transect", "-o", tmp_path / f"again.{ending}")
    assert (tmp_path / f"again.{ending}").read_bytes() == (phases / f"all.{ending}").read_bytes()


def test_the_trace_keeps_things_in_their_time(phases):
    events = json.loads((phases / "all.trace.json").read_text())["traceEvents"]
    times = {name: [event["ts"] / 1e6 for event in events if event["name"].startswith(name + " (")]
             for name in ("early", "late")}
    assert max(times["early"]) + 0.1 < min(times["late"])
    assert max(times["late"]) < about(phases / "all.transect")["duration_ns"] / 1e9 + 0.1


@pytest.mark.parametrize("reader", [*STACK_READERS, read_svg])
def test_names_stay_text(hostile, reader):
    _, under = reader(hostile)
    for name in SPELLED:
        assert any(label.startswith(f"{name} ({name}.py:") for label in under), name


def test_names_stay_text_in_tables(hostile):
    from_csv, from_json = read_tables(hostile)
    assert from_json == query(hostile / "all.transect", "SELECT * FROM functions")
    assert {(name, name + ".py") for name in SPELLED} < {
        (row["function"], row["file"]) for row in from_json}
    assert {"'" + name if name == "=1+1" else name for name in SPELLED} < {
        row["function"] for row in from_csv}
    assert not any(cell.startswith(tuple("=+-@")) for row in from_csv for cell in row.values())


def test_no_output_holds_a_raw_control_character(hostile):
    recording = hostile / "all.transect"
    texts = [(hostile / f"all.{ending}").read_bytes().decode() for ending in ENDINGS
             if ending not in ("transect", "pb.gz")]
    texts += [report(recording, "--table", name) for name in ("functions", "samples", "stacks")]
    texts.append(checked(TRANSECT, "diff", recording, recording).stdout)
    for text in texts:
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\uffff]", text)


@pytest.mark.parametrize("reader", STACK_READERS)
def test_stacks_of_which_a_view_shows_nothing_still_count(phases, tmp_path, reader):
    report(phases / "all.transect", "--frames", "script",
           *[f"--output={tmp_path}/all.{ending}" for ending in ENDINGS])
    assert reader(tmp_path)[0] == about(phases / "all.transect")["reported"]


def test_inlined_frames_are_the_lines_of_one_location(tmp_path, compiled):
    checked(TRANSECT, "profile", "--inline", "-o", tmp_path / "a.pb.gz", "-o",
            tmp_path / "a.folded", "--", compiled("inlined.c", "-O2", "-g"))
    text = checked(*PPROF, "-traces", tmp_path / "a.pb.gz",
                   env=environment(HOME=str(tmp_path), GOPROXY="off")).stdout
    assert re.search(r"add \(inline\)\s+add_many \(inline\)\s+checkout\s+main\n", text)
    again = folded_counts(report(tmp_path / "a.pb.gz", "-f"))
    assert {stack: count for stack, count in again.items() if "checkout" in stack}.items() \
        <= folded_counts((tmp_path / "a.folded").read_text()).items()
    assert any("add_many" in stack for stack in again)


def test_pprof_has_the_real_mappings_and_they_are_read_back(tmp_path):
    source, path = ROOT / "tests/recordings/version-2.transect", tmp_path / "a.pb.gz"
    report(source, "-o", path)
    (row,) = table(source, name="mappings")
    raw = checked(*PPROF, "-raw", path, env=environment(HOME=str(tmp_path), GOPROXY="off")).stdout
    assert f"0x3000/0x16000/0x3000 {row['path']} {row['build_id']}" in raw
    assert table(path, name="mappings") == [row]
    assert table(path) == table(source)
