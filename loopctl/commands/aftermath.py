"""After a run has ended: remember it, share it, and tell those who wait. None of this changes its result."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from loopctl.commands.recall import Recall, warn
from loopctl.delivery.announcing import notify, tell_github_actions
from loopctl.delivery.courier import refresh_description
from loopctl.delivery.route import Route
from loopctl.engine.memory import is_undelivered, remember
from loopctl.engine.state import State
from loopctl.errors import LoopError
from loopctl.journal.book import DAY_SECONDS, Pause
from loopctl.journal.shared import PARKED_REFS, SharedRun, why_not_shared
from loopctl.process.interrupts import Interrupted, interrupts_deferred
from loopctl.triggers.brakes import FRUITLESS_RUNS, is_fruitless
from loopctl.triggers.events import is_on_a_fork

_FINISHED_RUN_SECONDS = 30 * DAY_SECONDS


def wind_up(recall: Recall, route: Route, state: State, shared: SharedRun | None = None) -> None:
    """`shared` is the run's place on a remote, if it has one already."""
    chores: list[Callable[[], None]] = [
        lambda: _remember(recall, state),
        lambda: _brake(recall, state),
        lambda: _share_run(recall, state, shared),
        lambda: _share_memory(recall, state),
        lambda: refresh_description(route, state),
        lambda: tell_github_actions(state),
        lambda: notify(route.repository, state),
    ]
    with interrupts_deferred(), suppress(Interrupted):
        for chore in chores:
            try:
                chore()
            except (LoopError, OSError) as error:
                warn(str(error))


def _remember(recall: Recall, state: State) -> None:
    if not state.spend.calls:
        recall.release(state.run)
        return
    with recall.shelf.editing() as book:
        remember(book, state)


def _brake(recall: Recall, state: State) -> None:
    spec = state.spec
    if state.kept or not state.spend.calls or not (state.started.get("triggered") or spec.trigger.is_unattended):
        return
    with recall.pauses.editing() as book:
        if is_fruitless(recall.shelf.read(), book.pauses, spec.name):
            book.pauses[spec.name] = Pause(reason=f"it spent and kept nothing in {FRUITLESS_RUNS} runs in a row")
            warn(f"{spec.name} has paused itself: {book.pauses[spec.name].reason}. See `loopctl unpause`.")


def _share_run(recall: Recall, state: State, shared: SharedRun | None) -> None:
    is_parked = is_undelivered(state) or (state.ending is not None and state.ending.state == "waiting")
    if not shared and recall.remote and is_parked:
        if why := why_not_shared(state.spec, state.started["in_place"]):
            raise LoopError(why)
        shared = SharedRun(recall.remote, state.run)
    if not shared:
        return
    try:
        shared.publish(state.head.commit)
    except LoopError as error:
        raise LoopError(f"Only this clone knows how run {state.run} stands. {error.cause}") from error
    with recall.shelf.editing() as book:
        if entry := book.runs.get(state.run):
            book.runs[state.run] = replace(entry, shared=True)


def _share_memory(recall: Recall, state: State) -> None:
    if not recall.remote or state.started.get("trigger_failed") or is_on_a_fork():
        return
    finished = [
        run
        for run, entry in recall.shelf.read().runs.items()
        if entry.shared and not entry.is_parked and time.time() - entry.at > _FINISHED_RUN_SECONDS
    ]
    if finished:
        with suppress(LoopError):  # a later run tries again
            recall.remote.delete(*(PARKED_REFS + run for run in finished))
            with recall.shelf.editing() as book:
                book.runs = {run: entry for run, entry in book.runs.items() if run not in finished}
    recall.share()
