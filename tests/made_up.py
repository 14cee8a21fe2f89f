"""Recordings whose rows are written by hand, so that every number in them is known."""
import contextlib
import sqlite3

from harness import report

MS = 1_000_000
ENGINE, LOOP, CUTS_NATIVE, CUTS_SCRIPT, WAKER, PROGRAM = 1, 2, 4, 8, 16, 32


def python(name, line=1, file="app.py"):
    return {"kind": "python", "name": name, "file": file, "path": f"/app/{file}", "line": line}


def lua(name):
    """A frame of a language that transect does not have. See Recording.language()."""
    return {"kind": "lua", "name": name, "file": "app.lua", "line": 1}


def library(name, line=1, package="pandas"):
    file = f"{package}/core.py"
    return {**python(name, line, file), "path": f"/lib/site-packages/{file}"}


def native(name, flags=0, module="python3"):
    return {"kind": "native", "name": name, "module": module, "flags": flags}


def builtin(name):
    """A function of the interpreter that scripts call by that name."""
    return {**native(f"builtin_{name}", ENGINE), "builtin": name}


def kernel(name):
    return {"kind": "kernel", "name": name, "module": "kernel"}


def marker(name, flags=0):
    return {"kind": "marker", "name": name, "flags": flags}


class Recording:
    def __init__(self, database):
        self.database = database
        self.frames, self.stacks = {}, {}

    def insert(self, table, **row):
        self.database.execute(
            f"REPLACE INTO _{table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
            list(row.values()))

    def event(self, table, **row):
        """A row of a trace's table, with 0 in the columns that are not given."""
        columns = [column[1] for column in self.database.execute(f"PRAGMA table_info(_{table})")]
        self.insert(table, **{**dict.fromkeys(columns[1:], 0), "pid": 1, "tid": 1, **row})

    def language(self, name="lua", title="Lua <5>", color="#12ab56", lock_name="LuaLock"):
        self.insert("languages", name=name, title=title, color=color, lock_name=lock_name)

    def stack(self, frames):
        stack = 0
        for frame in frames:
            frame_id = self.frames.setdefault(str(frame), len(self.frames))
            columns = dict(frame)
            if "builtin" in columns:
                self.insert("builtins", frame=frame_id, name=columns.pop("builtin"))
            self.insert("frames", id=frame_id, **columns)
            caller = stack
            stack = self.stacks.setdefault((caller, frame_id), len(self.stacks) + 1)
            self.insert("stacks", id=stack, caller=caller, frame=frame_id)
        return stack

    def sample(self, frames, count, time_slice=0):
        self.insert("samples", slice=time_slice, thread=0, stack=self.stack(frames), count=count)

    def renamed_thread(self, uses):
        """Samples of the one thread. Each use is its name, a slice of time and a count."""
        ids = {}
        for name, time_slice, count in uses:
            self.insert("threads", id=ids.setdefault(name, len(ids)), name=name, pid=1, tid=1)
            self.insert("samples", slice=time_slice, thread=ids[name], count=count,
                        stack=self.stack([python("main"), kernel("schedule")]))


@contextlib.contextmanager
def made_up(path, **facts):
    """A profile of one thread, unless the facts of its `about` say otherwise."""
    report("-", "-o", path, input="none 0\n")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript("DELETE FROM _threads; DELETE FROM _frames; DELETE FROM _stacks")
        recording = Recording(database)
        recording.insert("threads", id=0, name="app", pid=1, tid=1)
        yield recording
        (total,) = database.execute("SELECT coalesce(sum(count), 0) FROM _samples").fetchone()
        for key, value in {"command": "profile", "period_ns": MS, "slice_ns": 50 * MS,
                           "reported": total, "taken": total, **facts}.items():
            recording.insert("about", key=key, value=value)
