"""Choose the next piece of work from the state alone."""

from dataclasses import dataclass

from loopctl.checks.reading import describe, describe_moves
from loopctl.loop.policy import current, exploring, steps, stopping
from loopctl.loop.policy.proof import proof_of
from loopctl.loop.policy.steps import Conclude, Step
from loopctl.loop.state.records import WORD_ALONE, Ending
from loopctl.loop.state.state import State
from loopctl.redaction import NOT_SHARED
from loopctl.spec.model import LEVELS, Check
from loopctl.text import duration, listed, plural
from loopctl.verify.reference import are_finals_due


@dataclass(frozen=True)
class Clock:
    elapsed_seconds: float  # of this run, without the time that it was parked
    now: float


def next_step(state: State, clock: Clock) -> Step:
    if state.spec.strategy.tasks_at_once > 1 and state.has_baseline and not state.conclusion:
        return _side_by_side(state, clock)
    return _for_task_in_hand(state, clock)


def _side_by_side(state: State, clock: Clock) -> Step:
    """Under `tasks_at_once`, agents work in the background, and their work is measured one task at a time."""
    active, work = state.tasks_that_are("active"), state.work
    busy_slots = {it.work.calling_in for it in active if it.work.calling_in}
    if stopping.out_of_time(state, clock.elapsed_seconds):  # which ends the agents too
        return steps.AwaitDraft() if busy_slots else _for_task_in_hand(state, clock)
    if work.calling_in or (active and not state.task):
        return _another_task(state, clock)
    if state.task and state.test_history.needs_staging:
        return steps.Stage()
    step = _for_task_in_hand(state, clock)
    if work.draft and not isinstance(step, steps.ReadHead):
        return steps.TakeDraft()
    if state.task and not state.added_task and isinstance(step, steps.Propose | steps.AskTester):
        slot = min(set(range(2, len(busy_slots) + 3)) - busy_slots)  # slot 1 does the measuring
        return steps.Dispatch("maker" if isinstance(step, steps.Propose) else "tester", slot)
    if isinstance(step, Conclude) and not state.merge:  # work that was paid for is measured before the run ends
        if drafted := [it.name for it in active if it.work.draft]:
            return steps.SwitchTask(drafted[0])
        if busy_slots:
            return steps.AwaitDraft()
    return step


def _another_task(state: State, clock: Clock) -> Step:
    """Setting an agent to work comes before measuring, so that none is idle meanwhile."""
    active, waiting = state.tasks_that_are("active"), current.next_task(state)
    has_room = len(active) < state.spec.strategy.tasks_at_once
    if waiting and has_room and not stopping.reason_to_stop(state, clock.elapsed_seconds):
        return steps.StartTask(waiting)
    ready = [it for it in active if not it.work.calling_in]
    if not ready:
        return steps.AwaitDraft()
    idle_first = min(ready, key=lambda it: it.work.draft.at if it.work.draft else 0)
    return steps.SwitchTask(idle_first.name)


def _for_task_in_hand(state: State, clock: Clock) -> Step:
    if state.conclusion:
        return _closing(state, state.conclusion)
    out_of_time = stopping.out_of_time(state, clock.elapsed_seconds)
    if state.needs_task_list:
        return Conclude(out_of_time) if out_of_time else steps.ListTasks()
    if (unread := _unread_checks(state)) or not state.has_baseline:
        return Conclude(out_of_time) if out_of_time else steps.ReadHead(unread)
    if state.work.slots:
        step = _within_iteration(state, clock)
        return step or _stopping(state, clock, out_of_time)
    if state.test_history.needs_staging:
        return Conclude(out_of_time) if out_of_time else steps.Stage()
    return _disputed(state) or _between_tasks(state, clock) or _if_complete(state, clock) or _going_on(state, clock)


def _unread_checks(state: State) -> tuple[Check, ...]:
    if state.merge:  # its work tree may not even parse
        return ()
    checks = [check for check in current.measured_checks(state) if check.name not in state.head.readings]
    # Under `done` the final checks wait for the claim.
    finals_due = are_finals_due(current.goals(state), state.head.readings, current.excuses(state)) and (
        not current.waits_for_claim(state) or state.work.is_claimed
    )
    # Later on, the run's final checks are read with an attempt or in the confirmation.
    finals_are_ours = state.task or not (state.iteration or current.next_task(state))
    first = [check for check in checks if check.role != "final"]
    # Without a first reading, these could show no gain.
    compared = [*current.sealed_checks(state), *current.open_metrics(state)]
    first += [check for check in compared if check.name not in state.baseline and check not in first]
    return tuple(first or (checks if finals_due and finals_are_ours else ()))


