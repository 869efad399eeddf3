"""Tell a metric's real change from its noise."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from loopctl.spec.model import Check

WORTH_A_SECOND_LOOK = 0.15
WORSE = 0.01
CONFIRMED = 0.05


def chance_allowed(tries_since_last_keep: int) -> float:
    """Each fruitless try is another draw at a lucky reading, so the bar rises with them."""
    return max(0.01 / (1 + tries_since_last_keep), 0.0005)


def gain(check: Check, before: Sequence[float], after: Sequence[float]) -> float:
    difference = fmean(after) - fmean(before)
    return difference if check.direction == "max" else -difference


def is_better(check: Check, before: Sequence[float], after: Sequence[float], chance: float) -> bool:
    return _stands_out(check, before, after, gain(check, before, after), chance)


def is_worse(check: Check, before: Sequence[float], after: Sequence[float], chance: float = WORSE) -> bool:
    return _stands_out(check, before, after, -gain(check, before, after), chance)


def _stands_out(check: Check, before: Sequence[float], after: Sequence[float], change: float, chance: float) -> bool:
    margin = check.min_gain * abs(fmean(before)) if check.min_gain_is_relative else check.min_gain
    if change <= 0 or (change < margin and not math.isclose(change, margin)):
        return False
    if min(len(before), len(after)) < 2:
        return True
    # Student's t-test, one-sided, on the pooled variance.
    freedom = len(before) + len(after) - 2
    pooled = ((len(before) - 1) * variance(before) + (len(after) - 1) * variance(after)) / freedom
    error = math.sqrt(pooled * (1 / len(before) + 1 / len(after)))
    return error == 0 or upper_tail(change / error, freedom) < chance


def upper_tail(t: float, freedom: int) -> float:
    """P(T > t) for Student's distribution, by its finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    is_odd = freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = math.sin(angle) * total
    return (1 - (2 / math.pi * (angle + within) if is_odd else within)) / 2
