"""One check's number over a run's iterations, and where that falls on a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from loopctl.engine.evidence import lower_is_better, score
from loopctl.engine.state import Attempt, State
from loopctl.spec.model import Check

_MOST_PLOTS = 4
_MOST_TICKS = 10


@dataclass(frozen=True)
class Plot:
    WIDTH: ClassVar = 900
    HEIGHT: ClassVar = 210
    LEFT: ClassVar = 70
    RIGHT: ClassVar = 880
    TOP: ClassVar = 14
    BOTTOM: ClassVar = 160

    name: str
    unit: str
    target: float | None
    iterations: int
    kept: Sequence[tuple[int, float]]  # the baseline, then each kept attempt
    attempts: Sequence[tuple[Attempt, float | None]]

    @cached_property
    def _span(self) -> tuple[float, float]:
        values = [value for _, value in (*self.kept, *self.attempts, (None, self.target)) if value is not None]
        return min(values), max(values)

    def x(self, iteration: int) -> float:
        return round(self.LEFT + 14 + (self.RIGHT - self.LEFT - 28) * iteration / max(self.iterations, 1), 1)

    def y(self, value: float) -> float:
        low, high = self._span
        share = (value - low) / (high - low) if high > low else 0.5
        return round(self.BOTTOM - share * (self.BOTTOM - self.TOP), 1)

    @property
    def x_ticks(self) -> range:
        return range(0, self.iterations + 1, -(-max(self.iterations, 1) // _MOST_TICKS))

    @property
    def y_ticks(self) -> list[float]:
        low, high = self._span
        middle = (low + high) / 2
        return sorted({low, high, middle // 1 if low % 1 == high % 1 == 0 else float(f"{middle:.4g}")})

    @property
    def staircase(self) -> str:
        """The SVG path of what was kept."""
        if not self.kept:
            return ""
        steps = "".join(f"H{self.x(iteration)}V{self.y(value)}" for iteration, value in self.kept[1:])
        return f"M{self.x(self.kept[0][0])},{self.y(self.kept[0][1])}{steps}H{self.x(self.iterations)}"


def plots_of(state: State) -> list[Plot]:
    """The goals first, and among them those that moved."""
    checks = [c for c in state.spec.all_checks if c.name in state.baseline and c.role != "sealed"]
    plots = [(check, plot) for check in checks if (plot := _plot(state, check))]
    plots.sort(key=lambda pair: (not pair[0].is_goal, len(pair[1].y_ticks) == 1))
    return [plot for number, (_, plot) in enumerate(plots[:_MOST_PLOTS]) if not number or len(plot.y_ticks) > 1]


def _plot(state: State, check: Check) -> Plot | None:
    attempts = [(attempt, attempt.scores.get(check.name)) for attempt in state.attempts if attempt.changed_anything]
    if all(value is None for _, value in attempts):
        return None
    points = [(0, score(state.baseline[check.name])), *((a.iteration, v) for a, v in attempts if a.outcome == "kept")]
    kept = [(iteration, value) for iteration, value in points if value is not None]
    return Plot(check.name, _unit(state, check), check.target, state.iteration, kept, attempts)


def _unit(state: State, check: Check) -> str:
    if check.kind == "metric":
        return "lower is better" if lower_is_better(check) else "higher is better"
    if check.kind == "judge":
        return "criteria that a model judged to be met"
    if check.count:
        return "problems"
    return "passing cases" if state.head.readings.get(check.name, state.baseline[check.name]).cases else "1 is a pass"
