"""Runs transect and the programs that it profiles, and reads what it prints."""
import contextlib
import json
import math
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Set to another build's folder, this shows whether a test fails on an earlier release.
BUILD = Path(os.environ.get("TRANSECT_TEST_BUILD", ROOT / "build"))
# "address" or "thread" tests the program that is built with that sanitizer.
SANITIZER = os.environ.get("TRANSECT_TEST_SANITIZER")
TRANSECT = (BUILD / "tests" / "sanitizers" / SANITIZER if SANITIZER else BUILD) / "transect"
INCLUDES = [f"-I{ROOT}/src", f"-I{ROOT}/src/arch/{os.uname().machine}"]
STANDALONE = BUILD / "packaging" / "transect-standalone"
PROGRAMS = ROOT / "tests" / "programs"
CACHE = Path("/var/cache/transect")
SYSTEM_PYTHON = "/usr/bin/python3"
# Debian's is ready built. Newer releases of Go compile it at its first use.
PPROF = ["/usr/bin/go", "tool", "pprof"]
WORKLOADS = PROGRAMS / "workloads.py"
TIMEOUT = 120
CRASH_SIGNALS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV,
                 signal.SIGSYS, signal.SIGTRAP}
# Words of the losses that come from transect being late.
NOT_KNOWN_YET, NOT_CAUGHT = "or its thread was not known yet", "not caught running"
# Words of the losses that come from a failed read of the target's memory.
UNREAD = "changing or unreadable", "memory could not be read"

# The processes that have crashed during this test.
crashes = []
# The commands during this test that said that a new process had stopped waiting for its probe.
late_probes = []
# The summaries during this test that counted a stack as cut by a failed read.
failed_reads = []

SCRIPT_FRAME = re.compile(r"(?P<name>.+) \((?P<file>.+?)(:(?P<line>\d+))?\)$")


def function(frame):
    """A script frame's name without class or place, so the same in every version; or the frame."""
    match = SCRIPT_FRAME.match(frame)
    return match["name"].rsplit(".", 1)[-1] if match else frame


@dataclass
class Stack:
    comm: str
    frames: list
    count: int

    @property
    def functions(self):
        return [function(frame) for frame in self.frames]

    @property
    def script(self):
        return [function(frame) for frame in self.frames if SCRIPT_FRAME.match(frame)]

    @property
    def whole(self):
        return not {"[truncated]", "[Missed User Stack]"} & set(self.frames)

    def has(self, *names):
        """Whether these functions are on the stack in this order, with any others between."""
        remaining = iter(self.functions)
        return all(name in remaining for name in names)


def note_summary(stderr):
    if any(words in stderr for words in UNREAD):
        failed_reads.append(stderr)


class Profile:
    """Folded stacks with the summary that came with them, which must add up."""

    def __init__(self, folded, stderr, stdout=""):
        self.stdout = stdout
        self.stderr = stderr
        self.stacks = []
        note_summary(stderr)
        for line in folded.splitlines():
            frames, count = line.rsplit(" ", 1)
            comm, *frames = frames.split(";")
            self.stacks.append(Stack(comm, frames, int(count)))
        totals = re.search(r"(\d+) [\w -]+ taken in .*: (\d+) reported, (\d+) lost", stderr)
        assert totals, stderr
        self.taken, self.total, self.lost = map(int, totals.groups())
        assert self.taken == self.total + self.lost
        assert self.total == self.count(lambda stack: True)

    def count(self, test):
        return sum(stack.count for stack in self.stacks if test(stack))

    def counted(self, words):
        """The number that the summary gives for the loss with these words."""
        match = re.search(rf"(?m)^ +(\d+) .*{words}", self.stderr)
        return int(match[1]) if match else 0

    def assert_whole(self, share, *delays, excused=0.15):
        """But for up to `excused` of the stacks, which the summary puts down to these delays."""
        cut, late = self.count(lambda stack: not stack.whole), sum(map(self.counted, delays))
        assert late <= cut <= (1 - share) * self.total + min(late, excused * self.total), \
            self.stderr

    def under(self, *names):
        return self.count(lambda stack: stack.has(*names))

    def assert_mostly(self, test, share, among=lambda stack: True, at_least=100):
        """BPF cannot read a page while the kernel moves it, so two stacks may be cut for that."""
        stacks = list(filter(among, self.stacks))
        unread = sum(map(self.counted, UNREAD))
        if sum(stack.count for stack in stacks if not stack.whole) <= min(2, unread):
            stacks = [stack for stack in stacks if stack.whole]
        total = sum(stack.count for stack in stacks)
        failed = [stack for stack in stacks if not test(stack)]
        assert total >= at_least, self.stderr
        shown = "\n".join(f"{stack.count} {';'.join(stack.frames)[-900:]}" for stack in failed[-8:])
        assert sum(stack.count for stack in failed) <= (1 - share) * total + 1e-9, \
            f"of {total}:\n{shown}\n{self.stderr}"


def environment(**extra):
    """Ours, less what sudo put there."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
    return {**kept, "PYTHONDONTWRITEBYTECODE": "1", **extra}


class CommandError(AssertionError):
    """A command that should have succeeded did not, for which timing is no excuse."""


def note_status(arguments, status):
    """transect and shells pass on a command's death by signal N as 128 + N."""
    if status and (-status in CRASH_SIGNALS or status - 128 in CRASH_SIGNALS):
        crashes.append((arguments, status))


