"""Checks, with their roles, levels and names settled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from loopctl.redaction import redact
from loopctl.spec import values
from loopctl.spec.build_agents import build_agents
from loopctl.spec.model import Check, Kind, Role
from loopctl.spec.runners import CASES
from loopctl.spec.section import Section
from loopctl.text import one_line

LEVELS: dict[Kind, tuple[int, ...]] = {"run": (1, 2), "metric": (1,), "field": (3,), "judge": (4,), "human": (5,)}
_NAME_LENGTH = 60


def build_checks(section: Section) -> tuple[Check, ...]:
    """A check without a name of its own has an empty one until `with_unique_names`."""
    return tuple(check for item in section.items() if (check := _check(item)))


def _check(section: Section) -> Check | None:
    kind = next((kind for kind in LEVELS if kind in section), None)
    if kind is None:
        return None
    level = section.get("level", values.level, 0)
    min_gain, is_relative = section.get("min_gain", values.gain, (0, False))
    return Check(
        name=one_line(section.text("name") or ""),
        kind=kind,
        command="" if kind in ("judge", "human") else section.command(kind) or "",
        role=_role(section, kind),
        level=level if level in LEVELS[kind] else LEVELS[kind][0],
        timeout_seconds=section.get("timeout", values.duration, Check.timeout_seconds),
        hidden=section.get("hidden", values.boolean, False),
        overlay=section.text("overlay"),
        repeats=section.get("repeats", values.positive, 1),
        cases=section.get("cases", values.one_of(*CASES), "auto"),
        junit=section.text("junit"),
        count=section.get("count", values.regex, None),
        exit_codes=section.each("exit_codes", values.exit_code) or None,
        direction=section.get("direction", values.one_of("min", "max"), Check.direction),
        target=section.get("target", values.number, None),
        pattern=section.get("pattern", values.regex, None),
        min_gain=min_gain,
        min_gain_is_relative=is_relative,
        after_seconds=section.get("after", values.delay, Check.after_seconds),
        within_seconds=section.get("within", values.duration, Check.within_seconds),
        criteria=section.each("judge", values.text),
        judges=build_agents(section["by"]),
        evidence=section.command("evidence"),
        question=section.text("human") or "",
        origin=section.path,
    )


def _role(section: Section, kind: Kind) -> Role:
    role: Role = section.get("role", values.one_of(*get_args(Role)), "goal")
    if kind not in ("field", "human"):
        return role
    if role in ("guard", "sealed"):
        section["role"].refuse(f"A `{kind}` check is always final, so its role cannot be `{role}`.")
    return "final"


def with_unique_names(groups: Sequence[tuple[str, tuple[Check, ...]]]) -> list[tuple[Check, ...]]:
    """Name the checks of each (task, checks). Names that the author chose go first; a clash names the task."""
    chosen = {check.name for _, checks in groups for check in checks}
    taken: set[str] = set()

    def named(check: Check, task: str) -> Check:
        wanted = name = check.name or _default_name(check)
        clashes = 0
        while name in taken or (name != check.name and name in chosen):
            clashes += 1
            name = f"{wanted} ({task})" if task and clashes == 1 else f"{wanted} ({clashes + (not task)})"
        taken.add(name)
        return check if name == check.name else replace(check, name=name)

    return [tuple(named(check, task) for check in checks) for task, checks in groups]


def _default_name(check: Check) -> str:
    return "hidden check" if check.hidden else one_line(redact(check.command), _NAME_LENGTH) or check.kind
