"""Which checks and agents apply now, and what the readings of the head say of them. All pure."""

from dataclasses import replace

from loopctl.agents.roles import Assumption
from loopctl.checks import noise
from loopctl.checks.reading import WHOLE_CHECK, Reading, red_cases
from loopctl.loop.state.questions import Question
from loopctl.loop.state.records import wording_of
from loopctl.loop.state.state import State
from loopctl.spec.model import AgentSpec, Check, Task, Tester
from loopctl.verify.findings import Excuse, Excuses, is_met
from loopctl.verify.reference import in_reading_order


def all_checks(state: State) -> list[Check]:
    """The spec's checks, those of finished tasks, and those of the current task.

    A finished task's checks guard the later ones, and are goals again when no task is left.
    """
    checks = list(state.spec.verification.checks)
    for it in state.task_runs.values():
        if it is state.task_in_hand:
            checks += it.task.checks
        elif it.status == "done":
            checks += [_as_guard(check) if state.task else check for check in it.task.checks]
    return checks


def _as_guard(check: Check) -> Check:
    return replace(check, role="guard") if check.is_goal and not check.is_deferred else check


def measured_checks(state: State) -> tuple[Check, ...]:
    """What is read on an attempt, cheapest first."""
    checks = all_checks(state)
    if state.task:  # the spec's final checks wait for the last task
        checks = [check for check in checks if check.role != "final" or check in state.task.checks]
    return in_reading_order(checks, state.baseline)


def goals(state: State) -> list[Check]:
    """What must pass to finish the current task, or else the run."""
    checks = state.task.checks if state.task else all_checks(state)
    return [check for check in checks if check.is_goal and not check.is_deferred]


def deferred_checks(state: State) -> list[Check]:
    return sorted((check for check in all_checks(state) if check.is_deferred), key=lambda check: check.kind == "field")


def sealed_checks(state: State) -> list[Check]:
    return [check for check in all_checks(state) if check.role == "sealed"]


def open_metrics(state: State) -> list[Check]:
    return [check for check in goals(state) if check.is_open_metric]


def is_led_by_a_judge(state: State) -> bool:
    """Then the budget may well end in the middle of a verdict, and what was won before still counts."""
    return any(check.compares for check in open_metrics(state))


def is_red_by_flakes_alone(state: State, check: Check, reading: Reading) -> bool:
    return not reading.passed and state.flaky.get(check.name, frozenset()) >= set(red_cases(reading) or [WHOLE_CHECK])


def is_green(state: State) -> bool:
    """No goal is known to fail, flakes aside. A final check may still be unread; the confirmation reads it."""
    excused = excuses(state)
    for check in goals(state):
        reading = state.head.readings.get(check.name)
        if reading is None:
            if check.role != "final":
                return False
        elif not is_met(check.name, reading, excused) and not is_red_by_flakes_alone(state, check, reading):
            return False
    return not state.test_history.red_checks(state.head.readings)


def excuses(state: State) -> Excuses:
    """What a person lets stay red. A task's own check may run such a case too."""
    if not state.excuses:
        return {}
    cases = frozenset(case for excuse in state.excuses.values() for case in excuse.cases) - {WHOLE_CHECK}
    found = dict(state.excuses)
    for task_run in state.task_runs.values():
        for check in task_run.task.checks:
            own = found.get(check.name, Excuse())
            found[check.name] = Excuse(own.cases | cases, own.count, own.samples) if check.kind == "run" else own
    return found


def approval_to_take_up(state: State) -> str | None:
    """The question whose approved attempt is yet to be committed for the work in hand."""
    for question, dispute in state.questions.disputes("approved"):
        if dispute.task == state.task_name and not dispute.is_taken_up:
            return question.id
    return None


def red_since_the_base(state: State) -> dict[str, Excuse]:
    """By goal, the failing cases, if nothing else keeps the head from being complete."""
    if state.test_history.red_checks(state.head.readings):
        return {}
    excused, found = excuses(state), {}
    for check in goals(state):
        reading, first = state.head.readings.get(check.name), state.baseline.get(check.name)
        if reading is None or is_met(check.name, reading, excused):
            continue
        red = frozenset(red_cases(reading)) - excused.get(check.name, Excuse()).cases
        if check.kind != "run" or check.is_secret or reading.count or not (red and first):
            return {}
        if not red.issubset(red_cases(first)):
            return {}
        found[check.name] = Excuse(red)
    return found


def waits_for_claim(state: State) -> bool:
    """Whether only the agent can say that the work is complete."""
    if state.task:
        return state.spec.stop.until == "done" or not goals(state)
    if state.spec.tasks:
        return False
    if state.spec.stop.until == "done":
        return True
    return bool(deferred_checks(state)) and not open_metrics(state) and _started_green(state)


