from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from loopctl.lint.rule import Rule
from loopctl.lint.subject import Subject
from loopctl.spec.findings import Problem
from loopctl.text import one_line

EXAMPLE = """\
goal: Build the importer.
verification:
  checks:
    - run: pytest -q
tasks:
  - {name: parser, goal: Parse the file., needs: [loader]}
  - {name: loader, goal: Load the rows., needs: [parser]}
"""


def check(subject: Subject) -> Iterator[Problem]:
    tasks = {task.name: task for task in subject.spec.tasks.inline}
    while cycle := _a_cycle({name: task.needs for name, task in tasks.items()}):
        message = f"These tasks wait for each other: {one_line(' needs '.join(cycle), 400)}."
        yield Problem((*tasks[cycle[0]].origin, "needs"), message, "Remove one of these needs.")
        tasks = {name: task for name, task in tasks.items() if name not in cycle}


def _a_cycle(needs: dict[str, tuple[str, ...]]) -> list[str]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


RULE = Rule(
    id="task-cycle",
    severity="error",
    summary="Tasks need each other in a circle.",
    why="None of them could ever start.",
    example=EXAMPLE,
    check=check,
    can_be_ignored=False,
)
