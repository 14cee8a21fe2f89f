"""A pytest plugin that decides which failures may be run again, and reports each such run.

A test may be run again if it is marked `timing`, if alloc reported a late probe, or if transect
reported unreadable memory while the kernel was moving pages. One of the test's own assertions must
have failed, with no crash, hang or failed command. If all failures are such, pytest exits with
SECOND_RUN_STATUS, and `make test` runs them alone with --second-run.
"""
from pathlib import Path

import harness
import pytest

SECOND_RUN_STATUS = 75
MOVED_BEFORE = pytest.StashKey()


def moved_pages():
    """Compaction and khugepaged unmap a page while they copy it, and BPF cannot wait for that."""
    counters = dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))
    return sum(int(counters.get(name, 0))
               for name in ("pgmigrate_success", "pgmigrate_fail", "thp_collapse_alloc"))


def pytest_addoption(parser):
    parser.addoption("--second-run", action="store_true", help="report each test as run again")


def pytest_runtest_setup(item):
    harness.crashes.clear()
    harness.late_probes.clear()
    harness.failed_reads.clear()
    item.stash[MOVED_BEFORE] = moved_pages()


def was_disturbed(item):
    return (item.get_closest_marker("timing") or harness.late_probes
            or (harness.failed_reads and moved_pages() > item.stash[MOVED_BEFORE]))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.may_run_again = bool(
        report.failed and call.when == "call" and was_disturbed(item)
        and call.excinfo and call.excinfo.type is AssertionError and not harness.crashes)


def reports(config, *outcomes):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    return [report for outcome in outcomes for report in stats.get(outcome, [])]


def earns_second_run(config):
    failures = reports(config, "failed", "error")
    return failures and not config.getoption("second_run") and \
        all(getattr(report, "may_run_again", False) for report in failures)


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and earns_second_run(session.config):
        session.exitstatus = SECOND_RUN_STATUS
    elif session.exitstatus == pytest.ExitCode.OK and not session.config.option.collectonly \
            and not reports(session.config, "passed"):
        session.config.pluginmanager.get_plugin("terminalreporter").write_line(
            "\nEvery test was skipped, which is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("second_run"):
        for report in reports(config, "passed", "failed"):
            terminalreporter.write_line(f"SECOND RUN {report.outcome}: {report.nodeid}")
