"""Cases by attempt. However large the suite or long the run, it holds a bounded number of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from loopctl.checks.reading import Reading
from loopctl.engine.evidence import Readings
from loopctl.engine.state import Attempt, State
from loopctl.engine.verdict import WHOLE_CHECK
from loopctl.journal.log import Event

MOST_ROWS = 60
Key = tuple[str, str]  # a check and one of its cases


@dataclass(frozen=True)
class GridRow:
    name: str
    cells: tuple[str, ...]  # pass, fail, skip, broken, absent or unread; the baseline's comes first


@dataclass(frozen=True)
class Grid:
    attempts: Sequence[Attempt]
    rows: Sequence[GridRow]
    left_out: int  # cases


def grid_of(events: Callable[[], Iterable[Event]], state: State, attempts: Sequence[Attempt]) -> Grid:
    """Old attempts have given up their cases, so the journal is replayed: to choose the rows, then to fill them."""
    metrics = {check.name for check in state.spec.all_checks if check.kind == "metric" and check.target is None}
    first = {name: reading for name, reading in state.baseline.items() if name not in metrics}
    changed: dict[Key, None] = {}
    for _, before, after in _judged(events()):
        for name in (name for name in after if name in before and name in first and len(changed) < MOST_ROWS):
            changed |= {(name, case): None for case in _differing(_cases(before[name]), _cases(after[name]))}
    known = {(name, case): status for name, reading in first.items() for case, status in _cases(reading).items()}
    red = (key for key, status in known.items() if status not in ("pass", "skip"))
    every = list(dict.fromkeys([*changed, *red, *known]))
    # Rows that are green throughout say nothing, so they are shown only where all of them fit with ease.
    telling = [key for key in every if key in changed or known[key] not in ("pass", "skip")]
    keys = sorted((every if len(every) <= MOST_ROWS // 3 else telling)[:MOST_ROWS])
    columns = {attempt.name: ["unread"] * len(keys) for attempt in attempts}
    for attempt_name, _, after in _judged(events()):
        if attempt_name in columns:
            columns[attempt_name] = [_status(after, key) for key in keys]
    rows = [
        GridRow(_title(key, len(first)), (_status(first, key), *(column[number] for column in columns.values())))
        for number, key in enumerate(keys)
    ]
    return Grid(attempts, rows, len(every) - len(keys))


def _judged(events: Iterable[Event]) -> Iterator[tuple[str, Readings, Readings]]:
    """Each measured attempt's name, the readings that it was held against, and its own."""
    remaining = iter(events)
    state = State(next(remaining))
    for event in remaining:
        state.apply(event)
        if event["type"] == "judged":
            attempt = next(attempt for attempt in state.in_hand if attempt.name == event["attempt"])
            yield attempt.name, state.head.readings, attempt.readings


def _cases(reading: Reading) -> Mapping[str, str]:
    return reading.cases or {WHOLE_CHECK: reading.outcome}


def _differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    if (WHOLE_CHECK in before) != (WHOLE_CHECK in after):  # one of them did not get as far as its cases
        return [WHOLE_CHECK]
    return sorted({case for case, _ in before.items() ^ after.items()})[:MOST_ROWS]


def _status(readings: Readings, key: Key) -> str:
    name, case = key
    reading = readings.get(name)
    if reading is None or reading.outcome == "unmeasured":
        return "unread"
    return reading.outcome if case == WHOLE_CHECK else reading.cases.get(case, "absent")


def _title(key: Key, checks: int) -> str:
    name, case = key
    return f"{name}: {case}" if case and checks > 1 else case or name
