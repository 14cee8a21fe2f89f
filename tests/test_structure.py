"""Dependencies between folders run the way docs/architecture.md says."""
import graphlib
import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.no_root


def test_includes_follow_the_table():
    table = (ROOT / "docs" / "architecture.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|.*\| ([\w, ]+) \|$", table, re.MULTILINE)
    folders = [folder for folder, _ in rows]
    assert set(folders) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for index, (folder, uses) in enumerate(rows):
        allowed = {folder, *(folders[:index] if uses.startswith("all") else uses.split(", "))}
        for path in (ROOT / "src" / folder).rglob("*.[ch]"):
            used = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE))
            assert used <= allowed, path


def test_modules_have_no_cycles():
    """A module is a header, with its source file and its private header."""
    def module(name):
        return re.sub(r"(_private)?\.[ch]$", "", name)

    uses = {}
    for path in (ROOT / "src").rglob("*.[ch]"):
        name = module(str(path.relative_to(ROOT / "src")))
        included = re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
        uses.setdefault(name, set()).update(set(map(module, included)) - {name})
    graphlib.TopologicalSorter(uses).prepare()


def test_troubleshooting_quotes_real_messages():
    source = "".join(re.sub(r'"\s+"', "", path.read_text()) for path in ROOT.glob("src/**/*.c"))
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 20 and [words for words in quoted if words not in source] == []
