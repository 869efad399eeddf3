"""What only a report tells of a run: each attempt's diff and prompt, the plots, the grid and the pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from loopctl.loop.journal.log import read_events
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.redaction import redact
from loopctl.views.report.gallery import Gallery, gallery_of
from loopctl.views.report.grid import Grid, grid_of
from loopctl.views.report.plot import Plot, places_of, plots_of

_MOST_COLUMNS = 40
_MOST_LISTED = 2000
_TEXT_CHARS = 50_000  # of one diff or prompt
_ALL_TEXT_CHARS = 6_000_000

DiffOf = Callable[[Attempt], str | None]


@dataclass(frozen=True)
class Entry:
    attempt: Attempt
    diff: str = ""
    prompt: str = ""
    remark: str = ""  # why something is missing


@dataclass(frozen=True)
class History:
    plots: Sequence[Plot]
    grid: Grid
    entries: Sequence[Entry]
    unlisted: int  # attempts
    gallery: Gallery


def history_of(folder: RunDir, state: State, diff_of: DiffOf) -> History:
    places = places_of(state)
    attempts = sorted([*state.attempts, *state.work.in_hand], key=lambda it: (places[it.iteration], it.slot, it.repair))
    entries = _entries(folder, _chosen(attempts, _MOST_LISTED), diff_of)
    measured = [attempt for attempt in attempts if attempt.verdict and attempt.changed_anything]
    columns = _chosen(measured, _MOST_COLUMNS)
    grid = grid_of(partial(read_events, folder.journal), state, columns, len(measured) - len(columns))
    return History(plots_of(state), grid, entries, len(attempts) - len(entries), gallery_of(folder, state))


def _by_worth(attempts: Sequence[Attempt]) -> list[int]:
    """Where not all fit, the kept ones go before the others, and the new before the old."""
    return sorted(range(len(attempts)), key=lambda index: (attempts[index].outcome == "kept", index), reverse=True)


def _chosen(attempts: Sequence[Attempt], most: int) -> list[Attempt]:
    return [attempts[index] for index in sorted(_by_worth(attempts)[:most])]


def _entries(folder: RunDir, attempts: Sequence[Attempt], diff_of: DiffOf) -> list[Entry]:
    entries, room = [Entry(attempt, remark=_see(folder.id, attempt)) for attempt in attempts], _ALL_TEXT_CHARS
    for index in _by_worth(attempts):
        if room > 0:
            entries[index] = entry = _entry(folder, attempts[index], diff_of)
            room -= len(entry.diff) + len(entry.prompt)
    return entries


def _entry(folder: RunDir, attempt: Attempt, diff_of: DiffOf) -> Entry:
    try:
        prompt = _bounded(folder.prompt(attempt.call).read_text(encoding="utf-8", errors="replace"))
    except OSError:
        prompt = ""
    if attempt.holds_a_key:
        return Entry(attempt, prompt=prompt, remark="Its diff is left out: it holds a key.")
    diff = diff_of(attempt) if attempt.changed_anything else ""
    return Entry(attempt, _bounded(diff or ""), prompt, "Its diff is not on this machine." if diff is None else "")


def _see(run: str, attempt: Attempt) -> str:
    return f"See it with: loopctl diff {run} --attempt {attempt.name}"


def _bounded(text: str) -> str:
    text = redact(text)  # before the cut, which could leave half of a key
    more = len(text) - _TEXT_CHARS
    return text if more <= 0 else f"{text[:_TEXT_CHARS]}\n… and {more:,} more characters\n"
