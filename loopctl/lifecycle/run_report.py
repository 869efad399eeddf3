"""Gather all that a run's report shows, and write it to a file."""

from pathlib import Path

from msgspec import structs

from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.branch_status import summary_of
from loopctl.lifecycle.stored_run import patch_of, stored_state
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.state.records import Attempt
from loopctl.views.diffs import IN_REPORT, Diffs
from loopctl.views.report.history import history_of
from loopctl.views.report.listing import listing_of
from loopctl.views.report.markdown import as_markdown
from loopctl.views.summarize import ending_of
from loopctl.views.summary import Summary
from loopctl.workspace.repository import Repository


def report_of(repository: Repository, folder: RunDir) -> Summary:
    state, is_active = stored_state(folder)

    def diff_of(attempt: Attempt) -> str | None:
        try:
            return patch_of(repository, state, attempt).decode(errors="replace")
        except LoopError:
            return None

    ending = ending_of(state, is_active=is_active)
    history = history_of(folder, state, diff_of)
    summary = summary_of(repository, state, ending, diffs=Diffs(repository, IN_REPORT), history=history)
    return structs.replace(summary, listing=listing_of(repository, summary))


def write_report(summary: Summary, path: Path) -> None:
    if path.suffix.lower() in (".md", ".markdown"):
        text = as_markdown(summary)
    else:
        from loopctl.views.report.html import as_html

        text = as_html(summary)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        cause = f"The report cannot be written to {path}: {error.strerror}."
        raise UsageError(cause, "Give -o a file in a folder that exists.") from error
