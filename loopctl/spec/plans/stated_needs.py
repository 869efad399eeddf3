"""Needs that a Markdown plan states in words, such as `(depends on T012, T013)` or `**Depends on:** Phase 2`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopctl.spec.plans.entries import Entry

_ID = re.compile(r"\b(?:(?:task|phase)s?\s+)?((?:t|us)-?[0-9]+|[0-9]+(?:\.[0-9]+)*)\b", re.I)
_NEEDS = re.compile(
    rf"(?:depends on|dependencies|blocked by)[*_:\s]*((?:(?:{_ID.pattern})(?:\s*(?:,\s*and|,|and|&)\s*)?)+)", re.I
)
_RANGE = re.compile(r"\b(t|us-)([0-9]{1,3})\s*(?:[-–]|to|through)\s*(?:t|us-)([0-9]{1,3})\b", re.I)  # noqa: RUF001


class Phase(NamedTuple):
    number: str
    lines: range  # from 1
    text: str  # what it says above its tasks


def link_stated_needs(entries: Sequence[Entry], phases: Sequence[Phase]) -> list[Entry]:
    """Link each entry to the earlier ones that it, or its phase, names. Returns those that name a later one."""
    named: dict[str, list[Entry]] = {}
    for entry in entries:
        if found := _ID.match(entry.title.lstrip("*_` ")):
            named.setdefault(_key(found[1]), []).append(entry)
    for phase in phases:
        named.setdefault(f"phase {phase.number}", []).extend(it for it in entries if it.line in phase.lines)
    earlier: set[Entry] = set()
    unlinked = []
    for entry in entries:
        own_text = entry.goal.partition("\n\nIt is part of: ")[0].partition("\n\nIn the plan, this is under: ")[0]
        texts = [own_text, *(phase.text for phase in phases if entry.line in phase.lines)]
        stated = [key for text in texts for key in _stated(text) if named.get(key)]
        for key in stated:
            needs = [it for it in named[key] if it in earlier and entry not in it.needs]
            if len(needs) == 1 or key.startswith("phase"):  # a number that several tasks have names none
                entry.needs += needs
        if not entry.is_done and any(earlier.isdisjoint(named[key]) and entry not in named[key] for key in stated):
            unlinked.append(entry)
        earlier.add(entry)
    return unlinked


def _stated(text: str) -> Iterator[str]:
    """In `Phases 1 and 2`, the word holds for each number."""
    for statement in _NEEDS.finditer(_RANGE.sub(_spelt_out, text)):
        kind = ""
        for found in _ID.finditer(statement[1]):
            if found[0][0].isalpha():
                kind = "phase " if found[0].lower().startswith("phase") else ""
            yield kind + _key(found[1])


def _key(identifier: str) -> str:
    return identifier.lower().replace("-", "")


def _spelt_out(ids: re.Match[str]) -> str:
    """T001-T003 is T001, T002, T003."""
    return ", ".join(f"{ids[1]}{number:0{len(ids[2])}}" for number in range(int(ids[2]), int(ids[3]) + 1))
