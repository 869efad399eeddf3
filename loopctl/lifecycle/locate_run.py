"""Find a run in this clone or on a remote, as it stands now."""

from contextlib import suppress

from loopctl.errors import LoopError, UsageError
from loopctl.journal.log import last_event, read_state
from loopctl.journal.runs import RunDir, find_run, stored_runs
from loopctl.lifecycle.loop_names import chosen_remote
from loopctl.memory.parked_runs import SharedRun, parked_on
from loopctl.memory.store import MemoryStore, fetch_memory, remembered_loops
from loopctl.policy import current
from loopctl.state.events import Ended
from loopctl.state.fold import State
from loopctl.text import listed
from loopctl.triggers.events import is_on_a_fork
from loopctl.workspace.git import GitError
from loopctl.workspace.remote import Remote, RemoteError
from loopctl.workspace.repository import Repository

_MOST_LISTED = 20


def locate_run(repository: Repository, name: str | None, remote_name: str | None = None) -> RunDir:
    """Only a run that is named is taken from a remote."""
    part = "" if name in (None, "latest") else str(name)
    if any(part in run.id for run in stored_runs(repository)):
        folder = find_run(repository, name)
        shared = SharedRun.known_as(repository, folder.id)
    elif part:
        shared = _on_remote(repository, part, remote_name)
    else:
        raise _refusal(
            repository, remote_name, "This repository has no runs yet.", "Start one with `loopctl run SPEC`."
        )
    if not shared:
        return find_run(repository, name)
    if is_on_a_fork():
        raise UsageError("This job works on a fork's code, so it takes up no shared run.", "Use another job.")
    shared.catch_up()
    _follow_with_branch(repository, read_state(shared.run.journal))
    return shared.run


def run_to_answer(repository: Repository, remote_name: str | None) -> RunDir:
    """The one run of this clone that waits for a person."""
    # Another clone may have answered a shared one since, so each is brought up to date first.
    current = [locate_run(repository, run.id) for run in stored_runs(repository) if _may_be_answered(run)]
    waiting = list(filter(_may_be_answered, current))
    if len(waiting) > 1:
        cause = f"Several runs wait for an approval: {listed([run.id for run in waiting], _MOST_LISTED)}."
        raise UsageError(cause, "Give the id of one. `loopctl diff RUN` shows its work.")
    if not waiting:
        cause = "No run in this clone is waiting for an approval."
        raise _refusal(repository, remote_name, cause, "`loopctl runs` shows how each stands.")
    return waiting[0]


def waits_for_a_person(state: State) -> bool:
    head = state.head
    is_asked = any(
        check.kind == "human" and check.name not in head.answered for check in current.deferred_checks(state)
    )
    return is_asked and head.confirmed and not head.is_refused


def _may_be_answered(run: RunDir) -> bool:
    try:
        last = last_event(run.journal)
        if isinstance(last, Ended) and last.state not in ("waiting", "interrupted", "error"):
            return False
        return waits_for_a_person(read_state(run.journal))
    except LoopError:
        return False


def _refusal(repository: Repository, remote_name: str | None, cause: str, fix: str) -> UsageError:
    """It names the runs that wait on the remote, if there are any."""
    remote = None if is_on_a_fork() else chosen_remote(repository, remote_name, None)
    if remote and (waiting := _waiting_on(remote)):
        fix = f"To take up one that waits on {remote.name}, give its id: {listed(waiting, _MOST_LISTED)}."
    return UsageError(cause, fix)


def _waiting_on(remote: Remote) -> list[str]:
    """By the loops' memory, since a finished run keeps its ref for a while."""
    found = []
    with suppress(LoopError):
        fetch_memory(remote)
        for name in remembered_loops(remote.repository, remote):
            store = MemoryStore.of_loop(remote.repository, name)
            store.take_in(remote)
            found += [f"{run} ({name})" for run, entry in store.read().runs.items() if entry.shared and entry.is_parked]
    return sorted(found)


def _on_remote(repository: Repository, part: str, remote_name: str | None) -> SharedRun | None:
    if not (remote := chosen_remote(repository, remote_name, None)):
        return None
    try:
        matches = [run for run in parked_on(remote) if part in run]
    except RemoteError as error:
        raise UsageError(f"This clone has no such run, and {error.cause}", error.fix) from error
    if len(matches) > 1:
        raise UsageError(f"`{part}` fits several runs on {remote.name}: {listed(matches)}.", "Give more of the id.")
    if not matches:
        cause = f"There is no run `{part}`, in this clone or on {remote.name}."
        raise UsageError(cause, "`loopctl runs` lists this clone's, and `loopctl memory` those that wait elsewhere.")
    return SharedRun(remote, matches[0])


def _follow_with_branch(repository: Repository, state: State) -> None:
    """Forward only, along the run's own commits. Git itself refuses a branch that is checked out."""
    tip = repository.commit_of(f"refs/heads/{state.branch}")
    if state.commits and state.branch.startswith("loop/") and tip in (None, *state.commits[:-1]):
        with suppress(GitError):
            repository.git("branch", "--force", "--no-track", state.branch, state.head.commit)
