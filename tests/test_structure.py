"""Dependencies between folders run the way docs/architecture.md says."""
import graphlib
import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.no_root


def test_modules_have_no_cycles():
    """A module is a header, with its source file and its private header."""
    def module(name):
        return re.sub(r"(_private)?\.[ch]$", "", name)

    uses = {}
    for path in (ROOT / "src").rglob("*.[ch]"):
        name = module(str(path.relative_to(ROOT / "src")).removeprefix("arch/x86_64/"))
        included = re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
        uses.setdefault(name, set()).update(set(map(module, included)) - {name})
    graphlib.TopologicalSorter(uses).prepare()


def test_troubleshooting_quotes_real_messages():
    source = "".join(re.sub(r'"\s+"', "", path.read_text()) for path in ROOT.glob("src/**/*.c"))
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 20 and [words for words in quoted if words not in source] == []
