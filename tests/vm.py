"""Boots Debian's kernel under QEMU, with no network, and runs a script in it."""
import base64
import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import CACHE, STANDALONE, SYSTEM_PYTHON, checked

KERNELS = {version: CACHE / f"linux-{version}" / "vmlinuz" for version in ("6.1", "6.12")}
BOOT_TIMEOUT = 420

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/tools:/bin PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
mkdir -p /proc /sys /dev /tmp /out
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t bpf bpf /sys/fs/bpf
cd /out
sh /script >script.log 2>&1
dmesg >dmesg.log
tar cz . | base64 >/dev/ttyS1
stty -F /dev/ttyS1 -echo # waits until the output has drained
poweroff -f
"""


def place(root, source, destination=None):
    target = root / str(destination or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def place_program(root, program, destination=None):
    place(root, program, destination)
    for library in re.findall(r"(/\S+) \(0x", checked("ldd", program).stdout):
        place(root, library)


def place_python(root):
    """The interpreter, with just enough of its library to start."""
    place_program(root, SYSTEM_PYTHON)
    # glibc loads this to end a thread that wakes while the interpreter shuts down.
    place(root, "/lib/x86_64-linux-gnu/libgcc_s.so.1")
    script = "import sys; print(*(getattr(m, '__file__', '') for m in sys.modules.values()))"
    for path in checked(SYSTEM_PYTHON, "-S", "-c", "import os, site; " + script).stdout.split():
        place(root, path)
    (next(root.glob("usr/lib/python3.*")) / "lib-dynload").mkdir()


def emulate(folder, kernel):
    """Both CPUs share one thread. With one each, QEMU before 8.1 can keep a translation of the int3
    by which the kernel patches itself for a tracepoint, and the kernel then crashes.
    """
    subprocess.run(
        ["qemu-system-x86_64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
         "-accel", "tcg,thread=single", "-smp", "2", "-m", "1024", "-kernel", kernel,
         "-initrd", "initrd",
         "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
         "-serial", "file:console", "-serial", "file:results"],
        cwd=folder, check=True, timeout=BOOT_TIMEOUT)


def boot(folder, kernel, script, programs, files):
    """Returns the text of each file that the script leaves in its working directory."""
    root = folder / "root"
    place(root, "/bin/busybox")
    place_program(root, STANDALONE, "/tools/transect")
    place_python(root)
    for program in programs:
        place_program(root, program, f"/tools/{Path(program).name}")
    for file in files:
        place(root, file, f"/tools/{Path(file).name}")
    place(root, "/lib/terminfo/v/vt100")
    root.chmod(0o755)
    place(root, script, "/script")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with open(folder / "initrd", "wb") as archive:
        checked("cpio", "--quiet", "-o", "-H", "newc", input=names, stdout=archive, cwd=root)
    emulate(folder, kernel)
    results = base64.b64decode((folder / "results").read_bytes())
    assert results, (folder / "console").read_text()
    with tarfile.open(fileobj=io.BytesIO(results)) as archive:
        return {Path(entry.name).name: archive.extractfile(entry).read().decode()
                for entry in archive if entry.isfile()}
