"""Under `strategy.explore`: when a line of attempts goes on from a reverted one, and from which. All pure."""

from collections import Counter

from loopctl.loop.policy import current
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State

_MISSES_BEFORE_A_LINE = 3


def metrics_that_may_lose(state: State) -> frozenset[str]:
    """A loss in these reverts an attempt as ever, but a line may still go on from it."""
    is_on = state.spec.strategy.explore and not state.merge
    return frozenset(check.name for check in current.open_metrics(state)) if is_on else frozenset()


def origins(state: State) -> list[Attempt]:
    """What the next iteration may go on from, best first. With none, it starts from the head."""
    if not metrics_that_may_lose(state):
        return []
    if state.work.streaks.on_line:
        return _next_on_the_line(state)
    return _starts(state) if _has_stopped_gaining(state) else []


def can_go_on_from(state: State, attempt: Attempt) -> bool:
    """Whether its tree broke nothing. One that was sent again has the verdict of its first time."""
    first = state.work.measured_trees.get(attempt.tree)
    if not (attempt.changed_anything and first and first.verdict) or first.outcome == "kept":
        return False
    may_lose = metrics_that_may_lose(state)
    return all(finding.is_loss_in(may_lose) for finding in first.verdict.regressions)


def _has_stopped_gaining(state: State) -> bool:
    streaks = state.work.streaks
    if streaks.idle_claims:  # the agent's word ends the run, once it has had a line
        return not streaks.explored
    period = min(_MISSES_BEFORE_A_LINE, state.spec.stop.max_stall or _MISSES_BEFORE_A_LINE)
    return streaks.stalled_on_head > 0 and streaks.stalled_on_head % period == 0


def _starts(state: State) -> list[Attempt]:
    """The best attempt for each set of changed files. Those that were gone on from least come first."""
    made_on_head = [it for it in state.attempts if it.start == state.head.work_tree and it.task == state.task_name]
    best: dict[frozenset[str], Attempt] = {}
    for attempt in _best_first(state, made_on_head):
        best.setdefault(frozenset(attempt.files), attempt)
    uses = Counter(it.origin.tree for it in made_on_head if it.origin)
    return sorted(best.values(), key=lambda it: uses[it.tree])


def _next_on_the_line(state: State) -> list[Attempt]:
    """It goes on from its latest step, even a worse one. A step that broke something is left out."""
    last = [it for it in state.attempts if it.iteration == state.work.iteration]
    is_given_up = all(it.is_empty and it.status == "done" for it in last)
    if is_given_up or state.work.streaks.on_line >= state.spec.strategy.explore:
        return []
    return _best_first(state, last) or [it.origin for it in last[:1] if it.origin]


def _best_first(state: State, attempts: list[Attempt]) -> list[Attempt]:
    """Of those that a line can go on from. A hidden metric has no say, as the choice would tell of it."""
    metrics = [check for check in current.open_metrics(state) if not check.hidden]

    def rank(attempt: Attempt) -> list[float]:
        scores = state.work.measured_trees[attempt.tree].scores
        return [(scores.get(it.name) or 0) * (-1 if it.direction == "max" else 1) for it in metrics]

    return sorted((it for it in reversed(attempts) if can_go_on_from(state, it)), key=rank)
