"""Makes the fixtures of test_release.py with a release's build, as root.

For each variant of each capturing command, the folder gets NAME.transect.xz, and NAME.json.xz with
the stacks and views that the release finds in it. The uncompressed recordings of format 1 stay
where they are, and get only the second. `top` and `dump` write no recording.
"""
import argparse
import contextlib
import json
import lzma
import shutil
import sqlite3
import tempfile
from pathlib import Path

from harness import PROGRAMS, ROOT, checked

RECORDINGS = ROOT / "tests" / "recordings"
PYTHON, RUBY = "python3 -S assorted.py", "ruby --disable-gems assorted.rb"
EVENTS = "--calls --lines --gc --objects --imports --slower-than 20ms"
COMMANDS = {
    "profile-python": f"profile -F 199 -- {PYTHON}",
    "profile-ruby": f"profile -F 199 -- {RUBY}",
    "profile-addresses": f"profile -F 99 -A --frames all --no-source -- {PYTHON}",
    "profile-inline": "profile -F 99 -A --inline -U -- ./inlined",
    "profile-wakers": f"profile --off-cpu --wakers --frames all -- {PYTHON}",
    "profile-wall": f"profile --wall -F 99 -- {RUBY}",
    "profile-weight": f"profile -e syscall:write --weight arg2 -- {PYTHON}",
    "profile-host": f"profile --backend host -F 99 -- {PYTHON}",
    "profile-period": f"profile -F 99 --every 1s -- sh -c '{PYTHON}; {RUBY}; sleep 1'",
    "timeline": f"timeline -- {PYTHON}",
    "trace-python": f"trace {EVENTS} --only assorted.py -- {PYTHON}",
    "trace-ruby": f"trace {EVENTS} --only assorted.rb -- {RUBY}",
    "trace-flow": f"trace --flow --only main --only squeeze -- {PYTHON}",
    "alloc-python": f"alloc -- {PYTHON}",
    "alloc-ruby": f"alloc --objects --peak --sample-bytes 64K -- {RUBY}",
    "alloc-live": f"alloc --live -- {PYTHON}",
    "alloc-exact": "alloc --exact -- python3 -S -c 'kept = [bytes(9 << n) for n in range(20)]'",
}
# Gives the recordings a host name and a folder that are the same everywhere.
NEUTRAL = ('hostname example && mount --bind "$PWD" /tmp && cd /tmp && '
           'exec env -i PATH=/tmp:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1 ')


def stacks(transect, *arguments):
    return checked(transect, "report", "--folded", "--frames", "all", *arguments).stdout


def views(path):
    """Each public view, as its columns and then its rows."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        cursors = {name: database.execute(f"SELECT * FROM {name}")
                   for name, in names if not name.startswith("_")}
        return {name: [[column[0] for column in cursor.description], *map(list, cursor)]
                for name, cursor in cursors.items()}


def record(name, scratch):
    command, options = COMMANDS[name].split(" ", 1)
    output = f"{name}-%n" if "--every" in options else name
    checked("unshare", "--uts", "--mount", "sh", "-c",
            f"{NEUTRAL} transect {command} -o {output}.transect {options}", cwd=scratch)
    return min(scratch.glob(f"{output.replace('%n', '*')}.transect"))


def keep(path, data):
    path.write_bytes(lzma.compress(data, preset=9 | lzma.PRESET_EXTREME))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the release's build folder")
    parser.add_argument("folder", type=Path, help="tests/recordings/release-COMMIT")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        transect = shutil.copy(options.build / "transect", scratch)
        for name in ("assorted.py", "assorted.rb", "inlined.c"):
            shutil.copy(PROGRAMS / name, scratch)
        checked("gcc", "-O2", "-g", f"-fdebug-prefix-map={scratch}=/tmp", "inlined.c", "-o",
                "inlined", cwd=scratch)
        paths = {name: record(name, scratch) for name in COMMANDS}
        for name, path in paths.items():
            keep(options.folder / f"{name}.transect.xz", path.read_bytes())
        paths.update((path.stem, path) for path in RECORDINGS.rglob("version-1*.transect"))
        for name, path in paths.items():
            found = {"stacks": stacks(transect, path), "views": views(path)}
            keep(options.folder / f"{name}.json.xz", json.dumps(found).encode())


if __name__ == "__main__":
    main()
