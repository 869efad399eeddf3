"""How a call ends: with the agent's JSON report, which is asked for and read here, or with its program's failure."""

import json
import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args

from loopctl.agents.base import Reply
from loopctl.agents.roles import ROLES, AgentRole, AgentStatus, Assumption, Declaration, Statement
from loopctl.checks.base import CriterionVerdict
from loopctl.redaction import redact
from loopctl.system.shell import Outcome
from loopctl.text import clip, duration, fenced, one_line, printable, tail

MAX_TEXT = 4000
MAX_LESSONS = 20
_MAX_BLOCK = 200_000
_STATUSES = get_args(AgentStatus)
_CHOICES = {"a": "A", "b": "B", "same": "same"}
_MOST_ENTRIES = 200
_ENTRY_CHARACTERS = 1000
_TESTERS_FIELDS = ("requirements", "unclear", "findings")
_MODEL_FIELDS = ("status", "summary", "notes", "lessons", "amends", "disputes", "verdicts", "plan", *_TESTERS_FIELDS)
_BLOCK_START = re.compile(r"^[ \t]*(?:`{3,}[ \t]*(?:json)?[ \t]*)?(?=\{)", re.MULTILINE | re.IGNORECASE)


def report_format(role: AgentRole, where: str) -> str:
    return f"{where}\n\n{fenced(ROLES[role].shape, 'json')}\n\n{ROLES[role].meaning}"


def read_report(report: Mapping[str, Any]) -> tuple[Reply, list[str]]:
    """A reply from the sound fields, and a phrase for each unsound one. Null is the same as absent."""
    values, faults = {}, []
    for key, (attribute, expected, read) in _FIELDS.items():
        if report.get(key) is None:
            continue
        if (value := read(report[key])) is None:
            faults.append(f"`{key}` must be {expected}, not {one_line(json.dumps(report[key]), 60)}")
        else:
            values[attribute] = value
    return Reply(**values), faults


def read_final_message(message: str) -> Reply:
    """What a model reports. Its words never set a cost or call for a wait: only its program's events do."""
    prose, block = _split_off_block(message)
    block = block or _testers_fields_within(message)
    report = {key: block[key] for key in _MODEL_FIELDS if key in block}
    if report.get("status") == "rate_limited":
        del report["status"]
    if not _text(report.get("summary")):
        lines = (line.strip("#*` \t") for line in prose.splitlines() if not line.startswith("```"))
        report["summary"] = one_line(redact(next(filter(None, lines), "")))
    return read_report(report)[0]


def _split_off_block(message: str) -> tuple[str, dict[str, Any]]:
    body = message.rstrip().rstrip("`").rstrip()
    if body.endswith("}"):
        starts = list(_BLOCK_START.finditer(body, max(0, len(body) - _MAX_BLOCK)))
        for start in reversed(starts[-500:]):
            try:
                return body[: start.start()], json.loads(body[start.end() :], strict=False)
            except (ValueError, RecursionError):
                continue
    return message, {}


def _testers_fields_within(message: str) -> dict[str, Any]:
    """Words after the block must not lose a finding. No status is read from there, as it may be a quotation."""
    starts = list(_BLOCK_START.finditer(message, max(0, len(message) - _MAX_BLOCK)))
    for start in reversed(starts[-500:]):
        try:
            block = json.JSONDecoder(strict=False).raw_decode(message, start.end())[0]
        except (ValueError, RecursionError):
            continue
        if fields := {key: block[key] for key in _TESTERS_FIELDS if key in block}:
            return fields
    return {}


