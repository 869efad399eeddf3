"""What the live view shows, taken from the state at one event so that another thread can draw it."""

from dataclasses import dataclass

from loopctl.checks.reading import describe, passing_count, red_cases, score
from loopctl.loop.policy import current
from loopctl.loop.policy.stopping import cost_limit, iteration_limit, time_limit, token_limit
from loopctl.loop.state.events import CallStarted, Event, RateLimited
from loopctl.loop.state.records import AttemptOutcome
from loopctl.loop.state.state import State
from loopctl.spec.model import Check
from loopctl.text import dollars, duration, figure
from loopctl.views.summarize import position, task_summary
from loopctl.views.summary import TaskSummary
from loopctl.views.wording import sparkline

_MOST_CHECKS = 6
_WORK_OF_ROLES = {"tester": "writing tests", "attacker": "trying to cheat the checks"}
_MOST_TASKS = 8
_TREND_POINTS = 20
_ATTEMPTS_SEARCHED = 400


@dataclass(frozen=True)
class Gauge:
    name: str
    text: str
    share: float | None = None  # of a bar
    trend: str = ""
    passed: bool = False


@dataclass(frozen=True)
class Status:
    title: str
    doing: str
    since: float  # by the wall clock
    elapsed_seconds: float  # at `since`
    max_seconds: float
    checks: tuple[Gauge, ...]
    outcomes: tuple[AttemptOutcome, ...]  # of the latest attempts
    score: str
    budgets: tuple[Gauge, ...]
    tasks: tuple[TaskSummary, ...]

    def time_budget(self, now: float) -> Gauge:
        elapsed = self.elapsed_seconds + max(now - self.since, 0)
        return Gauge("time", f"{duration(round(elapsed))} of {duration(self.max_seconds)}", elapsed / self.max_seconds)


def status_of(event: Event, state: State) -> Status:
    others = [it.task for it in state.tasks_that_are("active") if it is not state.task_in_hand]
    shown = [*current.measured_checks(state), *(check for task in others for check in task.checks if check.is_goal)]
    read = [check for check in shown if check.name in state.head.readings]
    checks = tuple(_check(state, check) for check in sorted(read, key=lambda check: not check.is_goal)[:_MOST_CHECKS])
    return Status(
        position(state),
        _doing(event, state),
        state.last_event_at,
        state.elapsed_seconds,
        time_limit(state),
        checks,
        tuple(attempt.outcome for attempt in state.attempts[-_TREND_POINTS:]),
        f"{state.kept:,} kept, {state.reverted:,} reverted",
        _budgets(state),
        _tasks_around_the_work(state),
    )


def _tasks_around_the_work(state: State) -> tuple[TaskSummary, ...]:
    """Where not all fit: the active tasks, then their neighbours in the plan, in the plan's order."""
    tasks = list(state.task_runs.values())
    states = [task.status for task in tasks]
    here = next((states.index(now) for now in ("active", "pending") if now in states), len(states))
    nearest = sorted(range(len(tasks)), key=lambda index: (states[index] != "active", abs(index - here)))
    return tuple(task_summary(state, tasks[index]) for index in sorted(nearest[:_MOST_TASKS]))


def _doing(event: Event, state: State) -> str:
    if isinstance(event, RateLimited):
        return f"waiting {duration(event.seconds)} for a rate limit"
    if isinstance(event, CallStarted) and event.role != "maker":
        return f"the {event.role} is {_WORK_OF_ROLES.get(event.role, 'reading')}"
    if len(state.slots_at_work) > 1:
        return f"{len(state.slots_at_work)} agents are at work"
    if state.slots_at_work:
        job = "fixing its attempt" if any(a.slot in state.slots_at_work for a in state.work.in_hand) else "at work"
        job += f", going on from attempt {state.work.origin.name}" if state.work.origin else ""
        maker = state.limits.makers_by_slot.get(min(state.slots_at_work), "command")
        return f"{'the agent' if maker == 'command' else maker} is {job}"
    if state.work.in_hand:
        return "checking the attempt"
    if state.conclusion or state.head.confirmed:
        return "finishing"
    if not state.has_baseline:
        return "setting up and running the checks"
    is_due = not state.work.slots and current.is_green(state) and not current.open_metrics(state)
    return "confirming" if is_due else "preparing"


def _check(state: State, check: Check) -> Gauge:
    reading = state.head.readings[check.name]
    name = f"{check.name} (judge)" if check.kind == "judge" else check.name
    if reading.cases and reading.count is None:
        passing = passing_count(reading)
        share = passing / max(passing + len(red_cases(reading)), 1)
        return Gauge(name, describe(reading), share, passed=reading.passed)
    if reading.value is None and reading.count is None:
        return Gauge(name, describe(reading), passed=reading.passed)
    first = score(state.at_base[check.name]) if check.name in state.at_base else None
    kept = (a.scores.get(check.name) for a in state.attempts[-_ATTEMPTS_SEARCHED:] if a.outcome == "kept")
    trend = sparkline([value for value in (first, *kept) if value is not None][-_TREND_POINTS:])
    start = f", from {figure(first)}" if trend and first is not None and len(reading.samples) < 2 else ""
    target = f", target {figure(check.target)}" if check.target is not None else ""
    return Gauge(name, describe(reading) + start + target, trend=trend, passed=reading.passed)


def _budgets(state: State) -> tuple[Gauge, ...]:
    stop, spend, budgets = state.spec.stop, state.spend, []
    if limit := iteration_limit(state):
        budgets.append(Gauge("iterations", f"{state.iteration} of {limit}", state.iteration / limit))
    spent = dollars(spend.known_usd)
    if spend.unpriced_calls:
        spent = f"at least {spent}" if spend.known_usd else "unknown"
    elif spend.usd is None and not spend.known_usd:
        spent = "not known yet"
    if most_usd := cost_limit(state):
        budgets.append(Gauge("cost", f"{spent} of {dollars(most_usd)}", spend.known_usd / most_usd))
    elif spend.calls:
        budgets.append(Gauge("cost", spent))
    if daily := stop.max_cost_per_day_usd:
        today = spend.known_usd + spend.by_other_runs_today_usd
        spent_today = f"at least {dollars(today)}" if spend.unpriced_calls else dollars(today)
        budgets.append(Gauge("cost today", f"{spent_today if today else spent} of {dollars(daily)}", today / daily))
    if most_tokens := token_limit(state):
        budgets.append(Gauge("tokens", f"{spend.tokens:,} of {most_tokens:,}", spend.tokens / most_tokens))
    return tuple(budgets)
