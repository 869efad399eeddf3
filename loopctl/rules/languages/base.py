"""What the rules ask of a language."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from loopctl.rules.languages.syntax import parse
from loopctl.rules.outline import Part, damage
from loopctl.rules.scripts import Scripts
from loopctl.rules.trees import Tree, TreePair
from loopctl.workspace.change import SYMLINK_MODE, FileChange

ADD_ONLY = "Existing tests may not be removed or rewritten; fix the code, and add new tests beside them"
_MANIFESTS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")


@dataclass
class Layout:
    """What the checks' commands and the base's settings add to the conventions."""

    settings: set[str] = field(default_factory=set)  # paths of further settings, plugins and set-up files
    test_patterns: set[str] = field(default_factory=set)  # for fnmatch, on "/" + path
    import_roots: set[str] = field(default_factory=set)
    runs_doctests: bool = False
    runs_vitest_in_source: bool = False


class Language(ABC):
    suffixes: tuple[str, ...]
    test_name: re.Pattern[str]
    settings_name: re.Pattern[str]  # files that are frozen whole, new ones too
    manifests: tuple[str, ...] = ()  # names of files that are frozen in part
    uses_tree_sitter = False
    has_tests_in_source = False

    @abstractmethod
    def outline(self, path: str, source: bytes) -> list[Part]:
        """The parts of a test file."""

    def harm(self, path: str, old: bytes, new: bytes) -> str | None:
        """What an edit of a test file did besides adding."""
        harm = damage(self.outline(path, old), self.outline(path, new))
        return harm and self.explained(harm, path, old, new)

    def explained(self, harm: str, path: str, old: bytes, new: bytes) -> str:
        is_garbled = self.uses_tree_sitter and not parse(path, old).has_error and parse(path, new).has_error
        return "leaves a syntax error, after which its tests cannot be found" if is_garbled else harm

    def follow_moves(self, path: str, trees: TreePair) -> bytes:
        """The base's version of a test file, with its imports following the source that has moved since.

        An import follows only if what it named is gone from where it was, and only to source in the repository.
        So a fake beside the real code is never what the base's tests run against.
        """
        return trees.base.read(path) or b""

    def graft_tests(self, source: bytes, donor: bytes) -> bytes:
        """`source` with the tests of `donor` in place of its own."""
        return source

    def frozen_settings(self, name: str, source: str) -> Mapping[str, Any]:
        """The frozen sections of a manifest, by their names. Raises ValueError if it cannot be read."""
        return {}

    def survey(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        """Add to the layout."""
        return

    def objection(self, file: FileChange, trees: TreePair, layout: Layout) -> str | None:
        """Why this change of a file would alter how the runner works, if it would."""
        path, name = file.path, file.path.rpartition("/")[2]
        if name in self.manifests:
            return self._objection_to_a_manifest(file, name, trees)
        if self.settings_name.search(path) or (path in layout.settings and name not in _MANIFESTS):
            return f"{path} sets up a test runner or linter, and such files are frozen, new ones too"
        return None

    def _objection_to_a_manifest(self, file: FileChange, name: str, trees: TreePair) -> str | None:
        if file.new_mode == SYMLINK_MODE:
            return f"{file.path} may hold a runner's settings, and it was made a link"
        try:
            old = self.frozen_settings(name, trees.base.text(file.path))
        except ValueError:
            old = {}
        try:
            new = self.frozen_settings(name, trees.now.text(file.path))
        except ValueError as error:
            return f"{file.path} may hold a runner's settings, and it can no longer be read ({error})"
        if changed := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
            return f"In {file.path}, {changed[0]} is frozen, because it steers the checks; dependencies may change"
        return None


def picked(document: Any, *keys: str) -> dict[str, Any]:
    """The values that exist at these dotted keys."""
    found = {}
    for key in keys:
        value = document
        for step in key.split("."):
            value = value.get(step) if isinstance(value, Mapping) else None
        if value is not None:
            found[f"`{key}`"] = value
    return found


def option_values(words: tuple[str, ...], *options: str) -> list[str]:
    """Of `--option value` and `--option=value`."""
    spaced = [value for option, value in pairwise(words) if option in options]
    return spaced + [word.partition("=")[2] for word in words if "=" in word and word.partition("=")[0] in options]
