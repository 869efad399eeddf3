"""95% intervals for comparing two loops over a few runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from loopctl.checks.noise import upper_tail

_Z = 1.959964
FAIR_RUNS = 5  # of each side. Fewer can agree by luck, and then their interval has no width


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None


def rate(successes: int, runs: int) -> Estimate:
    """Wilson's interval, which stays honest at 0 and at 100%."""
    if not runs:
        return Estimate(None)
    share, spread = successes / runs, _Z**2 / runs
    middle = (share + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(share * (1 - share) / runs + spread / (4 * runs)) / (1 + spread)
    return Estimate(share, max(middle - half, 0), min(middle + half, 1))


def fisher_p(successes_a: int, successes_b: int, runs: int) -> float:
    """Fisher's exact test, two-sided, for two sides of `runs` runs each."""
    total = successes_a + successes_b
    ways = [math.comb(runs, a) * math.comb(runs, total - a) for a in range(total + 1)]
    return sum(way for way in ways if way <= ways[successes_a]) / sum(ways)


def sign_test_p(only_a: int, only_b: int) -> float:
    """McNemar's exact test, two-sided, from the pairs in which only one side succeeded."""
    pairs = only_a + only_b
    ways = sum(math.comb(pairs, fewer) for fewer in range(min(only_a, only_b) + 1))
    return min(2 * ways / (1 << pairs), 1.0)


def ratio(amounts: Sequence[float], counts: Sequence[int]) -> Estimate:
    """The total amount for each count, with Student's interval on the residuals. With counts of 1 it is the mean."""
    if not sum(counts):
        return Estimate(None)
    value = sum(amounts) / sum(counts)
    if len(amounts) < 2:
        return Estimate(value)
    residuals = [amount - value * count for amount, count in zip(amounts, counts, strict=True)]
    half = _critical_t(len(amounts) - 1) * stdev(residuals) / math.sqrt(len(amounts)) / fmean(counts)
    return Estimate(value, max(value - half, 0), value + half)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """b minus a, from the two intervals, by Newcombe's square-and-add."""
    if a.value is None or b.value is None:
        return Estimate(None)
    value = b.value - a.value
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Estimate(value)
    below, above = math.hypot(b.value - b.low, a.high - a.value), math.hypot(b.high - b.value, a.value - a.low)
    return Estimate(value, value - below, value + above)


def _critical_t(freedom: int) -> float:
    low, high = 0.0, 20.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if upper_tail(middle, freedom) > 0.025 else (low, middle)
    return high