def _within_iteration(state: State, clock: Clock) -> Step | None:
    """None where a budget ended on unmeasured work, which a resumed run then takes up."""
    latest = state.work.latest_in_slots()
    if not latest and (question := current.approval_to_take_up(state)):
        return steps.TakeApproved(question)
    is_for_a_person = any(attempt.is_for_a_person for attempt in latest)
    can_call = not (is_for_a_person or stopping.spent_budget(state, clock.elapsed_seconds))
    if can_call and (missing := set(range(1, state.work.slots + 1)) - {attempt.slot for attempt in latest}):
        return steps.Propose(tuple(sorted(missing)))
    if unjudged := [attempt.slot for attempt in latest if not attempt.is_empty and not attempt.verdict]:
        is_over = stopping.spent_budget if current.is_led_by_a_judge(state) else stopping.out_of_time
        return None if is_over(state, clock.elapsed_seconds) else steps.Verify(tuple(unjudged))
    if can_call and not any(attempt.verdict and attempt.verdict.keep for attempt in latest):
        # What git's merge broke is no fault of the agent's, so mending it uses up no repair.
        allowed = state.spec.verification.repairs + sum(
            not it.call or it.has_new_conflicts for it in state.work.in_hand
        )
        # On a line, the next iteration goes on from an attempt that broke nothing.
        to_mend = [a for a in latest if not (a.is_empty or (a.origin and exploring.can_go_on_from(state, a)))]
        if slots := [a.slot for a in to_mend if a.repair < allowed and a.status != "blocked"]:
            return steps.Propose(tuple(slots))
    return steps.Settle() if latest else None


def _disputed(state: State) -> Step | None:
    """Work whose verdict is disputed spends nothing until a person has answered. An approval needs no budget."""
    if state.task and state.added_task and state.added_task.merges and not state.merge:
        return None  # the merge is begun first
    if not state.task and current.next_task(state):
        return None
    if current.approval_to_take_up(state):
        return steps.Begin()
    if state.questions.open_dispute(state.task_name):
        if state.task and not state.merge:
            return steps.EndTask(state.task, "blocked")
        return _waiting_for_a_ruling(state)
    insists = state.spec.stop.until == "done" and state.work.is_claimed and state.work.streaks.claims >= 2
    if not insists or not state.kept or state.head.is_refused or state.questions.is_upheld(state.head.tree):
        return None
    left_red = current.red_since_the_base(state)
    return steps.DisputeClaim(left_red) if left_red else None


def _waiting_for_a_ruling(state: State) -> Step:
    subjects = listed([question.subject for question in state.questions.open("verdict")], 3)
    return Conclude(Ending("waiting", f"the agent disputes the verdict, and a person may accept {subjects}"))


def _is_complete(state: State) -> bool:
    if state.work.has_unseen_findings:
        return False
    if current.waits_for_claim(state):
        return state.work.is_claimed and current.is_green(state)
    return current.is_green(state) and not current.open_metrics(state)


def _between_tasks(state: State, clock: Clock) -> Step | None:
    if (added := state.added_task) and added.merges and not state.work.is_claimed:
        return None if state.merge else steps.BeginMerge(added)
    if state.task and added and added.merges:
        return steps.EndTask(state.task, "done")
    if state.task:
        if state.work.is_blocked and not _is_complete(state):
            return steps.EndTask(state.task, "blocked")
        has_gained = stopping.is_stalled(state) and current.is_green(state) and current.gaining_metrics(state)
        if _is_complete(state) or has_gained:
            return _committing_tests(state, clock) or steps.EndTask(state.task, "done")
        return None
    if task := current.next_task(state):
        return steps.StartTask(task)
    if blocked := state.questions.open("task"):
        return Conclude(Ending("blocked", listed([f"{it.subject}: {it.reason}" for it in blocked], 3)))
    if state.questions.open("verdict"):
        return _waiting_for_a_ruling(state)
    if stalled := [it.name for it in state.tasks_that_are("stalled")]:
        done = len(state.tasks_that_are("done"))
        return Conclude(
            Ending("stalled", f"{done} of {len(state.task_runs)} tasks are done; stalled: {listed(stalled)}")
        )
    return None


