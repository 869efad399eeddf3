"""Take a stored run up again."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from loopctl.errors import UsageError
from loopctl.lifecycle.answers import Answer, Reply, answers_to, require_attempts, require_still_open
from loopctl.lifecycle.finish import finish_run
from loopctl.lifecycle.inputs import obstacle, require_workspace, settle_agent
from loopctl.lifecycle.locate_run import locate_run, run_to_answer
from loopctl.lifecycle.ports import open_ports
from loopctl.lifecycle.session import stored_session
from loopctl.loop import closing
from loopctl.loop.branch import save_attempts
from loopctl.loop.driver import drive
from loopctl.loop.journal.log import read_state
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.policy.stopping import charged_in_full
from loopctl.loop.run import Decision, Ports, Run
from loopctl.loop.state import events
from loopctl.loop.state.state import State
from loopctl.spec.build import with_overrides
from loopctl.unattended.memory.ledger import Ledger, is_undelivered
from loopctl.unattended.memory.parked_runs import SharedRun
from loopctl.unattended.route import Route
from loopctl.views.progress import Progress
from loopctl.views.safety import warn
from loopctl.workspace.in_place import require_clean_branch
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import work_dir_for

_CLAIM_MARGIN_SECONDS = 1200


def resume_loop(
    repository: Repository,
    folder: RunDir,
    overrides: dict[str, Any],
    progress: Progress,
    answers: Sequence[Answer] = (),
    *,
    only_if_due: bool = False,
) -> State:
    """A run that has nothing left to do is returned as it is. So is one that is `only_if_due` and is not."""
    state = read_state(folder.journal)
    if _is_over(state) and not folder.is_active:
        return state
    ledger = Ledger(repository, state.spec)
    route = Route(repository, state.spec)
    if only_if_due:
        ledger.fetch()
        if not _is_due(state, ledger):
            return state
    else:
        ledger.fetch_or_warn()
    shared = SharedRun.known_as(repository, folder.id)
    with open_ports(route, progress) as ports, stored_session(repository, folder, _answering(ports, answers)) as run:
        require_still_open(run.state, answers)
        require_attempts(repository, run.state, answers)
        if _is_over(run.state):
            return run.state
        go_on(run, overrides, answers, ledger, shared)
    finish_run(ledger, route, run.state)
    return run.state


def go_on(
    run: Run,
    overrides: dict[str, Any],
    answers: Sequence[Answer],
    ledger: Ledger,
    shared: SharedRun | None,
    change: events.Reopened | events.Respecified | None = None,
) -> None:
    repository = run.repository
    state = run.state
    was_killed = not run.state.ending
    is_closing = not change and _needs_no_agent(state, overrides, answers)
    takes_commits_in = isinstance(change, events.Reopened) or bool(state.commits_to_merge)
    _require_resumable(repository, state, may_commit=not is_closing, takes_commits_in=takes_commits_in)
    overrides = settle_agent({"agent": state.spec.agent}, overrides)
    with_overrides({"agent": "builtin"}, **overrides)  # a bad value must not reach the journal
    if not is_closing and (route := Route(repository, state.spec)).pushes:
        route.require_open(_to_be_pushed(route, state, takes_commits_in), route.target_of(state))
    work_dir = work_dir_for(repository, state.run)
    if shared:
        shared.claim(state.head.commit, state.spec.stop.max_seconds + _CLAIM_MARGIN_SECONDS)
        if state.ending:  # the journal names a folder of another machine, which is not ours to clear
            run.work_in(work_dir)
        _give_up_work_left_elsewhere(run)
    if isinstance(change, events.Reopened):  # first, so that a person's commits on the branch are expected
        run.record(change)
    closing.recover(run)
    if isinstance(change, events.Respecified):
        if state.work.in_hand:  # they were made for the old spec
            run.record(events.Settled(state.work.iteration, None, save_attempts(run, state.work.in_hand)))
        run.record(change)
    if state.started.in_place:
        require_clean_branch(repository)
    spent_by_others = ledger.reserve(state.run, state.spend.known_usd - state.round.usd, was_killed_here=was_killed)
    for answer in (answer for answer in answers if not answer.question.traits.is_check):
        run.record(events.QuestionAnswered(answer.question.id, answer.approved, answer.note))
    spent_today = spent_by_others - state.spend.before_today_usd(time.time())
    run.record(events.Resumed(overrides, spent_today, str(work_dir), is_answer=bool(answers)))
    if not is_closing and spent_by_others and (unpriced := ledger.unpriced_today(state.run)):
        run.notice(f"For max_cost_per_day, {charged_in_full(unpriced)}.")
    if not is_closing and (ending := obstacle(repository, state.spec, state.base)):
        closing.end(run, ending)
    else:
        drive(run)


def _give_up_work_left_elsewhere(run: Run) -> None:
    """Only kept work leaves its machine."""
    state = run.state
    waiting = [attempt.tree for work in state.all_work if work is not state.work for attempt in work.in_hand]
    waiting += [work.draft.made.tree for work in state.all_work if work.draft and work.draft.made]
    trees = [*(attempt.tree for attempt in state.work.in_hand), *waiting]
    missing = {tree for tree in trees if not run.repository.has_object(tree)}
    if missing and state.work.in_hand:
        run.record(events.Settled(state.work.iteration, None, {}))
    if state.work.origin and not run.repository.has_object(state.work.origin.tree):
        run.record(events.IterationStarted(state.work.iteration, state.work.slots))  # again, from the head
    if missing.intersection(waiting):
        run.record(events.TasksPutBack())


def _to_be_pushed(route: Route, state: State, takes_commits_in: bool) -> str:
    """A commit with which to try the push. A person's commits are no obstacle if they are to be merged."""
    theirs = route.remote_branches.get(state.spec.deliver.branch or "") if takes_commits_in else None
    return theirs if theirs and route.repository.commit_of(theirs) else state.head.commit


