"""`loopctl resume`, `approve` and `reject`: take a stored run up again."""

import os
import time
from dataclasses import replace
from typing import Any

from loopctl.delivery.route import Route
from loopctl.engine import closing
from loopctl.engine.driver import drive
from loopctl.engine.run import Decision, Ports, Run
from loopctl.errors import UsageError
from loopctl.journal.log import read_state
from loopctl.journal.runs import RunDir
from loopctl.lifecycle.finish import finish_run
from loopctl.lifecycle.inputs import settle_agent
from loopctl.lifecycle.locate_run import waits_for_a_person
from loopctl.lifecycle.ports import open_ports
from loopctl.lifecycle.preflight import obstacle, require_workspace
from loopctl.lifecycle.session import stored_session
from loopctl.memory.ledger import Ledger, warn
from loopctl.memory.lessons import is_undelivered
from loopctl.memory.parked_runs import SharedRun
from loopctl.policy.stopping import charged_in_full
from loopctl.spec.overrides import with_overrides
from loopctl.state import events
from loopctl.state.fold import State
from loopctl.views.progress import Progress
from loopctl.workspace.in_place import require_clean_branch
from loopctl.workspace.remote import RemoteError
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import work_dir_for

_CLAIM_MARGIN_SECONDS = 1200


def resume_loop(
    repository: Repository,
    folder: RunDir,
    overrides: dict[str, Any],
    progress: Progress,
    decision: Decision | None = None,
    *,
    only_if_due: bool = False,
) -> State:
    """A run that has nothing left to do is returned as it is. So is one that is `only_if_due` and is not."""
    state = read_state(folder.journal)
    if _is_over(state) and not folder.is_active:
        return state
    ledger, route = Ledger(repository, state.spec), Route(repository, state.spec)
    try:
        ledger.fetch()
    except RemoteError as error:
        if only_if_due:
            raise
        warn(f"Going by what this clone remembers. {error.cause}")
    if only_if_due and not _is_due(state, ledger):
        return state
    shared = SharedRun.known_as(repository, folder.id)
    with open_ports(route, progress) as ports, stored_session(repository, folder, _answering(ports, decision)) as run:
        if _is_over(run.state):
            return run.state
        _go_on(run, overrides, decision, ledger, shared)
    finish_run(ledger, route, run.state)
    return run.state


def _go_on(
    run: Run, overrides: dict[str, Any], decision: Decision | None, ledger: Ledger, shared: SharedRun | None
) -> None:
    repository, state = run.repository, run.state
    # A parked run may well end without another call, as on a machine that only approves.
    is_closing = decision.approved if decision else bool(state.conclusion and state.head.confirmed and not overrides)
    is_closing |= is_undelivered(state) and not (decision or overrides)
    _require_resumable(repository, state, may_commit=not is_closing)
    overrides = settle_agent({"agent": state.spec.agent}, overrides)
    with_overrides({"agent": "builtin"}, **overrides)  # a bad value must not reach the journal
    if not is_closing and (route := Route(repository, state.spec)).pushes:
        route.require_open(state.head.commit, route.target_of(state))
    work_dir = work_dir_for(repository, state.run)
    if shared:
        shared.claim(state.head.commit, state.spec.stop.max_seconds + _CLAIM_MARGIN_SECONDS)
        if state.ending:  # the journal names a folder of another machine, which is not ours to clear
            state.work_dir = work_dir
    closing.recover(run)
    if state.started.in_place:
        require_clean_branch(repository)
    spent_by_others = ledger.reserve(state.run, state.spend.known_usd)
    run.record(events.Resumed(overrides=overrides, spent_today_usd=spent_by_others, work_dir=str(work_dir)))
    if not is_closing and spent_by_others and (unpriced := ledger.unpriced_today(state.run)):
        run.notice(f"For max_cost_per_day, {charged_in_full(unpriced)}.")
    if not is_closing and (ending := obstacle(repository, state.spec, state.base)):
        closing.end(run, ending)
    else:
        drive(run)


def _is_over(state: State) -> bool:
    return state.ending is not None and state.ending.state in ("success", "no_op")


def _is_due(state: State, ledger: Ledger) -> bool:
    if not state.ending:
        raise UsageError(f"The run {state.run} is not parked.", "Resume it without --if-due.")
    if reason := ledger.why_paused():
        warn(reason)
        return False
    return state.ending.due is not None and state.ending.due <= time.time()


def _answering(ports: Ports, decision: Decision | None) -> Ports:
    answers = iter([decision])
    return replace(ports, ask_human=lambda check, state: next(answers, None)) if decision else ports


def decision_on(folder: RunDir, *, approved: bool, reason: str = "", tree: str | None = None) -> Decision:
    if os.environ.get("LOOP_RUN") and (folder.path.parent / os.environ["LOOP_RUN"]).is_dir():
        raise UsageError("An agent or a check inside a run cannot answer for a person.", "Use your own terminal.")
    if not approved and not reason.strip():
        raise UsageError("A rejection needs a reason.", 'Add --reason "what is wrong"; the agent will read it.')
    state = read_state(folder.journal)
    head = state.head
    if not waits_for_a_person(state):
        how = f": it has ended in {state.ending.state}" if state.ending and state.ending.state != "waiting" else ""
        raise UsageError(f"The run {state.run} is not waiting for an approval{how}.", "`loopctl runs` shows which are.")
    if folder.is_active:
        cause = f"The run {state.run} is still going, and its question is open at its own terminal."
        raise UsageError(cause, "Answer there, or press Enter there to park it and then answer here.")
    if tree and (len(tree) < 7 or not (head.tree.startswith(tree) or head.commit.startswith(tree))):
        cause = f"The run waits on the tree {head.tree[:12]}, not on {tree}."
        raise UsageError(cause, f"See what it holds now with `loopctl diff {state.run}`.")
    return Decision(head.tree, approved, reason.strip())


def _require_resumable(repository: Repository, state: State, *, may_commit: bool) -> None:
    if state.started.trigger_failed:
        raise UsageError("This run never began: `trigger.when` gave no answer.", "Start a new one with `loopctl run`.")
    if not repository.commit_of(state.head.commit):
        raise UsageError(f"The run's last commit, {state.head.commit[:12]}, is gone.", "Fetch it, or start a new run.")
    require_workspace(repository, state.spec, state.base)
    branch, in_place = state.branch, state.started.in_place
    tip = repository.commit_of(f"refs/heads/{branch}")
    # A kill can leave the branch one commit behind the journal.
    expected = {None, state.head.commit, *([] if state.ending else [state.base, *state.commits])}
    if tip not in expected and (in_place or state.ending):
        raise UsageError(
            f"The branch {branch} has changed since the run left it at {state.head.commit[:12]}, "
            "so the run's evidence and approvals no longer hold for it.",
            "Start a new run from it, or save your commits on another branch and put this one back.",
        )
    is_checked_out = repository.current_branch() == branch
    if in_place and not is_checked_out:
        raise UsageError(f"This run works in place, on {branch}.", f"Switch to it: git switch {branch}")
    if may_commit and is_checked_out and not in_place:
        raise UsageError(f"You have {branch} checked out, and the run would move it.", "Switch to another branch.")
