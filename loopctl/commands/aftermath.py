"""After a run has ended: remember it, share it, and tell those who wait. None of this changes its result."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from loopctl.commands.recall import Recall, warn
from loopctl.delivery.route import Route
from loopctl.engine.memory import is_worth_remembering, remember
from loopctl.engine.state import State
from loopctl.errors import LoopError
from loopctl.journal.book import Pause
from loopctl.process.interrupts import Interrupted, interrupts_deferred
from loopctl.triggers.brakes import FRUITLESS_RUNS, is_fruitless
from loopctl.triggers.events import RUNNER_FILES


def wind_up(recall: Recall, route: Route, state: State) -> None:
    with interrupts_deferred(), suppress(Interrupted):
        for chore in _chores(recall, route, state):
            try:
                chore()
            except (LoopError, OSError) as error:
                warn(str(error))


def _chores(recall: Recall, route: Route, state: State) -> Iterator[Callable[[], None]]:
    """A plain run has few of them, and loads the code of no other."""
    yield partial(_remember, recall, state)
    yield partial(_brake, recall, state)
    if recall.remote:
        from loopctl.commands.sharing import share_memory, share_run
        from loopctl.delivery.courier import refresh_description

        yield partial(share_run, recall, recall.remote, state)
        yield partial(share_memory, recall, recall.remote)
        yield partial(refresh_description, route, state)
    if state.spec.deliver.notify or any(name in os.environ for name in RUNNER_FILES):
        from loopctl.delivery.announcing import notify, tell_github_actions

        yield partial(tell_github_actions, state)
        yield partial(notify, route.repository, state)


def _remember(recall: Recall, state: State) -> None:
    if not is_worth_remembering(state):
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
