"""A run's headline figures, and what stands behind its result besides the agent's word."""

from typing import Literal

from loopctl.checks.reading import red_cases
from loopctl.loop.policy import current
from loopctl.loop.state.records import Ending, Proof, Totals
from loopctl.loop.state.state import State, TaskRun
from loopctl.spec.model import Check


def proof_of(state: State) -> list[Proof]:
    head, tester = state.head, state.tester
    if not (state.commits and head.confirmed) or head.is_refused:
        return []
    goals = [check for check in current.all_checks(state) if check.is_goal]
    amended = {path for path, change in state.test_history.changes.items() if change.kind == "amendment"}
    found: dict[Proof, bool] = {
        "checks": any(_went_green(state, check) for check in goals)
        or any(check.level < 4 for check in current.gaining_metrics(state)),
        "own_tests": head.has_own_tests,
        "acceptance": bool((tester.acceptance_files & tester.red_files) - amended),
        "audit": bool(tester.audit_cases) and not tester.discarded,
        "judge": any(check.level == 4 for check in goals),
        "person": any(check.kind == "human" and check.name in head.answered for check in goals)
        or any(it.kind == "amendment" and it.status == "approved" and it.cases for it in state.questions.by_id.values())
        or bool(state.questions.disputes("approved")),
        "field": any(check.kind == "field" and check.name in head.answered for check in goals),
    }
    return [proof for proof, holds in found.items() if holds]


def task_proof(state: State, task_run: TaskRun) -> list[Proof] | None:
    """None unless this run has finished the task."""
    task = task_run.task
    if task_run.status != "done" or task.ticked:
        return None
    goals = [check for check in task.checks if check.is_goal]
    amended = {path for path, change in state.test_history.changes.items() if change.kind == "amendment"}
    answered = {check.kind for check in goals if check.name in state.head.answered}
    found: dict[Proof, bool] = {
        "checks": any(_went_green(state, check) for check in goals),
        "acceptance": bool((task_run.acceptance_files & state.tester.red_files) - amended),
        "judge": any(check.level == 4 for check in goals),
        "person": "human" in answered or any(it.task == task.name for _, it in state.questions.disputes("approved")),
        "field": "field" in answered,
    }
    return [proof for proof, holds in found.items() if holds]


def _went_green(state: State, check: Check) -> bool:
    """By the work, and not by an amendment, nor because the project had no tests."""
    first = state.baseline.get(check.name)
    if check.level > 2 or not first or first.passed or check.name in state.test_history.empty_checks:
        return False
    amendments = (change for change in state.test_history.changes.values() if change.kind == "amendment")
    not_mended = {case for change in amendments for case in change.cases}
    if excuse := current.excuses(state).get(check.name):
        not_mended |= {case or check.name for case in excuse.cases}
    return not not_mended.issuperset(red_cases(first) or [check.name])


def totals(state: State, ending: Ending) -> Totals:
    cost = state.spend.usd
    return Totals(
        name=state.spec.name,
        level=state.level,
        completion=_completion(state, ending),
        iterations=state.iteration - (1 if state.work.slots and not state.work.in_hand else 0),
        kept=state.kept,
        reverted=state.reverted,
        agent_calls=state.spend.calls,
        cost_usd=cost,
        known_cost_usd=round(state.spend.known_usd, 6),
        cost_per_accepted_change=round(cost / state.kept, 6) if cost is not None and state.kept else None,
        tokens=state.spend.tokens,
        started_at=state.started.at,
        proof=proof_of(state),
    )


def _completion(state: State, ending: Ending) -> Literal["measured", "claimed"] | None:
    was_already_met = ending.state == "no_op" and state.has_baseline and current.is_green(state)
    if ending.state not in ("success", "improved") and not was_already_met:
        return None
    return (
        "claimed" if state.rests_on_claim or (state.work.is_claimed and current.waits_for_claim(state)) else "measured"
    )
