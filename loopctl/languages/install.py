"""What one project of a tree declares that it needs, and the package manager's command that installs it."""

import json
import re
import shutil
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loopctl.errors import InstallFailed
from loopctl.languages.toolchain import table
from loopctl.system.shell import Shell
from loopctl.system.shell_walk import Files
from loopctl.text import one_line, tail
from loopctl.workspace.files import parents
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.trees import within

_SECONDS = 3600
_SHOWN_CHARACTERS = 2000
_ASIDE = re.compile(r"(^|/)_*(docs?|examples?|samples?|templates?|fixtures?|testdata|vendor|node_modules)_*(/|$)")


@dataclass(frozen=True)
class Destination:
    """The checkout that is installed into."""

    move: Relocation
    shell: Shell
    own_dir: Path  # as the language's `environment` left it
    spare_dir: Path  # outside the checkout and every environment; it lasts until the next install
    log: Path
    commands: str  # of the checks

    def run(self, command: str, folder: str, env: Mapping[str, str] | None = None) -> None:
        shell = replace(self.shell.with_env(env or {}), cwd=self.move.target / folder)
        outcome = shell.run(command, timeout_seconds=_SECONDS, log=self.log)
        if outcome.ok:
            return
        whose, shown = f" of {folder}" if folder else "", one_line(command)
        cause = f"The dependencies{whose} could not be installed: `{shown}` {outcome.how_it_ended}."
        fix = f"Make `{shown}` work with no terminal, or name your own install: `workspace: {{setup: COMMAND}}`."
        raise InstallFailed(f"{cause}\n{tail(outcome.output.strip(), _SHOWN_CHARACTERS)}".strip(), fix)


@dataclass(frozen=True, kw_only=True)
class Install:
    """In its methods, `sides` are the same project in each tree that is compared, or None where it is absent."""

    folder: str
    declared: object  # equal for two trees that need the same packages; false if it needs none
    command: str
    programs: str  # a regular expression for those that use its packages
    into: tuple[str, ...] = ()  # the paths that it fills, from the root
    lock_file: str = ""  # which it may write where the tree has none

    def fills(self, root: Path, path: str) -> bool:
        return path in self.into

    def is_needed(self, users_root: Path, commands: str, sides: Sequence["Install | None"]) -> bool:
        """A repository also holds projects that no check uses, such as its web site."""
        if any((users_root / path).exists() for path in self.into):
            return True
        if is_aside(self.folder):
            return False
        if self.is_used_by(commands):
            return True
        return is_new(sides) and bool(shutil.which(self.command.split()[0]))

    def is_used_by(self, commands: str) -> bool:
        return self.folder in commands and bool(re.search(rf"\b({self.programs})\b", commands))

    def run(self, destination: Destination, sides: Sequence["Install | None"]) -> dict[str, str]:
        """Install over the copy of the user's packages. Returns the variables that put the result to use."""
        destination.run(self.command, self.folder)
        return {}


def is_aside(folder: str) -> bool:
    return bool(_ASIDE.search(folder))


def is_new(sides: Sequence[Install | None]) -> bool:
    """Then the user may have had nothing to install."""
    return not all(side and side.declared for side in sides)


def folders_with(tree: Files, *names: str) -> list[str]:
    """A folder comes before those inside it."""
    return sorted({folder for folder, _, name in (path.rpartition("/") for path in tree.files) if name in names})


def upwards(folder: str) -> list[str]:
    """The folder, and those above it as far as the root."""
    return [folder, *parents(folder), ""] if folder else [""]


def document(tree: Files, folder: str, name: str) -> dict[str, Any]:
    """A file of JSON or TOML. One that cannot be parsed counts as a whole, so that its tool gets to say why."""
    text = tree.text(within(folder, name))
    try:
        return table(json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text))
    except ValueError:
        return {"dependencies": text}


def tables(value: object) -> list[dict[str, Any]]:
    return [table(entry) for entry in value] if isinstance(value, list) else []


def code_lines(text: str, comment: str = "#") -> list[str]:
    lines = (re.sub(rf"(^|\s){comment}.*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line]


def only(keys: Iterable[str], mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {key: mapping[key] for key in keys if mapping.get(key)}


def without(key: str, mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name != key}
