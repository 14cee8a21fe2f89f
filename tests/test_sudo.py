"""As root, and under sudo, neither another user nor the target chooses which file is touched."""
import functools
import http.server
import os
import pwd
import shutil
import sqlite3
import struct
import threading
from pathlib import Path

import pytest
from harness import (SYSTEM_PYTHON, TRANSECT, WORKLOADS, about, checked, environment, run,
                     running, sampling, wait_for)
from test_continuous import NAP, server

USER, OTHER = pwd.getpwnam("daemon"), pwd.getpwnam("nobody")
SUDO = {"SUDO_UID": str(USER.pw_uid), "SUDO_GID": str(USER.pw_gid), "SUDO_USER": USER.pw_name}
AS_OTHER = ["setpriv", f"--reuid={OTHER.pw_uid}", f"--regid={OTHER.pw_gid}", "--clear-groups"]
STACKS = "main;work 3\n"


def give(path, user):
    os.lchown(path, user.pw_uid, user.pw_gid)
    return path


def link(path, destination, user):
    path.symlink_to(destination)
    return give(path, user)


@pytest.fixture
def top(open_folder):
    """Has a folder like /tmp, one like /etc with a file in it, and a home for each user."""
    for name, mode in (("tmp", 0o1777), ("etc", 0o755), ("user", 0o755), ("other", 0o755)):
        (open_folder / name).mkdir()
        (open_folder / name).chmod(mode)
    give(open_folder / "user", USER)
    give(open_folder / "other", OTHER)
    (open_folder / "etc/a.folded").write_text("precious\n")
    (open_folder / "in.folded").write_text(STACKS)
    return open_folder


def assert_etc_is_untouched(top):
    assert [(path.name, path.read_text(), path.stat().st_uid) for path in (top / "etc").iterdir()] \
        == [("a.folded", "precious\n", 0)]


def write(top, output, **variables):
    return run(TRANSECT, "report", "in.folded", "-o", output, cwd=top, env=environment(**variables))


@pytest.mark.parametrize("variables", [SUDO, {}], ids=["sudo", "root"])
@pytest.mark.parametrize("folder,owner", [
    ("tmp", OTHER), ("other", OTHER), ("user", USER), ("other", pwd.getpwuid(0))],
    ids=["planted", "theirs", "the users", "renamed"])
def test_a_link_leads_to_no_file_of_roots(top, folder, owner, variables):
    link(top / folder / "out.folded", top / "etc/a.folded", owner)
    link(top / folder / "logs", "../etc", owner)
    for output in (f"{folder}/out.folded", f"{folder}/logs/a.folded", f"{folder}/logs/new.folded"):
        result = write(top, output, **variables)
        assert result.returncode == 1 and "link that another user controls" in result.stderr
    assert_etc_is_untouched(top)


def test_another_users_link_leads_to_no_file_of_the_callers(top):
    (top / "user/notes").write_text("mine\n")
    link(top / "other/out.folded", give(top / "user/notes", USER), OTHER)
    assert write(top, "other/out.folded", **SUDO).returncode == 1
    assert (top / "user/notes").read_text() == "mine\n"


@pytest.mark.parametrize("variables", [SUDO, {}], ids=["sudo", "root"])
def test_another_users_file_or_fifo_gets_them_nothing(top, variables):
    os.mkfifo(top / "tmp/fifo.folded")
    (top / "tmp/open.folded").touch()
    for name in ("fifo.folded", "open.folded"):
        give(top / "tmp" / name, OTHER).chmod(0o666)
    with open(top / "tmp/fifo.folded", "r+b", buffering=0):
        assert "another user's FIFO" in write(top, "tmp/fifo.folded", **variables).stderr
    assert write(top, "tmp/open.folded", **variables).returncode == 0
    assert not (top / "tmp/open.folded").stat().st_mode & 0o002


