import os

import pytest

from tests.support.project import Project


@pytest.fixture
def project(tmp_path):
    """An empty git repository with a home folder of its own, and no agent on its PATH."""
    return Project(tmp_path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def failed_if_skipped_in_ci(report):
    """CI installs every tool, so a skip there would be a test that quietly stopped running."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        report.outcome, report.longrepr = (
            "failed",
            f"{reason}\nNo test may skip under CI. Add its tool to .ci/tools.sh.",
        )
    return report
