"""List and show the loops that ship with loopctl."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from loopctl.bundled import bundled_dir
from loopctl.errors import UsageError
from loopctl.spec.build import draft_spec
from loopctl.spec.model import LEVELS
from loopctl.spec.params import declared_params
from loopctl.spec.words import did_you_mean
from loopctl.text import one_line


@dataclass(frozen=True)
class BundledLoop:
    name: str
    description: str
    level: int
    trigger: str
    params: dict[str, Any]

    @property
    def required(self) -> list[str]:
        return [name for name, param in self.params.items() if "default" not in param]


def bundled_file(name: str) -> Path:
    files = _files()
    if name not in files:
        fix = did_you_mean(name, files) or "`loopctl library` lists them."
        raise UsageError(f"No bundled loop is named `{one_line(name)}`.", fix)
    return files[name]


def bundled_loop(name: str) -> BundledLoop:
    document = yaml.safe_load(bundled_file(name).read_bytes())
    spec, _ = draft_spec(document, {}, name)
    trigger = ", ".join([*(["schedule"] if spec.trigger.schedule else []), *spec.trigger.events]) or "manual"
    return BundledLoop(name, spec.description, spec.level, trigger, declared_params(document))


def library(name: str | None, *, as_json: bool, skill: bool) -> str:
    if skill:
        if name or as_json:
            raise UsageError("--skill takes no NAME and no --json.", "Run `loopctl library --skill` alone.")
        return (bundled_dir("loops") / "write-a-loop" / "SKILL.md").read_text(encoding="utf-8").rstrip()
    if name:
        text = bundled_file(name).read_text(encoding="utf-8")
        return json.dumps({**asdict(bundled_loop(name)), "text": text}, indent=2) if as_json else text.rstrip()
    loops = [bundled_loop(name) for name in _files()]
    return json.dumps([asdict(loop) for loop in loops], indent=2) if as_json else _listing(loops)


def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_dir("loops").glob("*.yaml"))}


def _listing(loops: list[BundledLoop]) -> str:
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