def test_safe_paths_still_work(top):
    (top / "etc/logs").symlink_to("../tmp")
    (top / "etc/last.folded").symlink_to("a.folded")
    (top / "other/release").mkdir()
    give(top / "other/release", OTHER)
    link(top / "other/current", "release", OTHER)
    (top / "user/real.folded").touch()
    link(top / "user/link.folded", give(top / "user/real.folded", USER), USER)
    (top / "tmp/roots.folded").touch()
    (top / "etc/linked").touch()
    os.link(top / "etc/linked", top / "tmp/hard.folded")
    for output, written, uid in [
            ("etc/new.folded", "etc/new.folded", USER.pw_uid),
            ("etc/logs/b.folded", "tmp/b.folded", USER.pw_uid),
            ("etc/last.folded", "etc/a.folded", 0),
            ("other/current/c.folded", "other/release/c.folded", USER.pw_uid),
            ("user/link.folded", "user/real.folded", USER.pw_uid),
            ("tmp/roots.folded", "tmp/roots.folded", USER.pw_uid),
            ("tmp/hard.folded", "tmp/hard.folded", USER.pw_uid),
            (f"/proc/{os.getpid()}/root{top}/user/d.folded", "user/d.folded", USER.pw_uid)]:
        assert write(top, output, **SUDO).returncode == 0
        assert ((top / written).read_text(), (top / written).stat().st_uid) == (STACKS, uid)
    assert ((top / "etc/linked").read_text(), (top / "etc/linked").stat().st_uid) == ("", 0)
    (top / "etc/stdout.folded").symlink_to("/dev/stdout")
    assert write(top, "etc/stdout.folded", **SUDO).stdout == STACKS


def test_roots_link_in_a_folder_that_its_group_may_write_to(top):
    (top / "group").mkdir()
    (top / "group").chmod(0o775)
    (top / "group/latest.folded").symlink_to("../etc/a.folded")
    os.chown(top / "group", 0, OTHER.pw_gid)
    result = write(top, "group/latest.folded")
    assert result.returncode == 1 and "a group other than root's may write to" in result.stderr
    assert_etc_is_untouched(top)
    os.chown(top / "group", 0, 0)
    assert write(top, "group/latest.folded").returncode == 0
    assert (top / "etc/a.folded").read_text() == STACKS


def test_the_command_cannot_redirect_its_own_profile(top):
    result = run(TRANSECT, "profile", "-o", "user/out.folded", "--", "ln", "-s", "../etc/a.folded",
                 "user/out.folded", cwd=top, env=environment(TMPDIR=str(top / "tmp"), **SUDO))
    assert result.returncode == 1 and "link that another user controls" in result.stderr
    assert_etc_is_untouched(top)
    (rescued,) = (top / "tmp").iterdir()
    assert f"Wrote {rescued}" in result.stderr and rescued.stat().st_uid == USER.pw_uid


def test_the_command_cannot_redirect_a_series_or_its_pruning(top):
    (top / "user/out").mkdir()
    give(top / "user/out", USER)
    for name in ("000001.folded", "000002.folded"):
        (top / "etc" / name).touch()
    run(TRANSECT, "profile", "--every", "1s", "--keep", 1, "-o", "user/out/%n.folded", "--",
        "sh", "-c", "rmdir user/out; ln -s ../etc user/out", cwd=top,
        env=environment(TMPDIR=str(top / "tmp"), **SUDO))
    for name in ("000001.folded", "000002.folded"):
        assert (top / "etc" / name).read_text() == ""
        (top / "etc" / name).unlink()
    assert_etc_is_untouched(top)


@pytest.mark.parametrize("variables", [SUDO, {}], ids=["sudo", "root"])
def test_a_live_recording_writes_to_no_journal_that_it_finds(top, variables):
    path, victim = top / "user/a.transect", top / "etc/empty"
    victim.touch()
    with running(SYSTEM_PYTHON, WORKLOADS, "serve") as target, \
            sampling("-p", target.pid, "-o", path, env=environment(**variables)) as tool:
        def plant():
            # As any user can, where fs.protected_hardlinks is 0.
            try:
                os.link(victim, f"{path}-journal")
            except FileExistsError:
                return False
            return True

        wait_for(plant)
        tool.terminate()
        assert tool.wait() == 0 and "warning" not in tool.stderr.read()
    assert (victim.stat().st_size, victim.stat().st_uid) == (0, 0)
    assert about(path)["complete"] and not list(path.parent.glob("*-journal"))


@pytest.mark.parametrize("owner", [OTHER, pwd.getpwuid(0)], ids=["planted", "the owners"])
def test_a_journal_cannot_have_root_delete_a_file(top, owner):
    """SQLite deletes the super-journal that a hot journal names, once it has rolled back."""
    path, name = top / "tmp/a.transect", bytes(top / "etc/a.folded")
    assert write(top, path).returncode == 0
    with sqlite3.connect(path) as database:
        (pages,), (size,) = (database.execute(f"PRAGMA {what}").fetchone()
                             for what in ("page_count", "page_size"))
    database.close()
    magic = bytes.fromhex("d9d505f920a163d7")
    header = (magic + struct.pack(">5I", 0, 0, pages, 512, size)).ljust(512, b"\0")
    journal = Path(f"{path}-journal")
    journal.write_bytes(header + bytes(4) + name + struct.pack(">2I", len(name), sum(name)) + magic)
    give(journal, owner)
    run(TRANSECT, "report", path, env=environment(**SUDO))
    assert_etc_is_untouched(top)


