"""Findings for people: the source line, a caret, why it matters, and the fix."""

import unicodedata
from collections.abc import Sequence

from loopctl.spec.findings import Diagnostic
from loopctl.text import plural, printable
from loopctl.views.safety import inert

_WIDTH = 110
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "gutter": "34", "message": "1"}


def as_text(findings: Sequence[Diagnostic], *, colour: bool = False) -> str:
    return "\n\n".join(_block(finding, colour) for finding in findings)


def as_line(finding: Diagnostic) -> str:
    return _flat(f"{_place(finding)}: {finding.message} {finding.help} [{finding.rule}]")


def counted(findings: Sequence[Diagnostic]) -> str:
    counts = {
        severity: sum(each.severity == severity for each in findings) for severity in ("error", "warning", "note")
    }
    return " and ".join(plural(count, severity) for severity, count in counts.items() if count) or "no findings"


def _block(finding: Diagnostic, colour: bool) -> str:
    def paint(text: str, part: str) -> str:
        return f"\x1b[{_COLOURS[part]}m{text}\x1b[0m" if colour else text

    margin = " " * len(str(finding.line))
    heading = paint(f"{finding.severity}[{finding.rule}]", finding.severity)
    lines = [
        f"{heading}: {paint(_flat(finding.message), 'message')}",
        f"{margin}{paint('-->', 'gutter')} {_flat(_place(finding))}",
    ]
    if finding.excerpt:
        excerpt, carets = _underlined(finding)
        lines += [
            paint(f"{margin} |", "gutter"),
            f"{paint(f'{finding.line} |', 'gutter')} {excerpt}",
            f"{paint(f'{margin} |', 'gutter')} {paint(carets, finding.severity)}",
        ]
    notes = (("why", finding.why), ("fix", finding.help))
    return "\n".join([*lines, *(f"{margin} {paint('=', 'gutter')} {label}: {_flat(text)}" for label, text in notes)])


def _underlined(finding: Diagnostic) -> tuple[str, str]:
    """The part of the line around the finding, and carets that stand under it on a terminal."""
    line, start = finding.excerpt, min(finding.column - 1, len(finding.excerpt))
    if (safe := inert(line)) != printable(line):  # masking moved the columns, and no cut may split a secret
        line, start = safe, min(start, len(safe))
    first = start - _WIDTH // 2 if start > _WIDTH - 20 else 0
    last = first + _WIDTH
    before = ("…" if first else "") + _visible(line[first:start])
    marked = _visible(line[start : min(finding.end_column - 1, last)])
    excerpt = before + _visible(line[start:last]) + ("…" if len(line) > last else "")
    return excerpt.rstrip(), " " * _cells(before) + "^" * max(1, _cells(marked))


def _visible(text: str) -> str:
    return printable(text).replace("\t", "→")


def _cells(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _place(finding: Diagnostic) -> str:
    return f"{finding.file}:{finding.line}:{finding.column}"


def _flat(text: str) -> str:
    return inert(text.replace("\n", " "))
