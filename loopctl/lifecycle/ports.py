"""What the engine is handed of the world: the terminal, delivery, and the secrets to keep from agents."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from loopctl.checkouts.site import withheld_from
from loopctl.loop.run import Decision, Ports
from loopctl.loop.state.records import Delivered
from loopctl.loop.state.state import State
from loopctl.spec.forge_table import in_ci
from loopctl.spec.model import Check
from loopctl.unattended.route import Route
from loopctl.views.progress import Progress
from loopctl.workspace.remote import credentials_lifted


@contextmanager
def open_ports(route: Route, progress: Progress) -> Iterator[Ports]:
    spec = route.spec
    # A user's own settings are never edited. Those of a CI checkout last no longer than the job.
    with credentials_lifted(route.repository) if spec.memory_remote and in_ci() else nullcontext(), progress:
        question = partial(_ask, progress)
        yield Ports(progress.observe, progress.activity, question, partial(_deliver, route), withheld_from(spec))


def _ask(progress: Progress, check: Check, state: State) -> Decision | None:
    from loopctl.lifecycle.terminal_question import ask_at_the_terminal

    return ask_at_the_terminal(progress, check, state)


def _deliver(route: Route, state: State) -> Delivered:
    if not route.pushes:
        return Delivered()
    from loopctl.unattended.delivery.deliver import deliver

    return deliver(route, state)
