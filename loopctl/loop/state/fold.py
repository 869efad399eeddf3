"""How each event changes a run's state. Nothing else does."""

from collections.abc import Iterable
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import assert_never

from msgspec import structs

from loopctl.checks.reading import CasesByCheck, red_cases, red_parts, score
from loopctl.errors import LoopError
from loopctl.loop.state import events
from loopctl.loop.state.events import Evidence, decode
from loopctl.loop.state.questions import Question
from loopctl.loop.state.records import (
    NOTES_KEPT,
    Attack,
    Attempt,
    AttemptOutcome,
    Dispute,
    Ending,
    Fault,
    Head,
    Round,
    Streaks,
    TesterCall,
    wording_of,
)
from loopctl.loop.state.state import BeforeMerge, Merge, State, TaskRun, Work, expected_after_merge, spec_of
from loopctl.loop.state.test_history import GoalFile
from loopctl.redaction import restore_json
from loopctl.spec.build import with_overrides
from loopctl.spec.model import Task
from loopctl.text import fenced
from loopctl.verify.findings import Excuse, Excuses, Finding, Verdict
from loopctl.verify.reference import TaskConflict

_SAME_FINDING = 0.75  # the share of two texts that must be alike


def fold(journal: Iterable[events.Event]) -> State:
    remaining = iter(journal)
    first = next(remaining, None)
    if not isinstance(first, events.Started):
        raise LoopError("This run was ended before its first event.", "Start a new one with `loopctl run`.")
    state = State(first)
    for event in remaining:
        apply(state, event)
    return state


def apply(state: State, event: events.Event) -> None:
    state.elapsed_seconds = event.elapsed
    state.last_event_at = event.at
    state.time_spent = event.time_spent or state.time_spent
    state.book(event)
    match event:
        case events.Started() | events.RateLimited() | events.AgentLimited() | events.CallsStopped():
            pass
        case events.Resumed():
            _on_resumed(state, event)
        case events.Reopened():
            _on_reopened(state, event)
        case events.Respecified():
            _on_respecified(state, event)
        case events.MergeBegun():
            _on_merge_begun(state, event)
        case events.AlreadyMerged():
            state.work.is_claimed = True
        case events.Notice():
            state.branch = event.branch or state.branch
            _add_notice(state, event.text)
            if event.is_of_users_side:
                state.notices_of_users_side.append(event.text)
        case events.CommitsAppeared():
            state.doubtful_commits.update(event.commits)
            if event.is_remote_unseen is not None:
                state.is_remote_unseen = event.is_remote_unseen
        case events.Steered():
            state.steering = [*state.steering, event.text][-NOTES_KEPT:]
        case events.Salvaged():
            state.slots_at_work.discard(event.slot)
            if event.ref:
                state.notices.append(f"The unfinished edits of the interrupted run are saved at {event.ref}.")
        case events.Measured():
            _note_readings(state, event.evidence)
            _add_cases(state.flaky, event.flaky)
            state.has_baseline = True
            state.test_history.empty_checks |= set(event.empty_checks)
        case events.CheckoutsAdjusted():
            state.brought_in += tuple(event.brought_in)
            state.sets_up_each_tree |= event.sets_up_each_tree
            _add_cases(state.seen, event.seen)
        case events.Staged():
            _on_staged(state, event)
        case events.Unsealed():
            state.head.sealed = decode(event.evidence.readings, state.head.readings)
        case events.CallStarted():
            _on_call_started(state, event)
        case events.CallFinished():
            if task_run := state.task_of_call.pop(event.call, None):
                task_run.spend.finish_call(event)
        case events.IterationStarted():
            state.iteration = state.work.iteration = event.iteration
            state.work.slots = event.slots
            state.work.origin = next(it for it in state.attempts if it.name == event.origin) if event.origin else None
        case events.Proposed():
            _on_proposed(state, event)
        case events.Judged():
            _on_judged(state, event)
        case events.Settled():
            _on_settled(state, event)
        case events.ClaimDisputed():
            _on_claim_disputed(state, event)
        case events.Confirmed():
            _on_confirmed(state, event)
        case events.Tested():
            _on_tested(state, event)
        case events.Attacked():
            state.work.attack = Attack(state.task_name, event.start, event.tree, event.outcome)
            state.tester.attacks[state.task_name] = state.work.attack
        case events.TestsCommitted():
            _on_tests_committed(state, event)
        case events.TasksListed():
            _on_tasks_listed(state, event)
        case events.TaskStarted():
            _on_task_started(state, event)
        case events.TaskSwitched():
            _take_in_hand(state, state.task_runs[event.task])
        case events.Dispatched():
            state.task_runs[event.task].work.calling_in = event.slot
        case events.Drafted():
            _on_drafted(state, event)
        case events.TasksPutBack():
            _put_back_unfinished_work(state)
        case events.TaskEnded():
            _on_task_ended(state, event)
        case events.Escalated():
            state.work.escalations += 1
            state.work.streaks = Streaks()
        case events.Directed():
            state.work.direction = event.text
            state.directed_after = state.iteration
            state.blocked_on = event.blocked_on
        case events.Answered():
            _on_answered(state, event)
        case events.QuestionAnswered():
            _on_question_answered(state, event)
        case events.WorkDelivered():
            state.head.delivered_at = event.at
            state.delivery = event.delivery
        case events.Concluded():
            _put_off_merge(state)
            state.conclusion = Ending(event.state, event.reason, None, event.due, event.budget)
        case events.Ended():
            state.ending = Ending(
                event.state,
                event.reason,
                event.exit_code,
                event.due,
                event.budget,
                event.needs_new_run,
                event.by_stop_command,
            )
        case _:
            assert_never(event)


