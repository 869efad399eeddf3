"""After a run has ended: remember it, share it, and tell those who wait. None of this changes its result."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from loopctl.errors import LoopError
from loopctl.loop.state.state import State
from loopctl.spec.forge_table import forge_of_this_job
from loopctl.system.interrupts import Interrupted, interrupts_deferred
from loopctl.unattended.memory.ledger import FRUITLESS_RUNS, Ledger, is_fruitless, is_undelivered
from loopctl.unattended.memory.records import Pause
from loopctl.unattended.route import Route
from loopctl.views.safety import warn


def finish_run(ledger: Ledger, route: Route, state: State) -> None:
    with interrupts_deferred(), suppress(Interrupted):
        for chore in _chores(ledger, route, state):
            try:
                chore()
            except (LoopError, OSError) as error:
                warn(str(error))


def _chores(ledger: Ledger, route: Route, state: State) -> Iterator[Callable[[], None]]:
    """A plain run has few of them, and loads the code of no other."""
    yield partial(_remember, ledger, state)
    yield partial(_brake, ledger, state)
    if ledger.remote:
        from loopctl.lifecycle.sharing import share_memory, share_run
        from loopctl.unattended.delivery.deliver import refresh_description

        yield partial(share_run, ledger, ledger.remote, state)
        yield partial(share_memory, ledger, ledger.remote)
        yield partial(refresh_description, route, state)
    if known := forge_of_this_job():
        from loopctl.unattended.forges.registry import load_forge

        yield partial(load_forge(known.name).announce, route.repository, state)
    if state.spec.deliver.notify:
        from loopctl.unattended.delivery.notify import notify

        yield partial(notify, route.repository, state)


def _remember(ledger: Ledger, state: State) -> None:
    if not _is_worth_remembering(state):
        ledger.release(state.run)
        return
    from loopctl.unattended.memory.lessons import remember

    with ledger.store.editing() as memory:
        remember(memory, state)


def _is_worth_remembering(state: State) -> bool:
    """Whether a later run would read anything of this one: a cost, a lesson, or what a brake counts."""
    spec = state.spec
    started = state.started
    has_brakes = started.triggered or spec.trigger.is_unattended or spec.trigger.when or spec.memory_remote
    is_counted = state.spend.known_usd or spec.stop.max_cost_per_day_usd
    may_park = state.questions.by_id or any(check.is_deferred for check in spec.all_checks)
    teaches = spec.memory.lessons and (state.lessons or state.reverted or started.lessons or started.dead_ends)
    return bool(state.spend.calls and (has_brakes or is_counted or may_park or teaches))


def _brake(ledger: Ledger, state: State) -> None:
    spec = state.spec
    has_result = state.kept and not is_undelivered(state)
    if has_result or not state.spend.calls or not (state.started.triggered or spec.trigger.is_unattended):
        return
    with ledger.pauses.editing() as memory:
        if is_fruitless(ledger.store.read(), memory.pauses, spec.name):
            lack = "delivered" if state.kept else "kept"
            memory.pauses[spec.name] = Pause(reason=f"it spent and {lack} nothing in {FRUITLESS_RUNS} runs in a row")
            warn(f"{spec.name} has paused itself: {memory.pauses[spec.name].reason}. See `loopctl unpause`.")
