"""A spec's findings: for people with the source line and a caret, and for programs as JSON, annotations or SARIF."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loopctl.redaction import redact, redact_json
from loopctl.spec.findings import Diagnostic
from loopctl.text import plural, printable
from loopctl.views.lines import painted
from loopctl.views.safety import inert, inert_json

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
        return painted(text, _COLOURS[part]) if colour else text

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


_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}  # GitHub's
_JSON_FIELDS = ("rule", "severity", "file", "line", "column", "message", "help")


def as_json(findings: Sequence[Diagnostic]) -> str:
    return _dumped([{name: getattr(finding, name) for name in _JSON_FIELDS} for finding in findings])


def as_annotations(findings: Sequence[Diagnostic]) -> str:
    return "\n".join(
        f"::{_LEVELS[each.severity]} file={_property(each.file)},line={each.line},col={each.column},"
        f"endColumn={each.end_column},title={each.rule}::{_data(f'{each.message} {each.help}')}"
        for each in findings
    )


def annotation(level: str, title: str, text: str, file: str | None, line: int | None) -> str:
    given = {"file": file, "line": file and line, "title": title}
    properties = ",".join(f"{name}={_property(str(value))}" for name, value in given.items() if value)
    return f"::{level} {properties}::{_data(text)}"


def as_sarif(findings: Sequence[Diagnostic], summaries: Mapping[str, str], version: str) -> str:
    """`summaries` gives each rule's by its id."""
    one_of_each_rule = {finding.rule: finding for finding in findings}
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": summaries[rule]},
            "fullDescription": {"text": finding.why},
            "help": {"text": f"{finding.why} Run `loopctl lint --explain {rule}` for an example."},
            "defaultConfiguration": {"level": finding.severity},
        }
        for rule, finding in one_of_each_rule.items()
    ]
    run = {
        "tool": {"driver": {"name": "loopctl", "version": version, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, list(one_of_each_rule).index(finding.rule)) for finding in findings],
    }
    return _dumped({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _result(finding: Diagnostic, rule_index: int) -> dict[str, Any]:
    path, text = Path(finding.file), f"{finding.message} {finding.help}"
    location = {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path))},
        "region": {"startLine": finding.line, "startColumn": finding.column, "endColumn": finding.end_column},
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},  # single braces are SARIF's placeholders
        "locations": [{"physicalLocation": location}],
    }


def _dumped(value: Any) -> str:
    return inert_json(redact_json(value), indent=2)


def _data(text: str) -> str:
    return redact(printable(text)).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
