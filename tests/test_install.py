"""What is installed and released. tools/check-dist has the slow checks, in fresh Debian roots."""
import os
import pty
import re
import subprocess
import tarfile

import pytest
from harness import (ROOT, STANDALONE, SYSTEM_PYTHON, TIMEOUT, TRANSECT, checked, environment, run,
                     table)

pytestmark = pytest.mark.no_root

BUILD = TRANSECT.parent
COMMANDS = "profile timeline trace alloc top dump report diff probes doctor".split()
GLIBC = {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}
# docs/install.md states both.
PROGRAM_GLIBC, SHIM_GLIBC = (2, 34), (2, 17)


def install(folder, *arguments, prefix="/opt/my tools"):
    checked(ROOT / "tools/install", *arguments, BUILD, prefix, env=environment(DESTDIR=str(folder)))
    return folder / prefix.lstrip("/")


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def help_text(*command):
    return checked(TRANSECT, *command, "--help").stdout


def version():
    return re.search(r"\bversion: '(.*)'", (ROOT / "meson.build").read_text())[1]


def needed(program):
    return set(re.findall(r"NEEDED +(\S+)", checked("objdump", "-p", program).stdout))


def glibc_versions(text):
    return [(2, int(minor)) for minor in re.findall(r"GLIBC_2\.(\d+)", text)]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("staged"))


def test_make_installs_under_destdir_and_prefix_and_uninstalls(tmp_path):
    # -o: other tests are running this build.
    make = ["make", "-C", ROOT, "-o", "all", f"DESTDIR={tmp_path}", "PREFIX=/opt/my tools"]
    checked(*make, "install", umask=0o077)
    root = tmp_path / "opt/my tools"
    assert files(tmp_path) == {f"opt/my tools/{name}" for name in files(root)}
    assert {"include/transect/probes.h", "share/doc/transect/LICENSE", "share/man/man1/transect.1",
            "share/doc/transect/docs/install.md"} <= files(root)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o644, 0o755}
    assert checked(root / "bin/transect", "--version").stdout == f"transect {version()}\n"
    unit = (root / "lib/systemd/system/transect.service").read_text()
    assert '\nExecStart="/opt/my tools/bin/transect" profile ' in unit

    (root / "bin/other").touch()
    checked(*make, "uninstall")
    assert files(root) == {"bin/other"} and not list(root.rglob("transect*"))


def test_a_relative_prefix_is_refused(tmp_path):
    result = run(ROOT / "tools/install", BUILD, "here", cwd=tmp_path)
    assert result.returncode == 2 and "absolute" in result.stderr and not files(tmp_path)


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_leads_with_examples_and_the_manual_page_follows_it(prefix, command):
    text = help_text(*command)
    assert re.findall(r"^(\S.*):$", text, re.MULTILINE)[0] == "Examples"
    result = checked("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n",
                     prefix / "share/man/man1" / ("-".join(["transect", *command]) + ".1"))
    page = " ".join(result.stdout.split())
    assert result.stderr == ""
    for line in re.findall(r"^  .*", text.replace("\nCommands:", "\n\n#").split("#")[0], re.M):
        assert " ".join(line.split()) in page
    assert ("\nOVERHEAD\n" in result.stdout) == (command not in (["diff"], ["probes"], ["doctor"]))
    if not command:
        assert re.findall(r"transect-(\w+)\(1\)", page) == COMMANDS


def test_the_help_lists_the_real_formats():
    def known(*arguments):
        message = run(TRANSECT, *arguments, "--format", "none").stderr
        return set(re.search(r"formats are (.*)\.", message)[1].split(", "))

    listed = re.split(", | or ", re.search(r"for stdout: (.*) \(", help_text("report"))[1])
    assert set(listed) == known("report", "a") and set(listed[:6]) == known("diff", "a", "b")