def _if_complete(state: State, clock: Clock) -> Step | None:
    if state.tasks_that_are("active") or not _is_complete(state) or not _may_be_confirmed(state):
        return None
    if not state.commits:
        if state.iteration and (step := _auditing(state, clock)):
            return step
        if state.iteration and not state.head.confirmed:
            return steps.Confirm()
        return _waiting_for_approval(state) or Conclude(Ending("no_op", _why_nothing_to_do(state)))
    if current.open_metrics(state):
        return _stopping(state, clock, Ending("stalled", "the agent says that the work is done"))
    proof = proof_of(state)
    claim = (
        "the agent says that the work is done, and " if current.waits_for_claim(state) or state.rests_on_claim else ""
    )
    confirmed = f"{claim}every goal is confirmed, at level {state.level} ({LEVELS[state.level]})"
    reason = confirmed if proof else f"the checks pass, but {WORD_ALONE}"
    if unchanged := [it.name for it in state.task_runs.values() if it.is_unchanged]:
        reason += f"; claimed with no change: {listed(unchanged)}"
    if any(attempt.is_overruled for attempt in state.attempts) or state.excuses:
        reason += ", but for what a person overruled"
    return _proving(state, clock) or Conclude(Ending("success", reason))


def _may_be_confirmed(state: State) -> bool:
    """A head that failed its confirmation gets another only for a flake, and then once an iteration."""
    head = state.head
    if head.is_refused or head.unconfirmed_at is None:
        return not head.is_refused
    red = [(check, head.readings[check.name]) for check in current.all_checks(state) if check.name in head.readings]
    return head.unconfirmed_at < state.iteration and any(current.is_red_by_flakes_alone(state, *pair) for pair in red)


def _why_nothing_to_do(state: State) -> str:
    if state.iteration:
        return "the agent found nothing to change, and every goal passes" + (
            ". No box is ticked" if state.spec.tasks.checklist else ""
        )
    if state.work_item and not state.spec.tasks:
        return "every goal already passes, so no check describes the work item. Add `--until done` for such work"
    if state.has_tasks:
        return "no task is left, and every goal passes"
    return "every goal already passes. For work that no check describes, add `--until done`"


def _proving(state: State, clock: Clock) -> Step | None:
    """In order: the tester, a fresh checkout, a person, questions, delivery, the field. None once all pass."""
    head = state.head
    if step := _committing_tests(state, clock) or _auditing(state, clock):
        return step
    if not head.confirmed:
        return steps.Confirm()
    for check in current.deferred_checks(state):
        if check.name in head.answered:
            continue
        if check.kind == "human":
            return steps.AskHuman(check)
        if current.has_open_changes(state):
            break
        if head.delivered_at is None:
            return steps.DeliverWork()
        if clock.now >= (due := head.delivered_at + check.after_seconds):
            return steps.AskField(check)
        return Conclude(Ending("waiting", f"{check.name} is asked in {duration(due - clock.now)}", due=due))
    return _waiting_for_approval(state)


def _waiting_for_approval(state: State) -> Step | None:
    needs = []
    if paths := [it.subject for it in state.questions.holding_back() if it.kind != "finding"]:
        needs.append(f"a person must approve the changes to {listed(paths, 3)}")
    if findings := state.questions.open("finding"):
        needs.append(f"a person must rule on {plural(len(findings), 'finding')} that no test shows")
    if not needs:
        return None
    return Conclude(Ending("waiting", f"the checks pass, and {', and '.join(needs)}"))


def _committing_tests(state: State, clock: Clock) -> Step | None:
    """Tests alone are no reason to make a branch."""
    history = state.test_history
    if not state.commits or state.head.is_refused or not history.testers_files(among=history.goal_files):
        return None
    out_of_time = stopping.out_of_time(state, clock.elapsed_seconds)
    return Conclude(out_of_time) if out_of_time else steps.CommitTests()