def _add_notice(state: State, text: str) -> None:
    if text not in state.notices:
        state.notices.append(text)


def _on_call_started(state: State, event: events.CallStarted) -> None:
    if event.role == "maker":
        state.slots_at_work.add(event.slot)
    if task_run := state.task_runs.get(event.task, state.task_in_hand):  # older journals name no task
        state.task_of_call[event.call] = task_run
        task_run.spend.start_call(event.call)


# Readings of the head


def _note_readings(state: State, evidence: Evidence) -> None:
    readings = decode(evidence.readings, state.head.readings)
    for name, reading in readings.items():
        if name not in state.baseline and not reading.passed:
            state.test_history.note_red(state.head.commit, name, red_parts(reading))
    state.baseline = readings | state.baseline
    if not state.commits:
        state.at_base = dict(state.baseline)
    state.head.readings |= readings


def _add_cases(known: dict[str, frozenset[str]], found: CasesByCheck) -> None:
    for check, cases in found.items():
        known[check] = frozenset(cases).union(known.get(check, ()))


def _on_confirmed(state: State, event: events.Confirmed) -> None:
    _note_readings(state, event.evidence)
    _add_cases(state.flaky, event.flaky)
    state.head.confirmed = event.ok
    state.head.objection = event.objection
    state.head.unconfirmed_at = None if event.ok else state.iteration
    state.head.has_own_tests = event.has_own_tests
    if event.ok:
        _ask_about_findings(state)
    state.head.unrun_lines = event.unrun_lines


# Attempts


def _on_proposed(state: State, event: events.Proposed) -> None:
    head, work = state.head, state.work
    # Where a rejection turned nothing red, putting the old text back is all the work there is.
    is_restoring = head.is_refused and head.work_tree != head.tree
    only_restores = is_restoring and not state.test_history.red_checks(head.readings)
    is_a_merge = state.merge is not None and (not state.merge.is_tried or event.status == "done")
    attempt = Attempt(
        iteration=work.iteration,
        slot=event.slot,
        repair=event.repair,
        agent=event.agent,
        call=event.call,
        task=state.task_name,
        parent=event.parent,
        tree=event.tree,
        is_empty=event.tree == head.work_tree and not (only_restores or is_a_merge or event.has_new_conflicts),
        status=event.status,
        summary=event.summary,
        detail=event.detail,
        denied_tools=event.denied_tools,
        left_out=event.left_out,
        cost_usd=event.cost_usd,
        lessons=event.lessons,
        amends=event.amends,
        notes=event.notes,
        merges=event.merges,
        conflicts=event.conflicts,
        has_new_conflicts=event.has_new_conflicts,
        disputes=event.disputes,
        approved_by=event.approved_by,
        start=head.work_tree,
        origin=work.origin,
    )
    if event.has_new_conflicts and work.draft and work.draft.made:
        trees = work.draft.start, work.draft.made.tree, head.work_tree
        work.conflicts += tuple(TaskConflict(path, *trees) for path in event.conflicts)
    work.draft = None
    if state.merge:
        state.merge.is_tried = True
    failed = next((earlier for earlier in work.latest_in_slots() if earlier.slot == attempt.slot), None)
    if failed and failed.tree == attempt.tree and not (failed.is_answered_by(attempt) or failed.has_new_conflicts):
        attempt.is_idle_repair = True
        attempt.verdict = failed.verdict
        attempt.readings = failed.readings
    work.in_hand.append(attempt)
    state.slots_at_work.discard(attempt.slot)
    state.lessons += [(text, False) for text in event.lessons]
    del state.lessons[: -NOTES_KEPT * 5]


