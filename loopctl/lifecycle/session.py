"""Hold a run's lock and journal while the driver works on it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from loopctl.errors import UsageError
from loopctl.loop.journal.log import Journal, read_state
from loopctl.loop.journal.runs import Inbox, RunDir
from loopctl.loop.run import Ports, Run
from loopctl.loop.state.events import Started
from loopctl.loop.state.fold import fold
from loopctl.system.awake import kept_awake
from loopctl.system.family import end_leftovers, marking, owner_marks
from loopctl.system.interrupts import interrupts_deferred
from loopctl.system.locks import locked
from loopctl.text import digest, plural
from loopctl.workspace.repository import Repository


@contextmanager
def new_session(repository: Repository, folder: RunDir, started: Started, ports: Ports) -> Iterator[Run]:
    with _holding(folder), _holding_checkout(repository, started), closing(Journal(folder.journal)) as journal:
        run = Run(repository, folder, journal, fold([journal.append(started, 0)]), ports)
        ports.observe(run.state.started, run.state)
        with marking(folder.path), kept_awake():
            yield run


@contextmanager
def stored_session(repository: Repository, folder: RunDir, ports: Ports) -> Iterator[Run]:
    """Any process that a dead runner left is ended first."""
    with _holding(folder):
        state = read_state(folder.journal)
        with _holding_checkout(repository, state.started), closing(Journal(folder.journal)) as journal:
            run = Run(repository, folder, journal, state, ports)
            if not state.ending and (count := end_leftovers(*owner_marks(folder.path))):
                run.notice(f"Ended {plural(count, 'program')} that the killed run had left running.")
            with marking(folder.path), kept_awake():
                yield run


@contextmanager
def _holding(folder: RunDir) -> Iterator[None]:
    inbox = Inbox(folder)
    refusal = UsageError(f"The run {folder.id} is still going.", f"`loopctl stop {folder.id}` ends it.")
    with locked(folder.lock, wait_seconds=1, refusal=refusal):
        inbox.forget_stop()
        with interrupts_deferred(inbox.is_stop_requested):
            yield


def _holding_checkout(repository: Repository, started: Started) -> AbstractContextManager[None]:
    if not started.in_place:
        return nullcontext()
    refusal = UsageError("Another run is at work in this checkout.", "Wait for it, or drop --in-place.")
    return locked(repository.state_dir / f"in-place-{digest(str(repository.root))[:12]}", refusal=refusal)
