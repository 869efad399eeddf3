"""The Markdown that the report and the pull request share. Foreign text stands only in code."""

import re
from collections.abc import Iterable, Iterator, Sequence

from loopctl.text import code_span, fenced, listed, plural, printable
from loopctl.views import wording
from loopctl.views.brief import Brief, Row
from loopctl.views.lines import safe
from loopctl.views.summary import Item, Requirement, Summary, TaskSummary
from loopctl.views.task_graph import direct_needs

_ITEM_CHARS = 1500
_CELL_CHARS = 120
_STROKES = {"done": "#2da44e", "active": "#2563c9", "stalled": "#c2303a", "blocked": "#bf8700"}


def code(text: str, limit: int = 300) -> str:
    text = safe(text, limit)
    return code_span(text) if text else ""


def block(text: str, label: str = "text") -> str:
    return fenced(printable(text), label)  # first, as dropping a control character could join backticks


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    # A bar ends a cell even inside code, and some readers let a backslash before it undo its escape.
    return re.sub(r"(\\*)\|", r"\1\1\\|", text)


def brief_blocks(brief: Brief) -> Iterator[str]:
    yield f"**{brief.state}**: {code(brief.subject)} {brief.outcome}".rstrip()
    if brief.reason:
        yield code(brief.reason, _ITEM_CHARS)
    if brief.needs:
        yield "**Needs you**"
        yield "\n".join(f"- **{row.title}**: {_words(row)}" for row in brief.needs)
    for label, rows in brief.facts_by_label:
        yield f"**{label}**: " + "<br>".join(map(_words, rows))
    # A label may name a branch.
    steps = [f"- {_escaped(it.label)} {code(it.text, _ITEM_CHARS)}" for it in brief.steps if not it.writes_report]
    if steps:
        yield "\n".join(steps)


def _words(row: Row) -> str:
    text = row.text if row.is_ours else code(row.text, _ITEM_CHARS)
    return f"{text}, {row.remark}" if row.remark else text


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,.:/-]|_", r"\\\g<0>", text)


def review_blocks(summary: Summary, heading: str) -> Iterator[str]:
    review = summary.review
    if review.questions:
        yield f"{heading} Questions"
        yield f"A person must answer these. Do that with `loopctl review {summary.run}`."
        yield from map(_item, review.questions)
    if review.overruled:
        yield f"{heading} Overruled by a person"
        yield from map(_item, review.overruled)
    if review.changes:
        yield f"{heading} Changed tests"
        yield from map(_item, review.changes)
    if review.unlisted:
        yield f"And {plural(review.unlisted, 'more file')}."


def requirement_blocks(requirements: Sequence[Requirement], heading: str, most: int) -> Iterator[str]:
    if not requirements:
        return
    yield f"{heading} Requirements"
    rows = ([it.status, code(it.text), code(listed(it.tests))] for it in requirements[:most])
    yield table(["status", "requirement", "shown by"], rows)
    if len(requirements) > most:
        yield f"And {len(requirements) - most:,} more."


def _item(item: Item) -> str:
    remark = f" ({item.remark})" if item.remark else ""
    parts = [f"**{item.label}**{remark}: {code(item.text, _ITEM_CHARS)}"]
    if item.cases:
        parts.append(f"Cases: {code(listed(item.cases, 20), _ITEM_CHARS)}")
    if item.diff:
        parts.append(block(item.diff, "diff"))
    if item.omission:
        parts.append(code(item.omission, _ITEM_CHARS))
    return "\n\n".join(parts)


def task_blocks(tasks: Sequence[TaskSummary], heading: str, most: int) -> Iterator[str]:
    """A diagram, and a table that says it all."""
    if not tasks:
        return
    yield f"{heading} Tasks"
    if needs := direct_needs(tasks):
        yield fenced("\n".join(_mermaid(tasks, needs)), "mermaid")
    yield table(["task", "state", "needs", "proof", "cost"], map(_task_cells, tasks[:most]))
    if len(tasks) > most:
        yield f"And {len(tasks) - most:,} more."


def _task_cells(task: TaskSummary) -> list[str]:
    name = code(task.name, _CELL_CHARS)
    needs = code(listed(task.needs), _CELL_CHARS)
    return [name, task.state, needs, wording.task_proof(task), wording.task_cost(task)]


def _mermaid(tasks: Sequence[TaskSummary], needs: dict[str, list[str]]) -> Iterator[str]:
    ids = {task.name: f"t{number}" for number, task in enumerate(tasks, 1)}
    yield "flowchart LR"
    for task in tasks:
        name = re.sub(r"[^\w .,-]", " ", safe(task.name, 40))  # Mermaid reads markup in a label
        yield f'  {ids[task.name]}["{name} ({task.state})"]'
        if task.state in _STROKES:
            yield f"  style {ids[task.name]} stroke:{_STROKES[task.state]},stroke-width:2px"
    for name, needed in needs.items():
        for need in needed:
            yield f"  {ids[need]} --> {ids[name]}"
