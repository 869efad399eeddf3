"""The stopping rule: why no further agent may be called. All pure."""

from loopctl.loop.policy import current, exploring
from loopctl.loop.state.account import Account
from loopctl.loop.state.records import Budget, Ending
from loopctl.loop.state.state import State
from loopctl.spec.model import DEFAULT_STALL, Stop
from loopctl.text import dollars, duration, listed, plural

FAILED_CALLS_ALLOWED = 3
DENIED_CALLS_ALLOWED = 2


def iteration_limit(state: State) -> int | None:
    """This and the next three limits are totals, which include what earlier rounds used."""
    stop = state.spec.stop
    if not stop.max_iterations:
        return None
    tasks = max(len(state.task_runs) - state.round.done_tasks, 1) if stop.max_iterations_is_default else 1
    return state.round.iterations + stop.max_iterations * tasks


def time_limit(account: Account) -> float:
    return account.round.seconds + account.spec.stop.max_seconds


def cost_limit(account: Account) -> float | None:
    return account.spec.stop.max_cost_usd and account.round.usd + account.spec.stop.max_cost_usd


def token_limit(account: Account) -> int | None:
    return account.spec.stop.max_tokens and account.round.tokens + account.spec.stop.max_tokens


def cost_left_usd(account: Account) -> float | None:
    stop, spend = account.spec.stop, account.spend
    limits = []
    if limit := cost_limit(account):
        limits.append(limit)
    if stop.max_cost_per_day_usd:
        limits.append(stop.max_cost_per_day_usd - spend.by_other_runs_today_usd)
    return round(min(limits) - spend.known_usd, 9) if limits else None


def default_cost_left_usd(account: Account) -> float | None:
    """None until a cost has been reported."""
    limit, spent = account.spec.stop.default_cost_usd, account.spend.known_usd
    return round(account.round.usd + limit - spent, 9) if limit and spent else None


def tokens_left(account: Account) -> int | None:
    limit = token_limit(account)
    return limit - account.spend.tokens if limit else None


def cost_limits(stop: Stop) -> str:
    limits = {"max_cost": stop.max_cost_usd, "max_cost_per_day": stop.max_cost_per_day_usd}
    return " and ".join(name for name, usd in limits.items() if usd)


def charged_in_full(runs: list[str]) -> str:
    return (
        f"the cost of {listed(runs, 3)} is unknown, and such a run counts as its whole max_cost, "
        "or without one as the whole day's allowance"
    )


def _spent(budget: Budget, limit: str, why: str = "") -> Ending:
    return Ending("exhausted", f"{budget} ({limit}) is spent{why}", budget=budget)


def out_of_time(account: Account, elapsed_seconds: float) -> Ending | None:
    limit = account.spec.stop.max_seconds
    return _spent("max_time", duration(limit)) if elapsed_seconds >= time_limit(account) else None


def spent_budget(account: Account, elapsed_seconds: float) -> Ending | None:
    """The budgets that also end an iteration in the middle."""
    return out_of_time(account, elapsed_seconds) or spent_on_calls(account)


def spent_on_calls(account: Account) -> Ending | None:
    """Why no call can be paid for, in any role."""
    stop, spend, left = account.spec.stop, account.spend, cost_left_usd(account)
    if left is not None and left <= 0:
        if stop.max_cost_usd and round(spend.known_usd - account.round.usd, 9) >= stop.max_cost_usd:
            return _spent("max_cost", dollars(stop.max_cost_usd))
        why = f": {charged_in_full(spend.unpriced_today)}" if spend.unpriced_today else ""
        return _spent("max_cost_per_day", dollars(stop.max_cost_per_day_usd), why)
    if (left_by_default := default_cost_left_usd(account)) is not None and left_by_default <= 0:
        return _spent("max_cost", f"{dollars(stop.default_cost_usd)}, the default")
    if stop.max_tokens and spend.tokens - account.round.tokens >= stop.max_tokens:
        return _spent("max_tokens", f"{stop.max_tokens:,}")
    if left is not None and spend.unpriced_since_resume:
        return Ending(
            "blocked",
            f"a call's cost is unknown, so {cost_limits(stop)} cannot be enforced. Use a model that has a price, or "
            "a command that writes `cost_usd` to $LOOP_RESULT. Or start a new run without that limit",
        )
    return account.no_more_calls


def is_stalled(state: State) -> bool:
    limit = state.spec.stop.max_stall
    is_stuck = _has_no_more_ideas(state) or (limit is not None and state.work.streaks.stalled_on_head >= limit)
    return is_stuck and not exploring.origins(state)


def _has_no_more_ideas(state: State) -> bool:
    """An open metric has no target, so nothing but the agent can say that there is no more to gain."""
    return bool(state.work.streaks.idle_claims and current.open_metrics(state) and current.is_green(state))


def why_stalled(state: State) -> str:
    if _has_no_more_ideas(state):
        return "the agent says that it has nothing more to try"
    return f"{plural(state.work.streaks.stalled, 'iteration')} in a row kept nothing"


def can_escalate(state: State) -> bool:
    limit = state.spec.stop.max_stall or DEFAULT_STALL
    is_stuck = (
        state.work.streaks.stalled_on_head >= limit
        or state.work.streaks.failed >= FAILED_CALLS_ALLOWED
        or _has_no_more_ideas(state)
    )
    return is_stuck and state.work.escalations < len(state.spec.strategy.escalate)


def reason_to_stop(state: State, elapsed_seconds: float) -> Ending | None:
    """Everything but a stall, which the caller may still answer with another agent or another task."""
    if state.blocked_on:
        return Ending("blocked", state.blocked_on)
    if state.work.streaks.failed >= FAILED_CALLS_ALLOWED and not can_escalate(state):
        failures = plural(state.work.streaks.failed, "agent call")
        return Ending("error", f"{failures} in a row failed and changed nothing: {state.attempts[-1].detail}")
    if state.work.streaks.denied >= DENIED_CALLS_ALLOWED:
        tools = listed(state.attempts[-1].denied_tools)
        return Ending("blocked", f"the agent changes nothing because it is denied {tools}. Allow that in agent.args")
    if ending := spent_budget(state, elapsed_seconds):
        return ending
    if (limit := iteration_limit(state)) and state.iteration >= limit:
        return _spent("max_iterations", str(limit - state.round.iterations))
    return None
