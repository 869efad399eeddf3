"""The verdict as `loopctl check` gives it: with every finding, for a tree whose author has declared nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from loopctl.checks.reading import CasesByCheck, Reading, Readings, describe, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.spec.model import Check
from loopctl.text import tail
from loopctl.verify.control import without_evidence
from loopctl.verify.findings import Declared, Finding, Verdict, is_met
from loopctl.verify.reference import Reference
from loopctl.verify.report import EXIT_CODES, ChangedTest, CheckReport, CheckRow, CheckVerdict, Problem, Unknown
from loopctl.verify.verdict import verify
from loopctl.verify.wording import HIDDEN_CHECK_FAILED, unknown_in_words, words_for, words_for_agent, words_for_reviewer
from loopctl.workspace.change import Change

_OUTPUT_CHARACTERS = 3000
_ENDED_EARLY = "The tests were ended at the first sure break, so more may be wrong."


def full_account(
    tree: str,
    reference: Reference,
    runner: CheckRunner,
    *,
    needs_goals: bool = False,
    unknown: Sequence[Finding] = (),
    note_seen: Callable[[CasesByCheck], None] = lambda seen: None,
) -> CheckReport:
    """`unknown` is what its caller already knows that it could not measure. `note_seen` hears of the control."""
    in_run = reference.is_for_a_run
    reference = reference.as_full_account(with_secret_checks=not in_run)
    reference = replace(reference, may_end_early=reference.may_end_early and not needs_goals)
    head = reference.head
    if tree == head.tree and not reference.merging.sides:
        verdict = Verdict(
            True, unknown=tuple(without_evidence(reference, head.readings)), tree=tree, readings=head.readings
        )
    else:
        verdict = verify(tree, reference, Declared(is_done=True), runner)
    seen = verdict.seen
    if verdict.needs_setup:
        runner.checkouts.move(replace(runner.checkouts.site, sets_up_each_tree=True))
        reference = replace(reference, seen={name: frozenset(it) for name, it in verdict.seen.items()})
        verdict = verify(tree, reference, Declared(is_done=True), runner)
    note_seen(seen | verdict.seen)
    told = {it.check for it in unknown if it.check}
    unknown = [*unknown, *(it for it in verdict.unknown if it.check not in told)]
    regressions = list(_regressions(verdict))
    unmet = list(_unmet_goals(reference, verdict.readings))
    questions = list(_questions(reference, verdict, in_run=in_run))
    outcome: CheckVerdict = "pass"
    if regressions or (needs_goals and unmet):
        outcome = "fail"
    elif unknown:
        outcome = "unknown"
    elif questions:
        outcome = "review"
    visible = [check for check in reference.checks if not check.is_secret]
    return CheckReport(
        verdict=outcome,
        exit_code=EXIT_CODES[outcome],
        base=head.commit,
        tree=tree,
        changed_files=len(verdict.files),
        regressions=regressions,
        unmet_goals=unmet,
        questions=questions,
        unknown=[Unknown(None if it.hidden else it.check or None, *unknown_in_words(it)) for it in unknown],
        progress=list(dict.fromkeys(map(words_for_agent, _earned(verdict)))),
        checks=[_row(it, head.readings.get(it.name), verdict.readings.get(it.name)) for it in visible],
        test_changes=[ChangedTest(it.path, it.kind, it.cases, it.reason) for it in verdict.test_changes],
        needs_goals=needs_goals,
        in_run=in_run,
        notes=[_ENDED_EARLY] if any(it.is_cut_short for it in verdict.readings.values()) else [],
    )


def _earned(verdict: Verdict) -> Sequence[Finding]:
    """A case that passes by its amended text may not be fixed at all."""
    amended = {case for change in verdict.test_changes if change.kind == "amendment" for case in change.cases}
    return [it for it in verdict.progress if amended.isdisjoint(it.cases) and not (amended and it.kind == "passes")]


def _regressions(verdict: Verdict) -> Iterator[Problem]:
    for finding in verdict.regressions:
        if finding.hidden:
            continue
        if reading := verdict.readings.get(finding.check):
            yield _of_check(finding.kind, words_for(finding), finding.check, finding.cases, reading)
        else:
            yield Problem(finding.kind, words_for(finding), path=finding.path or None, line=finding.line)
    if any(finding.hidden for finding in verdict.regressions):
        yield Problem("fails", HIDDEN_CHECK_FAILED)


def _unmet_goals(reference: Reference, readings: Readings) -> Iterator[Problem]:
    goals = {check.name for check in reference.goals} | reference.promoted
    read = [it for it in reference.checks if it.name in goals and it.name in readings]
    unmet = [it for it in read if not is_met(it.name, readings[it.name], reference.excuses)]
    for check in unmet:
        reading = readings[check.name]
        if not check.is_secret:
            text = f"{check.name}: {describe(reading)}"
            yield _of_check("goal", text, check.name, tuple(red_cases(reading)), reading)
    if any(check.is_secret for check in unmet):
        yield Problem("goal", HIDDEN_CHECK_FAILED)


def _of_check(kind: str, text: str, check: str, cases: tuple[str, ...], reading: Reading) -> Problem:
    named = set(cases)
    failures = tuple(failure for failure in reading.failures if not named or failure.case in named)
    output = "" if reading.failures or reading.passed else tail(reading.detail, _OUTPUT_CHARACTERS)
    return Problem(kind, text, check, cases, failures=failures, output=output)


def _questions(reference: Reference, verdict: Verdict, *, in_run: bool) -> Iterator[Problem]:
    # A maker declares every amendment. Elsewhere, one that the spec allows needs nobody.
    allowed = set() if in_run else {it.path for it in verdict.test_changes if it.ruled_by == "nobody"}
    change = Change(reference.repository, reference.head.tree, verdict.tree)
    for finding in verdict.to_declare:
        text = words_for_reviewer(finding)
        if finding.kind == "flag":
            yield Problem("flag", text, path=finding.path, line=finding.line)
        elif finding.path not in allowed:
            line = next((it.number for it in change.added_lines if it.path == finding.path), None)
            yield Problem("amendment", text, cases=finding.cases, path=finding.path, line=line)


def _row(check: Check, before: Reading | None, after: Reading | None) -> CheckRow:
    return CheckRow(
        check.name,
        check.role,
        passed=after.passed if after else None,
        before=describe(before) if before else None,
        after=describe(after) if after else None,
    )
