"""The source is laid out the way docs/architecture.md says."""
import collections
import graphlib
import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.no_root

SOURCE = ROOT / "src"
GUIDE = (ROOT / "docs/architecture.md").read_text()
FILES = [path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".S")]
LANGUAGES = re.findall(r"^\tX\(\w+, (\w+)\)", (SOURCE / "runtime/registry.h").read_text(), re.M)
MAY_USE = {folder: set(re.findall(r"`(.*?)`", uses))
           for folder, uses in re.findall(r"^\| `([\w/]+)` \|.*\| (.*) \|$",
                                          GUIDE.split("## Folders")[1].split("\n## ")[0], re.M)}


def name_of(path):
    """As it is included."""
    return re.sub(r"^arch/\w+/", "", str(path.relative_to(SOURCE)))


def includes(path):
    return re.findall(r'^#include "(.*/.*)"', path.read_text(), re.M)


def row_of(name):
    """The table's row for a file, and its language if it has one."""
    language = next((each for each in LANGUAGES if name.startswith(f"runtime/{each}/")), None)
    name = name.replace(f"runtime/{language}/", "runtime/NAME/")
    return max((row for row in MAY_USE if name.startswith(row + "/")), key=len), language


def assert_no_cycles(unit_of):
    uses = collections.defaultdict(set)
    for path in FILES:
        unit = unit_of(name_of(path))
        uses[unit] |= set(map(unit_of, includes(path))) - {unit}
    graphlib.TopologicalSorter(uses).prepare()


def test_each_folder_uses_exactly_what_the_table_lists():
    used = {row: set() for row in MAY_USE}
    for path in FILES:
        row, language = row_of(name_of(path))
        for other_row, other_language in map(row_of, includes(path)):
            assert other_language in (None, language), path
            assert other_row == row or other_row in MAY_USE[row], (path, other_row)
            used[row] |= {other_row} - {row}
    assert used == MAY_USE
    graphlib.TopologicalSorter(MAY_USE).prepare()


def test_subfolders_have_no_cycles():
    assert_no_cycles(lambda name: name.rpartition("/")[0])


def test_modules_have_no_cycles():
    """A module is a header, with its source file and its private header."""
    assert_no_cycles(lambda name: re.sub(r"(_private)?\.[chS]$", "", name))


def test_no_folder_is_large():
    """Headers count too."""
    sizes = collections.Counter(path.parent for path in FILES)
    assert {folder: size for folder, size in sizes.items() if size > 22} == {}


def lines_matching(pattern, paths):
    return [f"{path}: {line}" for path in paths for line in path.read_text().splitlines()
            if re.search(pattern, line, re.I)]


def test_only_the_bpf_backend_uses_libbpf():
    assert not lines_matching(r"#include <bpf/", (
        path for path in FILES if not name_of(path).startswith(("backend/bpf/", "walk/port.h"))))


def test_only_its_own_folder_names_a_language():
    own_words = {"python": r"python|(?-i:\b_?Py[A-Z_])|pymalloc", "ruby": r"ruby|\brb_|yjit|\bgvl"}
    page = [path for path in (ROOT / "web").iterdir() if path.suffix in (".js", ".css", ".html")]
    assert len(LANGUAGES) >= 2
    for language in LANGUAGES:
        others = [path for path in FILES
                  if not name_of(path).startswith((f"runtime/{language}/", "runtime/registry.h"))]
        assert not lines_matching(own_words.get(language, rf"\b{language}\b"), others + page)


def test_only_a_cpus_own_folders_name_it_or_its_registers():
    words = (r"x86|\b(r[a-d]x|r[sd]i|r[sb]p|rip|r8|r9|r1[0-5]|e[a-d]x|eflags|orig_r?ax|fs_?base)\b"
             r"|\bCPU_([A-D]X|[SD]I|R\d+)\b|->([a-d]x|[sd]i|bp)\b")
    assert not lines_matching(words, (path for path in FILES if "x86_64" not in path.parts))


def test_the_guide_names_real_files():
    names = re.findall(r"`([\w/]+/[\w.]+\.(?:[ch]|js|py|build))`", GUIDE)
    roots = [SOURCE, SOURCE / "arch/x86_64", ROOT]
    assert len(names) > 50
    assert [name for name in names if not any((root / name).exists() for root in roots)] == []


def test_troubleshooting_quotes_real_messages():
    source = "".join(re.sub(r'"\s+"', "", path.read_text()) for path in ROOT.glob("src/**/*.c"))
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 20 and [words for words in quoted if words not in source] == []
