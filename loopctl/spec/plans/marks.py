"""How a line of Markdown says that its work is open or done."""

import re
from dataclasses import dataclass

_BULLET = r"(?:[-*+•]|[0-9]{1,9}(?:\.[0-9]+)*[.)]?)"
_BOX = re.compile(
    rf"\s*(?:#{{1,6}}\s+)?(?P<bullet>{_BULLET}\s*)?(?:\*\*|`)?\\?\["
    r"(?P<mark>\s{0,2}(?:[xXoO]|[^\w\s\]\\]\ufe0f?|(?i:wip|todo|done))?\s{0,2})"
    r"\\?\](?![(\[:])`?(?P<optional>\\?\*(?!\S))?\s*(?P<text>.*)"
)
_DONE_MARKS = ("x", "done", "✓", "✔", "✅", "☑", "√", "×")  # noqa: RUF001
_DONE = r"(?:done|completed?|finished|implemented|shipped)"
_DONE_TITLE = re.compile(
    rf"\s*(?:[✅✓✔☑]\ufe0f?(?:\s*\**{_DONE}\b\**)?|\[x\]|[(\[]\s*{_DONE}\s*(?:[-–—,:0-9][^)\]]*)?[)\]]"  # noqa: RUF001
    rf"|\s[-–—]+\s*\**{_DONE}\**\s*$)",  # noqa: RUF001
    re.IGNORECASE,
)
_QUOTES = tuple("\"'`“”‘’")  # noqa: RUF001
_STATUS = re.compile(r"\s*(?:[-*+]\s+)?\**status\**:\**\s*(?P<value>.*?)\s*$", re.IGNORECASE)
_DONE_STATUS = re.compile(rf"\W*(?:{_DONE}\b(?!\s*[|/])|[✅✓✔]\W*$)", re.IGNORECASE)


@dataclass(frozen=True)
class Box:
    mark: str
    span: tuple[int, int]  # of the mark, in its line
    text: str
    is_optional: bool

    @property
    def is_done(self) -> bool:
        return self.mark.lower().startswith(_DONE_MARKS)


def box_in(line: str) -> Box | None:
    found = _BOX.match(line.rstrip("\r\n"))
    if not found or not (found["bullet"] or found["mark"] in (" ", "x", "X")):
        return None
    return Box(found["mark"].strip(), found.span("mark"), found["text"].strip(), bool(found["optional"]))


def with_box_ticked(line: str) -> str:
    box = box_in(line)
    return f"{line[: box.span[0]]}x{line[box.span[1] :]}" if box and not box.is_done else line


def title_says_done(title: str) -> bool:
    """A mark in quotes or between two words is part of the title, as in "Show ✅ next to finished items"."""
    return any(not _is_part_of(title, found) for found in _DONE_TITLE.finditer(title))


def _is_part_of(title: str, mark: re.Match[str]) -> bool:
    before, after = title[: mark.start()], title[mark.end() :]
    is_quoted = before.endswith(_QUOTES) and after.startswith(_QUOTES)
    return is_quoted or bool(re.search(r"[^\W\d]{2}$", before) and re.match(r"\s*[a-z]", after))


def status_in(line: str) -> tuple[bool, tuple[int, int]] | None:
    """For a line such as `**Status**: Complete`: whether it says done, and where its value is."""
    found = _STATUS.match(line)
    return (bool(_DONE_STATUS.match(found["value"])), found.span("value")) if found else None


def without_marks(line: str) -> str:
    if box := box_in(line):
        line = line[: box.span[0]] + line[box.span[1] :]
    elif status := status_in(line):
        line = line[: status[1][0]]
    return _DONE_TITLE.sub("", line).rstrip()
