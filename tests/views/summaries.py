"""Views of a stored run, made in the test's own process."""

import io

from loopctl.lifecycle.run_report import report_of
from loopctl.loop.journal.runs import find_run
from loopctl.views.lines import PlainScreen
from loopctl.views.screens import brief_lines, overview
from loopctl.workspace.repository import Repository


def summary_of(project, run=None):
    """With its diffs and its history."""
    repository = Repository(project.root, project.root / ".git")
    return report_of(repository, find_run(repository, run))


def printed(lines):
    stream = io.StringIO()
    PlainScreen(stream).print(lines)
    return stream.getvalue()


def last_screen(summary):
    return printed(brief_lines(summary, PlainScreen(io.StringIO())))


def shown(summary):
    return last_screen(summary) + printed(overview(summary))
