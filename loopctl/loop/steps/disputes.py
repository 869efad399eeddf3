"""A verdict that the agent disputes: what is put to a person, and what their approval commits."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from loopctl.checks.reading import WHOLE_CHECK, Reading, red_cases, stored_samples
from loopctl.loop.policy import current, steps
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import Attempt, Dispute
from loopctl.loop.state.state import State
from loopctl.verify.findings import Excuse, Finding, Verdict, is_met
from loopctl.workspace.merging import merge_trees
from loopctl.workspace.repository import Repository


def following_on(repository: Repository, new: events.Proposed, last: Attempt, start: str) -> events.Proposed:
    """An agent may dispute a revert after the fact, with no edit. It then means its last change."""
    if last.outcome == "open" and last.conflicts:  # resolving them is all that was asked, so the dispute stands
        return structs.replace(new, disputes=new.disputes or last.disputes, approved_by=last.approved_by)
    if not new.disputes:
        return new
    if last.outcome == "open" and new.tree == last.tree:
        return structs.replace(new, summary=last.summary)
    if last.outcome != "reverted" or new.tree != start or not _has_files_of(repository, last):
        return new
    merged = merge_trees(repository, base=last.start, ours=start, theirs=last.tree)
    if merged.conflicts:
        return new
    return structs.replace(new, tree=merged.tree, summary=last.summary, amends=(*last.amends, *new.amends))


def _has_files_of(repository: Repository, attempt: Attempt) -> bool:
    return repository.has_object(attempt.start) and repository.has_object(attempt.tree)


def weigh_dispute(state: State, attempt: Attempt, verdict: Verdict) -> tuple[Verdict, dict[str, Excuse] | None]:
    """The verdict on a lost attempt, and what it leaves red. That is None if no person may overrule it."""
    if not all(it.can_be_overruled for it in verdict.regressions) or state.questions.is_upheld(verdict.tree):
        return verdict, None
    findings = tuple(it for it in verdict.regressions if it.kind != "repeat")
    if findings or not verdict.progress:  # else all that speaks against it is an earlier reading
        verdict = replace(verdict, regressions=findings)
    left_red = dict(_left_red(state, attempt, verdict))
    approved = state.questions.by_id[attempt.approved_by].dispute if attempt.approved_by else None
    if approved and _is_covered(state, approved, verdict, left_red):
        verdict = replace(verdict, keep=True)
    return verdict, left_red


def _left_red(state: State, attempt: Attempt, verdict: Verdict) -> Iterator[tuple[str, Excuse]]:
    """What it made worse. A goal that it has yet to meet stays a goal, unless it says that the work is done."""
    given_up = {check.name for check in current.goals(state)} if attempt.status == "done" else set()
    excused = current.excuses(state)
    for name, reading in verdict.readings.items():
        findings = [it for it in verdict.regressions if it.check == name]
        cases = {case for finding in findings for case in _cases_of(finding)}
        before = state.head.readings.get(name)
        was_met = before is not None and is_met(name, before, excused)
        if reading.outcome == "fail" and (name in given_up or (findings and was_met)):
            cases |= _red_but_for_goal_files(state, name, reading)
            cases -= excused.get(name, Excuse()).cases
        if cases or findings:
            yield name, Excuse(frozenset(cases), reading.count, stored_samples(reading.samples))


def _red_but_for_goal_files(state: State, check: str, reading: Reading) -> set[str]:
    """A tester's test, or one that a person brought back, is amended instead."""
    demanded = {case for file in state.test_history.goal_files.values() for case in file.cases.get(check, ())}
    return set(red_cases(reading) or [WHOLE_CHECK]) - demanded


def _is_covered(state: State, approved: Dispute, verdict: Verdict, left_red: dict[str, Excuse]) -> bool:
    """On a head that has moved, it may break more than the person saw."""
    assert approved.attempt and approved.attempt.verdict
    seen = set(map(_subject, approved.attempt.verdict.regressions))
    without_cases = (it for it in verdict.regressions if not _cases_of(it) and it.kind != "repeat")
    if not seen.issuperset(map(_subject, without_cases)):
        return False
    seen_cases = {case for excuse in approved.left_red.values() for case in excuse.cases}
    for name, excuse in left_red.items():
        if not excuse.cases - {WHOLE_CHECK} <= seen_cases:
            return False
        if name not in approved.left_red and not excuse.cases - {WHOLE_CHECK}:
            return False
        head = state.head.readings.get(name)
        if excuse.count and head and head.count is not None:
            seen_rise = (approved.left_red.get(name, Excuse()).count or 0) - approved.head_counts.get(name, 0)
            if excuse.count - head.count > max(seen_rise, 0):
                return False
    return True


def _cases_of(finding: Finding) -> tuple[str, ...]:
    """A higher count has only places, which the next edit may shift. A worse number is excused by its samples."""
    return finding.cases if finding.check and finding.kind not in ("higher", "worse") else ()


def _subject(finding: Finding) -> tuple[str, str, str]:
    return finding.kind, finding.check, finding.path


def take_approved(run: Run, step: steps.TakeApproved) -> None:
    """It is measured again, as other tasks may have moved the head."""
    state, head = run.state, run.state.head
    dispute = state.questions.by_id[step.question].dispute
    assert dispute and dispute.attempt
    attempt = dispute.attempt
    merged = merge_trees(run.repository, base=attempt.start, ours=head.work_tree, theirs=attempt.tree)
    run.repository.set_refs({run.folder.ref(f"trees/{merged.tree}"): merged.tree})
    run.record(
        events.Proposed(
            slot=1,
            repair=0,
            agent=attempt.agent,
            call=attempt.call,
            parent=head.commit,
            tree=merged.tree,
            status="done" if attempt.status == "done" else "ok",
            summary="" if attempt.status == "blocked" else attempt.summary,
            detail="",
            lessons=[],
            denied_tools=(),
            left_out=(),
            cost_usd=0.0,
            amends=attempt.amends,
            notes=attempt.notes,
            merges=attempt.merges,
            conflicts=(*merged.conflicts, *attempt.conflicts),
            has_new_conflicts=bool(merged.conflicts),
            disputes=attempt.disputes,
            approved_by=step.question,
        )
    )


def dispute_claim(run: Run, step: steps.DisputeClaim) -> None:
    run.record(events.ClaimDisputed(step.left_red))
