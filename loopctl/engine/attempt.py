"""The unit of work: an agent turns a parent commit into a tree, and the checks turn the tree into a verdict.

An attempt moves no branch.
"""

import os
from dataclasses import replace
from pathlib import Path

from loopctl.checks.services import ServiceFailed
from loopctl.engine.calls import call_agent
from loopctl.engine.check_runner import CheckRunner
from loopctl.engine.evaluation import Evaluation
from loopctl.engine.gates import broken_rules, pass_hook
from loopctl.engine.run import Run
from loopctl.policy import current
from loopctl.policy.prompt import maker_prompt
from loopctl.state.events import Judged, Proposed
from loopctl.state.fold import State
from loopctl.state.merges import Merge
from loopctl.state.records import Attempt
from loopctl.state.standing import Declaration
from loopctl.state.verdict import Finding, Verdict
from loopctl.text import clip, listed, one_line
from loopctl.workspace.change import Change
from loopctl.workspace.merging import holds_work_of, merged_by_agent, with_conflict_markers
from loopctl.workspace.provision import SetupFailed

_MOST_LISTED = 20
_MOST_LESSONS = 5


def propose(run: Run, slot: int) -> Proposed:
    """A repair goes on from the tree that was not kept."""
    state, agent = run.state, current.maker(run.state, slot)
    if state.merge and not (state.merge.is_tried or state.merge.conflicts):
        return _made_by_git(state, state.merge)
    with run.lock:
        failed = next((attempt for attempt in state.latest_in_slots() if attempt.slot == slot), None)
        prompt = maker_prompt(state, slot, failed)
    try:
        prepared = run.checkouts.slot(slot, failed.tree if failed else state.head.work_tree, run.deadline)
    except SetupFailed:
        if not failed:
            raise
        prepared = run.checkouts.lasting[str(slot)]  # mending the setup is what the repair is for
    prepared.hand_over()
    call, label, reply = call_agent(run, prepared, agent, "maker", prompt, slot)
    merged = merged_by_agent(prepared.checkout, state.head.commit, run.shared_git_state.tips)
    snapshot = prepared.take_back(run.folder.left_out_dir)
    run.tell_of_put_back(snapshot.put_back)
    if reply.denied_tools:
        run.notice(f"The agent {label} was denied {listed(reply.denied_tools)}.")
    return Proposed(
        slot=slot,
        repair=failed.repair + 1 if failed else 0,
        agent=label,
        call=call,
        parent=state.head.commit,
        tree=snapshot.tree,
        status=reply.status,
        summary=one_line(reply.summary, 300),
        detail=clip(reply.detail, 2000),
        lessons=[one_line(lesson, 300) for lesson in reply.lessons[:_MOST_LESSONS] if lesson.strip()],
        denied_tools=reply.denied_tools,
        left_out=(*snapshot.left_out, *snapshot.put_back)[:_MOST_LISTED],
        cost_usd=reply.cost_usd,
        amends=_declarations([*(failed.amends if failed else ()), *reply.amends], prepared.checkout.root),
        notes=clip(reply.notes or (failed.notes if failed else ""), 2000),
        merges=_further_parents(run, [*(failed.merges if failed else ()), *merged], snapshot.tree),
        conflicts=state.merge.conflicts if state.merge else (),
    )


def _made_by_git(state: State, merge: Merge) -> Proposed:
    """A merge without conflicts needs no agent, unless the checks find fault with it."""
    summary = state.task.name if state.task else ""
    tree, parents = state.head.work_tree, (merge.commit,)
    return Proposed(1, 0, "git", 0, state.head.commit, tree, "done", summary, "", [], (), (), 0.0, merges=parents)