def run(*arguments, env=None, input=None, **options):
    """In a session of its own, which has its own share of the CPUs under autogroups."""
    options = {"stdin": None if input is None else subprocess.PIPE, "stdout": subprocess.PIPE,
               "start_new_session": True, **options}
    with subprocess.Popen([str(argument) for argument in arguments], env=env or environment(),
                          stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            stdout, stderr = process.communicate(input, TIMEOUT)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    note_status(arguments, process.returncode)
    note_summary(stderr)
    if "samples lost before a new process could reach transect" in stderr:
        late_probes.append(arguments)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def checked(*arguments, **options):
    result = run(*arguments, **options)
    if result.returncode:
        raise CommandError(f"status {result.returncode}\n{result.stdout}{result.stderr}")
    return result


def transect(*arguments, **options):
    return run(TRANSECT, "profile", *arguments, **options)


def report(*arguments, **options):
    return checked(TRANSECT, "report", *arguments, **options).stdout


def table(path, *arguments, name="functions"):
    return json.loads(report(path, "--format", "json", "--table", name, *arguments))


def dump(pid, *options):
    return json.loads(checked(TRANSECT, "dump", "-p", pid, "--format", "json", *options).stdout)


def query(path, sql):
    """By the stock shell."""
    return json.loads(checked("sqlite3", "-readonly", "-json", "-cmd", ".timeout 5000", path,
                              sql).stdout or "[]")


def about(path):
    return {row["key"]: row["value"] for row in query(path, "SELECT * FROM about")}


def folded_counts(text):
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in text.splitlines()}


def profile(tmp_path, *arguments, **options):
    path = tmp_path / "profile.folded"
    result = checked(TRANSECT, "profile", "-o", path, *arguments, **options)
    return Profile(path.read_text(), result.stderr, result.stdout)


@contextlib.contextmanager
def started(*arguments, env=None, **options):
    """A process in a group of its own, all of which is killed afterwards."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen([str(argument) for argument in arguments], text=True,
                          start_new_session=True, env=env or environment(), **options) as process:
        try:
            yield process
        finally:
            note_status(arguments, process.poll())
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(*arguments, **options):
    """The same, once it has said that it is ready."""
    with started(*arguments, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@contextlib.contextmanager
def sampling(*arguments, command="profile", **options):
    """transect, once sampling has begun. It must have been given -o."""
    with started(TRANSECT, command, *arguments, stderr=subprocess.PIPE, **options) as process:
        line = process.stderr.readline()
        while line.startswith(("transect: warning:", " ")):
            line = process.stderr.readline()
        assert line.startswith(("Sampling at", "Tracing", "Counting", "Summing", "Following")), line
        yield process


def finish(process, path, number=None):
    if number:
        process.send_signal(number)
    process.wait(TIMEOUT)
    return Profile(path.read_text(), process.stderr.read())


def await_cpu(pid, seconds):
    """Until the process has run for so much longer."""
    goal = cpu_seconds(pid) + seconds
    wait_for(lambda: cpu_seconds(pid) >= goal)


def profile_busy(tmp_path, pid, seconds, *arguments):
    """For so much of the process's CPU time, so that load does not lower the count of samples."""
    assert {"-p", "-L", "--cgroup", "--exe"} & set(arguments), "that would be the whole machine"
    path = tmp_path / "profile.folded"
    with sampling("-o", path, *arguments) as tool:
        await_cpu(pid, seconds)
        result = finish(tool, path, signal.SIGINT)
    if tool.returncode:
        raise CommandError(f"status {tool.returncode}\n{result.stderr}")
    return result


def profile_on_cue(tmp_path, command, *options, **more):
    """The command says that it is ready, and starts at a line of input, once transect knows it."""
    path = tmp_path / "profile.folded"
    with running(*command, **more) as target, \
            sampling("-o", path, *options, "-p", target.pid) as tool:
        target.communicate("\n", TIMEOUT)
        result = finish(tool, path)
    if target.returncode or tool.returncode:
        raise CommandError(f"statuses {target.returncode}, {tool.returncode}\n{result.stderr}")
    return result


def for_samples(count, *command, seconds, **options):
    """Adds the duration to the command, and lengthens it if the target gets too little CPU."""
    while True:
        result = checked(*command, seconds, **options)
        if int(re.search(r"(\d+) samples taken", result.stderr)[1]) >= count or seconds > 5:
            return result
        seconds *= 4


def text_records(text):
    """The records of text output, as (frame lines, comm, pid, count), checking the layout."""
    heading, body = text.split("\n\n", 1)
    assert heading.startswith("Sampling at ") and "\n" not in heading
    assert body.endswith("\n\n") or not body
    records = []
    for record in body.split("\n\n")[:-1]:
        *frames, owner, count = record.split("\n")
        comm, pid = re.fullmatch(r"    - {16}(.*) \((\d+)\)", owner).groups()
        assert re.fullmatch(r" {8}\d+", count) and all(line[:4] == "    " for line in frames)
        records.append(([line[4:] for line in frames], comm, int(pid), int(count)))
    return records


def sampling_error(share, samples):
    """Five standard deviations of a share measured with so many samples."""
    return 5 * math.sqrt(share * (1 - share) / samples)


def marked_lines(path, marker):
    lines = enumerate(path.read_text().splitlines(), 1)
    return [number for number, line in lines if line.endswith(f"# {marker}")]


def status(pid, field):
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{field}:\t")[1].split()[0]


def cpu_seconds(pid):
    """Of all its threads, those that have ended too."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for(test):
    deadline = time.monotonic() + 20
    while not test():
        if time.monotonic() > deadline:
            raise TimeoutError("what the test waits for has not happened")
        time.sleep(0.05)


def marked_line(path, marker):
    (number,) = marked_lines(path, marker)
    return number