def _on_judged(state: State, event: events.Judged) -> None:
    attempt = next(attempt for attempt in state.work.in_hand if attempt.name == event.attempt)
    attempt.verdict = Verdict(
        event.keep,
        progress=tuple(map(_finding, event.progress)),
        regressions=tuple(map(_finding, event.regressions)),
        misses=tuple(Finding("miss", "recorded", detail=text) for text in event.misses),
        reached=event.reached,
        test_changes=event.test_changes,
        adopted=event.adopted,
        undone=event.undone,
        flagged=event.flagged,
    )
    attempt.tree = event.evidence.tree  # a hook may have edited it
    attempt.left_red = event.left_red
    attempt.files = event.files
    attempt.changed_lines = event.changed_lines
    attempt.readings = decode(event.evidence.readings, state.head.readings)
    attempt.scores = {name: score(reading) for name, reading in attempt.readings.items()}
    attempt.evidence_digest = event.evidence_digest
    _add_cases(state.flaky, event.flaky)
    _add_cases(state.unstable, event.unstable)
    _add_cases(state.seen, event.seen)
    earlier = state.work.measured_trees.get(attempt.tree)
    if (not earlier or earlier.is_answered_by(attempt)) and not attempt.has_new_conflicts:
        state.work.measured_trees[attempt.tree] = attempt


def _finding(it: events.StoredFinding) -> Finding:
    return Finding(it.kind, "recorded", it.check, it.cases, it.path, it.line, detail=it.text, hidden=it.hidden)


def _on_settled(state: State, event: events.Settled) -> None:
    work = state.work
    last = work.latest_in_slots()
    winner = next((attempt for attempt in last if attempt.name == event.kept), None)
    for attempt in work.in_hand:
        attempt.commit = event.commits.get(attempt.name)
        attempt.outcome = _outcome(attempt, winner)
    reverted = len({attempt.slot for attempt in work.in_hand if attempt.outcome == "reverted"})
    state.reverted += reverted
    work.reverted += reverted
    if winner:
        _keep(state, winner, event.commits[winner.name], event.withheld)
    claimants = [winner] if winner else [attempt for attempt in last if attempt.is_empty and not attempt.origin]
    stands = work.kept > 0 or work.reverted == 0
    work.is_claimed = stands and any(attempt.status == "done" for attempt in claimants)
    _count_streaks(work, last, kept=winner is not None)
    if any(attempt.status != "error" for attempt in last):
        work.has_unseen_findings = False
    if state.merge:  # only keeping it completes a merge
        work.is_claimed = winner is not None
        if winner:
            state.base, state.base_tree = state.merge.base, state.merge.base_tree
            state.merge = None
    _note_approvals_taken_up(state)
    disputed = next((attempt for attempt in last if attempt.is_for_a_person and attempt.commit), None)
    if disputed and not winner:
        _ask_about_attempt(state, disputed)
    elif all(attempt.status == "blocked" for attempt in last):
        state.blocked_on = last[0].detail or last[0].summary or "The agent gave no reason."
        work.is_blocked = True
    _file_attempts(state)


def _outcome(attempt: Attempt, winner: Attempt | None) -> AttemptOutcome:
    if attempt is winner:
        return "kept"
    if not attempt.changed_anything:
        return "unchanged"
    if winner and winner.slot == attempt.slot:
        return "repaired"
    return "reverted"


def _keep(state: State, winner: Attempt, commit: str, withheld: events.Withheld | None) -> None:
    assert winner.verdict
    if state.merge and not winner.call and state.tester.audited_tree == state.head.tree:
        state.tester.audited_tree = winner.tree  # no agent has added to what was audited
    state.head = Head(commit, winner.tree, dict(winner.readings))
    state.baseline = winner.readings | state.baseline
    if withheld:
        state.head.tree = withheld.tree
        state.head.staged_tree = winner.tree
        state.side_commits.append(withheld.whole)
    _keep_test_changes(state, winner, winner.verdict, withheld.whole if withheld else commit)
    _keep_flags(state, winner.verdict, commit)
    _add_excuses(state, winner.left_red or {})
    state.commits.append(commit)
    state.kept += 1
    state.work.kept += 1
    lessons = {text for attempt in winner.line for text in attempt.lessons}
    state.lessons = [(text, was_kept or text in lessons) for text, was_kept in state.lessons]


def _count_streaks(work: Work, last: list[Attempt], *, kept: bool) -> None:
    is_idle = all(attempt.is_empty for attempt in work.in_hand)
    is_idle_claim = is_idle and not work.origin and all(attempt.status == "done" for attempt in last)
    was = work.streaks
    work.streaks = Streaks(
        stalled=0 if kept else was.stalled + 1,
        failed=was.failed + 1 if is_idle and all(attempt.status == "error" for attempt in last) else 0,
        denied=was.denied + 1 if is_idle and all(attempt.denied_tools for attempt in last) else 0,
        claims=was.claims + 1 if work.is_claimed else 0,
        idle_claims=was.idle_claims + 1 if is_idle_claim else 0,
        explored=0 if kept else was.explored + bool(work.origin),
        on_line=was.on_line + 1 if work.origin and not kept else 0,
    )


