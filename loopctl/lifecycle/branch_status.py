"""Ask this clone, and no remote, what has become of the work of stored runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from loopctl.errors import LoopError
from loopctl.loop.journal.log import read_events
from loopctl.loop.journal.runs import run_dir
from loopctl.loop.state.events import Started
from loopctl.loop.state.records import Ending
from loopctl.loop.state.state import State
from loopctl.unattended.delivery.merged import is_merged
from loopctl.unattended.memory.store import MemoryStore
from loopctl.views.changes import changes_of
from loopctl.views.summarize import summarize
from loopctl.views.summary import BranchStatus, Changes, Summary, TrialMerge
from loopctl.workspace.git import GitError, limited_to
from loopctl.workspace.merging import merge_commits
from loopctl.workspace.repository import Repository

if TYPE_CHECKING:
    from loopctl.views.diffs import Diffs
    from loopctl.views.report.history import History

_TRAILER = re.compile(r"^\W*Loop-Run: (\S+)", re.MULTILINE)  # a squash indents it


def summary_of(
    repository: Repository,
    state: State,
    ending: Ending | None = None,
    *,
    diffs: "Diffs | None" = None,
    history: "History | None" = None,
    is_caught_up: bool = False,
) -> Summary:
    """With what only git can tell. A run that `is_caught_up` has just been at work here, so no clone is ahead."""
    changes = changes_of(repository, state)
    since = BranchStatus()
    if state.commits and not state.started.in_place:
        with suppress(GitError):  # a run that ended on a damaged repository must still say so
            since = _branch_status(repository, state, changes)
    if not is_caught_up:
        from loopctl.unattended.memory.parked_runs import SharedRun

        if shared := SharedRun.known_as(repository, state.run):
            since = structs.replace(since, shared_on=shared.remote.name)
    artifacts = run_dir(repository, state.run).artifact_paths()
    return summarize(state, ending, since=since, changes=changes, diffs=diffs, history=history, artifacts=artifacts)


def _branch_status(repository: Repository, state: State, changes: Changes | None) -> BranchStatus:
    checked_out = repository.current_branch()
    if _is_merged(repository, state, checked_out):
        return BranchStatus(is_merged=True)
    if not repository.commit_of(f"refs/heads/{state.branch}"):
        return BranchStatus(is_branch_gone=True)
    target = state.started.target or state.started.base_branch or checked_out or "HEAD"
    merge = _trial_merge(repository, state, target)
    if merge and target not in (checked_out, "HEAD") and repository.commit_of(f"refs/heads/{target}"):
        merge = structs.replace(merge, switch_to=target)
    elif merge and changes:
        paths = [path for file in changes.files for path in (file.path, file.old_path)]
        in_the_way = set(repository.changed_paths(*limited_to(paths))) & set(paths)
        merge = structs.replace(merge, uncommitted=tuple(sorted(in_the_way)))
    return BranchStatus(merge=merge)


def _trial_merge(repository: Repository, state: State, target: str) -> TrialMerge | None:
    """Of a delivered run, also with what this clone last fetched. The worse result counts."""
    names = [target]
    if state.delivery.remote:
        names.append(f"{state.delivery.remote}/{target}")
    merges = []
    for name in names:
        tip = repository.commit_of(f"refs/heads/{name}") or repository.commit_of(name)
        count = tip and repository.git.maybe("rev-list", "--count", f"{state.head.commit}..{tip}")
        if tip and count:
            conflicts = _conflicts(repository, tip, state.head.commit) if int(count) else ()
            merges.append(TrialMerge(target=name, new_commits=int(count), conflicts=conflicts))
    return max(merges, key=lambda it: (bool(it.conflicts), it.new_commits), default=None)


def _conflicts(repository: Repository, one: str, other: str) -> tuple[str, ...] | None:
    """None before git 2.38, and for commits with no shared history."""
    try:
        merged = merge_commits(repository, one, other)
    except GitError:
        return None
    return merged.conflicts if merged.conflicts or merged.is_clean else ("a folder that was moved",)


def _is_merged(repository: Repository, state: State, checked_out: str | None) -> bool:
    """Into the branch that it started from, or the one that is checked out."""
    names = {state.started.base_branch, checked_out} - {None, state.branch}
    for target in filter(None, (repository.commit_of(f"refs/heads/{name}") for name in names)):
        if target == state.base:
            continue
        fork = repository.git.maybe("merge-base", state.head.commit, target)
        # A run that was merged and then resumed has more to give.
        if fork and fork not in state.commits[:-1] and is_merged(repository, state.run, state.head.commit, target):
            return True
    return False


def merged_runs(repository: Repository, runs: Sequence[str]) -> set[str]:
    """By what the loop remembers of its pull requests, and by the trailers on the branch that a run was meant for."""
    loops = set()
    by_target = defaultdict(set)
    for run in runs:
        with suppress(LoopError):
            if isinstance(started := next(read_events(run_dir(repository, run).journal), None), Started):
                loops.add(started.spec.name)
                by_target[started.target or started.base_branch or "HEAD"].add(run)
    ledgers = (MemoryStore.of_loop(repository, loop).read().runs for loop in loops)
    merged = {run for ledger in ledgers for run, entry in ledger.items() if entry.merged}
    for target, meant in by_target.items():
        merged |= meant & _runs_on(repository, target)
    return merged


def _runs_on(repository: Repository, target: str) -> set[str]:
    tips = {*repository.refs(f"refs/remotes/*/{target}").values(), repository.commit_of(target)}
    if not (commits := [tip for tip in tips if tip]):
        return set()
    return set(_TRAILER.findall(repository.git("log", "--format=%B", "--grep=Loop-Run: ", *commits, "--")))
