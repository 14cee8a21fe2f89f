"""A pytest plugin that fails a test during which a sanitizer reported anything.

Reports go to files, since a test may discard standard error, or expect a command to fail, and
nothing looks at the status of transect's helper processes. See sanitizers/options.c.
"""
import os
import tempfile
from pathlib import Path

import pytest
from harness import SANITIZER


def pytest_configure(config):
    config.addinivalue_line("markers", "sanitizer: runs only with TRANSECT_TEST_SANITIZER")


@pytest.fixture(scope="session", autouse=bool(SANITIZER))
def report_folder():
    """transect may run as any user."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o1777)
        patch.setenv("TRANSECT_TEST_REPORTS", f"{folder}/report")
        # Sanitizers cannot see into the slabs that GLib has before 2.76.
        patch.setenv("G_SLICE", "always-malloc")
        yield Path(folder)


@pytest.fixture(autouse=bool(SANITIZER))
def no_sanitizer_report(report_folder):
    yield
    reports = ""
    for path in sorted(report_folder.iterdir()):
        reports += path.read_text(errors="replace")
        path.unlink()
    if reports:
        pytest.fail(f"a sanitizer reported:\n{reports}", pytrace=False)