def _auditing(state: State, clock: Clock) -> Step | None:
    tester, record = current.tester(state), state.tester
    if not tester or "after" not in tester.when:
        return None
    if record.audits >= tester.rounds or record.audited_tree == state.head.tree:
        return None
    spent = stopping.spent_budget(state, clock.elapsed_seconds)
    return Conclude(spent) if spent else steps.AskTester("after")


def _needs_acceptance_tests(state: State) -> bool:
    tester = current.tester(state)
    if not tester or "before" not in tester.when or (state.has_tasks and not state.task) or state.merge:
        return False
    if tester.is_default and not current.waits_for_claim(state):  # a task that has checks of its own
        return False
    return not state.work.has_acceptance_tests


def _needs_attack(state: State) -> bool:
    tester = current.tester(state)
    if not tester or "attack" not in tester.when or (state.has_tasks and not state.task) or state.merge:
        return False
    return not state.work.attack or state.work.attack.outcome in ("unjudged", "passed")


def _going_on(state: State, clock: Clock) -> Step:
    if ending := stopping.reason_to_stop(state, clock.elapsed_seconds):
        return _stopping(state, clock, ending)
    if stopping.can_escalate(state):
        return steps.Escalate()
    if stopping.is_stalled(state):
        if state.task and not state.merge:
            return steps.EndTask(state.task, "stalled")
        unmerged = f"{state.task.name} is not done: " if state.task else ""
        return _stopping(state, clock, Ending("stalled", unmerged + stopping.why_stalled(state)))
    if unexplained := _failing_elsewhere(state):
        return steps.ReadHead(unexplained)
    if _needs_acceptance_tests(state):
        return steps.AskTester("before")
    if _needs_attack(state):
        return steps.Attack()
    if state.spec.strategy.controller and state.directed_after < state.iteration:
        return steps.Consult()
    return steps.Begin()


def _failing_elsewhere(state: State) -> tuple[Check, ...]:
    """Those that another clone read on the head. Their output stayed there, and the agent needs it."""
    if state.merge:
        return ()
    unexplained = {name for name, it in state.head.readings.items() if it.detail == NOT_SHARED and not it.passed}
    return tuple(it for it in current.measured_checks(state) if it.kind == "run" and it.name in unexplained)


def _stopping(state: State, clock: Clock, ending: Ending | None) -> Step:
    """An open metric has no end but a limit, so there a limit can still mean `improved`."""
    ending = ending or stopping.spent_budget(state, clock.elapsed_seconds)
    assert ending
    if ending.state not in ("exhausted", "stalled") or state.task or not current.open_metrics(state):
        return Conclude(ending)
    gaining = current.gaining_metrics(state) if state.commits else []
    if not gaining or state.head.unconfirmed_at is not None:
        return Conclude(Ending("stalled", f"no gain was confirmed, and {ending.reason}", budget=ending.budget))
    if not current.is_green(state) or state.head.is_refused:
        return Conclude(ending)
    gains = [_gain(state, check) for check in gaining]
    return _proving(state, clock) or Conclude(
        Ending("improved", f"{listed(gains)}, and {ending.reason}", budget=ending.budget)
    )


def _gain(state: State, check: Check) -> str:
    before, after = state.baseline[check.name], state.head.readings[check.name]
    if len(before.samples) > 1 and not check.compares:
        return f"{check.name} gained ({describe_moves(before.values, after.values)})"
    return f"{check.name} went from {describe(before) if before.samples else 'no reading'} to {describe(after)}"


def _closing(state: State, conclusion: Ending) -> Step:
    if state.commits and conclusion.state not in ("waiting", "error"):
        if current.sealed_checks(state) and state.head.sealed is None:
            return steps.Unseal()
        if conclusion.state in state.spec.deliver.states and state.head.delivered_at is None:
            return steps.DeliverWork()
    # A reviewer needs to see the work in order to answer. A `human` check holds it back, though.
    has_work_to_show = state.commits and state.head.delivered_at is None
    if conclusion.state == "waiting" and current.has_open_changes(state) and has_work_to_show:
        is_held = any(question.traits.is_check and question.status == "open" for question in current.questions(state))
        is_held |= bool(state.questions.open("verdict"))  # the work is not finished
        if not is_held and {"success", "improved"} & {*state.spec.deliver.states}:
            return steps.DeliverWork()
    return steps.End(conclusion)