def _is_over(state: State) -> bool:
    return state.ending is not None and state.ending.state in ("success", "no_op")


def _is_due(state: State, ledger: Ledger) -> bool:
    if not state.ending:
        raise UsageError(f"The run {state.run} is not parked.", "Resume it without --if-due.")
    if reason := ledger.why_paused():
        warn(reason)
        return False
    return state.ending.due is not None and state.ending.due <= time.time()


def _needs_no_agent(state: State, overrides: dict[str, Any], answers: Sequence[Answer]) -> bool:
    """A parked run may well end without another call, as on a machine that only approves."""
    if overrides or not all(answer.approved and not answer.question.traits.stops_work for answer in answers):
        return False
    if answers and state.ending and state.ending.state in ("stalled", "exhausted"):
        return state.ending.budget != "max_cost_per_day"
    if state.head.is_refused and not state.conclusion:  # the runner was killed right after a rejection
        return False
    return (state.head.confirmed and bool(answers or state.conclusion)) or is_undelivered(state)


def _answering(ports: Ports, answers: Sequence[Answer]) -> Ports:
    """The engine records the answer to a `human` check itself, when it comes to that check."""
    decisions = {
        it.question.subject: Decision(it.tree, it.approved, it.note) for it in answers if it.question.traits.is_check
    }
    return replace(ports, ask_human=lambda check, state: decisions.pop(check.name, None)) if decisions else ports


def _require_resumable(repository: Repository, state: State, *, may_commit: bool, takes_commits_in: bool) -> None:
    if state.started.trigger_failed:
        raise UsageError("This run never began: `trigger.when` gave no answer.", "Start a new one with `loopctl run`.")
    if not repository.commit_of(state.head.commit):
        raise UsageError(f"The run's last commit, {state.head.commit[:12]}, is gone.", "Fetch it, or start a new run.")
    require_workspace(repository, state.spec, state.base)
    branch = state.branch
    in_place = state.started.in_place
    tip = repository.commit_of(f"refs/heads/{branch}")
    # A kill can leave the branch one commit behind the journal.
    expected = {None, state.head.commit, *([] if state.ending else [state.base, *state.commits])}
    if tip not in expected and (in_place or (state.ending and not takes_commits_in)):
        raise UsageError(
            f"The branch {branch} has changed since the run left it at {state.head.commit[:12]}, "
            "so the run's evidence and approvals no longer hold for it.",
            ("" if in_place else f"`loopctl sync {state.run}` takes your commits in. Or: ")
            + "Start a new run from it, or save your commits on another branch and put this one back.",
        )
    is_checked_out = repository.current_branch() == branch
    if in_place and not is_checked_out:
        raise UsageError(f"This run works in place, on {branch}.", f"Switch to it: git switch {branch}")
    if may_commit and is_checked_out and not in_place:
        raise UsageError(f"You have {branch} checked out, and the run would move it.", "Switch to another branch.")


def answer_run(repository: Repository, name: str | None, remote: str | None, reply: Reply, progress: Progress) -> State:
    """Answer the run that is named, or else the one that waits, and go on with it."""
    if name:
        folder = locate_run(repository, name, remote)
    else:
        folder = run_to_answer(repository, remote, is_for_a_check=reply.is_for_a_check)
    return resume_loop(repository, folder, {}, progress, answers_to(folder, reply))
