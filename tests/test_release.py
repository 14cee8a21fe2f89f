"""A release's recordings still say what that release found in them: see release_recordings.py."""
import json
import lzma
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import TRANSECT, folded_counts, report, run, table
from release_recordings import RECORDINGS, stacks, views

pytestmark = pytest.mark.no_root
EXPECTATIONS = sorted(RECORDINGS.glob("release-*/*.json.xz"))


@dataclass
class Released:
    path: Path
    rewritten: Path
    stacks: str
    views: dict


def functions_without_wakers(found):
    """`functions` for --frames all. Release 1b39f4a gave a wait's time to its waker by mistake."""
    frames = {stack: (caller, (kind, name, file))
              for stack, caller, kind, name, file, _ in found["stacks"][1:]}
    own, total = Counter(), Counter()
    for *_, stack, count in found["samples"][1:]:
        inside_out = []
        while stack:
            stack, function = frames[stack]
            inside_out = [] if function[1].startswith("[woken by ") else [*inside_out, function]
        own[inside_out[0]] += count
        total.update(dict.fromkeys(inside_out, count))
    return [(*function, own[function], count) for function, count in total.items()]


@pytest.fixture(scope="module", params=EXPECTATIONS,
                ids=lambda path: f"{path.parent.name}/{path.name.split('.')[0]}")
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    path = folder / request.param.name.replace(".json.xz", ".transect")
    packed = request.param.with_name(f"{path.name}.xz")
    if packed.exists():
        path.write_bytes(lzma.decompress(packed.read_bytes()))
    else:
        shutil.copyfile(next(RECORDINGS.rglob(path.name)), path)
    report(path, "-o", folder / "rewritten.transect")
    return Released(path, folder / "rewritten.transect",
                    **json.loads(lzma.decompress(request.param.read_bytes())))


def assert_same_rows(released, view, rows):
    expected = released.views[view][1:]
    if view == "about":
        # It may gain keys.
        assert {key: value for key, value in rows if key in dict(expected)} == dict(expected)
    elif view == "functions" and released.path.stem == "profile-wakers":
        assert Counter(map(tuple, rows)) == Counter(functions_without_wakers(released.views))
    else:
        assert rows == expected, view


def test_every_command_that_records_has_fixtures():
    assert {path.name.split(".")[0].split("-")[0] for path in EXPECTATIONS} >= \
        {"profile", "timeline", "trace", "alloc"}


def test_the_same_stacks(released):
    assert stacks(TRANSECT, released.path) == released.stacks
    assert stacks(TRANSECT, released.rewritten) == released.stacks


def test_report_gives_the_same_views(released):
    for view, (columns, *_) in released.views.items():
        rows = table(released.path, "--top", 0, name=view)
        assert all(list(row) == columns for row in rows), view
        assert_same_rows(released, view, [list(row.values()) for row in rows])


def test_a_rewritten_file_has_the_same_views(released):
    found = views(released.rewritten)
    for view, (columns, *_) in released.views.items():
        assert found[view][0] == columns, view
        assert_same_rows(released, view, found[view][1:])


def test_merging_with_the_rewritten_file_doubles_what_adds_up(released, tmp_path):
    merged = tmp_path / "merged.transect"
    result = run(TRANSECT, "report", released.path, released.rewritten, "-o", merged)
    if dict(released.views["about"])["command"] in ("timeline", "trace"):
        assert result.returncode and "does not add up" in result.stderr and not merged.exists()
        return
    assert result.returncode == 0, result.stderr
    twice = {stack: 2 * count for stack, count in folded_counts(released.stacks).items()}
    assert folded_counts(stacks(TRANSECT, released.path, released.rewritten)) == twice
    assert folded_counts(stacks(TRANSECT, merged)) == twice
    once, found = views(released.rewritten), views(merged)
    for view, counts in (("functions", 2), ("losses", 1), ("allocations", 2)):
        assert Counter(map(tuple, found[view][1:])) == Counter(
            (*row[:-counts], *(2 * count for count in row[-counts:])) for row in once[view][1:])
