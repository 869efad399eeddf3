"""One check's number over a run's iterations, and where that falls on a picture."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from loopctl.checks.reading import lower_is_better, score
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.spec.model import Check

_MOST_PLOTS = 4
_MOST_TICKS = 10
_FULL_WIDTH, _HALF_WIDTH = 900, 430
_ITERATIONS_IN_HALF_WIDTH = 30
_DENSE_ITERATIONS = 80
_SMALLEST_RANGE = 1e-300


@dataclass(frozen=True)
class Plot:
    HEIGHT: ClassVar = 190
    LEFT: ClassVar = 54
    TOP: ClassVar = 10
    BOTTOM: ClassVar = 146

    name: str
    unit: str
    is_pass_or_fail: bool
    target: float | None
    places: Mapping[int, int]  # of each iteration, from the left
    kept: Sequence[tuple[int, float]]  # the baseline, then each kept attempt
    attempts: Sequence[tuple[Attempt, float | None]]
    width: int = _FULL_WIDTH

    @property
    def iterations(self) -> int:
        return len(self.places) - 1

    @cached_property
    def span(self) -> tuple[float, float]:
        """Of the values, but for reverted ones so far out that they would flatten the rest."""
        tried = [value for _, value in self.attempts if value is not None]
        core = [value for _, value in (*self.kept, (None, self.target)) if value is not None] or tried
        low, high = min(core), max(core)
        reach = 2 * (high - low) or math.inf
        near = [value for value in tried if low - reach <= value <= high + reach]
        return min([low, *near]), max([high, *near])

    @cached_property
    def y_ticks(self) -> list[float]:
        """Round numbers that enclose the span."""
        low, high = (0, 1) if self.is_pass_or_fail else self.span
        if not _SMALLEST_RANGE < high - low < math.inf:
            return sorted({low, high})
        step = round_step((high - low) / 4)
        step = max(step, 1) if low % 1 == high % 1 == 0 else step
        return [number * step for number in range(math.floor(low / step), math.ceil(high / step) + 1)]

    @property
    def x_ticks(self) -> list[int]:
        return list(self.places)[:: max(int(round_step(max(self.iterations, 1) / _MOST_TICKS)), 1)]

    @property
    def is_dense(self) -> bool:
        return self.iterations >= _DENSE_ITERATIONS

    @property
    def is_flat(self) -> bool:
        return self.span[0] == self.span[1]

    def label(self, tick: float) -> str:
        for size, suffix in ((1e9, "G"), (1e6, "M")):
            if abs(tick) >= size and len(short := f"{tick / size:.10g}") <= 5:
                return short + suffix
        return f"{tick:,.10g}"

    def is_beyond(self, value: float) -> bool:
        return not min(self.y_ticks[0], self.span[0]) <= value <= max(self.y_ticks[-1], self.span[1])

    def x(self, iteration: int) -> float:
        share = self.places[iteration] / max(self.iterations, 1)
        return round(self.LEFT + 14 + (self.width - self.LEFT - 28) * share, 1)

    def y(self, value: float) -> float:
        low, high = self.y_ticks[0], self.y_ticks[-1]
        share = min(max((value - low) / (high - low), 0), 1) if high > low else 0.5
        return round(self.BOTTOM - share * (self.BOTTOM - self.TOP), 1)

    @property
    def staircase(self) -> str:
        """The SVG path of what was kept."""
        if not self.kept:
            return ""
        steps = "".join(f"H{self.x(iteration)}V{self.y(value)}" for iteration, value in self.kept[1:])
        return f"M{self.x(self.kept[0][0])},{self.y(self.kept[0][1])}{steps}H{self.x(list(self.places)[-1])}"


def places_of(state: State) -> dict[int, int]:
    """Each iteration's place in the order of verdicts. Tasks that run side by side finish in any order."""
    judged = [0, *(attempt.iteration for attempt in (*state.attempts, *state.work.in_hand))]
    iterations = dict.fromkeys([*judged, *range(max(judged), state.iteration + 1)])
    return {iteration: place for place, iteration in enumerate(iterations)}


def plots_of(state: State) -> list[Plot]:
    """The goals first, and among them those that moved."""
    checks = [c for c in state.spec.all_checks if c.name in state.baseline and c.role != "sealed"]
    plots = [(check, plot) for check in checks if (plot := _plot(state, check))]
    plots.sort(key=lambda pair: (not pair[0].is_goal, pair[1].is_flat))
    shown = [plot for number, (_, plot) in enumerate(plots[:_MOST_PLOTS]) if not number or not plot.is_flat]
    side_by_side = len(shown) > 1 and state.iteration <= _ITERATIONS_IN_HALF_WIDTH
    return [replace(plot, width=_HALF_WIDTH) for plot in shown] if side_by_side else shown


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.9)


def _plot(state: State, check: Check) -> Plot | None:
    attempts = [(attempt, attempt.scores.get(check.name)) for attempt in state.attempts if attempt.changed_anything]
    if all(value is None for _, value in attempts):
        return None
    start = state.at_base.get(check.name)
    points = [(0, score(start) if start else None), *((a.iteration, v) for a, v in attempts if a.outcome == "kept")]
    kept = [(iteration, value) for iteration, value in points if value is not None]
    # Another task's kept attempt need not run this check, and a cross would mark it as a failure.
    attempts = [(attempt, value) for attempt, value in attempts if value is not None or attempt.outcome != "kept"]
    attempts.sort(key=lambda pair: pair[0].outcome == "kept")  # drawn last, and so on top
    unit = _unit(state, check)
    target = None if len(state.baseline[check.name].samples) > 1 else check.target  # it holds for each, not their mean
    return Plot(check.name, unit or "1 is a pass", unit is None, target, places_of(state), kept, attempts)


def _unit(state: State, check: Check) -> str | None:
    """None for a check that only passes or fails."""
    if check.kind == "metric":
        mean = "the mean of its numbers; " if len(state.baseline[check.name].samples) > 1 else ""
        by = "a model's number; " if check.level == 4 else ""
        return f"{by}{mean}{'lower' if lower_is_better(check) else 'higher'} is better"
    if check.compares:
        return "wins, as a model judged"
    if check.kind == "judge":
        return "criteria that a model judged to be met"
    if check.count:
        return "problems"
    return "passing cases" if state.head.readings.get(check.name, state.baseline[check.name]).cases else None
