"""Source files in recordings and pages: only what the target could read, and only if wanted."""
import json
import os
import re
import signal

import pytest
from harness import SYSTEM_PYTHON, TRANSECT, checked, query, report, sampling, status, wait_for
from test_own_footprint import open_files

# Runs code that claims to come from each of the files named.
CLAIM = """import os, sys, time
for path in sys.argv[1:]:
    end = time.process_time() + 0.05
    exec(compile("while time.process_time() < end: pass", path, "exec"))"""
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--groups=4242"]


def embedded(tmp_path, *command, options=(), **more):
    checked(TRANSECT, "profile", "-o", tmp_path / "a.html", *options, "--", *command, **more)
    data = re.search(r'<script id="data" type="application/json">(.*?)</script>',
                     (tmp_path / "a.html").read_text())[1]
    return {source["path"]: source for source in json.loads(data)["sources"]}


def make(path, mode, group=0):
    path.write_text(f"# the text of {path.name}\n")
    os.chown(path, 0, group)
    path.chmod(mode)
    return str(path)


def test_only_what_the_targets_user_could_read(tmp_path, open_folder):
    (open_folder / "closed").mkdir(mode=0o700)
    (open_folder / "link.py").symlink_to("secret.py")
    os.mkfifo(open_folder / "fifo.py")
    allowed = [make(open_folder / "open.py", 0o644), make(open_folder / "group.py", 0o640, 4242)]
    refused = [make(open_folder / "secret.py", 0o640), make(open_folder / "closed/in.py", 0o644),
               open_folder / "link.py", open_folder / "fifo.py", "/proc/self/environ", "/dev/zero"]
    found = embedded(tmp_path, *AS_NOBODY, SYSTEM_PYTHON, "-c", CLAIM, *refused, *allowed)
    assert {path for path in found if not path.startswith("/usr/lib")} == set(allowed)
    assert found[allowed[0]]["text"] == "# the text of open.py\n"


DROP_CAPABILITIES = "ctypes.CDLL(None).capset((ctypes.c_int * 2)(0x20080522), (ctypes.c_int * 6)())"


@pytest.mark.parametrize("step,linger", [
    ("os.setuid(1234)", 0), ("os.setegid(1235); os.seteuid(1234)", 1.2),
    ("os.chroot('/usr/share')", 1.2), (DROP_CAPABILITIES, 0), (DROP_CAPABILITIES, 1.2)])
def test_rights_that_were_given_up_are_not_used(tmp_path, open_folder, step, linger):
    before, after = (make(open_folder / name, 0o600) for name in ("before.py", "after.py"))
    os.chown(after, 65534, 0)
    script = f"import ctypes\n{CLAIM}\n    if path == '{before}': {step}\ntime.sleep({linger})"
    assert after not in embedded(tmp_path, SYSTEM_PYTHON, "-c", script, before, after)
    assert after in (tmp_path / "a.html").read_text()


def test_rights_that_come_with_a_later_exec_are_not_used(tmp_path, open_folder):
    wrapper, secret = open_folder / "setpriv", make(open_folder / "secret.py", 0o600)
    checked("install", "-m", "4755", "/usr/bin/setpriv", wrapper)
    script = CLAIM + f"\nos.execl('{wrapper}', '-', '--reuid=0', 'sleep', '1.2')"
    assert secret not in embedded(tmp_path, *AS_NOBODY, SYSTEM_PYTHON, "-c", script, secret)


@pytest.mark.parametrize("has_exited", [False, True])
def test_files_are_those_of_the_targets_own_mounts(tmp_path, has_exited):
    path, other = make(tmp_path / "app.py", 0o644), make(tmp_path / "inside.py", 0o644)
    script, live = tmp_path / "script.py", tmp_path / "a.transect"
    script.write_text("import os, select\nprint(os.getpid(), flush=True)\n"
                      "while not select.select([0], [], [], 0)[0]: pass\n"
                      f"{CLAIM}\nsys.stdin.read()")

    def text_of(wanted):
        rows = query(live, "SELECT * FROM _sources") if live.exists() else []
        return [row["text"] for row in rows if row["path"] == str(wanted)]

    with sampling("-F", 499, "-o", live, "--", "unshare", "--mount", "sh", "-c",
                  f'mount --bind {other} {path} && exec "$@"', "sh", SYSTEM_PYTHON, script,
                  path) as tool:
        pid = int(tool.stdout.readline())
        wait_for(lambda: text_of(script))
        if has_exited:
            tool.send_signal(signal.SIGSTOP)
            wait_for(lambda: status(tool.pid, "State") == "T")
            tool.stdin.close()
            wait_for(lambda: status(pid, "State") == "Z")
            tool.send_signal(signal.SIGCONT)
        else:
            print(file=tool.stdin, flush=True)
        wait_for(lambda: text_of(path))
        assert text_of(path) == ["# the text of inside.py\n"]


def test_mounts_are_held_once_and_let_go(tmp_path):
    spin = "import select\nwhile not select.select([0], [], [], 0)[0]: pass"
    with sampling("-o", tmp_path / "a.html", "--", "sh", "-c", '"$@"; exec sleep 600', "sh",
                  "unshare", "--mount", SYSTEM_PYTHON, "-c",
                  f"import os\nchildren = os.fork(), os.fork()\n{spin}\n"
                  "if children[1]: [os.waitpid(pid, 0) for pid in children if pid]") as tool:
        def held(kind):
            return [path for path in open_files(tool.pid) if path.startswith(kind)]

        wait_for(lambda: open_files(tool.pid).count("/") >= 4)
        (namespace,) = set(held("mnt:")) - {os.readlink("/proc/self/ns/mnt")}
        wait_for(lambda: len(held(namespace)) == 1)
        tool.stdin.close()
        wait_for(lambda: not held(namespace))


def test_a_relative_path_in_a_short_ruby_program(tmp_path):
    (tmp_path / "app.rb").write_text("Dir.chdir '/'\r\n9_000_000.times {}\t# \x1b\r\n")
    found = embedded(tmp_path, "/usr/bin/ruby", "--disable-gems", "app.rb", cwd=tmp_path)
    assert found[f"{tmp_path}/app.rb"] == {"path": f"{tmp_path}/app.rb", "changed": False,
                                           "text": "Dir.chdir '/'\n9_000_000.times {}\t# \\x1b\n"}


def test_a_file_that_changed_since_the_start_is_marked(tmp_path):
    path = make(tmp_path / "app.py", 0o644)
    script = f"import os, time; time.sleep(0.1); os.utime('{path}')\n{CLAIM}"
    assert embedded(tmp_path, SYSTEM_PYTHON, "-c", script, path)[path]["changed"]


def test_no_source_when_recording(tmp_path):
    path = make(tmp_path / "app.py", 0o644)
    assert not embedded(tmp_path, SYSTEM_PYTHON, "-c", CLAIM, path,
                        options=["--no-source", "-o", tmp_path / "a.transect"])
    assert b"the text of" not in (tmp_path / "a.transect").read_bytes()


@pytest.mark.parametrize("options,kept", [([], True), (["--no-source"], False),
                                          (["--ignore", "phases.py"], False)])
def test_source_when_rendering(phases, tmp_path, options, kept):
    for name in ("a.html", "a.transect"):
        report(phases / "all.transect", *options, "-o", tmp_path / name)
        assert (b"PHASE_SECONDS = " in (tmp_path / name).read_bytes()) == kept
