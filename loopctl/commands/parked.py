"""Find a run in this clone or on a remote, as it stands now."""

from contextlib import suppress

from loopctl.commands.loop_names import chosen_remote
from loopctl.engine.state import State
from loopctl.errors import UsageError
from loopctl.journal.runs import RunDir, find_run, stored_runs
from loopctl.journal.shared import SharedRun, parked_on
from loopctl.text import listed
from loopctl.triggers.events import is_on_a_fork
from loopctl.workspace.git import GitError
from loopctl.workspace.remote import RemoteError
from loopctl.workspace.repository import Repository


def locate_run(repository: Repository, name: str | None, remote_name: str | None = None) -> RunDir:
    part = "" if name in (None, "latest") else str(name)
    if any(part in run.id for run in stored_runs(repository)):
        folder = find_run(repository, name)
        shared = SharedRun.known_as(repository, folder.id)
    else:
        shared = _on_remote(repository, part, remote_name)
    if not shared:
        return find_run(repository, name)
    if is_on_a_fork():
        raise UsageError("This job works on a fork's code, so it takes up no shared run.", "Use another job.")
    shared.catch_up()
    _follow_with_branch(repository, State.read(shared.run.journal))
    return shared.run


def _on_remote(repository: Repository, part: str, remote_name: str | None) -> SharedRun | None:
    if not (remote := chosen_remote(repository, remote_name, None)):
        return None
    try:
        matches = [run for run in parked_on(remote) if part in run]
    except RemoteError as error:
        raise UsageError(f"This clone has no such run, and {error.cause}", error.fix) from error
    if part and len(matches) > 1:
        raise UsageError(f"`{part}` fits several runs on {remote.name}: {listed(matches)}.", "Give more of the id.")
    if part and not matches:
        cause = f"There is no run `{part}`, in this clone or on {remote.name}."
        raise UsageError(cause, "`loopctl runs` lists this clone's, and `loopctl memory` those that wait elsewhere.")
    return SharedRun(remote, matches[-1]) if matches else None


def _follow_with_branch(repository: Repository, state: State) -> None:
    """Forward only, along the run's own commits. Git itself refuses a branch that is checked out."""
    tip = repository.commit_of(f"refs/heads/{state.branch}")
    if state.commits and state.branch.startswith("loop/") and tip in (None, *state.commits[:-1]):
        with suppress(GitError):
            repository.git("branch", "--force", "--no-track", state.branch, state.head.commit)
