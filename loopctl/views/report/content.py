"""What a report holds, in either format. Its size is bounded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from loopctl.engine.state import Attempt, State
from loopctl.journal.log import read_events
from loopctl.journal.runs import RunDir
from loopctl.redaction import redact
from loopctl.views.lines import Line
from loopctl.views.narration import header
from loopctl.views.report.grid import Grid, grid_of
from loopctl.views.report.plot import Plot, plots_of
from loopctl.views.result import result_of
from loopctl.views.summary import next_commands
from loopctl.views.wording import Result

_MOST_COLUMNS = 40
_MOST_IN_FULL = 100
_MOST_LISTED = 2000
_TEXT_CHARS = 50_000


@dataclass(frozen=True)
class Entry:
    attempt: Attempt
    diff: str = ""
    prompt: str = ""
    remark: str = ""  # why something is missing


@dataclass(frozen=True)
class Report:
    state: State
    result: Result
    setting: Sequence[Line]
    commands: Sequence[Line]
    plots: Sequence[Plot]
    grid: Grid
    entries: Sequence[Entry]
    unlisted: int  # attempts


def build_report(folder: RunDir, state: State, diff_of: Callable[[str], str | None], *, is_active: bool) -> Report:
    result, attempts = result_of(state, is_active=is_active), [*state.attempts, *state.in_hand]
    in_full = {attempt.name for attempt in _chosen(attempts, _MOST_IN_FULL)}
    entries = [
        _entry(folder, attempt, diff_of) if attempt.name in in_full else Entry(attempt, remark=_see(state.run, attempt))
        for attempt in _chosen(attempts, _MOST_LISTED)
    ]
    columns = _chosen([attempt for attempt in attempts if attempt.verdict and attempt.changed_anything], _MOST_COLUMNS)
    return Report(
        state,
        result,
        [line for line in header(state) if line.label not in ("loop", "goal")],
        list(next_commands(state, result)),
        plots_of(state),
        grid_of(partial(read_events, folder.journal), state, columns),
        entries,
        len(attempts) - len(entries),
    )


def _chosen(attempts: Sequence[Attempt], most: int) -> list[Attempt]:
    """Where not all fit, the kept ones go before the others, and the new before the old."""
    by_worth = sorted(range(len(attempts)), key=lambda index: (attempts[index].outcome == "kept", index))
    return [attempts[index] for index in sorted(by_worth[-most:])]


def _entry(folder: RunDir, attempt: Attempt, diff_of: Callable[[str], str | None]) -> Entry:
    try:
        prompt = _bounded(folder.prompt(attempt.call).read_text(encoding="utf-8", errors="replace"))
    except OSError:
        prompt = ""
    if attempt.verdict and any(finding.kind == "secrets" for finding in attempt.verdict.regressions):
        return Entry(attempt, prompt=prompt, remark=f"Its diff seems to hold a key. {_see(folder.id, attempt)}")
    diff = diff_of(attempt.name) if attempt.changed_anything else ""
    return Entry(attempt, _bounded(diff or ""), prompt, "Its diff is not on this machine." if diff is None else "")


def _see(run: str, attempt: Attempt) -> str:
    return f"See it with: loopctl diff {run} --attempt {attempt.name}"


def _bounded(text: str) -> str:
    text = redact(text)  # before the cut, which could leave half of a key
    more = len(text) - _TEXT_CHARS
    return text if more <= 0 else f"{text[:_TEXT_CHARS]}\n… and {more:,} more characters\n"