def _file_attempts(state: State) -> None:
    """Memory must not grow with a long run, so old attempts give up their readings."""
    in_hand = state.work.in_hand
    for attempt in in_hand:
        attempt.readings = {
            name: replace(reading, cases={}, problem_marks={}) for name, reading in attempt.readings.items()
        }
    state.attempts += in_hand
    recent = len(in_hand) + NOTES_KEPT
    for attempt in state.attempts[-recent - len(in_hand) : -recent]:
        attempt.readings = {}
    state.work.in_hand = []
    state.work.origin = None
    state.work.slots = 0


# Disputed verdicts


def _ask_about_attempt(state: State, attempt: Attempt) -> None:
    assert attempt.commit and attempt.left_red is not None
    counts = {name: reading.count for name, reading in state.head.readings.items() if reading.count is not None}
    reason = f"The verdict: {attempt.reason_to_share}. The agent: {attempt.disputes}"
    question = state.questions.ask("verdict", f"attempt {attempt.name}", reason)
    question.dispute = Dispute(attempt.task, attempt.tree, attempt.left_red, attempt, counts)
    question.before = attempt.start
    question.after = attempt.commit
    state.side_commits.append(attempt.commit)  # the answer may come from another clone
    state.work.is_claimed = False


def _on_claim_disputed(state: State, event: events.ClaimDisputed) -> None:
    subject = f"the task {state.task.name} as done" if state.task else "the work as done"
    reason = "The agent has said so twice, and all that fails was red at the base."
    question = state.questions.ask("verdict", subject, reason)
    question.dispute = Dispute(state.task_name, state.head.tree, event.left_red)
    question.before = state.base
    question.after = state.head.commit


def _on_verdict_answered(state: State, dispute: Dispute, *, approved: bool) -> None:
    work = state.own_work
    if task_run := state.task_runs.get(dispute.task or ""):
        work = task_run.work
        if task_run.status == "blocked":
            task_run.status = "pending"
    work.streaks = Streaks()
    if not approved:
        work.is_claimed = False
    elif not dispute.attempt:  # there is nothing to commit
        dispute.is_taken_up = True
        _add_excuses(state, dispute.left_red)
        state.head.unconfirmed_at = None


def _note_approvals_taken_up(state: State) -> None:
    taken = {attempt.approved_by for attempt in state.work.in_hand}
    for question, dispute in state.questions.disputes("approved"):
        dispute.is_taken_up |= question.id in taken


def _add_excuses(state: State, excuses: Excuses) -> None:
    for check, new in excuses.items():
        old = state.excuses.get(check, Excuse())
        count = old.count if new.count is None else new.count
        state.excuses[check] = Excuse(old.cases | new.cases, count, new.samples or old.samples)


# The reference tests


def _keep_test_changes(state: State, winner: Attempt, verdict: Verdict, commit: str) -> None:
    history = state.test_history
    for path in verdict.undone:
        history.take_back(path)
        state.questions.withdraw("amendment", path)
    history.pin(dict.fromkeys(verdict.adopted, commit))
    _add_cases(history.added_cases, verdict.reached)
    for check, cases in verdict.reached.items():
        history.note_red(commit, check, set(red_cases(winner.readings[check])).intersection(cases))
    for change in verdict.test_changes:
        whole = history.take_in(change, winner.parent, commit)
        if change.ruled_by == "person":
            question = state.questions.ask("amendment", change.path, change.reason)
            question.cases = whole.cases
            question.before = history.before_amendment[change.path]
            question.after = commit
    history.goal_files = {path: it for path, it in history.goal_files.items() if it.stays_behind(winner.readings)}


def _keep_flags(state: State, verdict: Verdict, commit: str) -> None:
    if verdict.flagged is None:
        return
    flagged = {file.path: file.seen for file in verdict.flagged}
    for path in state.flagged.keys() - flagged.keys():
        state.questions.withdraw("flag", path)
    state.flagged = flagged
    for file in verdict.flagged:
        if file.reason:
            question = state.questions.ask("flag", file.path, f"{file.reason} (Flagged: {' '.join(file.seen)})")
            question.before = state.base
            question.after = commit


def _on_staged(state: State, event: events.Staged) -> None:
    head, history = state.head, state.test_history
    head.readings |= decode(event.evidence.readings, head.readings)
    head.staged_tree = event.evidence.tree
    head.confirmed = False
    history.needs_staging = False
    state.side_commits.append(event.commit)
    for path, cases in event.cases.items():
        history.goal_files[path].cases = cases
        if cases and history.goal_files[path].origin == "tester":
            state.tester.red_files.add(path)
            for check, red in cases.items():
                history.note_red(head.commit, check, red)
    if history.red_checks(head.readings):
        state.work.is_claimed = False


