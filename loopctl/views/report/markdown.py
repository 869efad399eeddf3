"""The report as Markdown. Foreign text stands only in code, where no markup takes effect."""

from collections.abc import Iterator

from loopctl.text import clip, dollars, figure, plural
from loopctl.views import wording
from loopctl.views.brief import brief_of
from loopctl.views.lines import Line
from loopctl.views.markdown import block, brief_blocks, code, requirement_blocks, review_blocks, table, task_blocks
from loopctl.views.report.grid import Grid
from loopctl.views.report.history import Entry, History
from loopctl.views.report.plot import Plot
from loopctl.views.safety import inert
from loopctl.views.screens import note_lines, run_lines, setup_lines
from loopctl.views.summary import CheckSummary, Listing, Summary

MARKS = {"pass": "✓", "fail": "✗", "broken": "!", "skip": "s", "absent": "-", "unread": "·"}
LEGEND = {
    "pass": "passes",
    "fail": "fails",
    "broken": "does not load",
    "skip": "skipped",
    "absent": "absent",
    "unread": "not measured",
}
_SPARK_POINTS = 60


def as_markdown(summary: Summary) -> str:
    return inert("\n\n".join(_blocks(summary))) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield f"# {code(summary.totals.name)}"
    yield from brief_blocks(brief_of(summary))
    yield from review_blocks(summary, "##")
    yield from requirement_blocks(summary.requirements, "##", len(summary.requirements))
    if summary.listing:
        yield from _change(summary.listing)
    yield "## The run"
    yield "\n".join(f"- **{line.label}**: {code(line.text, 1000)}" for line in run_facts(summary))
    yield "## Goal"
    yield block(summary.setup.spec.goal)
    if summary.work_item:
        yield "## Work item"
        yield block(clip(summary.work_item, 5000))
    yield "## Checks"
    yield table(["check", "before", "after"], map(_check_cells, summary.checks))
    if summary.failures:
        yield "## Still failing"
    for failure in summary.failures:
        yield code(failure.case)
        yield block(clip(failure.message, 1000))
    yield from task_blocks(summary.tasks, "##", len(summary.tasks))
    if summary.history:
        yield from _history(summary.history)


def run_facts(summary: Summary) -> Iterator[Line]:
    yield Line("run", summary.run)
    yield from setup_lines(summary.setup)
    yield from run_lines(summary)
    for said in summary.tester_words:
        if words := f"{said.summary} {said.notes}".strip():
            yield Line(f"tester, {said.when}", f"{said.task}: {words}" if said.task else words)
    yield from note_lines(summary.notices)


def _change(listing: Listing) -> Iterator[str]:
    yield "## The change"
    for file in listing.files:
        yield f"### {code(file.path)}"
        if file.lines:
            yield block("\n".join(it.text + "    ◀ not run" * it.is_unrun for it in file.lines), "diff")
        if file.omission:
            yield file.omission
    if listing.unlisted:
        yield f"{plural(listing.unlisted, 'more file')} did not fit."


def _check_cells(row: CheckSummary) -> list[str]:
    before = row.before.text if row.before else ""
    after = row.after.text if row.after else ""
    return [code(wording.check_title(row.check)), before, after]


def _history(history: History) -> Iterator[str]:
    if history.plots:
        yield "## Progress"
        yield "\n".join(_trend(plot) for plot in history.plots if plot.kept)
    if history.grid.rows:
        yield from _grid(history.grid)
    if history.entries:
        yield "## Attempts"
    for entry in history.entries:
        yield from _attempt(entry)
    if history.unlisted:
        yield f"{plural(history.unlisted, 'older attempt')} did not fit."


def _trend(plot: Plot) -> str:
    values = [value for _, value in plot.kept]
    if plot.kept[0][0]:
        return f"- {code(plot.name)} ({plot.unit}): not read at the start, last {figure(values[-1])}"
    spark = wording.sparkline([*values[: -1 : len(values) // _SPARK_POINTS + 1], values[-1]])
    return f"- {code(plot.name)} ({plot.unit}): {figure(values[0])} {spark or '→'} {figure(values[-1])}"


def _grid(grid: Grid) -> Iterator[str]:
    titles = [f"**{attempt.name}**" if attempt.outcome == "kept" else attempt.name for attempt in grid.attempts]
    yield "## Cases"
    rows = ([code(row.name), *(MARKS[cell.status] for cell in row.cells)] for row in grid.rows)
    yield table(["case", "start", *titles], rows)
    legend = ", ".join(f"{MARKS[status]} {words}" for status, words in LEGEND.items() if status in grid.statuses)
    yield f"Key: {legend}. Kept attempts are bold. {grid.omission}".rstrip()


def _attempt(entry: Entry) -> Iterator[str]:
    attempt = entry.attempt
    yield f"### {attempt.name} {attempt.outcome} {code(attempt.summary)}".rstrip()
    task = f", task {code(attempt.task)}" if attempt.task else ""
    agent = f"{code(attempt.agent)}{task}, cost {dollars(attempt.cost_usd)}"
    yield f"- **verdict**: {code(attempt.reason, 2000)}\n- **agent**: {agent}"
    if entry.remark:
        yield entry.remark
    if entry.diff:
        yield block(entry.diff, "diff")
    if entry.prompt:
        yield f"<details><summary>Prompt</summary>\n\n{block(entry.prompt)}\n\n</details>"
