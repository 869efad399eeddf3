"""Make the Summary of a run. For a result, nothing else reads the state or the policy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import structs

from loopctl.checks.reading import Failure, Reading, belongs_to, describe, lower_is_better, red_cases, score
from loopctl.loop.policy import current
from loopctl.loop.policy.proof import task_proof, totals
from loopctl.loop.policy.stopping import iteration_limit
from loopctl.loop.state.questions import KINDS, Question
from loopctl.loop.state.records import Ending
from loopctl.loop.state.state import State, TaskRun
from loopctl.spec.model import Check
from loopctl.system.sandbox.means import MEANS
from loopctl.verify.findings import Excuses, TestChange
from loopctl.verify.wording import reason_to_share
from loopctl.views.next_steps import answer_steps, next_steps
from loopctl.views.summary import (
    BranchStatus,
    Cases,
    Changes,
    CheckSummary,
    Fault,
    FileSpan,
    Item,
    Measurement,
    Overruled,
    Requirement,
    Review,
    SealedGap,
    Setup,
    Summary,
    TaskSummary,
    TesterWords,
    Unproved,
)

if TYPE_CHECKING:
    from loopctl.views.diffs import Diffs
    from loopctl.views.report.history import History

_MOST_FAILURES = 10
_RULINGS = {
    "person": "approved by a person",
    "judge": "passed by the judge",
    "request": "as you asked",
    "nobody": "allowed by the spec",
}


def summarize(
    state: State,
    ending: Ending | None = None,
    *,
    since: BranchStatus | None = None,
    changes: Changes | None = None,
    diffs: "Diffs | None" = None,
    history: "History | None" = None,
    artifacts: tuple[str, ...] = (),
) -> Summary:
    """Give `ending` for a run that is still going. What needs git or the journal is there only if it is handed in."""
    ending = ending or ending_of(state)
    since = since or BranchStatus()
    figures = totals(state, ending)
    checks = current.all_checks(state)
    goal_readings = {
        it.name: state.head.readings[it.name] for it in checks if it.is_goal and it.name in state.head.readings
    }
    questions = tuple(map(structs.replace, current.questions(state)))  # copies, as an answer changes the state's
    open_questions = [question for question in questions if question.status == "open"]
    test_changes = _test_changes(state)
    overruled = tuple(_overruled(state))
    review = _review(state, questions, test_changes, overruled)
    if diffs:
        review = diffs.added_to(review)
    return Summary(
        setup=setup_of(state),
        work_item=state.work_item,
        requests=tuple(request.goal for request in state.requests),
        ending=ending,
        position=position(state),
        totals=figures,
        iterations_begun=state.iteration,
        seconds=state.elapsed_seconds,
        time_spent=state.time_spent,
        branch=state.branch if state.commits else None,
        is_in_place=state.started.in_place,
        base=state.base,
        head=state.head.commit,
        tree=state.head.tree,
        delivery=state.delivery,
        changes=changes,
        merge=since.merge,
        has_passed=state.head.confirmed,
        is_refused=state.head.is_refused,
        checks=tuple(_check(state, check) for check in checks),
        spec_checks=tuple(_check(state, check) for check in state.spec.all_checks),
        cases=_cases(state, checks),
        failures=tuple(islice(_failures(goal_readings), _MOST_FAILURES)),
        sealed=tuple(_sealed(state, check) for check in current.sealed_checks(state) if check.name in state.baseline),
        flaky=tuple(case or check for check, cases in state.flaky.items() for case in sorted(cases)),
        unrun_lines=state.head.unrun_lines,
        tasks=tuple(task_summary(state, it) for it in state.task_runs.values()),
        attempts=(*state.attempts, *state.work.in_hand),
        requirements=tuple(_requirements(state)),
        findings=tuple(_findings(state)),
        assumptions=tuple(current.assumptions(state)),
        tester_words=tuple(_tester_words(state)),
        attacks=tuple(state.tester.attacks.values()),
        questions=questions,
        test_changes=test_changes,
        overruled=overruled,
        review=review,
        notices=tuple(state.notices),
        possible_harm=_possible_harm(state),
        next_steps=tuple(next_steps(state, ending, open_questions, since, is_complete=bool(figures.completion))),
        answer_steps=tuple(answer_steps(state.run, open_questions)),
        artifacts=artifacts,
        history=history,
    )


def ending_of(state: State, *, is_active: bool = False) -> Ending:
    """A journal with no end is that of a run that is going, or that was killed."""
    if state.ending:
        return state.ending
    if is_active:
        return Ending("running", "")
    return Ending("interrupted", "the runner was killed")


def setup_of(state: State) -> Setup:
    spec = state.spec
    rules = spec.verification.rules
    most_iterations = None
    if limit := iteration_limit(state):
        most_iterations = limit - state.round.iterations
    return Setup(
        run=state.run,
        spec=spec,
        level=state.level,
        most_iterations=most_iterations,
        is_limit_for_each_task=bool(spec.tasks) and not state.has_tasks and spec.stop.max_iterations_is_default,
        may_end_on_word_alone=spec.can_end_on_word_alone and not state.ending,
        tests_may_change="auto" in rules.protect and rules.test_changes != "never" and state.started.format > 1,
        frozen=tuple(state.started.frozen),
        hold_out_is_secret=state.started.hold_out_is_secret,
        sandbox=state.started.sandbox,
    )


def position(state: State) -> str:
    words = "baseline"
    if state.iteration:
        words = f"iteration {state.iteration}"
        if limit := iteration_limit(state):
            words += f" of {limit}"
    if not state.task:
        return words
    count = len(state.task_runs)
    if state.spec.strategy.tasks_at_once > 1:
        done = len(state.tasks_that_are("done"))
        return f"{words}, {done} of {count} tasks done"
    number = list(state.task_runs).index(state.task.name) + 1
    return f"{words}, task {number} of {count}"


# Checks


def _check(state: State, check: Check) -> CheckSummary:
    if check.is_deferred:
        return _deferred_check(state, check)
    first, last = state.at_base.get(check.name), _last_reading(state, check)
    on_head = state.head.readings.get(check.name)
    red = tuple(red_cases(on_head)) if on_head else ()
    has_telling_cases = bool(on_head and on_head.cases and (on_head.passed or red))
    return CheckSummary(
        check=check,
        before=_measurement(first, last),
        after=_measurement(last, first),
        is_still_sealed=check.role == "sealed" and check.name not in (state.head.sealed or {}),
        red_cases=red,
        is_told_by_cases=has_telling_cases and check.kind == "run" and check.count is None and not check.is_secret,
    )


def _cases(state: State, checks: Sequence[Check]) -> Cases:
    """A case that several checks run counts once."""
    ran, red, new, was_red = set[str](), set[str](), set[str](), set[str]()
    for check in checks:
        now, first = state.head.readings.get(check.name), state.baseline.get(check.name)
        if check.is_secret or not (now and first):
            continue
        ran.update(case for case, status in now.cases.items() if status != "skip")
        red.update(red_cases(now))
        was_red.update(red_cases(first))
        unloaded = [module for module, status in first.cases.items() if status == "broken"]
        for case in now.cases.keys() - first.cases.keys():
            (was_red if any(belongs_to(case, module) for module in unloaded) else new).add(case)
    old = ran - new
    return Cases(
        old=len(old), old_passing=len(old - red), mended=len((old - red) & was_red), new=frozenset((ran & new) - red)
    )


def _deferred_check(state: State, check: Check) -> CheckSummary:
    head = state.head
    was_asked = check.name in head.asked_at
    if check.name in head.answered:
        after = Measurement(True, "pass", None, "confirmed")
        return CheckSummary(check=check, before=None, after=after if was_asked else None, answer="yes")
    if was_asked:
        after = Measurement(False, "fail", None, "not confirmed")
        return CheckSummary(check=check, before=None, after=after, answer="no" if head.is_refused else "open")
    return CheckSummary(check=check, before=None, after=None)


def _last_reading(state: State, check: Check) -> Reading | None:
    return (state.head.sealed or {}).get(check.name) or state.head.readings.get(check.name)


def _measurement(reading: Reading | None, other: Reading | None) -> Measurement | None:
    if reading is None:
        return None
    values = {key: value for key, value in reading.values.items() if key}
    others = other.values if other else {}
    # Its text has room for a few numbers, so those that moved most go first.
    moved_first = sorted(reading.samples.items(), key=lambda it: -abs(values.get(it[0], 0) - others.get(it[0], 0)))
    text = describe(replace(reading, samples=dict(moved_first)))
    return Measurement(reading.passed, reading.outcome, score(reading), text, values)


def _failures(readings: dict[str, Reading]) -> Iterator[Failure]:
    for name, reading in readings.items():
        if reading.passed:
            continue
        if reading.failures:
            yield from reading.failures
        elif reading.detail:
            yield Failure(name, reading.detail)


def _sealed(state: State, sealed: Check) -> SealedGap:
    gain = _gain(state, sealed)
    goals = [check for check in current.goals(state) if check.name in state.at_base]
    if not goals:
        return SealedGap(sealed.name, gain, None, None, None)
    climbed = next((check for check in goals if check.kind == sealed.kind), goals[0])
    climbed_gain = _gain(state, climbed)
    gap = None
    if gain is not None and climbed_gain is not None:
        gap = round(climbed_gain - gain, 9)
    return SealedGap(sealed.name, gain, climbed.name, climbed_gain, gap)


def _gain(state: State, check: Check) -> float | None:
    before = _comparable(state.at_base.get(check.name))
    after = _comparable(_last_reading(state, check))
    if before is None or after is None:
        return None
    return round(before - after if lower_is_better(check) else after - before, 9)


def _comparable(reading: Reading | None) -> float | None:
    """Suites of different sizes compare by their share of passing cases."""
    if reading is None:
        return None
    number = score(reading)
    if number is not None and reading.cases and reading.count is None:
        return number / len(reading.cases)
    return number


# Tasks


def task_summary(state: State, task_run: TaskRun) -> TaskSummary:
    task, now, spend = task_run.task, task_run.status, task_run.spend
    proof = task_proof(state, task_run)
    return TaskSummary(
        name=task.name,
        state=now,
        needs=task.needs,
        proof=None if proof is None else tuple(proof),
        unproved=_unproved(task_run) if now == "done" and not proof else None,
        agent_calls=spend.calls,
        cost_usd=spend.usd,
        known_cost_usd=round(spend.known_usd, 6),
    )


def _unproved(task_run: TaskRun) -> Unproved:
    if task_run.task.ticked:
        return "ticked"
    if task_run.added and task_run.added.merges:
        return "merged"
    if task_run.is_unchanged:
        return "unchanged"
    if task_run.ended_on_claim:
        return "claimed"
    return "no_progress"


# What the tester said


def _requirements(state: State) -> Iterator[Requirement]:
    if not state.tester.calls:
        return
    from loopctl.loop.policy.requirements import rows

    for row in rows(state):
        yield Requirement(text=row.text, task=row.task, cases=row.cases, status=row.status)


def _findings(state: State) -> Iterator[Fault]:
    for fault in state.tester.faults:
        from loopctl.loop.policy.requirements import is_fixed

        questions = state.questions.by_id.values()
        asked = [it.id for it in questions if it.id == fault.question or it.subject in fault.files]
        yield Fault(
            text=fault.text,
            cases=tuple(dict.fromkeys(case for cases in fault.cases.values() for case in cases)),
            status="fixed" if is_fixed(state, fault) else "open",
            question=asked[-1] if asked else "",
        )


def _tester_words(state: State) -> Iterator[TesterWords]:
    for call in state.tester.calls:
        if call.report.summary or call.report.notes:
            yield TesterWords(when=call.when, task=call.task, summary=call.report.summary, notes=call.report.notes)


# Questions and changed tests


def _test_changes(state: State) -> tuple[TestChange, ...]:
    """Amendments, then edits of old files, then new files."""
    changes = sorted(state.test_history.changes.values(), key=lambda it: (it.kind != "amendment", it.is_new, it.path))
    return tuple(structs.replace(change, cases=_shown_cases(state, change.cases)) for change in changes)


def _shown_cases(state: State, cases: Sequence[str]) -> tuple[str, ...]:
    """All but those that only a hidden check has."""
    secret = {check.name for check in state.spec.all_checks if check.is_secret}
    readings = [*state.baseline.items(), *state.head.readings.items()]

    def is_shown(case: str) -> bool:
        holders = {name for name, reading in readings if case == name or case in reading.cases}
        return not holders or not holders <= secret

    return tuple(case for case in cases if case and is_shown(case))


def _review(
    state: State, questions: Sequence[Question], test_changes: Sequence[TestChange], overruled: Sequence[Overruled]
) -> Review:
    """A file that has an open question is listed again only for what was done to it since."""
    open_questions = [question for question in questions if question.status == "open"]
    asked = {question.subject: question for question in open_questions if KINDS[question.kind].is_test_change}
    changes = []
    for question in current.unmended(state):
        text = f"{question.subject}: {question.answer}"
        changes.append(_question_item(state, question, "rejected", text, "still on the branch"))
    for question in questions:
        label = KINDS[question.kind].approved_label
        if label and question.status == "approved":
            text = f"{question.subject}: {question.reason}"
            changes.append(_question_item(state, question, label, text, _RULINGS["person"]))
    for change in test_changes:
        if change.path not in asked and (change.kind == "amendment" or not change.is_new):
            changes.append(_change_item(state, change))
    for question in asked.values():
        if item := _later_edit(state, question):
            changes.append(item)
    items = tuple(_question_item(state, it, f"question {it.id}", it.text) for it in open_questions)
    return Review(questions=items, changes=tuple(changes), overruled=tuple(map(_overruled_item, overruled)))


def _overruled(state: State) -> Iterator[Overruled]:
    kept = {it.approved_by: it for it in state.attempts if it.outcome == "kept" and it.is_overruled}
    for question, dispute in state.questions.disputes("approved"):
        attempt = kept.get(question.id)
        if attempt and attempt.verdict:
            commit, left_red = attempt.commit or "", attempt.left_red or {}
            verdict, reason = reason_to_share(replace(attempt.verdict, keep=False)), attempt.disputes
        elif not dispute.attempt:
            commit, left_red = question.after, dispute.left_red
            verdict, reason = "cases that were red at the base still fail", "The work is done."
        else:
            continue
        yield Overruled(
            question=question.id,
            task=dispute.task,
            commit=commit,
            verdict=verdict,
            reason=reason,
            note=question.answer,
            cases=_left_red(state, left_red),
        )


def _overruled_item(it: Overruled) -> Item:
    text = f"{it.verdict}. The agent: {it.reason}"
    if it.note:
        text += f" The person: {it.note}"
    remark = f"a person accepted {it.commit[:8]}" + (", and these may stay red" if it.cases else "")
    return Item(label="overruled", text=text, remark=remark, cases=it.cases)


def _left_red(state: State, excuses: Excuses) -> tuple[str, ...]:
    visible = [check.name for check in state.spec.all_checks if check.name in excuses and not check.is_secret]
    cases = [case or name for name in visible for case in sorted(excuses[name].cases)]
    if len(visible) < len(excuses):
        cases.append("a hidden check")
    return tuple(dict.fromkeys(cases))


def _question_item(state: State, question: Question, label: str, text: str, remark: str = "") -> Item:
    if question.dispute:
        cases = _left_red(state, question.dispute.left_red)
        remark = "if you approve, these may stay red" if cases else ""
        return Item(
            label=label, text=text, remark=remark, cases=cases, span=FileSpan("", question.before, question.after)
        )
    cases = _shown_cases(state, question.cases)
    span = None
    if question.after:
        span = FileSpan(question.subject, question.before, question.after)
        cases = _within(question.subject, cases)
    return Item(label=label, text=text, remark=remark, cases=cases, span=span)


def _change_item(state: State, change: TestChange) -> Item:
    text = f"{change.path}: {change.reason}" if change.reason else change.path
    cases = _within(change.path, change.cases)
    span = FileSpan(change.path, state.base, state.head.commit)
    if change.kind == "amendment":
        return Item(label="amended", text=text, remark=_RULINGS[change.ruled_by], cases=cases, span=span)
    return Item(label="edited", text=text, is_routine=True, cases=cases, span=span)


def _later_edit(state: State, question: Question) -> Item | None:
    path = question.subject
    kept = (attempt for attempt in reversed(state.attempts) if attempt.outcome == "kept")
    last = next((it.commit for it in kept if any(change.path == path for change in it.test_changes)), None)
    if not last or last == question.after:
        return None
    span = FileSpan(path, question.after, state.head.commit)
    return Item(label="edited", text=path, remark=f"since question {question.id}", is_routine=True, span=span)


def _within(path: str, cases: Sequence[str]) -> tuple[str, ...]:
    return tuple(case.removeprefix(f"{path}::") for case in cases)


def _possible_harm(state: State) -> tuple[str, ...]:
    """Under a full sandbox, such a change is the user's own."""
    is_guarded = any(means.is_full and means.name == state.started.sandbox for means in MEANS)
    return () if is_guarded else tuple(state.notices_of_users_side)