def _further_parents(run: Run, merged: list[str], tree: str) -> tuple[str, ...]:
    state, parents = run.state, [run.state.merge.commit] if run.state.merge else []
    for commit in (commit for commit in dict.fromkeys(merged) if commit not in parents):
        if holds_work_of(run.repository, commit, state.head.commit, tree):
            parents.append(commit)
        else:
            run.notice(
                f"The agent's merge of {commit[:12]} took none of its changes, so it is not recorded as a merge."
            )
    return tuple(parents)


def _declarations(given: list[Declaration], root: Path) -> tuple[Declaration, ...]:
    """Those of a repair add to those of the attempt that it repairs."""
    reasons = {os.path.relpath(root / it.path.replace("\0", ""), root): clip(it.reason, 1000) for it in given}
    return tuple(Declaration(path, reason) for path, reason in reasons.items())


def verify(run: Run, attempt: Attempt) -> Judged:
    evaluation = Evaluation(run, Change(run.repository, run.state.head.work_tree, attempt.tree, run.deadline), attempt)
    verdict = verdict_on(run, attempt, evaluation)
    change = evaluation.change
    return Judged(
        attempt=attempt.name,
        keep=verdict.keep,
        progress=_shortened(verdict.progress),
        regressions=_shortened(verdict.regressions),
        evidence=run.evidence(change.new, evaluation.readings),
        files=tuple(change.paths[:_MOST_LISTED]),
        changed_lines=change.changed_line_count,
        flaky=evaluation.flaky,
        unstable=evaluation.unstable,
        test_changes=evaluation.test_changes,
        adopted=evaluation.adopted,
        undone=evaluation.undone,
        flagged=evaluation.flagged,
        misses=verdict.misses,
        reached=evaluation.reached if verdict.keep else {},
    )


def verdict_on(run: Run, attempt: Attempt, evaluation: Evaluation) -> Verdict:
    try:
        return _verdict(run, attempt, evaluation)
    except (SetupFailed, ServiceFailed) as failure:
        return evaluation.verdict(Finding("unmeasured", failure.cause))


def _verdict(run: Run, attempt: Attempt, evaluation: Evaluation) -> Verdict:
    change = evaluation.change
    if broken := _unresolved(run, attempt) or _seen_before(run, attempt, change.new) or broken_rules(run, change):
        return evaluation.verdict(*broken)
    prepared = run.checkouts.slot(attempt.slot, attempt.tree, run.deadline)
    broken = pass_hook(run, prepared)
    if prepared.checkout.tree != change.new:
        change = evaluation.change = replace(change, new=prepared.checkout.tree)
        broken = broken or _seen_before(run, attempt, change.new) or broken_rules(run, change)
    if broken:
        return evaluation.verdict(*broken)
    with CheckRunner(run, prepared, attempt.name, run.deadline) as runner:
        return evaluation.measure(runner)


def _unresolved(run: Run, attempt: Attempt) -> list[Finding]:
    paths = with_conflict_markers(run.repository, attempt.tree, attempt.conflicts, run.state.head.commit)
    return [Finding("conflict", f"a merge left conflict markers in {listed(paths, 20)}")] if paths else []


def _seen_before(run: Run, attempt: Attempt, tree: str) -> list[Finding]:
    """Measuring a tree twice would give it two chances at a lucky reading."""
    state, head = run.state, run.state.head
    earlier = state.measured_trees.get(tree)
    undoes_rejected_work = head.is_refused and head.work_tree != head.tree
    is_old = tree == head.tree or (tree == state.base_tree and not undoes_rejected_work)
    if (is_old and not state.merge) or (earlier and earlier.outcome == "kept"):
        return [Finding("repeat", "already measured: it goes back to an earlier commit")]
    if earlier and earlier.is_answered_by(attempt.amends):
        return []
    if not earlier or not earlier.verdict:
        return []
    same = Finding("repeat", f"already measured, as attempt {earlier.name}")
    return [same, *(finding for finding in earlier.verdict.regressions if finding.kind != "repeat")]


def _shortened(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(replace(finding, cases=finding.cases[:_MOST_LISTED]) for finding in findings)
