"""The unit of work: an agent turns a parent commit into a tree, and the checks turn the tree into a verdict.

An attempt moves no branch.
"""

from dataclasses import asdict, replace
from typing import Any

from loopctl.checks.services import ServiceFailed
from loopctl.engine import plan
from loopctl.engine.calls import call_agent
from loopctl.engine.examiner import Examiner
from loopctl.engine.gates import broken_rules, pass_hook
from loopctl.engine.prompt import maker_prompt
from loopctl.engine.records import Attempt
from loopctl.engine.run import Run
from loopctl.engine.trial import Trial
from loopctl.engine.verdict import Finding, Verdict
from loopctl.text import clip, listed, one_line
from loopctl.workspace.change import Change
from loopctl.workspace.provision import SetupFailed

_MOST_LISTED = 20
_MOST_LESSONS = 5


def propose(run: Run, slot: int) -> dict[str, Any]:
    """The fields of a `proposed` event. A repair goes on from the tree that was not kept."""
    state, agent = run.state, plan.maker(run.state, slot)
    with run.lock:
        failed = next((attempt for attempt in state.latest_in_slots() if attempt.slot == slot), None)
        prompt = maker_prompt(state, slot, failed)
    try:
        station = run.bench.slot(slot, failed.tree if failed else state.head.tree, run.deadline)
    except SetupFailed:
        if not failed:
            raise
        station = run.bench.lasting[str(slot)]  # mending the setup is what the repair is for
    station.hand_over()
    call, reply = call_agent(run, station, agent, "maker", prompt, slot)
    snapshot = station.take_back(run.folder.attic)
    run.tell_of_put_back(snapshot.put_back)
    if reply.denied_tools:
        run.notice(f"The agent {agent.label} was denied {listed(reply.denied_tools)}.")
    return {
        "slot": slot,
        "repair": failed.repair + 1 if failed else 0,
        "agent": agent.label,
        "call": call,
        "tree": snapshot.tree,
        "status": reply.status,
        "summary": one_line(reply.summary, 300),
        "detail": clip(reply.detail, 2000),
        "lessons": [one_line(lesson, 300) for lesson in reply.lessons[:_MOST_LESSONS] if lesson.strip()],
        "denied_tools": reply.denied_tools,
        "left_out": (*snapshot.left_out, *snapshot.put_back)[:_MOST_LISTED],
        "cost_usd": reply.cost_usd,
    }


def verify(run: Run, attempt: Attempt) -> dict[str, Any]:
    """The fields of a `judged` event."""
    trial, change = Trial(run), Change(run.repository, run.state.head.tree, attempt.tree)
    try:
        verdict, change = _verdict(run, attempt, trial, change)
    except (SetupFailed, ServiceFailed) as failure:
        verdict = trial.verdict(Finding("unmeasured", failure.cause))
    return {
        "attempt": attempt.name,
        "keep": verdict.keep,
        "progress": [_stored(finding) for finding in verdict.progress],
        "regressions": [_stored(finding) for finding in verdict.regressions],
        "evidence": run.evidence(change.new, trial.readings),
        "files": change.paths[:_MOST_LISTED],
        "changed_lines": change.changed_line_count,
        "flaky": trial.flaky,
        "unstable": trial.unstable,
    }


def _verdict(run: Run, attempt: Attempt, trial: Trial, change: Change) -> tuple[Verdict, Change]:
    if broken := _seen_before(run, change.new) or broken_rules(run, change):
        return trial.verdict(*broken), change
    station = run.bench.slot(attempt.slot, attempt.tree, run.deadline)
    broken = pass_hook(run, station)
    if station.checkout.tree != change.new:
        change = replace(change, new=station.checkout.tree)
        broken = broken or _seen_before(run, change.new) or broken_rules(run, change)
    if broken:
        return trial.verdict(*broken), change
    with Examiner(run, station, attempt.name, run.deadline) as examiner:
        return trial.hold(examiner, change, claims_done=attempt.status == "done"), change


def _seen_before(run: Run, tree: str) -> list[Finding]:
    """Measuring a tree twice would give it two chances at a lucky reading."""
    state = run.state
    earlier = state.measured_trees.get(tree)
    if tree in (state.started["base_tree"], state.head.tree) or (earlier and earlier.outcome == "kept"):
        return [Finding("repeat", "already measured: it goes back to an earlier commit")]
    if not earlier or not earlier.verdict:
        return []
    same = Finding("repeat", f"already measured, as attempt {earlier.name}")
    return [same, *(finding for finding in earlier.verdict.regressions if finding.kind != "repeat")]


def _stored(finding: Finding) -> dict[str, Any]:
    return asdict(replace(finding, cases=finding.cases[:_MOST_LISTED]))
