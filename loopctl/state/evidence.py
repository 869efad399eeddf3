"""Readings as the journal stores them. Cases are stored as a difference, so a large suite is written out once."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from loopctl.redaction import restore_json
from loopctl.spec.model import Check
from loopctl.state.reading import Failure, Reading
from loopctl.text import plural

Readings = Mapping[str, Reading]  # by the check's name


def encode(readings: Readings, against: Readings) -> dict[str, Any]:
    return {name: _encode(reading, against.get(name)) for name, reading in readings.items()}


def decode(stored: Mapping[str, Any], against: Readings) -> dict[str, Reading]:
    # A check that is named after its command may have a key in its name, and must still match the spec.
    named = {restore_json(name): entry for name, entry in stored.items()}
    return {name: _decode(entry, against.get(name)) for name, entry in named.items()}


def _encode(reading: Reading, before: Reading | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"outcome": reading.outcome, "seconds": round(reading.seconds, 3)}
    if reading.cases:
        old = before.cases if before else {}
        entry["cases"] = {case: status for case, status in reading.cases.items() if old.get(case) != status}
        entry["gone"] = [case for case in old if case not in reading.cases]
    if reading.count is not None:
        entry["count"] = reading.count
    extras = {
        "failures": [asdict(failure) for failure in reading.failures],
        "samples": list(reading.samples),
        "detail": reading.detail,
    }
    return entry | {key: value for key, value in extras.items() if value}


def _decode(entry: Mapping[str, Any], before: Reading | None) -> Reading:
    cases = {**(before.cases if before else {}), **entry["cases"]} if "cases" in entry else {}
    for case in entry.get("gone", ()):
        cases.pop(case, None)
    return Reading(
        entry["outcome"],
        cases,
        tuple(Failure(**failure) for failure in entry.get("failures", ())),
        entry.get("count"),
        tuple(entry.get("samples", ())),
        entry.get("detail", ""),
        seconds=entry["seconds"],
    )


def red_cases(reading: Reading) -> list[str]:
    return [case for case, status in reading.cases.items() if status in ("fail", "broken")]


def passing_count(reading: Reading) -> int:
    return sum(status == "pass" for status in reading.cases.values())


def score(reading: Reading) -> float | None:
    """The one number to plot: the metric, the count of problems, the passing cases, or 1 for a pass."""
    if reading.outcome == "unmeasured":
        return None
    if reading.value is not None:
        return reading.value
    if reading.count is not None:
        return reading.count
    return passing_count(reading) if reading.cases else float(reading.passed)


def lower_is_better(check: Check) -> bool:
    return check.direction == "min" if check.kind == "metric" else check.count is not None


def describe(reading: Reading) -> str:
    if reading.outcome == "unmeasured":
        return "unmeasured"
    if reading.value is not None:
        return f"{reading.value:.6g}"
    if reading.count is not None:
        return plural(reading.count, "problem")
    if reading.cases:
        red = len(red_cases(reading))
        return f"{passing_count(reading):,} pass, {red:,} fail" + ("" if red or reading.passed else ", but it fails")
    return "passes" if reading.passed else "fails"
