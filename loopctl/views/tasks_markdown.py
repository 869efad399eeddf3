"""The tasks in Markdown, for the report and the pull request: a diagram, and a table that says it all."""

import re
from collections.abc import Iterator, Sequence

from loopctl.text import code_span, fenced, listed
from loopctl.views.lines import safe
from loopctl.views.task_graph import direct_needs
from loopctl.views.tasks import TaskRow

_STROKES = {"done": "#2da44e", "active": "#2563c9", "stalled": "#c2303a", "blocked": "#bf8700"}


def task_blocks(rows: Sequence[TaskRow], heading: str, most: int) -> Iterator[str]:
    if not rows:
        return
    yield f"{heading} Tasks"
    if needs := direct_needs(rows):
        yield fenced("\n".join(_mermaid(rows, needs)), "mermaid")
    table = [
        ["task", "state", "needs", "proof", "cost"],
        ["---"] * 5,
        *([_code(it.name), it.state, _code(listed(it.needs)), it.proof, it.cost] for it in rows[:most]),
    ]
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    if len(rows) > most:
        yield f"And {len(rows) - most:,} more."


def _mermaid(rows: Sequence[TaskRow], needs: dict[str, list[str]]) -> Iterator[str]:
    ids = {row.name: f"t{number}" for number, row in enumerate(rows, 1)}
    yield "flowchart LR"
    for row in rows:
        name = re.sub(r"[^\w .,-]", " ", safe(row.name, 40))  # Mermaid reads markup in a label
        yield f'  {ids[row.name]}["{name} ({row.state})"]'
        if row.state in _STROKES:
            yield f"  style {ids[row.name]} stroke:{_STROKES[row.state]},stroke-width:2px"
    yield from (f"  {ids[need]} --> {ids[name]}" for name, needed in needs.items() for need in needed)


def _code(text: str) -> str:
    # A bar ends a cell even inside code, and some readers let a backslash before it undo its escape.
    return re.sub(r"(\\*)\|", r"\1\1\\|", code_span(safe(text, 120))) if text else ""