# The tester


def _on_tested(state: State, event: events.Tested) -> None:
    tester, history, work = state.tester, state.test_history, state.work
    if event.when == "before":
        work.draft = None
        work.has_acceptance_tests = True
        if state.task_in_hand:
            state.task_in_hand.acceptance_files = set()
    if event.when == "attack" and work.attack:
        work.attack.outcome = "closed" if event.files else "open"
        work.attack.files = tuple(event.files)
    if event.when != "after":
        tester.acceptance_files.update(event.files)
        if state.task_in_hand:
            state.task_in_hand.acceptance_files.update(event.files)
    else:
        tester.audits += 1
        tester.audit_cases += event.cases
        tester.audited_tree = "" if event.discarded else event.tree  # a discarded test may have shown a fault
    work.disputed = event.disputed
    tester.discarded = event.discarded
    tester.calls.append(TesterCall(event.when, state.task_name, event.report))
    if event.faults or event.report.findings or tester.unsettled:
        _note_findings(state, event)
    if event.files:
        history.pin(dict.fromkeys(event.files, event.commit))
        history.goal_files |= {path: GoalFile("tester", harms=tuple(event.harms.get(path, ()))) for path in event.files}
        history.by_tester.update(event.files)
        history.needs_staging = True
        state.side_commits.append(event.commit)
    if event.files != event.passing:
        _give_new_tries(work)


def _note_findings(state: State, event: events.Tested) -> None:
    """One that no test shows stands until an audit of another tree leaves it out."""
    tester, spec = state.tester, state.spec.verification.tester
    earlier = list(tester.faults)
    for shown in event.faults:
        fault = _take_same_fault(tester.unsettled, earlier, shown.text) or _add_fault(state, shown.text)
        fault.files, fault.cases = tuple(shown.files), shown.cases
    has_rounds_left = bool(spec and tester.audits < spec.rounds)
    is_for_the_agent = False
    for finding in event.report.findings:
        same = (it for it in tester.faults if wording_of(it.text) == wording_of(finding.text))
        if any(it.is_accepted or (it.cases and finding.cases) for it in same):  # a person or a test has settled it
            continue
        known = _take_same_fault([it for it in earlier if not (it.cases or it.is_accepted)], earlier, finding.text)
        fault = known or _add_fault(state, finding.text)
        is_for_the_agent |= not known or fault.is_gone or has_rounds_left
        fault.text, fault.tree, fault.is_gone = finding.text, event.tree, False
    if event.when != "after":
        return
    for fault in earlier:
        fault.is_gone |= fault in tester.unsettled and fault.tree != event.tree
    for question in state.questions.open("finding"):
        if question.id not in (fault.question for fault in tester.unsettled):
            state.questions.withdraw("finding", question.subject)
    if tester.unsettled:
        state.head.confirmed = False  # the confirmation asks the questions
    if is_for_the_agent:
        state.work.has_unseen_findings = True
        state.work.is_claimed = False
        _give_new_tries(state.work)


def _take_same_fault(likely: list[Fault], earlier: list[Fault], text: str) -> Fault | None:
    """A model seldom repeats itself to the letter. Each earlier finding is matched at most once."""
    from difflib import get_close_matches

    by_text = {fault.text: fault for fault in likely if fault in earlier}
    for match in get_close_matches(text, by_text, n=1, cutoff=_SAME_FINDING):
        earlier.remove(by_text[match])
        return by_text[match]
    return None


def _add_fault(state: State, text: str) -> Fault:
    state.tester.faults.append(Fault(text, state.head.tree))
    return state.tester.faults[-1]


def _ask_about_findings(state: State) -> None:
    asked = {question.id for question in state.questions.open("finding")}
    notes = state.attempts[-1].notes if state.attempts else ""
    for number, fault in enumerate(state.tester.faults, 1):
        if fault in state.tester.unsettled and fault.question not in asked:
            reason = f"{fault.text} The agent: {notes}" if notes else fault.text
            fault.question = state.questions.ask("finding", f"finding {number}", reason).id


def _on_finding_answered(state: State, question: Question) -> None:
    fault = next(fault for fault in state.tester.faults if fault.question == question.id)
    fault.is_accepted = question.status == "approved"
    if not fault.is_accepted:
        _reject(state, question, f"A person wants this finding of the tester's fixed: {fault.text}")
        state.tester.audits = 0


def _on_tests_committed(state: State, event: events.TestsCommitted) -> None:
    head, history = state.head, state.test_history
    for path in event.files:
        del history.goal_files[path]
    history.set_aside(event.left_out, head.commit)
    for path in event.left_out:
        if path in history.changes and history.changes[path].kind != "amendment":
            history.take_back(path)
    if not event.commit:
        return
    if state.tester.audited_tree == head.tree:
        state.tester.audited_tree = event.tree
    history.needs_staging |= event.tree != head.work_tree
    state.head = Head(event.commit, event.tree, head.readings)
    state.commits.append(event.commit)


