"""A comparison as one HTML page, with a plot of what each side solved against what it spent."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from loopctl.loop.state.comparison import Comparison, Trial
from loopctl.views.comparison import conclusion_of, result_of, scope_of, table_of
from loopctl.views.report.html import render
from loopctl.views.report.plot import round_step

_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 850, 14, 250


class _Point(NamedTuple):
    x: float
    y: float
    trial: Trial


class _Plot(NamedTuple):
    unit: str
    x_ticks: list[tuple[float, str]]  # where, and its label
    y_ticks: list[tuple[float, str]]
    lines: list[list[_Point]]  # of each side: a point for each task


def comparison_page(comparison: Comparison, retired: Sequence[str]) -> str:
    result = result_of(comparison, retired)
    return render(
        "comparison.html",
        comparison=comparison,
        scope=scope_of(comparison),
        table=table_of(result),
        conclusion=conclusion_of(comparison, result),
        plot=_plot_of(comparison.scored),
        frame=(_LEFT, _RIGHT, _BOTTOM),
        trials={(trial.task, trial.side): trial for trial in comparison.trials},
    )


def _plot_of(sides: list[list[Trial]]) -> _Plot:
    """Where a price is missing, calls stand in for dollars."""
    costs = [trial.cost_usd for trials in sides for trial in trials]
    has_prices = None not in costs and any(costs)
    spent = [list(accumulate((it.cost_usd or 0) if has_prices else it.agent_calls for it in side)) for side in sides]
    xs = _ticks(max((amount for side in spent for amount in side), default=0), is_whole=not has_prices)
    ys = _ticks(len(sides[0]), is_whole=True)

    def x(amount: float) -> float:
        return round(_LEFT + amount / xs[-1] * (_RIGHT - _LEFT), 1)

    def y(solved: float) -> float:
        return round(_BOTTOM - solved / ys[-1] * (_BOTTOM - _TOP), 1)

    lines = [
        list(map(_Point, map(x, amounts), map(y, accumulate(int(bool(it.solved)) for it in trials)), trials))
        for amounts, trials in zip(spent, sides, strict=True)
    ]
    x_ticks = [(x(tick), f"${tick:,.6g}" if has_prices else f"{tick:,.0f}") for tick in xs]
    return _Plot("cost" if has_prices else "agent calls", x_ticks, [(y(tick), f"{tick:,.0f}") for tick in ys], lines)


def _ticks(highest: float, *, is_whole: bool) -> list[float]:
    highest = highest or 1
    step = round_step(highest / 5)
    if is_whole:
        step = max(step, 1)
    return [number * step for number in range(math.ceil(round(highest / step, 6)) + 1)]
