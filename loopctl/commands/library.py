"""`loopctl library`: list and show the loops that ship with loopctl."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.bundled import bundled_dir, bundled_files
from loopctl.commands.options import Json
from loopctl.errors import UsageError

if TYPE_CHECKING:
    from loopctl.authoring.library import BundledLoop


def command(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this loop's spec.")] = None,
    as_json: Json = False,
    skill: Annotated[bool, typer.Option("--skill", help="Print a SKILL.md for agents that write specs.")] = False,
) -> None:
    print(library(name, as_json=as_json, skill=skill))


def library(name: str | None, *, as_json: bool, skill: bool) -> str:
    from loopctl.authoring.library import bundled_file, bundled_loop

    if skill:
        if name or as_json:
            raise UsageError("--skill takes no NAME and no --json.", "Run `loopctl library --skill` alone.")
        return (bundled_dir("loops") / "write-a-loop" / "SKILL.md").read_text(encoding="utf-8").rstrip()
    if name:
        text = bundled_file(name).read_text(encoding="utf-8")
        return json.dumps({**asdict(bundled_loop(name)), "text": text}, indent=2) if as_json else text.rstrip()
    loops = [bundled_loop(name) for name in bundled_files()]
    return json.dumps([asdict(loop) for loop in loops], indent=2) if as_json else _listing(loops)


def _listing(loops: list[BundledLoop]) -> str:
    from loopctl.spec.model import LEVELS

    width = max(len(loop.name) for loop in loops)
    lines = []
    for level, name in LEVELS.items():
        lines.append(f"Level {level}, {name}")
        lines += [f"  {loop.name:<{width}}  {loop.description}" for loop in loops if loop.level == level]
    hints = (
        "loopctl library NAME        show one, with its params",
        "loopctl run NAME -p K=V     run it as it stands",
        "loopctl init --from NAME    copy it here, with this repository's commands",
    )
    return "\n".join([*lines, "", *hints])