def test_the_command_cannot_have_a_file_of_roots_sent_as_credentials(top):
    (top / "etc/a.folded").chmod(0o600)
    (top / "user/token").write_text("mine\n")
    with server() as serving:
        checked(TRANSECT, "profile", "--push", serving.url, "--push-credentials", "user/token",
                "--", "sh", "-c", 'ln -sf ../etc/a.folded user/token; exec "$@"', "sh", *NAP, 0.1,
                cwd=top, env=environment(no_proxy="127.0.0.1", **SUDO))
    assert [headers["Authorization"] for _, headers, _ in serving.accepted] == [None]


def test_half_of_sudos_variables_do_not_make_the_command_root(top):
    command = [TRANSECT, "profile", "-o", top / "a.folded", "--", "id", "-u"]
    assert run(*command, env=environment(SUDO_UID=SUDO["SUDO_UID"])).stdout == f"{USER.pw_uid}\n"
    result = run(*command, env=environment(SUDO_UID="daemon", SUDO_GID="1"))
    assert (result.returncode, result.stdout) == (1, "") and "SUDO_UID" in result.stderr


def test_the_shim_is_kept_where_nobody_else_can_change_it(top):
    def trace(cache):
        return run(*AS_OTHER, top / "transect", "trace", "-o", "other/a.txt", "--", "printenv",
                   "LD_PRELOAD", cwd=top,
                   env=environment(XDG_CACHE_HOME=str(top / cache), TMPDIR=str(top / "tmp")))

    (top / "user/cache").mkdir()
    give(top / "user/cache", OTHER)
    assert trace("user/cache").stdout.startswith(f"{top}/tmp/")
    shim = Path(trace("other").stdout.strip())
    shim.chmod(0o666)
    assert trace("other").stdout == f"{shim}\n" and shim.stat().st_mode & 0o777 == 0o644


@pytest.fixture
def stripped(top, compiled):
    """A program whose debug file is in a folder beside it."""
    program, debug = compiled("inlined.c", "-O2", "-g"), top / ".debug/program.debug"
    debug.parent.mkdir()
    checked("objcopy", "--only-keep-debug", program, debug)
    checked("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, top / "program")
    return top / "program"


@pytest.mark.parametrize("mode,named", [(0o755, True), (0o700, False), (0o705, False)])
def test_a_debug_file_without_the_means_to_become_the_target(top, stripped, mode, named):
    (top / ".debug").chmod(mode)
    os.chown(top / ".debug", 0, OTHER.pw_gid)
    with running(*AS_OTHER, "sh", "-c", f"echo ready; read go; exec {stripped}") as target, \
            running("setpriv", "--bounding-set=-setuid,-setgid", "sh", "-c",
                    '"$@" 2>&1 | { read heading; echo ready; cat; }', "sh", TRANSECT, "profile",
                    "-F", 499, "-p", target.pid, "-o", top / "a.folded") as tool:
        target.communicate("\n")
        tool.communicate()
    stacks = (top / "a.folded").read_text()
    assert "program;" in stacks and (";checkout" in stacks) == named


def test_debuginfods_cache_in_the_users_home_is_written_with_their_rights(top, stripped):
    identity = checked("readelf", "-n", stripped).stdout.split("Build ID: ")[1].split()[0]
    (top / "buildid" / identity).mkdir(parents=True)
    shutil.move(top / ".debug/program.debug", top / "buildid" / identity / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=top)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        env = environment(DEBUGINFOD_URLS=f"http://127.0.0.1:{serving.server_port}",
                          DEBUGINFOD_CACHE_PATH=str(top / "user/cache"), no_proxy="127.0.0.1",
                          **SUDO)
        result = checked(TRANSECT, "profile", "-f", "--", stripped, env=env, cwd=top)
        serving.shutdown()
    assert ";checkout" in result.stdout
    assert {path.stat().st_uid for path in (top / "user").rglob("*")} == {USER.pw_uid}
