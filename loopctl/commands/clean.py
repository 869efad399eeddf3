"""`loopctl clean`: clear up after killed runs, and delete stored ones on request. It never deletes a branch."""

import time
from collections.abc import Iterator

from loopctl.engine import closing
from loopctl.engine.run import Ports
from loopctl.errors import LoopError, UsageError
from loopctl.journal.log import last_event
from loopctl.journal.runs import RunDir, find_run, stored_runs
from loopctl.lifecycle.session import stored_session
from loopctl.spec import values
from loopctl.state.events import Ended
from loopctl.state.records import Ending
from loopctl.workspace.files import remove
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import remove_work_dir, work_dir_for


def clean(repository: Repository, name: str | None, older_than: str | None, everything: bool) -> Iterator[str]:
    """Yields a line for each thing done."""
    if name:
        folder = find_run(repository, name)
        if folder.is_active:
            raise UsageError(f"The run {folder.id} is still going.", f"End it first: loopctl stop {folder.id}")
        yield from _clear_up(repository, folder)
        yield _delete(repository, folder)
        return
    cutoff = time.time() - _seconds(older_than) if older_than else time.time() if everything else 0
    for folder in (run for run in stored_runs(repository) if not run.is_active):
        last = last_event(folder.journal)
        yield from _clear_up(repository, folder)
        if (last.at if last else 0) < cutoff and not (isinstance(last, Ended) and last.state == "waiting"):
            yield _delete(repository, folder)


def _seconds(text: str) -> float:
    try:
        return values.duration(text)
    except ValueError as expected:
        raise UsageError(f"--older-than cannot be `{text}`.", f"Give {expected}.") from expected


def _clear_up(repository: Repository, folder: RunDir) -> Iterator[str]:
    has_ended = isinstance(last_event(folder.journal), Ended)
    if has_ended and not work_dir_for(repository, folder.id).exists():
        return
    try:
        with stored_session(repository, folder, Ports()) as run:
            if run.state.started.in_place:
                yield f"Left {folder.id} alone, as it worked in your checkout. `loopctl resume {folder.id}` goes on."
                return
            closing.recover(run)
            closing.end(run, run.state.ending or Ending("interrupted", "the runner was killed", 130))
    except LoopError as error:
        yield f"Left {folder.id} alone: {error.cause}"
    else:
        yield f"Removed the worktrees of {folder.id}. Its work is kept, and it can be resumed."


def _delete(repository: Repository, folder: RunDir) -> str:
    repository.set_refs(dict.fromkeys(repository.refs(folder.ref(""))))
    remove_work_dir(repository, work_dir_for(repository, folder.id))
    remove(folder.path)
    return f"Deleted the journal, logs and reverted attempts of {folder.id}."
