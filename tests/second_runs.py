"""A pytest plugin that decides which failures may be run again, and reports each such run.

Only a test may that is marked `timing`, or in which alloc reported a late probe, and only if one of
its own assertions failed, with no crash, hang or failed command. If all failures are such, pytest
exits with SECOND_RUN_STATUS, and `make test` runs them alone with --second-run.
"""
import harness
import pytest

SECOND_RUN_STATUS = 75


def pytest_addoption(parser):
    parser.addoption("--second-run", action="store_true", help="report each test as run again")


def pytest_runtest_setup():
    harness.crashes.clear()
    harness.late_probes.clear()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.may_run_again = bool(
        report.failed and call.when == "call"
        and (item.get_closest_marker("timing") or harness.late_probes)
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