def _give_new_tries(work: Work) -> None:
    work.streaks = Streaks()
    work.measured_trees = {}


# Tasks


def _on_tasks_listed(state: State, event: events.TasksListed) -> None:
    found = [Task(task.name, task.goal, task.needs, line=task.line, ticked=task.ticked) for task in event.tasks]
    before = state.task_runs
    state.task_runs = {}
    for task in state.spec.tasks.inline or found:
        task_run = before.get(task.name) or TaskRun(task)
        # After a change of the spec, a task that is still the same keeps its state.
        if task.ticked:
            task_run.status = "done"
        elif task.goal != task_run.task.goal:
            task_run.status = "pending"
        task_run.task = task
        state.task_runs[task.name] = task_run
    state.task_runs |= {name: it for name, it in before.items() if it.added}
    state.has_tasks = True
    for question, dispute in state.questions.disputes("open"):
        if dispute.task and dispute.task not in state.task_runs:
            state.questions.withdraw("verdict", question.subject)
    state.needs_task_list = False


def _on_task_started(state: State, event: events.TaskStarted) -> None:
    task_run = state.task_runs[event.task]
    task_run.status = "active"
    if not task_run.work.is_set_aside:
        task_run.work = Work()
    task_run.work.is_set_aside = False
    _take_in_hand(state, task_run)
    for check in task_run.task.checks:  # a task that is tried again is read again
        state.head.readings.pop(check.name, None)


def _take_in_hand(state: State, task_run: TaskRun) -> None:
    """A tester's files are goals only while their task is in hand."""
    history = state.test_history
    if state.task_in_hand:
        _set_testers_files_aside(state, state.task_in_hand)
    history.restore_testers_files(task_run.work.testers_files)
    task_run.work.testers_files = {}
    state.task_in_hand = task_run


def _set_testers_files_aside(state: State, task_run: TaskRun) -> None:
    paths = state.test_history.testers_files(among=task_run.acceptance_files)
    task_run.work.testers_files = state.test_history.set_aside(paths, state.head.commit)


def _let_go_of_task(state: State) -> None:
    """Work between tasks goes on from where the last one left off."""
    last = state.work
    state.own_work = Work(iteration=last.iteration, kept=last.kept, reverted=last.reverted, direction=last.direction)
    state.task_in_hand = None


def _on_drafted(state: State, event: events.Drafted) -> None:
    work = state.task_runs[event.task].work
    if event.made:
        work.draft = event
        state.slots_at_work -= {work.calling_in}
    work.calling_in = None


def _on_task_ended(state: State, event: events.TaskEnded) -> None:
    task_run = state.task_runs[event.task]
    task_run.status = event.state
    task_run.ended_on_claim = event.claimed
    task_run.is_unchanged |= event.claimed and not task_run.work.kept
    for name in event.skipped:
        state.task_runs[name].status = "skipped"
    state.rests_on_claim |= event.claimed
    task_run.work.is_set_aside = bool(state.questions.open_dispute(event.task))
    if event.state == "blocked" and not task_run.work.is_set_aside:
        state.questions.ask("task", event.task, state.blocked_on)
    if task_run.work.is_blocked:
        state.blocked_on = ""
    task_run.work.measured_trees = {}
    _let_go_of_task(state)
    if task_run.added and state.round.was_finished:  # the task's claim is none for the spec's goal, but that had one
        state.work.is_claimed = True
        state.work.streaks.idle_claims = 1
    if task_run.work.is_set_aside:
        _set_testers_files_aside(state, task_run)
    else:
        _drop_testers_files(state, task_run)
    if event.replaces is not None:
        state.test_history.add_generation(state.head.commit, event.replaces, state.head.readings)
    if event.commit and event.tree:
        state.test_history.needs_staging |= state.head.work_tree != state.head.tree
        state.head = Head(event.commit, event.tree, state.head.readings)
        state.commits.append(event.commit)
        for done in state.tasks_that_are("done"):
            done.is_ticked = True


def _drop_testers_files(state: State, task_run: TaskRun) -> None:
    """They are goals of that task alone. Those that were written for the whole run outlast a merge or a request."""
    history = state.test_history
    paths = history.testers_files(among=task_run.acceptance_files)
    for path in paths:
        history.take_back(path)
        state.questions.withdraw("amendment", path)
        state.tester.red_files.discard(path)
    history.set_aside(paths, state.head.commit)


