"""Tell a metric's real change from its noise.

Each of several numbers is another draw at a lucky reading, so they share the chance that one number is allowed.
A false alarm costs less than a false gain or a missed loss, so up to five numbers each have an alarm's whole chance.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev, variance

from loopctl.checks.reading import Samples
from loopctl.spec.model import Check
from loopctl.text import figure, listed

WORTH_A_SECOND_LOOK = 0.15
WORSE = 0.01
CONFIRMED = 0.05
WORSE_AT_THE_END = 0.002  # where a false alarm would cost the whole run
_ALARMS_NOT_SHARED = 5


def chance_allowed(tries_since_last_keep: int) -> float:
    """Each fruitless try is another draw at a lucky reading, so the bar rises with them."""
    return max(0.01 / (1 + tries_since_last_keep), 0.0005)


def gain(check: Check, before: Sequence[float], after: Sequence[float]) -> float:
    difference = fmean(after) - fmean(before)
    return difference if check.direction == "max" else -difference


def has_gained(check: Check, before: Samples, after: Samples) -> bool:
    if not before:
        return bool(after)
    return any(gain(check, before[key], after[key]) > 0 for key in _common(before, after))


def better_keys(check: Check, before: Samples, after: Samples, chance: float) -> list[str]:
    return _standing_out(check, before, after, chance / max(_draws(before, after), 1), sign=1)


def worse_keys(check: Check, before: Samples, after: Samples, chance: float = WORSE) -> list[str]:
    return _standing_out(check, before, after, _for_an_alarm(chance, before, after), sign=-1)


def is_better(check: Check, before: Samples, after: Samples, chance: float) -> bool:
    return bool(better_keys(check, before, after, chance))


def is_in_doubt(check: Check, before: Samples, after: Samples) -> bool:
    """A noisy difference is measured a second time before it is believed."""
    if not _draws(before, after):
        return False
    looks_better = _standing_out(check, before, after, _for_an_alarm(WORTH_A_SECOND_LOOK, before, after), sign=1)
    return bool((check.is_goal and looks_better) or worse_keys(check, before, after, CONFIRMED))


def _draws(before: Samples, after: Samples) -> int:
    """How many of the numbers are noisy."""
    return sum(len({*before[key]}) > 1 or len({*after[key]}) > 1 for key in _common(before, after))


def _for_an_alarm(chance: float, before: Samples, after: Samples) -> float:
    return chance / max(_draws(before, after) / _ALARMS_NOT_SHARED, 1)


def _common(before: Samples, after: Samples) -> list[str]:
    return [key for key in after if key in before]


def _standing_out(check: Check, before: Samples, after: Samples, chance: float, sign: int) -> list[str]:
    """The largest change first."""
    changes = {key: sign * gain(check, before[key], after[key]) for key in _common(before, after)}
    found = [key for key in changes if _stands_out(check, before[key], after[key], changes[key], chance)]
    return sorted(found, key=changes.__getitem__, reverse=True)


def describe_miss(check: Check, before: Samples, after: Samples) -> str:
    keys = sorted(_common(before, after), key=lambda key: -abs(gain(check, before[key], after[key])))
    return listed([f"{key} {_describe_miss(check, before[key], after[key])}".strip() for key in keys], 3)


def _describe_miss(check: Check, before: Sequence[float], after: Sequence[float]) -> str:
    """The numbers of a change that does not stand out either way, and why it does not."""
    change, numbers = gain(check, before, after), f"{_with_spread(before)} → {_with_spread(after)}"
    if change == 0:
        return f"{numbers}, no change"
    is_share = check.min_gain_is_relative and fmean(before)
    size = f"{100 * abs(change / fmean(before)):.3g}%" if is_share else figure(float(f"{abs(change):.3g}"))
    reasons = []
    if change > 0 and _is_below_min_gain(check, before, change):
        least = f"{100 * check.min_gain:g}%" if check.min_gain_is_relative else figure(check.min_gain)
        reasons.append(f"short of the {least} that counts as a gain")
    is_real = _stands_out(replace(check, min_gain=0), before, after, abs(change), WORSE)
    if not is_real or (change > 0 and not reasons):
        reasons.append("within the noise")
    why = f", which is {' and '.join(reasons)}" if reasons else ""
    return f"{numbers}, {'better' if change > 0 else 'worse'} by {size}{why}"


def _with_spread(samples: Sequence[float]) -> str:
    return figure(fmean(samples)) + (f" ± {stdev(samples):.2g}" if len(set(samples)) > 1 else "")


def _is_below_min_gain(check: Check, before: Sequence[float], change: float) -> bool:
    margin = check.min_gain * abs(fmean(before)) if check.min_gain_is_relative else check.min_gain
    return change < margin and not math.isclose(change, margin)


def _stands_out(check: Check, before: Sequence[float], after: Sequence[float], change: float, chance: float) -> bool:
    if change <= 0 or _is_below_min_gain(check, before, change):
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
