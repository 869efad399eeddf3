"""What every kind of plan is read into, and how that becomes tasks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from loopctl.spec.model import Task
from loopctl.text import listed

HAS_PARTS = "Its parts are tasks of their own, and come first. Complete what they leave."
_NAME_LENGTH = 32


class UnreadablePlan(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        """`cause` follows the file's name."""
        super().__init__(cause)
        self.cause, self.fix = cause, fix


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(eq=False)
class Entry:
    title: str
    goal: str
    line: int  # from 1
    is_done: bool
    ticks: list[Edit]  # what marks it as done
    name: str = ""
    needs: list["Entry"] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)  # in Markdown, those whose marks its agent may change
    path: tuple[str | int, ...] = ()  # in JSON, the way to it


@dataclass(frozen=True)
class Plan:
    tasks: tuple[Task, ...]
    notes: tuple[str, ...]  # what was left out, and what a person might read another way


def slug(title: str) -> str:
    words = "-".join(re.findall(r"\w+", re.sub(r"\]\([^)]*\)", "", title[:500]).lower())) or "task"
    return words if len(words) <= _NAME_LENGTH else words[: _NAME_LENGTH + 1].rsplit("-", 1)[0][:_NAME_LENGTH]


def name_all(entries: Sequence[Entry], prefix: str = "") -> None:
    """A short name for each, from its first words."""
    taken: set[str] = set()
    repeats: dict[str, int] = {}
    for entry in entries:
        words = entry.name = prefix + slug(entry.title)
        while entry.name in taken:
            repeats[words] = repeats.get(words, 1) + 1
            entry.name = f"{words}-{repeats[words]}"
        taken.add(entry.name)


def tasks_of(entries: Sequence[Entry], notes: Sequence[str]) -> Plan:
    if not entries:
        fix = "Write each task as `- [ ] what to do`, or under a heading such as `### Task 1: what to do`."
        raise UnreadablePlan("has no boxes and no headed tasks", " ".join([*notes, fix]))
    circles = _break_circles([entry for entry in entries if not entry.is_done])
    tasks = tuple(
        Task(it.name, it.goal, tuple(dict.fromkeys(need.name for need in it.needs)), line=it.line, ticked=it.is_done)
        for it in entries
    )
    note = f"These needs close a circle, and are ignored: {listed(circles)}."
    return Plan(tasks, (*notes, note) if circles else tuple(notes))


def _break_circles(entries: Sequence[Entry]) -> list[str]:
    """Tasks that wait for each other would never start."""
    dropped = []
    while True:
        try:
            TopologicalSorter({entry: entry.needs for entry in entries}).prepare()
        except CycleError as error:
            circle = error.args[1]  # each is needed by the next
            need, entry = min(pairwise(circle), key=lambda pair: pair[1].line)
            entry.needs = [it for it in entry.needs if it is not need]
            dropped.append(f"{entry.name} needs {need.name}")
        else:
            return dropped
