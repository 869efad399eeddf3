"""The loops that ship with loopctl."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from loopctl.bundled import bundled_files
from loopctl.errors import UsageError
from loopctl.spec.build import draft_spec
from loopctl.spec.findings import did_you_mean
from loopctl.spec.params import declared_params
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
    files = bundled_files()
    if name not in files:
        fix = did_you_mean(name, files) or "`loopctl library` lists them."
        raise UsageError(f"No bundled loop is named `{one_line(name)}`.", fix)
    return files[name]


def bundled_loop(name: str) -> BundledLoop:
    document = yaml.safe_load(bundled_file(name).read_bytes())
    spec, _ = draft_spec(document, {}, name)
    trigger = ", ".join([*(["schedule"] if spec.trigger.schedule else []), *spec.trigger.events]) or "manual"
    return BundledLoop(name, spec.description, spec.level, trigger, declared_params(document))
