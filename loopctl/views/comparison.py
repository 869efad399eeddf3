"""The result of `loopctl compare`, as JSON and as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from msgspec import to_builtins

from loopctl.loop.state import intervals
from loopctl.loop.state.comparison import SIGNIFICANCE, Comparison, Trial, paired_test
from loopctl.loop.state.intervals import FAIR_RUNS, Estimate
from loopctl.text import dollars, plural

Result = Mapping[str, Any]
_ROWS = {
    "success_rate": ("success rate", "{:.0%}"),
    "iterations": ("iterations", "{:.1f}"),
    "cost_per_accepted_change": ("$ per accepted change", "{:.3f}"),
}
_FEWEST_DIFFERING = 6  # with which the paired test can find a difference


def result_of(comparison: Comparison, retired: Sequence[str]) -> dict[str, Any]:
    figures = _of_repeats(comparison) if comparison.mode == "repeat" else _of_history(comparison, retired)
    return {"base": comparison.base, **figures, "runs_left": len(comparison.due), "comparison": to_builtins(comparison)}


def _of_history(comparison: Comparison, retired: Sequence[str]) -> dict[str, Any]:
    sides = comparison.scored
    rows = [
        {
            "spec": spec,
            "tasks": len(trials),
            "solved": _solved(trials),
            "false_successes": sum(trial.is_false_success for trial in trials),
            "cost_usd": _cost(trials),
        }
        for spec, trials in zip(comparison.specs, sides, strict=True)
    ]
    count = len(sides[0])
    if len(sides) == 1:
        return {"history": rows, "metric": round(_solved(sides[0]) / count, 6) if count else None}
    test = paired_test(*sides)
    return {
        "history": rows,
        "only_a": test.only_a,
        "only_b": test.only_b,
        "success_rate_p": round(test.p, 6),
        "beyond_chance": ["success_rate"] if test.is_beyond_chance else [],
        "retired": list(retired),
        "metric": round((test.only_b - test.only_a) / count, 6) if count else None,
    }


def _of_repeats(comparison: Comparison) -> dict[str, Any]:
    a, b = comparison.scored
    estimates = [_estimates(a), _estimates(b)]
    gaps = {name: intervals.difference(estimates[0][name], estimates[1][name]) for name in _ROWS}
    sides = {
        key: {"spec": spec, "runs": [trial.run for trial in trials], **_rounded(found)}
        for key, spec, trials, found in zip("ab", comparison.specs, (a, b), estimates, strict=True)
    }
    p = intervals.fisher_p(_solved(a), _solved(b), len(a))
    clear = [name for name in _ROWS if (p < SIGNIFICANCE if name == "success_rate" else _excludes_0(gaps[name], a))]
    difference = _rounded(gaps)
    return {
        "repeat": len(a),
        **sides,
        "difference": difference,
        "success_rate_p": round(p, 6),
        "beyond_chance": clear,
        "metric": difference["success_rate"]["value"],
    }


def _excludes_0(gap: Estimate, trials: Sequence[Trial]) -> bool:
    if len(trials) < FAIR_RUNS or gap.low is None or gap.high is None:
        return False
    return round(gap.low, 6) > 0 or round(gap.high, 6) < 0


def _solved(trials: Sequence[Trial]) -> int:
    return sum(bool(trial.solved) for trial in trials)


def _cost(trials: Sequence[Trial]) -> float | None:
    if any(trial.cost_usd is None for trial in trials):
        return None
    return round(sum(trial.cost_usd or 0 for trial in trials), 6)


def _estimates(trials: Sequence[Trial]) -> dict[str, Estimate]:
    cost = Estimate(None)
    if _cost(trials) is not None:
        cost = intervals.ratio([trial.cost_usd or 0 for trial in trials], [trial.kept for trial in trials])
    iterations = intervals.ratio([trial.iterations for trial in trials], [1] * len(trials))
    return dict(zip(_ROWS, (intervals.rate(_solved(trials), len(trials)), iterations, cost), strict=True))


def _rounded(estimates: dict[str, Estimate]) -> dict[str, dict[str, float | None]]:
    return {
        name: {key: value if value is None else round(value, 6) for key, value in asdict(estimate).items()}
        for name, estimate in estimates.items()
    }


def comparison_table(comparison: Comparison, retired: Sequence[str]) -> str:
    result = result_of(comparison, retired)
    rows = table_of(result)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    legend = [f"{letter}: {spec}" for letter, spec in zip("AB", comparison.specs, strict=False)]
    return "\n".join([*legend, scope_of(comparison), "", *table, "", *conclusion_of(comparison, result)]).rstrip()


def scope_of(comparison: Comparison) -> str:
    count = len(comparison.scored[0])
    scope = f"{plural(count, 'run')} each" if comparison.mode == "repeat" else plural(count, "past commit")
    if comparison.shard != (1, 1):
        scope += " in shard {}/{}".format(*comparison.shard)
    return f"{scope}, with 95% intervals"


def table_of(result: Result) -> list[list[str]]:
    """Its first row is the heading."""
    if "history" not in result:
        rows = [
            [title, *(_cell(result[side][key], style) for side in ("a", "b", "difference"))]
            for key, (title, style) in _ROWS.items()
        ]
        return [["", "A", "B", "B - A"], *rows]
    sides = result["history"]
    rates = [asdict(intervals.rate(side["solved"], side["tasks"])) for side in sides]
    return [
        ["", *"AB"[: len(sides)]],
        ["solved", *(f"{side['solved']} of {side['tasks']}" for side in sides)],
        ["success rate", *(_cell(rate, "{:.0%}") for rate in rates)],
        ["false successes", *(str(side["false_successes"]) for side in sides)],
        ["cost", *(dollars(side["cost_usd"]) for side in sides)],
    ]


def _cell(estimate: Mapping[str, float | None], style: str) -> str:
    value, low, high = (None if number is None else style.format(number) for number in estimate.values())
    return "unknown" if value is None else value if low is None else f"{value} ({low} to {high})"


def conclusion_of(comparison: Comparison, result: Result) -> list[str]:
    lines = []
    if comparison.mode == "repeat":
        lines = _conclusion_of_repeats(result)
    elif "only_a" in result:
        lines = _conclusion_of_pairs(result)
    if unscored := {trial.task for trial in comparison.trials if trial.solved is None}:
        lines.append(f"Left out, as a run or its sealed tests could not start: {plural(len(unscored), 'commit')}.")
    if comparison.due:
        lines.append(f"It is unfinished, with {plural(len(comparison.due), 'run')} left.")
    return lines


def _conclusion_of_repeats(result: Result) -> list[str]:
    clear = [
        f"{'higher' if result['difference'][key]['value'] > 0 else 'lower'} {_ROWS[key][0]}"
        for key in result["beyond_chance"]
    ]
    verdict = f"Beyond chance, B has: {', '.join(clear)}." if clear else "No difference stands out from chance."
    lines = [verdict, f"For the success rate, Fisher's exact test gives p = {result['success_rate_p']:.3g}."]
    if result["repeat"] < FAIR_RUNS:
        lines.append(f"Iterations and cost are judged only from --repeat {FAIR_RUNS} on.")
    return lines


def _conclusion_of_pairs(result: Result) -> list[str]:
    only_a = result["only_a"]
    only_b = result["only_b"]
    verdict = "No difference stands out from chance."
    if result["beyond_chance"]:
        verdict = f"Beyond chance, {'B' if only_b > only_a else 'A'} solves more."
    p = result["success_rate_p"]
    lines = [verdict, f"A alone solved {only_a}, and B alone {only_b}. McNemar's exact test gives p = {p:.3g}."]
    if only_a + only_b < _FEWEST_DIFFERING:
        lines.append(f"A difference can show only where they differ on {_FEWEST_DIFFERING} commits or more.")
    return lines + [f"Retired: {note}" for note in result["retired"]]