def _put_back_unfinished_work(state: State) -> None:
    """Any attempts in hand have been settled. Each active task starts over when its turn comes."""
    state.work.slots = 0  # an iteration may have ended before it had one
    state.work.origin = None
    _put_off_merge(state)
    if state.task_in_hand:
        _drop_testers_files(state, state.task_in_hand)
        _let_go_of_task(state)
    for task_run in state.tasks_that_are("active"):
        task_run.status = "pending"


# Answers


def _on_answered(state: State, event: events.Answered) -> None:
    state.head.asked_at[event.check] = event.at
    if event.passed:
        state.head.answered.add(event.check)
    elif event.passed is not None:
        _refuse_head(state, event.objection)
        if event.by == "human":
            state.rejections.append(event.reason)


def _refuse_head(state: State, objection: str) -> None:
    state.head.is_refused = True
    state.head.objection = objection
    state.work.is_claimed = False
    state.work.streaks = Streaks()


def _on_question_answered(state: State, event: events.QuestionAnswered) -> None:
    question = state.questions.by_id[event.question]
    question.status = "approved" if event.approved else "rejected"
    question.answer = event.note
    state.head.delivered_at = None  # the pull request must be told, and the work may now go further
    state.conclusion = None  # it was reached without this answer
    history = state.test_history
    match question.kind, question.status:
        case "task", _ if question.subject in state.task_runs:
            state.task_runs[question.subject].status = "pending"
        case "verdict", _ if question.dispute:
            _on_verdict_answered(state, question.dispute, approved=event.approved)
        case "finding", _:
            _on_finding_answered(state, question)
        case "amendment", "approved":
            history.approve(question.subject, question.after)
        case "amendment", "rejected":
            _reject_change(state, question)
            history.take_back(question.subject)
            undo = history.amended_on[question.subject], question.after
            history.goal_files[question.subject] = GoalFile("rejection", event.note, undo)
            history.needs_staging = True
        case "flag", "rejected":
            _reject_change(state, question)
            state.flagged[question.subject] = []  # so that the same lines are sent back again


def _reject_change(state: State, question: Question) -> None:
    _reject(state, question, f"A person rejected your change to {question.subject}.")


def _reject(state: State, question: Question, opening: str) -> None:
    objection = f"{opening} Their reason:\n\n{fenced(question.answer)}"
    if state.head.is_refused:
        objection = f"{state.head.objection}\n\n{objection}"
    _refuse_head(state, objection)
    _give_new_tries(state.work)
    if question.answer not in state.rejections:
        state.rejections.append(question.answer)


# What takes a run further: a resume, a request, a merge, or another spec


def _on_resumed(state: State, event: events.Resumed) -> None:
    state.document = with_overrides(state.document, **restore_json(event.overrides))
    state.spec = spec_of(state.document, state.started.spec)
    state.work_dir = Path(event.work_dir)
    state.seen = {}  # the machine may have changed: a dev server may hold the port by now
    for work in state.all_work:
        work.calling_in = None
    ending = state.ending
    state.ending = None
    # A killed or interrupted run goes on as if nothing had happened. So does one whose delivery failed.
    if not ending or ending.state == "interrupted" or (state.conclusion and state.conclusion.state != ending.state):
        return
    state.conclusion = None
    if ending.state != "waiting" and not event.is_answer:
        _start_afresh(state)


def _start_afresh(state: State) -> None:
    state.blocked_on = ""
    for work in state.all_work:
        _give_new_tries(work)
        work.is_blocked = False
    state.head.unconfirmed_at = None  # the user may have mended what the fresh checkout lacked
    for check in state.spec.all_checks:
        reading = state.head.readings.get(check.name)
        if check.kind == "judge" and reading and reading.outcome == "unmeasured":
            del state.head.readings[check.name]
    for task_run in state.tasks_that_are("stalled", "blocked", "skipped"):
        if task_run.added and task_run.status == "skipped":  # a later request took it over
            continue
        if state.questions.open_dispute(task_run.name):
            continue
        task_run.status = "pending"
        state.questions.withdraw("task", task_run.name)


def _on_reopened(state: State, event: events.Reopened) -> None:
    was_finished = bool(state.ending and state.ending.state in ("success", "improved", "waiting", "no_op"))
    _put_off_merge(state)
    for added in event.tasks:
        goal = added.goal
        if not added.merges:
            goal += _take_over_unmet_requests(state)
            state.tester.audits = 0
            state.tester.audited_tree = ""  # a claim that it needs no change is audited too
        state.task_runs[added.name] = TaskRun(Task(added.name, goal), added=added)
    state.has_tasks = True
    state.followed.update(event.items)
    state.ending = state.conclusion = None
    _start_afresh(state)
    state.round = Round(
        number=state.round.number + 1,
        iterations=state.iteration,
        usd=state.spend.known_usd,
        tokens=state.spend.tokens,
        seconds=event.elapsed,
        done_tasks=len(state.tasks_that_are("done", "skipped")),
        was_finished=was_finished or state.round.was_finished,
    )
    if event.replaces is not None:
        state.test_history.add_generation(state.head.commit, event.replaces, state.head.readings)


