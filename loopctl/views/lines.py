"""The unit of all terminal output, a label with some words, and how it is printed where nobody watches."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TextIO

from loopctl.redaction import redact
from loopctl.spec.forge_table import in_ci
from loopctl.text import one_line
from loopctl.views.safety import inert

Tone = Literal["plain", "good", "bad", "warning", "aside", "command"]
LABEL_COLUMNS = 13
_LONGEST_TEXT = 3000
_AS_ASCII = str.maketrans({"→": "->", "…": "..."})


@dataclass(frozen=True)
class Line:
    label: str = ""  # our own words
    text: str = ""
    tone: Tone = "plain"
    label_columns: int = LABEL_COLUMNS

    @property
    def padded_label(self) -> str:
        return f"{inert(self.label):<{self.label_columns}} "

    @property
    def safe_text(self) -> str:
        return safe(self.text, _LONGEST_TEXT)


def safe(text: str, limit: int) -> str:
    """On one line, so that foreign text cannot pose as a line of ours."""
    return inert(one_line(redact(text), limit))


class Screen(Protocol):
    def print(self, lines: Iterable[Line]) -> None: ...

    def height_of(self, lines: Sequence[Line]) -> int: ...


class PlainScreen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def print(self, lines: Iterable[Line]) -> None:
        if text := "".join((line.padded_label + line.safe_text).rstrip() + "\n" for line in lines):
            self._stream.write(text if _is_unicode(self._stream) else text.translate(_AS_ASCII))
            self._stream.flush()

    def height_of(self, lines: Sequence[Line]) -> int:
        return len(lines)


def is_watched(stream: TextIO | None) -> bool:
    """Whether a person is at the other end, with a terminal that can do more than print."""
    if not stream or not stream.isatty() or in_ci():
        return False
    return os.environ.get("TERM") != "dumb" and _is_unicode(stream)


def _is_unicode(stream: TextIO) -> bool:
    return (stream.encoding or "utf-8").lower().startswith("utf")


def painted(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"


def takes_colour(stream: TextIO) -> bool:
    return is_watched(stream) and not os.environ.get("NO_COLOR")
