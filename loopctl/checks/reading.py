"""What one check found on one tree."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from loopctl.redaction import Prose
from loopctl.spec.model import Check
from loopctl.text import figure, listed, plural

# A case's id is "<module>::<name>", with any parameters last, in brackets. It holds no path of the checkout.
# "broken" marks a module that could not be collected or compiled. Its id is the module's, or WHOLE_SUITE.
CaseStatus = Literal["pass", "fail", "skip", "broken"]
CheckOutcome = Literal["pass", "fail", "unmeasured"]
_BEST_TO_WORST: tuple[CaseStatus, ...] = ("pass", "skip", "fail", "broken")
WHOLE_SUITE = "(build)"
UNLOADED = "(not loaded) "  # before a broken file, where a report does not tell which cases are its own
WHOLE_CHECK = ""  # a check without cases is one case, of this name
MAX_FAILURES = 50

Samples = Mapping[str, tuple[float, ...]]  # of each of a metric's numbers. A bare number has the key WHOLE_CHECK


@dataclass(frozen=True)
class Failure:
    """Where, what was seen and what was expected."""

    case: str
    message: Prose[str]
    file: str = ""  # relative to the checkout
    line: int | None = None


@dataclass(frozen=True)
class Reading:
    outcome: CheckOutcome
    cases: Mapping[str, CaseStatus] = field(default_factory=dict)
    failures: tuple[Failure, ...] = ()  # worst first, at most MAX_FAILURES
    count: int | None = None
    samples: Samples = field(default_factory=dict)
    is_tally: bool = False  # its numbers are a comparing judge's: each criterion's wins less its losses
    detail: str = ""  # why it is unmeasured, or the telling part of the output where there are no failures to list
    cannot_start: bool = False  # no such program, no test found, no number: fatal at the baseline
    standing_only: int = 0  # passing cases that the tree has under another id
    lacks_program: bool = False
    selectable_sessions: int = 0  # how many runs of a test runner it had, if each of them can run chosen cases
    seconds: float = 0
    slow_modules: tuple[str, ...] = ()  # each took a large share of those
    is_cut_short: bool = False  # at a sure break. The cases that were not run stand as they did on the head
    loaded: tuple[str, ...] = ()  # files of the checkout that a probe saw the tests load. Never stored
    problems: tuple[Failure, ...] = ()  # all that `count` found. Only their marks are stored
    problem_marks: Mapping[str, int] = field(default_factory=dict)  # how often each occurs

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def values(self) -> dict[str, float]:
        return {key: fmean(samples) for key, samples in self.samples.items()}

    @property
    def value(self) -> float | None:
        """Of several numbers, their mean."""
        values = self.values.values()
        if self.is_tally:
            return sum(values)
        return fmean(values) if values else None


StoredSamples = tuple[float, ...] | dict[str, tuple[float, ...]]  # in a journal, a bare number has no key


def stored_samples(samples: Samples) -> StoredSamples:
    return dict(samples) if samples.keys() - {WHOLE_CHECK} else samples.get(WHOLE_CHECK, ())


def samples_from(stored: StoredSamples) -> Samples:
    if isinstance(stored, dict):
        return stored
    return {WHOLE_CHECK: stored} if stored else {}


def reaches_target(check: Check, value: float) -> bool:
    if check.target is None:
        return True
    return value <= check.target if check.direction == "min" else value >= check.target


def mark_of(problem: Failure) -> str:
    """Its words, then its file. Numbers are left out, as an edit shifts the lines below it."""
    words = re.sub(r"\b\d+\b|\s", "", problem.message.replace(problem.file, ""))
    return ":".join(f"{zlib.crc32(text.encode(errors='replace')):x}" for text in (words, problem.file))


def worse_status(one: CaseStatus, other: CaseStatus) -> CaseStatus:
    return max(one, other, key=_BEST_TO_WORST.index)


def module_of(case: str) -> str:
    return case.partition("::")[0]


def belongs_to(case: str, module: str) -> bool:
    return module == WHOLE_SUITE or case.startswith((f"{module}::", f"{module}/"))


Readings = Mapping[str, Reading]  # by the check's name
CasesByCheck = dict[str, list[str]]


def red_cases(reading: Reading) -> list[str]:
    return [case for case, status in reading.cases.items() if status in ("fail", "broken")]


def red_parts(reading: Reading) -> list[str]:
    """Its red cases. A failing check that has no cases is one."""
    if reading.cases or reading.passed:
        return red_cases(reading)
    return [WHOLE_CHECK]


def passing_count(reading: Reading) -> int:
    return sum(status == "pass" for status in reading.cases.values()) - reading.standing_only


def score(reading: Reading) -> float | None:
    """The one number to plot: the metric, the count of problems, the passing cases, or 1 for a pass."""
    if reading.outcome == "unmeasured" or reading.is_cut_short:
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
    if reading.is_cut_short:
        return "fails, so the rest was not run"
    if reading.is_tally:
        wins = round(reading.value or 0)
        return plural(wins, "win") if wins >= 0 else f"{plural(-wins, 'comparison')} lost"
    if reading.samples:
        return listed([f"{key} {figure(value)}".strip() for key, value in reading.values.items()], 4)
    if reading.count is not None:
        return plural(reading.count, "problem")
    if reading.cases:
        red = len(red_cases(reading))
        return f"{passing_count(reading):,} pass, {red:,} fail" + ("" if red or reading.passed else ", but it fails")
    return "passes" if reading.passed else "fails"


def describe_moves(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    """Of the numbers that differ, the largest moves."""
    moved = [key for key, value in after.items() if before.get(key, value) != value]
    moved.sort(key=lambda key: -abs(after[key] - before[key]))
    return listed([f"{key} {figure(before[key])} → {figure(after[key])}".strip() for key in moved], 3)


def is_red(case: str, reading: Reading) -> bool:
    """Of a case, a module or a whole check."""
    if case == WHOLE_CHECK or not reading.cases:
        return not reading.passed
    if status := reading.cases.get(case):
        return status in ("fail", "broken")
    return any(belongs_to(red, case) or belongs_to(case, red) for red in red_cases(reading))


def function_of(case: str) -> str:
    return case.partition("[")[0]


def flips(first: Reading, second: Reading) -> frozenset[str]:
    """What passed in one reading of a tree and failed in another."""
    cases = frozenset(c for c, status in first.cases.items() if {status, second.cases.get(c)} == {"pass", "fail"})
    whole = {first.outcome, second.outcome} == {"pass", "fail"} and not red_cases(first) and not red_cases(second)
    return frozenset([WHOLE_CHECK]) if whole else cases


def varying_functions(first: Reading, second: Reading) -> frozenset[str]:
    only_first, only_second = first.cases.keys() - second.cases.keys(), second.cases.keys() - first.cases.keys()
    return frozenset(map(function_of, only_first)) & frozenset(map(function_of, only_second))


def cut_off(before: Reading, after: Reading) -> list[str]:
    """The cases of whole modules that `after` lacks, where it fails at something that `before` did not.

    A command such as `a && b` stops at its first failing stage.
    """
    was_red, red = set(red_cases(before)), set(red_cases(after))
    fails_anew = red - was_red if red else before.passed or was_red
    if after.outcome != "fail" or not fails_anew:
        return []
    modules = set(map(module_of, after.cases))
    return [case for case in before.cases if module_of(case) not in modules]
