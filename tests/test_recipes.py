"""The commands that the docs show run, with a real process for 185 and short durations."""
import re
import shlex
import shutil

import pytest
from harness import ROOT, SYSTEM_PYTHON, TRANSECT, WORKLOADS, checked, running

# Other tests have these: a server, a terminal, a container, and the whole machine.
ELSEWHERE = re.compile(r"--push|^top|/var/lib|^(?!report|diff|probes|.*( -p 185| -- ))")
COMMAND = re.compile(r"(?:^    (?:\$ )?(?:sudo )?(?:build/)?transect |\| `transect (?=\w+ )|"
                     r"(?:\| |then )\[`)([a-z][^`#\n]*)", re.MULTILINE)


@pytest.mark.parametrize("pages,at_least", [
    ("docs/recipes.md", 30), ("README.md", 13), ("docs/[!r]*.md", 25), ("docs/report.md", 4)])
def test_every_command_runs(tmp_path, pages, at_least):
    commands = [command.strip() for page in sorted(ROOT.glob(pages))
                for command in COMMAND.findall(page.read_text()) if not ELSEWHERE.search(command)]
    (tmp_path / "app.py").write_text("import json\ndef f(): return sum([0] * 9999999)\nf()\n")
    (tmp_path / "py-spy.folded").write_text("main (app.py:1) 3\n")
    for name in ("app.rb", "job.rb"):
        (tmp_path / name).write_text("[0] * 999999\n")
    recording = tmp_path / "with-samples.transect"
    checked(TRANSECT, "profile", "-o", recording, "--", SYSTEM_PYTHON, "app.py", cwd=tmp_path)
    assert len(commands) >= at_least
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target:
        for command in commands:
            # An earlier command may have replaced one with a capture too short to have a sample.
            for name in ("old.transect", "new.transect", "app.transect"):
                shutil.copy(recording, tmp_path / name)
            if "-p 185" in command and not command.startswith(("dump", "doctor", "probes")):
                command = re.sub(r"(?<!-p) \d+$", "", command) + " 0.1"
            command = re.sub(r"(?<=python3 )\S+\.py", "app.py", command)
            checked(TRANSECT, *({"185": target.pid, "python3": SYSTEM_PYTHON}.get(word, word)
                                for word in shlex.split(command.partition(" | ")[0])), cwd=tmp_path)
