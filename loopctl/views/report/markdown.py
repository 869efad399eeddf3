"""The report as Markdown. Foreign text stands only in code, where no markup takes effect."""

import re
from collections.abc import Iterable, Iterator, Sequence

from loopctl.text import clip, code_span, dollars, fenced, plural, printable
from loopctl.views import wording
from loopctl.views.lines import safe
from loopctl.views.narration import destination
from loopctl.views.report.content import Entry, Report
from loopctl.views.report.grid import Grid
from loopctl.views.report.plot import Plot
from loopctl.views.review_markdown import review_blocks
from loopctl.views.safety import inert
from loopctl.views.tasks_markdown import task_blocks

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


def as_markdown(report: Report) -> str:
    return inert("\n\n".join(_blocks(report))) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    state, result = report.state, report.result
    yield f"# {_code(result['name'])}: {result['state']}" + (
        f" ({wording.standing(result)})" if result["completion"] else ""
    )
    if report.review:
        yield from (*review_blocks(report.review, "##", state.run), "## The run")
    facts = [
        ("reason", _code(result["reason"], 1000)),
        ("evidence", wording.evidence(result)),
        ("proof", wording.proof(result) if result["confirmed"] and result["branch"] else ""),
        ("work", wording.work(result)),
        *([("time", wording.time_spent(result))] if result["time_spent"] else []),
        ("cost", wording.cost(result)),
        ("run", f"{_code(state.run)}, started {wording.moment(result['started_at'])}"),
        ("delivered", _code(destination(state.delivery)) if state.delivery.branch else ""),
        *(
            (line.label, _code(line.text, 1000))
            for line in (*report.setting, *report.commands)
            if line.label != "level"
        ),
        *(("sealed", _code(wording.sealed_gap(sealed))) for sealed in result["sealed"]),
        *(("flaky", _code(case)) for case in result["flaky"][:20]),
        *(("note", _code(text, 1000)) for text in state.notices),
    ]
    yield "\n".join(f"- **{label}**: {text}" for label, text in facts if text)
    yield from ("## Goal", _block(state.spec.goal))
    if state.work_item:
        yield from ("## Work item", _block(clip(state.work_item, 5000)))
    yield "## Checks"
    readings = (
        [_code(wording.check_title(c)), *(c[when]["text"] if c[when] else "" for when in ("before", "after"))]
        for c in result["checks"]
    )
    yield _table(["check", "before", "after"], readings)
    if report.failures:
        yield "## Still failing"
        yield from (f"{_code(each.case)}\n\n{_block(clip(each.message, 1000))}" for each in report.failures)
    yield from task_blocks(report.tasks, "##", len(report.tasks))
    if report.plots:
        yield from ("## Progress", "\n".join(_trend(plot) for plot in report.plots if plot.kept))
    if report.grid.rows:
        yield from _grid(report.grid)
    if report.entries:
        yield "## Attempts"
        yield from (block for entry in report.entries for block in _attempt(entry))
    if report.unlisted:
        yield f"{plural(report.unlisted, 'older attempt')} did not fit."


def _trend(plot: Plot) -> str:
    values = [value for _, value in plot.kept]
    if plot.kept[0][0]:
        return f"- {_code(plot.name)} ({plot.unit}): not read at the start, last {values[-1]:.6g}"
    spark = wording.sparkline([*values[: -1 : len(values) // _SPARK_POINTS + 1], values[-1]])
    return f"- {_code(plot.name)} ({plot.unit}): {values[0]:.6g} {spark or '→'} {values[-1]:.6g}"


def _grid(grid: Grid) -> Iterator[str]:
    titles = [f"**{attempt.name}**" if attempt.outcome == "kept" else attempt.name for attempt in grid.attempts]
    yield "## Cases"
    rows = ([_code(row.name), *(MARKS[cell.status] for cell in row.cells)] for row in grid.rows)
    yield _table(["case", "start", *titles], rows)
    legend = ", ".join(f"{MARKS[status]} {words}" for status, words in LEGEND.items() if status in grid.statuses)
    yield f"Key: {legend}. Kept attempts are bold. {grid.omission}".rstrip()


def _attempt(entry: Entry) -> Iterator[str]:
    attempt = entry.attempt
    yield f"### {attempt.name} {attempt.outcome} {_code(attempt.summary)}".rstrip()
    task = f", task {_code(attempt.task)}" if attempt.task else ""
    agent = f"{_code(attempt.agent)}{task}, cost {dollars(attempt.cost_usd)}"
    yield f"- **verdict**: {_code(attempt.reason, 2000)}\n- **agent**: {agent}"
    if entry.remark:
        yield entry.remark
    if entry.diff:
        yield _block(entry.diff, "diff")
    if entry.prompt:
        yield f"<details><summary>Prompt</summary>\n\n{_block(entry.prompt)}\n\n</details>"


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    # Only a bar needs a backslash inside a cell's code, and some readers let a backslash before it undo that.
    return "\n".join("| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", cell) for cell in line) + " |" for line in lines)


def _block(text: str, label: str = "text") -> str:
    return fenced(printable(text), label)  # first, as dropping a control character could join backticks


def _code(text: str, limit: int = 300) -> str:
    text = safe(text, limit)
    return code_span(text) if text else ""
