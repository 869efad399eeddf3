"""Take a run further than its spec did, for `revise`, `sync` and `resume --spec`."""

from collections.abc import Callable, Sequence
from typing import Any

from loopctl.errors import UsageError
from loopctl.lifecycle.finish import finish_run
from loopctl.lifecycle.inputs import respecified_event, spec_for_stored_run
from loopctl.lifecycle.ports import open_ports
from loopctl.lifecycle.resume import go_on
from loopctl.lifecycle.session import stored_session
from loopctl.loop.journal.log import read_state
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.events import AddedTask
from loopctl.loop.state.state import State
from loopctl.loop.steps.tasks import needless_generations
from loopctl.spec.model import Spec
from loopctl.unattended.memory.ledger import Ledger
from loopctl.unattended.memory.parked_runs import SharedRun
from loopctl.unattended.route import Route
from loopctl.views.progress import Progress
from loopctl.views.safety import warn
from loopctl.workspace.merging import merge_base, require_merging
from loopctl.workspace.repository import Repository

_DEPTHS = (50, 1000, 2**31 - 1)


def reopen_loop(
    repository: Repository,
    folder: RunDir,
    find_tasks: Callable[[Route, State], list[events.AddedTask]],
    overrides: dict[str, Any],
    progress: Progress,
    items: Sequence[str] = (),
) -> State:
    """Begin a new round with further tasks. Without any, the run is returned as it is."""

    def reopening(run: Run, route: Route) -> events.Reopened | None:
        state = run.state
        if not state.has_baseline:
            raise UsageError(f"The run {state.run} ended before it began its work.", "Resume it, or start a new one.")
        if not (tasks := find_tasks(route, state)) and not state.commits_to_merge:
            return None
        if merges := [task.merges for task in tasks if task.merges]:
            require_merging(repository, "Merging into a run's branch")
            repository.set_refs({folder.ref(f"merges/{commit[:12]}"): commit for commit in merges})
        replaces = needless_generations(run) if state.commits and not state.task else None
        return events.Reopened(tasks, list(items), replaces)

    return _change_course(repository, folder, read_state(folder.journal).spec, reopening, overrides, progress)


def respecify_loop(
    repository: Repository,
    folder: RunDir,
    spec: str,
    params: Sequence[str],
    overrides: dict[str, Any],
    progress: Progress,
) -> State:
    """Go on under another spec. The run keeps its name, and its agent and params unless new ones are given."""
    state = read_state(folder.journal)
    loaded = spec_for_stored_run(repository, state, spec, params, overrides)
    if SharedRun.known_as(repository, state.run) and any(check.is_secret for check in loaded.spec.all_checks):
        cause = "This run's journal is shared on the remote, where anyone could read the new spec's hidden checks."
        raise UsageError(cause, "Start a new run from its branch, with `workspace.base`.")
    return _change_course(
        repository, folder, loaded.spec, lambda run, _: respecified_event(repository, run.state, loaded), {}, progress
    )


def _change_course(
    repository: Repository,
    folder: RunDir,
    spec: Spec,
    change: Callable[[Run, Route], events.Reopened | events.Respecified | None],
    overrides: dict[str, Any],
    progress: Progress,
) -> State:
    ledger = Ledger(repository, spec)
    route = Route(repository, spec)
    ledger.fetch_or_warn()
    shared = SharedRun.known_as(repository, folder.id)
    with open_ports(route, progress) as ports, stored_session(repository, folder, ports) as run:
        if not (event := change(run, route)):
            return run.state
        go_on(run, overrides, (), ledger, shared, event)
    finish_run(ledger, route, run.state)
    return run.state


def revise_loop(
    repository: Repository,
    folder: RunDir,
    request: str,
    overrides: dict[str, Any],
    progress: Progress,
    *,
    items: Sequence[str] = (),
) -> State:
    """`items` name what the request answers, such as a review's comments, so that each is followed once."""
    if not request.strip():
        raise UsageError("The request is empty.", 'Say what should change: loopctl revise "Also handle empty input"')

    def tasks(route: Route, state: State) -> list[AddedTask]:
        revision = AddedTask(f"revision {len(state.requests) + 1}", request.strip(), is_typed=not items)
        return [*persons_commits(route, state), revision]

    return reopen_loop(repository, folder, tasks, overrides, progress, items)


def sync_loop(
    repository: Repository,
    folder: RunDir,
    onto: str | None,
    overrides: dict[str, Any],
    progress: Progress,
    *,
    items: Sequence[str] = (),
) -> State:
    """A run whose branch lacks nothing is returned as it is."""

    def tasks(route: Route, state: State) -> list[AddedTask]:
        found = persons_commits(route, state)
        found += base_commits(route, state, onto, found)
        if not found and not state.commits_to_merge:
            warn(f"There is nothing to merge: {state.branch} is up to date with {onto or route.target_of(state)}.")
        return found

    return reopen_loop(repository, folder, tasks, overrides, progress, items)


