"""Self-checking programs that are hard to inject into. programs/zoo/zoo.h says how they behave."""
import contextlib
import functools
import select
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import CACHE, PROGRAMS, SYSTEM_PYTHON, checked, environment, running

SOURCES = PROGRAMS / "zoo"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ANSWER_SECONDS = 30


@dataclass
class Member:
    command: list
    language: str = "native"
    # What transect says when it refuses, if it must.
    refusal: str = ""


class Zoo:
    """Builds each program in `folder` when it is first wanted."""

    def __init__(self, folder):
        self.folder = Path(folder)

    @functools.cache
    def native(self, source, compiler="gcc"):
        output = self.folder / f"{Path(source).stem}-{compiler}"
        checked(compiler, "-D_GNU_SOURCE", "-O2", "-pthread", "-Wl,-z,now", SOURCES / source,
                "-o", output)
        return output

    @functools.cache
    def go(self):
        output = self.folder / "goroutines"
        checked("go", "build", "-o", output, SOURCES / "goroutines.go",
                env=environment(CGO_ENABLED="1"))
        return output

    @functools.cache
    def java(self):
        checked("javac", "-d", self.folder, SOURCES / "Threads.java")
        return ["java", "-Xmx32m", "-XX:-UsePerfData", "-cp", self.folder, "Threads"]

    def confined(self, rules, member, refusal=""):
        return Member([self.native("../confine.c"), rules, *member.command], member.language,
                      refusal)

    def member(self, name):
        return MEMBERS[name](self)


def python(way, version=None):
    path = CACHE / f"python-{version}/bin/python" if version else SYSTEM_PYTHON
    return Member([path, SOURCES / "service.py", way], "python")


def ruby(way, version=None, *options):
    path = CACHE / f"ruby-{version}/bin/ruby" if version else "/usr/bin/ruby"
    return Member([path, "--disable-gems", *options, SOURCES / "service.rb", way], "ruby")


def preloaded(library, member):
    return Member(["env", f"LD_PRELOAD={LIBRARIES / library}", *member.command], member.language)


def limited(limit, member, refusal=""):
    return Member(["prlimit", limit, *member.command], member.language, refusal)


def native(zoo, source, *arguments, compiler="gcc"):
    return Member([zoo.native(source, compiler), *arguments])


MEMBERS = {
    "handlers": lambda zoo: native(zoo, "handlers.c"),
    "handlers-threaded": lambda zoo: native(zoo, "handlers.c", "threaded"),
    "handlers-alternate": lambda zoo: native(zoo, "handlers.c", "alternate"),
    "handlers-musl": lambda zoo: native(zoo, "handlers.c", compiler="musl-gcc"),
    "coroutines": lambda zoo: native(zoo, "coroutines.c"),
    "registers": lambda zoo: native(zoo, "registers.c"),
    "waits": lambda zoo: native(zoo, "waits.c", "all", 15, 10000),
    "transfers": lambda zoo: native(zoo, "transfers.c"),
    "signals": lambda zoo: native(zoo, "signals.c"),
    "loader": lambda zoo: native(zoo, "loader.c"),
    "forks": lambda zoo: native(zoo, "forks.c"),
    "exceptions": lambda zoo: native(zoo, "exceptions.cc", compiler="g++"),
    "jemalloc": lambda zoo: preloaded("libjemalloc.so.2", zoo.member("handlers-threaded")),
    "tcmalloc": lambda zoo: preloaded("libtcmalloc_minimal.so.4", zoo.member("forks")),
    "mimalloc": lambda zoo: preloaded("libmimalloc.so.2", zoo.member("handlers")),
    "address-limit": lambda zoo: limited("--as=40000000", zoo.member("handlers")),
    "data-limit": lambda zoo: limited("--data=4000000", zoo.member("handlers"), "limit on data"),
    "go": lambda zoo: Member([zoo.go()]),
    "node": lambda zoo: Member(["node", SOURCES / "event_loop.mjs"]),
    "java": lambda zoo: Member(zoo.java()),
    "python-threads": lambda zoo: python("threads"),
    "python-tasks": lambda zoo: python("tasks"),
    "python-tools": lambda zoo: python("other_tools"),
    "python-greenlets": lambda zoo: python("greenlets"),
    "python-docker": lambda zoo: zoo.confined("docker", python("threads")),
    "python-no-sockets": lambda zoo: zoo.confined("kill:41", python("threads"), "call socket"),
    "python-few-files": lambda zoo: limited("--nofile=8", python("forks"), "open files"),
    "ruby-threads": lambda zoo: ruby("threads"),
    "ruby-fibers": lambda zoo: ruby("fibers"),
    "ruby-docker": lambda zoo: zoo.confined("docker", ruby("forks")),
    # These need the interpreters from conda-forge.
    "python-3.9-tools": lambda zoo: python("other_tools", "3.9"),
    "python-3.12-forks": lambda zoo: python("forks", "3.12"),
    "python-3.13-tools": lambda zoo: python("other_tools", "3.13"),
    "python-3.14t-threads": lambda zoo: python("threads", "3.14t"),
    "python-3.15-tasks": lambda zoo: python("tasks", "3.15"),
    "ruby-3.2-fibers": lambda zoo: ruby("fibers", "3.2"),
    "ruby-3.4-yjit": lambda zoo: ruby("threads", "3.4", "--yjit"),
    "ruby-4.0-yjit": lambda zoo: ruby("fibers", "4.0", "--yjit"),
}


def needs_matrix(name):
    return "." in name


class Target:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def measure(self):
        """Has it finish a round, and returns the CPU time of its fixed work, in nanoseconds."""
        with contextlib.suppress(BrokenPipeError):
            print(file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0], \
            f"the target hangs: {describe_threads(self.pid)}"
        answer = self.process.stdout.readline()
        assert answer, f"the target has crashed, with status {self.process.wait()}"
        return int(answer)

    def finish(self):
        if not self.process.stdin.closed:
            self.measure()
            self.process.stdin.close()
        try:
            status = self.process.wait(ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"the target hangs at its exit: {describe_threads(self.pid)}")
        assert status == 0, f"the target has crashed, with status {status}"


def describe_threads(pid):
    return [(task / "syscall").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]


@contextlib.contextmanager
def unharmed(member, **options):
    """Runs it, and afterwards checks that it still works, and ends well."""
    with running(*member.command, **options) as process:
        target = Target(process)
        yield target
        target.finish()
