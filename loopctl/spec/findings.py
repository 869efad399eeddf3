"""What can be wrong with a spec, and where."""

from typing import Literal, NamedTuple

from loopctl.spec.model import KeyPath

Severity = Literal["error", "warning", "note"]


class Span(NamedTuple):
    """Lines and columns count characters from 1. The end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def at(cls, line: int, column: int, width: int = 1) -> "Span":
        return cls(line, column, line, column + width)


class Problem(NamedTuple):
    """What a rule reports. It points at a value, at that value's key, or at a span of the text."""

    where: KeyPath
    message: str
    help: str
    on_key: bool = False
    span: Span | None = None


class Diagnostic(NamedTuple):
    rule: str
    severity: Severity
    file: str
    line: int
    column: int
    end_column: int
    message: str
    help: str
    why: str
    excerpt: str  # the line, with any key in it masked


class Unreadable(Exception):
    """The file cannot be read as one YAML document."""

    def __init__(self, span: Span, message: str, help: str) -> None:
        super().__init__(message)
        self.problem = Problem((), message, help, span=span)
