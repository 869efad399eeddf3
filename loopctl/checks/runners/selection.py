"""Which part of a suite to run. The probes find it in `selection.json`, in the folder that they write to."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

SELECTING_RUNNERS = frozenset({"pytest", "vitest", "go"})
_FILE = "selection.json"
_COPY_NUMBER = re.compile(r"\[#\d+\]$")

Modules = dict[str, list[str] | None]  # the names to run in each; None for all of them


@dataclass(frozen=True)
class Selection:
    """A runner may run more than this, and never runs what the command itself leaves out."""

    cases: Collection[str] = ()  # by id; that of a module stands for all its cases
    files: Collection[str] = ()

    def write(self, folder: Path, root: Path) -> None:
        modules: Modules = {}
        for module, _, name in (case.partition("::") for case in self.cases):
            if not name:
                modules[module] = None
            elif (names := modules.setdefault(module, [])) is not None:
                names.append(_COPY_NUMBER.sub("", name))
        modules |= dict.fromkeys(self.files)
        (folder / _FILE).write_text(json.dumps({"root": os.path.realpath(root), "modules": modules}))


def read_selection(folder: Path) -> tuple[Path, Modules] | None:
    """In a shim: the root of the checkout, and what to run."""
    if not (folder / _FILE).exists():
        return None
    stored = json.loads((folder / _FILE).read_text())
    return Path(stored["root"]), stored["modules"]
