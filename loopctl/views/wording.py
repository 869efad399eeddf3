"""Phrases that the terminal and the reports share."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from loopctl.spec.model import RUNGS
from loopctl.text import dollars, duration, plural
from loopctl.views.lines import Tone

Result = Mapping[str, Any]  # see result.py

_SPARKS = "▁▂▃▄▅▆▇█"
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("success", "improved", "no_op", "kept", "done"), "good"),
    **dict.fromkeys(("error", "reverted"), "bad"),
    **dict.fromkeys(("blocked", "stalled", "exhausted", "waiting", "interrupted", "repaired", "skipped"), "warning"),
}
_CAVEATS = {4: " (a model's opinion, not a proof)", 5: " (a person's decision)"}


def tone_of(word: str) -> Tone:
    """Of a run's state, an attempt's outcome or a task's state."""
    return _TONES.get(word, "plain")


def rung(level: int) -> str:
    return f"level {level}, {RUNGS[level]}{_CAVEATS.get(level, '')}"


def evidence(result: Result) -> str:
    """The rung, and whether the end rests on checks or on the agent's word."""
    if result["state"] == "no_op":
        basis = "; the agent claimed that nothing was left to do" if result["completion"] == "claimed" else ""
    elif result["completion"] == "claimed":
        basis = f"; completion is claimed by the agent, not measured. The checks pass on {result['head'][:8]}"
    elif result["completion"]:
        how = "judged" if any(check["kind"] == "judge" for check in result["checks"]) else "measured"
        basis = f"; {how} on {result['head'][:8]}"
    else:
        basis = "; the goal is not confirmed"
    return rung(result["level"]) + basis


def check_title(check: Result) -> str:
    traits = [
        *([check["role"]] if check["role"] != "goal" else []),
        *(["hidden"] if check["hidden"] else []),
        *([RUNGS[check["level"]]] if check["level"] > 2 else []),
    ]
    return f"{check['name']} ({', '.join(traits)})" if traits else str(check["name"])


def work(result: Result) -> str:
    counts = f"{result['kept']:,} kept, {result['reverted']:,} reverted"
    return f"{plural(result['iterations'], 'iteration')} in {duration(result['seconds'])}: {counts}"


def spent(result: Result) -> str:
    """An unknown cost is never shown as nothing."""
    if result["cost_usd"] is None and result["known_cost_usd"]:
        return f"at least {dollars(result['known_cost_usd'])}"
    return dollars(result["cost_usd"])


def cost(result: Result) -> str:
    words = f"{spent(result)} for {plural(result['agent_calls'], 'agent call')}"
    if result["tokens"]:
        words += f" and {plural(result['tokens'], 'token')}"
    each = result["cost_per_accepted_change"]
    return words if each is None else f"{words}; {dollars(each)} per accepted change"


def sealed_gap(sealed: Result) -> str:
    if sealed["gap"] is None:
        return f"{sealed['name']}: its gain is not known"
    gains = (
        f"{sealed['name']} gained {sealed['gain']:.4g} where {sealed['climbed']} gained {sealed['climbed_gain']:.4g}"
    )
    return f"{gains}: a gap of {sealed['gap']:.4g}"


def moment(seconds_since_1970: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds_since_1970))


def sparkline(values: Sequence[float]) -> str:
    if len(set(values)) < 2:
        return ""
    low, high = min(values), max(values)
    return "".join(_SPARKS[round((value - low) / (high - low) * (len(_SPARKS) - 1))] for value in values)