def amount(value: Any) -> float | None:
    """A finite number that is not negative, else None."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e18:
        return None
    return float(value)


def _whole(value: Any) -> int | None:
    number = amount(value)
    return int(number) if number is not None and number.is_integer() else None


def _text(value: Any) -> str | None:
    return clip(redact(value).strip(), MAX_TEXT) if isinstance(value, str) else None


def _lessons(value: Any) -> tuple[str, ...] | None:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return None
    return tuple(filter(None, map(_text, items[:MAX_LESSONS])))


def _notes(value: Any) -> str | None:
    lines = _lessons(value)
    return None if lines is None else "\n".join(lines)


def _amends(value: Any) -> tuple[Declaration, ...] | None:
    items = [value] if isinstance(value, dict) else value
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return None
    found = tuple(Declaration(_text(item.get("path")) or "", _text(item.get("reason")) or "") for item in items)
    return found if all(it.path and it.reason for it in found) else None


def _entries(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item][:_MOST_ENTRIES]


def _line(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return one_line(redact(text), _ENTRY_CHARACTERS)


def _statements(value: Any) -> tuple[Statement, ...]:
    """An entry of another shape is kept as text: a finding must not be lost to its form."""
    found = []
    for item in _entries(value):
        fields = item if isinstance(item, dict) else {}
        cases = tuple(_line(case) for case in _entries(fields.get("cases")))
        found.append(Statement(_line(fields.get("text") or item), cases))
    return tuple(statement for statement in dict.fromkeys(found) if statement.text)


def _unclear(value: Any) -> tuple[Assumption, ...]:
    found = []
    for item in _entries(value):
        fields = item if isinstance(item, dict) else {}
        assumed = fields.get("assumed")
        answer = "" if assumed is None else _line(assumed)
        found.append(Assumption(_line(fields.get("question") or item), answer or "Either answer will do."))
    return tuple(assumption for assumption in found if assumption.question)


def _verdicts(value: Any) -> tuple[CriterionVerdict, ...] | None:
    if not isinstance(value, list):
        return None
    found: dict[int, CriterionVerdict] = {}
    for item in value:
        if not isinstance(item, dict) or not (number := _whole(item.get("criterion"))):
            return None
        passed = item["pass"] if isinstance(item.get("pass"), bool) else None
        better = _CHOICES.get(str(item.get("better")).strip().lower(), "")
        if passed is None and not better:
            return None
        verdict = CriterionVerdict(number, passed, _text(item.get("evidence")) or "", better)
        earlier = found.get(number, verdict)
        # Of two verdicts on one criterion, a failure stands, and two choices are none.
        found[number] = verdict if earlier.passed else earlier
        if earlier.better != better:
            found[number] = replace(found[number], better="")
    return tuple(found.values())


_FIELDS: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "status": ("status", f"one of {', '.join(_STATUSES)}", lambda value: value if value in _STATUSES else None),
    "summary": ("summary", "text", _text),
    "cost_usd": ("cost_usd", "a number, 0 or more", amount),
    "input_tokens": ("input_tokens", "a whole number, 0 or more", _whole),
    "output_tokens": ("output_tokens", "a whole number, 0 or more", _whole),
    "retry_after": ("retry_after_seconds", "a number of seconds", amount),
    "notes": ("notes", "text", _notes),
    "lessons": ("lessons", "a list of texts", _lessons),
    "amends": ("amends", 'a list of {"path": a file, "reason": text}', _amends),
    "disputes": ("disputes", "text", _text),
    "requirements": ("requirements", "a list", _statements),
    "unclear": ("unclear", "a list", _unclear),
    "findings": ("findings", "a list", _statements),
    "plan": ("plan", "an object", lambda value: value if isinstance(value, dict) else None),
    "verdicts": (
        "verdicts",
        'a list of {"criterion": a number from 1, "pass": true or false}, or with "better": "A", "B" or "same"',
        _verdicts,
    ),
}


def failed(reply: Reply, detail: str, status: AgentStatus = "error") -> Reply:
    """What was spent stays. A failed call passes no criterion."""
    return replace(reply, status=status, detail=detail, verdicts=())


def as_reported(reply: Reply) -> Reply:
    """An agent that reports a failure gives the reason as its summary."""
    if reply.status in ("ok", "done"):
        return reply
    return failed(reply, reply.summary or f"the agent reported `{reply.status}`", reply.status)


def timed_out(seconds: float) -> str:
    return f"timed out after {duration(seconds)}"


def how_it_exited(outcome: Outcome) -> str:
    code = outcome.exit_code
    ending = f"exit code {code}" if code >= 0 else f"ended by signal {-code} ({signal.strsignal(-code)})"
    words = tail(printable(outcome.stderr[-4000:]).strip(), 800)
    return f"{ending}: {words}" if words else ending
