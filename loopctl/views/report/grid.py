"""Cases by attempt. However large the suite or long the run, it holds a bounded number of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from loopctl.checks.reading import WHOLE_CHECK, Reading, Readings
from loopctl.loop.state.events import Event, Judged
from loopctl.loop.state.fold import apply, fold
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.redaction import redact
from loopctl.text import plural

MOST_ROWS = 60
Key = tuple[str, str]  # a check and one of its cases


@dataclass(frozen=True)
class Cell:
    status: str  # pass, fail, skip, broken, absent or unread
    is_change: bool = False  # against the commit that the attempt started from


@dataclass(frozen=True)
class GridRow:
    name: str
    cells: Sequence[Cell]  # the baseline's comes first


@dataclass(frozen=True)
class Grid:
    attempts: Sequence[Attempt]
    rows: Sequence[GridRow]
    cases_left_out: int
    attempts_left_out: int

    @property
    def statuses(self) -> set[str]:
        return {cell.status for row in self.rows for cell in row.cells}

    @property
    def omission(self) -> str:
        counts = {"case": self.cases_left_out, "attempt": self.attempts_left_out}
        left_out = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        return f"Not shown: {left_out}." if left_out else ""


def grid_of(events: Callable[[], Iterable[Event]], state: State, attempts: Sequence[Attempt], left_out: int) -> Grid:
    """Old attempts have given up their cases, so the journal is replayed: to choose the rows, then to fill them."""
    plotted = {c.name for c in state.spec.all_checks if c.has_numbers or c.role == "sealed"}
    first = {name: reading for name, reading in state.baseline.items() if name not in plotted}
    if not first or not attempts:
        return Grid(attempts, (), 0, left_out)
    names = {attempt.name for attempt in attempts}
    changes = [_changes(first, before, after) for _, before, after in _judged(events(), names)]
    known = [(name, case) for name, reading in first.items() for case in _cases(reading)]
    red = islice((key for key in known if _status(state.head.readings, key) in ("fail", "broken")), MOST_ROWS)
    # In turns, so that one attempt that broke everything does not take every row.
    telling = dict.fromkeys(key for turn in zip_longest(red, *changes) for key in turn if key)
    order = {key: place for place, key in enumerate(dict.fromkeys([*known, *telling]))}
    # Rows that are green throughout say nothing, so they are shown only where all of them fit.
    keys = sorted(islice(order if len(order) <= MOST_ROWS else telling, MOST_ROWS), key=order.__getitem__)
    columns = {attempt.name: [Cell("unread")] * len(keys) for attempt in attempts}
    for name, before, after in _judged(events(), names):
        columns[name] = [_cell(_status(before, key), _status(after, key)) for key in keys]
    rows = [
        GridRow(
            _title(key, len(first)), [Cell(_status(state.at_base, key)), *(column[row] for column in columns.values())]
        )
        for row, key in enumerate(keys)
    ]
    return Grid(attempts, rows, len(order) - len(keys), left_out)


def _judged(events: Iterable[Event], names: set[str]) -> Iterator[tuple[str, Readings, Readings]]:
    """For each of these attempts: its name, the readings that it was held against, and its own."""
    remaining = iter(events)
    state = fold(islice(remaining, 1))
    for event in remaining:
        apply(state, event)
        if isinstance(event, Judged) and event.attempt in names:
            attempt = next(attempt for attempt in state.work.in_hand if attempt.name == event.attempt)
            yield attempt.name, state.head.readings, attempt.readings


def _changes(shown: Readings, before: Readings, after: Readings) -> list[Key]:
    both = (name for name in shown if name in before and name in after)
    return [(name, case) for name in both for case in _differing(_cases(before[name]), _cases(after[name]))]


def _cell(before: str, after: str) -> Cell:
    return Cell(after, before != after and "unread" not in (before, after))


def _cases(reading: Reading) -> Mapping[str, str]:
    return reading.cases or {WHOLE_CHECK: reading.outcome}


def _differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    if (WHOLE_CHECK in before) != (WHOLE_CHECK in after):  # one of them did not get as far as its cases
        return [WHOLE_CHECK]
    differing = (case for case in {**before, **after} if before.get(case) != after.get(case))
    return list(islice(differing, MOST_ROWS))


def _status(readings: Readings, key: Key) -> str:
    name, case = key
    reading = readings.get(name)
    if reading is None or reading.outcome == "unmeasured":
        return "unread"
    return reading.outcome if case == WHOLE_CHECK else reading.cases.get(case, "absent")


def _title(key: Key, checks: int) -> str:
    name, case = key
    return redact(f"{name}: {case}" if case and checks > 1 else case or name)  # before a page shortens it
