"""What `protect: [auto]` freezes: the spec, the checks' scripts, the runners' settings and the base's tests."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from loopctl.rules.exits import exits_on_import
from loopctl.rules.languages import LANGUAGES, language_of
from loopctl.rules.languages.base import ADD_ONLY, Layout
from loopctl.rules.languages.snapshots import only_adds_snapshots
from loopctl.rules.patterns import literal_paths
from loopctl.rules.scripts import Scripts
from loopctl.rules.trees import Tree, TreePair, within
from loopctl.spec.model import Check, Spec
from loopctl.spec.runners import runs_tests
from loopctl.text import listed
from loopctl.workspace.change import SUBMODULE_MODE, SYMLINK_MODE, Change, FileChange

_TEST_DATA = re.compile(
    r"(^|/)([Tt]ests?|__tests__|(unit|integration|e2e)[_-]tests?|test[_-]?data|__(snapshots|fixtures)__)/"
    r"|^(testing|e2e|t)/|\.snap$|_(spec|test)\.(rb|exs|c|cc|cpp|dart)$"
)
_MEASURES_TESTS = re.compile(r"fail.under|check.coverage|[Tt]hreshold|\b(diff-cover|mutmut|stryker)\b")


class Auto:
    def __init__(self, base: Tree, spec: Spec, spec_path: str | None) -> None:
        self._base, self._spec, self._spec_path = base, spec, spec_path

    def is_test_file(self, path: str) -> bool:
        if _TEST_DATA.search(path) or self._is_named_like_a_test(path):
            return True
        return any(fnmatchcase(f"/{path}", pattern) for pattern in self._layout.test_patterns)

    def is_decided_by_base_tests(self, check: Check, *, has_cases: bool) -> bool:
        scripts = self._scripts_of([check])
        named = (within(folder, word.partition("::")[0]) for folder, words in scripts.invocations for word in words)
        if any(
            self._is_named_like_a_test(p) and not re.search(r"[*$=]|^/", p) and not self._base.has(p) for p in named
        ):
            return False
        lines = [" ".join(words) for _, words in scripts.invocations]
        is_test_run = any(map(runs_tests, lines)) or any(map(self.is_test_file, scripts.paths))
        return has_cases or (is_test_run and not any(map(_MEASURES_TESTS.search, lines)))

    def objection(self, file: FileChange, trees: TreePair) -> str | None:
        """What is frozen is the base's version, so putting that back is always allowed."""
        objection = self._objection(file, trees)
        return None if objection and self._base.holds(file.path, file.new_mode, file.new_blob) else objection

    def _objection(self, file: FileChange, trees: TreePair) -> str | None:
        path = file.path
        for frozen, role in self._spec_files.items():
            if path == frozen or path.startswith(f"{frozen}/"):
                return f"{path} is {role}, which is frozen"
        if self._is_frozen_script(path):
            is_told = path in self._visible_scripts
            return f"{path} is run by a check, so it is frozen" if is_told else f"{path} is frozen"
        for language in LANGUAGES:
            if objection := language.objection(file, trees, self._layout):
                return objection
        if not self.is_test_file(path):
            return None
        if file.old_mode == SUBMODULE_MODE:
            return f"{path} belongs to the tests and is frozen"
        return self._objection_to_a_test_edit(file, trees) if self._base.has(path) else None

    def exits_on_import(self, change: Change, trees: TreePair) -> Iterator[tuple[str, str]]:
        """A check without cases cannot tell such an exit from a pass. Gives each path with its objection."""
        for line in exits_on_import(change, trees.now):
            path = line.path
            is_new_data = self.is_test_file(path) and not self._is_named_like_a_test(path) and not self._base.has(path)
            if not is_new_data and path not in self._all_scripts.programs:
                yield path, f"{path}:{line.number} exits on import, so the checks would end before they run"

    def phrases(self) -> list[str]:
        scripts = self._visible_scripts
        overlays = {self._inside(check.overlay) for check in self._spec.all_checks if check.is_secret and check.overlay}
        # A spec with a hidden check spells that check out, so the agent is not pointed to it.
        secret = overlays | ({self._spec_path} if any(check.is_secret for check in self._spec.all_checks) else set())
        paths = [path for path in self._spec_files if path not in secret]
        paths += sorted(path for path in scripts if self._is_frozen_script(path) and self._base.has(path))
        named = [listed(paths, 12)] if paths else []
        return ["existing tests and their data (new tests are welcome)", "test and lint settings", *named]

    def _objection_to_a_test_edit(self, file: FileChange, trees: TreePair) -> str | None:
        path, language = file.path, language_of(file.path)
        old, new = self._base.read(path) or b"", trees.now.read(path)
        if new is None:
            return f"{path} was deleted. {ADD_ONLY}"
        is_link = file.new_mode == SYMLINK_MODE
        if is_link != bool(self._base.link_target(path)) or (file.old_mode, file.new_mode) == ("100755", "100644"):
            return f"{path} is a test file, and its mode was changed"
        if old == new or (path.endswith(".snap") and only_adds_snapshots(old, new)):
            return None
        if language is None or is_link:
            return f"{path} belongs to the tests and is frozen; new tests and data go in new files"
        if language.harm(path, old, new) and (harm := language.harm(path, language.follow_moves(path, trees), new)):
            return f"The edit of {path} {harm}. {ADD_ONLY}"
        return None

    def _is_named_like_a_test(self, path: str) -> bool:
        language = language_of(path)
        return bool(language and language.test_name.search(path))

    def _is_frozen_script(self, path: str) -> bool:
        if path not in self._all_scripts.paths or path in literal_paths(self._spec.verification.rules.only):
            return False
        if not self._is_named_like_a_test(path) or not self._base.has(path) or re.search(r"(^|/)run[^/]*$|sh$", path):
            return True
        # `python test_app.py` runs a test file, to which tests may be added, unless what it prints is the score.
        return path in self._scripts_of(c for c in self._spec.all_checks if c.kind != "run" or c.count).paths

    @cached_property
    def _spec_files(self) -> dict[str, str]:
        spec = self._spec
        named = [
            (self._spec_path, "the loop's spec"),
            *((skill, "one of the loop's skills") for skill in spec.skills),
            (spec.tasks.checklist, "the loop's checklist (loopctl ticks its boxes)"),
            *((check.overlay, "part of the loop's checks") for check in spec.all_checks),
        ]
        return {inside: role for path, role in named if path and (inside := self._inside(path))}

    def _inside(self, path: str) -> str | None:
        root = self._base.repository.root
        whole = Path(posixpath.normpath(root / path))
        return whole.relative_to(root).as_posix() if whole.is_relative_to(root) and whole != root else None

    @cached_property
    def _visible_scripts(self) -> set[str]:
        return self._scripts_of(check for check in self._spec.all_checks if not check.is_secret).paths

    def _scripts_of(self, checks: Iterable[Check]) -> Scripts:
        scripts = Scripts(self._base)
        for check in checks:
            scripts.add(check.command or check.evidence or "", prints_the_score=check.kind == "metric")
        return scripts

    @cached_property
    def _all_scripts(self) -> Scripts:
        return self._scripts_of(self._spec.all_checks)

    @cached_property
    def _layout(self) -> Layout:
        layout = Layout()
        for language in LANGUAGES:
            language.survey(self._base, self._all_scripts, layout)
        return layout