# Each makes Ctrl-T move the line to a file.
SHELLS = {
    "bash": (["bash", "--norc", "-i"],
             """. "$ROOT/share/bash-completion/completions/transect"; """
             """bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='"""),
    "zsh": (["zsh", "-f", "-i"],
            """fpath+="$ROOT/share/zsh/site-functions"; autoload compinit; compinit -u -D; """
            """keep() { echo "$BUFFER" >>lines; BUFFER= }; zle -N keep; bindkey '^T' keep"""),
}
COMPLETIONS = {
    "tim": "timeline", "--vers": "--version", "profile --off": "profile --off-cpu",
    "trace --off": "trace --off", "profile -p 1 --frames sc": "profile -p 1 --frames script",
    "report --format=spe": "report --format=speedscope", "alloc --by st": "alloc --by stack",
    "report sav": "report saved.transect", "top sav": "top sav",
    "profile -o sav": "profile -o saved.transect", "profile -F sav": "profile -F sav",
    "profile -- sha512s": "profile -- sha512sum",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(prefix, tmp_path, shell):
    command, setup = SHELLS[shell]
    (tmp_path / "saved.transect").touch()
    ours, theirs = pty.openpty()
    typed = "".join(f"transect {line}\t\x14" for line in COMPLETIONS)
    os.write(ours, f"{setup}\n{typed}exit\n".encode())
    with subprocess.Popen(["setsid", "--ctty", "--wait", *command], cwd=tmp_path, stdin=theirs,
                          stdout=theirs, stderr=theirs,
                          env={"ROOT": prefix, "HOME": tmp_path, "PATH": "/usr/bin",
                               "TERM": "dumb"}) as process:
        try:
            process.wait(TIMEOUT)
        finally:
            os.close(ours)
            os.close(theirs)
    assert [line.strip() for line in (tmp_path / "lines").read_text().splitlines()] == [
        f"transect {line}" for line in COMPLETIONS.values()]


def test_the_self_contained_program_needs_only_glibc():
    assert needed(STANDALONE) <= GLIBC
    assert max(glibc_versions(checked("objdump", "-p", STANDALONE).stdout)) <= PROGRAM_GLIBC


@pytest.mark.parametrize("name", ["imports", "preload", "musl"])
def test_the_shim_asks_for_nothing_that_an_old_glibc_lacks(name):
    shim = BUILD / f"src/shim/shim_{name}.so"
    imports = checked("nm", "-D", "--undefined-only", shim).stdout
    assert not needed(shim) and "@" not in imports
    # A function's oldest version tells when it came into libc itself, not libpthread or libdl.
    exports = checked("objdump", "-T", "/lib/x86_64-linux-gnu/libc.so.6",
                      "/lib64/ld-linux-x86-64.so.2").stdout
    required = re.findall(r" U (\w+)", imports)
    assert len(required) > 20
    for function in required:
        versions = glibc_versions("".join(re.findall(rf"GLIBC_\S+ +{function}\n", exports)))
        assert min(versions) <= SHIM_GLIBC, function
        # 2.32 to 2.34 moved functions in from those libraries, and kept their old versions.
        assert not any((2, 32) <= each <= (2, 34) for each in versions), function


def release(folder, part):
    (path,) = checked(ROOT / "tools/dist", BUILD, folder, part,
                      env=environment(COMPRESSION="1")).stdout.splitlines()
    return path


def test_the_tarball_works_and_has_its_notices(tmp_path):
    with tarfile.open(release(tmp_path, "standalone")) as archive:
        archive.extractall(tmp_path)
    root = tmp_path / f"transect-{version()}-linux-x86_64"
    manual = root / "share/doc/transect"
    assert needed(root / "bin/transect") <= GLIBC
    checked(root / "bin/transect", "profile", "-o", tmp_path / "a.transect", "--", SYSTEM_PYTHON,
            "-c", "def spin(): sum(range(10000000))\nspin()")
    assert "spin" in {row["function"] for row in table(tmp_path / "a.transect")}

    notices = (manual / "NOTICES").read_text()
    assert set(re.findall(r"^={8} (\S+) \S+ ={8}$", notices, re.MULTILINE)) >= {
        "bzip2", "elfutils", "glib2.0", "json-c", "libbpf", "libiberty", "ncurses", "pcre2",
        "protobuf-c", "sqlite3", "xz-utils", "zlib"}
    named = set(re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", notices))
    assert {"LGPL-2.1", "LGPL-3", "GPL-3"} <= named == files(manual / "licenses")


def test_the_debian_package(tmp_path):
    package = release(tmp_path, "deb")
    checked("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    checked("md5sum", "--check", "DEBIAN/md5sums", cwd=tmp_path / "root")
    assert {"lib/systemd/system/transect.service", "usr/share/man/man1/transect-top.1.gz",
            "usr/share/doc/transect/copyright"} <= files(tmp_path / "root")
    assert checked(tmp_path / "root/usr/bin/transect", "--version").stdout.split()[1] == version()
    depends = checked("dpkg-deb", "--field", package, "Depends").stdout
    assert "libbpf1 (>= " in depends and "libcurl" not in depends
