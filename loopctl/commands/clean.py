"""`loopctl clean`: clear up after killed runs, free what `check` keeps, and delete stored runs on request.

It never deletes a branch, nor the only copy of what may be somebody's work.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.commands.options import Directory, repository
from loopctl.errors import LoopError, UsageError
from loopctl.text import plural

if TYPE_CHECKING:
    from loopctl.loop.journal.runs import RunDir
    from loopctl.loop.state.events import Event
    from loopctl.workspace.repository import Repository


_KEPT_REFS = "refs/loopctl/kept"


def command(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Delete this run's journal and attempts.")] = None,
    older_than: Annotated[str | None, typer.Option(metavar="TIME", help="Delete runs older than this: 30d.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete all but active and waiting runs.")] = False,
    directory: Directory = None,
) -> None:
    print("\n".join(clean(repository(directory), run, older_than, everything)) or "Nothing to clean.")


def clean(repository: Repository, name: str | None, older_than: str | None, everything: bool) -> Iterator[str]:
    """Yields a line for each thing done."""
    from loopctl.lifecycle.comparing.progress import delete_stored
    from loopctl.lifecycle.kept import free_kept
    from loopctl.loop.journal.log import last_event
    from loopctl.loop.journal.runs import find_run, stored_runs

    if name:
        folder = find_run(repository, name)
        if folder.is_active:
            raise UsageError(f"The run {folder.id} is still going.", f"End it first: loopctl stop {folder.id}")
        yield from _clear_up(repository, folder)
        yield from _delete(repository, folder)
        return
    if freed := free_kept(repository):
        yield f"Removed the checkouts and readings that `check` had kept: {freed / 1e6:,.1f} MB."
    cutoff = time.time() - _seconds(older_than) if older_than else time.time() if everything else 0
    if deleted := delete_stored(repository, cutoff):
        yield f"Deleted {plural(deleted, 'comparison')}."
    for folder in (run for run in stored_runs(repository) if not run.is_active):
        last = last_event(folder.journal)
        yield from _clear_up(repository, folder)
        if (last.at if last else 0) < cutoff and not _is_waiting(folder, last) and _is_cleared_up(repository, folder):
            yield from _delete(repository, folder)


def _is_waiting(folder: RunDir, last: Event | None) -> bool:
    from loopctl.loop.journal.log import read_state
    from loopctl.loop.state.events import Ended

    if isinstance(last, Ended) and last.state in ("waiting", "success", "no_op"):
        return last.state == "waiting"
    try:
        return bool(read_state(folder.journal).questions.open())
    except LoopError:
        return False


def _seconds(text: str) -> float:
    from loopctl.spec.keys import DURATION

    try:
        return float(DURATION(text))
    except ValueError as expected:
        raise UsageError(f"--older-than cannot be `{text}`.", f"Give {expected}.") from expected


def _is_cleared_up(repository: Repository, folder: RunDir) -> bool:
    from loopctl.workspace.in_place import BACKUP_NAME
    from loopctl.workspace.worktree import work_dirs_of

    return not (work_dirs_of(repository, folder.id) or (folder.path / BACKUP_NAME).exists())


def _clear_up(repository: Repository, folder: RunDir) -> Iterator[str]:
    from loopctl.lifecycle.session import stored_session
    from loopctl.loop import closing
    from loopctl.loop.journal.log import last_event
    from loopctl.loop.run import Ports
    from loopctl.loop.state.events import Ended
    from loopctl.loop.state.records import Ending

    if isinstance(last_event(folder.journal), Ended) and _is_cleared_up(repository, folder):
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


def _delete(repository: Repository, folder: RunDir) -> Iterator[str]:
    """The only copies move out first, to where they stay until the user deletes them."""
    from loopctl.checkouts.pool import tear_down_all
    from loopctl.workspace.files import holds_nothing, move_aside, remove
    from loopctl.workspace.in_place import BACKUP_NAME
    from loopctl.workspace.worktree import remove_work_dir, work_dirs_of

    refs = repository.refs(folder.ref(""))
    kept_dir = repository.state_dir / "kept" / folder.id
    kept_under = f"{_KEPT_REFS}/{folder.id}/"
    kept = {kept_under + ref.removeprefix(folder.ref("")): refs[ref] for ref in _only_copies(repository, folder, refs)}
    repository.set_refs({**dict.fromkeys(refs), **kept})
    for files in (folder.left_out_dir, folder.path / BACKUP_NAME):
        if files.exists() and not holds_nothing(files):
            move_aside(folder.path, files.name, kept_dir)
    for work_dir in work_dirs_of(repository, folder.id):
        yield from tear_down_all(work_dir)
        remove_work_dir(repository, work_dir)
    remove(folder.path)
    yield f"Deleted the journal, logs, artifacts and reverted attempts of {folder.id}."
    if kept:
        yield f"Kept its saved commits, which no branch holds. To list them: git for-each-ref {kept_under}"
    if kept_dir.exists():
        yield f"Kept its files that no commit holds, in {kept_dir}"


def _only_copies(repository: Repository, folder: RunDir, refs: dict[str, str]) -> list[str]:
    """In place, an attempt may hold the user's edits too. `head` is the work of a run that `compare` made."""
    from loopctl.loop.journal.log import read_state

    try:
        is_in_place = read_state(folder.journal).started.in_place
    except LoopError:
        is_in_place = True
    kinds = tuple(map(folder.ref, ("saved/", "head", *(["attempts/"] if is_in_place else []))))
    holders = ("for-each-ref", "--count=1", "refs/heads", "refs/tags", "--contains")
    return [ref for ref, target in refs.items() if ref.startswith(kinds) and not repository.git.maybe(*holders, target)]
