"""Lay the command line's flags over a document."""

from collections.abc import Callable, Mapping
from typing import Any

from loopctl.errors import UsageError
from loopctl.spec import values
from loopctl.spec.agent_table import AGENT_NAMES, PROGRAM_ADAPTERS
from loopctl.spec.words import did_you_mean, either, shown

_MEANINGFUL_TO_ANY_AGENT = ("timeout", "max_turns", "env")


def with_overrides(
    document: Mapping[str, Any],
    *,
    agent: str | None = None,
    model: str | None = None,
    max_iterations: int | None = None,
    max_cost: float | None = None,
    max_tokens: str | None = None,
    max_time: str | None = None,
    tester: bool | None = None,
) -> dict[str, Any]:
    changed = dict(document)
    budgets: dict[str, tuple[Any, Callable[[Any], object]]] = {
        "max_iterations": (max_iterations, values.positive),
        "max_cost": (max_cost, values.dollars),
        "max_tokens": (max_tokens, values.tokens),
        "max_time": (max_time, values.duration),
    }
    for key, (value, reader) in budgets.items():
        if value is not None:
            _require(key, value, reader)
            changed["stop"] = {**(changed.get("stop") or {}), key: value}
    verification = changed.get("verification") or {}
    if tester is not None and not (tester and isinstance(verification.get("tester"), Mapping)):
        changed["verification"] = {**verification, "tester": tester}
    if agent is not None:
        changed["agent"] = _using(agent, _as_map(changed.get("agent")))
    if model is not None:
        _require("model", model, values.text)
        if not changed.get("agent"):
            raise UsageError("--model was given, but no agent is named.", "Add --agent NAME.")
        changed["agent"] = {**_as_map(changed["agent"]), "model": model}
    return changed


def _require(key: str, value: Any, reader: Callable[[Any], object]) -> None:
    try:
        reader(value)
    except ValueError as expected:
        flag = f"--{key.replace('_', '-')}"
        raise UsageError(f"{flag} cannot be {shown(value)}.", f"Give {expected}.") from expected


def _as_map(agent: Any) -> dict[str, Any]:
    return {"use": agent} if isinstance(agent, str) else dict(agent or {})


def agent_from_flag(text: str) -> dict[str, str]:
    """What a spec would say for `--agent NAME`, `--agent acp:CMD` or `--agent command:CMD`."""
    key, _, command = text.partition(":")
    if key in PROGRAM_ADAPTERS and command.strip():
        return {key: command.strip()}
    if text not in AGENT_NAMES:
        other = "For any other program, write --agent 'acp:CMD' if it speaks ACP, or else --agent 'command:CMD'."
        cause = f"--agent must be {either([*AGENT_NAMES, 'acp:CMD', 'command:CMD'])}, but is {shown(text)}."
        raise UsageError(cause, (text.isalpha() and did_you_mean(text, AGENT_NAMES)) or other)
    return {"use": text}


def _using(text: str, agent: dict[str, Any]) -> dict[str, Any]:
    chosen = agent_from_flag(text)
    if chosen.items() <= agent.items():
        return agent
    return chosen | {key: agent[key] for key in _MEANINGFUL_TO_ANY_AGENT if key in agent}
