"""Findings for programs: JSON, GitHub's annotations, and SARIF."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loopctl.redaction import redact, redact_json
from loopctl.spec.findings import Diagnostic
from loopctl.text import printable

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
    # A CI service obeys `##[` anywhere in its log; the escape keeps the JSON's meaning.
    return json.dumps(redact_json(value), indent=2).replace("##", "#\\u0023")


def _data(text: str) -> str:
    return redact(printable(text)).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