def persons_commits(route: Route, state: State) -> list[AddedTask]:
    """On the local branch, and on the one that was pushed."""
    repository = route.repository
    found = list[AddedTask]()
    tips = {state.branch: None if state.started.in_place else repository.commit_of(f"refs/heads/{state.branch}")}
    if (pushed := state.delivery.branch) and pushed in route.remote_branches:
        tips[f"{route.remote.name}/{pushed}"] = _fetched(route, state, pushed)
    for name, tip in tips.items():
        if tip and not _is_had(route, state, tip, found):
            if not state.commits or not repository.is_ancestor(state.commits[0], tip):
                cause = f"{name} no longer has the run's commits: it was rebased, reset or replaced."
                raise UsageError(cause, "Start a new run from it, with `workspace.base`.")
            goal = f"Take in the commits that a person added to {name}. Keep their work and ours."
            base = _later_base(route, state, merge_base(repository, tip, _target(route, state) or state.base))
            # After a kill, nobody has looked at what the last call did.
            is_unseen = bool(state.slots_at_work) or (state.is_remote_unseen and name != state.branch)
            is_doubtful = is_unseen or _is_doubtful(route, state, tip)
            found.append(AddedTask(f"take in {tip[:8]}", goal, tip, base, is_doubtful=is_doubtful))
    return found


def base_commits(route: Route, state: State, onto: str | None, earlier: list[AddedTask]) -> list[AddedTask]:
    """Nothing if the branch has them all."""
    repository = route.repository
    name = onto or route.target_of(state)
    if state.started.in_place:
        raise UsageError("This run works in place, on your own branch.", "Merge there yourself, with `git merge`.")
    if not state.commits:
        raise UsageError(f"The run {state.run} kept nothing, so it has no branch.", "Start a new run.")
    if not name:
        raise UsageError("The run did not start from a branch.", "Name the one to merge, with --onto.")
    commit = repository.commit_of(onto) if onto else _target(route, state)
    if not commit:
        raise UsageError(f"{name} names no commit here.", "Fetch it, or name another with --onto.")
    if repository.is_ancestor(state.head.commit, commit):
        raise UsageError(f"The run's branch is already merged into {name}.", "Start a new run for further work.")
    if _is_had(route, state, commit, earlier):
        return []
    if not merge_base(repository, state.head.commit, commit):
        raise UsageError(
            f"{name} shares no history with the run's branch.", "In a shallow clone: git fetch --unshallow"
        )
    goal = f"Merge {name} into the loop's branch. Keep the work of both sides, and add nothing else."
    base, is_doubtful = _later_base(route, state, commit), _is_doubtful(route, state, commit)
    return [AddedTask(f"merge {name} ({commit[:8]})", goal, commit, base, is_sync=True, is_doubtful=is_doubtful)]


def _is_doubtful(route: Route, state: State, tip: str) -> bool:
    """Whether it brings a commit that appeared while an agent was at work."""
    is_ancestor = route.repository.is_ancestor
    return any(is_ancestor(it, tip) and not is_ancestor(it, state.head.commit) for it in state.doubtful_commits)


def _target(route: Route, state: State) -> str | None:
    name = route.target_of(state)
    if route.pushes and name in route.remote_branches:
        return _fetched(route, state, name)
    return route.repository.commit_of(name) if name else None


def _fetched(route: Route, state: State, branch: str) -> str:
    """A shallow clone is deepened until it has the commit where that branch and the run's parted."""
    repository = route.repository
    remote = route.remote
    ref = f"refs/heads/{branch}"
    ours = [f"refs/heads/{name}" for name in {state.delivery.branch} & route.remote_branches.keys() - {branch}]
    remote.fetch(ref)
    for depth in _DEPTHS:
        has_base = repository.is_ancestor(state.started.base, state.head.commit)
        if not repository.is_shallow() or (has_base and merge_base(repository, state.head.commit, remote.copy_of(ref))):
            break
        remote.fetch(ref, *ours, deepen=depth)
    commit = repository.git("rev-parse", "--verify", remote.copy_of(ref))
    repository.set_refs({remote.copy_of(it): None for it in (ref, *ours)})
    return commit


def _is_had(route: Route, state: State, commit: str, earlier: list[AddedTask]) -> bool:
    tips = [state.head.commit, *state.commits_to_merge, *(task.merges for task in earlier)]
    return any(route.repository.is_ancestor(commit, tip) for tip in tips)


def _later_base(route: Route, state: State, commit: str | None) -> str:
    """So that a diff from the run's base shows the loop's work alone."""
    return commit if commit and route.repository.is_ancestor(state.base, commit) else ""
