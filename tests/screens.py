"""Runs transect on a terminal, and checks what it shows to people."""
import contextlib
import os
import pty
import re
import subprocess
import termios
import unicodedata

from harness import TIMEOUT, TRANSECT, CommandError, environment, started

ADDRESS = re.compile(r"0x[0-9a-f]{3}")


def sent_to_terminal(*arguments, env=None, status=0, **options):
    """All that an 80-column terminal gets on stdout and stderr."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    output = b""
    with open(ours, "rb", 0) as terminal, \
            started(TRANSECT, *arguments, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
                    env=env or environment(TERM="xterm", NO_COLOR="1"), **options) as process:
        os.close(theirs)
        # The read fails once the last writer has gone.
        with contextlib.suppress(OSError):
            while chunk := terminal.read(65536):
                output += chunk
        if process.wait(TIMEOUT) != status:
            raise CommandError(f"status {process.returncode}\n{output.decode()}")
    return output.decode()


def on_terminal(*arguments, **options):
    """What stays of that on the screen, so without the progress line."""
    lines = sent_to_terminal(*arguments, **options).replace("\033[K", "").split("\r\n")
    return "\n".join(line.rpartition("\r")[2] for line in lines)


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def assert_one_screen(text):
    lines = text.splitlines()
    assert 0 < len(lines) <= 60, text
    assert max(map(columns, lines)) <= 80, text
    assert not ADDRESS.search(text), text
