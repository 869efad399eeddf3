"""Read chosen cases again, to tell a flaky case from a real result."""

from collections.abc import Collection, Sequence

from loopctl.checks.part import Part, has_statuses_of, is_worth_selecting
from loopctl.checks.reading import (
    WHOLE_CHECK,
    Reading,
    flips,
    is_red,
    red_cases,
    varying_functions,
)
from loopctl.checks.runners.case_list import steady
from loopctl.languages.probes import Selection
from loopctl.spec.model import Check
from loopctl.verify.reader import Reader
from loopctl.verify.rules.reference_tests import Layer
from loopctl.workspace.change import Change

# How many readings must agree. A case that fails 30% of the time fails five in a row once in 400 times.
_ON_AN_ATTEMPT = 2
_ON_AN_ATTEMPT_AMONG_FLAKES = 5
# Any later progress rests on these, and they are taken once.
_AT_THE_BASELINE = 2
_AT_THE_BASELINE_IN_PARTS = 4
_AT_THE_BASELINE_AMONG_FLAKES = 10
_TO_SHOW_A_CURE = 12
# To tell who brought a flake. One that fails 30% of the time passes 20 readings in a row once in 1,250 times.
_FEWEST_ON_EACH_SIDE = 5
_MOST_ON_EACH_SIDE = 20
_SECONDS_ON_EACH_SIDE = 120


class Rereading:
    def __init__(self, reader: Reader, check: Check, first: Reading, *, has_flakes: bool) -> None:
        self._reader = reader
        self._check = check
        self.has_flakes = has_flakes
        self.latest = first  # of a whole run
        self.flaky, self.unstable = frozenset[str](), frozenset[str]()
        self.count = 1
        self._selected = frozenset[str]()
        self._part: Part | None = None

    def is_due(self, usually: int = _ON_AN_ATTEMPT, among_flakes: int = _ON_AN_ATTEMPT_AMONG_FLAKES) -> bool:
        return self.count < (among_flakes if self.has_flakes else usually)

    def can_select(self, cases: Sequence[str]) -> bool:
        return all(case in self.latest.cases for case in cases) and is_worth_selecting(len(cases), self.latest)

    def read(self, cases: Sequence[str], part: Part | Reading | None = None) -> None:
        """A part can only bear the whole run out. If it does not, the cause may be the cases that it left out."""
        self.count += 1
        if part and goes_as_in(self.latest, part, cases):
            return
        if self.can_select(cases) and goes_as_in(self.latest, self._read_part(cases), cases):
            return
        self._reader.runner.reset()
        earlier, self.latest = self.latest, self._reader.read(self._check)
        self.flaky |= flips(earlier, self.latest)
        self.unstable |= varying_functions(earlier, self.latest)
        self.has_flakes |= bool(self.flaky)

    def _read_part(self, cases: Sequence[str]) -> Part:
        """The selection stays as it was, so that two parts can be compared."""
        if not self._selected.issuperset(cases):
            self._selected, self._part = frozenset(cases), None
        if self.has_flakes:
            self._reader.runner.distrust(self._check)
        part = self._reader.read_part(self._check, Selection(sorted(self._selected)))
        if self._part:
            self.flaky |= _flipped(self._part, part, cases)
        self.has_flakes |= bool(self.flaky or _flipped(self.latest, part, cases))
        self._part = part
        return part


def _flipped(one: Reading | Part, other: Part, cases: Sequence[str]) -> frozenset[str]:
    return frozenset(case for case in cases if {one.cases.get(case), other.cases.get(case)} == {"pass", "fail"})


def reread_failures(
    reader: Reader, check: Check, first: Reading, known_flaky: frozenset[str], *, read: int, has_flakes: bool
) -> Rereading:
    """Before any work, so that a case which failed by chance is not taken for fixed by the next attempt.

    They were `read` so many more times already, and failed again.
    """
    again = Rereading(reader, check, first, has_flakes=has_flakes or bool(known_flaky))
    again.count += read
    while failing := [case for case in _failing(again.latest) if case not in known_flaky | again.flaky]:
        usually = _AT_THE_BASELINE_IN_PARTS if again.can_select(failing) else _AT_THE_BASELINE
        if not again.is_due(usually, _AT_THE_BASELINE_AMONG_FLAKES):
            break
        again.read(failing)
    return again


def is_cured(reader: Reader, check: Check, first: Reading, flaky: Sequence[str]) -> bool:
    reader.runner.distrust(check)
    again = Rereading(reader, check, first, has_flakes=False)
    while again.latest.passed and again.is_due(_TO_SHOW_A_CURE, among_flakes=0):
        again.read(flaky)
    return again.latest.passed and not again.has_flakes


def made_flaky(reader: Reader, check: Check, change: Change, whole: Reading, cases: list[str]) -> list[str]:
    """Of cases that have failed once with the change, those that do so again, and never fail without it."""
    without_change = reader.reference.tests.without_the_fix(change)
    if not without_change:
        return []
    can_select = bool(whole.selectable_sessions) and WHOLE_CHECK not in cases
    times = _MOST_ON_EACH_SIDE
    if not can_select:
        affordable = int(_SECONDS_ON_EACH_SIDE / max(whole.seconds, 0.001))
        times = min(max(affordable, _FEWEST_ON_EACH_SIDE), times)

    def failing(files: Layer, among: list[str]) -> set[str]:
        """Those that fail in any of the readings."""
        found: set[str] = set()
        for _ in range(times):
            if can_select:
                statuses = reader.read_part(check, Selection(among), files).cases
                found.update(case for case in among if statuses.get(case) != "pass")
            else:
                reader.runner.reset()
                reading = reader.read_with(check, files)
                found.update(case for case in among if is_red(case, reading))
            if len(found) == len(among):
                break
        return found

    again = sorted(failing({}, cases))
    return sorted(set(again) - failing(without_change, again)) if again else []


def _failing(reading: Reading) -> list[str]:
    if reading.outcome == "fail" and not red_cases(reading) and reading.count is None:
        return [WHOLE_CHECK]
    return [case for case, status in reading.cases.items() if status == "fail"]


def goes_as_in(whole: Reading, part: Part | Reading, cases: Collection[str]) -> bool:
    """Whether each case has the same result in both, and any failure the same words at the same place."""

    def failures(reading: Reading | Part) -> set[tuple[str, str, str, int | None]]:
        return {(it.case, steady(it.message), it.file, it.line) for it in reading.failures if it.case in cases}

    return has_statuses_of(whole, part, cases) and failures(whole) == failures(part)
