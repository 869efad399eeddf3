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
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,})[ \t]*$")
_NEW_BLOCK = re.compile(r"[ \t]*(?:(?:[-*+]|[0-9]{1,9}[.)]|#{1,6})(?:\s|$)|[>|<]|[-*_=][-*_= \t]{2,}$)")
_STRUCK = re.compile(r"~~(?:(?!~~).)+~~[.\s]*(?:\(.*\)\.?)?", re.DOTALL)
_NAME_LENGTH = 32


@dataclass
class _Item:
    line: int
    indent: int
    text: str
    ticked: bool
    headings: tuple[str, ...]
    details: list[str] = field(default_factory=list)
    children: list[int] = field(default_factory=list)  # their lines

    @property
    def goal(self) -> str:
        words = "\n".join([self.text, textwrap.dedent("\n".join(self.details))]).strip()
        return f"{words}\n\nIn the checklist, this is under: {' > '.join(self.headings)}" if self.headings else words

    @property
    def is_struck_out(self) -> bool:
        return any(_STRUCK.fullmatch(text.strip()) for text in (self.text, "\n".join([self.text, *self.details])))

    def continue_with(self, words: str) -> None:
        if self.details:
            self.details[-1] += f" {words}"
        else:
            self.text += f" {words}"


def parse_checklist(text: str) -> tuple[Task, ...]:
    """One task for each box, in the order of the file. A task needs the tasks nested under it."""
    items = _without_struck(_items(text))
    names = dict(zip((item.line for item in items), unique_names([item.text for item in items]), strict=True))
    return tuple(
        Task(
            name=names[item.line],
            goal=item.goal,
            needs=tuple(names[line] for line in item.children if line in names),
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


def _without_struck(items: list[_Item]) -> list[_Item]:
    """What is nested under a struck-out item is dropped with it."""
    dropped: set[int] = set()
    for item in items:
        if item.line in dropped or item.is_struck_out:
            dropped |= {item.line, *item.children}
    return [item for item in items if item.line not in dropped]


def _items(text: str) -> list[_Item]:
    items: list[_Item] = []
    enclosing: list[_Item] = []
    headings: dict[int, str] = {}  # by level
    above, last_number = "", 0  # the line before, if this one can continue its text
    for number, line, is_code in _visible_lines(text):
        spaced = line.expandtabs(4)
        indent = len(spaced) - len(spaced.lstrip())
        above, last_number = above if number == last_number + 1 else "", number
        is_prose = bool(line.strip()) and not is_code and not _NEW_BLOCK.match(line)
        if above and is_prose and enclosing and indent <= enclosing[-1].indent:  # wrapped, and not indented
            enclosing[-1].continue_with(line.strip())
            continue
        underlined = "" if enclosing else above
        while line.strip() and enclosing and indent <= enclosing[-1].indent:
            enclosing.pop()
        box = None if is_code else _BOX.match(line)
        if box:
            if enclosing:
                enclosing[-1].children.append(number)
            items.append(_Item(number, indent, box["text"].strip(), box["mark"] in ("x", "X"), (*headings.values(),)))
            enclosing.append(items[-1])
        elif enclosing:
            enclosing[-1].details.append(spaced.rstrip())
        elif not is_code and (heading := _heading(line, underlined)):
            level, title = heading
            headings = {outer: words for outer, words in headings.items() if outer < level} | {level: title}
        is_bullet = bool(enclosing) and not is_code and line.lstrip()[:2] in ("- ", "* ", "+ ")
        above = line.strip() if box or is_prose or is_bullet else ""
    return items


def _heading(line: str, above: str) -> tuple[int, str] | None:
    if found := _HEADING.match(line):
        return len(found[1]), re.sub(r" #+$", "", found[2].strip())
    return (1 if "=" in line else 2, above) if above and _UNDERLINE.match(line) else None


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
