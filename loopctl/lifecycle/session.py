"""Hold a run's lock and journal while the driver works on it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from loopctl.checkouts.site import Folder
from loopctl.errors import UsageError
from loopctl.loop.journal.log import Journal, digest, read_state
from loopctl.loop.journal.runs import Inbox, RunDir
from loopctl.loop.run import Ports, Run
from loopctl.loop.state.events import Started
from loopctl.loop.state.fold import fold
from loopctl.system.awake import kept_awake
from loopctl.system.family import OWNER_MARK, end_leftovers, ending_leftovers_on_death
from loopctl.system.interrupts import interrupts_deferred
from loopctl.system.locks import locked
from loopctl.text import plural
from loopctl.workspace.repository import Repository


@contextmanager
def new_session(repository: Repository, folder: RunDir, started: Started, ports: Ports) -> Iterator[Run]:
    with _holding(folder), _holding_checkout(repository, started), closing(Journal(folder.journal)) as journal:
        run = Run(repository, folder, journal, fold([journal.append(started, 0)]), ports)
        ports.observe(run.state.started, run.state)
        with marking(folder), kept_awake():
            yield run


@contextmanager
def stored_session(repository: Repository, folder: RunDir, ports: Ports) -> Iterator[Run]:
    """Any process that a dead runner left is ended first."""
    with _holding(folder):
        state = read_state(folder.journal)
        with _holding_checkout(repository, state.started), closing(Journal(folder.journal)) as journal:
            run = Run(repository, folder, journal, state, ports)
            if not state.ending and (count := end_leftovers(*_owners(folder))):
                run.notice(f"Ended {plural(count, 'program')} that the killed run had left running.")
            with marking(folder), kept_awake():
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


def _owners(folder: Folder) -> tuple[str, str]:
    """The inode stays when the repository is renamed, and the path when the folder is restored. A copy has neither."""
    status = folder.path.stat()
    return f"{folder.id}-{status.st_dev}-{status.st_ino}", digest(str(folder.path))[:32]


@contextmanager
def marking(folder: Folder) -> Iterator[None]:
    """Each child, git too, inherits a mark by which the watchdog or a later runner can find it."""
    outer, this_runner = os.environ.get(OWNER_MARK), os.urandom(16).hex()
    with ending_leftovers_on_death(this_runner):
        os.environ[OWNER_MARK] = " ".join((*_owners(folder), this_runner))
        try:
            yield
        finally:
            os.environ.pop(OWNER_MARK)
            os.environ.update({OWNER_MARK: outer} if outer else {})