def _started_green(state: State) -> bool:
    return all(check.name in state.baseline and state.baseline[check.name].passed for check in goals(state))


def gaining_metrics(state: State) -> list[Check]:
    """The open metrics that are better on the head than at the baseline."""

    def has_gained(check: Check) -> bool:
        before, after = state.baseline[check.name].samples, state.head.readings[check.name].samples
        return noise.has_gained(check, before, after)

    return [check for check in open_metrics(state) if check.name in state.head.readings and has_gained(check)]


def checks_to_cure(state: State) -> list[Check]:
    """Where flakes alone failed the confirmation, curing them is all the progress that is left to make."""
    head = state.head
    if head.unconfirmed_at is None or head.is_refused or state.added_task or _keep_rule(state) != "improved":
        return []
    read = (check for check in goals(state) if check.name in head.readings)
    return [check for check in read if is_red_by_flakes_alone(state, check, head.readings[check.name])]


def _keep_rule(state: State) -> str:
    default = "not_worse" if waits_for_claim(state) and not open_metrics(state) else "improved"
    return state.spec.verification.keep or default


def needs_progress(state: State) -> bool:
    # No check may be able to show that an objection is met, so then a change only has to break nothing.
    has_unmeasurable_work = bool(state.head.objection or state.tester.unsettled) and is_green(state)
    return _keep_rule(state) == "improved" and not has_unmeasurable_work and not state.added_task


def questions(state: State) -> list[Question]:
    """Those of the run so far, and each `human` check once the head has come that far."""
    head, found = state.head, list(state.questions.by_id.values())
    for number, check in enumerate((check for check in deferred_checks(state) if check.kind == "human"), 1):
        if check.name in head.answered:
            found.append(Question(f"h{number}", "human", check.name, check.question, "approved"))
        elif head.is_refused and check.name in head.asked_at:
            found.append(Question(f"h{number}", "human", check.name, check.question, "rejected"))
        elif head.confirmed and not head.is_refused:
            found.append(Question(f"h{number}", "human", check.name, check.question))
    return found


def open_questions(state: State) -> list[Question]:
    return [question for question in questions(state) if question.status == "open"]


def has_open_changes(state: State) -> bool:
    """Whether the branch has a change that a person is yet to approve, so that it may go no further."""
    return bool(state.questions.holding_back())


def unmended(state: State) -> list[Question]:
    """The changes that a person has rejected, and that the head still has."""
    latest = {(it.kind, it.subject): it for it in state.questions.by_id.values() if it.traits.holds_back}
    return [
        it
        for it in latest.values()
        if it.status == "rejected"
        and (it.subject in state.test_history.goal_files if it.traits.is_test_change else state.head.is_refused)
    ]


def is_held_back(state: State) -> bool:
    return has_open_changes(state) or bool(unmended(state))


def maker(state: State, slot: int = 1) -> AgentSpec:
    strategy = state.spec.strategy
    if state.work.escalations:
        return strategy.escalate[state.work.escalations - 1]
    agent = strategy.parallel_agents[slot - 1] if strategy.parallel_agents else state.spec.agent
    assert agent, "a run's agent is settled before its first event"
    return agent


def tester(state: State) -> Tester | None:
    """One that nobody asked for works only where a check can tell its tests apart."""
    found = state.spec.verification.tester
    if not (found and found.is_default):
        return found
    names = [check.name for check in all_checks(state) if check.kind == "run" and not check.is_secret]
    readings = state.head.readings
    has_cases = any(name in readings and readings[name].cases for name in names)
    return found if has_cases or not state.test_history.empty_checks.isdisjoint(names) else None


def assumptions(state: State) -> list[Assumption]:
    """The first answer to a question stands."""
    given = [Assumption(it.question, it.assumed) for it in state.spec.assumptions]
    found: dict[str, Assumption] = {}
    for it in (*given, *(it for call in state.tester.calls for it in call.report.unclear)):
        found.setdefault(wording_of(it.question), it)
    return list(found.values())


def next_task(state: State) -> Task | None:
    runs = state.task_runs
    ready = (it for it in state.tasks_that_are("pending") if all(runs[name].status == "done" for name in it.task.needs))
    # A person's commits come first, then the base's, then requests. The latest of each may settle the earlier ones.
    rank = {it.name: (not it.merges, it.is_sync, -age) for age, it in enumerate(state.added_tasks.values())}
    first = min(ready, key=lambda it: rank.get(it.name, (True, True, 0)), default=None)
    return first.task if first else None


def dependents(state: State, name: str) -> list[str]:
    """The waiting tasks that need this one, directly or not."""
    waiting = state.tasks_that_are("pending")
    found = [name]
    for known in found:
        found += [it.name for it in waiting if known in it.task.needs and it.name not in found]
    return found[1:]
