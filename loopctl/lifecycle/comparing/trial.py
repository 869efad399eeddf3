"""One side's run on one task: in the user's repository for a repeat, and in its past for a commit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from loopctl.checkouts.site import withheld_from
from loopctl.errors import CannotMeasure
from loopctl.lifecycle.comparing.history import PastTask, failing_tests
from loopctl.lifecycle.comparing.sides import Side
from loopctl.lifecycle.inputs import RunInputs, inputs_for
from loopctl.lifecycle.new_run import start
from loopctl.lifecycle.resume import go_on
from loopctl.lifecycle.run_report import report_of, write_report
from loopctl.lifecycle.session import stored_session
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.run import Ports
from loopctl.loop.state.state import State
from loopctl.spec.build import with_overrides
from loopctl.spec.model import Spec
from loopctl.unattended.memory.ledger import Ledger
from loopctl.workspace import past
from loopctl.workspace.repository import Repository, is_checked_out
from loopctl.workspace.worktree import claim_work_dir, remove_work_dir, work_dir_for


def own_limit_usd(spec: Spec) -> float | None:
    stop = spec.stop
    return min(filter(None, (stop.max_cost_usd, stop.max_cost_per_day_usd, stop.default_cost_usd)), default=None)


def has_cost_limit(spec: Spec) -> bool:
    return bool(spec.stop.max_cost_usd or spec.stop.max_cost_per_day_usd)


def was_cut_short(side: Side, state: State) -> bool:
    """By what was left of the comparison's budget."""
    has_own_limit = state.spec.stop.max_cost_usd in (None, own_limit_usd(side.loaded.spec))
    return bool(state.ending and state.ending.budget == "max_cost" and not has_own_limit)


def lacked_a_price(side: Side, state: State) -> bool:
    """Whether that blocked it, under a limit that its own spec does not set."""
    is_imposed = has_cost_limit(state.spec) and not has_cost_limit(side.loaded.spec)
    is_blocked = bool(state.ending and state.ending.state == "blocked")
    return is_imposed and is_blocked and (state.spend.unpriced_since_resume > 0 or not state.spend.calls)


def past_of(repository: Repository, folder: RunDir) -> past.Past:
    return past.past_in(work_dir_for(repository, f"past {folder.id}"), repository)


def remove_past(repository: Repository, folder: RunDir) -> None:
    remove_work_dir(repository, past_of(repository, folder).common_dir.parent)


def begin(repository: Repository, side: Side, task: PastTask | None, folder: RunDir, max_cost: float | None) -> State:
    """`max_cost` takes the place of the spec's."""
    document = _document(side, max_cost)
    if not task:
        stored = structs.replace(side.started.spec, document=document)
        inputs = RunInputs(replace(side.loaded, document=document), structs.replace(side.started, spec=stored))
        return start(repository, inputs, _ports(side), folder=folder)
    then = past_of(repository, folder)
    claim_work_dir(repository, then.common_dir.parent)
    past.create(then, task.parent)
    # The parent's own tests pass, so only the agent can say when the work is done. Today's hooks are not its own.
    document = with_overrides(document, until="done")
    document["workspace"] = {**(document.get("workspace") or {}), "base": "HEAD", "hooks": False}
    inputs = inputs_for(then, replace(side.loaded, document=document))
    started = structs.replace(inputs.started, work_item=task.message, lessons=list(side.lessons), notices=[])
    return start(then, replace(inputs, started=started), _ports(side), folder=folder)


def take_up(repository: Repository, side: Side, folder: RunDir, max_cost: float | None) -> State:
    """Go on with a run that was killed or interrupted."""
    with stored_session(repository, folder, _ports(side)) as run:
        if not run.state.ending or run.state.ending.state == "interrupted":
            go_on(run, _limits(side.loaded.spec, max_cost), (), Ledger(repository, run.state.spec), None)
        return run.state


def _ports(side: Side) -> Ports:
    return Ports(withheld=withheld_from(side.loaded.spec))


def _document(side: Side, max_cost: float | None) -> dict[str, Any]:
    """Without what would reach a remote or the memory, even if the run is resumed by hand."""
    document = {key: value for key, value in side.loaded.document.items() if key != "deliver"}
    for section, key in (("stop", "max_cost_per_day"), ("memory", "remote")):
        document[section] = {name: value for name, value in (document.get(section) or {}).items() if name != key}
    return with_overrides(document, **_limits(side.loaded.spec, max_cost))


def _limits(spec: Spec, max_cost: float | None) -> dict[str, Any]:
    """A limit on cost would lift the default one on iterations, which is for each task."""
    if not max_cost:
        return {}
    if spec.tasks or not spec.stop.max_iterations:
        return {"max_cost": max_cost}
    return {"max_cost": max_cost, "max_iterations": spec.stop.max_iterations}


def drop_branch(repository: Repository, state: State, folder: RunDir) -> None:
    """The work stays within reach, without a branch for each run."""
    if state.commits:
        repository.set_refs({folder.ref("head"): state.head.commit})
        if not is_checked_out(repository, state.branch, besides=state.work_dir):
            repository.move_branch(state.branch, None, expected=state.head.commit)


class Score(NamedTuple):
    solved: bool | None  # as in a Trial
    failing: Sequence[str] = ()


def score(then: past.Past, sealed: Spec, task: PastTask, state: State, folder: RunDir) -> Score:
    """What the run kept is scored, however it ended. Its report and patch outlast the repository that it was in."""
    write_report(report_of(then, folder), folder.path / "report.html")
    if not state.spend.calls:
        return Score(None)
    if not state.commits:
        return Score(False)
    patch = then.git.raw("diff-tree", "-p", "--binary", task.parent, state.head.commit)
    (folder.path / "change.patch").write_bytes(patch)
    try:
        failing = failing_tests(then, sealed, task, state.head.commit)
    except CannotMeasure:
        return Score(None)
    return Score(not failing, failing)
