"""A `metric` check: one number from one run of a command, or a JSON object of them."""

import json
import math
import re
from dataclasses import replace

from loopctl.checks.base import CheckContext
from loopctl.checks.reading import MAX_FAILURES, WHOLE_CHECK, Failure, Reading, Samples, reaches_target
from loopctl.checks.runners.case_list import PathScrubber
from loopctl.checks.trouble import explained, unmeasured_by
from loopctl.errors import PatternTooSlow
from loopctl.redaction import cleared_name
from loopctl.spec.model import Check
from loopctl.system.locks import PORTS_OF_A_SLOT
from loopctl.text import figure, listed, one_line, printable

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_LONGEST_NUMBER = 400


class _NotNumbers(Exception):
    pass


def averaged(check: Check, readings: list[Reading]) -> Reading:
    for reading in readings:
        if not reading.samples:
            return reading
    keys, seconds = readings[0].samples.keys(), sum(reading.seconds for reading in readings)
    if unsteady := sorted({key for reading in readings for key in keys ^ reading.samples.keys()}):
        detail = f"Its keys differ from one run to the next: {listed([key or 'a bare number' for key in unsteady])}."
        return Reading("unmeasured", detail=detail, seconds=seconds)
    samples = {key: tuple(sample for reading in readings for sample in reading.samples[key]) for key in keys}
    return _held_to_target(check, samples, seconds)


def _held_to_target(check: Check, samples: Samples, seconds: float) -> Reading:
    reading = Reading("pass", samples=samples, seconds=seconds)
    values = reading.values
    short = [key for key in values if not reaches_target(check, values[key])]
    short.sort(key=values.__getitem__, reverse=check.direction == "min")
    target = "" if check.target is None else figure(check.target)
    failures = [Failure(key, f"{figure(values[key])} misses the target, {target}") for key in short if key]
    return replace(reading, outcome="fail" if short else "pass", failures=tuple(failures[:MAX_FAILURES]))


def read_metric(check: Check, context: CheckContext) -> Reading:
    try:
        return _read(check, context)
    except PatternTooSlow as error:
        return Reading("unmeasured", detail=str(error))


def _read(check: Check, context: CheckContext) -> Reading:
    stdout, stderr = _LastMatch(check, context), _LastMatch(check, context)
    outcome = context.shell.run(
        check.command,
        timeout_seconds=check.timeout_seconds,
        log=context.log,
        on_stdout=stdout.feed if check.pattern else None,
        on_stderr=stderr.feed if check.pattern else None,
    )
    scrubber = PathScrubber(context.shell.cwd)
    if trouble := unmeasured_by(outcome, check, scrubber, check.exit_codes or (0,)):
        return trouble
    if check.pattern:
        text = stdout.text() or stderr.text()
        missing = f"No line of the output has a number that matches the pattern {check.pattern}."
    else:
        text = _last_value(outcome.stdout)
        missing = (
            f"The last line of stdout must be a bare number or a JSON object of numbers, "
            f"and is {one_line(text, 80)!r}; or give a `pattern`."
        )
    try:
        values = _numbers(text, context)
    except _NotNumbers as fault:
        values, missing = {}, str(fault)
    endless = [key for key, value in values.items() if not math.isfinite(value)]
    if values and not endless:
        return _held_to_target(check, {key: (value,) for key, value in values.items()}, outcome.seconds)
    if endless:
        missing = f"{endless[0] or 'The metric'} is {values[endless[0]]}, which is not a finite number."
    detail = explained(missing, outcome, scrubber)
    return Reading("unmeasured", detail=detail, cannot_start=not values, seconds=outcome.seconds)


def _last_value(stdout: str) -> str:
    """The last line, or the last object where it has a line for each key, as `jq` prints it."""
    before, _, last = stdout.rstrip().rpartition("\n")
    last = printable(last.rpartition("\r")[2]).strip()
    if last != "}":
        return last
    _, opening, body = printable(f"\n{before}").rpartition("\n{")
    return f"{{{body}}}" if opening else last


def _numbers(text: str, context: CheckContext) -> dict[str, float]:
    if not text.startswith("{"):
        value = _number(text)
        return {} if value is None else {WHOLE_CHECK: value}
    try:
        pairs = json.loads(text, object_pairs_hook=list, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    found: dict[str, float] = {}
    for spelled, number in pairs:
        key = _key(spelled, context)
        if not isinstance(number, float):
            raise _NotNumbers(f"The value of {key!r} is not a number. Print only the numbers, or give a `pattern`.")
        if key in found:
            raise _NotNumbers(f"The key {key!r} comes twice. Give each number a key of its own.")
        found[key] = number
    return found


def _key(spelled: str, context: CheckContext) -> str:
    """A file or a URL is the same key in each checkout, whatever its folder and its ports."""
    key = PathScrubber(context.shell.cwd).scrub(spelled)
    for offset in range(PORTS_OF_A_SLOT if "LOOP_PORT" in context.shell.env else 0):
        port = int(context.shell.env["LOOP_PORT"]) + offset
        key = re.sub(rf":{port}\b", f":$LOOP_PORT+{offset}" if offset else ":$LOOP_PORT", key)
    return cleared_name(one_line(printable(key), 1000))


def _number(text: str) -> float | None:
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    return float(text) if len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(text) else None


class _LastMatch:
    def __init__(self, check: Check, context: CheckContext) -> None:
        from loopctl.system.pattern_search import PatternSearch

        self._text = ""
        self._search = PatternSearch(
            check.pattern or "", self._note, timeout_seconds=check.timeout_seconds, deadline=context.shell.deadline
        )

    def feed(self, line: str) -> None:
        self._search.feed(printable(line) if "\x1b" in line else line)

    def text(self) -> str:
        self._search.flush()
        return self._text

    def _note(self, _: int, whole: str, groups: list[str | None]) -> None:
        self._text = next((group for group in groups if group is not None), whole).strip()