def _take_over_unmet_requests(state: State) -> str:
    """A new request may change or withdraw them, so they are not tried again on their own."""
    unmet = [it for it in state.tasks_that_are("stalled", "blocked") if it.added]
    for task_run in unmet:
        task_run.status = "skipped"
        state.questions.withdraw("task", task_run.name)
        if question := state.questions.open_dispute(task_run.name):
            state.questions.withdraw("verdict", question.subject)
    opening = "\n\nThis earlier request was not met. Meet it too, unless the one above changes or withdraws it:\n\n"
    return "".join(opening + it.task.goal for it in unmet)


def _on_merge_begun(state: State, event: events.MergeBegun) -> None:
    head, history = state.head, state.test_history
    before = decode(event.fork.readings, head.readings)
    theirs = decode(event.theirs.readings, head.readings)
    earlier = BeforeMerge(copy(head), deepcopy(history), dict(state.baseline), dict(state.at_base))
    history.move_onto(event.moved)
    state.side_commits += [event.merged, *event.moved.values()]
    for name, reading in theirs.items():
        if name in state.baseline:
            if event.base == event.commit:
                state.baseline[name] = reading
            elif not reading.samples:
                state.baseline[name] = expected_after_merge(before[name], state.baseline[name], reading)
            else:  # a number that they removed is no longer missed
                removed = before[name].samples.keys() - reading.samples.keys()
                left = {key: it for key, it in state.baseline[name].samples.items() if key not in removed}
                state.baseline[name] = replace(state.baseline[name], samples=left)
            if name in state.at_base:
                state.at_base[name] = state.baseline[name]
        history.follow(name, before[name], reading)
        history.note_red(history.origin, name, red_parts(reading))
    state.work.measured_trees = {}
    if event.is_fast_forward:
        state.head = Head(event.commit, event.theirs.tree, theirs)
        state.commits.append(event.commit)
        state.taken_in.add(event.commit)
        state.base, state.base_tree = event.base, event.base_tree
        state.work.is_claimed = True
        history.needs_staging = bool(history.goal_files)
        return
    # Numbers and opinions of two trees say nothing of their merge.
    runs = {check.name for check in state.spec.all_checks if check.kind == "run"}
    head.readings = {name: ours for name, ours in head.readings.items() if name in runs}
    for name in head.readings.keys() & theirs.keys():
        head.readings[name] = expected_after_merge(before[name], head.readings[name], theirs[name])
    head.staged_tree = event.merged_tree
    state.merge = Merge(event.commit, tuple(event.conflicts), event.base, event.base_tree, earlier, event.proposed_tree)


def _put_off_merge(state: State) -> None:
    """It is begun anew when the run goes on, by when a person may have made it."""
    if not (state.merge and state.task_in_hand) or state.work.slots:
        return
    before = state.merge.before
    state.head = before.head
    state.test_history = before.test_history
    state.baseline = before.baseline
    state.at_base = before.at_base
    state.merge = None
    state.task_in_hand.status = "pending"
    _let_go_of_task(state)


def _on_respecified(state: State, event: events.Respecified) -> None:
    _put_back_unfinished_work(state)
    old = {check.name: check for check in state.spec.all_checks}
    given = ("spec", "spec_file", "skills", "overlays", "frozen", "hold_out_is_secret", "spec_digest")
    state.started = structs.replace(state.started, **{name: getattr(event, name) for name in given})
    state.document = restore_json(event.spec.document)
    state.spec = spec_of(state.document, event.spec)
    state.spec_digests.append(event.spec_digest)
    state.checklists.add(state.spec.tasks.checklist or "")

    same = {check.name for check in state.spec.all_checks if old.get(check.name) == check}
    state.baseline = {name: reading for name, reading in state.baseline.items() if name in same}
    state.at_base = {name: reading for name, reading in state.at_base.items() if name in same}
    state.test_history.empty_checks &= same
    state.has_baseline = False
    head = state.head
    objection = head.objection if head.is_refused else ""
    state.head = Head(head.commit, head.tree, {}, head.staged_tree, objection=objection, is_refused=head.is_refused)

    state.ending = state.conclusion = None
    _start_afresh(state)
    state.work.is_claimed = False
    state.work.escalations = 0  # this and the direction came from the old spec's strategy
    state.work.direction = ""
    state.needs_task_list = bool(state.spec.tasks)
    if not state.spec.tasks:
        state.task_runs = {name: it for name, it in state.task_runs.items() if it.added}
        state.has_tasks = bool(state.task_runs)
    for text in event.notices:
        _add_notice(state, text)
