"""Tasks from a Markdown checklist, and the ticking of its boxes."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopctl.spec.model import Task

_ITEM = r"[ \t]*(?:[-*+]|[0-9]{1,9}[.)])[ \t]+\["
_BOX = re.compile(_ITEM + r"(?P<mark>[ xX]?)\][ \t]+(?P<text>\S.*)")
_EMPTY_BOX = re.compile(rb"\A((?:\xef\xbb\xbf)?" + _ITEM.encode() + rb") ?\]")
_FENCE = re.compile(r"[ \t]*(?:[-*+][ \t]+)?(`{3,}(?=[^`]*$)|~{3,})")
_NAME_LENGTH = 32


@dataclass
class _Item:
    line: int
    indent: int
    text: str
    ticked: bool
    details: list[str] = field(default_factory=list)
    children: list[int] = field(default_factory=list)  # their lines


def parse_checklist(text: str) -> tuple[Task, ...]:
    """One task for each box, in the order of the file. A task needs the tasks nested under it."""
    items = _items(text)
    names = dict(zip((item.line for item in items), unique_names([item.text for item in items]), strict=True))
    return tuple(
        Task(
            name=names[item.line],
            goal="\n".join([item.text, textwrap.dedent("\n".join(item.details))]).strip(),
            needs=tuple(names[line] for line in item.children),
            line=item.line,
            ticked=item.ticked,
        )
        for item in items
    )


def tick(content: bytes, line: int) -> bytes:
    """Tick the box on that line, if it has an empty one, and change no other byte."""
    lines = content.splitlines(keepends=True)
    if 1 <= line <= len(lines):
        lines[line - 1] = _EMPTY_BOX.sub(rb"\1x]", lines[line - 1])
    return b"".join(lines)


def unique_names(goals: list[str]) -> list[str]:
    """A short name for each goal, from its first words."""
    names: dict[str, None] = {}
    for goal in goals:
        words = "-".join(re.findall(r"\w+", re.sub(r"\]\([^)]*\)", "", goal[:500]).lower())) or "task"
        if len(words) > _NAME_LENGTH:
            words = words[: _NAME_LENGTH + 1].rsplit("-", 1)[0][:_NAME_LENGTH]
        name, number = words, 1
        while name in names:
            number += 1
            name = f"{words}-{number}"
        names[name] = None
    return list(names)


def _items(text: str) -> list[_Item]:
    items: list[_Item] = []
    enclosing: list[_Item] = []
    for number, line, is_code in _visible_lines(text):
        spaced = line.expandtabs(4)
        indent = len(spaced) - len(spaced.lstrip())
        while line.strip() and enclosing and indent <= enclosing[-1].indent:
            enclosing.pop()
        if not is_code and (box := _BOX.match(line)):
            if enclosing:
                enclosing[-1].children.append(number)
            items.append(_Item(number, indent, box["text"].strip(), ticked=box["mark"] in ("x", "X")))
            enclosing.append(items[-1])
        elif enclosing:
            enclosing[-1].details.append(spaced.rstrip())
    return items


def _visible_lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line outside an HTML comment: its number, its text, and whether it is fenced code."""
    fence, in_comment = "", False
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), 1):
        if fence:
            yield number, line, True
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        else:
            opening = _FENCE.match(line)
            fence = opening[1] if opening else ""
            yield number, line, bool(opening)
