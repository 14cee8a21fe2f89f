"""Targets with other files, process ids and users than transect's; and transect in a container."""
import os
import shutil

import pytest
from harness import SYSTEM_PYTHON, TRANSECT, checked, run, running
from residents import (HOARD_BYTES, MARKS, OWN_PIDS, RESIDENT, check_every_command, descendant,
                       ids, library, total_under)
from tracing import launched


@pytest.fixture
def app(open_folder, compiled):
    """A folder whose library is a decoy. The real one is in `layer`, to be mounted over it."""
    for name, flags in (("app", ["-DDECOY"]), ("layer", [])):
        (open_folder / name).mkdir()
        shutil.copy(library(compiled, *flags), open_folder / name)
        shutil.copy(RESIDENT, open_folder / name)
    return open_folder / "app"


def container(app, *options):
    """As a rootless engine makes it: its root is our nobody, and its files are on an overlay."""
    mounts = f"""mount -t overlay overlay -o lowerdir={app}/../layer:{app} {app} &&
        mount -t tmpfs none /var/cache && cd {app} && exec "$@" """
    return ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *OWN_PIDS,
            "--map-root-user", *options, "sh", "-c", mounts, "sh"]


def jail(app, proc="mount -t proc proc"):
    """A chroot with the system's programs, the real library, and /proc."""
    root = app.parent / "root"
    mounts = f"""mkdir -p {root}{app} {root}/usr {root}/proc && cp -P /lib /lib64 {root} &&
        mount --bind -r /usr {root}/usr && {proc} {root}/proc &&
        cp {app}/../layer/* {root}{app} && exec chroot {root} env -C {app} "$@" """
    return ["unshare", "--mount", "sh", "-c", mounts, "sh"]


def resident(app, *options):
    return [SYSTEM_PYTHON, app / "resident.py", app / "libresident.so", *options]


def test_a_rootless_container_with_another_file_at_the_same_path(tmp_path, app):
    with running(*container(app, "--net"), *resident(app)) as target:
        check_every_command(tmp_path, target, ids(descendant(target.pid)), app / "libresident.so")


def test_a_chroot(tmp_path, app):
    with running(*jail(app), *resident(app)) as target:
        paths = check_every_command(tmp_path, target, ids(target.pid), app / "libresident.so")
    assert "work (resident.py:" in checked(TRANSECT, "report", paths["profile"]).stdout


def test_injection_into_a_chroot_without_proc_is_refused(app):
    with running(*jail(app, proc="true"), *resident(app)) as target:
        result = run(TRANSECT, "trace", "--inject", "-p", target.pid)
        assert result.returncode == 1 and "transect_shim.so or /proc" in result.stderr
        target.communicate("go\n")
        assert target.returncode == 0


def test_from_inside_a_pid_namespace_into_a_deeper_one(tmp_path, compiled):
    first = ["sh", "-c", '"$@"; exec cat', "sh"]
    with running(*OWN_PIDS, *first, *OWN_PIDS, SYSTEM_PYTHON, RESIDENT,
                 library(compiled)) as target:
        inside = ["nsenter", "--target", descendant(target.pid), "--pid", "--mount", TRANSECT]
        who = ids(descendant(target.pid, 3), level=1)
        assert who == (3, 4)
        check_every_command(tmp_path, target, who, "resident", inside)


@pytest.mark.parametrize("arguments", [
    ["profile", "--", "true"], ["timeline", "--", "true"], ["trace", "--", "true"],
    ["alloc", "--", "true"], ["dump", "-p", os.getpid()], ["probes", "-p", os.getpid()]],
    ids=lambda words: words[0])
def test_the_proc_of_another_pid_namespace_is_refused(arguments):
    result = run("unshare", "--pid", "--fork", TRANSECT, *arguments)
    assert result.returncode == 1 and "/proc is not that of" in result.stderr


def test_a_launched_command_that_enters_namespaces(tmp_path, compiled):
    command = [*OWN_PIDS, "--map-root-user", SYSTEM_PYTHON, RESIDENT, library(compiled), "now"]
    assert launched(tmp_path, "--", *command).calls()["step"] == MARKS
    sampled = launched(tmp_path, "--", *command, tool="alloc")
    assert total_under(sampled.path, "work", "hoard") == pytest.approx(HOARD_BYTES, rel=0.01)


@pytest.mark.timing
def test_a_launched_command_is_probed_in_the_file_that_it_maps(tmp_path, app):
    result = launched(tmp_path, "-e", f"uprobe:{app}/libresident.so:mark", "--", *container(app),
                      *resident(app, "soon"), tool="profile")
    assert total_under(result.path, "work", "step", "mark") == total_under(result.path) == MARKS


@pytest.mark.timing
@pytest.mark.parametrize("place", ["no-shim", "no-network"])
def test_a_launched_command_that_the_shim_cannot_serve(tmp_path, app, place):
    command = [*(jail(app) if place == "no-shim" else ["unshare", "--net"]),
               *resident(app, "late")]
    joined = launched(tmp_path, "--inject", "--", *command)
    assert joined.calls()["step"] == MARKS and joined.loss("first events are missing") == 1
    probed = launched(tmp_path, "--", *command, tool="alloc")
    assert total_under(probed.path, "work", "hoard") == pytest.approx(HOARD_BYTES, rel=0.01)
